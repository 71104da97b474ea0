package members

import (
	"math/bits"
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A SlotPrefetch brings a member's slot into the cache in three steps, each of which asks for what the next will read.
// The last two hold no lock at all. So they read only single words, check each before use, and give no more than hints.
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

//go:norace
func peekPiece(directory []*piece, hash uint64) *piece {
	return directory[hash>>32>>(32-bits.TrailingZeros(uint(len(directory))))]
}

// FetchSlot is the second step.
//
//go:norace
func (f *SlotPrefetch) FetchSlot(batch *raw.Batch) {
	if f.piece != nil {
		f.first = int32(f.hash&homeMask) * f.piece.slots >> homeBits
		batch.Add(raw.Address(f.piece.peekAt(f.first)))
		batch.Add(raw.Address(f.piece.peekAt(f.first + 4))) // probes often run on into the next line
	}
}

// FetchRecord is the last step. It returns what the member probably is, or 0, and where, and asks for its record.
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

// peekAt is at for a piece that may be changing. It may return nil.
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

// Prefetch asks for the start of a handle's record, if it has one. The handle may be stale: only the address of its
// page is read, and nothing is read there.
//
//go:norace
func (s *Store) Prefetch(batch *raw.Batch, h Handle) {
	const usualRecord = 40
	if !h.HasRecord() {
		return
	}
	if pages := s.arena.pages.Load(); pages != nil && h.place()>>offsetBits < uint64(len(*pages)) {
		page := &(*pages)[h.place()>>offsetBits]
		start := raw.Address(unsafe.SliceData(page.bytes)) + uintptr(h.place()&(1<<offsetBits-1)*grain)
		batch.Add(start)
		batch.Add(start + uintptr(min(page.slotSize, usualRecord)) - 1) // often the same line, but a test would cost more
	}
}
