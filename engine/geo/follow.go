package geo

import (
	"bytes"

	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/store/members"
)

// A fence that follows a member moves only while the key is held exclusively. So every other member sees it hold still,
// and when it moves, it sees them hold still.

// A relocation is a following fence and where it goes, which is nil if its anchor does.
type relocation struct {
	fence *fence.Fence
	to    *fence.Area
}

// relocations returns what a passage does to the fences that follow the member.
func (ix *Index) relocations(p *passage) (list []relocation) {
	followers := ix.fences.Followers(p.ed.name)
	if len(followers) == 0 || p.next != nil && p.ed.live && p.to == p.from && p.next.Deadline == p.ed.extras.Deadline {
		return nil
	}
	for _, f := range followers {
		r := relocation{fence: f}
		if p.next != nil {
			r.to = f.AreaAround(p.to, p.next.Deadline)
		}
		list = append(list, r)
	}
	return list
}

// appendRelocation appends the events of the other members. If the anchor had expired, all leave before any enter.
func (ix *Index) appendRelocation(events []event, r relocation, ed *edit) []event {
	from := r.fence.Area()
	if from != nil && !ed.live {
		had := len(events)
		events = ix.appendSweep(events, r.fence, from, nil, ed.clock)
		for i := range events[had:] {
			events[had+i].byTime = true
		}
		from = nil
	}
	return ix.appendSweep(events, r.fence, from, r.to, ed.clock)
}

// appendSweep appends the events of a fence that goes from its own area, or from nil, to another or to nil.
func (ix *Index) appendSweep(events []event, f *fence.Fence, from, to *fence.Area, clock members.Clock) []event {
	var buf members.NameBuffer
	visit := func(m quadtree.Entry) {
		if from != nil && to != nil && from.Shape.Contains(m.Point) && to.Shape.Contains(m.Point) {
			return
		}
		name, fields := ix.store.Name(m.Handle, &buf), ix.store.Fields(m.Handle)
		if f.IsAnchor(name) {
			return
		}
		var was fence.Standing
		if from != nil {
			was = ix.fences.Standing(f, name, m.Point, fields)
		}
		e := between(f, nil, was, f.Next(was, to, m.Point, fields, !f.Expired(clock) && ix.live(m.Handle, clock)))
		if !e.isEmpty() {
			e.reason = byFence
			e.member = &sighting{bytes.Clone(name), m.Point, fields, m.Point, ix.store.Deadline(m.Handle)}
			events = append(events, e)
		}
	}
	if from != nil {
		ix.tree.VisitInside(from.Watched(), visit)
	}
	if to != nil {
		ix.tree.VisitInside(&to.Shape, func(m quadtree.Entry) {
			if from == nil || !from.Watched().Contains(m.Point) {
				visit(m)
			}
		})
	}
	return events
}
