package quadtree

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// coords is a position in the tree's own coordinates, which are those of Redis's scores with six more bits on each
// axis. So the members of scoredSquare lie in the tree in order of score. The polar caps and longitude 180, whose
// scores are irregular, fall outside that square. No two positions have the same coords.
type coords struct{ x, y uint64 }

const (
	treeBits   = 34
	scoredBits = 32
	// scoreCellBits is the size of a square whose members have one score.
	scoreCellBits = 6
)

func coordsOf(p sphere.Point) coords {
	x := uint64(p.X)
	return coords{x + (x+1)>>scoredBits, uint64(geoscore.FineRow(p.Y) + 1<<scoredBits)}
}

// A square is a node's part of the tree's coordinates.
type square struct {
	corner coords
	bits   uint8 // the side is 1<<bits
}

func wholeTree() square    { return square{bits: treeBits} }
func scoredSquare() square { return square{coords{0, 1 << scoredBits}, scoredBits} }

// rectMargin is the most steps by which a square's rect reaches beyond it.
const rectMargin = 5

// rect returns a rectangle that holds every position in the square.
func (sq square) rect() sphere.Rect {
	last, south := int64(1)<<(sq.bits&63)-1, int64(sq.corner.y)-1<<scoredBits
	return sphere.Rect{
		MinX: onGrid(int64(sq.corner.x)), MaxX: onGrid(int64(sq.corner.x) + last),
		MinY: onGrid(geoscore.GridRow(south) - 2), MaxY: onGrid(geoscore.GridRow(south+last) + 2),
	}
}

func onGrid(step int64) uint32 { return uint32(min(max(step, 0), math.MaxUint32)) }

func (sq square) holds(at coords) bool {
	return ((at.x^sq.corner.x)|(at.y^sq.corner.y))>>(sq.bits&63) == 0
}

// quadrant numbers the quarters of a square of that many bits in the order of their scores.
func quadrant(at coords, bits uint8) uint32 {
	shift := (bits - 1) & 63
	return uint32((at.x>>shift&1)<<1 | at.y>>shift&1)
}

func (sq square) child(i uint32) square {
	shift := (sq.bits - 1) & 63
	return square{coords{sq.corner.x | uint64(i>>1)<<shift, sq.corner.y | uint64(i&1)<<shift}, sq.bits - 1}
}

// order ranks squares that are no smaller than a region as a walk of the tree meets them.
func (sq square) order() uint64 {
	return sphere.Point{X: uint32(sq.corner.x >> minRegionBits), Y: uint32(sq.corner.y >> minRegionBits)}.Hash()
}

// scores returns the first score of a square within scoredSquare, and the one after its last.
func (sq square) scores() (from, to geoscore.Score) {
	from = geoscore.OfFine(uint32(sq.corner.x), uint32(sq.corner.y))
	return from, from + 1<<(2*(max(sq.bits, scoreCellBits)-scoreCellBits))
}
