package quadtree

import (
	"maps"
	"slices"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// The queries here are unsorted and have no limit. Their only error is ErrNoOrigin.

// A Cell is a geohash cell and the members that were counted in it.
type Cell struct {
	// Hash has five bits for each character, in its low end.
	Hash  uint64
	Count int
	// Centroid is the mean of their positions, if that was asked for.
	Centroid sphere.Point
}

// A counter is the state of a search that counts members in place of returning them.
type counter struct {
	counts map[uint64]int // by cell; nil unless the search is counting
	shift  int            // from a point's hash to its cell's
	// sums and groups may be nil. If either is set, every member must be read.
	sums    map[uint64][2]uint64 // of X and of Y, by cell
	groups  map[string]*int      // by the value of groupBy
	groupBy []byte
	// uncounted is the members that the search counts with the others and takes off afterwards: the origin, and those
	// that have expired.
	uncounted []change
	// clusters, if set, is given the members in place of counts.
	clusters *clusterer
}

func (s *Search) count(tree *Tree, q *Query, t counter, clock members.Clock) error {
	s.counter = t
	defer func() { s.counter = counter{} }()
	return s.Run(tree, q, clock, func() { s.correctCounts(s.uncounted) })
}

// Count returns the number of a query's rows.
func (s *Search) Count(tree *Tree, q *Query, clock members.Clock) (int, error) {
	t := counter{counts: map[uint64]int{}, shift: 64}
	err := s.count(tree, q, t, clock)
	return t.counts[0], err
}

// CountCells returns, in order, the cells of that precision that hold a query's rows.
func (s *Search) CountCells(tree *Tree, q *Query, precision int, centroids bool, clock members.Clock) ([]Cell, error) {
	t := counter{counts: map[uint64]int{}, shift: 64 - 5*precision}
	if centroids {
		t.sums = map[uint64][2]uint64{}
	}
	err := s.count(tree, q, t, clock)
	cells := make([]Cell, 0, len(t.counts))
	for _, hash := range slices.Sorted(maps.Keys(t.counts)) {
		if n, sum := uint64(t.counts[hash]), t.sums[hash]; n > 0 {
			cells = append(cells, Cell{hash, int(n), sphere.Point{X: uint32((sum[0] + n/2) / n), Y: uint32((sum[1] + n/2) / n)}})
		}
	}
	return cells, err
}

// A Group is a value of a field and the members that were counted with it.
type Group struct {
	Value string
	Count int
}

// CountGroups returns, in order, the values that a query's rows have in a field.
func (s *Search) CountGroups(tree *Tree, q *Query, field []byte, clock members.Clock) ([]Group, error) {
	t := counter{counts: map[uint64]int{}, shift: 64, groups: map[string]*int{}, groupBy: field}
	err := s.count(tree, q, t, clock)
	groups := make([]Group, 0, len(t.groups))
	for _, value := range slices.Sorted(maps.Keys(t.groups)) {
		groups = append(groups, Group{value, *t.groups[value]})
	}
	return groups, err
}

func (s *Search) resetCounts() {
	clear(s.counts)
	clear(s.sums)
	clear(s.groups)
	if s.clusters != nil {
		s.clusters.reset()
	}
}

// countsSubtrees reports that the search counts and needs nothing of a member but its position, so it may take a
// subtree's count without reading its entries.
func (s *Search) countsSubtrees() bool {
	q := s.query
	return s.counts != nil && s.sums == nil && s.groups == nil && (q.Filter == nil || q.Filter.Empty()) && q.Keep == nil
}

// listExpired adds the expired members to uncounted, and returns false if there are too many. Every stripe is held.
func (s *Search) listExpired() bool {
	listed := s.tree.store.VisitExpired(s.clock, MaxSweepBacklog, func(h members.Handle, pos uint64) {
		s.uncounted = append(s.uncounted, change{Entry{sphere.Unpack(pos), h}, true})
	})
	if !listed {
		s.uncounted = s.uncounted[:0]
	}
	return listed
}

// correctCounts takes the entries that were added off the counts, and puts those that were removed on.
func (s *Search) correctCounts(changes []change) {
	for _, c := range changes {
		if s.clusters != nil {
			s.clusters.add(c.Entry, 1-2*oneIf(c.added))
		} else if s.query.Shape.Contains(c.Point) {
			s.counts[s.cellOf(c.Point)] += 1 - 2*oneIf(c.added)
		}
	}
}

// countSubtree counts a subtree without reading it, if all its members match and are in one cell. Counts in the upper
// tree may be out of date, so the subtree must lie in a region; inRegion says that the caller knows it does.
func (s *Search) countSubtree(n *node, sq square, inRegion bool) bool {
	if n.count == 0 || s.now != 0 || !s.countsSubtrees() {
		return false
	}
	if s.clusters != nil {
		return (inRegion || s.tree.regionOf(sq.corner).bits >= sq.bits) && s.clusters.addSubtree(n, sq)
	}
	r := sq.rect()
	cell := s.cellOf(sphere.Point{X: r.MinX, Y: r.MinY})
	if cell != s.cellOf(sphere.Point{X: r.MaxX, Y: r.MaxY}) || !s.query.Shape.Engulfs(r) ||
		!inRegion && s.tree.regionOf(sq.corner).bits < sq.bits {
		return false
	}
	s.counts[cell] += n.count
	return true
}

func (t *counter) cellOf(p sphere.Point) uint64 {
	if t.shift == 64 {
		return 0
	}
	return p.Hash() >> t.shift
}

// countRows looks a cell up once for each run of rows that are in it.
func (s *Search) countRows() {
	if s.clusters != nil {
		for _, r := range s.rows {
			s.clusters.add(r.Entry, 1)
		}
		s.rows = s.rows[:0]
	}
	for rest := s.rows; len(rest) > 0; {
		cell, n := s.cellOf(rest[0].Point), 1
		for n < len(rest) && s.cellOf(rest[n].Point) == cell {
			n++
		}
		s.counts[cell] += n
		if s.sums != nil {
			sum := s.sums[cell]
			for _, r := range rest[:n] {
				sum = [2]uint64{sum[0] + uint64(r.X), sum[1] + uint64(r.Y)}
			}
			s.sums[cell] = sum
		}
		rest = rest[n:]
	}
	for i := 0; i < len(s.rows) && s.groups != nil; i++ {
		s.countInGroup(s.Fields(i))
	}
	s.rows = s.rows[:0]
}

func (s *Search) countInGroup(fields members.Fields) {
	value, found := fields.Get(s.groupBy)
	if count := s.groups[string(value)]; found && count != nil {
		*count++
	} else if found {
		s.groups[string(value)] = new(1)
	}
}
