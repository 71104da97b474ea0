package sphere

import (
	"math"
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

type kind uint8

const (
	globe kind = iota
	circle
	box
	rectangles
	outline
	buffered
)

// A Shape is an area of the globe, boundary included. It is an immutable value; the zero Shape is the whole globe.
type Shape struct {
	kind   kind
	pieces uint8
	cover  [2]Rect
	centre Origin
	// A circle's haversines up to inner are inside and those beyond outer are outside; between them the distance
	// decides, so that a circle agrees with the distances that a query returns. A box uses outer for its half width,
	// and a buffered geometry for its buffer, whose metres are radius.
	inner, outer float64
	radius, unit float64
	geometry     polygon.Geometry
}

// Circle is the points within radius of centre, in a unit of that many metres.
func Circle(centre Point, radius, unit float64) Shape {
	h := HaversineOf(radius * unit)
	s := Shape{kind: circle, centre: From(centre), inner: h * (1 - Slack), outer: h * (1 + Slack)}
	s.radius, s.unit = radius, unit
	dx, dy := s.centre.Reach(s.outer)
	s.surround(centre, dx, dy)
	return s
}

// Box is Redis's box, in metres: the width is a great-circle distance between two places at the point's latitude.
func Box(centre Point, width, height float64) Shape {
	s := Shape{kind: box, centre: Origin{Point: centre}, outer: HaversineOf(width / 2)}
	dy := uint32(min(height/2/Radius/radiansPerY, steps-1))
	s.surround(centre, steps/2, dy)
	if sine := math.Sqrt(s.outer) / leastCos(s.cover[0].MinY, s.cover[0].MaxY); sine < 0.99 {
		s.surround(centre, uint32(2*math.Asin(sine)/radiansPerX)+2, dy)
	}
	return s
}

// Cells is the geohash cell of p, of 1 to MaxPrecision characters, and that many rings of cells around it. Rings
// wrap at the antimeridian and end at the poles.
func Cells(p Point, precision int, rings int64) Shape {
	width, height := int64(steps)>>((5*precision+1)/2), int64(steps)>>(5*precision/2)
	rings = min(rings, steps/4)
	west, south := int64(p.X)&^(width-1), int64(p.Y)&^(height-1)
	s := Shape{kind: rectangles}
	s.span(west-rings*width, south-rings*height, west+(rings+1)*width-1, south+(rings+1)*height-1)
	return s
}

// Bounds is the rectangle between two corners. It crosses the antimeridian if the first is east of the second.
func Bounds(southWest, northEast Point) Shape {
	west, east := int64(southWest.X), int64(northEast.X)
	if west > east {
		east += steps
	}
	// The first and last columns are one meridian, as they are for a polygon.
	if west == 0 {
		west--
	}
	if east == steps-1 {
		east++
	}
	s := Shape{kind: rectangles}
	s.span(west, int64(southWest.Y), east, int64(northEast.Y))
	return s
}

// Polygon is the inside of p.
func Polygon(p *polygon.Polygon) Shape { return Buffered(p.Geometry(), 0) }

func (s *Shape) surround(p Point, dx, dy uint32) {
	x, y := int64(p.X), int64(p.Y)
	s.span(x-int64(dx), y-int64(dy), x+int64(dx), y+int64(dy))
}

// span sets the cover from edges that may lie off the grid.
func (s *Shape) span(west, south, east, north int64) {
	r := Rect{MinX: uint32(west), MinY: uint32(max(south, 0)), MaxX: uint32(east), MaxY: uint32(min(north, steps-1))}
	if east-west >= steps-1 {
		r.MinX, r.MaxX = 0, steps-1
	}
	s.pieces, s.cover = 1, [2]Rect{r, r}
	if r.MinX > r.MaxX {
		s.pieces, s.cover[0].MinX, s.cover[1].MaxX = 2, 0, steps-1
	}
}

// Cover returns a few disjoint rectangles that hold the shape. The caller must not change them.
func (s *Shape) Cover() []Rect {
	switch {
	case s.kind == globe:
		return []Rect{{MaxX: steps - 1, MaxY: steps - 1}}
	case s.pieces == 0:
		return s.geometry.Bounds()
	}
	return s.cover[:s.pieces]
}

// IsGlobe reports that this is the zero Shape.
func (s *Shape) IsGlobe() bool { return s.kind == globe }

// Size estimates the bytes held.
func (s *Shape) Size() int {
	size := int(unsafe.Sizeof(*s))
	if s.kind == outline || s.kind == buffered {
		size += s.geometry.Size()
	}
	return size
}

// Contains reports whether p is inside.
func (s *Shape) Contains(p Point) bool {
	switch s.kind {
	case globe:
		return true
	case circle:
		h := s.centre.Haversine(p)
		return h <= s.inner || h <= s.outer && Metres(h)/s.unit <= s.radius
	case outline:
		return s.geometry.Contains(p.X, p.Y)
	case buffered:
		return s.bufferContains(p)
	}
	if !Holds(s.cover[0], p) && !Holds(s.cover[1], p) {
		return false
	}
	if s.kind == rectangles {
		return true
	}
	return across(gapX(p.X, s.centre.X), cosY(p.Y)) <= s.outer
}

// Rim gives the haversines from centre up to which points are surely inside, and beyond which they are surely outside.
// Those in between need Contains.
func (s *Shape) Rim(centre Point) (inner, outer float64) {
	switch {
	case s.kind == globe:
		return 2, 2
	case s.kind == circle && s.centre.Point == centre:
		return s.inner, s.outer
	}
	return -1, 2
}

// Touches reports whether some point of r may be inside. It errs only for a rectangle at the boundary.
func (s *Shape) Touches(r Rect) bool {
	switch s.kind {
	case globe:
		return true
	case outline:
		return s.geometry.Relate(r) != polygon.Outside
	}
	if !s.coverMeets(r) {
		return false
	}
	switch s.kind {
	case circle:
		return s.centre.Nearest(r) <= s.outer
	case box:
		return s.leastAcross(r) <= s.outer
	case buffered:
		return s.bufferTouches(r)
	}
	return true
}

// Engulfs reports that every point of r is surely inside. It misses only a rectangle at the boundary.
func (s *Shape) Engulfs(r Rect) bool {
	switch s.kind {
	case globe:
		return true
	case outline:
		return s.geometry.Relate(r) == polygon.Inside
	case buffered:
		return s.bufferEngulfs(r)
	}
	if !encloses(s.cover[0], r) && !encloses(s.cover[1], r) {
		return false
	}
	switch s.kind {
	case circle:
		return s.centre.Farthest(r) <= s.inner
	case box:
		return s.mostAcross(r) <= s.outer
	}
	return true
}

// across is the haversine between two points that are dx steps apart, at a latitude with that cosine.
func across(dx uint32, cos float64) float64 {
	sine := cos * sin(float64(dx)*(radiansPerX/2))
	return sine * sine
}

// leastAcross bounds from below the haversine from a box's meridian to the points of r in the box's rows.
func (s *Shape) leastAcross(r Rect) float64 {
	x, rows := s.centre.X, s.cover[0]
	if x-r.MinX <= r.MaxX-r.MinX {
		return 0
	}
	return across(min(r.MinX-x, x-r.MaxX), leastCos(max(r.MinY, rows.MinY), min(r.MaxY, rows.MaxY))) * (1 - Slack)
}

// mostAcross bounds it from above.
func (s *Shape) mostAcross(r Rect) float64 {
	x := s.centre.X
	dx := max(gapX(x, r.MinX), gapX(x, r.MaxX))
	if x+steps/2-r.MinX <= r.MaxX-r.MinX {
		dx = steps / 2
	}
	return across(dx, greatestCos(r.MinY, r.MaxY)) * (1 + Slack)
}
