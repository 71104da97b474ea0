package geo

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// An occupant is a member inside a fence. One that has expired is inside until it is reclaimed.
type occupant struct {
	name []byte
	at   sphere.Point
}

// An eventBatch is the members who enter or leave a fence together because the fence changed, in order of name.
type eventBatch struct {
	listed []occupant
	// trimmed counts further members, before those listed, whose events MAXLEN would drop before anyone could read
	// them.
	trimmed int
}

// A fenceEdit is a fence being set, replaced or removed, and what that does to members.
type fenceEdit struct {
	old, next         *fence.Fence // either may be nil
	leaving, entering eventBatch
	staying, expired  []occupant
}

// occupants lists, in order of name, the members inside a fence that keep accepts. If last is not 0, it lists only that
// many from the end.
func (ix *Index) occupants(f *fence.Fence, keep func(quadtree.Entry) bool, last int) (list []occupant) {
	var s Search
	var names quadtree.NameCopies
	q := &Query{Shape: f.Shape, Filter: &f.Filter, Order: quadtree.LastNameFirst, Limit: last, Keep: keep}
	_ = s.Run(ix, q, beforeTime, func() { // there is no origin to miss
		list = make([]occupant, s.Len())
		for i := range list {
			list[i] = occupant{names.Add(s.Name(i)), s.Point(i)}
		}
	})
	slices.Reverse(list)
	return list
}

// eventBatchOf finds the members inside a fence that keep accepts, and makes sure that their events can be written.
func (ix *Index) eventBatchOf(tx *engine.Tx, f *fence.Fence, keep func(quadtree.Entry) bool) (eventBatch, error) {
	if err := tx.Need(f.Stream, engine.Exclusive); err != nil {
		return eventBatch{}, err
	}
	count, _ := new(Search).Count(ix, &Query{Shape: f.Shape, Filter: &f.Filter, Keep: keep}, beforeTime) // there is no origin to miss
	if count == 0 {
		return eventBatch{}, nil
	}
	if err := CheckStream(tx, f); err != nil {
		return eventBatch{}, err
	}
	events, _, _ := engine.Write[*stream.Stream](tx, f.Stream) // it has just been checked
	needed := count
	if f.Dwell == 0 && (events == nil || !events.HasDefinitions()) { // timers and rules need every one
		needed = int(min(int64(count), max(f.MaxLen, 1)))
	}
	return eventBatch{ix.occupants(f, keep, needed), count - needed}, nil
}

func (ix *Index) planEdit(tx *engine.Tx, old, next *fence.Fence) (*fenceEdit, error) {
	e := &fenceEdit{old: old, next: next}
	// A fence that changes its stream ends every visit on the old one, so that events alternate on each.
	sameStream := old != nil && next != nil && bytes.Equal(old.Stream, next.Stream)
	mayHaveExpired := ix.store.MayHaveExpired(tx)
	expired := func(m quadtree.Entry) bool { return mayHaveExpired && ix.store.Expired(m.Handle, tx) }
	alsoIn := func(other *fence.Fence, wanted bool) func(quadtree.Entry) bool {
		if !sameStream && !mayHaveExpired {
			return nil
		}
		return func(m quadtree.Entry) bool {
			return !expired(m) && wanted == (sameStream && other.Holds(m.Point, ix.store.Fields(m.Handle)))
		}
	}
	var err error
	if old != nil {
		e.leaving, err = ix.eventBatchOf(tx, old, alsoIn(next, false))
	}
	if next != nil && err == nil {
		e.entering, err = ix.eventBatchOf(tx, next, alsoIn(old, false))
	}
	if err != nil {
		return nil, err
	}
	if sameStream && old.Dwell != next.Dwell {
		e.staying = ix.occupants(old, alsoIn(next, true), 0)
	}
	for _, f := range []*fence.Fence{old, next} {
		if f != nil && mayHaveExpired {
			e.expired = append(e.expired, ix.occupants(f, expired, 0)...)
		}
	}
	return e, nil
}

// SetFence adds or replaces a fence, whose stream CheckStream has approved. The key is held exclusively.
func (ix *Index) SetFence(fx *engine.Effects, f *fence.Fence) (added bool, err error) {
	old, _ := ix.Fence([]byte(f.Name))
	if old != nil && old.Equal(f) {
		return false, nil
	}
	edit, err := ix.planEdit(fx.Tx(), old, f)
	if err != nil {
		return false, err
	}
	return old == nil, ix.editFences(fx, edit)
}

// RemoveFences removes fences and counts those that existed. The key is held exclusively.
func (ix *Index) RemoveFences(fx *engine.Effects, names [][]byte) (int, error) {
	var fences []*fence.Fence
	var missing error // all the locks are asked for at once
	listed := map[*fence.Fence]bool{}
	for _, name := range names {
		if f, _ := ix.Fence(name); f != nil && !listed[f] {
			fences, listed[f] = append(fences, f), true
			missing = cmp.Or(fx.Tx().Need(f.Stream, engine.Exclusive), missing)
		}
	}
	if missing != nil {
		return 0, missing
	}
	edits := make([]*fenceEdit, len(fences))
	for i, f := range fences {
		var err error
		edits[i], err = ix.planEdit(fx.Tx(), f, nil)
		if err != nil {
			return 0, err
		}
	}
	return len(edits), ix.editFences(fx, edits...)
}

// editFences first reclaims the expired members that the edits touch, so that none enters a fence after its end.
func (ix *Index) editFences(fx *engine.Effects, edits ...*fenceEdit) error {
	var expired []occupant
	for _, e := range edits {
		expired = append(expired, e.expired...)
	}
	reclaim := func() error {
		defer fx.Named("")
		for _, o := range expired {
			if err := ix.applyDue(fx, o.name); err != nil {
				return err
			}
		}
		return nil
	}
	if len(expired) > 0 {
		if err := fx.NeedLinks(); err != nil {
			return err
		}
	}
	if err := ix.DryRun(fx, reclaim); err != nil {
		return err
	}
	if err := reclaim(); err != nil {
		return err
	}
	a := eventWriter{ix: ix, fx: fx}
	for _, e := range edits {
		a.edit(e)
	}
	return nil
}

func (a *eventWriter) edit(e *fenceEdit) {
	a.crossAll(e.old, false, e.leaving)
	if e.next == nil {
		a.fx.Op(opRemoveFence).String(e.old.Name)
		a.ix.deleteFence(e.old)
		return
	}
	e.next.Write(a.fx.Op(opSetFence))
	a.ix.putFence(e.next)
	for _, o := range e.staying {
		a.finishDwell(e.old, o.name, 0, o.at)
		a.startDwell(e.next, o.name)
	}
	a.crossAll(e.next, true, e.entering)
}

func (a *eventWriter) crossAll(f *fence.Fence, enters bool, c eventBatch) {
	for _, o := range c.listed {
		a.cross(crossing{fence: f, enters: enters, reason: byFence, at: o.at}, o.name, 0, o.at)
	}
	if c.trimmed > 0 && a.stream != nil { // a reader can tell from this count that it has missed events
		marks := a.stream.Marks()
		marks.Added += min(int64(c.trimmed), math.MaxInt64-marks.Added)
		a.stream.SetMarks(a.streamFx, marks)
	}
}
