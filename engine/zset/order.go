package zset

import (
	"bytes"
	"iter"
	"slices"
	"sort"
)

// An Entry is a member with its score. Member is lent: it is read-only, and valid until its set changes.
type Entry struct {
	Member []byte
	Score  float64
}

// Compare orders by score, then by the bytes of the member.
func (e Entry) Compare(other Entry) int {
	switch {
	case e.Score < other.Score:
		return -1
	case e.Score > other.Score:
		return 1
	}
	return bytes.Compare(e.Member, other.Member)
}

// A Span is the ranks from From up to, but without, To. A rank counts the entries before one.
type Span struct{ From, To int }

// Len is the number of ranks.
func (s Span) Len() int { return s.To - s.From }

// An Order is entries that can be read by rank.
type Order interface {
	Len() int
	// Search returns the rank of the first entry that satisfies reached, or Len. Every later entry must satisfy it too.
	Search(reached func(Entry) bool) int
	// Range yields the entries of a span within 0..Len, last first if reverse.
	Range(span Span, reverse bool) iter.Seq[Entry]
}

// Sorted is an Order for entries that are not kept in a Set.
type Sorted []Entry

// Sort orders entries in place.
func Sort(entries []Entry) Sorted {
	slices.SortFunc(entries, Entry.Compare)
	return entries
}

// Len implements Order.
func (s Sorted) Len() int { return len(s) }

// Search implements Order.
func (s Sorted) Search(reached func(Entry) bool) int {
	return sort.Search(len(s), func(i int) bool { return reached(s[i]) })
}

// Range implements Order.
func (s Sorted) Range(span Span, reverse bool) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for i := range span.Len() {
			if !yield(s[span.nth(i, reverse)]) {
				return
			}
		}
	}
}

// nth is the rank that a walk through the span meets after i others.
func (s Span) nth(i int, reverse bool) int {
	if reverse {
		return s.To - 1 - i
	}
	return s.From + i
}
