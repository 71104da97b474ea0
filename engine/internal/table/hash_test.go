package table

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Whatever the secrets, keys that differ in a few digits fill stripes and pieces evenly, and no two collide.
func TestSimilarKeysSpreadEvenly(t *testing.T) {
	const keys, buckets = 1 << 14, 64
	defer func(own [6]uint64) { secrets = own }(secrets)
	random := rand.New(rand.NewPCG(1, 1))
	for length := 3; length <= 34; length++ {
		for _, at := range []int{0, (length - 3) / 2, length - 3} {
			for i := range secrets {
				secrets[i] = random.Uint64()
			}
			var low, high [buckets]int
			sums := make([]uint64, keys)
			for i := range sums {
				key := fmt.Appendf(nil, "%s%c%c%c", strings.Repeat("0", at), '0'+i%32, '0'+i/32%32, '0'+i/1024)
				sums[i] = Sum(append(key, strings.Repeat("0", length-len(key))...))
				low[sums[i]%buckets]++
				high[sums[i]>>58]++
			}
			slices.Sort(sums)
			if most := max(slices.Max(low[:]), slices.Max(high[:])); most > keys/buckets*3/2 || len(slices.Compact(sums)) != keys {
				t.Errorf("length %d, digits at %d: a bucket has %d of %d keys, or two collide", length, at, most, keys)
			}
		}
	}
}
