package grid

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"sync"
)

// minSortedBlock is the population from which a poll sorts a block before its observers search it.
const minSortedBlock = 1024

// A sortedBlock is the entities of one dense block in order of position, x first, and then of name. A search reads only
// the strip of x within its reach.
type sortedBlock []sortedEntity

type sortedEntity struct {
	at     Point
	slot   int32
	runEnd int32 // the index of the first member that is somewhere else
}

// sortedBlocks holds the sorted blocks of one poll, each made by the first worker to need it.
type sortedBlocks struct {
	mu      sync.Mutex
	byBlock map[*block]func() sortedBlock
}

func (cs *sortedBlocks) of(g *Grid, b *block) sortedBlock {
	cs.mu.Lock()
	sorted := cs.byBlock[b]
	if sorted == nil {
		if cs.byBlock == nil {
			cs.byBlock = map[*block]func() sortedBlock{}
		}
		sorted = sync.OnceValue(func() sortedBlock { return sortBlock(g, b) })
		cs.byBlock[b] = sorted
	}
	cs.mu.Unlock()
	return sorted()
}

func sortBlock(g *Grid, b *block) sortedBlock {
	c := make(sortedBlock, len(b.slots))
	for i, slot := range b.slots {
		c[i] = sortedEntity{at: g.entities[slot].at, slot: slot}
	}
	slices.SortFunc(c, func(a, b sortedEntity) int {
		for axis := range a.at {
			if a.at[axis] != b.at[axis] {
				return cmp.Compare(a.at[axis], b.at[axis])
			}
		}
		return g.store.Compare(g.entities[a.slot].handle, g.entities[b.slot].handle)
	})
	for i := len(c) - 1; i >= 0; i-- {
		c[i].runEnd = int32(i + 1)
		if i+1 < len(c) && c[i].at == c[i+1].at {
			c[i].runEnd = c[i+1].runEnd
		}
	}
	return c
}

// scanSorted is like scan, for one sorted block. Of entities on one point, such as a spawn point, only the first Count
// can be seen, so it reads no more.
func (s *searcher) scanSorted(p *phase, c sortedBlock, area *box, reach float64) {
	centre, wide := s.centre, widen(reach)
	from := sort.Search(len(c), func(i int) bool { return c[i].at[0] >= centre[0]-wide })
	c = c[:sort.Search(len(c), func(i int) bool { return c[i].at[0] > centre[0]+wide })]
	clipped := *area != p.space.around(&centre, reach)
	for _, i := range s.runsWithin(c, from, wide*wide) {
		if clipped && !area.holds(p.space.CellOf(&c[i].at)) {
			continue
		}
		end, distance := c[i].runEnd, math.Sqrt(squaredDistance(&centre, &c[i].at))
		for room := cmp.Or(s.rule.Count, len(c)); i < end && room > 0; i++ {
			room -= oneIf(s.consider(p, c[i].slot, distance, reach))
			s.work++
		}
	}
}

// runsWithin returns, from an index on, the first entity on each distinct point that is within a squared distance. It
// has no branch that depends on a distance.
func (s *searcher) runsWithin(c sortedBlock, from int, limit float64) []int32 {
	s.runStarts = resized(s.runStarts, len(c)-from)
	runStarts, centre, n, tried := s.runStarts, s.centre, 0, 0
	for i := from; i < len(c); i++ {
		runStarts[n] = int32(i)
		n += oneIf(squaredDistance(&centre, &c[i].at) <= limit)
		tried++
		if int(c[i].runEnd) > i+1 {
			i = int(c[i].runEnd) - 1
		}
	}
	s.work += tried
	return runStarts[:n]
}
