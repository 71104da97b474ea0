package sphere

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/paulmach/orb"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

const (
	circleVertices = 64
	// A buffer is drawn with so many vertices round each end of an edge, and one along its sides for each such angle.
	capVertices = 8
	sideAngle   = 0.02
	maxAdded    = 16
)

// Drawing returns the shape on a flat map of degrees. Longitudes run on past 180 in place of a jump. Curves become
// polygons: a circle has 64 vertices, and a buffer is one rounded piece for each edge, which overlap.
func (s *Shape) Drawing() (areas orb.MultiPolygon, lines orb.MultiLineString, points orb.MultiPoint) {
	core, buffer := s.skeleton()
	polygons, paths := core.Paths()
	for _, rings := range polygons {
		var area orb.Polygon
		for _, ring := range rings {
			area = append(area, degreesOf(ring))
		}
		areas = append(areas, area)
	}
	if buffer > 0 {
		anyEdge(core, everywhere, func(e edge) bool {
			areas = append(areas, drawBuffer(e, buffer))
			return false
		})
		return areas, nil, nil
	}
	for _, path := range paths {
		if line := degreesOf(path); len(line) > 1 {
			lines = append(lines, line)
		} else {
			points = append(points, line[0])
		}
	}
	return areas, lines, points
}

// degreesOf halves each edge of more than 180 degrees, which a reader could take to run the other way round the globe.
func degreesOf(path []polygon.Position) []orb.Point {
	const scale = 1e8 // of Decimals
	points := make([]orb.Point, 0, len(path))
	for i, p := range path {
		lon, lat := pointAt(p).Decimals()
		next := orb.Point{float64(lon+p.X>>32*360*scale) / scale, float64(lat) / scale}
		if i > 0 {
			if last := points[len(points)-1]; math.Abs(next.Lon()-last.Lon()) > 180 {
				points = append(points, orb.Point{(last.Lon() + next.Lon()) / 2, (last.Lat() + next.Lat()) / 2})
			}
		}
		points = append(points, next)
	}
	return points
}

// drawBuffer goes anticlockwise round an edge.
func drawBuffer(e edge, metres float64) orb.Polygon {
	var ring []polygon.Position
	// trace adds a curve without its end. It adds more vertices near a pole, where the map stretches it.
	trace := func(pieces int, at func(t float64) place) {
		for i := range pieces {
			from, to := float64(i)/float64(pieces), float64(i+1)/float64(pieces)
			more := 1 + int(min(math.Abs(at(to).x-at(from).x)*radiansPerX/sideAngle, maxAdded))
			for j := range more {
				ring = append(ring, at(from+(to-from)*float64(j)/float64(more)).position())
			}
		}
	}
	perCap, perSide := capVertices, 1+int(mostMetres(e)/Radius/sideAngle)
	if e.From == e.To {
		perCap, perSide = circleVertices/2, 0
	}
	for half, side := range []edge{e, {From: e.To, To: e.From}} {
		trace(perSide, func(t float64) place { return placeOn(side, t).travel(bearingOn(side, t)+math.Pi/2, metres) })
		ahead := bearingOn(side, 1)
		if perSide == 0 {
			ahead = math.Pi * float64(half)
		}
		trace(perCap, func(t float64) place { return placeOn(side, 1).travel(ahead+math.Pi/2-math.Pi*t, metres) })
	}
	return closeRing(ring, isNear(polygon.Position{}, e, metres), isNear(polygon.Position{Y: steps - 1}, e, metres))
}

// closeRing unrolls an anticlockwise ring at the antimeridian, and closes it along any pole that it holds.
func closeRing(ring []polygon.Position, holdsSouth, holdsNorth bool) orb.Polygon {
	start := 0 // from the vertex that is nearest to the pole, the way there crosses no edge
	for i, p := range ring {
		if holdsNorth && p.Y > ring[start].Y || !holdsNorth && holdsSouth && p.Y < ring[start].Y {
			start = i
		}
	}
	ring = slices.Concat(ring[start:], ring[:start+1])
	for i := 1; i < len(ring); i++ {
		ring[i].X = ring[i-1].X + int64(int32(ring[i].X-ring[i-1].X))
	}
	shift := slices.MinFunc(ring, func(a, b polygon.Position) int { return cmp.Compare(a.X, b.X) }).X >> 32 << 32
	for i := range ring {
		ring[i].X -= shift // so that its western end is on the map
	}
	first, last := ring[0], ring[len(ring)-1]
	switch {
	case last.X > first.X:
		ring = append(ring, polygon.Position{X: last.X, Y: steps - 1}, polygon.Position{X: first.X, Y: steps - 1}, first)
	case last.X < first.X:
		ring = append(ring, polygon.Position{X: last.X}, polygon.Position{X: first.X}, first)
	case holdsSouth && holdsNorth: // the ring is round what the buffer leaves out
		hole := degreesOf(ring)
		west := orb.Ring(hole).Bound().Center().Lon() - 180
		return orb.Polygon{orb.Bound{Min: orb.Point{west, -90}, Max: orb.Point{west + 360, 90}}.ToRing(), hole}
	}
	return orb.Polygon{degreesOf(ring)}
}

// GeoJSON returns the Drawing as the simplest GeoJSON geometry that holds it.
func (s *Shape) GeoJSON() []byte {
	type geometry struct {
		Type        string       `json:"type"`
		Coordinates orb.Geometry `json:"coordinates,omitempty"`
		Geometries  []geometry   `json:"geometries,omitempty"`
	}
	areas, lines, points := s.Drawing()
	whole := geometry{Type: "GeometryCollection"}
	for _, part := range slices.Concat(simplest(areas, areas), simplest(lines, lines), simplest(points, points)) {
		whole.Geometries = append(whole.Geometries, geometry{Type: part.GeoJSONType(), Coordinates: part})
	}
	if len(whole.Geometries) == 1 {
		whole = whole.Geometries[0]
	}
	text, _ := json.Marshal(whole) // every number is finite
	return text
}

// simplest returns nothing, the only part, or the whole that has several.
func simplest[Part orb.Geometry](parts []Part, whole orb.Geometry) []orb.Geometry {
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return []orb.Geometry{parts[0]}
	}
	return []orb.Geometry{whole}
}
