package quadtree

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// A ranking is a query prepared for one pass over the tree. Rows are ordered by a sort key, lowest first. For the
// orders by distance that key is the haversine, which rises with distance and is cheaper to compute.
type ranking struct {
	origin sphere.Origin
	home   coords // the origin's
	scale  Scale
	// sign turns a haversine into a key; it is 0 if distance does not rank.
	sign float64
	// fromOrigin says that it does, and from the origin, so that squares can be ranked too.
	fromOrigin bool
	// nameSign turns the start of a name into a key.
	nameSign float64
	// Haversines up to inner are in the shape, and those beyond outer are not.
	inner, outer float64
	// Keys above bound cannot be among the first rows.
	bound float64
	// reachX and reachY cache the result of reach for the haversine in reached.
	reached        float64
	reachX, reachY uint32
	guess          float64 // the bound that guessBound set, or 0
	// For a query with HasAfter, keys below afterLow belong to earlier pages, and those above afterHigh do not. Those
	// in between are compared exactly with after.
	afterLow, afterHigh float64
	after               Distance
	limit, pruneAt      int
	// selective says that the query has a condition besides its shape, such as a filter or a page to start after.
	selective bool
	filtered  bool
	signature members.Handle
	self      members.Handle
	budget    int   // the work left before the search should go on in another way
	done      *node // a subtree that has been searched
}

func (r *ranking) prepare(q *Query, self members.Handle, budget int) {
	unit := cmp.Or(q.Unit, 1)
	*r = ranking{
		origin: sphere.From(q.Origin), home: coordsOf(q.Origin), scale: ScaleOf(unit),
		bound: 2, afterLow: -2, limit: q.Limit, self: self, budget: budget,
	}
	if q.Limit == 0 || q.Limit > math.MaxInt/4 {
		r.limit = math.MaxInt / 4
	}
	r.pruneAt = r.limit
	r.inner, r.outer = q.Shape.Rim(q.Origin)
	switch q.Order {
	case NearestFirst:
		r.sign, r.bound = 1, r.outer
	case FarthestFirst:
		r.sign = -1
	case ByField:
		r.bound = math.Inf(1)
	case ByName:
		r.nameSign, r.bound = 1, math.Inf(1)
	case LastNameFirst:
		r.nameSign, r.bound = -1, math.Inf(1)
	}
	r.fromOrigin = r.sign != 0 && q.Route == nil
	if q.Route != nil {
		unit /= q.Route.Shrinkage()
		r.scale.perMetre *= q.Route.Shrinkage()
	}
	if q.HasAfter && r.sign != 0 {
		r.after = r.scale.RoundUp(q.AfterDistance)
		key := r.sign * sphere.HaversineOf(r.after.Float()*unit)
		r.afterLow, r.afterHigh = key-tolerance(key), widen(key)
	}
	r.selective = q.HasAfter || q.Accept != nil || q.Keep != nil
	if q.Filter != nil && !q.Filter.Empty() {
		r.selective, r.filtered, r.signature = true, true, q.Filter.Signature()
	}
}

// full reports that an unsorted search has all its rows.
func (s *Search) full() bool { return len(s.rows) >= s.limit && s.query.Order == Unsorted }

// reach returns the most steps, on each axis, between the origin and a row.
func (s *Search) reach() (dx, dy uint32) {
	haversine := s.outer
	if s.sign > 0 && s.fromOrigin {
		haversine = s.bound
	}
	if haversine != s.reached || s.reachY == 0 {
		s.reached = haversine
		s.reachX, s.reachY = s.origin.Reach(haversine)
	}
	return s.reachX, s.reachY
}

// answerWithin reports that nothing outside a square, which holds the origin, can be a row. r is the square's rect.
func (s *Search) answerWithin(r sphere.Rect) bool {
	dx, dy := s.reach()
	o := s.origin.Point
	return int64(min(o.X-r.MinX, r.MaxX-o.X))-rectMargin >= int64(dx) &&
		int64(min(o.Y-r.MinY, r.MaxY-o.Y))-rectMargin >= int64(dy)
}

// outOfReach is a quick test that a rectangle holds no row.
func (s *Search) outOfReach(r sphere.Rect) bool {
	dx, dy := s.reach()
	o := s.origin.Point
	return int64(r.MinY)-int64(o.Y) > int64(dy) || int64(o.Y)-int64(r.MaxY) > int64(dy) ||
		o.X-r.MinX > r.MaxX-r.MinX && min(r.MinX-o.X, o.X-r.MaxX) > dx
}

func (s *Search) visit(n *node, sq square) {
	s.spend(workPerNode)
	if n == s.done || s.budget < 0 || s.full() || s.summaryFilter.Active() && s.summaryFilter.Excludes(n.summary.Load()) {
		return
	}
	if n.region != nil && !s.hold(n.region) {
		return
	}
	if n.children != nil {
		raw.PrefetchAll(n.children)
	}
	switch {
	case s.counts != nil && s.countSubtree(n, sq, false):
	case n.children == nil:
		s.visitLeaf(n, sq)
	case !s.fromOrigin:
		for i := range uint32(4) {
			if child := sq.child(i); s.touches(child, child.rect()) {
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
	if s.sign > 0 && sq.holds(s.home) {
		home = quadrant(s.home, sq.bits)
		child := sq.child(home)
		if leaf := n.child(home); leaf.region == nil && leaf.children == nil && len(s.rows) == 0 {
			s.guessBound(n, sq)
		}
		r := child.rect()
		if s.outer < 2 && !s.query.HasAfter || s.wanted(r) {
			s.visit(n.child(home), child)
		}
		if s.answerWithin(r) {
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
		r := sq.child(i).rect()
		if s.outOfReach(r) {
			continue
		}
		key := s.leastKey(r)
		if key > s.bound || !s.wanted(r) {
			continue
		}
		at := count
		for count++; at > 0 && keys[at-1] > key; at-- {
			keys[at], order[at] = keys[at-1], order[at-1]
		}
		keys[at], order[at] = key, i
	}
	for at, i := range order[:count] {
		if keys[at] <= s.bound {
			s.visit(n.child(i), sq.child(i))
		}
	}
}

// touches reports that a square may hold rows of a search that does not rank by distance. r is the square's rect.
func (s *Search) touches(sq square, r sphere.Rect) bool {
	return s.query.Shape.Touches(r) && (s.query.within == nil || s.query.within(sq))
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
	case n.coincident != nil:
		s.visitCoincident(n.coincident, n.count)
	default:
		n.prefetch(&s.batch)
		s.batch.Flush()
		r := sq.rect()
		inside := s.sign == 0 && s.query.Shape.Engulfs(r)
		if s.sign != 0 && !s.fromOrigin {
			s.query.Route.Focus(r)
		}
		plain := !inside && s.isPlain(r)
		had := len(s.rows)
		for from := 0; from < n.count; from += blockSize {
			if plain {
				s.gatherPlain(n.run(from))
			} else {
				s.gather(n.run(from), inside)
			}
		}
		s.filterRows(had)
		if len(s.rows) == had && s.summaryFilter.Active() {
			s.noteFalsePositive(n, sq)
		}
	}
	s.prune()
}

// visitCoincident collects members that share one point. It stops at the limit, because they are in order of name and
// so the rest rank after those collected.
func (s *Search) visitCoincident(p *coincidentSet, count int) {
	q, at := s.query, p.runs[0][0].Point
	if !q.Shape.Contains(at) || s.sign != 0 && s.sign*s.haversineOf(at) > s.bound {
		return
	}
	if work := min(count, s.limit) * (1 + workPerRow); work > s.budget && !s.selective { // it is sure to run out
		s.spend(work)
		return
	}
	first, from := 0, 0
	if q.HasAfter {
		ahead := s.pastPage(s.haversineOf(at))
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
			if len(s.rows)-had >= s.limit && s.nameSign >= 0 && q.Order != ByField || s.budget < 0 ||
				s.nameSign > 0 && s.nameKey(run[0].Handle) > s.bound {
				return
			}
			n := min(len(run), blockSize)
			s.collect(run[:n], s.sign == 0)
			run = run[n:]
		}
	}
}

// collect adds the entries that are rows, as far as is known yet. inside says that they need no measuring.
func (s *Search) collect(entries []Entry, inside bool) {
	had := len(s.rows)
	s.gather(entries, inside)
	s.filterRows(had)
}

// gather adds the entries whose place qualifies.
func (s *Search) gather(entries []Entry, inside bool) {
	s.spend(len(entries))
	had := len(s.rows)
	s.rows = slices.Grow(s.rows, len(entries))
	found := s.rows[had : had+len(entries)]
	if inside {
		count := 0
		for _, e := range entries {
			found[count] = row{Entry: e}
			count += oneIf(e.Handle.Signed(s.signature))
		}
		found = found[:count]
	} else {
		found = found[:s.measure(found, entries)]
	}
	s.rows = s.rows[:had+len(found)]
}

// isPlain reports that a square is near, and that its rows are simply the entries within the bound.
func (s *Search) isPlain(r sphere.Rect) bool {
	_, _, firstNear := s.origin.Offset(sphere.Point{X: r.MinX, Y: r.MinY})
	_, _, lastNear := s.origin.Offset(sphere.Point{X: r.MaxX, Y: r.MaxY})
	return s.sign > 0 && s.signature == 0 && s.bound <= s.inner && firstNear && lastNear && r.MaxX-r.MinX < 1<<30
}

// gatherPlain is like gather for a square that isPlain. Most of a search for the nearest is spent here.
func (s *Search) gatherPlain(entries []Entry) {
	s.spend(len(entries))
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

// filterRows drops the rows from had on that fail the rest of the query.
func (s *Search) filterRows(had int) {
	found := s.rows[had:]
	s.spend(len(found) * workPerRow)
	readsRecords := s.filtered || s.nameSign != 0 || s.strict && s.now != 0 || s.query.Order == ByField || s.groups != nil
	if readsRecords {
		s.spend(len(found) * workPerRecord)
		s.prefetch(found)
	} else if !s.selective && s.self == 0 {
		return
	}
	kept := 0
	for _, r := range found {
		if s.nameSign != 0 {
			r.key = s.nameKey(r.Handle)
		} else if s.query.Order == ByField {
			r.key = s.query.Field.key(s.fieldsOf(r.Handle))
		}
		if (s.sign != 0 || r.key <= s.bound) && r.Handle != s.self && s.admits(&r) {
			found[kept] = r
			kept++
		}
	}
	s.rows = s.rows[:had+kept]
}

// nameKey keeps as many bits of a name as a float64 holds.
func (s *Search) nameKey(h members.Handle) float64 {
	return s.nameSign * float64(s.tree.store.NamePrefix(h)>>12)
}

// measure writes the entries that are in the shape and the bound, and counts them.
func (s *Search) measure(found []row, entries []Entry) (count int) {
	if s.sign == 0 && s.inner < 0 {
		for _, e := range entries {
			found[count] = (row{Entry: e})
			if s.query.Shape.Contains(e.Point) {
				count++
			}
		}
		return count
	}
	if s.query.Route != nil {
		return s.measureOnRoute(found, entries)
	}
	low, high := 0.0, s.outer
	if s.sign > 0 {
		high = s.bound
	} else if s.sign < 0 {
		low = -s.bound
	}
	for _, e := range entries {
		if !e.Handle.Signed(s.signature) {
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
	q, store := s.query, s.tree.store
	return (!q.HasAfter || s.onPage(r)) && (!s.filtered || q.Filter.KeepsAt(store, r.Handle, &s.name, s.now)) &&
		(!s.strict || !s.expired(r.Handle)) && (q.Accept == nil || q.Accept(r.Point)) && (q.Keep == nil || q.Keep(r.Entry))
}

func (s *Search) onPage(r *row) bool {
	if s.sign != 0 {
		if r.key < s.afterLow || r.key > s.afterHigh {
			return r.key > s.afterHigh
		}
		if ahead := s.pastPage(math.Abs(r.key)); ahead != 0 {
			return ahead > 0
		}
	}
	return s.followsName(r.Handle)
}

// pastPage is positive for a haversine that comes after the last page's, and 0 for one that ties with it.
func (s *Search) pastPage(haversine float64) int {
	return int(s.sign) * cmp.Compare(s.scale.Distance(haversine).Scaled, s.after.Scaled)
}

func (s *Search) followsName(h members.Handle) bool {
	return bytes.Compare(s.tree.store.Name(h, &s.name), s.query.AfterName) > 0
}
