package polygon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// commasPerVertex is more than a vertex can need, with an altitude, a measure and its share of a closing vertex.
	// It lets an oversized shape be refused before it is decoded.
	commasPerVertex = 8
	// maxDepth bounds the nesting of objects, each level of which reads its text again.
	maxDepth = 8
	// shortEdgesMember, set to true in a Polygon or MultiPolygon, makes every edge run the short way.
	shortEdgesMember = "ninegrid:shortEdges"
)

// position has pointers so that a null is not taken for zero.
type position []*float64

// ParseGeoJSON prepares the union of the polygons in a geometry, a Feature or a collection of either. Closing
// vertices are not counted.
func ParseGeoJSON(text []byte, maxVertices int) (*Polygon, error) {
	b := builder{limit: maxVertices}
	if err := b.document(text); err != nil {
		return nil, fmt.Errorf("invalid GeoJSON: %w", err)
	}
	return b.polygon(), nil
}

// ParseGeometry is ParseGeoJSON for lines and points as well. It also returns where in the text the one ring of a
// plain polygon is written, from its first bracket to its last; for any other geometry that span is empty.
func ParseGeometry(text []byte, maxVertices int) (g Geometry, ringFrom, ringTo int, err error) {
	b := builder{limit: maxVertices, takesLines: true}
	if err := b.document(text); err != nil {
		return Geometry{}, 0, 0, fmt.Errorf("invalid GeoJSON: %w", err)
	}
	ringFrom, ringTo = b.ringSpan(text)
	return Geometry{indexed: b.polygon()}, ringFrom, ringTo, nil
}

// ringSpan finds the text of the only ring, unless that holds more than longitudes and latitudes.
func (b *builder) ringSpan(text []byte) (from, to int) {
	if b.geometries != 1 || len(b.areas) != 1 || len(b.lines) != 0 {
		return 0, 0
	}
	ring := b.coordinates
	for ring.Get("0.0").IsArray() {
		ring = ring.Get("0")
	}
	positions := strings.Count(ring.Raw, "[") - 1
	from = bytes.Index(text, []byte(ring.Raw))
	if from < 0 || positions < b.vertices || strings.Count(ring.Raw, ",") != 2*positions-1 ||
		bytes.LastIndex(text, []byte(ring.Raw)) != from {
		return 0, 0
	}
	return from, from + len(ring.Raw)
}

func (b *builder) document(text []byte) error {
	if !json.Valid(text) {
		return json.Unmarshal(text, new(struct{})) // which says why
	}
	if err := b.object(gjson.ParseBytes(text), 1); err != nil {
		return err
	}
	switch {
	case len(b.areas)+len(b.lines) > 0:
		return nil
	case b.takesLines:
		return errors.New("it holds no polygon, line or point")
	}
	return errors.New("it holds no polygon")
}

// object matches names exactly, which encoding/json does not: "Type" is a foreign member.
func (b *builder) object(o gjson.Result, depth int) error {
	kind := o.Get("type")
	if !o.IsObject() || kind.Type != gjson.String {
		return errors.New(`expected an object with a string as its "type"`)
	}
	if depth > maxDepth {
		return fmt.Errorf("objects are nested more than %d deep, the limit", maxDepth)
	}
	switch kind.Str {
	case "FeatureCollection":
		return b.collection(o, "features", "feature", depth)
	case "GeometryCollection":
		return b.collection(o, "geometries", "geometry", depth)
	case "Feature":
		geometry := o.Get("geometry")
		if !geometry.Exists() {
			return errors.New(`a Feature needs a "geometry"`)
		}
		if geometry.Type == gjson.Null {
			return nil
		}
		return b.object(geometry, depth+1)
	case "Polygon", "MultiPolygon":
		return b.geometry(kind.Str, o)
	case "Point", "MultiPoint", "LineString", "MultiLineString":
		if b.takesLines {
			return b.geometry(kind.Str, o)
		}
	}
	if b.takesLines {
		return fmt.Errorf("type %.40q is not one of GeoJSON's", kind.Str)
	}
	return fmt.Errorf("type %.40q is not Polygon or MultiPolygon", kind.Str)
}

func (b *builder) collection(o gjson.Result, member, item string, depth int) (err error) {
	items, n := o.Get(member), 0
	if !items.IsArray() {
		return fmt.Errorf("a %s needs an array of %q", o.Get("type").Str, member)
	}
	items.ForEach(func(_, value gjson.Result) bool {
		n++
		err = b.object(value, depth+1)
		return err == nil
	})
	if err != nil {
		return fmt.Errorf("%s %d: %w", item, n, err)
	}
	return nil
}

func (b *builder) geometry(kind string, o gjson.Result) error {
	b.coordinates = o.Get("coordinates")
	b.geometries++
	coordinates, shortEdges := b.coordinates.Raw, o.Get(shortEdgesMember).Type == gjson.True
	if strings.Count(coordinates, ",")/commasPerVertex > b.limit {
		return b.tooLarge()
	}
	if !strings.HasSuffix(kind, "Polygon") {
		return b.linesAndPoints(kind, []byte(coordinates), shortEdges)
	}
	parts, err := decodeParts(kind, []byte(coordinates))
	if err != nil {
		return err
	}
	for i, rings := range parts {
		if err := b.area(rings, shortEdges); err != nil {
			return within("polygon", i, len(parts), err)
		}
	}
	return nil
}

// decodeParts returns the rings of each polygon.
func decodeParts(kind string, coordinates []byte) ([][]drawing, error) {
	polygons := make([][][]position, 1)
	if kind == "Polygon" {
		if json.Unmarshal(coordinates, &polygons[0]) != nil {
			return nil, errors.New(`a Polygon's "coordinates" must be like [[[lon, lat], ...]]`)
		}
	} else if json.Unmarshal(coordinates, &polygons) != nil {
		return nil, errors.New(`a MultiPolygon's "coordinates" must be like [[[[lon, lat], ...]]]`)
	}
	parts := make([][]drawing, len(polygons))
	for i, rings := range polygons {
		for j, positions := range rings {
			d, err := drawingOf(positions)
			if err != nil {
				return nil, within("polygon", i, len(polygons), within("ring", j, len(rings), err))
			}
			parts[i] = append(parts[i], d)
		}
	}
	return parts, nil
}

func drawingOf(positions []position) (drawing, error) {
	if bad := slices.IndexFunc(positions, position.isIncomplete); bad >= 0 {
		return nil, fmt.Errorf("vertex %d needs a longitude and a latitude", bad+1)
	}
	d := make(drawing, len(positions))
	for i, p := range positions {
		d[i] = [2]float64{*p[0], *p[1]}
	}
	return d, nil
}

func (p position) isIncomplete() bool { return len(p) < 2 || p[0] == nil || p[1] == nil }
