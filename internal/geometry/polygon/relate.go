package polygon

// A Relation is how a rectangle lies to a polygon.
type Relation uint8

// A rectangle that no edge meets is Outside or Inside.
const (
	Outside Relation = iota
	Crossing
	Inside
)

// Relate places a rectangle. It does not allocate.
func (p *Polygon) Relate(r Rect) Relation {
	b := boxOf(r)
	return p.areas.greatest(b, func(a *area) Relation {
		outer := a.outer.relate(b)
		if outer == Outside {
			return Outside
		}
		return min(outer, Inside-a.holes.greatest(b, func(hole *ring) Relation { return hole.relate(b) }))
	})
}

// greatest places b in the union of the items.
func (ix *index[T]) greatest(b box, relate func(*T) Relation) Relation {
	found := Outside
	if len(ix.items) == 0 {
		return found
	}
	again := b.shifted(-turn) // the last column is also the first
	for node := root; ; {
		if cover := &ix.tree[node]; cover.meets(b) || cover.meets(again) {
			if !ix.tree.isLeaf(node) {
				node *= 2
				continue
			}
			found = max(found, relate(&ix.items[node-len(ix.tree)/2]))
		}
		node = skip(node)
		if node == root || found == Inside {
			return found
		}
	}
}

func (r *ring) relate(b box) Relation {
	switch {
	case r.meets(b):
		return Crossing
	case r.locate(point{b.min.x % turn, b.min.y}) == outside:
		return Outside
	}
	return Inside
}

// meets reports whether an edge meets b, on any copy of the globe.
func (r *ring) meets(b box) bool {
	whole := &r.runs[root]
	if r.kind == band {
		return b.min.y <= whole.min.y && whole.min.y <= b.max.y || b.min.y <= whole.max.y && whole.max.y <= b.max.y
	}
	for b = b.shifted(whole.min.x + wrap(b.max.x-whole.min.x) - b.max.x); b.min.x <= whole.max.x; b = b.shifted(turn) {
		if r.meetsOnPlane(b) {
			return true
		}
	}
	return false
}

func (r *ring) meetsOnPlane(b box) bool {
	for node := root; ; {
		if r.runs[node].meets(b) {
			if !r.runs.isLeaf(node) {
				node *= 2
				continue
			}
			run := r.run(r.runs.leaves(node))
			for i, to := range run[1:] {
				if b.meetsEdge(run[i], to) {
					return true
				}
			}
		}
		node = skip(node)
		if node == root {
			return false
		}
	}
}

// meetsEdge holds if the edge's own box meets b, and b's corners are not all on one side of it.
func (b *box) meetsEdge(from, to point) bool {
	own := box{from, from}
	own.add(box{to, to})
	if !b.meets(own) {
		return false
	}
	sides := orientation(from, to, b.min) + orientation(from, to, point{b.min.x, b.max.y}) +
		orientation(from, to, b.max) + orientation(from, to, point{b.max.x, b.min.y})
	return sides != 4 && sides != -4
}
