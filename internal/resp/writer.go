// Package resp reads and writes the Redis protocol: a guard that frames commands, a writer of replies, and a small
// client for tests and tools.
package resp

import (
	"math"
	"slices"
	"strconv"

	"github.com/tidwall/redcon"
)

// Writer appends replies to Buf by meaning, in the protocol version that RESP3 selects.
type Writer struct {
	Buf   []byte
	RESP3 bool
	// Budget, if set, bounds Buf: see Reserve.
	Budget Budget
}

// maxHeader is the length of a marker, a number and a line end.
const maxHeader = 23

// OK writes the status OK.
func (w *Writer) OK() { w.Buf = append(w.Buf, "+OK\r\n"...) }

// Status writes a one-line status. Line breaks in text become spaces.
func (w *Writer) Status(text string) { w.Buf = redcon.AppendString(w.Buf, text) }

// Error writes an error whose text starts with its code, such as "ERR". Line breaks in text become spaces.
func (w *Writer) Error(text string) { w.Buf = redcon.AppendError(w.Buf, text) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.header(':', n) }

// Bool writes the integer 1 or 0, in both versions.
func (w *Writer) Bool(b bool) {
	if b {
		w.Buf = append(w.Buf, ":1\r\n"...)
		return
	}
	w.Buf = append(w.Buf, ":0\r\n"...)
}

// Bulk writes a binary-safe string.
func (w *Writer) Bulk(b []byte) {
	if w.Reserve(len(b) + maxHeader) {
		w.Buf = appendBulk(w.Buf, b)
	}
}

// BulkString writes a binary-safe string.
func (w *Writer) BulkString(s string) {
	if w.Reserve(len(s) + maxHeader) {
		w.Buf = appendBulk(w.Buf, s)
	}
}

// BulkFrom writes the string of n bytes that fill appends.
func (w *Writer) BulkFrom(n int, fill func([]byte) []byte) {
	if w.Reserve(n + maxHeader) {
		w.Buf = append(fill(appendHeader(w.Buf, '$', int64(n))), '\r', '\n')
	}
}

// BulkInt writes the decimal digits of n as a string.
func (w *Writer) BulkInt(n int64) {
	var scratch [20]byte
	w.Bulk(strconv.AppendInt(scratch[:0], n, 10))
}

// Double writes a RESP3 double or a RESP2 string, spelled by AppendDouble.
func (w *Writer) Double(f float64) {
	var scratch [maxDoubleLen]byte
	w.DoubleText(AppendDouble(scratch[:0], f))
}

// PlainDouble is Double without Redis's habit of spelling 134831.11568165783 with an exponent.
func (w *Writer) PlainDouble(f float64) {
	if size := math.Abs(f); size < 1e4 || !(size < 1<<53) {
		w.Double(f)
		return
	}
	var scratch [maxDoubleLen]byte
	w.DoubleText(strconv.AppendFloat(scratch[:0], f, 'f', -1, 64))
}

// DoubleText writes a number that the caller has spelled, as a RESP3 double or a RESP2 string.
func (w *Writer) DoubleText(digits []byte) {
	if !w.RESP3 {
		w.Bulk(digits)
	} else if w.Reserve(len(digits) + maxHeader) {
		w.Buf = append(append(append(w.Buf, ','), digits...), '\r', '\n')
	}
}

// Null writes the null that stands for a missing string.
func (w *Writer) Null() { w.null("$-1\r\n") }

// NullArray writes the null that stands for a missing array.
func (w *Writer) NullArray() { w.null("*-1\r\n") }

func (w *Writer) null(resp2 string) {
	if !w.Reserve(len(resp2)) {
		return
	}
	if w.RESP3 {
		w.Buf = append(w.Buf, "_\r\n"...)
		return
	}
	w.Buf = append(w.Buf, resp2...)
}

// Verbatim writes text for people to read: a RESP3 verbatim string or a RESP2 string.
func (w *Writer) Verbatim(text string) {
	if !w.RESP3 {
		w.BulkString(text)
		return
	}
	b := append(appendHeader(w.Buf, '=', int64(len(verbatimFormat)+len(text))), verbatimFormat...)
	w.Buf = append(append(b, text...), '\r', '\n')
}

const verbatimFormat = "txt:"

// Array starts an array of n elements.
func (w *Writer) Array(n int) { w.header('*', int64(n)) }

// Map starts a map of n pairs, which is a flat array in RESP2.
func (w *Writer) Map(n int) {
	if w.RESP3 {
		w.header('%', int64(n))
		return
	}
	w.Array(2 * n)
}

// Set starts a set of n elements, which is an array in RESP2.
func (w *Writer) Set(n int) { w.header(w.marker('~'), int64(n)) }

// Push starts an out-of-band message of n elements, which is an array in RESP2.
func (w *Writer) Push(n int) { w.header(w.marker('>'), int64(n)) }

func (w *Writer) marker(resp3 byte) byte {
	if w.RESP3 {
		return resp3
	}
	return '*'
}

// Begin marks the start of an aggregate whose length is not yet known. It writes nothing. Write the elements, then
// pass the mark to EndArray, EndMap or EndSet; aggregates may nest.
func (w *Writer) Begin() int { return len(w.Buf) }

// EndArray makes an array of the n elements written since the mark.
func (w *Writer) EndArray(at, n int) { w.insertHeader(at, '*', n) }

// EndSet makes a set of the n elements written since the mark.
func (w *Writer) EndSet(at, n int) { w.insertHeader(at, w.marker('~'), n) }

// EndMap makes a map of the n pairs written since the mark.
func (w *Writer) EndMap(at, n int) {
	if w.RESP3 {
		w.insertHeader(at, '%', n)
		return
	}
	w.EndArray(at, 2*n)
}

func (w *Writer) insertHeader(at int, marker byte, n int) {
	if w.Reserve(maxHeader) {
		var scratch [maxHeader]byte
		w.Buf = slices.Insert(w.Buf, at, appendHeader(scratch[:0], marker, int64(n))...)
	}
}

func (w *Writer) header(marker byte, n int64) {
	if w.Reserve(maxHeader) {
		w.Buf = appendHeader(w.Buf, marker, n)
	}
}

// appendHeader appends a marker, a number and a line end. Most numbers have one or two digits.
func appendHeader(b []byte, marker byte, n int64) []byte {
	switch {
	case uint64(n) < 10:
		return append(b, marker, '0'+byte(n), '\r', '\n')
	case uint64(n) < 100:
		return append(b, marker, '0'+byte(n)/10, '0'+byte(n)%10, '\r', '\n')
	}
	return append(strconv.AppendInt(append(b, marker), n, 10), '\r', '\n')
}

func appendBulk[T string | []byte](b []byte, text T) []byte {
	const overhead = len("$00\r\n\r\n")
	at, n := len(b), len(text)
	if n >= 100 || cap(b)-at < n+overhead {
		return append(append(appendHeader(b, '$', int64(n)), text...), '\r', '\n')
	}
	// Query replies are runs of short strings: check the capacity once for each.
	frame, start := b[at:at+n+overhead], len("$0\r\n")
	if n < 10 {
		frame[0], frame[1], frame[2], frame[3] = '$', '0'+byte(n), '\r', '\n'
	} else {
		frame[0], frame[1], frame[2], frame[3], frame[4] = '$', '0'+byte(n)/10, '0'+byte(n)%10, '\r', '\n'
		start++
	}
	copy(frame[start:], text)
	frame[start+n], frame[start+n+1] = '\r', '\n'
	return b[:at+start+n+2]
}

// AppendCommand appends a command as clients send it: an array of strings.
func AppendCommand[T string | []byte](b []byte, args ...T) []byte {
	b = redcon.AppendArray(b, len(args))
	for _, arg := range args {
		b = appendBulk(b, arg)
	}
	return b
}
