package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// The ops of fences. Events are ops of their streams, so applying these fires none.
const (
	opSetFence    engine.Op = opRemove + 1 + iota // fence, definition
	opRemoveFence                                 // fence
	opBeginStay                                   // fence, member, Int due
	opEndStay                                     // fence, member
	opDropped                                     // fence, Int events
)

func writeStay(w *codec.Writer, stay fence.Stay) {
	w.String(stay.Fence).String(stay.Member).Int(stay.Due)
}

func encodeFences(e *engine.Encoder, frozen fence.Frozen) {
	for f := range frozen.Fences.Ascend(0) {
		f.Write(e.Op(opSetFence))
		if dropped := frozen.Dropped[f.Name]; dropped != 0 {
			e.Op(opDropped).String(f.Name).Int(dropped)
		}
	}
	for stay := range frozen.Stays.Ascend(0) {
		writeStay(e.Op(opBeginStay), stay)
	}
}

func (ix *Index) applyFenceOp(op engine.Op, r *codec.Reader) error {
	if op == opSetFence {
		f, err := fence.Read(r)
		if err == nil {
			ix.putFence(f)
		}
		return err
	}
	if ix.fences == nil {
		return r.Fail("the key has no fences")
	}
	name := string(r.Bytes())
	switch op {
	case opBeginStay:
		stay := fence.Stay{Visit: fence.Visit{Fence: name, Member: string(r.Bytes())}, Due: r.Int()}
		if stay.Due <= 0 {
			return r.Fail("a dwell timer has a bad time")
		}
		ix.beginStay(stay)
	case opEndStay:
		ix.fences.EndStay(fence.Visit{Fence: name, Member: string(r.Bytes())})
	default:
		f := ix.fences.Get(name)
		if f == nil || r.Err() != nil {
			return r.Fail("the fence is missing")
		}
		if op == opDropped {
			ix.fences.CountDropped(f, r.Int())
		} else {
			ix.deleteFence(f)
		}
	}
	return r.Err()
}
