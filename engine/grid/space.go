package grid

import "math"

// The bounds of a cell's size. Within them no distance overflows.
const (
	MinSize = 1e-9
	MaxSize = 1e12
)

// A Point is a position. In two dimensions its last coordinate is 0.
type Point [3]float64

// A Cell is floor(coordinate / size) on each axis.
type Cell struct{ X, Y, Z int32 }

// A Space is the settings of a grid.
type Space struct {
	Size float64
	Dim  int
}

func (s Space) valid() bool {
	return MinSize <= s.Size && s.Size <= MaxSize && (s.Dim == 2 || s.Dim == 3)
}

// Holds reports whether a coordinate is finite and the number of its cell fits in 32 bits.
func (s Space) Holds(coordinate float64) bool {
	cell := coordinate / s.Size
	return math.MinInt32 <= cell && cell < math.MaxInt32+1
}

func (s Space) holds(p *Point) bool { return s.Holds(p[0]) && s.Holds(p[1]) && s.Holds(p[2]) }

// CellOf returns the cell of a point that the space holds.
func (s Space) CellOf(p *Point) Cell {
	c := Cell{X: floor(p[0] / s.Size), Y: floor(p[1] / s.Size)}
	if s.Dim == 3 {
		c.Z = floor(p[2] / s.Size)
	}
	return c
}

// A cell is 1<<fineBits fine steps wide.
const fineBits = 16

// surelySameCell tells most moves inside a cell without a division. perUnit is the fine steps in a length of 1. The margin
// is far more than rounding and truncation can add within 32 bits of cells.
func surelySameCell(from, to, perUnit float64) bool {
	const margin = 4
	a, b := int64(from*perUnit), int64(to*perUnit)
	return (a-margin)>>fineBits == (b+margin)>>fineBits && (a+margin)>>fineBits == (b-margin)>>fineBits
}

// sameBits tells 0 from -0, which == does not.
func sameBits(a, b *Point) bool {
	bits := math.Float64bits
	return bits(a[0]) == bits(b[0]) && bits(a[1]) == bits(b[1]) && bits(a[2]) == bits(b[2])
}

// steps is the smallest ring around one cell that holds the other.
func steps(a, b Cell) uint32 {
	x, y, z := int64(a.X)-int64(b.X), int64(a.Y)-int64(b.Y), int64(a.Z)-int64(b.Z)
	return uint32(max(x, -x, y, -y, z, -z))
}

// floor is like math.Floor without its test of the processor, for a result that fits.
func floor(f float64) int32 {
	n := int32(f)
	return n - int32(oneIf(f < float64(n)))
}

// squaredDistance rounds each product, so that every processor gives the same result.
func squaredDistance(a, b *Point) float64 {
	x, y, z := a[0]-b[0], a[1]-b[1], a[2]-b[2]
	return float64(x*x) + float64(y*y) + float64(z*z)
}

// widen returns a length above any whose rounded distance could be this one.
func widen(distance float64) float64 { return distance*(1+1e-9) + 1e-150 }

// A box is the cells from low to high, both included.
type box struct{ low, high Cell }

func (b *box) holds(c Cell) bool {
	return b.low.X <= c.X && c.X <= b.high.X && b.low.Y <= c.Y && c.Y <= b.high.Y && b.low.Z <= c.Z && c.Z <= b.high.Z
}

func (b box) intersect(other box) box {
	return box{
		Cell{max(b.low.X, other.low.X), max(b.low.Y, other.low.Y), max(b.low.Z, other.low.Z)},
		Cell{min(b.high.X, other.high.X), min(b.high.Y, other.high.Y), min(b.high.Z, other.high.Z)},
	}
}

func (b box) union(other box) box {
	return box{
		Cell{min(b.low.X, other.low.X), min(b.low.Y, other.low.Y), min(b.low.Z, other.low.Z)},
		Cell{max(b.high.X, other.high.X), max(b.high.Y, other.high.Y), max(b.high.Z, other.high.Z)},
	}
}

// beyond returns the cells of b that are not in other, which is b moved by one step along one axis. At the end of the space
// there may be none.
func (b box) beyond(other box) (edge box, exists bool) {
	switch edge = b; {
	case b.low.X < other.low.X:
		edge.high.X = b.low.X
	case b.high.X > other.high.X:
		edge.low.X = b.high.X
	case b.low.Y < other.low.Y:
		edge.high.Y = b.low.Y
	case b.high.Y > other.high.Y:
		edge.low.Y = b.high.Y
	case b.low.Z < other.low.Z:
		edge.high.Z = b.low.Z
	case b.high.Z > other.high.Z:
		edge.low.Z = b.high.Z
	default:
		return edge, false
	}
	return edge, true
}

// ring returns the cells at most n steps from c.
func (s Space) ring(c Cell, n int64) box {
	n = min(n, math.MaxUint32)
	down := func(at int32) int32 { return int32(max(int64(at)-n, math.MinInt32)) }
	up := func(at int32) int32 { return int32(min(int64(at)+n, math.MaxInt32)) }
	if s.Dim == 2 {
		return box{Cell{down(c.X), down(c.Y), 0}, Cell{up(c.X), up(c.Y), 0}}
	}
	return box{Cell{down(c.X), down(c.Y), down(c.Z)}, Cell{up(c.X), up(c.Y), up(c.Z)}}
}

// around returns cells that hold every point within a distance of p.
func (s Space) around(p *Point, distance float64) box {
	distance = widen(distance)
	cell := func(at float64) int32 { return int32(min(max(math.Floor(at/s.Size), math.MinInt32), math.MaxInt32)) }
	b := box{Cell{cell(p[0] - distance), cell(p[1] - distance), 0}, Cell{cell(p[0] + distance), cell(p[1] + distance), 0}}
	if s.Dim == 3 {
		b.low.Z, b.high.Z = cell(p[2]-distance), cell(p[2]+distance)
	}
	return b
}
