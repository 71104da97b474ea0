package relation

import (
	"iter"
	"slices"

	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A List is the edges of one node in one direction, newest first. It is valid until the relation changes.
type List struct {
	relation  *Relation
	node      []byte
	direction Direction
	packed    run
	large     *largeNode
	// stale has, in order, the stored edges that lead to dropped nodes.
	stale []Edge
}

// List returns a node's edges. It keeps node, without a copy. A nil Relation has no edges.
func (r *Relation) List(node []byte, d Direction) List {
	l := r.storedList(node, d)
	if r != nil && len(r.dropped) > 0 {
		l.findStale()
	}
	return l
}

// storedList includes the stale edges.
func (r *Relation) storedList(node []byte, d Direction) List {
	l := List{relation: r, node: node, direction: d}
	if r == nil {
		return l
	}
	if packed, found := r.nodes.Get(node); found {
		l.packed = packed.runs()[d]
	} else {
		l.large, _ = r.large.Get(node)
	}
	return l
}

// Len is the number of edges.
func (l *List) Len() int {
	if l.large != nil {
		return l.large.lists[l.direction].count - len(l.stale)
	}
	return l.packed.count() - len(l.stale)
}

// Position counts the edges that come before e, which need not exist.
func (l *List) Position(e Edge) int {
	stale, _ := slices.BinarySearchFunc(l.stale, e, Edge.Compare)
	return l.storedPosition(e) - stale
}

func (l *List) storedPosition(e Edge) (position int) {
	if l.large != nil {
		position, _ = l.large.lists[l.direction].rank(e)
	} else {
		position, _ = l.packed.rank(e)
	}
	return position
}

// Each yields the edges from that position on.
func (l *List) Each(position int, yield func(Edge) bool) {
	if len(l.stale) == 0 {
		l.eachStored(position, yield)
		return
	}
	stale := l.stale
	for ; len(stale) > 0 && l.storedPosition(stale[0]) <= position; stale = stale[1:] {
		position++
	}
	l.eachStored(position, func(e Edge) bool {
		if len(stale) > 0 && stale[0].Compare(e) == 0 {
			stale = stale[1:]
			return true
		}
		return yield(e)
	})
}

func (l *List) eachStored(position int, yield func(Edge) bool) {
	if l.large != nil {
		l.large.lists[l.direction].each(position, yield)
	} else {
		l.packed.each(position, yield)
	}
}

// Find returns the edge whose other end is name.
func (l *List) Find(name []byte) (Edge, bool) {
	e, found := l.findStored(name)
	if !found || len(l.relation.dropped) == 0 {
		return e, found
	}
	// A large node finds an In edge at its source, so the half that was found may be the other end's.
	return e, !l.relation.isStale(l.node, l.direction, e) &&
		!l.relation.isStale(name, l.direction.Opposite(), Edge{l.node, e.Time})
}

func (l *List) findStored(name []byte) (Edge, bool) {
	switch {
	case l.large == nil:
		return l.packed.find(name)
	case l.direction == Out:
		return l.large.outByName.find(name)
	}
	packed, isPacked := l.relation.nodes.Get(name)
	if isPacked {
		e, found := packed.runs()[Out].find(l.node)
		return Edge{raw.Bytes(packed.Key()), e.Time}, found
	}
	source, isLarge := l.relation.large.Get(name)
	if !isLarge {
		return Edge{}, false
	}
	e, found := source.outByName.find(l.node)
	return Edge{raw.Bytes(source.name), e.Time}, found
}

// PrefetchNames speeds up a Find of each of a few hundred names, if that has to visit their nodes.
func (l *List) PrefetchNames(names iter.Seq[[]byte]) {
	if l.large != nil && l.direction == In {
		var batch table.Batch[packedNode]
		for name := range names {
			batch.AddKey(&l.relation.nodes, name)
		}
		batch.Prefetch()
	}
}

// Has reports whether name is at the other end of an edge.
func (l *List) Has(name []byte) bool {
	_, found := l.Find(name)
	return found
}

// Names yields the other end of each edge.
func (l *List) Names() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { l.Each(0, func(e Edge) bool { return yield(e.node) }) }
}
