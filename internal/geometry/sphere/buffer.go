package sphere

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// touching is the metres within which things count as touching. Rounding to the grid can part a point from the slanted
// edge that it was on by about so much, and it gives a line without a buffer the points that are on it.
const touching = 0.011

// Buffered is the points within some metres, which may be 0, of a geometry.
func Buffered(g polygon.Geometry, metres float64) Shape {
	s := Shape{kind: outline, geometry: g}
	bounds := g.Bounds()
	if bounds == nil {
		s.pieces, s.cover[0] = 1, g.Loop().Bounds()
		bounds = s.cover[:1]
	}
	if metres == 0 && !g.HasLines() {
		return s
	}
	s.kind, s.radius, s.unit, s.outer = buffered, min(metres, math.Pi*Radius), 1, HaversineOf(max(metres, touching))
	// The cover leaves out the widest gap between the bounds, which may be the one across the antimeridian.
	last := bounds[len(bounds)-1]
	west, east, rows := int64(bounds[0].MinX), int64(last.MaxX), last
	for i, r := range bounds[:len(bounds)-1] {
		rows.MinY, rows.MaxY = min(rows.MinY, r.MinY), max(rows.MaxY, r.MaxY)
		if from, to := int64(bounds[i+1].MinX), int64(r.MaxX)+steps; to-from < east-west {
			west, east = from, to
		}
	}
	dx, dy := s.reachFrom(rows)
	s.span(west-dx, int64(rows.MinY)-dy, east+dx, int64(rows.MaxY)+dy)
	return s
}

// reachFrom returns the most steps, on each axis, that the buffer spans from or to any point in the rows of r.
func (s *Shape) reachFrom(r Rect) (dx, dy int64) {
	worst := Origin{cos: leastCos(r.MinY, r.MaxY)}
	x, y := worst.Reach(s.outer)
	return int64(x) + 1, int64(y) + 1
}

// Widened returns the points within some metres of the shape.
func (s *Shape) Widened(metres float64) Shape {
	switch s.kind {
	case globe:
		return *s
	case circle:
		return Circle(s.centre.Point, s.radius*s.unit+metres, 1)
	}
	core, buffer := s.skeleton()
	return Buffered(core, buffer+metres)
}

// Indexed returns the same shape, prepared for testing very many points.
func (s *Shape) Indexed() Shape {
	indexed := *s
	if s.kind == outline || s.kind == buffered {
		indexed.geometry = s.geometry.Indexed()
	}
	return indexed
}

func (s *Shape) bufferContains(p Point) bool {
	if !Holds(s.cover[0], p) && !Holds(s.cover[1], p) {
		return false
	}
	if s.geometry.Contains(p.X, p.Y) {
		return true
	}
	g := newGauge(p, s.outer)
	g.search(s.geometry, s.outer)
	return g.found
}

// edgesNear visits the edges whose buffers may meet r, until visit returns false, and reports whether it did.
func (s *Shape) edgesNear(r Rect, visit func(edge) bool) (stopped bool) {
	dx, dy := s.reachFrom(r)
	southWest := polygon.Position{X: int64(r.MinX) - dx, Y: int64(r.MinY) - dy}
	northEast := polygon.Position{X: int64(r.MaxX) + dx, Y: int64(r.MaxY) + dy}
	return anyEdge(s.geometry, func(b Rect) bool {
		return int64(b.MinY) <= northEast.Y && southWest.Y <= int64(b.MaxY) &&
			int64(b.MaxX-uint32(southWest.X)) <= northEast.X-southWest.X+int64(b.MaxX-b.MinX)
	}, func(e edge) bool { return e.MeetsBox(southWest, northEast) && !visit(e) })
}

// anyEdge reports whether test accepts an edge. It may skip those in a rectangle that is not wanted.
func anyEdge(g polygon.Geometry, wanted func(Rect) bool, test func(edge) bool) bool {
	rank := func(r Rect) float64 {
		if wanted(r) {
			return 0
		}
		return 1
	}
	return g.SearchEdges(0, rank, func(e edge) float64 {
		if test(e) {
			return -1
		}
		return 0
	}) < 0
}

func (s *Shape) bufferTouches(r Rect) bool {
	if s.geometry.Contains(r.MinX, r.MinY) {
		return true
	}
	if !s.edgesNear(r, func(edge) bool { return false }) {
		return false
	}
	// That test gives the buffer square corners, which matters for a rectangle that is small beside it.
	centre, radius := enclosingCircle(r)
	if radius > s.radius/4 {
		return true
	}
	g := newGauge(centre, HaversineOf((s.radius+radius)*(1+measuringError)+2*touching))
	g.search(s.geometry, g.best)
	return g.found
}

// measuringError is wider than the relative error of any distance to an edge.
const measuringError = 1e-5

func (s *Shape) bufferEngulfs(r Rect) bool {
	if s.geometry.Relate(r) == polygon.Inside {
		return true
	}
	centre, radius := enclosingCircle(r)
	spare := s.radius*(1-measuringError) - radius - touching
	if spare < 0 {
		return false
	}
	g := newGauge(centre, HaversineOf(spare))
	g.search(s.geometry, g.best)
	return g.found || s.geometry.Contains(centre.X, centre.Y)
}

// enclosingCircle returns the centre of a rectangle, and the metres within which all of it lies.
func enclosingCircle(r Rect) (centre Point, metres float64) {
	centre = Point{r.MinX + (r.MaxX-r.MinX)/2, r.MinY + (r.MaxY-r.MinY)/2}
	east := float64(r.MaxX-centre.X) * radiansPerX * greatestCos(r.MinY, r.MaxY)
	north := float64(r.MaxY-centre.Y) * radiansPerY
	return centre, Radius * math.Sqrt(east*east+north*north)
}

// skeleton restates any shape as a geometry and the metres of its buffer.
func (s *Shape) skeleton() (core polygon.Geometry, buffer float64) {
	switch s.kind {
	case outline, buffered:
		return s.geometry, s.radius
	case circle:
		centre := s.centre.position()
		return polygon.Segment(edge{From: centre, To: centre}), min(s.radius*s.unit, math.Pi*Radius)
	case box:
		return polygon.Areas(s.boxRing()), 0
	}
	cover := s.Cover()
	west, east := int64(cover[len(cover)-1].MinX), int64(cover[0].MaxX)+int64(len(cover)-1)*steps
	south, north := int64(cover[0].MinY), int64(cover[0].MaxY)
	return polygon.Areas([]polygon.Position{
		{X: west, Y: south}, {X: east, Y: south}, {X: east, Y: north}, {X: west, Y: north}, {X: west, Y: south},
	}), 0
}

// boxRing follows the curved sides of a box to within a few millimetres.
func (s *Shape) boxRing() []polygon.Position {
	halfWidth := func(y int64) place {
		return place{2 * math.Asin(min(math.Sqrt(s.outer)/cosY(uint32(y)), 1)) / radiansPerX, float64(y)}
	}
	var side []place
	var follow func(from, to place)
	follow = func(from, to place) {
		middle := halfWidth(int64(from.y+to.y) / 2)
		straight := from.x + (to.x-from.x)*(middle.y-from.y)/max(to.y-from.y, 1)
		if math.Abs(middle.x-straight)*radiansPerX*middle.cos()*Radius <= touching/4 {
			side = append(side, to)
			return
		}
		follow(from, middle)
		follow(middle, to)
	}
	south := halfWidth(int64(s.cover[0].MinY))
	side = append(side, south)
	follow(south, halfWidth(int64(s.cover[0].MaxY)))
	ring, x := make([]polygon.Position, 2*len(side)+1), float64(s.centre.X)
	for i, p := range side {
		ring[i], ring[2*len(side)-1-i] = place{x + p.x, p.y}.position(), place{x - p.x, p.y}.position()
	}
	ring[2*len(side)] = ring[0]
	return ring
}
