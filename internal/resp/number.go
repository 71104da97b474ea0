package resp

import "github.com/ninegrid/ninegrid/internal/base/decimal"

// maxFramedNumber is room for a decimal.Text and what frames it.
const maxFramedNumber = len(decimal.Text{}) + len("$00\r\n\r\n")

// A number is spelled where it will stay, since a copy would wait for the digits to reach the cache. Its header comes
// first and depends on its length, so that is guessed, and the digits move only if the guess was wrong.

// beginNumber returns where a number goes if its header has that length, or nil if there is no room.
func (w *Writer) beginNumber(header int) *decimal.Text {
	if !w.Reserve(maxFramedNumber) {
		return nil
	}
	at := len(w.Buf) + header
	return (*decimal.Text)(w.Buf[at : at+len(decimal.Text{})])
}

// endNumber frames the n bytes that were spelled after a header of that length.
func (w *Writer) endNumber(header, n int) {
	at := len(w.Buf)
	frame := (*[maxFramedNumber]byte)(w.Buf[at : at+maxFramedNumber])
	switch {
	case header == doubleHeader:
		frame[0] = ','
	case n < 10:
		if header != shortHeader {
			copy(frame[shortHeader:], frame[header:header+n])
		}
		frame[0], frame[1], frame[2], frame[3], header = '$', '0'+byte(n), '\r', '\n', shortHeader
	default:
		if header != longHeader {
			copy(frame[longHeader:], frame[header:header+n])
		}
		frame[0], frame[1], frame[2], frame[3], frame[4] = '$', '0'+byte(n)/10, '0'+byte(n)%10, '\r', '\n'
		header = longHeader
	}
	frame[header+n], frame[header+n+1] = '\r', '\n'
	w.Buf = w.Buf[:at+header+n+2]
}

// The lengths of a number's header.
const (
	doubleHeader = len(",")
	shortHeader  = len("$0\r\n")
	longHeader   = len("$00\r\n")
)

func (w *Writer) doubleOr(header int) int {
	if w.RESP3 {
		return doubleHeader
	}
	return header
}

// Scaled writes n divided by ten to the power of decimals as a RESP3 double or a RESP2 string, without an exponent.
func (w *Writer) Scaled(n int64, decimals int) {
	header := shortHeader
	if decimals > 4 && max(n, -n) >= 1e9 { // three digits and six decimals, as many longitudes have
		header = longHeader
	}
	header = w.doubleOr(header)
	if text := w.beginNumber(header); text != nil {
		w.endNumber(header, text.SpellScaled(n, decimals))
	}
}

// Fixed writes n divided by ten to the power of decimals, with every decimal, as a string in both protocols.
func (w *Writer) Fixed(n int64, decimals int) {
	header := shortHeader
	if max(n, -n) >= 1e8 {
		header = longHeader
	}
	if text := w.beginNumber(header); text != nil {
		w.endNumber(header, text.SpellFixed(n, decimals))
	}
}

// Degrees writes a coordinate as Redis 7.2 does: 17 decimals, less the zeros at the end.
func (w *Writer) Degrees(degrees float64) {
	header := w.doubleOr(longHeader)
	if text := w.beginNumber(header); text != nil {
		w.endNumber(header, text.SpellDegrees(degrees))
	}
}
