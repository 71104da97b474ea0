package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// Clone implements engine.Cloner.
func (ix *Index) Clone() engine.Value {
	clone := new(Index)
	ix.store.CloneTo(&clone.store)
	ix.tree.CloneTo(&clone.tree, &clone.store)
	if ix.tombstones != nil {
		clone.tombstones = new(members.Store)
		ix.tombstones.CloneTo(clone.tombstones)
	}
	clone.rebalance()
	return clone
}

// encodeInView writes an op for each member. It runs as a search, so on a large index it reads a point-in-time view and
// calls detach, as Query.Detach describes.
func (ix *Index) encodeInView(detach func(), op func(engine.Op) *codec.Writer) {
	var s Search
	_ = s.Run(ix, &Query{Detach: detach}, beforeTime, func() { // there is no origin to miss
		for i := range s.Len() {
			r := s.Entry(i)
			name, x := s.Name(i), ix.store.Extras(r.Handle)
			writeMember(op(wholeOp(&x)), wholeOp(&x), name, r.Pack(), &x)
		}
	})
}

// CopyInView is like Clone, but needs the key only shared. It takes longer, and holds up no writer. detach is as
// Query.Detach.
func (ix *Index) CopyInView(detach func()) *Index {
	var w codec.Writer
	ix.encodeInView(detach, func(op engine.Op) *codec.Writer { return w.Byte(byte(op)) })
	var r codec.Reader
	r.Reset(w.Buf)
	copied := New()
	_ = copied.NewLoad()(&r) // the index's own ops
	return copied
}

// InView wraps the index for DUMP. The result's Encode, which may be called once with the key held exclusively, holds up no
// writer.
func (ix *Index) InView(detach func()) engine.Value { return inView{ix, detach} }

type inView struct {
	*Index
	detach func()
}

func (v inView) Encode(e *engine.Encoder) {
	v.encodeTombstones(e)
	if v.fences == nil {
		v.encodeInView(v.detach, e.Op)
		return
	}
	fences := v.fences.Freeze()
	v.encodeInView(v.detach, e.Op)
	encodeFences(e, fences)
}
