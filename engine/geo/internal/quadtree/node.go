package quadtree

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	blockSize  = 16
	leafBlocks = 8
	// A leaf splits rather than exceed leafSize (128), and a subtree of mergeAt members becomes a leaf.
	leafSize = blockSize * leafBlocks
	mergeAt  = leafSize * 3 / 4
	// maxSpare bounds the empty blocks that a region keeps for reuse, as does one for every membersPerSpare.
	maxSpare        = 16
	membersPerSpare = 128
)

// An Entry is a member in a leaf. It is all that most queries need of the member.
type Entry struct {
	sphere.Point
	Handle members.Handle
}

// A block is part of a leaf. Leaves are made of equal blocks, so that they grow, shrink and split without garbage.
type block [blockSize]Entry

// A node is a square of the quadtree. It has four children, or is a leaf of blocks. A square that is a single point
// cannot split, and holds its members in a coincidentSet.
type node struct {
	children   *[4]node
	region     *region // set on the root of a region
	count      int     // the members below; in the upper tree, as of the last recount
	coincident *coincidentSet
	summary    atomic.Pointer[members.Summary]
	stale      bool  // members of a leaf have left or changed since it was summarised
	tags       *tags // nil unless a leaf has more than one block
	blocks     [leafBlocks]*block
}

// A region is a subtree under one lock. Regions are locked in the order of the tree. Each fills one cache line.
type region struct {
	mu        sync.RWMutex
	root      *node
	order     uint64
	spare     *[maxSpare]*block // made when the first block is given back
	x, y      uint32            // its corner, without the bits below minRegionBits
	counted   int32             // the members that the upper tree's counts take it to have
	uncounted bool              // it is listed in upperTree.uncounted
	spares    uint8
	bits      uint8
}

// child and at check for nil themselves, because the compiler's check would read a cache line that is not needed.

func (n *node) child(i uint32) *node {
	if children := n.children; children != nil {
		return &children[i%4]
	}
	return nil
}

func (n *node) at(i int) *Entry {
	b := n.blocks[uint(i)/blockSize]
	if b == nil {
		return nil
	}
	return &b[uint(i)%blockSize]
}

// run returns the entries of a leaf's block that starts at from.
func (n *node) run(from int) []Entry { return n.blocks[from/blockSize][:min(n.count-from, blockSize)] }

// prefetch asks for all of a leaf's entries at once; a scan would wait for each block in turn. A prefetch calls it
// without the region's lock. That is safe because it reads only single words, within the node's own array, and passes
// the blocks' addresses to the processor without reading through them.
//
//go:norace
func (n *node) prefetch(batch *raw.Batch) {
	left := uintptr(n.count)
	for i := range n.blocks {
		b := n.blocks[i]
		if b == nil || left == 0 {
			break
		}
		entries := min(left, blockSize)
		batch.AddRange(raw.Address(b), entries*unsafe.Sizeof(Entry{}))
		left -= entries
	}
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
	switch allowed := min(maxSpare, r.root.count/membersPerSpare+1); {
	case int(r.spares) > allowed:
		r.takeBlock()
	case int(r.spares) < allowed:
		if r.spare == nil {
			r.spare = new([maxSpare]*block)
		}
		r.spare[r.spares] = *b
		r.spares++
	}
	*b = nil
}

// insert adds an entry below n, a node of that many bits, and returns its leaf.
func (r *region) insert(store *members.Store, n *node, bits uint8, e Entry, at coords) (leaf *node) {
	for ; bits > 0; bits-- {
		if n.children == nil {
			if n.count < leafSize {
				r.push(n, e)
				return n
			}
			r.split(store, n, bits)
		}
		n.count++
		n = n.child(quadrant(at, bits))
	}
	if n.coincident == nil {
		n.coincident = new(coincidentSet)
	}
	n.coincident.insert(store, e)
	n.count++
	return n
}

func (r *region) push(leaf *node, e Entry) {
	if b := &leaf.blocks[leaf.count/blockSize]; *b == nil {
		*b = r.takeBlock()
	}
	if leaf.count == blockSize && leaf.tags == nil {
		leaf.tags = tagsOf(leaf.blocks[0])
	}
	leaf.set(leaf.count, e)
	leaf.count++
}

func (r *region) split(store *members.Store, leaf *node, bits uint8) {
	leaf.children, leaf.tags = new([4]node), nil
	leaf.passSummaryDown()
	for i := range leaf.blocks {
		entries := *leaf.blocks[i]
		r.giveBlock(&leaf.blocks[i])
		for _, e := range entries {
			at := coordsOf(e.Point)
			r.insert(store, &leaf.children[quadrant(at, bits)], bits-1, e, at)
		}
	}
}

func (r *region) remove(store *members.Store, h members.Handle, at coords) {
	n := r.root
	for bits := r.bits; n.children != nil; bits-- {
		if n.count <= mergeAt {
			r.merge(n)
			break
		}
		n.count--
		n = n.child(quadrant(at, bits))
	}
	n.stale = true
	if n.coincident != nil {
		n.coincident.remove(store, h)
		n.count--
		return
	}
	n.set(n.indexOf(h), *n.at(n.count - 1))
	n.count--
	if n.count%blockSize == 0 {
		r.giveBlock(&n.blocks[n.count/blockSize])
	}
}

func (r *region) merge(n *node) {
	children := n.children
	n.children, n.count = nil, 0
	for i := range children {
		children[i].runs(func(run []Entry) {
			for _, e := range run {
				r.push(n, e)
			}
		})
	}
}

// runs visits every entry below n.
func (n *node) runs(visit func([]Entry)) {
	switch {
	case n.children != nil:
		for i := range n.children {
			n.children[i].runs(visit)
		}
	case n.coincident != nil:
		for _, run := range n.coincident.runs {
			visit(run)
		}
	default:
		for _, b := range n.blocks[:(n.count+blockSize-1)/blockSize] {
			raw.PrefetchAll(b)
		}
		for from := 0; from < n.count; from += blockSize {
			visit(n.run(from))
		}
	}
}

// appendEntries appends every entry below n.
func (n *node) appendEntries(entries []Entry) []Entry {
	n.runs(func(run []Entry) { entries = append(entries, run...) })
	return entries
}

// replace changes an entry in place and returns its leaf, or nil if the new position belongs to another.
func (r *region) replace(store *members.Store, h members.Handle, from coords, e Entry, to coords) (leaf *node) {
	n, bits := r.root, r.bits
	for ; n.children != nil; bits-- {
		n = n.child(quadrant(from, bits))
	}
	switch {
	case !(square{from, bits}).holds(to):
		return nil
	case n.coincident != nil:
		run, i := n.coincident.find(store, h)
		n.coincident.runs[run][i] = e
	default:
		n.set(n.indexOf(h), e)
	}
	if !n.stale { // or the cache line would be taken from the other cores
		n.stale = true
	}
	return n
}

// cloneTo makes a zero node a copy of n, without summaries.
func (n *node) cloneTo(to *node, sq square) {
	to.count = n.count
	if n.region != nil {
		to.becomeRegion(sq)
	}
	switch {
	case n.children != nil:
		to.children = new([4]node)
		for i := range uint32(4) {
			n.children[i].cloneTo(&to.children[i], sq.child(i))
		}
	case n.coincident != nil:
		to.coincident = n.coincident.clone()
	default:
		if n.tags != nil {
			to.tags = new(*n.tags)
		}
		for i, b := range n.blocks {
			if b != nil {
				to.blocks[i] = new(*b)
			}
		}
	}
}
