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
//
// The one exception is Extend, for a script that has changed something and so cannot back off. Only one Tx at a time uses
// it, and while that one waits, the waits in ascending order give way too.
const (
	// maxLockWait is how long a Tx waits for a stripe while it holds others.
	maxLockWait = time.Millisecond
	// spinLimit is how long it tries for a stripe below one that it holds. That stripe's holder may well be waiting for
	// this Tx.
	spinLimit = 50 * time.Microsecond
)

// lock waits for a claim, and reports whether it has it. It fails only if the Tx gives up: see reserve.go.
func (tx *Tx) lock(c claim) bool {
	for s := &tx.ks.stripes[c.stripe()]; !tx.gaveUp; {
		if c.mode() == Shared {
			s.mu.RLock()
		} else {
			s.mu.Lock()
		}
		over := s.reserved
		if over == nil {
			return true
		}
		tx.ks.unlock(c)
		tx.gaveUp = tx.mayGiveUp
		if !tx.gaveUp {
			<-over
		}
	}
	return false
}

func (ks *Keyspace) tryLock(c claim) bool {
	s := &ks.stripes[c.stripe()]
	if c.mode() == Shared && !s.mu.TryRLock() || c.mode() == Exclusive && !s.mu.TryLock() {
		return false
	}
	if s.reserved != nil {
		ks.unlock(c)
		return false
	}
	return true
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
	if tx.lock(c) {
		tx.toggle(c)
	}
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
		if !backedOff || tx.gaveUp {
			return
		}
		// One that is in twice can be busy again, if the waits in order gave way to Extend.
		if slices.Contains(once, busy) && !slices.Contains(twice, busy) {
			twice = append(twice, busy)
			slices.Sort(twice)
		}
		once, highest = append(once, busy), busy
		if len(twice) == 0 || len(twice) == 1 && twice[0] == busy {
			continue
		}
		tx.releaseTaken()
		for _, highest = range twice {
			if !tx.takeInOrder(highest) {
				break
			}
		}
	}
}

// takeOthers takes the claims that are missing. If it backs off, it ends up holding the busy one and no other.
func (tx *Tx) takeOthers(highest claim) (busy claim, backedOff bool) {
	for _, c := range tx.held {
		switch {
		case tx.modeOf(c.stripe()) != 0, tx.gaveUp:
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
	locked := tx.lock(c)
	kept = timer.Stop()
	if !kept {
		<-released
	}
	if locked {
		tx.toggle(c)
	}
	return kept
}

// takeInOrder is like takeWithTimeout, but releases the others only if Extend is waiting, perhaps for one of them.
func (tx *Tx) takeInOrder(c claim) (kept bool) {
	taken, verdict := make(chan struct{}), make(chan bool, 1)
	go func() {
		ticker := time.NewTicker(maxLockWait)
		defer ticker.Stop()
		for {
			select {
			case <-taken:
				verdict <- true
				return
			case <-ticker.C:
				if tx.ks.extending.Load() {
					tx.releaseTaken()
					verdict <- false
					return
				}
			}
		}
	}()
	locked := tx.lock(c)
	close(taken)
	kept = <-verdict
	if locked {
		tx.toggle(c)
	}
	return kept
}

// Extend takes the wanted locks exclusively, and keeps those that are held, which are all exclusive. Unlike Relock it may
// follow changes. The caller sees to it that no other Tx of the keyspace extends before this one has made its last call,
// and that a Tx which waits for that turn holds nothing.
func (tx *Tx) Extend() {
	if tx.wantedAll != 0 {
		tx.wantEveryStripe()
	}
	for _, c := range tx.wanted {
		if tx.modeOf(c.stripe()) != 0 {
			continue
		}
		c = claimOn(c.stripe(), Exclusive)
		if !tx.ks.tryLock(c) {
			tx.ks.extending.Store(true)
			tx.lock(c)
			tx.ks.extending.Store(false)
		}
		tx.toggle(c)
		tx.held = append(tx.held, c)
	}
	tx.wanted = tx.wanted[:0]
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
