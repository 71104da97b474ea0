package streams

import (
	"cmp"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

func xinfoSpec() call.Spec {
	key := call.Keyed(call.KeyAt(2, call.Reads))
	return call.Spec{Name: "xinfo", Arity: -2, Summary: "Describes streams and their readers.", Sub: []call.Spec{
		{Name: "stream", Arity: -3, Flags: call.FlagReadOnly, Keys: key, Run: runXInfoStream,
			Syntax: "key [FULL [COUNT count]]", Summary: "Describes a stream."},
		{Name: "groups", Arity: 3, Flags: call.FlagReadOnly, Keys: key, Run: runXInfoGroups, Syntax: "key",
			Summary: "Describes the consumer groups of a stream."},
		{Name: "consumers", Arity: 4, Flags: call.FlagReadOnly, Keys: key, Run: runXInfoConsumers, Syntax: "key group",
			Summary: "Describes the consumers of a group."},
		call.HelpRow(),
	}}
}

func labelledText(c *call.Call, label, text string) {
	c.Out.BulkString(label)
	c.Out.BulkString(text)
}

func labelledIfKnown(c *call.Call, label string, n int64, known bool) {
	c.Out.BulkString(label)
	if known {
		c.Out.Int(n)
	} else {
		c.Out.Null()
	}
}

func labelledEntry(c *call.Call, label string, get func() (stream.Entry, bool)) {
	c.Out.BulkString(label)
	if e, found := get(); found {
		replyStreamEntry(c, e)
	} else {
		c.Out.Null()
	}
}

func runXInfoStream(c *call.Call) error {
	const defaultCount = 10
	s, err := engine.Read[*stream.Stream](c.Tx, c.Bytes())
	if s == nil {
		return cmp.Or[error](err, call.ErrNoSuchKey)
	}
	full, count := c.Accept("FULL"), int64(defaultCount)
	if full && c.Remaining() == 2 && c.Accept("COUNT") {
		count = c.Integer()
		if count < 0 {
			count = defaultCount
		}
	}
	if c.More() {
		return badStreamSubcommand(c)
	}
	if full {
		describeStream(c, s, 2)
		c.Out.BulkString("entries")
		replyEach(c, s.Ascend(stream.ID{}, stream.MaxID()), count, entryReplier(c))
		c.Out.BulkString("groups")
		replyEach(c, s.Groups(), 0, func(g *stream.Group) { describeGroupInFull(c, g, count) })
	} else {
		describeStream(c, s, 3)
		c.LabelledInt("groups", int64(s.GroupCount()))
		labelledEntry(c, "first-entry", s.First)
		labelledEntry(c, "last-entry", s.Last)
	}
	return c.Done()
}

// describeStream starts a map, to which the caller adds more pairs.
func describeStream(c *call.Call, s *stream.Stream, more int) {
	first, _ := s.First()
	c.Out.Map(7 + more)
	c.LabelledInt("length", int64(s.Len()))
	c.LabelledInt("radix-tree-keys", int64(s.Pages()))
	c.LabelledInt("radix-tree-nodes", int64(s.Pages()))
	labelledText(c, "last-generated-id", s.Marks().LastID.String())
	labelledText(c, "max-deleted-entry-id", s.Marks().MaxDeleted.String())
	c.LabelledInt("entries-added", s.Marks().Added)
	labelledText(c, "recorded-first-entry-id", first.ID.String())
}

// describeProgress writes three pairs.
func describeProgress(c *call.Call, g *stream.Group) {
	at := g.Position()
	lag, known := g.Lag()
	labelledText(c, "last-delivered-id", at.LastID.String())
	labelledIfKnown(c, "entries-read", at.Read, at.Read != stream.Unknown)
	labelledIfKnown(c, "lag", lag, known)
}

func describeGroupInFull(c *call.Call, g *stream.Group, count int64) {
	c.Out.Map(7)
	labelledText(c, "name", g.Name())
	describeProgress(c, g)
	c.LabelledInt("pel-count", int64(g.PendingCount()))
	c.Out.BulkString("pending")
	replyEach(c, g.PendingFrom(stream.ID{}), count, func(p stream.Pending) {
		c.Out.Array(4)
		replyID(c, p.ID)
		c.Out.BulkString(p.Consumer.Name())
		c.Out.Int(p.DeliveredAt)
		c.Out.Int(p.Deliveries)
	})
	c.Out.BulkString("consumers")
	replyEach(c, g.Consumers(), 0, func(consumer *stream.Consumer) {
		c.Out.Map(5)
		labelledText(c, "name", consumer.Name())
		c.LabelledInt("seen-time", consumer.Seen())
		c.LabelledInt("active-time", consumer.Active())
		c.LabelledInt("pel-count", int64(consumer.PendingCount()))
		c.Out.BulkString("pending")
		replyEach(c, consumer.PendingFrom(stream.ID{}), count, func(p stream.Pending) {
			c.Out.Array(3)
			replyID(c, p.ID)
			c.Out.Int(p.DeliveredAt)
			c.Out.Int(p.Deliveries)
		})
	})
}

func runXInfoGroups(c *call.Call) error {
	s, err := engine.Read[*stream.Stream](c.Tx, c.Bytes())
	if s == nil {
		return cmp.Or[error](err, call.ErrNoSuchKey)
	}
	replyEach(c, s.Groups(), 0, func(g *stream.Group) {
		c.Out.Map(6)
		labelledText(c, "name", g.Name())
		c.LabelledInt("consumers", int64(g.ConsumerCount()))
		c.LabelledInt("pending", int64(g.PendingCount()))
		describeProgress(c, g)
	})
	return nil
}

func runXInfoConsumers(c *call.Call) error {
	key, name := c.Bytes(), c.Bytes()
	s, err := engine.Read[*stream.Stream](c.Tx, key)
	if s == nil {
		return cmp.Or[error](err, call.ErrNoSuchKey)
	}
	g := s.Group(name)
	if g == nil {
		return noGroupInKey(key, name)
	}
	replyEach(c, g.Consumers(), 0, func(consumer *stream.Consumer) {
		inactive := int64(stream.Unknown)
		if consumer.Active() != stream.Unknown {
			inactive = max(c.Tx.Now()-consumer.Active(), 0)
		}
		c.Out.Map(4)
		labelledText(c, "name", consumer.Name())
		c.LabelledInt("pending", int64(consumer.PendingCount()))
		c.LabelledInt("idle", max(c.Tx.Now()-consumer.Seen(), 0))
		c.LabelledInt("inactive", inactive)
	})
	return nil
}
