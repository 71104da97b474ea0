package engine

import "time"

// A Maintainer is a Timed value whose Tick also does work that changes none of its data, such as freeing memory. A replica
// never ticks, so it calls Maintain instead.
type Maintainer interface {
	// Maintain does a bounded share of that work, with the key held exclusively, and reports whether there is more. It may
	// put the alarm off, but not past a change that is due.
	Maintain(now int64) (more bool)
}

// tend is a replica's Sweep.
func (ks *Keyspace) tend(now int64, budget time.Duration) (more bool) {
	start := time.Now()
	var tx *Tx
	for index := range ks.stripes {
		s := &ks.stripes[index]
		if due := s.nextDue.Load(); due == 0 || due > now || !s.sweeping.CompareAndSwap(false, true) {
			continue
		}
		if tx == nil {
			tx = ks.NewTx()
		}
		for again := true; again; {
			again = tx.tend(index)
			if again && budget > 0 && time.Since(start) > budget {
				again, more = false, true
			}
		}
		s.sweeping.Store(false)
	}
	return more
}

func (tx *Tx) tend(index int) (more bool) {
	tx.lockStripes(claimOn(index, Exclusive))
	defer tx.Release()
	s := &tx.ks.stripes[index]
	for db, sh := range s.shards {
		if sh == nil {
			continue
		}
		var due []*Entry
		for t := range sh.alarms.Ascend(0) {
			if t.at > tx.Now() || len(due) == sweepBatch {
				break
			}
			if _, ok := t.entry.value.(Maintainer); ok {
				due = append(due, t.entry)
			}
		}
		tx.DB = db
		for _, e := range due {
			fx, _ := tx.open(e.Key(), Exclusive) // the stripe is held
			more = e.value.(Maintainer).Maintain(tx.Now()) || more
			fx.Resized()
			sh.unscheduleAlarm(e)
			s.scheduleAlarm(sh, e)
			tx.Commit()
		}
	}
	_, first, _ := s.firstTimer()
	s.nextDue.Store(first.at)
	return more
}
