package str

import (
	"crypto/subtle"
	"encoding/binary"
	"math/bits"

	"github.com/ninegrid/ninegrid/engine"
)

// Bits are numbered from the most significant bit of the first byte. A nil String reads as zeros.

// A window holds the bytes that a field of up to 64 bits touches.
type window [9]byte

func (s *String) window(offset int64) (w window) {
	s.read(w[:], offset/8)
	return w
}

// Bits returns the field of 1 to 64 bits that starts at a bit offset.
func (s *String) Bits(offset int64, width int) uint64 {
	w, skip := s.window(offset), offset%8
	return (binary.BigEndian.Uint64(w[:])<<skip | uint64(w[8])>>(8-skip)) >> (64 - width)
}

// SetBits stores the low bits of value in a field, and extends the string to hold it.
func (s *String) SetBits(fx *engine.Effects, offset int64, width int, value uint64) {
	flips := (s.Bits(offset, width) ^ value) << (64 - width)
	w, skip := s.window(offset), offset%8
	touched := w[:(skip+int64(width)+7)/8]
	if flips == 0 && offset/8+int64(len(touched)) <= s.Len() {
		return
	}
	binary.BigEndian.PutUint64(w[:], binary.BigEndian.Uint64(w[:])^flips>>skip)
	w[8] ^= byte(flips << (8 - skip))
	s.edit(fx, opSetBits, offset/8, touched)
}

// ExtendBits pads the string with zeros until it holds that many bits.
func (s *String) ExtendBits(fx *engine.Effects, count int64) {
	if length := (count + 7) / 8; length > s.Len() {
		s.edit(fx, opSetBits, length, nil)
	}
}

// CountBits returns the number of ones among the bits from..to, which lie within the string.
func (s *String) CountBits(from, to int64) int64 {
	count := 0
	for _, run := range s.runs(from/8, (to+7)/8) {
		for ; len(run) >= 8; run = run[8:] {
			count += bits.OnesCount64(binary.LittleEndian.Uint64(run))
		}
		for _, b := range run {
			count += bits.OnesCount8(b)
		}
	}
	if before := from % 8; before > 0 {
		count -= bits.OnesCount64(s.Bits(from-before, int(before)))
	}
	if after := -to & 7; after > 0 {
		count -= bits.OnesCount64(s.Bits(to, int(after)))
	}
	return int64(count)
}

// FindBit returns the offset of the first one, or the first zero, among the bits from..to, or -1.
func (s *String) FindBit(one bool, from, to int64) int64 {
	var skipped uint64
	if !one {
		skipped = ^skipped
	}
	for at := from; at < to; {
		if word := s.Bits(at, 64) ^ skipped; word != 0 {
			at += int64(bits.LeadingZeros64(word))
			if at < to {
				return at
			}
			break
		}
		at = 8 * s.skip(at/8+8, skipped)
	}
	return -1
}

// skip returns an offset, from the given one on and in or just past its page, before which all bytes are word's.
func (s *String) skip(offset int64, word uint64) int64 {
	pageEnd := offset + pageSize - offset%pageSize
	for _, run := range s.runs(offset, pageEnd) {
		for ; len(run) >= 8 && binary.LittleEndian.Uint64(run) == word; run = run[8:] {
			offset += 8
		}
		return offset
	}
	if word == 0 {
		return pageEnd
	}
	return offset
}

// A BitOp combines strings bit by bit.
type BitOp uint8

// The operations. Not takes one string.
const (
	And BitOp = iota
	Or
	Xor
	Not
)

// Combine returns a new string, as long as the longest source. Shorter and nil sources are padded with zeros.
func Combine(op BitOp, sources []*String) *String {
	var length int64
	for _, source := range sources {
		length = max(length, source.Len())
	}
	result := new(String)
	scratch := make([]byte, min(length, pageSize))
	for at := int64(0); at < length; at += pageSize {
		out := scratch[:min(length-at, pageSize)]
		sources[0].read(out, at)
		for _, source := range sources[1:] {
			var stored []byte
			if at < source.Len() {
				stored = source.page(at / pageSize)
			}
			op.merge(out, stored)
		}
		if op == Not {
			for i := range out {
				out[i] = ^out[i]
			}
		}
		result.write(at, out)
	}
	return result
}

// merge folds in, which may be shorter, into out.
func (op BitOp) merge(out, in []byte) {
	switch op {
	case And:
		clear(out[len(in):])
		for i, b := range in {
			out[i] &= b
		}
	case Or:
		for i, b := range in {
			out[i] |= b
		}
	case Xor:
		subtle.XORBytes(out, out, in)
	}
}
