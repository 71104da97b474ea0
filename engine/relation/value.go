package relation

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	opAdd    engine.Op = iota + 1 // Bytes: from, Bytes: to, Uint: time
	opRemove                      // Bytes: from, Bytes: to
	opDrop                        // Bytes: node
)

// Type describes relations to the keyspace.
var Type = &engine.Type{
	ID:     10,
	Name:   "relation",
	New:    func() engine.Value { return new(Relation) },
	Class:  'd',
	Events: []string{opAdd: "rel.add", opRemove: "rel.del", opDrop: "rel.drop"},
}

// Type implements engine.Value.
func (r *Relation) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (r *Relation) Empty() bool { return r.edges == 0 }

// Size implements engine.Value.
func (r *Relation) Size() int64 {
	return int64(unsafe.Sizeof(*r)) + r.nodes.Size() + r.large.Size() + r.bytes
}

// Encoding implements engine.Value.
func (r *Relation) Encoding() string { return "adjacency" }

// Apply implements engine.Value.
func (r *Relation) Apply(op engine.Op, in *codec.Reader) error {
	switch op {
	case opAdd:
		from, to, time := in.Bytes(), in.Bytes(), in.Uint()
		if in.Err() != nil || time > MaxTime {
			return in.Fail("an edge's time is out of range")
		}
		r.Add(nil, from, to, int64(time))
	case opRemove:
		if from, to := in.Bytes(), in.Bytes(); in.Err() == nil {
			r.Remove(nil, from, to)
		}
	case opDrop:
		if node := in.Bytes(); in.Err() == nil {
			r.Drop(nil, node)
		}
	default:
		return in.Fail(fmt.Sprintf("relation op %d is unknown to this version", op))
	}
	return in.Err()
}

// Encode implements engine.Value.
func (r *Relation) Encode(to *engine.Encoder) {
	var source string
	encode := func(e Edge) bool {
		if !r.isStale(raw.Bytes(source), Out, e) {
			to.Op(opAdd).String(source).Bytes(e.node).Uint(uint64(e.Time))
		}
		return true
	}
	for packed := range r.nodes.All() {
		source = packed.Key()
		packed.runs()[Out].each(0, encode)
	}
	for h := range r.large.All() {
		source = h.name
		h.lists[Out].each(0, encode)
	}
}

// Freeze implements engine.Freezer.
func (r *Relation) Freeze() func(*engine.Encoder) {
	const maxEncodedAtOnce = 8 << 10
	if r.Size() <= maxEncodedAtOnce {
		return nil
	}
	return r.frozen().Encode
}

func (r *Relation) frozen() *Relation {
	r.clock.Advance()
	return &Relation{nodes: *r.nodes.Freeze(), large: *r.large.Freeze(), edges: r.edges, dropped: slices.Clone(r.dropped)}
}
