package members

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
)

// A Handle stands for a member's name and extras in one word, so that an index can copy it next to a position. It is
// never 0, and holds until the member next changes or its record is moved. Its bits, from the top:
//
//	short name, no extras:  0 0 mark 0 | length+1 (4) | the name, first byte lowest (56)
//	otherwise:              1 timed mark | signature of the fields (14) | home (12) | place of its record (35)
//
// The mark is the one-bit cow.Mark, and is set only in the table's own copy. The home is the low bits of the name's
// hash. The signature is a small Bloom filter of the fields and their values.
type Handle uint64

const (
	recordBit Handle = 1 << 63
	timedBit  Handle = 1 << 62
	markBit   Handle = 1 << 61

	maxInline     = 7
	placeBits     = 35
	placeMask     = 1<<placeBits - 1
	homeBits      = 12
	homeMask      = 1<<homeBits - 1
	signatureFrom = placeBits + homeBits
	signatureBits = 14
	signatureMask = Handle(1<<signatureBits-1) << signatureFrom
)

// A NameBuffer receives a name that is not stored as text: a short one, or a UUID.
type NameBuffer [uuidTextSize]byte

// A Clock gives Unix milliseconds. It is asked only when a deadline is met.
type Clock interface{ Now() int64 }

// An Instant is a Clock that stands still, so goroutines can share it. At 0 nothing has expired.
type Instant int64

// Now implements Clock.
func (t Instant) Now() int64 { return int64(t) }

// Timed reports whether the member has a deadline.
func (h Handle) Timed() bool { return h&timedBit != 0 }

// HasRecord reports whether there is more to the member than its handle.
func (h Handle) HasRecord() bool { return h&recordBit != 0 }

// Signed reports whether the member may have all the field values in a filter's signature. If not, it surely lacks one.
func (h Handle) Signed(signature Handle) bool { return h&signature == signature }

// Tag returns a byte that is spread evenly over members, and seldom changes for one.
func (h Handle) Tag() byte {
	if h.HasRecord() {
		return byte(h >> placeBits)
	}
	return byte(h * 0x9E3779B97F4A7C15 >> 56)
}

func (h Handle) place() uint64 { return uint64(h) & placeMask }

func (h Handle) movedTo(place uint64) Handle { return h&^placeMask | Handle(place) }

func inline(name []byte) Handle {
	h := Handle(len(name)+1) << 56
	for i, b := range name {
		h |= Handle(b) << (8 * i & 63)
	}
	return h
}

// Name returns a member's name, in buf or in the store.
func (s *Store) Name(h Handle, buf *NameBuffer) []byte {
	if !h.HasRecord() {
		return h.InlineName(buf)
	}
	return s.record(h).name(buf)
}

// IsNamed reports whether a member has that name.
func (s *Store) IsNamed(h Handle, name []byte) bool {
	if h.HasRecord() {
		var buf NameBuffer
		return bytes.Equal(s.record(h).name(&buf), name)
	}
	return h.SurelyNamed(name) || len(name) <= maxInline && h == inline(name)
}

// SurelyNamed is a quick IsNamed that is inlined. It tells only a short name that has more bytes behind it in its array.
func (h Handle) SurelyNamed(name []byte) bool {
	return len(name) <= maxInline && cap(name) >= 8 &&
		h == Handle(len(name)+1)<<56|Handle(binary.LittleEndian.Uint64(name[:8]))&(1<<(8*len(name)&63)-1)
}

// InlineName is like Store.Name for a handle that has no record.
func (h Handle) InlineName(buf *NameBuffer) []byte {
	binary.LittleEndian.PutUint64(buf[:], uint64(h))
	return buf[:(h>>56-1)&maxInline]
}

// Compare orders members by the bytes of their names.
func (s *Store) Compare(a, b Handle) int {
	if !(a | b).HasRecord() {
		return cmp.Compare(bits.ReverseBytes64(uint64(a)), bits.ReverseBytes64(uint64(b)))
	}
	if (a & b).HasRecord() {
		first, second := s.record(a), s.record(b)
		if form := first.nameForm(); form != textName && form == second.nameForm() {
			return bytes.Compare(first.uuid()[:], second.uuid()[:])
		}
	}
	var first, second NameBuffer
	return bytes.Compare(s.Name(a, &first), s.Name(b, &second))
}

// NamePrefix returns the first eight bytes of a name as a number. Names whose prefixes differ are in that order.
func (s *Store) NamePrefix(h Handle) uint64 {
	var buf NameBuffer
	var prefix [8]byte
	copy(prefix[:], s.Name(h, &buf))
	return binary.BigEndian.Uint64(prefix[:])
}

// Expired reports whether a member is past its deadline.
func (s *Store) Expired(h Handle, clock Clock) bool { return h.Timed() && s.Deadline(h) < clock.Now() }
