// Package set is Redis's set type, with its unions, intersections and differences.
package set

import (
	"fmt"
	"iter"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/dict"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

const (
	opAdd    engine.Op = iota + 1 // Bytes: member
	opRemove                      // Bytes: member
)

// Type describes sets to the keyspace.
var Type = &engine.Type{
	ID:        4,
	Name:      "set",
	New:       func() engine.Value { return new(Set) },
	NewInline: engine.InlineAllocator(func(s *Set, room []byte) { s.members.Use(room) }),
	Class:     's',
	Events:    []string{opAdd: "sadd", opRemove: "srem"},
}

// A Set holds distinct members, with the costs and the rules of sharing of a dict.Dict. The zero value is empty, and
// a nil Set reads as empty.
type Set struct{ members dict.Dict }

// Dict gives the members as keys, for reading only. The Set must not be nil.
func (s *Set) Dict() *dict.Dict { return &s.members }

// Len is the number of members.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	return s.members.Len()
}

// Has reports whether member is in the set.
func (s *Set) Has(member []byte) bool {
	if s == nil {
		return false
	}
	_, found := s.members.Get(member)
	return found
}

// All yields every member: read-only, and valid until the set changes.
func (s *Set) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if s != nil {
			s.members.All()(func(member, _ []byte) bool { return yield(member) })
		}
	}
}

// Add stores a copy of member, and reports whether it is new.
func (s *Set) Add(fx *engine.Effects, member []byte) bool {
	added := s.members.Put(member, nil)
	if added {
		fx.Op(opAdd).Bytes(member)
	}
	return added
}

// Remove reports whether member was there. It must not be one of s's own slices.
func (s *Set) Remove(fx *engine.Effects, member []byte) bool {
	found := s != nil && s.members.Delete(member)
	if found {
		fx.Op(opRemove).Bytes(member)
	}
	return found
}

// Type implements engine.Value.
func (s *Set) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (s *Set) Empty() bool { return s.Len() == 0 }

// Size implements engine.Value.
func (s *Set) Size() int64 { return s.members.Size() }

// Encoding implements engine.Value.
func (s *Set) Encoding() string { return s.members.Encoding() }

// Apply implements engine.Value.
func (s *Set) Apply(op engine.Op, r *codec.Reader) error {
	if op != opAdd && op != opRemove {
		return r.Fail(fmt.Sprintf("set op %d is unknown to this version", op))
	}
	switch member := r.Bytes(); {
	case r.Err() != nil:
	case op == opAdd:
		s.Add(nil, member)
	default:
		s.Remove(nil, member)
	}
	return r.Err()
}

// Encode implements engine.Value.
func (s *Set) Encode(e *engine.Encoder) {
	for member := range s.All() {
		e.Op(opAdd).Bytes(member)
	}
}

// Freeze implements engine.Freezer.
func (s *Set) Freeze() func(*engine.Encoder) {
	if frozen := s.members.Freeze(); frozen != nil {
		return (&Set{*frozen}).Encode
	}
	return nil
}

// Prefetch implements engine.Prefetcher.
func (s *Set) Prefetch(lookups []engine.Lookup, spare engine.PrefetchSteps) engine.PrefetchSteps {
	return s.members.Prefetch(lookups, spare)
}
