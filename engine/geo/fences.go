package geo

import (
	"iter"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// staysPerTick bounds the dwell events of one Tick.
const staysPerTick = 256

type fencing struct {
	fence.Set
	rehearsing bool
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

// DryRun comes before a command that makes several changes, of which a fence could refuse a later one or need more
// locks for it. It runs write, which makes those changes and returns their first error, without changing anything.
// If that passes, so will the changes. A key that is held shared takes only one change, and needs no rehearsal.
func (ix *Index) DryRun(fx *engine.Effects, write func() error) error {
	if ix.fences == nil || fx.Shared() {
		return nil
	}
	ix.fences.rehearsing = true
	defer func() { ix.fences.rehearsing = false }()
	return write()
}

func (ix *Index) putFence(f *fence.Fence) {
	if ix.fences == nil {
		ix.fences = new(fencing)
	}
	ix.fences.Put(f)
}

func (ix *Index) deleteFence(f *fence.Fence) {
	ix.fences.Delete(f)
	if ix.fences.Len() == 0 {
		ix.fences = nil
	}
}

func (ix *Index) beginStay(stay fence.Stay) {
	ix.fences.BeginStay(stay)
	ix.Alarm().Advance(stay.Due)
}

// fireStays writes a bounded share of the dwell events that are due, and brings the alarm forward to the next.
func (ix *Index) fireStays(fx *engine.Effects) {
	a := announcer{ix: ix, fx: fx}
	for fired := 0; ; fired++ {
		stay, found := ix.fences.FirstStay()
		if !found {
			return
		}
		if stay.Due > fx.Tx().Now() || fired == staysPerTick {
			ix.Alarm().Advance(stay.Due)
			return
		}
		member := []byte(stay.Member)
		f := ix.fences.Get(stay.Fence)
		if h, pos := ix.store.Peek(member); f != nil && h != 0 {
			a.settleStay(f, member, ix.store.Deadline(h), sphere.Unpack(pos))
		}
		a.endStay(stay.Visit) // one that has no fence or member must not stay first for ever
	}
}
