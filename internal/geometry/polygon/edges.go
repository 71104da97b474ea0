package polygon

// columns is the width of the globe between Positions.
const columns = 1 << 32

// A Position is a cell on a map that repeats the grid to the east and west. The low 32 bits of X are its column.
type Position struct{ X, Y int64 }

// position undoes the overlap of one column that there is between a point's copies of the globe.
func (p point) position() Position {
	switch {
	case p.x < 0:
		p.x += (p.x - turn + 1) / turn
	case p.x > turn:
		p.x += (p.x - 1) / turn
	}
	return Position{p.x, p.y}
}

func (p Position) point() point { return point{p.X - p.X>>32, p.Y} }

// An Edge is straight on that map.
type Edge struct {
	From, To Position
	// Index is the edge's place in its ring or line.
	Index int
}

// Bounds returns a rectangle that holds the edge.
func (e Edge) Bounds() Rect {
	return rectOf(min(e.From.X, e.To.X), min(e.From.Y, e.To.Y), max(e.From.X, e.To.X), max(e.From.Y, e.To.Y))
}

// rectOf takes the columns of Positions. A rectangle that would wrap gets the globe's whole width.
func rectOf(west, south, east, north int64) Rect {
	if west>>32 != east>>32 {
		west, east = 0, columns-1
	}
	return Rect{uint32(west), uint32(south), uint32(east), uint32(north)}
}

func boxOf(r Rect) box {
	return box{point{int64(r.MinX), int64(r.MinY)}, point{int64(r.MaxX), int64(r.MaxY)}}
}

func (e Edge) ends() (from, to point) { return point{e.From.X, e.From.Y}, point{e.To.X, e.To.Y} }

// anyCopy reports whether test accepts a shift, by whole globes, that brings the columns from west to east over the edge.
func (e Edge) anyCopy(west, east int64, test func(shift int64) bool) bool {
	least, most := min(e.From.X, e.To.X), max(e.From.X, e.To.X)
	for shift := (least - east + columns - 1) &^ (columns - 1); west+shift <= most; shift += columns {
		if test(shift) {
			return true
		}
	}
	return false
}

// Meets reports exactly whether two edges have a point of the globe in common.
func (e Edge) Meets(other Edge) bool {
	a, b := e.ends()
	c, d := other.ends()
	if max(a.y, b.y) < min(c.y, d.y) || max(c.y, d.y) < min(a.y, b.y) {
		return false
	}
	return e.anyCopy(min(c.x, d.x), max(c.x, d.x), func(shift int64) bool {
		c, d := point{c.x + shift, c.y}, point{d.x + shift, d.y}
		return orientation(a, b, c)*orientation(a, b, d) <= 0 && orientation(c, d, a)*orientation(c, d, b) <= 0
	})
}

// MeetsBox reports exactly whether the edge has a point of the globe in common with the rectangle between two corners.
func (e Edge) MeetsBox(southWest, northEast Position) bool {
	from, to := e.ends()
	if max(from.y, to.y) < southWest.Y || min(from.y, to.y) > northEast.Y {
		return false
	}
	return e.anyCopy(southWest.X, northEast.X, func(shift int64) bool {
		b := box{point{southWest.X + shift, southWest.Y}, point{northEast.X + shift, northEast.Y}}
		return b.meetsEdge(from, to)
	})
}

// SearchEdges visits the edges of every ring and line, the most promising first. It skips the edges in a rectangle
// whose rank is above the limit. Each visit returns the limit from then on, and a negative one ends the search, since no
// rank is negative. It returns the last limit, and does not allocate.
func (g Geometry) SearchEdges(limit float64, rank func(Rect) float64, visit func(Edge) float64) float64 {
	for i := 1; i < len(g.loop) && limit >= 0; i++ {
		from, to := g.loop[i-1], g.loop[i]
		limit = visit(Edge{Position{int64(from.X), int64(from.Y)}, Position{int64(to.X), int64(to.Y)}, i - 1})
	}
	if g.loop != nil {
		return limit
	}
	areas, lines := &g.indexed.areas, &g.indexed.lines
	limit = areas.tree.search(limit, rank, func(i int, limit float64) float64 {
		a := &areas.items[i]
		limit = a.outer.searchEdges(limit, rank, visit)
		return a.holes.tree.search(limit, rank, func(i int, limit float64) float64 {
			return a.holes.items[i].searchEdges(limit, rank, visit)
		})
	})
	return lines.tree.search(limit, rank, func(i int, limit float64) float64 {
		return lines.items[i].searchEdges(limit, rank, visit)
	})
}

func (r *ring) searchEdges(limit float64, rank func(Rect) float64, visit func(Edge) float64) float64 {
	return r.runs.search(limit, rank, func(leaf int, limit float64) float64 {
		run := r.run(leaf, leaf+1)
		for i := 1; i < len(run) && limit >= 0; i++ {
			if r.kind != band || run[i-1].x != run[i].x { // a band has no edge at the antimeridian
				limit = visit(Edge{run[i-1].position(), run[i].position(), leaf*edgesPerLeaf + i - 1})
			}
		}
		return limit
	})
}

// search visits the leaves whose ranks are within the limit, depth first and the better child first.
func (t boxTree) search(limit float64, rank func(Rect) float64, visit func(leaf int, limit float64) float64) float64 {
	type ranked struct {
		node int
		rank float64
	}
	if len(t) == 0 {
		return limit
	}
	var buf [34]ranked
	for stack := append(buf[:0], ranked{node: root}); len(stack) > 0; {
		top := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if top.rank > limit {
			continue
		}
		if t.isLeaf(top.node) {
			limit = visit(top.node-len(t)/2, limit)
			continue
		}
		first := ranked{2 * top.node, rank(t[2*top.node].rect())}
		if b := &t[first.node+1]; b.min.x <= b.max.x { // only a second child can be empty
			second := ranked{first.node + 1, rank(b.rect())}
			if second.rank < first.rank {
				first, second = second, first
			}
			stack = append(stack, second)
		}
		stack = append(stack, first)
	}
	return limit
}

func (b *box) rect() Rect {
	return rectOf(b.min.position().X, b.min.y, b.max.position().X, b.max.y)
}
