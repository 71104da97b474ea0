package geo_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func TestGeoUpdateSetsPositionDeadlineAndFields(t *testing.T) {
	c := commandtest.NewClient(t)
	geotest.WantBare(c, "GEOUPDATE k 2.3522 48.8566 a XX", "nil")
	geotest.WantBare(c, "EXISTS k", "0")
	geotest.WantBare(c, "GEOUPDATE k 2.3522 48.8566 a fields 2 seats 4 car van ex 10", "1")
	geotest.WantBare(c, "TYPE k", "zset")
	geotest.WantBare(c, "GEOUPDATE k 0 0 a NX", "nil")
	c.Skip(time.Second)
	geotest.WantBare(c, "GEOUPDATE k -180 -90 a XX KEEPTTL FIELDS 2 seats 5 seats 6", "0")
	geotest.WantBare(c, "GEOGET k a", "[lon -180 lat -90 ts nil pttl 9000 fields [car van seats 6]]")
	geotest.WantBare(c, "GEOUPDATE k 180 90 a", "0")
	geotest.WantBare(c, "GEOFSET k a car cab colour red", "1")
	geotest.WantBare(c, "GEOFDEL k a seats seats wings", "1")
	geotest.WantBare(c, "GEOGET k a", "[lon 180 lat 90 ts nil pttl -1 fields [car cab colour red]]")
	c.Run("GEOUPDATE k 1 2 a PX 5", "GEOADD k 1 2 a")
	c.Advance(time.Second)
	geotest.WantBare(c, "NEARBY k 1 2 WITHFIELDS", "[[a [car cab colour red]]]")
	for _, key := range []string{"k", "missing"} {
		geotest.WantBare(c, "GEOGET "+key+" b", "nil")
		geotest.WantBare(c, "GEOFSET "+key+" b f v", "nil")
		geotest.WantBare(c, "GEOFDEL "+key+" b f", "0")
	}
	geotest.WantBare(c, "NEARBY missing 1 2", "[]")
	geotest.WantBare(c, "GEOCLAIM missing 1 2 SET 1 f v", "[]")
	geotest.WantBare(c, "GEOCELLS missing 5", "[]")
	geotest.WantBare(c, "ZREM k a b", "1")
	geotest.WantBare(c, "DBSIZE", "0")
}

func TestExpiredMembersAreHiddenAtOnceAndReclaimedLater(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 1 1 a EX 3 FIELDS 1 f v", "GEOUPDATE k 1 1 b EX 9", "GEOUPDATE k 1 1 c EX 3")
	c.Skip(3 * time.Second)
	geotest.WantBare(c, "ZCARD k", "3")
	c.Skip(time.Millisecond)
	for line, reply := range map[string]string{
		"NEARBY k 1 1": "[b]", "ZCARD k": "1", "ZSCORE k a": "nil", "GEOGET k a": "nil", "GEOFSET k a f w": "nil",
		"GEOCELLS k 1": "[s 1]", "ZREM k a": "0", "GEOUPDATE k 1 1 a XX": "nil", "ZRANGE k 0 -1": "[b]",
	} {
		geotest.WantBare(c, line, reply)
	}
	c.WantError("NEARBY k FROMMEMBER a", "'a' is not a member")
	geotest.WantBare(c, "GEOUPDATE k 1 1 a NX EX 1", "1")
	geotest.WantBare(c, "GEOGET k a", "[lon 1 lat 1 ts nil pttl 1000 fields []]")
	c.Skip(time.Minute)
	geotest.WantBare(c, "EXISTS k", "0")
	c.Advance(0)
	geotest.WantBare(c, "DBSIZE", "0")
}

func TestDeadlinesAreAbsoluteAcrossARestart(t *testing.T) {
	c, restarted := commandtest.NewClient(t), commandtest.NewClient(t)
	c.Run("GEOUPDATE k 1 1 a EX 3", "GEOUPDATE k 1 1 b EX 6")
	restarted.Skip(5 * time.Second)
	if err := restarted.Keyspace.NewApplier().Apply(c.Log.Records); err != nil {
		t.Fatal(err)
	}
	geotest.WantBare(restarted, "NEARBY k 1 1", "[b]")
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
		c := commandtest.NewClient(t)
		rows := c.Run(row.write, "NEARBY k "+row.query+" WITHDIST UNIT m").Elems
		if len(rows) != 1 || math.Abs(geotest.NumberIn(t, rows[0].Elems[1])-row.metres) > row.tolerance {
			t.Errorf("%s, then NEARBY %s: got %v, want %v m", row.write, row.query, rows, row.metres)
		}
		if strings.HasPrefix(row.write, "GEOADD") {
			geotest.WantBare(c, "GEORADIUS k "+row.query, "[p]")
		}
	}
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE pole 0 90 p")
	geotest.WantBare(c, "NEARBY pole 0 -90 5 km", "[]")
	c.Run("GEOUPDATE k 179.5 0 east", "GEOUPDATE k -179.5 0 west", "GEOUPDATE k 0 0 far")
	const ring = `{"type":"Polygon","coordinates":[[[179,-1],[-179,-1],[-179,1],[179,1],[179,-1]]]}`
	for _, shape := range []string{
		"BYPOLYGON 4 179 -1 -179 -1 -179 1 179 1", "BYPOLYGON 5 179 -1 -179 -1 -179 1 179 1 179 -1",
		"BYBOUNDS 179 -1 -179 1", "BYGEOJSON '" + ring + "'",
	} {
		geotest.WantBare(c, "NEARBY k "+shape, "[east west]")
	}
	c.Run("GEOUPDATE box 1.9 61 north", "GEOUPDATE box 1.8 59.2 south")
	geotest.WantBare(c, "NEARBY box FROMLONLAT 0 60 BYBOX 205 400 km", "[north]")
	geotest.WantBare(c, "GEOSEARCH box FROMLONLAT 0 60 BYBOX 205 400 km", "[north]")
	geotest.WantBare(c, "GEOSEARCHSTORE out box FROMLONLAT 0 60 BYBOX 205 400 km", "1")
	c.WantError("GEOUPDATE k 37.77 -122.28 p", "latitude -122.28 is outside -90..90; longitude comes first")
}

func TestNearbyTiesPagesAndCounts(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE ties 3 3 z", "GEOUPDATE ties 3 3 a", "GEOUPDATE ties 3 3 m")
	geotest.WantBare(c, "NEARBY ties 4 4", "[a m z]")
	geotest.WantBare(c, "NEARBY ties 4 4 500 km DESC", "[a m z]")
	geotest.WantBare(c, "NEARBY ties FROMMEMBER m", "[a z]")
	geotest.WantBare(c, "NEARBY ties FROMMEMBER m WITHSELF AFTER 0 a", "[m z]")

	for i := range 12 {
		c.Run(fmt.Sprintf("GEOUPDATE k 0 0.%02d p%02d", i+1, i+1))
	}
	geotest.WantBare(c, "NEARBY k 0 0", "[p01 p02 p03 p04 p05 p06 p07 p08 p09 p10]")
	geotest.WantBare(c, "NEARBY k 0 0 2.5 km COUNT 10", "[p01 p02]")
	last := c.Run("NEARBY k 0 0 COUNT 2 WITHDIST").Elems[1].Strings()
	c.Run("ZREM k p01")
	geotest.WantBare(c, "NEARBY k 0 0 COUNT 2 AFTER "+last[1]+" "+last[0], "[p03 p04]")
	geotest.WantBare(c, "NEARBY k BYBOUNDS -1 -1 1 1 COUNT 2 AFTERMEMBER p09", "[p10 p11]")
	geotest.WantBare(c, "NEARBY k 0 0 COUNT 9223372036854775807 BYRADIUS 1e308 mi AFTER 7.9 x", "[p12]")
}

func TestNearbyRowsFollowTheSyntaxLine(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 2.3522 48.8566 a FIELDS 1 f v")
	const query = "NEARBY k WITHFIELDS WITHCOORD FROMMEMBER a WITHSELF WITHDIST WITHDIST"
	geotest.WantBare(c, query, "[[a 0 [2.3522 48.8566] [f v]]]")
	row := c.Run("HELLO 3", query).Elems[0].Elems
	if row[1].Kind != resp.KindDouble || row[2].Elems[0].Kind != resp.KindDouble || row[3].Kind != resp.KindMap {
		t.Errorf("the row has the wrong types in RESP3: %+v", row)
	}
}

func TestFiltersOnFieldsAndOtherKeys(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 0 1 a FIELDS 1 age 30", "GEOUPDATE k 0 2 b FIELDS 1 age 4.0", "GEOUPDATE k 0 3 IN",
		"GEOUPDATE k 0 4 d FIELDS 1 age IN", "SADD set a IN x", "ZADD scores 1 b 2 IN",
		"GEOUPDATE other 9 9 d", "GEOUPDATE other 9 9 a PX 1", "SET text x")
	c.Skip(time.Second)
	for filter, reply := range map[string]string{
		"WHERE age <= 30": "[a b]", "WHERE age lt 30": "[b]", "WHERE age > 4": "[a]", "WHERE age GE -inf": "[a b]",
		"WHERE age = 4": "[]", "WHERE age EQ 4.0": "[b]", "WHERE age != 30": "[b d]", "WHERE age NE IN": "[a b]",
		"WHEREIN age 2 IN 30": "[a d]", "WHEREIN age 0": "[]", "WHERE age > 0 WHERE age < 9 COUNT 1": "[b]",
		"IN set": "[a IN]", "NOTIN set": "[b d]", "IN scores": "[b IN]", "IN other": "[d]", "NOTIN other": "[a b IN]",
		"IN set IN scores": "[IN]", "IN set NOTIN scores": "[a]", "IN missing": "[]", "NOTIN missing": "[a b IN d]",
		"IN k COUNT 2": "[a b]", "NOTIN k": "[]",
	} {
		geotest.WantBare(c, "NEARBY k 0 0 "+filter, reply)
		c.Run("MULTI", "NEARBY k 0 0 "+filter)
		geotest.WantBare(c, "EXEC", "["+reply+"]")
	}
	c.WantError("NEARBY k 0 0 IN text", "WRONGTYPE")
	geotest.WantBare(c, "COMMAND GETKEYS NEARBY k FROMMEMBER IN WHERE IN = IN WHEREIN f 1 IN IN set NOTIN other",
		"[k set other]")
	geotest.WantBare(c, "GEOCELLS k 2 NOTIN set BYBOUNDS -1 0 1 3", "[s0 1]")
	c.Run("ACL SETUSER narrow on nopass ~k +@all", "AUTH narrow x")
	c.WantError("NEARBY k 0 0 IN set", "NOPERM")
}

func TestGeoClaimSetsFieldsOnWhatItFinds(t *testing.T) {
	c := commandtest.NewClient(t)
	for i, name := range []string{"a", "b", "c"} {
		c.Run(fmt.Sprintf("GEOUPDATE k 0 %d %s EX 60 FIELDS 1 status free", i, name))
	}
	const claim = "GEOCLAIM k 0 0 WHERE status = free SET 2 status busy job 7 "
	geotest.WantBare(c, claim+"WITHDIST WITHFIELDS", "[[a 0 [job 7 status busy]]]")
	geotest.WantBare(c, claim+"COUNT 5", "[b c]")
	geotest.WantBare(c, claim, "[]")
	geotest.WantBare(c, "GEOGET k b", "[lon 0 lat 1 ts nil pttl 60000 fields [job 7 status busy]]")
}

func TestBadGeoArgumentsNameTheCauseAndChangeNothing(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 1 1 a FIELDS 1 f v", "SET text x", "ZADD scores -1 a", "CONFIG SET shape-max-vertices 4")
	before := c.Keyspace.Digest()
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
		`NEARBY k BYGEOJSON '{"type":"Point"}'`:      `"coordinates" must be like [lon, lat]`,
		"NEARBY k 0 0 WHERE f ~ v":                   "operator '~'",
		"NEARBY k 0 0 WHERE f < v":                   "'v' is not a number",
		"NEARBY missing FROMMEMBER a":                "'a' is not a member",
		"GEOCLAIM k 0 0 COUNT 1 WITHDIST WITHCOORD":  "needs SET",
		"GEOCLAIM k 0 0 SET 1 f w PHASES 1 missing":  "PHASES",
		"GEOCELLS k 3 BYRADIUS 1 m":                  "need an origin",
		"GEOUPDATE scores 0 0 b":                     "not a position",
		"NEARBY scores 0 0":                          "not a position",
	} {
		c.WantError(line, cause)
	}
	for _, line := range []string{
		"GEOUPDATE text 0 0 a", "GEOGET text a", "GEOFSET text a f v", "GEOFDEL text a f", "NEARBY text 0 0",
		"GEOCLAIM text 0 0 SET 1 f v", "GEOCELLS text 1",
	} {
		c.WantError(line, "WRONGTYPE")
	}
	if c.Keyspace.Digest() != before {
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
		c := commandtest.NewClient(t)
		c.Run("GEOUPDATE k 1 1 a FIELDS 1 f v", "GEOUPDATE k -180 90 b", "GEOUPDATE k 180 -90 c")
		reply := c.Do(append([]string{"NEARBY", "k"}, strings.Split(arguments, " ")...)...)
		if c.Outcome != commands.Continue || reply.Err() == nil && (reply.Kind != resp.KindArray || len(reply.Elems) > 3) {
			t.Fatalf("got %s", reply)
		}
	})
}
