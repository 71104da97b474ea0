package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

func streamPendingSpecs() []spec {
	return []spec{
		{name: "xack", arity: -4, flags: flagWrite | flagFast, keys: firstKey(writes), run: runXAck,
			syntax: "key group id [id ...]", summary: "Marks a group's pending entries as done."},
		{name: "xpending", arity: -3, flags: flagReadOnly, keys: firstKey(reads), run: runXPending,
			syntax:  "key group [[IDLE min-idle-time] start end count [consumer]]",
			summary: "Sums up or lists the entries that were delivered and not acknowledged."},
		{name: "xclaim", arity: -6, flags: flagWrite | flagFast, keys: firstKey(updates), run: runXClaim,
			syntax: "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] " +
				"[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID last-id]",
			summary: "Gives pending entries to another consumer."},
		{name: "xautoclaim", arity: -6, flags: flagWrite | flagFast, keys: firstKey(updates), run: runXAutoClaim,
			syntax:  "key group consumer min-idle-time start [COUNT count] [JUSTID]",
			summary: "Finds entries that have been pending for long, and gives them to a consumer."},
	}
}

func groupOf(s *stream.Stream, name []byte) *stream.Group {
	if s == nil {
		return nil
	}
	return s.Group(name)
}

func runXAck(c *call) error {
	s, fx, err := c.openStream(c.bytes(), false)
	g := groupOf(s, c.bytes())
	if g == nil {
		c.out.Int(0)
		return err
	}
	return c.countIDs(func(id stream.ID) bool { return g.Ack(fx, id) })
}

// A pendingQuery is the long form of XPENDING.
type pendingQuery struct {
	minIdle, count int64
	start, end     stream.ID
	consumer       [][]byte // none for the whole group
}

func (c *call) pendingQuery() (q pendingQuery) {
	if c.remaining() < 3 || c.remaining() > 6 {
		c.fail(errSyntax)
	}
	if c.accept("IDLE") {
		q.minIdle = c.integer()
	}
	start, end := c.bytes(), c.bytes()
	q.count, q.start, q.end, q.consumer = c.integer(), c.intervalStart(start), c.intervalEnd(end), c.rest()
	return q
}

func runXPending(c *call) error {
	key, name, listing := c.bytes(), c.bytes(), c.more()
	var q pendingQuery
	if listing {
		q = c.pendingQuery()
	}
	if err := c.done(); err != nil {
		return err
	}
	s, err := engine.Read[*stream.Stream](c.tx, key)
	switch g := groupOf(s, name); {
	case err != nil:
		return err
	case g == nil:
		return noSuchGroup(key, name, "")
	case listing:
		c.listPending(g, q)
	default:
		c.sumUpPending(g)
	}
	return nil
}

func (c *call) listPending(g *stream.Group, q pendingQuery) {
	pending := g.PendingFrom(q.start)
	if len(q.consumer) > 0 {
		consumer := g.Consumer(q.consumer[0])
		if consumer == nil {
			c.out.Array(0)
			return
		}
		pending = consumer.PendingFrom(q.start)
	}
	mark, n := c.out.Begin(), 0
	for p := range pending {
		if int64(n) >= q.count || q.end.Less(p.ID) {
			break
		}
		if idle := max(c.tx.Now()-p.DeliveredAt, 0); idle >= q.minIdle {
			n++
			c.out.Array(4)
			c.replyID(p.ID)
			c.out.BulkString(p.Consumer.Name())
			c.out.Int(idle)
			c.out.Int(p.Deliveries)
		}
	}
	c.out.EndArray(mark, n)
}

func (c *call) sumUpPending(g *stream.Group) {
	c.out.Array(4)
	c.out.Int(int64(g.PendingCount()))
	if g.PendingCount() == 0 {
		c.out.Null()
		c.out.Null()
		c.out.NullArray()
		return
	}
	least, greatest := g.PendingBounds()
	c.replyID(least)
	c.replyID(greatest)
	mark, n := c.out.Begin(), 0
	for consumer := range g.Consumers() {
		if consumer.PendingCount() > 0 {
			n++
			c.out.Array(2)
			c.out.BulkString(consumer.Name())
			c.out.BulkInt(int64(consumer.PendingCount()))
		}
	}
	c.out.EndArray(mark, n)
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

func (k *streamClaim) open(c *call, key, group []byte) (err error) {
	k.stream, k.fx, err = c.openStream(key, false)
	k.group = groupOf(k.stream, group)
	if k.group == nil && err == nil {
		return noSuchGroup(key, group, "")
	}
	return err
}

// take claims a pending entry and writes it, if it has been idle long enough. One that is no longer in the stream
// stops being pending.
func (k *streamClaim) take(c *call, p stream.Pending) bool {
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
	k.consumer.MarkActive(k.fx, c.tx.Now())
	if k.justID {
		c.replyID(p.ID)
	} else {
		c.replyStreamEntry(e)
	}
	return true
}

func (k *streamClaim) readOptions(c *call) {
	now := c.tx.Now()
	for c.more() {
		switch option := c.keyword(); {
		case option == "FORCE":
			k.force = true
		case option == "JUSTID":
			k.justID = true
		case option == "IDLE" && c.more():
			k.deliveredAt = now - c.integerOr("ERR Invalid IDLE option argument for XCLAIM")
		case option == "TIME" && c.more():
			k.deliveredAt = c.integerOr("ERR Invalid TIME option argument for XCLAIM")
		case option == "RETRYCOUNT" && c.more():
			k.deliveries = c.integerOr("ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case option == "LASTID" && c.more():
			k.lastID = c.streamID()
		default:
			c.fail(errorf("Unrecognized XCLAIM option '%s'", c.previous()))
		}
	}
	if k.deliveredAt < 0 || k.deliveredAt > now {
		k.deliveredAt = now
	}
}

func runXClaim(c *call) error {
	k := streamClaim{deliveredAt: c.tx.Now(), deliveries: stream.Unknown}
	if err := k.open(c, c.bytes(), c.bytes()); err != nil {
		return err
	}
	name := c.bytes()
	k.minIdle = c.integerOr("ERR Invalid min-idle-time argument for XCLAIM")
	var ids []stream.ID
	for ; c.more(); c.next++ {
		id, ok := parseStreamID(c.args[c.next], 0)
		if !ok {
			break
		}
		ids = append(ids, id)
	}
	k.readOptions(c)
	if err := c.done(); err != nil {
		return err
	}
	if at := k.group.Position(); at.LastID.Less(k.lastID) {
		k.group.Advance(k.fx, stream.Position{LastID: k.lastID, Read: at.Read})
	}
	k.consumer = k.group.Visit(k.fx, name, c.tx.Now())
	mark, n := c.out.Begin(), 0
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
	c.out.EndArray(mark, n)
	return nil
}

func runXAutoClaim(c *call) error {
	const looksPerEntry, maxCount = 10, math.MaxInt64 / 16
	key, group, name := c.bytes(), c.bytes(), c.bytes()
	k := streamClaim{deliveredAt: c.tx.Now(), deliveries: stream.Unknown}
	k.minIdle = c.integerOr("ERR Invalid min-idle-time argument for XAUTOCLAIM")
	start, count := c.intervalStart(c.bytes()), int64(100)
	for c.more() {
		switch c.keyword() {
		case "COUNT":
			count = c.integerIn(1, maxCount, replyError("ERR COUNT must be > 0"))
		case "JUSTID":
			k.justID = true
		default:
			c.fail(errSyntax)
		}
	}
	if err := c.done(); err != nil {
		return err
	}
	if err := k.open(c, key, group); err != nil {
		return err
	}
	k.consumer = k.group.Visit(k.fx, name, c.tx.Now())
	due, gone, next := k.scan(c, start, count, count*looksPerEntry)
	c.out.Array(3)
	c.replyID(next)
	c.out.Array(len(due))
	for _, p := range due {
		k.take(c, p)
	}
	c.out.Array(len(gone))
	for _, id := range gone {
		k.group.Ack(k.fx, id)
		c.replyID(id)
	}
	return nil
}

// scan finds up to count pending entries that are idle enough or gone, and the ID at which to go on.
func (k *streamClaim) scan(c *call, start stream.ID, count, looks int64) (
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

func (k *streamClaim) isIdle(c *call, p stream.Pending) bool {
	return max(c.tx.Now()-p.DeliveredAt, 0) >= k.minIdle
}
