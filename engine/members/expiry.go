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

// deadlines bounds the deadlines of some members, and the ends of their leases. For a piece, changes only widen it, and
// whoever reads all its members narrows it again.
type deadlines struct{ earliest, latest int64 }

func noDeadlines() deadlines { return deadlines{earliest: never} }

func (d *deadlines) expect(other deadlines) {
	d.earliest, d.latest = min(d.earliest, other.earliest), max(d.latest, other.latest)
}

func timesOf(x *Extras) deadlines {
	d := noDeadlines()
	if x.Deadline != 0 {
		d = deadlines{x.Deadline, x.Deadline}
	}
	if len(x.Holds) > 0 {
		first, last := x.Holds.Span()
		d.expect(deadlines{first, last})
	}
	return d
}

// times is timesOf for a member.
func (s *Store) times(h Handle) deadlines {
	if s.Leased(h) {
		x := s.Extras(h)
		return timesOf(&x)
	}
	return timesOf(&Extras{Deadline: s.Deadline(h)})
}

// A sweep is the state of Reap's passes over the pieces.
type sweep struct {
	swept     uint64 // the cursor of this pass
	kept      int64  // the records that it has read and kept
	restUntil int64  // the next pass starts no earlier
}

// retime accounts for a member whose handle changes. Either may be 0, and times may be none if they are the same.
func (s *Store) retime(p *piece, old, h Handle, times deadlines) {
	switch {
	case h.Timed() && !old.Timed():
		s.timed.Add(1)
	case old.Timed() && !h.Timed():
		s.timed.Add(-1)
	}
	if h != 0 && times.earliest != never {
		p.expect(times)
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

// expiredIn reads a piece's deadlines, narrows its bounds to them, and visits the members that have expired.
func (s *Store) expiredIn(p *piece, now int64, visit func(h Handle, pos uint64)) {
	p.deadlines = noDeadlines()
	for member := range s.all(p) {
		times := s.times(member.handle)
		p.expect(times)
		if times.earliest < now && s.Expired(member.handle, Instant(now)) {
			visit(member.handle&^markBit, member.pos)
		}
	}
}

// VisitExpired visits the members that await the sweep. It reads only the pieces that may have one, and gives up
// if those have more than limit members. Every stripe is held.
func (s *Store) VisitExpired(clock Clock, limit int, visit func(h Handle, pos uint64)) (complete bool) {
	if !s.MayHaveExpired(clock) {
		return true
	}
	now := clock.Now()
	for i := 0; i < len(s.stripes) && limit >= 0; i++ {
		for p := range s.stripes[i].pieces {
			if p.earliest >= now {
				continue
			}
			limit -= int(p.count)
			if limit < 0 {
				break
			}
			s.expiredIn(p, now, visit)
		}
	}
	return limit >= 0
}

// Len is the number of members that have not expired.
func (s *Store) Len(clock Clock) int {
	live, _ := s.LenWithin(clock, math.MaxInt)
	return live
}

// LenWithin is Len, but gives up as VisitExpired does.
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

// Reap hands settle a bounded share of the members that have expired, which it must remove, or have a lease that has
// ended, which it must undo. It then resets the alarm. The key is held exclusively.
func (s *Store) Reap(now int64, settle func(name []byte)) {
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
				if times := s.times(member.handle); times.earliest < now {
					names = appendText(names, s.Name(member.handle, &buf))
					s.kept--
				} else {
					left.expect(times)
				}
			}
			p.deadlines = left
		})
	}
	for len(names) > 0 {
		var name []byte
		name, names = cutText(names)
		settle(name)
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
