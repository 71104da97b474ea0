package engine

// A script that never ends keeps its keys for ever, and nobody can be called back from the wait for a mutex. So such a Tx
// reserves its stripes: it marks them and unlocks them, and goes on using their keys. Whoever then gets one of the
// mutexes finds the mark, unlocks at once, and either gives up or waits for the reservation to end.

// A reservation is the stripes that a Tx has reserved, and the channel that marks them. It is closed when they are free.
type reservation struct {
	claims []claim
	over   chan struct{}
}

// Reserve turns away those who wait for the held stripes, if they would rather give up. The stripes are all exclusive. It
// may be called again after Extend. Reclaim must come before any of them is released.
func (tx *Tx) Reserve() {
	if tx.reservation == nil {
		tx.reservation = &reservation{over: make(chan struct{})}
	}
	r := tx.reservation
	for _, c := range tx.held[len(r.claims):] {
		tx.ks.stripes[c.stripe()].reserved = r.over
		tx.ks.unlock(c)
		r.claims = append(r.claims, c)
	}
}

// Reclaim undoes Reserve, if that was called. Nobody keeps the mutex of a reserved stripe, so it cannot deadlock.
func (tx *Tx) Reclaim() {
	r := tx.reservation
	if r == nil {
		return
	}
	for _, c := range r.claims {
		s := &tx.ks.stripes[c.stripe()]
		s.mu.Lock()
		s.reserved = nil
	}
	tx.reservation = nil
	close(r.over)
}

// LockOrGiveUp is like Lock, but does not wait for a reservation to end. If it meets one, the Tx is left holding nothing.
func (tx *Tx) LockOrGiveUp() (locked bool) {
	tx.mayGiveUp = true
	tx.Lock()
	locked, tx.mayGiveUp, tx.gaveUp = !tx.gaveUp, false, false
	if !locked {
		tx.Unlock()
	}
	return locked
}

// RelockOrGiveUp is the same for Relock.
func (tx *Tx) RelockOrGiveUp() (locked bool) {
	tx.wantMore()
	return tx.LockOrGiveUp()
}
