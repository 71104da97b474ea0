package engine

import (
	"errors"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// sweepBatch bounds the keys handled under one acquisition of a stripe.
const sweepBatch = 64

// Sweep reclaims expired keys and ticks the values whose alarm is due, for about the budget of real time, or until
// nothing is due if the budget is 0. It reports whether more may be due. A server calls it several times a second.
// On a replica it changes no data, and only calls Maintain on the values that have it.
//
// A call waits for a stripe that a slow command holds. Calls with a budget may overlap, and a later one passes that
// stripe by, so the other keys need not wait.
func (ks *Keyspace) Sweep(budget time.Duration) (more bool) {
	var turn sync.Locker = &ks.sweepTurn
	if budget > 0 {
		turn = ks.sweepTurn.RLocker()
	}
	turn.Lock()
	defer turn.Unlock()
	hold := ks.timeHolds.earliest.Load()
	now, start := heldBack(ks.readClock(), hold), time.Now()
	replica := ks.replica.Load()
	overBudget := func() bool { return budget > 0 && time.Since(start) > budget }
	var tx *Tx
	index := int(ks.sweepFrom.Load())
	for idle := 0; idle < stripeCount && ks.replica.Load() == replica; index = (index + 1) % stripeCount {
		s := &ks.stripes[index]
		if due := s.nextDue.Load(); due == 0 || due > now {
			idle++
			continue
		}
		if overBudget() {
			ks.sweepFrom.Store(uint32(index))
			return true
		}
		if !s.sweeping.CompareAndSwap(false, true) {
			idle++
			continue
		}
		if tx == nil {
			tx = ks.NewTx()
			tx.heldAt = hold
		}
		if replica {
			// What is due stays due until the primary removes it, so each stripe gets one visit.
			unfinished := tx.maintain(index)
			for unfinished && !overBudget() {
				unfinished = tx.maintain(index)
			}
			idle, more = idle+1, more || unfinished
		} else {
			idle, now = 0, min(now, tx.sweep(index))
		}
		s.sweeping.Store(false)
	}
	return more
}

// sweep handles a batch of one stripe's due timers, and returns the time by which it judged them.
func (tx *Tx) sweep(index int) (now int64) {
	tx.lockStripes(claimOn(index, Exclusive))
	defer tx.Release()
	s := &tx.ks.stripes[index]
	for range sweepBatch {
		db, first, isAlarm := s.firstTimer()
		s.nextDue.Store(first.at)
		if first.at == 0 || first.at > tx.Now() || tx.ks.replica.Load() {
			break
		}
		if tx.NotOwned(first.entry.Key()) {
			s.park(s.shards[db], first.entry)
			continue
		}
		tx.DB = db
		fx, _ := tx.open(first.entry.Key(), Exclusive) // the stripe is held
		if !isAlarm || tx.pastDeadline(fx.entry) {
			if fx.NeedLinks() != nil {
				tx.Relock()
				continue
			}
			fx.expire()
			tx.Commit()
			continue
		}
		if errors.Is(fx.tick(), ErrRelock) {
			tx.Relock()
			continue
		}
		tx.Commit()
		if _, next, _ := s.firstTimer(); next.entry == first.entry {
			s.nextDue.Store(next.at)
			break // a tick is a batch of its own
		}
	}
	return tx.Now()
}

// firstTimer returns the timer that is due first, with the time from which it is due.
func (s *stripe) firstTimer() (db int, first timer, isAlarm bool) {
	for i, sh := range s.shards {
		if sh == nil {
			continue
		}
		if t, ok := tree.Min(&sh.deadlines); ok && (first.at == 0 || t.at < first.at-1) {
			db, first, isAlarm = i, timer{max(t.at, t.at+1), t.entry}, false
		}
		if t, ok := tree.Min(&sh.alarms); ok && (first.at == 0 || t.at < first.at) {
			db, first, isAlarm = i, t, true
		}
	}
	return db, first, isAlarm
}

func (fx *Effects) tick() error {
	e := fx.entry
	timed := e.value.(Timed)
	var err error
	if due := timed.Alarm().Due(); due != 0 && due <= fx.tx.Now() {
		err = timed.Tick(fx.tx, fx)
	}
	if e.value != nil {
		fx.shard.unscheduleAlarm(e)
		fx.tx.ks.stripes[fx.stripe].scheduleAlarm(fx.shard, e)
	}
	return err
}

// maintain is a replica's counterpart of sweep. It calls Maintain on a batch of the stripe's values whose alarm is due,
// and reports whether any has more to do.
func (tx *Tx) maintain(index int) (more bool) {
	tx.lockStripes(claimOn(index, Exclusive))
	defer tx.Release()
	s := &tx.ks.stripes[index]
	for db, sh := range s.shards {
		if sh == nil {
			continue
		}
		var due []*Entry
		for t := range tree.Ascend(&sh.alarms, 0) {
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
