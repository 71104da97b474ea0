package decimal

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Replies of spatial queries are mostly numbers, and a general-purpose printer would take most of their time. These
// functions spell a fixed number of decimals with integer arithmetic, eight digits at a time.

// A Text is room for a spelled number, and for the whole words in which it is written.
type Text [40]byte

const (
	asciiZeros = 0x3030303030303030
	// MaxDecimals is the most that SpellScaled takes.
	MaxDecimals = 8
)

// eightDigits returns the digits of n, below 1e8, as bytes from 0 to 9. The first is the lowest byte.
func eightDigits(n uint64) uint64 {
	high := n * 109951163 >> 40 // n / 1e4
	x := high | (n-high*1e4)<<32
	high = x * 10486 >> 20 & 0x0000007F0000007F // each half / 100
	x = high | (x-high*100)<<16
	high = x * 103 >> 10 & 0x000F000F000F000F // each quarter / 10
	return high | (x-high*10)<<8
}

// putWhole spells a sign and a whole number below 1e16 at the start of text, and returns their length.
func (text *Text) putWhole(negative bool, whole uint64) (n int) {
	text[0] = '-'
	if negative {
		n = 1
	}
	if whole < 1000 { // as every coordinate and most distances are
		hundreds, tens := whole*41>>12, whole*205>>11
		digits := uint32(hundreds|(tens-10*hundreds)<<8|(whole-10*tens)<<16) | asciiZeros>>32
		zeros := int((whole-100)>>63 + (whole-10)>>63)
		binary.LittleEndian.PutUint32(text[n:], digits>>(8*zeros&31))
		return n + 3 - zeros
	}
	first := whole
	if whole >= 1e8 {
		first = whole / 1e8
	}
	digits := eightDigits(first)
	zeros := bits.TrailingZeros64(digits|1<<56) / 8
	binary.LittleEndian.PutUint64(text[n:], (digits|asciiZeros)>>(8*zeros&63))
	n += 8 - zeros
	if whole >= 1e8 {
		binary.LittleEndian.PutUint64(text[n:], eightDigits(whole%1e8)|asciiZeros)
		n += 8
	}
	return n
}

// putDecimals appends a point and eight decimals to the n bytes of text, and returns the length without the zeros at
// the end, or a point that nothing follows.
func (text *Text) putDecimals(n int, fraction uint64) int {
	digits := eightDigits(fraction)
	text[n] = '.'
	binary.LittleEndian.PutUint64(text[n+1:], digits|asciiZeros)
	if digits == 0 {
		return n
	}
	return n + 9 - bits.LeadingZeros64(digits)/8
}

// split divides by ten to the power of decimals, and returns the remainder as eight decimals. The divisors are
// constants, so that there is no division.
func split(size uint64, decimals int) (whole, fraction uint64) {
	switch decimals {
	case 0:
		return size, 0
	case 4:
		return size / 1e4, size % 1e4 * 1e4
	case 6:
		return size / 1e6, size % 1e6 * 100
	case 7:
		return size / 1e7, size % 1e7 * 10
	case 8:
		return size / 1e8, size % 1e8
	}
	scale := uint64(math.Pow10(decimals))
	return size / scale, size % scale * (1e8 / scale)
}

// SpellScaled spells n, whose size is below 1e16, divided by ten to the power of decimals. It leaves out zeros at the
// end, and returns the length.
func (text *Text) SpellScaled(n int64, decimals int) int {
	whole, fraction := split(uint64(max(n, -n)), decimals)
	return text.putDecimals(text.putWhole(n < 0, whole), fraction)
}

// SpellFixed is like SpellScaled, but keeps every decimal.
func (text *Text) SpellFixed(n int64, decimals int) int {
	whole, fraction := split(uint64(max(n, -n)), decimals)
	point := text.putWhole(n < 0, whole)
	if decimals == 0 {
		return point
	}
	text.putDecimals(point, fraction)
	return point + 1 + decimals
}

// SpellDegrees spells a number of up to 180 in size as printf's %.17f does, less the zeros at the end, and returns the
// length.
func (text *Text) SpellDegrees(degrees float64) int {
	// The number is mantissa / 2^shift, and times 1e17 it just fits a word.
	raw := math.Float64bits(degrees)
	mantissa, shift := raw&(1<<52-1)|1<<52, uint(1075-raw>>52&0x7FF)
	high, low := bits.Mul64(mantissa, 1e17)
	var scaled, rest uint64 // rest is what was shifted out, from its top bit; its lowest stands for any further down
	switch {
	case shift < 64:
		scaled, rest = high<<(64-shift)|low>>shift, low<<(64-shift)
	case shift < 128:
		scaled, rest = high>>(shift-64), high<<(128-shift)|low>>(shift-64)|min(low<<(128-shift), 1)
	}
	_, roundsUp := bits.Add64(rest, 1<<63-1+scaled&1, 0) // a half goes to the even side
	scaled += roundsUp

	whole, fraction := scaled/1e17, scaled%1e17
	point := text.putWhole(raw>>63 != 0, whole)
	n := text.putDecimals(point, fraction/1e9)
	last := fraction % 1e9
	digits := eightDigits(last / 10)
	binary.LittleEndian.PutUint64(text[point+9:], digits|asciiZeros)
	text[point+17] = '0' + byte(last%10)
	switch {
	case last%10 != 0:
		return point + 18
	case digits != 0:
		return point + 17 - bits.LeadingZeros64(digits)/8
	}
	return n
}
