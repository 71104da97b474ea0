package web

import (
	"slices"
	"strconv"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/geojson"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	maxFences        = 500
	maxClickedFences = 20
	maxShapeBytes    = 4 << 20
)

// A fence has either its shape, as the server reads it, or its fields. A point is a line of one vertex.
type fence struct {
	Name   string           `json:"name"`
	Areas  []orb.Polygon    `json:"areas,omitempty"`
	Lines  []orb.LineString `json:"lines,omitempty"`
	Fields [][2]string      `json:"fields,omitempty"`
	// Distance is from a click, in metres.
	Distance float64 `json:"distance,omitempty"`
}

type fenceList struct {
	Fences []fence `json:"fences"`
	More   bool    `json:"more"`
}

func (f *fence) add(geometry orb.Geometry) {
	switch g := geometry.(type) {
	case orb.Point:
		f.Lines = append(f.Lines, orb.LineString{g})
	case orb.MultiPoint:
		for _, p := range g {
			f.add(p)
		}
	case orb.LineString:
		f.Lines = append(f.Lines, g)
	case orb.MultiLineString:
		f.Lines = append(f.Lines, g...)
	case orb.Polygon:
		f.Areas = append(f.Areas, g)
	case orb.MultiPolygon:
		f.Areas = append(f.Areas, g...)
	case orb.Collection:
		for _, part := range g {
			f.add(part)
		}
	}
}

// shapesOf reads rows with WITHSHAPE, as far as there is room. The first always has room.
func shapesOf(r *request, rows []resp.Value) fenceList {
	list, size := fenceList{Fences: []fence{}}, 0
	for _, row := range rows[:min(len(rows), maxFences)] {
		shape, err := geojson.UnmarshalGeometry([]byte(row.Elems[1].Text))
		if err != nil {
			r.fail(err)
			break
		}
		f := fence{Name: shown(row.Elems[0].Text)}
		f.add(shape.Geometry())
		list.Fences, size = append(list.Fences, f), size+len(row.Elems[1].Text)
		if size > maxShapeBytes {
			break
		}
	}
	list.More = len(list.Fences) < len(rows)
	return list
}

// listFences returns the fences in view, from its middle outwards.
func listFences(r *request) fenceList {
	view := r.view()
	lon, lat := view.middle()
	query := []string{"FENCE.NEARBY", r.key(), "FROMLONLAT", spell(lon), spell(lat), "COUNT", strconv.Itoa(maxFences + 1)}
	return shapesOf(r, r.do(slices.Concat(query, view.words(), []string{"WITHSHAPE"})...).Elems)
}

// namedFences finds each fence among those that meet it, since no command gives a shape by name.
func namedFences(r *request, key string, names []string) fenceList {
	var rows []resp.Value
	for _, name := range names {
		query := []string{"FENCE.NEARBY", key, "BYFENCE", key, name}
		meeting, _ := r.try(query...)
		at := slices.Index(meeting.Strings(), name)
		if at > 0 {
			query = append(query, "AFTERMEMBER", meeting.Elems[at-1].Text)
		}
		if at >= 0 {
			rows = append(rows, r.do(append(query, "COUNT", "1", "WITHSHAPE")...).Elems...)
		}
	}
	return shapesOf(r, rows)
}

// clickedFences returns the fields of the fences within reach of a click, so that a line can be hit too.
func clickedFences(r *request) fenceList {
	rows := r.do("FENCE.NEARBY", r.key(), spell(r.number("x")), spell(r.number("y")), spell(r.number("reach")), "m",
		"COUNT", strconv.Itoa(maxClickedFences+1), "WITHDIST", "WITHFIELDS").Elems
	list := fenceList{Fences: []fence{}, More: len(rows) > maxClickedFences}
	for _, row := range rows[:min(len(rows), maxClickedFences)] {
		list.Fences = append(list.Fences, fence{
			Name: shown(row.Elems[0].Text), Distance: numberOf(row.Elems[1]), Fields: pairsOf(row.Elems[2]),
		})
	}
	return list
}
