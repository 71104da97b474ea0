package polygon

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
)

// In the file format's shapes 5 and 6, every edge runs the short way, and the names of GeoJSON's members match in any
// case. This file restates such a shape so that New or ParseGeoJSON gives it the same area, to the last step of the
// grid. A shape that they already read that way is left as it was written.

// UpgradeRing returns vertices for New or, if there are none with that area, text for ParseGeoJSON.
func UpgradeRing(vertices [][2]float64) (upgraded [][2]float64, geoJSON []byte, err error) {
	parts := [][]drawing{{vertices}}
	stored, err := buildParts(parts, true)
	if err != nil {
		return nil, nil, err
	}
	for _, candidate := range []drawing{vertices, drawing(vertices).unwrapped()} {
		if b, err := buildParts([][]drawing{{candidate}}, false); err == nil && b.equal(stored) {
			return candidate, nil, nil
		}
	}
	geoJSON, err = multiPolygon(parts, true)
	return nil, geoJSON, err
}

// UpgradeGeoJSON returns text for ParseGeoJSON.
func UpgradeGeoJSON(text []byte) ([]byte, error) {
	parts, err := storedParts(text, 1)
	if err != nil {
		return nil, err
	}
	stored, err := buildParts(parts, true)
	if err != nil {
		return nil, err
	}
	if b := (builder{limit: math.MaxInt}); b.document(text) == nil && b.equal(stored) {
		return text, nil
	}
	unwrapped := make([][]drawing, len(parts))
	for i, rings := range parts {
		for _, d := range rings {
			unwrapped[i] = append(unwrapped[i], d.unwrapped())
		}
	}
	if b, err := buildParts(unwrapped, false); err == nil && b.equal(stored) {
		return multiPolygon(unwrapped, false)
	}
	return multiPolygon(parts, true)
}

func storedParts(text []byte, depth int) (parts [][]drawing, err error) {
	var o struct {
		Type                            string
		Coordinates, Geometry, Features json.RawMessage
	}
	if err := json.Unmarshal(text, &o); err != nil {
		return nil, err
	}
	var inner []json.RawMessage
	switch {
	case o.Type == "Polygon" || o.Type == "MultiPolygon":
		return decodeParts(o.Type, o.Coordinates)
	case o.Type == "Feature" && depth <= 2:
		inner = append(inner, o.Geometry)
	case o.Type != "FeatureCollection" || depth > 1 || json.Unmarshal(o.Features, &inner) != nil:
		return nil, errors.New("its GeoJSON is not of polygons")
	}
	for _, text := range inner {
		more, err := storedParts(text, depth+1)
		if err != nil {
			return nil, err
		}
		parts = append(parts, more...)
	}
	return parts, nil
}

func buildParts(parts [][]drawing, shortEdges bool) (*builder, error) {
	b := &builder{limit: math.MaxInt}
	for _, rings := range parts {
		if err := b.area(rings, shortEdges); err != nil {
			return nil, err
		}
	}
	if len(b.areas) == 0 {
		return nil, errors.New("it holds no polygon")
	}
	return b, nil
}

// unwrapped continues longitudes past 180 in place of each jump. The result ends as the ring does, open or closed.
func (d drawing) unwrapped() drawing {
	if len(d) == 0 || d.isOnAntimeridian() {
		return d
	}
	unwrapped := slices.Clone(d)
	var turns int64
	if d.survey().west < -180 {
		turns = 1
	}
	for i := range d {
		unwrapped[i][0] += float64(360 * turns)
		turns += d.turnsAt(i)
	}
	return unwrapped
}

func multiPolygon(parts [][]drawing, shortEdges bool) ([]byte, error) {
	closed := make([][]drawing, len(parts))
	for i, rings := range parts {
		for _, d := range rings {
			if len(d) > 0 {
				d = slices.Concat(d.open(), d[:1])
			}
			closed[i] = append(closed[i], d)
		}
	}
	return json.Marshal(struct {
		Type        string      `json:"type"`
		ShortEdges  bool        `json:"ninegrid:shortEdges,omitempty"`
		Coordinates [][]drawing `json:"coordinates"`
	}{"MultiPolygon", shortEdges, closed})
}

// equal reports that two builders have the same rings, and so the same area.
func (b *builder) equal(other *builder) bool {
	return slices.EqualFunc(b.areas, other.areas, func(a, b area) bool {
		return a.outer.equal(b.outer) && slices.EqualFunc(a.holes.items, b.holes.items, ring.equal)
	})
}

func (r ring) equal(other ring) bool {
	whole := r.runs[root]
	// A ring that neither circles the globe nor overlaps itself there is the same flat or rolled.
	narrow := whole.max.x-whole.min.x < turn && r.kind != band && other.kind != band
	shift := other.path[0].x - r.path[0].x
	return (r.kind == other.kind || narrow) && shift%turn == 0 &&
		slices.EqualFunc(r.path, other.path, func(p, q point) bool { return q == point{p.x + shift, p.y} })
}
