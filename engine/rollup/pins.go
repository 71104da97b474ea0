package rollup

import (
	"slices"
	"sort"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// Time-zone data changes, and differs between a primary and its replicas, but a bucket that has amounts must keep its
// bounds. So a statistic records, or pins, the zone's offset over the time that those buckets cover, and asks the zone
// only about other times. Pins end around noon, where a jump to other data leaves every day in one piece.

const (
	halfDayMillis = dayMillis / 2
	// maxOffset is beyond any zone's, and any that inferPins finds.
	maxOffset = 30 * hourMillis
)

// A pin holds the offset from UTC, in milliseconds, over a span.
type pin struct {
	span
	offset int64
}

// pins are in order and do not overlap. The slice is only appended to or replaced, so a snapshot can share it.
type pins []pin

// after returns the pins that end after t.
func (ps pins) after(t int64) pins {
	return ps[sort.Search(len(ps), func(i int) bool { return ps[i].end > t }):]
}

func (ps pins) hold(t int64) bool {
	later := ps.after(t)
	return len(later) > 0 && later[0].holds(t)
}

// with returns the pins with one more, which replaces what it overlaps.
func (ps pins) with(p pin) pins {
	if n := len(ps); n == 0 || ps[n-1].end < p.start || ps[n-1].end == p.start && ps[n-1].offset != p.offset {
		return append(ps, p)
	}
	before, after := slices.Clone(ps[:len(ps)-len(ps.after(p.start-1))]), ps.after(p.end)
	if rest := ps[len(before):]; len(rest) > 0 && rest[0].start < p.start {
		if rest[0].offset == p.offset {
			p.start = rest[0].start
		} else {
			before = append(before, pin{span{rest[0].start, p.start}, rest[0].offset})
		}
	}
	if len(after) == 0 || after[0].start > p.end {
		return slices.Concat(before, pins{p}, after)
	}
	if after[0].offset == p.offset {
		return slices.Concat(before, pins{{span{p.start, after[0].end}, p.offset}}, after[1:])
	}
	return slices.Concat(before, pins{p, {span{p.end, after[0].end}, after[0].offset}}, after[1:])
}

// noonAfter returns the next noon, give or take a change of the clocks.
func (c calendar) noonAfter(t int64) int64 {
	wall := t + c.offsetAt(t)
	return t + floorTo(wall+halfDayMillis, dayMillis) + halfDayMillis - wall
}

// unpinned returns the zone's offset over the first part of a span that has no pin.
func (c calendar) unpinned(sp span) (p pin, found bool) {
	for _, known := range c.pins.after(sp.start) {
		if known.start > sp.start {
			sp.end = min(sp.end, known.start)
			break
		}
		sp.start = known.end
	}
	if sp.start >= sp.end {
		return p, false
	}
	offset := c.offsetAt(sp.start)
	for t := sp.start; t < sp.end; t += halfDayMillis { // no zone changes twice in that time
		if c.offsetAt(t+halfDayMillis) != offset {
			same := sort.Search(halfDayMillis, func(i int) bool { return c.offsetAt(t+int64(i)) != offset })
			sp.end = min(sp.end, t+int64(same))
		}
	}
	return pin{sp, offset}, true
}

// pinAround pins the time from the start of t's longest bucket to past t.
func (s *Stat) pinAround(fx *engine.Effects, t int64) {
	if s.pinned.holds(t) || s.schema.Zone == "UTC" {
		return
	}
	month := s.schema.start(Month, t)
	needed := span{s.schema.start(Week, month) - halfDayMillis, s.schema.noonAfter(t)}
	for p, found := s.schema.unpinned(needed); found; p, found = s.schema.unpinned(needed) {
		writePin(fx.Op(opPin), p)
		s.pin(p)
	}
	s.pinned = span{month, min(needed.end, s.schema.end(Month, t))}
}

func (s *Stat) pin(p pin) {
	s.schema.pins = s.schema.pins.with(p)
	s.recent, s.current = [AllTime]span{}, [AllTime]span{}
}

// inferPins makes the calendar agree with a stored bucket that has no pins and was cut by other time-zone data. The
// bucket began at a midnight, which gives the offset at that time. That offset is assumed until the bucket's end,
// unless the start of another bucket shows a different one.
func (s *Stat) inferPins(p Period, start int64) {
	if p < Day || p == AllTime || s.logged.hold(start) {
		return
	}
	s.follow(&s.recent[p], p, start)
	if s.recent[p].start == start && !s.assumed[start] {
		return
	}
	if s.rankOf(p, start) < s.rankOf(p, start+1) {
		return // an earlier cell of the bucket has been pinned
	}
	s.pinFromMidnight(start, s.schema.end(p, start+p.usualLength()/2)+halfDayMillis)
	end := s.schema.end(p, start)
	if s.assumed == nil {
		s.assumed = map[int64]bool{}
	}
	s.assumed[end] = true
	for other := Day; other < AllTime; other++ {
		for rank := s.rankOf(other, start+halfDayMillis); rank < s.cells[other].Len(); {
			later := tree.At(&s.cells[other], rank).start
			if later > end+halfDayMillis {
				break
			}
			s.pinFromMidnight(later, later+halfDayMillis)
			rank = s.rankOf(other, later+1)
		}
	}
}

func (s *Stat) pinFromMidnight(midnight, end int64) {
	wall := floorTo(midnight+s.schema.zoneOffsetAt(midnight)+halfDayMillis, dayMillis)
	s.pin(pin{span{midnight - halfDayMillis, end}, wall - midnight})
	for _, p := range s.logged.after(midnight - halfDayMillis) {
		if p.start >= end {
			break
		}
		s.pin(p)
	}
}
