package lua

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	glua "github.com/yuin/gopher-lua"

	"github.com/ninegrid/ninegrid/internal/base/decimal"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// give returns one result from a library's function.
func give(L *thread, v value) int {
	L.Push(v)
	return 1
}

func giveTwo(L *thread, a, b value) int {
	L.Push(a)
	L.Push(b)
	return 2
}

// caller finds the function so many levels up the stack, or with nearest the first Lua function from there. The line
// is 0 for none.
func caller(L *thread, level int, nearest bool) (source string, line int) {
	for ; ; level++ {
		frame, ok := L.GetStack(level)
		if !ok {
			return "", 0
		}
		_, _ = L.GetInfo("Sl", frame, null) // it fails only for an unknown letter
		if frame.CurrentLine > 0 || !nearest || frame.What == "main" {
			return frame.Source, max(frame.CurrentLine, 0)
		}
	}
}

// where is the prefix of an error that is blamed on the function at that level.
func where(L *thread, level int) string {
	if source, line := caller(L, level, false); line > 0 {
		return fmt.Sprintf("%s:%d: ", source, line)
	}
	return ""
}

// throw raises any value as an error. Like fail, it has a result only so that it can end a function.
func throw(L *thread, reason value) int {
	L.Error(reason, 0)
	return 0
}

// fail raises an error that names the line which called the running Go function.
func fail(L *thread, format string, args ...any) int {
	return throw(L, str(where(L, 1)+fmt.Sprintf(format, args...)))
}

// rewordings turn the interpreter's own messages into Lua's, which lack only the name of the variable.
var rewordings = sync.OnceValue(func() map[*regexp.Regexp]string {
	return map[*regexp.Regexp]string{
		regexp.MustCompile(`(?s)attempt to index a non-table object\((\w+)\) with key .*`):                               "attempt to index a $1 value",
		regexp.MustCompile(`cannot perform \w+ operation between (?:number and (\w+)|(nil|table|boolean|\w+) and \w+)$`): "attempt to perform arithmetic on a $1$2 value",
		regexp.MustCompile(`__len undefined$`):   "attempt to get length of a value that has none",
		regexp.MustCompile(`registry overflow$`): "stack overflow",
	}
})

func reword(reason value) value {
	const maxLength = 512
	text, ok := reason.(str)
	if !ok || len(text) > maxLength {
		return reason
	}
	for pattern, wording := range rewordings() {
		text = str(pattern.ReplaceAllString(string(text), wording))
	}
	return text
}

func badArg(L *thread, n int, problem string) int {
	frame, _ := L.GetStack(0)
	_, _ = L.GetInfo("n", frame, null) // it fails only for an unknown letter
	return fail(L, "bad argument #%d to '%s' (%s)", n, strings.Replace(frame.Name, "(anonymous)", "?", 1), problem)
}

func wrongArg(L *thread, n int, expected string) {
	got := "no value"
	if n <= L.GetTop() {
		got = L.Get(n).Type().String()
	}
	badArg(L, n, expected+" expected, got "+got)
}

func anyArg(L *thread, n int) value {
	if n > L.GetTop() {
		badArg(L, n, "value expected")
	}
	return L.Get(n)
}

func tableArg(L *thread, n int) *table {
	t, ok := L.Get(n).(*table)
	if !ok {
		wrongArg(L, n, "table")
	}
	return t
}

func writableArg(L *thread, n int) *table {
	t := tableArg(L, n)
	if !vmOf(L).mayChange(t) {
		throw(L, str(errFrozen))
	}
	return t
}

func functionArg(L *thread, n int) *function {
	fn, ok := L.Get(n).(*function)
	if !ok {
		wrongArg(L, n, "function")
	}
	return fn
}

func textArg(L *thread, n int) string {
	text, ok := toText(L.Get(n))
	if !ok {
		wrongArg(L, n, "string")
	}
	return text
}

func numberArg(L *thread, n int) float64 {
	f, ok := toNumber(L.Get(n))
	if !ok {
		wrongArg(L, n, "number")
	}
	return f
}

// intArg truncates, and clamps to a range in which sums of positions and lengths cannot overflow.
func intArg(L *thread, n int) int {
	return int(max(min(toInt64(numberArg(L, n)), math.MaxInt/4), math.MinInt/4))
}

func optInt(L *thread, n, otherwise int) int {
	if L.Get(n) == null {
		return otherwise
	}
	return intArg(L, n)
}

func optText(L *thread, n int, otherwise string) string {
	if L.Get(n) == null {
		return otherwise
	}
	return textArg(L, n)
}

// toInt64 truncates. What is out of range gives the lowest integer on every processor, as it does in Redis on amd64.
func toInt64(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

func toNumber(v value) (float64, bool) {
	switch v := v.(type) {
	case number:
		return float64(v), true
	case str:
		return parseNumber(string(v))
	}
	return 0, false
}

const spaces = " \t\n\v\f\r"

// parseNumber reads what C's strtod does, between any spaces.
func parseNumber(text string) (float64, bool) {
	if n, ok := decimal.ParseInt(raw.Bytes(text)); ok {
		return float64(n), true
	}
	text = strings.Trim(text, spaces)
	if strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP") {
		text += "p0"
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, (err == nil || math.IsInf(f, 0)) && !strings.Contains(text, "_")
}

func toText(v value) (string, bool) {
	switch v := v.(type) {
	case str:
		return string(v), true
	case number:
		return formatNumber(float64(v), 14), true
	}
	return "", false
}

// formatNumber is C's %g with that precision.
func formatNumber(f float64, digits int) string {
	switch {
	case math.IsNaN(f) && math.Signbit(f):
		return "-nan"
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case digits >= 14 && f != 0 && math.Abs(f) < 1e14 && f == math.Trunc(f):
		return strconv.FormatInt(int64(f), 10)
	}
	return strconv.FormatFloat(f, 'g', digits, 64)
}

// describe is tostring without metamethods.
func describe(v value) string {
	if text, ok := toText(v); ok {
		return text
	}
	if v.Type() == glua.LTUserData { // cjson.null is the only one
		return "userdata: (nil)"
	}
	return v.String()
}
