package stream

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// Trimming never makes a rule miss an entry. A stream with rules only hides the entries that it trims, from all readers
// but those rules, and keeps them until every rule has processed and posted them. These are the held entries, and they
// are always the oldest ones.

// A Trim says which of the oldest entries go: those beyond the newest MaxLen, and those before MinID.
type Trim struct {
	MaxLen int64
	MinID  ID
	// WholePages spares a page unless all of it goes.
	WholePages bool
	// Limit, unless it is 0, spares a page whose entries would bring the number removed above it.
	Limit int64
}

// Trim removes old entries and returns how many. The log gets that number, since pages differ after a restart.
func (s *Stream) Trim(fx *engine.Effects, t Trim) (removed int) {
	removed, last := s.measure(t)
	if removed == 0 {
		return 0
	}
	if s.rules == nil {
		fx.Op(opTrim).Uint(uint64(removed))
		s.dropOldest(removed)
		return removed
	}
	fx.Op(opHold).Uint(uint64(removed))
	s.rules.held, s.rules.lastHeld = s.rules.held+removed, last
	s.release()
	return removed
}

// measure returns how many entries a trim takes, and the ID of the last.
func (s *Stream) measure(t Trim) (count int, last ID) {
	rank, length := 0, s.Len()
	if s.Held() > 0 {
		rank = s.rankOf(s.rules.lastHeld)
	}
	for ; count < length; rank++ {
		p := s.page(rank)
		if s.Held() > 0 {
			p = p.after(s.rules.lastHeld)
		}
		if len(p.offsets) == 0 {
			continue
		}
		n := int(min(max(int64(length-count)-t.MaxLen, 0), int64(len(p.offsets))))
		if p.last.Less(t.MinID) {
			n = len(p.offsets)
		} else if !t.WholePages && p.first.Less(t.MinID) {
			before, _ := p.search(t.MinID)
			n = max(n, before)
		}
		if n == 0 || t.WholePages && n < len(p.offsets) || t.Limit > 0 && int64(count+len(p.offsets)) > t.Limit {
			break
		}
		count += n
		last, _ = p.cutID(p.offsets[n-1])
		if n < len(p.offsets) {
			break
		}
	}
	return count, last
}

// dropOldest removes entries, held ones first, whatever the rules need.
func (s *Stream) dropOldest(count int) {
	for count > 0 {
		p := s.page(0)
		n := min(count, len(p.offsets))
		s.removeFrom(0, p, 0, n)
		count -= n
	}
}

// Held is the number of trimmed entries that are kept for rules.
func (s *Stream) Held() int {
	if s.rules == nil {
		return 0
	}
	return s.rules.held
}

func (s *Stream) isHeld(id ID) bool { return s.Held() > 0 && !s.rules.lastHeld.Less(id) }

// FitsHeld reports that new marks, which have been checked against the visible entries, are also valid for the held
// ones.
func (s *Stream) FitsHeld(marks Marks) bool {
	return s.Held() == 0 || !marks.LastID.Less(s.rules.lastHeld) && marks.Added >= int64(s.length)
}

// release drops the held entries before the first that a rule needs. Replaying the same ops makes the same calls, so it
// is not logged.
func (s *Stream) release() {
	if s.Held() == 0 {
		return
	}
	done := s.rules.held
	var unposted *ID
	for _, r := range s.rules.all {
		done = min(done, r.passed)
		if r.outbox.Len() > 0 && (unposted == nil || tree.At(&r.outbox, 0).Less(*unposted)) {
			unposted = new(tree.At(&r.outbox, 0))
		}
	}
	count := 0
	for e := range s.ascendAll(ID{}, MaxID()) {
		if count == done || unposted != nil && e.ID == *unposted {
			break
		}
		count++
	}
	s.dropOldest(count)
}
