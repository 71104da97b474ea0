package str

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
)

// A model is a plain slice.
type model []byte

func (m *model) grow(length int) { *m = append(*m, make([]byte, max(length-len(*m), 0))...) }

func (m model) bit(at int) uint64 {
	if at/8 >= len(m) {
		return 0
	}
	return uint64(m[at/8] >> (7 - at%8) & 1)
}

// nearEdge returns an offset that is often close to the edge of a page.
func nearEdge(random *rand.Rand) int { return max(random.IntN(4)*pageSize+random.IntN(40)-20, 0) }

func change(random *rand.Rand, s *String, m *model) {
	length := random.IntN(30)
	if random.IntN(8) == 0 {
		length = nearEdge(random)
	}
	data := bytes.Repeat([]byte{[]byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]}, length)
	switch at := nearEdge(random); random.IntN(6) {
	case 0:
		s.Set(nil, data)
		*m = data
	case 1:
		s.Append(nil, data)
		*m = append(*m, data...)
	case 2:
		s.SetRange(nil, int64(at), data)
		m.grow(at + length)
		copy((*m)[at:], data)
	default:
		offset, width, value := 8*at+random.IntN(8), 1+random.IntN(64), random.Uint64()
		s.SetBits(nil, int64(offset), width, value)
		m.grow((offset + width + 7) / 8)
		for i := range width {
			(*m)[(offset+i)/8] ^= byte(m.bit(offset+i)^value>>(width-1-i)&1) << (7 - (offset+i)%8)
		}
	}
}

func checkBits(t *testing.T, random *rand.Rand, s *String, m model) {
	from := min(8*nearEdge(random)+random.IntN(8), 8*len(m))
	to := min(from+random.IntN(1<<random.IntN(20)), 8*len(m))
	ones, first := int64(0), [2]int64{-1, -1}
	for at := to - 1; at >= from; at-- {
		ones, first[m.bit(at)] = ones+int64(m.bit(at)), int64(at)
	}
	found := [2]int64{s.FindBit(false, int64(from), int64(to)), s.FindBit(true, int64(from), int64(to))}
	if counted := s.CountBits(int64(from), int64(to)); counted != ones || found != first {
		t.Fatalf("bits %d..%d: %d ones, first %v; want %d, %v", from, to, counted, found, ones, first)
	}
}

func TestStringAgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	keyspace := engine.New(engine.Options{Types: []*engine.Type{Type}})
	for round := range 40 {
		s, m := new(String), model{}
		s.setFlat(make([]byte, 0, round*2))
		var frozen *String
		var atFreeze []byte
		for step := range 20 {
			change(random, s, &m)
			if !bytes.Equal(s.Bytes(), m) {
				t.Fatalf("round %d, step %d: the bytes differ", round, step)
			}
			checkBits(t, random, s, m)
			if step == 10 && s.form == paged {
				frozen, atFreeze = &String{length: s.length}, bytes.Clone(m)
				frozen.setPages(s.pages().freeze())
			}
		}
		if frozen != nil && !bytes.Equal(frozen.Bytes(), atFreeze) {
			t.Fatalf("round %d: a write reached the frozen string", round)
		}
		whole := new(String)
		whole.Set(nil, m)
		copied, err := keyspace.Unmarshal(engine.Marshal(nil, s))
		if err != nil || !bytes.Equal(copied.(*String).Bytes(), m) || engine.DigestValue(s) != engine.DigestValue(whole) {
			t.Fatalf("round %d: the encoding depends on the history, or loses bytes: %v", round, err)
		}
	}
}

func TestCombineAgreesWithBytewiseLogic(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 1))
	for range 15 {
		a, b, ma, mb := new(String), new(String), model{}, model{}
		for range 3 {
			change(random, a, &ma)
			change(random, b, &mb)
		}
		not := Combine(Not, []*String{a}).Bytes()
		for i, x := range ma {
			if not[i] != ^x {
				t.Fatalf("NOT differs at %d", i)
			}
		}
		ma.grow(len(mb))
		mb.grow(len(ma))
		both := []*String{a, b}
		and, or, xor := Combine(And, both).Bytes(), Combine(Or, both).Bytes(), Combine(Xor, both).Bytes()
		for i, x := range ma {
			if y := mb[i]; and[i] != x&y || or[i] != x|y || xor[i] != x^y {
				t.Fatalf("the results differ at %d", i)
			}
		}
	}
}

func TestAFarWriteAllocatesOnlyItsPage(t *testing.T) {
	s := new(String)
	s.SetBits(nil, 1<<32-1, 1, 1)
	if s.Len() != 512<<20 || s.Size() > 1<<20 {
		t.Errorf("%d bytes take %d", s.Len(), s.Size())
	}
}
