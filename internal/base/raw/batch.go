package raw

import "unsafe"

// A Batch gathers cache lines and prefetches them together. A prefetch holds up the instructions after it until its
// address has been translated, and the processor can translate several at once only if they are close together.
// The zero value is empty.
type Batch struct {
	n     uint
	lines [batchSize]uintptr
}

const batchSize = 64

// Add notes the cache line of an address, which may be any.
func (b *Batch) Add(address uintptr) {
	b.lines[b.n%batchSize] = address
	b.n++
	if b.n == batchSize {
		b.Flush()
	}
}

// AddRange notes the lines of so many bytes, at least one.
func (b *Batch) AddRange(address, size uintptr) {
	for line := address &^ (lineSize - 1); line < address+size; line += lineSize {
		b.Add(line)
	}
}

// Flush prefetches what has been noted.
//
//go:noinline
func (b *Batch) Flush() {
	if b.n > 0 {
		prefetchEach(&b.lines[0], uintptr(b.n))
		b.n = 0
	}
}

// Address returns where p points, for a Batch.
func Address[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }
