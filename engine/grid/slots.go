package grid

import "github.com/ninegrid/ninegrid/engine/store/members"

// freeSlot moves the last entity into the slot of one that has gone, so that slots stay dense and their arrays can
// shrink. A watch group finds the moved entity again by its name.
func (g *Grid) freeSlot(slot int32) {
	last := int32(len(g.entities) - 1)
	if e := g.entities[last]; slot != last {
		var ref members.Ref
		var buf members.NameBuffer
		g.store.Lock(&ref, g.store.Name(e.handle, &buf))
		ref.Commit(e.handle, uint64(slot)) // first, so that a snapshot sees it where it was
		ref.Unlock()
		g.entities[slot], g.nextInBatch[slot] = e, g.nextInBatch[last]
		g.blocks.find(g.blocks.keyOf(g.space.CellOf(&e.at))).slots[e.index] = slot
	}
	g.entities, g.nextInBatch = fitted(g.entities[:last]), fitted(g.nextInBatch[:last])
}
