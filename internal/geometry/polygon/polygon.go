// Package polygon decides exactly whether a position lies in a polygon on the
// globe, and indexes the edges of polygons and lines for package sphere, which
// measures them.
//
// Positions and vertices are steps of a 2^32 by 2^32 grid, and every test is
// made in integers. Edges are straight in degrees, and the first and last
// columns of the grid are one meridian. A ring is read as a flat map shows it,
// unless it is plainly drawn across the antimeridian; antimeridian.go has that
// rule. Winding does not matter, a ring that crosses itself follows the even-odd
// rule, and every boundary is inside, a hole's too.
package polygon

import (
	"cmp"
	"math"
	"slices"
)

// maxBounds caps the number of rectangles that a search must visit.
const maxBounds = 8

// X returns the grid column of a longitude in -180..180.
func X(lon float64) uint32 { return step((lon + 180) / 360) }

// Y returns the grid row of a latitude in -90..90.
func Y(lat float64) uint32 { return step((lat + 90) / 180) }

func step(fraction float64) uint32 { return uint32(min(fraction*(1<<32), math.MaxUint32)) }

// Rect is a rectangle of grid steps. It includes its edges and never wraps.
type Rect struct{ MinX, MinY, MaxX, MaxY uint32 }

// Polygon is a union of areas with holes. It is immutable, so it needs no lock,
// and its memory is linear in its vertices.
type Polygon struct {
	areas  index[area]
	lines  index[ring] // only in a Geometry
	bounds []Rect
}

type area struct {
	outer ring
	holes index[ring]
}

// New prepares the polygon inside one ring of (longitude, latitude) vertices.
// A last vertex that repeats the first is optional and is not counted.
func New(vertices [][2]float64, maxVertices int) (*Polygon, error) {
	b := builder{limit: maxVertices}
	if len(vertices) == 0 {
		return nil, b.check(nil)
	}
	if err := b.area([]drawing{vertices}, false); err != nil {
		return nil, err
	}
	return b.polygon(), nil
}

// Contains reports whether a position is inside or on a boundary. It does not
// allocate. Its cost is the logarithm of the number of vertices, plus the edges
// whose own bounding boxes hold the position.
func (p *Polygon) Contains(x, y uint32) bool {
	at := point{int64(x) % turn, int64(y)}
	return p.areas.anyAt(at, func(a *area) bool {
		return a.outer.locate(at) != outside &&
			!a.holes.anyAt(at, func(hole *ring) bool { return hole.locate(at) == inside })
	})
}

// Bounds returns a few disjoint rectangles, west to east, that cover the
// polygon. The caller must not change them.
func (p *Polygon) Bounds() []Rect { return p.bounds }

// mergeColumns joins rectangles that share a column, and then those with the
// narrowest gaps between them, until at most maxBounds are left.
func mergeColumns(rects []Rect) []Rect {
	slices.SortFunc(rects, func(a, b Rect) int { return cmp.Compare(a.MinX, b.MinX) })
	rects = mergeWithin(rects, 0)
	if len(rects) > maxBounds {
		gaps := make([]int64, len(rects)-1)
		for i := range gaps {
			gaps[i] = int64(rects[i+1].MinX) - int64(rects[i].MaxX)
		}
		slices.Sort(gaps)
		rects = mergeWithin(rects, gaps[len(gaps)-maxBounds])
	}
	return rects
}

func mergeWithin(sorted []Rect, gap int64) []Rect {
	merged := []Rect{sorted[0]}
	for _, r := range sorted[1:] {
		last := &merged[len(merged)-1]
		if int64(r.MinX)-int64(last.MaxX) > gap {
			merged = append(merged, r)
			continue
		}
		*last = Rect{last.MinX, min(last.MinY, r.MinY), max(last.MaxX, r.MaxX), max(last.MaxY, r.MaxY)}
	}
	return merged
}
