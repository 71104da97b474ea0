package engine

import (
	"slices"
	"time"
)

// Waiting for one stripe while holding others would pass a slow command's delay on to their keys. So a Tx that needs
// several waits only briefly. Then it lets go of what it has, waits for the busy stripe alone, and starts again with
// that one in hand.
//
// Commands that are slow without pause, on two keys, would keep it going round for ever. Stripes that have turned it
// back twice are therefore taken first, in ascending order and without a limit. Those are the only waits that have
// none while something is held, which rules out deadlock.
const (
	// patience is how long a Tx waits for a stripe while it holds others.
	patience = time.Millisecond
	// spinLimit takes its place out of order, where the holder may well be waiting for this Tx.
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
		busy, turnedBack := tx.takeOthers(highest)
		if !turnedBack {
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
		tx.letGo()
		for _, highest = range twice {
			tx.take(highest)
		}
	}
}

// takeOthers takes the claims that are missing. If it is turned back, it ends with the busy one and no other.
func (tx *Tx) takeOthers(highest claim) (busy claim, turnedBack bool) {
	for _, c := range tx.held {
		switch {
		case tx.modeOf(c.stripe()) != 0:
		case tx.ks.tryLock(c), c < highest && tx.ks.spinFor(c):
			tx.toggle(c)
		case c < highest:
			tx.letGo()
			tx.take(c)
			return c, true
		case !tx.takePatiently(c):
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

// takePatiently waits for a claim, and reports whether the others are still held. A mutex has no timed wait, so it is
// the timer that lets them go.
func (tx *Tx) takePatiently(c claim) (kept bool) {
	released := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		tx.letGo()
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

// letGo releases those of the claims in tx.held that are taken.
func (tx *Tx) letGo() {
	for _, c := range tx.held {
		if tx.modeOf(c.stripe()) != 0 {
			tx.ks.unlock(c)
			tx.toggle(c)
		}
	}
}
