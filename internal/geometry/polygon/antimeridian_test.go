package polygon

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
)

func isAmbiguity(err error) bool {
	return err != nil && strings.Contains(err.Error(), "can be read two ways")
}

// withMidpoints follows the error's advice for crossing longitude 0.
func withMidpoints(ring places) (split places) {
	for i, a := range ring {
		split = append(split, a)
		if b := ring[(i+1)%len(ring)]; math.Abs(a[0]-b[0]) > 180 {
			split = append(split, [2]float64{(a[0] + b[0]) / 2, (a[1] + b[1]) / 2})
		}
	}
	return split
}

// matchPlane compares p with orb's reading of a ring on a map that repeats the globe.
func matchPlane(t *testing.T, p *Polygon, ring places, rng *rand.Rand) {
	t.Helper()
	var plane orb.Ring
	for _, v := range append(slices.Clone(ring), ring[0]) {
		plane = append(plane, v)
	}
	b := plane.Bound()
	for i := range 40 {
		lon, lat := 360*rng.Float64()-180, 180*rng.Float64()-90
		if i%4 != 0 {
			lon = math.Remainder(b.Min[0]+(b.Max[0]-b.Min[0])*rng.Float64(), 360)
			lat = b.Min[1] + (b.Max[1]-b.Min[1])*rng.Float64()
		}
		want, onEdge := false, false
		for turns := -2.0; turns <= 2; turns++ {
			at := orb.Point{lon + 360*turns, lat}
			want, onEdge = want || planar.RingContains(plane, at), onEdge || planar.DistanceFrom(plane, at) < 3e-7
		}
		if !onEdge && contains(t, p, X(lon), Y(lat)) != want {
			t.Fatalf("ring %v at %v %v: want inside = %v", ring, lon, lat, want)
		}
	}
}

// randomRing is simple, fills a box, starts anywhere and winds either way.
func randomRing(rng *rand.Rand, west, width float64) places {
	height := min(180, width*math.Pow(10, 2*rng.Float64()-1.5))
	south := []float64{-90, 90 - height, -90 + (180-height)*rng.Float64()}[rng.IntN(3)]
	north := min(90, south+height)
	ring := rectangle(west, south, west+width, north)
	if rng.IntN(4) > 0 {
		outline := star(rng, 0, 0, 1, 3+rng.IntN(1+rng.IntN(40)))
		b := outline.Bound()
		ring = nil
		for _, v := range outline[1:] {
			x, y := (v[0]-b.Min[0])/(b.Max[0]-b.Min[0]), (v[1]-b.Min[1])/(b.Max[1]-b.Min[1])
			ring = append(ring, [2]float64{west + width*x, min(90, south+height*y)})
		}
	}
	if rng.IntN(2) == 0 {
		slices.Reverse(ring)
	}
	start := rng.IntN(len(ring))
	return slices.Concat(ring[start:], ring[:start])
}

func TestRingsOfEveryWidthMatchThePlane(t *testing.T) {
	rng, refused := rand.New(rand.NewPCG(4, 4)), 0
	const rings = 3000
	for range rings {
		// Within 30 degrees of the whole width, a box is one that crosses the antimeridian.
		width := []float64{math.Pow(10, 6*rng.Float64()-4), 329 * rng.Float64(), 360}[rng.IntN(3)]
		ring := randomRing(rng, -180+(360-width)*[]float64{0, 1, rng.Float64()}[rng.IntN(3)], width)
		p, err := New(ring, limit)
		if isAmbiguity(err) {
			refused++
			p, err = New(withMidpoints(ring), limit)
		}
		matchPlane(t, must(t)(p, err), ring, rng)
	}
	if refused == 0 || refused > rings/20 {
		t.Errorf("%d of %d rings were refused", refused, rings)
	}
}

func TestRingsAcrossTheAntimeridianMatchThePlane(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for range 3000 {
		width := []float64{math.Pow(10, 5*rng.Float64()-3), 30 * rng.Float64(), 500 * rng.Float64()}[rng.IntN(3)]
		ring := randomRing(rng, []float64{-180, 180}[rng.IntN(2)]-width*(0.2+0.6*rng.Float64()), width)
		matchPlane(t, must(t)(New(ring, limit)), ring, rng)
		if width > 30 {
			continue
		}
		wrapped := slices.Clone(ring)
		for i := range wrapped {
			wrapped[i][0] = math.Remainder(wrapped[i][0], 360)
		}
		matchPlane(t, must(t)(New(wrapped, limit)), ring, rng)
	}
}

func TestRingsRoundAPoleHoldItOrAreRefused(t *testing.T) {
	rng, held := rand.New(rand.NewPCG(6, 6)), 0
	for range 500 {
		var ring places
		n, pole, start := 13+rng.IntN(40), []float64{-90, 90}[rng.IntN(2)], 360*rng.Float64()-180
		for i := range n {
			ring = append(ring, [2]float64{start + 360*float64(i)/float64(n), pole * (0.6 + 0.39*rng.Float64())})
		}
		closed := slices.Concat(ring, places{{start + 360, ring[0][1]}, {start + 360, pole}, {start, pole}})
		matchPlane(t, must(t)(New(closed, limit)), closed, rng)
		for i := range ring {
			ring[i][0] = math.Remainder(ring[i][0], 360)
		}
		if p, err := New(ring, limit); !isAmbiguity(err) {
			held++
			matchPlane(t, must(t)(p, err), closed, rng)
		}
	}
	if held < 450 {
		t.Errorf("only %d rings were accepted", held)
	}
}

func TestAmbiguousRingsAreRefusedHoweverTheyStartAndWind(t *testing.T) {
	for name, ring := range map[string]places{
		"the Pacific, or the rest":       rectangle(120, -30, -120, 30),
		"just over half":                 rectangle(-91, 0, 91, 9),
		"a sliver, or most of the map":   rectangle(-179, -85, 179, 85),
		"a sliver, or the tropics":       rectangle(-179.9, -23, 179.9, 23),
		"-180 for 180, or not":           rectangle(170, 0, -180, 9),
		"a cap, or a triangle":           {{0, 80}, {120, 70}, {-120, 70}},
		"a cap, or a dome":               {{-180, 20}, {0, 50}, {180, 20}},
		"a cap, or a line":               {{0, 50}, {90, 50}, {180, 50}, {-90, 50}},
		"either pole":                    {{-170, 0}, {-60, 9}, {60, -9}, {170, 0}},
		"tangled, or across the Pacific": {{100, 0}, {120, 30}, {-70, 30}, {-80, 0}, {-75, -30}, {140, -30}, {110, -40}},
	} {
		for range 2 {
			for range ring {
				ring = append(slices.Clone(ring[1:]), ring[0])
				if _, err := New(ring, limit); !isAmbiguity(err) {
					t.Errorf("%s: %v gives %v", name, ring, err)
				}
			}
			slices.Reverse(ring)
		}
		matchPlane(t, must(t)(New(withMidpoints(ring), limit)), ring, rand.New(rand.NewPCG(7, 7)))
	}
}
