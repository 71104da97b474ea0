package members

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
)

// A Handle stands for a member's name and extras in one word, so that an index can copy it next to a position. It is
// never 0, and holds until the member next changes. Its bits, from the top:
//
//	short name, no extras:  0 0 mark 0 | length+1 (4) | the name, first byte lowest (56)
//	otherwise:              1 timed mark | signature of the fields (14) | home (12) | place of its record (35)
//
// The mark is set only in the table's own copy.
type Handle uint64

const (
	recordBit Handle = 1 << 63
	timedBit  Handle = 1 << 62
	markBit   Handle = 1 << 61

	maxInline     = 7
	placeBits     = 35
	homeBits      = 12
	homeMask      = 1<<homeBits - 1
	signatureFrom = placeBits + homeBits
	signatureBits = 14
	signatureMask = Handle(1<<signatureBits-1) << signatureFrom
)

// A NameBuffer receives a name that lives in its handle.
type NameBuffer [8]byte

// Extras is what a member has besides its name and position.
type Extras struct {
	// Deadline is the last Unix millisecond of the member's life, or 0.
	Deadline int64
	// TS is the time of the newest report, if HasTS.
	TS     int64
	HasTS  bool
	Fields Fields
}

// None reports that there are no extras.
func (x *Extras) None() bool { return x.Deadline == 0 && !x.HasTS && len(x.Fields) == 0 }

// Equal compares by value.
func (x *Extras) Equal(y *Extras) bool {
	return x.Deadline == y.Deadline && x.HasTS == y.HasTS && x.TS == y.TS && bytes.Equal(x.Fields, y.Fields)
}

// A Clock gives Unix milliseconds. It is asked only when a deadline is met.
type Clock interface{ Now() int64 }

// Timed reports whether the member has a deadline.
func (h Handle) Timed() bool { return h&timedBit != 0 }

// Signed reports whether the member may have all the fields whose signature is given.
func (h Handle) Signed(signature Handle) bool { return h&signature == signature }

func (h Handle) place() uint64 { return uint64(h) & (1<<placeBits - 1) }

func inline(name []byte) Handle {
	h := Handle(len(name)+1) << 56
	for i, b := range name {
		h |= Handle(b) << (8 * i & 63)
	}
	return h
}

// A record is immutable:
//
//	deadline (8, if the handle is timed) | uvarint length of name | name | uvarint length of fields * 2 + has TS |
//	TS (8, if it has one) | fields
func recordSize(name []byte, x *Extras) int {
	size := uvarintSize(len(name)) + len(name) + uvarintSize(2*len(x.Fields)) + len(x.Fields)
	if x.Deadline != 0 {
		size += 8
	}
	if x.HasTS {
		size += 8
	}
	return size
}

func uvarintSize(n int) int { return (bits.Len(uint(n|1)) + 6) / 7 }

func appendRecord(b, name []byte, x *Extras) []byte {
	if x.Deadline != 0 {
		b = binary.LittleEndian.AppendUint64(b, uint64(x.Deadline))
	}
	b = appendText(b, name)
	if x.HasTS {
		b = binary.LittleEndian.AppendUint64(binary.AppendUvarint(b, uint64(2*len(x.Fields)+1)), uint64(x.TS))
	} else {
		b = binary.AppendUvarint(b, uint64(2*len(x.Fields)))
	}
	return append(b, x.Fields...)
}

func appendText(b, text []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func cutText(b []byte) (text, rest []byte) {
	n, size := uint64(b[0]), 1
	if n >= 0x80 {
		n, size = binary.Uvarint(b)
	}
	end := size + int(n)
	return b[size:end:end], b[end:]
}

func (s *Store) recordName(h Handle) (name, rest []byte) {
	b := s.arena.at(h.place())
	if h.Timed() {
		b = b[8:]
	}
	return cutText(b)
}

// Name returns a member's name, in buf or in the store.
func (s *Store) Name(h Handle, buf *NameBuffer) []byte {
	if h&recordBit == 0 {
		binary.LittleEndian.PutUint64(buf[:], uint64(h))
		return buf[:(h>>56-1)&maxInline]
	}
	name, _ := s.recordName(h)
	return name
}

// Extras returns a member's extras. The fields are valid as long as the handle.
func (s *Store) Extras(h Handle) (x Extras) {
	if h&recordBit == 0 {
		return x
	}
	_, b := s.recordName(h)
	n, size := binary.Uvarint(b)
	if b = b[size:]; n&1 != 0 {
		x.TS, x.HasTS, b = int64(binary.LittleEndian.Uint64(b)), true, b[8:]
	}
	x.Deadline, x.Fields = s.deadline(h), b[:n/2:n/2]
	return x
}

func (s *Store) deadline(h Handle) int64 {
	if !h.Timed() {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(s.arena.at(h.place())))
}

// Expired reports whether a member is past its deadline.
func (s *Store) Expired(h Handle, clock Clock) bool { return h.Timed() && s.deadline(h) < clock.Now() }

// Compare orders members by the bytes of their names.
func (s *Store) Compare(a, b Handle) int {
	if (a|b)&recordBit == 0 {
		return cmp.Compare(bits.ReverseBytes64(uint64(a)), bits.ReverseBytes64(uint64(b)))
	}
	var first, second NameBuffer
	return bytes.Compare(s.Name(a, &first), s.Name(b, &second))
}
