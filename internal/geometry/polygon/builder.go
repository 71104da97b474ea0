package polygon

import (
	"fmt"
	"math"
	"slices"

	"github.com/tidwall/gjson"
)

const (
	// MaxLongitude bounds the longitudes of a map that repeats the globe to the east and west.
	MaxLongitude = 720
	// hair is how far, in degrees, rounding may have put a vertex off the map. It is about ten metres.
	hair = 1e-4
)

// CheckVertex refuses a position that cannot be a vertex, or a corner of a rectangle.
func CheckVertex(lon, lat float64) error {
	// Written so that NaN fails.
	if !(math.Abs(lon) <= MaxLongitude) {
		return fmt.Errorf("longitude %v is outside -%d..%[2]d", lon, MaxLongitude)
	}
	if !(math.Abs(lat) <= 90+hair) {
		return fmt.Errorf("latitude %v is outside -90..90; longitude comes first", lat)
	}
	return nil
}

// builder checks rings and counts their vertices against one limit.
type builder struct {
	limit, vertices int
	areas           []area
	// Lines and points are refused unless takesLines.
	takesLines bool
	lines      []ring
	// coordinates is the text of the last GeoJSON geometry that had any, and geometries counts those.
	coordinates gjson.Result
	geometries  int
}

func (b *builder) tooLarge() error {
	return fmt.Errorf("shape has more than %d vertices, the limit", b.limit)
}

// within says which of several things an error is about.
func within(thing string, i, count int, err error) error {
	if count == 1 {
		return err
	}
	return fmt.Errorf("%s %d: %w", thing, i+1, err)
}

// open drops a closing vertex.
func (d drawing) open() drawing {
	if n := len(d); n > 1 && d[0] == d[n-1] {
		return d[:n-1]
	}
	return d
}

func (b *builder) check(d drawing) error {
	b.vertices += len(d)
	if b.vertices > b.limit {
		return b.tooLarge()
	}
	if len(d) < 3 {
		return fmt.Errorf("a polygon needs at least 3 vertices besides a closing one, not %d", len(d))
	}
	return d.checkVertices()
}

func (d drawing) checkVertices() error {
	for i, v := range d {
		if err := CheckVertex(v[0], v[1]); err != nil {
			return fmt.Errorf("vertex %d: %w", i+1, err)
		}
	}
	return nil
}

// area adds an outer ring and its holes. An empty polygon or hole adds nothing.
func (b *builder) area(drawings []drawing, shortEdges bool) error {
	if !slices.ContainsFunc(drawings, func(d drawing) bool { return len(d) > 0 }) {
		return nil
	}
	var rings []ring
	for i, d := range drawings {
		if i > 0 && len(d) == 0 {
			continue
		}
		d = d.open()
		if err := b.check(d); err != nil {
			return within("ring", i, len(drawings), err)
		}
		how := shortWay
		switch {
		case shortEdges:
		case i > 0 && rings[0].isWideAndUncut():
			how = asWritten // the short way would leave the outer ring
		default:
			how = d.read()
		}
		if how == ambiguous {
			return within("ring", i, len(drawings), d.ambiguity())
		}
		rings = append(rings, newRing(d, how))
	}
	if outer := drawings[0].open(); !shortEdges && holesContradict(outer, rings) {
		return within("ring", 0, len(drawings), outer.ambiguity())
	}
	b.areas = append(b.areas, area{rings[0], newIndex(rings[1:], (*ring).cover)})
	return nil
}

// isWideAndUncut reports that a ring spans more than half of the globe, and does not cross the antimeridian.
func (r *ring) isWideAndUncut() bool {
	b := r.runs[root]
	width := b.max.x - b.min.x
	return r.kind == flat && turn/2 < width && width < turn && wrap(b.min.x)+width <= turn
}

// holesContradict reports that the outer ring was read the short way, but has a hole that lies in it only as written.
func holesContradict(outer drawing, rings []ring) bool {
	if len(rings) == 1 || rings[0].kind == flat || rings[0].kind == band {
		return false
	}
	written := newRing(outer, asWritten)
	return slices.ContainsFunc(rings[1:], func(hole ring) bool {
		return !slices.ContainsFunc(hole.path, func(p point) bool {
			p.x = wrap(p.x)
			return rings[0].locate(p) != outside || written.locate(p) != inside
		})
	})
}

func (b *builder) polygon() *Polygon {
	var rects []Rect
	for i := range b.areas {
		rects = b.areas[i].outer.appendBounds(rects)
	}
	for i := range b.lines {
		rects = b.lines[i].appendBounds(rects)
	}
	return &Polygon{
		areas:  newIndex(b.areas, func(a *area) box { return a.outer.cover() }),
		lines:  newIndex(b.lines, (*ring).cover),
		bounds: mergeColumns(rects),
	}
}
