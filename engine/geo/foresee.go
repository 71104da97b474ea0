package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/codec"
	"github.com/ninegrid/ninegrid/engine/members"
	"github.com/ninegrid/ninegrid/engine/sphere"
)

// A Foresight gathers the moves and searches that wait in a pipeline, and brings what they will read into the cache.
// One by one, each would wait for memory about seven times in a row; together, their waits overlap.
// The zero value is ready.
type Foresight struct {
	movers []members.Forecast
	paths  []path
	// sum keeps the compiler from dropping the reads.
	sum uint64
}

// A path is a descent to the leaf of a point.
type path struct {
	to   sphere.Point
	node *node
	bits uint8
	use  leafUse
}

type leafUse uint8

const (
	appendsTo leafUse = iota // only the leaf's end is needed
	scans
	searchesAround
)

// Move notes a member's move. The name must stay as it is until Fetch.
func (f *Foresight) Move(name []byte, to sphere.Point) {
	f.movers, f.paths = append(f.movers, members.Forecast{Name: name}), append(f.paths, path{to: to})
}

// Search notes a search from an origin.
func (f *Foresight) Search(origin sphere.Point) {
	f.paths = append(f.paths, path{to: origin, use: searchesAround})
}

// Fetch reads ahead in an index whose key is held, and forgets what was noted. It takes no inner lock: see
// members.Store.Foresee.
func (f *Foresight) Fetch(ix *Index) {
	ix.store.Foresee(f.movers)
	for i := range f.movers {
		if m := &f.movers[i]; m.Found {
			f.paths = append(f.paths, path{to: sphere.Unpack(m.Pos), use: scans})
		}
	}
	f.descend(ix, f.paths)
	direct := len(f.paths)
	for _, p := range f.paths[:direct] {
		if p.use == searchesAround && p.bits > 0 { // the three leaves that meet at the nearest corner
			half := uint32(1) << (p.bits - 1)
			x, y := p.to.X-half+p.to.X&half<<1, p.to.Y-half+p.to.Y&half<<1
			for _, near := range [...]sphere.Point{{X: x, Y: p.to.Y}, {X: p.to.X, Y: y}, {X: x, Y: y}} {
				f.paths = append(f.paths, path{to: near, use: scans})
			}
		}
	}
	f.descend(ix, f.paths[direct:])
	f.readLeaves()
	clear(f.movers)
	clear(f.paths)
	f.movers, f.paths = f.movers[:0], f.paths[:0]
}

// descend takes all paths down a level at a time.
//
//go:norace
func (f *Foresight) descend(ix *Index, paths []path) {
	for i := range paths {
		p := &paths[i]
		n, sq := ix.start(p.to)
		p.node, p.bits = n, sq.bits
	}
	for deeper := true; deeper; {
		deeper = false
		for i := range paths { // without a branch, which would be guessed wrong and cut the overlap short
			f.sum += uint64(paths[i].node.count)
		}
		for i := range paths {
			p := &paths[i]
			if r := p.node.region; r != nil {
				f.sum += uint64(r.bits)
			}
			if children := p.node.children; children != nil && p.bits > 0 {
				p.node, deeper = &children[quadrant(p.to, p.bits)], true
				p.bits--
			}
		}
	}
}

//go:norace
func (f *Foresight) readLeaves() {
	for i := range f.paths { // a node spans two cache lines
		if f.paths[i].node.blocks[leafBlocks-1] != nil {
			f.sum++
		}
	}
	for _, p := range f.paths {
		if p.use == appendsTo {
			f.sum += uint64(p.node.fetchEnd())
		} else {
			f.sum += uint64(p.node.fetch())
		}
	}
}

// NewForesee implements engine.Foreseer.
func (ix *Index) NewForesee() func(effects [][]byte) {
	var f Foresight
	return func(effects [][]byte) {
		var r codec.Reader
		for _, ops := range effects {
			if r.Reset(ops); engine.Op(r.Byte()) <= opReport {
				f.Move(r.Bytes(), sphere.Unpack(r.Fixed64()))
			}
		}
		f.Fetch(ix)
	}
}
