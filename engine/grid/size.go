package grid

import (
	"unsafe"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

// What a poll takes at its peak for an entity that enters a view, and for one that was in none.
const (
	enteredBytes = 40
	knownBytes   = 128
)

func bytesOf[T any](s []T) int64 {
	var element T
	return int64(cap(s)) * int64(unsafe.Sizeof(element))
}

// Size estimates the bytes that the group holds.
func (g *Group) Size() int64 {
	size := int64(unsafe.Sizeof(*g)) + bytesOf(g.observers) + bytesOf(g.rules) + bytesOf(g.views) +
		bytesOf(g.unwatched.bytes) + bytesOf(g.homes.places)*3 + int64(g.homes.count)*blockBytes +
		bytesOf(g.knowns) + bytesOf(g.tallies) + bytesOf(g.vacant) + bytesOf(g.texts) + bytesOf(g.lookup) +
		bytesOf(g.doubtful) + bytesOf(g.freeIDs) + bytesOf(g.goneIDs) + g.frame.size()
	if g.byName != nil {
		size += g.byName.Size()
	}
	return size
}

func (f *frame) size() int64 {
	size := bytesOf(f.strays) + bytesOf(f.crossings) + bytesOf(f.notices) + bytesOf(f.viewChanges) + bytesOf(f.values) +
		bytesOf(f.needs) + bytesOf(f.lastNotices) + bytesOf(f.parts) + bytesOf(f.rowless)
	for _, list := range [...][]int32{
		f.introduced, f.moved, f.edited, f.suspects, f.rechecks, f.noticed, f.touched, f.stale, f.rowOf, f.rowed,
	} {
		size += bytesOf(list)
	}
	for _, changes := range f.viewChanges[:cap(f.viewChanges)] {
		size += bytesOf(changes)
	}
	for _, part := range f.parts[:cap(f.parts)] {
		size += bytesOf(part)
	}
	for _, list := range f.rowless[:cap(f.rowless)] {
		size += bytesOf(list)
	}
	for _, w := range f.workers {
		size += int64(unsafe.Sizeof(*w)) + bytesOf(w.notices) + bytesOf(w.blocks) +
			bytesOf(w.held) + bytesOf(w.hits) + bytesOf(w.refs) + bytesOf(w.runStarts)
	}
	return size
}

// Shrink gives up the memory that fewer observers or smaller views have left unused. The changes of the last poll may
// go with it.
func (g *Group) Shrink() {
	if cap(g.observers) > 2*len(g.observers)+stride {
		g.dropUnwatched()
	}
	if g.shrunk {
		g.frame, g.shrunk = frame{}, false
	}
}

func (g *Group) dropUnwatched() {
	old := g.byName
	g.observers, g.byName, g.shrunk = fitted(g.observers), newNameIndex(), true
	g.homes.truncate(len(g.observers))
	var buf members.NameBuffer
	for i := range g.observers {
		o := &g.observers[i]
		o.name = g.setIndex(old.Name(o.name, &buf), i)
	}
	g.packRules()
	if g.knowns != nil {
		g.forgetUnwanted()
		g.pack()
	}
}

// fitted returns s, or a copy with little to spare if s has much.
func fitted[T any](s []T) []T {
	if cap(s) <= len(s)+len(s)/2+stride {
		return s
	}
	return append(make([]T, 0, len(s)+len(s)/8), s...)
}

func newNameIndex() *members.Store {
	byName := new(members.Store)
	byName.Init()
	return byName
}

// chargeBudget asks the group's Budget for the memory that so many more entries into views will take.
func (p *poll) chargeBudget(entries int) {
	if p.Budget == nil || entries == 0 {
		return
	}
	p.budgetMu.Lock()
	defer p.budgetMu.Unlock()
	p.entries += int64(entries)
	if !p.Budget(p.sizeBefore + p.entries*enteredBytes + min(p.entries, int64(p.world.slots))*knownBytes) {
		p.refused.Store(true)
	}
}
