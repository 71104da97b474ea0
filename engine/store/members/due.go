package members

import (
	"math"
	"slices"
)

const never = math.MaxInt64

// deadlines bounds the deadlines of some members, and the ends of their leases. For a piece, changes only widen it, and
// whoever reads its members narrows it again.
type deadlines struct{ earliest, latest int64 }

func noDeadlines() deadlines { return deadlines{earliest: never} }

func (d *deadlines) expect(other deadlines) {
	d.earliest, d.latest = min(d.earliest, other.earliest), max(d.latest, other.latest)
}

func timesOf(x *Extras) deadlines {
	d := noDeadlines()
	if x.Deadline != 0 {
		d = deadlines{x.Deadline, x.Deadline}
	}
	if len(x.Holds) > 0 {
		first, last := x.Holds.Span()
		d.expect(deadlines{first, last})
	}
	return d
}

// times is like timesOf for a member.
func (s *Store) times(h Handle) deadlines {
	if s.Leased(h) {
		x := s.Extras(h)
		return timesOf(&x)
	}
	return timesOf(&Extras{Deadline: s.Deadline(h)})
}

// A dueList lists the members of a piece that are due first, so that finding them need not read the hundreds of others.
// Every member that is due before the horizon has its home (the low bits of its hash) on the list. The zero value
// promises nothing.
type dueList struct {
	horizon int64
	homes   [7]uint16
	count   uint16
}

func homeOf(h Handle) uint16 { return uint16(h >> placeBits & homeMask) }

func (l *dueList) add(h Handle, due int64) {
	switch {
	case due >= l.horizon || slices.Contains(l.homes[:l.count], homeOf(h)):
	case int(l.count) < len(l.homes):
		l.homes[l.count] = homeOf(h)
		l.count++
	default:
		l.horizon = due
	}
}

// dueWork is about how many records visitDue would read.
func (p *piece) dueWork(now int64) int {
	switch {
	case p.earliest >= now:
		return 0
	case now <= p.dueFirst.horizon:
		return int(p.dueFirst.count)
	}
	return int(p.count)
}

// visitDue visits the members of a piece that were due before now, and narrows the piece's bounds. visit returns true
// for a member that is about to be removed or changed, which the new bounds then leave out.
func (s *Store) visitDue(p *piece, now int64, visit func(*slot) (settled bool)) {
	if p.earliest >= now {
		return
	}
	var first [len(p.dueFirst.homes) + 1]struct {
		due    int64
		handle Handle
	}
	left, found, horizon := noDeadlines(), 0, int64(never)
	read := func(member *slot) bool {
		times := s.times(member.handle)
		if times.earliest == never || times.earliest < now && visit(member) {
			return true
		}
		left.expect(times)
		at := found
		for ; at > 0 && first[at-1].due > times.earliest; at-- {
			if at < len(first) {
				first[at] = first[at-1]
			}
		}
		if at < len(first) {
			first[at].due, first[at].handle = times.earliest, member.handle
			found = min(found+1, len(first))
		}
		return true
	}
	if now <= p.dueFirst.horizon {
		horizon = p.dueFirst.horizon
		s.listed(p, read)
		left.expect(deadlines{horizon, p.latest})
	} else {
		s.all(p)(read)
	}
	p.deadlines, p.dueFirst = left, dueList{horizon: horizon}
	for _, member := range first[:found] {
		p.dueFirst.add(member.handle, member.due)
	}
	if found == len(first) { // later ones went unseen
		p.dueFirst.horizon = min(p.dueFirst.horizon, first[found-1].due)
	}
}

// listed visits the members whose homes are on a piece's dueList.
func (s *Store) listed(p *piece, visit func(*slot) bool) {
	for _, home := range p.dueFirst.homes[:p.dueFirst.count] {
		for i := p.start(uint64(home)); p.at(i).handle != 0; i = p.next(i) {
			if member := p.at(i); member.handle.HasRecord() && homeOf(member.handle) == home {
				visit(member)
			}
		}
	}
}
