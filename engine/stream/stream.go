// Package stream is Redis's stream type: an append-only log of entries, with consumer groups. It also keeps the state
// of the stream's rules, which the server runs on each entry.
package stream

import (
	"iter"
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// A Stream is a log of entries in the order of their IDs, and the groups that read it. Its key's lock guards it.
//
// Entries are packed into pages. Full pages are the items of a copy-on-write tree, and none is empty; the page being
// filled is outside it. Adding an entry takes constant time, and finding or deleting one logarithmic time. A snapshot
// shares the pages and the trees of pending entries, and copies only the groups and consumers.
type Stream struct {
	full   tree.Tree[page]
	tail   page
	length int // with the entries held for rules
	marks  Marks
	groups tree.Tree[*Group]
	bytes  int      // of the full pages and the groups
	rules  *ruleSet // nil if there are none
	alarm  engine.Alarm
}

// Marks are what a stream remembers of entries that may be gone.
type Marks struct {
	// LastID is no less than any entry's ID, and less than any later entry's.
	LastID ID
	// MaxDeleted is the greatest ID that Delete has removed.
	MaxDeleted ID
	// Added counts all entries ever added.
	Added int64
}

// Len is the number of entries.
func (s *Stream) Len() int { return s.length - s.Held() }

// Pages is the number of pages that hold the entries.
func (s *Stream) Pages() int { return s.full.Len() + min(len(s.tail.offsets), 1) }

// Marks returns the stream's marks.
func (s *Stream) Marks() Marks { return s.marks }

// SetMarks replaces the marks. LastID must be no less than the last entry's ID.
func (s *Stream) SetMarks(fx *engine.Effects, marks Marks) {
	writeMarks(fx.Op(opSetMarks), marks)
	s.marks = marks
	for _, r := range s.Rules() {
		if marks.LastID.Less(r.status.Place) { // IDs will be used again
			r.status.Place = marks.LastID
		}
	}
}

// NextID returns the ID for an entry added at a time, unless the stream has used the greatest.
func (s *Stream) NextID(now int64) (id ID, ok bool) {
	if ms := uint64(max(now, 0)); ms > s.marks.LastID.Ms {
		return ID{Ms: ms}, true
	}
	return s.marks.LastID.Next()
}

// Add appends an entry whose ID is greater than LastID. Names and values alternate in fields, which is not empty.
func (s *Stream) Add(fx *engine.Effects, id ID, fields [][]byte) {
	w := writeID(fx.Op(opAdd), id).Uint(uint64(len(fields) / 2))
	for _, field := range fields {
		w.Bytes(field)
	}
	if !s.tail.takes(fields) {
		tree.Insert(&s.full, s.tail)
		s.bytes += s.tail.size()
		s.tail = s.tail.successor()
	}
	s.tail.add(id, fields)
	s.length++
	s.marks.LastID = id
	s.marks.Added = increment(s.marks.Added)
	if s.rules != nil {
		s.rules.added(fx, id)
	}
}

// increment adds one to a counter that a client may have set to its limit.
func increment(n int64) int64 { return min(n, math.MaxInt64-1) + 1 }

// page returns the page of a rank. The tail, which may be empty, follows the full pages.
func (s *Stream) page(rank int) page {
	if rank == s.full.Len() {
		return s.tail
	}
	return tree.At(&s.full, rank)
}

// rankOf returns the rank of the only page that may hold id.
func (s *Stream) rankOf(id ID) int {
	if s.tail.added > 0 && !id.Less(s.tail.first) {
		return s.full.Len()
	}
	return max(tree.Search(&s.full, func(p page) bool { return id.Less(p.first) })-1, 0)
}

// Get returns the entry that has an ID.
func (s *Stream) Get(id ID) (e Entry, found bool) {
	if s.isHeld(id) {
		return Entry{}, false
	}
	return s.getAny(id)
}

// getAny is like Get for rules, which see held entries too.
func (s *Stream) getAny(id ID) (e Entry, found bool) {
	p := s.page(s.rankOf(id))
	i, found := p.search(id)
	if found {
		e = p.entryAt(p.offsets[i])
	}
	return e, found
}

// First returns the oldest entry, unless there is none.
func (s *Stream) First() (e Entry, found bool) {
	for e := range s.Ascend(ID{}, MaxID()) {
		return e, true
	}
	return Entry{}, false
}

// Last returns the newest entry, unless there is none.
func (s *Stream) Last() (e Entry, found bool) {
	if s.Len() == 0 {
		return Entry{}, false
	}
	p := s.page(s.Pages() - 1)
	return p.entryAt(p.offsets[len(p.offsets)-1]), true
}

// Ascend yields the entries from one ID up to another, both included. No entry may be added or removed meanwhile.
func (s *Stream) Ascend(from, to ID) iter.Seq[Entry] {
	if s.isHeld(from) {
		from, _ = s.rules.lastHeld.Next()
		if s.Len() == 0 {
			from, to = MaxID(), ID{} // there may be no next ID
		}
	}
	return s.ascendAll(from, to)
}

// ascendAll is like Ascend for rules, which see held entries too.
func (s *Stream) ascendAll(from, to ID) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for rank := s.rankOf(from); rank <= s.full.Len(); rank++ {
			p := s.page(rank)
			start, _ := p.search(from)
			for _, offset := range p.offsets[start:] {
				if e := p.entryAt(offset); to.Less(e.ID) || !yield(e) {
					return
				}
			}
		}
	}
}

// Descend is Ascend from a greater ID down to a lesser.
func (s *Stream) Descend(from, to ID) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for rank := s.rankOf(from); rank >= 0; rank-- {
			p := s.page(rank)
			i, found := p.search(from)
			if !found {
				i--
			}
			for ; i >= 0; i-- {
				if e := p.entryAt(p.offsets[i]); e.ID.Less(to) || s.isHeld(e.ID) || !yield(e) {
					return
				}
			}
		}
	}
}

// Delete removes an entry and reports whether it was there. It stays pending where it was.
func (s *Stream) Delete(fx *engine.Effects, id ID) bool {
	rank := s.rankOf(id)
	p := s.page(rank)
	i, found := p.search(id)
	if !found || s.isHeld(id) {
		return false
	}
	writeID(fx.Op(opDelete), id)
	s.removeFrom(rank, p, i, 1)
	if s.marks.MaxDeleted.Less(id) {
		s.marks.MaxDeleted = id
	}
	return true
}

// removeFrom removes n entries of the page p of a rank, from its entry i on.
func (s *Stream) removeFrom(rank int, p page, i, n int) {
	s.length -= n
	if s.rules != nil {
		for _, offset := range p.offsets[i : i+n] {
			id, _ := p.cutID(offset)
			s.rules.removed(id)
		}
	}
	switch isTail, emptied := rank == s.full.Len(), n == len(p.offsets); {
	case isTail && emptied:
		s.tail = page{}
	case isTail:
		s.tail = p.without(i, n)
	case emptied:
		tree.DeleteAt(&s.full, rank)
		s.bytes -= p.size()
	default:
		tree.Insert(&s.full, p.without(i, n))
	}
}
