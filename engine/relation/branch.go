package relation

import (
	"bytes"
	"slices"
	"sort"
)

const (
	maxLeafBytes = 640
	maxKids      = 48
)

// A branch is a counted B+ tree whose leaves are runs, so an edge costs its bytes and no pointer. The zero value is
// empty. A branch of another generation than its relation's shares its arrays with a snapshot, and copies them before
// it is written.
type branch struct {
	count      int
	low        Edge     // above every edge of the branches before this one, and above none of its own
	kids       []branch // nil in a leaf
	edges      run
	generation uint32
}

// A change is the insertion or removal of one edge, which is known to be absent or present.
type change struct {
	edge       Edge
	insert     bool
	compare    order
	generation uint32
}

// kidFor returns the index of the kid where e belongs.
func (b *branch) kidFor(e Edge, compare order) int {
	return sort.Search(len(b.kids)-1, func(i int) bool { return compare(b.kids[i+1].low, e) > 0 })
}

// find looks a name up in a tree that is ordered by name.
func (b *branch) find(name []byte) (Edge, bool) {
	for b.kids != nil {
		b = &b.kids[b.kidFor(Edge{node: name}, byName)]
	}
	return b.edges.find(name)
}

// each yields all but the first skip edges, and reports whether yield wants more.
func (b *branch) each(skip int, yield func(Edge) bool) bool {
	for i := range b.kids {
		kid := &b.kids[i]
		if skip < kid.count && !kid.each(skip, yield) {
			return false
		}
		skip = max(skip-kid.count, 0)
	}
	return b.edges.each(skip, yield)
}

// apply makes a change to the tree of which b is the root.
func (b *branch) apply(c *change) {
	b.descend(c)
	if b.overfull() {
		upper := b.split()
		*b = branch{count: b.count + upper.count, kids: []branch{*b, upper}, generation: c.generation}
	}
	for len(b.kids) == 1 {
		*b = b.kids[0]
	}
	if b.count == 0 {
		*b = branch{}
	}
}

func (b *branch) descend(c *change) {
	if b.generation != c.generation {
		b.kids, b.edges, b.generation = slices.Clone(b.kids), slices.Clone(b.edges), c.generation
	}
	if c.insert {
		b.count++
	} else {
		b.count--
	}
	if b.kids == nil {
		b.edit(c)
		return
	}
	i := b.kidFor(c.edge, c.compare)
	kid := &b.kids[i]
	kid.descend(c)
	switch {
	case kid.overfull():
		b.kids = slices.Insert(b.kids, i+1, kid.split())
	case kid.count == 0:
		b.kids = slices.Delete(b.kids, i, i+1)
	case !c.insert && len(b.kids) > 1:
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
	return len(b.kids) > maxKids || len(b.edges) > maxLeafBytes && b.count > 1
}

// split takes the upper half out of b.
func (b *branch) split() branch {
	upper := branch{generation: b.generation}
	if half := len(b.kids) / 2; half > 0 {
		b.kids, upper.kids = slices.Clone(b.kids[:half]), slices.Clone(b.kids[half:])
		upper.low = upper.kids[0].low
		for i := range upper.kids {
			upper.count += upper.kids[i].count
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

// mergeIfSparse joins kids i and i+1 if together they are at most half full.
func (b *branch) mergeIfSparse(i int) {
	lower, upper := &b.kids[i], &b.kids[i+1]
	if len(lower.kids)+len(upper.kids) > maxKids/2 || len(lower.edges)+len(upper.edges) > maxLeafBytes/2 {
		return
	}
	seam := len(lower.kids)
	lower.kids, lower.edges = slices.Concat(lower.kids, upper.kids), slices.Concat(lower.edges, upper.edges)
	if seam > 0 {
		lower.kids[seam].low = upper.low // a first kid's own bound is not kept up
	}
	lower.count, lower.generation = lower.count+upper.count, b.generation
	b.kids = slices.Delete(b.kids, i+1, i+2)
}
