package decimal

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func withoutLastZeros(text string) string {
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

func TestScaledNumbersAreSpelledExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	check := func(n int64, decimals int) {
		var text Text
		exact := new(big.Rat).SetFrac64(n, int64(math.Pow10(decimals)))
		if got := string(text[:text.SpellScaled(n, decimals)]); got != withoutLastZeros(exact.FloatString(9)) {
			t.Fatalf("%d with %d decimals is %s", n, decimals, got)
		}
		if got := string(text[:text.SpellFixed(n, decimals)]); got != exact.FloatString(decimals) {
			t.Fatalf("%d with all %d decimals is %s", n, decimals, got)
		}
	}
	for whole := range int64(1100) {
		check(whole*1e4, 4)
	}
	for range 30_000 {
		// Round numbers, and those next to them, have carries and zeros in every place.
		n := random.Int64N(int64(math.Pow10(1+random.IntN(8)))) * int64(math.Pow10(random.IntN(8)))
		check((n+random.Int64N(3)-1)*(1-2*random.Int64N(2)), random.IntN(MaxDecimals+1))
	}
}

func TestDegreesAreSpelledAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	check := func(degrees float64) {
		var text Text
		for _, f := range []float64{degrees, -degrees} {
			want := withoutLastZeros(strconv.FormatFloat(f, 'f', 17, 64))
			if got := string(text[:text.SpellDegrees(f)]); got != want {
				t.Fatalf("%x is %s, want %s", f, got, want)
			}
		}
	}
	for _, degrees := range []float64{0, 180, 85.05112878, 5e-324, 5e-18, 1e-17} {
		check(degrees)
	}
	for range 30_000 {
		check(180 * random.Float64())
		check(math.Ldexp(random.Float64(), -random.IntN(90)))
		// An odd multiple of 2^-18 has 18 decimals and ends in 5: an exact half.
		half := float64(2*random.IntN(90<<18)+1) / (1 << 18)
		round := float64(random.IntN(180_000)) / math.Pow10(3+random.IntN(14))
		for _, edge := range []float64{half, half / (1 << 12), round} {
			check(edge)
			check(math.Nextafter(edge, 0))
			check(math.Nextafter(edge, 180))
		}
	}
}
