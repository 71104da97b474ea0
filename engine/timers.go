package engine

import (
	"cmp"
	"errors"
	"strings"
	"sync"
	"time"
)

// sweepBatch bounds the keys handled under one acquisition of a stripe.
const sweepBatch = 64

// A timer files an entry under a time: its deadline, or its value's alarm.
type timer struct {
	at    int64
	entry *Entry
}

func (t timer) Compare(other timer) int {
	if t.at != other.at {
		return cmp.Compare(t.at, other.at)
	}
	return strings.Compare(t.entry.Key(), other.entry.Key())
}

// expect notes a timer. The caller holds the stripe exclusively, or shared and its side lock.
func (s *stripe) expect(at int64) {
	if next := s.nextDue.Load(); next == 0 || at < next {
		s.nextDue.Store(at)
	}
}

func (s *stripe) setDeadline(sh *shard, e *Entry, at int64) {
	if e.deadline != 0 {
		sh.deadlines.Delete(timer{e.deadline, e})
	}
	e.deadline = at
	if at != 0 {
		sh.deadlines.Insert(timer{at, e})
		s.expect(at)
	}
}

// scheduleAlarm files e under its alarm, unless it is already filed earlier.
func (s *stripe) scheduleAlarm(sh *shard, e *Entry) {
	timed, ok := e.value.(Timed)
	if !ok {
		return
	}
	alarm := timed.Alarm()
	if due, filed := alarm.Due(), alarm.scheduled.Load(); due == 0 || filed != 0 && filed <= due {
		return
	}
	s.side.Lock()
	defer s.side.Unlock()
	s.fileAlarm(sh, e)
}

// fileAlarm files e under its alarm, if it has one. The caller has the side lock.
func (s *stripe) fileAlarm(sh *shard, e *Entry) {
	timed, ok := e.value.(Timed)
	if !ok {
		return
	}
	sh.unscheduleAlarm(e)
	if due := timed.Alarm().Due(); due != 0 {
		timed.Alarm().scheduled.Store(due)
		sh.alarms.Insert(timer{due, e})
		s.expect(due)
	}
}

func (sh *shard) unscheduleAlarm(e *Entry) {
	if timed, ok := e.value.(Timed); ok {
		if filed := timed.Alarm().scheduled.Swap(0); filed != 0 {
			sh.alarms.Delete(timer{filed, e})
		}
	}
}

// unschedule drops the timers of an entry that is going.
func (s *stripe) unschedule(sh *shard, e *Entry) {
	s.setDeadline(sh, e, 0)
	sh.unscheduleAlarm(e)
}

// Sweep reclaims expired keys and ticks the values whose alarm is due, for about the budget of real time, or until
// nothing is due if the budget is 0. It reports whether more may be due. A server calls it several times a second.
// On a replica it changes no data, and only tends the values that are a Maintainer.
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
	now, start := ks.readClock(), time.Now()
	if ks.replica.Load() {
		return ks.tend(now, budget)
	}
	var tx *Tx
	index := int(ks.sweepFrom.Load())
	for idle := 0; idle < stripeCount && !ks.replica.Load(); index = (index + 1) % stripeCount {
		s := &ks.stripes[index]
		if due := s.nextDue.Load(); due == 0 || due > now {
			idle++
			continue
		}
		if budget > 0 && time.Since(start) > budget {
			ks.sweepFrom.Store(uint32(index))
			return true
		}
		if !s.sweeping.CompareAndSwap(false, true) {
			idle++
			continue
		}
		if tx == nil {
			tx = ks.NewTx()
		}
		idle = 0
		now = min(now, tx.sweep(index))
		s.sweeping.Store(false)
	}
	return false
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
		if t, ok := sh.deadlines.Min(); ok && (first.at == 0 || t.at < first.at-1) {
			db, first, isAlarm = i, timer{max(t.at, t.at+1), t.entry}, false
		}
		if t, ok := sh.alarms.Min(); ok && (first.at == 0 || t.at < first.at) {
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
