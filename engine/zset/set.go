// Package zset is Redis's sorted set: distinct members in the order of their scores.
package zset

import (
	"iter"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
)

// A Set holds distinct members, each with a score that is neither NaN nor negative zero, in the order of
// Entry.Compare. Its key's lock guards it. The zero value is empty.
//
// A small set is one array of bytes, searched from the start. A large one is a counted B-tree beside a hash table:
// a score takes constant time, and a write, a rank or the start of a range logarithmic time. A snapshot shares the
// tree's nodes until they are written. A set that has grown large keeps that form.
type Set struct {
	small    packed
	smallLen int
	large    *indexed // nil while the set is small
}

// Len is the number of members.
func (s *Set) Len() int {
	if s.large != nil {
		return s.large.order.Len()
	}
	return s.smallLen
}

// Score returns a member's score.
func (s *Set) Score(member []byte) (score float64, found bool) {
	if s.large != nil {
		it, found := s.large.members.Get(member)
		return it.score, found
	}
	if at := s.small.find(member); at >= 0 {
		return s.small.entry(at).Score, true
	}
	return 0, false
}

// Put gives a member a score, which must not be NaN. It reports whether the member is new, and whether the set changed.
func (s *Set) Put(fx *engine.Effects, member []byte, score float64) (added, changed bool) {
	if score == 0 {
		score = 0 // drops the sign
	}
	added, changed = s.put(member, score)
	if changed {
		fx.Op(opPut).Bytes(member).Float(score)
	}
	return added, changed
}

func (s *Set) put(member []byte, score float64) (added, changed bool) {
	if s.large != nil {
		return s.large.put(member, score)
	}
	at := s.small.find(member)
	switch {
	case at < 0 && (s.smallLen == maxPackedLen || len(member) > maxPackedMember):
		s.unpack()
		return s.large.put(member, score)
	case at < 0:
		s.smallLen++
	case s.small.entry(at).Score == score:
		return false, false
	default:
		s.small = s.small.cut(at, 1)
	}
	s.small = s.small.insert(Entry{member, score})
	return at < 0, true
}

func (s *Set) unpack() {
	large := new(indexed)
	for e := range s.All() {
		large.put(e.Member, e.Score)
	}
	*s = Set{large: large}
}

// Remove reports whether the member was there.
func (s *Set) Remove(fx *engine.Effects, member []byte) (found bool) {
	if s.large != nil {
		found = s.large.remove(member)
	} else if at := s.small.find(member); at >= 0 {
		s.small, s.smallLen, found = s.small.cut(at, 1), s.smallLen-1, true
	}
	if found {
		fx.Op(opRemove).Bytes(member)
	}
	return found
}

// RemoveSpan removes the members of a span within 0..Len.
func (s *Set) RemoveSpan(fx *engine.Effects, span Span) {
	switch {
	case span.Len() == 0:
		return
	case span.Len() == s.Len():
		*s = Set{}
	case s.large != nil:
		s.large.removeSpan(span)
	default:
		s.small, s.smallLen = s.small.cut(s.small.skip(0, span.From), span.Len()), s.smallLen-span.Len()
	}
	fx.Op(opRemoveSpan).Uint(uint64(span.From)).Uint(uint64(span.Len()))
}

// Geographic reports, without reading a large set, whether every score is a position.
func (s *Set) Geographic() bool {
	if s.large != nil {
		return s.large.nonGeo == 0
	}
	for e := range s.All() {
		if !geoscore.Valid(e.Score) {
			return false
		}
	}
	return true
}

// Search implements Order.
func (s *Set) Search(reached func(Entry) bool) int {
	if s.large != nil {
		return tree.Search(&s.large.order, func(it item) bool { return reached(it.entry()) })
	}
	rank, _ := s.small.search(reached)
	return rank
}

// Range implements Order. The set must not change meanwhile.
func (s *Set) Range(span Span, reverse bool) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if s.large != nil {
			s.large.walk(span, reverse, yield)
		} else {
			s.small.walk(span, reverse, yield)
		}
	}
}

// All yields every entry in order.
func (s *Set) All() iter.Seq[Entry] { return s.Range(Span{0, s.Len()}, false) }

// Scan visits about count entries from cursor on, or all of a small set, and returns the next cursor, or 0 at the end.
// A member that stays in the set is visited however the set changes between calls.
func (s *Set) Scan(cursor uint64, count int, visit func(Entry)) (next uint64) {
	if s.large != nil {
		return uint64(s.large.members.Scan(uint32(cursor), count, func(it item) { visit(it.entry()) }))
	}
	for e := range s.All() {
		visit(e)
	}
	return 0
}

// Prefetch implements engine.Prefetcher.
func (s *Set) Prefetch(lookups []engine.Lookup, _ engine.PrefetchSteps) engine.PrefetchSteps {
	if s.large == nil {
		return nil
	}
	return engine.PrefetchElements(&s.large.members, lookups)
}
