package tree

import (
	"slices"
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	// maxItems leaves room for the allocator's header within its size classes.
	maxItems = 63
	// minItems is well under half, so that a node does not split and merge by turns.
	minItems = 24
)

// An owner identifies, by its address, the one tree that may write to a node's arrays. A tree that was never frozen
// shares nothing and uses nil.
type owner struct{ _ byte }

// A node lives by value in its parent's array, which saves a cache miss on each level. Every leaf is at the same
// depth, and every node but the root has minItems to maxItems items. Slots past a slice's length are zero.
type node[T Item[T]] struct {
	items []T
	kids  []node[T] // nil in a leaf; else kids[i] holds what comes just before items[i], and one more the rest
	count int       // items here and below
	owner *owner
}

func (n *node[T]) leaf() bool { return n.kids == nil }

func withCapacity[E any](s []E, capacity int) []E {
	return append(slices.Grow([]E(nil), capacity), s...)
}

// own makes n's arrays writable. The caller owns the array that holds n.
func (n *node[T]) own(o *owner) {
	if n.owner != o {
		n.items, n.kids, n.owner = withCapacity(n.items, cap(n.items)), withCapacity(n.kids, cap(n.kids)), o
	}
}

// find returns the index of the first item that is not less than probe.
func (n *node[T]) find(probe T) (i int, found bool) {
	items := n.items
	low, high := 0, len(items)
	for low < high {
		mid := int(uint(low+high) >> 1)
		switch order := items[mid].Compare(probe); {
		case order < 0:
			low = mid + 1
		case order > 0:
			high = mid
		default:
			return mid, true
		}
	}
	return low, false
}

// before counts the first i items and all that is in the first i kids.
func (n *node[T]) before(i int) int {
	if n.leaf() {
		return i
	}
	if i > len(n.kids)/2 {
		return n.count - total(n.kids[i:]) - (len(n.items) - i)
	}
	return total(n.kids[:i]) + i
}

func total[T Item[T]](nodes []node[T]) (count int) {
	for i := range nodes {
		count += nodes[i].count
	}
	return count
}

func (n *node[T]) recount() { n.count = len(n.items) + total(n.kids) }

// locate turns a rank in a branch into a rank within kids[i]. If that is the kid's count, it stands for items[i].
func (n *node[T]) locate(rank int) (i, within int) {
	if rank > n.count/2 {
		start := n.count + 1
		for i = len(n.items); ; i-- {
			start -= n.kids[i].count + 1
			if start <= rank {
				return i, rank - start
			}
		}
	}
	for ; rank > n.kids[i].count; i++ {
		rank -= n.kids[i].count + 1
	}
	return i, rank
}

// insert adds item below n, which is not full.
func (n *node[T]) insert(item T, o *owner) (replaced bool) {
	n.own(o)
	n.prefetch()
	i, found := n.find(item)
	if !found && !n.leaf() && len(n.kids[i].items) == maxItems {
		n.makeRoom(i, o)
		i, found = n.find(item)
	}
	switch {
	case found:
		n.items[i] = item
		return true
	case n.leaf():
		n.insertItem(i, item)
	case n.kids[i].insert(item, o):
		return true
	}
	n.count++
	return false
}

// insertItem grows the array gently, because most trees are small and there may be millions of them.
func (n *node[T]) insertItem(i int, item T) {
	size := len(n.items)
	if size == cap(n.items) {
		n.items = withCapacity(n.items, min(size+size/4+1, maxItems))
	}
	n.items = n.items[:size+1]
	copy(n.items[i+1:], n.items[i:])
	n.items[i] = item
}

// makeRoom relieves the full kids[i]. It splits only when neither neighbour can help, so that a run of ascending or
// descending inserts, anywhere in the tree, leaves full nodes behind it.
func (n *node[T]) makeRoom(i int, o *owner) {
	switch {
	case i > 0 && len(n.kids[i-1].items) < maxItems-1:
		n.even(i-1, o)
	case i < len(n.items) && len(n.kids[i+1].items) < maxItems-1:
		n.even(i, o)
	default:
		n.split(i, o)
	}
}

func (n *node[T]) split(i int, o *owner) {
	const half = maxItems / 2
	left := &n.kids[i]
	left.own(o)
	right := node[T]{items: withCapacity(left.items[half+1:], maxItems), owner: o}
	n.insertItem(i, left.items[half])
	left.items = truncate(left.items, half)
	if !left.leaf() {
		right.kids = withCapacity(left.kids[half+1:], maxItems+1)
		left.kids = truncate(left.kids, half+1)
	}
	left.recount()
	right.recount()
	n.kids = slices.Insert(n.kids, i+1, right)
}

func truncate[E any](s []E, size int) []E {
	clear(s[size:])
	return s[:size]
}

// even shares the items of kids[i] and kids[i+1] equally between them.
func (n *node[T]) even(i int, o *owner) {
	left, right := &n.kids[i], &n.kids[i+1]
	left.own(o)
	right.own(o)
	switch moved := (len(right.items) - len(left.items)) / 2; {
	case moved > 0:
		left.items = append(append(left.items, n.items[i]), right.items[:moved-1]...)
		n.items[i] = right.items[moved-1]
		right.items = slices.Delete(right.items, 0, moved)
		if !left.leaf() {
			left.kids = append(left.kids, right.kids[:moved]...)
			right.kids = slices.Delete(right.kids, 0, moved)
		}
	case moved < 0:
		kept := len(left.items) + moved
		right.items = slices.Insert(right.items, 0, left.items[kept:]...)
		copy(right.items, left.items[kept+1:])
		right.items[-moved-1], n.items[i] = n.items[i], left.items[kept]
		left.items = truncate(left.items, kept)
		if !left.leaf() {
			right.kids = slices.Insert(right.kids, 0, left.kids[kept+1:]...)
			left.kids = truncate(left.kids, kept+1)
		}
	}
	left.recount()
	right.recount()
}

// refill restores the minimum of kids[i] after a deletion.
func (n *node[T]) refill(i int, o *owner) {
	if len(n.kids[i].items) >= minItems {
		return
	}
	i = max(i-1, 0)
	left, right := &n.kids[i], &n.kids[i+1]
	if len(left.items)+len(right.items) >= maxItems-1 {
		n.even(i, o)
		return
	}
	left.own(o)
	left.items = append(append(left.items, n.items[i]), right.items...)
	left.kids = append(left.kids, right.kids...)
	left.count += 1 + right.count
	n.items = slices.Delete(n.items, i, i+1)
	n.kids = slices.Delete(n.kids, i+1, i+2)
}

func (n *node[T]) delete(item T, o *owner) bool {
	n.own(o)
	n.prefetch()
	i, found := n.find(item)
	if found {
		n.deleteItem(i, o)
		return true
	}
	if n.leaf() || !n.kids[i].delete(item, o) {
		return false
	}
	n.count--
	n.refill(i, o)
	return true
}

func (n *node[T]) deleteAt(rank int, o *owner) T {
	n.own(o)
	if n.leaf() {
		return n.deleteItem(rank, o)
	}
	i, within := n.locate(rank)
	if within == n.kids[i].count {
		return n.deleteItem(i, o)
	}
	item := n.kids[i].deleteAt(within, o)
	n.count--
	n.refill(i, o)
	return item
}

// deleteItem removes items[i]. In a branch, its predecessor takes its place.
func (n *node[T]) deleteItem(i int, o *owner) T {
	item := n.items[i]
	n.count--
	if n.leaf() {
		n.items = slices.Delete(n.items, i, i+1)
		return item
	}
	n.items[i] = n.kids[i].deleteAt(n.kids[i].count-1, o)
	n.refill(i, o)
	return item
}

func (n *node[T]) ascend(rank int, yield func(T) bool) bool {
	if n.leaf() {
		for _, item := range n.items[rank:] {
			if !yield(item) {
				return false
			}
		}
		return true
	}
	i, within := n.locate(rank)
	if within < n.kids[i].count && !n.kids[i].ascend(within, yield) {
		return false
	}
	for ; i < len(n.items); i++ {
		if !yield(n.items[i]) || !n.kids[i+1].ascend(0, yield) {
			return false
		}
	}
	return true
}

func (n *node[T]) descend(rank int, yield func(T) bool) bool {
	if n.leaf() {
		for ; rank >= 0; rank-- {
			if !yield(n.items[rank]) {
				return false
			}
		}
		return true
	}
	i, within := n.locate(rank)
	if within < n.kids[i].count {
		if !n.kids[i].descend(within, yield) {
			return false
		}
		i--
	}
	for ; i >= 0; i-- {
		if !yield(n.items[i]) || !n.kids[i].descend(n.kids[i].count-1, yield) {
			return false
		}
	}
	return true
}

// prefetch asks for all of the items at once; a binary search would wait for one cache line after another.
func (n *node[T]) prefetch() {
	var zero T
	raw.PrefetchRange(unsafe.SliceData(n.items), 0, len(n.items)*int(unsafe.Sizeof(zero)))
}
