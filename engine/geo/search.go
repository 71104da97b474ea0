package geo

import (
	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/zset"
)

// The types of a query and its answer. Package quadtree documents them.
type (
	Query      = quadtree.Query
	Order      = quadtree.Order
	FieldOrder = quadtree.FieldOrder
	Distance   = quadtree.Distance
	Cell       = quadtree.Cell
	Group      = quadtree.Group
	Ranks      = quadtree.Ranks
)

// The orders of a query's rows. NearestFirst and FarthestFirst need an origin.
const (
	Unsorted      = quadtree.Unsorted
	ByName        = quadtree.ByName
	NearestFirst  = quadtree.NearestFirst
	FarthestFirst = quadtree.FarthestFirst
	ByField       = quadtree.ByField
)

// The errors of a search.
var (
	ErrNoOrigin     = quadtree.ErrNoOrigin
	ErrUnaffordable = quadtree.ErrUnaffordable
)

// A Search runs queries on indexes and holds their rows. Reuse it, and a short query allocates nothing. The zero value
// is ready.
type Search struct{ quadtree.Search }

// Run finds the rows of a query and calls use. The rows can be read only during that call, which must not call the index.
func (s *Search) Run(ix *Index, q *Query, clock members.Clock, use func()) error {
	return s.Search.Run(&ix.tree, q, clock, use)
}

// Count returns the number of a query's rows. Like the other counts, it takes a query without order or limit.
func (s *Search) Count(ix *Index, q *Query, clock members.Clock) (int, error) {
	return s.Search.Count(&ix.tree, q, clock)
}

// CountCells counts a query's rows in each geohash cell of that precision, and returns the cells in order.
func (s *Search) CountCells(ix *Index, q *Query, precision int, centroids bool, clock members.Clock) ([]Cell, error) {
	return s.Search.CountCells(&ix.tree, q, precision, centroids, clock)
}

// CountGroups counts a query's rows for each value of a field, and returns the values in order.
func (s *Search) CountGroups(ix *Index, q *Query, field []byte, clock members.Clock) ([]Group, error) {
	return s.Search.CountGroups(&ix.tree, q, field, clock)
}

// Sorted returns the members from first to last, both included, in order of score. For a long range it is better than
// Ranks, because it holds up no writer. detach is as Query.Detach.
func (s *Search) Sorted(ix *Index, first, last zset.Entry, clock members.Clock, detach func()) zset.Sorted {
	return s.Search.Sorted(&ix.tree, first, last, clock, detach)
}

// Ranks returns the members as a sorted set of Redis's scores. The key is held exclusively while it is used.
func (ix *Index) Ranks(clock members.Clock) *Ranks { return ix.tree.Ranks(clock) }

// QuickRanks is like Ranks, but returns nil if so many expired members await removal that skipping them would take long.
func (ix *Index) QuickRanks(clock members.Clock) *Ranks { return ix.tree.QuickRanks(clock) }

// QuickLen is like Len, but gives up when QuickRanks would. The key is held exclusively.
func (ix *Index) QuickLen(clock members.Clock) (live int, ok bool) {
	return ix.store.LenWithin(clock, quadtree.MaxSweepBacklog)
}
