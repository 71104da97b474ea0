package geo

import (
	"bytes"
	"iter"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/fence"
	"github.com/ninegrid/ninegrid/engine/sphere"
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
		if f = ix.fences.Get(string(name)); f != nil {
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

// Inside returns the query for the members inside a fence.
func Inside(f *fence.Fence) *Query { return &Query{Shape: f.Shape, Filter: &f.Filter, Order: ByName} }

// Rehearse comes before a command that makes several changes, of which a fence could refuse a later one or need more
// locks for it. It runs write, which makes those changes and returns their first error, without changing anything.
// If that passes, so will the changes. A key that is held shared takes only one change, and needs no rehearsal.
func (ix *Index) Rehearse(fx *engine.Effects, write func() error) error {
	if ix.fences == nil || fx.Shared() {
		return nil
	}
	ix.fences.rehearsing = true
	defer func() { ix.fences.rehearsing = false }()
	return write()
}

// An occupant is a member inside a fence. One that has expired is inside until it is reclaimed.
type occupant struct {
	name []byte
	at   sphere.Point
}

// A fenceEdit is a fence being set, replaced or removed, and what that does to members.
type fenceEdit struct {
	old, next                           *fence.Fence // either may be nil
	leaving, entering, staying, expired []occupant
}

func (ix *Index) planEdit(tx *engine.Tx, old, next *fence.Fence) *fenceEdit {
	e := &fenceEdit{old: old, next: next}
	// A fence that changes its stream ends every visit on the old one, so that events alternate on each.
	sameStream := old != nil && next != nil && bytes.Equal(old.Stream, next.Stream)
	classify := func(f, other *fence.Fence, inOne, inBoth *[]occupant) {
		var s Search
		_ = s.Run(ix, Inside(f), beforeTime{}, func() { // there is no origin to miss
			for i, row := range s.rows {
				list := inOne
				if ix.store.Expired(row.handle, tx) {
					list = &e.expired
				} else if sameStream && other.Holds(row.Point, s.Fields(i)) {
					list = inBoth
				}
				if list != nil {
					*list = append(*list, occupant{bytes.Clone(s.Name(i)), row.Point})
				}
			}
		})
	}
	if old != nil {
		classify(old, next, &e.leaving, &e.staying)
	}
	if next != nil {
		classify(next, old, &e.entering, nil)
	}
	return e
}

// SetFence adds or replaces a fence whose stream has been cleared. The key is held exclusively.
func (ix *Index) SetFence(fx *engine.Effects, f *fence.Fence) (added bool, err error) {
	old, _ := ix.Fence([]byte(f.Name))
	if old != nil && old.Equal(f) {
		return false, nil
	}
	return old == nil, ix.editFences(fx, ix.planEdit(fx.Tx(), old, f))
}

// RemoveFences removes fences and counts those that existed. The key is held exclusively.
func (ix *Index) RemoveFences(fx *engine.Effects, names [][]byte) (int, error) {
	var edits []*fenceEdit
	planned := map[*fence.Fence]bool{}
	for _, name := range names {
		if f, _ := ix.Fence(name); f != nil && !planned[f] {
			edits, planned[f] = append(edits, ix.planEdit(fx.Tx(), f, nil)), true
		}
	}
	return len(edits), ix.editFences(fx, edits...)
}

// editFences first reclaims the expired members that the edits touch, so that none enters a fence after its end.
func (ix *Index) editFences(fx *engine.Effects, edits ...*fenceEdit) error {
	var exits []crossing
	var expired []occupant
	for _, e := range edits {
		if expired = append(expired, e.expired...); len(e.leaving) > 0 {
			exits = append(exits, crossing{fence: e.old, reason: byFence})
		}
	}
	reclaim := func() error {
		defer fx.Named("")
		for _, o := range expired {
			if err := ix.reclaim(fx, o.name); err != nil {
				return err
			}
		}
		return nil
	}
	if err := clearStreams(fx.Tx(), exits); err != nil {
		return err
	}
	if len(expired) > 0 {
		if err := fx.NeedLinks(); err != nil {
			return err
		}
	}
	if err := ix.Rehearse(fx, reclaim); err != nil {
		return err
	}
	if err := reclaim(); err != nil {
		return err
	}
	a := announcer{ix: ix, fx: fx}
	for _, e := range edits {
		a.edit(e)
	}
	return nil
}

func (a *announcer) edit(e *fenceEdit) {
	for _, o := range e.leaving {
		a.cross(crossing{e.old, false, byFence, o.at}, o.name, 0, o.at)
	}
	if e.next == nil {
		a.fx.Op(opRemoveFence).String(e.old.Name)
		a.ix.deleteFence(e.old)
		return
	}
	e.next.Write(a.fx.Op(opSetFence))
	a.ix.putFence(e.next)
	if e.old != nil && e.old.Dwell != e.next.Dwell {
		for _, o := range e.staying {
			a.settleStay(e.old, o.name, 0, o.at)
			a.beginStay(e.next, o.name)
		}
	}
	for _, o := range e.entering {
		a.cross(crossing{e.next, true, byFence, o.at}, o.name, 0, o.at)
	}
}

func (ix *Index) putFence(f *fence.Fence) {
	if ix.fences == nil {
		ix.fences = new(fencing)
	}
	ix.fences.Put(f)
}

func (ix *Index) deleteFence(f *fence.Fence) {
	if ix.fences.Delete(f); ix.fences.Len() == 0 {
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
			a.settleStay(f, member, ix.store.Extras(h).Deadline, sphere.Unpack(pos))
		}
		a.endStay(stay.Visit) // one that has no fence or member must not stay first for ever
	}
}
