package grids_test

import (
	"encoding/binary"
	"math"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A sighting is an entity as a client holds it. An empty field is missing.
type sighting struct {
	at       gridPoint
	hp, team string
}

func (s *sighting) set(field, value string) {
	*map[string]*string{"hp": &s.hp, "team": &s.team}[field] = value
}

type namedSighting struct {
	name string
	sighting
}

// views has what each observer sees.
type views map[string]map[string]sighting

func (v views) put(observer, name string, s sighting) {
	if v[observer] == nil {
		v[observer] = map[string]sighting{}
	}
	v[observer][name] = s
}

// A gateway holds views as a client does, and refuses news that does not fit them. It reads each form of a reply from
// its description in the manual.
type gateway struct {
	t           *testing.T
	form, frame string
	views       views
	// For the compact form:
	byID    map[int]*namedSighting
	viewIDs map[int]map[int]bool
}

func newGateway(t *testing.T, form string) *gateway { return &gateway{t: t, form: form, frame: "0"} }

func (g *gateway) apply(reply resp.Value) {
	g.frame = reply.Elems[0].Text
	if reply.Elems[1].Int == 1 {
		g.views, g.byID, g.viewIDs = views{}, map[int]*namedSighting{}, map[int]map[int]bool{}
	}
	switch changes := reply.Elems[2]; g.form {
	case "COMPACT":
		g.applyCompact(&blobReader{rest: []byte(changes.Text)})
	case "PACKED":
		g.applyPacked(&blobReader{rest: []byte(changes.Text)})
	default:
		for _, change := range changes.Elems {
			lists := change.Elems[1:]
			g.applyChange(change.Elems[0].Text, [3][]namedSighting{plainRows(lists[0]), plainRows(lists[1]), plainRows(lists[2])})
		}
	}
}

func plainRows(list resp.Value) (rows []namedSighting) {
	for _, entry := range list.Elems {
		row := namedSighting{name: entry.Text}
		for i, column := range entry.Elems {
			switch {
			case i == 0:
				row.name = column.Text
			case column.Text != "":
				row.at[i-1], _ = strconv.ParseFloat(column.Text, 64)
			}
			for pairs := column.Elems; len(pairs) > 0; pairs = pairs[2:] {
				row.set(pairs[0].Text, pairs[1].Text)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// applyChange takes those that entered, moved and left.
func (g *gateway) applyChange(observer string, lists [3][]namedSighting) {
	const entered, moved, left = 0, 1, 2
	if len(lists[entered])+len(lists[moved])+len(lists[left]) == 0 {
		g.t.Fatalf("%s is listed without news", observer)
	}
	for kind, rows := range lists {
		for _, row := range rows {
			was, held := g.views[observer][row.name]
			if held == (kind == entered) || kind == moved && was == row.sighting {
				g.t.Fatalf("%s holds %v and is told %v", observer, g.views[observer], lists)
			}
			g.views.put(observer, row.name, row.sighting)
			if kind == left {
				delete(g.views[observer], row.name)
			}
		}
	}
}

type blobReader struct {
	rest   []byte
	dim    int
	fields []string
}

func (r *blobReader) take(n int) (b []byte) {
	b, r.rest = r.rest[:n], r.rest[n:]
	return b
}

func (r *blobReader) number(width int) int {
	var padded [4]byte
	copy(padded[:], r.take(width))
	return int(binary.LittleEndian.Uint32(padded[:]))
}

func (r *blobReader) length() int {
	length, size := binary.Uvarint(r.rest)
	r.take(size)
	return int(length)
}

func (r *blobReader) fieldNames() {
	for range r.number(1) {
		r.fields = append(r.fields, string(r.take(r.length())))
	}
}

func (r *blobReader) position(s *sighting) {
	for axis := range r.dim {
		s.at[axis] = math.Float64frombits(binary.LittleEndian.Uint64(r.take(8)))
	}
}

func (r *blobReader) values(s *sighting) {
	for _, field := range r.fields {
		s.set(field, string(r.take(max(r.length()-1, 0))))
	}
}

func (r *blobReader) row() (row namedSighting) {
	row.name = string(r.take(r.length()))
	r.position(&row.sighting)
	r.values(&row.sighting)
	return row
}

func (g *gateway) applyPacked(r *blobReader) {
	version := r.number(1)
	r.dim = r.number(1)
	rows := make([]namedSighting, r.number(4))
	if version == 2 {
		r.fieldNames()
	}
	for i := range rows {
		rows[i] = r.row()
	}
	for width := r.number(1); len(r.rest) > 0; {
		observer := rows[r.number(width)].name
		var lists [3][]namedSighting
		for kind, count := range [3]int{r.number(width), r.number(width), r.number(width)} {
			for range count {
				lists[kind] = append(lists[kind], rows[r.number(width)])
			}
		}
		g.applyChange(observer, lists)
	}
}

func (g *gateway) require(holds bool, what string) {
	if !holds {
		g.t.Fatal("in the compact form, " + what)
	}
}

func (g *gateway) applyCompact(r *blobReader) {
	g.require(r.number(1) == 3, "the version is wrong")
	r.dim = r.number(1)
	r.fieldNames()
	for range r.number(4) {
		id, row := r.number(4), r.row()
		g.require(g.byID[id] == nil, "an id is introduced twice")
		g.byID[id], g.viewIDs[id] = &row, map[int]bool{}
	}
	for _, read := range []func(*sighting){r.position, r.values} {
		for range r.number(4) {
			e := g.byID[r.number(4)]
			before := e.sighting
			read(&e.sighting)
			g.require(e.sighting != before, e.name+" is listed without news")
		}
	}
	for range r.number(4) {
		view, entered, left := g.viewIDs[r.number(4)], r.number(4), r.number(4)
		g.require(entered+left > 0, "an observer is listed without news")
		for i := range entered + left {
			id := r.number(4)
			g.require(view[id] == (i >= entered), "an entity enters or leaves twice")
			view[id] = true
			if i >= entered {
				delete(view, id)
			}
		}
	}
	for range r.number(4) {
		id := r.number(4)
		g.require(g.byID[id] != nil && len(g.viewIDs[id]) == 0, "a forgotten entity is unknown, or has a view")
		delete(g.byID, id)
		delete(g.viewIDs, id)
	}
	g.require(len(r.rest) == 0, "bytes follow the last section")
	g.views = views{}
	for observer, view := range g.viewIDs {
		for id := range view {
			g.views.put(g.byID[observer].name, g.byID[id].name, g.byID[id].sighting)
		}
	}
}
