// Package tree is an ordered set that can find an item by its rank, and be snapshotted in constant time. Sorted sets,
// boards, streams, statistics and timers are built on it.
//
// Operations are functions, as in package slices. Go compiles a generic type's methods again in every package that
// can reach the type, and nearly all reach a tree, so methods would make the whole build half as long again.
package tree

import (
	"iter"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
)

// An Item orders itself against others as cmp.Compare does. What Compare reads must not change while a tree, frozen
// or not, holds the item.
type Item[T any] interface {
	Compare(T) int
}

// A Tree is a counted, copy-on-write B-tree of distinct items. A rank counts the items before one, from 0.
// Operations take logarithmic time, and iterators constant time for each further item.
//
// The zero value is empty and ready; a small tree is one array of about the size of its items. Reads may run
// together, but a write or Freeze needs the tree to itself. Copy a Tree only with Freeze.
type Tree[T Item[T]] struct {
	root  node[T]
	clock cow.Clock
}

// Len is the number of items.
func (t *Tree[T]) Len() int { return t.root.count }

// Freeze returns a copy in constant time. The two share their nodes until one writes, and need no common lock.
func (t *Tree[T]) Freeze() *Tree[T] {
	t.clock.Advance()
	// Both can go on from the same clock, because a node that either marks from now on is reachable only from that one.
	return &Tree[T]{root: t.root, clock: t.clock}
}

// Insert adds item, or puts it in the place of an equal one.
func Insert[T Item[T]](t *Tree[T], item T) (replaced bool) {
	if len(t.root.items) == maxItems {
		t.root = node[T]{children: []node[T]{t.root}, count: t.root.count, mark: t.clock.Now()}
	}
	return insert(&t.root, item, t.clock)
}

// Delete removes the item equal to item, and reports whether there was one.
func Delete[T Item[T]](t *Tree[T], item T) bool {
	found := remove(&t.root, item, t.clock)
	shrink(t)
	return found
}

// DeleteAt removes and returns the item of a rank, which must be below Len.
func DeleteAt[T Item[T]](t *Tree[T], rank int) T {
	checkRank(t, rank)
	item := removeAt(&t.root, rank, t.clock)
	shrink(t)
	return item
}

// shrink gives back what a deletion has left unused at the root.
func shrink[T Item[T]](t *Tree[T]) {
	switch root := &t.root; {
	case len(root.children) == 1:
		*root = root.children[0]
	case root.count == 0:
		*root = node[T]{mark: t.clock.Now()}
	case root.count < cap(root.items)/4:
		root.items = withCapacity(root.items, 2*len(root.items))
	}
}

func checkRank[T Item[T]](t *Tree[T], rank int) {
	if rank < 0 || rank >= t.Len() {
		panic("tree: rank out of range")
	}
}

// Get returns the item equal to probe.
func Get[T Item[T]](t *Tree[T], probe T) (item T, found bool) {
	for n := &t.root; ; {
		i, found := find(n, probe)
		if found {
			return n.items[i], true
		}
		if n.leaf() {
			return item, false
		}
		n = &n.children[i]
	}
}

// Min returns the first item, unless the tree is empty.
func Min[T Item[T]](t *Tree[T]) (item T, found bool) {
	if t.Len() == 0 {
		return item, false
	}
	return At(t, 0), true
}

// Max returns the last item, unless the tree is empty.
func Max[T Item[T]](t *Tree[T]) (item T, found bool) {
	if t.Len() == 0 {
		return item, false
	}
	return At(t, t.Len()-1), true
}

// At returns the item of a rank, which must be below Len.
func At[T Item[T]](t *Tree[T], rank int) T {
	checkRank(t, rank)
	n := &t.root
	for !n.leaf() {
		i, within := locate(n, rank)
		if within == n.children[i].count {
			return n.items[i]
		}
		n, rank = &n.children[i], within
	}
	return n.items[rank]
}

// Rank returns the number of items less than probe, and whether one equals it.
func Rank[T Item[T]](t *Tree[T], probe T) (rank int, found bool) {
	for n := &t.root; ; {
		i, found := find(n, probe)
		rank += before(n, i)
		if n.leaf() {
			return rank, found
		}
		n = &n.children[i]
		if found {
			return rank + n.count, true
		}
	}
}

// Search returns the rank of the first item that satisfies reached, or Len. As in sort.Search, every later item must
// satisfy it too.
func Search[T Item[T]](t *Tree[T], reached func(T) bool) (rank int) {
	for n := &t.root; ; {
		low, high := 0, len(n.items)
		for low < high {
			if mid := int(uint(low+high) >> 1); reached(n.items[mid]) {
				high = mid
			} else {
				low = mid + 1
			}
		}
		rank += before(n, low)
		if n.leaf() {
			return rank
		}
		n = &n.children[low]
	}
}

// Ascend yields the items of that rank and above, in order. The tree must not change meanwhile.
func Ascend[T Item[T]](t *Tree[T], rank int) iter.Seq[T] {
	return func(yield func(T) bool) {
		if rank < t.Len() {
			ascend(&t.root, max(rank, 0), yield)
		}
	}
}

// Descend yields the items of that rank and below, last first. The tree must not change meanwhile.
func Descend[T Item[T]](t *Tree[T], rank int) iter.Seq[T] {
	return func(yield func(T) bool) {
		if last := min(rank, t.Len()-1); last >= 0 {
			descend(&t.root, last, yield)
		}
	}
}
