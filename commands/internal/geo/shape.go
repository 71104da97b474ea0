package geo

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	UnitSyntax   = "M|KM|FT|MI"
	boundsSyntax = "BYBOUNDS west south east north"
	ShapeSyntax  = "BYRADIUS radius <" + UnitSyntax + ">|BYBOX width height <" + UnitSyntax +
		">|BYCELL precision [RING count]|" + boundsSyntax +
		"|BYPOLYGON count longitude latitude [longitude latitude ...]" +
		"|BYPATH count longitude latitude [longitude latitude ...] radius <" + UnitSyntax + ">" +
		"|BYGEOJSON text [BUFFER distance <" + UnitSyntax + ">]|BYFENCE key name"
)

func parseDegrees(c *call.Call) (lon, lat float64) {
	lon = c.Number("longitude")
	if math.Abs(lon) > 180 {
		c.Fail(call.Errorf("longitude %s is outside -180..180", c.Previous()))
	}
	lat = c.Number("latitude")
	if math.Abs(lat) > 90 {
		c.Fail(call.Errorf("latitude %s is outside -90..90; longitude comes first", c.Previous()))
	}
	return lon, lat
}

// parseVertex reads a corner of a shape, which unlike a point may lie beyond the antimeridian.
func parseVertex(c *call.Call) (lon, lat float64) {
	lon, lat = c.Number("longitude"), c.Number("latitude")
	if err := polygon.CheckVertex(lon, lat); err != nil {
		c.Fail(call.Errorf("%v", err))
	}
	return lon, lat
}

// ParsePoint reads a longitude and a latitude.
func ParsePoint(c *call.Call) sphere.Point { return sphere.At(parseDegrees(c)) }

// ParseUnit reads a unit of length, and returns the metres in it.
func ParseUnit(c *call.Call) float64 {
	name := c.Operand("the unit")
	for _, unit := range LengthUnits() {
		if call.IsWord(name, unit.Name) {
			return unit.Metres
		}
	}
	c.Fail(call.Errorf("unit '%s' is not one of m, km, mi, ft", c.Previous()))
	return 1
}

type lengthUnit struct {
	Name   string
	Metres float64
}

func LengthUnits() [4]lengthUnit {
	return [...]lengthUnit{{"m", 1}, {"km", 1000}, {"mi", 1609.34}, {"ft", 0.3048}}
}

// ShapeOption is the shape of a query or a fence.
type ShapeOption struct {
	sphere.Plan
	hasRing bool
	// The buffer is in a unit of bufferUnit metres, which is 0 without BUFFER.
	buffer, bufferUnit float64
	// With byFence the plan is zero. The shape is that of the fence, once that has been read.
	byFence             bool
	fenceKey, fenceName []byte
	fence               *fence.Fence
	fenceShape          sphere.Shape
}

// Given reports whether there is a shape.
func (s *ShapeOption) Given() bool { return s.Form != 0 || s.byFence }

// ParseShortOrigin reads the short form of the origin and the radius, if it comes next.
func (s *ShapeOption) ParseShortOrigin(c *call.Call) (origin sphere.Point, found bool) {
	if !c.AtNumber() {
		return origin, false
	}
	origin = ParsePoint(c)
	if c.AtNumber() {
		s.Parse(c, "BYRADIUS")
	}
	return origin, true
}

// Parse reads the option that the keyword just read begins, and reports whether it begins one.
func (s *ShapeOption) Parse(c *call.Call, keyword string) bool {
	shaped := s.Given()
	switch keyword {
	case "RING":
		c.Once(s.hasRing, "RING")
		s.hasRing, s.Rings = true, c.Whole("RING", 0, math.MaxInt64)
		return true
	case "BUFFER":
		c.Once(s.bufferUnit != 0, "BUFFER")
		s.buffer, s.bufferUnit = c.Length("BUFFER's distance"), ParseUnit(c)
		return true
	case "BYRADIUS":
		s.Form, s.Radius, s.Unit = sphere.ByRadius, c.Length("radius"), ParseUnit(c)
	case "BYBOX":
		s.Form, s.Width, s.Height, s.Unit = sphere.ByBox, c.Length("width"), c.Length("height"), ParseUnit(c)
	case "BYCELL":
		s.Form, s.Precision = sphere.ByCell, parsePrecision(c)
	case "BYBOUNDS":
		s.parseBounds(c)
	case "BYPOLYGON":
		s.Form, s.Vertices = sphere.ByPolygon, parseVertices(c, "BYPOLYGON")
	case "BYPATH":
		s.Form, s.Vertices, s.Radius, s.Unit = sphere.ByPath, parseVertices(c, "BYPATH"), c.Length("radius"), ParseUnit(c)
	case "BYFENCE":
		s.byFence, s.fenceKey, s.fenceName = true, c.Operand("BYFENCE's key"), c.Operand("BYFENCE's name")
	case "BYGEOJSON":
		s.Form, s.GeoJSON = sphere.ByGeoJSON, c.Operand("the GeoJSON")
	default:
		return false
	}
	c.Once(shaped, "shape")
	return true
}

func parsePrecision(c *call.Call) int { return int(c.Whole("precision", 1, sphere.MaxPrecision)) }

func (s *ShapeOption) parseBounds(c *call.Call) {
	west, south := parseVertex(c)
	east, north := parseVertex(c)
	if south > north {
		c.Fail(call.Errorf("south %v is above north %v; the order is west south east north", south, north))
	}
	s.SetBounds(west, south, east, north)
}

func parseVertices(c *call.Call, option string) [][2]float64 {
	coordinates := len(c.Counted(option, 2))
	c.Next -= coordinates
	vertices := make([][2]float64, coordinates/2)
	for i := 0; i < len(vertices) && c.Err == nil; i++ {
		vertices[i][0], vertices[i][1] = parseVertex(c)
	}
	return vertices
}

// prepare ends the parsing, and indexes a geometry or reads the fence.
func (s *ShapeOption) prepare(c *call.Call, hasOrigin bool) error {
	if err := s.finish(hasOrigin); err != nil {
		return err
	}
	if !s.byFence {
		return s.Prepare(c.Server.Settings().ShapeMaxVertices)
	}
	index, err := AsFenced(c.Tx.ReadLive(s.fenceKey))
	if err != nil {
		return err
	}
	s.fence = index.Fence(s.fenceName, c.Tx)
	switch {
	case s.fence == nil:
		return call.Errorf("BYFENCE '%s' is not a fence of the key '%s'", call.Excerpt(s.fenceName), call.Excerpt(s.fenceKey))
	case !s.fence.Active(c.Tx):
		return call.Errorf("BYFENCE '%s' has no shape, since the member that it follows is missing", call.Excerpt(s.fenceName))
	}
	s.fenceShape = new(s.fence.Shape()).Indexed()
	return nil
}

// around returns a prepared shape.
func (s *ShapeOption) around(origin sphere.Point) sphere.Shape {
	if s.byFence {
		return s.fenceShape
	}
	return s.Around(origin)
}

// ForFence ends the parsing, and returns a prepared plan and its origin. BYFENCE gives a copy of the other fence's.
func (s *ShapeOption) ForFence(c *call.Call, origin sphere.Point, hasOrigin bool) (sphere.Plan, sphere.Point, error) {
	if err := s.prepare(c, hasOrigin); err != nil || !s.byFence {
		return s.Plan, origin, err
	}
	plan, _ := s.fence.Plan()
	err := plan.Prepare(math.MaxInt32)
	return plan, s.fence.Centre(), err
}

// finish ends the parsing.
func (s *ShapeOption) finish(hasOrigin bool) error {
	switch {
	case s.hasRing && s.Form != sphere.ByCell:
		return call.Errorf("RING needs BYCELL")
	case s.bufferUnit != 0 && s.Form != sphere.ByGeoJSON:
		return call.Errorf("BUFFER needs BYGEOJSON")
	case s.bufferUnit != 0:
		s.Form, s.Radius, s.Unit = sphere.ByBufferedGeoJSON, s.buffer, s.bufferUnit
	case s.NeedsOrigin() && !hasOrigin:
		return call.Errorf("BYRADIUS, BYBOX and BYCELL need an origin")
	case s.Form == sphere.ByCell && !s.hasRing:
		s.Rings = 1
	}
	return nil
}
