package quadtree

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// ErrNoOrigin says that the member that a search starts from does not exist.
var ErrNoOrigin = errors.New("the origin is not a member")

// ErrUnaffordable says that Query.Afford has refused.
var ErrUnaffordable = errors.New("the rows need too much memory")

// An Order is how a search ranks its rows. Ties in distance go by name, ascending.
type Order uint8

// The orders. NearestFirst and FarthestFirst need an origin.
const (
	Unsorted Order = iota
	ByName
	NearestFirst
	FarthestFirst
	ByField
	LastNameFirst // ByName, descending
)

// A Query says which members a search finds.
type Query struct {
	// Shape is the whole globe if it is zero.
	Shape  sphere.Shape
	Origin sphere.Point
	// Route, if set, measures distances in place of Origin. Its line is the Shape.
	Route *sphere.Route
	Order Order
	Field FieldOrder // for ByField
	// Limit is the most rows, or 0 for all.
	Limit int
	// Unit is the metres in a unit of distance; 0 stands for 1.
	Unit float64
	// With HasAfter, rows come after the one with this distance and name. ByName uses only the name.
	HasAfter      bool
	AfterDistance float64
	AfterName     []byte
	// Filter and Accept may be nil. Accept is asked last, perhaps more than once for a position.
	Filter *members.Filter
	Accept func(sphere.Point) bool

	// If Centre is set, the origin is the member FromMember, which cannot move meanwhile and is left out unless WithSelf.
	// Centre is given its position, and may set Shape.
	Centre     func(sphere.Point)
	FromMember []byte
	WithSelf   bool

	// Detach, if set, is called when the search has proved long and goes on in a view. From then on it needs neither
	// the key nor the clock, so the caller may release the key.
	Detach func()
	// Afford, if set, is asked now and then whether a long search may take so many bytes.
	Afford func(bytes int) bool

	// These may be nil. Keep is like Accept, but is given the whole entry. An unsorted search skips the squares for
	// which within is false.
	Keep   func(Entry) bool
	within func(square) bool
}

// A search counts its work, in units of about the time that it takes to measure one entry.
const (
	workPerNode   = 8
	workPerRecord = 7 // to test what is in a member's record
	workPerRow    = 2
	// Once the tree has cost this much for each name of the filter's smallest set, the search looks up those names
	// instead.
	workPerLookup = 48
	// maxLockedWork is where a search stops holding up writers, and starts again on a view.
	maxLockedWork = 1 << 15
	// A search that reaches maxLockedWork with fewer rows than this has its filter's fields summarised.
	fewRows = 512
)

const (
	// maxKeptRows bounds the memory that a Search keeps between queries.
	maxKeptRows = 1 << 14
	// prefetchedRows is how many rows' records are asked for at once.
	prefetchedRows = 64
)

// A row is a member that was found. Rows are ranked by key: the haversine or the start of the name, negated for the
// orders that descend.
type row struct {
	Entry
	key float64
}

// A Search runs queries and holds their rows. It is reused, so a short query allocates nothing. The zero value is ready.
//
// A search sees one instant. A short one takes the regions that it reads and keeps them to the end. It waits only for a
// region that follows all that it holds; if any other is busy, it starts again and takes them all in order. A long one
// reads a view.
type Search struct {
	tree  *Tree
	query *Query
	clock members.Clock

	rows, spare    []row
	buckets        []int32
	name           members.NameBuffer
	summaryFilter  members.SummaryFilter
	summariser     summariser
	falsePositives []square // leaves that their summaries did not exclude, but that gave no rows
	// strict says that every candidate's deadline is read. Otherwise only those of the final rows are, and the search
	// is repeated strictly if too many have expired.
	strict      bool
	guessFailed bool
	now         int64 // 0 if no member has expired and no lease ended
	// widenings is summaries.widenings as of when summaryFilter was prepared.
	widenings uint64
	work      int
	// prefetched is the first row whose record has not been asked for.
	prefetched int
	batch      raw.Batch

	stripes      members.StripeSet
	held, missed []*region // held is in order
	ranking
	counter
	viewState
}

// Run finds the rows of a query and calls use, during which they can be read and stay as they are. use must not call
// the index.
func (s *Search) Run(tree *Tree, q *Query, clock members.Clock, use func()) error {
	s.tree, s.query, s.clock, s.work, s.guessFailed = tree, q, clock, 0, false
	defer s.finish()
	s.strict = s.counts != nil || q.Filter != nil && !q.Filter.Empty()
	for {
		if err := s.find(); err != nil {
			return err
		}
		s.sort()
		s.prefetched = 0
		if s.strict || s.dropExpired() {
			use()
			return nil
		}
		s.strict = true
		s.release()
	}
}

// Work is what the last search cost, in units of about the time that it takes to measure one entry.
func (s *Search) Work() int { return s.work }

func (s *Search) spend(work int) {
	s.budget -= work
	s.work += work
}

// find leaves the candidates in rows. It first walks the tree under locks, within a budget of work. Past that, it looks
// up the names of a small set in the filter, or else reads a view.
func (s *Search) find() error {
	filter, t := s.query.Filter, s.tree.upper
	var driver members.Listable
	if filter != nil {
		driver = filter.Driver()
	}
	limit := math.MaxInt // a single region is too small for a search to take long
	if t != nil {
		limit = maxLockedWork
		if s.countsSubtrees() && s.shift == 64 { // its answer is one number
			limit *= 3
		}
	}
	budget := limit
	if driver != nil {
		budget = min(limit, driver.Len()*workPerLookup)
	}
	if budget > leafSize*workPerRecord {
		if err := s.begin(0, budget); err != nil {
			return err
		}
		if s.walk() {
			return nil
		}
		s.release()
	}
	if driver != nil && driver.Len()*workPerLookup <= limit {
		return s.drive(driver)
	}
	if filter != nil && len(s.rows) < fewRows {
		t.include(filter)
	}
	return s.findInView(driver)
}

// dropExpired reports whether the rows that are left are the whole answer.
func (s *Search) dropExpired() (complete bool) {
	if s.now == 0 {
		return true
	}
	kept := 0
	for i, r := range s.rows {
		s.prefetchFrom(i)
		if !s.expired(r.Handle) {
			s.rows[kept] = r
			kept++
		}
	}
	complete = kept == len(s.rows) || len(s.rows) < s.limit
	s.rows, s.prefetched = s.rows[:kept], 0
	return complete
}

func (s *Search) expired(h members.Handle) bool {
	return s.now != 0 && h.Timed() && s.tree.store.Deadline(h) < s.now
}

// begin locks those stripes of the store, and the origin member's, and starts a pass with a budget of work.
func (s *Search) begin(stripes members.StripeSet, budget int) error {
	q, store := s.query, s.tree.store
	if t := s.tree.upper; t != nil && q.Filter != nil && !q.Filter.Empty() {
		t.refreshSummaries()
	}
	if q.Centre != nil {
		stripes |= store.StripeOf(q.FromMember)
	}
	listsExpired := s.countsSubtrees() && store.MayHaveExpired(s.clock)
	if listsExpired {
		stripes = store.AllStripes()
	}
	store.LockStripes(stripes)
	s.stripes = stripes
	var self members.Handle
	if q.Centre != nil {
		h, pos := store.Peek(q.FromMember)
		if h == 0 || store.Expired(h, s.clock) {
			return ErrNoOrigin
		}
		if !q.WithSelf {
			self = h
		}
		q.Origin = sphere.Unpack(pos)
		q.Centre(q.Origin)
	}
	s.now, s.uncounted = 0, s.uncounted[:0]
	if store.MayHaveExpired(s.clock) && (!listsExpired || !s.listExpired()) {
		s.now = s.clock.Now()
	}
	if self != 0 && s.countsSubtrees() && s.now == 0 {
		s.uncounted, self = append(s.uncounted, change{Entry{q.Origin, self}, true}), 0
	}
	s.restart(self, budget)
	return nil
}

func (s *Search) restart(self members.Handle, budget int) {
	s.prepare(s.query, self, budget)
	s.rows = s.rows[:0]
	s.resetCounts()
	var fields *members.Summarised
	if s.selective && s.view == nil && s.tree.upper != nil {
		s.widenings = s.tree.upper.widenings.Load()
		fields = s.tree.upper.summarised.Load()
	}
	s.summaryFilter.Prepare(fields, s.query.Filter)
}

// walk searches the tree, starting again whenever it has had to skip a busy region. It reports whether it finished
// within the budget.
func (s *Search) walk() bool {
	tree := s.tree
	for {
		n, sq := tree.root, wholeTree()
		if tree.upper != nil {
			n, sq = tree.upper.start(s.home)
		}
		s.visit(n, sq)
		if n != tree.root && !s.answerWithin(sq.rect()) {
			s.done = n
			s.visit(tree.root, wholeTree())
		}
		if s.budget < 0 {
			return false
		}
		// A member that matches may have moved into a subtree after the search had skipped it.
		outdated := s.summaryFilter.Active() && s.widenings != tree.upper.widenings.Load()
		if len(s.missed) == 0 && !outdated && s.guessHeld() {
			return true
		}
		s.missed = append(s.missed, s.held...)
		s.releaseRegions()
		slices.SortFunc(s.missed, func(a, b *region) int { return cmp.Compare(a.order, b.order) })
		for _, r := range s.missed {
			s.hold(r)
		}
		clear(s.missed)
		s.missed = s.missed[:0]
		s.restart(s.self, s.budget-workPerNode)
	}
}

// drive looks up the names of a small set in place of searching the tree.
func (s *Search) drive(driver members.Listable) error {
	var stripes members.StripeSet
	for name := range driver.Names() {
		stripes |= s.tree.store.StripeOf(name)
	}
	if err := s.begin(stripes, math.MaxInt); err != nil {
		return err
	}
	for name := range driver.Names() {
		if h, pos := s.tree.store.Peek(name); h != 0 && !s.full() {
			s.collect([]Entry{{sphere.Unpack(pos), h}}, false)
			s.prune()
		}
	}
	return nil
}

// hold read-locks a region. If that could deadlock, it lists the region as missed and returns false.
func (s *Search) hold(r *region) bool {
	if len(s.held) == 0 || s.held[len(s.held)-1].order < r.order {
		r.mu.RLock()
		s.held = append(s.held, r)
		return true
	}
	i, held := slices.BinarySearchFunc(s.held, r.order, func(r *region, o uint64) int {
		return cmp.Compare(r.order, o)
	})
	switch {
	case held:
	case r.mu.TryRLock():
		s.held = slices.Insert(s.held, i, r)
	default:
		s.missed = append(s.missed, r)
		return false
	}
	return true
}

func (s *Search) releaseRegions() {
	for _, r := range s.held {
		r.mu.RUnlock()
	}
	clear(s.held)
	s.held = s.held[:0]
}

func (s *Search) release() {
	s.releaseRegions()
	s.tree.store.UnlockStripes(s.stripes)
	clear(s.missed)
	s.stripes, s.missed = 0, s.missed[:0]
}

func (s *Search) finish() {
	s.release()
	if s.view != nil {
		s.view.close()
		s.view, s.summariser.store = nil, nil
	} else if len(s.falsePositives) > 0 {
		s.narrowFalsePositives()
	}
	s.falsePositives = s.falsePositives[:0]
	s.tree, s.query, s.clock, s.done = nil, nil, nil, nil
	s.rows = s.rows[:0]
	if max(cap(s.rows), cap(s.spare), cap(s.copied)) > maxKeptRows {
		s.rows, s.spare, s.buckets, s.copied = nil, nil, nil, nil
	}
}

// Len is the number of rows.
func (s *Search) Len() int { return len(s.rows) }

// Name returns a row's member. It is valid until the next call. Rows are best read in about their order.
func (s *Search) Name(i int) []byte {
	h := s.rows[i].Handle
	if !h.HasRecord() {
		return h.InlineName(&s.name)
	}
	s.prefetchFrom(i)
	return s.tree.store.Name(h, &s.name)
}

func (s *Search) prefetchFrom(i int) {
	if i >= s.prefetched {
		s.prefetched = i + prefetchedRows
		s.prefetch(s.rows[i:min(s.prefetched, len(s.rows))])
	}
}

func (s *Search) prefetch(rows []row) {
	for i := range rows {
		if h := rows[i].Handle; h.HasRecord() {
			s.tree.store.Prefetch(&s.batch, h)
		}
	}
	s.batch.Flush()
}

// Entry returns a row's position and handle.
func (s *Search) Entry(i int) Entry { return s.rows[i].Entry }

// Point returns a row's position.
func (s *Search) Point(i int) sphere.Point { return s.rows[i].Point }

// Fields returns a row's fields.
func (s *Search) Fields(i int) members.Fields { return s.fieldsOf(s.rows[i].Handle) }

func (s *Search) fieldsOf(h members.Handle) members.Fields { return s.tree.store.FieldsAt(h, s.now) }

// ReportTime returns a row's, if it has one.
func (s *Search) ReportTime(i int) (ts int64, has bool) {
	x := s.tree.store.Extras(s.rows[i].Handle)
	return x.TS, x.HasTS
}

// Distance returns a row's distance from the origin.
func (s *Search) Distance(i int) Distance {
	haversine := math.Abs(s.rows[i].key)
	if s.sign == 0 {
		haversine = s.haversineOf(s.rows[i].Point)
	}
	return s.scale.Distance(haversine)
}
