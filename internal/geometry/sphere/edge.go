package sphere

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// Edges are straight in degrees, and distances to them are great circles. No formula gives an edge's nearest point, so
// it is found in one of two ways. Close by, the globe is flat enough to project onto the edge, and measuring to that
// point on the sphere leaves an error of the second order. Further away, the edge is bisected.

const (
	// flatAngle, times the cosine of the latitude, is how far the projection is right to a millionth: 12 km at the equator.
	flatAngle = 2e-3
	// flatError bounds the relative error of a flat haversine within that angle.
	flatError = 2 * flatAngle
	// Bisection stops when the haversine is known to this share of itself, or to that of a tenth of a millimetre.
	bisectedShare = 1e-8
	bisectedLeast = 1e-4 * 1e-4 / (4 * Radius * Radius)
	// shortAngle bounds the pieces of edges over which directions hardly turn. Between two such pieces that do not cross,
	// the least distance is at an end of one, to a hundred-thousandth.
	shortAngle = 5e-3
)

type edge = polygon.Edge

// A place is a position between the centres of cells, in steps, on a map that repeats the globe.
type place struct{ x, y float64 }

// placeOn returns the place at a share of an edge.
func placeOn(e edge, t float64) place {
	return place{float64(e.From.X) + t*float64(e.To.X-e.From.X), float64(e.From.Y) + t*float64(e.To.Y-e.From.Y)}
}

func (p place) position() polygon.Position {
	return polygon.Position{X: nearest(p.x), Y: max(0, min(nearest(p.y), steps-1))}
}

func (p place) latitude() float64 { return (p.y + 0.5 - steps/2) * radiansPerY }

func (p place) cos() float64 { return sin((min(p.y, steps-1-p.y) + 0.5) * radiansPerY) }

func pointAt(p polygon.Position) Point { return Point{uint32(p.X), uint32(p.Y)} }

func (p Point) position() polygon.Position { return polygon.Position{X: int64(p.X), Y: int64(p.Y)} }

// greatestCos is the largest cosY of the rows from south to north.
func greatestCos(south, north uint32) float64 { return cosY(min(max(steps/2, south), north)) }

// spans returns the radians of longitude and of latitude from an edge's start to its end.
func spans(e edge) (east, north float64) {
	return float64(e.To.X-e.From.X) * radiansPerX, float64(e.To.Y-e.From.Y) * radiansPerY
}

// mostMetres bounds an edge's length from above.
func mostMetres(e edge) float64 {
	east, north := spans(e)
	b := e.Bounds()
	east *= greatestCos(b.MinY, b.MaxY)
	return Radius * math.Sqrt(east*east+north*north)
}

func isShort(e edge) bool {
	east, north := spans(e)
	b := e.Bounds()
	return math.Abs(east) <= shortAngle && math.Abs(north) <= shortAngle*leastCos(b.MinY, b.MaxY)
}

// A gauge finds the nearest of the edges that it is shown.
type gauge struct {
	Origin
	// best is the haversine to the nearest edge. It starts as a limit, beyond which edges are ignored.
	best  float64
	found bool
	// The nearest point is at the share t of edge.
	edge edge
	t    float64
}

func newGauge(p Point, limit float64) gauge { return gauge{Origin: From(p), best: limit} }

// search shows the gauge a geometry's edges. It stops early at a haversine that is enough.
func (g *gauge) search(geometry polygon.Geometry, enough float64) {
	geometry.SearchEdges(g.best, g.Nearest, func(e edge) float64 {
		g.consider(&e)
		if g.found && g.best <= enough {
			return -1
		}
		return g.best
	})
}

func (g *gauge) consider(e *edge) {
	dx, dy := e.To.X-e.From.X, e.To.Y-e.From.Y
	x, y := int64(int32(uint32(e.From.X)-g.X)), e.From.Y-int64(g.Y)
	if uint64(dx+steps/4) > steps/2 { // the edge may pass by on another copy of the globe
		g.considerFar(e)
		return
	}
	// In these units, of a step of latitude, the globe is flat around the origin.
	widen := g.cos * (radiansPerX / radiansPerY)
	fromX, fromY, alongX, alongY := float64(x)*widen, float64(y), float64(dx)*widen, float64(dy)
	t := nearestShare(fromX, fromY, alongX, alongY)
	nearX, nearY := fromX+t*alongX, fromY+t*alongY
	flat, flatUpTo := (nearX*nearX+nearY*nearY)*ySquared, g.cos*g.cos*(flatAngle*flatAngle/4)
	switch {
	case min(flat, flatUpTo)*(1-flatError) > g.best:
	case flat <= flatUpTo:
		g.offer(e, t, g.NearHaversine(float64(x)+t*float64(dx), nearY))
	default:
		g.considerFar(e)
	}
}

// nearestShare returns the share of a segment on a plane at which it is nearest to the origin.
func nearestShare(fromX, fromY, alongX, alongY float64) float64 {
	toward, length := -(fromX*alongX + fromY*alongY), alongX*alongX+alongY*alongY
	switch {
	case toward >= length:
		return 1
	case toward > 0:
		return toward / length
	}
	return 0
}

// offer keeps the earlier of two edges that tie, as they do where a route comes back along the same road.
func (g *gauge) offer(e *edge, t, haversine float64) {
	tied := g.found && e.Index != g.edge.Index && math.Abs(haversine-g.best) <= g.best*Slack+bisectedLeast*Slack
	if tied && e.Index < g.edge.Index || !tied && haversine <= g.best {
		g.edge, g.t, g.found = *e, t, true
	}
	g.best = min(g.best, haversine)
}

func (g *gauge) considerFar(e *edge) {
	b := e.Bounds()
	if g.Nearest(b) > g.best {
		return
	}
	east, north := spans(*e)
	// This bounds the second derivative of the haversine along the edge.
	bend := (north*north + 2*g.cos*math.Abs(east*north) + g.cos*greatestCos(b.MinY, b.MaxY)*east*east) / 2
	first, last := g.haversineTo(placeOn(*e, 0)), g.haversineTo(placeOn(*e, 1))
	g.offer(e, 0, first)
	g.offer(e, 1, last)
	g.bisect(e, bend, 0, 1, first, last)
}

func (g *gauge) bisect(e *edge, bend, from, to, first, last float64) {
	dip := bend * (to - from) * (to - from) / 8
	if min(first, last)-dip > g.best || dip <= g.best*bisectedShare+bisectedLeast {
		return
	}
	t := (from + to) / 2
	middle := g.haversineTo(placeOn(*e, t))
	g.offer(e, t, middle)
	if last < first {
		from, to, first, last = to, from, last, first
	}
	g.bisect(e, bend, from, t, first, middle)
	g.bisect(e, bend, t, to, middle, last)
}

func (o *Origin) haversineTo(p place) float64 {
	dx := p.x - float64(o.X)
	dx -= steps * math.Round(dx/steps)
	across, along := sin(dx*(radiansPerX/2)), sin((p.y-float64(o.Y))*(radiansPerY/2))
	return along*along + o.cos*p.cos()*across*across
}
