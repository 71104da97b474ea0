package hll

import "slices"

// The sparse layout is a list of runs of equal registers. Lengths and ranks are stored less one.
//
//	00llllll            up to 64 zeros
//	01llllll llllllll   up to 16,384 zeros
//	1rrrrrll            up to 4 registers of a rank up to 32
const (
	longZerosTag  = 0x40
	rankedTag     = 0x80
	maxShortZeros = 64
	maxRankedRun  = 4
	maxSparseRank = 32
	maxSparseSize = 3000
)

// runAt reads the run at an offset, which takes size bytes.
func (s Sketch) runAt(at int) (rank uint8, length, size int) {
	switch b := s[at]; {
	case b >= rankedTag:
		return b>>2&31 + 1, int(b&3) + 1, 1
	case b >= longZerosTag:
		return 0, int(b&63)<<8 + int(s[at+1]) + 1, 2
	default:
		return 0, int(b) + 1, 1
	}
}

// appendRun appends length registers of one rank, perhaps none.
func appendRun(s Sketch, rank uint8, length int) Sketch {
	switch {
	case rank > 0:
		for ; length > 0; length -= maxRankedRun {
			s = append(s, rankedTag|(rank-1)<<2|byte(min(length, maxRankedRun)-1))
		}
	case length > maxShortZeros:
		s = append(s, longZerosTag|byte((length-1)>>8), byte(length-1))
	case length > 0:
		s = append(s, byte(length-1))
	}
	return s
}

func (s Sketch) coversRegisters() bool {
	covered := 0
	for at := headerSize; at < len(s); {
		if at == len(s)-1 && s[at]&(rankedTag|longZerosTag) == longZerosTag {
			return false
		}
		_, length, size := s.runAt(at)
		at, covered = at+size, covered+length
	}
	return covered == RegisterCount
}

func (s Sketch) raiseSparse(register int, rank uint8) (_ Sketch, raised bool) {
	previous, at, before := headerSize, headerSize, register
	held, length, size := s.runAt(at)
	for before >= length {
		previous, at, before = at, at+size, before-length
		held, length, size = s.runAt(at)
	}
	if held >= rank {
		return s, false
	}
	split := appendRun(appendRun(appendRun(make(Sketch, 0, 5), held, before), rank, 1), held, length-before-1)
	if rank > maxSparseRank || len(split) > size && len(s)+len(split)-size > maxSparseSize {
		registers := new(Registers)
		registers.Merge(s)
		registers[register] = rank
		return registers.Pack(true), true
	}
	s[headerSize-1] |= staleBit
	return slices.Replace(s, at, at+size, split...).join(previous), true
}

// join merges neighbours of equal rank among the few runs from an offset on that a split can have affected.
func (s Sketch) join(at int) Sketch {
	for steps := 5; steps > 0 && at+1 < len(s); steps-- {
		rank, length, size := s.runAt(at)
		if rank > 0 {
			if nextRank, nextLength, _ := s.runAt(at + 1); nextRank == rank && length+nextLength <= maxRankedRun {
				s[at] += byte(nextLength)
				s = slices.Delete(s, at+1, at+2)
				continue
			}
		}
		at += size
	}
	return s
}

func (r *Registers) packSparse() (_ Sketch, ok bool) {
	s := header(layoutSparse, 0)
	for from, to := 0, 0; from < RegisterCount; from = to {
		for to < RegisterCount && r[to] == r[from] {
			to++
		}
		s = appendRun(s, r[from], to-from)
		if r[from] > maxSparseRank || len(s) > maxSparseSize {
			return nil, false
		}
	}
	return s, true
}
