package fence

import (
	"math"
	"slices"
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// A node is divided when it has more fences than this, and its children are joined when all have half as many.
	nodeCapacity = 32
	// A fence goes down to cells that are this many times smaller than it, and no further.
	looseness = 4
)

// A placeTree is a loose quadtree of the bounding rectangles of fences. Each is filed once, under the cell of its centre,
// and each node has the bounds of all below it. Large fences stay near the root, where they widen no small node's bounds.
// The zero value is empty.
type placeTree struct {
	bounds   sphere.Rect // unless count is 0
	count    int
	children *[4]placeTree
	entries  []placed
}

type placed struct {
	bounds   sphere.Rect
	fence    *Fence
	ellipses polygon.Ellipses // zero unless it is a loop
}

func placedOf(f *Fence) placed {
	shape := f.Shape()
	cover := shape.Cover()
	p := placed{bounds: cover[0], fence: f}
	for _, r := range cover[1:] {
		p.bounds = union(p.bounds, r)
	}
	return p
}

func union(a, b sphere.Rect) sphere.Rect {
	return sphere.Rect{MinX: min(a.MinX, b.MinX), MinY: min(a.MinY, b.MinY), MaxX: max(a.MaxX, b.MaxX), MaxY: max(a.MaxY, b.MaxY)}
}

// childFor returns the child that a rectangle belongs under, or nil. The node's cell is 1<<level steps wide.
func (t *placeTree) childFor(r sphere.Rect, level int) *placeTree {
	width, height := r.MaxX-r.MinX, r.MaxY-r.MinY
	if t.children == nil || uint64(max(width, height)) > looseness<<(level-1) {
		return nil
	}
	return &t.children[(r.MinX+width/2)>>(level-1)&1<<1|(r.MinY+height/2)>>(level-1)&1]
}

func (t *placeTree) add(f *Fence) {
	p := placedOf(f)
	if f.loop != nil {
		p.ellipses = f.loop.Ellipses()
	}
	t.insert(p, 32)
}

func (t *placeTree) insert(p placed, level int) {
	if t.count == 0 {
		t.bounds = p.bounds
	}
	t.bounds = union(t.bounds, p.bounds)
	t.count++
	if child := t.childFor(p.bounds, level); child != nil {
		child.insert(p, level-1)
		return
	}
	if n := len(t.entries); n == cap(t.entries) { // doubling would leave much of the memory unused
		t.entries = append(make([]placed, 0, n+n/4+2), t.entries...)
	}
	t.entries = append(t.entries, p)
	if t.children == nil && len(t.entries) > nodeCapacity && level > 0 {
		entries := t.entries
		*t = placeTree{children: new([4]placeTree)}
		for _, p := range entries {
			t.insert(p, level)
		}
	}
}

func (t *placeTree) remove(f *Fence) { t.delete(placedOf(f), 32) }

func (t *placeTree) delete(p placed, level int) {
	if child := t.childFor(p.bounds, level); child != nil {
		child.delete(p, level-1)
	} else {
		last := len(t.entries) - 1
		t.entries[slices.IndexFunc(t.entries, func(other placed) bool { return other.fence == p.fence })] = t.entries[last]
		t.entries = slices.Delete(t.entries, last, last+1)
	}
	t.count--
	if t.children != nil && t.count <= nodeCapacity/2 {
		t.entries, t.children = t.appendEntries(nil), nil
	}
	// The bounds can shrink only if the fence reached one of their edges.
	if a, b := p.bounds, t.bounds; a.MinX == b.MinX || a.MinY == b.MinY || a.MaxX == b.MaxX || a.MaxY == b.MaxY {
		t.measure()
	}
}

func (t *placeTree) measure() {
	t.bounds = sphere.Rect{MinX: math.MaxUint32, MinY: math.MaxUint32}
	for _, p := range t.entries {
		t.bounds = union(t.bounds, p.bounds)
	}
	for i := 0; t.children != nil && i < len(t.children); i++ {
		if child := &t.children[i]; child.count > 0 {
			t.bounds = union(t.bounds, child.bounds)
		}
	}
}

func (t *placeTree) appendEntries(entries []placed) []placed {
	for i := 0; t.children != nil && i < len(t.children); i++ {
		entries = t.children[i].appendEntries(entries)
	}
	return append(entries, t.entries...)
}

// appendMeeting appends the entries whose bounds meet r. It finds all their nodes first, so that the waits for the entries
// overlap.
func (t *placeTree) appendMeeting(found []*placed, r sphere.Rect, batch *raw.Batch) []*placed {
	nodes := append(make([]*placeTree, 0, 48), t)
	for next := 0; next < len(nodes); next++ {
		children := nodes[next].children
		for i := 0; children != nil && i < len(children); i++ {
			if child := &children[i]; meet(&child.bounds, &r) && child.count > 0 {
				nodes = append(nodes, child)
				child.prefetch(batch)
			}
		}
		batch.Flush()
	}
	for _, n := range nodes {
		for i := range n.entries {
			if p := &n.entries[i]; meet(&p.bounds, &r) {
				found = append(found, p)
			}
		}
	}
	return found
}

func (t *placeTree) prefetch(batch *raw.Batch) {
	if t.children != nil {
		batch.AddRange(raw.Address(t.children), unsafe.Sizeof(*t.children))
	}
	if len(t.entries) > 0 {
		batch.AddRange(raw.Address(&t.entries[0]), uintptr(min(len(t.entries), nodeCapacity))*unsafe.Sizeof(t.entries[0]))
	}
}

// meet has one branch in place of four, since which of them fails cannot be predicted.
func meet(a, b *sphere.Rect) bool {
	return (int64(b.MaxX)-int64(a.MinX))|(int64(a.MaxX)-int64(b.MinX))|
		(int64(b.MaxY)-int64(a.MinY))|(int64(a.MaxY)-int64(b.MinY)) >= 0
}
