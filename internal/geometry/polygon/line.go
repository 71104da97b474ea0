package polygon

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
)

// NewLine prepares a line through (longitude, latitude) vertices. One vertex is a point.
func NewLine(vertices [][2]float64, maxVertices int) (Geometry, error) {
	b := builder{limit: maxVertices}
	if err := b.line(vertices, 1, false); err != nil {
		return Geometry{}, err
	}
	return Geometry{indexed: b.polygon()}, nil
}

func (b *builder) line(d drawing, leastVertices int, shortEdges bool) error {
	b.vertices += len(d)
	if b.vertices > b.limit {
		return b.tooLarge()
	}
	if len(d) < leastVertices {
		return fmt.Errorf("a line has too few vertices: %d", len(d))
	}
	if err := d.checkVertices(); err != nil {
		return err
	}
	path := make([]point, len(d), len(d)+1)
	for i, v := range d {
		path[i] = point{column(v[0]), int64(Y(max(-90, min(v[1], 90))))}
	}
	if err := d.unroll(path, shortEdges); err != nil {
		return err
	}
	if len(path) == 1 {
		path = append(path, path[0])
	}
	b.lines = append(b.lines, ringOf(line, path))
	return nil
}

// unroll moves the vertices of a line by whole turns, wherever a jump is plainly drawn across the antimeridian. A line
// encloses nothing, so each of its jumps is read alone.
func (d drawing) unroll(path []point, shortEdges bool) error {
	wraps := false
	for i := 1; i < len(d); i++ {
		wraps = wraps || math.Abs(d[i][0]-d[i-1][0]) > 180
	}
	if !wraps || len(d.jumps()) == 0 || !shortEdges && d.isOnAntimeridian() {
		return nil
	}
	var turns int64
	for i := range len(d) - 1 {
		from, _ := d.at(i)
		to, _ := d.at(i + 1)
		switch {
		case d.turnsAt(i) == 0:
		case shortEdges || d.isShort(i):
			turns += d.turnsAt(i)
		case d.isRemote(i) && max(math.Abs(from), math.Abs(to)) < 180:
			return d.ambiguityAt(i, "line", false)
		}
		path[i+1].x += turns * turn
	}
	return nil
}

// linesAndPoints adds the coordinates of a GeoJSON geometry that is no polygon. Empty parts add nothing.
func (b *builder) linesAndPoints(kind string, coordinates []byte, shortEdges bool) error {
	parts, err := decodeLines(kind, coordinates)
	if err != nil {
		return err
	}
	thing, leastVertices := "line", 2
	if strings.HasSuffix(kind, "Point") {
		thing, leastVertices = "point", 1
	}
	for i, positions := range parts {
		d, err := drawingOf(positions)
		if err == nil && len(d) > 0 {
			err = b.line(d, leastVertices, shortEdges)
		}
		if err != nil {
			return within(thing, i, len(parts), err)
		}
	}
	return nil
}

// decodeLines returns the positions of each line, or of each point.
func decodeLines(kind string, coordinates []byte) (parts [][]position, err error) {
	var points []position
	var like string
	switch kind {
	case "Point":
		var p position
		like, err = "[lon, lat]", json.Unmarshal(coordinates, &p)
		if len(p) > 0 {
			points = append(points, p)
		}
	case "MultiPoint":
		like, err = "[[lon, lat], ...]", json.Unmarshal(coordinates, &points)
	case "LineString":
		parts = make([][]position, 1)
		like, err = "[[lon, lat], ...]", json.Unmarshal(coordinates, &parts[0])
	default:
		like, err = "[[[lon, lat], ...]]", json.Unmarshal(coordinates, &parts)
	}
	if err != nil {
		return nil, fmt.Errorf(`a %s's "coordinates" must be like %s`, kind, like)
	}
	for i := range points {
		parts = append(parts, points[i:i+1])
	}
	return parts, nil
}
