package geo

import (
	"math"
	"math/bits"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// usualOpSize is about the bytes of an op that places a member with a short name.
const usualOpSize = 15

// NewLoad implements engine.Bulk.
func (ix *Index) NewLoad() func(*codec.Reader) error {
	batch := ix.store.NewBatch()
	return func(r *codec.Reader) error { return ix.load(batch, r) }
}

// load applies a batch of a snapshot's ops. It fills the store in the order of the names' hashes and, on another core,
// the tree in the order of positions, so that neither is written at random.
func (ix *Index) load(batch *members.Batch, r *codec.Reader) error {
	if ix.fences != nil { // a fence may follow one of the members, so they are applied one by one
		return nil
	}
	batch.Reset(r.Len()/usualOpSize, ix.tree.Reset)
	bounds := sphere.Rect{MinX: math.MaxUint32, MinY: math.MaxUint32}
	for r.Len() > 0 {
		before := *r
		op := engine.Op(r.Byte())
		if op == opExpect {
			batch.Expected = r.Uint()
			continue
		}
		if op != opPlace && op != opPut && op != opPutAll {
			*r = before
			break
		}
		name := r.Bytes()
		at, extras, fields := readMember(op, r)
		if r.Err() != nil {
			return r.Err()
		}
		batch.Add(name, at.Pack(), &extras, fields)
		bounds = sphere.Rect{
			MinX: min(bounds.MinX, at.X), MinY: min(bounds.MinY, at.Y),
			MaxX: max(bounds.MaxX, at.X), MaxY: max(bounds.MaxY, at.Y),
		}
	}
	if r.Err() != nil {
		return r.Err()
	}
	// The key is the geohash within the bounds, at eight bits a side.
	shift := max(bits.Len32(max(bounds.MaxX-bounds.MinX, bounds.MaxY-bounds.MinY))-8, 0)
	allNew := batch.Commit(func() {
		ix.tree.Place(batch.Sorted(func(a *members.Arrival) uint16 {
			at := sphere.Unpack(a.Pos)
			return uint16(sphere.Point{X: at.X >> shift & 0xFF, Y: at.Y >> shift & 0xFF}.Hash())
		}))
	})
	if !allNew {
		return r.Fail("a geo member is listed twice")
	}
	ix.rebalance()
	return nil
}
