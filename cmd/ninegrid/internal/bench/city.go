package bench

import (
	"math"
	"math/rand/v2"
)

const (
	cityUsers = 1_000_000

	// Chengdu, in millionths of a degree.
	cityWest, cityEast   = 103_983_192, 104_160_690
	citySouth, cityNorth = 30_597_730, 30_726_786

	freeEvery = 20 // one user in twenty is free
)

func citySuite() suite {
	return dataset[*population]{name: "city", load: loadCity(1), workloads: []workload[*population]{
		{name: "memory-loaded", about: "resident growth for each member, after loading", run: (*population).growth,
			once: true},
		{name: "nearest50", about: "the 50 nearest of a million users, by their short names alone", run: (*population).nearest50},
		{name: "within200m", about: "everyone within 200 m, unsorted", run: within(200)},
		{name: "within200m-geosearch", about: "the same through GEOSEARCH", run: (*population).within200mByGeoSearch},
		{name: "update", about: "a random user to a random place, pipelined", run: (*population).update},
		{name: "update-1by1", about: "the same from 50 clients with no pipeline", run: (*population).updateOneByOne},
		{name: "memory", about: "resident bytes a member, after the above", run: (*population).memory, once: true},
		{name: "mixed", about: "nine updates to one nearest50", run: (*population).mixed},
		{name: "always", about: "update-1by1 with a sync before each reply", run: (*population).always, needsProcess: true},
		{name: "restart", about: "from kill -9 to the first answer", run: (*population).restart, needsProcess: true},
	}}
}

func largeCitySuite() suite {
	d := dataset[*population]{name: "city-10x", load: loadCity(10), workloads: []workload[*population]{
		{name: "nearest50-10x", about: "nearest50 with ten million users in the city", run: (*population).nearest50},
		{name: "update-10x", about: "update with ten million users", run: (*population).update},
		{name: "memory-10x", about: "resident bytes a member, after the above", run: (*population).memory, once: true},
		{name: "snapshot", about: "p99.9 and peak memory while saving, at 170,000 updates a second",
			run: (*population).snapshot, needsProcess: true},
	}}
	for i := range d.workloads {
		d.workloads[i].slowOnPeers = true // loading takes them minutes
	}
	return d
}

func filteredSuite() suite {
	return dataset[*population]{name: "filtered", load: loadDrivers, workloads: []workload[*population]{
		{name: "filtered", about: "the 10 nearest of the 5% with status = free", run: (*population).nearestFree},
	}}
}

// cityPlaces returns a source of uniform places. The city's area follows the scale, so its density does not.
func cityPlaces(t *turn) func(*rand.Rand) place {
	side := math.Sqrt(t.Scale)
	width, height := uint64((cityEast-cityWest)*side), uint64((cityNorth-citySouth)*side)
	return func(rng *rand.Rand) place {
		bits := rng.Uint64()
		return place{cityWest + int32(bits>>32*width>>32), citySouth + int32(bits&math.MaxUint32*height>>32)}
	}
}

// newCity spreads users evenly, at some multiple of the usual density.
func newCity(t *turn, density int) *population {
	anywhere := cityPlaces(t)
	p := populate(t, t.scaled(density*cityUsers), func(_ int, rng *rand.Rand) place { return anywhere(rng) }, anywhere)
	radius := math.Round(100 / math.Sqrt(float64(density)))
	p.roam, p.peerRadius = anywhere, func(place) float64 { return radius }
	return p
}

func loadCity(density int) func(*turn) (*population, error) {
	return func(t *turn) (*population, error) {
		p := newCity(t, density)
		return p, p.load(t, nil)
	}
}

func isFree(id int) bool { return id%freeEvery == 0 }

// loadDrivers gives every user a status. Peers get a second key that holds only the free ones.
func loadDrivers(t *turn) (*population, error) {
	p := newCity(t, 1)
	free, busy := appendStrings(nil, "free"), appendStrings(nil, "busy")
	err := p.load(t, func(id int) []byte {
		if isFree(id) {
			return free
		}
		return busy
	})
	if err != nil || t.native {
		return p, err
	}
	return p, p.loadRedis(t, freeKey, freeEvery)
}

func (p *population) nearestFree(t *turn) (figures, error) {
	return p.search(t, func(origin place) query {
		q := question{origin: origin, radius: math.Inf(1), count: 10, among: isFree}
		if t.native {
			return newQuery(q, []string{"NEARBY", usersKey}, "WHERE", "status", "=", "free", "COUNT", "10")
		}
		q.radius = 200 // holds as many candidates for each row as 100 m does in nearest50
		return geoSearch(freeKey, q)
	})
}
