// Package decimal converts between numbers and text exactly as Redis does, for the numbers that keys hold and that
// replies print. The common cases are faster than strconv and allocate nothing.
package decimal

import "math"

// MaxIntLength is the length of the longest integer, sign included.
const MaxIntLength = 20

// ParseInt reads a 64-bit integer in the one form in which it prints: no plus sign, spaces, leading zeros or "-0".
func ParseInt(text []byte) (n int64, ok bool) {
	digits := text
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		digits = text[1:]
	}
	if len(digits) == 0 || len(digits) >= MaxIntLength || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var magnitude uint64
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		magnitude = magnitude*10 + uint64(c-'0')
	}
	if negative {
		return -int64(magnitude), magnitude <= 1<<63
	}
	return int64(magnitude), magnitude <= math.MaxInt64
}

// AddInt returns a+b, unless it overflows.
func AddInt(a, b int64) (sum int64, ok bool) {
	sum = a + b
	return sum, (sum > a) == (b > 0)
}
