package engine

import "github.com/ninegrid/ninegrid/engine/internal/tree"

// A parked entry had a timer fall due while its key was not owned. SetNotOwned schedules the timer again.
type parked struct {
	shard *shard
	entry *Entry
}

// SetNotOwned sets the test for keys that are stored here although another node answers for them, as during a slot
// move. Such keys neither expire nor tick, and listings leave them out. It returns once no command that began under the
// former test still runs.
func (ks *Keyspace) SetNotOwned(notOwned func(key string) bool) {
	ks.stopTheWorld(func() {
		ks.notOwned = notOwned
		for i := range ks.stripes {
			s := &ks.stripes[i]
			for _, p := range s.parked {
				if p.entry.value != nil {
					s.setDeadline(p.shard, p.entry, p.entry.deadline)
					s.scheduleAlarm(p.shard, p.entry)
				}
			}
			s.parked = nil
		}
	})
}

// NotOwned applies the test that SetNotOwned gave. The Tx must hold some key, which keeps the test from changing.
func (tx *Tx) NotOwned(key string) bool { return tx.ks.notOwned != nil && tx.ks.notOwned(key) }

func (tx *Tx) listed(e *Entry) bool { return tx.visible(e) && !tx.NotOwned(e.Key()) }

// park removes an entry's timers, so that the sweep can reach the timers behind them.
func (s *stripe) park(sh *shard, e *Entry) {
	tree.Delete(&sh.deadlines, timer{e.deadline, e})
	sh.unscheduleAlarm(e)
	s.parked = append(s.parked, parked{sh, e})
}

// DeleteWhere removes the keys of database 0 that matches accepts, a few at a time and each as a record of its own, for
// as long as proceed returns true. Both functions are called under the keys' lock.
func (ks *Keyspace) DeleteWhere(matches func(key string) bool, proceed func() bool) (completed bool) {
	tx := ks.NewTx()
	defer tx.Release()
	var keys []string
	for home := range homeCount {
		for cursor, more := uint32(0), true; more; more = cursor != 0 {
			tx.Release()
			tx.lockPair(home, Exclusive)
			if !proceed() {
				return false
			}
			keys = keys[:0]
			cursor = ks.scanPair(home, 0, cursor, sweepBatch, func(e *Entry) {
				if matches(e.Key()) {
					keys = append(keys, e.Key())
				}
			})
			for _, key := range keys {
				fx, _ := tx.open(key, Exclusive) // the stripe is held
				fx.removeQuietly(opDelete)
				tx.Commit()
			}
		}
	}
	return true
}
