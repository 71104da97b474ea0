package sphere

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// maxFocused is the most edges that a Route tests one by one. With more, their index is quicker.
const maxFocused = 48

// A Route measures points against a buffered line: their distance to it, or along it. It keeps memory from one line to
// the next, and is not safe for concurrent use.
type Route struct {
	shape Shape
	// starts, unless it is empty, has the metres along the line at which each edge starts.
	starts []float64
	// near has every edge that can matter within focus, if focused.
	focus   Rect
	focused bool
	near    []nearEdge
	length  float64
}

// A nearEdge has the corner and the size of a rectangle that holds its buffer, and that may wrap.
type nearEdge struct {
	edge
	corner        Point
	width, height uint32
}

func (e *nearEdge) mayReach(p Point) bool {
	return p.X-e.corner.X <= e.width && p.Y-e.corner.Y <= e.height
}

// IsLine reports that the shape is a single line with its buffer, as a Route needs.
func (s *Shape) IsLine() bool { return s.kind == buffered && s.geometry.IsOneLine() }

// Reset makes the route that of a shape that IsLine, or releases the last one if that is nil.
func (r *Route) Reset(line *Shape, along bool) {
	*r = Route{starts: r.starts[:0], near: r.near[:0]}
	if line == nil {
		return
	}
	r.shape = *line
	if along {
		anyEdge(line.geometry, everywhere, func(e edge) bool { // a line's edges come in order
			r.starts = append(r.starts, r.length)
			r.length += metresAlong(e, 1)
			return false
		})
	}
}

// Shrinkage is what a distance is divided by before it becomes a haversine. It is 1 unless distances are along a line
// that is so long that they would not fit.
func (r *Route) Shrinkage() float64 { return max(1, r.length/Radius) }

// Focus makes it quicker to measure the points of a small rectangle.
func (r *Route) Focus(rect Rect) {
	r.focus, r.near = rect, r.near[:0]
	dx, dy := r.shape.reachFrom(rect)
	r.focused = !r.shape.edgesNear(rect, func(e edge) bool {
		west, east := min(e.From.X, e.To.X)-dx, max(e.From.X, e.To.X)+dx
		south, north := max(min(e.From.Y, e.To.Y)-dy, 0), min(max(e.From.Y, e.To.Y)+dy, steps-1)
		r.near = append(r.near, nearEdge{e, Point{uint32(west), uint32(south)}, uint32(min(east-west, steps-1)), uint32(north - south)})
		return len(r.near) <= maxFocused
	})
}

// Measure reports whether p is in the shape, and if so gives its distance as a haversine.
func (r *Route) Measure(p Point) (haversine float64, inside bool) {
	focused, near := r.focused && Holds(r.focus, p), r.near
	for focused && len(near) > 0 && !near[0].mayReach(p) {
		near = near[1:]
	}
	if focused && len(near) == 0 {
		return 0, false
	}
	g := newGauge(p, r.shape.outer)
	if !focused {
		g.search(r.shape.geometry, -1)
		near = nil
	}
	for i := range near {
		if near[i].mayReach(p) {
			g.consider(&near[i].edge)
		}
	}
	if !g.found || len(r.starts) == 0 {
		return g.best, g.found
	}
	return HaversineOf((r.starts[g.edge.Index] + metresAlong(g.edge, g.polish())) / r.Shrinkage()), true
}

// polish returns the share of the nearest edge at which its nearest point is. A distance hardly changes near there, so
// the gauge knows that share less well than the distance, and Newton's method improves it.
func (g *gauge) polish() float64 {
	const wellKnown = 100 * 100 / (4 * Radius * Radius) // within 100 m, a gauge is right to millimetres
	t := g.t
	if g.best <= wellKnown*g.cos {
		return t
	}
	east, north := spans(g.edge)
	sinOrigin := sin(place{y: float64(g.Y)}.latitude())
	for range 2 {
		p := placeOn(g.edge, t)
		sinLat, cosLat := sin(p.latitude()), p.cos()
		sinLon, cosLon := math.Sincos((p.x - float64(g.X)) * radiansPerX)
		// These are the first two derivatives of the cosine of the distance, which is greatest at the nearest point.
		slope := north*(sinOrigin*cosLat-g.cos*sinLat*cosLon) - east*g.cos*cosLat*sinLon
		bend := -north*north*(sinOrigin*sinLat+g.cos*cosLat*cosLon) + 2*north*east*g.cos*sinLat*sinLon -
			east*east*g.cos*cosLat*cosLon
		if bend >= 0 {
			break
		}
		t = max(0, min(t-slope/bend, 1))
	}
	return t
}

// metresAlong returns the length of an edge from its start to a share of it, by Simpson's rule.
func metresAlong(e polygon.Edge, t float64) float64 {
	// Each panel changes the cosine of the latitude by at most this share, as far as maxPanels allows.
	const changePerPanel, maxPanels = 0.05, 256
	east, north := spans(e)
	speed := func(t float64) float64 {
		across := east * placeOn(e, t).cos()
		return math.Sqrt(across*across + north*north)
	}
	b := e.Bounds()
	panels := 1 + int(min(t*math.Abs(north)/leastCos(b.MinY, b.MaxY)/changePerPanel, maxPanels))
	width, sum := t/float64(panels), 0.0
	for i := range panels {
		from := float64(i) * width
		sum += speed(from) + 4*speed(from+width/2) + speed(from+width)
	}
	return Radius * sum * width / 6
}
