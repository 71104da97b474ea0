package hll

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestRaiseAgreesWithPlainRegisters(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		span, ranks := []int{40, 1000, RegisterCount}[seed%3], []int{2, maxSparseRank, MaxRank}[seed/3%3]
		sketch, model := Empty(), Registers{}
		for range 2500 {
			register, rank := RegisterCount-1-random.IntN(span), uint8(1+random.IntN(ranks))
			var raised bool
			sketch, raised = sketch.Raise(register, rank)
			if raised != (rank > model[register]) {
				t.Fatalf("seed %d: Raise reported %v", seed, raised)
			}
			model[register] = max(model[register], rank)
		}
		for _, s := range []Sketch{sketch, model.Pack(false), model.Pack(true)} {
			if _, err := Parse(s); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			var got Registers
			got.Merge(s)
			if got != model || s.Count() != model.Count() {
				t.Fatalf("seed %d: the registers differ", seed)
			}
		}
	}
}

func TestCountIsWithinThreeStandardErrors(t *testing.T) {
	sketch := Empty()
	for n, checkAt := 0, 0; n <= 200_000; n++ {
		if n == checkAt {
			if got := sketch.Count(); math.Abs(float64(got)-float64(n)) > 3*0.0081*float64(n) {
				t.Errorf("%d elements count as %d", n, got)
			}
			checkAt = 2*n + 1
		}
		sketch, _ = sketch.Raise(Place([]byte(strconv.Itoa(n))))
	}
}

func FuzzParse(f *testing.F) {
	sparse, _ := Empty().Raise(100, 3)
	f.Add([]byte(sparse), uint16(100), uint8(5))
	f.Add([]byte(sparse[:len(sparse)-1]), uint16(0), uint8(40))
	f.Fuzz(func(t *testing.T, text []byte, register uint16, rank uint8) {
		sketch, err := Parse(append([]byte(nil), text...))
		if err != nil {
			return
		}
		sketch, _ = sketch.Raise(int(register%RegisterCount), rank%MaxRank)
		if _, err := Parse(sketch); err != nil || sketch.Count() < 0 {
			t.Fatalf("Raise spoiled the sketch: %v", err)
		}
	})
}
