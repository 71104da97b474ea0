package members

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
)

const (
	// tickWork is about how many records one Reap reads.
	tickWork = 512
	// After a pass, a striped store pauses a millisecond for this many records that the pass read and kept. Where
	// members expire all the time, every pass reads most of them, so the pause bounds the share of a core that sweeping
	// takes.
	recordsPerPause = 2000
)

// A sweep is the state of Reap's passes over the pieces.
type sweep struct {
	swept      uint64 // the cursor of this pass
	pauseUntil int64  // the next pass starts no earlier
}

// updateDeadlines accounts for a member whose handle changes. Either may be 0, and times may be none if they are the
// same.
func (s *Store) updateDeadlines(p *piece, old, h Handle, times deadlines) {
	switch {
	case h.Timed() && !old.Timed():
		s.timed.Add(1)
	case old.Timed() && !h.Timed():
		s.timed.Add(-1)
	}
	if h != 0 && times.earliest != never {
		p.expect(times)
		p.dueFirst.add(h, times.earliest)
		s.earliest.Advance(times.earliest + 1)
		s.alarm.Advance(times.earliest + 1)
	}
}

// Alarm implements engine.Timed.
func (s *Store) Alarm() *engine.Alarm { return &s.alarm }

// MayHaveExpired is false if every member is surely live, and every lease too.
func (s *Store) MayHaveExpired(clock Clock) bool {
	due := s.earliest.Due()
	return due != 0 && due <= clock.Now()
}

// VisitExpired visits the members that await the sweep. It gives up rather than read more than limit records.
// Every stripe is held.
func (s *Store) VisitExpired(clock Clock, limit int, visit func(h Handle, pos uint64)) (complete bool) {
	if !s.MayHaveExpired(clock) {
		return true
	}
	now := clock.Now()
	for i := 0; i < len(s.stripes) && limit >= 0; i++ {
		for p := range s.stripes[i].pieces {
			limit -= p.dueWork(now)
			if limit < 0 {
				break
			}
			s.visitDue(p, now, func(member *slot) bool {
				if s.Expired(member.handle, Instant(now)) {
					visit(member.handle&^markBit, member.pos)
				}
				return false
			})
		}
	}
	return limit >= 0
}

// Len is the number of members that have not expired.
func (s *Store) Len(clock Clock) int {
	live, _ := s.LenWithin(clock, math.MaxInt)
	return live
}

// LenWithin is like Len, but gives up as VisitExpired does.
func (s *Store) LenWithin(clock Clock, limit int) (live int, ok bool) {
	if !s.MayHaveExpired(clock) {
		return s.Count(), true
	}
	s.LockStripes(s.AllStripes())
	defer s.UnlockStripes(s.AllStripes())
	live = s.Count()
	ok = s.VisitExpired(clock, limit, func(Handle, uint64) { live-- })
	return live, ok
}

// Lapsed implements engine.Timed. It looks first in the stripe where it last found a live member.
func (s *Store) Lapsed(now int64) bool {
	if s.count.Load() > s.timed.Load() {
		return false
	}
	first := 0
	if s.Striped() {
		first = int(s.large.liveStripe.Load())
	}
	for i := range s.stripes {
		if index := (first + i) % len(s.stripes); s.hasLive(&s.stripes[index], now) {
			if index != first {
				s.large.liveStripe.Store(uint32(index))
			}
			return false
		}
	}
	// Writers may have been at work. Only a member that one has given no deadline can have been passed over.
	return s.count.Load() <= s.timed.Load()
}

// hasLive looks for a deadline, or the end of a lease, that is yet to pass.
func (s *Store) hasLive(st *stripe, now int64) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	for p := range st.pieces {
		if p.latest < now {
			continue
		}
		for i := range p.slots {
			if s.times(p.at(i).handle).latest >= now {
				return true
			}
		}
		p.latest = now - 1
	}
	return false
}

// Reap does a bounded share of a pass over the members, and calls settle for each that has expired, which settle must
// remove, or has a lease that has ended, which it must undo. With a nil settle, as on a replica, it only narrows the
// pieces' bounds. It resets the alarm at the end of a pass, and reports whether one is under way. The key is held
// exclusively.
func (s *Store) Reap(now int64, settle func(name []byte)) (more bool) {
	if due := s.earliest.Due(); s.swept == 0 && (due == 0 || max(due, s.pauseUntil) > now) { // the alarm was set for other work
		s.setAlarm(settle != nil)
		return false
	}
	var names []byte // copies, because a removal may move any record
	var buf NameBuffer
	kept := 0
	for work, more := 0, true; more; more = s.swept != 0 && work < tickWork {
		s.swept = s.visit(s.swept, func(_ *stripe, p *piece) {
			reads := p.dueWork(now)
			work, kept = work+1+reads, kept+reads
			s.visitDue(p, now, func(member *slot) bool {
				if settle == nil {
					return false
				}
				names = appendText(names, s.Name(member.handle, &buf))
				kept--
				return true
			})
		})
	}
	if s.Striped() {
		s.large.kept += int64(max(kept, 0))
	}
	for len(names) > 0 {
		var name []byte
		name, names = cutText(names)
		settle(name)
	}
	if s.swept == 0 {
		s.endPass(now)
		s.setAlarm(settle != nil)
	}
	return s.swept != 0
}

// endPass ends a pass.
func (s *Store) endPass(now int64) {
	earliest := int64(never)
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = s.visit(cursor, func(_ *stripe, p *piece) { earliest = min(earliest, p.earliest) })
	}
	s.earliest.Reset(0)
	if earliest != never {
		s.earliest.Reset(earliest + 1)
	}
	if s.Striped() {
		s.pauseUntil, s.large.kept = now+s.large.kept/recordsPerPause, 0
	}
}

// setAlarm sets the alarm to the earliest deadline. It includes the pause only if the pass has removed what was due,
// since otherwise a key whose members have all expired would stop reading as missing.
func (s *Store) setAlarm(settled bool) {
	due := s.earliest.Due()
	if due != 0 && settled {
		due = max(due, s.pauseUntil)
	}
	s.alarm.Reset(due)
}
