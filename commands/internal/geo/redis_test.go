package geo_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// bothForms runs a test on a geo key k, and on a plain sorted set k of the same scores.
func bothForms(t *testing.T, fill func(*commandtest.Client), test func(*testing.T, *commandtest.Client)) {
	for _, form := range []string{"indexed", "plain"} {
		t.Run(form, func(t *testing.T) {
			c := commandtest.NewClient(t)
			fill(c)
			if form == "plain" {
				c.Run("ZRANGESTORE k k 0 -1")
			}
			test(t, c)
		})
	}
}

func TestGeoSearchFindsWhatRedisMisses(t *testing.T) {
	for _, row := range []struct{ members, search, want string }{
		{"180 0 p", "FROMLONLAT 179.9999 0 BYRADIUS 1 km", `["p"]`},
		{"180 0 p", "FROMLONLAT -180 0 BYBOX 1 1 m", `["p"]`},
		{"10 85.05112878 p", "FROMLONLAT 10 85.05 BYRADIUS 10 km", `["p"]`},
		{"-179.9 0 p", "FROMLONLAT 179.9 0 BYRADIUS 100 km", `["p"]`},
		{"-78.45 38.13 p", "FROMLONLAT 72.8 19.13 BYRADIUS 50000 km", `["p"]`},
		{"-1.4277 48.6847 p", "FROMLONLAT 81.6349 30.5615 BYRADIUS 7083 km", `["p"]`},
		{"1.9 61 p 1.8 59.2 q", "FROMLONLAT 0 60 BYBOX 205 400 km", `["p"]`},
		{"179.6 0 p -179.5 0 q 0 0 r", "BYPOLYGON 4 179 -1 -179 -1 -179 1 179 1 ASC", `["p" "q"]`},
		// The distances are Valkey 9.1's.
		{"1 1 p 2 2 q", "BYPOLYGON 3 0 0 3 0 1 4 WITHDIST", `[["p" "52451.4187"]]`},
		{"1 1 p 2 2 q", "BYPOLYGON 4 0 0 3 0 1 4 0 0 WITHDIST", `[["p" "52451.4187"]]`},
		{"1 1 p 2 2 q", "BYPOLYGON 4 0 0 3 0 3 3 0 3 WITHDIST ASC", `[["q" "78590.1967"] ["p" "78679.8687"]]`},
	} {
		bothForms(t, func(c *commandtest.Client) { c.Run("GEOADD k " + row.members) }, func(_ *testing.T, c *commandtest.Client) {
			c.Want("GEOSEARCH k "+row.search, row.want)
		})
	}
}

func TestGeoSearchReadsWidePolygonsAsNearbyDoes(t *testing.T) {
	c := commandtest.NewClient(t)
	for lon := -177; lon < 180; lon += 6 {
		c.Run(fmt.Sprint("GEOADD plain ", lon, " 5 m", lon), fmt.Sprint("GEOUPDATE indexed ", lon, " 5 m", lon))
	}
	for sides, count := range map[[2]string]int{
		{"-130", "60"}: 32, {"-179.9", "179.9"}: 60, {"-179.999", "180"}: 60, {"-180", "60"}: 40, {"170", "-170"}: 4,
		{"170", "190"}: 4, {"120", "240"}: 20, {"-200", "200"}: 60, {"10", "369.9"}: 60, {"170", "180.00000000000014"}: 2,
	} {
		shape := boxAsPolygon(sides[0], "-85", sides[1], "85")
		want := c.Run("NEARBY indexed " + shape).Strings()
		for _, search := range []string{"plain ", "indexed ", "indexed COUNT 99 "} {
			got := slices.Sorted(slices.Values(c.Run("GEOSEARCH " + search + shape).Strings()))
			if len(got) != count || !slices.Equal(got, want) {
				t.Errorf("GEOSEARCH %s%s gives %v, and NEARBY %v", search, shape, got, want)
			}
		}
	}
}

func TestGeoSearchRefusesBadPolygons(t *testing.T) {
	c := commandtest.NewClient(t)
	c.WantError("GEOSEARCH k BYPOLYGON 2 0 0 3 0", "at least 3 vertices")
	c.WantError("GEOSEARCH k BYPOLYGON 2147483647 0 0 3 0 3 3", "at least 3 vertices")
	c.WantError("GEOSEARCH k BYPOLYGON x 0 0 3 0 3 3", "invalid number of vertices")
	c.WantError("GEOSEARCH k BYPOLYGON 3 0 0 3 0 3 89", "invalid longitude,latitude pair 3.000000,89.000000")
	c.WantError("GEOSEARCH k FROMLONLAT 1 1 BYPOLYGON 3 0 0 3 0 1 4", "syntax error")
	c.WantError("GEOSEARCH k BYPOLYGON 3 0 0 3 0 1 4 BYRADIUS 1 m", "syntax error")
}

func TestStoreDistKeepsAllItsDigits(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOADD k 13.361389 38.115556 a", "GEOSEARCHSTORE d k FROMLONLAT 15 37 BYRADIUS 200 km STOREDIST")
	const redis = 190.44242984775784
	if got, _ := strconv.ParseFloat(c.Run("ZSCORE d a").Text, 64); math.Abs(got-redis) > 1e-12 {
		t.Errorf("the distance is %v, want %v", got, redis)
	}
}

// chord measures through the globe, which shares no formula with the product, and returns metres along it.
func chord(lon1, lat1, lon2, lat2 float64) float64 {
	vector := func(lon, lat float64) (x, y, z float64) {
		lon, lat = lon*math.Pi/180, lat*math.Pi/180
		return math.Cos(lat) * math.Cos(lon), math.Cos(lat) * math.Sin(lon), math.Sin(lat)
	}
	x1, y1, z1 := vector(lon1, lat1)
	x2, y2, z2 := vector(lon2, lat2)
	return 2 * 6372797.560856 * math.Asin(math.Hypot(math.Hypot(x1-x2, y1-y2), z1-z2)/2)
}

// Members lie between the centres of cells, often several to a cell, and beyond Redis's latitudes.
func TestGeoSearchEqualsBruteForceOnSnappedPositions(t *testing.T) {
	for seed, spot := range []struct{ lon, lat, spread float64 }{
		{104, 30, 0.00003}, {104, 30, 0.001}, {180, 0, 0.0001}, {0, 85.05, 0.01}, {180, -85, 4}, {0, 0, 80},
	} {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		near := func(maxLat float64) (lon, lat float64) {
			return math.Remainder(spot.lon+(2*random.Float64()-1)*spot.spread, 360),
				min(max(spot.lat+(2*random.Float64()-1)*spot.spread, -maxLat), maxLat)
		}
		fill := func(c *commandtest.Client) {
			for i := range 400 {
				lon, lat := near(90)
				c.Run(fmt.Sprint("GEOUPDATE k ", lon, lat, i))
			}
		}
		bothForms(t, fill, func(t *testing.T, c *commandtest.Client) {
			centres := map[string][2]float64{}
			for i := range 400 {
				at := c.Run(fmt.Sprint("GEOPOS k ", i)).Elems[0].Strings()
				lon, _ := strconv.ParseFloat(at[0], 64)
				lat, _ := strconv.ParseFloat(at[1], 64)
				centres[strconv.Itoa(i)] = [2]float64{lon, lat}
			}
			for range 60 {
				lon, lat := near(85.05112878)
				checkGeoSearch(c, random, centres, lon, lat, random.Float64()*spot.spread*111e3)
			}
		})
	}
}

func checkGeoSearch(c *commandtest.Client, random *rand.Rand, centres map[string][2]float64, lon, lat, reach float64) {
	from, box := fmt.Sprint("FROMLONLAT ", lon, lat), random.IntN(3) == 0
	if member := strconv.Itoa(random.IntN(len(centres))); random.IntN(3) == 0 {
		from, lon, lat = "FROMMEMBER "+member, centres[member][0], centres[member][1]
	}
	shape := fmt.Sprint("BYRADIUS ", reach)
	if box {
		shape = fmt.Sprint("BYBOX ", 2*reach, reach)
	}
	var want, got []float64
	for _, p := range centres {
		distance := chord(lon, lat, p[0], p[1])
		if box && chord(lon, p[1], p[0], p[1]) <= reach && chord(0, lat, 0, p[1]) <= reach/2 || !box && distance <= reach {
			want = append(want, distance)
		}
	}
	order, count := []string{"ASC", "DESC"}[random.IntN(2)], []int{1, 10, 1000}[random.IntN(3)]
	slices.Sort(want)
	if order == "DESC" {
		slices.Reverse(want)
	}
	line := fmt.Sprintf("GEOSEARCH k %s %s m", from, shape)
	if unsorted := c.Run(line); len(unsorted.Elems) != len(want) {
		c.T.Fatalf("%s: %d members, want %d", line, len(unsorted.Elems), len(want))
	}
	line += fmt.Sprint(" ", order, " COUNT ", count)
	for _, member := range c.Run(line).Strings() {
		got = append(got, chord(lon, lat, centres[member][0], centres[member][1]))
	}
	want = want[:min(count, len(want))]
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }) {
		c.T.Fatalf("%s\n got distances %v\nwant %v", line, got, want)
	}
}

func TestZCommandsRespectWhatOnlyAGeoKeyHolds(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 1 1 brief PX 100", "GEOUPDATE k 10 89 polar FIELDS 1 kind bear")
	c.Want("ZSCORE k polar", `"6758286363893802"`)
	c.WantError("ZADD k 5 new 0.5 odd", "would drop")
	c.WantError("ZINCRBY k -1e18 polar", "would drop")
	c.Want("ZCARD k", "2")
	c.Skip(time.Second)
	c.Want("ZRANGE k 0 -1", `["polar"]`)
	c.Want("ZRANK k polar", "0")
	c.Want("ZREM k brief", "0")

	c.Want("ZADD k CH 3378191666521995 polar", "1")
	c.Want("NEARBY k 2 2 1 m WHERE kind = bear", `["polar"]`)
	c.Run("GEOFDEL k polar kind")
	c.Want("ZADD k 0.5 odd", "1")
	c.Want("ZRANGE k 0 -1", `["odd" "polar"]`)
}

func TestGeoCommandsWorkOnAPlainSortedSet(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("ZADD k 3377822707026402 a 3378191666521995 b")
	c.Want("NEARBY k 3 3", `["b" "a"]`)
	c.Want("OBJECT ENCODING k", `"listpack"`)
	c.Want("GEOFSET k a kind cab", "1")
	c.Want("NEARBY k 3 3 WHERE kind = cab", `["a"]`)

	c.Run("ZADD board 0.5 a")
	c.WantError("NEARBY board 3 3", "not a position")
	c.WantError("GEOUPDATE board 3 3 b", "not a position")
}

func BenchmarkRedisGeo(b *testing.B) {
	c := commandtest.NewClient(b)
	// A tenth of the city, at its density.
	place := func(random *rand.Rand) string {
		return fmt.Sprintf("%.6f %.6f", 104+0.056*random.Float64(), 30.6+0.041*random.Float64())
	}
	random := rand.New(rand.NewPCG(2, 1))
	for i := range 100_000 {
		c.Run(fmt.Sprint("GEOADD k ", place(random), " ", i))
	}
	for _, line := range []string{
		"GEOSEARCH k FROMLONLAT %s BYRADIUS 100 m ASC COUNT 50", "NEARBY k %s COUNT 50",
		"GEOSEARCH k FROMLONLAT %s BYRADIUS 200 m", "NEARBY k %s 200 m UNSORTED", "GEOADD k %s 7", "GEOUPDATE k %s 7",
	} {
		b.Run(line, func(b *testing.B) {
			commandtest.BenchmarkCommands(b, c, func(random *rand.Rand) string { return fmt.Sprintf(line, place(random)) })
		})
	}
}
