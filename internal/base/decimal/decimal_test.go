package decimal

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestParseIntTakesOnlyWhatPrintsBack(t *testing.T) {
	for _, text := range []string{
		"0", "1", "-1", "-0", "+1", "01", "-01", "", "-", " 1", "1 ", "1.0", "1e3", "9223372036854775807",
		"9223372036854775808", "-9223372036854775808", "-9223372036854775809", "18446744073709551617",
	} {
		want, err := strconv.ParseInt(text, 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := ParseInt([]byte(text)); ok != canonical || ok && got != want {
			t.Errorf("ParseInt(%q) = %d, %v", text, got, ok)
		}
	}
}

func TestParseDouble(t *testing.T) {
	for text, want := range map[string]float64{
		"0": 0, "1.": 1, ".5": 0.5, "+2": 2, "-1e3": -1000, "0e999": 0, "inf": math.Inf(1), "-Infinity": math.Inf(-1),
		"0x10": 16, "-0X1.8p1": -3, "0x0": 0, "0x1e": 30, "5e-324": 5e-324, "007": 7,
	} {
		if got, ok := ParseDouble([]byte(text)); !ok || got != want {
			t.Errorf("ParseDouble(%q) = %v, %v, want %v", text, got, ok, want)
		}
	}
	for _, text := range []string{
		"", ".", "-", " 1", "1 ", "nan", "1e400", "1e-400", "0x1p-2000", "1_0", "0x1_0", "0x", "1e", "1.2.3", "infx",
	} {
		if got, ok := ParseDouble([]byte(text)); ok {
			t.Errorf("ParseDouble(%q) = %v, want a refusal", text, got)
		}
	}
}

func TestParseDoubleRoundsAsStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		text := strconv.AppendFloat(nil, random.NormFloat64()*math.Pow10(random.IntN(12)), 'f', random.IntN(17), 64)
		want, _ := strconv.ParseFloat(string(text), 64)
		if got, ok := ParseDouble(text); !ok || math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("ParseDouble(%q) = %v, %v", text, got, ok)
		}
	}
	long := []byte("104.06612345678901234")
	if n := testing.AllocsPerRun(10, func() { ParseDouble(long) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAddFloatKeepsExtendedPrecision(t *testing.T) {
	for _, c := range [][3]string{
		{"0.1", "0.2", "0.3"}, {"10.5", "0.1", "10.6"}, {"5.0e3", "2.0e2", "5200"}, {"1", "-1", "0"},
		{"1e-30", "0", "0"}, {"0x10", "1", "17"}, {"inf", "1", ""}, {"1e4932", "1e4932", ""},
	} {
		a, _ := ParseFloat([]byte(c[0]))
		b, _ := ParseFloat([]byte(c[1]))
		if sum, ok := AddFloat(a, b); string(sum) != c[2] || ok != (c[2] != "") {
			t.Errorf("%s + %s = %q, %v, want %q", c[0], c[1], sum, ok, c[2])
		}
	}
}
