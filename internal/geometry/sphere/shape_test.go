package sphere

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/clip"

	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

func clampStep(n float64) uint32 { return uint32(max(0, min(n, steps-1))) }

// rectNear returns a rectangle of any size up to reach steps, within that reach of p.
func rectNear(random *rand.Rand, p Point, reach float64) Rect {
	x := float64(p.X + uint32(int64(reach*(2*random.Float64()-1))))
	y := float64(p.Y) + reach*(2*random.Float64()-1)
	half := func() float64 { return reach * math.Pow(10, -3*random.Float64()) }
	dx, dy := half(), half()
	return Rect{MinX: clampStep(x - dx), MinY: clampStep(y - dy), MaxX: clampStep(x + dx), MaxY: clampStep(y + dy)}
}

// checkVerdicts samples r, with its corners and any lines through centre, and returns how the samples lie.
func checkVerdicts(t *testing.T, random *rand.Rand, s *Shape, r Rect, centre Point) (some, every bool) {
	t.Helper()
	along := func(from, to uint32, special ...uint32) []uint32 {
		picks := []uint32{from, to, from + uint32(random.Uint64N(uint64(to-from)+1))}
		for _, n := range special {
			picks = append(picks, max(from, min(n, to)))
		}
		return picks
	}
	every = true
	rows := s.Cover()[0]
	for _, x := range along(r.MinX, r.MaxX, centre.X, centre.X+steps/2) {
		for _, y := range along(r.MinY, r.MaxY, steps/2, rows.MinY, rows.MaxY) {
			in := s.Contains(Point{x, y})
			some, every = some || in, every && in
		}
	}
	if some && !s.Touches(r) || !every && s.Engulfs(r) {
		t.Fatalf("%v: Touches %v and Engulfs %v, but some %v and every %v", r, s.Touches(r), s.Engulfs(r), some, every)
	}
	return some, every
}

// The samples include the points of a rectangle that are nearest to and farthest from a box's meridian.
func TestBoxesPlaceRectanglesSharply(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		centre, metres := Point{random.Uint32(), random.Uint32()}, math.Pow(10, 1+6.6*random.Float64())
		s := Box(centre, metres, metres*(0.5+random.Float64()))
		for range 100 {
			r := rectNear(random, centre, min(metres/Radius/radiansPerY, steps/2))
			if some, every := checkVerdicts(t, random, &s, r, centre); s.Touches(r) != some || s.Engulfs(r) != every {
				t.Fatalf("%v m around %v: %v is not placed sharply", metres, centre, r)
			}
		}
	}
}

func starAround(random *rand.Rand, lon, lat, radius float64) (ring orb.Ring) {
	for i, n := 0, 4+random.IntN(60); i < n; i++ {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(n))
		r := radius * (0.5 + 0.5*random.Float64())
		ring = append(ring, orb.Point{lon + r*cos, max(-90, min(lat+r*sin, 90))})
	}
	return append(ring, ring[0])
}

// nearAnEdge asks orb whether a ring passes within a few steps of r.
func nearAnEdge(shape orb.MultiPolygon, r Rect) bool {
	west, south := Point{r.MinX, r.MinY}.Centre()
	east, north := Point{r.MaxX, r.MaxY}.Centre()
	for _, rings := range shape {
		for _, ring := range rings {
			for shift := -360.0; shift <= 360; shift += 360 {
				b := orb.Bound{Min: orb.Point{west + shift, south}, Max: orb.Point{east + shift, north}}
				if len(clip.LineString(b.Pad(3e-7), orb.LineString(ring))) > 0 {
					return true
				}
			}
		}
	}
	return false
}

func TestPolygonsPlaceRectanglesSharply(t *testing.T) {
	random, inside, outside := rand.New(rand.NewPCG(2, 2)), 0, 0
	for range 200 {
		lon, lat := []float64{-180, 180, 360*random.Float64() - 180}[random.IntN(3)], 170*random.Float64()-85
		radius := math.Pow(10, 6.3*random.Float64()-4)
		shape := orb.MultiPolygon{
			{starAround(random, lon, lat, radius), starAround(random, lon, lat, radius/4)},
			{starAround(random, lon+radius, lat, radius/2)},
		}
		coordinates, _ := json.Marshal(shape)
		p, err := polygon.ParseGeoJSON(fmt.Appendf(nil, `{"type":"MultiPolygon","coordinates":%s}`, coordinates), 999)
		if err != nil {
			t.Fatal(err)
		}
		s, centre := Polygon(p), At(lon, lat)
		for range 100 {
			r := rectNear(random, centre, min(radius/180, 0.5)*steps)
			some, every := checkVerdicts(t, random, &s, r, centre)
			switch {
			case nearAnEdge(shape, r):
			case every && s.Engulfs(r):
				inside++
			case !some && !s.Touches(r):
				outside++
			default:
				t.Fatalf("no edge of %s meets %v, yet it is neither in nor out", coordinates, r)
			}
		}
	}
	if min(inside, outside) < 500 {
		t.Errorf("only %d rectangles were inside and %d outside", inside, outside)
	}
}

func TestCapsBandsAndTheLastColumnPlaceRectanglesSoundly(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, ring := range [][][2]float64{
		{{0, 70}, {120, 70}, {-120, 70}}, {{-180, -10}, {180, -10}, {180, 20}, {-180, 20}},
		{{-180, 0}, {-170, 0}, {-180, 9}}, {{180, 0}, {170, 0}, {180, 9}}, {{-200, 0}, {200, 0}, {200, 9}},
	} {
		p, err := polygon.New(ring, len(ring))
		if err != nil {
			t.Fatal(err)
		}
		s := Polygon(p)
		for range 3000 {
			centre := At([]float64{-180, 180, 0}[random.IntN(3)], ring[0][1]+float64(random.IntN(3)))
			checkVerdicts(t, random, &s, rectNear(random, centre, math.Pow(2, 31*random.Float64())), centre)
		}
	}
}
