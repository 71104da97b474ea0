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
	opStartDwell                                  // fence, member, Int due
	opStopDwell                                   // fence, member
	opDropped                                     // fence, Int events
)

func writeDwell(w *codec.Writer, timer fence.DwellTimer) {
	w.String(timer.Fence).String(timer.Member).Int(timer.Due)
}

func encodeFences(e *engine.Encoder, frozen fence.Frozen) {
	for f := range frozen.Fences.Ascend(0) {
		f.Write(e.Op(opSetFence))
		if dropped := frozen.Dropped[f.Name]; dropped != 0 {
			e.Op(opDropped).String(f.Name).Int(dropped)
		}
	}
	for timer := range frozen.Timers.Ascend(0) {
		writeDwell(e.Op(opStartDwell), timer)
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
	case opStartDwell:
		timer := fence.DwellTimer{Visit: fence.Visit{Fence: name, Member: string(r.Bytes())}, Due: r.Int()}
		if timer.Due <= 0 {
			return r.Fail("a dwell timer has a bad time")
		}
		ix.startDwell(timer)
	case opStopDwell:
		ix.fences.StopDwell(fence.Visit{Fence: name, Member: string(r.Bytes())})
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
