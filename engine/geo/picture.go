package geo

import (
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// The types of a query for drawing, and of its answer. Package quadtree documents them.
type (
	Picture = quadtree.Picture
	Cluster = quadtree.Cluster
)

// Draw counts each member of a picture once: in one of the clusters that use is given, or as a row of the search, which
// can be read during that call. Without a filter it reads only the members near the picture's edge and in sparse cells.
func (s *Search) Draw(ix *Index, q *Query, p Picture, clock members.Clock, use func([]Cluster)) error {
	return s.Search.Draw(&ix.tree, q, p, clock, use)
}

// VisitFenceBounds calls visit for each fence whose bounding rectangle meets r, in no order.
func (ix *Index) VisitFenceBounds(r sphere.Rect, clock members.Clock, visit func(f *fence.Fence, bounds sphere.Rect)) {
	if ix.fences != nil {
		ix.fences.VisitBounds(r, clock, visit)
	}
}
