// Package geoscore is the geometry of Redis's GEO commands: 52-bit scores, and the distances and areas that are
// measured from the centres of their cells. Its arithmetic rounds as Redis's does; conversions to float64 keep the
// compiler from fusing operations.
package geoscore

import (
	"math"

	"github.com/mmcloughlin/geohash"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// MaxLat is the greatest latitude that a score holds.
const MaxLat = 85.05112878

// cells is the number of columns and of rows. Longitude 180 and MaxLat each lie in one more, past the last.
const cells = 1 << 26

// A Point is a position in degrees.
type Point struct{ Lon, Lat float64 }

// InRange reports whether p has a score.
func (p Point) InRange() bool { return math.Abs(p.Lon) <= 180 && math.Abs(p.Lat) <= MaxLat }

// A Score interleaves the column of a cell, on the odd bits, with its row.
type Score uint64

// interleave is the geohash of the middle of a column and a row of the finest grid. The library's arithmetic is far more
// precise than half a step, so the result is exact.
func interleave(column, row uint32) Score {
	return Score(geohash.EncodeInt(latitudeOf(row), (float64(column)+0.5)*(2*gridStep)-180))
}

// squash gathers the even bits of x. The library decodes only to degrees, which takes over three times as long
// (BenchmarkDecode).
func squash(x uint64) uint32 {
	x &= 0x5555555555555555
	x = (x | x>>1) & 0x3333333333333333
	x = (x | x>>2) & 0x0F0F0F0F0F0F0F0F
	x = (x | x>>4) & 0x00FF00FF00FF00FF
	x = (x | x>>8) & 0x0000FFFF0000FFFF
	return uint32(x | x>>16)
}

func (s Score) cell() (column, row uint32) { return squash(uint64(s) >> 1), squash(uint64(s)) }

// step is the cell that holds a coordinate of -limit..limit.
func step(degrees, limit float64) uint32 { return uint32((degrees + limit) / (2 * limit) * cells) }

func middle(step uint32, limit float64) float64 {
	low := -limit + float64(float64(step)/cells*(2*limit))
	high := -limit + float64((float64(step)+1)/cells*(2*limit))
	return min((low+high)/2, limit)
}

// Score returns the score of a point that is in range.
func (p Point) Score() Score {
	column, row := step(p.Lon, 180), step(p.Lat, MaxLat)
	if column == cells {
		row = lastColumnRow(row)
	}
	return interleave(column, row)
}

// lastColumnRow drops a bit, because the scores of the last column have 54 and a double keeps 53.
func lastColumnRow(row uint32) uint32 { return row &^ 1 }

// Centre returns the middle of the score's cell.
func (s Score) Centre() Point { return centreOf(s.cell()) }

func centreOf(column, row uint32) Point { return Point{middle(column, 180), middle(row, MaxLat)} }

// AppendGeohash appends the standard geohash of the score's centre: ten characters and, as in Redis, a zero.
func (s Score) AppendGeohash(b []byte) []byte {
	p := s.Centre()
	return append(AppendBase32(b, uint64(interleave(step(p.Lon, 180), step(p.Lat, 90)))>>2, 10), '0')
}

// AppendBase32 appends the geohash whose characters are the low bits of hash, five for each. The library's
// ConvertIntToString always spells twelve into a new string, which is slower (BenchmarkBase32).
func AppendBase32(b []byte, hash uint64, characters int) []byte {
	const alphabet = "0123456789bcdefghjkmnpqrstuvwxyz"
	for shift := 5 * (characters - 1); shift >= 0; shift -= 5 {
		b = append(b, alphabet[hash>>shift&31])
	}
	return b
}

// Truncate reads any number as a score, as Redis on amd64 does.
func Truncate(f float64) Score {
	switch {
	case f >= 1<<64:
		return 0
	case f >= 0:
		return Score(f)
	}
	return Score(int64(max(f, math.MinInt64)))
}

// Valid reports whether f is the score of some point.
func Valid(f float64) bool {
	if f < 0 || f >= 1<<54 || f != math.Trunc(f) {
		return false
	}
	column, row := Score(f).cell()
	return column <= cells && row <= cells
}

// The geo index keeps positions on a finer grid, of 2^32 columns and rows, that reaches the poles.
const (
	gridStep = 180.0 / (1 << 32) // in degrees of latitude
	// The grid's last column stands for longitude 180, and its rows from topRow on for MaxLat.
	lastColumn = math.MaxUint32
	topRow     = (1 << 32) * (90_00000000 + 85_05112878) / 180_00000000
)

// FromGrid returns the score of a position of the geo index. Latitudes beyond MaxLat are clamped to it.
func FromGrid(x, y uint32) Score { return interleave(cellOfGrid(x, y)) }

// CentreOfGrid is FromGrid(x, y).Centre().
func CentreOfGrid(x, y uint32) Point { return centreOf(cellOfGrid(x, y)) }

func cellOfGrid(x, y uint32) (column, row uint32) {
	column, row = x>>6, cells
	if y < topRow {
		row = step(max(latitudeOf(y), -MaxLat), MaxLat)
	}
	if x == lastColumn {
		return cells, lastColumnRow(row)
	}
	return column, row
}

// Grid returns the position of the geo index at the centre of a valid score's cell. FromGrid reverses it.
func (s Score) Grid() (x, y uint32) { return s.Centre().Grid() }

// Grid returns the position of the geo index that holds p.
func (p Point) Grid() (x, y uint32) { return polygon.X(p.Lon), polygon.Y(p.Lat) }

// FineRow returns a grid row in 64ths of the scores' rows. It rises strictly with y, and goes on past the scores' range
// at both ends, so a position's score has the row FineRow/64 exactly if that is in 0..2^32-1.
func FineRow(y uint32) int64 {
	fine := int64(math.Floor((latitudeOf(y) + MaxLat) / (2 * MaxLat) * (1 << 32)))
	if y >= topRow {
		fine++
	}
	return fine
}

// GridRow reverses FineRow to within two rows. The result may lie off the grid.
func GridRow(fine int64) int64 {
	return int64(float64(fine)*(MaxLat/90) + (90-MaxLat)/gridStep)
}

// OfFine returns the score of a column and a fine row that are in range.
func OfFine(x, fineRow uint32) Score { return interleave(x>>6, fineRow>>6) }

func latitudeOf(y uint32) float64 { return float64((float64(y)+0.5)*gridStep) - 90 }
