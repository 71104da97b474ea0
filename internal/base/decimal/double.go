package decimal

import (
	"math"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// maxExactDigits is how many decimal digits a double always holds exactly.
const maxExactDigits = 15

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// ParseDouble reads a decimal or hexadecimal number, or an infinity, as Redis does. It refuses NaN, spaces, and what
// is too large or too small for a double. Valid decimal text costs no allocation.
func ParseDouble(text []byte) (float64, bool) {
	if f, ok := parsePlain(text); ok {
		return f, true
	}
	number := raw.String(text)
	exponentMarks := "eE"
	if strings.ContainsAny(number, "xX") {
		exponentMarks = "pP"
		if !strings.ContainsAny(number, exponentMarks) {
			number += "p0"
		}
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(f) || strings.IndexByte(number, '_') >= 0 {
		return 0, false
	}
	if f == 0 {
		if end := strings.IndexAny(number, exponentMarks); end >= 0 {
			number = number[:end]
		}
		return f, strings.Trim(number, "+-0.xX") == ""
	}
	return f, true
}

// parsePlain reads a few digits around a point. Both the digits and the scale are exact, so one division rounds right.
func parsePlain(text []byte) (f float64, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) > maxExactDigits+1 {
		return 0, false
	}
	digits, whole := readDigits(0, text)
	count, fraction := whole, 0
	if whole < len(text) {
		digits, fraction = readDigits(digits, text[whole+1:])
		count += fraction
		if text[whole] != '.' || count+1 < len(text) {
			return 0, false
		}
	}
	f = float64(digits) / powersOfTen[fraction%len(powersOfTen)]
	if negative {
		f = -f
	}
	return f, 0 < count && count <= maxExactDigits
}

// readDigits appends the digits at the start of text to n, and counts them.
func readDigits(n int64, text []byte) (_ int64, count int) {
	for ; count < len(text) && text[count]-'0' <= 9; count++ {
		n = n*10 + int64(text[count]-'0')
	}
	return n, count
}
