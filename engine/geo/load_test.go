package geo

import (
	"math"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

func loadOps(ix *Index, ops []byte) error {
	var r codec.Reader
	r.Reset(ops)
	return ix.NewLoad()(&r)
}

func TestLoadRefusesARepeatedMember(t *testing.T) {
	for _, name := range []string{"short", "a longer name"} {
		for _, repeats := range []int{2, 5000} {
			var w codec.Writer
			w.Byte(byte(opPut)).String(name).Fixed64(1).Int(5).Bool(false).Bytes(nil)
			for range repeats - 1 {
				w.Byte(byte(opPlace)).String(name).Fixed64(2)
			}
			if err := loadOps(New(), w.Buf); err == nil || !strings.Contains(err.Error(), "twice") {
				t.Errorf("%q %d times: got %v", name, repeats, err)
			}
		}
	}
}

// inBatches cuts a value's ops into a few runs of random length.
func (w *world) inBatches(ops []byte) (batches [][]byte) {
	var r codec.Reader
	start := 0
	for r.Reset(ops); r.Len() > 0; {
		op := engine.Op(r.Byte())
		r.Bytes()
		readMember(op, &r)
		if r.Len() == 0 || w.IntN(len(w.people)) < 3 {
			end := len(ops) - r.Len()
			batches, start = append(batches, ops[start:end]), end
		}
	}
	return batches
}

func TestLoadedIndexIsLikeOneBuiltByWrites(t *testing.T) {
	var s Search
	for seed, population := range []int{5, 300, 1500, 3000, 9000, 40_000} {
		w := newWorld(uint64(seed))
		w.churn(t, population, 1)
		built := w.ix
		w.ix = New()
		load, r := w.ix.NewLoad(), new(codec.Reader)
		expected := []uint64{math.MaxUint64, 0, uint64(population)}[seed%3]
		for _, ops := range w.inBatches(engine.Marshal(nil, built)[1:]) {
			r.Reset(append(new(codec.Writer).Byte(byte(opExpect)).Uint(expected).Buf, ops...))
			if err := load(r); err != nil {
				t.Fatal(err)
			}
		}
		w.ix.check(t)
		if engine.DigestValue(w.ix) != engine.DigestValue(built) || w.ix.Len(now) != built.Len(now) {
			t.Fatalf("%d members differ once loaded", population)
		}
		for range 5 {
			w.compareQuery(t, &s, population)
		}
		w.churn(t, population, 5)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(new(codec.Writer).Byte(byte(opPlace)).String("a").Fixed64(1).
		Byte(byte(opPut)).String("b").Fixed64(1).Int(5).Bool(false).Bytes(nil).Buf)
	f.Fuzz(func(t *testing.T, ops []byte) {
		if ix := New(); loadOps(ix, ops) == nil {
			ix.check(t)
		}
	})
}
