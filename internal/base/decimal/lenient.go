package decimal

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

// ParseLenientDouble reads a number where Redis calls C's strtod directly: in a range of scores, and in SORT. Leading
// white space is skipped, a zero byte ends the text, and no text is 0. A number beyond a double's range is rounded to
// an infinity or towards zero, and is reported as not inRange.
func ParseLenientDouble(text []byte) (f float64, inRange, ok bool) {
	if f, ok := parsePlain(text); ok {
		return f, true, true
	}
	text, _, _ = bytes.Cut(text, []byte{0})
	if len(text) == 0 {
		return 0, true, true
	}
	text = bytes.TrimLeft(text, " \t\n\v\f\r")
	if f, ok := ParseDouble(text); ok {
		const leastNormal = 0x1p-1022
		return f, f == 0 || math.Abs(f) >= leastNormal, true
	}
	f, err := strconv.ParseFloat(string(text), 64)
	return f, false, (err == nil && f == 0 || errors.Is(err, strconv.ErrRange)) && !bytes.ContainsRune(text, '_')
}
