package web

import (
	"math"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	// everywhere is a radius that holds any grid.
	everywhere = 1e23
	// maxRead bounds the entities that are read to find those under the screen of a 3D grid.
	maxRead = 30_000
	// maxSeen bounds the list of what one entity sees.
	maxSeen = 200
)

type position [3]float64

// A gridReader asks the request's grid.
type gridReader struct {
	*request
	cellSize   float64
	dimensions int
	total      int64
}

func openGrid(r *request) gridReader {
	info := fieldsOf(r.do("GRID.INFO", r.key()))
	return gridReader{r, numberOf(info["size"]), max(2, int(info["dim"].Int)), info["entities"].Int}
}

// reach is the furthest coordinate from which the grid can be viewed.
func (g gridReader) reach() float64 { return g.cellSize * (math.MaxInt32 - 1) }

func (g gridReader) view(from position, radius float64, options ...string) []resp.Value {
	query := []string{"GRID.VIEW", g.key(), "FROMPOS"}
	for _, coordinate := range from[:g.dimensions] {
		query = append(query, spell(max(-g.reach(), min(coordinate, g.reach()))))
	}
	return g.do(slices.Concat(query, []string{"RADIUS", spell(radius)}, options)...).Elems
}

// span returns the least and the greatest coordinate on an axis. Seen from far enough along the axis, the outermost
// entity is the nearest.
func (g gridReader) span(axis int, near position) (ends [2]float64) {
	for i, end := range []float64{-g.reach(), g.reach()} {
		near[axis] = end
		if rows := g.view(near, everywhere, "COUNT", "1", "WITHCOORD"); len(rows) > 0 {
			ends[i] = numberOf(rows[0].Elems[1].Elems[axis])
		}
	}
	return ends
}

// gridExtent returns the left, bottom, right and top of the entities, with half a cell around them.
func gridExtent(r *request) [4]float64 {
	g := openGrid(r)
	xs, ys, pad := g.span(0, position{}), g.span(1, position{}), g.cellSize/2
	return [4]float64{xs[0] - pad, ys[0] - pad, xs[1] + pad, ys[1] + pad}
}

// A world is the entities of a grid that are in view, seen from above.
type world struct {
	CellSize float64 `json:"cellSize"`
	Total    int64   `json:"total"`
	Members  []point `json:"members"`
	// Cut says that more may be in view, further from its middle.
	Cut bool `json:"cut"`
}

func gridWorld(r *request) world {
	g, view := openGrid(r), r.view()
	middle := position{(view[0] + view[2]) / 2, (view[1] + view[3]) / 2}
	radius, limit := math.Hypot(view[2]-view[0], view[3]-view[1])/2, 2*maxMembers
	if g.dimensions == 3 { // the sphere must hold all heights under the screen
		heights := g.span(2, middle)
		middle[2] = (heights[0] + heights[1]) / 2
		radius, limit = math.Hypot(radius, (heights[1]-heights[0])/2+g.cellSize), maxRead
	}
	rows := g.view(middle, radius, slices.Concat(r.filters(), r.drawnColumns(), []string{"COUNT", strconv.Itoa(limit)})...)
	members := slices.DeleteFunc(r.drawnPoints(rows), func(p point) bool {
		return p.X < view[0] || p.Y < view[1] || p.X > view[2] || p.Y > view[3]
	})
	return world{g.cellSize, g.total, members[:min(len(members), maxMembers)], len(rows) == limit || len(members) > maxMembers}
}

// A sight is the nearest of those whom an entity sees, and the number of them all.
type sight struct {
	Total   int     `json:"total"`
	Members []point `json:"members"`
}

func gridView(r *request) sight {
	query := append([]string{"GRID.VIEW", r.key(), "FROMMEMBER", r.query.Get("member")}, r.filters()...)
	rows := r.do(append(query, "COUNT", strconv.Itoa(maxSeen), "WITHDIST", "WITHCOORD", "WITHFIELDS")...).Elems
	s := sight{len(rows), r.listedPoints(rows)}
	if s.Total == maxSeen {
		s.Total = max(maxSeen, len(r.do(query...).Elems))
	}
	return s
}

func gridFields(r *request) []name {
	near := position{r.number("x"), r.number("y")}
	return fieldNames(openGrid(r).view(near, everywhere, "COUNT", strconv.Itoa(sampledMembers), "WITHFIELDS"))
}

func gridEntity(r *request) *detail { return entityOf(r, r.key(), r.query.Get("member")) }

// entityOf returns nil for a missing entity.
func entityOf(r *request, key, entity string) *detail {
	found := fieldsOf(r.do("GRID.GET", key, entity))
	if len(found) == 0 {
		return nil
	}
	return r.detailOf(entity, found["pos"].Elems, found)
}
