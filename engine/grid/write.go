package grid

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
)

// Define gives a new grid its settings, which must be within bounds.
func (g *Grid) Define(fx *engine.Effects, space Space) {
	writeSpace(fx.Op(opDefine), space)
	g.space, g.perUnit = space, (1<<fineBits)/space.Size
	g.blocks.init(space.Dim)
}

// A Move is an entity's new position, which the grid's space holds, and what else changes with it.
type Move struct {
	To Point
	// Deadline replaces the entity's, unless KeepDeadline; 0 is none.
	Deadline     int64
	KeepDeadline bool
	// Fields are normalized, and merge with the entity's.
	Fields []members.Field
}

// Move adds or moves an entity, and reports whether it was added.
func (g *Grid) Move(fx *engine.Effects, name []byte, move *Move, clock members.Clock) (added bool) {
	var ref members.Ref
	g.lockLive(&ref, fx, name, clock)
	defer ref.Unlock()
	old := g.store.Extras(ref.Handle)
	next := old
	if !move.KeepDeadline {
		next.Deadline = move.Deadline
	}
	if len(move.Fields) > 0 {
		next.Fields, _ = ref.Merge(old.Fields, move.Fields, false)
	}
	op := opPut
	added = ref.Handle == 0
	if !added && old.Fields.Equal(next.Fields) {
		op = opRenew
		if old.Deadline == next.Deadline && g.entities[ref.Pos].at == move.To {
			return false
		}
	}
	g.writeEntity(fx.Op(op), op, name, &move.To, &next)
	g.put(&ref, &move.To, &next)
	return added
}

// lockLive locks a name for a change, once it has removed an entity of that name that has expired.
func (g *Grid) lockLive(ref *members.Ref, fx *engine.Effects, name []byte, clock members.Clock) {
	g.rebuildStore()
	g.store.Lock(ref, name)
	if g.store.Expired(ref.Handle, clock) {
		ref.Unlock()
		g.expire(fx, name)
		g.store.Lock(ref, name)
	}
}

func (g *Grid) rebuildStore() {
	if g.store.NeedsRebuild() {
		g.store.Rebuild(func(h members.Handle, slot uint64) { g.entities[slot].handle = h })
	}
}

// moveRecord implements members.Moved.
func (g *Grid) moveRecord(_, moved members.Handle, slot uint64) { g.entities[slot].handle = moved }

// put adds or changes the locked entity. Commit comes first: it shows a snapshot the entity as it was.
func (g *Grid) put(ref *members.Ref, to *Point, x *members.Extras) (slot int32) {
	g.version++
	h, slot := ref.Prepare(x), int32(ref.Pos)
	if ref.Handle != 0 {
		g.stamp(slot, !ref.Unchanged(h))
		ref.Commit(h, uint64(slot))
		g.entities[slot].handle = h
		if from, next := g.relocate(slot, to); from != next {
			g.blocks.move(slot, from, next)
		}
		ref.Compact(g.moveRecord)
		return slot
	}
	slot = g.addSlot()
	ref.Commit(h, uint64(slot))
	g.serial = max(g.serial+1, 1)
	g.entities[slot] = entity{at: *to, handle: h, serial: g.serial}
	g.blocks.insert(slot, g.space.CellOf(to))
	g.stamp(slot, true)
	return slot
}

// relocate gives an entity a position. If the cells that it returns differ, the caller moves it in the blocks.
func (g *Grid) relocate(slot int32, to *Point) (from, next Cell) {
	e := &g.entities[slot]
	if !surelySameCell(e.at[0], to[0], g.perUnit) || !surelySameCell(e.at[1], to[1], g.perUnit) ||
		e.at[2] != to[2] && !surelySameCell(e.at[2], to[2], g.perUnit) {
		from, next = g.space.CellOf(&e.at), g.space.CellOf(to)
	}
	e.at[0], e.at[1], e.at[2] = to[0], to[1], to[2]
	g.stamp(slot, from != next)
	return from, next
}

// SetDeadline gives an entity a deadline, and reports whether it exists.
func (g *Grid) SetDeadline(fx *engine.Effects, name []byte, deadline int64, clock members.Clock) bool {
	slot, live := g.liveSlotOf(name, clock)
	if live {
		g.Move(fx.Named("grid.expire"), name, &Move{To: g.entities[slot].at, Deadline: deadline}, clock)
		fx.Named("")
	}
	return live
}

// Remove removes an entity and reports whether it existed.
func (g *Grid) Remove(fx *engine.Effects, name []byte, clock members.Clock) bool {
	if _, live := g.liveSlotOf(name, clock); !live {
		return false
	}
	fx.Op(opRemove).Bytes(name)
	g.rebuildStore()
	var ref members.Ref
	g.store.Lock(&ref, name)
	slot := int32(ref.Pos)
	ref.Commit(0, 0)
	ref.Compact(g.moveRecord)
	ref.Unlock()
	g.version++
	g.blocks.remove(slot, g.space.CellOf(&g.entities[slot].at))
	g.freeSlot(slot)
	return true
}

func (g *Grid) expire(fx *engine.Effects, name []byte) {
	g.Remove(fx.Named("grid.expired"), name, instant(0))
	fx.Named("")
}

// Tick implements engine.Timed.
func (g *Grid) Tick(tx *engine.Tx, fx *engine.Effects) error {
	g.store.Reap(tx.Now(), func(name []byte) { g.expire(fx, name) })
	g.rebuildStore()
	g.store.Maintain(tx.Now(), g.moveRecord)
	fx.Resized()
	return nil
}

// Maintain implements engine.Maintainer.
func (g *Grid) Maintain(now int64) (more bool) {
	more = g.store.Reap(now, nil)
	g.rebuildStore()
	return g.store.Maintain(now, g.moveRecord) || more
}
