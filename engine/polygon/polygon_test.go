package polygon

import (
	"encoding/json"
	"math"
	"math/big"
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
		"ends at 180":    {places{{170, 0}, {180, 0}, {180, 9}}, places{{180, 5}, {-180, 5}}, places{{-179.999999, 5}, {-180, 10}}},
		"ends at -180":   {places{{170, 0}, {-180, 0}, {-180, 9}}, places{{180, 5}, {-180, 5}, {179, 1}}, places{{0, 1}}},
		"starts at -180": {places{{-170, 0}, {-180, 0}, {-180, 9}}, places{{180, 5}, {-180, 5}}, places{{179.999999, 5}}},
		"edges of 180":   {places{{-90, 0}, {90, 0}, {90, 9}, {-90, 9}}, places{{0, 5}}, places{{180, 5}}},
		"longer edges":   {places{{-91, 0}, {91, 0}, {91, 9}, {-91, 9}}, places{{180, 5}}, places{{0, 5}}},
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

// slowContains shares no method with Contains: it closes a cap along its pole,
// casts a ray east in the plane, and multiplies big integers.
func slowContains(ring places, x, y uint32) bool {
	var path []point
	var shift int64
	south, north := 90.0, -90.0
	for i, v := range append(slices.Clone(ring), ring[0]) {
		if i > 0 && math.Abs(v[0]-ring[i-1][0]) > 180 {
			shift += int64(math.Copysign(turn, ring[i-1][0]))
		}
		path = append(path, point{int64(X(v[0])) + shift, int64(Y(v[1]))})
		south, north = min(south, v[1]), max(north, v[1])
	}
	if !slices.ContainsFunc(ring, func(v [2]float64) bool { return v[0] != 180 && v[0] != -180 }) {
		return Y(south) <= y && y <= Y(north)
	}
	drawn, pole := len(path)-1, int64(-1)
	if 90-north <= south+90 {
		pole = 1 << 32
	}
	path = append(path, point{path[drawn].x, pole}, point{path[0].x, pole}, path[0])
	product := func(a, b int64) *big.Int { return new(big.Int).Mul(big.NewInt(a), big.NewInt(b)) }
	in := false
	for k := int64(-len(ring)/2 - 2); k <= int64(len(ring)/2+2); k++ {
		p := point{int64(x) + k*turn, int64(y)}
		for i, b := range path[1:] {
			a := path[i]
			if p.y < min(a.y, b.y) || p.y > max(a.y, b.y) {
				continue
			}
			side := product(b.x-a.x, p.y-a.y).Cmp(product(b.y-a.y, p.x-a.x))
			if side == 0 && i < drawn && min(a.x, b.x) <= p.x && p.x <= max(a.x, b.x) {
				return true
			}
			if a.y <= p.y && b.y > p.y && side > 0 || b.y <= p.y && a.y > p.y && side < 0 {
				in = !in
			}
		}
	}
	return in
}

// compareWithSlow probes on and beside vertices, midpoints and the antimeridian.
func compareWithSlow(t *testing.T, ring places, rng *rand.Rand) {
	t.Helper()
	p, err := New(append(slices.Clone(ring), ring[0]), limit)
	if err != nil {
		t.Fatal(err)
	}
	for range 30 {
		i := rng.IntN(len(ring))
		a, b := ring[i], ring[(i+1)%len(ring)]
		x := []uint32{X(a[0]), X((a[0] + b[0]) / 2), 0, turn, rng.Uint32()}[rng.IntN(5)] + uint32(rng.IntN(3)-1)
		y := []uint32{Y(a[1]), Y((a[1] + b[1]) / 2), 0, rng.Uint32()}[rng.IntN(4)] + uint32(rng.IntN(3)-1)
		if want := slowContains(ring, x, y); contains(t, p, x, y) != want {
			t.Fatalf("ring %v, position %d %d: want inside = %v", ring, x, y, want)
		}
	}
}

func TestRandomRingsMatchSlowMethod(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 800 {
		ring := make(places, 3+rng.IntN(1+rng.IntN(40)))
		centre := float64(rng.IntN(5)*90 - 180)
		reach := []float64{1e-6, 30, 180}[rng.IntN(3)]
		for i := range ring {
			lon, lat := math.Remainder(centre+reach*(2*rng.Float64()-1), 360), reach*(rng.Float64()-0.5)
			if rng.IntN(2) == 0 {
				lon, lat = math.Round(lon/22.5)*22.5, math.Round(lat/22.5)*22.5
			}
			ring[i] = [2]float64{lon, lat}
		}
		compareWithSlow(t, ring, rng)
	}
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
		polygon(`[0,0],[181,1],[2,0]`):          "longitude 181 is outside",
		polygon(`[0,0],[1,1],[30,104]`):         "longitude comes first",
		polygon(strings.Repeat("0,", 99) + "0"): "more than 7 vertices",
		`{"type":"MultiPolygon","coordinates":[]}`:     "no polygon",
		`{"type":"MultiPolygon","coordinates":[[]]}`:   "no ring",
		`{"type":"FeatureCollection","features":[{}]}`: "feature 1: type",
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

func FuzzRing(f *testing.F) {
	f.Add([]byte{0, 0, 240, 10, 120, 200, 60, 240}, uint64(1))
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		var ring places
		for ; len(data) >= 2 && len(ring) < 30; data = data[2:] {
			ring = append(ring, [2]float64{float64(min(data[0], 240))*1.5 - 180, float64(min(data[1], 240))*0.75 - 90})
		}
		if len(ring) >= 3 {
			compareWithSlow(t, ring, rand.New(rand.NewPCG(seed, 0)))
		}
	})
}
