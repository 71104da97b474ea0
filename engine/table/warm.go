package table

import (
	"iter"
	"runtime"

	"github.com/cespare/xxhash/v2"
)

const (
	// minColdLen is the size from which a table is unlikely to be in the processor's cache.
	minColdLen = 1 << 16
	// WarmBatch is the most probes that WarmEach takes.
	WarmBatch = 32
)

// A Probe is a lookup that is about to be made, in a table that is not empty.
type Probe[E Element] struct {
	Table *Table[E]
	Hash  Hash
	// Item is set by WarmEach to an element with that hash, if Found.
	Item  E
	Found bool
}

// Warm loads what a Get of each of at most WarmBatch keys will read.
func (t *Table[E]) Warm(keys [][]byte) {
	if t.count < minColdLen {
		return
	}
	var probes [WarmBatch]Probe[E]
	for i, key := range keys {
		probes[i] = Probe[E]{Table: t, Hash: Fold(xxhash.Sum64(key))}
	}
	WarmEach(probes[:len(keys)])
}

// WarmAll is Warm for any number of keys, each of which need only be valid until the next.
func (t *Table[E]) WarmAll(keys iter.Seq[[]byte]) {
	if t.count < minColdLen {
		return
	}
	probes := make([]Probe[E], 0, WarmBatch)
	for key := range keys {
		if probes = append(probes, Probe[E]{Table: t, Hash: Fold(xxhash.Sum64(key))}); len(probes) == WarmBatch {
			WarmEach(probes)
			probes = probes[:0]
		}
	}
	WarmEach(probes)
}

// WarmEach loads what each lookup will read. One misses the cache several times, each waiting for the last; here each
// stage is done for all at once, so that their misses overlap.
func WarmEach[E Element](probes []Probe[E]) {
	var pieces [WarmBatch]*piece[E]
	var homes [WarmBatch]int
	read := 0
	for i, p := range probes {
		pieces[i] = p.Table.directory[p.Table.index(p.Hash)]
	}
	for i, p := range probes {
		homes[i] = pieces[i].home(p.Hash)
	}
	for i := range probes {
		read += int(pieces[i].slots.hash(homes[i]))
	}
	for i := range probes {
		probe, p, at := &probes[i], pieces[i], homes[i]
		for p.slots.hash(at) != 0 && p.slots.hash(at) != probe.Hash {
			at = p.next(at)
		}
		probe.Item, probe.Found = p.slots.item(at), p.slots.hash(at) != 0
	}
	for _, p := range probes {
		if p.Found {
			read += len(p.Item.Key())
		}
	}
	runtime.KeepAlive(read) // or the compiler would drop the loads
}
