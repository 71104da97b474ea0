package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	unitSyntax   = "M|KM|FT|MI"
	boundsSyntax = "BYBOUNDS west south east north"
	shapeSyntax  = "BYRADIUS radius <" + unitSyntax + ">|BYBOX width height <" + unitSyntax +
		">|BYCELL precision [RING count]|" + boundsSyntax +
		"|BYPOLYGON count longitude latitude [longitude latitude ...]|BYGEOJSON text"
)

func (c *call) degrees() (lon, lat float64) {
	lon = c.number("longitude")
	if math.Abs(lon) > 180 {
		c.fail(errorf("longitude %s is outside -180..180", c.previous()))
	}
	lat = c.number("latitude")
	if math.Abs(lat) > 90 {
		c.fail(errorf("latitude %s is outside -90..90; longitude comes first", c.previous()))
	}
	return lon, lat
}

// vertex reads a corner of a shape, which unlike a point may lie beyond the antimeridian.
func (c *call) vertex() (lon, lat float64) {
	lon, lat = c.number("longitude"), c.number("latitude")
	if err := polygon.CheckVertex(lon, lat); err != nil {
		c.fail(errorf("%v", err))
	}
	return lon, lat
}

// point reads a longitude and a latitude.
func (c *call) point() sphere.Point { return sphere.At(c.degrees()) }

// unit reads a unit of length, and returns the metres in it.
func (c *call) unit() float64 {
	name := c.operand("the unit")
	for _, unit := range lengthUnits() {
		if isWord(name, unit.name) {
			return unit.metres
		}
	}
	c.fail(errorf("unit '%s' is not one of m, km, mi, ft", c.previous()))
	return 1
}

type lengthUnit struct {
	name   string
	metres float64
}

func lengthUnits() [4]lengthUnit {
	return [...]lengthUnit{{"m", 1}, {"km", 1000}, {"mi", 1609.34}, {"ft", 0.3048}}
}

// shapeOption is the shape of a query or a fence.
type shapeOption struct {
	sphere.Plan
	hasRing bool
}

// parse reads the option that the keyword just read begins, and reports whether it begins one.
func (s *shapeOption) parse(c *call, keyword string) bool {
	shaped := s.Form != 0
	switch keyword {
	case "RING":
		c.once(s.hasRing, "RING")
		s.hasRing, s.Rings = true, c.whole("RING", 0, math.MaxInt64)
		return true
	case "BYRADIUS":
		s.Form, s.Radius, s.Unit = sphere.ByRadius, c.length("radius"), c.unit()
	case "BYBOX":
		s.Form, s.Width, s.Height, s.Unit = sphere.ByBox, c.length("width"), c.length("height"), c.unit()
	case "BYCELL":
		s.Form, s.Precision = sphere.ByCell, c.precision()
	case "BYBOUNDS":
		s.parseBounds(c)
	case "BYPOLYGON":
		s.parsePolygon(c)
	case "BYGEOJSON":
		s.Form, s.GeoJSON = sphere.ByGeoJSON, c.operand("the GeoJSON")
	default:
		return false
	}
	c.once(shaped, "shape")
	return true
}

func (c *call) precision() int { return int(c.whole("precision", 1, sphere.MaxPrecision)) }

func (s *shapeOption) parseBounds(c *call) {
	west, south := c.vertex()
	east, north := c.vertex()
	if south > north {
		c.fail(errorf("south %v is above north %v; the order is west south east north", south, north))
	}
	s.SetBounds(west, south, east, north)
}

func (s *shapeOption) parsePolygon(c *call) {
	coordinates := len(c.counted("BYPOLYGON", 2))
	c.next -= coordinates
	s.Form, s.Vertices = sphere.ByPolygon, make([][2]float64, coordinates/2)
	for i := 0; i < len(s.Vertices) && c.err == nil; i++ {
		s.Vertices[i][0], s.Vertices[i][1] = c.vertex()
	}
}

// prepare ends the parsing, and indexes a polygon.
func (s *shapeOption) prepare(c *call, hasOrigin bool) error {
	if err := s.finish(hasOrigin); err != nil {
		return err
	}
	return s.Prepare(c.inst.Settings().ShapeMaxVertices)
}

// finish ends the parsing.
func (s *shapeOption) finish(hasOrigin bool) error {
	switch {
	case s.hasRing && s.Form != sphere.ByCell:
		return errorf("RING needs BYCELL")
	case s.NeedsOrigin() && !hasOrigin:
		return errorf("BYRADIUS, BYBOX and BYCELL need an origin")
	case s.Form == sphere.ByCell && !s.hasRing:
		s.Rings = 1
	}
	return nil
}
