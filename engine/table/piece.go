package table

import "slices"

// A slot is empty when its hash is 0. Keeping the hash lets a piece grow and split without touching its elements.
type slot[E Element] struct {
	hash Hash
	item E
}

// A piece is a linear-probing table of the elements whose hashes share their first depth bits. It always has an
// empty slot.
type piece[E Element] struct {
	slots      []slot[E]
	count      int32
	depth      uint8
	generation uint32
}

// roomFor returns empty slots that n elements fill to about three fifths, rounded up to the allocator's size.
func roomFor[E Element](n int) []slot[E] {
	slots := slices.Grow([]slot[E](nil), n*8/5+2)
	return slots[:cap(slots)]
}

func (p *piece[E]) full() bool { return int(p.count)+1 > len(p.slots)*7/8 }

// home mixes the hash again, because the elements of a piece agree in its leading bits.
func (p *piece[E]) home(h Hash) int { return int(uint64(h*0x9E3779B1) * uint64(len(p.slots)) >> 32) }

func (p *piece[E]) next(i int) int {
	if i++; i == len(p.slots) {
		return 0
	}
	return i
}

// find returns the slot that holds key, or -1.
func (p *piece[E]) find(h Hash, key string) int {
	for i := p.home(h); p.slots[i].hash != 0; i = p.next(i) {
		if s := &p.slots[i]; s.hash == h && s.item.Key() == key {
			return i
		}
	}
	return -1
}

func (p *piece[E]) add(s slot[E]) {
	i := p.home(s.hash)
	for p.slots[i].hash != 0 {
		i = p.next(i)
	}
	p.slots[i] = s
	p.count++
}

// remove empties a slot and shifts its successors back, so that there are no tombstones.
func (p *piece[E]) remove(hole int) {
	behind := func(from, to int) int {
		if to < from {
			return to - from + len(p.slots)
		}
		return to - from
	}
	for i := p.next(hole); p.slots[i].hash != 0; i = p.next(i) {
		if behind(p.home(p.slots[i].hash), i) >= behind(hole, i) {
			p.slots[hole], hole = p.slots[i], i
		}
	}
	p.slots[hole] = slot[E]{}
	p.count--
}
