package geo_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
)

func TestMembersNearALine(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 0.9 0.001 a FIELDS 1 n 1", "GEOUPDATE k 0.1 -0.002 b FIELDS 1 n 1", "GEOUPDATE k 1 0.5 c", "GEOUPDATE k 0.5 0.5 far",
		"GEOUPDATE other 0.5 0.0015 d", "FENCE.SET zones route BYPATH 3 0 0 1 0 1 1 300 m")
	const path, line = " BYPATH 3 0 0 1 0 1 1 300 m", ` BYGEOJSON '{"type":"LineString","coordinates":[[0,0],[1,0],[1,1]]}'`
	for query, reply := range map[string]string{
		"NEARBY k" + path:                                        "[c a b]",
		"NEARBY k" + path + " DESC COUNT 2":                      "[b a]",
		"NEARBY k" + path + " ALONG":                             "[b a c]",
		"NEARBY k" + path + " ORDERBY n":                         "[a b c]",
		"NEARBY k" + path + " PHASES 1 other":                    "[c a d b]",
		"NEARBY k 0.9 0" + path:                                  "[a c b]",
		"NEARBY k BYPATH 3 0 0 1 0 1 1 0 m WITHDIST":             "[[c 0]]",
		"NEARBY k" + line + " BUFFER 200 m":                      "[a c]",
		"NEARBY k" + line + " BUFFER 1 km ALONG":                 "[b a c]",
		"NEARBY k BYFENCE zones route":                           "[a b c]",
		"NEARBY k BYFENCE zones route ALONG":                     "[b a c]",
		"GEOCOUNT k" + path:                                      "3",
		"GEOCELLS k 1 BYFENCE zones route":                       "[k 1 s 2]",
		"GEOCLAIM k" + path + " ALONG WHERE n = 1 SET 1 taken 1": "[b]",
	} {
		geotest.WantBare(c, query, reply)
	}
	for query, cause := range map[string]string{
		"NEARBY k" + line:                    "needs BUFFER",
		"GEOCOUNT k" + line:                  "needs BUFFER",
		"NEARBY k 0 0" + path + " ALONG":     "no origin",
		"NEARBY k BYBOUNDS 0 0 1 1 ALONG":    "one line",
		"NEARBY k" + path + " AFTERMEMBER a": "paged with AFTER",
		"NEARBY k BYFENCE zones unknown":     "is not a fence",
	} {
		c.WantError(query, cause)
	}
}

// The route runs along the equator and across the antimeridian, so both distances have a formula. It is longer than any
// great circle, and the key is large enough for a long query to read a view.
func TestRoutesRankAndPageAsBruteForceDoes(t *testing.T) {
	const metresPerDegree, radius, west, east = 6372797.560856 * math.Pi / 180, 60_000.0, 100.0, 400.0
	c, g := commandtest.NewClient(t), geotest.NewGlobeModel(1)
	to, along := map[string]float64{}, map[string]float64{}
	for i := range 14_000 {
		at := geotest.LonLat{Lon: 360*g.Float64() - 180, Lat: 1.2*g.Float64() - 0.6}.Stored()
		if i%100 < 2 {
			at = geotest.LonLat{Lon: 150, Lat: 0.1}.Stored()
		}
		c.Run(fmt.Sprint("GEOUPDATE k ", at, " ", i))
		lon := max(west, min(math.Mod(at.Lon+290, 360)+70, east))
		if metres := at.MetresTo(geotest.LonLat{Lon: lon}); metres <= radius {
			to[fmt.Sprint(i)], along[fmt.Sprint(i)] = metres, (lon-west)*metresPerDegree
		}
	}
	var vertices []string
	for lon := west; lon <= east; lon += 2 {
		vertices = append(vertices, fmt.Sprint(lon, " 0"))
	}
	query := fmt.Sprint("NEARBY k BYPATH ", len(vertices), " ", strings.Join(vertices, " "), " ", radius, " m")
	geotest.WantBare(c, strings.Replace(query, "NEARBY", "GEOCOUNT", 1), fmt.Sprint(len(to)))
	for option, want := range map[string]map[string]float64{"": to, " ALONG": along} {
		rows := geotest.DistanceRows(c, query+option)
		if len(rows) != len(want) || !slices.IsSortedFunc(rows, func(a, b geotest.DistanceRow) int { return cmp.Compare(a.Metres, b.Metres) }) {
			t.Fatalf("%q gives %d rows for %d, or in another order", option, len(rows), len(want))
		}
		for _, row := range rows {
			if metres, found := want[row.Name]; !found || math.Abs(row.Metres-metres) > max(0.02, metres*1e-5) {
				t.Fatalf("%q: %v, want %v", option, row, metres)
			}
		}
		for range 4 {
			g.CheckPage(c, query+option, rows)
		}
	}
}
