package members

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	// A batch is sorted by a key of keyBits: the stripe, and then the first sortedBits of the hash.
	keyBits    = 16
	sortedBits = 10
)

// An Arrival is a member of a Batch.
type Arrival struct {
	Handle Handle
	Pos    uint64
	hash   uint64
}

// A Batch adds many new members to a store that nobody else uses and no snapshot is saving. One at a time, each would
// wait for memory and pieces would be rebuilt again and again; in order, each piece is visited and sized once.
type Batch struct {
	// Expected is how many members the store is said to reach, over this batch and later ones.
	Expected uint64

	reserved                 int
	arrivals, byHash, sorted []Arrival
	store                    *Store
}

// NewBatch returns an empty batch.
func (s *Store) NewBatch() *Batch { return &Batch{store: s} }

// Reset empties the batch, and makes room for about n members. If the store must be rebuilt with stripes for so many,
// it calls rebuilding, and passes the members that it already had to the function that this returns.
func (b *Batch) Reset(n int, rebuilding func() (placed func(h Handle, pos uint64))) {
	b.arrivals = slices.Grow(b.arrivals[:0], n)
	if s := b.store; !s.Striped() && s.Count()+n > stripeAbove {
		s.rebuild(true, rebuilding())
	}
}

// Add takes a member, which is in the store after Commit.
func (b *Batch) Add(name []byte, pos uint64, x *Extras, fields EncodedFields) {
	if len(fields) == 0 && len(name) <= maxInline && x.None() { // it needs no record
		hash, short := b.store.hash(name)
		b.arrivals = append(b.arrivals, Arrival{short, pos, hash})
		return
	}
	var r Ref
	r.setName(b.store, name)
	x.Fields = r.Decode(fields)
	b.arrivals = append(b.arrivals, Arrival{r.Prepare(x), pos, r.hash})
}

// Sorted returns the arrivals in order of a key, until it is next called. A small batch ignores the key's low bits.
func (b *Batch) Sorted(key func(*Arrival) uint16) []Arrival {
	b.sorted = b.sortInto(b.sorted, key)
	return b.sorted
}

func (b *Batch) sortInto(sorted []Arrival, key func(*Arrival) uint16) []Arrival {
	shift := max(keyBits-bits.Len(uint(len(b.arrivals))), 0)
	starts := make([]uint32, 1<<(keyBits-shift)+1)
	for i := range b.arrivals {
		starts[int(key(&b.arrivals[i]))>>shift+1]++
	}
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	sorted = slices.Grow(sorted[:0], cap(b.arrivals))[:len(b.arrivals)]
	for i := range b.arrivals {
		at := &starts[key(&b.arrivals[i])>>shift]
		sorted[*at] = b.arrivals[i]
		*at++
	}
	return sorted
}

// Commit adds the batch to the store, and reports whether every name was new. If not, the store is unusable. At the
// same time it runs meanwhile on another goroutine, which may read the arrivals' names and the store's count.
func (b *Batch) Commit(meanwhile func()) bool {
	s := b.store
	var other sync.WaitGroup
	other.Go(meanwhile)
	defer other.Wait()
	b.reserve()
	b.byHash = b.sortInto(b.byHash, func(a *Arrival) uint16 {
		return uint16(s.stripeOf(a.hash))<<sortedBits | uint16(a.hash>>(64-sortedBits))
	})
	var prefetches raw.Batch
	for rest := b.byHash; len(rest) > 0; {
		st := &s.stripes[s.stripeOf(rest[0].hash)]
		p, run := s.makeRoom(st, rest)
		for _, a := range run {
			s.Prefetch(&prefetches, a.Handle)
		}
		prefetches.Flush()
		for _, a := range run {
			if !s.addNew(p, a.hash, slot{a.Handle | cow.NowBit(st.snapshots, markBit), a.Pos}) {
				return false
			}
			if a.Handle.HasRecord() {
				s.updateDeadlines(p, 0, a.Handle, s.times(a.Handle))
			}
		}
		s.count.Add(int64(len(run)))
		rest = rest[len(run):]
	}
	return true
}

// maxReserveFactor bounds the room made for expected members, as a multiple of those that have come, since the expected
// number is read from a file.
const maxReserveFactor = 16

// reserve sizes the pieces for the expected members, so that later batches need not rebuild them.
func (b *Batch) reserve() {
	s := b.store
	have := s.Count() + len(b.arrivals)
	total := int(min(b.Expected, uint64(have)*maxReserveFactor))
	if have <= b.reserved || total <= have || !s.Striped() {
		return
	}
	b.reserved = total
	withSpread := func(mean int) int { return mean + int(math.Sqrt(float64(mean))) }
	depth := uint8(0)
	for withSpread(total/stripeCount>>depth) >= maxMembers {
		depth++
	}
	var buf [maxMembers]slot
	for i := range s.stripes {
		st := &s.stripes[i]
		for prefix := range uint64(1) << depth {
			hash := prefix << (64 - depth)
			for p := st.piece(hash); p.depth < depth; p = st.piece(hash) {
				s.split(st, hash, p.members(buf[:0]))
			}
			if p := st.piece(hash); p.depth == depth {
				s.fillFor(p, p.members(buf[:0]), max(withSpread(total/stripeCount>>depth), int(p.count)))
			}
		}
	}
}

// makeRoom returns the piece of the first arrival, with room for the run of those that belong to it too.
func (s *Store) makeRoom(st *stripe, arrivals []Arrival) (*piece, []Arrival) {
	var buf [maxMembers]slot
	for first := arrivals[0].hash; ; {
		p, n := st.piece(first), 1
		limit := maxMembers
		if p.depth >= sortedBits {
			limit /= 2 // or one name, repeated, would split pieces for ever
		}
		for n < min(len(arrivals), limit) && (arrivals[n].hash^first)>>32>>(32-p.depth) == 0 &&
			s.stripeOf(arrivals[n].hash) == s.stripeOf(first) {
			n++
		}
		switch total := int(p.count) + n; {
		case total >= maxMembers:
			s.split(st, first, p.members(buf[:0]))
			continue
		case total > int(p.slots)*17/20:
			s.fillFor(p, p.members(buf[:0]), total)
		}
		return p, arrivals[:n]
	}
}

// addNew is like add, unless the piece has that name.
func (s *Store) addNew(p *piece, hash uint64, member slot) bool {
	i := p.start(hash)
	for ; p.at(i).handle != 0; i = p.next(i) {
		other := p.at(i).handle &^ markBit
		if (s.home(other)^hash)&homeMask == 0 && s.Compare(other, member.handle&^markBit) == 0 {
			return false
		}
	}
	*p.at(i) = member
	p.count++
	return true
}
