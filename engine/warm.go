package engine

import (
	"bytes"

	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	// MaxWarmed is the most keys that Warm takes.
	MaxWarmed = table.BatchSize
	// minColdShard is the size of a shard from which its database is unlikely to be in the processor's cache.
	minColdShard = 32
	// trustedWarms is how many calls of Warm go by one look at a shard, which is itself a wait for memory.
	trustedWarms = 64
)

// A Warmer is a Value that can load what lookups of some elements will read, faster than they would one by one.
type Warmer interface {
	Warm(names [][]byte)
}

// Held returns the value of a key that is held, expired or not, or nil. It is no access, and is for warming only.
func (tx *Tx) Held(key []byte) Value {
	var p place
	sum := table.Sum(key)
	if !tx.holds(sum) || tx.locate(&p, raw.String(key), sum, Shared) != nil || p.entry == nil {
		return nil
	}
	return p.entry.value
}

// Warm loads what opening each key will read, if their database is large. It never waits, and skips
// a key whose stripe is busy.
func (tx *Tx) Warm(keys [][]byte) {
	if tx.surelyCold == 0 && len(keys) > 0 && tx.amongMany(keys[0]) {
		tx.surelyCold = trustedWarms
	}
	if tx.surelyCold == 0 {
		return
	}
	tx.surelyCold--
	var sums [table.BatchSize]uint64
	tx.hashAll(keys, &sums)
	var stripes [table.BatchSize]*stripe
	taken := 0
	for _, sum := range sums[:len(keys)] {
		if s := &tx.ks.stripes[tx.ks.stripeOf(sum)]; s.mu.TryRLock() {
			sums[taken], stripes[taken], taken = sum, s, taken+1
		}
	}
	var batch table.Batch[*Entry]
	for i, s := range stripes[:taken] {
		batch.Add(s.keysOf(tx.DB), table.Fold(sums[i]))
	}
	batch.Warm()
	for _, s := range stripes[:taken] {
		s.mu.RUnlock()
	}
}

func (tx *Tx) amongMany(key []byte) bool {
	stripe := tx.ks.stripeOf(table.Sum(key))
	s := &tx.ks.stripes[stripe]
	if tx.modeOf(stripe) == 0 {
		if !s.mu.TryRLock() {
			return false
		}
		defer s.mu.RUnlock()
	}
	sh := s.shard(tx.DB)
	return sh != nil && sh.keys.Len() >= minColdShard
}

// hashAll also asks for the keys' locks, which another core may have had last.
func (tx *Tx) hashAll(keys [][]byte, sums *[table.BatchSize]uint64) {
	for i, key := range keys {
		sums[i] = table.Sum(key)
		raw.PrefetchToWrite(&tx.ks.stripes[tx.ks.stripeOf(sums[i])])
	}
}

func (tx *Tx) warmHeld(batch *table.Batch[*Entry], sums []uint64) {
	for _, sum := range sums {
		batch.Add(tx.ks.stripes[tx.ks.stripeOf(sum)].keysOf(tx.DB), table.Fold(sum))
	}
	batch.Warm()
}

// keysOf is nil if the stripe has no shard for the database.
func (s *stripe) keysOf(db int) *table.Table[*Entry] {
	if sh := s.shard(db); sh != nil {
		return &sh.keys
	}
	return nil
}

// ReadEach gives visit what ReadLive returns for each key in turn, until visit fails. The Tx has committed: keys that
// it does not hold are taken, a few at a time, in place of those that it does.
func (tx *Tx) ReadEach(keys [][]byte, visit func(i int, v Value, err error) error) error {
	var sums [table.BatchSize]uint64
	var batch table.Batch[*Entry]
	for done := 0; done < len(keys); {
		some := keys[done:min(done+len(sums), len(keys))]
		tx.hashAll(some, &sums)
		held := sums[:tx.holdFirst(sums[:len(some)])]
		tx.warmHeld(&batch, held)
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

// readLikely is ReadLive for a held key, and spares the lookup if e is its entry.
func (tx *Tx) readLikely(key []byte, e *Entry) (Value, error) {
	if e == nil || e.Key() != raw.String(key) || !tx.visible(e) {
		return tx.ReadLive(key)
	}
	if err := tx.permit(key, false); err != nil {
		return nil, err
	}
	return tx.hit(e), nil
}

// A Foreseer is a Value that can load what some of its ops will read, faster than they would one by one.
type Foreseer interface {
	// NewForesee returns a function that takes the ops of coming effects, and keeps its buffers from call to call.
	NewForesee() func(effects [][]byte)
}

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
	for n := 0; n < table.BatchSize && r.Len() > 0; n++ {
		e := effect{TypeID(r.Byte() &^ moreFollows), r.Uint(), r.Bytes(), r.Bytes()}
		if e.typeID == last.typeID && bytes.Equal(e.key, last.key) {
			a.ahead = append(a.ahead, e.ops)
		}
	}
	a.foreseeOps(a.ahead)
	return len(records) - r.Len()
}
