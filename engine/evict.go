package engine

import (
	"math/rand/v2"
	"slices"

	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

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

// Meter starts or stops keeping the running total that Bytes returns. Every writer updates that one counter, so it is
// kept only on request.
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

// remeter computes the total afresh. Every stripe is held exclusively.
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

// A sampling is the search for a key to evict. The one of lowest rank goes.
type sampling struct {
	Eviction
	tx     *Tx
	random *rand.Rand
	now    int64
	// Unless waits is set, the search skips the stripes that are busy, and lists them in busy.
	waits bool
	busy  []int

	sampled  int
	best     dbKey
	bestRank int64
}

// Evict removes one key, as a logged deletion, and returns its size. It reports false if no key may go. tx holds
// nothing, before and after. It waits for a key that is busy only if there is no other.
func (tx *Tx) Evict(policy Eviction) (size int64, evicted bool) {
	defer tx.Release()
	search := sampling{Eviction: policy, tx: tx, random: tx.Rand(), now: tx.ks.clock()}
	for {
		found := search.run()
		sum := table.SumString(search.best.key)
		switch {
		case !found && len(search.busy) == 0:
			return 0, false
		case !found:
			search.waits, search.busy = true, nil
			continue
		case search.waits:
			tx.want(sum, Exclusive)
			tx.Lock()
		case !tx.tryHold(sum, Exclusive):
			tx.Unlock()
			search.busy = append(search.busy, tx.ks.stripeOf(sum))
			continue
		}
		for tx.NeedLinks([]byte(search.best.key)) != nil {
			tx.Relock()
		}
		if tx.ks.replica.Load() {
			return 0, false
		}
		tx.DB, tx.now = search.best.db, 0
		fx, _ := tx.open(search.best.key, Exclusive) // the stripe is held
		if e := fx.entry; e != nil && !tx.NotOwned(e.Key()) && (e.deadline != 0 || !policy.Volatile) {
			size, evicted = e.Size(), fx.remove(opDelete)
			fx.Notify(classEvicted, "evicted")
		}
		tx.Commit()
		if evicted {
			return size, true
		}
		tx.Unlock() // the key changed after it was sampled
	}
}

// run samples stripes in a random order until it has enough keys, and reports whether it found any.
func (sm *sampling) run() bool {
	sm.sampled = 0
	wanted := sm.Samples
	if sm.Order == AnyKey {
		wanted = 1
	}
	first, stride := sm.random.IntN(homeCount), sm.random.IntN(homeCount)|1 // an odd stride meets every home
	for i := 0; i < homeCount && sm.sampled < wanted; i++ {
		home := (first + i*stride) % homeCount
		candidates, free := sm.sampleStripe(home)
		// An isolated key is no likelier to be sampled than when it was one of these.
		if free && sm.tx.ks.isolated[home].Load() != 0 &&
			(sm.Order == SoonestDeadline || sm.random.IntN(candidates+1) == 0) {
			sm.sampleStripe(partnerOf(home))
		}
	}
	return sm.sampled > 0
}

// sampleStripe takes one key from each shard, and returns how many there were to choose from.
func (sm *sampling) sampleStripe(index int) (candidates int, free bool) {
	ks, c := sm.tx.ks, claimOn(index, Shared)
	switch {
	case sm.waits:
		sm.tx.lock(c)
	case slices.Contains(sm.busy, index):
		return 0, false
	case !ks.tryLock(c):
		sm.busy = append(sm.busy, index)
		return 0, false
	}
	defer ks.unlock(c)
	for db, sh := range ks.stripes[index].shards {
		e := sm.sample(sh, sm.random)
		if e == nil || sm.tx.NotOwned(e.Key()) {
			continue
		}
		if rank := sm.rank(e, sm.now, sm.random); sm.sampled == 0 || rank < sm.bestRank {
			sm.best, sm.bestRank = dbKey{db, e.Key()}, rank
		}
		sm.sampled++
		if sm.Volatile {
			candidates += sh.deadlines.Len()
		} else {
			candidates += sh.keys.Len()
		}
	}
	return candidates, true
}

func (policy Eviction) sample(sh *shard, random *rand.Rand) *Entry {
	switch {
	case sh == nil || sh.keys.Len() == 0 || policy.Volatile && sh.deadlines.Len() == 0:
		return nil
	case policy.Order == SoonestDeadline:
		return tree.At(&sh.deadlines, 0).entry
	case policy.Volatile:
		return tree.At(&sh.deadlines, random.IntN(sh.deadlines.Len())).entry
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
