package polygon

import (
	"cmp"
	"math"
	"math/bits"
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
	// A flat ring lies on a map that repeats the globe, and holds what it holds of any copy.
	flat ringKind = iota
	// A band is all longitudes between two latitudes. It has no edge at the antimeridian.
	band
	// The rest lie on the globe itself, where an overlap is a crossing like any other.
	rolled
	northCap
	southCap
	// A line is not closed, and has no inside. A point is a line whose two vertices are the same.
	line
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

// column is X for any longitude.
func column(lon float64) int64 {
	if math.Abs(lon) <= 180 {
		return int64(X(lon))
	}
	rest := math.Remainder(lon, 360)
	return int64(X(rest)) + int64(math.Round((lon-rest)/360))*turn
}

// path ends with the first vertex again.
func (d drawing) path(how reading) []point {
	path := make([]point, len(d)+1)
	var turns int64
	for i := range path {
		_, lat := d.at(i)
		path[i] = point{column(d[i%len(d)][0]) + turns*turn, int64(Y(lat))}
		if how == shortWay {
			turns += d.turnsAt(i)
		}
	}
	return path
}

func (d drawing) isOnAntimeridian() bool {
	return !slices.ContainsFunc(d, func(v [2]float64) bool { return math.Abs(v[0]) != 180 })
}

// isBand reports that a ring, as written, is a rectangle from -180 to 180.
func (d drawing) isBand() bool {
	if !d.isOnAntimeridian() {
		return false
	}
	jumps, s := d.jumps(), d.survey()
	along := func(j jump, lat float64) bool { return d[j][1] == lat && d[(j+1)%len(d)][1] == lat }
	return len(jumps) == 2 &&
		(along(jumps[0], s.south) && along(jumps[1], s.north) || along(jumps[0], s.north) && along(jumps[1], s.south))
}

// kind gives a ring that circles the globe the pole that it comes closer to, or the north on a tie.
func (d drawing) kind(how reading) ringKind {
	switch {
	case how == shortWay && d.isOnAntimeridian(), d.isBand():
		return band
	case how == asWritten:
		return flat
	}
	switch s := d.survey(); {
	case s.turns%2 == 0:
		return rolled
	case s.north >= -s.south:
		return northCap
	}
	return southCap
}

func newRing(vertices drawing, how reading) ring {
	kind := vertices.kind(how)
	if kind == band {
		s := vertices.survey()
		vertices, how = drawing{{-180, s.south}, {180, s.south}, {180, s.north}, {-180, s.north}}, asWritten
	}
	return ringOf(kind, vertices.path(how))
}

// ringOf indexes a path of at least two vertices.
func ringOf(kind ringKind, path []point) ring {
	r := ring{kind: kind, path: path}
	r.runs = newBoxTree((len(path)-2)/edgesPerLeaf+1, func(leaf int) box {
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
	whole := &r.runs[root]
	if r.kind == band {
		return locateInBand(p.y, whole.min.y, whole.max.y)
	}
	in, onEdge := r.kind == northCap, false
	for p.x = whole.min.x + wrap(p.x-whole.min.x); p.x <= whole.max.x; p.x += turn {
		odd, touched := r.castNorth(p)
		if odd && r.kind == flat {
			return inside
		}
		in, onEdge = in != odd, onEdge || touched
	}
	switch {
	case onEdge:
		return boundary
	case in:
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
		node = skip(node)
		if node == root {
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
	if a.x > b.x {
		a, b = b, a
	}
	return -orientation(a, b, p)
}

// orientation is 1 if p is to the left of the line from a to b, -1 if to the right, and 0 if on it.
func orientation(a, b, p point) int {
	leftHigh, leftLow := multiply(b.x-a.x, p.y-a.y)
	rightHigh, rightLow := multiply(b.y-a.y, p.x-a.x)
	if leftHigh != rightHigh {
		return cmp.Compare(leftHigh, rightHigh)
	}
	return cmp.Compare(leftLow, rightLow)
}

// multiply returns a signed product of 128 bits.
func multiply(a, b int64) (high int64, low uint64) {
	unsigned, low := bits.Mul64(uint64(a), uint64(b))
	return int64(unsigned) - a>>63&b - b>>63&a, low
}

// wrap brings a column into 0..turn-1.
func wrap(x int64) int64 {
	x %= turn
	if x < 0 {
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
	if width := b.max.x - b.min.x; width < turn {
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
