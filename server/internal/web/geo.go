package web

import (
	"math"
	"slices"
	"strconv"

	"github.com/mmcloughlin/geohash"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// maxCells keeps a picture's size to that of the screen, whatever the key's.
const maxCells = 16_000

// bounds are west, south, east and north. West lies beyond east if they cross the antimeridian.
type bounds [4]float64

func (b bounds) words() []string {
	return []string{"BYBOUNDS", spell(b[0]), spell(b[1]), spell(b[2]), spell(b[3])}
}

func (b bounds) width() float64 {
	if b[2] < b[0] {
		return b[2] - b[0] + 360
	}
	return b[2] - b[0]
}

func (b bounds) middle() (lon, lat float64) {
	return math.Remainder(b[0]+b.width()/2, 360), (b[1] + b[3]) / 2
}

// precision returns the finest at which the bounds hold at most limit cells.
func (b bounds) precision(limit float64) int {
	for precision := 12; precision > 1; precision-- {
		bits := 5 * precision
		columns, rows := math.Ldexp(b.width()/360, bits-bits/2), math.Ldexp((b[3]-b[1])/180, bits/2)
		if (columns+1)*(rows+1) <= limit {
			return precision
		}
	}
	return 1
}

// A cell is its bounds and then its count.
type cell [5]float64

// A picture has members if there are few enough, and otherwise cells.
type picture struct {
	Total   int     `json:"total"`
	Cells   []cell  `json:"cells,omitempty"`
	Members []point `json:"members,omitempty"`
}

func (r *request) view() bounds {
	return bounds{r.number("west"), r.number("south"), r.number("east"), r.number("north")}
}

func cellsOf(reply resp.Value) (p picture) {
	for pair := range slices.Chunk(reply.Elems, 2) {
		box, count := geohash.BoundingBox(pair[0].Text), pair[1]
		if len(count.Elems) > 0 { // with its centroid
			count = count.Elems[0]
		}
		p.Cells = append(p.Cells, cell{box.MinLng, box.MinLat, box.MaxLng, box.MaxLat, float64(count.Int)})
		p.Total += int(count.Int)
	}
	return p
}

func geoMap(r *request) picture {
	view := r.view()
	choice := append(view.words(), r.filters()...)
	cellsAt := func(precision int) picture {
		return cellsOf(r.do(append([]string{"GEOCELLS", r.key(), strconv.Itoa(precision)}, choice...)...))
	}
	precision := view.precision(maxCells)
	if p := cellsAt(precision); p.Total > maxMembers {
		// A finer cell is a 32nd of one, so cells can be large. Where most are empty there is room for the finer ones.
		if view.precision(3*maxCells) > precision && 32*len(p.Cells) <= maxCells {
			return cellsAt(precision + 1)
		}
		return p
	}
	rows := r.do(slices.Concat([]string{"NEARBY", r.key(), "COUNT", strconv.Itoa(maxMembers)}, choice, r.drawnColumns())...)
	return picture{Total: len(rows.Elems), Members: r.drawnPoints(rows.Elems)}
}

func nearestRows(r *request, count int, options ...string) []resp.Value {
	query := []string{"NEARBY", r.key(), spell(r.number("x")), spell(r.number("y")), "COUNT", strconv.Itoa(count)}
	return r.do(append(query, options...)...).Elems
}

func geoNearest(r *request) []point {
	return r.listedPoints(nearestRows(r, 5, append(r.filters(), "WITHDIST", "WITHCOORD", "WITHFIELDS")...))
}

// sampledMembers is how many members near the middle of the view give the names of the fields.
const sampledMembers = 200

func geoFields(r *request) []name { return fieldNames(nearestRows(r, sampledMembers, "WITHFIELDS")) }

func geoMember(r *request) *detail { return memberOf(r, r.key(), r.query.Get("member")) }

// memberOf returns nil for a missing member.
func memberOf(r *request, key, member string) *detail {
	found := fieldsOf(r.do("GEOGET", key, member))
	if len(found) == 0 {
		return nil
	}
	d := r.detailOf(member, []resp.Value{found["lon"], found["lat"]}, found)
	d.Reported = found["ts"].Int
	return d
}
