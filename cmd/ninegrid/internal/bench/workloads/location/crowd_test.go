package location

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestCheckCatchesEveryKindOfWrongAnswer(t *testing.T) {
	// Members 0 to 4 are 11, 22, 33, 44 and 56 m from the origin, on both sides of longitude 180.
	origin := place{180_000_000, 0}
	c := crowd{{179_999_900, 0}, {-179_999_800, 0}, {180_000_000, 300}, {180_000_000, -400}, {179_999_500, 0}}
	nearest3 := question{origin: origin, radius: math.Inf(1), count: 3}
	within40 := question{origin: origin, radius: 40}
	even := question{origin: origin, radius: 40, count: 3, among: func(id int) bool { return id%2 == 0 }}
	for _, test := range []struct {
		q            question
		answer, want string
	}{
		{nearest3, "0 1 2", ""},
		{nearest3, "0 2 1", "follows"},
		{nearest3, "0 1 3", "member 2 at 33.37 m is missing"},
		{nearest3, "0 1", "missing"},
		{nearest3, "", "missing"},
		{nearest3, "0 1 2 3", "4 rows"},
		{nearest3, "0 1 1", "repeated"},
		{nearest3, "0 1 5", "unknown"},
		{within40, "2 0 1", ""},
		{within40, "2 0", "member 1 at 22.25 m is missing"},
		{within40, "2 0 1 3", "outside"},
		{even, "0 2", ""},
		{even, "0 1 2", "filtered out"},
	} {
		err := c.check(test.q, strings.Fields(test.answer), redisSlack)
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %q", test.answer, err, test.want)
		}
	}
}

func TestReachEqualsSortingEveryDistance(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	c := make(crowd, 500)
	for i := range c {
		c[i] = scatter(rng, placeAt(179, 70), 900e3)
	}
	reach := c.reach(50)
	for range 100 {
		origin := onGlobe(rng, 90)
		var all []float64
		for _, p := range c {
			all = append(all, origin.metresTo(p))
		}
		slices.Sort(all)
		if math.Abs(reach(origin)-all[49]) > 0.01 {
			t.Fatalf("%v: got %v, want %v", origin, reach(origin), all[49])
		}
	}
}
