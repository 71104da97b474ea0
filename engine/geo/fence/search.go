package fence

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// maxKeptRows bounds the memory that a Search keeps between queries.
	maxKeptRows = 1 << 12
	// maxLookups is the largest set of names that is looked up in place of searching by place.
	maxLookups = 256
)

// A Query says which fences a search finds. Rows come nearest first if it has an origin, and otherwise, and among those
// that tie, in order of name.
type Query struct {
	// Shape is what the fences must meet, or with Within lie inside. It is the whole globe if it is zero.
	Shape  sphere.Shape
	Within bool
	// OnlyAtOrigin keeps just the fences that contain the origin.
	HasOrigin, OnlyAtOrigin bool
	Origin                  sphere.Point
	// Filter, which may be nil, tests a fence's own name and fields.
	Filter *members.Filter
	// Limit is the most rows, or 0 for all.
	Limit int
	// Unit is the metres in a unit of distance; 0 stands for 1.
	Unit float64
	// With HasAfter, rows come after the one with this distance and name.
	HasAfter      bool
	AfterDistance float64
	AfterName     []byte
}

// A Row is a fence that was found.
type Row struct {
	*Fence
	Distance quadtree.Distance
}

func compareRows(a, b Row) int {
	if a.Distance.Scaled != b.Distance.Scaled {
		return cmp.Compare(a.Distance.Scaled, b.Distance.Scaled)
	}
	return strings.Compare(a.Name, b.Name)
}

// A Search runs queries. Reuse it, and a query of zones around a point allocates nothing. The zero value is ready.
type Search struct {
	rows       []Row
	around     []*placed
	candidates []candidate
	near       []nearFence
	batch      raw.Batch
	searchState
}

type searchState struct {
	query    *Query
	clock    members.Clock
	origin   sphere.Origin
	scale    quadtree.Scale
	vicinity sphere.Shape
	// No fence beyond the haversine bound can be a row, nor one that is all nearer than the haversine passed.
	bound, passed float64
	after         int64 // the scaled distance of the last page's last row
	// last is the last row, once there are enough.
	last           Row
	limit, pruneAt int
}

// A nearFence has the least haversine that it can be at.
type nearFence struct {
	fence *Fence
	least float64
}

// Run returns the rows of a query, which are valid until Release. The set may be nil. Its key is held shared.
func (s *Search) Run(set *Set, q *Query, clock members.Clock) []Row {
	if set == nil {
		return nil
	}
	s.prepare(q, clock)
	var driver members.Listable
	if q.Filter != nil && !q.OnlyAtOrigin {
		driver = q.Filter.Driver()
	}
	switch {
	case driver != nil && driver.Len() <= maxLookups:
		for name := range driver.Names() {
			if f := set.Get(raw.String(name)); f != nil && s.admits(f) {
				s.measure(f)
			}
		}
	case q.HasOrigin:
		s.findNearest(&set.places)
	default:
		s.visit(&set.places)
	}
	s.prune()
	return s.rows
}

// Release lets go of the fences that were found.
func (s *Search) Release() {
	clear(s.rows)
	s.rows, s.searchState = s.rows[:0], searchState{}
	if max(cap(s.rows), cap(s.around), cap(s.near)) > maxKeptRows {
		s.rows, s.around, s.candidates, s.near = nil, nil, nil, nil
	}
}

func (s *Search) prepare(q *Query, clock members.Clock) {
	s.rows = s.rows[:0]
	s.searchState = searchState{
		query: q, clock: clock, scale: quadtree.ScaleOf(cmp.Or(q.Unit, 1)), bound: 2, limit: min(cmp.Or(q.Limit, math.MaxInt), math.MaxInt/2),
	}
	s.pruneAt = s.limit
	if q.OnlyAtOrigin {
		return
	}
	s.origin, s.vicinity = sphere.From(q.Origin), q.Shape.Vicinity()
	if q.HasAfter && q.HasOrigin {
		after := s.scale.RoundUp(q.AfterDistance)
		s.after, s.passed = after.Scaled, sphere.HaversineOf(max(0, after.Float()*cmp.Or(q.Unit, 1)*0.999-1))
	}
}

// A candidate is a fence whose bounds hold the origin, and what its ellipses say of that.
type candidate struct {
	fence *Fence
	side  polygon.Relation
}

// findNearest begins with the fences that contain the origin. They are often enough, and then nothing is measured.
func (s *Search) findNearest(places *placeTree) {
	p := s.query.Origin
	s.gather(places)
	defer clear(s.candidates)
	candidates := s.sift(s.candidates)
	outside := candidates[:0]
	s.pruneAt = math.MaxInt
	for _, c := range candidates {
		if c.side == polygon.Inside || c.side == polygon.Crossing && c.fence.contains(p) {
			s.offer(Row{c.fence, s.scale.Distance(0)})
		} else {
			outside = append(outside, c)
		}
	}
	if s.query.OnlyAtOrigin || len(s.rows) >= s.limit {
		return
	}
	s.pruneAt = s.limit
	for _, c := range outside {
		s.measure(c.fence)
	}
	s.visit(places)
}

// gather lists the candidates. Each is a few separate pieces of memory, so this and sift ask for them together.
func (s *Search) gather(places *placeTree) {
	p := s.query.Origin
	s.around = places.appendMeeting(s.around[:0], sphere.Rect{MinX: p.X, MinY: p.Y, MaxX: p.X, MaxY: p.Y}, &s.batch)
	s.candidates = s.candidates[:0]
	for _, entry := range s.around {
		if side := entry.ellipses.Place(entry.bounds, p.X, p.Y); side != polygon.Outside || !s.query.OnlyAtOrigin {
			s.candidates = append(s.candidates, candidate{entry.fence, side})
			s.batch.AddRange(raw.Address(entry.fence), unsafe.Sizeof(*entry.fence))
		}
	}
	s.batch.Flush()
	clear(s.around)
}

// sift keeps the candidates that are admitted.
func (s *Search) sift(candidates []candidate) []candidate {
	for _, c := range candidates {
		s.batch.Add(raw.Address(unsafe.StringData(c.fence.Name)))
	}
	s.batch.Flush()
	kept := candidates[:0]
	for _, c := range candidates {
		if !s.admits(c.fence) {
			continue
		}
		kept = append(kept, c)
		if c.side == polygon.Crossing {
			s.askForShape(c.fence)
			s.batch.Flush()
		}
	}
	return kept
}

func (s *Search) askForShape(f *Fence) {
	if f.loop != nil {
		s.batch.AddRange(raw.Address(&f.loop[0]), uintptr(len(f.loop))*unsafe.Sizeof(f.loop[0]))
	} else {
		s.batch.AddRange(raw.Address(f.area), unsafe.Sizeof(*f.area))
	}
}

// admits makes the tests that need no geometry.
func (s *Search) admits(f *Fence) bool {
	filter := s.query.Filter
	if !s.query.HasOrigin && !s.isOnPage(Row{Fence: f}) {
		return false
	}
	return f.Active(s.clock) && (filter == nil || filter.KeepsFields(f.Fields) && filter.KeepsName(raw.Bytes(f.Name)))
}

// least returns the haversine that nothing in a rectangle is nearer than, or +Inf if nothing there can be a row.
func (s *Search) least(r sphere.Rect) (haversine float64) {
	if s.query.HasOrigin {
		haversine = s.origin.Nearest(r)
	}
	if haversine > s.bound || s.passed > 0 && s.origin.Farthest(r) < s.passed || !s.vicinity.Touches(r) {
		return math.Inf(1)
	}
	return haversine
}

// visit searches the nearest children first, so that the bound falls early.
func (s *Search) visit(t *placeTree) {
	if t.children != nil {
		type nearChild struct {
			child *placeTree
			least float64
		}
		order := make([]nearChild, 0, len(t.children))
		for i := range t.children {
			if child := &t.children[i]; child.count > 0 {
				order = append(order, nearChild{child, s.least(child.bounds)})
			}
		}
		slices.SortFunc(order, func(a, b nearChild) int { return cmp.Compare(a.least, b.least) })
		for _, next := range order {
			if next.least <= s.bound {
				s.visit(next.child)
			}
		}
	}
	s.near = s.near[:0]
	for _, p := range t.entries {
		if s.query.HasOrigin && sphere.Holds(p.bounds, s.query.Origin) { // findNearest has seen it
			continue
		}
		if least := s.least(p.bounds); least <= s.bound {
			s.near = append(s.near, nearFence{p.fence, least})
			s.batch.AddRange(raw.Address(p.fence), unsafe.Sizeof(*p.fence))
		}
	}
	s.batch.Flush()
	slices.SortFunc(s.near, func(a, b nearFence) int { return cmp.Compare(a.least, b.least) })
	for _, n := range s.near {
		if n.least <= s.bound && s.admits(n.fence) {
			s.measure(n.fence)
		}
	}
	clear(s.near)
}

func (s *Search) measure(f *Fence) {
	var haversine float64
	switch {
	case !s.query.HasOrigin:
	case f.loop == nil:
		haversine = f.area.Shape.Distance(&s.origin, s.bound)
	case !f.contains(s.origin.Point):
		haversine = s.origin.ToEdges(f.loop.Geometry(), s.bound)
	}
	if haversine <= s.bound {
		s.offer(Row{f, s.scale.Distance(haversine)})
	}
}

// isOnPage reports that a row comes after the last page, and before the last row that this one is known to have.
func (s *Search) isOnPage(r Row) bool {
	q := s.query
	if q.HasAfter && cmp.Or(cmp.Compare(r.Distance.Scaled, s.after), strings.Compare(r.Name, raw.String(q.AfterName))) <= 0 {
		return false
	}
	return s.last.Fence == nil || compareRows(r, s.last) < 0
}

// offer makes the costliest test, that of the shape, last.
func (s *Search) offer(r Row) {
	if !s.isOnPage(r) {
		return
	}
	if q := s.query; !q.Shape.IsGlobe() {
		shape := r.Shape()
		if !q.Shape.Meets(&shape) || q.Within && !shape.Within(&q.Shape) {
			return
		}
	}
	s.rows = append(s.rows, r)
	if len(s.rows) >= s.pruneAt {
		s.prune()
	}
}

// prune sorts the rows and cuts them at the limit.
func (s *Search) prune() {
	slices.SortFunc(s.rows, compareRows)
	if len(s.rows) < s.limit {
		return
	}
	clear(s.rows[s.limit:])
	s.rows = s.rows[:s.limit]
	s.last, s.pruneAt = s.rows[s.limit-1], s.limit+s.limit/4+1
	s.bound = sphere.HaversineOf(s.last.Distance.Float()*cmp.Or(s.query.Unit, 1)) * (1 + sphere.Slack)
}
