package fence

import (
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// VisitBounds calls visit for each active fence whose bounds meet r, in no order. It tests no shape.
func (s *Set) VisitBounds(r sphere.Rect, clock members.Clock, visit func(f *Fence, bounds sphere.Rect)) {
	s.places.visitBounds(&r, clock, visit)
}

func (t *placeTree) visitBounds(r *sphere.Rect, clock members.Clock, visit func(*Fence, sphere.Rect)) {
	for i := range t.entries {
		if p := &t.entries[i]; meet(&p.bounds, r) && p.fence.Active(clock) {
			visit(p.fence, p.bounds)
		}
	}
	for i := 0; t.children != nil && i < len(t.children); i++ {
		if child := &t.children[i]; child.count > 0 && meet(&child.bounds, r) {
			child.visitBounds(r, clock, visit)
		}
	}
}
