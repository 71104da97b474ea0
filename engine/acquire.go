package engine

import (
	"slices"
	"time"
)

// Waiting for one stripe while holding others would pass a slow command's delay on to their keys. So a Tx that needs
// several waits only briefly. Then it backs off: it releases what it has, waits for the busy stripe alone, and starts
// again holding that one.
//
// Two keys that are both always busy could make it back off for ever. Stripes that have made it back off twice are
// therefore taken first, in ascending order and without a time limit. No other wait is unlimited while something is
// held, which rules out deadlock.
const (
	// maxLockWait is how long a Tx waits for a stripe while it holds others.
	maxLockWait = time.Millisecond
	// spinLimit is how long it tries for a stripe below one that it holds. That stripe's holder may well be waiting for
	// this Tx.
	spinLimit = 50 * time.Microsecond
)

func (ks *Keyspace) lock(c claim) {
	if mu := &ks.stripes[c.stripe()].mu; c.mode() == Shared {
		mu.RLock()
	} else {
		mu.Lock()
	}
}

func (ks *Keyspace) tryLock(c claim) bool {
	mu := &ks.stripes[c.stripe()].mu
	if c.mode() == Shared {
		return mu.TryRLock()
	}
	return mu.TryLock()
}

func (ks *Keyspace) unlock(c claim) {
	if mu := &ks.stripes[c.stripe()].mu; c.mode() == Shared {
		mu.RUnlock()
	} else {
		mu.Unlock()
	}
}

// take waits for a claim for as long as it takes.
func (tx *Tx) take(c claim) {
	tx.ks.lock(c)
	tx.toggle(c)
}

// acquire takes the claims in tx.held, which ascend, and none of which is taken yet.
func (tx *Tx) acquire() {
	if len(tx.held) == 0 {
		return
	}
	tx.take(tx.held[0])
	if len(tx.held) > 1 {
		tx.acquireRest()
	}
}

func (tx *Tx) acquireRest() {
	var once, twice []claim
	for highest := tx.held[0]; ; {
		busy, backedOff := tx.takeOthers(highest)
		if !backedOff {
			return
		}
		if slices.Contains(once, busy) {
			twice = append(twice, busy)
			slices.Sort(twice)
		}
		once, highest = append(once, busy), busy
		if len(twice) == 0 || len(twice) == 1 && twice[0] == busy {
			continue
		}
		tx.releaseTaken()
		for _, highest = range twice {
			tx.take(highest)
		}
	}
}

// takeOthers takes the claims that are missing. If it backs off, it ends up holding the busy one and no other.
func (tx *Tx) takeOthers(highest claim) (busy claim, backedOff bool) {
	for _, c := range tx.held {
		switch {
		case tx.modeOf(c.stripe()) != 0:
		case tx.ks.tryLock(c), c < highest && tx.ks.spinFor(c):
			tx.toggle(c)
		case c < highest:
			tx.releaseTaken()
			tx.take(c)
			return c, true
		case !tx.takeWithTimeout(c):
			return c, true
		}
	}
	return 0, false
}

func (ks *Keyspace) spinFor(c claim) bool {
	for start := time.Now(); time.Since(start) < spinLimit; {
		if ks.tryLock(c) {
			return true
		}
	}
	return false
}

// takeWithTimeout waits for a claim, and reports whether the others are still held. A mutex has no timed wait, so a
// timer releases the others after maxLockWait while this goroutine goes on waiting.
func (tx *Tx) takeWithTimeout(c claim) (kept bool) {
	released := make(chan struct{})
	timer := time.AfterFunc(maxLockWait, func() {
		tx.releaseTaken()
		close(released)
	})
	tx.ks.lock(c)
	kept = timer.Stop()
	if !kept {
		<-released
	}
	tx.toggle(c)
	return kept
}

// releaseTaken releases those of the claims in tx.held that are taken.
func (tx *Tx) releaseTaken() {
	for _, c := range tx.held {
		if tx.modeOf(c.stripe()) != 0 {
			tx.ks.unlock(c)
			tx.toggle(c)
		}
	}
}
