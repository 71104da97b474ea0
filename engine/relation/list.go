package relation

import (
	"iter"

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
}

// List returns a node's edges. It keeps node, without a copy. A nil Relation has no edges.
func (r *Relation) List(node []byte, d Direction) List {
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
		return l.large.lists[l.direction].count
	}
	return l.packed.count()
}

// Each yields the edges from that position on.
func (l *List) Each(position int, yield func(Edge) bool) {
	if l.large != nil {
		l.large.lists[l.direction].each(position, yield)
	} else {
		l.packed.each(position, yield)
	}
}

// Find returns the edge whose other end is name.
func (l *List) Find(name []byte) (Edge, bool) {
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
