package geo

import (
	"iter"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// dwellsPerTick bounds the dwell events of one Tick.
const dwellsPerTick = 256

type fenceState struct {
	fence.Set
	dryRun bool
}

// HasDefinitions implements engine.Defining.
func (ix *Index) HasDefinitions() bool { return ix.fences != nil }

// Links implements engine.Linked.
func (ix *Index) Links() []string {
	if ix.fences == nil {
		return nil
	}
	return ix.fences.Streams()
}

// Fence returns a fence, or nil, and the number of its events that were dropped.
func (ix *Index) Fence(name []byte) (f *fence.Fence, dropped int64) {
	if ix.fences != nil {
		f = ix.fences.Get(string(name))
		if f != nil {
			dropped = ix.fences.Dropped(f)
		}
	}
	return f, dropped
}

// Fences yields the fences in order of name.
func (ix *Index) Fences() iter.Seq[*fence.Fence] {
	if ix.fences == nil {
		return slices.Values([]*fence.Fence(nil))
	}
	return ix.fences.All()
}

// FencesAt returns the fences whose shapes contain p, in order of name.
func (ix *Index) FencesAt(p sphere.Point) []*fence.Fence {
	if ix.fences == nil {
		return nil
	}
	found := ix.fences.AppendAround(nil, p)
	found = slices.DeleteFunc(found, func(f *fence.Fence) bool { return !f.Shape.Contains(p) })
	slices.SortFunc(found, (*fence.Fence).Compare)
	return found
}

// DryRun keeps a command with several changes atomic. A fence could refuse a later change, or need more locks for it,
// after earlier ones were made. So the command first passes its changes here as write, which is run without changing
// anything. If that returns no error, neither will the real run. A key that is held shared takes only one change, and
// needs no dry run.
func (ix *Index) DryRun(fx *engine.Effects, write func() error) error {
	if ix.fences == nil || fx.Shared() {
		return nil
	}
	ix.fences.dryRun = true
	defer func() { ix.fences.dryRun = false }()
	return write()
}

func (ix *Index) putFence(f *fence.Fence) {
	if ix.fences == nil {
		ix.fences = new(fenceState)
	}
	ix.fences.Put(f)
}

func (ix *Index) deleteFence(f *fence.Fence) {
	ix.fences.Delete(f)
	if ix.fences.Len() == 0 {
		ix.fences = nil
	}
}

func (ix *Index) startDwell(timer fence.DwellTimer) {
	ix.fences.StartDwell(timer)
	ix.Alarm().Advance(timer.Due)
}

// fireDwells writes a bounded share of the dwell events that are due, and brings the alarm forward to the next.
func (ix *Index) fireDwells(fx *engine.Effects) {
	a := eventWriter{ix: ix, fx: fx}
	for fired := 0; ; fired++ {
		timer, found := ix.fences.FirstDwell()
		if !found {
			return
		}
		if timer.Due > fx.Tx().Now() || fired == dwellsPerTick {
			ix.Alarm().Advance(timer.Due)
			return
		}
		member := []byte(timer.Member)
		f := ix.fences.Get(timer.Fence)
		if h, pos := ix.store.Peek(member); f != nil && h != 0 {
			a.finishDwell(f, member, ix.store.Deadline(h), sphere.Unpack(pos))
		}
		a.stopDwell(timer.Visit) // one that has no fence or member must not stay first for ever
	}
}
