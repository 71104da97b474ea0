package hll

import (
	"encoding/binary"
	"math"
)

// A histogram counts the registers of each rank.
type histogram [64]int

// Count estimates the number of distinct elements.
func (s Sketch) Count() int64 {
	if s[headerSize-1]&staleBit == 0 {
		return int64(binary.LittleEndian.Uint64(s[cacheAt:]))
	}
	var h histogram
	if s.Dense() {
		for packed := s[headerSize:]; len(packed) >= 3; packed = packed[3:] {
			four := uint32(packed[0]) | uint32(packed[1])<<8 | uint32(packed[2])<<16
			h[four&63]++
			h[four>>6&63]++
			h[four>>12&63]++
			h[four>>18&63]++
		}
		return h.estimate()
	}
	for at := headerSize; at < len(s); {
		rank, length, size := s.runAt(at)
		h[rank] += length
		at += size
	}
	return h.estimate()
}

// Count estimates the number of distinct elements.
func (r *Registers) Count() int64 {
	var h histogram
	for _, rank := range r {
		h[rank]++
	}
	return h.estimate()
}

// estimate is the improved estimator of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog sketches".
func (h *histogram) estimate() int64 {
	const m = RegisterCount
	z := m * tau(1-float64(h[MaxRank])/m)
	for rank := MaxRank - 1; rank >= 1; rank-- {
		z = (z + float64(h[rank])) / 2
	}
	z += m * sigma(float64(h[0])/m)
	if estimate := math.Round(m * m / (2 * math.Ln2) / z); estimate < math.MaxInt64 {
		return int64(estimate)
	}
	return math.MaxInt64
}

// sigma corrects for the share x of registers that are still zero.
func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum := x
	for weight, last := 1.0, -1.0; sum != last; weight *= 2 {
		x *= x
		last, sum = sum, sum+x*weight
	}
	return sum
}

// tau corrects for the share 1-x of registers that are saturated.
func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	sum := 1 - x
	for weight, last := 0.5, -1.0; sum != last; weight /= 2 {
		x = math.Sqrt(x)
		last, sum = sum, sum-(1-x)*(1-x)*weight
	}
	return sum / 3
}
