package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// An edit is one member, locked for a change.
type edit struct {
	members.Ref
	name  []byte
	clock members.Clock
	live  bool
	// extras is zero unless live. With leaseEnded it differs from what is stored, because a lease has run out and the
	// sweep has yet to undo it.
	extras     members.Extras
	leaseEnded bool
	// tombstone, if set, is merged into the name's tombstone. revived says that the member takes back the leases that
	// its tombstone kept.
	tombstone *members.Extras
	revived   bool
	// reported says that the change is a report of the member's position, and timed that it has a time.
	reported, timed bool
}

// begin locks a member. Its only error is engine.ErrRelock while the key is held shared.
func (ix *Index) begin(ed *edit, fx *engine.Effects, name []byte, clock members.Clock) error {
	if ix.needsRebalance() {
		if err := fx.NeedExclusive(); err != nil {
			return err
		}
		ix.rebalance()
	}
	ix.lock(ed, name, clock)
	return nil
}

func (ix *Index) lock(ed *edit, name []byte, clock members.Clock) {
	ix.store.Lock(&ed.Ref, name)
	stored := ed.Extras()
	ed.name, ed.clock, ed.live = name, clock, ed.Handle != 0 && (stored.Deadline == 0 || stored.Deadline >= clock.Now())
	if ed.live {
		ed.extras = *stored
		ed.leaseEnded = len(stored.Holds) > 0 && ed.extras.EndLeases(clock.Now())
	}
}

// change is the one way in which a member is added, moved, altered or, if next is nil, removed. The record takes its
// place in the log before a search can see the change, and the member's stripe is held throughout. It fails,
// having changed nothing, if an event's stream is not locked or cannot be written. Without fx it fires no events.
func (ix *Index) change(ed *edit, fx *engine.Effects, to sphere.Point, next *members.Extras) error {
	var fences *reaction // nil if they do nothing
	p := passage{ed, sphere.Unpack(ed.Pos), to, next}
	if ix.fences != nil && ix.fences.Reacts() {
		planned := reactions.Get().(*reaction)
		defer planned.release()
		if err := ix.planReaction(planned, fx, &p); err != nil || ix.fences.dryRun != nil {
			return err
		}
		if len(planned.events)+len(planned.relocations) > 0 {
			fences = planned
		}
	}
	old, e := quadtree.Entry{Point: sphere.Unpack(ed.Pos), Handle: ed.Handle}, quadtree.Entry{Point: to}
	if next != nil {
		e.Handle = ed.Prepare(next)
	}
	if e == old && (next == nil || ed.Unchanged(e.Handle)) {
		if fences != nil && len(fences.events) > 0 { // a report from the same place is still a move
			ix.react(fx, &p, fences)
			fx.Publish()
		}
		return nil
	}
	logChange(fx, ed, to, next)
	if ed.revived {
		ed.tombstone = new(members.Extras)
	}
	if ed.tombstone != nil {
		ix.extendTombstone(fx, ed.name, ed.tombstone, ed.clock)
	}
	if fences != nil {
		ix.react(fx, &p, fences)
	}
	fx.Publish()
	ix.tree.Relocate(old, e, &ed.Ref)
	ed.Commit(e.Handle, to.Pack())
	ed.Compact(ix.tree.MoveRecord)
	return nil
}

// Put gives a member a position and exactly these extras, whatever it had.
func (ix *Index) Put(fx *engine.Effects, name []byte, to sphere.Point, x *members.Extras, clock members.Clock) error {
	var ed edit
	if err := ix.begin(&ed, fx, name, clock); err != nil {
		return err
	}
	defer ed.Unlock()
	ed.revived = len(ix.tombstoneOf(name, clock).Holds) > 0
	return ix.change(&ed, fx, to, x)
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
	if x := &ed.extras; x.HasTS && x.Deadline != 0 && x.TS <= clock.Now()+MaxAhead {
		ed.tombstone = &members.Extras{Deadline: x.Deadline, TS: x.TS, HasTS: true, Ahead: x.Ahead}
	}
	// Only an exclusive holder can delete the key with its last member, or make its first tombstone.
	if fx.Shared() && (ix.store.MayEmpty() || ed.tombstone != nil && ix.tombstones == nil) {
		return false, fx.NeedExclusive()
	}
	return true, ix.change(&ed, fx, sphere.Unpack(ed.Pos), nil)
}

// A FieldEdit sets fields of a member, or removes them, and ends any hold on them.
type FieldEdit struct {
	// Changes are normalized.
	Changes []members.Field
	Remove  bool
	// Lease, unless it is 0, is the milliseconds for which the fields that are set are held.
	Lease int64
}

// EditFields counts the changes that named an existing field, and reports whether the member exists.
func (ix *Index) EditFields(
	fx *engine.Effects, name []byte, e FieldEdit, clock members.Clock,
) (existing int, found bool, err error) {
	var ed edit
	if err := ix.begin(&ed, fx, name, clock); err != nil {
		return 0, false, err
	}
	defer ed.Unlock()
	if !ed.live {
		return 0, false, nil
	}
	next := ed.extras
	if e.Lease != 0 {
		next.Lease(e.Changes, clock.Now()+e.Lease)
	} else {
		next.Release(e.Changes)
	}
	next.Fields, existing = ed.Merge(next.Fields, e.Changes, e.Remove)
	return existing, true, ix.change(&ed, fx, sphere.Unpack(ed.Pos), &next)
}

// applyDue does what time has made due for a member: it reclaims one that has expired, or ends its leases. The key is
// held exclusively.
func (ix *Index) applyDue(fx *engine.Effects, name []byte) error {
	var ed edit
	ix.lock(&ed, name, fx.Tx())
	defer ed.Unlock()
	switch {
	case ed.Handle == 0:
		return nil
	case ed.live:
		return ix.change(&ed, fx.Named(""), sphere.Unpack(ed.Pos), &ed.extras)
	}
	if stored := ed.Extras(); len(stored.Holds) > 0 {
		held := stored.Held(fx.Tx().Now())
		_, held.Deadline = held.Holds.Span()
		if held.Deadline != 0 {
			ed.tombstone = &held
		}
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
	ix.store.Reap(tx.Now(), func(name []byte) { _ = ix.applyDue(fx, name) }) // the streams are held, and cannot refuse
	ix.tickTombstones(fx.Named(""), tx.Now())
	if ix.fences != nil {
		ix.tickFences(fx)
	}
	if ix.needsRebalance() {
		ix.rebalance()
	}
	ix.store.Maintain(tx.Now(), ix.tree.MoveRecord)
	fx.Resized()
	return nil
}

// Maintain implements engine.Maintainer.
func (ix *Index) Maintain(now int64) (more bool) {
	more = ix.store.Reap(now, nil)
	if ix.needsRebalance() {
		ix.rebalance()
	}
	if ix.tombstones != nil {
		ix.coverTombstoneAlarm()
	}
	ix.coverFenceAlarm(now)
	return ix.store.Maintain(now, ix.tree.MoveRecord) || more
}
