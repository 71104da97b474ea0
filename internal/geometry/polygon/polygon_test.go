package polygon

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
)

const limit = 100_000

type places = [][2]float64

func must(t testing.TB) func(*Polygon, error) *Polygon {
	return func(p *Polygon, err error) *Polygon {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
}

// contains also checks that exactly one of the bounds covers what is inside.
func contains(t testing.TB, p *Polygon, x, y uint32) bool {
	t.Helper()
	covers := 0
	for _, r := range p.Bounds() {
		if r.MinX <= x && x <= r.MaxX && r.MinY <= y && y <= r.MaxY {
			covers++
		}
	}
	in := p.Contains(x, y)
	if covers > 1 || in && covers == 0 || len(p.Bounds()) > maxBounds {
		t.Fatalf("%d %d (inside: %v) is in %d of %v", x, y, in, covers, p.Bounds())
	}
	return in
}

func expect(t *testing.T, p *Polygon, in, out places) {
	t.Helper()
	for i, v := range slices.Concat(in, out) {
		if want := i < len(in); contains(t, p, X(v[0]), Y(v[1])) != want {
			t.Errorf("%v: want inside = %v", v, want)
		}
	}
}

func TestRingRules(t *testing.T) {
	for name, c := range map[string]struct{ ring, in, out places }{
		"boundary": {places{{0, 0}, {45, 0}, {45, 45}},
			places{{0, 0}, {20, 0}, {45, 9}, {22.5, 22.5}, {45, 45}}, places{{22.5, 22.5000001}, {45.0000001, 9}, {0, -1}, {45, 46}}},
		"across 180": {places{{179, -1}, {-179, -1}, {-179, 1}, {179, 1}},
			places{{179.5, 0}, {-179.5, 0}, {180, 1}, {-180, -1}}, places{{0, 0}, {178.9, 0}, {180, 2}}},
		"ends at 180":      {places{{170, 0}, {180, 0}, {180, 9}}, places{{180, 5}, {-180, 5}}, places{{-179.999999, 5}, {-180, 10}}},
		"ends at -180":     {places{{60, 0}, {-180, 0}, {-180, 9}}, places{{180, 5}, {-180, 5}, {0, 1}}, places{{100, 1}}},
		"starts at -180":   {places{{-170, 0}, {-180, 0}, {-180, 9}}, places{{180, 5}, {-180, 5}}, places{{179.999999, 5}}},
		"edges of 180":     {places{{-90, 0}, {90, 0}, {90, 9}, {-90, 9}}, places{{0, 5}}, places{{180, 5}}},
		"wide box":         {rectangle(-130, -50, 60, 70), places{{0, 0}, {-130, 70}}, places{{170, 0}, {180, 0}}},
		"wide triangle":    {places{{-130, 20}, {60, 20}, {0, 70}}, places{{0, 30}}, places{{170, 30}, {0, 80}}},
		"nearly the world": {rectangle(-179.9, -89, 179.9, 89), places{{0, 0}, {179.8, 88}}, places{{180, 0}, {0, 89.5}}},
		"all but a hair":   {rectangle(-179.999, -10, 180, 10), places{{0, 0}, {180, 0}}, places{{-179.9995, 0}, {0, 11}}},
		"cut at 180":       {rectangle(-120, 0, 180, 10), places{{0, 5}, {180, 5}}, places{{-150, 5}}},
		"band with a midpoint": {places{{-180, -30}, {0, -30}, {180, -30}, {180, 30}, {-180, 30}},
			places{{20, 0}, {180, 30}}, places{{20, 70}, {20, -70}}},
		"northern band with a midpoint": {places{{-180, 65}, {0, 65}, {180, 65}, {180, 75}, {-180, 75}},
			places{{20, 70}}, places{{20, 80}, {20, 60}}},
		"slanted band":         {places{{-180, 0}, {180, 40}, {180, 50}, {-180, 10}}, places{{0, 25}}, places{{0, 5}, {0, 45}}},
		"170 to -170":          {rectangle(170, -80, -170, 80), places{{175, 0}, {-175, 80}}, places{{0, 0}, {169, 0}}},
		"an island across 180": {rectangle(179.9, -17, -179.9, -16), places{{180, -16.5}}, places{{0, -16.5}}},
		"a vertex on each side of 180": {places{{170, 0}, {180, 0}, {-180, 0}, {-170, 0}, {-170, 9}, {-180, 9}, {180, 9}, {170, 9}},
			places{{175, 5}, {-175, 5}, {180, 5}}, places{{0, 5}, {0, 0}}},
		"a hair off the map": {rectangle(170, -90.00000000000003, 180.00000000000014, 0),
			places{{180, -5}, {175, -90}}, places{{-179.999999, -5}}},
		"a hair off, and across": {places{{179, 0}, {180.00000000000014, 0}, {-179, 0}, {-179, 1}, {179, 1}},
			places{{-179.5, 0.5}}, places{{0, 0.5}}},
		"past 180":             {rectangle(170, 0, 190, 9), places{{175, 5}, {-175, 5}, {180, 5}}, places{{0, 5}, {-169, 5}}},
		"wider than the world": {rectangle(-200, -60, 200, 80), places{{0, 0}, {170, 0}, {-160, 0}}, places{{170, 81}}},
		"band": {places{{-180, -10}, {180, -10}, {180, 20}, {-180, 20}},
			places{{0, 0}, {180, 20}, {-77, -10}}, places{{0, 21}, {180, -11}, {0, 90}}},
		"band by halves": {places{{-180, 0}, {0, 0}, {180, 0}, {180, 9}, {0, 9}, {-180, 9}},
			places{{0, 5}, {180, 5}, {-90, 5}}, places{{0, 10}, {180, -1}}},
		"globe":      {places{{-180, -90}, {180, -90}, {180, 90}, {-180, 90}}, places{{0, 0}, {180, 90}, {-180, -90}}, nil},
		"north pole": {places{{0, 70}, {120, 70}, {-120, 70}}, places{{0, 90}, {180, 80}, {60, 70}}, places{{0, 69}, {180, 0}, {0, -90}}},
		"south pole": {places{{0, -70}, {120, -70}, {-120, -70}}, places{{0, -90}, {-180, -80}}, places{{0, -69}, {0, 90}}},
		"drawn down to the pole": {places{{-180, 30}, {0, 30}, {180, 30}, {180, -90}, {-180, -90}},
			places{{10, -90}, {10, 29}, {180, 0}}, places{{10, 31}, {180, 31}}},
		"bow tie": {places{{0, 0}, {10, 10}, {10, 0}, {0, 10}}, places{{1, 5}, {9, 5}}, places{{5, 1}, {5, 9}}},
	} {
		t.Run(name, func(t *testing.T) {
			ring := c.ring
			for range 2 {
				for range ring {
					ring = append(slices.Clone(ring[1:]), ring[0])
					expect(t, must(t)(New(ring, len(ring))), c.in, c.out)
					expect(t, must(t)(New(append(slices.Clone(ring), ring[0]), len(ring))), c.in, c.out)
				}
				slices.Reverse(ring)
			}
		})
	}
}

func rectangle(west, south, east, north float64) places {
	return places{{west, south}, {east, south}, {east, north}, {west, north}}
}

func star(rng *rand.Rand, lon, lat, radius float64, vertices int) orb.Ring {
	ring := make(orb.Ring, vertices)
	for i := range ring {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(vertices))
		r := radius * (0.7 + 0.3*rng.Float64())
		ring[i] = orb.Point{lon + r*cos, lat + r*sin}
	}
	return append(ring, ring[0])
}

func parseMulti(t *testing.T, shape orb.MultiPolygon) *Polygon {
	t.Helper()
	coordinates, err := json.Marshal(shape)
	if err != nil {
		t.Fatal(err)
	}
	return must(t)(ParseGeoJSON([]byte(`{"type":"MultiPolygon","coordinates":`+string(coordinates)+`}`), limit))
}

func TestOverlappingAreasWithHolesMatchOrb(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for _, radius := range []float64{2, 25} {
		var shape orb.MultiPolygon
		for range 37 {
			lon, lat := rng.Float64()*300-150, rng.Float64()*40-20
			rings := orb.Polygon{star(rng, lon, lat, radius, 3+rng.IntN(100))}
			for range rng.IntN(6) {
				rings = append(rings, star(rng, lon+radius*(rng.Float64()-0.5), lat+radius*(rng.Float64()-0.5), radius/3, 9))
			}
			shape = append(shape, rings)
		}
		p := parseMulti(t, shape)
		for range 2000 {
			near := shape[rng.IntN(len(shape))][0][0]
			at := orb.Point{near[0] - 2*radius*rng.Float64(), near[1] + radius*(2*rng.Float64()-1)}
			at[0] = max(at[0], -180)
			if want := planar.MultiPolygonContains(shape, at); contains(t, p, X(at[0]), Y(at[1])) != want {
				t.Fatalf("%v: want inside = %v", at, want)
			}
		}
	}
}

func TestLargestRingMatchesOrbWithoutAllocating(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	ring := star(rng, 0, 0, 50, limit)
	p := parseMulti(t, orb.MultiPolygon{{ring}})
	for range 40 {
		at := orb.Point{rng.Float64()*100 - 50, rng.Float64()*100 - 50}
		if want := planar.RingContains(ring, at); contains(t, p, X(at[0]), Y(at[1])) != want {
			t.Fatalf("%v: want inside = %v", at, want)
		}
	}
	if n := testing.AllocsPerRun(10, func() { p.Contains(X(30), Y(30)) }); n != 0 {
		t.Errorf("Contains allocates %v times", n)
	}
}

const holed = `{"type":"Polygon","coordinates":[[[0,0,7],[9,0,7],[9,9,7],[0,9,7],[0,0,7]],[[3,3],[6,3],[6,6],[3,6]]]}`

func TestGeoJSONWrappersAndHoles(t *testing.T) {
	feature := `{"properties":{"type":5},"geometry": ` + holed + `,"type":"Feature"}`
	for _, text := range []string{holed, feature, `{"type":"FeatureCollection","features":[` + feature + `,` + feature + `]}`} {
		expect(t, must(t)(ParseGeoJSON([]byte(text), 16)), places{{1, 1}, {3, 3}, {6, 4}, {9, 9}}, places{{4, 4}, {10, 4}})
	}
	ringed := `{"type":"Polygon","coordinates":[[[0,60],[120,60],[-120,60]],[[0,80],[120,80],[-120,80]],
		[[-180,65],[180,65],[180,70],[-180,70]],[[179,72],[-179,72],[-179,74],[179,74]]]}`
	expect(t, must(t)(ParseGeoJSON([]byte(ringed), limit)),
		places{{5, 62}, {5, 65}, {5, 73}, {5, 80}, {180, 72}}, places{{5, 59}, {5, 67}, {180, 67}, {180, 73}, {-180, 73}, {5, 90}})
}

func TestCollectionsEmptyPartsAndForeignMembers(t *testing.T) {
	const a, b = `[[[0,0],[4,0],[4,4],[0,4]]]`, `[[[2,2],[6,2],[6,6],[2,6]],[]]`
	first, second := `{"type":"Polygon","coordinates":`+a+`}`, `{"type":"Polygon","coordinates":`+b+`}`
	both := `{"type":"GeometryCollection","geometries":[` + first + `,` + second + `]}`
	for _, text := range []string{
		both,
		`{"type":"Feature","Geometry":null,"geometry":` + both + `,"GEOMETRY":5}`,
		`{"type":"GeometryCollection","geometries":[{"type":"Polygon","coordinates":[]},` + both + `]}`,
		`{"type":"FeatureCollection","features":[{"type":"Feature","geometry":null},` + first + `,` + second + `]}`,
		`{"type":"MultiPolygon","coordinates":[[],` + a + `,[[]],` + b + `]}`,
		`{"Type":7,"type":"MultiPolygon","Type":"zone","coordinates":[` + a + `,` + b + `],"Coordinates":[],"features":1}`,
	} {
		expect(t, must(t)(ParseGeoJSON([]byte(text), 8)), places{{1, 1}, {3, 3}, {5, 5}}, places{{1, 5}, {7, 7}})
	}
}

func TestAHoleIsReadAsItsOuterRingRequires(t *testing.T) {
	const text = `{"type":"Polygon","coordinates":[[[-179.9,-89],[179.9,-89],[179.9,89],[-179.9,89]],
		[[-170,-9],[170,-9],[170,9],[-170,9]]]}`
	expect(t, must(t)(ParseGeoJSON([]byte(text), limit)), places{{175, 0}, {0, 10}}, places{{0, 0}})
}

func TestBadShapesNameTheCause(t *testing.T) {
	polygon := func(ring string) string { return `{"type":"Polygon","coordinates":[[` + ring + `]]}` }
	for text, want := range map[string]string{
		``:                                      "unexpected end",
		`[1]`:                                   "expected an object",
		holed + `x`:                             "after top-level value",
		holed:                                   "more than 7 vertices",
		`{"type":"Point"}`:                      `"Point" is not Polygon`,
		`{"type":"Polygon"}`:                    `"coordinates" must be`,
		`{"type":"Feature"}`:                    `needs a "geometry"`,
		`{"type":"FeatureCollection"}`:          `array of "features"`,
		polygon(`[0,0],[1,1],[0,0]`):            "at least 3 vertices",
		polygon(`[0,0],[1,null],[2,0]`):         "vertex 2 needs",
		polygon(`[0,0],[1,"1"],[2,0]`):          `"coordinates" must be`,
		polygon(`[0,0],[721,1],[2,0]`):          "longitude 721 is outside",
		polygon(`[0,0],[1,1],[30,104]`):         "longitude comes first",
		polygon(strings.Repeat("0,", 99) + "0"): "more than 7 vertices",
		`{"type":"MultiPolygon","coordinates":[]}`:                                           "no polygon",
		`{"type":"MultiPolygon","coordinates":[[]]}`:                                         "no polygon",
		`{"type":"Polygon","coordinates":[[],[[0,0],[1,1],[2,0]]]}`:                          "ring 1: a polygon needs at least 3",
		`{"type":"MultiPolygon","coordinates":[[],[[[0,0],[1,91],[2,0]]]]}`:                  "polygon 2: vertex 2: latitude 91",
		`{"Type":"Polygon","coordinates":[[[0,0],[1,1],[2,0]]]}`:                             "expected an object",
		`{"type":"GeometryCollection","geometries":[{"type":"Point"}]}`:                      `geometry 1: type "Point"`,
		polygon(`[-170,-9],[170,-9],[170,9],[-170,9]],[[0,0],[1,1],[2,0]`):                   "ring 1: the edge from vertex 1",
		strings.Repeat(`{"type":"Feature","geometry":`, 9) + "null" + strings.Repeat("}", 9): "nested more than 8",
		`{"type":"FeatureCollection","features":[{}]}`:                                       "feature 1: expected an object",
	} {
		if _, err := ParseGeoJSON([]byte(text), 7); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	for _, bad := range (places{{math.NaN(), 0}, {0, math.NaN()}, {math.Inf(1), 0}}) {
		if _, err := New(places{{0, 0}, {1, 1}, bad}, limit); err == nil {
			t.Errorf("vertex %v was accepted", bad)
		}
	}
}

func FuzzParseGeoJSON(f *testing.F) {
	f.Add([]byte(holed), uint32(1<<31), uint32(1<<31))
	f.Add([]byte(`{"type":"FeatureCollection","features":[{"type":"Feature","geometry":
		{"type":"MultiPolygon","coordinates":[[[[179,1],[-179,1],[180,9]]]]}}]}`), uint32(0), uint32(1<<31))
	f.Fuzz(func(t *testing.T, text []byte, x, y uint32) {
		if p, err := ParseGeoJSON(text, 100); err == nil {
			contains(t, p, x, y)
		}
	})
}
