package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"math"
	"slices"
	"strconv"
	"sync"
)

// An Error says where a file or payload is damaged, cut short, or of a format that is not known.
type Error struct {
	Offset int64
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("offset %d: %s", e.Offset, e.Reason) }

// A decoder reads the fields that records are made of. After its first error, every read returns zero values.
//
// The slices that it returns point into buf, whose bytes are never overwritten. A full buf is replaced by one that
// starts with a copy of the current record, so each record is also in one piece.
type decoder struct {
	source io.Reader // nil if buf holds all of the input
	buf    []byte
	base   int64 // the offset of buf[0] in the input
	start  int   // of the current record in buf
	next   int   // the first unread byte of buf
	err    error

	version int
	// afford, if set, is asked whenever the memory that decoding and building take has doubled since the last time.
	afford          func(bytes int) error
	spent, afforded int
}

const (
	minBuffer = 64 << 10
	// elementCost is about what an element takes beside its bytes.
	elementCost = 48
)

func (d *decoder) offset() int64 { return d.base + int64(d.next) }

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = &Error{Offset: d.offset(), Reason: fmt.Sprintf(format, args...)}
	}
}

// spend counts memory that the input's own size does not account for.
func (d *decoder) spend(bytes int) {
	d.spent += bytes
	if d.afford != nil && d.err == nil && d.spent > max(2*d.afforded, minBuffer) {
		d.afforded = d.spent
		d.err = d.afford(2 * d.spent)
	}
}

// take reads n bytes and no more. The buffer grows only as bytes arrive.
func (d *decoder) take(n uint64) []byte {
	for d.err == nil && uint64(len(d.buf)-d.next) < n {
		d.fill(n - uint64(len(d.buf)-d.next))
	}
	if d.err != nil {
		return nil
	}
	d.next += int(n)
	return slices.Clip(d.buf[d.next-int(n) : d.next])
}

func (d *decoder) fill(missing uint64) {
	err := io.EOF
	if d.source != nil {
		if len(d.buf) == cap(d.buf) {
			record := d.buf[d.start:]
			d.buf = append(make([]byte, 0, max(minBuffer, 2*len(record))), record...)
			d.base, d.next, d.start = d.base+int64(d.start), d.next-d.start, 0
		}
		room := d.buf[len(d.buf):cap(d.buf)]
		var n int
		n, err = io.ReadFull(d.source, room[:min(uint64(len(room)), missing)])
		d.buf = d.buf[:len(d.buf)+n]
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		d.next = len(d.buf)
		d.fail("the data ends too early")
	} else {
		d.err = err
	}
}

// unsigned reads a number of that many bytes, the least significant first.
func (d *decoder) unsigned(size int) uint64 {
	var padded [8]byte
	copy(padded[:], d.take(uint64(size)))
	return binary.LittleEndian.Uint64(padded[:])
}

func (d *decoder) signed(size int) int64 { return signExtend(d.unsigned(size), 8*size) }

func signExtend(n uint64, bits int) int64 { return int64(n<<(64-bits)) >> (64 - bits) }

func (d *decoder) bigEndian(size int) (n uint64) {
	for _, b := range d.take(uint64(size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) byte() byte { return byte(d.unsigned(1)) }

// length reads the format's number of varying size.
func (d *decoder) length() uint64 { return d.lengthAfter(d.byte()) }

func (d *decoder) lengthAfter(first byte) uint64 {
	switch {
	case first < 0x40:
		return uint64(first)
	case first < 0x80:
		return uint64(first&0x3f)<<8 | d.unsigned(1)
	case first == 0x80:
		return d.bigEndian(4)
	case first == 0x81:
		return d.bigEndian(8)
	}
	d.fail("a length is malformed")
	return 0
}

// repeat reads a count and calls read that often, or until an error. Each call must consume input.
func (d *decoder) repeat(read func()) {
	for left := d.length(); left > 0 && d.err == nil; left-- {
		read()
	}
}

// string reads bytes that are stored as they are, as an integer, or compressed.
func (d *decoder) string() []byte {
	switch first := d.byte(); first {
	case 0xc0, 0xc1, 0xc2:
		return digits(d.signed(1 << (first & 3)))
	case 0xc3:
		stored, size := d.length(), d.length()
		return d.decompress(d.take(stored), size)
	default:
		return d.take(d.lengthAfter(first))
	}
}

func digits(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

// decompress undoes LZF. It walks the input twice, so that it allocates only what the input is seen to hold.
func (d *decoder) decompress(packed []byte, size uint64) []byte {
	var total uint64
	whole := walkLZF(packed, func(literal []byte, distance, length int) bool {
		inRange := uint64(distance) <= total
		total += uint64(len(literal) + length)
		return inRange
	})
	if !whole || total != size || size > math.MaxInt/4 {
		d.fail("a compressed string is damaged")
	}
	d.spend(int(total))
	if d.err != nil {
		return nil
	}
	plain := make([]byte, 0, total)
	walkLZF(packed, func(literal []byte, distance, length int) bool {
		plain = append(plain, literal...)
		for from, end := len(plain)-distance, len(plain)+length; len(plain) < end; { // a copy may overlap itself
			plain = append(plain, plain[from:min(len(plain), from+end-len(plain))]...)
		}
		return true
	})
	return plain
}

// walkLZF visits each literal, and each copy of length bytes from distance bytes back. It reports reaching the end.
func walkLZF(packed []byte, visit func(literal []byte, distance, length int) bool) bool {
	for len(packed) > 0 {
		control := int(packed[0])
		length, size := control>>5, 2
		switch length {
		case 0:
			size += control
		case 7:
			size++
		}
		if size > len(packed) {
			return false
		}
		var literal []byte
		var distance int
		if length == 0 {
			literal = packed[1:size]
		} else {
			if length == 7 {
				length += int(packed[1])
			}
			length, distance = length+2, (control&0x1f)<<8+int(packed[size-1])+1
		}
		if !visit(literal, distance, length) {
			return false
		}
		packed = packed[size:]
	}
	return true
}

// jones is the table of the CRC-64 that Redis uses.
var jones = sync.OnceValue(func() *crc64.Table { return crc64.MakeTable(0x95ac9329ac4bc9b5) })

// checksum continues a sum. Package crc64 inverts it before and after, and Redis does not.
func checksum(sum uint64, b []byte) uint64 { return ^crc64.Update(^sum, jones(), b) }
