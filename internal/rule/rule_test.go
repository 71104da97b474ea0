package rule

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/expr-lang/expr"

	"github.com/ninegrid/ninegrid/engine/stream"
)

func eventOf(fields ...string) stream.Entry {
	var s stream.Stream
	var pairs [][]byte
	for _, field := range fields {
		pairs = append(pairs, []byte(field))
	}
	s.Add(nil, stream.ID{Ms: 1}, pairs)
	event, _ := s.Last()
	return event
}

func evaluate(source string, event stream.Entry) (string, error) {
	p, err := Compile("", [][]string{{"${" + source + "}"}}, 1<<20)
	if err != nil {
		return "", err
	}
	var out Output
	if _, err := p.Evaluate(event, nil, &out); err != nil {
		return "", err
	}
	return string(out.Commands[0][0]), nil
}

func sampleEvent() stream.Entry {
	return eventOf("a", "1234567890123456789", "price", "19.99", "city", "成都", "empty", "", "raw", "A\xffB")
}

func TestExpressionsAreExact(t *testing.T) {
	for source, want := range map[string]string{
		`int(event.a) * 10`:                        "12345678901234567890",
		`num(event.a) + 1`:                         "1234567890123456790",
		`num(event.a) > 1234567890123456788`:       "true",
		`num(event.a) in [1234567890123456788]`:    "false",
		`max(num(event.a), 1234567890123456788)`:   "1234567890123456789",
		`int(event.a) / 1`:                         "1234567890123456789",
		`int(num("1e30"))`:                         "1" + strings.Repeat("0", 30),
		`int("123456789012345678901234") % 1000`:   "234",
		`9223372036854775807 + 1`:                  "9223372036854775808",
		`abs(-9223372036854775807 - 1)`:            "9223372036854775808",
		`(-9223372036854775807 - 1) % -1`:          "0",
		`3 ** 40`:                                  "12157665459056928801",
		`2 ^ -2`:                                   "0.25",
		`2 ** 0.5`:                                 "1.4142135623730951",
		`int(1.01 ** 1000)`:                        "20959",
		`num(event.price) * 100`:                   "1999",
		`0.1 + 0.2 == 0.3`:                         "true",
		`"成" == "成" ? 0.123456789012345678901 : 0`: "0.123456789012345678901",
		`1_000.5 + num("0x10") + num("+.5")`:       "1017",
		`1 / 3`:                                    "0.3333333333333333",
		`1 / 3 * 3`:                                "1",
		`num(event.a) / 11`:                        "112233444556677889.90909",
		`round(-2.5) + floor(-0.5) + ceil(-1.5)`:   "-5",
		`1 < num(event.price) < 20`:                "true",
		`min([3, 1.5], 2)`:                         "1.5",
		`[1, "a"] == [1.0, "a"]`:                   "true",
		`time + 1`:                                 "2",

		`event.absent ?? "x"`:                   "x",
		`event.empty ?? "x"`:                    "",
		`event.absent ?? event.gone ?? "x"`:     "x",
		`event.absent ?? event.city ?? "x"`:     "成都",
		`(event.absent ?? "a") + "b" == "ab"`:   "true",
		`upper(event.absent ?? "a") ?? "b"`:     "A",
		`num(event.absent) ?? 5`:                "5",
		`event.absent + (event.city ?? "none")`: "成都",

		`event.city[:1]`:                  "成",
		`event.city[-1:]`:                 "都",
		`event.city[1:len(event.city)]`:   "都",
		`event.city[5:] + event.city[:9]`: "成都",
		`event.raw[1:]`:                   "\xffB",
		`lower(event.raw)`:                "a\xffb",
	} {
		if got, err := evaluate(source, sampleEvent()); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", source, got, err, want)
		}
	}
}

func TestWhatCannotBeExactFails(t *testing.T) {
	for source, reason := range map[string]string{
		`1 / num(event.empty) > 0`:    "division by zero",
		`1 % int("0")`:                "division by zero",
		`0 ** -1`:                     "division by zero",
		`num("inf")`:                  "not a number",
		`num("1e999999999")`:          "not a number",
		`num("1.-3")`:                 "not a number",
		`num("-.")`:                   "not a number",
		`num("1/3")`:                  "not a number",
		`int(event.price)`:            "not a whole number",
		`int("")`:                     "not a number",
		`10 ** 100000`:                "too many digits",
		`10 ** 30.5`:                  "too many digits",
		`(-8) ** 0.5`:                 "no such power",
		`1e300 ** 4 * 1e300`:          "too many digits",
		`event.city[:int(event.a)*9]`: "bounds of a slice",
		`event.city matches "("`:      "missing closing )",
		`[1]`:                         "not text, a number or a truth value",
		strings.Repeat("(0 < ", 40) + "1" + strings.Repeat(" < 2 ? 1 : 0)", 40): "too large",
	} {
		if got, err := evaluate(source, sampleEvent()); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s gave %q, %v; want %q", source, got, err, reason)
		}
	}
}

// randomSum returns an expression of decimals whose digits are near the edges of 32 and 64 bits, and its value.
func randomSum(r *rand.Rand, depth int) (string, *big.Rat) {
	if depth == 0 {
		digits := []int64{0, 1000, 1 << 31, 1 << 32, 1 << 49, 1 << 53, 1 << 62, 1<<63 - 3}[r.IntN(8)] + r.Int64N(5) - 2
		scale := r.IntN(2) * r.IntN(12)
		n := big.NewRat(digits*(2*r.Int64N(2)-1), int64(math.Pow10(scale)))
		return fmt.Sprintf([]string{"(%s)", `num("%s")`}[r.IntN(2)], n.FloatString(scale)), n
	}
	left, a := randomSum(r, r.IntN(depth))
	right, b := randomSum(r, depth-1)
	i := r.IntN(4)
	if i == 3 {
		return "max(" + left + "," + right + ")", slices.MaxFunc([]*big.Rat{a, b}, (*big.Rat).Cmp)
	}
	return "(" + left + "+-*"[i:i+1] + right + ")", []func(a, b *big.Rat) *big.Rat{a.Add, a.Sub, a.Mul}[i](a, b)
}

func TestArithmeticEqualsBigFractions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 1500 {
		source, sum := randomSum(r, 1+r.IntN(2))
		want := strings.TrimSuffix(strings.TrimRight(sum.FloatString(50), "0"), ".")
		if got, err := evaluate(source, sampleEvent()); got != want || err != nil {
			t.Fatalf("%s gave %s, %v; want %s", source, got, err, want)
		}
	}
}

// Where expr's own functions are exact, as on ASCII and on quarters, ours must agree with them.
func TestFunctionsAgreeWithExpr(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 25 {
		fill := strings.NewReplacer("I", fmt.Sprintf("(%d)", r.IntN(17)-8), "J", fmt.Sprintf("(%d)", r.IntN(17)-8),
			"X", fmt.Sprintf("(%.2f)", float64(2*r.IntN(20)-19)/4*float64(1+r.IntN(2))), "T", `" aBc d "`)
		for _, pattern := range []string{
			"T[I:J]", "T[I:]", "T[:J]", "len([1, 2, 3][I:J])", "trim(T)", `trim(T, " d")`, "lower(T) + upper(T)",
			`hasPrefix(T, T[:J]) && !hasSuffix(T, "x")`, "T[I:] < T[J:]", "T[I:] != T[J:]", "int(X)", "abs(X)",
			"int(round(X))", "int(floor(X))", "int(ceil(X))", "I % 3", "X / 8 + J", "-X", "X ** 2", "min(I, X, J)",
			"max(I, X)", "I <= J", "I >= X", "I == J", "I not in [1, 2, J]", "+I - J * 2",
		} {
			source := fill.Replace(pattern)
			want, err := expr.Eval(source, nil)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := evaluate(source, sampleEvent()); got != fmt.Sprint(want) || err != nil {
				t.Fatalf("%s gave %q, %v; expr gives %q", source, got, err, fmt.Sprint(want))
			}
		}
	}
}

func BenchmarkArithmetic(b *testing.B) {
	p, err := Compile(`event.city == "成都"`, [][]string{{"${num(event.price) * 1.2}"}}, 1<<20)
	event, out := sampleEvent(), new(Output)
	for b.Loop() && err == nil {
		out.Reset()
		_, err = p.Evaluate(event, nil, out)
	}
	if err != nil {
		b.Fatal(err)
	}
}
