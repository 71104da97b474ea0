package importer

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	lineJSON     = `{"type":"LineString","coordinates":[[1,2],[3,4]]}`
	triangleJSON = `{"type":"Polygon","coordinates":[[[0,0],[1,1],[1,0],[0,0]]]}`
)

func TestAltitudesAndMultiPoints(t *testing.T) {
	feature := func(id, geometry, properties string) string {
		return `{"type":"Feature","id":"` + id + `","geometry":` + geometry + `,"properties":{` + properties + "}}\n"
	}
	const high = `{"type":"Point","coordinates":[4.5,52.5,87.5]}`
	expect(t, feature("a", high, "")+feature("b", high, `"alt":87.50`)+feature("c", high, `"alt":"roof"`)+
		feature("d", `{"type":"MultiPoint","coordinates":[[1,2,3],[4,5]]}`, `"n":1`)+
		feature("e", `{"type":"MultiPoint","coordinates":[[1,2]]}`, "")+feature("d:2", high, ""), Options{},
		"a 4.5 52.5 alt|87.5", "b 4.5 52.5 alt|87.5", "c 4.5 52.5 alt|roof|alt:2|87.5",
		"d:1 1 2 n|1|alt|3", "d:2 4 5 n|1", "e 1 2 ", `line 6: id "d:2" is already on line 4`)
}

func TestAJSONNumberHasOneSpelling(t *testing.T) {
	for number, want := range map[string]string{
		"7": "7", "7.0": "7", "0.7e1": "7", "700": "700", "7E+2": "700", "7.50": "7.5", "-0.0": "0", "1e-7": "0.0000001",
		"12345678901234567891.0": "12345678901234567891", "1e999999999": "1e999999999", `"7.0"`: "7.0",
	} {
		expect(t, `{"id":"a","lat":1,"lon":2,"line":`+number+"}", Options{}, "a 2 1 line|"+want)
	}
}

func TestWhatGeoJSONHoldsBesideItsRowsIsNamed(t *testing.T) {
	const high = `{"type":"LineString","coordinates":[[1,2,9],[3,4,9]]}`
	expect(t, `{"type":"FeatureCollection","bbox":[1,2,3,4],"licence":"CC0","features":[
		{"type":"Feature","id":1,"title":"x","geometry":{"type":"Point","coordinates":[1,2,3,4]}},
		{"type":"Feature","id":2,"title":"y","geometry":`+high+`,"properties":{"a":1,"a":2}}]}`, Options{},
		"1 1 2 alt|3", "2 "+high+" a|1|a:2|2",
		"left out: a point's numbers after its altitude (line 2)",
		`left out: the feature's own "title" (2 times, from line 2)`,
		"left out: the altitudes of a line or polygon (line 3)", `left out: the collection's own "licence" (line 1)`)
	expect(t, `{"version":1,"elements":[{"lat":1,"lon":2}]}`, Options{}, `line 1: the rows are inside "elements"`)
	expect(t, `{"id":"a","features":["wifi"],"lat":1,"lon":2}`, Options{}, `a 2 1 features|["wifi"]`)
}

func TestWKT(t *testing.T) {
	expect(t, `name;the_geom;kind
road;LINESTRING (1 2, 3 4);a
park;POLYGON((0 0,1 1,1 0,0 0));b
mast;POINT Z (1 2 30);
post;POINT M (1 2 77);
path;LINESTRING M (1 2 5, 3 4 6);
json;`+lineJSON+`;

grid;"SRID=27700;POINT(530000 180000)";
cut;POLYGON((0 0,1 1;
none;POINT EMPTY;
hex;0101000020E6100000000000000000F03F0000000000000040;
metres;POINT(530000 180000);
`, Options{}, "mast 1 2 alt|30", "post 1 2 ", "road "+lineJSON+" name|road|kind|a", "park "+triangleJSON+" name|park|kind|b",
		"path "+lineJSON+" name|path", "json "+lineJSON+" name|json",
		`line 9: the coordinates are in the system "EPSG:27700"`, "line 10: invalid WKT", "line 11: the geometry is empty",
		"line 12: the geometry is WKB", "line 13: longitude 530000 is outside -180..180; if it is projected",
		"left out: the measures (M) in WKT (2 times, from line 5)")
	for _, header := range []string{"", "WKT\n"} {
		expect(t, header+"LINESTRING (1 2, 3 4)\nPOINT (5 6)\n", Options{}, "2 5 6 ", "1 "+lineJSON, numbered)
	}
	const both = "id,lat,lon,wkt\na,1,2,\"LINESTRING (1 2, 3 4)\"\n"
	expect(t, both, Options{}, "a 2 1 wkt|LINESTRING (1 2, 3 4)",
		`"wkt" stays a field, as the row has a longitude and a latitude; --geometry "wkt" uses it instead (line 2)`)
	expect(t, both, Options{Geometry: "wkt"}, "a "+lineJSON+" lat|1|lon|2")
}

const walk = `<?xml version="1.0" encoding="UTF-8"?>
<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1" xmlns:x="urn:x">
<metadata><name>Sunday</name></metadata>
<wpt lat="48.5" lon="2.5"><ele>87.5</ele><name>Café &amp; bar</name>
  <link href="https://example.com/"><text>Menu</text></link><extensions><x:stars>4</x:stars></extensions></wpt>
<wpt lat="48.6" lon="2.6"/>
<wpt lat="91" lon="200"/>
<rte><name>plan</name><rtept lat="2" lon="1"/><rtept lat="4" lon="3"/></rte>
<trk><type>hike</type>
  <trkseg><trkpt lat="2" lon="1"><time>2026-03-01T10:00:00Z</time></trkpt><trkpt lat="4" lon="3"/></trkseg>
  <trkseg><trkpt lat="6" lon="5"/></trkseg></trk>
<trk><name>unused</name></trk>
</gpx>`

func TestGPX(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(walk, "UTF-8", "UTF-16", 1))
	latin1 := strings.NewReplacer("UTF-8", "ISO-8859-1", "é", "\xe9").Replace(walk)
	for _, text := range []string{walk, utf16, latin1} {
		expect(t, text, Options{},
			"Café & bar 2.5 48.5 link|https://example.com/|link.text|Menu|stars|4|alt|87.5", "wpt2 2.6 48.6 ",
			"plan "+lineJSON+" name|plan",
			`trk1 {"type":"MultiLineString","coordinates":[[[1,2],[3,4]],[[5,6],[5,6]]]} type|hike`,
			"line 7: longitude 200 is outside", "line 12: the <trk> has no points",
			"left out: the file's own <metadata> (line 3)", "left out: <time> along a track or route (line 9)")
	}
}
