package geo

import (
	"bytes"
	"maps"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/engine/store/members"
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

const (
	opSetExtendedFence engine.Op = opRemoveTombstone + 1 + iota // fence, definition, options, fields, loop
	opFenceFields                                               // fence, fields
	opMark                                                      // fence, member, Bool
	opDefer                                                     // stream, Int greatest length, Uint pairs, their Bytes
	opForgetWaiting                                             // stream
)

func writeDwell(w *codec.Writer, timer fence.DwellTimer) {
	w.String(timer.Fence).String(timer.Member).Int(timer.Due)
}

func writeFence(op func(engine.Op) *codec.Writer, f *fence.Fence) {
	if f.IsBasic() {
		f.Write(op(opSetFence))
	} else {
		f.WriteExtended(op(opSetExtendedFence))
	}
}

func writeWaiting(w *codec.Writer, stream string, e fence.WaitingEvent) {
	w.String(stream).Int(e.MaxLen).Uint(uint64(len(e.Entry) / 2))
	for _, text := range e.Entry {
		w.Bytes(text)
	}
}

// encodeFences leaves out undelivered events for a copy of the key, since they stay with the original.
func encodeFences(e *engine.Encoder, frozen fence.Frozen) {
	op, forCopy := e.Op, e.DataOnly
	for f := range tree.Ascend(frozen.Fences, 0) {
		writeFence(op, f)
		if dropped := frozen.Dropped[f.Name]; dropped != 0 && !forCopy {
			op(opDropped).String(f.Name).Int(dropped)
		}
	}
	for timer := range tree.Ascend(frozen.Timers, 0) {
		writeDwell(op(opStartDwell), timer)
	}
	for visit := range tree.Ascend(frozen.Marks, 0) {
		op(opMark).String(visit.Fence).String(visit.Member).Bool(true)
	}
	if forCopy {
		return
	}
	for _, stream := range slices.Sorted(maps.Keys(frozen.Waiting)) {
		for _, event := range frozen.Waiting[stream] {
			writeWaiting(op(opDefer), stream, event)
		}
	}
}

// EncodeDefinitions implements engine.Linked.
func (ix *Index) EncodeDefinitions(e *engine.Encoder) {
	if ix.fences != nil {
		encodeFences(e, ix.fences.Freeze())
	}
}

func (ix *Index) applyFenceOp(op engine.Op, r *codec.Reader) error {
	switch op {
	case opSetFence, opSetExtendedFence:
		f, err := fence.Read(r, op == opSetExtendedFence)
		if err == nil {
			ix.placeFence(f)
			ix.putFence(f)
		}
		return err
	case opDefer:
		return ix.applyDefer(r)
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
	case opForgetWaiting:
		ix.fences.ForgetWaiting(name)
		ix.releaseEmptyFences()
	default:
		f := ix.fences.Get(name)
		if f == nil || r.Err() != nil {
			return r.Fail("the fence is missing")
		}
		return ix.applyToFence(op, f, r)
	}
	return r.Err()
}

func (ix *Index) applyToFence(op engine.Op, f *fence.Fence, r *codec.Reader) error {
	switch op {
	case opDropped:
		ix.fences.CountDropped(f, r.Int())
	case opMark:
		ix.fences.Mark(fence.Visit{Fence: f.Name, Member: string(r.Bytes())}, r.Bool())
	case opFenceFields:
		fields := members.EncodedFields(r.Bytes())
		if r.Err() != nil || !fields.Valid() {
			return r.Fail("a fence has bad fields")
		}
		ix.fences.SetFields(f, fields.Decode())
	default:
		ix.fences.Delete(f)
		ix.releaseEmptyFences()
	}
	return r.Err()
}

func (ix *Index) applyDefer(r *codec.Reader) error {
	stream, e := string(r.Bytes()), fence.WaitingEvent{MaxLen: r.Int()}
	e.Entry = make([][]byte, 2*r.Count())
	for i := range e.Entry {
		e.Entry[i] = bytes.Clone(r.Bytes())
	}
	if r.Err() != nil || e.MaxLen < 0 || len(e.Entry) == 0 {
		return r.Fail("a waiting event is malformed")
	}
	ix.fenceSet().Defer(stream, e)
	ix.Alarm().Advance(1) // the next tick tries it, and knows the time
	return nil
}
