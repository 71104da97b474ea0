package relation

import (
	"bytes"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// Dropping a node means changing each of its neighbours, which for a star would hold the key for seconds. So a node with
// many edges is only moved to Relation.dropped. The halves of its edges that the neighbours hold are then stale: readers
// skip them, and they are purged a batch at a time. Purging changes no data, so it is not logged.
//
// A half is stale exactly while a dropped node holds the other half. For that to be unambiguous, a node's stale halves
// are purged before it gains an edge or is dropped itself. Until the purge ends, finding a list costs a lookup in each
// dropped node.

// purgeBatch is the most edges that are removed in one hold of the key.
const purgeBatch = 1024

// Opposite is the direction of the same edges from their other end.
func (d Direction) Opposite() Direction { return In - d }

// Drop removes every edge of a node and returns their number. It changes at most purgeBatch neighbours.
func (r *Relation) Drop(fx *engine.Effects, node []byte) (removed int) {
	if r == nil {
		return 0
	}
	r.purgeNode(node)
	loops := 0
	if r.Remove(nil, node, node) {
		loops++
	}
	out, in := r.List(node, Out), r.List(node, In)
	removed = out.Len() + in.Len()
	if removed > purgeBatch && out.large != nil {
		r.dropped = append(r.dropped, *out.large)
		r.alarm.Advance(1)
	} else {
		r.unlink(&out)
		r.unlink(&in)
	}
	r.deleteNode(node)
	r.edges -= removed
	if removed+loops > 0 {
		fx.Op(opDrop).Bytes(node)
	}
	return removed + loops
}

// unlink removes the other half of each edge in a list.
func (r *Relation) unlink(l *List) {
	l.Each(0, func(e Edge) bool {
		r.change(e.node, l.direction.Opposite(), Edge{l.node, e.Time}, false)
		if l.large != nil {
			r.bytes -= largeEdgeSize(l.direction, e)
		}
		return true
	})
}

// isStale reports that e, in one list of a node, is left over from a dropped node.
func (r *Relation) isStale(node []byte, d Direction, e Edge) bool {
	for i := range r.dropped {
		if gone := &r.dropped[i]; gone.name == string(e.node) && gone.holds(d.Opposite(), Edge{node, e.Time}) {
			return true
		}
	}
	return false
}

func (h *largeNode) holds(d Direction, e Edge) bool {
	_, found := h.lists[d].rank(e)
	return found
}

// staleEdgeTo returns the list's stale edge to one dropped node.
func (l *List) staleEdgeTo(gone *largeNode) (Edge, bool) {
	name := raw.Bytes(gone.name)
	if l.direction == In {
		e, found := gone.outByName.find(l.node)
		return Edge{name, e.Time}, found
	}
	e, found := l.findStored(name)
	return Edge{name, e.Time}, found && gone.holds(In, Edge{l.node, e.Time})
}

func (l *List) findStale() {
	for i := range l.relation.dropped {
		if e, found := l.staleEdgeTo(&l.relation.dropped[i]); found {
			l.stale = append(l.stale, e)
		}
	}
	slices.SortFunc(l.stale, Edge.Compare)
}

// purgeNode removes a node's stale halves.
func (r *Relation) purgeNode(node []byte) {
	for i := range r.dropped {
		for _, d := range [...]Direction{Out, In} {
			l := r.storedList(node, d)
			if e, found := l.staleEdgeTo(&r.dropped[i]); found {
				r.purge(&r.dropped[i], d.Opposite(), Edge{node, e.Time})
			}
		}
	}
}

// purge removes both halves of an edge that is in one list of a dropped node.
func (r *Relation) purge(gone *largeNode, d Direction, e Edge) {
	r.change(e.node, d.Opposite(), Edge{raw.Bytes(gone.name), e.Time}, false)
	r.editLists(gone, d, e, false)
}

// Maintain implements engine.Maintainer. It purges a batch of edges.
func (r *Relation) Maintain(int64) (more bool) {
	for n := 0; n < purgeBatch && len(r.dropped) > 0; n++ {
		gone, d := &r.dropped[len(r.dropped)-1], Out
		if gone.lists[Out].count == 0 {
			d = In
		}
		var first Edge
		empty := gone.lists[d].each(0, func(e Edge) bool {
			first = Edge{bytes.Clone(e.node), e.Time}
			return false
		})
		if empty {
			r.dropped = slices.Delete(r.dropped, len(r.dropped)-1, len(r.dropped))
		} else {
			r.purge(gone, d, first)
		}
	}
	if len(r.dropped) == 0 {
		r.alarm.Reset(0)
	}
	return len(r.dropped) > 0
}

// Alarm implements engine.Timed.
func (r *Relation) Alarm() *engine.Alarm { return &r.alarm }

// Lapsed implements engine.Timed.
func (r *Relation) Lapsed(int64) bool { return false }

// Tick implements engine.Timed.
func (r *Relation) Tick(tx *engine.Tx, fx *engine.Effects) error {
	r.Maintain(tx.Now())
	fx.Resized()
	return nil
}
