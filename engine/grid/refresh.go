package grid

import (
	"math"
	"slices"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A crossing is an entity that has changed its cell, or whether it can be seen.
type crossing struct {
	known    int32 // 0 if it was in no view
	ref      ref
	from, to Cell
	was, is  bool // it could be seen at from, and can be seen at to
}

// refresh brings the known entities and the observers' homes up to date, and lists what has changed.
func (p *poll) refresh() {
	p.introduced, p.moved, p.edited, p.crossings = p.introduced[:0], p.moved[:0], p.edited[:0], p.crossings[:0]
	p.suspects, p.strays, p.rechecks, p.touched = p.suspects[:0], p.strays[:0], p.rechecks[:0], p.touched[:0]
	p.needs, p.lastNotices = resized(p.needs, len(p.observers)), resized(p.lastNotices, len(p.observers))
	trusted := p.trustedPhase(p.world)
	p.allStale = p.FilterReadsKeys || !p.canFollowStamps(p.world)
	if p.allStale {
		p.layOut(p.world)
	}
	for i := range p.world.phases {
		p.world.phases[i].base = p.versions[i].base
	}
	if p.allStale {
		for k := range p.knowns {
			if p.tallies[k].viewers >= 0 {
				p.recheck(int32(k), trusted)
			}
		}
	} else {
		p.followStamps()
	}
	if p.allStale || !p.current {
		p.reviewObservers()
	}
	p.homes.settle(&p.rehoused)
}

func (p *poll) followStamps() {
	for i := range p.world.phases {
		from := len(p.suspects)
		p.scanPhase(i)
		for _, r := range p.suspects[from:] {
			p.unlink(i, r)
		}
	}
	for some := range slices.Chunk(p.rechecks, prefetchChunk) {
		p.prefetchKnowns(some)
		for _, k := range some {
			p.recheck(k, lostPhase-1)
		}
	}
	for _, r := range p.suspects {
		if p.lookup[r] == 0 {
			p.meet(r)
		}
	}
}

// prefetchKnowns asks for what recheck will read.
func (p *poll) prefetchKnowns(some []int32) {
	var batch raw.Batch
	for _, k := range some {
		batch.AddRange(raw.Address(&p.knowns[k]), unsafe.Sizeof(known{}))
	}
	batch.Flush()
	for _, k := range some {
		s := &p.knowns[k]
		if s.observer != noObserver {
			batch.Add(raw.Address(&p.observers[s.observer]))
		}
		if s.phase != lostPhase && int(s.slot) < len(p.world.phases[s.phase].entities) {
			batch.AddRange(raw.Address(&p.world.phases[s.phase].entities[s.slot]), unsafe.Sizeof(entity{}))
		}
	}
	batch.Flush()
}

// scanPhase moves the known entities that have stayed in their cells, and lists the other slots that have changed.
func (p *poll) scanPhase(number int) {
	ph, last := &p.world.phases[number], &p.versions[number]
	for page, version := range ph.pageVersions {
		if version > last.version {
			p.scanPage(chunkOf(ph.entities, page, slotsPerPage), ph.base+int32(page*slotsPerPage), last.version)
		}
	}
	for slot := int32(len(ph.entities)); slot < last.slots; slot++ {
		p.suspects = append(p.suspects, ph.base+slot)
	}
	if ph.store.MayHaveExpired(p.world.clock) {
		ph.store.LockStripes(ph.store.AllStripes())
		defer ph.store.UnlockStripes(ph.store.AllStripes())
		ph.store.VisitExpired(p.world.clock, math.MaxInt, func(_ members.Handle, slot uint64) {
			p.suspects = append(p.suspects, ph.base+int32(slot))
		})
	}
}

func (p *poll) scanPage(entities []entity, first ref, since uint64) {
	lookup, knowns, moved := p.lookup[first:][:len(entities)], p.knowns, p.moved
	ph := p.world.phaseOf(first)
	mayHaveExpired := ph.store.MayHaveExpired(p.world.clock)
	for i := range entities {
		e, k := &entities[i], lookup[i]
		switch {
		case !isAfter(e.changed, since) || mayHaveExpired && ph.store.Expired(e.handle, p.world.clock):
		case isAfter(e.placed, since):
			p.suspects = append(p.suspects, first+int32(i))
		case k == 0:
			if p.measuring {
				p.strays = append(p.strays, first+int32(i))
			}
		case knowns[k].at != e.at:
			knowns[k].at, moved = e.at, append(moved, k)
		}
	}
	p.moved = moved
}

// unlink takes out of the lookup, to be checked again, the known entity that had a suspect's slot, and one in a later
// phase that the slot's entity now hides. Later phases have yet to be scanned.
func (p *poll) unlink(number int, r ref) {
	ph, k := &p.world.phases[number], p.lookup[r]
	if k != 0 {
		p.lookup[r], p.rechecks = 0, append(p.rechecks, k)
	}
	if int(r-ph.base) >= len(ph.entities) || number == len(p.world.phases)-1 {
		return
	}
	e := &ph.entities[r-ph.base]
	if p.knowns[k].serial == e.serial || ph.store.Expired(e.handle, p.world.clock) {
		return
	}
	name := ph.store.Name(e.handle, &p.judge.name)
	for _, later := range p.world.phases[number+1:] {
		slot, found := later.slotOf(name)
		if !found {
			continue
		}
		// If the hidden entity has changed its slot, its known entity is found under its former one, which is a suspect.
		p.judge.metHidden = true
		if hidden := p.lookup[later.base+slot]; hidden != 0 {
			p.knowns[hidden].phase = lostPhase
			p.lookup[later.base+slot], p.rechecks = 0, append(p.rechecks, hidden)
		}
	}
}

// recheck finds a known entity in the world, and notes how it has changed.
func (p *poll) recheck(k, trusted int32) {
	s := &p.knowns[k]
	e, r, lost := p.world.follow(&s.location, trusted)
	if lost {
		name, _ := p.textsOf(s)
		e, r = p.world.locateByName(&s.location, name)
	}
	from, was := s.at, s.passes
	if e == nil {
		s.passes, p.doubtful = false, append(p.doubtful, k)
	} else {
		store := &p.world.phases[s.phase].store
		p.lookup[r], s.passes = k, p.judge.passes(store, e)
		if s.at != e.at {
			s.at, p.moved = e.at, append(p.moved, k)
		}
		if len(p.Fields) > 0 && p.updateValues(s, p.valuesOf(store, e)) {
			p.edited = append(p.edited, k)
		}
	}
	if p.allStale {
		return
	}
	c := crossing{k, r, p.world.space.CellOf(&from), p.world.space.CellOf(&s.at), was, s.passes}
	if c.was != c.is || c.is && c.from != c.to {
		p.crossings = append(p.crossings, c)
	}
	if s.observer != noObserver {
		p.house(s.observer)
	}
}

// meet deals with a suspect that holds no known entity. Its entity may have come into a view, or be an observer's.
func (p *poll) meet(r ref) {
	ph := p.world.phaseOf(r)
	if int(r-ph.base) >= len(ph.entities) {
		return
	}
	e := &ph.entities[r-ph.base]
	if p.judge.admitsUnknown(r) {
		p.crossings = append(p.crossings, crossing{ref: r, to: p.world.space.CellOf(&e.at), is: true})
	}
	if p.byName == nil {
		return
	}
	if h, index := p.byName.Peek(ph.store.Name(e.handle, &p.judge.name)); h != 0 && p.observers[index].known == 0 {
		p.observers[index].watched, p.current = true, false
	}
}

// reviewObservers takes in the observers that have been watched, or have appeared, or with allStale every one.
func (p *poll) reviewObservers() {
	p.span, p.measuring = 0, false
	least := uint32(math.MaxUint32)
	for i := range p.observers {
		o := &p.observers[i]
		if o.watched || p.allStale {
			rule := &p.rules[o.rule]
			o.span, o.measures, o.watched = rule.span(p.world.space), rule.measures(), false
			p.findOwnEntity(int32(i))
			p.house(int32(i))
			p.touch(int32(i), needsSearch)
		}
		p.span, least, p.measuring = max(p.span, o.span), min(least, o.span), p.measuring || o.measures
	}
	p.uniform = least == p.span && !p.measuring
}

// findOwnEntity makes an observer's entity known, if the world has it.
func (p *poll) findOwnEntity(index int32) {
	o := &p.observers[index]
	if o.known != 0 {
		return
	}
	var buf members.NameBuffer
	r := p.world.find(p.byName.Name(o.name, &buf), len(p.world.phases))
	if r == noRef {
		return
	}
	wasKnown := p.lookup[r] != 0
	o.known = p.knownAt(r)
	s := &p.knowns[o.known]
	s.observer = index
	if !wasKnown {
		ph := &p.world.phases[s.phase]
		s.passes = p.judge.passes(&ph.store, &ph.entities[s.slot])
	}
}

// house puts an observer in the cell of its entity, or in none. If that is a change, its view is stale.
func (p *poll) house(index int32) {
	o := &p.observers[index]
	s, home := &p.knowns[o.known], o.home
	present := s.serial != 0
	if present {
		home = p.world.space.CellOf(&s.at)
	}
	switch {
	case present == o.housed && home == o.home:
		return
	case !present:
		p.homes.settle(&p.rehoused)
		p.homes.remove(index, o.home)
	case o.housed:
		p.homes.moveSoon(&p.rehoused, index, o.home, home)
	default:
		p.homes.insert(index, home)
	}
	o.home, o.housed = home, present
	p.touch(index, needsSearch)
}
