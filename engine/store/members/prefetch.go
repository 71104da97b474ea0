package members

import (
	"math/bits"
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A SlotPrefetch loads a member's slot and record into the processor's cache in three steps, each of which asks for
// what the next will read.
//
// No step takes the stripe's lock, and the last two do not need the key either, so they race with writers on purpose.
// This is safe because they write nothing to the store, and read it one word at a time: each word is some value that
// was stored there, so a pointer is nil or leads to an object of its type that the collector keeps alive. Each word is
// checked, or reduced to its array's range, before use. The results are only hints. The functions that read so are
// marked go:norace.
type SlotPrefetch struct {
	hash   uint64
	short  Handle
	stripe *stripe
	piece  *piece
	first  int32
}

// FetchPiece is the first step. The key is held.
func (f *SlotPrefetch) FetchPiece(batch *raw.Batch, s *Store, name []byte) {
	f.hash, f.short = s.hash(name)
	f.stripe, f.piece = &s.stripes[s.stripeOf(f.hash)], nil
	if directory := f.stripe.published.Load(); directory != nil {
		f.piece = peekPiece(*directory, f.hash)
		batch.AddRange(raw.Address(f.piece), unsafe.Sizeof(largePiece{}))
	}
}

// peekPiece reads a directory that a writer may be changing. Its length never changes, and every element is always a
// piece.
//
//go:norace
func peekPiece(directory []*piece, hash uint64) *piece {
	return directory[hash>>32>>(32-bits.TrailingZeros(uint(len(directory))))]
}

// FetchSlot is the second step. A stale number of slots only gives the wrong index, which peekAt bounds.
//
//go:norace
func (f *SlotPrefetch) FetchSlot(batch *raw.Batch) {
	if f.piece != nil {
		f.first = int32(f.hash&homeMask) * f.piece.slots >> homeBits
		batch.Add(raw.Address(f.piece.peekAt(f.first)))
		batch.Add(raw.Address(f.piece.peekAt(f.first + 4))) // probes often run on into the next line
	}
}

// FetchRecord is the last step. It returns what is probably the member's handle, or 0, and its position, and asks for
// its record. The two words may be stale or from different members, so they must only be used to prefetch.
//
//go:norace
func (f *SlotPrefetch) FetchRecord(batch *raw.Batch, s *Store) (h Handle, pos uint64) {
	const maxProbes = 32
	tag := tagOf(f.hash)
	for at := f.first; f.piece != nil && at < f.first+maxProbes; at++ {
		member := f.piece.peekAt(at)
		if member == nil || member.handle == 0 {
			break
		}
		if h := member.handle &^ markBit; h == f.short || h&tagMask == tag {
			s.Prefetch(batch, h)
			return h, member.pos
		}
	}
	return 0, 0
}

// FetchLock asks for the member's lock, shortly before it is taken.
func (f *SlotPrefetch) FetchLock() { raw.PrefetchToWrite(f.stripe) }

// peekAt is like at, for a piece that may be changing. It loads each pointer once, keeps indexes in range, and may
// return nil.
//
//go:norace
func (p *piece) peekAt(i int32) *slot {
	if blocks := p.blocks; blocks != nil {
		if block := blocks[uint32(i)/blockSlots%maxBlocks]; block != nil {
			return &block[uint32(i)%blockSlots]
		}
	}
	return nil
}

// Prefetch asks for the start of a handle's record, if it has one. It needs no lock, and the handle may be stale: the
// page's number is checked against an atomically loaded list, and the page's address goes only to the processor's
// prefetch instruction, which cannot fault.
//
//go:norace
func (s *Store) Prefetch(batch *raw.Batch, h Handle) {
	const usualRecord = 40
	if !h.HasRecord() {
		return
	}
	if pages := s.arena.pages.Load(); pages != nil && h.place()>>offsetBits < uint64(len(*pages)) {
		page := &(*pages)[h.place()>>offsetBits]
		start := raw.Address(unsafe.SliceData(page.bytes)) + uintptr(h.place()&(1<<offsetBits-1)*alignment)
		batch.Add(start)
		batch.Add(start + uintptr(min(page.slotSize, usualRecord)) - 1) // often the same line, but a test would cost more
	}
}
