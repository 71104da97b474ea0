package engine

import "math/rand/v2"

// An Eviction says which key goes when memory is short.
type Eviction struct {
	// Volatile spares keys without a deadline.
	Volatile bool
	Order    EvictionOrder
	// Samples is how many keys are compared.
	Samples int
}

// An EvictionOrder picks among the sampled keys.
type EvictionOrder uint8

// The orders. SoonestDeadline needs Volatile.
const (
	AnyKey EvictionOrder = iota
	LeastRecentlyUsed
	SoonestDeadline
)

// Meter starts or stops the running total of Bytes. Every writer shares that counter, so it is kept only on request.
func (tx *Tx) Meter(on bool) error {
	if err := tx.NeedAll(Exclusive); err != nil {
		return err
	}
	tx.ks.metered = on
	tx.ks.remeter()
	return nil
}

// Bytes is the sum of the sizes of all keys, or 0 without Meter.
func (ks *Keyspace) Bytes() int64 { return ks.bytes.Load() }

// remeter needs every stripe held exclusively.
func (ks *Keyspace) remeter() {
	var total int64
	for i := 0; i < stripeCount && ks.metered; i++ {
		for _, sh := range ks.stripes[i].shards {
			if sh != nil {
				total += sh.bytes.Load()
			}
		}
	}
	ks.bytes.Store(total)
}

// A victim is a sampled key. The one of lowest rank goes.
type victim struct {
	dbKey
	stripe int
	rank   int64
}

// Evict removes one key, as a logged deletion, and returns its size. It reports false if no key may go. tx holds
// nothing, before and after.
func (tx *Tx) Evict(policy Eviction) (size int64, evicted bool) {
	defer tx.Release()
	for {
		v, found := tx.sampleVictim(policy)
		if !found {
			return 0, false
		}
		tx.wanted = append(tx.wanted, claimOn(v.stripe, Exclusive))
		tx.Lock()
		if tx.ks.replica.Load() {
			return 0, false
		}
		tx.DB = v.db
		fx, _ := tx.open(v.key, Exclusive) // the stripe is held
		if e := fx.entry; e != nil && !tx.Dormant(e.Key()) && (e.deadline != 0 || !policy.Volatile) {
			size, evicted = e.Size(), fx.remove(opDelete)
			fx.Notify(classEvicted, "evicted")
		}
		if tx.Commit(); evicted {
			return size, true
		}
		tx.Unlock() // the key changed after it was sampled
	}
}

// sampleVictim takes one key from each shard, in a random order of stripes, until it has enough.
func (tx *Tx) sampleVictim(policy Eviction) (best victim, found bool) {
	random, now, wanted := tx.Rand(), tx.ks.clock(), policy.Samples
	if policy.Order == AnyKey {
		wanted = 1
	}
	first, stride := random.IntN(stripeCount), random.IntN(stripeCount)|1 // an odd stride meets every stripe
	for i := 0; i < stripeCount && wanted > 0; i++ {
		index := (first + i*stride) % stripeCount
		s := &tx.ks.stripes[index]
		s.mu.RLock()
		for db, sh := range s.shards {
			e := policy.sample(sh, random)
			if e == nil || tx.Dormant(e.Key()) {
				continue
			}
			if rank := policy.rank(e, now, random); !found || rank < best.rank {
				best, found = victim{dbKey{db, e.Key()}, index, rank}, true
			}
			wanted--
		}
		s.mu.RUnlock()
	}
	return best, found
}

func (policy Eviction) sample(sh *shard, random *rand.Rand) *Entry {
	switch {
	case sh == nil || sh.keys.Len() == 0 || policy.Volatile && sh.deadlines.Len() == 0:
		return nil
	case policy.Order == SoonestDeadline:
		return sh.deadlines.At(0).entry
	case policy.Volatile:
		return sh.deadlines.At(random.IntN(sh.deadlines.Len())).entry
	}
	return sh.keys.Random(random)
}

func (policy Eviction) rank(e *Entry, now int64, random *rand.Rand) int64 {
	switch policy.Order {
	case LeastRecentlyUsed:
		return -e.Idle(now)
	case SoonestDeadline:
		return e.deadline
	}
	return random.Int64()
}
