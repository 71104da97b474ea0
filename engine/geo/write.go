package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/members"
	"github.com/ninegrid/ninegrid/engine/sphere"
)

// A Report is a member's new position, and what else changes with it.
type Report struct {
	Point sphere.Point
	// OnlyNew and OnlyExisting skip the report otherwise.
	OnlyNew, OnlyExisting bool
	// Deadline replaces the member's, unless KeepDeadline; 0 is none.
	Deadline     int64
	KeepDeadline bool
	// With HasTS, the report is skipped unless TS is newer than the member's and Deadline is yet to pass.
	TS    int64
	HasTS bool
	// Fields are normalized, and merge with the member's.
	Fields []members.Field

	// Previous is set by Update to where the member was, if the outcome is Updated.
	Previous sphere.Point
}

// An Outcome is what became of a Report.
type Outcome uint8

// The outcomes.
const (
	Skipped Outcome = iota
	Added
	Updated
)

// An edit is one member, locked for a change.
type edit struct {
	members.Ref
	name   []byte
	live   bool
	extras members.Extras // none unless live
}

// begin locks a member. Its only error is engine.ErrRelock while the key is held shared.
func (ix *Index) begin(ed *edit, fx *engine.Effects, name []byte, clock members.Clock) error {
	if ix.untidy() {
		if err := fx.NeedExclusive(); err != nil {
			return err
		}
		ix.tidy()
	}
	ix.store.Lock(&ed.Ref, name)
	if ed.name, ed.live = name, ix.live(ed.Handle, clock); ed.live {
		ed.extras = *ed.Extras()
	}
	return nil
}

// change is the one way in which a member is added, moved, altered or, if next is nil, removed. The record takes its
// place in the log before a search can see the change, and the member's stripe is held throughout. It fails,
// having changed nothing, if an event's stream is not locked or cannot be written. Without fx it fires no events.
func (ix *Index) change(ed *edit, fx *engine.Effects, to sphere.Point, next *members.Extras) error {
	var crossings []crossing
	if ix.fences != nil && fx != nil {
		crossings = ix.crossings(make([]crossing, 0, 4), ed, to, next)
		if err := clearStreams(fx.Tx(), crossings); err != nil || ix.fences.rehearsing {
			return err
		}
	}
	old, e := entry{sphere.Unpack(ed.Pos), ed.Handle}, entry{Point: to}
	if next != nil {
		e.handle = ed.Prepare(next)
	}
	if e == old && (next == nil || ed.Unchanged(e.handle)) {
		return nil
	}
	logChange(fx, ed, to, next)
	if len(crossings) > 0 {
		a, deadline := announcer{ix: ix, fx: fx}, ix.store.Deadline(ed.Handle)
		for _, c := range crossings {
			a.cross(c, ed.name, deadline, old.Point)
		}
	}
	fx.Publish()
	ix.relocate(old, e, &ed.Ref)
	ed.Commit(e.handle, to.Pack())
	ed.Compact(ix.moveRecord)
	return nil
}

// Update applies a report.
func (ix *Index) Update(fx *engine.Effects, name []byte, report *Report, clock members.Clock) (Outcome, error) {
	var ed edit
	if err := ix.begin(&ed, fx, name, clock); err != nil {
		return Skipped, err
	}
	defer ed.Unlock()
	if report.skipped(&ed, clock) {
		return Skipped, nil
	}
	next := ed.extras
	report.Previous = sphere.Unpack(ed.Pos)
	if !report.KeepDeadline {
		next.Deadline = report.Deadline
	}
	if report.HasTS {
		next.TS, next.HasTS = report.TS, true
	}
	if len(report.Fields) > 0 {
		next.Fields, _ = ed.Merge(next.Fields, report.Fields, false)
	}
	if err := ix.change(&ed, fx, report.Point, &next); err != nil {
		return Skipped, err
	}
	if ed.live {
		return Updated, nil
	}
	return Added, nil
}

func (r *Report) skipped(ed *edit, clock members.Clock) bool {
	if r.OnlyNew && ed.live || r.OnlyExisting && !ed.live {
		return true
	}
	return r.HasTS && (ed.extras.HasTS && r.TS <= ed.extras.TS || r.Deadline != 0 && r.Deadline < clock.Now())
}

// Move adds or moves a member as GEOADD does: it keeps its fields and report time, and loses its deadline.
func (ix *Index) Move(fx *engine.Effects, name []byte, to sphere.Point, clock members.Clock) (added bool, err error) {
	outcome, err := ix.Update(fx, name, &Report{Point: to}, clock)
	return outcome == Added, err
}

// Remove removes a member and reports whether it existed.
func (ix *Index) Remove(fx *engine.Effects, name []byte, clock members.Clock) (bool, error) {
	var ed edit
	if err := ix.begin(&ed, fx, name, clock); err != nil {
		return false, err
	}
	defer ed.Unlock()
	if !ed.live {
		return false, nil
	}
	// Only an exclusive holder can delete the key with its last member.
	if fx.Shared() && ix.store.MayEmpty() {
		return false, fx.NeedExclusive()
	}
	return true, ix.change(&ed, fx, sphere.Unpack(ed.Pos), nil)
}

// EditFields sets a member's fields, or removes them. It counts the normalized changes that named an existing field,
// and reports whether the member exists.
func (ix *Index) EditFields(
	fx *engine.Effects, name []byte, changes []members.Field, remove bool, clock members.Clock,
) (existing int, found bool, err error) {
	var ed edit
	if err := ix.begin(&ed, fx, name, clock); err != nil {
		return 0, false, err
	}
	defer ed.Unlock()
	if ed.live {
		next := ed.extras
		next.Fields, existing = ed.Merge(next.Fields, changes, remove)
		err = ix.change(&ed, fx, sphere.Unpack(ed.Pos), &next)
	}
	return existing, ed.live, err
}

// reclaim removes a member that has expired, unless it is gone already.
func (ix *Index) reclaim(fx *engine.Effects, name []byte) error {
	ed := edit{name: name}
	ix.store.Lock(&ed.Ref, name)
	defer ed.Unlock()
	if ed.Handle == 0 {
		return nil
	}
	return ix.change(&ed, fx.Named("zexpired"), sphere.Unpack(ed.Pos), nil)
}

// Tick implements engine.Timed.
func (ix *Index) Tick(tx *engine.Tx, fx *engine.Effects) error {
	if ix.fences != nil {
		if err := fx.NeedLinks(); err != nil {
			return err
		}
	}
	ix.store.Reap(tx.Now(), func(name []byte) { _ = ix.reclaim(fx, name) }) // the streams are held, and cannot refuse
	if ix.fences != nil {
		ix.fireStays(fx.Named(""))
	}
	if ix.untidy() {
		ix.tidy()
	}
	ix.store.Maintain(tx.Now(), ix.moveRecord)
	fx.Resized()
	return nil
}
