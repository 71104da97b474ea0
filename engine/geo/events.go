package geo

import (
	"cmp"
	"slices"

	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// This file works out which events a change to a member fires. It changes nothing; event_writer.go does.

// A reason is why an event fired, as the event spells it.
type reason string

const (
	byMove     reason = "move"
	byFields   reason = "fields"
	byExpiry   reason = "expired"
	byDeletion reason = "deleted"
	byFence    reason = "fence"
	byTime     reason = "time"
)

// An eventKind is what a member did. A write's events come in this order.
type eventKind uint8

const (
	silent eventKind = iota // only a mark changes
	exit
	cross
	move
	enter
)

func (k eventKind) String() string { return [...]string{"", "exit", "cross", "move", "enter"}[k] }

// A sighting is a member as an event describes it.
type sighting struct {
	name   []byte
	at     sphere.Point
	fields members.Fields
	// was and deadline are the member's before the write. A dwell event that was due by then has them.
	was      sphere.Point
	deadline int64
}

// An event is a change in how a member stands to a fence.
type event struct {
	fence  *fence.Fence
	member *sighting
	reason reason
	kind   eventKind
	// byTime says that a deadline or the end of a lease caused it, which cannot be refused.
	byTime            bool
	wasMarked, marked bool
}

// compare puts what time has done first: a member that has expired leaves all its fences before it comes back, and a
// lease ends before the next begins.
func (e event) compare(other event) int {
	if e.byTime != other.byTime {
		if e.byTime {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(e.kind, other.kind), e.fence.Compare(other.fence),
		slices.Compare(e.member.name, other.member.name))
}

// between returns the event that takes a member from one standing to the next.
func between(f *fence.Fence, member *sighting, was, next fence.Standing) event {
	e := event{fence: f, member: member, wasMarked: was.Marked, marked: next.Marked}
	switch {
	case was.Inside && !next.Inside:
		e.kind = exit
	case next.Inside && !was.Inside:
		e.kind = enter
	}
	return e
}

func (e *event) isEmpty() bool { return e.kind == silent && e.wasMarked == e.marked }

// A passage is a change to a member, in two steps: what time has done to it since it was stored, and then the write.
type passage struct {
	ed       *edit
	from, to sphere.Point
	// next is nil if the write removes the member.
	next *members.Extras
}

func (p *passage) timeHasActed() bool { return p.ed.Handle != 0 && (!p.ed.live || p.ed.leaseEnded) }

// appendEvents appends the events of the changed member itself, in no order and without their sightings.
func (ix *Index) appendEvents(events []event, p *passage) []event {
	var buf [16]*fence.Fence
	set, around := &ix.fences.Set, buf[:0]
	if p.ed.Handle != 0 {
		around = set.AppendAround(around, p.from)
	}
	if p.next != nil && (p.ed.Handle == 0 || p.to != p.from) {
		before := len(around)
		around = set.AppendAround(around, p.to)
		if 0 < before && before < len(around) {
			slices.SortFunc(around, (*fence.Fence).Compare)
			around = slices.Compact(around)
		}
	}
	for _, f := range around {
		if !f.IsAnchor(p.ed.name) {
			events = ix.appendSteps(events, f, p)
		}
	}
	if !set.HasCrossable() || !p.ed.live || p.next == nil || p.to == p.from {
		return events
	}
	for _, f := range set.AppendCrossed(buf[:0], p.from, p.to) {
		if f.Active(p.ed.clock) && !f.IsAnchor(p.ed.name) && f.Filter.KeepsFields(p.next.Fields) &&
			!set.Standing(f, p.ed.name, p.from, p.ed.extras.Fields).Inside {
			events = append(events, event{fence: f, kind: cross, reason: byMove})
		}
	}
	return events
}

// appendSteps appends what each step of a passage does in one fence.
func (ix *Index) appendSteps(events []event, f *fence.Fence, p *passage) []event {
	ed, active := p.ed, f.Active(p.ed.clock)
	var was fence.Standing
	if ed.Handle != 0 {
		was = ix.fences.Standing(f, ed.name, p.from, ed.Extras().Fields)
	}
	if p.timeHasActed() {
		next, why := fence.Standing{}, byExpiry
		if ed.live {
			next, why = f.Next(was, f.Area(), p.from, ed.extras.Fields, active), byFields
		}
		if e := between(f, nil, was, next); !e.isEmpty() {
			e.reason, e.byTime = why, true
			events = append(events, e)
		}
		was = next
	}
	var next fence.Standing
	if p.next != nil {
		next = f.Next(was, f.Area(), p.to, p.next.Fields, active)
	}
	e := between(f, nil, was, next)
	e.reason = byMove
	switch {
	case p.next == nil:
		e.reason = byDeletion
	case e.kind == exit && (next.InShape || p.to == p.from), e.kind == enter && was.InShape:
		e.reason = byFields
	case e.kind == silent && next.Inside && f.Moves && active && (ed.reported || p.to != p.from):
		e.kind = move
	}
	if e.isEmpty() {
		return events
	}
	return append(events, e)
}

// describe gives the changed member's own events their sightings. They borrow from the edit.
func (r *reaction) describe(p *passage) {
	stored := p.ed.Extras()
	r.before = sighting{name: p.ed.name, at: p.from, fields: stored.Fields, was: p.from, deadline: stored.Deadline}
	if p.ed.live {
		r.before.fields = p.ed.extras.Fields
	}
	r.after = r.before
	if p.next != nil {
		r.after.at, r.after.fields = p.to, p.next.Fields
	}
	for i := range r.events {
		switch e := &r.events[i]; {
		case e.member != nil:
		case e.byTime:
			e.member = &r.before
		default:
			e.member = &r.after
		}
	}
}
