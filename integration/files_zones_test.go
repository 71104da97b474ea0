package integration

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

// zonesFile is in the order and the form in which export writes a key.
const zonesFile = `{"type":"FeatureCollection","features":[
{"type":"Feature","id":"mast","geometry":{"type":"Point","coordinates":[4.5,52.5,87.5]},
 "properties":{"line":7.0,"lit":true,"tags":["a",1],"zip":"007"}},
{"type":"Feature","id":"stop","geometry":{"type":"Point","coordinates":[1,1]},"properties":{"line":7,"name":"Stop"}},
{"type":"Feature","id":"250","properties":{"name":"park","lat":4.5,"fee":2.5},"geometry":{"type":"Polygon","coordinates":
 [[[0,0],[9,0],[9,9],[0,9],[0,0]],[[4,4],[6,4],[6,6],[4,6],[4,4]]]}},
{"type":"Feature","id":"r1","properties":{"lanes":2},"geometry":{"type":"LineString","coordinates":[[20,20],[21,22.5]]}}]}`

func TestZonesAndAltitudesComeBackAsTheyWent(t *testing.T) {
	b := newFileBench(t)
	b.prints("k: 2 members added, 0 updated, 2 fences set\n", zonesFile, "import", "k", "-", "--no-stream")
	b.replies("KEYS *", "[k]")
	b.replies("NEARBY k 0 0 WHERE line = 7", "[stop mast]")
	b.replies("NEARBY k 0 0 WHERE alt > 87", "[mast]")
	b.replies("FENCE.AT k 1 1 WHERE fee = 2.5", "[park]")
	exported, diagnostics, _ := b.tool("", "export", "k", "--format", "geojson")
	var got, want any
	if err := json.Unmarshal([]byte(exported), &got); err != nil {
		t.Fatal(err, diagnostics)
	}
	if err := json.Unmarshal([]byte(zonesFile), &want); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("exported %s, %v", exported, err)
	}
	b.prints("id,lon,lat,alt,line,lit,name,tags,zip\nmast,4.5,52.5,87.5,7,true,,\"[\"\"a\"\",1]\",007\nstop,1,1,,7,,Stop,,\n",
		"", "export", "k", "--no-fences")
}

func TestAKeyWithMembersAltitudesAndZonesSurvivesExportAndImport(t *testing.T) {
	b := newFileBench(t)
	b.prints("k: 2 members added, 0 updated, 2 fences set\n", zonesFile, "import", "k", "-", "--no-stream")
	for _, fence := range []string{
		"mast FROMLONLAT 4.5 52.5 BYRADIUS 3 km FIELDS 3 name Tower id 9 geometry round",
		"wide BYBOUNDS -170 -10 170 10 FIELDS 2 NAME wide Name other",
		"pacific BYBOUNDS 120 -30 -120 30 FIELDS 2 wkt =1 field:x y",
		"world BYBOUNDS -180 -90 180 90",
		"pole FROMLONLAT 10 89 BYRADIUS 500 km",
		`spot BYGEOJSON {"type":"Point","coordinates":[7,8]} FIELDS 1 member m`,
		"road BYPATH 2 179 0 181 1 5 km",
	} {
		b.do("FENCE.SET k " + fence)
	}
	for i := range 200 { // more than a page
		b.do("FENCE.SET k cell" + strconv.Itoa(i) + " BYBOUNDS 30 30 31 31")
	}
	state := func(key string) []string {
		replies := []string{
			b.do("NEARBY " + key + " BYBOUNDS -180 -90 180 90 WITHCOORD WITHFIELDS"),
			b.do("FENCE.NEARBY " + key + " BYBOUNDS -180 -90 180 90 WITHFIELDS"),
			b.do("FENCE.NEARBY " + key + " FROMLONLAT 7 8 BYRADIUS 1 m"),
		}
		for _, point := range []string{"1 1", "5 5", "4.5 52.51", "175 0", "180 0.5", "-150 20", "-100 -5", "-170 89.9", "0 -89"} {
			replies = append(replies, b.do("FENCE.AT "+key+" "+point))
		}
		return replies
	}
	for _, format := range []string{"csv", "jsonl", "geojson"} {
		path := filepath.Join(t.TempDir(), "k."+format)
		b.prints("", "", "export", "k", "--output", path)
		b.prints(format+": 2 members added, 0 updated, 209 fences set\n", "", "import", format, path, "--no-stream")
		got := state(format)
		for i, want := range state("k") {
			if got[i] != want {
				t.Errorf("through %s\n got %s\nwant %s", format, got[i], want)
			}
		}
	}
}

func TestLinesFromWKTAndGPXAreFencesWithFields(t *testing.T) {
	b := newFileBench(t)
	b.prints("k: 0 members added, 0 updated, 1 fence set\n", "name,kind,WKT\nA1,road,\"LINESTRING (0 0, 2 0)\"\n", "import", "k", "-")
	const track = `<gpx><trk><name>walk</name><type>hike</type><trkseg>
		<trkpt lat="5" lon="0"><time>2026-03-01T10:00:00Z</time></trkpt><trkpt lat="5" lon="2"/></trkseg></trk></gpx>`
	if _, diagnostics, ok := b.tool(track, "import", "k", "-"); !ok || !strings.Contains(diagnostics, "left out: <time>") {
		t.Errorf("the times vanished in silence: %q", diagnostics)
	}
	b.replies("FENCE.NEARBY k FROMLONLAT 1 0 BYRADIUS 1 km WHERE kind = road", "[A1]")
	b.replies("FENCE.NEARBY k FROMLONLAT 1 5 BYRADIUS 1 km WHERE type = hike", "[walk]")
}

func TestImportCountsEventsAndChecksTheServersLimitFirst(t *testing.T) {
	b := newFileBench(t)
	const areas = "name\twkt\na\tPOLYGON((0 0,9 0,9 9,0 0))\nb\tPOLYGON((0 0,9 0,9 9,5 10,0 9,0 0))\n"
	b.do("CONFIG SET shape-max-vertices 4")
	b.fails("line 3: invalid GeoJSON: shape has more than 4 vertices", areas, "import", "k", "-")
	b.replies("DBSIZE", "0")
	b.do("CONFIG SET shape-max-vertices 5")
	b.do("GEOADD k 8 1 both 1 8 one 50 50 none")
	b.prints("k: 0 members added, 0 updated, 2 fences set, 3 events added to {k}:events\n", areas, "import", "k", "-")
	b.prints("k: 1 member added, 0 updated, 2 events added to {k}:events\n", "id,lon,lat\nnew,8,2\n", "import", "k", "-")
}

func TestADryRunShowsTheColumnsAndSendsNothing(t *testing.T) {
	b := newFileBench(t)
	const file = "stop_id,stop_name,stop_lat,stop_lon\ns1,Gare du Nord,48.8809,2.3553\ns2,\x1b[2J,48.8443,2.3735\n"
	b.prints(`Format: CSV

COLUMN     USED AS
stop_id    name
stop_name  field
stop_lat   latitude
stop_lon   longitude

MEMBER  LON     LAT      FIELDS
s1      2.3553  48.8809  stop_name="Gare du Nord"
s2      2.3735  48.8443  stop_name="\x1b[2J"

k: 2 members, 0 fences, 0 bad rows; nothing was sent
`, file, "import", "k", "-", "--dry-run")
	b.fails("line 4: latitude 104", file+"s3,,104,2\n", "import", "k", "-", "--dry-run")
	b.replies("DBSIZE", "0")
}
