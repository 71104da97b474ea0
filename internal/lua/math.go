package lua

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"strings"
)

func addMathConstants(t *table) {
	t.RawSetString("pi", number(math.Pi))
	t.RawSetString("huge", number(math.Inf(1)))
}

func mathLibrary() library {
	functions := library{
		"random": mathRandom,
		"randomseed": func(L *thread) int {
			vmOf(L).random = rand.New(rand.NewPCG(uint64(toInt64(numberArg(L, 1))), 0))
			return 0
		},
		"frexp": func(L *thread) int {
			fraction, exponent := math.Frexp(numberArg(L, 1))
			return giveTwo(L, number(fraction), number(exponent))
		},
		"modf": func(L *thread) int {
			whole, fraction := math.Modf(numberArg(L, 1))
			return giveTwo(L, number(whole), number(fraction))
		},
		"ldexp": func(L *thread) int { return give(L, number(math.Ldexp(numberArg(L, 1), intArg(L, 2)))) },
		"min":   func(L *thread) int { return extreme(L, func(a, b float64) bool { return a < b }) },
		"max":   func(L *thread) int { return extreme(L, func(a, b float64) bool { return a > b }) },
	}
	for name, f := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log,
		"log10": log10, "sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos,
		"atan": math.Atan, "sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		functions[name] = func(L *thread) int { return give(L, number(f(numberArg(L, 1)))) }
	}
	for name, f := range map[string]func(x, y float64) float64{
		"atan2": math.Atan2, "fmod": math.Mod, "mod": math.Mod, "pow": math.Pow,
	} {
		functions[name] = func(L *thread) int { return give(L, number(f(numberArg(L, 1), numberArg(L, 2)))) }
	}
	return functions
}

// log10 is exact for powers of ten, as C's is. Go's gives 2.9999999999999996 for 1000.
func log10(x float64) float64 {
	if whole := math.Round(math.Log10(x)); math.Abs(whole) < 309 && math.Pow10(int(whole)) == x {
		return whole
	}
	return math.Log10(x)
}

func extreme(L *thread, beats func(a, b float64) bool) int {
	best := numberArg(L, 1)
	for i := 2; i <= L.GetTop(); i++ {
		if n := numberArg(L, i); beats(n, best) {
			best = n
		}
	}
	return give(L, number(best))
}

func mathRandom(L *thread) int {
	vm := vmOf(L)
	if vm.random == nil {
		vm.random = rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	}
	low, top := 1, L.GetTop()
	switch top {
	case 0:
		return give(L, number(vm.random.Float64()))
	case 1:
	case 2:
		low = intArg(L, 1)
	default:
		fail(L, "wrong number of arguments")
	}
	high := intArg(L, top)
	if low > high {
		badArg(L, top, "interval is empty")
	}
	return give(L, number(low+vm.random.IntN(high-low+1)))
}

// stringArithmetic holds the metamethods by which a string acts as a number. The interpreter would read "010" as 8.
func stringArithmetic() library {
	operand := func(L *thread, n int) float64 {
		f, ok := toNumber(L.Get(n))
		if !ok {
			fail(L, "attempt to perform arithmetic on a %s value", L.Get(n).Type())
		}
		return f
	}
	methods := library{"__unm": func(L *thread) int { return give(L, number(-operand(L, 1))) }}
	for event, f := range map[string]func(a, b float64) float64{
		"__add": func(a, b float64) float64 { return a + b },
		"__sub": func(a, b float64) float64 { return a - b },
		"__mul": func(a, b float64) float64 { return a * b },
		"__div": func(a, b float64) float64 { return a / b },
		"__mod": func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) },
		"__pow": math.Pow,
	} {
		methods[event] = func(L *thread) int {
			if t, ok := L.Get(2).(*table); ok && L.GetMetaField(t, event) != null {
				return give(L, callBack(L, L.GetMetaField(t, event), L.Get(1), t))
			}
			return give(L, number(f(operand(L, 1), operand(L, 2))))
		}
	}
	return methods
}

// bitsArg rounds a number and keeps its low 32 bits. Adding the constant moves them to the end of the mantissa.
func bitsArg(L *thread, n int) uint32 {
	return uint32(math.Float64bits(numberArg(L, n) + (1<<52 + 1<<51)))
}

func bitLibrary() library {
	giveBits := func(L *thread, b uint32) int { return give(L, number(int32(b))) }
	functions := library{
		"tobit": func(L *thread) int { return giveBits(L, bitsArg(L, 1)) },
		"bnot":  func(L *thread) int { return giveBits(L, ^bitsArg(L, 1)) },
		"bswap": func(L *thread) int { return giveBits(L, bits.ReverseBytes32(bitsArg(L, 1))) },
		"tohex": func(L *thread) int {
			text, digits := fmt.Sprintf("%08x", bitsArg(L, 1)), optInt(L, 2, 8)
			if digits < 0 {
				text, digits = strings.ToUpper(text), -digits
			}
			return give(L, str(text[8-min(digits, 8):]))
		},
	}
	for name, f := range map[string]func(a, b uint32) uint32{
		"band": func(a, b uint32) uint32 { return a & b },
		"bor":  func(a, b uint32) uint32 { return a | b },
		"bxor": func(a, b uint32) uint32 { return a ^ b },
	} {
		functions[name] = func(L *thread) int {
			result := bitsArg(L, 1)
			for i := 2; i <= L.GetTop(); i++ {
				result = f(result, bitsArg(L, i))
			}
			return giveBits(L, result)
		}
	}
	for name, f := range map[string]func(b uint32, by int) uint32{
		"lshift":  func(b uint32, by int) uint32 { return b << by },
		"rshift":  func(b uint32, by int) uint32 { return b >> by },
		"arshift": func(b uint32, by int) uint32 { return uint32(int32(b) >> by) },
		"rol":     bits.RotateLeft32,
		"ror":     func(b uint32, by int) uint32 { return bits.RotateLeft32(b, -by) },
	} {
		functions[name] = func(L *thread) int { return giveBits(L, f(bitsArg(L, 1), int(bitsArg(L, 2)&31))) }
	}
	return functions
}
