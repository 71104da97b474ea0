package board

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	opPut         engine.Op = iota + 1 // see Member.encode
	opRemove                           // Bytes: member
	opPutExpiring                      // as opPut, then Int: deadline
)

// Type describes boards to the keyspace.
var Type = &engine.Type{
	ID:         8,
	Name:       "board",
	New:        func() engine.Value { return new(Board) },
	Class:      'd',
	LapseEvent: "rank.expired",
	Events:     []string{opPut: "rank.set", opRemove: "rank.del", opPutExpiring: "rank.set"},
}

// Type implements engine.Value.
func (b *Board) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (b *Board) Empty() bool { return b.Len() == 0 }

// Size implements engine.Value.
func (b *Board) Size() int64 {
	return int64(unsafe.Sizeof(*b)) + b.members.Size() + int64(b.Len()+b.timers.Len()+b.deadlines.Len())*placeSize + b.bytes
}

// Encoding implements engine.Value.
func (b *Board) Encoding() string { return "btree" }

// op is the one with which encode goes.
func (m *Member) op() engine.Op {
	if m.Deadline != 0 {
		return opPutExpiring
	}
	return opPut
}

func (m *Member) encode(w *codec.Writer) {
	w.String(m.name()).Int(int64(m.Tier)).Float(m.Score).Int(m.Fallback.At).Int(int64(m.Fallback.Tier))
	w.Uint(uint64(m.Tags.Len()))
	for tag := range m.Tags.All() {
		w.String(tag)
	}
	if m.Deadline != 0 {
		w.Int(m.Deadline)
	}
}

// Apply implements engine.Value.
func (b *Board) Apply(op engine.Op, r *codec.Reader) error {
	switch op {
	case opPut, opPutExpiring:
		return b.applyPut(op, r)
	case opRemove:
		if name := r.Bytes(); r.Err() == nil {
			b.Remove(nil, name)
		}
		return r.Err()
	}
	return r.Fail(fmt.Sprintf("board op %d is unknown to this version", op))
}

func (b *Board) applyPut(op engine.Op, r *codec.Reader) error {
	tier := func() int32 {
		n := r.Int()
		if n != int64(int32(n)) {
			_ = r.Fail("a tier is out of range")
		}
		return int32(n)
	}
	name, m := r.Bytes(), Member{Place: Place{Tier: tier(), Score: r.Float()}, Fallback: Fallback{r.Int(), tier()}}
	var tags [][]byte
	for range r.Count() {
		tags = append(tags, r.Bytes())
	}
	if op == opPutExpiring {
		m.Deadline = r.Int()
	}
	if r.Err() != nil || math.IsNaN(m.Score) || m.Fallback.At < 0 || m.Deadline < 0 {
		return r.Fail("a score or time is out of range")
	}
	m.Tags = m.Tags.Replaced(tags)
	b.Put(nil, name, m)
	return nil
}

// Encode implements engine.Value.
func (b *Board) Encode(e *engine.Encoder) {
	for m := range b.members.All() {
		m.encode(e.Op(m.op()))
	}
}

// Freeze implements engine.Freezer. Encode reads only the table, so the trees are not frozen.
func (b *Board) Freeze() func(*engine.Encoder) {
	const maxEncodedAtOnce = 8 << 10
	if b.Size() <= maxEncodedAtOnce {
		return nil
	}
	return (&Board{members: *b.members.Freeze()}).Encode
}

// Alarm implements engine.Timed.
func (b *Board) Alarm() *engine.Alarm { return &b.alarm }

// Lapsed implements engine.Timed.
func (b *Board) Lapsed(now int64) bool {
	last, found := tree.Max(&b.deadlines)
	return found && last.at <= now && b.deadlines.Len() == b.Len()
}

// Tick implements engine.Timed: it removes expired members and carries out fallbacks.
func (b *Board) Tick(tx *engine.Tx, fx *engine.Effects) error {
	const batch = 256
	expiry, _ := tree.Min(&b.deadlines)
	for i := 0; i < batch && expiry.at != 0 && expiry.at <= tx.Now(); i++ {
		b.Remove(fx.Named("rank.expired"), raw.Bytes(expiry.name))
		expiry, _ = tree.Min(&b.deadlines)
	}
	next, _ := tree.Min(&b.timers)
	for i := 0; i < batch && next.at != 0 && next.at <= tx.Now(); i++ {
		m, _ := b.members.GetString(next.name)
		b.Put(fx.Named("rank.fallback"), m.Name(), m.at(tx.Now()))
		next, _ = tree.Min(&b.timers)
	}
	b.alarm.Reset(next.at)
	if expiry.at != 0 {
		b.alarm.Advance(expiry.at)
	}
	return nil
}
