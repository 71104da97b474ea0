package members

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	alignment  = 4
	offsetBits = 11
	pageSize   = alignment << offsetBits
	// pageOverhead is what the arena spends on knowing a page.
	pageOverhead = int64(unsafe.Sizeof(pageEntry{}) + unsafe.Sizeof(page{}))
)

// An arena holds records in pages that never move, so a reader needs no lock besides the one that keeps its handle
// valid. A place is a page's number and an offset in units of alignment.
type arena struct {
	pages atomic.Pointer[[]pageEntry]
	bytes atomic.Int64

	mu     sync.Mutex
	vacant []uint32 // numbers of released pages
}

// A pageEntry is what a reader needs of a page. It does not change while the page has a record.
type pageEntry struct {
	bytes    []byte
	slotSize int
	page     *page
}

func (a *arena) entry(place uint64) *pageEntry { return &(*a.pages.Load())[place>>offsetBits] }

func (a *arena) at(place uint64) []byte {
	return a.entry(place).bytes[place&(1<<offsetBits-1)*alignment:]
}

// addPage returns the place of the page's first byte.
func (a *arena) addPage(entry pageEntry) (place uint64) {
	a.bytes.Add(int64(cap(entry.bytes)) + pageOverhead)
	a.mu.Lock()
	defer a.mu.Unlock()
	var pages []pageEntry
	if current := a.pages.Load(); current != nil {
		pages = *current
	}
	if n := len(a.vacant); n > 0 {
		number := a.vacant[n-1]
		a.vacant, pages[number] = a.vacant[:n-1], entry
		return uint64(number) << offsetBits
	}
	if len(pages) == 1<<(placeBits-offsetBits) {
		panic("members: one key holds more than 16,777,216 pages of names and fields")
	}
	grown := append(pages, entry)
	a.pages.Store(&grown)
	return uint64(len(pages)) << offsetBits
}

// dropPage leaves a page to the collector.
func (a *arena) dropPage(place uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := a.entry(place)
	a.bytes.Add(-int64(cap(entry.bytes)) - pageOverhead)
	*entry, a.vacant = pageEntry{}, append(a.vacant, uint32(place>>offsetBits))
}
