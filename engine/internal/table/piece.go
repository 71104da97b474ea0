package table

import (
	"slices"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
)

// A slotPair is two slots, stored together so that they need no padding. A slot is empty when its hash is 0. Keeping
// the hash lets a piece grow and split without touching its elements.
type slotPair[E Element] struct {
	items  [2]E
	hashes [2]Hash
}

// slots are indexed from 0 to size.
type slots[E Element] []slotPair[E]

func (s slots[E]) size() int       { return 2 * len(s) }
func (s slots[E]) hash(i int) Hash { return s[i>>1].hashes[i&1] }
func (s slots[E]) item(i int) E    { return s[i>>1].items[i&1] }

func (s slots[E]) set(i int, h Hash, item E) { s[i>>1].hashes[i&1], s[i>>1].items[i&1] = h, item }

// A piece is a linear-probing table of the elements whose hashes share their first depth bits. It always has an
// empty slot.
type piece[E Element] struct {
	slots slots[E]
	count int32
	depth uint8
	mark  cow.Mark
}

// roomFor returns empty slots that n elements fill to about three fifths, rounded up to the allocator's size.
func roomFor[E Element](n int) slots[E] {
	room := slices.Grow(slots[E](nil), (n*8/5+3)/2)
	return room[:cap(room)]
}

func (p *piece[E]) full() bool { return int(p.count)+1 > p.slots.size()*7/8 }

// home mixes the hash again, because the elements of a piece agree in its leading bits.
func (p *piece[E]) home(h Hash) int { return int(uint64(h*0x9E3779B1) * uint64(p.slots.size()) >> 32) }

func (p *piece[E]) next(i int) int {
	i++
	if i == p.slots.size() {
		return 0
	}
	return i
}

// find returns the slot that holds key, or -1.
func (p *piece[E]) find(h Hash, key string) int {
	for i := p.home(h); p.slots.hash(i) != 0; i = p.next(i) {
		if p.slots.hash(i) == h && p.slots.item(i).Key() == key {
			return i
		}
	}
	return -1
}

func (p *piece[E]) add(h Hash, item E) {
	i := p.home(h)
	for p.slots.hash(i) != 0 {
		i = p.next(i)
	}
	p.slots.set(i, h, item)
	p.count++
}

// remove empties a slot and shifts its successors back, so that there are no tombstones.
func (p *piece[E]) remove(hole int) {
	behind := func(from, to int) int {
		if to < from {
			return to - from + p.slots.size()
		}
		return to - from
	}
	for i := p.next(hole); p.slots.hash(i) != 0; i = p.next(i) {
		if behind(p.home(p.slots.hash(i)), i) >= behind(hole, i) {
			p.slots.set(hole, p.slots.hash(i), p.slots.item(i))
			hole = i
		}
	}
	var none E
	p.slots.set(hole, 0, none)
	p.count--
}
