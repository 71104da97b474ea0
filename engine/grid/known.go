package grid

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

// A known is an entity as the group's client was last told of it. An entity is known while it is in a view, or is an
// observer. It has its own copy of the name, which the client must be told after the entity has gone.
type known struct {
	at Point
	location
	passes   bool  // it is in the world and passes the group's filter
	observer int32 // its index in observers, or noObserver
	text     int   // where its name starts, which is followed by the values of the group's fields
}

// A tally is the part of a known entity that is read when it enters or leaves a view. Tallies lie apart, so that many
// stay in the processor's cache.
type tally struct {
	viewers int32 // -1 if the known entity is vacant
	id      int32 // stands for it in the compact form; unlike its index, this never changes
}

const noObserver = -1

// A knownSet is the known entities of a group.
type knownSet struct {
	knowns  []known // index 0 stands for none
	tallies []tally // by the same index
	vacant  []int32 // free indexes
	// lookup has each ref's known entity, or 0. It may be nil between polls: see noteVersions.
	lookup []int32
	// texts only grows, until pack drops what is no longer used. Each text follows its uvarint length.
	texts       []byte
	packedTexts int // the length of texts after pack

	doubtful []int32   // knowns that may no longer be wanted
	goneIDs  []int32   // of forgotten entities; they are free once the client has been told
	freeIDs  []idRange // the last is used first
}

type idRange struct{ from, to int32 }

func newKnownSet() knownSet {
	return knownSet{knowns: []known{{}}, tallies: []tally{{viewers: -1}}, freeIDs: []idRange{{0, math.MaxInt32}}}
}

// wanted reports that an entity must stay known.
func (ks *knownSet) wanted(k int32) bool {
	return ks.tallies[k].viewers > 0 || ks.knowns[k].observer != noObserver && ks.knowns[k].serial != 0
}

// textsOf returns an entity's name, and its values as a reply has them.
func (ks *knownSet) textsOf(s *known) (name, values []byte) {
	name, rest := cutText(ks.texts[s.text:])
	values, _ = cutText(rest)
	return name, values
}

func (ks *knownSet) setTexts(s *known, name, values []byte) {
	s.text, ks.texts = len(ks.texts), appendText(appendText(ks.texts, name), values)
}

func (ks *knownSet) loseViewer(k int32) {
	ks.tallies[k].viewers--
	if ks.tallies[k].viewers == 0 {
		ks.doubtful = append(ks.doubtful, k)
	}
}

func (ks *knownSet) takeID() int32 {
	last := &ks.freeIDs[len(ks.freeIDs)-1]
	last.from++
	if last.from == last.to {
		ks.freeIDs = ks.freeIDs[:len(ks.freeIDs)-1]
	}
	return last.from - 1
}

func (ks *knownSet) freeGoneIDs() {
	for _, id := range ks.goneIDs {
		ks.freeIDs = append(ks.freeIDs, idRange{id, id + 1})
	}
	ks.goneIDs = ks.goneIDs[:0]
}

// mergeFreeIDs joins the ranges that touch, and puts the lowest last.
func (ks *knownSet) mergeFreeIDs() {
	slices.SortFunc(ks.freeIDs, func(a, b idRange) int { return cmp.Compare(b.from, a.from) })
	merged := ks.freeIDs[:1]
	for _, ids := range ks.freeIDs[1:] {
		if last := &merged[len(merged)-1]; ids.to == last.from {
			last.from = ids.from
		} else {
			merged = append(merged, ids)
		}
	}
	ks.freeIDs = fitted(merged)
}

// knownAt returns the index of an entity in knowns. It adds one that is missing, as one that passes the filter.
func (p *poll) knownAt(r ref) int32 {
	if p.lookup[r] != 0 {
		return p.lookup[r]
	}
	k := int32(len(p.knowns))
	if n := len(p.vacant); n > 0 {
		k, p.vacant = p.vacant[n-1], p.vacant[:n-1]
	} else {
		p.knowns, p.tallies = append(p.knowns, known{}), append(p.tallies, tally{})
	}
	s := &p.knowns[k]
	*s, p.tallies[k] = known{observer: noObserver, passes: true}, tally{id: p.takeID()}
	e := p.world.locate(&s.location, r)
	store := &p.world.phases[s.phase].store
	s.at, p.lookup[r], p.introduced = e.at, k, append(p.introduced, k)
	p.setTexts(s, store.Name(e.handle, &p.judge.name), p.valuesOf(store, e))
	return k
}

// valuesOf encodes the fields that the poll asks for: each after its length plus one, or 0 if it is missing. The result
// is valid until the next.
func (p *poll) valuesOf(store *members.Store, e *entity) []byte {
	p.values = p.values[:0]
	for _, field := range p.Fields {
		value, found := store.Fields(e.handle).Get(field)
		p.values = append(binary.AppendUvarint(p.values, uint64(len(value)+oneIf(found))), value...)
	}
	return p.values
}

// updateValues reports whether they differ from those that the entity had.
func (ks *knownSet) updateValues(s *known, values []byte) (changed bool) {
	name, old := ks.textsOf(s)
	changed = !bytes.Equal(old, values)
	if len(old) == len(values) {
		copy(old, values)
	} else {
		ks.setTexts(s, name, values)
	}
	return changed
}

// forgetUnwanted vacates the known entities that are no longer wanted.
func (g *Group) forgetUnwanted() {
	for _, k := range g.doubtful {
		s := &g.knowns[k]
		if g.tallies[k].viewers != 0 || g.wanted(k) {
			continue
		}
		if s.observer != noObserver {
			g.observers[s.observer].known = 0
		}
		if s.serial != 0 && g.lookup != nil {
			g.lookup[g.refOf(s)] = 0
		}
		g.vacant, g.goneIDs = append(g.vacant, k), append(g.goneIDs, g.tallies[k].id)
		*s, g.tallies[k] = known{}, tally{viewers: -1}
	}
	g.doubtful = g.doubtful[:0]
}

// wasteful reports that so much of views, knowns or texts is unused that pack is due.
func (g *Group) wasteful() bool {
	const little = 1024
	return len(g.views) > 2*(g.pairs+stride*len(g.observers))+little || len(g.texts) > 2*g.packedTexts+little ||
		2*len(g.vacant) > len(g.knowns)+little
}

// pack drops what is no longer used. It lays out views in the order of the observers, and known entities in that of
// their slots, which are the orders in which a poll reads them. It follows forgetUnwanted.
func (g *Group) pack() {
	order := make([]uint64, 0, len(g.knowns)-len(g.vacant))
	for k := range g.knowns {
		if g.tallies[k].viewers >= 0 {
			order = append(order, uint64(g.refOf(&g.knowns[k]))<<32|uint64(k))
		}
	}
	slices.Sort(order)
	old, numbers := g.knownSet, make([]int32, len(g.knowns))
	capacity := 1 + len(order) + len(order)/16
	g.knowns, g.tallies = make([]known, 1, capacity), append(make([]tally, 0, capacity), old.tallies[0])
	g.texts = make([]byte, 0, len(old.texts))
	for _, key := range order {
		s, k := old.knowns[uint32(key)], int32(len(g.knowns))
		name, values := old.textsOf(&s)
		g.setTexts(&s, name, values)
		numbers[uint32(key)], g.knowns, g.tallies = k, append(g.knowns, s), append(g.tallies, old.tallies[uint32(key)])
		if g.lookup != nil {
			g.lookup[key>>32] = k
		}
	}
	room := g.pairs + stride*len(g.observers)
	views := make([]int32, 0, room+room/4)
	for i := range g.observers {
		o, from := &g.observers[i], len(views)
		for _, k := range g.viewOf(o) {
			views = append(views, numbers[k])
		}
		o.known, o.view, o.room, views = numbers[o.known], from, o.count+stride, views[:len(views)+stride]
	}
	g.shrunk = g.shrunk || 3*len(g.knowns) < len(old.knowns) || 3*len(views) < len(g.views)
	g.views, g.texts, g.packedTexts = views, fitted(g.texts), len(g.texts)
	g.vacant, g.doubtful, g.goneIDs = nil, nil, fitted(g.goneIDs)
	g.mergeFreeIDs()
}
