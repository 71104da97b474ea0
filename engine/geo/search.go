package geo

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/members"
	"github.com/ninegrid/ninegrid/engine/sphere"
)

// ErrNoOrigin says that the member that a search starts from does not exist.
var ErrNoOrigin = errors.New("the origin is not a member")

// An Order is how a search ranks its rows. Ties in distance go by name, ascending.
type Order uint8

// The orders. The last two need an origin.
const (
	Unsorted Order = iota
	ByName
	NearestFirst
	FarthestFirst
)

// A Query says which members a search finds.
type Query struct {
	// Shape is the whole globe if it is zero.
	Shape  sphere.Shape
	Origin sphere.Point
	Order  Order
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

	// If Centre is set, the origin is the member FromMember, which holds still and is left out unless WithSelf.
	// Centre is given its position, and may set Shape.
	Centre     func(sphere.Point)
	FromMember []byte
	WithSelf   bool
}

const (
	// A set drives a search once the tree has cost this many entries for each of its names.
	entriesPerLookup = 8
	// maxKeptRows bounds the memory that a Search keeps between queries.
	maxKeptRows = 1 << 14
)

// A row is a member that was found. Rows are ranked by key: the haversine, negated for FarthestFirst.
type row struct {
	entry
	key float64
}

// A Search runs queries and holds their rows. It is reused, so a query allocates nothing. The zero value is ready.
//
// A search takes the regions that it reads and keeps them to the end, so it sees one instant. It waits only for a
// region that follows all that it holds; if any other is busy, it starts again and takes them all in order.
type Search struct {
	ix    *Index
	query *Query
	clock members.Clock

	rows, spare []row
	buckets     []int32
	name        members.NameBuffer

	stripes      members.StripeSet
	held, missed []*region // held is in order
	ranking
	tally
}

// Run finds the rows of a query and calls use, during which they can be read and the members cannot change.
// use must not call the index.
func (s *Search) Run(ix *Index, q *Query, clock members.Clock, use func()) error {
	s.ix, s.query, s.clock = ix, q, clock
	defer s.finish()
	var driver members.Listable
	budget := math.MaxInt
	if q.Filter != nil {
		if driver = q.Filter.Driver(); driver != nil {
			budget = driver.Len() * entriesPerLookup
		}
	}
	if budget > leafSize {
		if err := s.begin(0, budget); err != nil {
			return err
		}
		s.walk()
	}
	if budget <= leafSize || s.budget < 0 {
		if err := s.drive(driver); err != nil {
			return err
		}
	}
	s.sort()
	use()
	return nil
}

// begin takes those stripes and the origin's, and prepares to rank.
func (s *Search) begin(stripes members.StripeSet, budget int) error {
	q, store := s.query, &s.ix.store
	if q.Centre != nil {
		stripes |= store.StripeOf(q.FromMember)
	}
	store.LockStripes(stripes)
	s.stripes = stripes
	var self members.Handle
	if q.Centre != nil {
		h, pos := store.Peek(q.FromMember)
		if !s.ix.live(h, s.clock) {
			return ErrNoOrigin
		}
		if !q.WithSelf {
			self = h
		}
		q.Origin = sphere.Unpack(pos)
		q.Centre(q.Origin)
	}
	s.restart(self, budget)
	return nil
}

func (s *Search) restart(self members.Handle, budget int) {
	s.prepare(s.query, self, budget)
	s.rows = s.rows[:0]
	clear(s.counts)
}

// walk searches the tree until it has missed no region.
func (s *Search) walk() {
	for {
		n, sq := s.ix.start(s.query.Origin)
		if s.visit(n, sq); n != &s.ix.root && !s.settled(sq) {
			s.done = n
			s.visit(&s.ix.root, wholeGrid())
		}
		if len(s.missed) == 0 || s.budget < 0 {
			return
		}
		s.missed = append(s.missed, s.held...)
		s.releaseRegions()
		slices.SortFunc(s.missed, func(a, b *region) int { return cmp.Compare(a.order, b.order) })
		for _, r := range s.missed {
			s.hold(r)
		}
		clear(s.missed)
		s.missed = s.missed[:0]
		s.restart(s.self, s.budget)
	}
}

// drive looks up the names of a set in place of searching the tree.
func (s *Search) drive(driver members.Listable) error {
	s.release()
	var stripes members.StripeSet
	for name := range driver.Names() {
		stripes |= s.ix.store.StripeOf(name)
	}
	if err := s.begin(stripes, math.MaxInt); err != nil {
		return err
	}
	for name := range driver.Names() {
		if h, pos := s.ix.store.Peek(name); h != 0 && !s.full() {
			s.collect([]entry{{sphere.Unpack(pos), h}}, false)
			s.narrow()
		}
	}
	return nil
}

// hold takes a region, or notes that it was missed.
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
	s.ix.store.UnlockStripes(s.stripes)
	clear(s.missed)
	s.stripes, s.missed = 0, s.missed[:0]
}

func (s *Search) finish() {
	s.release()
	s.ix, s.query, s.clock, s.done = nil, nil, nil, nil
	if s.rows = s.rows[:0]; max(cap(s.rows), cap(s.spare)) > maxKeptRows {
		s.rows, s.spare, s.buckets = nil, nil, nil
	}
}

// Len is the number of rows.
func (s *Search) Len() int { return len(s.rows) }

// Name returns a row's member. It is valid until the next call.
func (s *Search) Name(i int) []byte { return s.ix.store.Name(s.rows[i].handle, &s.name) }

// Point returns a row's position.
func (s *Search) Point(i int) sphere.Point { return s.rows[i].Point }

// Fields returns a row's fields.
func (s *Search) Fields(i int) members.Fields { return s.ix.store.Extras(s.rows[i].handle).Fields }

// Distance returns a row's distance from the origin, in the query's unit.
func (s *Search) Distance(i int) float64 { return s.distance(s.origin.Haversine(s.rows[i].Point)) }
