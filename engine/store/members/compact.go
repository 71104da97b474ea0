package members

import "slices"

// A store gives memory back in three ways. Whoever frees a record goes on to evacuate a page, if too many slots are
// free. Records that a pin keeps are freed later, by writers or by Maintain. And a store that has become small, or
// large, is rebuilt whole.

const (
	// stripeAbove is the number of members above which a store wants its stripes, and unstripeBelow that below which
	// it gives them up.
	stripeAbove   = 1024
	unstripeBelow = stripeAbove / 4
	// A store without stripes is rebuilt once it has lost all but this share of its members.
	shrunkenShare = 8

	retiredPerChange   = 4
	retiredPerMaintain = 256
	// One Maintain compacts one stripe in maintainedShare.
	maintainedShare = 16
	// maintainPause is the milliseconds for which Maintain leaves what is pinned alone.
	maintainPause = 100
)

// Moved tells the owner of a store that a member has a new handle. The member's stripe is held, and the old handle is
// valid until it returns.
type Moved func(old, moved Handle, pos uint64)

// Compact may follow Commit. It does a bounded share of the work that frees memory.
func (r *Ref) Compact(moved Moved) {
	if st := r.stripe; st.sparse || st.retired != nil {
		r.store.compact(st, retiredPerChange, moved)
		if st.sparse || st.retired != nil {
			r.store.askForMaintenance()
		}
	}
}

func (s *Store) compact(st *stripe, retired int, moved Moved) {
	s.freeRetired(st, retired)
	if !st.sparse {
		return
	}
	if pg := st.pool.sparsest(); pg != nil {
		s.evacuate(st, pg, moved)
	}
	st.sparse = slices.ContainsFunc(st.pool.classes, (*sizeClass).sparse)
}

// evacuate moves a page's records to other pages. The page is released when the last of them is freed, which a pin may
// delay.
func (s *Store) evacuate(st *stripe, pg *page, moved Moved) {
	slotSize := pg.class.slotSize
	st.pool.withdraw(pg)
	var buf NameBuffer
	for number := uint16(0); number < pg.fresh && pg.taken > 0; number++ {
		place := pg.slot(number, slotSize)
		old := record(s.arena.at(place)[:slotSize])
		if old[0] == 0 {
			continue
		}
		var r Ref
		r.setName(s, old.name(&buf))
		r.find()
		if !r.Handle.HasRecord() || r.Handle.place() != place { // it is retired
			continue
		}
		to := st.pool.take(&s.arena, slotSize)
		copy(s.arena.at(to), old)
		moved(r.Handle, r.Handle.movedTo(to), r.Pos)
		r.slot.handle = r.slot.handle.movedTo(to)
		s.discard(st, place)
	}
}

func (s *Store) askForMaintenance() {
	if !s.unmaintained.Load() {
		s.unmaintained.Store(true)
		s.alarm.Advance(1)
	}
}

// Maintain ends a tick, after Reap and any Rebuild. It does a bounded share of the compaction that writers have left,
// and brings the alarm forward for the rest. It reports whether more can be done now. The key is held exclusively.
func (s *Store) Maintain(now int64, moved Moved) (more bool) {
	turn := 0
	if s.Striped() {
		s.large.maintainTurn++
		turn = s.large.maintainTurn % maintainedShare
	}
	ready, waiting := false, s.wantsRebuild()
	for i := range s.stripes {
		st := &s.stripes[i]
		st.mu.Lock()
		if i%maintainedShare == turn {
			s.compact(st, retiredPerMaintain, moved)
		}
		ready, waiting = ready || st.sparse || s.mayFree(st), waiting || st.retired != nil
		st.mu.Unlock()
	}
	s.unmaintained.Store(ready || waiting)
	if ready {
		s.alarm.Advance(now)
	} else if waiting {
		s.alarm.Advance(now + maintainPause)
	}
	return ready
}

func (s *Store) wantsRebuild() bool {
	count := s.Count()
	if s.Striped() {
		return count < unstripeBelow
	}
	return count > stripeAbove || count < int(s.peak.Load())/shrunkenShare
}

// NeedsRebuild reports that Rebuild is due. While a pin or a snapshot forbids that, it is left to a later tick.
func (s *Store) NeedsRebuild() bool {
	if !s.wantsRebuild() {
		return false
	}
	if s.pinned() || s.Striped() && s.large.saving.Load() {
		s.askForMaintenance()
		return false
	}
	return true
}

// Rebuild moves the members, who are few, to new tables and pages that suit their number. Every handle changes, and
// placed is given the new ones. The key is held exclusively.
func (s *Store) Rebuild(placed func(h Handle, pos uint64)) {
	s.rebuild(s.Count() > stripeAbove, placed)
}

func (s *Store) rebuild(striped bool, placed func(h Handle, pos uint64)) {
	old := &Store{stripes: s.stripes, large: s.large}
	old.arena.pages.Store(s.arena.pages.Swap(nil))
	s.arena.vacant, s.swept = nil, 0
	s.arena.bytes.Store(0)
	s.peak.Store(int32(s.Count()))
	s.makeStripes(striped)
	var buf NameBuffer
	for h, pos := range old.All {
		var r Ref
		r.setName(s, old.Name(h, &buf))
		x := old.Extras(h)
		if h.HasRecord() && old.arena.entry(h.place()).page == nil {
			h = h.movedTo(s.arena.addPage(*old.arena.entry(h.place()))) // a large record is not worth copying
		} else {
			h = r.Prepare(&x)
		}
		s.insert(r.stripe, r.hash, slot{h, pos}).expect(timesOf(&x))
		placed(h, pos)
	}
}
