package geo

const (
	// A region above crowdedAbove members is divided in four, down to squares of minRegionBits (a few metres), and
	// four with joinAt between them are joined.
	crowdedAbove  = 4096
	joinAt        = crowdedAbove / 4
	minRegionBits = 8
)

func (n *node) becomeRegion(sq square) {
	n.region = &region{root: n, corner: sq.corner, bits: sq.bits, order: sq.corner.Hash()}
}

func (r *region) square() square { return square{r.corner, r.bits} }

func (r *region) crowded() bool { return r.root.count > crowdedAbove && r.bits > minRegionBits }

// untidy reports that the next writer should take the key exclusively and tidy.
func (ix *Index) untidy() bool {
	return ix.crowded.Load() || ix.store.Cramped() || ix.store.Count() < ix.tidyBelow
}

// tidy fits the locks to the members. It moves no entries, and reads one node for every few hundred members.
func (ix *Index) tidy() {
	grid := ix.shortcuts
	ix.fitLocks()
	ix.layShortcuts(grid, ix.store.Count())
}

// fitLocks leaves the index without shortcuts.
func (ix *Index) fitLocks() {
	if ix.store.Cramped() {
		ix.store.Spread()
	}
	ix.crowded.Store(false)
	ix.entrance, ix.tidyBelow = entranceTo(&ix.root), 0
	if ix.fit(&ix.root, wholeGrid()); ix.root.region == nil {
		ix.tidyBelow = ix.store.Count() / 2
	}
}

// fit divides and joins the regions below n, and counts their members.
func (ix *Index) fit(n *node, sq square) (count int) {
	if n.region != nil {
		if !n.region.crowded() {
			return n.count
		}
		n.region, n.count = nil, 0
		for i := range uint32(4) {
			n.children[i].becomeRegion(sq.child(i))
		}
	}
	for i := range uint32(4) {
		count += ix.fit(&n.children[i], sq.child(i))
	}
	switch {
	case count <= joinAt:
		for i := range n.children {
			n.children[i].region = nil
		}
		n.count = count
		n.becomeRegion(sq)
	case sq.bits < ix.hubSquare.bits && count > ix.store.Count()/8*7:
		ix.hub, ix.hubSquare = n, sq
	}
	return count
}

// relocate replaces one entry with another, as one step for queries. Either may have no handle.
func (ix *Index) relocate(old, e entry) {
	if old.handle == 0 {
		old.Point = e.Point
	}
	from, to := ix.regionOf(old.Point), ix.regionOf(e.Point)
	first, second := from, to
	if first.order > second.order {
		first, second = second, first
	}
	first.mu.Lock()
	defer first.mu.Unlock()
	if first != second {
		second.mu.Lock()
		defer second.mu.Unlock()
	}
	if from == to && old.handle != 0 && e.handle != 0 && from.replace(&ix.store, old, e) {
		return
	}
	if old.handle != 0 {
		from.remove(&ix.store, old)
	}
	if e.handle != 0 {
		if to.insert(&ix.store, to.root, to.bits, e); to.crowded() {
			ix.crowded.Store(true)
		}
	}
}
