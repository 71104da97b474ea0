package quadtree

import "github.com/ninegrid/ninegrid/internal/geometry/sphere"

// VisitInside visits the entries in a shape, in no order. It takes no lock, so a writer may call it while it holds a
// member. The key is held exclusively.
func (t *Tree) VisitInside(shape *sphere.Shape, visit func(Entry)) {
	for _, r := range shape.Cover() {
		t.root.visitMeeting(wholeTree(), r, func(run []Entry) {
			for _, e := range run {
				if sphere.Holds(r, e.Point) && shape.Contains(e.Point) {
					visit(e)
				}
			}
		})
	}
}

func (n *node) visitMeeting(sq square, r sphere.Rect, visit func([]Entry)) {
	if n.children == nil {
		n.runs(visit)
		return
	}
	for i := range uint32(4) {
		child := sq.child(i)
		if c := child.rect(); c.MinX <= r.MaxX && r.MinX <= c.MaxX && c.MinY <= r.MaxY && r.MinY <= c.MaxY {
			n.child(i).visitMeeting(child, r, visit)
		}
	}
}
