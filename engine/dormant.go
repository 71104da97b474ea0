package engine

// A parked entry had a timer fall due while it was dormant.
type parked struct {
	shard *shard
	entry *Entry
}

// SetNotOwned marks the keys that are here although another node answers for them. Time does not change them, and
// listings leave them out. It returns once no command that began under the former rule still runs.
func (ks *Keyspace) SetNotOwned(dormant func(key string) bool) {
	ks.stopTheWorld(func() {
		ks.dormant = dormant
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

// NotOwned reports whether a key is. The Tx holds some key.
func (tx *Tx) NotOwned(key string) bool { return tx.ks.dormant != nil && tx.ks.dormant(key) }

func (tx *Tx) listed(e *Entry) bool { return tx.visible(e) && !tx.NotOwned(e.Key()) }

// park takes an entry's timers out of the way of those behind them.
func (s *stripe) park(sh *shard, e *Entry) {
	sh.deadlines.Delete(timer{e.deadline, e})
	sh.unscheduleAlarm(e)
	s.parked = append(s.parked, parked{sh, e})
}

// DeleteWhere removes the keys of database 0 that doomed accepts, a few at a time and as records of their own, for as
// long as proceed says so. Both are asked under the keys' lock.
func (ks *Keyspace) DeleteWhere(doomed func(key string) bool, proceed func() bool) (completed bool) {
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
				if doomed(e.Key()) {
					keys = append(keys, e.Key())
				}
			})
			for _, key := range keys {
				fx, _ := tx.open(key, Exclusive) // the stripe is held
				fx.remove(opDelete)
				tx.Commit()
			}
		}
	}
	return true
}
