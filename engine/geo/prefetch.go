package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// A Lookahead loads into the processor's cache what coming moves and searches will read.
type Lookahead struct{ quadtree.Prefetch }

// Begin starts a group.
func (f *Lookahead) Begin(ix *Index) { f.Prefetch.Begin(&ix.tree) }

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
