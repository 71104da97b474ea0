package members

import (
	"cmp"
	"math"
	"math/big"

	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// A Number is a field's value or a filter's operand. Integers of up to 64 bits compare exactly, and others as doubles.
type Number struct {
	Float float64
	// Integer is the text of an integer that is too large for Float to be sure of holding, or else nil.
	Integer []byte
}

// ParseNumber keeps the text without a copy.
func ParseNumber(text []byte) (n Number, ok bool) {
	n.Float, ok = decimal.ParseDouble(text)
	if size := math.Abs(n.Float); size >= 1<<53 && size <= 1<<64 && isInteger(text) {
		n.Integer = text
	}
	return n, ok
}

func isInteger(text []byte) bool {
	for i, c := range text {
		if c-'0' > 9 && (i > 0 || c != '-' && c != '+') {
			return false
		}
	}
	return true
}

// Compare returns the sign of n - other. Rounding keeps order, so only a tie between doubles needs the texts.
func (n Number) Compare(other Number) int {
	if n.Float != other.Float || n.Integer == nil && other.Integer == nil {
		return cmp.Compare(n.Float, other.Float)
	}
	return n.exact().Cmp(other.exact())
}

func (n Number) exact() *big.Int {
	if n.Integer == nil {
		exact, _ := big.NewFloat(n.Float).Int(nil)
		return exact
	}
	exact, _ := new(big.Int).SetString(string(n.Integer), 10)
	return exact
}

// Number returns a field's value, unless it is missing or no number.
func (f Fields) Number(field []byte) (n Number, ok bool) {
	if value, found := f.Get(field); found {
		return ParseNumber(value)
	}
	return n, false
}
