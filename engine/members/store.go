// Package members stores the members of a spatial key: for each name, a word that its index interprets as a position,
// and optional fields, deadline and report time. It also holds the filters that queries apply to members. Nothing in
// it is a pointer for each member, so the collector has next to nothing to scan. It is not a supported API.
//
// Members are striped by a hash of their name. A stripe's lock guards its table; a handle, and the record behind it,
// may be read under any lock that the member's next change must take.
package members

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/codec"
)

const (
	// stripeCount is the number of bits in a StripeSet.
	stripeCount = 64
	// spreadAbove is the number of members above which a store wants its stripes.
	spreadAbove = 1024
	maxScratch  = 4096
)

// A Store is the members of one key. It is set up by Init and must not be copied.
type Store struct {
	stripes []stripe
	// Hashes are seeded for each store, so that no choice of names can crowd a piece.
	seed maphash.Seed
	salt uint64
	// encode writes a member's op for the running snapshot.
	encode func(w *codec.Writer, h Handle, pos uint64)

	arena arena
	// A plain move writes none of these.
	count, timed atomic.Int64
	earliest     engine.Alarm // no member expires before it
	survivor     atomic.Uint32
	alarm        engine.Alarm
	swept        uint64 // the cursor of the pass that Reap is making
	restUntil    int64  // the next pass starts no earlier
}

// Init makes s an empty store.
func (s *Store) Init() {
	s.seed = maphash.MakeSeed()
	s.salt = maphash.String(s.seed, "salt")
	s.makeStripes(1)
}

func (s *Store) makeStripes(n int) {
	s.stripes = make([]stripe, n)
	for i := range s.stripes {
		s.stripes[i].directory = []*piece{{earliest: never}}
		s.fill(s.stripes[i].directory[0], nil)
	}
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^b, 0x9E3779B97F4A7C15)
	high, low = bits.Mul64(high^low, 0xD6E8FEB86659FD93)
	return high ^ low
}

// hash also returns the name's inline handle, if it is short enough for one. From the top, a hash's bits choose the
// piece; from the bottom, the slot and then the stripe.
func (s *Store) hash(name []byte) (hash uint64, short Handle) {
	if len(name) > maxInline {
		return maphash.Bytes(s.seed, name), 0
	}
	short = inline(name)
	return mix(uint64(short), s.salt), short
}

func (s *Store) stripeOf(hash uint64) int { return int(hash>>homeBits) & (len(s.stripes) - 1) }

// Count is the number of members, expired or not.
func (s *Store) Count() int { return int(s.count.Load()) }

// Size estimates the bytes held.
func (s *Store) Size() int64 {
	return int64(len(s.stripes))*384 + s.count.Load()*20 + s.arena.bytes.Load()
}

// Striped reports whether the store has ever been large.
func (s *Store) Striped() bool { return len(s.stripes) > 1 }

// Cramped reports that Spread is due.
func (s *Store) Cramped() bool { return !s.Striped() && s.Count() > spreadAbove }

// MayEmpty reports, to the holder of a stripe, that removals under way might leave no member.
func (s *Store) MayEmpty() bool { return s.Count() <= len(s.stripes) }

// Spread deals the members of a cramped store out to stripes. The key is held exclusively. Handles stay valid.
func (s *Store) Spread() {
	old := &s.stripes[0]
	var members []slot
	for p := range old.pieces {
		members = p.members(members)
	}
	s.makeStripes(stripeCount)
	s.stripes[0].pool, s.swept = old.pool, 0
	for _, member := range members {
		hash := s.hashOf(member.handle)
		s.insert(&s.stripes[s.stripeOf(hash)], hash, member).expect(s.deadline(member.handle))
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

// A Ref is a name's place in its stripe, from Lock to Unlock.
type Ref struct {
	// Handle is 0 if there is no such member. One that has expired is still there.
	Handle Handle
	Pos    uint64

	store  *Store
	stripe *stripe
	name   []byte
	hash   uint64
	short  Handle
	index  int32
}

// Lock takes the stripe of a name and finds the name there.
func (s *Store) Lock(r *Ref, name []byte) {
	r.aim(s, name)
	r.stripe.mu.Lock()
	r.find()
}

// Unlock releases the stripe.
func (r *Ref) Unlock() { r.stripe.mu.Unlock() }

// Peek finds a member whose stripe is held, or whose key is held exclusively. The handle is 0 if there is none.
func (s *Store) Peek(name []byte) (h Handle, pos uint64) {
	var r Ref
	r.aim(s, name)
	r.find()
	return r.Handle, r.Pos
}

func (r *Ref) aim(s *Store, name []byte) {
	r.store, r.name, r.Handle, r.Pos = s, name, 0, 0
	r.hash, r.short = s.hash(name)
	r.stripe = &s.stripes[s.stripeOf(r.hash)]
}

// tagMask picks the bits of a record's handle that come from the hash of its name.
const tagMask = recordBit | homeMask<<placeBits

func (r *Ref) find() {
	p, tag := r.stripe.piece(r.hash), recordBit|Handle(r.hash&homeMask)<<placeBits
	for i := p.start(r.hash); ; i = p.next(i) {
		member := p.at(i)
		h := member.handle &^ markBit
		if h == 0 {
			return
		}
		if h == r.short || h&tagMask == tag && r.names(h) {
			r.Handle, r.Pos, r.index = h, member.pos, i
			return
		}
	}
}

func (r *Ref) names(h Handle) bool {
	name, _ := r.store.recordName(h)
	return bytes.Equal(name, r.name)
}

// Merge returns fields with normalized changes set, or removed, and counts the changes that named an existing field.
// The result is valid until the next Merge or Unlock.
func (r *Ref) Merge(fields Fields, changes []Field, remove bool) (merged Fields, existing int) {
	merged, existing = fields.merge(r.stripe.merged[:0], changes, remove)
	if cap(merged) <= maxScratch {
		r.stripe.merged = merged
	}
	return merged, existing
}

// Prepare returns the handle that the member would have with these extras. It must be passed to Commit.
func (r *Ref) Prepare(x *Extras) Handle {
	if r.short != 0 && x.None() {
		return r.short
	}
	s := r.store
	old := s.Extras(r.Handle)
	if r.Handle&recordBit != 0 && old.Equal(x) {
		return r.Handle
	}
	place := r.stripe.pool.take(&s.arena, recordSize(r.name, x))
	appendRecord(s.arena.at(place)[:0], r.name, x)
	h := recordBit | Handle(r.hash&homeMask)<<placeBits | Handle(place)
	if x.Deadline != 0 {
		h |= timedBit
	}
	if r.Handle&recordBit != 0 && bytes.Equal(old.Fields, x.Fields) {
		return h | r.Handle&signatureMask
	}
	return h | x.Fields.signature()
}

// Commit gives the member a prepared handle and a position, or removes it if the handle is 0. No reader may still
// have the old handle. Only Unlock may follow.
func (r *Ref) Commit(h Handle, pos uint64) {
	s, st, old := r.store, r.stripe, r.Handle
	p, member := st.piece(r.hash), slot{h | st.parity, pos}
	if st.frozen && old != 0 {
		s.preserve(st, p.at(r.index))
	}
	switch {
	case old == 0:
		p = s.insert(st, r.hash, member)
		s.count.Add(1)
	case h == 0:
		if s.vacate(p, r.index); p.count < p.slots/4 {
			s.refit(st, r.hash)
		}
		s.count.Add(-1)
	default:
		*p.at(r.index) = member
	}
	if h == old || (h|old)&recordBit == 0 {
		return
	}
	s.retime(p, old, h)
	if old&recordBit != 0 {
		x := s.Extras(old)
		st.pool.give(&s.arena, old.place(), recordSize(r.name, &x))
	}
}

// A StripeSet is some of a store's stripes.
type StripeSet uint64

// StripeOf returns the stripe that holds a name.
func (s *Store) StripeOf(name []byte) StripeSet {
	hash, _ := s.hash(name)
	return 1 << s.stripeOf(hash)
}

// LockStripes takes stripes in order, so that several members hold still at once.
func (s *Store) LockStripes(set StripeSet) {
	for ; set != 0; set &= set - 1 {
		s.stripes[bits.TrailingZeros64(uint64(set))].mu.Lock()
	}
}

// UnlockStripes undoes LockStripes.
func (s *Store) UnlockStripes(set StripeSet) {
	for ; set != 0; set &= set - 1 {
		s.stripes[bits.TrailingZeros64(uint64(set))].mu.Unlock()
	}
}
