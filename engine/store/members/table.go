package members

import (
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// The table from names to members is extendible hashing, like table.Table, but cannot be one. A slot here is 16 bytes
// with no pointer: a short name is the handle itself, and bits of the hash are kept inside the handle. table.Table
// would add four bytes of hash to each, and needs elements that can spell their key without the store. Pieces here also
// grow in place, carry the deadlines that the sweep goes by, and are saved a member at a time where table.Table copies
// a piece.
const (
	blockSlots = 64
	maxBlocks  = 12
	maxSlots   = blockSlots * maxBlocks
	// A piece grows when it would hold more than 17 members in 20 slots.
	maxMembers = maxSlots * 17 / 20
)

type slot struct {
	handle Handle // 0 if the slot is empty
	pos    uint64
}

// load reads the handle without its mark. A snapshot may be marking it, under the stripe but not the key.
func (member *slot) load() Handle {
	return Handle(atomic.LoadUint64((*uint64)(&member.handle))) &^ markBit
}

// A piece is a linear-probing table of the members whose hashes share their first depth bits. It grows a block at a
// time, which keeps it well filled and leaves no garbage. It always has an empty slot.
type piece struct {
	slots, count int32
	depth        uint8
	deadlines
	dueFirst dueList
	small    []slot // in place of blocks while there is less than one
	blocks   *[maxBlocks]*[blockSlots]slot
}

// A stripe is a lock and its members, by extendible hashing. It fills two cache lines, so that no two share one.
type stripe struct {
	mu        sync.Mutex
	directory []*piece
	depth     uint8
	frozen    bool
	sparse    bool      // some size class of its pool may be sparse
	snapshots cow.Clock // a member has its mark in markBit
	// published is the directory, once it has split, for a SlotPrefetch.
	published atomic.Pointer[[]*piece]
	retired   []retiredRecord // oldest first
	scratch   *Fields
	pool      pool
	preserved *codec.Writer // ops for members that have changed since the cut; set by Freeze
	_         [16]byte
}

func (st *stripe) publish() {
	if directory := st.directory; len(directory) > 1 {
		st.published.Store(&directory)
	} else {
		st.published.Store(nil)
	}
}

// A largePiece has the pointers to its blocks beside it, which saves a lookup one wait for memory.
type largePiece struct {
	piece
	pointers [maxBlocks]*[blockSlots]slot
}

func newLargePiece(depth uint8) *piece {
	both := new(largePiece)
	both.piece = piece{depth: depth, blocks: &both.pointers}
	return &both.piece
}

func (st *stripe) piece(hash uint64) *piece { return st.directory[hash>>32>>(32-st.depth)] }

func (p *piece) at(i int32) *slot {
	if p.small != nil {
		return &p.small[i]
	}
	block := p.blocks[uint32(i)/blockSlots]
	if block == nil { // the compiler's own check would read the block's first cache line
		return nil
	}
	return &block[uint32(i)%blockSlots]
}

func (p *piece) next(i int32) int32 {
	i++
	if i == p.slots {
		return 0
	}
	return i
}

// start is the first slot to probe for a hash.
func (p *piece) start(hash uint64) int32 { return int32(hash&homeMask) * p.slots >> homeBits }

// home returns the low bits of a member's hash without reading its record.
func (s *Store) home(h Handle) uint64 {
	if h&recordBit != 0 {
		return uint64(h) >> placeBits
	}
	return mix(uint64(h&^markBit), s.salt)
}

func (s *Store) hashOf(h Handle) uint64 {
	var buf NameBuffer
	hash, _ := s.hash(s.Name(h, &buf))
	return hash
}

func (s *Store) add(p *piece, member slot) {
	i := p.start(s.home(member.handle))
	for p.at(i).handle != 0 {
		i = p.next(i)
	}
	*p.at(i) = member
	p.count++
}

// removeSlot empties a slot and shifts its successors back, so that there are no tombstones.
func (s *Store) removeSlot(p *piece, hole int32) {
	behind := func(from, to int32) int32 { return (to - from + p.slots) % p.slots }
	for i := p.next(hole); p.at(i).handle != 0; i = p.next(i) {
		if behind(p.start(s.home(p.at(i).handle)), i) >= behind(hole, i) {
			*p.at(hole), hole = *p.at(i), i
		}
	}
	*p.at(hole) = slot{}
	p.count--
}

// members appends the occupied slots.
func (p *piece) members(out []slot) []slot {
	for i := range p.slots {
		if member := p.at(i); member.handle != 0 {
			out = append(out, *member)
		}
	}
	return out
}

// fill replaces what p holds, and leaves room for at least one more unless that would be above maxMembers.
func (s *Store) fill(p *piece, members []slot) { s.fillFor(p, members, len(members)+1) }

// slotsFor returns the size of a piece with room for so many members.
func slotsFor(room int) int32 {
	want := room*20/17 + 1
	if want <= blockSlots/2 {
		return int32(want+3) &^ 3
	}
	return int32(min((want+blockSlots-1)/blockSlots, maxBlocks) * blockSlots)
}

func (s *Store) fillFor(p *piece, members []slot, room int) {
	p.count, p.small, p.slots = 0, nil, slotsFor(room)
	if p.slots < blockSlots {
		if p.blocks != nil {
			clear(p.blocks[:]) // they may be part of a largePiece
		}
		p.blocks, p.small = nil, make([]slot, p.slots)
	} else {
		p.clearBlocks(int(p.slots / blockSlots))
	}
	for _, member := range members {
		s.add(p, member)
	}
}

// clearBlocks leaves p with that many empty blocks.
func (p *piece) clearBlocks(blocks int) {
	if p.blocks == nil {
		p.blocks = new([maxBlocks]*[blockSlots]slot)
	}
	for i, block := range p.blocks {
		switch {
		case i >= blocks:
			p.blocks[i] = nil
		case block == nil:
			p.blocks[i] = new([blockSlots]slot)
		default:
			clear(block[:])
		}
	}
}

func (s *Store) insert(st *stripe, hash uint64, member slot) *piece {
	p := st.piece(hash)
	for ; p.count >= p.slots*17/20; p = st.piece(hash) {
		s.refit(st, hash)
	}
	s.add(p, member)
	return p
}

// shrink follows a removal from the piece of a hash.
func (s *Store) shrink(st *stripe, hash uint64) {
	p := st.piece(hash)
	if p.depth > 0 && p.count < maxMembers/4 {
		buddy := st.piece(hash ^ 1<<(64-p.depth))
		if buddy.depth == p.depth && p.count+buddy.count < maxMembers/2 {
			s.merge(st, p, buddy)
			return
		}
	}
	if p.count < p.slots/2 && slotsFor(int(p.count)+int(p.count)/8+1) < p.slots {
		s.refit(st, hash)
	}
}

// merge undoes a split, and halves the directory if no piece needs it whole.
func (s *Store) merge(st *stripe, p, buddy *piece) {
	var buf [maxMembers]slot
	s.fill(p, buddy.members(p.members(buf[:0])))
	p.depth--
	p.expect(buddy.deadlines)
	p.dueFirst = dueList{}
	deepest := uint8(0)
	for i, other := range st.directory {
		if other == buddy {
			st.directory[i] = p
		}
		deepest = max(deepest, st.directory[i].depth)
	}
	if deepest < st.depth {
		halved := make([]*piece, len(st.directory)/2)
		for i := range halved {
			halved[i] = st.directory[2*i]
		}
		st.directory, st.depth = halved, st.depth-1
		st.publish()
	}
}

// refit resizes or splits the piece of a hash to suit its members.
func (s *Store) refit(st *stripe, hash uint64) {
	var buf [maxMembers]slot
	p := st.piece(hash)
	members := p.members(buf[:0])
	if len(members) < maxMembers {
		s.fill(p, members)
		return
	}
	s.split(st, hash, members)
}

// split deals the members of a hash's piece out to two.
func (s *Store) split(st *stripe, hash uint64, members []slot) {
	p := st.piece(hash)
	if p.depth == st.depth {
		doubled := make([]*piece, 2*len(st.directory))
		for i := range doubled {
			doubled[i] = st.directory[i/2]
		}
		st.directory, st.depth = doubled, st.depth+1
		st.publish()
	}
	var batch raw.Batch
	for _, member := range members {
		s.Prefetch(&batch, member.handle)
	}
	batch.Flush()
	low := 0
	for i, member := range members {
		if s.hashOf(member.handle)<<p.depth>>63 == 0 {
			members[i], members[low] = members[low], member
			low++
		}
	}
	p.depth++
	high := newLargePiece(p.depth)
	high.deadlines, high.dueFirst = p.deadlines, p.dueFirst
	s.fill(p, members[:low])
	s.fill(high, members[low:])
	span := 1 << (st.depth - p.depth)
	first := int(hash>>32>>(32-st.depth))&^(span-1) | span
	for i := range span {
		st.directory[first+i] = high
	}
}
