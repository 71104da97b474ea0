package str

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str/hll"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// Sketch returns the HyperLogLog that the string holds, or one of hll's errors.
func (s *String) Sketch() (hll.Sketch, error) {
	text, _ := s.Short() // no sketch is longer than a page
	return hll.Parse(text)
}

// Observe adds an element to a string for which Sketch succeeds, and reports whether that changed it.
func (s *String) Observe(fx *engine.Effects, element []byte) bool {
	register, rank := hll.Place(element)
	raised := s.raise(register, rank)
	if raised {
		fx.Op(opRaise).Uint(uint64(register)).Byte(rank)
	}
	return raised
}

func (s *String) raise(register int, rank uint8) bool {
	sketch, raised := hll.Sketch(s.flat()).Raise(register, rank)
	if raised {
		s.setFlat(sketch[:len(sketch):min(cap(sketch), pageSize)])
		s.form = edited
	}
	return raised
}

func (s *String) applyRaise(r *codec.Reader) error {
	register, rank := r.Uint(), r.Byte()
	if _, err := s.Sketch(); err != nil || r.Err() != nil || register >= hll.RegisterCount || rank > hll.MaxRank {
		return r.Fail("no HyperLogLog has such a register")
	}
	s.raise(int(register), rank)
	return nil
}
