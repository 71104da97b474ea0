package quadtree

import (
	"cmp"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// maxSummarisedCoincident is the size above which a coincident set gets a summary that matches everything. Reading it
// would keep its region locked for too long.
const maxSummarisedCoincident = 2 * divideAbove

// summaries lets filters skip the subtrees that cannot match. A node's summary bounds the values that its members have
// in a few fields. Fields are summarised only after a query on them has read much and kept little, so writers pay only
// for the fields that need it.
//
// A node's summary, if it describes the summarised fields, covers every member below and the summaries of all its
// children. Writers only widen summaries. Long queries build them, and a query that finds one too wide narrows it
// again.
type summaries struct {
	summarised atomic.Pointer[members.Summarised]
	// widenings counts the changes after which a search may have been wrong to skip a region that it never locked.
	widenings atomic.Uint64
	// narrowed is the regions whose summaries the upper tree's do not reflect yet. The upper tree's lock guards it.
	narrowed    []square
	hasNarrowed atomic.Bool
}

// include sees that the fields which a filter tests are summarised from now on.
func (t *upperTree) include(filter *members.Filter) {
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
func (t *upperTree) widen(fields *members.Summarised, r *region, leaf *node, at coords, values members.Fields) {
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
	widensUpper := top.Describes(fields) && !top.Covers(&marks)
	widenPath(r.root, r.bits, nil)
	if widensUpper {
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
			n.children[i].stale = true
		}
	}
}

// A summariser makes and narrows the summaries that a summary filter will meet in a region, which is locked for writing.
type summariser struct {
	store         *members.Store
	summaryFilter *members.SummaryFilter
	bounds        square
	scratch       *members.Summary
	batch         raw.Batch
}

// within brings up to date the summaries of a region's leaves that meet a square.
func (s *summariser) within(t *upperTree, r *region, sq square) {
	s.bounds = sq
	if !s.scratch.Describes(s.summaryFilter.Fields()) {
		s.scratch = s.summaryFilter.Fields().NewSummary()
	}
	if s.node(r.root, r.square()) {
		t.mu.Lock()
		t.narrowed = append(t.narrowed, r.square())
		t.hasNarrowed.Store(true)
		t.mu.Unlock()
	}
}

func (s *summariser) node(n *node, sq square) (changed bool) {
	fields, summary := s.summaryFilter.Fields(), n.summary.Load()
	if s.summaryFilter.Excludes(summary) || !s.bounds.holds(sq.corner) && !sq.holds(s.bounds.corner) {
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
	if summary.Describes(fields) && !n.stale {
		return false
	}
	s.scratch.Clear()
	if n.count > maxSummarisedCoincident {
		s.scratch.Saturate()
	} else {
		n.runs(func(run []Entry) {
			for _, e := range run {
				s.store.Prefetch(&s.batch, e.Handle)
			}
		})
		s.batch.Flush()
		n.runs(s.add)
	}
	n.stale = false
	n.setSummary(fields, s.scratch)
	return true
}

func (s *summariser) add(run []Entry) {
	var marks members.Marks
	for _, e := range run {
		for values := range valuesOf(s.store, e.Handle) {
			s.summaryFilter.Fields().Mark(&marks, values)
			s.scratch.Widen(&marks)
		}
	}
}

// maxFalsePositives bounds the summaries that a short search narrows.
const maxFalsePositives = 16

// noteFalsePositive is called for a leaf that gave no rows. If only the filter can have refused them, the leaf's
// summary is missing or still covers a member that has left, so it is worth rebuilding.
func (s *Search) noteFalsePositive(leaf *node, sq square) {
	if len(s.rows) < s.limit && len(s.falsePositives) < maxFalsePositives && !s.query.HasAfter &&
		(leaf.stale || !leaf.summary.Load().Describes(s.summaryFilter.Fields())) && s.query.Shape.Engulfs(sq.rect()) {
		s.falsePositives = append(s.falsePositives, sq)
	}
}

// narrowFalsePositives rebuilds the summaries of those leaves, so that the next search skips them. The caller holds the
// key, and no region.
func (s *Search) narrowFalsePositives() {
	t := s.tree.upper
	s.summariser.store, s.summariser.summaryFilter = s.tree.store, &s.summaryFilter
	for _, sq := range s.falsePositives {
		r := t.regionOf(sq.corner)
		r.mu.Lock()
		if s.summaryFilter.Active() && t.summarised.Load() == s.summaryFilter.Fields() {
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

// refreshSummaries passes narrowed summaries on to the upper tree. The long query that narrowed them could not, since
// it did not hold the key.
func (t *upperTree) refreshSummaries() {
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
