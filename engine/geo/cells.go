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

// CountCells returns, in order, the cells of that precision that hold members within the shape and the filter.
func (s *Search) CountCells(
	ix *Index, shape sphere.Shape, filter *members.Filter, precision int, clock members.Clock,
) []Cell {
	counts := map[uint64]int{}
	s.tally = tally{counts, 64 - 5*precision}
	defer func() { s.tally = tally{} }()
	_ = s.Run(ix, &Query{Shape: shape, Filter: filter}, clock, func() {}) // there is no origin to miss
	cells := make([]Cell, 0, len(counts))
	for _, hash := range slices.Sorted(maps.Keys(counts)) {
		cells = append(cells, Cell{hash, counts[hash]})
	}
	return cells
}

// countWhole counts a subtree without reading it, if all its members count and are in one cell.
func (s *Search) countWhole(n *node, sq square) bool {
	if n.count == 0 || 2*int(sq.bits) > s.shift || s.selective || s.ix.store.MayHaveExpired(s.clock) ||
		!s.query.Shape.Engulfs(sq.rect()) {
		return false
	}
	s.counts[sq.corner.Hash()>>s.shift] += n.count
	return true
}

func (s *Search) countRows() {
	for _, r := range s.rows {
		s.counts[r.Hash()>>s.shift]++
	}
	s.rows = s.rows[:0]
}
