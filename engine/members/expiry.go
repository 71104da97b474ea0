package members

import "github.com/ninegrid/ninegrid/engine"

const (
	// tickWork is about how many records one Reap reads.
	tickWork = 512
	// After a pass, a striped store rests a millisecond for this many members. Where members expire all the time, every
	// pass reads most of them, so the rest bounds the share of a core that sweeping takes.
	membersPerRest = 1000
)

func (p *piece) expect(deadline int64) {
	if deadline != 0 {
		p.earliest = min(p.earliest, deadline)
	}
}

// retime accounts for a member whose handle changes. Either may be 0.
func (s *Store) retime(p *piece, old, h Handle) {
	switch {
	case h.Timed() && !old.Timed():
		s.timed.Add(1)
	case old.Timed() && !h.Timed():
		s.timed.Add(-1)
	}
	if deadline := s.deadline(h); deadline != 0 {
		p.expect(deadline)
		s.earliest.Advance(deadline + 1)
		s.alarm.Advance(deadline + 1)
	}
}

// Alarm implements engine.Timed.
func (s *Store) Alarm() *engine.Alarm { return &s.alarm }

func (s *Store) countExpired(p *piece, now int64) (expired int32) {
	if p.earliest < now {
		for i := range p.slots {
			if h := p.at(i).handle; h.Timed() && s.deadline(h) < now {
				expired++
			}
		}
	}
	return expired
}

// MayHaveExpired is false if every member is surely live.
func (s *Store) MayHaveExpired(clock Clock) bool {
	due := s.earliest.Due()
	return due != 0 && due <= clock.Now()
}

// Len is the number of members that have not expired. It reads only the pieces that await the sweep.
func (s *Store) Len(clock Clock) int {
	if !s.MayHaveExpired(clock) {
		return s.Count()
	}
	live, now := 0, clock.Now()
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = s.visit(cursor, func(_ *stripe, p *piece) { live += int(p.count - s.countExpired(p, now)) })
	}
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
	return true
}

func (s *Store) hasLive(st *stripe, now int64) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	for p := range st.pieces {
		for i := range p.slots {
			if h := p.at(i).handle; h != 0 && (!h.Timed() || s.deadline(h) >= now) {
				return true
			}
		}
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
	var expired []Handle
	for work, more := 0, true; more; more = s.swept != 0 && work < tickWork {
		s.swept = s.visit(s.swept, func(_ *stripe, p *piece) {
			if work++; p.earliest < now {
				work += int(p.count)
				expired = s.collectExpired(p, now, expired)
			}
		})
	}
	var buf NameBuffer
	var name []byte // a copy, because removal frees the record
	for _, h := range expired {
		name = append(name[:0], s.Name(h, &buf)...)
		remove(name)
	}
	if s.swept == 0 {
		s.rewind(now)
	}
}

func (s *Store) collectExpired(p *piece, now int64, expired []Handle) []Handle {
	p.earliest = never
	for i := range p.slots {
		h := p.at(i).handle &^ markBit
		if deadline := s.deadline(h); deadline != 0 && deadline < now {
			expired = append(expired, h)
		} else {
			p.expect(deadline)
		}
	}
	return expired
}

// rewind sets the alarm for the next pass.
func (s *Store) rewind(now int64) {
	earliest := int64(never)
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = s.visit(cursor, func(_ *stripe, p *piece) { earliest = min(earliest, p.earliest) })
	}
	if s.earliest.Reset(0); earliest != never {
		s.earliest.Reset(earliest + 1)
	}
	if s.Striped() {
		s.restUntil = now + s.count.Load()/membersPerRest
	}
	s.setAlarm()
}

func (s *Store) setAlarm() {
	due := s.earliest.Due()
	if due != 0 {
		due = max(due, s.restUntil)
	}
	s.alarm.Reset(due)
}
