package quadtree

import (
	"cmp"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// bytesPerRow is a row, with its copy and its bucket while rows are sorted.
const bytesPerRow = 2*24 + 4

// viewState is what a search needs once it has proved long, and so reads a view.
type viewState struct {
	view   *view
	copied []Entry // of one region
}

// findInView answers the query from a view, which it leaves open.
func (s *Search) findInView(driver members.Listable) error {
	tree, q := s.tree, s.query
	budget := math.MaxInt
	if driver != nil {
		budget = driver.Len() * workPerLookup
	}
	s.strict = true // the view can be read only once
	if err := s.begin(tree.store.AllStripes(), budget); err != nil {
		return err
	}
	v := &view{upper: tree.upper, store: tree.store, byName: driver != nil}
	s.listParts(v, tree.root, wholeTree())
	v.open()
	s.view = v
	s.release()
	if q.Detach != nil {
		q.Detach()
	}
	if !s.scanParts() {
		return ErrUnaffordable
	}
	if s.budget < 0 {
		s.driveInView(driver)
	}
	return nil
}

// listParts lists the regions that may hold rows. No writer is at work, so summaries are true of the view's instant.
func (s *Search) listParts(v *view, n *node, sq square) {
	switch {
	case s.summaryFilter.Excludes(n.summary.Load()) || !s.reaches(sq):
	case n.region != nil:
		v.parts = append(v.parts, viewPart{region: n.region, order: n.region.order})
	default:
		for i := range uint32(4) {
			s.listParts(v, n.child(i), sq.child(i))
		}
	}
}

// reaches reports that a square's place allows it to hold rows.
func (s *Search) reaches(sq square) bool {
	r := sq.rect()
	if !s.fromOrigin {
		return s.touches(sq, r)
	}
	return s.leastKey(r) <= s.bound && s.wanted(r)
}

// scanParts reads the view's regions, the most promising first, unless their rows cannot be afforded.
func (s *Search) scanParts() (afforded bool) {
	type turn struct {
		part *viewPart
		key  float64
	}
	turns := make([]turn, len(s.view.parts))
	for i := range turns {
		turns[i].part = &s.view.parts[i]
		if s.fromOrigin {
			turns[i].key = s.leastKey(turns[i].part.region.square().rect())
		}
	}
	if s.fromOrigin {
		slices.SortFunc(turns, func(a, b turn) int { return cmp.Compare(a.key, b.key) })
	}
	for i, turn := range turns {
		if s.fromOrigin && turn.key > s.bound || s.full() || s.budget < 0 {
			break
		}
		inside := s.sign == 0 && s.query.Shape.Engulfs(turn.part.region.square().rect())
		entries := s.copyPart(turn.part)
		if needed := len(s.rows) + len(entries); needed > cap(s.rows) {
			// Room for the rows that the regions so far suggest, since growing by steps would keep the collector busy.
			likely := min(len(s.rows)*len(turns)/max(i, 1)*9/8, 2*s.limit, 8*needed, s.view.store.Count())
			room := max(likely, needed)
			if afford := s.query.Afford; afford != nil && !afford(room*bytesPerRow) {
				return false
			}
			s.rows = slices.Grow(s.rows, room-len(s.rows))
		}
		s.collectAll(entries, inside)
	}
	return true
}

func (s *Search) collectAll(entries []Entry, inside bool) {
	for run := range slices.Chunk(entries, leafSize) {
		if s.full() {
			return
		}
		if s.sign != 0 && !s.fromOrigin {
			s.query.Route.Focus(boundsOf(run))
		}
		s.collect(run, inside)
		s.prune()
	}
}

// copyPart returns those entries of a region, as it was, that may be rows.
func (s *Search) copyPart(part *viewPart) []Entry {
	r, t := part.region, s.view.upper
	if s.summaryFilter.Active() {
		r.mu.Lock()
	} else {
		r.mu.RLock()
	}
	summarises := s.summaryFilter.Active()
	s.copied = append(s.copied[:0], part.entries...)
	if !part.copied {
		if fields := t.summarised.Load(); summarises && fields != s.summaryFilter.Fields() {
			s.summaryFilter.Prepare(fields, s.query.Filter) // writers no longer widen the former summaries
		}
		if s.summaryFilter.Active() {
			s.summariser.store, s.summariser.summaryFilter = s.view.store, &s.summaryFilter
			s.summariser.within(t, r, r.square())
		}
		s.copyNode(r.root, r.square())
	}
	changes := part.changes
	part.copied, part.changes, part.entries = true, nil, nil
	if summarises {
		r.mu.Unlock()
	} else {
		r.mu.RUnlock()
	}
	if s.countsSubtrees() && s.now == 0 { // not every entry has been copied, so it is the counts that are corrected
		s.correctCounts(changes)
	} else {
		s.copied = undo(s.copied, changes)
	}
	return s.copied
}

func (s *Search) copyNode(n *node, sq square) {
	switch {
	case n.count == 0 || s.summaryFilter.Excludes(n.summary.Load()) || !s.reaches(sq):
	case s.counts != nil && s.countSubtree(n, sq, true):
	case n.children == nil:
		s.copied = n.appendEntries(slices.Grow(s.copied, n.count))
	default:
		for i := range uint32(4) {
			s.copyNode(n.child(i), sq.child(i))
		}
	}
}

// driveInView looks up the names of a set, one stripe at a time, and then undoes what has changed meanwhile.
func (s *Search) driveInView(driver members.Listable) {
	s.restart(s.self, math.MaxInt)
	v, found := s.view, s.copied[:0]
	for name := range driver.Names() {
		var member members.Ref
		v.store.Lock(&member, name)
		member.Unlock()
		if member.Handle != 0 {
			found = append(found, Entry{sphere.Unpack(member.Pos), member.Handle})
		}
	}
	v.mu.Lock()
	changes := v.all
	v.all = nil
	v.mu.Unlock()
	s.collectAll(undo(found, changes), false)
}
