package importer

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const clean = "id,name,height,lat,lon\n" +
	"a,Café Noir,12.5,48.8566,2.3522\n" +
	"007,\"Pier 1, North\",3,-33.9,-70.25\n" +
	"c,Pole,,90,180\n"

// describe lists the members, the fences, the bad rows and the notes.
func describe(t *testing.T, f *File) []string {
	t.Helper()
	var members, fences, bad []string
	err := f.Each(func(p Place) bool {
		switch fields := strings.Join(p.Fields, "|"); {
		case p.Err != nil:
			bad = append(bad, fmt.Sprintf("line %d: %v", p.Line, p.Err))
		case p.Shape != "":
			fences = append(fences, strings.TrimSpace(p.Name+" "+p.Shape+" "+fields))
		default:
			members = append(members, fmt.Sprintf("%s %v %v %s", p.Name, p.Lon, p.Lat, fields))
		}
		return true
	})
	if err != nil || len(members) != f.Members || len(fences) != f.Fences || len(bad) != f.Bad {
		t.Errorf("the check counted %d members, %d fences and %d bad rows, but there are %d, %d and %d: %v",
			f.Members, f.Fences, f.Bad, len(members), len(fences), len(bad), err)
	}
	return slices.Concat(members, fences, bad, f.Notes)
}

const numbered = "no column is called id, member or name, so rows are numbered from 1; --id names another"

// expect compares what describe lists. Of a bad row, want gives only the start.
func expect(t *testing.T, text string, options Options, want ...string) {
	t.Helper()
	f, err := Open(strings.NewReader(text), options)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	same := func(got, want string) bool {
		return got == want || strings.HasPrefix(want, "line ") && strings.HasPrefix(got, want)
	}
	if got := describe(t, f); !slices.EqualFunc(got, want, same) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEveryWayOfSavingGivesTheSameMembers(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	objects := []string{
		`{"id":"a","name":"Caf\u00e9 Noir","height":12.5,"lat":48.8566,"lon":2.3522}`,
		`{"id":"007","name":"Pier 1, North","height":3,"Latitude":"-33.9","LNG":-7.025e1}`,
		`{"name":"Pole","height":null,"lat":90,"lon":180,"id":"c"}`,
	}
	features := []string{
		`{"type":"Feature","id":"a","geometry":{"type":"Point","coordinates":[2.3522,48.8566]},` +
			`"properties":{"name":"Café Noir","height":12.5}}`,
		`{"properties":{"id":"007","name":"Pier 1, North","height":3},"type":"Feature",` +
			`"geometry":{"coordinates":[-70.25,-33.9],"type":"Point"}}`,
		`{"type":"Feature","id":"c","geometry":{"type":"Point","coordinates":[180,90]},"properties":{"name":"Pole"}}`,
	}
	for name, c := range map[string]struct {
		text    string
		options Options
	}{
		"clean":          {text: clean},
		"BOM and CRLF":   {text: "\ufeff" + replace("\n", "\r\n")},
		"CR":             {text: replace("\n", "\r")},
		"no last LF":     {text: strings.TrimSpace(clean)},
		"UTF-16":         {text: utf16},
		"Windows-1252":   {replace("é", "\xe9"), Options{Encoding: "windows-1252"}},
		"tabs":           {text: replace(`"`, "", ", ", ", ", ",", "\t")},
		"bars":           {text: replace(", ", ", ", ",", "|")},
		"decimal commas": {text: "sep=;\n" + replace(`"`, "", ", ", ", ", ",", ";", ".", ",")},
		"spaces":         {text: replace(", ", ", ", ",", ", ", "Noir", "Noir ")},
		"empty rows":     {text: replace("\n", "\n\n,,,,\n  \n")},
		"empty columns":  {text: replace("\n", ",,\n")},
		"header again":   {text: replace("c,Pole", "id,name,height,lat,lon\nc,Pole")},
		"typography":     {text: replace("-33.9", "−33.9°")},
		"other names":    {text: replace("id,", "ID,", "lat,lon", " LATITUDE ,Long")},
		"own names":      {replace("id,", "ref,", "lat,lon", "Y,X"), Options{ID: "ref", Lon: "x", Lat: "y"}},
		"GTFS":           {text: replace("id,", "stop_id,", "lat,lon", "stop_lat,stop_lon")},
		"units":          {text: replace("lat,lon", "latitude_deg,longitude_deg")},
		"Darwin Core":    {text: replace("lat,lon", "decimalLatitude,decimalLongitude")},
		"X and Y":        {text: replace("lat,lon", "Y,X")},
		"no header":      {replace("id,name,height,lat,lon\n", ""), Options{Columns: strings.Split("id,name,height,lat,lon", ",")}},
		"WKT": {text: replace("lat,lon", "WKT", "48.8566,2.3522", "POINT (2.3522 48.8566)",
			"-33.9,-70.25", "point(-70.25 -33.9)", "90,180", "SRID=4326;POINT(180 90)")},
		"sequence":          {text: "\x1e" + strings.Join(features, "\n\x1e") + "\n"},
		"indented sequence": {text: "\x1e" + strings.ReplaceAll(strings.Join(features, "\n\x1e"), "{", "{\n")},
		"untyped features":  {text: strings.ReplaceAll(strings.Join(features, "\n"), `"Feature"`, `"feature"`)},
		"two collections": {text: `{"type":"FeatureCollection","features":[` + features[0] + "]}\n" +
			`{"type":"FeatureCollection","features":[` + features[1] + "," + features[2] + "]}"},
		"crs": {text: `{"type":"FeatureCollection","crs":{"properties":{"name":"urn:ogc:def:crs:OGC:1.3:CRS84"}},` +
			`"features":[` + strings.Join(features, ",") + "]}"},
		"JSON Lines":    {text: "\n" + strings.Join(objects, "\r\n\r\n")},
		"JSON array":    {text: " [\n" + strings.Join(objects, ",\n") + "]"},
		"feature lines": {text: strings.Join(features, "\n")},
		"GeoJSON": {text: "\n{\"features\":[\n" + strings.Join(features, ",\n") +
			`],"type":"FeatureCollection"}`},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, c.text, c.options,
				"a 2.3522 48.8566 name|Café Noir|height|12.5", "007 -70.25 -33.9 name|Pier 1, North|height|3",
				"c 180 90 name|Pole")
		})
	}
}

func TestBadRowsAreNamedAndSpareTheirNeighbours(t *testing.T) {
	expect(t, `Title

id,lat,lon,note
a,1,2,"two
lines"
b,104,30,

c,NaN,1,
d,1,,
a,3,4,
,3,4,
e,1,5,2,5,x
f,1
g,1,2,"unclosed
h,1,2,6" pipe
i,1,181,
j,1,2,"open
k,0x1p2,2,
l,5,6,last
`, Options{}, "a 2 1 note|two\nlines", `h 2 1 note|6" pipe`, "l 6 5 note|last",
		"line 6: latitude 104 is outside -90..90; are longitude and latitude swapped?",
		`line 8: latitude "NaN" is not a number`, "line 9: the longitude is empty",
		`line 10: id "a" is already on line 4`,
		"line 11: the id is missing", "line 12: it has 6 cells, but the header has 4", "line 13: it has 2 cells",
		"line 14: a quoted cell is not closed", "line 16: longitude 181 is outside -180..180",
		"line 17: a quoted cell is not closed", `line 18: latitude "0x1p2" is not a number`,
		"left out: text above the header (line 1)")
}

func TestBadJSONRows(t *testing.T) {
	expect(t, `{"id":1,"lat":1,
{"id":12345678901234567890,"lat":1,"lon":2,"tags":[1, {"a": true}],"on":false}
7
{"lat":1,"lon":2}
{"id":3,"lat":1}
{"id":4,"lat":1,"lon":2,"lng":3}`, Options{}, `12345678901234567890 2 1 tags|[1,{"a":true}]|on|false`,
		"line 1: invalid JSON", `line 3: "7`, "line 4: the id is missing", "line 5: no longitude",
		`line 6: both "lon" and "lng"`)
	expect(t, `
	{"type": "FeatureCollection", "features": [
		{"type": "Feature", "geometry": null},
		{"type": "Feature",
		 "geometry": {"type": "LineString", "coordinates": [[[0,0], [1,1], [1,0]]]}},
		{"type": "Feature", "geometry": {"type": "Point", "coordinates": [1]}},
		{"type": "Point", "coordinates": [1, 2]}
	]}`, Options{}, "4 1 2 ", "line 3: the feature has no geometry",
		"line 4: invalid GeoJSON", "line 6: a Point needs", numbered)
}

func TestPolygonsBecomeFences(t *testing.T) {
	const triangle = `{"type":"Polygon","coordinates":[[[0,0],[1,1],[1,0]]]}`
	feature := func(name, geometry string) string {
		return `{"type":"Feature","properties":{"name":"` + name + `"},"geometry":` + geometry + "}\n"
	}
	expect(t, feature("a", strings.ReplaceAll(triangle, ",", ", "))+
		feature("a", `{"type":"Point","coordinates":[1,2]}`)+
		feature("a", triangle)+feature("b", strings.Replace(triangle, "[1,1]", "[1,91]", 1)),
		Options{}, "a 1 2 ", "a "+triangle+" name|a", `line 3: name "a" is already on line 1`, "line 4: ")

	collection := `{"type":"FeatureCollection","features":[` +
		strings.Replace(feature("a", triangle), "{", `{"id":7,`, 1) +
		"," + feature("b", triangle) + "]}"
	collection = strings.ReplaceAll(collection, "\n", "")
	expect(t, collection, Options{}, "a "+triangle+" id|7|name|a", "b "+triangle+" name|b")
	expect(t, collection, Options{ID: "id"}, "7 "+triangle+" name|a", "line 1: item 2: the id is missing")
}

func TestImportReadsPolygonsAsTheServerDoes(t *testing.T) {
	const collection = `{"type":"GeometryCollection","geometries":[` +
		`{"type":"MultiPolygon","Type":"zone","coordinates":[[],[[[170,0],[190,0],[190,90.00000000000003]]]]}]}`
	const ambiguous = `{"type":"Polygon","coordinates":[[[120,0],[-120,0],[-120,9],[120,9]]]}`
	expect(t, collection+"\n"+`{"type":"Feature","geometry":`+collection+"}\n"+ambiguous, Options{},
		"1 "+collection, "2 "+collection, "line 3: invalid GeoJSON: the edge from vertex 1 (120 0) to vertex 2 (-120 0)",
		numbered)
}

func TestMembersNames(t *testing.T) {
	expect(t, "name,lat,lon\nx,1,2\n", Options{}, "x 2 1 ")
	expect(t, "name,lat,lon\nx,1,2\nx,3,4\n", Options{NumberRows: true}, "1 2 1 name|x", "2 4 3 name|x")
	expect(t, ",lat,lon\nx,1,2\ny,,\nz,3,4\n", Options{}, "1 2 1 column1|x", "3 4 3 column1|z", "line 3:", numbered)
	expect(t, `{"type":"Feature","id":null,"properties":{"id":null,"name":"x"},"geometry":{"type":"Point","coordinates":[1,2]}}`,
		Options{}, "x 1 2 ")
	expect(t, `[{"id":7,"name":"x","lat":1,"lon":2},{"id":null,"name":"y","lat":3,"lon":4}]`, Options{},
		"7 2 1 name|x", "y 4 3 ", `a row is named by its "name", where the first is named by its "id" (line 1)`)
	expect(t, "id,lat,lon\n,1,2\nb,3,4\n", Options{}, "b 4 3 ", "line 2: the id is missing")
}

func TestDecimalCommasChangeOnlyColumnsOfNumbers(t *testing.T) {
	expect(t, "id;lat;lon;n;gates\n1,5;1,5;2;-0,25;1,2\nb;3;4;7;1,2,3\n", Options{},
		"1,5 2 1.5 n|-0.25|gates|1,2", "b 4 3 n|7|gates|1,2,3")
	expect(t, "id;lat;lon;n\na;1.5;2;1,234\n", Options{}, "a 2 1.5 n|1,234", `line 2: n "1,234" stays text`)
	for _, number := range []string{"1.200,5", "1\u00a0200,5"} {
		expect(t, "id;lat;lon;n\na;1,5;2;20.500\nb;3;4;"+number+"\n", Options{}, "a 2 1.5 n|20500", "b 4 3 n|1200.5")
	}
	expect(t, "id;lat;lon;n\na;1,5;2;20.500\n", Options{}, "a 2 1.5 n|20.500", `line 2: the point in n "20.500" counts`)
}

func TestGroupedDigitsAreKeptAndNamed(t *testing.T) {
	for _, number := range []string{"1,200.5", "1 200", "1'200"} {
		expect(t, "id;lat;lon;n;phone\na;1,5;2;7;555 123\nb;3;4;"+number+";none\n", Options{},
			"a 2 1.5 n|7|phone|555 123", "b 4 3 n|"+number+"|phone|none", "line 3: n ")
	}
}

func TestARowOfTotalsIsNotAPlace(t *testing.T) {
	const rows = "id,lat,lon\na,1.25,2.01\nb,-3.5,4.02\n"
	expect(t, rows+"Total,-2.25,6.03\n", Options{}, "a 2.01 1.25 ", "b 4.02 -3.5 ", "line 4: it holds the totals")
	expect(t, rows+"Total,-2.25,6.04\n", Options{}, "a 2.01 1.25 ", "b 4.02 -3.5 ", "Total 6.04 -2.25 ")
}

func TestFaultsOfTheWholeFile(t *testing.T) {
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{" \n", Options{}, "empty"},
		{"id,lat,lon\n\xe9,1,2\n", Options{}, "line 2 is not UTF-8"},
		{"\ufeffid,lat,lon\n\xe9,1,2\n", Options{}, "line 2 is not UTF-8"},
		{"id,lat,lon\n\xe9,1,2\n", Options{Encoding: "utf8"}, "line 2 is not UTF-8"},
		{"i\x00d\x00", Options{}, "--encoding"},
		{clean, Options{Encoding: "morse"}, `unknown encoding "morse"`},
		{clean, Options{ID: "ref"}, `"ref" that --id names`},
		{"// places\n{\"lat\":1,\"lon\":2}", Options{}, "is not JSON, but the next is"},
		{"a,1,2\n", Options{}, "its 3 columns in order, as in --columns"},
		{"a,1,2\n", Options{Columns: []string{"id", "lat"}}, "in --columns: no longitude"},
		{"ort,breite,länge\na,1,2\n", Options{}, "name the columns with --lon and --lat"},
		{"from_lat,from_lon,to_lat,to_lon\n", Options{}, `both "from_lat" and "to_lat"`},
		{`{"type":"FeatureCollection","features":[],"crs":{"properties":{"name":"urn:ogc:def:crs:EPSG::28992"}}}`,
			Options{}, `EPSG::28992"; convert the file to WGS 84 degrees, as with GDAL's ogr2ogr`},
		{"\x00\x00\x27\x0a" + strings.Repeat("\x00", 24) + "\xe8\x03\x00\x00" + strings.Repeat("\x00", 80),
			Options{}, "shapefile; convert it with GDAL"},
		{"REDIS0012\xfa\x09redis-ver", Options{}, "ninegrid import --from FILE"},
		{"\x1f\x8b\x08\x00", Options{}, "gunzip -c"},
		{`<?xml version="1.0"?><kml/>`, Options{}, "root <kml>, not GPX"},
		{"<gpx>\n<wpt>", Options{}, "line 2: invalid XML"},
		{`{"type":"Topology","arcs":[]}`, Options{}, "TopoJSON"},
		{"{\"type\":\"FeatureCollection\",\"features\":[\n{\"lat\":1,\"lon\":2}\n", Options{}, "invalid JSON: unexpected EOF"},
		{"lat,lon\n" + strings.Repeat("1,2\n", headBytes/4) + "\xe9\n", Options{}, "line 262146 is not UTF-8"},
		{"id,lat,x\n", Options{}, "name its column with --lon"},
		{"lat,latitude,lon\n", Options{}, `both "lat" and "latitude"`},
		{"a,a,lat,lon\n", Options{}, `two columns named "a"`},
		{"{\n\"features\": [\n}", Options{}, "line 3: invalid JSON"},
	} {
		if _, err := Open(strings.NewReader(c.text), c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add(" {\"type\":\"FeatureCollection\",\"features\":[\n{\"type\":\"Point\",\"coordinates\":[1,2]}]}")
	f.Add("{\"lat\":1,\"lon\":2}\n [{\"lat\":1},3]")
	f.Add("id\tlat\tlon\n\"a\t1\t2\nb\"\t3\t4\n")
	f.Add("id,wkt\na,\"GEOMETRYCOLLECTION(POINT M(1 2 3),LINESTRING M(1 2 3,4 5 6))\"\n")
	f.Add(walk)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Open(strings.NewReader(text), Options{})
		if err != nil {
			return
		}
		describe(t, file)
		_ = file.Each(func(p Place) bool {
			isSound := p.Name != "" && math.Abs(p.Lon) <= 180 && math.Abs(p.Lat) <= 90 && len(p.Fields)%2 == 0
			if p.Line < 1 || p.Err == nil && !isSound {
				t.Errorf("accepted %+v", p)
			}
			return true
		})
	})
}
