package engine

import (
	"bytes"
	"reflect"

	"github.com/cespare/xxhash/v2"

	"github.com/ninegrid/ninegrid/engine/codec"
	"github.com/ninegrid/ninegrid/engine/table"
)

// minColdShard is the size of a shard from which its database is unlikely to be in the processor's cache.
const minColdShard = 32

// A Warmer is a Value that can load what lookups of some elements will read, faster than they would one by one.
type Warmer interface {
	Warm(names [][]byte)
}

// Cold reports that the keys around a held one are many, so that Warm is worth its cost.
func (tx *Tx) Cold(key []byte) bool {
	stripe := stripeOf(xxhash.Sum64(key))
	if tx.modes[stripe] == 0 {
		return false
	}
	sh := tx.ks.stripes[stripe].shard(tx.DB)
	return sh != nil && sh.keys.Len() >= minColdShard
}

// Held returns the value of a key that is held, expired or not, or nil. It is no access, and is for warming only.
func (tx *Tx) Held(key []byte) Value {
	var p place
	if tx.modes[stripeOf(xxhash.Sum64(key))] == 0 || tx.locate(&p, view(key), Shared) != nil || p.entry == nil {
		return nil
	}
	return p.entry.value
}

// Warm loads what opening each of at most table.WarmBatch keys will read. It never waits, and skips a key whose stripe
// is busy.
func (tx *Tx) Warm(keys [][]byte) {
	var sums [table.WarmBatch]uint64
	for i, key := range keys {
		sums[i] = xxhash.Sum64(key)
		tx.warmth += uintptr(tx.ks.stripes[stripeOf(sums[i])].listening.Load())
	}
	taken := 0
	for _, sum := range sums[:len(keys)] {
		if tx.ks.stripes[stripeOf(sum)].mu.TryRLock() {
			sums[taken], taken = sum, taken+1
		}
	}
	probes := make([]table.Probe[*Entry], 0, table.WarmBatch)
	for _, sum := range sums[:taken] {
		if sh := tx.ks.stripes[stripeOf(sum)].shard(tx.DB); sh != nil && sh.keys.Len() > 0 {
			probes = append(probes, table.Probe[*Entry]{Table: &sh.keys, Hash: table.Fold(sum)})
		}
	}
	table.WarmEach(probes)
	for _, p := range probes {
		if p.Found {
			tx.warmth += firstByte(p.Item.value)
		}
	}
	for _, sum := range sums[:taken] {
		tx.ks.stripes[stripeOf(sum)].mu.RUnlock()
	}
}

// firstByte reads what every Value points to. The result means nothing, so a Concurrent one may be changing.
//
//go:norace
func firstByte(v Value) uintptr { return uintptr(*(*byte)(reflect.ValueOf(v).UnsafePointer())) }

// A Foreseer is a Value that can load what some of its ops will read, faster than they would one by one.
type Foreseer interface {
	// NewForesee returns a function that takes the ops of coming effects, and keeps its buffers from call to call.
	NewForesee() func(effects [][]byte)
}

// foreseenEffects is about as many as the processor can wait for together.
const foreseenEffects = 16

// foresee warms the value that the last record changed, for the records that follow. It returns the number of bytes
// after which it is worth calling again.
func (a *Applier) foresee(records []byte) (covered int) {
	last := a.effects[0]
	v, can := a.tx.Held(last.key).(Foreseer)
	if !can {
		return len(records)
	}
	if a.foreseer != v {
		a.foreseer, a.foreseeOps = v, v.NewForesee()
	}
	var r codec.Reader
	r.Reset(records)
	a.ahead = a.ahead[:0]
	for n := 0; n < foreseenEffects && r.Len() > 0; n++ {
		e := effect{TypeID(r.Byte() &^ moreFollows), r.Uint(), r.Bytes(), r.Bytes()}
		if e.typeID == last.typeID && bytes.Equal(e.key, last.key) {
			a.ahead = append(a.ahead, e.ops)
		}
	}
	a.foreseeOps(a.ahead)
	return len(records) - r.Len()
}
