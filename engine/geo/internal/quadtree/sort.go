package quadtree

import (
	"cmp"
	"math"
	"slices"
)

const (
	pruneBuckets = 64
	// maxInsertion is the most rows in one bucket that an insertion sort is left to order.
	maxInsertion = 24
	// Up to maxSparselySorted rows, extra buckets cost less than the mispredicted branches of rows that share one.
	maxSparselySorted = 1024
)

// Haversines grow with area, so those of evenly spread members are evenly spread too, and equal buckets both select
// and sort them in linear time. Uneven ones fall back on comparison.

// keyRange returns the least key, and the factor that turns a key's excess over it into one of n buckets.
func keyRange(rows []row, n int) (least, scale float64) {
	// The keys have one sign, so their bits are in order of size, and integers are compared without branches.
	low, high := uint64(math.MaxUint64), uint64(0)
	for i := range rows {
		bits := math.Float64bits(rows[i].key)
		low, high = min(low, bits), max(high, bits)
	}
	first, last := math.Float64frombits(low), math.Float64frombits(high)
	least, most := min(first, last), max(first, last)
	if most == least {
		return least, 0
	}
	return least, (float64(n) - 0.5) / (most - least)
}

// prune drops rows that cannot be among the first, once enough have gathered, and lowers the bound to match.
func (s *Search) prune() {
	if s.counts != nil {
		s.countRows()
	}
	if len(s.rows) < s.pruneAt || s.query.Order == Unsorted {
		return
	}
	if s.query.Order != ByField { // whose keys have either sign, and may be infinite
		s.dropLastBuckets()
	}
	if len(s.rows) > 2*s.limit+blockSize {
		s.sort()
		s.bound = min(s.bound, widen(max(s.rows[len(s.rows)-1].key, -math.MaxFloat64)))
	}
	s.pruneAt = len(s.rows) + s.limit/2 + 1
}

func (s *Search) dropLastBuckets() {
	rows := s.rows
	least, scale := keyRange(rows, pruneBuckets)
	edge := least
	if scale != 0 {
		var counts [pruneBuckets]int
		for i := range rows {
			counts[int((rows[i].key-least)*scale)%pruneBuckets]++
		}
		buckets := 0
		for seen := 0; seen < s.limit; buckets++ {
			seen += counts[buckets]
		}
		edge += float64(buckets) / scale
	}
	s.bound = min(s.bound, widen(edge))
	kept := 0
	for _, r := range rows {
		rows[kept] = r
		kept += oneIf(r.key <= s.bound)
	}
	s.rows = rows[:kept]
}

// sort puts the rows in their final order and cuts them at the limit.
func (s *Search) sort() {
	switch {
	case len(s.rows) < 2 || s.query.Order == Unsorted:
	case s.query.Order == ByField:
		slices.SortFunc(s.rows, s.compareByField)
	default:
		s.sortByKey()
		s.breakTies()
	}
	s.rows = s.rows[:min(len(s.rows), s.limit)]
}

func (s *Search) sortByKey() {
	n := len(s.rows)
	buckets := n
	if n <= maxSparselySorted {
		buckets *= 3
	}
	least, scale := keyRange(s.rows, buckets)
	if scale == 0 {
		return
	}
	s.buckets, s.spare = slices.Grow(s.buckets[:0], buckets), slices.Grow(s.spare[:0], n)
	starts, sorted := s.buckets[:buckets], s.spare[:n]
	clear(starts)
	for i := range s.rows {
		starts[int((s.rows[i].key-least)*scale)]++
	}
	var total, largest int32
	for i, count := range starts {
		starts[i], total, largest = total, total+count, max(largest, count)
	}
	for _, r := range s.rows {
		start := &starts[int((r.key-least)*scale)]
		sorted[*start] = r
		*start++
	}
	s.rows, s.spare = sorted, s.rows
	if largest > maxInsertion {
		from := int32(0)
		for _, to := range starts { // each has moved on to the end of its bucket
			if to-from > maxInsertion {
				slices.SortFunc(sorted[from:to], func(a, b row) int { return cmp.Compare(a.key, b.key) })
			}
			from = to
		}
	}
	for i := 1; i < n; i++ {
		for j := i; j > 0 && sorted[j].key < sorted[j-1].key; j-- {
			sorted[j], sorted[j-1] = sorted[j-1], sorted[j]
		}
	}
}

// breakTies orders each run of nearly equal keys by the distance as it is returned, and then by name.
func (s *Search) breakTies() {
	rows := s.rows
	near := max(tolerance(rows[0].key), tolerance(rows[len(rows)-1].key))
	for from := 0; from < min(len(rows), s.limit); {
		to := from + 1
		for to < len(rows) && rows[to].key <= rows[to-1].key+near {
			to++
		}
		if to-from > 1 {
			slices.SortFunc(rows[from:to], s.compareExactly)
		}
		from = to
	}
}

func (s *Search) compareExactly(a, b row) int {
	order := cmp.Compare(a.key, b.key)
	if order != 0 && (s.sign == 0 || s.scale.Distance(math.Abs(a.key)) != s.scale.Distance(math.Abs(b.key))) {
		return order
	}
	if s.nameSign < 0 {
		a, b = b, a
	}
	return s.tree.store.Compare(a.Handle, b.Handle)
}
