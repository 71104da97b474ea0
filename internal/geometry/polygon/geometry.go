package polygon

import "slices"

// A Geometry is a union of polygons, lines and points. It is a small immutable value, which holds either an index of
// its edges or one Loop.
type Geometry struct {
	loop    Loop
	indexed *Polygon
}

// Geometry returns the polygon as one.
func (p *Polygon) Geometry() Geometry { return Geometry{indexed: p} }

// Areas returns the union of rings that need no reading: they are closed, and straight on a map that repeats the globe.
func Areas(rings ...[]Position) Geometry {
	var b builder
	for _, positions := range rings {
		path := make([]point, len(positions))
		for i, p := range positions {
			path[i] = p.point()
		}
		b.areas = append(b.areas, area{outer: ringOf(flat, path)})
	}
	return Geometry{indexed: b.polygon()}
}

// Segment returns the line that is one edge.
func Segment(e Edge) Geometry {
	b := builder{lines: []ring{ringOf(line, []point{e.From.point(), e.To.point()})}}
	return Geometry{indexed: b.polygon()}
}

// HasAreas reports whether there is any polygon.
func (g Geometry) HasAreas() bool { return g.loop != nil || len(g.indexed.areas.items) > 0 }

// HasLines reports whether there is any line or point.
func (g Geometry) HasLines() bool { return g.loop == nil && len(g.indexed.lines.items) > 0 }

// IsOneLine reports that the geometry is a single line or point.
func (g Geometry) IsOneLine() bool { return !g.HasAreas() && len(g.indexed.lines.items) == 1 }

// Contains reports whether a position is in one of the polygons, or on its boundary.
func (g Geometry) Contains(x, y uint32) bool {
	if g.loop != nil {
		return g.loop.Contains(x, y)
	}
	return g.indexed.Contains(x, y)
}

// Relate places a rectangle among the polygons.
func (g Geometry) Relate(r Rect) Relation {
	if g.loop != nil {
		return g.loop.relate(r)
	}
	return g.indexed.Relate(r)
}

// Bounds is that of Polygon, with the lines and points. It is nil for a Loop, which has its own.
func (g Geometry) Bounds() []Rect {
	if g.loop != nil {
		return nil
	}
	return g.indexed.bounds
}

// Size estimates the bytes held.
func (g Geometry) Size() int {
	if g.loop != nil {
		return 8 * cap(g.loop)
	}
	const perRing, perVertex, perBox = 200, 16, 32
	size := 128
	add := func(r *ring) { size += perRing + perVertex*cap(r.path) + perBox*len(r.runs) }
	for _, a := range g.indexed.areas.items {
		add(&a.outer)
		for i := range a.holes.items {
			add(&a.holes.items[i])
		}
	}
	for i := range g.indexed.lines.items {
		add(&g.indexed.lines.items[i])
	}
	return size
}

// Paths returns the geometry on a flat map, for drawing: each polygon as its outer ring and its holes, and each line.
// Rings are closed, and a point is a line of one position. Each part's western end is on the grid.
func (g Geometry) Paths() (polygons [][][]Position, lines [][]Position) {
	p := g.Indexed().indexed
	for _, a := range p.areas.items {
		rings := [][]Position{a.outer.positions(0)}
		for _, hole := range a.holes.items {
			rings = append(rings, hole.positions(wrap(a.outer.runs[root].min.x)))
		}
		polygons = append(polygons, rings)
	}
	for _, l := range p.lines.items {
		lines = append(lines, slices.Compact(l.positions(0)))
	}
	return polygons, lines
}

// positions returns the path on the first copy of the globe where it begins at or east of a column.
func (r *ring) positions(west int64) []Position {
	least := r.runs[root].min.x
	shift := west + wrap(least-west) - least
	list := make([]Position, len(r.path), len(r.path)+3)
	for i, p := range r.path {
		list[i] = point{p.x + shift, p.y}.position()
	}
	first, last := list[0], list[len(list)-1]
	if r.kind == line || first == last {
		return list
	}
	var pole int64
	if r.kind == northCap {
		pole = lastRow
	}
	return append(list, Position{last.X, pole}, Position{first.X, pole}, first)
}
