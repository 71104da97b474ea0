package zset

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// model is a sorted set that sorts whenever it is asked.
type model map[string]float64

func (m model) ranked() []string {
	return slices.SortedFunc(maps.Keys(m), func(a, b string) int {
		return cmp.Or(cmp.Compare(m[a], m[b]), cmp.Compare(a, b))
	})
}

func randomSpan(random *rand.Rand, size, longest int) Span {
	from := random.IntN(size + 1)
	return Span{from, from + random.IntN(min(size-from, longest)+1)}
}

func (m model) mutate(t *testing.T, s *Set, random *rand.Rand, names int, padding string) {
	member := fmt.Sprint(random.IntN(names))
	if member == "7" {
		member = padding
	}
	old, existed := m[member]
	switch roll := random.IntN(100); {
	case roll < 75:
		scores := []float64{math.Inf(-1), math.Inf(1), 0, float64(random.IntN(9)), random.NormFloat64()}
		m[member] = scores[random.IntN(len(scores))]
		added, changed := s.Put(nil, []byte(member), m[member])
		if added == existed || changed != (!existed || old != m[member]) {
			t.Fatalf("Put(%q) = %v, %v", member, added, changed)
		}
	case roll < 99:
		delete(m, member)
		if s.Remove(nil, []byte(member)) != existed {
			t.Fatalf("Remove(%q) = %v", member, !existed)
		}
	default:
		span := randomSpan(random, len(m), 20)
		for _, member := range m.ranked()[span.From:span.To] {
			delete(m, member)
		}
		s.RemoveSpan(nil, span)
	}
}

func (m model) checkOrder(t *testing.T, order Order, random *rand.Rand) {
	ranked := m.ranked()
	if order.Len() != len(m) {
		t.Fatalf("Len = %d, want %d", order.Len(), len(m))
	}
	for _, reverse := range []bool{false, true} {
		span := randomSpan(random, len(m), len(m))
		var got []string
		for e := range order.Range(span, reverse) {
			got = append(got, string(e.Member))
			if e.Score != m[string(e.Member)] {
				t.Fatalf("%q has score %v", e.Member, e.Score)
			}
		}
		if reverse {
			slices.Reverse(got)
		}
		if !slices.Equal(got, ranked[span.From:span.To]) {
			t.Fatalf("Range(%v, %v) = %q", span, reverse, got)
		}
	}
	for rank, member := range ranked {
		probe := Entry{[]byte(member), m[member]}
		if got := order.Search(func(e Entry) bool { return e.Compare(probe) >= 0 }); got != rank {
			t.Fatalf("%q has rank %d, want %d", member, got, rank)
		}
	}
}

func (m model) check(t *testing.T, s *Set, random *rand.Rand) {
	scanned := model{}
	var entries []Entry
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = s.Scan(cursor, 50, func(e Entry) {
			scanned[string(e.Member)], _ = s.Score(e.Member)
			entries = append(entries, e)
		})
	}
	if !maps.Equal(scanned, m) {
		t.Fatalf("Scan and Score give %v, want %v", scanned, m)
	}
	m.checkOrder(t, s, random)
	m.checkOrder(t, Sort(entries), random)
}

func TestSetAgreesWithModel(t *testing.T) {
	for seed, c := range []struct {
		names, padding int
		encoding       string
	}{{4, 0, "listpack"}, {128, 64, "listpack"}, {10, 65, "skiplist"}, {300, 0, "skiplist"}, {4000, 300, "skiplist"}} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			s, m := new(Set), model{}
			for step := range 6000 {
				m.mutate(t, s, random, c.names, strings.Repeat("x", c.padding))
				if step%(c.names/4) == 0 {
					m.check(t, s, random)
				}
			}
			if s.Encoding() != c.encoding {
				t.Errorf("the encoding is %s, want %s", s.Encoding(), c.encoding)
			}
		})
	}
}

func TestApplyRefusesWhatWouldBreakTheSet(t *testing.T) {
	for name, c := range map[string]struct {
		op     engine.Op
		fields *codec.Writer
	}{
		"NaN":            {opPut, new(codec.Writer).String("b").Float(math.NaN())},
		"no score":       {opPut, new(codec.Writer).String("b")},
		"no member":      {opRemove, new(codec.Writer)},
		"past the end":   {opRemoveSpan, new(codec.Writer).Uint(1).Uint(1)},
		"wrapping count": {opRemoveSpan, new(codec.Writer).Uint(1).Uint(math.MaxUint64)},
		"unknown op":     {99, new(codec.Writer)},
	} {
		s := new(Set)
		s.Put(nil, nil, 1)
		var r codec.Reader
		r.Reset(c.fields.Buf)
		if err := s.Apply(c.op, &r); err == nil || s.Len() != 1 {
			t.Errorf("%s: error %v, %d members", name, err, s.Len())
		}
	}
}

func BenchmarkPut(b *testing.B) {
	for _, size := range []int{100, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			s := new(Set)
			var member []byte
			for b.Loop() {
				member = fmt.Appendf(member[:0], "element:%012d", random.IntN(size))
				s.Put(nil, member, float64(random.IntN(size)))
			}
		})
	}
}
