package grid

import (
	"math"
	"slices"
)

// A location is where the last poll found a name, which usually spares the next a lookup. A name that was absent has
// serial 0, and the phase after the last.
type location struct {
	phase, slot int32
	serial      uint32
}

// lostPhase in a location makes a poll look the name up.
const lostPhase = math.MaxInt32

// A phaseVersion is a phase as the last poll saw it.
type phaseVersion struct {
	id, version uint64
	serial      uint32
	slots       int32
	// The refs from base to base+room are the phase's, so that it can grow without changing those of the next.
	base, room int32
}

// samePhases reports that the world has the grids of the last poll, at no earlier time.
func (g *Group) samePhases(w *World) bool {
	return g.versions != nil && w.now >= g.now &&
		slices.EqualFunc(g.versions, w.phases, func(v phaseVersion, p phase) bool { return v.id == p.id })
}

// idle reports that no view can have changed since the last poll.
func (g *Group) idle(w *World) bool {
	return g.current && g.samePhases(w) && slices.EqualFunc(g.versions, w.phases, func(v phaseVersion, p phase) bool {
		return v.version == p.version && !p.store.MayHaveExpired(w.clock)
	})
}

// canFollowStamps reports that the stamps in the phases, with the group's lookup, lead to all that has changed. They
// do not lead to an entity that appears because one that hid it has gone.
func (g *Group) canFollowStamps(w *World) bool {
	return g.lookup != nil && !g.metHidden && g.samePhases(w) &&
		slices.EqualFunc(g.versions, w.phases, func(v phaseVersion, p phase) bool {
			slots := int32(len(p.entities))
			return slots <= v.room && v.room/2 <= roomFor(slots) && p.version-v.version < math.MaxInt32
		})
}

func roomFor(slots int32) int32 { return slots + slots/8 + slotsPerPage }

// trustedPhase returns the last phase whose remembered locations can still be used. A new name in a phase may hide an
// entity of a later one, so that is the first phase that has gained a name since the last poll.
func (g *Group) trustedPhase(w *World) int32 {
	if !g.samePhases(w) {
		return -1
	}
	for i, p := range w.phases {
		if g.versions[i].serial != p.serial {
			return int32(i)
		}
	}
	return int32(len(w.phases))
}

// follow returns the entity at a remembered location, with its ref. If lost, the location is out of date and the name
// must be looked up.
func (w *World) follow(t *location, trusted int32) (e *entity, r ref, lost bool) {
	if t.phase > trusted || t.serial == 0 {
		return nil, noRef, t.phase > trusted
	}
	p := &w.phases[t.phase]
	if int(t.slot) >= len(p.entities) {
		return nil, noRef, true
	}
	if e := &p.entities[t.slot]; e.serial == t.serial && !p.store.Expired(e.handle, w.clock) {
		return e, p.base + t.slot, false
	}
	return nil, noRef, true
}

// locateByName points t at the entity of a name, and returns that, or nil, with its ref.
func (w *World) locateByName(t *location, name []byte) (*entity, ref) {
	r := w.find(name, len(w.phases))
	if r == noRef {
		*t = location{phase: int32(len(w.phases))}
		return nil, noRef
	}
	return w.locate(t, r), r
}

// locate points t at an entity, and returns that.
func (w *World) locate(t *location, r ref) *entity {
	e, phase := w.at(r)
	*t = location{int32(phase), r - w.phases[phase].base, e.serial}
	return e
}

// layOut gives each phase a new range of refs, and the group a lookup with a zero for each.
func (g *Group) layOut(w *World) {
	g.versions = make([]phaseVersion, len(w.phases))
	var refs int32
	for i, p := range w.phases {
		g.versions[i] = phaseVersion{base: refs, room: roomFor(int32(len(p.entities)))}
		refs += g.versions[i].room
	}
	clear(g.lookup)
	if g.lookup == nil && len(w.phases) > 0 {
		if spare, ok := w.phases[0].lookups.Get().(*[]int32); ok {
			g.lookup = *spare
		}
	}
	if cap(g.lookup) < int(refs) || cap(g.lookup) > 2*int(refs) {
		g.lookup = make([]int32, refs)
	}
	g.lookup = g.lookup[:refs]
}

// noteVersions ends a poll. A small group in a large world stays small: it leaves its lookup to be shared, and its next
// poll reads its own entities, not the world's changes.
func (g *Group) noteVersions(w *World) {
	const refsPerKnown, fewRefs = 32, 512
	for i, p := range w.phases {
		v := &g.versions[i]
		v.id, v.version, v.serial, v.slots = p.id, p.version, p.serial, int32(len(p.entities))
	}
	g.now = w.now
	if len(g.lookup) <= refsPerKnown*(len(g.knowns)-len(g.vacant))+fewRefs {
		return
	}
	spare := g.lookup
	for i := range g.knowns {
		if s := &g.knowns[i]; s.serial != 0 {
			spare[g.refOf(s)] = 0
		}
	}
	w.phases[0].lookups.Put(&spare)
	g.lookup = nil
}

// refOf returns the ref of a known entity that is in the world.
func (g *Group) refOf(s *known) ref { return g.versions[s.phase].base + s.slot }
