package resp

import (
	"bytes"
	"math"
	"strconv"
)

const maxDoubleLen = 32

// AppendDouble appends the shortest digits that read back as f, in the notation that Redis 7.2 chooses: integers up
// to 2^62 in full, an exponent where plain notation would need many zeros or many decimals, and inf, -inf and nan.
func AppendDouble(b []byte, f float64) []byte {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return append(b, "nan"...)
	case math.IsInf(f, 1):
		return append(b, "inf"...)
	case math.IsInf(f, -1):
		return append(b, "-inf"...)
	case f == 0 && math.Signbit(f):
		return append(b, "-0"...)
	case size <= 1<<62 && f == float64(int64(f)):
		return strconv.AppendInt(b, int64(f), 10)
	case size >= 1e-3 && size < 1e4:
		return strconv.AppendFloat(b, f, 'f', -1, 64)
	}
	return appendFarFromOne(b, f)
}

func appendFarFromOne(b []byte, f float64) []byte {
	var scratch [maxDoubleLen]byte
	mantissa, exponentText, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], f, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(exponentText))
	_, fraction, _ := bytes.Cut(mantissa, []byte("."))
	if lastDigit := exponent - len(fraction); lastDigit > -7 && lastDigit < 8 {
		return strconv.AppendFloat(b, f, 'f', -1, 64)
	}
	b = append(append(b, mantissa...), 'e')
	if exponent > 0 {
		b = append(b, '+')
	}
	return strconv.AppendInt(b, int64(exponent), 10)
}
