package members

import (
	"iter"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/cow"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

func (st *stripe) pieces(yield func(*piece) bool) {
	for i := 0; i < len(st.directory) && yield(st.directory[i]); {
		i += 1 << (st.depth - st.directory[i].depth)
	}
}

// all yields a piece's members to a caller that reads their records.
func (s *Store) all(p *piece) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		var batch raw.Batch
		for from := int32(0); from < p.slots; from += blockSlots {
			end := min(from+blockSlots, p.slots)
			for i := from; i < end; i++ {
				s.Prefetch(&batch, p.at(i).load())
			}
			batch.Flush()
			for i := from; i < end; i++ {
				if member := p.at(i); member.load() != 0 && !yield(member) {
					return
				}
			}
		}
	}
}

// All yields every member, expired or not. The key is held exclusively and does not change meanwhile.
func (s *Store) All(yield func(h Handle, pos uint64) bool) {
	for i := range s.stripes {
		for p := range s.stripes[i].pieces {
			for member := range s.all(p) {
				if !yield(member.load(), member.pos) {
					return
				}
			}
		}
	}
}

// visit calls do with the piece at a cursor, under its stripe's lock, and returns the next cursor, or 0 at the end.
// A cursor is a stripe's number and then the top half of a hash.
func (s *Store) visit(cursor uint64, do func(*stripe, *piece)) (next uint64) {
	if cursor>>32 >= uint64(len(s.stripes)) {
		return 0
	}
	st := &s.stripes[cursor>>32]
	st.mu.Lock()
	defer st.mu.Unlock()
	p := st.piece(cursor << 32)
	do(st, p)
	return (cursor | (1<<(32-p.depth) - 1) + 1) % (uint64(len(s.stripes)) << 32)
}

// Scan visits whole pieces from cursor on until it has seen count members, expired or not, and returns the next
// cursor, or 0 at the end. A member that stays is visited exactly once. A store without stripes is visited in one
// call, so every cursor is that of a striped one. The stripe is held during visit.
func (s *Store) Scan(cursor uint64, count int, visit func(h Handle, pos uint64)) (next uint64) {
	from := cursor
	if !s.Striped() {
		cursor = 0
	}
	for {
		cursor = s.visit(cursor, func(_ *stripe, p *piece) {
			// Since the cursor was given, pieces may have merged or the stripes gone.
			partlySeen := from != 0 && (!s.Striped() || cursor&(1<<(32-p.depth)-1) != 0)
			count -= int(p.count)
			for member := range s.all(p) {
				if !partlySeen || cursorOf(s.hashOf(member.handle)) >= from {
					visit(member.handle&^markBit, member.pos)
				}
			}
		})
		if cursor == 0 || count <= 0 && s.Striped() {
			return cursor
		}
		if s.Striped() {
			from = cursor
		}
	}
}

// cursorOf is where a striped store has a hash.
func cursorOf(hash uint64) uint64 { return hash>>homeBits%stripeCount<<32 | hash>>32 }

// Freeze implements engine.Freezer, given a function that writes a member's whole op. It advances the stripes' clocks,
// which leaves every member unsaved (see package cow). Whoever first touches one afterwards, a writer or the snapshot,
// encodes it. So a snapshot costs a writer one op, and holds no more memory than the ops of the members that changed.
func (s *Store) Freeze(encode func(w *codec.Writer, h Handle, pos uint64)) func(*engine.Encoder) {
	if !s.Striped() {
		return nil
	}
	s.large.encode = encode
	s.large.saving.Store(true)
	for i := range s.stripes {
		s.stripes[i].frozen, s.stripes[i].preserved = true, new(codec.Writer)
		s.stripes[i].snapshots.Advance()
	}
	return s.save
}

// preserve writes the op of a member that is unsaved, and marks it.
func (s *Store) preserve(st *stripe, member *slot) {
	if cow.SharedBit(st.snapshots, member.handle, markBit) {
		atomic.StoreUint64((*uint64)(&member.handle), uint64(member.handle^markBit))
		s.large.encode(st.preserved, member.handle&^markBit, member.pos)
	}
}

func (s *Store) save(e *engine.Encoder) {
	var ops []byte
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = s.visit(cursor, func(st *stripe, p *piece) {
			for member := range s.all(p) {
				s.preserve(st, member)
			}
			ops, st.preserved.Buf = st.preserved.Buf, ops[:0]
			if p == st.directory[len(st.directory)-1] {
				st.frozen, st.preserved = false, nil
			}
		})
		e.Ops(ops)
	}
	s.large.saving.Store(false)
}
