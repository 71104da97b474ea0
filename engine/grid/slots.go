package grid

import "github.com/ninegrid/ninegrid/engine/store/members"

// vacate gives the slot of an entity that has gone to the last one, so that slots stay dense and their arrays can
// shrink. A watch group finds that entity again by its name.
func (g *Grid) vacate(slot int32) {
	last := int32(len(g.entities) - 1)
	if e := g.entities[last]; slot != last {
		var ref members.Ref
		var buf members.NameBuffer
		g.store.Lock(&ref, g.store.Name(e.handle, &buf))
		ref.Commit(e.handle, uint64(slot)) // first, so that a snapshot sees it where it was
		ref.Unlock()
		g.entities[slot], g.follower[slot] = e, g.follower[last]
		g.blocks.find(g.blocks.keyOf(g.space.CellOf(&e.at))).slots[e.index] = slot
	}
	g.entities, g.follower = fitted(g.entities[:last]), fitted(g.follower[:last])
}
