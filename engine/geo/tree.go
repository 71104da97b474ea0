package geo

import (
	"sync"

	"github.com/ninegrid/ninegrid/engine/members"
	"github.com/ninegrid/ninegrid/engine/raw"
	"github.com/ninegrid/ninegrid/engine/sphere"
)

const (
	blockSize  = 16
	leafBlocks = 8
	// A leaf splits rather than exceed leafSize, and a subtree of mergeAt members becomes a leaf.
	leafSize = blockSize * leafBlocks
	mergeAt  = leafSize / 2
	// maxSpare bounds the empty blocks that a region keeps for reuse.
	maxSpare = 32
)

// An entry is all that most queries need of a member.
type entry struct {
	sphere.Point
	handle members.Handle
}

// Leaves are made of equal blocks, so that they grow, shrink and split without garbage.
type block [blockSize]entry

// A square is a geohash cell with as many bits of longitude as of latitude.
type square struct {
	corner sphere.Point
	bits   uint8 // the side is 1<<bits steps
}

func wholeGrid() square { return square{bits: 32} }

func (sq square) rect() sphere.Rect {
	last := uint32(uint64(1)<<sq.bits - 1)
	return sphere.Rect{MinX: sq.corner.X, MinY: sq.corner.Y, MaxX: sq.corner.X + last, MaxY: sq.corner.Y + last}
}

func (sq square) holds(p sphere.Point) bool {
	return uint64((p.X^sq.corner.X)|(p.Y^sq.corner.Y))>>sq.bits == 0
}

// quadrant numbers the quarters of a square of that many bits in geohash order.
func quadrant(p sphere.Point, bits uint8) uint32 {
	shift := (bits - 1) & 31
	return (p.X>>shift&1)<<1 | p.Y>>shift&1
}

func (sq square) child(i uint32) square {
	shift := (sq.bits - 1) & 31
	return square{sphere.Point{X: sq.corner.X | i>>1<<shift, Y: sq.corner.Y | i&1<<shift}, sq.bits - 1}
}

// A node is a square of the quadtree. It has children, or is a leaf of blocks, or, if it is a single point, a pile.
type node struct {
	children *[4]node
	region   *region // set on the root of a region
	count    int     // the members below; 0 in the trunk
	pile     *pile
	blocks   [leafBlocks]*block
}

// A region is a subtree under one lock. The nodes above the regions are the trunk, which changes only while the key
// is held exclusively. Regions are locked in the order of their geohashes. Each fills one cache line.
type region struct {
	mu     sync.RWMutex
	root   *node
	order  uint64
	spare  *[maxSpare]*block // made when the first block is given back
	corner sphere.Point
	spares uint8
	bits   uint8
}

// child and at check for nil themselves, because the compiler's check would read a cache line that is not needed.

func (n *node) child(i uint32) *node {
	if children := n.children; children != nil {
		return &children[i%4]
	}
	return nil
}

func (n *node) at(i int) *entry {
	b := n.blocks[uint(i)/blockSize]
	if b == nil {
		return nil
	}
	return &b[uint(i)%blockSize]
}

// run returns the entries of a leaf's block that starts at from.
func (n *node) run(from int) []entry { return n.blocks[from/blockSize][:min(n.count-from, blockSize)] }

// prefetch asks for all of a leaf's entries at once; a scan would wait for each block in turn. It is safe without the
// region's lock.
//
//go:norace
func (n *node) prefetch() {
	for i := range n.blocks {
		b := n.blocks[i]
		if b == nil {
			break
		}
		raw.PrefetchAll(b)
	}
}

func (n *node) indexOf(h members.Handle) int {
	for from := 0; from < n.count; from += blockSize {
		for i, e := range n.run(from) {
			if e.handle == h {
				return from + i
			}
		}
	}
	panic("geo: a member is missing from its cell")
}

func (r *region) takeBlock() *block {
	if r.spares == 0 {
		return new(block)
	}
	r.spares--
	b := r.spare[r.spares]
	r.spare[r.spares] = nil
	return b
}

func (r *region) giveBlock(b **block) {
	if r.spare == nil {
		r.spare = new([maxSpare]*block)
	}
	if *b != nil && r.spares < maxSpare {
		r.spare[r.spares] = *b
		r.spares++
	}
	*b = nil
}

// insert adds an entry below n, a node of that many bits.
func (r *region) insert(store *members.Store, n *node, bits uint8, e entry) {
	for ; bits > 0; bits-- {
		if n.children == nil {
			if n.count < leafSize {
				r.push(n, e)
				return
			}
			r.split(store, n, bits)
		}
		n.count++
		n = n.child(quadrant(e.Point, bits))
	}
	if n.pile == nil {
		n.pile = new(pile)
	}
	n.pile.insert(store, e)
	n.count++
}

func (r *region) push(leaf *node, e entry) {
	if b := &leaf.blocks[leaf.count/blockSize]; *b == nil {
		*b = r.takeBlock()
	}
	*leaf.at(leaf.count) = e
	leaf.count++
}

func (r *region) split(store *members.Store, leaf *node, bits uint8) {
	leaf.children = new([4]node)
	for i := range leaf.blocks {
		entries := *leaf.blocks[i]
		r.giveBlock(&leaf.blocks[i])
		for _, e := range entries {
			r.insert(store, &leaf.children[quadrant(e.Point, bits)], bits-1, e)
		}
	}
}

func (r *region) remove(store *members.Store, e entry) {
	n := r.root
	for bits := r.bits; n.children != nil; bits-- {
		if n.count <= mergeAt {
			r.merge(n)
			break
		}
		n.count--
		n = n.child(quadrant(e.Point, bits))
	}
	if n.pile != nil {
		n.pile.remove(store, e.handle)
		n.count--
		return
	}
	*n.at(n.indexOf(e.handle)) = *n.at(n.count - 1)
	if n.count--; n.count%blockSize == 0 {
		r.giveBlock(&n.blocks[n.count/blockSize])
	}
}

func (r *region) merge(n *node) {
	children := n.children
	n.children, n.count = nil, 0
	for i := range children {
		children[i].runs(func(run []entry) {
			for _, e := range run {
				r.push(n, e)
			}
		})
	}
}

// runs visits every entry below n.
func (n *node) runs(visit func([]entry)) {
	switch {
	case n.children != nil:
		for i := range n.children {
			n.children[i].runs(visit)
		}
	case n.pile != nil:
		for _, run := range n.pile.runs {
			visit(run)
		}
	default:
		for from := 0; from < n.count; from += blockSize {
			visit(n.run(from))
		}
	}
}

// replace changes an entry in place, if both positions belong to one leaf or pile.
func (r *region) replace(store *members.Store, old, e entry) bool {
	n, bits := r.root, r.bits
	for ; n.children != nil; bits-- {
		n = n.child(quadrant(old.Point, bits))
	}
	switch {
	case !(square{old.Point, bits}).holds(e.Point):
		return false
	case n.pile != nil:
		run, i := n.pile.find(store, old.handle)
		n.pile.runs[run][i] = e
	default:
		*n.at(n.indexOf(old.handle)) = e
	}
	return true
}
