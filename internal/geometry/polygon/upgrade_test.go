package polygon

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

func upgraded(t *testing.T, ring places, asGeoJSON bool) *Polygon {
	t.Helper()
	vertices, text, err := UpgradeRing(ring)
	if asGeoJSON {
		coordinates, _ := json.Marshal(ring)
		vertices = nil
		text, err = UpgradeGeoJSON(fmt.Appendf(nil, `{"type":"Polygon","coordinates":[%s]}`, coordinates))
	}
	if err != nil {
		t.Fatalf("%v: %v", ring, err)
	}
	if vertices != nil {
		return must(t)(New(vertices, len(ring)))
	}
	return must(t)(ParseGeoJSON(text, len(ring)))
}

// slowContains reads every edge the short way. It shares no method with Contains: it closes a cap along its pole,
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
	p := upgraded(t, append(slices.Clone(ring), ring[0]), rng.IntN(2) == 0)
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

func TestUpgradedRingsKeepTheirArea(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		ring := make(places, 3+rng.IntN(1+rng.IntN(24)))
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

func TestUpgradeRewritesOnlyWhatWouldChange(t *testing.T) {
	const same = `{"type":"Polygon", "id":7, "coordinates":[[[179,0],[-179,0],[-179,1],[179,1]]]}`
	for stored, want := range map[string]string{
		same: same,
		`{"type":"Polygon","coordinates":[[[-130,0],[60,0],[60,9],[-130,9]]]}`: `{"type":"MultiPolygon",` +
			`"coordinates":[[[[230,0],[60,0],[60,9],[230,9],[230,0]]]]}`,
		`{"TYPE":"Polygon","coordinates":[],"Coordinates":[[[0,0],[1,0],[1,1]]]}`: `{"type":"MultiPolygon",` +
			`"coordinates":[[[[0,0],[1,0],[1,1],[0,0]]]]}`,
		`{"type":"Polygon","coordinates":[[[0,10],[120,20],[-120,20]]]}`: `{"type":"MultiPolygon",` +
			`"ninegrid:shortEdges":true,"coordinates":[[[[0,10],[120,20],[-120,20],[0,10]]]]}`,
	} {
		if got, err := UpgradeGeoJSON([]byte(stored)); string(got) != want {
			t.Errorf("%s became %s (%v)", stored, got, err)
		}
	}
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
