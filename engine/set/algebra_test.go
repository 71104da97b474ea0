package set

import (
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestAlgebraAgreesWithCounting(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		universe, pool := 1+random.IntN(300), make([]*Set, 8)
		for i := range pool[1:] { // the last is a missing key
			pool[i] = new(Set)
			for range 1 + random.IntN(3*universe)>>random.IntN(6) {
				pool[i].Add(nil, []byte("m"+strconv.Itoa(random.IntN(universe))))
			}
		}
		sets := make([]*Set, 1+random.IntN(9))
		for i := range sets {
			sets[i] = pool[random.IntN(len(pool))]
		}
		check := func(name string, result iter.Seq[[]byte], belongs func(inFirst bool, inCount int) bool) {
			var got, want []string
			for member := range result {
				got = append(got, string(member))
			}
			for i := range universe {
				member, count := "m"+strconv.Itoa(i), 0
				for _, s := range sets {
					if s.Has([]byte(member)) {
						count++
					}
				}
				if belongs(sets[0].Has([]byte(member)), count) {
					want = append(want, member)
				}
			}
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d: the %s is %v, want %v", seed, name, got, want)
			}
		}
		check("union", Union(sets), func(_ bool, n int) bool { return n > 0 })
		check("intersection", Intersection(sets), func(_ bool, n int) bool { return n == len(sets) })
		check("difference", Difference(sets), func(inFirst bool, n int) bool { return inFirst && n == 1 })
	}
}
