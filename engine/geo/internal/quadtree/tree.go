package quadtree

import (
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// A region of more than divideAbove members is divided in four, down to squares of minRegionBits (a few metres).
	// Four sibling regions with no more than joinAt members between them are joined.
	divideAbove   = 4096
	joinAt        = divideAbove / 4
	minRegionBits = 8
)

// A Tree is the positions of a store's members. It is set up by Init and must not be copied.
type Tree struct {
	// root and upper change only while the key is held exclusively.
	root      *node
	upper     *upperTree // nil while the root is a region
	store     *members.Store
	oversized atomic.Bool // some region is due to be divided
}

// Init makes an empty tree for the members of a store.
func (tree *Tree) Init(store *members.Store) {
	tree.store = store
	tree.Reset()
}

// CloneTo makes a zero Tree a copy of this one, for a clone of its store. Rebalance must be called on the copy before
// it is used.
func (tree *Tree) CloneTo(to *Tree, store *members.Store) {
	to.root, to.store = new(node), store
	tree.root.cloneTo(to.root, wholeTree())
}

// SummarySize estimates the bytes that summaries of fields take.
func (tree *Tree) SummarySize() int64 {
	const membersPerNode = 40
	if tree.upper != nil {
		if fields := tree.upper.summarised.Load(); fields != nil {
			return int64(tree.store.Count() / membersPerNode * fields.SummarySize())
		}
	}
	return 0
}

// An upperTree is the state of the nodes above the regions. A tree has one once it has more than one region.
type upperTree struct {
	descentCache
	rebalanceBelow int
	// views lists the open views, or is nil. The slice is immutable.
	views atomic.Pointer[[]*view]
	summaries

	// mu is taken last of all locks, and briefly. It guards uncounted, changes to views, and the summaries of the upper
	// tree's nodes.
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
	return square{coords{uint64(r.x) << minRegionBits, uint64(r.y) << minRegionBits}, r.bits}
}

func (r *region) oversized() bool { return r.root.count > divideAbove && r.bits > minRegionBits }

func (tree *Tree) regionOf(at coords) *region {
	if tree.upper == nil {
		return tree.root.region
	}
	return tree.upper.regionOf(at)
}

// NeedsRebalance reports that the next writer should take the key exclusively and call Rebalance.
func (tree *Tree) NeedsRebalance() bool {
	return tree.oversized.Load() || tree.store.NeedsRebuild() ||
		tree.upper != nil && tree.store.Count() < tree.upper.rebalanceBelow
}

// Rebalance divides and joins regions to fit the members, with the key held exclusively. It reads one node for every
// few hundred members. It moves entries only if it also rebuilds the store, which happens when they are few.
func (tree *Tree) Rebalance() {
	if tree.store.NeedsRebuild() {
		tree.store.Rebuild(tree.Reset())
	}
	var grid *shortcuts
	if tree.upper != nil {
		grid = tree.upper.shortcuts
	}
	tree.fitRegions()
	if tree.upper != nil {
		tree.upper.buildShortcuts(grid, tree.store.Count())
	}
}

// Reset empties the tree because its store is being rebuilt, and returns a function that adds a member again under its
// new handle. No view may be open.
func (tree *Tree) Reset() func(h members.Handle, pos uint64) {
	tree.root, tree.upper = new(node), nil
	tree.root.becomeRegion(wholeTree())
	return func(h members.Handle, pos uint64) {
		e := Entry{sphere.Unpack(pos), h}
		tree.root.region.insert(tree.store, tree.root, treeBits, e, coordsOf(e.Point))
	}
}

// fitRegions divides and joins regions throughout the tree. It drops the shortcuts, which Rebalance builds again.
func (tree *Tree) fitRegions() {
	tree.oversized.Store(false)
	if tree.upper == nil {
		if tree.root.region != nil && !tree.root.region.oversized() {
			return
		}
		tree.upper = new(upperTree)
	}
	t := tree.upper
	t.descentCache, t.rebalanceBelow, t.uncounted = newDescentCache(tree.root), tree.store.Count()/2, nil
	tree.fit(tree.root, wholeTree())
	if tree.root.region != nil && t.views.Load() == nil {
		tree.upper = nil
	}
}

// fit divides and joins the regions below n, and recounts their members.
func (tree *Tree) fit(n *node, sq square) (count int) {
	t := tree.upper
	if r := n.region; r != nil {
		if !r.oversized() {
			r.counted, r.uncounted = int32(n.count), false
			return n.count
		}
		t.retire(n)
		for i := range uint32(4) {
			n.children[i].becomeRegion(sq.child(i))
		}
	}
	for i := range uint32(4) {
		count += tree.fit(&n.children[i], sq.child(i))
	}
	n.count = count
	switch {
	case count <= joinAt:
		for i := range n.children {
			t.retire(&n.children[i])
		}
		n.becomeRegion(sq)
		n.region.counted = int32(count)
	case sq.bits < t.ancestorSquare.bits && count > tree.store.Count()/8*7:
		t.ancestor, t.ancestorSquare = n, sq
	}
	return count
}

// resized notes that a region, which is locked, has gained or lost a member. The counts above it are corrected only
// when they are needed, since otherwise every writer would contend for the same few cache lines.
func (t *upperTree) resized(r *region) {
	if !r.uncounted {
		r.uncounted = true
		t.mu.Lock()
		t.uncounted = append(t.uncounted, r)
		t.mu.Unlock()
	}
}

// recount makes the upper tree's counts true. The key is held exclusively.
func (t *upperTree) recount() {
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

// Relocate replaces one entry with another, as one step for queries. A zero old handle adds a member, and a zero new
// one removes it. member is nil if only the handle changes; otherwise its record is rewritten in the same step.
func (tree *Tree) Relocate(old, e Entry, member *members.Ref) {
	if old.Handle == 0 {
		old.Point = e.Point
	}
	fromCoords, toCoords := coordsOf(old.Point), coordsOf(e.Point)
	from, to := tree.regionOf(fromCoords), tree.regionOf(toCoords)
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
	stays := from == to && old.Handle != 0 && e.Handle != 0
	if stays {
		leaf = from.replace(tree.store, old.Handle, fromCoords, e, toCoords)
	}
	if leaf == nil && old.Handle != 0 {
		from.remove(tree.store, old.Handle, fromCoords)
	}
	if leaf == nil && e.Handle != 0 {
		leaf = to.insert(tree.store, to.root, to.bits, e, toCoords)
		if to.oversized() {
			tree.oversized.Store(true)
		}
	}
	t := tree.upper
	if t == nil {
		return
	}
	if !stays {
		t.resized(from)
		t.resized(to)
	}
	if fields := t.summarised.Load(); fields != nil && e.Handle.HasRecord() {
		for values := range valuesOf(tree.store, e.Handle) {
			t.widen(fields, to, leaf, toCoords, values)
		}
	}
	if views := t.views.Load(); views != nil {
		for _, v := range *views {
			v.note(from, change{old, false})
			v.note(to, change{e, true})
		}
	}
}

// Place adds the members of a bulk load, which is fastest if they come in order of position. Nobody else uses the tree.
func (tree *Tree) Place(arrivals []members.Arrival) {
	var r *region
	for _, a := range arrivals {
		e := Entry{sphere.Unpack(a.Pos), a.Handle}
		at := coordsOf(e.Point)
		if r == nil || !r.square().holds(at) {
			r = tree.regionOf(at)
		}
		r.insert(tree.store, r.root, r.bits, e, at)
		if r.oversized() {
			tree.fitRegions()
			r = nil
		}
	}
}

// MoveRecord implements members.Moved.
func (tree *Tree) MoveRecord(old, moved members.Handle, pos uint64) {
	at := sphere.Unpack(pos)
	tree.Relocate(Entry{at, old}, Entry{at, moved}, nil)
}
