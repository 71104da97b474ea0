// Package grid is the data type for game worlds: named entities in a flat space of two or three dimensions, and watch
// groups that tell each observer which entities entered, moved in or left its view since the last poll.
//
// A members.Store holds names, fields and deadlines, and gives each entity's slot in one flat array of positions.
// Blocks of cells list slots by place. Writes hold the key exclusively and know nothing of observers: they only stamp
// the slots that they change. Views and polls hold it shared.
//
// Read write.go for changes, search.go for one view, and poll.go for groups.
package grid

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
)

// Type describes a Grid.
var Type = &engine.Type{
	ID:    11,
	Name:  "grid",
	New:   func() engine.Value { return New() },
	Class: 'd',
	Events: []string{
		opDefine: "grid.create", opMoves: "grid.move", opPut: "grid.move", opRenew: "grid.move", opRemove: "grid.del",
	},
}

// An entity is what a slot holds. No slot is free: see freeSlot.
type entity struct {
	at     Point
	handle members.Handle
	serial uint32 // tells it from the entities that had the slot before
	// changed is the low bits of the grid's version when the slot last changed. placed is the same for changes other
	// than a move inside a cell.
	changed, placed uint32
	// next is the slot that followed this one in the last MoveAll. It is only a guess.
	next int32
}

// slotsPerPage is how many slots share an element of Grid.pageVersions.
const slotsPerPage = 64

// A Grid is the value of a grid key. Its methods hide entities that have expired.
type Grid struct {
	space    Space
	perUnit  float64 // see surelySameCell
	entities []entity
	blocks   blocks
	store    members.Store

	// A watch group compares these with what it last saw.
	id      uint64
	version uint64 // counts changes
	serial  uint32 // the newest entity's
	// pageVersions has the version of the last change in each page of slots, so that a poll skips the others.
	pageVersions []uint64

	frozen  atomic.Bool // a snapshot may still need entities as they were
	lookups sync.Pool   // of *[]int32, all zero, for polls
}

// New returns a grid that is yet to be defined.
func New() *Grid {
	g := &Grid{id: rand.Uint64()}
	g.store.Init()
	return g
}

// Type implements engine.Value.
func (g *Grid) Type() *engine.Type { return Type }

// Empty implements engine.Value. A grid that is defined stays without entities.
func (g *Grid) Empty() bool { return g.space.Dim == 0 }

// Size implements engine.Value.
func (g *Grid) Size() int64 {
	const slotBytes = int64(unsafe.Sizeof(entity{})) + 12
	return 256 + g.store.Size() + int64(len(g.entities))*slotBytes + int64(g.blocks.count)*blockBytes
}

// Encoding implements engine.Value.
func (g *Grid) Encoding() string { return "grid" }

// Alarm implements engine.Timed.
func (g *Grid) Alarm() *engine.Alarm { return g.store.Alarm() }

// Lapsed implements engine.Timed.
func (g *Grid) Lapsed(int64) bool { return false }

// Space returns the settings.
func (g *Grid) Space() Space { return g.space }

// Len is the number of entities.
func (g *Grid) Len(clock members.Clock) int { return g.store.Len(clock) }

// Cells is the number of cells that hold an entity.
func (g *Grid) Cells(clock members.Clock) (cells int) {
	if !g.store.MayHaveExpired(clock) {
		return g.blocks.cells
	}
	live := func(slot int32) bool { return !g.store.Expired(g.entities[slot].handle, clock) }
	for b := range g.blocks.all {
		for cell := range blockCells {
			cells += oneIf(slices.ContainsFunc(b.slots[b.starts[cell]:b.starts[cell+1]], live))
		}
	}
	return cells
}

// slotOf finds an entity, expired or not. It takes the name's stripe, which a snapshot may be marking.
func (g *Grid) slotOf(name []byte) (slot int32, found bool) {
	var ref members.Ref
	g.store.Lock(&ref, name)
	ref.Unlock()
	return int32(ref.Pos), ref.Handle != 0
}

func (g *Grid) liveSlotOf(name []byte, clock members.Clock) (slot int32, found bool) {
	slot, found = g.slotOf(name)
	return slot, found && !g.store.Expired(g.entities[slot].handle, clock)
}

// Get returns an entity. Its fields are valid until it next changes.
func (g *Grid) Get(name []byte, clock members.Clock) (at Point, x members.Extras, found bool) {
	slot, found := g.liveSlotOf(name, clock)
	if !found {
		return at, x, false
	}
	return g.entities[slot].at, g.store.Extras(g.entities[slot].handle), true
}

// InCell calls visit with the entities of a cell, in order of name. A name is valid until the next.
func (g *Grid) InCell(c Cell, clock members.Clock, visit func(name []byte)) {
	b := g.blocks.find(g.blocks.keyOf(c))
	if b == nil {
		return
	}
	var handles []members.Handle
	for _, slot := range g.blocks.gather(nil, b, &box{c, c}) {
		if h := g.entities[slot].handle; !g.store.Expired(h, clock) {
			handles = append(handles, h)
		}
	}
	slices.SortFunc(handles, g.store.Compare)
	var buf members.NameBuffer
	for _, h := range handles {
		visit(g.store.Name(h, &buf))
	}
}

// An instant is a clock that stands still, so goroutines can share it. At 0 nothing has expired.
type instant int64

func (t instant) Now() int64 { return int64(t) }
