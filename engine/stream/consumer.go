package stream

import (
	"iter"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// A Consumer is one reader in a group. Times are Unix milliseconds.
type Consumer struct {
	group   *Group
	name    string
	created int64
	active  int64
	seen    int64 // is not logged, so that an idle consumer's polls write nothing
	pending tree.Tree[ID]
}

// A Pending is an entry that was delivered and not acknowledged. The entry itself may be gone.
type Pending struct {
	ID          ID
	Consumer    *Consumer
	DeliveredAt int64
	Deliveries  int64
}

// Compare implements tree.Item.
func (p Pending) Compare(other Pending) int { return p.ID.Compare(other.ID) }

// Compare implements tree.Item.
func (c *Consumer) Compare(other *Consumer) int { return strings.Compare(c.name, other.name) }

// Name is the consumer's name.
func (c *Consumer) Name() string { return c.name }

// Seen is when the consumer last asked for entries.
func (c *Consumer) Seen() int64 { return c.seen }

// Active is when the consumer was last given an entry, or Unknown.
func (c *Consumer) Active() int64 { return c.active }

// ConsumerCount is the number of consumers.
func (g *Group) ConsumerCount() int { return g.consumers.Len() }

// Consumers yields the consumers by name.
func (g *Group) Consumers() iter.Seq[*Consumer] { return tree.Ascend(&g.consumers, 0) }

// Consumer returns the consumer of a name, or nil.
func (g *Group) Consumer(name []byte) *Consumer {
	rank := tree.Search(&g.consumers, func(c *Consumer) bool { return c.name >= string(name) })
	if rank == g.consumers.Len() || tree.At(&g.consumers, rank).name != string(name) {
		return nil
	}
	return tree.At(&g.consumers, rank)
}

// Visit returns the consumer of a name, which it creates if need be, and notes that it was seen.
func (g *Group) Visit(fx *engine.Effects, name []byte, now int64) *Consumer {
	c := g.Consumer(name)
	if c == nil {
		fx.Op(opCreateConsumer).String(g.name).Bytes(name).Int(now)
		c = &Consumer{group: g, name: string(name), created: now, active: Unknown}
		tree.Insert(&g.consumers, c)
		g.stream.bytes += consumerBytes + len(name)
	}
	c.seen = now
	return c
}

// MarkActive notes that the consumer was given an entry.
func (c *Consumer) MarkActive(fx *engine.Effects, now int64) {
	if c.active != now {
		fx.Op(opMarkActive).String(c.group.name).String(c.name).Int(now)
		c.active, c.seen = now, now
	}
}

// Delete removes the consumer from its group, and with it its pending entries.
func (c *Consumer) Delete(fx *engine.Effects) {
	g := c.group
	fx.Op(opDeleteConsumer).String(g.name).String(c.name)
	for id := range tree.Ascend(&c.pending, 0) {
		tree.Delete(&g.pending, Pending{ID: id})
	}
	tree.Delete(&g.consumers, c)
	g.stream.bytes -= consumerBytes + len(c.name) + pendingBytes*c.pending.Len()
}

// Assign makes an entry pending for c, whoever had it.
func (c *Consumer) Assign(fx *engine.Effects, id ID, at, deliveries int64) {
	g, p := c.group, Pending{ID: id, Consumer: c, DeliveredAt: at, Deliveries: deliveries}
	writePending(fx.Op(opAssign).String(g.name), p)
	old, found := tree.Get(&g.pending, p)
	tree.Insert(&g.pending, p)
	if !found {
		g.stream.bytes += pendingBytes
	} else if old.Consumer != c {
		tree.Delete(&old.Consumer.pending, id)
	}
	tree.Insert(&c.pending, id)
}

// Redelivered is the number of deliveries after one more.
func (p Pending) Redelivered() int64 { return increment(p.Deliveries) }

// Ack ends an entry's time as pending, and reports whether it was.
func (g *Group) Ack(fx *engine.Effects, id ID) bool {
	p, found := g.Pending(id)
	if found {
		writeID(fx.Op(opAck).String(g.name), id)
		tree.Delete(&g.pending, p)
		tree.Delete(&p.Consumer.pending, id)
		g.stream.bytes -= pendingBytes
	}
	return found
}

// PendingCount is the number of the group's pending entries.
func (g *Group) PendingCount() int { return g.pending.Len() }

// PendingCount is the number of the consumer's pending entries.
func (c *Consumer) PendingCount() int { return c.pending.Len() }

// Pending returns the pending entry that has an ID.
func (g *Group) Pending(id ID) (p Pending, found bool) { return tree.Get(&g.pending, Pending{ID: id}) }

// PendingBounds returns the least and the greatest pending ID.
func (g *Group) PendingBounds() (least, greatest ID) {
	first, _ := tree.Min(&g.pending)
	last, _ := tree.Max(&g.pending)
	return first.ID, last.ID
}

// PendingFrom yields the group's pending entries from an ID on. They may be assigned or acknowledged meanwhile.
func (g *Group) PendingFrom(from ID) iter.Seq[Pending] {
	return walkPending(from, func(from ID) (Pending, bool) {
		rank, _ := tree.Rank(&g.pending, Pending{ID: from})
		if rank == g.pending.Len() {
			return Pending{}, false
		}
		return tree.At(&g.pending, rank), true
	})
}

// PendingFrom is like Group.PendingFrom for one consumer.
func (c *Consumer) PendingFrom(from ID) iter.Seq[Pending] {
	return walkPending(from, func(from ID) (Pending, bool) {
		rank, _ := tree.Rank(&c.pending, from)
		if rank == c.pending.Len() {
			return Pending{}, false
		}
		return c.group.Pending(tree.At(&c.pending, rank))
	})
}

// walkPending seeks each entry afresh, which is what lets the caller change the trees.
func walkPending(from ID, seek func(ID) (Pending, bool)) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		for next, more := from, true; more; {
			p, found := seek(next)
			if !found || !yield(p) {
				return
			}
			next, more = p.ID.Next()
		}
	}
}
