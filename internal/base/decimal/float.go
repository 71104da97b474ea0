package decimal

import (
	"bytes"
	"math/big"
	"strings"
)

// The x87 extended format, in which Redis on x86-64 adds floats. Exponents are as big.Float's MantExp gives them.
const (
	precision      = 64
	maxExponent    = 16384
	minExponent    = -16444
	maxFloatLength = 5*1024 - 1
	printedPlaces  = 17
)

// ParseFloat reads a decimal or hexadecimal number, or an infinity, to 64 bits of precision. It refuses what the
// extended format would turn into an infinity or zero.
func ParseFloat(text []byte) (f *big.Float, ok bool) {
	if len(text) == 0 || len(text) > maxFloatLength {
		return nil, false
	}
	number := strings.ToLower(string(text))
	unsigned := number
	if number[0] == '+' || number[0] == '-' {
		unsigned = number[1:]
	}
	f = new(big.Float).SetPrec(precision)
	if unsigned == "inf" || unsigned == "infinity" {
		return f.SetInf(number[0] == '-'), true
	}
	base, alphabet, exponentMark := 10, "0123456789.e+-", "e"
	if strings.HasPrefix(unsigned, "0x") {
		base, alphabet, exponentMark, unsigned = 0, "0123456789abcdef.p+-", "p", unsigned[2:]
	}
	if strings.Trim(unsigned, alphabet) != "" {
		return nil, false
	}
	if _, _, err := f.Parse(number, base); err != nil || f.IsInf() {
		return nil, false
	}
	if f.Sign() == 0 {
		mantissa, _, _ := strings.Cut(unsigned, exponentMark)
		return f, strings.Trim(mantissa, "0.") == ""
	}
	exponent := f.MantExp(nil)
	return f, minExponent <= exponent && exponent <= maxExponent
}

// AddFloat returns a+b rounded to 17 decimal places, without an exponent or trailing zeros, unless the sum is not
// finite.
func AddFloat(a, b *big.Float) (text []byte, ok bool) {
	if a.IsInf() || b.IsInf() {
		return nil, false
	}
	sum := new(big.Float).SetPrec(precision).Add(a, b)
	switch exponent := sum.MantExp(nil); {
	case exponent > maxExponent:
		return nil, false
	case exponent < -precision: // prints as zero, and slowly
		sum.SetInt64(0)
	}
	text = bytes.TrimSuffix(bytes.TrimRight(sum.Append(nil, 'f', printedPlaces), "0"), []byte("."))
	if string(text) == "-0" {
		return text[1:], true
	}
	return text, true
}
