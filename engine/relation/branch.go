package relation

import (
	"bytes"
	"slices"
	"sort"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
)

const (
	maxLeafBytes = 640
	maxChildren  = 48
)

// A branch is a counted B+ tree whose leaves are runs, so an edge costs its bytes and no pointer. The zero value is
// empty. A branch that a snapshot shares copies its arrays before it is written.
type branch struct {
	count    int
	low      Edge     // above every edge of the branches before this one, and above none of its own
	children []branch // nil in a leaf
	edges    run
	mark     cow.Mark
}

// A change is the insertion or removal of one edge, which is known to be absent or present.
type change struct {
	edge    Edge
	insert  bool
	compare order
	clock   cow.Clock // the relation's
}

// childFor returns the index of the child where e belongs.
func (b *branch) childFor(e Edge, compare order) int {
	return sort.Search(len(b.children)-1, func(i int) bool { return compare(b.children[i+1].low, e) > 0 })
}

// find looks a name up in a tree that is ordered by name.
func (b *branch) find(name []byte) (Edge, bool) {
	for b.children != nil {
		b = &b.children[b.childFor(Edge{node: name}, byName)]
	}
	return b.edges.find(name)
}

// rank is run.rank for a tree that is ordered by time.
func (b *branch) rank(e Edge) (before int, found bool) {
	for b.children != nil {
		i := b.childFor(e, Edge.Compare)
		for j := range i {
			before += b.children[j].count
		}
		b = &b.children[i]
	}
	inLeaf, found := b.edges.rank(e)
	return before + inLeaf, found
}

// each yields all but the first skip edges, and reports whether yield wants more.
func (b *branch) each(skip int, yield func(Edge) bool) bool {
	for i := range b.children {
		child := &b.children[i]
		if skip < child.count && !child.each(skip, yield) {
			return false
		}
		skip = max(skip-child.count, 0)
	}
	return b.edges.each(skip, yield)
}

// apply makes a change to the tree of which b is the root.
func (b *branch) apply(c *change) {
	b.descend(c)
	if b.overfull() {
		upper := b.split()
		*b = branch{count: b.count + upper.count, children: []branch{*b, upper}, mark: c.clock.Now()}
	}
	for len(b.children) == 1 {
		*b = b.children[0]
	}
	if b.count == 0 {
		*b = branch{}
	}
}

func (b *branch) descend(c *change) {
	if c.clock.Shared(b.mark) {
		b.children, b.edges, b.mark = slices.Clone(b.children), slices.Clone(b.edges), c.clock.Now()
	}
	if c.insert {
		b.count++
	} else {
		b.count--
	}
	if b.children == nil {
		b.edit(c)
		return
	}
	i := b.childFor(c.edge, c.compare)
	child := &b.children[i]
	child.descend(c)
	switch {
	case child.overfull():
		b.children = slices.Insert(b.children, i+1, child.split())
	case child.count == 0:
		b.children = slices.Delete(b.children, i, i+1)
	case !c.insert && len(b.children) > 1:
		b.mergeIfSparse(max(i-1, 0))
	}
}

// edit changes a leaf. It grows gently, because most leaves never fill.
func (b *branch) edit(c *change) {
	var room [64]byte
	entry := room[:0]
	if c.insert {
		entry = c.edge.appendTo(entry)
	}
	from, to := b.edges.seek(c.edge, c.compare)
	if size := len(b.edges) + len(entry) - (to - from); size > cap(b.edges) || size < cap(b.edges)/4 {
		b.edges = append(slices.Grow(run(nil), len(b.edges)+len(entry)+maxLeafBytes/8), b.edges...)
	}
	b.edges = slices.Replace(b.edges, from, to, entry...)
}

func (b *branch) overfull() bool {
	return len(b.children) > maxChildren || len(b.edges) > maxLeafBytes && b.count > 1
}

// split takes the upper half out of b.
func (b *branch) split() branch {
	upper := branch{mark: b.mark}
	if half := len(b.children) / 2; half > 0 {
		b.children, upper.children = slices.Clone(b.children[:half]), slices.Clone(b.children[half:])
		upper.low = upper.children[0].low
		for i := range upper.children {
			upper.count += upper.children[i].count
		}
	} else {
		_, rest := b.edges.next()
		for upper.count = b.count - 1; upper.count > 1 && len(rest) > len(b.edges)/2; upper.count-- {
			_, rest = rest.next()
		}
		first, _ := rest.next()
		upper.low = Edge{bytes.Clone(first.node), first.Time}
		b.edges, upper.edges = slices.Clone(b.edges[:len(b.edges)-len(rest)]), slices.Clone(rest)
	}
	b.count -= upper.count
	return upper
}

// mergeIfSparse joins children i and i+1 if together they are at most half full.
func (b *branch) mergeIfSparse(i int) {
	lower, upper := &b.children[i], &b.children[i+1]
	if len(lower.children)+len(upper.children) > maxChildren/2 || len(lower.edges)+len(upper.edges) > maxLeafBytes/2 {
		return
	}
	seam := len(lower.children)
	lower.children, lower.edges = slices.Concat(lower.children, upper.children), slices.Concat(lower.edges, upper.edges)
	if seam > 0 {
		lower.children[seam].low = upper.low // a first child's own bound is not kept up
	}
	lower.count, lower.mark = lower.count+upper.count, b.mark
	b.children = slices.Delete(b.children, i+1, i+2)
}
