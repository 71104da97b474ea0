package polygon

import "math"

// maxLoop is the most vertices of a Loop. Up to here, reading every edge costs about what an index would.
const maxLoop = 128

// A Vertex is a cell of the grid.
type Vertex struct{ X, Y uint32 }

func (v Vertex) point() point { return point{int64(v.X), int64(v.Y)} }

// A Loop is the commonest polygon in the least memory: one small ring that keeps clear of the antimeridian and spans
// less than half of the globe. It ends with its first vertex again, and has no index.
type Loop []Vertex

// Valid reports whether untrusted vertices are a Loop.
func (l Loop) Valid() bool {
	if len(l) < 4 || len(l) > maxLoop+1 || l[0] != l[len(l)-1] {
		return false
	}
	b := l.Bounds()
	return b.MinX > 0 && b.MaxX < turn && b.MaxX-b.MinX < turn/2-1
}

// Geometry returns the loop as one.
func (l Loop) Geometry() Geometry { return Geometry{loop: l} }

// Loop returns the geometry as a Loop, or nil if it cannot be one.
func (g Geometry) Loop() Loop {
	if g.loop != nil {
		return g.loop
	}
	areas := g.indexed.areas.items
	if g.HasLines() || len(areas) != 1 || len(areas[0].holes.items) > 0 || areas[0].outer.kind != flat {
		return nil
	}
	outer := &areas[0].outer
	if b := outer.runs[root]; b.min.x < 0 || b.max.x > turn || len(outer.path) > maxLoop+1 {
		return nil
	}
	l := make(Loop, len(outer.path))
	for i, p := range outer.path {
		l[i] = Vertex{uint32(p.x), uint32(p.y)}
	}
	if !l.Valid() {
		return nil
	}
	return l
}

// Indexed returns the geometry with an index, which pays if very many positions are to be tested.
func (g Geometry) Indexed() Geometry {
	if g.loop == nil {
		return g
	}
	ring := make([]Position, len(g.loop))
	for i, v := range g.loop {
		ring[i] = Position{int64(v.X), int64(v.Y)}
	}
	return Areas(ring)
}

// Bounds returns the least rectangle that holds the loop.
func (l Loop) Bounds() Rect {
	r := Rect{MinX: math.MaxUint32, MinY: math.MaxUint32}
	for _, v := range l {
		r = Rect{min(r.MinX, v.X), min(r.MinY, v.Y), max(r.MaxX, v.X), max(r.MaxY, v.Y)}
	}
	return r
}

// Contains decides as Polygon.Contains does, by counting the edges due north.
func (l Loop) Contains(x, y uint32) bool {
	p, odd := point{int64(x), int64(y)}, false
	before := int64(l[0].X) - p.x
	for i := 1; i < len(l); i++ {
		after := int64(l[i].X) - p.x
		// The edge spans the column if its ends are on opposite sides of it, or one is on it.
		if before^after < 0 || before == 0 || after == 0 {
			from, to := l[i-1].point(), l[i].point()
			side := compareEdge(from, to, p)
			if side == 0 {
				return true
			}
			odd = odd != (side > 0 && straddles(from, to, p.x))
		}
		before = after
	}
	return odd
}

func (l Loop) relate(r Rect) Relation {
	b := boxOf(r)
	for i, to := range l[1:] {
		if b.meetsEdge(l[i].point(), to.point()) {
			return Crossing
		}
	}
	if l.Contains(r.MinX, r.MinY) {
		return Inside
	}
	return Outside
}
