package fence

import (
	"math/bits"

	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// A cell of level n is 1<<n steps wide. Only even levels are used, which halves the probes when sizes vary.
	minLevel, maxLevel = 4, 32
	// A cell is divided into 1<<partBits by 1<<partBits parts.
	partBits   = 3
	minBuckets = 4
)

// A rectIndex finds the fences whose bounding rectangles hold a point. Each rectangle is filed at the lowest level whose
// cells are larger than it, so under four cells at most, and a lookup probes one cell on each level in use. Cells are
// hashed to buckets. A bucket's mask has a bit for each part that any of its rectangles meets, so most lookups end
// after one read from a flat array. That array is why this is not a table.Table or a map: either would cost every move a
// full lookup on each level.
type rectIndex struct {
	levels  uint64 // a bit for each level in use
	masks   []uint64
	buckets []*tile
	atLevel [maxLevel + 1]int
	tiles   int
}

// A tile is a rectangle's share of one cell.
type tile struct {
	rect       sphere.Rect
	cell, mask uint64
	fence      *Fence
	next       *tile
}

func cellOf(p sphere.Point, level int) uint64 {
	return uint64(level)<<56 | uint64(p.X)>>level<<28 | uint64(p.Y)>>level
}

func partOf(coordinate uint32, level int) uint32 {
	return coordinate >> (level - partBits) & (1<<partBits - 1)
}

func (a *rectIndex) bucketOf(cell uint64) int {
	high, low := bits.Mul64(cell, 0x9E3779B97F4A7C15)
	bucket, _ := bits.Mul64((high^low)*0xD6E8FEB86659FD93, uint64(len(a.masks)))
	return int(bucket)
}

// tiles yields a fence's tiles, each with its level.
func (f *Fence) tiles(yield func(tile, int) bool) {
	for _, r := range f.area.Watched().Cover() {
		level := max(minLevel, (bits.Len32(max(r.MaxX-r.MinX, r.MaxY-r.MinY))+1)&^1)
		last := uint64(1)<<level - 1
		for x := uint64(r.MinX); x <= uint64(r.MaxX); x = x | last + 1 {
			for y := uint64(r.MinY); y <= uint64(r.MaxY); y = y | last + 1 {
				from := sphere.Point{X: uint32(x), Y: uint32(y)}
				to := sphere.Point{X: min(r.MaxX, uint32(x|last)), Y: min(r.MaxY, uint32(y|last))}
				if !yield(tile{rect: r, cell: cellOf(from, level), mask: maskOf(from, to, level), fence: f}, level) {
					return
				}
			}
		}
	}
}

// maskOf marks the parts between two corners in one cell.
func maskOf(from, to sphere.Point, level int) (mask uint64) {
	column := uint64(2)<<partOf(to.Y, level) - uint64(1)<<partOf(from.Y, level)
	for x := partOf(from.X, level); x <= partOf(to.X, level); x++ {
		mask |= column << (x << partBits)
	}
	return mask
}

func (a *rectIndex) add(f *Fence) {
	for t, level := range f.tiles {
		a.tiles++
		if a.tiles > len(a.buckets) {
			a.resize(max(minBuckets, 2*len(a.buckets)))
		}
		a.link(&t)
		a.atLevel[level]++
		a.levels |= 1 << level
	}
}

func (a *rectIndex) link(t *tile) {
	i := a.bucketOf(t.cell)
	t.next, a.buckets[i] = a.buckets[i], t
	a.masks[i] |= t.mask
}

func (a *rectIndex) resize(buckets int) {
	old := a.buckets
	a.masks, a.buckets = make([]uint64, buckets), make([]*tile, buckets)
	for _, t := range old {
		for t != nil {
			next := t.next
			a.link(t)
			t = next
		}
	}
}

func (a *rectIndex) remove(f *Fence) {
	for gone, level := range f.tiles {
		i := a.bucketOf(gone.cell)
		a.masks[i] = 0
		for link := &a.buckets[i]; *link != nil; {
			if t := *link; t.fence == f {
				*link = t.next
			} else {
				a.masks[i] |= t.mask
				link = &t.next
			}
		}
		a.tiles--
		a.atLevel[level]--
		if a.atLevel[level] == 0 {
			a.levels &^= 1 << level
		}
	}
	if a.tiles < len(a.buckets)/8 {
		a.resize(max(minBuckets, len(a.buckets)/2))
	}
}

// appendAround appends, once each, the fences that may contain p.
func (a *rectIndex) appendAround(found []*Fence, p sphere.Point) []*Fence {
	for levels := a.levels; levels != 0; levels &= levels - 1 {
		level := bits.TrailingZeros64(levels)
		cell := cellOf(p, level)
		i := a.bucketOf(cell)
		if a.masks[i]>>(partOf(p.X, level)<<partBits|partOf(p.Y, level))&1 == 0 {
			continue
		}
		for t := a.buckets[i]; t != nil; t = t.next {
			if t.cell == cell && sphere.Holds(t.rect, p) {
				found = append(found, t.fence)
			}
		}
	}
	return found
}
