package grid

import (
	"math"
	"slices"
	"unsafe"
)

// A Group is observers whose views are polled together. It remembers what each was last told, and nothing of what has
// happened since, so it does not grow between polls. It serves one caller at a time. The zero value is empty.
type Group struct {
	observers []observer
	places    map[string]*int32 // each name's index in observers

	// sightings are the entities in some view, as last told. Number 0 is not used.
	sightings []sighting
	vacant    []int32

	// The last poll's.
	stamps  []stamp
	now     instant
	dim     int
	sound   bool // it ended well, so views and sightings agree
	current bool // no observer has changed since
	tidy    int  // the jumps in the first poll after observers were sorted, or -1 before it

	frame frame
}

type observer struct {
	track
	sighting int32   // its own, if that has the same track
	reach    float32 // where its last search by Count suggests starting
	rule     *Rule
	view     []int32 // sightings
	name     string
	place    *int32
}

// A sighting keeps its own copy of the name, which observers must be told after the entity has gone.
type sighting struct {
	track
	viewers int32 // changed atomically by a poll's workers; -1 if the sighting is vacant
	at      Point
	name    string
}

// A track is where a name was found by the last poll. An absent name has serial 0, in the phase after the last.
type track struct {
	phase, slot int32
	serial      uint32
}

const unknownPhase = math.MaxInt32

// A stamp is the state of a phase.
type stamp struct {
	id, version uint64
	serial      uint32
}

// Len is the number of observers.
func (g *Group) Len() int { return len(g.observers) }

// Watch adds an observer or changes its rule, which it keeps, and reports whether it was added.
func (g *Group) Watch(name []byte, rule *Rule) (added bool) {
	g.current = false
	if place := g.places[string(name)]; place != nil {
		g.observers[*place].rule = rule
		return false
	}
	if g.places == nil {
		g.places = map[string]*int32{}
	}
	o := observer{track: track{phase: unknownPhase}, rule: rule, name: string(name), place: new(int32(len(g.observers)))}
	g.observers, g.places[o.name] = append(g.observers, o), o.place
	return true
}

// Unwatch forgets an observer and its view, and reports whether there was one.
func (g *Group) Unwatch(name []byte) bool {
	place := g.places[string(name)]
	if place == nil {
		return false
	}
	for _, s := range g.observers[*place].view {
		g.sightings[s].viewers--
	}
	last := len(g.observers) - 1
	g.observers[*place] = g.observers[last]
	*g.observers[last].place = *place
	g.observers = slices.Delete(g.observers, last, last+1)
	delete(g.places, string(name))
	return true
}

// forget empties every view.
func (g *Group) forget() {
	for i := range g.observers {
		g.observers[i].view, g.observers[i].sighting = nil, 0
	}
	g.sightings, g.vacant, g.stamps, g.frame = []sighting{{viewers: -1}}, nil, nil, frame{}
}

// idle reports that no view can have changed since the last poll.
func (g *Group) idle(w *World) bool {
	return g.current && w.now >= g.now && slices.EqualFunc(g.stamps, w.phases, func(s stamp, p phase) bool {
		return s.id == p.id && s.version == p.version && !p.store.MayHaveExpired(w.clock)
	})
}

// trustedPhase returns the last phase whose tracks hold, if their entities are still there: no earlier one has gained
// a name since the last poll.
func (g *Group) trustedPhase(w *World) int32 {
	if g.stamps == nil || w.now < g.now ||
		!slices.EqualFunc(g.stamps, w.phases, func(s stamp, p phase) bool { return s.id == p.id }) {
		return -1
	}
	for i, p := range w.phases {
		if g.stamps[i].serial != p.serial {
			return int32(i)
		}
	}
	return int32(len(w.phases))
}

// follow brings the track of a name up to date, and returns its entity and ref, or nil.
func (w *World) follow(t *track, name string, trusted int32) (*entity, ref) {
	if t.phase <= trusted {
		if t.serial == 0 {
			return nil, noRef
		}
		p := &w.phases[t.phase]
		if e := &p.entities[t.slot]; e.serial == t.serial && !p.store.Expired(e.handle, w.clock) {
			return e, p.base + t.slot
		}
	}
	r := w.find(unsafe.Slice(unsafe.StringData(name), len(name)), len(w.phases))
	if r == noRef {
		*t = track{phase: int32(len(w.phases))}
		return nil, noRef
	}
	return w.track(t, r), r
}

// track points t at an entity, and returns that.
func (w *World) track(t *track, r ref) *entity {
	e, phase := w.at(r)
	*t = track{int32(phase), r - w.phases[phase].base, e.serial}
	return e
}

// sortObservers puts neighbours next to each other, so that a worker finds in its cache most of what it reads.
func (g *Group) sortObservers(w *World, trusted int32) {
	keys := make([]uint64, len(g.observers))
	for i := range g.observers {
		o := &g.observers[i]
		if e, _ := w.follow(&o.track, o.name, trusted); e != nil {
			block := w.phases[0].blocks.keyOf(w.space.CellOf(&e.at))
			keys[i] = uint64(block.Z&1023)<<54 | uint64(block.Y&2047)<<43 | uint64(block.X&2047)<<32
		}
		keys[i] |= uint64(i)
	}
	slices.Sort(keys)
	sorted := make([]observer, len(keys))
	for i, key := range keys {
		sorted[i] = g.observers[uint32(key)]
		*sorted[i].place = int32(i)
	}
	g.observers, g.tidy = sorted, -1
	g.renumberSightings()
}

// renumberSightings lays out sightings and views in the order of the observers, and drops vacant sightings.
func (g *Group) renumberSightings() {
	room := 0
	for i := range g.observers {
		room += len(g.observers[i].view) + stride
	}
	views, numbers := make([]int32, room), make([]int32, len(g.sightings))
	sightings := append(make([]sighting, 0, len(g.sightings)-len(g.vacant)+len(g.sightings)/16), g.sightings[0])
	for i := range g.observers {
		o := &g.observers[i]
		for j, s := range o.view {
			if numbers[s] == 0 {
				numbers[s], sightings = int32(len(sightings)), append(sightings, g.sightings[s])
			}
			views[j] = numbers[s]
		}
		n := len(o.view)
		o.view, views = views[:n:n+stride], views[n+stride:]
	}
	for i := range g.observers {
		g.observers[i].sighting = numbers[g.observers[i].sighting]
	}
	g.sightings, g.vacant = sightings, nil
}
