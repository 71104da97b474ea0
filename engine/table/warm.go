package table

import (
	"iter"
	"runtime"

	"github.com/cespare/xxhash/v2"
)

const (
	// minColdLen is the size from which a table is unlikely to be in the processor's cache.
	minColdLen = 1 << 16
	warmBatch  = 32
)

// Warm loads what a Get of each key will read. A Get misses the cache several times, each waiting for the last; here
// each stage is done for many keys at once, so that their misses overlap.
func (t *Table[E]) Warm(keys iter.Seq[[]byte]) {
	if t.count < minColdLen {
		return
	}
	hashes := make([]Hash, 0, warmBatch)
	for key := range keys {
		if hashes = append(hashes, Fold(xxhash.Sum64(key))); len(hashes) == warmBatch {
			t.warm(hashes)
			hashes = hashes[:0]
		}
	}
	t.warm(hashes)
}

func (t *Table[E]) warm(hashes []Hash) {
	var pieces [warmBatch]*piece[E]
	var homes [warmBatch]int
	var items [warmBatch]E
	found, read := 0, 0
	for i, h := range hashes {
		pieces[i] = t.directory[t.index(h)]
		homes[i] = pieces[i].home(h)
	}
	for i := range hashes {
		read += int(pieces[i].slots.hash(homes[i]))
	}
	for i, h := range hashes {
		p, at := pieces[i], homes[i]
		for p.slots.hash(at) != 0 && p.slots.hash(at) != h {
			at = p.next(at)
		}
		if p.slots.hash(at) == h {
			items[found], found = p.slots.item(at), found+1
		}
	}
	for _, item := range items[:found] {
		read += len(item.Key())
	}
	runtime.KeepAlive(read) // or the compiler would drop the loads
}
