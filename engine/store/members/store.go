// Package members stores the members of a geo or grid key by name. For each it has one word, which the key's index
// interprets as a position, and optional fields, deadline and report time. The package also has the filters that
// queries apply to members. It keeps no pointer for each member, so the garbage collector has next to nothing to scan.
//
// Members are divided into stripes by a hash of their name. A stripe's lock guards its hash table (table.go) and its
// pages of records (record.go, pool.go). An index refers to a member by a Handle. A handle, and the record behind it,
// may be read under any lock that the member's next change must take, or under a Pin. Changes go through a Ref.
package members

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// stripeCount is the number of bits in a StripeSet.
const stripeCount = 64

// A Store is the members of one key. It is set up by Init and must not be copied.
type Store struct {
	stripes []stripe
	// Hashes are seeded for each store, so that no choice of names can overfill a piece.
	seed  maphash.Seed
	salt  uint64
	large *large // nil without stripes

	arena arena
	// A plain move writes none of these.
	count, timed atomic.Int64
	earliest     engine.DueTime // no member expires before it
	alarm        engine.Alarm
	peak         atomic.Int32 // the most members that it has had without stripes
	unmaintained atomic.Bool  // the alarm is set for Maintain
	sweep
}

// large is what only a store with stripes needs.
type large struct {
	lists nameLists
	pins  pins
	// While a snapshot is saving the store, encode writes a member's op for it.
	saving       atomic.Bool
	encode       func(w *codec.Writer, h Handle, pos uint64)
	maintainTurn int
	liveStripe   atomic.Uint32 // the stripe in which Lapsed last found a live member
	kept         int64         // the records that the pass of Reap has read and kept
}

// Init makes s an empty store.
func (s *Store) Init() {
	s.seed = maphash.MakeSeed()
	s.salt = maphash.String(s.seed, "salt")
	s.makeStripes(false)
}

func (s *Store) makeStripes(striped bool) {
	if striped {
		s.stripes, s.large = make([]stripe, stripeCount), new(large)
	} else {
		s.stripes, s.large = make([]stripe, 1), nil
	}
	for i := range s.stripes {
		s.stripes[i].directory = []*piece{{deadlines: noDeadlines()}}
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
	const stripeSize = int64(unsafe.Sizeof(stripe{})+unsafe.Sizeof(piece{})) + 64
	size := int64(len(s.stripes))*stripeSize + s.count.Load()*21 + s.arena.bytes.Load()
	if s.Striped() {
		size += s.large.lists.bytes.Load()
	}
	return size
}

// Striped reports whether the store has more than one lock.
func (s *Store) Striped() bool { return s.large != nil }

// MayEmpty tells the holder of a stripe that the removals under way in other stripes, with its own, might leave no
// member.
func (s *Store) MayEmpty() bool { return s.Count() <= len(s.stripes) }

// Peek finds a member whose stripe is held, or whose key is held exclusively. The handle is 0 if there is none.
func (s *Store) Peek(name []byte) (h Handle, pos uint64) {
	var r Ref
	r.setName(s, name)
	r.find()
	return r.Handle, r.Pos
}

// A StripeSet is some of a store's stripes.
type StripeSet uint64

// StripeOf returns the stripe that holds a name.
func (s *Store) StripeOf(name []byte) StripeSet {
	hash, _ := s.hash(name)
	return 1 << s.stripeOf(hash)
}

// AllStripes is every stripe. Whoever holds them all excludes every writer.
func (s *Store) AllStripes() StripeSet { return 1<<len(s.stripes) - 1 }

// LockStripes takes stripes in order, so that several members cannot change.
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
