package engine

import (
	"bytes"

	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	// PrefetchGroup is how many lookups are best prefetched together, and the most keys that PrefetchKeys takes.
	PrefetchGroup = table.BatchSize
	// minColdShard is the size of a shard from which its database is unlikely to be in the processor's cache.
	minColdShard = 32
	// prefetchesPerCheck is how many calls of PrefetchKeys rely on one check of the database's size, which is itself a
	// wait for memory.
	prefetchesPerCheck = 64
)

// A Lookup is what a coming command or op will look for inside a value: an element, a position, or both for a move.
type Lookup struct {
	// Element is the name of a field or member, or nil.
	Element []byte
	// Position is a packed sphere.Point, if HasPosition.
	Position    uint64
	HasPosition bool
}

// A Prefetcher is a Value that can load into the processor's cache what some lookups will read. In a large value a
// lookup mostly waits for memory, several times in a row; prefetching a group of them overlaps those waits. It changes
// nothing, so a wrong guess costs only time.
type Prefetcher interface {
	// Prefetch is called with the key held, perhaps shared, and does not keep the lookups. A value whose lookups are
	// short does all the work and returns nil. Another returns the steps that are left. spare is nil, or steps that have
	// ended and whose memory may be reused.
	Prefetch(lookups []Lookup, spare PrefetchSteps) PrefetchSteps
}

// PrefetchSteps is the rest of a prefetch. Its methods need no lock, and the value may change or go between calls. Finish
// or Drop ends it.
type PrefetchSteps interface {
	// Step starts one round of loads. Other work should follow, so that they arrive meanwhile.
	Step()
	// Finish takes the steps that are left, just before the lookups are made.
	Finish()
	// Drop abandons them, so that the value can be collected.
	Drop()
}

// PrefetchElements implements Prefetcher for a value that keeps its elements in a table.
func PrefetchElements[E table.Element](t *table.Table[E], lookups []Lookup) PrefetchSteps {
	var batch table.Batch[E]
	for i := range lookups {
		if element := lookups[i].Element; element != nil {
			batch.AddKey(t, element)
		}
	}
	batch.Prefetch()
	return nil
}

// Held returns the value of a key that is held, expired or not, or nil. It does not count as an access and asks no
// Guard, so it is only for prefetching.
func (tx *Tx) Held(key []byte) Value {
	var p place
	sum := table.Sum(key)
	if !tx.holds(sum) || tx.locate(&p, raw.String(key), sum, Shared) != nil || p.entry == nil {
		return nil
	}
	return p.entry.value
}

// PrefetchKeys loads into the processor's cache what opening each key will read, if their database is large. It never
// waits, and skips a key whose stripe is busy.
func (tx *Tx) PrefetchKeys(keys [][]byte) {
	if tx.uncheckedPrefetches == 0 && len(keys) > 0 && tx.inLargeDatabase(keys[0]) {
		tx.uncheckedPrefetches = prefetchesPerCheck
	}
	if tx.uncheckedPrefetches == 0 {
		return
	}
	tx.uncheckedPrefetches--
	var sums [table.BatchSize]uint64
	tx.hashAll(keys, &sums)
	var claims [table.BatchSize]claim
	taken := 0
	for _, sum := range sums[:len(keys)] {
		if c := claimOn(tx.ks.stripeOf(sum), Shared); tx.ks.tryLock(c) {
			sums[taken], claims[taken], taken = sum, c, taken+1
		}
	}
	defer func() {
		for _, c := range claims[:taken] {
			tx.ks.unlock(c)
		}
	}()
	var batch table.Batch[*Entry]
	for i, c := range claims[:taken] {
		batch.Add(tx.ks.stripes[c.stripe()].keysOf(tx.DB), table.Fold(sums[i]))
	}
	batch.Prefetch()
}

func (tx *Tx) inLargeDatabase(key []byte) bool {
	stripe := tx.ks.stripeOf(table.Sum(key))
	if c := claimOn(stripe, Shared); tx.modeOf(stripe) == 0 {
		if !tx.ks.tryLock(c) {
			return false
		}
		defer tx.ks.unlock(c)
	}
	sh := tx.ks.stripes[stripe].shard(tx.DB)
	return sh != nil && sh.keys.Len() >= minColdShard
}

// hashAll hashes the keys, and prefetches their locks, which another core may have had last.
func (tx *Tx) hashAll(keys [][]byte, sums *[table.BatchSize]uint64) {
	for i, key := range keys {
		sums[i] = table.Sum(key)
		raw.PrefetchToWrite(&tx.ks.stripes[tx.ks.stripeOf(sums[i])])
	}
}

func (tx *Tx) prefetchHeld(batch *table.Batch[*Entry], sums []uint64) {
	for _, sum := range sums {
		batch.Add(tx.ks.stripes[tx.ks.stripeOf(sum)].keysOf(tx.DB), table.Fold(sum))
	}
	batch.Prefetch()
}

// keysOf is nil if the stripe has no shard for the database.
func (s *stripe) keysOf(db int) *table.Table[*Entry] {
	if sh := s.shard(db); sh != nil {
		return &sh.keys
	}
	return nil
}

// ReadEach gives visit what ReadLive returns for each key in turn, until visit fails. It prefetches the keys a group at
// a time. The Tx must have committed, because it locks the keys that it lacks in place of those that it holds.
func (tx *Tx) ReadEach(keys [][]byte, visit func(i int, v Value, err error) error) error {
	var sums [table.BatchSize]uint64
	var batch table.Batch[*Entry]
	for done := 0; done < len(keys); {
		some := keys[done:min(done+len(sums), len(keys))]
		tx.hashAll(some, &sums)
		held := sums[:tx.holdFirst(sums[:len(some)])]
		tx.prefetchHeld(&batch, held)
		for _, likely := range batch.Likely[:len(held)] {
			v, err := tx.readLikely(keys[done], likely)
			if err = visit(done, v, err); err != nil {
				return err
			}
			done++
		}
	}
	return nil
}

// readLikely is like ReadLive for a held key, and spares the lookup if e is its entry.
func (tx *Tx) readLikely(key []byte, e *Entry) (Value, error) {
	if e == nil || e.Key() != raw.String(key) || !tx.visible(e) {
		return tx.ReadLive(key)
	}
	if err := tx.permit(key, false); err != nil {
		return nil, err
	}
	return tx.hit(e), nil
}

// prefetch looks ahead in the records that follow, for ops on the value that the last record changed. It returns the
// number of bytes after which it is worth calling again.
func (a *Applier) prefetch(records []byte) (covered int) {
	last := a.effects[0]
	v := a.tx.Held(last.key)
	prefetcher, ok := v.(Prefetcher)
	if !ok || v.Type().LookupOf == nil {
		return len(records)
	}
	var r codec.Reader
	r.Reset(records)
	lookupOf, lookups := v.Type().LookupOf, a.lookups[:0]
	for n := 0; n < PrefetchGroup && r.Len() > 0; n++ {
		e := effect{TypeID(r.Byte() &^ moreFollows), r.Uint(), r.Bytes(), r.Bytes()}
		if e.typeID == last.typeID && bytes.Equal(e.key, last.key) {
			lookups = append(lookups, lookupOf(e.ops))
		}
	}
	if steps := prefetcher.Prefetch(lookups, a.spareSteps); steps != nil {
		steps.Finish()
		a.spareSteps = steps
	}
	clear(lookups)
	return len(records) - r.Len()
}
