package geo

import (
	"cmp"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// maxSummarisedPile is the size above which a pile is not read for its summary, because its region is locked meanwhile.
const maxSummarisedPile = 2 * crowdedAbove

// summaries lets filters skip the subtrees that cannot match. Fields are summarised from when a query has first read
// much and kept little, so writers pay only for the fields that need it.
//
// A node's summary, if it describes the summarised fields, covers every member below and the summaries of all its
// children. Writers only widen summaries. Long queries make them, and any query that one misleads narrows it again.
type summaries struct {
	summarised atomic.Pointer[members.Summarised]
	// widenings counts what could void a search's choice to skip a region without locking it.
	widenings atomic.Uint64
	// narrowed is the regions whose summaries the trunk's do not reflect yet. The trunk's lock guards it.
	narrowed    []square
	hasNarrowed atomic.Bool
}

// include sees that the fields which a filter tests are summarised from now on.
func (t *trunk) include(filter *members.Filter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if fields := t.summarised.Load(); fields.Including(filter) != fields {
		t.summarised.Store(fields.Including(filter))
		t.widenings.Add(1)
	}
}

// valuesOf yields a member's fields, and the values that leases will give them back: a query may see either.
func valuesOf(store *members.Store, h members.Handle) iter.Seq[members.Fields] {
	return func(yield func(members.Fields) bool) {
		if yield(store.Fields(h)) && store.Leased(h) {
			yield(store.Extras(h).Holds.Fallbacks())
		}
	}
}

// widen adds a member's values to the summaries above it. Its region is locked.
func (t *trunk) widen(fields *members.Summarised, r *region, leaf *node, at spot, values members.Fields) {
	summary := leaf.summary.Load()
	if !summary.Describes(fields) {
		return
	}
	var marks members.Marks
	fields.Mark(&marks, values)
	if summary.Covers(&marks) {
		return
	}
	widenPath := func(n *node, bits uint8, end *node) {
		for ; n != end; bits-- {
			if summary := n.summary.Load(); summary.Describes(fields) {
				summary.Widen(&marks)
			}
			n = n.child(quadrant(at, bits))
		}
	}
	top := r.root.summary.Load()
	isNews := top.Describes(fields) && !top.Covers(&marks)
	widenPath(r.root, r.bits, nil)
	if isNews {
		t.mu.Lock()
		widenPath(t.top, treeBits, r.root)
		t.mu.Unlock()
		t.widenings.Add(1)
	}
}

// passSummaryDown gives the children of a leaf that splits copies of its summary.
func (n *node) passSummaryDown() {
	if summary := n.summary.Load(); summary != nil {
		for i := range n.children {
			n.children[i].summary.Store(summary.Clone())
			n.children[i].loose = true
		}
	}
}

// A summariser makes and narrows the summaries that a sieve will meet in a region, which is locked for writing.
type summariser struct {
	store   *members.Store
	sieve   *members.Sieve
	bounds  square
	scratch *members.Summary
	batch   raw.Batch
}

// within works on the leaves that meet a square.
func (s *summariser) within(t *trunk, r *region, sq square) {
	s.bounds = sq
	if !s.scratch.Describes(s.sieve.Fields()) {
		s.scratch = s.sieve.Fields().NewSummary()
	}
	if s.node(r.root, r.square()) {
		t.mu.Lock()
		t.narrowed = append(t.narrowed, r.square())
		t.hasNarrowed.Store(true)
		t.mu.Unlock()
	}
}

func (s *summariser) node(n *node, sq square) (changed bool) {
	fields, summary := s.sieve.Fields(), n.summary.Load()
	if s.sieve.Excludes(summary) || !s.bounds.holds(sq.corner) && !sq.holds(s.bounds.corner) {
		return false
	}
	if n.children != nil {
		for i := range uint32(4) {
			changed = s.node(n.child(i), sq.child(i)) || changed
		}
		if changed || !summary.Describes(fields) {
			return n.summariseChildren(fields)
		}
		return false
	}
	if summary.Describes(fields) && !n.loose {
		return false
	}
	s.scratch.Clear()
	if n.count > maxSummarisedPile {
		s.scratch.Saturate()
	} else {
		n.runs(func(run []entry) {
			for _, e := range run {
				s.store.Prefetch(&s.batch, e.handle)
			}
		})
		s.batch.Flush()
		n.runs(s.add)
	}
	n.loose = false
	n.setSummary(fields, s.scratch)
	return true
}

func (s *summariser) add(run []entry) {
	var marks members.Marks
	for _, e := range run {
		for values := range valuesOf(s.store, e.handle) {
			s.sieve.Fields().Mark(&marks, values)
			s.scratch.Widen(&marks)
		}
	}
}

// maxFutileLeaves bounds the summaries that a short search narrows.
const maxFutileLeaves = 16

// noteFutile follows a leaf that gave no rows. If only the filter can have refused them, the leaf has no summary yet,
// or one that still has a member who has left.
func (s *Search) noteFutile(leaf *node, sq square) {
	if len(s.rows) < s.limit && len(s.futile) < maxFutileLeaves && !s.query.HasAfter &&
		(leaf.loose || !leaf.summary.Load().Describes(s.sieve.Fields())) && s.query.Shape.Engulfs(sq.rect()) {
		s.futile = append(s.futile, sq)
	}
}

// narrowFutile spares the next search those leaves. The key is held, and no region.
func (s *Search) narrowFutile() {
	t := s.ix.trunk
	s.summariser.store, s.summariser.sieve = &s.ix.store, &s.sieve
	for _, sq := range s.futile {
		r := t.regionOf(sq.corner)
		r.mu.Lock()
		if s.sieve.Active() && t.summarised.Load() == s.sieve.Fields() {
			s.summariser.within(t, r, sq)
		}
		r.mu.Unlock()
	}
	s.summariser.store = nil
}

// summariseChildren gives n the union of its children's summaries, and reports whether they all have one.
func (n *node) summariseChildren(fields *members.Summarised) bool {
	var parts [4]*members.Summary
	for i := range n.children {
		parts[i] = n.children[i].summary.Load()
		if !parts[i].Describes(fields) {
			return false
		}
	}
	n.setSummary(fields, parts[:]...)
	return true
}

func (n *node) setSummary(fields *members.Summarised, parts ...*members.Summary) {
	summary := n.summary.Load()
	if !summary.Describes(fields) {
		summary = fields.NewSummary()
	}
	summary.SetToUnion(parts...)
	n.summary.Store(summary)
}

// refreshSummaries passes narrowed summaries up the trunk. A long query cannot, since it does not hold the key.
func (t *trunk) refreshSummaries() {
	if !t.hasNarrowed.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	slices.SortFunc(t.narrowed, func(a, b square) int { return cmp.Compare(a.order(), b.order()) })
	rest, fields := t.narrowed, t.summarised.Load()
	var refresh func(n *node, sq square)
	refresh = func(n *node, sq square) {
		if len(rest) == 0 || !sq.holds(rest[0].corner) {
			return
		}
		if n.region != nil {
			for len(rest) > 0 && sq.holds(rest[0].corner) {
				rest = rest[1:]
			}
			return
		}
		for i := range uint32(4) {
			refresh(&n.children[i], sq.child(i))
		}
		n.summariseChildren(fields)
	}
	refresh(t.top, wholeTree())
	t.narrowed = nil
	t.hasNarrowed.Store(false)
}
