package geo

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/stream"
)

// A fenceChange is a fence being set, replaced or removed.
type fenceChange struct {
	old, next *fence.Fence // either may be nil
	byTime    bool         // the old one has expired, which cannot be refused
}

// A fenceEdit is a change, and what it does to members.
type fenceEdit struct {
	fenceChange
	leaving, entering crowd
	// staying is listed only if its timers or marks must change.
	staying []sighting
	// expired are the members that must be reclaimed first, so that none enters a fence after its end.
	expired [][]byte
}

// A crowd is the members who enter a fence together, or leave it, in order of name.
type crowd struct {
	listed []sighting
	// trimmed counts those before them, whose events MAXLEN would drop before anything could see them.
	trimmed int
}

// watches reports that a fence, which may be nil, has a stream and is somewhere.
func watches(f *fence.Fence) bool { return f != nil && f.HasStream && f.Area() != nil }

// watched is the query for the members that keep accepts, among those that may be inside a fence.
func watched(f *fence.Fence, keep func(quadtree.Entry) bool) *Query {
	return &Query{Shape: f.Area().Watched().Indexed(), Filter: &f.Filter, Keep: keep}
}

// sightings lists a query's members in order of name, expired or not: the last so many, or all for 0.
func (ix *Index) sightings(q *Query, last int, withFields bool) (list []sighting) {
	var s Search
	var names quadtree.NameCopies
	q.Order, q.Limit = quadtree.LastNameFirst, last
	_ = s.Run(ix, q, beforeTime, func() { // there is no origin to miss
		list = make([]sighting, s.Len())
		for i := range list {
			list[i] = sighting{name: names.Add(s.Name(i)), at: s.Point(i), was: s.Point(i)}
			if withFields {
				list[i].fields = s.Fields(i).Clone()
			}
		}
	})
	slices.Reverse(list)
	return list
}

// crowdOf finds the members of a fence that keep accepts, and makes sure that their events can be written.
func (ix *Index) crowdOf(tx *engine.Tx, f *fence.Fence, keep func(quadtree.Entry) bool, byTime bool) (crowd, error) {
	q := watched(f, keep)
	count, _ := new(Search).Count(ix, q, beforeTime) // there is no origin to miss
	if count == 0 {
		return crowd{}, nil
	}
	unwritable := CheckStream(tx, f)
	if unwritable != nil && !byTime {
		return crowd{}, unwritable
	}
	events, _, _ := engine.Write[*stream.Stream](tx, f.Stream) // CheckStream has said what is wrong
	needed := count
	if f.Dwell == 0 && (events == nil || !events.HasDefinitions()) && unwritable == nil { // timers and rules need every one
		needed = int(min(int64(count), max(f.MaxLen, 1)))
	}
	return crowd{ix.sightings(q, needed, f.WithFields), count - needed}, nil
}

// isSimple reports that a fence's members are just those in its shape that pass its filter.
func isSimple(f *fence.Fence) bool { return f.Margin == 0 && f.Deadline == 0 && !f.Follows }

func (ix *Index) planEdit(tx *engine.Tx, change fenceChange) (e *fenceEdit, err error) {
	e = &fenceEdit{fenceChange: change}
	old, next := change.old, change.next
	if next != nil {
		ix.placeFence(next)
	}
	// A fence that changes its stream ends every visit on the old one, so that events alternate on each.
	continues := watches(old) && watches(next) && bytes.Equal(old.Stream, next.Stream) && !old.Expired(tx)
	mayHaveExpired := ix.store.MayHaveExpired(tx)
	var buf members.NameBuffer
	// goes returns the test that a member is inside the old fence, and will be inside the next, as wanted.
	goes := func(f *fence.Fence, wasInside, willBeInside bool) func(quadtree.Entry) bool {
		if !continues && !mayHaveExpired && isSimple(f) {
			return nil
		}
		return func(m quadtree.Entry) bool {
			var was, will fence.Standing
			if continues || f == old {
				was = ix.standing(old, m, &buf)
			}
			if (continues || f == next) && !next.IsAnchor(ix.store.Name(m.Handle, &buf)) {
				will = next.Next(was, next.Area(), m.Point, ix.store.Fields(m.Handle), true)
			}
			return was.Inside == wasInside && will.Inside == willBeInside && (!mayHaveExpired || ix.live(m.Handle, tx))
		}
	}
	if watches(old) {
		e.leaving, err = ix.crowdOf(tx, old, goes(old, true, false), change.byTime)
	}
	if watches(next) && err == nil {
		e.entering, err = ix.crowdOf(tx, next, goes(next, false, true), false)
	}
	if continues && (old.Dwell != next.Dwell || next.Margin != 0) {
		e.staying = ix.sightings(watched(old, goes(old, true, true)), 0, old.WithFields)
	}
	if mayHaveExpired {
		e.expired = slices.Concat(ix.expiredIn(old, tx), ix.expiredIn(next, tx))
	}
	return e, err
}

// expiredIn lists the expired members that a fence, which may be nil, might hold or follow.
func (ix *Index) expiredIn(f *fence.Fence, clock members.Clock) (names [][]byte) {
	if !watches(f) {
		return nil
	}
	if f.Follows && !ix.Has(f.Anchor, clock) {
		names = append(names, f.Anchor)
	}
	for _, m := range ix.sightings(watched(f, func(m quadtree.Entry) bool { return !ix.live(m.Handle, clock) }), 0, false) {
		names = append(names, m.name)
	}
	return names
}

// SetFence adds or replaces a fence whose stream CheckStream has approved. The key is held exclusively.
func (ix *Index) SetFence(fx *engine.Effects, f *fence.Fence) (added bool, err error) {
	old := ix.storedFence([]byte(f.Name))
	if old != nil && old.Equal(f) {
		return false, nil
	}
	return old == nil || old.Expired(fx.Tx()), ix.editFences(fx, []fenceChange{{old: old, next: f}})
}

// SetFenceFields merges normalized changes into the fields of a fence of the key, and counts those that are new. The key is
// held exclusively.
func (ix *Index) SetFenceFields(fx *engine.Effects, f *fence.Fence, changes []members.Field) (added int) {
	fields := members.FieldsOf(members.Normalize(slices.Concat(f.Fields.List(), changes)))
	if !fields.Equal(f.Fields) {
		fields.Write(fx.Op(opFenceFields).String(f.Name))
		ix.fences.SetFields(f, fields)
	}
	return fields.Len() - f.Fields.Len()
}

// RemoveFences removes fences and counts those that existed. The key is held exclusively.
func (ix *Index) RemoveFences(fx *engine.Effects, names [][]byte) (int, error) {
	var changes []fenceChange
	listed := map[*fence.Fence]bool{}
	for _, name := range names {
		if f := ix.Fence(name, fx.Tx()); f != nil && !listed[f] {
			changes, listed[f] = append(changes, fenceChange{old: f}), true
		}
	}
	return len(changes), ix.editFences(fx, changes)
}

func (ix *Index) planEdits(tx *engine.Tx, changes []fenceChange) (edits []*fenceEdit, expired [][]byte, err error) {
	for _, change := range changes { // all the locks are asked for at once
		if change.old != nil && change.old.HasStream {
			err = cmp.Or(tx.Need(change.old.Stream, engine.Exclusive), err)
		}
	}
	for i := 0; i < len(changes) && err == nil; i++ {
		var e *fenceEdit
		e, err = ix.planEdit(tx, changes[i])
		edits, expired = append(edits, e), append(expired, e.expired...)
	}
	return edits, expired, err
}

// editFences makes all the changes, or none.
func (ix *Index) editFences(fx *engine.Effects, changes []fenceChange) error {
	edits, expired, err := ix.planEdits(fx.Tx(), changes)
	if err == nil && len(expired) > 0 {
		err = ix.reclaim(fx, expired)
		if err == nil { // a fence may have followed one of them
			edits, _, err = ix.planEdits(fx.Tx(), changes)
		}
	}
	if err != nil {
		return err
	}
	fx.Tx().FinishEndings() // if the key has just expired, its fences end before new ones begin
	w := eventWriter{ix: ix, fx: fx, tx: fx.Tx()}
	for _, e := range edits {
		w.edit(e)
	}
	return nil
}

func (ix *Index) reclaim(fx *engine.Effects, expired [][]byte) error {
	each := func() error {
		defer fx.Named("")
		for _, name := range expired {
			if err := ix.applyDue(fx, name); err != nil {
				return err
			}
		}
		return nil
	}
	if err := fx.NeedLinks(); err != nil {
		return err
	}
	if err := ix.DryRun(fx, each); err != nil {
		return err
	}
	return each()
}

func (w *eventWriter) edit(e *fenceEdit) {
	w.fireAll(e.old, exit, e.leaving)
	if e.next == nil {
		w.fx.Op(opRemoveFence).String(e.old.Name)
		w.ix.fences.Delete(e.old)
		w.ix.releaseEmptyFences()
		return
	}
	writeFence(w.fx.Op, e.next)
	w.ix.putFence(e.next)
	for i := range e.staying {
		m := &e.staying[i]
		if e.old.Dwell != e.next.Dwell {
			w.finishDwell(e.old, m)
			w.startDwell(e.next, m.name)
		}
		if !e.next.Area().Shape.Contains(m.at) {
			w.mark(e.next, m.name, true)
		}
	}
	w.fireAll(e.next, enter, e.entering)
}

func (w *eventWriter) fireAll(f *fence.Fence, kind eventKind, c crowd) {
	for i := range c.listed {
		w.fire(&event{fence: f, member: &c.listed[i], kind: kind, reason: byFence})
	}
	if c.trimmed > 0 && w.stream != nil { // a reader can tell from this count that it has missed events
		marks := w.stream.Marks()
		marks.Added += min(int64(c.trimmed), math.MaxInt64-marks.Added)
		w.stream.SetMarks(w.streamFx, marks)
	}
}
