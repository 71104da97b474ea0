package members

import "math/bits"

// A Forecast is a member that is about to be looked up.
type Forecast struct {
	Name []byte
	// Pos is probably its position, if Found.
	Pos   uint64
	Found bool

	hash  uint64
	short Handle
	piece *piece
	slot  *slot
}

// Foresee brings the members' slots into the cache. Each step is taken for all members before the next, so their
// waits for memory overlap. The key is held, but no stripe is, since taking one would wait for the reads before it.
// So it reads only single words, checks each before use, and its results are no more than hints.
//
//go:norace
func (s *Store) Foresee(members []Forecast) {
	for i := range members {
		m := &members[i]
		m.hash, m.short = s.hash(m.Name)
		m.piece, m.slot, m.Found = nil, nil, false
		if directory := s.stripes[s.stripeOf(m.hash)].published.Load(); directory != nil {
			m.piece = (*directory)[m.hash>>32>>(32-bits.TrailingZeros(uint(len(*directory))))]
		}
	}
	for i := range members {
		if m := &members[i]; m.piece != nil {
			m.slot = m.piece.peekAt(int32(m.hash&homeMask) * m.piece.slots >> homeBits)
		}
	}
	for i := range members {
		if m := &members[i]; m.slot != nil {
			m.Pos = m.slot.pos
		}
	}
	const maxProbes = 16
	for i := range members {
		m := &members[i]
		if m.slot == nil {
			continue
		}
		tag, at := recordBit|Handle(m.hash&homeMask)<<placeBits, int32(m.hash&homeMask)*m.piece.slots>>homeBits
		for probe := int32(0); probe < maxProbes && !m.Found; probe++ {
			member := m.piece.peekAt(at + probe)
			if member == nil || member.handle == 0 {
				break
			}
			h := member.handle &^ markBit
			m.Pos, m.Found = member.pos, h == m.short || h&tagMask == tag
		}
	}
}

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

// Fetch reads the start of a handle's record, if it has one, so that the waits for several can overlap.
func (s *Store) Fetch(h Handle) Handle {
	if h&recordBit == 0 {
		return 0
	}
	return Handle(s.arena.at(h.place())[0])
}
