package zset

import (
	"encoding/binary"
	"math"
	"slices"
)

// A set is packed until it outgrows these limits, which are Redis's defaults.
const (
	maxPackedLen    = 128
	maxPackedMember = 64
)

// packedOverhead is what an entry takes besides its member.
const packedOverhead = 1 + 8

// packed holds entries in order, each as one byte of length, the member and eight bytes of score.
type packed []byte

// entry decodes the entry at an offset.
func (p packed) entry(at int) Entry {
	end := at + 1 + int(p[at])
	return Entry{Member: p[at+1 : end : end], Score: math.Float64frombits(binary.LittleEndian.Uint64(p[end:]))}
}

// skip returns the offset n entries after another.
func (p packed) skip(at, n int) int {
	for range n {
		at += packedOverhead + int(p[at])
	}
	return at
}

// find returns the offset of a member, or -1.
func (p packed) find(member []byte) int {
	for at := 0; at < len(p); at = p.skip(at, 1) {
		if size := int(p[at]); size == len(member) && string(p[at+1:at+1+size]) == string(member) {
			return at
		}
	}
	return -1
}

func (p packed) search(reached func(Entry) bool) (rank, at int) {
	for ; at < len(p) && !reached(p.entry(at)); at = p.skip(at, 1) {
		rank++
	}
	return rank, at
}

// insert adds a member that is missing. The array grows gently, because there may be millions of small sets.
func (p packed) insert(e Entry) packed {
	_, at := p.search(func(other Entry) bool { return other.Compare(e) > 0 })
	size := packedOverhead + len(e.Member)
	if needed := len(p) + size; needed > cap(p) {
		p = append(slices.Grow(packed(nil), needed+len(p)/8), p...)
	}
	p = p[:len(p)+size]
	copy(p[at+size:], p[at:])
	p[at] = byte(len(e.Member))
	copy(p[at+1:], e.Member)
	binary.LittleEndian.PutUint64(p[at+1+len(e.Member):], math.Float64bits(e.Score))
	return p
}

// cut removes n entries from an offset on.
func (p packed) cut(at, n int) packed {
	p = append(p[:at], p[p.skip(at, n):]...)
	if len(p) < cap(p)/4 {
		return slices.Clone(p)
	}
	return p
}

func (p packed) walk(span Span, reverse bool, yield func(Entry) bool) {
	var offsets [maxPackedLen]uint16
	for rank, at := 0, 0; rank < span.To; rank, at = rank+1, p.skip(at, 1) {
		offsets[rank] = uint16(at)
	}
	for i := range span.Len() {
		if !yield(p.entry(int(offsets[span.nth(i, reverse)]))) {
			return
		}
	}
}
