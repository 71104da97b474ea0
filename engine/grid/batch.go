package grid

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
)

// MoveAll adds or moves the entities of a checked batch, which keep their fields and deadlines, and counts the added.
// It logs only the rows that change something.
func (g *Grid) MoveAll(fx *engine.Effects, batch Batch, clock members.Clock) (added int) {
	var to Point
	var name []byte
	var crossings pendingMoves
	var effective []byte // the rows before unlogged that have changed something
	unlogged, previous, frozen := batch.rows, int32(-1), g.frozen.Load()
	g.version++
	for rest := batch.rows; len(rest) > 0; {
		row := rest
		name, rest, _ = cutRow(rest, g.space.Dim, &to)
		slot := g.slotAfter(previous, name)
		switch {
		case slot < 0 || frozen || g.store.Expired(g.entities[slot].handle, clock):
			g.blocks.settle(&crossings)
			var ref members.Ref
			g.lockLive(&ref, fx, name, clock)
			x := g.store.Extras(ref.Handle)
			added += oneIf(ref.Handle == 0)
			slot = g.put(&ref, &to, &x)
			ref.Unlock()
		case !sameBits(&g.entities[slot].at, &to):
			if from, next := g.relocate(slot, &to); from != next {
				g.blocks.moveSoon(&crossings, slot, from, next)
			}
		case fx != nil:
			effective, unlogged = append(effective, unlogged[:len(unlogged)-len(row)]...), rest
		}
		if previous >= 0 && int(previous) < len(g.entities) {
			g.entities[previous].next = slot
		}
		previous = slot
		if !frozen {
			previous, rest = g.moveInsideCells(previous, rest, clock)
		}
	}
	g.blocks.settle(&crossings)
	if len(effective) > 0 {
		unlogged = append(effective, unlogged...)
	}
	if len(unlogged) > 0 {
		fx.Op(opMoves).Bytes(unlogged)
	}
	return added
}

// moveInsideCells applies the leading rows that are of the usual kind: the entity follows the one that it followed last
// time, and moves inside its cell. It returns the last slot and the other rows.
func (g *Grid) moveInsideCells(previous int32, rows []byte, clock members.Clock) (last int32, rest []byte) {
	entities, perUnit, flat := g.entities, g.perUnit, g.space.Dim == 2
	for slot := entities[previous].next; len(rows) > 0 && int(slot) < len(entities); {
		e := &entities[slot]
		name, after := cutText(rows)
		if !e.handle.SurelyNamed(name) && (!g.store.IsNamed(e.handle, name) || g.store.Expired(e.handle, clock)) {
			break
		}
		x, y, z := floatAt(after), floatAt(after[8:]), 0.0
		after = after[16:]
		if !flat {
			z, after = floatAt(after), after[8:]
		}
		if !surelySameCell(e.at[0], x, perUnit) || !surelySameCell(e.at[1], y, perUnit) ||
			z != e.at[2] && !surelySameCell(e.at[2], z, perUnit) || x == e.at[0] && y == e.at[1] && z == e.at[2] {
			break
		}
		e.at[0], e.at[1], e.at[2] = x, y, z
		g.stamp(slot, false)
		previous, slot, rows = slot, e.next, after
	}
	return previous, rows
}

// slotAfter returns the slot of a name that follows the previous slot in a batch, or -1. Gateways list their entities
// in much the same order in every frame, which spares most lookups. The key is held exclusively.
func (g *Grid) slotAfter(previous int32, name []byte) int32 {
	if previous >= 0 {
		guess := g.entities[previous].next
		if int(guess) < len(g.entities) && g.store.IsNamed(g.entities[guess].handle, name) {
			return guess
		}
	}
	if h, slot := g.store.Peek(name); h != 0 {
		return int32(slot)
	}
	return -1
}
