// Package hash is Redis's hash type: a map from fields to values, in which a field may have a deadline of its own.
package hash

import (
	"fmt"
	"iter"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/dict"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

const (
	opPut      engine.Op = iota + 1 // Bytes: field, Bytes: value. The field loses its deadline.
	opDelete                        // Bytes: field
	opUpdate                        // Bytes: field, Bytes: value. The field keeps its deadline.
	opDeadline                      // Bytes: field, Int: Unix millisecond
	opPersist                       // Bytes: field
	opExpired                       // Bytes: field
)

// Type describes hashes to the keyspace.
var Type = &engine.Type{
	ID:   2,
	Name: "hash",
	New:  func() engine.Value { return &Hash{dict.WithValues()} },
	NewInline: engine.InlineAllocator(func(h *Hash, room []byte) {
		h.own = dict.WithValues()
		h.own.Use(room)
	}),
	Class: 'h',
	Events: []string{
		opPut: "hset", opDelete: "hdel", opUpdate: "hset", opDeadline: "hexpire", opPersist: "hpersist",
		opExpired: "hexpired",
	},
	LapseEvent: "hexpired",
}

// A Hash maps fields to values. It has the costs and the rules of sharing of a dict.Dict.
//
// Its methods see what is stored, which includes fields whose deadline has passed but which have not been removed yet.
// So a command reads through Live, and calls Reclaim on a field before it changes it.
type Hash struct {
	// own holds the fields until one of them gets a deadline. Then it is forwarded to the Dict of an expiring.
	own dict.Dict
}

func (h *Hash) fields() *dict.Dict {
	if moved := h.own.Forwarded(); moved != nil {
		return moved
	}
	return &h.own
}

// Get returns the value of a field. A nil Hash has none.
func (h *Hash) Get(field []byte) (value []byte, found bool) {
	if h == nil {
		return nil, false
	}
	return h.fields().Get(field)
}

// Len is the number of fields. A nil Hash has none.
func (h *Hash) Len() int {
	if h == nil {
		return 0
	}
	return h.fields().Len()
}

// All yields every field with its value.
func (h *Hash) All() iter.Seq2[[]byte, []byte] { return h.fields().All() }

// Reserve is dict.Dict.Reserve.
func (h *Hash) Reserve(size int) { h.fields().Reserve(size) }

// Put stores copies of field and value, without a deadline, and reports whether the field is new.
func (h *Hash) Put(fx *engine.Effects, field, value []byte) (added bool) {
	fx.Op(opPut).Bytes(field).Bytes(value)
	if x := h.expiring(); x != nil {
		x.forget(field)
		return x.fields.Put(field, value)
	}
	return h.own.Put(field, value)
}

// Update is like Put, but the field keeps its deadline.
func (h *Hash) Update(fx *engine.Effects, field, value []byte) {
	if h.Deadline(field) == 0 {
		h.Put(fx, field, value)
		return
	}
	fx.Op(opUpdate).Bytes(field).Bytes(value)
	h.fields().Put(field, value)
}

// Delete removes a field and reports whether it was there. The field must not be one of h's own slices.
func (h *Hash) Delete(fx *engine.Effects, field []byte) bool { return h.remove(fx, opDelete, field) }

func (h *Hash) remove(fx *engine.Effects, op engine.Op, field []byte) bool {
	if !h.fields().Delete(field) {
		return false
	}
	fx.Op(op).Bytes(field)
	if x := h.expiring(); x != nil {
		x.forget(field)
	}
	return true
}

// Type implements engine.Value.
func (h *Hash) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (h *Hash) Empty() bool { return h.Len() == 0 }

// Size implements engine.Value.
func (h *Hash) Size() int64 {
	if x := h.expiring(); x != nil {
		return x.size()
	}
	return h.own.Size()
}

// Encoding implements engine.Value.
func (h *Hash) Encoding() string {
	if x := h.expiring(); x != nil && x.fields.Form() != dict.Table {
		return "listpackex"
	}
	return h.fields().Encoding()
}

var _ engine.Prefetcher = (*Hash)(nil)

// Prefetch implements engine.Prefetcher.
func (h *Hash) Prefetch(lookups []engine.Lookup, spare engine.PrefetchSteps) engine.PrefetchSteps {
	return h.fields().Prefetch(lookups, spare)
}

// Apply implements engine.Value.
func (h *Hash) Apply(op engine.Op, r *codec.Reader) error {
	switch op {
	case opPut:
		if field, value := r.Bytes(), r.Bytes(); r.Err() == nil {
			h.Put(nil, field, value)
		}
	case opUpdate:
		if field, value := r.Bytes(), r.Bytes(); r.Err() == nil {
			h.Update(nil, field, value)
		}
	case opDelete, opExpired:
		if field := r.Bytes(); r.Err() == nil {
			h.Delete(nil, field)
		}
	case opDeadline:
		field, at := r.Bytes(), r.Int()
		if _, found := h.Get(field); r.Err() != nil || !found || at < 1 || at > MaxDeadline {
			return r.Fail("a deadline is out of range, or its field is missing")
		}
		h.SetDeadline(nil, field, at)
	case opPersist:
		if field := r.Bytes(); r.Err() == nil {
			h.Persist(nil, field)
		}
	default:
		return r.Fail(fmt.Sprintf("hash op %d is unknown to this version", op))
	}
	return r.Err()
}

// Encode implements engine.Value.
func (h *Hash) Encode(e *engine.Encoder) {
	for field, value := range h.All() {
		e.Op(opPut).Bytes(field).Bytes(value)
	}
	if x := h.expiring(); x != nil {
		for d := range x.byField.All() {
			e.Op(opDeadline).String(d.field).Int(d.at)
		}
	}
}

// Freeze implements engine.Freezer. Encode does not read the order of the deadlines, so that is not frozen.
func (h *Hash) Freeze() func(*engine.Encoder) {
	fields := h.fields().Freeze()
	if fields == nil {
		return nil
	}
	frozen := &Hash{*fields}
	if x := h.expiring(); x != nil {
		frozen.makeExpiring().byField = *x.byField.Freeze()
	}
	return frozen.Encode
}
