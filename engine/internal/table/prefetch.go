package table

import (
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	// minColdLen is the size from which a table is unlikely to be in the processor's cache.
	minColdLen = 1 << 16
	// BatchSize is about as many lookups as the processor can wait for together.
	BatchSize = 16
)

// A Batch is lookups that are about to be made. One lookup misses the cache several times, each waiting for the last;
// a Batch takes each step for all at once, so that their misses overlap. The zero value is empty.
type Batch[E Element] struct {
	// After Prefetch, Likely has for each lookup an element with its hash, or else the zero E. The keys are not
	// compared.
	Likely [BatchSize]E

	count  int
	tables [BatchSize]*Table[E]
	hashes [BatchSize]Hash
}

// Add notes a lookup, after prefetching the batch if that is full. The table may be nil, and must not change until
// Prefetch.
func (b *Batch[E]) Add(t *Table[E], h Hash) {
	if b.count == BatchSize {
		b.Prefetch()
	}
	b.tables[b.count], b.hashes[b.count] = t, h
	b.count++
}

// AddKey is like Add for a table that may be small enough to be in the cache already.
func (b *Batch[E]) AddKey(t *Table[E], key []byte) {
	if t.count >= minColdLen {
		b.Add(t, HashOf(key))
	}
}

// Prefetch loads what the lookups will read, and empties the batch.
func (b *Batch[E]) Prefetch() {
	var pieces [BatchSize]*piece[E]
	var homes [BatchSize]int
	for i, t := range b.tables[:b.count] {
		if t != nil && t.count > 0 {
			pieces[i] = t.directory[t.index(b.hashes[i])]
		}
	}
	for i, p := range pieces[:b.count] {
		if p != nil {
			homes[i] = p.home(b.hashes[i])
			raw.PrefetchRange(&p.slots[homes[i]>>1], 0, 2*int(unsafe.Sizeof(p.slots[0])))
		}
	}
	clear(b.Likely[:])
	for i, p := range pieces[:b.count] {
		for at := homes[i]; p != nil && p.slots.hash(at) != 0; at = p.next(at) {
			if p.slots.hash(at) == b.hashes[i] {
				b.Likely[i] = p.slots.item(at)
				b.Likely[i].Prefetch()
				break
			}
		}
	}
	b.count = 0
}
