package quadtree

import (
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// prefetchSteps loads into the processor's cache what a group of coming moves and searches will read. One by one, each
// would wait for memory about seven times in a row. Each Step takes all of them one wait further, and other work can go
// on between steps. BenchmarkPrefetch in package geo shows what this saves.
//
// Steps run between commands and hold no lock, so they race with writers on purpose. This is safe for three reasons.
// They write nothing to the tree. They read what may be changing one word at a time, and a word is always some value
// that was stored there, so a pointer is nil or leads to an object of its type that the collector keeps alive. And each
// word is checked or reduced to its array's range before use. A stale word therefore only prefetches the wrong memory.
// The functions that read so are marked go:norace.
type prefetchSteps struct {
	store        *members.Store
	descentCache descentCache
	steps        int
	movers       []members.SlotPrefetch
	paths        []path
	batch        raw.Batch
}

// A path is a descent to the leaf of a point.
type path struct {
	to     coords
	region *region // a guess, while node is nil
	node   *node
	bits   uint8
	use    leafUse
	tag    byte // of the member that leaves
}

// A leafUse says which part of its leaf a path will read.
type leafUse uint8

const (
	appendsTo    leafUse = iota // only the leaf's end is needed
	leaves                      // its tags are needed, and then one entry and the end
	leavesTagged                // the tags have been asked for
	scans
	searchesAround
)

// Prefetch implements engine.Prefetcher. A lookup with a position is a move if it names a member, and otherwise a search.
func (tree *Tree) Prefetch(lookups []engine.Lookup, spare engine.PrefetchSteps) engine.PrefetchSteps {
	f, reused := spare.(*prefetchSteps)
	if !reused {
		f = new(prefetchSteps)
	}
	f.store, f.descentCache = tree.store, newDescentCache(tree.root)
	if tree.upper != nil {
		f.descentCache = tree.upper.descentCache
	}
	for i := range lookups {
		switch l := &lookups[i]; {
		case !l.HasPosition:
		case l.Element == nil:
			f.follow(coordsOf(sphere.Unpack(l.Position)), searchesAround)
		default:
			f.movers = append(f.movers, members.SlotPrefetch{})
			f.movers[len(f.movers)-1].FetchPiece(&f.batch, f.store, l.Element)
			f.follow(coordsOf(sphere.Unpack(l.Position)), appendsTo)
		}
	}
	f.batch.Flush()
	return f
}

// Drop implements engine.PrefetchSteps.
func (f *prefetchSteps) Drop() {
	clear(f.movers)
	clear(f.paths[:cap(f.paths)])
	f.store, f.descentCache, f.steps, f.movers, f.paths = nil, descentCache{}, 0, f.movers[:0], f.paths[:0]
}

func (f *prefetchSteps) follow(to coords, use leafUse) {
	r := f.descentCache.guess(to)
	raw.PrefetchToWrite(r)
	f.paths = append(f.paths, path{to: to, region: r, use: use})
}

// Step implements engine.PrefetchSteps.
func (f *prefetchSteps) Step() { f.step() }

// step takes every lookup one level further, and reports whether there is more to do.
func (f *prefetchSteps) step() bool {
	defer f.batch.Flush()
	for i := len(f.paths) - 1; i >= 0; i-- { // backwards, so that new paths wait for the next step
		if !f.advance(&f.paths[i]) {
			last := len(f.paths) - 1
			f.paths[i], f.paths = f.paths[last], f.paths[:last]
		}
	}
	f.steps++
	switch f.steps {
	case 1:
		for i := range f.movers {
			f.movers[i].FetchSlot(&f.batch)
		}
		return true
	case 2:
		for i := range f.movers {
			if h, pos := f.movers[i].FetchRecord(&f.batch, f.store); h != 0 {
				f.follow(coordsOf(sphere.Unpack(pos)), leaves)
				f.paths[len(f.paths)-1].tag = h.Tag()
			}
		}
	}
	return len(f.paths) > 0
}

// Finish implements engine.PrefetchSteps.
func (f *prefetchSteps) Finish() {
	for f.step() {
	}
	for i := range f.movers {
		f.movers[i].FetchLock()
	}
	f.Drop()
}

// advance takes a path one level down, or asks for its leaf's entries and returns false. It reads without a lock: each
// pointer is loaded once and checked for nil, and p.bits bounds the descent.
//
//go:norace
func (f *prefetchSteps) advance(p *path) bool {
	n := p.node
	if n == nil {
		n, p.bits = f.top(p)
	} else if children := n.children; children != nil && p.bits > 0 {
		n = &children[quadrant(p.to, p.bits)]
		p.bits--
	} else if tags := n.tags; p.use == leaves && tags != nil {
		p.use = leavesTagged
		f.batch.AddRange(raw.Address(tags), uintptr(max(n.count, 1)))
		return true
	} else {
		f.fetchLeaf(*p)
		return false
	}
	p.node = n
	f.batch.AddRange(raw.Address(n), unsafe.Sizeof(*n))
	return true
}

func (f *prefetchSteps) top(p *path) (*node, uint8) {
	if r := p.region; r != nil && r.square().holds(p.to) {
		return r.root, r.bits
	}
	n, sq := f.descentCache.start(p.to)
	return n, sq.bits
}

// fetchLeaf asks for the entries that a path will use. It reads without a lock: a stale count or tag only picks the
// wrong entry.
//
//go:norace
func (f *prefetchSteps) fetchLeaf(p path) {
	count, tags := p.node.count, p.node.tags
	switch {
	case p.use == appendsTo:
		f.fetchEntry(p.node, count)
		f.batch.Add(raw.Address(tags) + uintptr(count))
		return
	case p.use == leavesTagged && tags != nil:
		for i := tags.next(p.tag, 0, count); i < count; i = tags.next(p.tag, i+1, count) {
			f.fetchEntry(p.node, i)
		}
		f.fetchEntry(p.node, count-1)
		return
	}
	p.node.prefetch(&f.batch)
	if p.use == searchesAround && p.bits > 0 { // the three leaves that meet at the nearest corner
		half := uint64(1) << (p.bits - 1)
		x, y := p.to.x-half+p.to.x&half<<1, p.to.y-half+p.to.y&half<<1
		for _, near := range [...]coords{{x, p.to.y}, {p.to.x, y}, {x, y}} {
			f.follow(near, scans)
		}
	}
}

// fetchEntry asks for one entry of a leaf. It reads without a lock: the index is reduced to the array's range, and the
// block itself is not read.
//
//go:norace
func (f *prefetchSteps) fetchEntry(leaf *node, i int) {
	if b := leaf.blocks[uint(i)/blockSize%leafBlocks]; b != nil {
		f.batch.Add(raw.Address(b) + uintptr(i)%blockSize*unsafe.Sizeof(Entry{}))
	}
}
