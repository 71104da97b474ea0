package engine

import (
	"cmp"
	"strings"

	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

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

// expect brings nextDue forward to a new timer. The caller holds the stripe exclusively, or shared with its sideMu.
func (s *stripe) expect(at int64) {
	if next := s.nextDue.Load(); next == 0 || at < next {
		s.nextDue.Store(at)
	}
}

func (s *stripe) setDeadline(sh *shard, e *Entry, at int64) {
	if e.deadline != 0 {
		tree.Delete(&sh.deadlines, timer{e.deadline, e})
	}
	e.deadline = at
	if at != 0 {
		tree.Insert(&sh.deadlines, timer{at, e})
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
	if alarm == nil {
		return
	}
	if due, filed := alarm.Due(), alarm.scheduled.Load(); due == 0 || filed != 0 && filed <= due {
		return
	}
	s.sideMu.Lock()
	defer s.sideMu.Unlock()
	s.fileAlarm(sh, e)
}

// fileAlarm files e under its alarm, if it has one. The caller holds sideMu.
func (s *stripe) fileAlarm(sh *shard, e *Entry) {
	timed, ok := e.value.(Timed)
	if !ok || timed.Alarm() == nil {
		return
	}
	sh.unscheduleAlarm(e)
	if due := timed.Alarm().Due(); due != 0 {
		timed.Alarm().scheduled.Store(due)
		tree.Insert(&sh.alarms, timer{due, e})
		s.expect(due)
	}
}

func (sh *shard) unscheduleAlarm(e *Entry) {
	if timed, ok := e.value.(Timed); ok && timed.Alarm() != nil {
		if filed := timed.Alarm().scheduled.Swap(0); filed != 0 {
			tree.Delete(&sh.alarms, timer{filed, e})
		}
	}
}

// unschedule drops the timers of an entry that is going.
func (s *stripe) unschedule(sh *shard, e *Entry) {
	s.setDeadline(sh, e, 0)
	sh.unscheduleAlarm(e)
}
