package grid

import (
	"math/bits"
	"math/rand/v2"
	"slices"
)

const (
	blockCells = 64
	// stride is how many slots gather copies in one move. Both ends keep that much spare capacity.
	stride = 8
	// blockBytes estimates an empty block with its chunk of the table.
	blockBytes = 384
)

// A block is 8×8 or 4×4×4 cells. It lists their entities cell by cell, so neighbours along x are one run.
type block struct {
	key    Cell // its first cell, in units of blocks
	next   *block
	slots  []int32
	starts [blockCells + 1]int32 // where each cell begins in slots
}

// blocks is a chained hash table of the blocks that hold an entity, or in a group an observer. It is its own table
// because every view costs a lookup or two of three integers, which a built-in map and table.Table do far more slowly.
type blocks struct {
	buckets []*block
	places  []int32 // by slot: its index in its block
	count   int
	cells   int // those that hold an entity
	seeds   [3]uint64
	shift   uint8 // a block is 1<<shift cells wide
}

func (t *blocks) init(dim int) {
	*t = blocks{buckets: make([]*block, 2), shift: uint8(6 / dim)}
	for i := range t.seeds {
		t.seeds[i] = rand.Uint64() | 1
	}
}

func (t *blocks) keyOf(c Cell) Cell {
	shift := t.shift & 3
	return Cell{c.X >> shift, c.Y >> shift, c.Z >> shift}
}

// within numbers a cell inside its block.
func (t *blocks) within(c Cell) int32 {
	mask := int32(1)<<t.shift - 1
	return (c.Z&mask<<t.shift|c.Y&mask)<<t.shift | c.X&mask
}

func (t *blocks) bucket(key Cell) **block {
	sum := uint64(key.X)*t.seeds[0] + uint64(key.Y)*t.seeds[1] + uint64(key.Z)*t.seeds[2]
	index, _ := bits.Mul64((sum^sum>>32)*0x9E3779B97F4A7C15, uint64(len(t.buckets)))
	return &t.buckets[index]
}

func (t *blocks) find(key Cell) *block {
	b := *t.bucket(key)
	for b != nil && b.key != key {
		b = b.next
	}
	return b
}

func (t *blocks) all(yield func(*block) bool) {
	for _, b := range t.buckets {
		for b != nil {
			next := b.next
			if !yield(b) {
				return
			}
			b = next
		}
	}
}

func (t *blocks) link(b *block) {
	head := t.bucket(b.key)
	b.next, *head = *head, b
}

// recount keeps from two to sixteen buckets for each block.
func (t *blocks) recount(change int) {
	t.count += change
	if 2*t.count > len(t.buckets) || 16*(t.count+1) < len(t.buckets) {
		old := *t
		t.buckets = make([]*block, 4*t.count+2)
		for b := range old.all {
			t.link(b)
		}
	}
}

// insert adds an entity to a cell. Each later cell of the block makes room by moving its first entity to its end.
func (t *blocks) insert(slot int32, c Cell) {
	t.places = resized(t.places, max(len(t.places), int(slot)+1))
	b := t.find(t.keyOf(c))
	if b == nil {
		b = &block{key: t.keyOf(c)}
		t.link(b)
		t.recount(1)
	}
	cell, hole := t.within(c), int32(len(b.slots))
	if b.starts[cell] == b.starts[cell+1] {
		t.cells++
	}
	b.slots = slices.Grow(b.slots, 1+stride)[:hole+1]
	t.shiftDown(b, slot, hole, blockCells, cell)
}

// shiftUp takes an entity from its place in one cell to the start of a later one, and returns its new place. Each cell on
// the way gives up its last place, whose entity changes places with it. An empty cell needs no branch: there the entity
// changes places with itself.
func (t *blocks) shiftUp(b *block, slot, place, from, to int32) int32 {
	slots, places, starts := b.slots, t.places, b.starts[from+1:to+1]
	for i := range starts {
		starts[i]--
		slots[place] = slot
		other := slots[starts[i]]
		slots[place], places[other], place = other, place, starts[i]
	}
	slots[place], places[slot] = slot, place
	return place
}

// shiftDown is like shiftUp, to the end of an earlier cell.
func (t *blocks) shiftDown(b *block, slot, place, from, to int32) {
	slots, places, starts := b.slots, t.places, b.starts[to+1:from+1]
	for i := len(starts) - 1; i >= 0; i-- {
		slots[place] = slot
		other := slots[starts[i]]
		slots[place], places[other], place = other, place, starts[i]
		starts[i]++
	}
	slots[place], places[slot] = slot, place
}

// remove undoes insert.
func (t *blocks) remove(slot int32, c Cell) {
	b, cell := t.find(t.keyOf(c)), t.within(c)
	hole := t.shiftUp(b, slot, t.places[slot], cell, blockCells)
	if b.starts[cell] == b.starts[cell+1] {
		t.cells--
	}
	b.slots = b.slots[:hole]
	switch {
	case hole == 0:
		link := t.bucket(b.key)
		for *link != b {
			link = &(*link).next
		}
		*link = b.next
		t.recount(-1)
	case cap(b.slots) > 4*(len(b.slots)+stride):
		b.slots = append(make([]int32, 0, 2*len(b.slots)+stride), b.slots...)
	}
}

// renumber gives the entity in a cell another slot, which is lower and free.
func (t *blocks) renumber(from, to int32, c Cell) {
	t.places[to] = t.places[from]
	t.find(t.keyOf(c)).slots[t.places[to]] = to
}

// truncate follows the removal of every slot from count on.
func (t *blocks) truncate(count int) { t.places = fitted(t.places[:min(count, len(t.places))]) }

// move takes an entity from one cell to another. Inside a block only the cells between them shift.
func (t *blocks) move(slot int32, from, to Cell) {
	if t.keyOf(from) != t.keyOf(to) {
		t.remove(slot, from)
		t.insert(slot, to)
		return
	}
	b, source, target := t.find(t.keyOf(from)), t.within(from), t.within(to)
	t.cells += oneIf(b.starts[target] == b.starts[target+1]) - oneIf(b.starts[source]+1 == b.starts[source+1])
	if source < target {
		t.shiftUp(b, slot, t.places[slot], source, target)
	} else {
		t.shiftDown(b, slot, t.places[slot], source, target)
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// touching appends the blocks that have cells in a box, and returns how many it had to try.
func (t *blocks) touching(found []*block, area *box) (_ []*block, tried int) {
	keys := box{t.keyOf(area.low), t.keyOf(area.high)}
	x, y, z := int(keys.high.X-keys.low.X)+1, int(keys.high.Y-keys.low.Y)+1, int(keys.high.Z-keys.low.Z)+1
	if most := t.count + 8; max(x, y, z) > min(most, 1<<20) || x*y*z > most {
		for b := range t.all {
			if keys.holds(b.key) {
				found = append(found, b)
			}
		}
		return found, t.count
	}
	for z := keys.low.Z; z <= keys.high.Z; z++ {
		for y := keys.low.Y; y <= keys.high.Y; y++ {
			for x := keys.low.X; x <= keys.high.X; x++ {
				if b := t.find(Cell{x, y, z}); b != nil {
					found = append(found, b)
				}
			}
		}
	}
	return found, x * y * z
}

// gather appends the slots of the entities that are in both a block and a box that touches it.
func (t *blocks) gather(out []int32, b *block, area *box) []int32 {
	shift := t.shift & 3
	last := int32(1)<<shift - 1
	span := func(key, low, high int32) (from, to int32) {
		first := key << shift
		return max(low, first) - first, min(high, first+last) - first
	}
	x0, x1 := span(b.key.X, area.low.X, area.high.X)
	y0, y1 := span(b.key.Y, area.low.Y, area.high.Y)
	z0, z1 := span(b.key.Z, area.low.Z, area.high.Z)
	n := len(out)
	if cap(out)-n < len(b.slots)+stride {
		out = slices.Grow(out, len(b.slots)+stride)
	}
	out, slots := out[:cap(out)], b.slots[:cap(b.slots)]
	for z := z0; z <= z1; z++ {
		for y := y0; y <= y1; y++ {
			row := (z<<shift | y) << shift
			from, to := b.starts[row+x0], b.starts[row+x1+1]
			// Runs are short and of every length, so a fixed copy saves a mispredicted branch.
			run := [stride]int32(slots[from:])
			*(*[stride]int32)(out[n:]) = run
			if to-from > stride {
				copy(out[n:], slots[from:to])
			}
			n += int(to - from)
		}
	}
	return out[:n]
}
