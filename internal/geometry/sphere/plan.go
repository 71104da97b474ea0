package sphere

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// A Form is one way to state a shape. The numbers are part of the file format.
type Form byte

// The forms. The first three lie around an origin.
const (
	ByRadius Form = iota + 1
	ByBox
	ByCell
	ByBounds
	// ByShortRing and ByShortGeoJSON are only read from files, and need Upgrade. All their edges run the short way.
	ByShortRing
	ByShortGeoJSON
	ByPolygon
	ByGeoJSON
)

// A Plan is a shape as a client states it. The zero Plan is the whole globe.
type Plan struct {
	Form Form
	// Radius, Width and Height are in a unit of Unit metres.
	Radius, Width, Height, Unit float64
	Precision                   int
	Rings                       int64
	SouthWest, NorthEast        Point
	Vertices                    [][2]float64
	GeoJSON                     []byte

	prepared *polygon.Polygon
}

// NeedsOrigin reports whether the shape depends on what Around is given.
func (p *Plan) NeedsOrigin() bool { return ByRadius <= p.Form && p.Form <= ByCell }

// SetBounds makes the plan a rectangle whose corners have passed polygon.CheckVertex. It runs east from west, on a map
// that repeats the globe.
func (p *Plan) SetBounds(west, south, east, north float64) {
	corner := func(lon, lat float64) Point { return At(math.Remainder(lon, 360), max(-90, min(lat, 90))) }
	p.Form, p.SouthWest, p.NorthEast = ByBounds, corner(west, south), corner(east, north)
	if width := east - west; width >= 360 || width > 180 && p.SouthWest.X == p.NorthEast.X {
		p.SouthWest.X, p.NorthEast.X = 0, steps-1
	}
}

// Upgrade restates a ByShortRing or ByShortGeoJSON as a ByPolygon or ByGeoJSON of the same area.
func (p *Plan) Upgrade() (err error) {
	if p.Form == ByShortRing {
		p.Vertices, p.GeoJSON, err = polygon.UpgradeRing(p.Vertices)
	} else {
		p.GeoJSON, err = polygon.UpgradeGeoJSON(p.GeoJSON)
	}
	p.Form = ByGeoJSON
	if p.Vertices != nil {
		p.Form = ByPolygon
	}
	return err
}

// Prepare checks and indexes a polygon. It comes before Around.
func (p *Plan) Prepare(maxVertices int) (err error) {
	switch p.Form {
	case ByPolygon:
		p.prepared, err = polygon.New(p.Vertices, maxVertices)
	case ByGeoJSON:
		p.prepared, err = polygon.ParseGeoJSON(p.GeoJSON, maxVertices)
	}
	return err
}

// Around returns the shape.
func (p *Plan) Around(origin Point) Shape {
	switch p.Form {
	case ByRadius:
		return Circle(origin, p.Radius, p.Unit)
	case ByBox:
		return Box(origin, p.Width*p.Unit, p.Height*p.Unit)
	case ByCell:
		return Cells(origin, p.Precision, p.Rings)
	case ByBounds:
		return Bounds(p.SouthWest, p.NorthEast)
	case ByPolygon, ByGeoJSON:
		return Polygon(p.prepared)
	}
	return Shape{}
}
