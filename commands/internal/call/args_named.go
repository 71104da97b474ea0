package call

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// The readers here serve ninegrid's own commands, whose errors name the argument and the cause.

// Operand reads an argument that must be there.
func (a *Cursor) Operand(name string) []byte {
	if a.Remaining() == 0 {
		a.Fail(Errorf("syntax error: %s is missing", name))
	}
	return a.Bytes()
}

// Number reads a number, which may be infinite but is not NaN.
func (a *Cursor) Number(name string) float64 {
	f, ok := decimal.ParseDouble(a.Operand(name))
	if !ok {
		a.Fail(Errorf("%s '%s' is not a number", name, a.Previous()))
	}
	return f
}

// Length reads a finite number that is not negative.
func (a *Cursor) Length(name string) float64 {
	f := a.Number(name)
	if f < 0 || math.IsInf(f, 0) {
		a.Fail(Errorf("%s %s must be finite and not negative", name, a.Previous()))
	}
	return f
}

// Whole reads an integer from low to high.
func (a *Cursor) Whole(name string, low, high int64) int64 {
	n, ok := decimal.ParseInt(a.Operand(name))
	switch {
	case ok && low <= n && n <= high:
		return n
	case high == math.MaxInt64:
		a.Fail(Errorf("%s '%s' is not an integer of at least %d", name, a.Previous(), low))
	default:
		a.Fail(Errorf("%s '%s' is not an integer from %d to %d", name, a.Previous(), low, high))
	}
	return low
}

// Counted reads the count of an option, and then that many groups of width arguments.
func (a *Cursor) Counted(option string, width int) [][]byte {
	n, ok := decimal.ParseInt(a.Bytes())
	switch {
	case !ok || n < 0:
		a.Fail(Errorf("%s must be followed by a count, not '%s'", option, a.Previous()))
	case n > int64(a.Remaining()/width):
		a.Fail(Errorf("%s %d needs more arguments than the %d that follow", option, n, a.Remaining()))
	default:
		return a.Take(n * int64(width))
	}
	return nil
}

// Once fails if an option, or another that excludes it, has been given.
func (a *Cursor) Once(given bool, what string) {
	if given {
		a.Fail(Errorf("syntax error: more than one %s", what))
	}
}

// FailUnknown refuses the argument last read.
func (a *Cursor) FailUnknown() { a.Fail(Errorf("syntax error at '%s'", a.Previous())) }

// MaxMemberTime bounds times and durations in milliseconds, so that a sum of two cannot overflow.
const MaxMemberTime = 1e18

// Seconds reads a duration of at least low seconds, and returns milliseconds.
func (a *Cursor) Seconds(name string, low int64) int64 {
	return 1000 * a.Whole(name, low, MaxMemberTime/1000)
}

// AtNumber reports whether the next argument is meant as a number and not as a keyword.
func (a *Cursor) AtNumber() bool {
	if !a.More() || len(a.Args[a.Next]) == 0 {
		return false
	}
	arg := a.Args[a.Next]
	return arg[0] <= '9' || IsWord(arg, "nan") || IsWord(arg, "inf") || IsWord(arg, "infinity")
}

// SkipCounted steps over a count and that many groups of arguments.
func (a *Cursor) SkipCounted(width int64) {
	n, _ := decimal.ParseInt(a.Bytes())
	a.Take(min(n, int64(len(a.Args))) * width)
}
