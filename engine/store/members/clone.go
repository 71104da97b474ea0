package members

import (
	"bytes"
	"slices"
)

// CloneTo makes a zero Store a copy of s, in which the same handles are valid. The key is held exclusively.
func (s *Store) CloneTo(to *Store) {
	to.seed, to.salt = s.seed, s.salt
	to.count.Store(s.count.Load())
	to.timed.Store(s.timed.Load())
	to.peak.Store(s.peak.Load())
	if s.Striped() {
		to.large = new(large)
		to.large.lists.known.Store(s.large.lists.known.Load())
		to.large.lists.bytes.Store(s.large.lists.bytes.Load())
	}
	to.earliest.Reset(s.earliest.Due())
	to.alarm.Reset(s.alarm.Due())
	to.stripes = make([]stripe, len(s.stripes))
	classes := map[*sizeClass]*sizeClass{nil: nil}
	for i := range s.stripes {
		s.stripes[i].cloneTo(&to.stripes[i], classes)
	}
	s.arena.cloneTo(&to.arena, classes)
}

func (st *stripe) cloneTo(to *stripe, classes map[*sizeClass]*sizeClass) {
	st.mu.Lock() // a snapshot may be marking it
	defer st.mu.Unlock()
	to.depth, to.sparse = st.depth, st.sparse
	for p := range st.pieces {
		to.directory = append(to.directory, slices.Repeat([]*piece{p.clone()}, 1<<(st.depth-p.depth))...)
	}
	to.publish()
	for _, retired := range st.retired {
		to.retired = append(to.retired, retiredRecord{place: retired.place})
	}
	for _, c := range st.pool.classes {
		classes[c] = &sizeClass{c.slotSize, c.slots, c.free, make([]*page, len(c.open))}
		to.pool.classes = append(to.pool.classes, classes[c])
	}
}

// clone leaves out the marks of a snapshot.
func (p *piece) clone() *piece {
	to := new(piece)
	if p.small == nil {
		to = newLargePiece(0)
		to.clearBlocks(int(p.slots / blockSlots))
	} else {
		to.small = make([]slot, p.slots)
	}
	to.slots, to.count, to.depth, to.deadlines = p.slots, p.count, p.depth, p.deadlines
	for i := range p.slots {
		member := p.at(i)
		*to.at(i) = slot{member.handle &^ markBit, member.pos}
	}
	return to
}

func (a *arena) cloneTo(to *arena, classes map[*sizeClass]*sizeClass) {
	current := a.pages.Load()
	if current == nil {
		return
	}
	pages := slices.Clone(*current)
	for i := range pages {
		entry := &pages[i]
		entry.bytes = bytes.Clone(entry.bytes)
		if entry.page == nil {
			continue
		}
		entry.page = new(*entry.page)
		pg := entry.page
		pg.class = classes[pg.class]
		if pg.class != nil && pg.taken < pg.slots {
			pg.class.open[pg.openIndex] = pg
		}
	}
	to.pages.Store(&pages)
	to.bytes.Store(a.bytes.Load())
	to.vacant = slices.Clone(a.vacant)
}
