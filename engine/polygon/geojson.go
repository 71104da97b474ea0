package polygon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// commasPerVertex is more than a vertex can need, with an altitude, a measure
// and its share of a closing vertex. It lets an oversized shape be refused
// before it is decoded.
const commasPerVertex = 8

// object holds the members of a GeoJSON object that make a shape. They stay
// undecoded until the type is known.
type object struct {
	Type        string          `json:"type"`
	Coordinates json.RawMessage `json:"coordinates"`
	Geometry    json.RawMessage `json:"geometry"`
	Features    json.RawMessage `json:"features"`
}

// position has pointers so that a null is not taken for zero.
type position []*float64

// ParseGeoJSON prepares a Polygon or MultiPolygon, bare or in a Feature, or the
// union of those in a FeatureCollection. Closing vertices are not counted.
func ParseGeoJSON(text []byte, maxVertices int) (*Polygon, error) {
	b := builder{limit: maxVertices}
	if err := b.document(text); err != nil {
		return nil, fmt.Errorf("invalid GeoJSON: %w", err)
	}
	return b.polygon(), nil
}

func (b *builder) document(text []byte) error {
	o, err := decodeObject(text)
	if err != nil {
		return err
	}
	if o.Type == "FeatureCollection" {
		err = b.collection(o.Features)
	} else {
		err = b.feature(o)
	}
	if err == nil && len(b.areas) == 0 {
		return errors.New("it holds no polygon")
	}
	return err
}

func decodeObject(text []byte) (object, error) {
	var o object
	err := json.Unmarshal(text, &o)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		return o, errors.New(`expected an object with a string as its "type"`)
	}
	return o, err
}

// collection decodes one feature at a time, so that it stops at the limit.
func (b *builder) collection(features []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(features))
	if open, err := decoder.Token(); err != nil || open != json.Delim('[') {
		return errors.New(`a FeatureCollection needs an array of "features"`)
	}
	for n := 1; decoder.More(); n++ {
		var text json.RawMessage
		if err := decoder.Decode(&text); err != nil {
			return err
		}
		o, err := decodeObject(text)
		if err == nil {
			err = b.feature(o)
		}
		if err != nil {
			return fmt.Errorf("feature %d: %w", n, err)
		}
	}
	return nil
}

// feature adds a Feature or a bare geometry.
func (b *builder) feature(o object) error {
	if o.Type == "Feature" {
		if !bytes.HasPrefix(o.Geometry, []byte("{")) {
			return errors.New(`a Feature needs a "geometry"`)
		}
		var err error
		if o, err = decodeObject(o.Geometry); err != nil {
			return err
		}
	}
	polygons, err := b.coordinates(o)
	if err != nil {
		return err
	}
	for _, rings := range polygons {
		if err := b.area(rings); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) coordinates(geometry object) ([][][]position, error) {
	if geometry.Type != "Polygon" && geometry.Type != "MultiPolygon" {
		return nil, fmt.Errorf("type %.40q is not Polygon or MultiPolygon", geometry.Type)
	}
	if bytes.Count(geometry.Coordinates, []byte(","))/commasPerVertex > b.limit {
		return nil, b.tooLarge()
	}
	polygons := make([][][]position, 1)
	if geometry.Type == "Polygon" {
		if json.Unmarshal(geometry.Coordinates, &polygons[0]) != nil {
			return nil, errors.New(`a Polygon's "coordinates" must be like [[[lon, lat], ...]]`)
		}
	} else if json.Unmarshal(geometry.Coordinates, &polygons) != nil {
		return nil, errors.New(`a MultiPolygon's "coordinates" must be like [[[[lon, lat], ...]]]`)
	}
	return polygons, nil
}

// area adds an outer ring and its holes.
func (b *builder) area(coordinates [][]position) error {
	if len(coordinates) == 0 {
		return errors.New("a polygon has no ring")
	}
	rings := make([]ring, len(coordinates))
	for i, positions := range coordinates {
		vertices := make([][2]float64, len(positions))
		for j, p := range positions {
			if len(p) < 2 || p[0] == nil || p[1] == nil {
				return fmt.Errorf("vertex %d needs a longitude and a latitude", j+1)
			}
			vertices[j] = [2]float64{*p[0], *p[1]}
		}
		var err error
		if rings[i], err = b.ring(vertices); err != nil {
			return err
		}
	}
	b.areas = append(b.areas, area{rings[0], newIndex(rings[1:], (*ring).cover)})
	return nil
}
