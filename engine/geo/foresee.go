package geo

import (
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// A Lookahead brings into the cache what a group of coming moves and searches will read. One by one, each would wait
// for memory about seven times in a row. Each Step takes all of them one wait further, and other work can go on
// between steps.
//
// Steps hold no lock. So they read only single words of what may be changing, and check each before use. The zero
// value is ready.
type Lookahead struct {
	store    *members.Store
	entrance entrance
	steps    int
	movers   []members.Forecast
	paths    []path
	batch    raw.Batch
}

// A path is a descent to the leaf of a point.
type path struct {
	to     spot
	region *region // a guess, while node is nil
	node   *node
	bits   uint8
	use    leafUse
	tag    byte // of the member that leaves
}

type leafUse uint8

const (
	appendsTo    leafUse = iota // only the leaf's end is needed
	leaves                      // its tags are needed, and then one entry and the end
	leavesTagged                // the tags have been asked for
	scans
	searchesAround
)

// Begin starts a group, and drops what is left of the last. The key is held until the group has been noted.
func (f *Lookahead) Begin(ix *Index) {
	f.Drop()
	f.store, f.entrance = &ix.store, entranceTo(ix.root)
	if ix.trunk != nil {
		f.entrance = ix.trunk.entrance
	}
}

// Drop lets go of the index.
func (f *Lookahead) Drop() {
	clear(f.movers)
	clear(f.paths[:cap(f.paths)])
	f.store, f.entrance, f.steps, f.movers, f.paths = nil, entrance{}, 0, f.movers[:0], f.paths[:0]
}

// Move notes a member's move.
func (f *Lookahead) Move(name []byte, to sphere.Point) {
	f.movers = append(f.movers, members.Forecast{})
	f.movers[len(f.movers)-1].Aim(&f.batch, f.store, name)
	f.follow(spotOf(to), appendsTo)
}

// End follows the last Move or Search of the group.
func (f *Lookahead) End() { f.batch.Flush() }

// Search notes a search from an origin.
func (f *Lookahead) Search(origin sphere.Point) { f.follow(spotOf(origin), searchesAround) }

func (f *Lookahead) follow(to spot, use leafUse) {
	r := f.entrance.guess(to)
	raw.PrefetchToWrite(r)
	f.paths = append(f.paths, path{to: to, region: r, use: use})
}

// Step reports whether there is more to do.
func (f *Lookahead) Step() bool {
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
			f.movers[i].Approach(&f.batch)
		}
		return true
	case 2:
		for i := range f.movers {
			if h, pos := f.movers[i].Position(&f.batch, f.store); h != 0 {
				f.follow(spotOf(sphere.Unpack(pos)), leaves)
				f.paths[len(f.paths)-1].tag = h.Tag()
			}
		}
	}
	return len(f.paths) > 0
}

// Finish takes the steps that are left, just before the group is run.
func (f *Lookahead) Finish() {
	for f.Step() {
	}
	for i := range f.movers {
		f.movers[i].Claim()
	}
	f.Drop()
}

// advance takes a path one level down, or asks for its leaf's entries and reports that it has ended.
//
//go:norace
func (f *Lookahead) advance(p *path) bool {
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
		f.arrive(*p)
		return false
	}
	p.node = n
	f.batch.AddRange(raw.Address(n), unsafe.Sizeof(*n))
	return true
}

func (f *Lookahead) top(p *path) (*node, uint8) {
	if r := p.region; r != nil && r.square().holds(p.to) {
		return r.root, r.bits
	}
	n, sq := f.entrance.start(p.to)
	return n, sq.bits
}

//go:norace
func (f *Lookahead) arrive(p path) {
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
		for _, near := range [...]spot{{x, p.to.y}, {p.to.x, y}, {x, y}} {
			f.follow(near, scans)
		}
	}
}

//go:norace
func (f *Lookahead) fetchEntry(leaf *node, i int) {
	if b := leaf.blocks[uint(i)/blockSize%leafBlocks]; b != nil {
		f.batch.Add(raw.Address(b) + uintptr(i)%blockSize*unsafe.Sizeof(entry{}))
	}
}

// NewForesee implements engine.Foreseer.
func (ix *Index) NewForesee() func(effects [][]byte) {
	var f Lookahead
	return func(effects [][]byte) {
		var r codec.Reader
		f.Begin(ix)
		for _, ops := range effects {
			r.Reset(ops)
			if op := engine.Op(r.Byte()); op <= opReport || op == opValues || op == opPutAll {
				f.Move(r.Bytes(), sphere.Unpack(r.Fixed64()))
			}
		}
		f.End()
		f.Finish()
	}
}
