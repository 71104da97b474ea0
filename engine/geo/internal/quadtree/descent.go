package quadtree

import "sync/atomic"

const (
	shortcutSide = 64
	// MinShortcutMembers is the size from which an index has shortcuts.
	MinShortcutMembers = 1 << 15
	// A region wider than 1<<maxShortcutSpan cells of the grid gets no shortcuts.
	maxShortcutSpan = 2
)

// A descentCache lets a descent skip levels of the upper tree. It changes only while the key is held exclusively.
type descentCache struct {
	top *node
	// ancestor is the deepest node of the upper tree that is above most members. Starting there skips the levels that a
	// whole city shares.
	ancestor       *node
	ancestorSquare square
	// shortcuts is nil, or a grid that repeats over the globe, with cells 1<<cellBits wide. A cell points to one of the
	// regions that it stands for, or to none, so a shortcut is checked before it is taken. The cells are atomic because
	// a prefetch reads them without the key's lock.
	shortcuts *shortcuts
	cellBits  uint8
}

type shortcuts [shortcutSide][shortcutSide]atomic.Pointer[region]

func newDescentCache(root *node) descentCache {
	return descentCache{top: root, ancestor: root, ancestorSquare: wholeTree()}
}

// start returns a node above p from which to descend: the common ancestor if p lies under it, or else the root.
func (e *descentCache) start(p coords) (*node, square) {
	if e.ancestorSquare.holds(p) {
		return e.ancestor, e.ancestorSquare
	}
	return e.top, wholeTree()
}

// guess returns a region that may be p's, or nil.
func (e *descentCache) guess(p coords) *region {
	if e.shortcuts == nil {
		return nil
	}
	return e.shortcuts[p.x>>e.cellBits%shortcutSide][p.y>>e.cellBits%shortcutSide].Load()
}

func (e *descentCache) regionOf(p coords) *region {
	if r := e.guess(p); r != nil && r.square().holds(p) {
		return r
	}
	n, sq := e.start(p)
	for bits := sq.bits; n.region == nil; bits-- {
		n = n.child(quadrant(p, bits))
	}
	return n.region
}

// buildShortcuts fills a grid, which may be nil or have been used before, with cells as small as the regions that hold
// most of the members.
func (e *descentCache) buildShortcuts(grid *shortcuts, count int) {
	if count < MinShortcutMembers {
		return
	}
	e.shortcuts = grid
	if grid == nil {
		e.shortcuts = new(shortcuts)
	}
	for x := range e.shortcuts {
		for y := range e.shortcuts[x] {
			if cell := &e.shortcuts[x][y]; cell.Load() != nil {
				cell.Store(nil)
			}
		}
	}
	var bySize [treeBits + 1]int
	e.top.regions(func(r *region) { bySize[r.bits] += r.root.count })
	e.cellBits = 0
	for smaller := bySize[0]; smaller < count/8 && e.cellBits < treeBits; smaller += bySize[e.cellBits] {
		e.cellBits++
	}
	e.top.regions(e.addShortcuts)
}

func (e *descentCache) addShortcuts(r *region) {
	if r.bits < e.cellBits || r.bits > e.cellBits+maxShortcutSpan {
		return
	}
	side, corner := uint64(1)<<(r.bits-e.cellBits), r.square().corner
	for i := range side * side {
		x, y := corner.x>>e.cellBits+i/side, corner.y>>e.cellBits+i%side
		cell := &e.shortcuts[x%shortcutSide][y%shortcutSide]
		if other := cell.Load(); other == nil || other.root.count < r.root.count {
			cell.Store(r)
		}
	}
}

// regions visits the regions below a node of the upper tree.
func (n *node) regions(visit func(*region)) {
	if n.region != nil {
		visit(n.region)
		return
	}
	for i := range n.children {
		n.children[i].regions(visit)
	}
}
