package geo

import (
	"bytes"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/members"
	"github.com/ninegrid/ninegrid/engine/raw"
	"github.com/ninegrid/ninegrid/engine/sphere"
)

// A ranking is a query prepared for one pass over the tree.
type ranking struct {
	origin sphere.Origin
	unit   float64
	// sign turns a haversine into a key; it is 0 if distance does not rank.
	sign float64
	// Haversines up to inner are in the shape, and those beyond outer are not.
	inner, outer float64
	// Keys above bound cannot be among the first rows.
	bound float64
	// Keys below afterLow come before the page, and those above afterHigh do not.
	afterLow, afterHigh float64
	limit, narrowAt     int
	// selective says that rows must pass more than the shape, their deadline and not being self.
	selective bool
	signature members.Handle
	self      members.Handle
	budget    int   // entries left to read before a set should drive instead
	done      *node // a subtree that has been searched
}

func (r *ranking) prepare(q *Query, self members.Handle, budget int) {
	*r = ranking{origin: sphere.From(q.Origin), unit: q.Unit, bound: 2, afterLow: -2, self: self, budget: budget}
	if r.unit == 0 {
		r.unit = 1
	}
	if r.limit = q.Limit; q.Limit == 0 || q.Limit > math.MaxInt/4 {
		r.limit = math.MaxInt / 4
	}
	r.narrowAt = r.limit
	r.inner, r.outer = q.Shape.Rim(q.Origin)
	switch q.Order {
	case NearestFirst:
		r.sign, r.bound = 1, r.outer
	case FarthestFirst:
		r.sign = -1
	}
	if q.HasAfter && r.sign != 0 {
		key := r.sign * sphere.HaversineOf(q.AfterDistance*r.unit)
		r.afterLow, r.afterHigh = key-math.Abs(key)*sphere.Slack, widen(key)
	}
	if r.selective = q.HasAfter || q.Accept != nil; q.Filter != nil && !q.Filter.Empty() {
		r.selective, r.signature = true, q.Filter.Signature()
	}
}

// widen returns a key above all those whose distance may tie with this one's.
func widen(key float64) float64 { return key + math.Abs(key)*sphere.Slack }

func (r *ranking) distance(haversine float64) float64 { return sphere.Metres(haversine) / r.unit }

// full reports that an unsorted search has all its rows.
func (s *Search) full() bool { return len(s.rows) >= s.limit && s.query.Order == Unsorted }

// settled reports that nothing outside a square, which holds the origin, can be a row.
func (s *Search) settled(sq square) bool {
	reach := s.outer
	if s.sign > 0 {
		reach = s.bound
	}
	dx, dy := s.origin.Reach(reach)
	r, o := sq.rect(), s.origin.Point
	return min(o.X-r.MinX, r.MaxX-o.X) >= dx && min(o.Y-r.MinY, r.MaxY-o.Y) >= dy
}

func (s *Search) visit(n *node, sq square) {
	if n == s.done || s.budget < 0 || s.full() || n.region != nil && !s.hold(n.region) {
		return
	}
	if n.children != nil {
		raw.PrefetchAll(n.children)
	}
	switch {
	case s.counts != nil && s.countWhole(n, sq):
	case n.children == nil:
		s.visitLeaf(n, sq)
	case s.sign == 0:
		for i := range uint32(4) {
			if child := sq.child(i); s.query.Shape.Touches(child.rect()) {
				s.visit(n.child(i), child)
			}
		}
	default:
		s.visitBestFirst(n, sq)
	}
}

// visitBestFirst visits the children that may hold the lowest keys first, so that the bound falls early.
func (s *Search) visitBestFirst(n *node, sq square) {
	home := uint32(4)
	if s.sign > 0 && sq.holds(s.origin.Point) {
		home = quadrant(s.origin.Point, sq.bits)
		child := sq.child(home)
		if s.outer < 2 && !s.query.HasAfter || s.wanted(child.rect()) {
			s.visit(n.child(home), child)
		}
		if s.settled(child) {
			return
		}
	}
	var keys [4]float64
	var order [4]uint32
	count := 0
	for i := range uint32(4) {
		if i == home {
			continue
		}
		key := s.leastKey(sq.child(i).rect())
		if key > s.bound {
			continue
		}
		at := count
		for count++; at > 0 && keys[at-1] > key; at-- {
			keys[at], order[at] = keys[at-1], order[at-1]
		}
		keys[at], order[at] = key, i
	}
	for at, i := range order[:count] {
		if child := sq.child(i); keys[at] <= s.bound && s.wanted(child.rect()) {
			s.visit(n.child(i), child)
		}
	}
}

func (s *Search) leastKey(r sphere.Rect) float64 {
	if s.sign > 0 {
		return s.origin.Nearest(r)
	}
	return -s.origin.Farthest(r)
}

// wanted reports that a rectangle within the bound touches the shape and does not lie before the page.
func (s *Search) wanted(r sphere.Rect) bool {
	switch {
	case (s.inner < 0 || s.sign < 0) && !s.query.Shape.Touches(r):
		return false
	case !s.query.HasAfter:
		return true
	case s.sign > 0:
		return s.origin.Farthest(r) >= s.afterLow
	}
	return -s.origin.Nearest(r) >= s.afterLow
}

func (s *Search) visitLeaf(n *node, sq square) {
	switch {
	case n.count == 0:
		return
	case n.pile != nil:
		s.visitPile(n.pile, sq.corner)
	default:
		n.prefetch()
		inside := s.sign == 0 && s.query.Shape.Engulfs(sq.rect())
		plain := !inside && s.isPlain(sq)
		had := len(s.rows)
		for from := 0; from < n.count; from += blockSize {
			if plain {
				s.gatherPlain(n.run(from))
			} else {
				s.gather(n.run(from), inside)
			}
		}
		s.sift(had)
	}
	s.narrow()
}

// visitPile stops at the limit, because the rest of the pile ranks after the rows that it gave.
func (s *Search) visitPile(p *pile, at sphere.Point) {
	q := s.query
	if !q.Shape.Contains(at) {
		return
	}
	first, from := 0, 0
	if q.HasAfter {
		ahead := s.sign * (s.distance(s.origin.Haversine(at)) - q.AfterDistance)
		if ahead < 0 {
			return
		}
		if ahead == 0 {
			first, from = p.seek(s.followsName)
		}
	}
	had := len(s.rows)
	for _, run := range p.runs[first:] {
		for run, from = run[from:], 0; len(run) > 0; {
			if len(s.rows)-had >= s.limit || s.budget < 0 {
				return
			}
			n := min(len(run), blockSize)
			s.collect(run[:n], s.sign == 0)
			run = run[n:]
		}
	}
}

// collect adds the entries that are rows, as far as is known yet. inside says that they need no measuring.
func (s *Search) collect(entries []entry, inside bool) {
	had := len(s.rows)
	s.gather(entries, inside)
	s.sift(had)
}

// gather adds the entries whose place qualifies.
func (s *Search) gather(entries []entry, inside bool) {
	s.budget -= len(entries)
	had := len(s.rows)
	s.rows = slices.Grow(s.rows, len(entries))
	found := s.rows[had : had+len(entries)]
	if inside {
		for i, e := range entries {
			found[i] = row{entry: e}
		}
	} else {
		found = found[:s.measure(found, entries)]
	}
	s.rows = s.rows[:had+len(found)]
}

// isPlain reports that a square is near, and that its rows are simply the entries within the bound.
func (s *Search) isPlain(sq square) bool {
	r := sq.rect()
	_, _, firstNear := s.origin.Offset(sq.corner)
	_, _, lastNear := s.origin.Offset(sphere.Point{X: r.MaxX, Y: r.MaxY})
	return s.sign > 0 && s.signature == 0 && s.bound <= s.inner && firstNear && lastNear && sq.bits < 30
}

// gatherPlain is gather for a square that isPlain. Most of a search for the nearest is spent here.
func (s *Search) gatherPlain(entries []entry) {
	s.budget -= len(entries)
	rows, count := slices.Grow(s.rows, len(entries)), len(s.rows)
	rows = rows[:cap(rows)]
	origin, bound := &s.origin, s.bound
	for _, e := range entries {
		dx, dy, _ := origin.Offset(e.Point)
		h := origin.NearHaversine(float64(dx), float64(dy))
		rows[count] = row{e, h}
		count += oneIf(h <= bound)
	}
	s.rows = rows[:count]
}

// sift drops the rows from had on that fail the rest of the query.
func (s *Search) sift(had int) {
	found := s.rows[had:]
	if s.selective {
		for i := range found {
			s.ix.store.Prefetch(found[i].handle)
		}
	}
	kept := 0
	for i := range found {
		r := &found[i]
		if r.handle == s.self || (s.selective || r.handle.Timed()) && !s.admits(r) {
			continue
		}
		if kept != i {
			found[kept] = *r
		}
		kept++
	}
	s.rows = s.rows[:had+kept]
}

// measure writes the entries that are in the shape and the bound, and counts them.
func (s *Search) measure(found []row, entries []entry) (count int) {
	if s.sign == 0 && s.inner < 0 {
		for _, e := range entries {
			if found[count] = (row{entry: e}); s.query.Shape.Contains(e.Point) {
				count++
			}
		}
		return count
	}
	low, high := 0.0, s.outer
	if s.sign > 0 {
		high = s.bound
	} else if s.sign < 0 {
		low = -s.bound
	}
	for _, e := range entries {
		if !e.handle.Signed(s.signature) {
			continue
		}
		var h float64
		if dx, dy, near := s.origin.Offset(e.Point); near {
			h = s.origin.NearHaversine(float64(dx), float64(dy))
		} else {
			h = s.origin.Haversine(e.Point)
		}
		found[count] = row{e, h * s.sign}
		// Which way this goes cannot be predicted, so it is arithmetic and not a branch.
		keep := oneIf(h <= high) & oneIf(h >= low)
		if keep&oneIf(h > s.inner) != 0 && !s.query.Shape.Contains(e.Point) {
			continue
		}
		count += keep
	}
	return count
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (s *Search) admits(r *row) bool {
	q, store := s.query, &s.ix.store
	return (!q.HasAfter || s.onPage(r)) && (q.Filter == nil || q.Filter.Keeps(store, r.handle, &s.name)) &&
		!store.Expired(r.handle, s.clock) && (q.Accept == nil || q.Accept(r.Point))
}

func (s *Search) onPage(r *row) bool {
	if s.sign != 0 {
		if r.key < s.afterLow || r.key > s.afterHigh {
			return r.key > s.afterHigh
		}
		if ahead := s.sign * (s.distance(math.Abs(r.key)) - s.query.AfterDistance); ahead != 0 {
			return ahead > 0
		}
	}
	return s.followsName(r.handle)
}

func (s *Search) followsName(h members.Handle) bool {
	return bytes.Compare(s.ix.store.Name(h, &s.name), s.query.AfterName) > 0
}
