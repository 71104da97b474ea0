package geo

import (
	"maps"
	"slices"

	"github.com/ninegrid/ninegrid/engine/members"
	"github.com/ninegrid/ninegrid/engine/sphere"
)

// A Cell is a geohash cell and the members that were counted in it.
type Cell struct {
	// Hash has five bits for each character, in its low end.
	Hash  uint64
	Count int
}

// A tally takes the place of a search's rows.
type tally struct {
	counts map[uint64]int // nil unless the search is counting
	shift  int            // from a point's hash to its cell's
}

// CountCells returns, in order, the cells of that precision that hold the rows of an unsorted query without an origin.
func (s *Search) CountCells(ix *Index, q *Query, precision int, clock members.Clock) []Cell {
	counts := map[uint64]int{}
	s.tally = tally{counts, 64 - 5*precision}
	defer func() { s.tally = tally{} }()
	_ = s.Run(ix, q, clock, func() {}) // there is no origin to miss
	cells := make([]Cell, 0, len(counts))
	for _, hash := range slices.Sorted(maps.Keys(counts)) {
		cells = append(cells, Cell{hash, counts[hash]})
	}
	return cells
}

// Count returns the number of rows of an unsorted query without an origin.
func (s *Search) Count(ix *Index, q *Query, clock members.Clock) (count int) {
	for _, globe := range s.CountCells(ix, q, 0, clock) {
		count += globe.Count
	}
	return count
}

// inRegion reports that a square is not part of the trunk, whose counts may be out of date.
func (s *Search) inRegion(sq square) bool { return s.ix.regionOf(sq.corner).bits >= sq.bits }

// countWhole counts a subtree without reading it, if all its members count and are in one cell.
func (s *Search) countWhole(n *node, sq square) bool {
	if n.count == 0 || s.selective || s.now != 0 {
		return false
	}
	r := sq.rect()
	cell := s.cellOf(sphere.Point{X: r.MinX, Y: r.MinY})
	if cell != s.cellOf(sphere.Point{X: r.MaxX, Y: r.MaxY}) || !s.query.Shape.Engulfs(r) {
		return false
	}
	s.counts[cell] += n.count
	return true
}

func (t *tally) cellOf(p sphere.Point) uint64 { return p.Hash() >> t.shift }

// countRows looks a cell up once for each run of rows that are in it.
func (s *Search) countRows() {
	for rest := s.rows; len(rest) > 0; {
		cell, n := s.cellOf(rest[0].Point), 1
		for n < len(rest) && s.cellOf(rest[n].Point) == cell {
			n++
		}
		s.counts[cell] += n
		rest = rest[n:]
	}
	s.rows = s.rows[:0]
}
