package sphere

import (
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// One shape fails to lie within another if some region is in the first and outside the second. That region has a border,
// which is part of the rim of one shape or the other. So it is enough to follow both rims, the outer shape's from just
// outside, in search of a point of the region. This needs no union of overlapping parts, and no intersections of edges.

const (
	// A point is outside if it is further out than these metres plus this share of the larger buffer. Edges that two shapes
	// share may be so far apart once their vertices are rounded.
	protrusion      = 0.02
	protrusionShare = 2e-5
	// leastPiece ends the bisection of a curve that jumps on the map, where it passes over a pole.
	leastPiece = 1e-12
)

// Within reports whether all of the shape lies in outer, boundary included.
func (s *Shape) Within(outer *Shape) bool {
	if !slices.ContainsFunc(s.Cover(), func(r Rect) bool { return !outer.Engulfs(r) }) {
		return true
	}
	var c containment
	c.inner = Buffered(s.skeleton())
	c.outer, c.buffer = outer.skeleton()
	c.tolerance = protrusion + protrusionShare*max(c.inner.radius, c.buffer)
	if anyEdge(c.inner.geometry, everywhere, func(e edge) bool { return c.rimEscapes(e, c.inner.radius, c.inner.radius > 0) }) {
		return false
	}
	if c.inner.radius == 0 && !c.inner.geometry.HasAreas() {
		return true
	}
	c.onOuterRim = true
	offset := c.buffer + 3*c.tolerance
	near := c.inner.Widened(offset)
	return !anyEdge(c.outer, near.Touches, func(e edge) bool {
		return near.coverMeets(e.Bounds()) && c.rimEscapes(e, offset, c.buffer > 0)
	})
}

func everywhere(Rect) bool { return true }

// A containment is the search for a point of the inner shape that is outside the outer one.
type containment struct {
	inner             Shape
	outer             polygon.Geometry
	buffer, tolerance float64
	// onOuterRim says that the points being followed are not known to be in the inner shape.
	onOuterRim bool
}

// A curve gives a place for each number from 0 to 1.
type curve struct {
	at func(t float64) place
	// Over a span of up to gentle, no place is much further from the middle than the ends are.
	gentle float64
	// isArc reports that a piece bends evenly, so that its middle shows how far it strays from its chord.
	isArc func(chord edge) bool
}

// rimEscapes follows the curves that are some metres from an edge: its two sides, and perhaps the circles round its ends.
func (c *containment) rimEscapes(e edge, metres float64, roundEnds bool) bool {
	east, north := spans(e)
	side := curve{gentle: 0.3 / (math.Abs(east) + math.Abs(north))}
	if metres == 0 {
		side.at, side.isArc = func(t float64) place { return placeOn(e, t) }, func(edge) bool { return true }
		return c.curveEscapes(&side)
	}
	for _, end := range slices.Compact([]place{placeOn(e, 0), placeOn(e, 1)}) {
		round := curve{func(t float64) place { return end.travel(2*math.Pi*t, metres) }, 0.25, isShort}
		if roundEnds && c.curveEscapes(&round) {
			return true
		}
	}
	// A side bends only as the latitude changes, and the less the closer it is to its edge.
	arcAngle := max(shortAngle, 0.3*math.Sqrt(c.tolerance/max(metres, c.tolerance)))
	side.isArc = func(chord edge) bool {
		_, north := spans(chord)
		b := chord.Bounds()
		return math.Abs(north) <= arcAngle*leastCos(b.MinY, b.MaxY)
	}
	for _, turn := range []float64{math.Pi / 2, -math.Pi / 2} {
		side.at = func(t float64) place { return placeOn(e, t).travel(bearingOn(e, t)+turn, metres) }
		if e.From != e.To && c.curveEscapes(&side) {
			return true
		}
	}
	return false
}

func (c *containment) curveEscapes(path *curve) bool {
	return c.pieceEscapes(path, 0, 1, path.at(0), path.at(1))
}

// pieceEscapes tests the middle of a piece of a curve, and then its halves unless the whole piece can be cleared.
func (c *containment) pieceEscapes(path *curve, from, to float64, first, last place) bool {
	t := (from + to) / 2
	middle := path.at(t)
	p := pointAt(middle.position())
	g := newGauge(p, 0)
	radius := 1.2 * Metres(max(g.haversineTo(first), g.haversineTo(last)))
	g.best = HaversineOf(max(c.buffer+c.tolerance, radius))
	g.search(c.outer, 0)
	inArea, spare := c.outer.Contains(p.X, p.Y), c.buffer+c.tolerance-Metres(g.best)
	nearEdge := g.found && spare >= 0
	if !inArea && !nearEdge && (!c.onOuterRim || c.inner.Contains(p)) {
		return true
	}
	if to-from <= path.gentle {
		if radius <= c.tolerance/2 || to-from < leastPiece || inArea && !g.found || nearEdge && radius <= spare ||
			c.onOuterRim && c.inner.Distance(&g.Origin, HaversineOf(radius)) > HaversineOf(radius) {
			return false
		}
		chord := edge{From: first.position(), To: last.position()}
		sag := 1.5 * Radius * math.Hypot((middle.x-(first.x+last.x)/2)*radiansPerX*middle.cos(),
			(middle.y-(first.y+last.y)/2)*radiansPerY)
		reach := c.buffer + 1.5*c.tolerance - sag
		if path.isArc(chord) && (inArea && reach >= 0 && !crosses(chord, c.outer) ||
			nearEdge && runsAlong(chord, g.edge, reach) || c.onOuterRim && c.missesInner(chord, sag)) {
			return false
		}
	}
	return c.pieceEscapes(path, from, t, first, middle) || c.pieceEscapes(path, t, to, middle, last)
}

// missesInner reports that a piece of the outer rim, which is at most sag metres from a chord, is outside the inner shape.
func (c *containment) missesInner(chord edge, sag float64) bool {
	if c.inner.radius > 0 {
		return isShort(chord) && !c.inner.Meets(new(Buffered(polygon.Segment(chord), sag)))
	}
	from := pointAt(chord.From)
	return sag <= c.tolerance && !c.inner.geometry.Contains(from.X, from.Y) && !crosses(chord, c.inner.geometry)
}

// runsAlong reports that a chord is surely within some metres of an edge. That follows from its ends wherever the edge's
// buffer is convex: over a short piece, or on a flat map that makes no distance too small.
func runsAlong(chord, e edge, metres float64) bool {
	if isShort(chord) {
		return isNear(chord.From, e, metres) && isNear(chord.To, e, metres)
	}
	b, rows := chord.Bounds(), max(metres, 0)/Radius/radiansPerY
	widen := greatestCos(uint32(max(0, float64(b.MinY)-rows)), uint32(min(float64(b.MaxY)+rows, steps-1))) *
		(radiansPerX / radiansPerY)
	shift := (chord.From.X + chord.To.X - e.From.X - e.To.X + steps) >> 33 << 32 // to the nearest copy of the globe
	alongX, alongY := float64(e.To.X-e.From.X)*widen, float64(e.To.Y-e.From.Y)
	isClose := func(p polygon.Position) bool {
		fromX, fromY := float64(e.From.X+shift-p.X)*widen, float64(e.From.Y-p.Y)
		t := nearestShare(fromX, fromY, alongX, alongY)
		return math.Hypot(fromX+t*alongX, fromY+t*alongY) < rows
	}
	return isClose(chord.From) && isClose(chord.To)
}

func isNear(p polygon.Position, e edge, metres float64) bool {
	g := newGauge(pointAt(p), HaversineOf(metres))
	g.consider(&e)
	return g.found && metres >= 0
}

// bearingOn returns an edge's direction at a share of it, in radians clockwise from north.
func bearingOn(e edge, t float64) float64 {
	east, north := spans(e)
	return math.Atan2(east*placeOn(e, t).cos(), north)
}

// travel returns the place that is some metres along the great circle that starts at a bearing.
func (p place) travel(bearing, metres float64) place {
	sinLat, cosLat := sin(p.latitude()), p.cos()
	sinAngle, cosAngle := math.Sincos(min(metres/Radius, math.Pi))
	east, north := math.Sincos(bearing)
	// The destination as a vector: towards p's meridian at the equator, towards the east, and towards the north pole.
	x, y, z := cosLat*cosAngle-sinLat*sinAngle*north, sinAngle*east, sinLat*cosAngle+cosLat*sinAngle*north
	return place{p.x + math.Atan2(y, x)/radiansPerX, math.Atan2(z, math.Hypot(x, y))/radiansPerY + steps/2 - 0.5}
}
