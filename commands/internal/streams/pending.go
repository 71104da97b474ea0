package streams

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

func streamPendingSpecs() []call.Spec {
	return []call.Spec{
		{Name: "xack", Arity: -4, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Writes), Run: runXAck,
			Syntax: "key group id [id ...]", Summary: "Marks a group's pending entries as done."},
		{Name: "xpending", Arity: -3, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), Run: runXPending,
			Syntax:  "key group [[IDLE min-idle-time] start end count [consumer]]",
			Summary: "Sums up or lists the entries that were delivered and not acknowledged."},
		{Name: "xclaim", Arity: -6, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Updates),
			Run: runXClaim,
			Syntax: "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] " +
				"[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID last-id]",
			Summary: "Gives pending entries to another consumer."},
		{Name: "xautoclaim", Arity: -6, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Updates),
			Run: runXAutoClaim, Syntax: "key group consumer min-idle-time start [COUNT count] [JUSTID]",
			Summary: "Finds entries that have been pending for long, and gives them to a consumer."},
	}
}

func groupOf(s *stream.Stream, name []byte) *stream.Group {
	if s == nil {
		return nil
	}
	return s.Group(name)
}

func runXAck(c *call.Call) error {
	s, fx, err := OpenStream(c.Tx, c.Bytes(), false)
	g := groupOf(s, c.Bytes())
	if g == nil {
		c.Out.Int(0)
		return err
	}
	return countIDs(c, func(id stream.ID) bool { return g.Ack(fx, id) })
}

// A pendingQuery is the long form of XPENDING.
type pendingQuery struct {
	minIdle, count int64
	start, end     stream.ID
	consumer       [][]byte // none for the whole group
}

func parsePendingQuery(c *call.Call) (q pendingQuery) {
	if c.Remaining() < 3 || c.Remaining() > 6 {
		c.Fail(call.ErrSyntax)
	}
	if c.Accept("IDLE") {
		q.minIdle = c.Integer()
	}
	start, end := c.Bytes(), c.Bytes()
	q.count, q.start, q.end, q.consumer = c.Integer(), parseIntervalStart(c, start), parseIntervalEnd(c, end), c.Rest()
	return q
}

func runXPending(c *call.Call) error {
	key, name, listing := c.Bytes(), c.Bytes(), c.More()
	var q pendingQuery
	if listing {
		q = parsePendingQuery(c)
	}
	if err := c.Done(); err != nil {
		return err
	}
	s, err := engine.Read[*stream.Stream](c.Tx, key)
	switch g := groupOf(s, name); {
	case err != nil:
		return err
	case g == nil:
		return noSuchGroup(key, name, "")
	case listing:
		listPending(c, g, q)
	default:
		sumUpPending(c, g)
	}
	return nil
}

func listPending(c *call.Call, g *stream.Group, q pendingQuery) {
	pending := g.PendingFrom(q.start)
	if len(q.consumer) > 0 {
		consumer := g.Consumer(q.consumer[0])
		if consumer == nil {
			c.Out.Array(0)
			return
		}
		pending = consumer.PendingFrom(q.start)
	}
	mark, n := c.Out.Begin(), 0
	for p := range pending {
		if int64(n) >= q.count || q.end.Less(p.ID) {
			break
		}
		if idle := max(c.Tx.Now()-p.DeliveredAt, 0); idle >= q.minIdle {
			n++
			c.Out.Array(4)
			replyID(c, p.ID)
			c.Out.BulkString(p.Consumer.Name())
			c.Out.Int(idle)
			c.Out.Int(p.Deliveries)
		}
	}
	c.Out.EndArray(mark, n)
}

func sumUpPending(c *call.Call, g *stream.Group) {
	c.Out.Array(4)
	c.Out.Int(int64(g.PendingCount()))
	if g.PendingCount() == 0 {
		c.Out.Null()
		c.Out.Null()
		c.Out.NullArray()
		return
	}
	least, greatest := g.PendingBounds()
	replyID(c, least)
	replyID(c, greatest)
	mark, n := c.Out.Begin(), 0
	for consumer := range g.Consumers() {
		if consumer.PendingCount() > 0 {
			n++
			c.Out.Array(2)
			c.Out.BulkString(consumer.Name())
			c.Out.BulkInt(int64(consumer.PendingCount()))
		}
	}
	c.Out.EndArray(mark, n)
}

// A streamClaim is a call of XCLAIM or XAUTOCLAIM.
type streamClaim struct {
	streamSource
	consumer             *stream.Consumer
	minIdle, deliveredAt int64
	// deliveries, unless it is negative, replaces the entries' counts.
	deliveries    int64
	justID, force bool
	lastID        stream.ID
}

func (k *streamClaim) open(c *call.Call, key, group []byte) (err error) {
	k.stream, k.fx, err = OpenStream(c.Tx, key, false)
	k.group = groupOf(k.stream, group)
	if k.group == nil && err == nil {
		return noSuchGroup(key, group, "")
	}
	return err
}

// take claims a pending entry and writes it, if it has been idle long enough. One that is no longer in the stream
// stops being pending.
func (k *streamClaim) take(c *call.Call, p stream.Pending) bool {
	e, found := k.stream.Get(p.ID)
	if !found {
		k.group.Ack(k.fx, p.ID)
		return false
	}
	if p.Consumer != nil && !k.isIdle(c, p) {
		return false
	}
	if k.deliveries >= 0 {
		p.Deliveries = k.deliveries
	} else if !k.justID {
		p.Deliveries = p.Redelivered()
	}
	k.consumer.Assign(k.fx, p.ID, k.deliveredAt, p.Deliveries)
	k.consumer.MarkActive(k.fx, c.Tx.Now())
	if k.justID {
		replyID(c, p.ID)
	} else {
		replyStreamEntry(c, e)
	}
	return true
}

func (k *streamClaim) readOptions(c *call.Call) {
	now := c.Tx.Now()
	for c.More() {
		switch option := c.Keyword(); {
		case option == "FORCE":
			k.force = true
		case option == "JUSTID":
			k.justID = true
		case option == "IDLE" && c.More():
			k.deliveredAt = now - c.IntegerOr("ERR Invalid IDLE option argument for XCLAIM")
		case option == "TIME" && c.More():
			k.deliveredAt = c.IntegerOr("ERR Invalid TIME option argument for XCLAIM")
		case option == "RETRYCOUNT" && c.More():
			k.deliveries = c.IntegerOr("ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case option == "LASTID" && c.More():
			k.lastID = readStreamID(c)
		default:
			c.Fail(call.Errorf("Unrecognized XCLAIM option '%s'", c.Previous()))
		}
	}
	if k.deliveredAt < 0 || k.deliveredAt > now {
		k.deliveredAt = now
	}
}

func runXClaim(c *call.Call) error {
	k := streamClaim{deliveredAt: c.Tx.Now(), deliveries: stream.Unknown}
	if err := k.open(c, c.Bytes(), c.Bytes()); err != nil {
		return err
	}
	name := c.Bytes()
	k.minIdle = c.IntegerOr("ERR Invalid min-idle-time argument for XCLAIM")
	var ids []stream.ID
	for ; c.More(); c.Next++ {
		id, ok := parseStreamID(c.Args[c.Next], 0)
		if !ok {
			break
		}
		ids = append(ids, id)
	}
	k.readOptions(c)
	if err := c.Done(); err != nil {
		return err
	}
	if at := k.group.Position(); at.LastID.Less(k.lastID) {
		k.group.Advance(k.fx, stream.Position{LastID: k.lastID, Read: at.Read})
	}
	k.consumer = k.group.Visit(k.fx, name, c.Tx.Now())
	mark, n := c.Out.Begin(), 0
	for _, id := range ids {
		p, pending := k.group.Pending(id)
		if !pending && !k.force {
			continue
		} else if !pending {
			p = stream.Pending{ID: id, Deliveries: 1}
		}
		if k.take(c, p) {
			n++
		}
	}
	c.Out.EndArray(mark, n)
	return nil
}

func runXAutoClaim(c *call.Call) error {
	const looksPerEntry, maxCount = 10, math.MaxInt64 / 16
	key, group, name := c.Bytes(), c.Bytes(), c.Bytes()
	k := streamClaim{deliveredAt: c.Tx.Now(), deliveries: stream.Unknown}
	k.minIdle = c.IntegerOr("ERR Invalid min-idle-time argument for XAUTOCLAIM")
	start, count := parseIntervalStart(c, c.Bytes()), int64(100)
	for c.More() {
		switch c.Keyword() {
		case "COUNT":
			count = c.IntegerIn(1, maxCount, call.Error("ERR COUNT must be > 0"))
		case "JUSTID":
			k.justID = true
		default:
			c.Fail(call.ErrSyntax)
		}
	}
	if err := c.Done(); err != nil {
		return err
	}
	if err := k.open(c, key, group); err != nil {
		return err
	}
	k.consumer = k.group.Visit(k.fx, name, c.Tx.Now())
	due, gone, next := k.scan(c, start, count, count*looksPerEntry)
	c.Out.Array(3)
	replyID(c, next)
	c.Out.Array(len(due))
	for _, p := range due {
		k.take(c, p)
	}
	c.Out.Array(len(gone))
	for _, id := range gone {
		k.group.Ack(k.fx, id)
		replyID(c, id)
	}
	return nil
}

// scan finds up to count pending entries that are idle enough or gone, and the ID at which to go on.
func (k *streamClaim) scan(c *call.Call, start stream.ID, count, looks int64) (
	due []stream.Pending, gone []stream.ID, next stream.ID,
) {
	for p := range k.group.PendingFrom(start) {
		looks--
		if looks < 0 || int64(len(due)+len(gone)) == count {
			return due, gone, p.ID
		}
		if _, found := k.stream.Get(p.ID); !found {
			gone = append(gone, p.ID)
		} else if k.isIdle(c, p) {
			due = append(due, p)
		}
	}
	return due, gone, stream.ID{}
}

func (k *streamClaim) isIdle(c *call.Call, p stream.Pending) bool {
	return max(c.Tx.Now()-p.DeliveredAt, 0) >= k.minIdle
}
