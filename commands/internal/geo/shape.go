package geo

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	unitSyntax   = "M|KM|FT|MI"
	boundsSyntax = "BYBOUNDS west south east north"
	ShapeSyntax  = "BYRADIUS radius <" + unitSyntax + ">|BYBOX width height <" + unitSyntax +
		">|BYCELL precision [RING count]|" + boundsSyntax +
		"|BYPOLYGON count longitude latitude [longitude latitude ...]|BYGEOJSON text"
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

// parseUnit reads a unit of length, and returns the metres in it.
func parseUnit(c *call.Call) float64 {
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
}

// Parse reads the option that the keyword just read begins, and reports whether it begins one.
func (s *ShapeOption) Parse(c *call.Call, keyword string) bool {
	shaped := s.Form != 0
	switch keyword {
	case "RING":
		c.Once(s.hasRing, "RING")
		s.hasRing, s.Rings = true, c.Whole("RING", 0, math.MaxInt64)
		return true
	case "BYRADIUS":
		s.Form, s.Radius, s.Unit = sphere.ByRadius, c.Length("radius"), parseUnit(c)
	case "BYBOX":
		s.Form, s.Width, s.Height, s.Unit = sphere.ByBox, c.Length("width"), c.Length("height"), parseUnit(c)
	case "BYCELL":
		s.Form, s.Precision = sphere.ByCell, parsePrecision(c)
	case "BYBOUNDS":
		s.parseBounds(c)
	case "BYPOLYGON":
		s.parsePolygon(c)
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

func (s *ShapeOption) parsePolygon(c *call.Call) {
	coordinates := len(c.Counted("BYPOLYGON", 2))
	c.Next -= coordinates
	s.Form, s.Vertices = sphere.ByPolygon, make([][2]float64, coordinates/2)
	for i := 0; i < len(s.Vertices) && c.Err == nil; i++ {
		s.Vertices[i][0], s.Vertices[i][1] = parseVertex(c)
	}
}

// prepare ends the parsing, and indexes a polygon.
func (s *ShapeOption) prepare(c *call.Call, hasOrigin bool) error {
	if err := s.Finish(hasOrigin); err != nil {
		return err
	}
	return s.Prepare(c.Server.Settings().ShapeMaxVertices)
}

// Finish ends the parsing.
func (s *ShapeOption) Finish(hasOrigin bool) error {
	switch {
	case s.hasRing && s.Form != sphere.ByCell:
		return call.Errorf("RING needs BYCELL")
	case s.NeedsOrigin() && !hasOrigin:
		return call.Errorf("BYRADIUS, BYBOX and BYCELL need an origin")
	case s.Form == sphere.ByCell && !s.hasRing:
		s.Rings = 1
	}
	return nil
}
