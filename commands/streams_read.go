package commands

import (
	"fmt"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

func streamReadSpecs() []spec {
	const streams = "STREAMS key [key ...] id [id ...]"
	return []spec{
		{name: "xread", arity: -4, flags: flagReadOnly | flagBlocking, moreKeys: keysAfterStreams(reads), run: runXRead,
			syntax:  "[COUNT count] [BLOCK milliseconds] " + streams,
			summary: "Returns the entries after an ID in each stream, or waits for some."},
		{name: "xreadgroup", arity: -7, flags: flagWrite | flagBlocking, moreKeys: keysAfterStreams(updates),
			run: runXRead, syntax: "GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] " + streams,
			summary: "Gives a consumer the entries that its group has not read, or those pending for it."},
	}
}

// keysAfterStreams steps over each option's values, since a group or a consumer may be called STREAMS.
func keysAfterStreams(a access) func([][]byte, []keyRef) []keyRef {
	return func(args [][]byte, found []keyRef) []keyRef {
		for i := 1; i < len(args); i++ {
			switch arg := args[i]; {
			case isWord(arg, "GROUP"):
				i += 2
			case isWord(arg, "COUNT"), isWord(arg, "BLOCK"):
				i++
			case isWord(arg, "STREAMS"):
				if rest := len(args) - i - 1; rest%2 == 0 {
					for k := range rest / 2 {
						found = append(found, keyRef{i + 1 + k, a})
					}
				}
				return found
			}
		}
		return found
	}
}

// A streamRead is a call of XREAD or XREADGROUP.
type streamRead struct {
	grouped, blocks, noAck bool
	group, consumer        []byte
	count, timeout         int64
	keys, ids              [][]byte
}

// A streamSource is one of the streams of a streamRead.
type streamSource struct {
	stream *stream.Stream
	fx     *engine.Effects
	group  *stream.Group
	// after is the greatest ID for a group's unread entries.
	after stream.ID
}

func (c *call) streamRead() streamRead {
	r := streamRead{grouped: c.spec.is(flagWrite)}
	groupGiven := false
	for c.more() {
		switch option := c.keyword(); {
		case option == "COUNT":
			r.count = max(c.integer(), 0)
		case option == "BLOCK":
			r.blocks, r.timeout = true, c.timeoutMillis()
		case option == "STREAMS":
			n := int64(c.remaining() / 2)
			r.keys, r.ids = c.take(n), c.take(n)
			if c.more() {
				c.fail(errorf("Unbalanced '%s' list of streams: for each stream key an ID or '%s' must be specified.",
					c.spec.name, r.newEntries()))
			}
		case option != "NOACK" && (option != "GROUP" || c.remaining() < 2):
			c.fail(errSyntax)
		case !r.grouped:
			c.fail(errorf("The %s option is only supported by XREADGROUP. You called XREAD instead.", option))
		case option == "NOACK":
			r.noAck = true
		default:
			r.group, r.consumer, groupGiven = c.bytes(), c.bytes(), true
		}
	}
	if len(r.keys) == 0 {
		c.fail(errSyntax)
	} else if r.grouped && !groupGiven {
		c.fail(replyError("ERR Missing GROUP option for XREADGROUP"))
	}
	return r
}

// newEntries is the ID that asks for what is new.
func (r *streamRead) newEntries() string {
	if r.grouped {
		return ">"
	}
	return "$"
}

func noSuchGroup(key, group []byte, context string) error {
	return replyError(fmt.Sprintf("NOGROUP No such key '%s' or consumer group '%s'%s", key, group, context))
}

func (r *streamRead) open(c *call, key, id []byte) (s streamSource, err error) {
	if !r.grouped {
		s.stream, err = engine.Read[*stream.Stream](c.tx, key)
	} else if s.stream, s.fx, err = c.openStream(key, false); s.stream != nil {
		s.group = s.stream.Group(r.group)
	}
	switch {
	case err != nil:
	case r.grouped && s.group == nil:
		err = noSuchGroup(key, r.group, " in XREADGROUP with GROUP option")
	case string(id) == "$" && r.grouped:
		err = errorf("The $ ID is meaningless in the context of XREADGROUP: you want to read the history of this " +
			"consumer by specifying a proper ID, or use the > ID to get new messages. The $ ID would just return an " +
			"empty result set.")
	case string(id) == ">" && !r.grouped:
		err = errorf("The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> " +
			"option.")
	case string(id) == ">":
		s.after = stream.MaxID()
	case string(id) != "$":
		s.after = c.streamIDFrom(id, 0)
		err = c.err
	case s.stream != nil:
		s.after = s.stream.Marks().LastID
	}
	return s, err
}

func runXRead(c *call) error {
	r := c.streamRead()
	if err := c.done(); err != nil {
		return err
	}
	sources := make([]streamSource, 0, 4)
	for i, key := range r.keys {
		s, err := r.open(c, key, r.ids[i])
		if err != nil {
			return err
		}
		sources = append(sources, s)
	}
	// The reply is a map in RESP3, but pairs in RESP2.
	mark, served := c.out.Begin(), 0
	for i, s := range sources {
		start := c.out.Begin()
		if !c.out.RESP3 {
			c.out.Array(2)
		}
		c.out.Bulk(r.keys[i])
		if r.serve(c, s) {
			served++
		} else {
			c.out.Buf = c.out.Buf[:start]
		}
	}
	switch {
	case served > 0 && c.out.RESP3:
		c.out.EndMap(mark, served)
	case served > 0:
		c.out.EndArray(mark, served)
	case r.blocks:
		return c.block(r.wait(c, sources))
	default:
		c.out.NullArray()
	}
	return nil
}

// wait pins each $ to the ID that it stands for now.
func (r *streamRead) wait(c *call, sources []streamSource) wait {
	w := wait{keys: r.keys, timeout: r.timeout, onDelete: r.grouped}
	if !r.grouped && c.mode == callDirect {
		w.args = slices.Clone(c.args[:len(c.args)-len(sources)])
		for _, s := range sources {
			w.args = append(w.args, s.after.Append(nil))
		}
	}
	return w
}

// serve writes one stream's entries, and reports whether the stream belongs in the reply.
func (r *streamRead) serve(c *call, s streamSource) bool {
	from, hasNext := s.after.Next()
	if !r.grouped {
		return s.stream != nil && hasNext &&
			replyEach(c, s.stream.Ascend(from, stream.MaxID()), r.count, c.replyStreamEntry) > 0
	}
	now := c.tx.Now()
	consumer := s.group.Visit(s.fx, r.consumer, now)
	if !hasNext {
		mark := c.out.Begin()
		n := consumer.Deliver(s.fx, now, r.count, !r.noAck, c.replyStreamEntry)
		c.out.EndArray(mark, n)
		return n > 0
	}
	replyEach(c, consumer.PendingFrom(from), r.count, func(p stream.Pending) {
		if e, found := s.stream.Get(p.ID); found {
			c.replyStreamEntry(e)
			consumer.Assign(s.fx, p.ID, now, p.Redelivered())
			return
		}
		c.out.Array(2)
		c.replyID(p.ID)
		c.out.NullArray()
	})
	return true
}
