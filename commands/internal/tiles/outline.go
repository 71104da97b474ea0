package tiles

import (
	"math"
	"slices"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/clip"
	"github.com/paulmach/orb/planar"
	"github.com/paulmach/orb/simplify"

	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// margin is how far a shape is drawn beyond a tile, as a share of its side, so that the cut is not seen.
	margin = 1.0 / 64
	// tolerance is how far an outline may stray.
	tolerance = pixel / 2
)

// outline returns what the tile shows of a shape, in its units: one geometry each for areas, lines and points.
//
// Edges are straight in degrees, so the shape is clipped in degrees, and its edges are bent as they are projected.
func (t tile) outline(shape *sphere.Shape) (geometries []orb.Geometry) {
	var (
		areas  orb.MultiPolygon
		lines  orb.MultiLineString
		points orb.MultiPoint
	)
	window := t.Bound(margin)
	wholeAreas, wholeLines, wholePoints := shape.Drawing()
	for _, area := range wholeAreas {
		for _, copied := range copiesIn(window, area) {
			if drawn := t.drawArea(clip.Polygon(window, copied)); drawn != nil {
				areas = append(areas, drawn)
			}
		}
	}
	for _, line := range wholeLines {
		for _, copied := range copiesIn(window, orb.Polygon{orb.Ring(line)}) {
			for _, piece := range clip.LineString(window, orb.LineString(copied[0])) {
				if drawn := t.drawLine(piece); len(drawn) > 1 {
					lines = append(lines, drawn)
				}
			}
		}
	}
	for _, p := range wholePoints {
		if at := sphere.At(math.Remainder(p.Lon(), 360), p.Lat()); sphere.Holds(t.picture().Area, at) {
			points = append(points, t.place(at))
		}
	}
	if areas != nil {
		geometries = append(geometries, areas)
	}
	if lines != nil {
		geometries = append(geometries, lines)
	}
	if points != nil {
		geometries = append(geometries, points)
	}
	return geometries
}

// copiesIn returns a copy of the rings for each time round the globe that they meet the window. Their longitudes may run
// on past 180.
func copiesIn(window orb.Bound, rings orb.Polygon) (copies []orb.Polygon) {
	b := rings.Bound()
	if b.Bottom() > window.Top() || b.Top() < window.Bottom() {
		return nil
	}
	for shift := 360 * math.Ceil((window.Left()-b.Right())/360); b.Left()+shift <= window.Right(); shift += 360 {
		copied := rings.Clone()
		for _, ring := range copied {
			for i := range ring {
				ring[i][0] += shift
			}
		}
		copies = append(copies, copied)
	}
	return copies
}

// drawArea drops rings that have shrunk to nothing, and winds the others as the format asks.
func (t tile) drawArea(area orb.Polygon) (drawn orb.Polygon) {
	for i, ring := range area {
		projected := orb.Ring(t.drawLine(orb.LineString(ring)))
		switch {
		case len(projected) >= 4 && planar.Area(projected) != 0:
			if isOuter := i == 0; isOuter != (projected.Orientation() == orb.CCW) {
				projected.Reverse()
			}
			drawn = append(drawn, projected)
		case i == 0:
			return nil
		}
	}
	return drawn
}

func (t tile) drawLine(line orb.LineString) orb.LineString {
	if len(line) == 0 {
		return nil
	}
	drawn := orb.LineString{t.project(line[0])}
	for i := 1; i < len(line); i++ {
		drawn = t.appendEdge(drawn, line[i-1], line[i])
	}
	// A small shape keeps more of its detail, or it would vanish.
	size := planar.Distance(drawn.Bound().Min, drawn.Bound().Max)
	drawn = simplify.DouglasPeucker(min(tolerance, size/16)).LineString(drawn)
	for i, p := range drawn {
		drawn[i] = orb.Point{math.Round(p.X()), math.Round(p.Y())}
	}
	return slices.Compact(drawn)
}

// appendEdge adds an edge whose start has been drawn, in pieces, since a slanted one curves on the map.
func (t tile) appendEdge(drawn orb.LineString, from, to orb.Point) orb.LineString {
	const straight = 16 * pixel // a piece that rises no more is straight within the tolerance, even at zoom 0
	start, end := drawn[len(drawn)-1], t.project(to)
	if math.Abs(end.Y()-start.Y()) > straight && from.Lon() != to.Lon() {
		middle := orb.Point{(from.Lon() + to.Lon()) / 2, (from.Lat() + to.Lat()) / 2}
		return t.appendEdge(t.appendEdge(drawn, from, middle), middle, to)
	}
	return append(drawn, end)
}
