package query

import (
	"iter"
	"slices"
)

// NameAfter returns the least name that is greater than name, which is where a cursor resumes.
func NameAfter(name []byte) []byte { return append(slices.Clip(name), 0) }

// A countedRanking can tell how many of its members come before any place.
type countedRanking[T any] interface {
	ranking[T]
	Position(T) int
}

// A Part is the members of a ranking from one position up to another: what follows a cursor, for example. It is a
// ranking itself, so a Pager pages it at no cost for what lies outside.
type Part[T any] struct {
	Whole    countedRanking[T]
	From, To int
}

// Len is the number of members.
func (p *Part[T]) Len() int { return max(p.To-p.From, 0) }

// Find returns a member that is in the part.
func (p *Part[T]) Find(name []byte) (T, bool) {
	m, found := p.Whole.Find(name)
	if !found {
		return m, false
	}
	position := p.Whole.Position(m)
	return m, p.From <= position && position < p.To
}

// Each yields the members from that position in the part on.
func (p *Part[T]) Each(position int, yield func(T) bool) {
	left := p.Len() - position
	p.Whole.Each(p.From+position, func(m T) bool {
		left--
		return left >= 0 && yield(m)
	})
}

// PrefetchNames speeds up a Find of each name, if the whole can.
func (p *Part[T]) PrefetchNames(names iter.Seq[[]byte]) {
	if whole, ok := p.Whole.(interface{ PrefetchNames(iter.Seq[[]byte]) }); ok {
		whole.PrefetchNames(names)
	}
}
