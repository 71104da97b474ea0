package fence

import (
	"cmp"

	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// A DwellTimer is a visit whose dwell event is yet to fire.
type DwellTimer struct {
	Visit
	Due int64
}

// Compare orders timers by time.
func (s DwellTimer) Compare(other DwellTimer) int {
	if s.Due != other.Due {
		return cmp.Compare(s.Due, other.Due)
	}
	return s.Visit.Compare(other.Visit)
}

// StartDwell starts a visit's timer, in place of any that it has.
func (s *Set) StartDwell(timer DwellTimer) {
	s.StopDwell(timer.Visit)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dueOf == nil {
		s.dueOf = map[Visit]int64{}
	}
	s.dueOf[timer.Visit] = timer.Due
	tree.Insert(&s.timers, timer)
	s.bytes.Add(timer.size())
}

// StopDwell stops a visit's timer, and returns when it was due.
func (s *Set) StopDwell(v Visit) (due int64, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	due, found = s.dueOf[v]
	if found {
		delete(s.dueOf, v)
		tree.Delete(&s.timers, DwellTimer{v, due})
		s.bytes.Add(-v.size())
	}
	return due, found
}

// FirstDwell returns the timer that is due first, unless there is none.
func (s *Set) FirstDwell() (timer DwellTimer, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return tree.Min(&s.timers)
}
