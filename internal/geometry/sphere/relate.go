package sphere

import (
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// Distance returns the haversine from an origin to the shape, which is 0 inside it. If that is above limit, it may
// return any number that is too.
func (s *Shape) Distance(from *Origin, limit float64) float64 {
	if s.Contains(from.Point) {
		return 0
	}
	if s.kind == circle {
		return HaversineOf(max(0, Metres(from.Haversine(s.centre.Point))-s.radius*s.unit))
	}
	core, buffer := s.skeleton()
	if buffer == 0 {
		return from.ToEdges(core, limit)
	}
	reach := HaversineOf(Metres(limit)+buffer) * (1 + Slack)
	if haversine := from.ToEdges(core, reach); haversine <= reach {
		return HaversineOf(max(0, Metres(haversine)-buffer))
	}
	return 2
}

// ToEdges returns the haversine to the nearest edge of a geometry, or 2 if that is above limit.
func (o *Origin) ToEdges(geometry polygon.Geometry, limit float64) float64 {
	g := gauge{Origin: *o, best: limit}
	g.search(geometry, 0)
	if !g.found {
		return 2
	}
	return g.best
}

// Vicinity returns the shape with all that may count as touching it. Whatever meets the shape meets the result's Cover.
func (s *Shape) Vicinity() Shape { return s.Widened(2 * touching) }

// Meets reports whether two shapes have a point in common, or come within about a centimetre of that.
func (s *Shape) Meets(other *Shape) bool {
	switch {
	case s.kind == globe || other.kind == globe:
		return true
	case s.kind == circle:
		limit := HaversineOf(s.radius*s.unit + touching)
		return other.Distance(&s.centre, limit) <= limit
	case other.kind == circle:
		return other.Meets(s)
	case other.pieces == 1 && s.Engulfs(other.cover[0]):
		return true
	}
	first, firstBuffer := s.skeleton()
	second, secondBuffer := other.skeleton()
	gap := firstBuffer + secondBuffer + touching
	return edgesEnter(first, Buffered(second, gap)) || edgesEnter(second, Buffered(first, gap))
}

// edgesEnter reports that a geometry's edges cross those of a buffered shape, or that the end of a short piece of one is
// inside it. Two geometries are within the buffer of each other just if this holds one way round or the other.
func edgesEnter(g polygon.Geometry, s Shape) bool {
	return anyEdge(g, s.Touches, func(e edge) bool {
		return s.coverMeets(e.Bounds()) &&
			(s.Contains(pointAt(e.From)) || s.Contains(pointAt(e.To)) || crosses(e, s.geometry) || s.holdsPieceOf(e, 0, 1))
	})
}

func (s *Shape) coverMeets(r Rect) bool { return meet(s.cover[0], r) || meet(s.cover[1], r) }

func crosses(e edge, g polygon.Geometry) bool {
	bounds := e.Bounds()
	return anyEdge(g, func(r Rect) bool { return meet(r, bounds) }, e.Meets)
}

// holdsPieceOf bisects part of an edge into short pieces, and tests the points between them.
func (s *Shape) holdsPieceOf(e edge, from, to float64) bool {
	piece := edge{From: placeOn(e, from).position(), To: placeOn(e, to).position()}
	if isShort(piece) || mostMetres(piece) < touching || !s.Touches(piece.Bounds()) {
		return false
	}
	t := (from + to) / 2
	return s.Contains(pointAt(placeOn(e, t).position())) || s.holdsPieceOf(e, from, t) || s.holdsPieceOf(e, t, to)
}

// Step is the line between two positions of something that moves. It runs the short way round the globe.
func Step(from, to Point) Shape {
	e := edge{From: from.position(), To: to.position()}
	e.To.X = e.From.X + int64(int32(to.X-from.X))
	return Buffered(polygon.Segment(e), 0)
}

// AppendStepCover appends rectangles that hold Step's line, without making it.
func AppendStepCover(cover []Rect, from, to Point) []Rect {
	var s Shape
	x, dx := int64(from.X), int64(int32(to.X-from.X))
	s.span(min(x, x+dx), int64(min(from.Y, to.Y)), max(x, x+dx), int64(max(from.Y, to.Y)))
	return append(cover, s.cover[:s.pieces]...)
}
