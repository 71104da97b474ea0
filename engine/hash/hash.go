// Package hash is Redis's hash type: a map from fields to values.
package hash

import (
	"fmt"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/dict"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

const (
	opPut    engine.Op = iota + 1 // Bytes: field, Bytes: value
	opDelete                      // Bytes: field
)

// Type describes hashes to the keyspace.
var Type = &engine.Type{
	ID:   2,
	Name: "hash",
	New:  func() engine.Value { return &Hash{dict.WithValues()} },
	NewInline: engine.InlineAllocator(func(h *Hash, room []byte) {
		h.Dict = dict.WithValues()
		h.Use(room)
	}),
	Class:  'h',
	Events: []string{opPut: "hset", opDelete: "hdel"},
}

// A Hash maps fields to values. It is read as a dict.Dict, whose costs and rules of sharing it has.
type Hash struct{ dict.Dict }

// Get returns the value of a field. A nil Hash has none.
func (h *Hash) Get(field []byte) (value []byte, found bool) {
	if h == nil {
		return nil, false
	}
	return h.Dict.Get(field)
}

// Len is the number of fields. A nil Hash has none.
func (h *Hash) Len() int {
	if h == nil {
		return 0
	}
	return h.Dict.Len()
}

// Put stores copies of field and value, and reports whether the field is new.
func (h *Hash) Put(fx *engine.Effects, field, value []byte) (added bool) {
	fx.Op(opPut).Bytes(field).Bytes(value)
	return h.Dict.Put(field, value)
}

// Delete removes a field and reports whether it was there. The field must not be one of h's own slices.
func (h *Hash) Delete(fx *engine.Effects, field []byte) bool {
	found := h.Dict.Delete(field)
	if found {
		fx.Op(opDelete).Bytes(field)
	}
	return found
}

// Type implements engine.Value.
func (h *Hash) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (h *Hash) Empty() bool { return h.Len() == 0 }

// Apply implements engine.Value.
func (h *Hash) Apply(op engine.Op, r *codec.Reader) error {
	switch op {
	case opPut:
		if field, value := r.Bytes(), r.Bytes(); r.Err() == nil {
			h.Dict.Put(field, value)
		}
	case opDelete:
		if field := r.Bytes(); r.Err() == nil {
			h.Dict.Delete(field)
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
}

// Freeze implements engine.Freezer.
func (h *Hash) Freeze() func(*engine.Encoder) {
	if frozen := h.Dict.Freeze(); frozen != nil {
		return (&Hash{*frozen}).Encode
	}
	return nil
}
