package geo_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
)

func boxAsPolygon(west, south, east, north string) string {
	return fmt.Sprintf("BYPOLYGON 4 %[1]s %[2]s %[3]s %[2]s %[3]s %[4]s %[1]s %[4]s", west, south, east, north)
}

func boxAsGeoJSON(west, south, east, north string) string {
	return fmt.Sprintf(`BYGEOJSON '{"type":"Polygon","coordinates":[[[%[1]s,%[2]s],[%[3]s,%[2]s],[%[3]s,%[4]s],`+
		`[%[1]s,%[4]s],[%[1]s,%[2]s]]]}'`, west, south, east, north)
}

func TestQueriesAndFencesReadWideShapesAlike(t *testing.T) {
	const all = "[east fiji north null samoa west]"
	for shape, want := range map[string]string{
		boxAsGeoJSON("-130", "-50", "60", "70"):                              "[north null]",
		boxAsPolygon("-130", "-50", "60", "70"):                              "[north null]",
		boxAsGeoJSON("-179.9", "-89", "179.9", "89"):                         all,
		boxAsPolygon("-179.999", "-89", "180", "89"):                         all,
		"BYPOLYGON 5 -180 -30 0 -30 180 -30 180 30 -180 30":                  "[east fiji null samoa west]",
		boxAsPolygon("179", "-20", "-179", "20"):                             "[fiji]",
		boxAsGeoJSON("170", "-20", "-170", "20"):                             "[east fiji samoa]",
		boxAsPolygon("170", "-20", "190", "20"):                              "[east fiji samoa]",
		boxAsGeoJSON("-190", "-20", "-170", "20"):                            "[east fiji samoa]",
		boxAsPolygon("171", "-90.00000000000003", "180.00000000000014", "0"): "[fiji]",
		"BYBOUNDS 171 -90.00000000000003 180.00000000000014 0":               "[fiji]",
		"BYBOUNDS -180.00000000000014 -90 180.00000000000014 90":             all,
		"BYBOUNDS 170 -50 195 50":                                            "[east fiji samoa]",
		"BYBOUNDS -200 -60 200 80":                                           all,
		boxAsPolygon("-200", "-60", "200", "80"):                             all,
		"BYBOUNDS 180 -60 210 80":                                            "[samoa west]",
		"BYBOUNDS 350 -60 390 80":                                            "[north null]",
		"BYBOUNDS 10.00000002 -60 370.00000001 80":                           all,
		`BYGEOJSON '{"type":"GeometryCollection","Type":"zone","geometries":[{"type":"MultiPolygon",` +
			`"coordinates":[[],[[[-1,-1],[1,-1],[0,1]]]]},{"type":"Polygon","coordinates":[[[19,69],[21,69],[20,71]]]}]}'`: "[north null]",
	} {
		t.Run(shape, func(t *testing.T) {
			c := commandtest.NewClient(t)
			c.Run("GEOUPDATE k 0 0 null", "GEOUPDATE k 170 0 east", "GEOUPDATE k 20 70 north",
				"GEOUPDATE k 179.5 -17 fiji", "GEOUPDATE k -172 -14 samoa", "GEOUPDATE k -155 20 west")
			geotest.WantBare(c, "NEARBY k "+shape, want)
			c.Run("FENCE.SET k f " + shape + " STREAM s")
			geotest.WantBare(c, "FENCE.MEMBERS k f", want)
			stated := c.Run("FENCE.GET k f").Elems[1].Strings()
			c.Do(slices.Concat([]string{"FENCE.SET", "k", "again"}, stated, []string{"STREAM", "s"})...)
			geotest.WantBare(c, "FENCE.MEMBERS k again", want)
		})
	}
}

func TestABadShapeNamesItsCauseAndChangesNothing(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 0 0 a", "FENCE.SET k f BYBOUNDS -1 -1 1 1 STREAM s")
	const twoWays = "the edge from vertex 1 (120 -9) to vertex 2 (-120 -9) can be read two ways: " +
		"to cross the antimeridian, continue the ring's longitudes past 180 (240 for -120); " +
		"to cross longitude 0, add a vertex in the middle of each such edge (0 -9)"
	for shape, cause := range map[string]string{
		boxAsPolygon("120", "-9", "-120", "9"):            twoWays,
		boxAsGeoJSON("120", "-9", "-120", "9"):            twoWays,
		"BYPOLYGON 3 0 80 120 70 -120 70":                 "hold a pole",
		"BYPOLYGON 3 0 0 1 1 261845 0":                    "longitude 261845 is outside -720..720",
		"BYBOUNDS 0 0 1 90.1":                             "latitude 90.1 is outside -90..90",
		"BYBOUNDS 0 0 1e300 1":                            "longitude 1e+300 is outside",
		`BYGEOJSON '{"type":"Polygon","coordinates":[]}'`: "holds no polygon",
	} {
		c.WantError("NEARBY k "+shape, cause)
		c.WantError("GEOCLAIM k "+shape+" SET 1 taken yes", cause)
		c.WantError("FENCE.SET k f "+shape+" STREAM s", cause)
	}
	c.WantError("GEOSEARCH k "+boxAsPolygon("120", "-9", "-120", "9"), twoWays)
	geotest.WantBare(c, "NEARBY k 0 0 WHERE taken = yes", "[]")
	geotest.WantBare(c, "FENCE.MEMBERS k f", "[a]")
	geotest.WantBare(c, "XLEN s", "1")
}
