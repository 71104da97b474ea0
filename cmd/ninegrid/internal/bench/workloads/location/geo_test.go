package location

import (
	"testing"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
)

// encodeUpdate returns a function that does the client's work for one update.
func encodeUpdate() func() {
	trial := &harness.Trial{Options: &harness.Options{Scale: 0.01}}
	move, out := newCity(trial, 1).movers(trial, 1)[0], make([]byte, 0, 100)
	return func() { out = move(out[:0]) }
}

func TestEncodingAnUpdateDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(100, encodeUpdate()); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkEncodeUpdate(b *testing.B) {
	update := encodeUpdate()
	for b.Loop() {
		update()
	}
}
