package members

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Pin keeps every record as it is, so that a long read can use handles without any lock. While there is one, a change
// takes a new record, and the old one is retired: it is freed only once every earlier pin has gone.
type Pin uint64

type pins struct {
	// oldest is 0 without any. newest changes only while every stripe is held.
	oldest atomic.Uint64
	newest Pin

	mu   sync.Mutex
	held []Pin // in order
}

// A retiredRecord may still be read under pins up to its own.
type retiredRecord struct {
	place uint64
	pin   Pin
}

// Pin takes a pin. The store must have stripes, and the caller must hold them all, so that no change is half done.
func (s *Store) Pin() Pin {
	p := &s.large.pins
	p.mu.Lock()
	defer p.mu.Unlock()
	p.newest++
	p.held = append(p.held, p.newest)
	p.oldest.Store(uint64(p.held[0]))
	return p.newest
}

// Unpin releases a pin. It needs no lock, not even the key's.
func (s *Store) Unpin(pin Pin) {
	p := &s.large.pins
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.held, pin)
	p.held = slices.Delete(p.held, i, i+1)
	if len(p.held) == 0 {
		p.held = nil
		p.oldest.Store(0)
	} else {
		p.oldest.Store(uint64(p.held[0]))
	}
}

func (s *Store) pinned() bool { return s.Striped() && s.large.pins.oldest.Load() != 0 }

// discard frees a record that no member has any more, or retires it.
func (s *Store) discard(st *stripe, place uint64) {
	if s.pinned() {
		st.retired = append(st.retired, retiredRecord{place, s.large.pins.newest})
	} else if st.pool.give(&s.arena, place) {
		st.sparse = true
	}
}

// mayFree reports that no pin can see the stripe's first retired record.
func (s *Store) mayFree(st *stripe) bool {
	if len(st.retired) == 0 {
		return false
	}
	oldest := Pin(s.large.pins.oldest.Load())
	return oldest == 0 || st.retired[0].pin < oldest
}

// freeRetired frees up to limit records that no pin can see.
func (s *Store) freeRetired(st *stripe, limit int) {
	for ; limit > 0 && s.mayFree(st); limit-- {
		if st.pool.give(&s.arena, st.retired[0].place) {
			st.sparse = true
		}
		st.retired = st.retired[1:]
	}
	if len(st.retired) == 0 {
		st.retired = nil
	}
}
