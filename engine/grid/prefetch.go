package grid

import (
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A lookup of a cell waits for memory twice: for its block, and then for the block's slots. Work on many cells asks for
// them a chunk at a time, so that those waits overlap.

// fewCells is how many are not worth prefetching.
const fewCells = 4

// prefetch asks for what work on some cells and the rows beside them will read.
func (t *blocks) prefetch(cells []Cell) {
	if len(cells) <= fewCells {
		return
	}
	const margin = 48 // bytes: a row of starts, or a little more than the usual row of slots
	var batch raw.Batch
	for _, c := range cells {
		if b := *t.bucket(t.keyOf(c)); b != nil {
			start := raw.Address(b) + unsafe.Offsetof(b.starts) + 4*uintptr(t.within(c))
			batch.Add(raw.Address(b))
			batch.Add(start - margin)
			batch.Add(start + margin)
		}
	}
	batch.Flush()
	for _, c := range cells {
		if b := t.find(t.keyOf(c)); b != nil {
			first := raw.Address(&b.slots[0]) + 4*uintptr(b.starts[t.within(c)])
			batch.Add(first - margin)
			batch.Add(first + margin)
		}
	}
	batch.Flush()
}

// pendingMoves are those that blocks has yet to make.
type pendingMoves struct {
	count int
	slots [prefetchChunk]int32
	cells [2 * prefetchChunk]Cell // where each is from, and where it goes
}

// moveSoon is move, a chunk at a time. settle must follow before the table is searched or a slot is removed.
func (t *blocks) moveSoon(pending *pendingMoves, slot int32, from, to Cell) {
	i := pending.count
	pending.slots[i], pending.cells[2*i], pending.cells[2*i+1], pending.count = slot, from, to, i+1
	if pending.count == prefetchChunk {
		t.settle(pending)
	}
}

func (t *blocks) settle(pending *pendingMoves) {
	if pending.count == 0 {
		return
	}
	var batch raw.Batch
	slots := pending.slots[:pending.count]
	for _, slot := range slots {
		batch.Add(raw.Address(&t.places[slot]))
	}
	batch.Flush()
	t.prefetch(pending.cells[:2*len(slots)])
	for i, slot := range slots {
		t.move(slot, pending.cells[2*i], pending.cells[2*i+1])
	}
	pending.count = 0
}
