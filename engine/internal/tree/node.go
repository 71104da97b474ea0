package tree

import (
	"slices"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	// maxItems leaves room for the allocator's header within its size classes.
	maxItems = 63
	// minItems is well under half, so that a node does not split and merge by turns.
	minItems = 24
)

// A node lives by value in its parent's array, which saves a cache miss on each level. Every leaf is at the same
// depth, and every node but the root has minItems to maxItems items. Slots past a slice's length are zero.
type node[T Item[T]] struct {
	items    []T
	children []node[T] // nil in a leaf; else children[i] holds what comes just before items[i], and one more the rest
	count    int       // items here and below
	mark     cow.Mark  // of items and children
}

func (n *node[T]) leaf() bool { return n.children == nil }

func withCapacity[E any](s []E, capacity int) []E {
	return append(slices.Grow([]E(nil), capacity), s...)
}

// own makes n's arrays writable, by copying them if a frozen tree shares them. The array that holds n is writable
// already.
func own[T Item[T]](n *node[T], clock cow.Clock) {
	if clock.Shared(n.mark) {
		n.items, n.children, n.mark = withCapacity(n.items, cap(n.items)), withCapacity(n.children, cap(n.children)), clock.Now()
	}
}

// find returns the index of the first item that is not less than probe.
func find[T Item[T]](n *node[T], probe T) (i int, found bool) {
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

// before counts the first i items and all that is in the first i children.
func before[T Item[T]](n *node[T], i int) int {
	if n.leaf() {
		return i
	}
	if i > len(n.children)/2 {
		return n.count - total(n.children[i:]) - (len(n.items) - i)
	}
	return total(n.children[:i]) + i
}

func total[T Item[T]](nodes []node[T]) (count int) {
	for i := range nodes {
		count += nodes[i].count
	}
	return count
}

func recount[T Item[T]](n *node[T]) { n.count = len(n.items) + total(n.children) }

// locate turns a rank in a branch into a rank within children[i]. If that is the child's count, it stands for items[i].
func locate[T Item[T]](n *node[T], rank int) (i, within int) {
	if rank > n.count/2 {
		start := n.count + 1
		for i = len(n.items); ; i-- {
			start -= n.children[i].count + 1
			if start <= rank {
				return i, rank - start
			}
		}
	}
	for ; rank > n.children[i].count; i++ {
		rank -= n.children[i].count + 1
	}
	return i, rank
}

// insert adds item below n, which is not full.
func insert[T Item[T]](n *node[T], item T, clock cow.Clock) (replaced bool) {
	own(n, clock)
	prefetch(n)
	i, found := find(n, item)
	if !found && !n.leaf() && len(n.children[i].items) == maxItems {
		makeRoom(n, i, clock)
		i, found = find(n, item)
	}
	switch {
	case found:
		n.items[i] = item
		return true
	case n.leaf():
		insertItem(n, i, item)
	case insert(&n.children[i], item, clock):
		return true
	}
	n.count++
	return false
}

// insertItem grows the array gently, because most trees are small and there may be millions of them.
func insertItem[T Item[T]](n *node[T], i int, item T) {
	size := len(n.items)
	if size == cap(n.items) {
		n.items = withCapacity(n.items, min(size+size/4+1, maxItems))
	}
	n.items = n.items[:size+1]
	copy(n.items[i+1:], n.items[i:])
	n.items[i] = item
}

// makeRoom relieves the full children[i]. It splits only when neither neighbour can help, so that a run of ascending or
// descending inserts, anywhere in the tree, leaves full nodes behind it.
func makeRoom[T Item[T]](n *node[T], i int, clock cow.Clock) {
	switch {
	case i > 0 && len(n.children[i-1].items) < maxItems-1:
		even(n, i-1, clock)
	case i < len(n.items) && len(n.children[i+1].items) < maxItems-1:
		even(n, i, clock)
	default:
		split(n, i, clock)
	}
}

func split[T Item[T]](n *node[T], i int, clock cow.Clock) {
	const half = maxItems / 2
	left := &n.children[i]
	own(left, clock)
	right := node[T]{items: withCapacity(left.items[half+1:], maxItems), mark: clock.Now()}
	insertItem(n, i, left.items[half])
	left.items = truncate(left.items, half)
	if !left.leaf() {
		right.children = withCapacity(left.children[half+1:], maxItems+1)
		left.children = truncate(left.children, half+1)
	}
	recount(left)
	recount(&right)
	n.children = slices.Insert(n.children, i+1, right)
}

func truncate[E any](s []E, size int) []E {
	clear(s[size:])
	return s[:size]
}

// even shares the items of children[i] and children[i+1] equally between them.
func even[T Item[T]](n *node[T], i int, clock cow.Clock) {
	left, right := &n.children[i], &n.children[i+1]
	own(left, clock)
	own(right, clock)
	switch moved := (len(right.items) - len(left.items)) / 2; {
	case moved > 0:
		left.items = append(append(left.items, n.items[i]), right.items[:moved-1]...)
		n.items[i] = right.items[moved-1]
		right.items = slices.Delete(right.items, 0, moved)
		if !left.leaf() {
			left.children = append(left.children, right.children[:moved]...)
			right.children = slices.Delete(right.children, 0, moved)
		}
	case moved < 0:
		kept := len(left.items) + moved
		right.items = slices.Insert(right.items, 0, left.items[kept:]...)
		copy(right.items, left.items[kept+1:])
		right.items[-moved-1], n.items[i] = n.items[i], left.items[kept]
		left.items = truncate(left.items, kept)
		if !left.leaf() {
			right.children = slices.Insert(right.children, 0, left.children[kept+1:]...)
			left.children = truncate(left.children, kept+1)
		}
	}
	recount(left)
	recount(right)
}

// refill restores the minimum of children[i] after a deletion.
func refill[T Item[T]](n *node[T], i int, clock cow.Clock) {
	if len(n.children[i].items) >= minItems {
		return
	}
	i = max(i-1, 0)
	left, right := &n.children[i], &n.children[i+1]
	if len(left.items)+len(right.items) >= maxItems-1 {
		even(n, i, clock)
		return
	}
	own(left, clock)
	left.items = append(append(left.items, n.items[i]), right.items...)
	left.children = append(left.children, right.children...)
	left.count += 1 + right.count
	n.items = slices.Delete(n.items, i, i+1)
	n.children = slices.Delete(n.children, i+1, i+2)
}

func remove[T Item[T]](n *node[T], item T, clock cow.Clock) bool {
	own(n, clock)
	prefetch(n)
	i, found := find(n, item)
	if found {
		removeItem(n, i, clock)
		return true
	}
	if n.leaf() || !remove(&n.children[i], item, clock) {
		return false
	}
	n.count--
	refill(n, i, clock)
	return true
}

func removeAt[T Item[T]](n *node[T], rank int, clock cow.Clock) T {
	own(n, clock)
	if n.leaf() {
		return removeItem(n, rank, clock)
	}
	i, within := locate(n, rank)
	if within == n.children[i].count {
		return removeItem(n, i, clock)
	}
	item := removeAt(&n.children[i], within, clock)
	n.count--
	refill(n, i, clock)
	return item
}

// removeItem deletes items[i]. In a branch, its predecessor takes its place.
func removeItem[T Item[T]](n *node[T], i int, clock cow.Clock) T {
	item := n.items[i]
	n.count--
	if n.leaf() {
		n.items = slices.Delete(n.items, i, i+1)
		return item
	}
	n.items[i] = removeAt(&n.children[i], n.children[i].count-1, clock)
	refill(n, i, clock)
	return item
}

func ascend[T Item[T]](n *node[T], rank int, yield func(T) bool) bool {
	if n.leaf() {
		for _, item := range n.items[rank:] {
			if !yield(item) {
				return false
			}
		}
		return true
	}
	i, within := locate(n, rank)
	if within < n.children[i].count && !ascend(&n.children[i], within, yield) {
		return false
	}
	for ; i < len(n.items); i++ {
		if !yield(n.items[i]) || !ascend(&n.children[i+1], 0, yield) {
			return false
		}
	}
	return true
}

func descend[T Item[T]](n *node[T], rank int, yield func(T) bool) bool {
	if n.leaf() {
		for ; rank >= 0; rank-- {
			if !yield(n.items[rank]) {
				return false
			}
		}
		return true
	}
	i, within := locate(n, rank)
	if within < n.children[i].count {
		if !descend(&n.children[i], within, yield) {
			return false
		}
		i--
	}
	for ; i >= 0; i-- {
		if !yield(n.items[i]) || !descend(&n.children[i], n.children[i].count-1, yield) {
			return false
		}
	}
	return true
}

// prefetch asks for all of the items at once; a binary search would wait for one cache line after another.
func prefetch[T Item[T]](n *node[T]) {
	var zero T
	raw.PrefetchRange(unsafe.SliceData(n.items), 0, len(n.items)*int(unsafe.Sizeof(zero)))
}
