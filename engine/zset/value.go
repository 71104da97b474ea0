package zset

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

const (
	opPut        engine.Op = iota + 1 // member, score
	opRemove                          // member
	opRemoveSpan                      // first rank, number of members
)

// Type describes a Set to the keyspace.
var Type = &engine.Type{
	ID:     5,
	Name:   "zset",
	New:    func() engine.Value { return new(Set) },
	Class:  'z',
	Events: []string{opPut: "zadd", opRemove: "zrem", opRemoveSpan: "zremrangebyrank"},
}

// Type implements engine.Value.
func (s *Set) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (s *Set) Empty() bool { return s.Len() == 0 }

// Size implements engine.Value.
func (s *Set) Size() int64 {
	if s.large != nil {
		return int64(unsafe.Sizeof(*s)) + s.large.size()
	}
	return int64(unsafe.Sizeof(*s)) + int64(cap(s.small))
}

// Encoding implements engine.Value, with Redis's names for the two forms.
func (s *Set) Encoding() string {
	if s.large != nil {
		return "skiplist"
	}
	return "listpack"
}

// Apply implements engine.Value.
func (s *Set) Apply(op engine.Op, r *codec.Reader) error {
	switch op {
	case opPut:
		member, score := r.Bytes(), r.Float()
		if r.Err() != nil || math.IsNaN(score) {
			return r.Fail("a score is not a number")
		}
		s.Put(nil, member, score)
	case opRemove:
		if member := r.Bytes(); r.Err() == nil {
			s.Remove(nil, member)
		}
	case opRemoveSpan:
		from, count, size := r.Uint(), r.Uint(), uint64(s.Len())
		if r.Err() != nil || from > size || count > size-from {
			return r.Fail("ranks lie outside the sorted set")
		}
		s.RemoveSpan(nil, Span{int(from), int(from + count)})
	default:
		return r.Fail(fmt.Sprintf("sorted set op %d is unknown to this version", op))
	}
	return r.Err()
}

// Encode implements engine.Value.
func (s *Set) Encode(e *engine.Encoder) {
	for entry := range s.All() {
		e.Op(opPut).Bytes(entry.Member).Float(entry.Score)
	}
}

// Freeze implements engine.Freezer. Encode reads only the tree, so the table is not frozen.
func (s *Set) Freeze() func(*engine.Encoder) {
	if s.large == nil {
		return nil
	}
	return (&Set{large: &indexed{order: *s.large.order.Freeze()}}).Encode
}
