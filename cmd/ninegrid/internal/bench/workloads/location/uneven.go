package location

import (
	"math"
	"math/rand/v2"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
)

const (
	townSpread = 2000 // metres: the standard deviation of a user's offset from a town, on each axis

	stadiumUsers  = 100_000
	stadiumRadius = 200
)

func worldSuite() harness.Suite {
	return harness.Dataset[*population]{Name: "world", Load: loadWorld, Workloads: []harness.Workload[*population]{
		{Name: "world-nearest50", About: "users around the world's towns; a fifth of the queries anywhere, mostly at sea",
			Run: (*population).nearest50},
		{Name: "world-within20km", About: "everyone within 20 km of the same places", Run: within(20_000)},
	}}
}

func stadiumSuite() harness.Suite {
	return harness.Dataset[*population]{Name: "stadium", Load: loadStadium, Workloads: []harness.Workload[*population]{
		{Name: "stadium-nearest50", About: "asked by 100,000 users within 200 m, 10,000 of them on one point",
			Run: (*population).nearest50},
		{Name: "stadium-within15m", About: "everyone within 15 m of the same users", Run: within(15)},
	}}
}

// onGlobe returns a place that is uniform by area, up to a latitude.
func onGlobe(rng *rand.Rand, latitude float64) place {
	height := (2*rng.Float64() - 1) * math.Sin(latitude*math.Pi/180)
	return placeAt(359.9*(rng.Float64()-0.5), math.Asin(height)*180/math.Pi)
}

func scatter(rng *rand.Rand, around place, spread float64) place {
	return around.shifted(rng.NormFloat64()*spread, rng.NormFloat64()*spread)
}

// towns returns the run's towns, or makes some up in regions of different sizes, with empty seas between them.
func towns(t *harness.Trial) []place {
	var towns []place
	for _, town := range t.Towns {
		towns = append(towns, placeAt(town[0], town[1]))
	}
	if len(towns) > 0 {
		return towns
	}
	rng := t.Random()
	for range 60 {
		centre, spread := onGlobe(rng, 60), 50e3+rng.Float64()*400e3
		for range t.Scaled(2500) {
			towns = append(towns, scatter(rng, centre, spread))
		}
	}
	return towns
}

func loadWorld(t *harness.Trial) (*population, error) {
	towns := towns(t)
	inTown := func(_ int, rng *rand.Rand) place { return scatter(rng, towns[rng.IntN(len(towns))], townSpread) }
	p := populate(t, t.Scaled(cityUsers), inTown, func(rng *rand.Rand) place {
		if rng.IntN(5) == 0 {
			return onGlobe(rng, 80)
		}
		return inTown(0, rng)
	})
	p.revealRadii(t)
	return p, p.load(t, nil)
}

func loadStadium(t *harness.Trial) (*population, error) {
	anywhere, fans, radius := cityPlaces(t), t.Scaled(stadiumUsers), stadiumRadius*math.Sqrt(t.Scale)
	centre := anywhere(t.Random())
	turnstile := centre.shifted(radius/2, 0)
	home := func(id int, rng *rand.Rand) place {
		switch {
		case id < fans/10:
			return turnstile
		case id < fans:
			north, east := math.Sincos(2 * math.Pi * rng.Float64())
			out := radius * math.Sqrt(rng.Float64())
			return centre.shifted(out*east, out*north)
		}
		return anywhere(rng)
	}
	p := populate(t, t.Scaled(cityUsers), home, func(rng *rand.Rand) place { return home(rng.IntN(fans), rng) })
	p.revealRadii(t)
	return p, p.load(t, nil)
}

// revealRadii tells a peer, for each origin, the smallest radius that holds its answer. No one radius suits uneven
// data, and no real client could guess better than this.
func (p *population) revealRadii(t *harness.Trial) {
	if t.IsNinegrid {
		return
	}
	reach, radii := p.reach(50), make(map[place]float64)
	p.origins = p.origins[:min(len(p.origins), originCount/4)] // the sweep is slow; repeats can only help a peer
	for _, origin := range p.origins {
		if _, known := radii[origin]; !known {
			radii[origin] = math.Ceil(10*(reach(origin)+redisSlack)) / 10
		}
	}
	p.peerRadius = func(origin place) float64 { return radii[origin] }
}
