package polygon

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// point is a grid position whose column may lie whole turns off the grid.
type point struct{ x, y int64 }

// box includes its edges.
type box struct{ min, max point }

func emptyBox() box {
	return box{point{math.MaxInt64, math.MaxInt64}, point{math.MinInt64, math.MinInt64}}
}

func (b *box) spans(x int64) bool { return b.min.x <= x && x <= b.max.x }

func (b *box) holds(p point) bool { return b.spans(p.x) && b.min.y <= p.y && p.y <= b.max.y }

func (b *box) meets(o box) bool {
	return b.min.x <= o.max.x && o.min.x <= b.max.x && b.min.y <= o.max.y && o.min.y <= b.max.y
}

func (b *box) shifted(dx int64) box {
	return box{point{b.min.x + dx, b.min.y}, point{b.max.x + dx, b.max.y}}
}

func (b *box) add(o box) {
	b.min = point{min(b.min.x, o.min.x), min(b.min.y, o.min.y)}
	b.max = point{max(b.max.x, o.max.x), max(b.max.y, o.max.y)}
}

// boxTree is a complete binary tree of bounding boxes. The root is node 1, the
// children of n are 2n and 2n+1, and the second half of the slice is the leaves.
type boxTree []box

const root = 1

func newBoxTree(leaves int, leafBox func(leaf int) box) boxTree {
	width := 1 << bits.Len(uint(leaves-1))
	t := make(boxTree, 2*width)
	for n := len(t) - 1; n >= root; n-- {
		switch {
		case n < width:
			t[n] = t[2*n]
			t[n].add(t[2*n+1])
		case n-width < leaves:
			t[n] = leafBox(n - width)
		default:
			t[n] = emptyBox()
		}
	}
	return t
}

func (t boxTree) isLeaf(node int) bool { return node >= len(t)/2 }

// leaves returns the half-open range of leaves under a node.
func (t boxTree) leaves(node int) (from, to int) {
	width := len(t) / 2
	height := bits.Len(uint(width)) - bits.Len(uint(node))
	return node<<height - width, (node+1)<<height - width
}

// skip returns the node that follows a subtree in depth-first order, or the
// root after the last one.
func skip(node int) int { return (node + 1) >> bits.TrailingZeros(uint(node+1)) }

// index finds the items whose boxes hold a point. The zero value is empty.
type index[T any] struct {
	items []T
	tree  boxTree
}

func newIndex[T any](items []T, cover func(*T) box) index[T] {
	if len(items) == 0 {
		return index[T]{}
	}
	order := make([]placed, len(items))
	for i := range items {
		b := cover(&items[i])
		order[i] = placed{i, [2]int64{b.min.x + b.max.x, b.min.y + b.max.y}}
	}
	cluster(order, 0)
	sorted := make([]T, len(items))
	for i, p := range order {
		sorted[i] = items[p.item]
	}
	return index[T]{sorted, newBoxTree(len(sorted), func(i int) box { return cover(&sorted[i]) })}
}

type placed struct {
	item   int
	centre [2]int64
}

// cluster orders items as a k-d tree would, so that each subtree is compact.
func cluster(items []placed, axis int) {
	if len(items) <= 2 {
		return
	}
	slices.SortFunc(items, func(a, b placed) int { return cmp.Compare(a.centre[axis], b.centre[axis]) })
	half := 1 << (bits.Len(uint(len(items)-1)) - 1)
	cluster(items[:half], 1-axis)
	cluster(items[half:], 1-axis)
}

// anyAt reports whether test accepts an item whose box holds p.
func (ix *index[T]) anyAt(p point, test func(*T) bool) bool {
	if len(ix.items) == 0 {
		return false
	}
	for node := root; ; {
		if ix.tree[node].holds(p) {
			if !ix.tree.isLeaf(node) {
				node *= 2
				continue
			}
			if test(&ix.items[node-len(ix.tree)/2]) {
				return true
			}
		}
		node = skip(node)
		if node == root {
			return false
		}
	}
}
