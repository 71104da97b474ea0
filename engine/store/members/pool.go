package members

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// A record above maxPooled has a page of its own.
	maxPooled = 2048
	// minPageSize is the least that a page takes, so that its overhead is shared by a few records.
	minPageSize = 160
)

// A pool is one stripe's pages, by the size of their slots. The stripe's lock guards it.
type pool struct{ classes []*sizeClass }

// A sizeClass is the pages whose slots have one size.
type sizeClass struct {
	slotSize    int
	slots, free int     // in its pages, those being evacuated aside
	open        []*page // those with a free slot
}

// A page is equal slots. A free slot starts with a zero byte, which no record does, and then the next free slot's
// number plus 1.
type page struct {
	class        *sizeClass // nil once it is being evacuated
	place        uint64
	openIndex    int32
	slots, taken uint16
	// fresh is the first slot that was never used, and firstFree the head of the free list plus 1.
	fresh, firstFree uint16
}

// slotSizeFor rounds up to a unit of alignment until 64 bytes, and from there to an eighth of a power of two.
func slotSizeFor(size int) int {
	step := max(alignment, 1<<bits.Len(uint(size-1))>>4)
	return (size + step - 1) &^ (step - 1)
}

// fits reports whether a record may be rewritten in a slot: it must not leave much of it empty.
func fits(size, slotSize int) bool { return size <= slotSize && slotSize <= size+size/4+2*alignment }

func (p *pool) class(slotSize int) *sizeClass {
	for _, c := range p.classes {
		if c.slotSize == slotSize {
			return c
		}
	}
	c := &sizeClass{slotSize: slotSize}
	p.classes = append(p.classes, c)
	return c
}

// take returns the place of a slot for a record of that size.
func (p *pool) take(a *arena, size int) (place uint64) {
	if size > maxPooled {
		own := slices.Grow([]byte(nil), size)
		return a.addPage(pageEntry{bytes: own[:cap(own)], slotSize: cap(own)})
	}
	c := p.class(slotSizeFor(size))
	if len(c.open) == 0 {
		c.addPage(a)
	}
	pg := c.open[len(c.open)-1]
	slot := pg.fresh
	if pg.firstFree == 0 {
		pg.fresh++
	} else {
		slot = pg.firstFree - 1
		pg.firstFree = binary.LittleEndian.Uint16(a.at(pg.slot(slot, c.slotSize))[1:])
	}
	pg.taken++
	c.free--
	if pg.taken == pg.slots {
		c.close(pg)
	}
	return pg.slot(slot, c.slotSize)
}

func (pg *page) slot(number uint16, slotSize int) (place uint64) {
	return pg.place + uint64(int(number)*slotSize/alignment)
}

// addPage grows the class by a quarter, within the bounds of a page.
func (c *sizeClass) addPage(a *arena) {
	size := min(max(c.slots/4*c.slotSize, minPageSize, c.slotSize), pageSize)
	bytes := slices.Grow([]byte(nil), size) // as long as the allocator makes it anyway
	pg := &page{class: c, slots: uint16(min(cap(bytes), pageSize) / c.slotSize)}
	pg.place = a.addPage(pageEntry{bytes[:cap(bytes)], c.slotSize, pg})
	c.slots += int(pg.slots)
	c.free += int(pg.slots)
	c.reopen(pg)
}

func (c *sizeClass) reopen(pg *page) {
	pg.openIndex, c.open = int32(len(c.open)), append(c.open, pg)
}

func (c *sizeClass) close(pg *page) {
	last := len(c.open) - 1
	c.open[pg.openIndex], c.open[last].openIndex = c.open[last], pg.openIndex
	c.open[last], c.open = nil, c.open[:last]
}

// give frees a slot, and its page with the last one. It reports whether the slot's class is now sparse.
func (p *pool) give(a *arena, place uint64) (sparse bool) {
	entry := a.entry(place)
	pg := entry.page
	if pg == nil {
		a.dropPage(place)
		return false
	}
	slot := a.at(place)
	slot[0] = 0
	binary.LittleEndian.PutUint16(slot[1:], pg.firstFree)
	pg.firstFree = uint16(int(place-pg.place)*alignment/entry.slotSize) + 1
	c := pg.class
	if c != nil {
		if pg.taken == pg.slots {
			c.reopen(pg)
		}
		c.free++
	}
	pg.taken--
	if pg.taken == 0 {
		if c != nil {
			p.withdraw(pg)
		}
		a.dropPage(place)
	}
	return c != nil && c.sparse()
}

// withdraw takes an open page out of its class, so that no slot of it is taken again.
func (p *pool) withdraw(pg *page) {
	c := pg.class
	c.close(pg)
	c.slots -= int(pg.slots)
	c.free -= int(pg.slots - pg.taken)
	pg.class = nil
	if c.slots == 0 {
		i := slices.Index(p.classes, c)
		p.classes = slices.Delete(p.classes, i, i+1)
	}
}

// sparse reports that over a third of the slots are free. A new page alone never makes it so.
func (c *sizeClass) sparse() bool { return c.free > c.slots/3+minPageSize/c.slotSize+1 }

// sparsest returns the page that is best evacuated, or nil if no class is sparse.
func (p *pool) sparsest() *page {
	for _, c := range p.classes {
		if c.sparse() {
			return slices.MinFunc(c.open, func(a, b *page) int {
				return int(a.taken)*int(b.slots) - int(b.taken)*int(a.slots)
			})
		}
	}
	return nil
}
