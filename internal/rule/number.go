package rule

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

const (
	// maxNumberBits bounds a number's numerator and denominator together, and so the time of an operation.
	maxNumberBits = 4096
	// maxNumberText is more than any double needs.
	maxNumberText = 1100
)

var (
	errTooLong        = errors.New("a number has too many digits to be exact")
	errDivisionByZero = errors.New("division by zero")
)

// A number is an exact fraction: large, which is never changed, or else small / 10^scale. The small form is only
// quicker. It has no zero at the end of its decimals, and a whole number that fits always has it.
type number struct {
	small int64
	scale int
	large *big.Rat
}

// maxScale lets any number within 31 bits be brought to any scale without overflow.
const maxScale = 9

func whole(n int64) number { return number{small: n} }

func scaled(small int64, scale int) number {
	for scale > 0 && small%10 == 0 {
		small, scale = small/10, scale-1
	}
	return number{small: small, scale: scale}
}

func powerOfTen(exponent int) int64 { return int64(math.Pow10(exponent)) }

// aligned returns two numbers at one scale, if their sum then fits.
func aligned(n, m number) (a, b int64, scale int, fit bool) {
	if n.scale == m.scale {
		return n.small, m.small, n.scale, n.within(62) && m.within(62)
	}
	scale = max(n.scale, m.scale)
	return n.small * powerOfTen(scale-n.scale), m.small * powerOfTen(scale-m.scale), scale, n.within(31) && m.within(31)
}

func exact(r *big.Rat) (number, error) {
	if r.IsInt() && r.Num().IsInt64() {
		return whole(r.Num().Int64()), nil
	}
	if r.Num().BitLen()+r.Denom().BitLen() > maxNumberBits {
		return number{}, errTooLong
	}
	return number{large: r}, nil
}

// parseNumber reads a finite number as Redis spells them, to its last digit.
func parseNumber(text string) (number, error) {
	if before, after, _ := strings.Cut(text, "."); before != "" && len(after) <= maxScale {
		if small, err := strconv.ParseInt(before+after, 10, 64); err == nil {
			return scaled(small, len(after)), nil
		}
	}
	if len(text) > maxNumberText {
		return number{}, errTooLong
	}
	// The range of a double bounds the exponent, which would otherwise cost any amount of memory.
	if f, ok := decimal.ParseDouble([]byte(text)); ok && f == 0 {
		return whole(0), nil
	} else if ok {
		if r, finite := new(big.Rat).SetString(text); finite {
			return exact(r)
		}
	}
	return number{}, fmt.Errorf("'%.64s' is not a number", text)
}

func (n number) rat() *big.Rat {
	if n.large != nil {
		return n.large
	}
	return big.NewRat(n.small, powerOfTen(n.scale))
}

func (n number) isInt64() bool { return n.large == nil && n.scale == 0 }
func (n number) isWhole() bool { return n.isInt64() || n.large != nil && n.large.IsInt() }

// within reports that a number is small, and that its digits are below 2 to a power.
func (n number) within(bits int) bool {
	return n.large == nil && -1<<bits < n.small && n.small < 1<<bits
}

func (n number) compare(m number) int {
	if a, b, _, fit := aligned(n, m); fit {
		return cmp.Compare(a, b)
	}
	return n.rat().Cmp(m.rat())
}

func (n number) plus(m number) (number, error) {
	if a, b, scale, fit := aligned(n, m); fit {
		return scaled(a+b, scale), nil
	}
	return exact(new(big.Rat).Add(n.rat(), m.rat()))
}

func (n number) minus(m number) (number, error) {
	if a, b, scale, fit := aligned(n, m); fit {
		return scaled(a-b, scale), nil
	}
	return exact(new(big.Rat).Sub(n.rat(), m.rat()))
}

func (n number) times(m number) (number, error) {
	if n.within(31) && m.within(31) && n.scale+m.scale <= maxScale {
		return scaled(n.small*m.small, n.scale+m.scale), nil
	}
	return exact(new(big.Rat).Mul(n.rat(), m.rat()))
}

func (n number) over(m number) (number, error) {
	if m == whole(0) {
		return number{}, errDivisionByZero
	}
	return exact(new(big.Rat).Quo(n.rat(), m.rat()))
}

// remainder has the sign of n.
func (n number) remainder(m number) (number, error) {
	switch {
	case m == whole(0):
		return number{}, errDivisionByZero
	case !n.isWhole() || !m.isWhole():
		return number{}, errors.New("% takes whole numbers")
	case n.isInt64() && m.isInt64():
		return whole(n.small % m.small), nil
	}
	return exact(new(big.Rat).SetInt(new(big.Int).Rem(n.rat().Num(), m.rat().Num())))
}

// power is exact if the exponent is whole and the result not too long. Otherwise it is the nearest double, provided
// that this has every digit before the point.
func (n number) power(m number) (number, error) {
	base := n.rat()
	bits := base.Num().BitLen() + base.Denom().BitLen()
	if m.isInt64() && m.within(12) && bits*int(max(m.small, -m.small)) <= 2*maxNumberBits {
		count := big.NewInt(max(m.small, -m.small))
		result, err := exact(new(big.Rat).SetFrac(
			new(big.Int).Exp(base.Num(), count, nil), new(big.Int).Exp(base.Denom(), count, nil)))
		if err == nil && m.small < 0 {
			return whole(1).over(result)
		} else if err == nil {
			return result, nil
		}
	}
	x, _ := base.Float64()
	y, _ := m.rat().Float64()
	f := math.Pow(x, y)
	if math.IsNaN(f) {
		return number{}, errors.New("a negative number has no such power")
	}
	if math.Abs(f) >= 1<<53 {
		return number{}, errTooLong
	}
	return parseNumber(strconv.FormatFloat(f, 'g', -1, 64))
}

func (n number) negated() (number, error) { return whole(0).minus(n) }

func (n number) abs() (number, error) {
	if n.compare(whole(0)) < 0 {
		return n.negated()
	}
	return n, nil
}

// toWhole goes towards zero, or away from it if away says so of the fraction that would be dropped.
func (n number) toWhole(away func(fraction *big.Rat) bool) (number, error) {
	if n.isWhole() {
		return n, nil
	}
	r := n.rat()
	quotient, rest := new(big.Int).QuoRem(r.Num(), r.Denom(), new(big.Int))
	if away(new(big.Rat).SetFrac(rest, r.Denom())) {
		quotient.Add(quotient, big.NewInt(int64(rest.Sign())))
	}
	return exact(new(big.Rat).SetInt(quotient))
}

func (n number) truncate() (number, error) { return n.toWhole(func(*big.Rat) bool { return false }) }
func (n number) floor() (number, error) {
	return n.toWhole(func(f *big.Rat) bool { return f.Sign() < 0 })
}
func (n number) ceil() (number, error) {
	return n.toWhole(func(f *big.Rat) bool { return f.Sign() > 0 })
}

func (n number) round() (number, error) {
	return n.toWhole(func(f *big.Rat) bool { return f.Abs(f).Cmp(big.NewRat(1, 2)) >= 0 })
}

// appendTo spells a number without an exponent, so that a whole one suits commands that take integers. Decimals that
// never end are cut to a double's precision, or to a few if that would not reach the point.
func (n number) appendTo(text []byte) []byte {
	if n.isInt64() {
		return strconv.AppendInt(text, n.small, 10)
	}
	if n.within(49) { // a double gives back up to 15 digits unchanged
		return strconv.AppendFloat(text, float64(n.small)/math.Pow10(n.scale), 'f', -1, 64)
	}
	r := n.rat()
	if decimals, end := r.FloatPrec(); end {
		return append(text, r.FloatString(decimals)...)
	}
	precision := max(53, r.Num().BitLen()-r.Denom().BitLen()+16)
	return new(big.Float).SetPrec(uint(precision)).SetRat(r).Append(text, 'f', -1)
}

func (n number) String() string { return string(n.appendTo(nil)) }

// parseWhole reads digits with an optional sign.
func parseWhole(text string) (number, error) {
	if strings.Trim(text, "+-0123456789") != "" {
		return number{}, fmt.Errorf("'%.64s' is not a whole number", text)
	}
	return parseNumber(text)
}
