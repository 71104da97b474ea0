package members

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	grain      = 8
	offsetBits = 11
	pageSize   = grain << offsetBits
	// A record above maxPooled has a page of its own, which the collector takes back.
	maxPooled = 2048
)

// An arena holds records in pages that never move, so a reader needs no lock besides the one that keeps its handle
// valid. A place is a page's number and an offset in grains.
type arena struct {
	pages atomic.Pointer[[][]byte]
	bytes atomic.Int64

	mu     sync.Mutex
	vacant []uint32 // numbers of released pages
}

func (a *arena) at(place uint64) []byte {
	return (*a.pages.Load())[place>>offsetBits][place&(1<<offsetBits-1)*grain:]
}

func (a *arena) addPage(size int) (place uint64) {
	page := make([]byte, size)
	a.bytes.Add(int64(size))
	a.mu.Lock()
	defer a.mu.Unlock()
	var pages [][]byte
	if current := a.pages.Load(); current != nil {
		pages = *current
	}
	if n := len(a.vacant); n > 0 {
		number := a.vacant[n-1]
		a.vacant, pages[number] = a.vacant[:n-1], page
		return uint64(number) << offsetBits
	}
	if len(pages) == 1<<(placeBits-offsetBits) {
		panic("members: one key holds more than 16,777,216 pages of names and fields")
	}
	grown := append(pages, page)
	a.pages.Store(&grown)
	return uint64(len(pages)) << offsetBits
}

func (a *arena) dropPage(place uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	page := &(*a.pages.Load())[place>>offsetBits]
	a.bytes.Add(-int64(len(*page)))
	*page, a.vacant = nil, append(a.vacant, uint32(place>>offsetBits))
}

// A pool is one stripe's share of the arena: the rest of its newest page, and a list of freed records for each size
// class. A freed record holds the next one's place plus 1.
type pool struct {
	next       uint64
	left, page int32
	freed      []uint64
}

// classOf rounds up to a grain until 128 bytes, and from there to a quarter of a power of two.
func classOf(size int) (class, rounded int) {
	if size <= 128 {
		class = (size - 1) / grain
		return class, (class + 1) * grain
	}
	shift := bits.Len(uint(size-1)) - 3
	quarters := (size - 1) >> shift
	return 4*(shift-2) + quarters, (quarters + 1) << shift
}

func (p *pool) take(a *arena, size int) (place uint64) {
	if size > maxPooled {
		return a.addPage(size)
	}
	class, size := classOf(size)
	if class < len(p.freed) && p.freed[class] != 0 {
		place = p.freed[class] - 1
		p.freed[class] = binary.LittleEndian.Uint64(a.at(place))
		return place
	}
	if int(p.left) < size {
		p.page = min(max(2*p.page, 2*int32(size)), pageSize)
		p.next, p.left = a.addPage(int(p.page)), p.page
	}
	place = p.next
	p.next, p.left = place+uint64(size/grain), p.left-int32(size)
	return place
}

func (p *pool) give(a *arena, place uint64, size int) {
	if size > maxPooled {
		a.dropPage(place)
		return
	}
	class, _ := classOf(size)
	if class >= len(p.freed) {
		p.freed = append(p.freed, make([]uint64, class+1-len(p.freed))...)
	}
	binary.LittleEndian.PutUint64(a.at(place), p.freed[class])
	p.freed[class] = place + 1
}
