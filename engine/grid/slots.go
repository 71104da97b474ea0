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
		g.entities[slot] = e
		g.blocks.renumber(last, slot, g.space.CellOf(&e.at))
		g.stamp(slot, true)
	}
	g.entities, g.pageVersions = fitted(g.entities[:last]), fitted(g.pageVersions[:chunksOf(int(last), slotsPerPage)])
	g.blocks.truncate(int(last))
}

// addSlot returns a new slot, which the caller fills and stamps.
func (g *Grid) addSlot() int32 {
	g.entities = append(g.entities, entity{})
	g.pageVersions = resized(g.pageVersions, chunksOf(len(g.entities), slotsPerPage))
	return int32(len(g.entities) - 1)
}

// stamp notes that a slot has changed in the present version. placed is false only for a move inside a cell.
func (g *Grid) stamp(slot int32, placed bool) {
	e := &g.entities[slot]
	e.changed, g.pageVersions[uint32(slot)/slotsPerPage] = uint32(g.version), g.version
	if placed {
		e.placed = e.changed
	}
}

// isAfter compares a stamp with a version that is less than 1<<31 behind the grid's. A very old stamp may pass for a
// new one, which costs a poll only time.
func isAfter(stamp uint32, version uint64) bool { return int32(stamp-uint32(version)) > 0 }
