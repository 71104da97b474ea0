package location

import (
	"math"
	"math/rand/v2"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
)

const (
	cityUsers = 1_000_000

	// Chengdu, in millionths of a degree.
	cityWest, cityEast   = 103_983_192, 104_160_690
	citySouth, cityNorth = 30_597_730, 30_726_786

	freeEvery = 20 // one user in twenty is free
)

func citySuite() harness.Suite {
	return harness.Dataset[*population]{Name: "city", Load: loadCity(1), Workloads: []harness.Workload[*population]{
		{Name: "memory-loaded", About: "resident growth for each member, after loading", Run: (*population).growth,
			Once: true},
		{Name: "nearest50", About: "the 50 nearest of a million users, by their short names alone", Run: (*population).nearest50},
		{Name: "within200m", About: "everyone within 200 m, unsorted", Run: within(200)},
		{Name: "within200m-geosearch", About: "the same through GEOSEARCH", Run: (*population).within200mByGeoSearch},
		{Name: "update", About: "a random user to a random place, pipelined", Run: (*population).update},
		{Name: "update-1by1", About: "the same from 50 clients with no pipeline", Run: (*population).updateOneByOne},
		{Name: "memory", About: "resident bytes a member, after the above", Run: (*population).memory, Once: true},
		{Name: "mixed", About: "nine updates to one nearest50", Run: (*population).mixed},
		{Name: "always", About: "update-1by1 with a sync before each reply", Run: (*population).always, NeedsProcess: true},
		{Name: "restart", About: "from kill -9 to the first answer", Run: (*population).restart, NeedsProcess: true},
	}}
}

func largeCitySuite() harness.Suite {
	d := harness.Dataset[*population]{Name: "city-10x", Load: loadCity(10), Workloads: []harness.Workload[*population]{
		{Name: "nearest50-10x", About: "nearest50 with ten million users in the city", Run: (*population).nearest50},
		{Name: "update-10x", About: "update with ten million users", Run: (*population).update},
		{Name: "memory-10x", About: "resident bytes a member, after the above", Run: (*population).memory, Once: true},
		{Name: "snapshot", About: "p99.9 and peak memory while saving, at 170,000 updates a second",
			Run: (*population).snapshot, NeedsProcess: true},
	}}
	for i := range d.Workloads {
		d.Workloads[i].SlowOnPeers = true // loading takes them minutes
	}
	return d
}

func filteredSuite() harness.Suite {
	return harness.Dataset[*population]{Name: "filtered", Load: loadDrivers, Workloads: []harness.Workload[*population]{
		{Name: "filtered", About: "the 10 nearest of the 5% with status = free", Run: (*population).nearestFree},
	}}
}

// cityPlaces returns a source of uniform places. The city's area follows the scale, so its density does not.
func cityPlaces(t *harness.Trial) func(*rand.Rand) place {
	side := math.Sqrt(t.Scale)
	width, height := uint64((cityEast-cityWest)*side), uint64((cityNorth-citySouth)*side)
	return func(rng *rand.Rand) place {
		bits := rng.Uint64()
		return place{cityWest + int32(bits>>32*width>>32), citySouth + int32(bits&math.MaxUint32*height>>32)}
	}
}

// newCity spreads users evenly, at some multiple of the usual density.
func newCity(t *harness.Trial, density int) *population {
	anywhere := cityPlaces(t)
	p := populate(t, t.Scaled(density*cityUsers), func(_ int, rng *rand.Rand) place { return anywhere(rng) }, anywhere)
	radius := math.Round(100 / math.Sqrt(float64(density)))
	p.destination, p.peerRadius = anywhere, func(place) float64 { return radius }
	return p
}

func loadCity(density int) func(*harness.Trial) (*population, error) {
	return func(t *harness.Trial) (*population, error) {
		p := newCity(t, density)
		return p, p.load(t, nil)
	}
}

func isFree(id int) bool { return id%freeEvery == 0 }

// loadDrivers gives every user a status. Peers get a second key that holds only the free ones.
func loadDrivers(t *harness.Trial) (*population, error) {
	p := newCity(t, 1)
	free, busy := harness.AppendStrings(nil, "free"), harness.AppendStrings(nil, "busy")
	err := p.load(t, func(id int) []byte {
		if isFree(id) {
			return free
		}
		return busy
	})
	if err != nil || t.IsNinegrid {
		return p, err
	}
	return p, p.loadRedis(t, freeKey, freeEvery)
}

func (p *population) nearestFree(t *harness.Trial) (report.Figures, error) {
	return p.search(t, func(origin place) query {
		q := question{origin: origin, radius: math.Inf(1), count: 10, among: isFree}
		if t.IsNinegrid {
			return newQuery(q, []string{"NEARBY", usersKey}, "WHERE", "status", "=", "free", "COUNT", "10")
		}
		q.radius = 200 // holds as many candidates for each row as 100 m does in nearest50
		return geoSearch(freeKey, q)
	})
}
