package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

// looksLikeJSON looks far enough to tell an object, or an array of them, from a title in brackets.
func looksLikeJSON(text string) bool {
	rest, isArray := strings.CutPrefix(strings.TrimSpace(text), "[")
	rest, isObject := strings.CutPrefix(strings.TrimSpace(rest), "{")
	return isObject || isArray && rest == "]"
}

func checkJSON(text string) *json.SyntaxError {
	fault, _ := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(struct{})))
	return fault
}

// jsonRows reads one document, or else a value on each line.
func jsonRows(text string) (iter.Seq[row], error) {
	fault := checkJSON(text)
	if fault == nil {
		return func(yield func(row) bool) { documentRows(text, 1, yield) }, nil
	}
	if !hasObjectLine(text) {
		line := 1 + strings.Count(text[:max(fault.Offset-1, 0)], "\n")
		return nil, fmt.Errorf("line %d: invalid JSON: %w", line, fault)
	}
	return func(yield func(row) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			if isBlank(line) {
				continue
			}
			var more bool
			if fault := checkJSON(line); fault != nil {
				more = yield(row{line: number, err: fmt.Errorf("invalid JSON: %w", fault)})
			} else {
				more = documentRows(line, number, yield)
			}
			if !more {
				return
			}
		}
	}, nil
}

// hasObjectLine reports whether either of the first two lines is a whole object, as in JSON Lines.
func hasObjectLine(text string) bool {
	for range 2 {
		var line string
		line, text, _ = strings.Cut(strings.TrimSpace(text), "\n")
		if strings.HasPrefix(line, "{") && checkJSON(line) == nil {
			return true
		}
	}
	return false
}

// documentRows yields the elements of an array or a FeatureCollection, or else the value itself. text is valid JSON
// that starts on the given line.
func documentRows(text string, line int, yield func(row) bool) bool {
	counted, items, more := 0, 0, true
	emit := func(_, value gjson.Result) bool {
		breaks := strings.Count(text[counted:value.Index], "\n")
		line, counted, items = line+breaks, value.Index, items+1
		r := objectRow(value)
		r.line = line
		if breaks == 0 && items > 1 {
			r.item = items
		}
		more = yield(r)
		return more
	}
	switch document := gjson.Parse(text); {
	case document.IsArray():
		document.ForEach(emit)
	case document.Get("type").Str == "FeatureCollection" && document.Get("features").IsArray():
		document.Get("features").ForEach(emit)
	default:
		emit(document, document)
	}
	return more
}

func objectRow(object gjson.Result) row {
	if !object.IsObject() {
		return row{err: fmt.Errorf("%.40q is not an object", object.Raw)}
	}
	var r row
	geometry := object
	switch kind := object.Get("type").Str; {
	case kind == "Feature" && object.Get("geometry").Exists():
		if id := object.Get("id"); id.Type != gjson.Null {
			r.cells = append(r.cells, cell{"id", cellText(id)})
		}
		r.cells, geometry = appendCells(r.cells, object.Get("properties")), object.Get("geometry")
	case kind == "GeometryCollection" && object.Get("geometries").IsArray():
	case kind == "" || !object.Get("coordinates").IsArray():
		return row{cells: appendCells(nil, object)}
	}
	if kind := geometry.Get("type").Str; kind == "Polygon" || kind == "MultiPolygon" || kind == "GeometryCollection" {
		r.area = geometry.Get("@ugly").Raw
	} else {
		r.point, r.err = pointOf(geometry)
	}
	return r
}

func pointOf(geometry gjson.Result) (*[2]string, error) {
	if !geometry.IsObject() {
		return nil, errors.New("the feature has no geometry")
	}
	if kind := geometry.Get("type").Str; kind != "Point" {
		return nil, fmt.Errorf("the geometry is %.40q; only a Point or polygons can be imported", kind)
	}
	position := geometry.Get("coordinates").Array()
	if len(position) < 2 {
		return nil, errors.New("a Point needs a longitude and a latitude")
	}
	return &[2]string{cellText(position[0]), cellText(position[1])}, nil
}

func appendCells(cells []cell, object gjson.Result) []cell {
	if object.IsObject() {
		object.ForEach(func(name, value gjson.Result) bool {
			cells = append(cells, cell{name.Str, cellText(value)})
			return true
		})
	}
	return cells
}

// cellText keeps a number as it was written, and an array or object as compact JSON. Null is empty.
func cellText(value gjson.Result) string {
	switch value.Type {
	case gjson.String, gjson.Null:
		return value.Str
	case gjson.JSON:
		return value.Get("@ugly").Raw
	}
	return value.Raw
}
