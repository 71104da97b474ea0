package resp

import "slices"

// A Budget decides whether the buffer of a Writer may grow.
type Budget interface {
	// Grant is asked before the buffer grows to about capacity bytes, of which length will be in use.
	Grant(length, capacity int) bool
}

// Reserve makes room for n more bytes, unless the Budget refuses. A Writer leaves out what it has no room for, so
// whoever refused must discard the reply. Code that appends to Buf by itself calls Reserve first.
func (w *Writer) Reserve(n int) bool { return cap(w.Buf)-len(w.Buf) >= n || w.grow(n) }

func (w *Writer) grow(n int) bool {
	length := len(w.Buf) + n
	if w.Budget != nil && !w.Budget.Grant(length, max(length, cap(w.Buf)+cap(w.Buf)/4)) {
		return false
	}
	w.Buf = slices.Grow(w.Buf, n)
	return true
}

// sampledRows is how many rows of a long reply show how large it will be.
const sampledRows = 1024

// Anticipate is called before each row of a reply that began at start. Once it has seen a sample, it makes room for the
// rest at once: growing by steps would copy a long reply several times, and keep the collector busy.
func (w *Writer) Anticipate(start, row, rows int) {
	if row == sampledRows {
		const maxRowSize = 256 // or a few large rows could make the Budget refuse a reply that would fit
		w.Reserve((rows - row) * min((len(w.Buf)-start)/sampledRows*33/32+1, maxRowSize))
	}
}
