package commands

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

func numberIn(t testing.TB, v resp.Value) float64 {
	t.Helper()
	f, err := strconv.ParseFloat(v.Text, 64)
	if err != nil {
		t.Fatalf("%s is not a number", v)
	}
	return f
}

// wantBare is want for a reply that is written without the quotes around its strings.
func (c *testClient) wantBare(line, reply string) {
	c.t.Helper()
	if got := strings.ReplaceAll(c.do(c.words(line)...).String(), `"`, ""); got != reply {
		c.t.Errorf("%s\n got %s\nwant %s", line, got, reply)
	}
}

func TestGeoUpdateSetsPositionDeadlineAndFields(t *testing.T) {
	c := newClient(t)
	c.wantBare("GEOUPDATE k 2.3522 48.8566 a XX", "nil")
	c.wantBare("EXISTS k", "0")
	c.wantBare("GEOUPDATE k 2.3522 48.8566 a fields 2 seats 4 car van ex 10", "1")
	c.wantBare("TYPE k", "zset")
	c.wantBare("GEOUPDATE k 0 0 a NX", "nil")
	c.skip(time.Second)
	c.wantBare("GEOUPDATE k -180 -90 a XX KEEPTTL FIELDS 2 seats 5 seats 6", "0")
	c.wantBare("GEOGET k a", "[lon -180 lat -90 ts nil pttl 9000 fields [car van seats 6]]")
	c.wantBare("GEOUPDATE k 180 90 a", "0")
	c.wantBare("GEOFSET k a car cab colour red", "1")
	c.wantBare("GEOFDEL k a seats seats wings", "1")
	c.wantBare("GEOGET k a", "[lon 180 lat 90 ts nil pttl -1 fields [car cab colour red]]")
	c.run("GEOUPDATE k 1 2 a PX 5", "GEOADD k 1 2 a")
	c.advance(time.Second)
	c.wantBare("NEARBY k 1 2 WITHFIELDS", "[[a [car cab colour red]]]")
	for _, key := range []string{"k", "missing"} {
		c.wantBare("GEOGET "+key+" b", "nil")
		c.wantBare("GEOFSET "+key+" b f v", "nil")
		c.wantBare("GEOFDEL "+key+" b f", "0")
	}
	c.wantBare("NEARBY missing 1 2", "[]")
	c.wantBare("GEOCLAIM missing 1 2 SET 1 f v", "[]")
	c.wantBare("GEOCELLS missing 5", "[]")
	c.wantBare("ZREM k a b", "1")
	c.wantBare("DBSIZE", "0")
}

func TestExpiredMembersAreHiddenAtOnceAndReclaimedLater(t *testing.T) {
	c := newClient(t)
	c.run("GEOUPDATE k 1 1 a EX 3 FIELDS 1 f v", "GEOUPDATE k 1 1 b EX 9", "GEOUPDATE k 1 1 c EX 3")
	c.skip(3 * time.Second)
	c.wantBare("ZCARD k", "3")
	c.skip(time.Millisecond)
	for line, reply := range map[string]string{
		"NEARBY k 1 1": "[b]", "ZCARD k": "1", "ZSCORE k a": "nil", "GEOGET k a": "nil", "GEOFSET k a f w": "nil",
		"GEOCELLS k 1": "[s 1]", "ZREM k a": "0", "GEOUPDATE k 1 1 a XX": "nil", "ZRANGE k 0 -1": "[b]",
	} {
		c.wantBare(line, reply)
	}
	c.wantError("NEARBY k FROMMEMBER a", "'a' is not a member")
	c.wantBare("GEOUPDATE k 1 1 a NX EX 1", "1")
	c.wantBare("GEOGET k a", "[lon 1 lat 1 ts nil pttl 1000 fields []]")
	c.skip(time.Minute)
	c.wantBare("EXISTS k", "0")
	c.advance(0)
	c.wantBare("DBSIZE", "0")
}

func TestDeadlinesAreAbsoluteAcrossARestart(t *testing.T) {
	c, restarted := newClient(t), newClient(t)
	c.run("GEOUPDATE k 1 1 a EX 3", "GEOUPDATE k 1 1 b EX 6")
	restarted.skip(5 * time.Second)
	if err := restarted.inst.keyspace.NewApplier().Apply(c.log.records); err != nil {
		t.Fatal(err)
	}
	restarted.wantBare("NEARBY k 1 1", "[b]")
}

func TestGeometryThatOtherStoresGetWrong(t *testing.T) {
	for _, row := range []struct {
		write, query      string
		metres, tolerance float64
	}{
		{"GEOADD k 180 0 p", "179.9999 0 1 km", 11, 0.5},
		{"GEOADD k 10 85.05112878 p", "10 85.05 10 km", 125, 1},
		{"GEOUPDATE k 139.267 -89.9829 p", "0 -90 5 km", 1902, 1},
		{"GEOUPDATE k 139.267 89.9829 p", "0 90 5 km", 1902, 1},
		{"GEOUPDATE k -179.9 0 p", "179.9 0 100 km", 22200, 50},
		{"GEOUPDATE k -78.45 38.13 p", "72.8 19.13 50000 km", 12979e3, 1000},
		{"GEOUPDATE k -1.4277 48.6847 p", "81.6349 30.5615 7083 km", 7032e3, 1000},
		{"GEOUPDATE k 10 20.0000035963 p", "10 20 1 m", 0.4, 0.02},
	} {
		c := newClient(t)
		rows := c.run(row.write, "NEARBY k "+row.query+" WITHDIST UNIT m").Elems
		if len(rows) != 1 || math.Abs(numberIn(t, rows[0].Elems[1])-row.metres) > row.tolerance {
			t.Errorf("%s, then NEARBY %s: got %v, want %v m", row.write, row.query, rows, row.metres)
		}
		if strings.HasPrefix(row.write, "GEOADD") {
			c.wantBare("GEORADIUS k "+row.query, "[p]")
		}
	}
	c := newClient(t)
	c.run("GEOUPDATE pole 0 90 p")
	c.wantBare("NEARBY pole 0 -90 5 km", "[]")
	c.run("GEOUPDATE k 179.5 0 east", "GEOUPDATE k -179.5 0 west", "GEOUPDATE k 0 0 far")
	const ring = `{"type":"Polygon","coordinates":[[[179,-1],[-179,-1],[-179,1],[179,1],[179,-1]]]}`
	for _, shape := range []string{
		"BYPOLYGON 4 179 -1 -179 -1 -179 1 179 1", "BYPOLYGON 5 179 -1 -179 -1 -179 1 179 1 179 -1",
		"BYBOUNDS 179 -1 -179 1", "BYGEOJSON '" + ring + "'",
	} {
		c.wantBare("NEARBY k "+shape, "[east west]")
	}
	c.run("GEOUPDATE box 1.9 61 north", "GEOUPDATE box 1.8 59.2 south")
	c.wantBare("NEARBY box FROMLONLAT 0 60 BYBOX 205 400 km", "[north]")
	c.wantBare("GEOSEARCH box FROMLONLAT 0 60 BYBOX 205 400 km", "[north]")
	c.wantBare("GEOSEARCHSTORE out box FROMLONLAT 0 60 BYBOX 205 400 km", "1")
	c.wantError("GEOUPDATE k 37.77 -122.28 p", "latitude -122.28 is outside -90..90; longitude comes first")
}

func TestNearbyTiesPagesAndCounts(t *testing.T) {
	c := newClient(t)
	c.run("GEOUPDATE ties 3 3 z", "GEOUPDATE ties 3 3 a", "GEOUPDATE ties 3 3 m")
	c.wantBare("NEARBY ties 4 4", "[a m z]")
	c.wantBare("NEARBY ties 4 4 500 km DESC", "[a m z]")
	c.wantBare("NEARBY ties FROMMEMBER m", "[a z]")
	c.wantBare("NEARBY ties FROMMEMBER m WITHSELF AFTER 0 a", "[m z]")

	for i := range 12 {
		c.run(fmt.Sprintf("GEOUPDATE k 0 0.%02d p%02d", i+1, i+1))
	}
	c.wantBare("NEARBY k 0 0", "[p01 p02 p03 p04 p05 p06 p07 p08 p09 p10]")
	c.wantBare("NEARBY k 0 0 2.5 km COUNT 10", "[p01 p02]")
	last := c.run("NEARBY k 0 0 COUNT 2 WITHDIST").Elems[1].Strings()
	c.run("ZREM k p01")
	c.wantBare("NEARBY k 0 0 COUNT 2 AFTER "+last[1]+" "+last[0], "[p03 p04]")
	c.wantBare("NEARBY k BYBOUNDS -1 -1 1 1 COUNT 2 AFTERMEMBER p09", "[p10 p11]")
	c.wantBare("NEARBY k 0 0 COUNT 9223372036854775807 BYRADIUS 1e308 mi AFTER 7.9 x", "[p12]")
}

func TestNearbyRowsFollowTheSyntaxLine(t *testing.T) {
	c := newClient(t)
	c.run("GEOUPDATE k 2.3522 48.8566 a FIELDS 1 f v")
	const query = "NEARBY k WITHFIELDS WITHCOORD FROMMEMBER a WITHSELF WITHDIST WITHDIST"
	c.wantBare(query, "[[a 0 [2.3522 48.8566] [f v]]]")
	row := c.run("HELLO 3", query).Elems[0].Elems
	if row[1].Kind != resp.KindDouble || row[2].Elems[0].Kind != resp.KindDouble || row[3].Kind != resp.KindMap {
		t.Errorf("the row has the wrong types in RESP3: %+v", row)
	}
}

func TestFiltersOnFieldsAndOtherKeys(t *testing.T) {
	c := newClient(t)
	c.run("GEOUPDATE k 0 1 a FIELDS 1 age 30", "GEOUPDATE k 0 2 b FIELDS 1 age 4.0", "GEOUPDATE k 0 3 IN",
		"GEOUPDATE k 0 4 d FIELDS 1 age IN", "SADD set a IN x", "ZADD scores 1 b 2 IN",
		"GEOUPDATE other 9 9 d", "GEOUPDATE other 9 9 a PX 1", "SET text x")
	c.skip(time.Second)
	for filter, reply := range map[string]string{
		"WHERE age <= 30": "[a b]", "WHERE age lt 30": "[b]", "WHERE age > 4": "[a]", "WHERE age GE -inf": "[a b]",
		"WHERE age = 4": "[]", "WHERE age EQ 4.0": "[b]", "WHERE age != 30": "[b d]", "WHERE age NE IN": "[a b]",
		"WHEREIN age 2 IN 30": "[a d]", "WHEREIN age 0": "[]", "WHERE age > 0 WHERE age < 9 COUNT 1": "[b]",
		"IN set": "[a IN]", "NOTIN set": "[b d]", "IN scores": "[b IN]", "IN other": "[d]", "NOTIN other": "[a b IN]",
		"IN set IN scores": "[IN]", "IN set NOTIN scores": "[a]", "IN missing": "[]", "NOTIN missing": "[a b IN d]",
		"IN k COUNT 2": "[a b]", "NOTIN k": "[]",
	} {
		c.wantBare("NEARBY k 0 0 "+filter, reply)
		c.run("MULTI", "NEARBY k 0 0 "+filter)
		c.wantBare("EXEC", "["+reply+"]")
	}
	c.wantError("NEARBY k 0 0 IN text", "WRONGTYPE")
	c.wantBare("COMMAND GETKEYS NEARBY k FROMMEMBER IN WHERE IN = IN WHEREIN f 1 IN IN set NOTIN other",
		"[k set other]")
	c.wantBare("GEOCELLS k 2 NOTIN set BYBOUNDS -1 0 1 3", "[s0 1]")
	c.run("ACL SETUSER narrow on nopass ~k +@all", "AUTH narrow x")
	c.wantError("NEARBY k 0 0 IN set", "NOPERM")
}

func TestGeoClaimSetsFieldsOnWhatItFinds(t *testing.T) {
	c := newClient(t)
	for i, name := range []string{"a", "b", "c"} {
		c.run(fmt.Sprintf("GEOUPDATE k 0 %d %s EX 60 FIELDS 1 status free", i, name))
	}
	const claim = "GEOCLAIM k 0 0 WHERE status = free SET 2 status busy job 7 "
	c.wantBare(claim+"WITHDIST WITHFIELDS", "[[a 0 [job 7 status busy]]]")
	c.wantBare(claim+"COUNT 5", "[b c]")
	c.wantBare(claim, "[]")
	c.wantBare("GEOGET k b", "[lon 0 lat 1 ts nil pttl 60000 fields [job 7 status busy]]")
}

func TestBadGeoArgumentsNameTheCauseAndChangeNothing(t *testing.T) {
	c := newClient(t)
	c.run("GEOUPDATE k 1 1 a FIELDS 1 f v", "SET text x", "ZADD scores -1 a", "CONFIG SET shape-max-vertices 4")
	before := c.inst.keyspace.Digest()
	for line, cause := range map[string]string{
		"GEOUPDATE k nan 0 a":                        "longitude 'nan' is not a number",
		"GEOUPDATE k 0 inf a":                        "latitude inf is outside",
		"GEOUPDATE k 180.1 0 a":                      "longitude 180.1 is outside",
		"GEOUPDATE k 0 0 a NX XX":                    "more than one of NX and XX",
		"GEOUPDATE k 0 0 a EX 1 KEEPTTL":             "more than one of EX, PX and KEEPTTL",
		"GEOUPDATE k 0 0 a EX 0":                     "EX '0' is not an integer from 1",
		"GEOUPDATE k 0 0 a PX 9223372036854775807":   "PX '9223372036854775807'",
		"GEOUPDATE k 0 0 a TS":                       "TS is missing",
		"GEOUPDATE k 0 0 a FIELDS 2 f w":             "FIELDS 2 needs more arguments",
		"GEOUPDATE k 0 0 a FIELDS 1 f w g":           "syntax error at 'g'",
		"GEOFSET k a f w g":                          "wrong number of arguments",
		"NEARBY k 0 0 COUNT 0":                       "COUNT '0' is not an integer of at least 1",
		"NEARBY k 0 0 -1 m":                          "radius -1 must be finite and not negative",
		"NEARBY k 0 0 1 yd":                          "unit 'yd'",
		"NEARBY k 0 0 1 m BYCELL 3":                  "more than one shape",
		"NEARBY k 0 0 FROMMEMBER a":                  "more than one origin",
		"NEARBY k 0 0 DESC":                          "need a shape",
		"NEARBY k 0 0 BYCELL 13":                     "precision '13'",
		"NEARBY k 0 0 RING 2":                        "RING needs BYCELL",
		"NEARBY k COUNT 2":                           "an origin is missing",
		"NEARBY k BYRADIUS 1 m":                      "need an origin",
		"NEARBY k BYBOUNDS 0 0 1 1 WITHDIST":         "WITHDIST needs an origin",
		"NEARBY k BYBOUNDS 0 0 1 1 AFTER 1 a":        "paged with AFTERMEMBER",
		"NEARBY k BYBOUNDS 0 1 1 0":                  "south 1 is above north 0",
		"NEARBY k BYPOLYGON 3 0 0 1 1 0 0":           "at least 3 vertices",
		"NEARBY k BYPOLYGON 5 0 0 1 1 2 0 3 1 4 0":   "more than 4 vertices",
		"NEARBY k BYPOLYGON 4611686018427387904 0 0": "needs more arguments",
		`NEARBY k BYGEOJSON '{"type":"Point"}'`:      "not Polygon or MultiPolygon",
		"NEARBY k 0 0 WHERE f ~ v":                   "operator '~'",
		"NEARBY k 0 0 WHERE f < v":                   "'v' is not a number",
		"NEARBY missing FROMMEMBER a":                "'a' is not a member",
		"GEOCLAIM k 0 0 COUNT 1 WITHDIST WITHCOORD":  "needs SET",
		"GEOCLAIM k 0 0 SET 1 f w PHASES 1 missing":  "PHASES",
		"GEOCELLS k 3 BYRADIUS 1 m":                  "need an origin",
		"GEOUPDATE scores 0 0 b":                     "not a position",
		"NEARBY scores 0 0":                          "not a position",
	} {
		c.wantError(line, cause)
	}
	for _, line := range []string{
		"GEOUPDATE text 0 0 a", "GEOGET text a", "GEOFSET text a f v", "GEOFDEL text a f", "NEARBY text 0 0",
		"GEOCLAIM text 0 0 SET 1 f v", "GEOCELLS text 1",
	} {
		c.wantError(line, "WRONGTYPE")
	}
	if c.inst.keyspace.Digest() != before {
		t.Error("a refused command changed the data")
	}
}

// FuzzNearby runs any arguments as a query. One that panics closes its connection.
func FuzzNearby(f *testing.F) {
	for _, seed := range []string{
		"0 0 5 km DESC COUNT 2 AFTER 1 a", "FROMMEMBER a BYBOX 1e9 0 ft WITHDIST", "180 90 BYCELL 12 RING 99999999999",
		"BYBOUNDS 180 -90 -180 90 AFTERMEMBER a", "BYPOLYGON 3 0 0 180 90 -179 1 WHEREIN f 1 v IN k WITHCOORD",
		`1 1 BYGEOJSON {"type":"MultiPolygon","coordinates":[[[[0,0],[2,0],[2,2]]]]} WHERE f < 1`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		c := newClient(t)
		c.run("GEOUPDATE k 1 1 a FIELDS 1 f v", "GEOUPDATE k -180 90 b", "GEOUPDATE k 180 -90 c")
		reply := c.do(append([]string{"NEARBY", "k"}, strings.Split(arguments, " ")...)...)
		if c.outcome != Continue || reply.Err() == nil && (reply.Kind != resp.KindArray || len(reply.Elems) > 3) {
			t.Fatalf("got %s", reply)
		}
	})
}
