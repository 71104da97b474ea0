// Package codec writes and reads the fields of ops: integers, floats and byte strings. The log, snapshots, replication
// and DUMP all carry these bytes, so an encoding never changes.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// ErrMalformed is wrapped by every error that a Reader reports.
var ErrMalformed = errors.New("malformed effect")

// A Writer appends fields to Buf. A nil Writer discards them, so a change is written one way whether or not
// anything records it.
type Writer struct {
	Buf []byte
}

// Byte writes one byte.
func (w *Writer) Byte(b byte) *Writer {
	if w != nil {
		w.Buf = append(w.Buf, b)
	}
	return w
}

// Bool writes one byte, 0 or 1.
func (w *Writer) Bool(b bool) *Writer {
	if b {
		return w.Byte(1)
	}
	return w.Byte(0)
}

// Uint writes an unsigned varint.
func (w *Writer) Uint(n uint64) *Writer {
	if w != nil {
		w.Buf = binary.AppendUvarint(w.Buf, n)
	}
	return w
}

// Int writes a zigzag varint.
func (w *Writer) Int(n int64) *Writer {
	if w != nil {
		w.Buf = binary.AppendVarint(w.Buf, n)
	}
	return w
}

// Fixed64 writes eight bytes, least significant first.
func (w *Writer) Fixed64(n uint64) *Writer {
	if w != nil {
		w.Buf = binary.LittleEndian.AppendUint64(w.Buf, n)
	}
	return w
}

// Float writes the IEEE 754 bits of f as Fixed64.
func (w *Writer) Float(f float64) *Writer { return w.Fixed64(math.Float64bits(f)) }

// Bytes writes the length as Uint, then the bytes.
func (w *Writer) Bytes(b []byte) *Writer {
	if w != nil {
		w.Buf = append(binary.AppendUvarint(w.Buf, uint64(len(b))), b...)
	}
	return w
}

// String writes s as Bytes does.
func (w *Writer) String(s string) *Writer {
	if w != nil {
		w.Buf = append(binary.AppendUvarint(w.Buf, uint64(len(s))), s...)
	}
	return w
}

// A Reader reads fields from untrusted bytes. After the first failure every read returns zero and Err reports it.
type Reader struct {
	rest []byte
	err  error
}

// Reset starts reading b.
func (r *Reader) Reset(b []byte) { *r = Reader{rest: b} }

// Len is the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Fail records that the input makes no sense, unless a failure is already recorded, and returns Err.
func (r *Reader) Fail(reason string) error {
	if r.err == nil {
		r.rest, r.err = nil, fmt.Errorf("%w: %s", ErrMalformed, reason)
	}
	return r.err
}

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		_ = r.Fail("a field runs past the end")
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

// Bool reads one byte; anything but 0 is true.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		_ = r.Fail("bad varint")
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Count reads a Uint that says how many items follow. It fails if they cannot fit in the unread bytes, so the
// result is safe to loop over or allocate from.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		_ = r.Fail("a count runs past the end")
		return 0
	}
	return int(n)
}

// Fixed64 reads eight bytes, least significant first.
func (r *Reader) Fixed64() uint64 {
	if b := r.take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Float reads what Writer.Float wrote. The result may be NaN.
func (r *Reader) Float() float64 { return math.Float64frombits(r.Fixed64()) }

// Bytes reads a length and that many bytes. The result aliases the input.
func (r *Reader) Bytes() []byte { return r.take(r.Uint()) }
