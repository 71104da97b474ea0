package sphere

import (
	"encoding/json"
	"math"
	"slices"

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
	ByPath
	// ByBufferedGeoJSON is ByGeoJSON with a Radius.
	ByBufferedGeoJSON
	// ByLoop is what Compact makes of a ByPolygon or ByGeoJSON.
	ByLoop
)

// leastCompacted is the fewest vertices that are worth compacting.
const leastCompacted = 16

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

	// A ByLoop has Loop in place of Vertices, and Closed says that those repeated the first. If it has GeoJSON, the loop is
	// the ring that belongs at the offset RingAt.
	Loop   polygon.Loop
	Closed bool
	RingAt int

	prepared polygon.Geometry
	ringEnd  int // with RingAt, the span of a plain ring in the text of a ByGeoJSON
}

// NeedsOrigin reports whether the shape depends on what Around is given.
func (p *Plan) NeedsOrigin() bool { return ByRadius <= p.Form && p.Form <= ByCell }

// HasBuffer reports whether the shape is all that lies within Radius of a geometry.
func (p *Plan) HasBuffer() bool { return p.Form == ByPath || p.Form == ByBufferedGeoJSON }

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

// Prepare checks and indexes a geometry. It comes before Around.
func (p *Plan) Prepare(maxVertices int) (err error) {
	switch p.Form {
	case ByPolygon:
		var ring *polygon.Polygon
		ring, err = polygon.New(p.Vertices, maxVertices)
		p.prepared = ring.Geometry()
	case ByGeoJSON, ByBufferedGeoJSON:
		p.prepared, p.RingAt, p.ringEnd, err = polygon.ParseGeometry(p.GeoJSON, maxVertices)
	case ByPath:
		p.prepared, err = polygon.NewLine(p.Vertices, maxVertices)
	}
	return err
}

// LacksBuffer reports that a prepared plan is GeoJSON with lines or points, and no distance from them.
func (p *Plan) LacksBuffer() bool { return p.Form == ByGeoJSON && p.prepared.HasLines() }

// Compact restates a prepared plan as a ByLoop, if it is a plain ring that gains by it. The area stays the same, but the
// digits that the grid does not hold are gone.
func (p *Plan) Compact() {
	if p.Form != ByPolygon && (p.Form != ByGeoJSON || p.ringEnd == 0) {
		return
	}
	loop := p.prepared.Loop()
	if len(loop) <= leastCompacted {
		return
	}
	compact := Plan{Form: ByLoop, Loop: loop, Closed: p.Form == ByGeoJSON || len(p.Vertices) == len(loop)}
	if p.Form == ByGeoJSON {
		compact.GeoJSON, compact.RingAt = slices.Concat(p.GeoJSON[:p.RingAt], p.GeoJSON[p.ringEnd:]), p.RingAt
	}
	*p = compact
}

// Expand undoes Compact, with the shortest decimals for each vertex.
func (p *Plan) Expand() {
	if p.Form != ByLoop {
		return
	}
	vertices := make([][2]float64, len(p.Loop))
	for i, v := range p.Loop {
		vertices[i][0], vertices[i][1] = Point(v).Degrees()
	}
	switch {
	case len(p.GeoJSON) > 0:
		ring, _ := json.Marshal(vertices) // every number is finite
		*p = Plan{Form: ByGeoJSON, GeoJSON: slices.Concat(p.GeoJSON[:p.RingAt], ring, p.GeoJSON[p.RingAt:])}
	case p.Closed:
		*p = Plan{Form: ByPolygon, Vertices: vertices}
	default:
		*p = Plan{Form: ByPolygon, Vertices: vertices[:len(vertices)-1]}
	}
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
		return Buffered(p.prepared, 0)
	case ByPath, ByBufferedGeoJSON:
		return Buffered(p.prepared, p.Radius*p.Unit)
	case ByLoop:
		return Buffered(p.Loop.Geometry(), 0)
	}
	return Shape{}
}
