package web

import (
	"math"
	"slices"
	"strconv"

	"github.com/mmcloughlin/geohash"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A picture's size follows the screen and never the key.
const (
	maxCells   = 16_000
	maxMembers = 3000
)

// bounds are west, south, east and north. West lies beyond east if they cross the antimeridian.
type bounds [4]float64

func (b bounds) words() []string {
	return []string{"BYBOUNDS", spell(b[0]), spell(b[1]), spell(b[2]), spell(b[3])}
}

// precision returns the finest at which the bounds hold at most limit cells.
func (b bounds) precision(limit float64) int {
	width := b[2] - b[0]
	if width < 0 {
		width += 360
	}
	for precision := 12; precision > 1; precision-- {
		bits := 5 * precision
		columns, rows := math.Ldexp(width/360, bits-bits/2), math.Ldexp((b[3]-b[1])/180, bits/2)
		if (columns+1)*(rows+1) <= limit {
			return precision
		}
	}
	return 1
}

// A cell is its bounds and then its count.
type cell [5]float64

func countCells(r *request, within bounds, precision int) (cells []cell, total int) {
	reply := r.do(append([]string{"GEOCELLS", r.key(), strconv.Itoa(precision)}, within.words()...)...)
	for pair := range slices.Chunk(reply.Elems, 2) {
		box := geohash.BoundingBox(pair[0].Text)
		cells = append(cells, cell{box.MinLng, box.MinLat, box.MaxLng, box.MaxLat, float64(pair[1].Int)})
		total += int(pair[1].Int)
	}
	return cells, total
}

// geoExtent closes in on the members, in ever finer cells.
func geoExtent(r *request) bounds {
	extent := bounds{-180, -90, 180, 90}
	for precision := 0; precision < 7 && extent.precision(maxCells) > precision; {
		precision = min(extent.precision(maxCells), 7)
		cells, _ := countCells(r, extent, precision)
		for i, c := range cells {
			if i == 0 {
				extent = bounds(c[:4])
			}
			extent = bounds{min(extent[0], c[0]), min(extent[1], c[1]), max(extent[2], c[2]), max(extent[3], c[3])}
		}
	}
	return extent
}

// A point is a member of a geo key, or an entity of a grid.
type point struct {
	Name     name        `json:"name"`
	X        float64     `json:"x"`
	Y        float64     `json:"y"`
	Distance float64     `json:"distance,omitempty"`
	Fields   [][2]string `json:"fields,omitempty"`
}

// pointsOf reads rows with WITHCOORD, or with WITHDIST, WITHCOORD and WITHFIELDS.
func pointsOf(rows resp.Value) []point {
	const maxFields = 12
	points := make([]point, len(rows.Elems))
	for i, row := range rows.Elems {
		p, place := &points[i], row.Elems[1]
		if len(row.Elems) == 4 {
			p.Distance, place = numberOf(row.Elems[1]), row.Elems[2]
			fields := row.Elems[3].Strings()
			for pair := range slices.Chunk(fields[:min(len(fields), 2*maxFields)], 2) {
				p.Fields = append(p.Fields, [2]string{shown(pair[0]), shown(pair[1])})
			}
		}
		p.Name, p.X, p.Y = nameOf(row.Elems[0].Text), numberOf(place.Elems[0]), numberOf(place.Elems[1])
	}
	return points
}

// A picture has members if there are few enough, and otherwise cells.
type picture struct {
	Total   int     `json:"total"`
	Cells   []cell  `json:"cells,omitempty"`
	Members []point `json:"members,omitempty"`
}

func geoMap(r *request) picture {
	view := bounds{r.number("west"), r.number("south"), r.number("east"), r.number("north")}
	cells, total := countCells(r, view, view.precision(maxCells))
	if total > maxMembers {
		return picture{Total: total, Cells: cells}
	}
	query := append(append([]string{"NEARBY", r.key()}, view.words()...), "COUNT", strconv.Itoa(maxMembers), "WITHCOORD")
	return picture{Total: total, Members: pointsOf(r.do(query...))}
}

func geoNearest(r *request) []point {
	return pointsOf(r.do("NEARBY", r.key(), spell(r.number("x")), spell(r.number("y")), "COUNT", "5",
		"WITHDIST", "WITHCOORD", "WITHFIELDS"))
}
