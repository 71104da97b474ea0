package geo

import (
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// A region above crowdedAbove members is divided in four, down to squares of minRegionBits (a few metres), and
	// four with joinAt between them are joined.
	crowdedAbove  = 4096
	joinAt        = crowdedAbove / 4
	minRegionBits = 8
)

// A trunk is what an index needs once it has more than one region.
type trunk struct {
	entrance
	tidyBelow int
	// views is the open ones, or nil. The slice is immutable.
	views atomic.Pointer[[]*view]
	summaries

	// mu is taken last of all locks, and briefly. It guards uncounted, and changes to views and the trunk's summaries.
	mu sync.Mutex
	// uncounted is the regions whose size may have changed since the last recount.
	uncounted []*region
}

func (n *node) becomeRegion(sq square) {
	n.region = &region{
		root: n, order: sq.order(), bits: sq.bits,
		x: uint32(sq.corner.x >> minRegionBits), y: uint32(sq.corner.y >> minRegionBits),
	}
}

func (r *region) square() square {
	return square{spot{uint64(r.x) << minRegionBits, uint64(r.y) << minRegionBits}, r.bits}
}

func (r *region) crowded() bool { return r.root.count > crowdedAbove && r.bits > minRegionBits }

func (ix *Index) regionOf(at spot) *region {
	if ix.trunk == nil {
		return ix.root.region
	}
	return ix.trunk.regionOf(at)
}

// untidy reports that the next writer should take the key exclusively and tidy.
func (ix *Index) untidy() bool {
	return ix.crowded.Load() || ix.store.NeedsRebuild() || ix.trunk != nil && ix.store.Count() < ix.trunk.tidyBelow ||
		ix.departed != nil && ix.departed.NeedsRebuild()
}

// tidy fits the locks to the members. It reads one node for every few hundred members, and moves entries only if
// they are so few that the store is rebuilt.
func (ix *Index) tidy() {
	ix.tidyTombstones()
	if ix.store.NeedsRebuild() {
		ix.store.Rebuild(ix.replant())
	}
	var grid *shortcuts
	if ix.trunk != nil {
		grid = ix.trunk.shortcuts
	}
	ix.fitRegions()
	if ix.trunk != nil {
		ix.trunk.layShortcuts(grid, ix.store.Count())
	}
}

// replant empties the tree, and returns what puts a member of the rebuilt store in it. No view is open.
func (ix *Index) replant() func(h members.Handle, pos uint64) {
	ix.root, ix.trunk = new(node), nil
	ix.root.becomeRegion(wholeTree())
	return func(h members.Handle, pos uint64) {
		e := entry{sphere.Unpack(pos), h}
		ix.root.region.insert(&ix.store, ix.root, treeBits, e, spotOf(e.Point))
	}
}

// fitRegions leaves the index without shortcuts.
func (ix *Index) fitRegions() {
	ix.crowded.Store(false)
	if ix.trunk == nil {
		if ix.root.region != nil && !ix.root.region.crowded() {
			return
		}
		ix.trunk = new(trunk)
	}
	t := ix.trunk
	t.entrance, t.tidyBelow, t.uncounted = entranceTo(ix.root), ix.store.Count()/2, nil
	ix.fit(ix.root, wholeTree())
	if ix.root.region != nil && t.views.Load() == nil {
		ix.trunk = nil
	}
}

// fit divides and joins the regions below n, and recounts their members.
func (ix *Index) fit(n *node, sq square) (count int) {
	t := ix.trunk
	if r := n.region; r != nil {
		if !r.crowded() {
			r.counted, r.uncounted = int32(n.count), false
			return n.count
		}
		t.retire(n)
		for i := range uint32(4) {
			n.children[i].becomeRegion(sq.child(i))
		}
	}
	for i := range uint32(4) {
		count += ix.fit(&n.children[i], sq.child(i))
	}
	n.count = count
	switch {
	case count <= joinAt:
		for i := range n.children {
			t.retire(&n.children[i])
		}
		n.becomeRegion(sq)
		n.region.counted = int32(count)
	case sq.bits < t.hubSquare.bits && count > ix.store.Count()/8*7:
		t.hub, t.hubSquare = n, sq
	}
	return count
}

// resized notes that a region, which is locked, has gained or lost a member. Keeping the trunk's counts true would make
// every writer take the same few cache lines.
func (t *trunk) resized(r *region) {
	if !r.uncounted {
		r.uncounted = true
		t.mu.Lock()
		t.uncounted = append(t.uncounted, r)
		t.mu.Unlock()
	}
}

// recount makes the trunk's counts true. The key is held exclusively.
func (t *trunk) recount() {
	for _, r := range t.uncounted {
		gain, corner := r.root.count-int(r.counted), r.square().corner
		r.counted, r.uncounted = int32(r.root.count), false
		for n, bits := t.top, uint8(treeBits); gain != 0 && n != r.root; bits-- {
			n.count += gain
			n = n.child(quadrant(corner, bits))
		}
	}
	t.uncounted = t.uncounted[:0]
}

// relocate replaces one entry with another, as one step for queries. Either may have no handle. member is nil if only
// the handle changes; otherwise its record is rewritten in the same step.
func (ix *Index) relocate(old, e entry, member *members.Ref) {
	if old.handle == 0 {
		old.Point = e.Point
	}
	fromSpot, toSpot := spotOf(old.Point), spotOf(e.Point)
	from, to := ix.regionOf(fromSpot), ix.regionOf(toSpot)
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
	if member != nil {
		member.Rewrite()
	}
	var leaf *node
	stays := from == to && old.handle != 0 && e.handle != 0
	if stays {
		leaf = from.replace(&ix.store, old.handle, fromSpot, e, toSpot)
	}
	if leaf == nil && old.handle != 0 {
		from.remove(&ix.store, old.handle, fromSpot)
	}
	if leaf == nil && e.handle != 0 {
		leaf = to.insert(&ix.store, to.root, to.bits, e, toSpot)
		if to.crowded() {
			ix.crowded.Store(true)
		}
	}
	t := ix.trunk
	if t == nil {
		return
	}
	if !stays {
		t.resized(from)
		t.resized(to)
	}
	if fields := t.summarised.Load(); fields != nil && e.handle.HasRecord() {
		for values := range valuesOf(&ix.store, e.handle) {
			t.widen(fields, to, leaf, toSpot, values)
		}
	}
	if views := t.views.Load(); views != nil {
		for _, v := range *views {
			v.note(from, change{old, false})
			v.note(to, change{e, true})
		}
	}
}

// moveRecord implements members.Moved.
func (ix *Index) moveRecord(old, moved members.Handle, pos uint64) {
	at := sphere.Unpack(pos)
	ix.relocate(entry{at, old}, entry{at, moved}, nil)
}
