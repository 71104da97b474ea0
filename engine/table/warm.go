package table

import (
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/ninegrid/ninegrid/engine/raw"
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
	count  int
	tables [BatchSize]*Table[E]
	hashes [BatchSize]Hash
}

// Add notes a lookup, and warms the batch if it is then full. The table must not change until Warm.
func (b *Batch[E]) Add(t *Table[E], h Hash) {
	raw.Prefetch(t)
	b.tables[b.count], b.hashes[b.count] = t, h
	if b.count++; b.count == BatchSize {
		b.Warm()
	}
}

// AddKey is Add for a table that may be small enough to be in the cache already.
func (b *Batch[E]) AddKey(t *Table[E], key []byte) {
	if t.count >= minColdLen {
		b.Add(t, Fold(xxhash.Sum64(key)))
	}
}

// Warm loads what the lookups will read, and empties the batch.
func (b *Batch[E]) Warm() {
	var pieces [BatchSize]*piece[E]
	var homes [BatchSize]int
	count := 0
	for i, t := range b.tables[:b.count] {
		if t.count > 0 {
			pieces[count], b.hashes[count] = t.directory[t.index(b.hashes[i])], b.hashes[i]
			count++
		}
	}
	for i, p := range pieces[:count] {
		homes[i] = p.home(b.hashes[i])
		raw.PrefetchRange(&p.slots[homes[i]>>1], 0, 2*int(unsafe.Sizeof(p.slots[0])))
	}
	for i, p := range pieces[:count] {
		at := homes[i]
		for p.slots.hash(at) != 0 && p.slots.hash(at) != b.hashes[i] {
			at = p.next(at)
		}
		if p.slots.hash(at) != 0 {
			p.slots.item(at).Prefetch()
		}
	}
	b.count = 0
}

// Warm loads what a Get of each key will read.
func (t *Table[E]) Warm(keys [][]byte) {
	var batch Batch[E]
	for _, key := range keys {
		batch.AddKey(t, key)
	}
	batch.Warm()
}
