package geoscore

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestScoresAreRedis(t *testing.T) {
	for p, want := range map[Point]Score{
		{1, 1}: 3377822707026402, {180, 0}: 10133099161583616, {10, MaxLat}: 6758286363893802, {-180, -MaxLat}: 0,
	} {
		if got := p.Score(); got != want {
			t.Errorf("%v scores %d, want %d", p, got, want)
		}
	}
	for _, f := range []float64{-1, 0.5, math.Inf(1), 1 << 54, 1<<52 + 1, 1<<53 + 2} {
		if Valid(f) {
			t.Errorf("%v is taken for the score of a point", f)
		}
	}
}

// nearLimit favours the ends of -limit..limit, at every scale.
func nearLimit(random *rand.Rand, limit float64) float64 {
	if random.IntN(3) == 0 {
		return (2*random.Float64() - 1) * limit
	}
	return math.Copysign(limit-random.Float64()*math.Pow10(1-random.IntN(18)), random.NormFloat64())
}

func TestEveryScoreSurvivesADoubleAndTheGrid(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		p := Point{nearLimit(random, 180), nearLimit(random, MaxLat)}
		if s := p.Score(); !Valid(float64(s)) || Truncate(float64(s)) != s || FromGrid(s.Grid()) != s {
			t.Fatalf("%v scores %d, and %d from the grid", p, s, FromGrid(s.Grid()))
		}
	}
}

// Each area is sized to pass just inside or just outside of a point.
func TestCoversHoldAllThatMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 1))
	for range 30_000 {
		origin := Point{nearLimit(random, 180), nearLimit(random, MaxLat)}
		x, y := Point{nearLimit(random, 180), nearLimit(random, []float64{MaxLat, 90}[random.IntN(2)])}.Grid()
		score := FromGrid(x, y)
		p := score.Centre()
		distance := Distance(origin, p)
		smaller := Circle(origin, math.Nextafter(distance, -1))
		if _, inside := smaller.Match(p); inside {
			t.Fatalf("%v is within less than its distance of %v", p, origin)
		}
		height := 2 * Distance(origin, Point{origin.Lon, p.Lat})
		for _, area := range []Area{Circle(origin, distance), Box(origin, 2*Distance(p, Point{origin.Lon, p.Lat}), height)} {
			bounds, holders := area.AppendBounds(nil), 0
			for _, r := range bounds {
				if r.MinX <= x && x <= r.MaxX && r.MinY <= y && y <= r.MaxY {
					holders++
				}
			}
			inRun := slices.ContainsFunc(Runs(bounds), func(r Run) bool { return r.From <= score && score < r.To })
			if _, inside := area.Match(p); !inside || holders != 1 || !inRun {
				t.Fatalf("%v in %+v: inside %v, in %d rectangles, in a run %v", p, area, inside, holders, inRun)
			}
		}
	}
}
