// Package hll is HyperLogLog, which estimates the number of distinct elements in 12 KB at most. It uses Redis's string
// format, so sketches move between the two with GET and SET and give the same counts.
package hll

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

const (
	indexBits = 14
	// RegisterCount is the number of registers. The standard error is 1.04 over its square root.
	RegisterCount = 1 << indexBits
	// MaxRank is the highest value that an element gives a register.
	MaxRank = 64 - indexBits + 1
)

// The header is the magic, the layout, three spare bytes and a cached count, little-endian, whose top bit says that
// it is stale. The dense layout holds six bits for each register, least significant first.
const (
	magic      = "HYLL"
	layoutAt   = 4
	cacheAt    = 8
	staleBit   = 0x80
	headerSize = 16
	denseSize  = headerSize + RegisterCount*6/8

	layoutDense  = 0
	layoutSparse = 1
)

// The errors of Parse.
var (
	ErrNotSketch = errors.New("the string is not a HyperLogLog")
	ErrCorrupt   = errors.New("the HyperLogLog is corrupt")
)

// A Sketch is a string that Parse accepts.
type Sketch []byte

// Registers are a sketch unpacked.
type Registers [RegisterCount]uint8

// Parse checks that text is a sketch.
func Parse(text []byte) (Sketch, error) {
	s := Sketch(text)
	if len(s) < headerSize || string(s[:len(magic)]) != magic || s[layoutAt] > layoutSparse ||
		s.Dense() && len(s) != denseSize {
		return nil, ErrNotSketch
	}
	if !s.Dense() && !s.coversRegisters() {
		return nil, ErrCorrupt
	}
	return s, nil
}

// Empty returns a sketch of no elements.
func Empty() Sketch { return appendRun(header(layoutSparse, 0), 0, RegisterCount) }

func header(layout byte, room int) Sketch {
	s := make(Sketch, headerSize, headerSize+room)
	copy(s, magic)
	s[layoutAt], s[headerSize-1] = layout, staleBit
	return s
}

// Dense reports whether the sketch has left the sparse layout.
func (s Sketch) Dense() bool { return s[layoutAt] == layoutDense }

// Place returns the register of an element and the rank that it gives it.
func Place(element []byte) (register int, rank uint8) {
	hash := murmur64A(element)
	return int(hash % RegisterCount), uint8(bits.TrailingZeros64(hash>>indexBits|1<<(MaxRank-1)) + 1)
}

// murmur64A is Austin Appleby's MurmurHash64A, with the seed that the format prescribes.
func murmur64A(data []byte) uint64 {
	const seed, multiplier, shift = 0xadc83b19, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(data))*multiplier
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(data) > 0 {
		var tail [8]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}

// Raise lifts a register to at least rank. Like append, it changes s in place if it can, and returns the result.
func (s Sketch) Raise(register int, rank uint8) (_ Sketch, raised bool) {
	if !s.Dense() {
		return s.raiseSparse(register, rank)
	}
	if s.denseRank(register) >= rank {
		return s, false
	}
	s.setDenseRank(register, rank)
	s[headerSize-1] |= staleBit
	return s, true
}

func (s Sketch) denseRank(register int) uint8 {
	at, shift := headerSize+register*6/8, register*6%8
	rank := s[at] >> shift
	if shift > 2 {
		rank |= s[at+1] << (8 - shift)
	}
	return rank & 63
}

func (s Sketch) setDenseRank(register int, rank uint8) {
	at, shift := headerSize+register*6/8, register*6%8
	flips := s.denseRank(register) ^ rank
	s[at] ^= flips << shift
	if shift > 2 {
		s[at+1] ^= flips >> (8 - shift)
	}
}

// Merge lifts each register to at least that of s.
func (r *Registers) Merge(s Sketch) {
	if s.Dense() {
		for i, packed := 0, s[headerSize:]; i < RegisterCount; i, packed = i+4, packed[3:] {
			four := uint32(packed[0]) | uint32(packed[1])<<8 | uint32(packed[2])<<16
			for j := range 4 {
				r[i+j] = max(r[i+j], uint8(four>>(6*j))&63)
			}
		}
		return
	}
	for at, first := headerSize, 0; at < len(s); {
		rank, length, size := s.runAt(at)
		for i := first; rank > 0 && i < first+length; i++ {
			r[i] = max(r[i], rank)
		}
		at, first = at+size, first+length
	}
}

// Pack returns the registers as a sketch: dense if asked, or if the sparse layout does not suit them.
func (r *Registers) Pack(dense bool) Sketch {
	if !dense {
		if s, ok := r.packSparse(); ok {
			return s
		}
	}
	s := header(layoutDense, denseSize-headerSize)[:denseSize]
	for register, rank := range r {
		s.setDenseRank(register, rank)
	}
	return s
}
