package board

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	opPut    engine.Op = iota + 1 // see Member.encode
	opRemove                      // Bytes: member
)

// Type describes boards to the keyspace.
var Type = &engine.Type{
	ID:     8,
	Name:   "board",
	New:    func() engine.Value { return new(Board) },
	Class:  'd',
	Events: []string{opPut: "rank.set", opRemove: "rank.del"},
}

// Type implements engine.Value.
func (b *Board) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (b *Board) Empty() bool { return b.Len() == 0 }

// Size implements engine.Value.
func (b *Board) Size() int64 {
	return int64(unsafe.Sizeof(*b)) + b.members.Size() + int64(b.Len()+b.timers.Len())*placeSize + b.bytes
}

// Encoding implements engine.Value.
func (b *Board) Encoding() string { return "btree" }

func (m *Member) encode(w *codec.Writer) {
	w.String(m.name()).Int(int64(m.Tier)).Float(m.Score).Int(m.Fallback.At).Int(int64(m.Fallback.Tier))
	w.Uint(uint64(m.Tags.Len()))
	for tag := range m.Tags.All() {
		w.String(tag)
	}
}

// Apply implements engine.Value.
func (b *Board) Apply(op engine.Op, r *codec.Reader) error {
	switch op {
	case opPut:
		return b.applyPut(r)
	case opRemove:
		if name := r.Bytes(); r.Err() == nil {
			b.Remove(nil, name)
		}
		return r.Err()
	}
	return r.Fail(fmt.Sprintf("board op %d is unknown to this version", op))
}

func (b *Board) applyPut(r *codec.Reader) error {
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
	if r.Err() != nil || math.IsNaN(m.Score) || m.Fallback.At < 0 {
		return r.Fail("a score or time is out of range")
	}
	m.Tags = m.Tags.Replaced(tags)
	b.Put(nil, name, m)
	return nil
}

// Encode implements engine.Value.
func (b *Board) Encode(e *engine.Encoder) {
	for m := range b.members.All() {
		m.encode(e.Op(opPut))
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

// Lapsed implements engine.Timed. A fallback removes nobody.
func (b *Board) Lapsed(int64) bool { return false }

// Tick implements engine.Timed: it carries out fallbacks.
func (b *Board) Tick(tx *engine.Tx, fx *engine.Effects) error {
	const batch = 256
	next, _ := b.timers.Min()
	for i := 0; i < batch && next.at != 0 && next.at <= tx.Now(); i++ {
		m, _ := b.Get(raw.Bytes(next.name), tx.Now())
		b.Put(fx.Named("rank.fallback"), m.Name(), m)
		next, _ = b.timers.Min()
	}
	b.alarm.Reset(next.at)
	return nil
}
