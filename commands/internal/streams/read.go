package streams

import (
	"fmt"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

func streamReadSpecs() []call.Spec {
	const streams = "STREAMS key [key ...] id [id ...]"
	return []call.Spec{
		{Name: "xread", Arity: -4, Flags: call.FlagReadOnly | call.FlagBlocking, MoreKeys: keysAfterStreams(call.Reads),
			Run: runXRead, Syntax: "[COUNT count] [BLOCK milliseconds] " + streams,
			Summary: "Returns the entries after an ID in each stream, or waits for some."},
		{Name: "xreadgroup", Arity: -7, Flags: call.FlagWrite | call.FlagBlocking,
			MoreKeys: keysAfterStreams(call.Updates), Run: runXRead,
			Syntax:  "GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] " + streams,
			Summary: "Gives a consumer the entries that its group has not read, or those pending for it."},
	}
}

// keysAfterStreams steps over each option's values, since a group or a consumer may be called STREAMS.
func keysAfterStreams(a call.Access) func([][]byte, []call.KeyRef) []call.KeyRef {
	return func(args [][]byte, found []call.KeyRef) []call.KeyRef {
		for i := 1; i < len(args); i++ {
			switch arg := args[i]; {
			case call.IsWord(arg, "GROUP"):
				i += 2
			case call.IsWord(arg, "COUNT"), call.IsWord(arg, "BLOCK"):
				i++
			case call.IsWord(arg, "STREAMS"):
				if rest := len(args) - i - 1; rest%2 == 0 {
					for k := range rest / 2 {
						found = append(found, call.KeyRef{Index: i + 1 + k, Access: a})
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

func parseStreamRead(c *call.Call) streamRead {
	r := streamRead{grouped: c.Spec.Is(call.FlagWrite)}
	groupGiven := false
	for c.More() {
		switch option := c.Keyword(); {
		case option == "COUNT":
			r.count = max(c.Integer(), 0)
		case option == "BLOCK":
			r.blocks, r.timeout = true, c.TimeoutMillis()
		case option == "STREAMS":
			n := int64(c.Remaining() / 2)
			r.keys, r.ids = c.Take(n), c.Take(n)
			if c.More() {
				c.Fail(call.Errorf("Unbalanced '%s' list of streams: for each stream key an ID or '%s' must be specified.",
					c.Spec.Name, r.newEntries()))
			}
		case option != "NOACK" && (option != "GROUP" || c.Remaining() < 2):
			c.Fail(call.ErrSyntax)
		case !r.grouped:
			c.Fail(call.Errorf("The %s option is only supported by XREADGROUP. You called XREAD instead.", option))
		case option == "NOACK":
			r.noAck = true
		default:
			r.group, r.consumer, groupGiven = c.Bytes(), c.Bytes(), true
		}
	}
	if len(r.keys) == 0 {
		c.Fail(call.ErrSyntax)
	} else if r.grouped && !groupGiven {
		c.Fail(call.Error("ERR Missing GROUP option for XREADGROUP"))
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
	return call.Error(fmt.Sprintf("NOGROUP No such key '%s' or consumer group '%s'%s", key, group, context))
}

func (r *streamRead) open(c *call.Call, key, id []byte) (s streamSource, err error) {
	if !r.grouped {
		s.stream, err = engine.Read[*stream.Stream](c.Tx, key)
	} else {
		s.stream, s.fx, err = OpenStream(c.Tx, key, false)
	}
	if r.grouped && s.stream != nil {
		s.group = s.stream.Group(r.group)
	}
	switch {
	case err != nil:
	case r.grouped && s.group == nil:
		err = noSuchGroup(key, r.group, " in XREADGROUP with GROUP option")
	case (string(id) == "$" || string(id) == "+") && r.grouped:
		err = call.Errorf("The %s ID is meaningless in the context of XREADGROUP: you want to read the history of this "+
			"consumer by specifying a proper ID, or use the > ID to get new messages. The %[1]s ID would just return an "+
			"empty result set.", id)
	case string(id) == "+":
		s.after = beforeLastEntry(s.stream)
	case string(id) == ">" && !r.grouped:
		err = call.Errorf("The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> " +
			"option.")
	case string(id) == ">":
		s.after = stream.MaxID()
	case string(id) != "$":
		s.after = streamIDFrom(c, id, 0)
		err = c.Err
	case s.stream != nil:
		s.after = s.stream.Marks().LastID
	}
	return s, err
}

// beforeLastEntry returns the ID after which only the newest entry follows, or 0-0 if there is none.
func beforeLastEntry(s *stream.Stream) (id stream.ID) {
	if s == nil {
		return id
	}
	if last, found := s.Last(); found {
		id, _ = last.ID.Previous()
	}
	return id
}

func runXRead(c *call.Call) error {
	r := parseStreamRead(c)
	if err := c.Done(); err != nil {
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
	mark, served := c.Out.Begin(), 0
	for i, s := range sources {
		start := c.Out.Begin()
		if !c.Out.RESP3 {
			c.Out.Array(2)
		}
		c.Out.Bulk(r.keys[i])
		if r.serve(c, s) {
			served++
		} else {
			c.Out.Buf = c.Out.Buf[:start]
		}
	}
	switch {
	case served > 0 && c.Out.RESP3:
		c.Out.EndMap(mark, served)
	case served > 0:
		c.Out.EndArray(mark, served)
	case r.blocks:
		return c.Server.Block(r.wait(c, sources))
	default:
		c.Out.NullArray()
	}
	return nil
}

// wait pins each $ and + to the ID that it stands for now.
func (r *streamRead) wait(c *call.Call, sources []streamSource) call.Wait {
	w := call.Wait{Keys: r.keys, Timeout: r.timeout, OnDelete: r.grouped}
	if !r.grouped && c.Mode == call.Direct {
		w.Args = slices.Clone(c.Args[:len(c.Args)-len(sources)])
		for _, s := range sources {
			w.Args = append(w.Args, s.after.Append(nil))
		}
	}
	return w
}

// serve writes one stream's entries, and reports whether the stream belongs in the reply.
func (r *streamRead) serve(c *call.Call, s streamSource) bool {
	from, hasNext := s.after.Next()
	if !r.grouped {
		return s.stream != nil && hasNext &&
			replyEach(c, s.stream.Ascend(from, stream.MaxID()), r.count, entryReplier(c)) > 0
	}
	now := c.Tx.Now()
	consumer := s.group.Visit(s.fx, r.consumer, now)
	if !hasNext {
		mark := c.Out.Begin()
		n := consumer.Deliver(s.fx, now, r.count, !r.noAck, entryReplier(c))
		c.Out.EndArray(mark, n)
		return n > 0
	}
	replyEach(c, consumer.PendingFrom(from), r.count, func(p stream.Pending) {
		if e, found := s.stream.Get(p.ID); found {
			replyStreamEntry(c, e)
			consumer.Assign(s.fx, p.ID, now, p.Redelivered())
			return
		}
		c.Out.Array(2)
		replyID(c, p.ID)
		c.Out.NullArray()
	})
	return true
}
