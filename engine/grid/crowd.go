package grid

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"sync"
)

// crowdSize is the population from which a poll sorts a block before its observers search it.
const crowdSize = 1024

// A crowd is the entities of one block in order of position, x first, and then of name. A search reads only the strip
// of x within its reach.
type crowd []crowdMember

type crowdMember struct {
	at      Point
	slot    int32
	pileEnd int32 // the index of the first member that is somewhere else
}

// crowds holds those of one poll, each made by the first worker to need it.
type crowds struct {
	mu      sync.Mutex
	byBlock map[*block]func() crowd
}

func (cs *crowds) of(g *Grid, b *block) crowd {
	cs.mu.Lock()
	sorted := cs.byBlock[b]
	if sorted == nil {
		if cs.byBlock == nil {
			cs.byBlock = map[*block]func() crowd{}
		}
		sorted = sync.OnceValue(func() crowd { return newCrowd(g, b) })
		cs.byBlock[b] = sorted
	}
	cs.mu.Unlock()
	return sorted()
}

func newCrowd(g *Grid, b *block) crowd {
	c := make(crowd, len(b.slots))
	for i, slot := range b.slots {
		c[i] = crowdMember{at: g.entities[slot].at, slot: slot}
	}
	slices.SortFunc(c, func(a, b crowdMember) int {
		for axis := range a.at {
			if a.at[axis] != b.at[axis] {
				return cmp.Compare(a.at[axis], b.at[axis])
			}
		}
		return g.store.Compare(g.entities[a.slot].handle, g.entities[b.slot].handle)
	})
	for i := len(c) - 1; i >= 0; i-- {
		c[i].pileEnd = int32(i + 1)
		if i+1 < len(c) && c[i].at == c[i+1].at {
			c[i].pileEnd = c[i+1].pileEnd
		}
	}
	return c
}

// scanCrowd is scan for one crowd. Of a pile on one point, such as a spawn point, only the first Count can be seen.
func (s *seeker) scanCrowd(p *phase, c crowd, area *box, reach float64) {
	centre, wide := s.centre, widen(reach)
	from := sort.Search(len(c), func(i int) bool { return c[i].at[0] >= centre[0]-wide })
	c = c[:sort.Search(len(c), func(i int) bool { return c[i].at[0] > centre[0]+wide })]
	clipped := *area != p.space.around(&centre, reach)
	for _, i := range s.pilesWithin(c, from, wide*wide) {
		if clipped && !area.holds(p.space.CellOf(&c[i].at)) {
			continue
		}
		end, distance := c[i].pileEnd, math.Sqrt(squaredDistance(&centre, &c[i].at))
		for room := cmp.Or(s.rule.Count, len(c)); i < end && room > 0; i++ {
			room -= oneIf(s.consider(p, c[i].slot, distance, reach))
			s.work++
		}
	}
}

// pilesWithin returns the first member of each pile from an index on that is within a squared distance. It has no
// branch that depends on a distance.
func (s *seeker) pilesWithin(c crowd, from int, limit float64) []int32 {
	s.piles = resized(s.piles, len(c)-from)
	piles, centre, n, tried := s.piles, s.centre, 0, 0
	for i := from; i < len(c); i++ {
		piles[n] = int32(i)
		n += oneIf(squaredDistance(&centre, &c[i].at) <= limit)
		tried++
		if int(c[i].pileEnd) > i+1 {
			i = int(c[i].pileEnd) - 1
		}
	}
	s.work += tried
	return piles[:n]
}
