package grid

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

// A Group is observers whose views are polled together. It remembers what each was last told, and nothing of what has
// happened since, so it does not grow between polls. It holds no pointer for each observer or entity, which would make
// every garbage collection as costly as a poll. It serves one caller at a time. The zero value is empty.
type Group struct {
	// Budget, if set, is asked during a poll whether the group may grow to a size. Calls come one at a time.
	Budget func(size int64) bool

	observers []observer
	byName    *members.Store // each name's index in observers
	rules     []Rule

	// knowns are the entities that are in some view. Index 0 stands for none, and vacant lists the free indexes.
	knowns []known
	vacant []int32
	// views and names only grow, until pack drops what is no longer used.
	views       []int32 // indexes of knowns; each observer has a range
	names       []byte  // each after its uvarint length
	packedNames int     // the length of names after pack

	// These describe the last poll.
	versions      []phaseVersion
	now           instant
	dim           int
	pairs         int
	consistent    bool // it ended well, so views and known entities agree
	current       bool // no observer has changed since
	baselineJumps int  // the jumps in the first poll after observers were sorted, or -1 before it

	frame frame
	// shrunk says that frame was made for far more than the group now holds.
	shrunk bool
}

type observer struct {
	location
	known       int32   // the observer's own entity in knowns, if that has the same location
	reach       float32 // where its last search by Count suggests starting
	rule        int32
	count, room int32 // the length and capacity of its view
	view        int   // where that starts
	name        members.Handle
}

// A known is an entity as the observers were last told of it. It has its own copy of the name, which observers must be
// told after the entity has gone.
type known struct {
	location
	viewers int32 // changed atomically by a poll's workers; -1 if the known entity is vacant
	at      Point
	name    int // where it starts
}

func (g *Group) viewOf(o *observer) []int32 { return g.views[o.view : o.view+int(o.count)] }

func (g *Group) nameOf(s *known) []byte {
	length, size := binary.Uvarint(g.names[s.name:])
	return g.names[s.name+size:][:length]
}

func appendName(names, name []byte) []byte {
	return append(binary.AppendUvarint(names, uint64(len(name))), name...)
}

// A location is where the last poll found a name, which usually spares the next a lookup. A name that was absent has
// serial 0, and the phase after the last.
type location struct {
	phase, slot int32
	serial      uint32
}

const unknownPhase = math.MaxInt32

// A phaseVersion is what a poll compares to learn whether a phase has changed.
type phaseVersion struct {
	id, version uint64
	serial      uint32
}

// Len is the number of observers.
func (g *Group) Len() int { return len(g.observers) }

// Watch adds observers, or changes their rule.
func (g *Group) Watch(rule Rule, names ...[]byte) {
	if g.byName == nil {
		g.byName = newNameIndex()
	}
	if len(g.rules) > 2*len(g.observers) {
		g.packRules()
	}
	if len(g.rules) == 0 || g.rules[len(g.rules)-1] != rule {
		g.rules = append(g.rules, rule)
	}
	g.current = false
	for _, name := range names {
		h, place := g.byName.Peek(name)
		if h == 0 {
			place = uint64(len(g.observers))
			g.observers = append(g.observers, observer{location: location{phase: unknownPhase}, name: g.setIndex(name, int(place))})
		}
		g.observers[place].rule = int32(len(g.rules) - 1)
	}
}

// packRules keeps one copy of each rule that is in use.
func (g *Group) packRules() {
	var rules []Rule
	numbers := map[Rule]int32{}
	for i := range g.observers {
		o := &g.observers[i]
		rule := g.rules[o.rule]
		if _, kept := numbers[rule]; !kept {
			numbers[rule], rules = int32(len(rules)), append(rules, rule)
		}
		o.rule = numbers[rule]
	}
	g.rules = rules
}

// setIndex notes the index of an observer, or with -1 that it has gone.
func (g *Group) setIndex(name []byte, index int) (h members.Handle) {
	var ref members.Ref
	g.byName.Lock(&ref, name)
	defer ref.Unlock()
	if index >= 0 {
		h = ref.Prepare(&members.Extras{})
	}
	ref.Commit(h, uint64(index))
	if index < 0 {
		ref.Compact(func(_, moved members.Handle, index uint64) { g.observers[index].name = moved })
	}
	return h
}

// Unwatch forgets an observer and its view, if there is one.
func (g *Group) Unwatch(name []byte) {
	if len(g.observers) == 0 {
		return
	}
	h, place := g.byName.Peek(name)
	if h == 0 {
		return
	}
	for _, s := range g.viewOf(&g.observers[place]) {
		g.knowns[s].viewers--
	}
	var buf members.NameBuffer
	last := len(g.observers) - 1
	g.setIndex(g.byName.Name(g.observers[last].name, &buf), int(place))
	g.observers[place] = g.observers[last]
	g.observers = g.observers[:last]
	g.setIndex(name, -1)
}

// clearViews empties every view.
func (g *Group) clearViews() {
	for i := range g.observers {
		o := &g.observers[i]
		o.known, o.view, o.count, o.room = 0, 0, 0, 0
	}
	g.knowns, g.vacant, g.views, g.names = []known{{viewers: -1}}, nil, nil, nil
	g.versions, g.frame = nil, frame{}
}

// idle reports that no view can have changed since the last poll.
func (g *Group) idle(w *World) bool {
	return g.current && w.now >= g.now && slices.EqualFunc(g.versions, w.phases, func(s phaseVersion, p phase) bool {
		return s.id == p.id && s.version == p.version && !p.store.MayHaveExpired(w.clock)
	})
}

// trustedPhase returns the last phase whose remembered locations can still be used. A new name in a phase may hide an
// entity of a later one, so that is the first phase that has gained a name since the last poll.
func (g *Group) trustedPhase(w *World) int32 {
	if g.versions == nil || w.now < g.now ||
		!slices.EqualFunc(g.versions, w.phases, func(s phaseVersion, p phase) bool { return s.id == p.id }) {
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

// findObserver brings an observer's location up to date, and returns its entity, or nil, with its ref.
func (g *Group) findObserver(w *World, o *observer, trusted int32) (*entity, ref) {
	e, r, lost := w.follow(&o.location, trusted)
	if !lost {
		return e, r
	}
	var buf members.NameBuffer
	return w.locateByName(&o.location, g.byName.Name(o.name, &buf))
}

// locate points t at an entity, and returns that.
func (w *World) locate(t *location, r ref) *entity {
	e, phase := w.at(r)
	*t = location{int32(phase), r - w.phases[phase].base, e.serial}
	return e
}

// sortObservers puts neighbours next to each other, so that a worker finds in its cache most of what it reads.
func (g *Group) sortObservers(w *World, trusted int32) {
	keys := make([]uint64, len(g.observers))
	for i := range g.observers {
		o := &g.observers[i]
		if e, _ := g.findObserver(w, o, trusted); e != nil {
			block := w.phases[0].blocks.keyOf(w.space.CellOf(&e.at))
			keys[i] = uint64(block.Z&1023)<<54 | uint64(block.Y&2047)<<43 | uint64(block.X&2047)<<32
		}
		keys[i] |= uint64(i)
	}
	slices.Sort(keys)
	var buf members.NameBuffer
	sorted := make([]observer, len(keys))
	for i, key := range keys {
		sorted[i] = g.observers[uint32(key)]
		g.setIndex(g.byName.Name(sorted[i].name, &buf), i)
	}
	g.observers, g.baselineJumps = sorted, -1
	g.pack()
}

// wasteful reports that so much of views, knowns or names is unused that pack is due.
func (g *Group) wasteful() bool {
	const little = 1024
	return len(g.views) > 2*(g.pairs+stride*len(g.observers))+little || len(g.names) > 2*g.packedNames+little ||
		2*len(g.vacant) > len(g.knowns)+little || len(g.knowns) > 4*g.pairs+little
}

// pack lays out views, known entities and names in the order of the observers, without those that are no longer used.
func (g *Group) pack() {
	room := 0
	for i := range g.observers {
		room += int(g.observers[i].count) + stride
	}
	views, numbers := make([]int32, 0, room+room/4), make([]int32, len(g.knowns))
	knowns := append(make([]known, 0, len(g.knowns)-len(g.vacant)+len(g.knowns)/16), g.knowns[0])
	names := make([]byte, 0, len(g.names))
	for i := range g.observers {
		o, from := &g.observers[i], len(views)
		for _, number := range g.viewOf(o) {
			if numbers[number] == 0 {
				s := g.knowns[number]
				s.name, names = len(names), appendName(names, g.nameOf(&s))
				numbers[number], knowns = int32(len(knowns)), append(knowns, s)
			}
			views = append(views, numbers[number])
		}
		o.view, o.room, views = from, o.count+stride, views[:len(views)+stride]
	}
	for i := range g.observers {
		g.observers[i].known = numbers[g.observers[i].known]
	}
	g.shrunk = g.shrunk || 3*len(knowns) < len(g.knowns) || 3*len(views) < len(g.views)
	g.knowns, g.vacant, g.views, g.names, g.packedNames = fitted(knowns), nil, views, fitted(names), len(names)
}
