// Package sphere holds the geometry of the globe: quantised positions, distances, and the shapes that queries and
// fences share.
package sphere

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

const (
	steps = 1 << 32
	// MaxPrecision is the length of the longest geohash.
	MaxPrecision = 12
)

// A Point is one cell of a 2^32 by 2^32 grid of longitude and latitude: a 64-bit geohash with its bits unshuffled.
// It is measured from its centre.
type Point struct{ X, Y uint32 }

// At returns the point that holds a longitude in -180..180 and a latitude in -90..90.
func At(lon, lat float64) Point { return Point{polygon.X(lon), polygon.Y(lat)} }

// Unpack undoes Pack.
func Unpack(bits uint64) Point { return Point{uint32(bits >> 32), uint32(bits)} }

// Pack returns X in the high half and Y in the low one.
func (p Point) Pack() uint64 { return uint64(p.X)<<32 | uint64(p.Y) }

// Centre returns the middle of the point's cell, in degrees.
func (p Point) Centre() (lon, lat float64) {
	return (float64(p.X)+0.5)*(360.0/steps) - 180, (float64(p.Y)+0.5)*(180.0/steps) - 90
}

// DecimalPlaces is the most that a coordinate needs: eight decimals are finer than a step.
const DecimalPlaces = 8

// Decimals returns the shortest decimals in the point's cell, in degrees times ten to the power of DecimalPlaces.
func (p Point) Decimals() (lon, lat int64) {
	// Seven decimals are coarser than a step, so a cell holds at most one such number, which is the nearest to its
	// centre. Any shorter number is among them.
	east, north := p.Centre()
	lon, lat = nearest(east*1e7), nearest(north*1e7)
	if polygon.X(float64(lon)/1e7) == p.X {
		lon *= 10
	} else {
		lon = nearest(east * 1e8)
	}
	if polygon.Y(float64(lat)/1e7) == p.Y {
		lat *= 10
	} else {
		lat = nearest(north * 1e8)
	}
	return lon, lat
}

func nearest(f float64) int64 { return int64(math.Floor(f + 0.5)) }

// Degrees returns the numbers that Decimals read back as.
func (p Point) Degrees() (lon, lat float64) {
	east, north := p.Decimals()
	return float64(east) / 1e8, float64(north) / 1e8
}

// Snapped returns the centre of the point's geohash cell, of 1 to MaxPrecision characters.
func (p Point) Snapped(precision int) Point {
	width, height := uint32(1)<<(32-(5*precision+1)/2), uint32(1)<<(32-5*precision/2)
	return Point{p.X&^(width-1) + width/2, p.Y&^(height-1) + height/2}
}

// Hash returns the standard 64-bit geohash.
func (p Point) Hash() uint64 { return spread(p.X)<<1 | spread(p.Y) }

func spread(half uint32) uint64 {
	v := uint64(half)
	v = (v | v<<16) & 0x0000FFFF0000FFFF
	v = (v | v<<8) & 0x00FF00FF00FF00FF
	v = (v | v<<4) & 0x0F0F0F0F0F0F0F0F
	v = (v | v<<2) & 0x3333333333333333
	return (v | v<<1) & 0x5555555555555555
}

// A Rect is a rectangle of points. It includes its edges and never wraps.
type Rect = polygon.Rect

// Holds reports whether p is in r.
func Holds(r Rect, p Point) bool { return p.X-r.MinX <= r.MaxX-r.MinX && p.Y-r.MinY <= r.MaxY-r.MinY }

func meet(a, b Rect) bool {
	return a.MinX <= b.MaxX && b.MinX <= a.MaxX && a.MinY <= b.MaxY && b.MinY <= a.MaxY
}

// encloses reports whether all of inner is in outer.
func encloses(outer, inner Rect) bool {
	return outer.MinX <= inner.MinX && inner.MaxX <= outer.MaxX && outer.MinY <= inner.MinY && inner.MaxY <= outer.MaxY
}
