package exporter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/twpayne/go-geom"
	"github.com/twpayne/go-geom/encoding/geojson"
	"github.com/twpayne/go-geom/encoding/wkt"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/sheet"
)

// Pages of fences start small, since one shape can take megabytes. They double until they hold pageBytes, since the
// server visits every fence for each page.
const (
	firstPageFences = 100
	pageBytes       = 4 << 20
)

// A fence is written so that import gives it the same name and fields. Import names a shape by its property "name", or
// else by its id, and keeps an id that it does not use as the field "id".
type fence struct {
	name   string
	shape  string // GeoJSON
	fields []cell // under their own names
}

func (s *source) fences(format Format, yield func(record) error) error {
	query := []string{"FENCE.NEARBY", s.key, "BYBOUNDS", "-180", "-90", "180", "90", "WITHFIELDS", "WITHSHAPE"}
	var after []string
	for count := firstPageFences; ; {
		page, err := s.do(slices.Concat(query, after, []string{"COUNT", strconv.Itoa(count)})...)
		if err != nil {
			return fmt.Errorf("%w; --no-fences exports the members alone", err)
		}
		size := 0
		for _, row := range page.Elems {
			f := newFence(row.Elems[0].Text, row.Elems[2].Text, row.Elems[1].Strings())
			cells, err := f.cells(format)
			if err != nil {
				return fmt.Errorf("fence %.40q: %w", f.name, err)
			}
			s.countInexact(f.fields)
			s.outcome.Fences++
			if err := yield(record{cells, f}); err != nil {
				return err
			}
			after, size = []string{"AFTERMEMBER", f.name}, size+len(f.shape)
		}
		if len(page.Elems) < count {
			return nil
		}
		if size < pageBytes {
			count *= 2
		}
	}
}

func newFence(name, shape string, fields []string) *fence {
	f := &fence{name: name, shape: shape}
	if strings.HasSuffix(gjson.Get(shape, "type").Str, "Point") { // which import would take for members
		f.shape = `{"type":"GeometryCollection","geometries":[` + shape + `]}`
	}
	for pair := range slices.Chunk(fields, 2) {
		f.fields = append(f.fields, cell{column: pair[0], text: pair[1]})
	}
	return f
}

func isName(c cell) bool { return strings.EqualFold(c.column, "name") }

// identify returns the id to write, which may be empty, and the fields that remain. If byName is set, the fence's only
// field called name holds its name, so that the id is free for the field of that name.
func (f *fence) identify() (id string, fields []cell, byName bool) {
	fields = slices.Clone(f.fields)
	at := slices.IndexFunc(fields, isName)
	if at < 0 || fields[at].text != f.name || slices.ContainsFunc(fields[at+1:], isName) {
		return f.name, fields, false
	}
	if at := slices.IndexFunc(fields, func(c cell) bool { return c.column == "id" }); at >= 0 {
		id = fields[at].text
		fields = slices.Delete(fields, at, at+1)
	}
	return id, fields, true
}

// cells returns the row for CSV, which has no position but a geometry in WKT.
func (f *fence) cells(format Format) ([]cell, error) {
	id, fields, byName := f.identify()
	for i, c := range fields {
		if isName(c) && !byName {
			fields[i].column = sheet.Column(c.column, "name")
		} else {
			fields[i].column = sheet.Column(c.column, reservedTitles...)
		}
	}
	row := append([]cell{{column: "id", text: id}, {column: "lon"}, {column: "lat"}}, fields...)
	if format != CSV {
		return row, nil
	}
	var shape geom.T
	if err := geojson.Unmarshal([]byte(f.shape), &shape); err != nil {
		return nil, err
	}
	text, err := wkt.Marshal(shape)
	return append(row, cell{column: "geometry", text: text}), err
}

func (f *fence) appendFeature(b []byte) []byte {
	id, fields, byName := f.identify()
	b = append(b, `{"type":"Feature",`...)
	if id != "" {
		b = append(appendText(append(b, `"id":`...), id), ',')
	}
	if !byName && slices.ContainsFunc(fields, isName) {
		b = append(b, `"`+sheet.NamedByID+`":true,`...)
	}
	for i, c := range fields {
		fields[i].column = sheet.Column(c.column)
	}
	return append(appendProperties(append(b, `"geometry":`+f.shape+`,"properties":`...), fields), '}')
}
