package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/sheet"
)

// emitObject fills in r from a feature, a bare geometry or an object of columns, and yields it.
func emitObject(object gjson.Result, r row, yield func(row) bool) error {
	switch kind := object.Get("type").Str; {
	case !object.IsObject():
		r.err = fmt.Errorf("%.40q is not an object", trimJSON(object.Raw))
	case kind == "Topology" && object.Get("arcs").IsArray():
		return errors.New("this is TopoJSON; convert it with GDAL: ogr2ogr -f GeoJSON out.geojson FILE")
	case kind == "Feature" && object.Get("geometry").Exists(),
		object.Get("geometry").IsObject() && object.Get("properties").IsObject(): // its type is missing or misspelt
		r.readFeature(object)
	case kind == "GeometryCollection" && object.Get("geometries").IsArray(),
		slices.Contains(geometryTypes, kind) && object.Get("coordinates").IsArray():
		r.geometry = new(geometry)
		*r.geometry, r.err = parseGeometry(object)
	default:
		r.cells = appendCells(nil, object)
		r.err = wrappedRows(object, r.cells)
	}
	return emit(yield, r)
}

func (r *row) readFeature(feature gjson.Result) {
	if id := cellText(feature.Get("id")); id != "" {
		r.cells = append(r.cells, cell{"id", id})
	}
	properties := feature.Get("properties")
	r.cells, r.byID = appendCells(r.cells, properties), feature.Get(sheet.NamedByID).Type == gjson.True
	g, err := parseGeometry(feature.Get("geometry"))
	g.leftOut = append(g.leftOut,
		foreignMembers(feature, "feature", "id", "geometry", "properties", sheet.NamedByID)...)
	if !properties.IsObject() && cellText(properties) != "" && cellText(properties) != "[]" {
		g.leftOut = append(g.leftOut, "properties that are not an object")
	}
	r.geometry, r.err = &g, cmp.Or(checkCRS(feature.Get("crs")), err)
}

// wrappedRows explains an object that has no position, but an array of objects that do, as web APIs answer.
func wrappedRows(object gjson.Result, cells []cell) (err error) {
	if !slices.ContainsFunc(cells, func(c cell) bool { return strings.HasPrefix(c.value, "[{") }) ||
		findLayout(cells, Options{}).placed() {
		return nil
	}
	object.ForEach(func(name, value gjson.Result) bool {
		if value.IsArray() && findLayout(appendCells(nil, value.Get("0")), Options{}).placed() {
			err = fmt.Errorf("the rows are inside %.40q; take them out, as with jq -c '.[%.40[1]q][]'", name.Str)
		}
		return err == nil
	})
	return err
}

// foreignMembers names the members of a GeoJSON object that import has no place for.
func foreignMembers(object gjson.Result, owner string, used ...string) (leftOut []string) {
	object.ForEach(func(name, value gjson.Result) bool {
		// A bounding box says nothing that the coordinates do not.
		if name.Str != "type" && name.Str != "bbox" && name.Str != "crs" && !slices.Contains(used, name.Str) {
			leftOut = append(leftOut, fmt.Sprintf("the %s's own %.40q", owner, name.Str))
		}
		return true
	})
	return leftOut
}

// inDegrees matches the names of WGS 84, and of the national datums that agree with it to about two metres: NAD83,
// ETRS89, GDA94, GDA2020, SIRGAS 2000, CGCS2000, JGD2000, JGD2011, NZGD2000 and RGF93.
var inDegrees = regexp.MustCompile(
	`(?i)(?:^|\D)(?:CRS:?8[34]h?|WGS ?84|4326|4979|4269|4617|4258|4283|7844|4674|4490|4612|6668|4167|4171)$`)

// checkCRS refuses the "crs" member that GeoJSON had before RFC 7946, unless it says what is assumed anyway.
func checkCRS(crs gjson.Result) error {
	properties := crs.Get("properties")
	return checkSystem(cmp.Or(properties.Get("name").Str, properties.Get("code").String(), properties.Get("href").Str))
}

func checkSystem(name string) error {
	if name == "" || inDegrees.MatchString(name) {
		return nil
	}
	return fmt.Errorf("the coordinates are in the system %.60q; %s", name, projectedAdvice)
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

// cellText spells a number plainly, and an array or object as compact JSON. Null is empty.
func cellText(value gjson.Result) string {
	switch value.Type {
	case gjson.String, gjson.Null:
		return value.Str
	case gjson.Number:
		return plainNumber(value.Raw)
	case gjson.JSON:
		return value.Get("@ugly").Raw
	}
	return value.Raw
}
