package commands

import (
	"cmp"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

func xinfoSpec() spec {
	key := keyed(keyAt(2, reads))
	return spec{name: "xinfo", arity: -2, summary: "Describes streams and their readers.", sub: []spec{
		{name: "stream", arity: -3, flags: flagReadOnly, keys: key, run: runXInfoStream,
			syntax: "key [FULL [COUNT count]]", summary: "Describes a stream."},
		{name: "groups", arity: 3, flags: flagReadOnly, keys: key, run: runXInfoGroups,
			syntax: "key", summary: "Describes the consumer groups of a stream."},
		{name: "consumers", arity: 4, flags: flagReadOnly, keys: key, run: runXInfoConsumers,
			syntax: "key group", summary: "Describes the consumers of a group."},
		helpRow(),
	}}
}

func (c *call) labelledInt(label string, n int64) {
	c.out.BulkString(label)
	c.out.Int(n)
}

func (c *call) labelledText(label, text string) {
	c.out.BulkString(label)
	c.out.BulkString(text)
}

func (c *call) labelledIfKnown(label string, n int64, known bool) {
	c.out.BulkString(label)
	if known {
		c.out.Int(n)
	} else {
		c.out.Null()
	}
}

func (c *call) labelledEntry(label string, get func() (stream.Entry, bool)) {
	c.out.BulkString(label)
	if e, found := get(); found {
		c.replyStreamEntry(e)
	} else {
		c.out.Null()
	}
}

func runXInfoStream(c *call) error {
	const defaultCount = 10
	s, err := engine.Read[*stream.Stream](c.tx, c.bytes())
	if s == nil {
		return cmp.Or[error](err, errNoSuchKey)
	}
	full, count := c.accept("FULL"), int64(defaultCount)
	if full && c.remaining() == 2 && c.accept("COUNT") {
		count = c.integer()
		if count < 0 {
			count = defaultCount
		}
	}
	if c.more() {
		return c.badStreamSubcommand()
	}
	if full {
		c.describeStream(s, 2)
		c.out.BulkString("entries")
		replyEach(c, s.Ascend(stream.ID{}, stream.MaxID()), count, c.replyStreamEntry)
		c.out.BulkString("groups")
		replyEach(c, s.Groups(), 0, func(g *stream.Group) { c.describeGroupInFull(g, count) })
	} else {
		c.describeStream(s, 3)
		c.labelledInt("groups", int64(s.GroupCount()))
		c.labelledEntry("first-entry", s.First)
		c.labelledEntry("last-entry", s.Last)
	}
	return c.done()
}

// describeStream starts a map, to which the caller adds more pairs.
func (c *call) describeStream(s *stream.Stream, more int) {
	first, _ := s.First()
	c.out.Map(7 + more)
	c.labelledInt("length", int64(s.Len()))
	c.labelledInt("radix-tree-keys", int64(s.Pages()))
	c.labelledInt("radix-tree-nodes", int64(s.Pages()))
	c.labelledText("last-generated-id", s.Marks().LastID.String())
	c.labelledText("max-deleted-entry-id", s.Marks().MaxDeleted.String())
	c.labelledInt("entries-added", s.Marks().Added)
	c.labelledText("recorded-first-entry-id", first.ID.String())
}

// describeProgress writes three pairs.
func (c *call) describeProgress(g *stream.Group) {
	at := g.Position()
	lag, known := g.Lag()
	c.labelledText("last-delivered-id", at.LastID.String())
	c.labelledIfKnown("entries-read", at.Read, at.Read != stream.Unknown)
	c.labelledIfKnown("lag", lag, known)
}

func (c *call) describeGroupInFull(g *stream.Group, count int64) {
	c.out.Map(7)
	c.labelledText("name", g.Name())
	c.describeProgress(g)
	c.labelledInt("pel-count", int64(g.PendingCount()))
	c.out.BulkString("pending")
	replyEach(c, g.PendingFrom(stream.ID{}), count, func(p stream.Pending) {
		c.out.Array(4)
		c.replyID(p.ID)
		c.out.BulkString(p.Consumer.Name())
		c.out.Int(p.DeliveredAt)
		c.out.Int(p.Deliveries)
	})
	c.out.BulkString("consumers")
	replyEach(c, g.Consumers(), 0, func(consumer *stream.Consumer) {
		c.out.Map(5)
		c.labelledText("name", consumer.Name())
		c.labelledInt("seen-time", consumer.Seen())
		c.labelledInt("active-time", consumer.Active())
		c.labelledInt("pel-count", int64(consumer.PendingCount()))
		c.out.BulkString("pending")
		replyEach(c, consumer.PendingFrom(stream.ID{}), count, func(p stream.Pending) {
			c.out.Array(3)
			c.replyID(p.ID)
			c.out.Int(p.DeliveredAt)
			c.out.Int(p.Deliveries)
		})
	})
}

func runXInfoGroups(c *call) error {
	s, err := engine.Read[*stream.Stream](c.tx, c.bytes())
	if s == nil {
		return cmp.Or[error](err, errNoSuchKey)
	}
	replyEach(c, s.Groups(), 0, func(g *stream.Group) {
		c.out.Map(6)
		c.labelledText("name", g.Name())
		c.labelledInt("consumers", int64(g.ConsumerCount()))
		c.labelledInt("pending", int64(g.PendingCount()))
		c.describeProgress(g)
	})
	return nil
}

func runXInfoConsumers(c *call) error {
	key, name := c.bytes(), c.bytes()
	s, err := engine.Read[*stream.Stream](c.tx, key)
	if s == nil {
		return cmp.Or[error](err, errNoSuchKey)
	}
	g := s.Group(name)
	if g == nil {
		return noGroupInKey(key, name)
	}
	replyEach(c, g.Consumers(), 0, func(consumer *stream.Consumer) {
		inactive := int64(stream.Unknown)
		if consumer.Active() != stream.Unknown {
			inactive = max(c.tx.Now()-consumer.Active(), 0)
		}
		c.out.Map(4)
		c.labelledText("name", consumer.Name())
		c.labelledInt("pending", int64(consumer.PendingCount()))
		c.labelledInt("idle", max(c.tx.Now()-consumer.Seen(), 0))
		c.labelledInt("inactive", inactive)
	})
	return nil
}
