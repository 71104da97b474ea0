package members

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
)

const (
	// tickWork is about how many records one Reap reads.
	tickWork = 512
	// After a pass, a striped store rests a millisecond for this many records that the pass read and kept. Where members
	// expire all the time, every pass reads most of them, so the rest bounds the share of a core that sweeping takes.
	recordsPerRest = 2000

	never = math.MaxInt64
)

// deadlines bounds those of a piece's members. Changes only widen it, and whoever reads them all narrows it again.
type deadlines struct{ earliest, latest int64 }

func noDeadlines() deadlines { return deadlines{earliest: never} }

func (d *deadlines) expect(deadline int64) {
	if deadline != 0 {
		d.earliest, d.latest = min(d.earliest, deadline), max(d.latest, deadline)
	}
}

// A sweep is the state of Reap's passes over the pieces.
type sweep struct {
	swept     uint64 // the cursor of this pass
	kept      int64  // the records that it has read and kept
	restUntil int64  // the next pass starts no earlier
}

// retime accounts for a member whose handle changes. Either may be 0, and so may the deadline if it is the same.
func (s *Store) retime(p *piece, old, h Handle, deadline int64) {
	switch {
	case h.Timed() && !old.Timed():
		s.timed.Add(1)
	case old.Timed() && !h.Timed():
		s.timed.Add(-1)
	}
	if h.Timed() && deadline != 0 {
		p.expect(deadline)
		s.earliest.Advance(deadline + 1)
		s.alarm.Advance(deadline + 1)
	}
}

// Alarm implements engine.Timed.
func (s *Store) Alarm() *engine.Alarm { return &s.alarm }

// MayHaveExpired is false if every member is surely live.
func (s *Store) MayHaveExpired(clock Clock) bool {
	due := s.earliest.Due()
	return due != 0 && due <= clock.Now()
}

// expiredIn reads a piece's deadlines, narrows its bounds to them, and visits the members that have expired.
func (s *Store) expiredIn(p *piece, now int64, visit func(h Handle, pos uint64)) {
	p.deadlines = noDeadlines()
	for member := range s.all(p) {
		deadline := s.Deadline(member.handle)
		p.expect(deadline)
		if deadline != 0 && deadline < now {
			visit(member.handle&^markBit, member.pos)
		}
	}
}

// VisitExpired visits the members that await the sweep, under their stripes. It reads only the pieces that may have
// one, and gives up if those have more than limit members.
func (s *Store) VisitExpired(clock Clock, limit int, visit func(h Handle, pos uint64)) (complete bool) {
	if !s.MayHaveExpired(clock) {
		return true
	}
	now := clock.Now()
	for i := 0; i < len(s.stripes) && limit >= 0; i++ {
		st := &s.stripes[i]
		st.mu.Lock()
		for p := range st.pieces {
			if p.earliest >= now {
				continue
			}
			limit -= int(p.count)
			if limit < 0 {
				break
			}
			s.expiredIn(p, now, visit)
		}
		st.mu.Unlock()
	}
	return limit >= 0
}

// Len is the number of members that have not expired.
func (s *Store) Len(clock Clock) int {
	live := s.Count()
	s.VisitExpired(clock, math.MaxInt, func(Handle, uint64) { live-- })
	return live
}

// Lapsed implements engine.Timed. It looks first in the stripe where it last found a live member.
func (s *Store) Lapsed(now int64) bool {
	if s.count.Load() > s.timed.Load() {
		return false
	}
	first := int(s.survivor.Load())
	for i := range s.stripes {
		if index := (first + i) % len(s.stripes); s.hasLive(&s.stripes[index], now) {
			if index != first {
				s.survivor.Store(uint32(index))
			}
			return false
		}
	}
	// Writers may have been at work. Only a member that one has given no deadline can have been passed over.
	return s.count.Load() <= s.timed.Load()
}

// hasLive looks for a deadline that is yet to pass.
func (s *Store) hasLive(st *stripe, now int64) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	for p := range st.pieces {
		if p.latest < now {
			continue
		}
		for i := range p.slots {
			if s.Deadline(p.at(i).handle) >= now {
				return true
			}
		}
		p.latest = now - 1
	}
	return false
}

// Reap hands a bounded share of the expired members to remove, which must remove them, and resets the alarm. The key
// is held exclusively.
func (s *Store) Reap(now int64, remove func(name []byte)) {
	if due := s.earliest.Due(); s.swept == 0 && (due == 0 || max(due, s.restUntil) > now) { // the alarm was for another
		s.setAlarm()
		return
	}
	var names []byte // copies, because a removal may move any record
	var buf NameBuffer
	for work, more := 0, true; more; more = s.swept != 0 && work < tickWork {
		s.swept = s.visit(s.swept, func(_ *stripe, p *piece) {
			work++
			if p.earliest >= now {
				return
			}
			work += int(p.count)
			s.kept += int64(p.count)
			left := noDeadlines()
			for member := range s.all(p) {
				if deadline := s.Deadline(member.handle); deadline != 0 && deadline < now {
					names = appendText(names, s.Name(member.handle, &buf))
					s.kept--
				} else {
					left.expect(deadline)
				}
			}
			p.deadlines = left
		})
	}
	for len(names) > 0 {
		var name []byte
		name, names = cutText(names)
		remove(name)
	}
	if s.swept == 0 {
		s.rewind(now)
	}
}

// rewind sets the alarm for the next pass.
func (s *Store) rewind(now int64) {
	earliest := int64(never)
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = s.visit(cursor, func(_ *stripe, p *piece) { earliest = min(earliest, p.earliest) })
	}
	s.earliest.Reset(0)
	if earliest != never {
		s.earliest.Reset(earliest + 1)
	}
	s.restUntil, s.kept = now+s.kept/recordsPerRest, 0
	s.setAlarm()
}

func (s *Store) setAlarm() {
	due := s.earliest.Due()
	if due != 0 {
		due = max(due, s.restUntil)
	}
	s.alarm.Reset(due)
}
