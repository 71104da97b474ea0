package grid

import (
	"math"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

// A Rule says what a viewer sees.
type Rule struct {
	// Ring is how many cells away it sees, unless ByRadius.
	Ring     int64
	ByRadius bool
	// An entity comes into view at Radius and stays as far as Hide, which is no less.
	Radius, Hide float64
	// Count keeps so many of the nearest; 0 keeps all.
	Count int
}

// measures reports whether a view depends on where in their cells the entities are.
func (r *Rule) measures() bool { return r.ByRadius || r.Count > 0 }

// span is a ring that holds all that the viewer can see.
func (r *Rule) span(space Space) uint32 {
	if !r.ByRadius {
		return uint32(min(r.Ring, math.MaxUint32))
	}
	const rounding = 0.001 // of a cell
	return uint32(min(r.Hide/max(space.Size, MinSize)+1+rounding, math.MaxUint32))
}

// blockWork is the work of trying a block, where that of measuring a distance is 1.
const blockWork = 16

type hit struct {
	distance float64
	ref      ref
}

// A searcher finds what one viewer sees, and keeps its memory for the next.
type searcher struct {
	world  *World
	rule   *Rule
	centre Point
	self   ref             // left out
	filter *members.Filter // may be nil

	// A poll sets these.
	lookup       []int32 // each ref's known entity, or 0
	knowns       []known
	held         []bool // by known entity: it is in the viewer's last view
	sortedBlocks *sortedBlocks

	hits      []hit
	refs      []ref
	runStarts []int32
	blocks    []*block
	name      members.NameBuffer
	random    uint64
	work      int
	// metHidden says that some entity would have been admitted, but for one of its name in an earlier phase.
	metHidden bool
}

// inRing lists in refs every entity in the viewer's ring, shown or not, itself included.
func (s *searcher) inRing(home Cell) {
	area := s.world.space.ring(home, s.rule.Ring)
	s.refs = s.refs[:0]
	for i := range s.world.phases {
		p, from := &s.world.phases[i], len(s.refs)
		for _, b := range s.touching(p, &area) {
			s.refs = p.blocks.gather(s.refs, b, &area)
		}
		for j := from; p.base != 0 && j < len(s.refs); j++ {
			s.refs[j] += p.base
		}
	}
}

func (s *searcher) touching(p *phase, area *box) []*block {
	var tried int
	s.blocks, tried = p.blocks.touching(s.blocks[:0], area)
	s.work += tried * blockWork
	return s.blocks
}

// search lists in hits, in no order, what the viewer sees. With a Count it looks within a distance that doubles until
// it holds enough. guess is the distance to start with, or 0, and the result is the guess for the viewer's next search.
func (s *searcher) search(guess float64) (next float64) {
	space, rule := s.world.space, s.rule
	area, farthest := space.ring(space.CellOf(&s.centre), rule.Ring), 2*(float64(rule.Ring)+1)*space.Size
	if rule.ByRadius {
		area, farthest = space.around(&s.centre, rule.Hide), rule.Hide
	}
	reach := farthest
	if rule.Count > 0 {
		reach = guess
		if guess == 0 {
			reach = s.estimateReach()
		}
	}
	for ; ; reach *= 2 {
		reach = min(reach, farthest)
		near := area.intersect(space.around(&s.centre, reach))
		everyone := s.scan(&near, reach)
		if rule.Count > 0 && len(s.hits) >= rule.Count {
			return max(1.12*s.keepNearest(rule.Count), space.Size/1024)
		}
		if reach == farthest {
			return 0
		}
		if everyone {
			reach = farthest
		}
	}
}

// estimateReach guesses from the viewer's own cell how far its Count nearest are.
func (s *searcher) estimateReach() float64 {
	space, population := s.world.space, 0
	c := space.CellOf(&s.centre)
	for _, p := range s.world.phases {
		if b, cell := p.blocks.find(p.blocks.keyOf(c)), p.blocks.within(c); b != nil {
			population += int(b.starts[cell+1] - b.starts[cell])
		}
	}
	if population <= s.rule.Count {
		return 4 * space.Size
	}
	return space.Size * math.Sqrt(float64(s.rule.Count)/float64(population))
}

// scan lists in hits what the viewer sees in an area and within reach. It reports whether it met every entity.
func (s *searcher) scan(area *box, reach float64) (everyone bool) {
	s.hits, everyone = s.hits[:0], true
	limit := widen(reach) * widen(reach)
	for i := range s.world.phases {
		p := &s.world.phases[i]
		s.refs = s.refs[:0]
		for _, b := range s.touching(p, area) {
			if s.sortedBlocks != nil && len(b.slots) >= minSortedBlock {
				s.scanSorted(p, s.sortedBlocks.of(p.Grid, b), area, reach)
			} else {
				s.refs = p.blocks.gather(s.refs, b, area)
			}
		}
		for _, slot := range s.refs {
			if squared := squaredDistance(&s.centre, &p.entities[slot].at); squared <= limit {
				s.consider(p, slot, math.Sqrt(squared), reach)
			}
		}
		s.work += len(s.refs)
		everyone = everyone && len(s.refs) == p.store.Count()
	}
	return everyone
}

// consider adds an entity to hits if the viewer sees it, Count aside.
func (s *searcher) consider(p *phase, slot int32, distance, reach float64) (seen bool) {
	r, known := p.base+slot, int32(0)
	if s.lookup != nil {
		known = s.lookup[r]
	}
	if distance > reach || r == s.self ||
		s.rule.ByRadius && distance > s.rule.Radius && (known == 0 || !s.held[known]) || !s.admits(r, known) {
		return false
	}
	s.hits = append(s.hits, hit{distance, r})
	return true
}

// admits reports whether an entity can be seen from nearby. A poll has already decided that for a known entity.
func (s *searcher) admits(r ref, known int32) bool {
	if known != 0 {
		return s.filter == nil || s.knowns[known].passes
	}
	return s.admitsUnknown(r)
}

// admitsUnknown reports that an entity has not expired, passes the filter and is not hidden by an earlier phase.
func (s *searcher) admitsUnknown(r ref) bool {
	e, phase := s.world.at(r)
	store := &s.world.phases[phase].store
	if store.Expired(e.handle, s.world.clock) || !s.passes(store, e) {
		return false
	}
	hidden := phase > 0 && s.world.find(store.Name(e.handle, &s.name), phase) != noRef
	s.metHidden = s.metHidden || hidden
	return !hidden
}

func (s *searcher) passes(store *members.Store, e *entity) bool {
	return s.filter == nil || s.filter.Keeps(store, e.handle, &s.name)
}

// compare orders hits nearest first, and then by name.
func (s *searcher) compare(a, b hit) int {
	switch {
	case a.distance < b.distance:
		return -1
	case a.distance > b.distance:
		return 1
	}
	return s.world.compareNames(a.ref, b.ref)
}

// keepNearest cuts hits to the first n by quickselect, and returns the distance of the last of them.
func (s *searcher) keepNearest(n int) float64 {
	hits := s.hits
	for low, high := 0, len(hits)-1; low < high; {
		s.random = s.random*6364136223846793005 + 1
		chosen := low + int(s.random>>32*uint64(high-low+1)>>32)
		pivot, split := hits[chosen], low
		hits[chosen] = hits[high]
		for i := low; i < high; i++ {
			h := hits[i]
			before := oneIf(h.distance < pivot.distance)
			if h.distance == pivot.distance {
				before = oneIf(s.world.compareNames(h.ref, pivot.ref) < 0)
			}
			hits[i], hits[split] = hits[split], h
			split += before
		}
		hits[high], hits[split] = hits[split], pivot
		if split >= n-1 {
			high = split - 1
		}
		if split <= n-1 {
			low = split + 1
		}
	}
	s.hits = hits[:n]
	return hits[n-1].distance
}
