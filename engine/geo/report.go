package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// MaxAhead is the most milliseconds by which a report's time may be ahead of the server's clock.
const MaxAhead = 24 * 60 * 60 * 1000

// A Report is a member's new position, and what else changes with it.
type Report struct {
	Point sphere.Point
	// OnlyNew and OnlyExisting skip the report otherwise.
	OnlyNew, OnlyExisting bool
	// Condition, if set, skips the report unless the member exists and its fields pass.
	Condition *members.Filter
	// Deadline replaces the member's, unless KeepDeadline; 0 is none. With HasTS, it is TTL that gives one.
	Deadline     int64
	KeepDeadline bool
	// With HasTS, TS is the report's time by the device's clock. One that is ahead of the server's counts as now.
	TS, TTL int64
	HasTS   bool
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

// Update applies a report.
func (ix *Index) Update(fx *engine.Effects, name []byte, report *Report, clock members.Clock) (Outcome, error) {
	var ed edit
	if err := ix.begin(&ed, fx, name, clock); err != nil {
		return Skipped, err
	}
	defer ed.Unlock()
	if report.OnlyNew && ed.live || report.OnlyExisting && !ed.live ||
		report.Condition != nil && (!ed.live || !report.Condition.KeepsFields(ed.extras.Fields)) {
		return Skipped, nil
	}
	next := ed.extras
	ed.reported, ed.timed = true, report.HasTS
	report.Previous = sphere.Unpack(ed.Pos)
	if !report.KeepDeadline {
		next.Deadline = report.Deadline
	}
	if report.HasTS && !report.stamp(&next, clock.Now()) {
		return Skipped, nil
	}
	if (ed.Handle != 0 || ix.tombstones != nil) && (!ed.live || report.HasTS && !ed.extras.HasTS) &&
		!ix.checkTombstone(&ed, report, &next, clock) {
		return Skipped, nil
	}
	changes := report.Fields
	if len(next.Holds) > 0 {
		changes = next.Withhold(changes)
	}
	if len(changes) > 0 {
		next.Fields, _ = ed.Merge(next.Fields, changes, false)
	}
	if err := ix.change(&ed, fx, report.Point, &next); err != nil {
		return Skipped, err
	}
	if ed.live {
		return Updated, nil
	}
	return Added, nil
}

// stamp sets the times in x, the member's extras, from the report. It returns false if the report is too old to apply.
func (r *Report) stamp(x *members.Extras, now int64) (applies bool) {
	ts := min(r.TS, now)
	repeated := x.HasTS && (r.TS == x.TS || x.Ahead != 0 && r.TS == x.Ahead)
	// A stored time that is yet to come says nothing of order, and must not freeze the member.
	if known := x.HasTS && x.TS <= now; known && repeated {
		ts = max(ts, x.TS)
	} else if known && ts < x.TS {
		return false
	}
	if r.TTL != 0 && repeated { // the fix is old, but the device is alive
		x.Deadline = now + r.TTL
	} else if r.TTL != 0 {
		x.Deadline = ts + r.TTL
	}
	x.TS, x.HasTS, x.Ahead = ts, true, max(x.Ahead, r.TS)
	if x.Ahead <= ts {
		x.Ahead = 0
	}
	return r.TTL == 0 || x.Deadline >= now
}

// checkTombstone compares a report with what is left of a member that has gone. It reports whether the report is newer,
// and gives a member that comes back the leases that it was under.
func (ix *Index) checkTombstone(ed *edit, r *Report, next *members.Extras, clock members.Clock) (isNewer bool) {
	left := ix.tombstoneOf(ed.name, clock)
	if r.HasTS && left.HasTS {
		// A time that is yet to come orders only the reports of the same fast clock: those that are ahead too, or close
		// to it.
		now := clock.Now()
		precedes := func(t int64) bool { return r.TS <= t && (t <= now || r.TS > now) }
		if precedes(left.TS) || precedes(left.Ahead) || r.TS <= left.Ahead && left.Ahead-r.TS <= left.Deadline-left.TS {
			return false
		}
	}
	if ed.live {
		return true
	}
	ed.revived = len(left.Holds) > 0
	if ed.Handle != 0 { // it awaits the sweep
		left = *ed.Extras()
	}
	if len(left.Holds) > 0 {
		held := left.Held(clock.Now())
		next.Fields, next.Holds = held.Fields, held.Holds
	}
	return true
}

// Move adds or moves a member as GEOADD does: it keeps its fields and report time, and loses its deadline.
func (ix *Index) Move(fx *engine.Effects, name []byte, to sphere.Point, clock members.Clock) (added bool, err error) {
	outcome, err := ix.Update(fx, name, &Report{Point: to}, clock)
	return outcome == Added, err
}
