package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/twpayne/go-geom/encoding/geojson"
	"github.com/twpayne/go-geom/encoding/wkt"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// A geometry is points, which become members, or else a shape, which becomes a fence.
type geometry struct {
	points  []point
	shape   string   // GeoJSON
	leftOut []string // what the file has in or beside it that is not stored
}

// A point is coordinates as the file spells them.
type point struct{ lon, lat, altitude string }

var geometryTypes = []string{"Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon"}

// parseGeometry reads a GeoJSON geometry.
func parseGeometry(object gjson.Result) (g geometry, err error) {
	if !object.IsObject() {
		return g, errors.New("the feature has no geometry")
	}
	if err := checkCRS(object.Get("crs")); err != nil {
		return g, err
	}
	positions := []gjson.Result{object.Get("coordinates")}
	if kind := object.Get("type").Str; kind == "MultiPoint" {
		positions = positions[0].Array()
	} else if kind != "Point" {
		return parseShape(object)
	}
	if len(positions) == 0 {
		return g, errors.New("the geometry is empty")
	}
	g.leftOut = foreignMembers(object, "geometry", "coordinates")
	for _, position := range positions {
		numbers := position.Array()
		if len(numbers) < 2 {
			return g, errors.New("a Point needs a longitude and a latitude")
		}
		p := point{lon: cellText(numbers[0]), lat: cellText(numbers[1])}
		if len(numbers) > 2 {
			p.altitude = cellText(numbers[2])
		}
		if len(numbers) > 3 {
			g.leftOut = append(g.leftOut, "a point's numbers after its altitude")
		}
		g.points = append(g.points, p)
	}
	return g, nil
}

// thirdNumber matches, in compact GeoJSON, a position in a list that has more than two numbers.
var thirdNumber = regexp.MustCompile(`[\[,]\[[-+.\deE]+,[-+.\deE]+,`)

// checkShape reads a shape as the server will.
func checkShape(shape string, maxVertices int) error {
	_, _, _, err := polygon.ParseGeometry([]byte(shape), maxVertices)
	return err
}

// parseShape leaves the limit on vertices for later, since that is a setting of the server.
func parseShape(object gjson.Result) (geometry, error) {
	g := geometry{shape: object.Get("@ugly").Raw}
	if err := checkShape(g.shape, math.MaxInt32); err != nil {
		return g, err
	}
	g.leftOut = foreignMembers(object, "geometry", "coordinates", "geometries", "ninegrid:shortEdges")
	if thirdNumber.MatchString(g.shape) {
		g.leftOut = append(g.leftOut, "the altitudes of a line or polygon")
	}
	return g, nil
}

var (
	wktStart = regexp.MustCompile(`(?i)^\s*(?:SRID=(\d+);\s*)?` +
		`((?:(?:MULTI)?(?:POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)\s*Z?M?\s*(?:\(|EMPTY))`)
	hexWKB = regexp.MustCompile(`^(?:\\x|0x)?0[01][[:xdigit:]]{40}`)
	// lastNumber matches the end of each position in the GeoJSON that go-geom writes.
	lastNumber = regexp.MustCompile(`,[-+.\deE]+\]`)
)

func looksLikeWKT(text string) bool { return wktStart.MatchString(text) }

func looksLikeGeometry(text string) bool {
	return looksLikeWKT(text) || strings.HasPrefix(text, "{") && gjson.Get(text, "type").Type == gjson.String
}

// parseGeometryText reads a cell that holds WKT, with or without PostGIS's SRID, or a GeoJSON geometry.
func parseGeometryText(text string) (geometry, error) {
	start := wktStart.FindStringSubmatchIndex(text)
	switch {
	case text == "":
		return geometry{}, errors.New("the geometry is empty")
	case strings.HasPrefix(text, "{") && json.Valid([]byte(text)):
		return parseGeometry(gjson.Parse(text))
	case hexWKB.MatchString(text):
		return geometry{}, errors.New("the geometry is WKB; export it as WKT, as PostGIS's ST_AsText does")
	case start == nil:
		return geometry{}, fmt.Errorf("the geometry %.40q is not a point, line or polygon in WKT or GeoJSON", text)
	case start[2] >= 0 && text[start[2]:start[3]] != "0":
		if err := checkSystem("EPSG:" + text[start[2]:start[3]]); err != nil {
			return geometry{}, err
		}
	}
	parsed, err := wkt.Unmarshal(text[start[4]:])
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n") // the rest draws an arrow under the place
		cause = strings.Replace(cause, " at line 1, pos ", " at character ", 1)
		return geometry{}, errors.New("invalid WKT: " + cause)
	}
	if parsed.Empty() {
		return geometry{}, errors.New("the geometry is empty")
	}
	converted, err := geojson.Marshal(parsed)
	if err != nil {
		return geometry{}, fmt.Errorf("invalid WKT: %w", err)
	}
	if parsed.Layout().MIndex() < 0 {
		return parseGeometry(gjson.ParseBytes(converted))
	}
	g, err := parseGeometry(gjson.ParseBytes(lastNumber.ReplaceAll(converted, []byte("]"))))
	g.leftOut = append(g.leftOut, "the measures (M) in WKT")
	return g, err
}
