package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// Clone implements engine.Cloner.
func (ix *Index) Clone() engine.Value {
	clone := &Index{root: new(node)}
	ix.store.CloneTo(&clone.store)
	ix.root.cloneTo(clone.root, wholeTree())
	if ix.departed != nil {
		clone.departed = new(members.Store)
		ix.departed.CloneTo(clone.departed)
	}
	clone.tidy()
	return clone
}

// encodeInView writes the members' ops. It is a search, and detach is as in Query.
func (ix *Index) encodeInView(detach func(), op func(engine.Op) *codec.Writer) {
	var s Search
	_ = s.Run(ix, &Query{Detach: detach}, beforeTime, func() { // there is no origin to miss
		for i, r := range s.rows {
			name, x := s.Name(i), ix.store.Extras(r.handle)
			writeMember(op(wholeOp(&x)), wholeOp(&x), name, r.Pack(), &x)
		}
	})
}

// CopyInView is Clone for a reader. It takes longer, but as a search it holds up no writer; detach is as in Query.
func (ix *Index) CopyInView(detach func()) *Index {
	var w codec.Writer
	ix.encodeInView(detach, func(op engine.Op) *codec.Writer { return w.Byte(byte(op)) })
	var r codec.Reader
	r.Reset(w.Buf)
	copied := New()
	_ = copied.NewLoad()(&r) // the index's own ops
	return copied
}

// InView returns the index as a value whose Encode, called once, reads a view and leaves out the fences.
func (ix *Index) InView(detach func()) engine.Value { return inView{ix, detach} }

type inView struct {
	*Index
	detach func()
}

func (v inView) Encode(e *engine.Encoder) {
	v.encodeTombstones(e)
	v.encodeInView(v.detach, e.Op)
}
