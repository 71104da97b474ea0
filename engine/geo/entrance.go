package geo

import "sync/atomic"

const (
	shortcutSide = 64
	// minShortcutMembers is the size from which an index has shortcuts.
	minShortcutMembers = 1 << 15
	// A region of more than 1<<maxShortcutSpan cells a side has none.
	maxShortcutSpan = 2
)

// An entrance has the ways into the tree that skip levels of the trunk. It changes only with the trunk.
type entrance struct {
	top *node
	// hub is the deepest node of the trunk above most members. Starting there skips the levels that a city shares.
	hub       *node
	hubSquare square
	// shortcuts is nil, or a grid of cells of cellBits that repeats over the globe. Each has one of the regions that
	// cover it, or none. They are atomic for a Lookahead, which reads them without the key.
	shortcuts *shortcuts
	cellBits  uint8
}

type shortcuts [shortcutSide][shortcutSide]atomic.Pointer[region]

func entranceTo(root *node) entrance { return entrance{top: root, hub: root, hubSquare: wholeTree()} }

// start returns a node above p: the hub if it will do.
func (e *entrance) start(p spot) (*node, square) {
	if e.hubSquare.holds(p) {
		return e.hub, e.hubSquare
	}
	return e.top, wholeTree()
}

// guess returns a region that may be p's, or nil.
func (e *entrance) guess(p spot) *region {
	if e.shortcuts == nil {
		return nil
	}
	return e.shortcuts[p.x>>e.cellBits%shortcutSide][p.y>>e.cellBits%shortcutSide].Load()
}

func (e *entrance) regionOf(p spot) *region {
	if r := e.guess(p); r != nil && r.square().holds(p) {
		return r
	}
	n, sq := e.start(p)
	for bits := sq.bits; n.region == nil; bits-- {
		n = n.child(quadrant(p, bits))
	}
	return n.region
}

// layShortcuts fills a grid, which may be nil or have been used before, with cells as small as the regions that hold
// most of the members.
func (e *entrance) layShortcuts(grid *shortcuts, count int) {
	if count < minShortcutMembers {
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

func (e *entrance) addShortcuts(r *region) {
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

// regions visits those below a node of the trunk.
func (n *node) regions(visit func(*region)) {
	if n.region != nil {
		visit(n.region)
		return
	}
	for i := range n.children {
		n.children[i].regions(visit)
	}
}
