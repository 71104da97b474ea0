package polygon

import (
	"cmp"
	"math"
	"slices"
)

const (
	// turn is the width of the globe. It is one less than the number of columns
	// because the last column, which holds longitude 180, is the first again.
	turn    = math.MaxUint32
	lastRow = math.MaxUint32

	edgesPerLeaf = 8
)

type location uint8

const (
	outside location = iota
	boundary
	inside
)

type ringKind uint8

const (
	plain ringKind = iota
	band
	northCap
	southCap
)

// ring is a closed path, unrolled so that no edge jumps at the antimeridian. If
// it circles the globe, it ends whole turns away from where it starts.
//
// A position is located by counting the edges due north of it. A run of edges
// wholly to the north crosses that ray an odd number of times exactly when its
// ends lie on opposite sides, so only runs whose boxes hold the position are
// opened. Lists of edges by column would cost quadratic memory on long edges.
type ring struct {
	kind ringKind
	path []point
	runs boxTree // leaf i bounds edgesPerLeaf edges from path[i*edgesPerLeaf]
}

func newRing(vertices [][2]float64) ring {
	r := ring{path: make([]point, len(vertices)+1)}
	var turns int64
	previous := vertices[0]
	south, north := previous[1], previous[1]
	for i := range r.path {
		v := vertices[i%len(vertices)]
		if span := v[0] - previous[0]; span > 180 {
			turns--
		} else if span < -180 {
			turns++
		}
		r.path[i] = point{int64(X(v[0])) + turns*turn, int64(Y(v[1]))}
		previous, south, north = v, min(south, v[1]), max(north, v[1])
	}
	switch {
	case !slices.ContainsFunc(vertices, func(v [2]float64) bool { return math.Abs(v[0]) != 180 }):
		r.kind = band
	case turns%2 != 0 && north >= -south:
		r.kind = northCap
	case turns%2 != 0:
		r.kind = southCap
	}
	r.runs = newBoxTree((len(vertices)+edgesPerLeaf-1)/edgesPerLeaf, func(leaf int) box {
		b := emptyBox()
		for _, p := range r.run(leaf, leaf+1) {
			b.add(box{p, p})
		}
		return b
	})
	return r
}

// run returns the vertices under a half-open range of leaves.
func (r *ring) run(from, to int) []point {
	return r.path[from*edgesPerLeaf : min(to*edgesPerLeaf+1, len(r.path))]
}

// locate places p, whose column is in 0..turn-1.
func (r *ring) locate(p point) location {
	all := &r.runs[root]
	if r.kind == band {
		return locateInBand(p.y, all.min.y, all.max.y)
	}
	in := r.kind == northCap
	for p.x = all.min.x + wrap(p.x-all.min.x); p.x <= all.max.x; p.x += turn {
		odd, touched := r.castNorth(p)
		if touched {
			return boundary
		}
		in = in != odd
	}
	if in {
		return inside
	}
	return outside
}

func locateInBand(y, south, north int64) location {
	switch {
	case y < south || y > north:
		return outside
	case y == south || y == north:
		return boundary
	}
	return inside
}

// castNorth reports whether an odd number of edges pass north of p, or that one
// passes through it. An edge owns its western end and not its eastern one.
func (r *ring) castNorth(p point) (odd, touched bool) {
	for node := root; ; {
		switch b := &r.runs[node]; {
		case !b.spans(p.x) || b.max.y < p.y:
		case b.min.y > p.y:
			run := r.run(r.runs.leaves(node))
			odd = odd != straddles(run[0], run[len(run)-1], p.x)
		case !r.runs.isLeaf(node):
			node *= 2
			continue
		default:
			run := r.run(r.runs.leaves(node))
			for i, to := range run[1:] {
				from := run[i]
				if p.x < min(from.x, to.x) || p.x > max(from.x, to.x) {
					continue
				}
				side := compareEdge(from, to, p)
				if side == 0 {
					return false, true
				}
				odd = odd != (side > 0 && straddles(from, to, p.x))
			}
		}
		if node = skip(node); node == root {
			return odd, false
		}
	}
}

func straddles(a, b point, x int64) bool { return (a.x <= x) != (b.x <= x) }

// compareEdge is positive if an edge that spans p's column passes north of p,
// negative if south, and zero if through it.
func compareEdge(a, b, p point) int {
	if p.y < min(a.y, b.y) {
		return 1
	}
	if p.y > max(a.y, b.y) {
		return -1
	}
	if a.y > b.y {
		a, b = b, a
	}
	// Both heights are measured from the southern end, so no factor is negative,
	// and none exceeds 32 bits.
	return cmp.Compare(uint64(b.y-a.y)*distance(a.x, p.x), uint64(p.y-a.y)*distance(a.x, b.x))
}

func distance(a, b int64) uint64 { return uint64(max(a-b, b-a)) }

// wrap brings a column into 0..turn-1.
func wrap(x int64) int64 {
	if x %= turn; x < 0 {
		x += turn
	}
	return x
}

// extent bounds the ring's inside. The western edge is on the grid; the eastern
// one reaches turn or more if the ring meets the antimeridian from the west.
func (r *ring) extent() box {
	b := r.runs[root]
	switch r.kind {
	case northCap:
		b.max.y = lastRow
	case southCap:
		b.min.y = 0
	}
	if width := b.max.x - b.min.x; r.kind == plain && width < turn {
		b.min.x = wrap(b.min.x)
		b.max.x = b.min.x + width
	} else {
		b.min.x, b.max.x = 0, turn
	}
	return b
}

// cover returns one box on the grid that holds the ring's inside.
func (r *ring) cover() box {
	b := r.extent()
	if b.max.x >= turn {
		b.min.x, b.max.x = 0, turn
	}
	return b
}

// appendBounds adds rectangles that cover the ring's inside. The antimeridian
// is covered in both of its columns.
func (r *ring) appendBounds(rects []Rect) []Rect {
	b := r.extent()
	columns := func(west, east int64) Rect { return Rect{uint32(west), uint32(b.min.y), uint32(east), uint32(b.max.y)} }
	rects = append(rects, columns(b.min.x, min(b.max.x, turn)))
	if b.max.x >= turn {
		rects = append(rects, columns(0, b.max.x-turn))
	}
	if b.min.x == 0 {
		rects = append(rects, columns(turn, turn))
	}
	return rects
}
