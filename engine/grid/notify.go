package grid

import (
	"slices"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A need is what a poll must do for an observer. A later one replaces an earlier.
type need uint8

const (
	needsNothing need = iota
	needsMoves        // an entity in its view may have moved or been edited
	needsNotices
	needsSearch
	needsNoMore // its changes have been written
)

// A notice tells an observer that an entity has entered or left its view.
type notice struct {
	entity   int32 // the ref of one that entered, or the known entity that left
	previous int32 // the observer's notice before this, counted from 1
	entered  bool
}

// observersPerMover is the ratio below which it is cheaper to visit every observer than to find those near the movers.
const observersPerMover = 16

func (p *poll) touch(index int32, n need) {
	o := &p.observers[index]
	if o.need == needsNothing {
		p.touched = append(p.touched, index)
	}
	o.need = max(o.need, n)
}

// notify finds the observers whose views the changes touch. It gives up, and takes all to be stale, when that becomes
// more work than a search for each.
func (p *poll) notify() {
	const workPerObserver = 64
	p.notices = p.notices[:0]
	allowed := workPerObserver*len(p.observers) + p.pairs
	affordable := func() bool {
		p.allStale = p.allStale || p.judge.work > allowed
		return !p.allStale
	}
	for i := 0; i < len(p.crossings) && affordable(); i++ {
		p.notifyOfCrossing(&p.crossings[i])
	}
	p.allSeeMoves = p.allStale || observersPerMover*(len(p.moved)+len(p.edited)+len(p.strays)) > len(p.observers)
	switch {
	case p.allSeeMoves:
		for i := 0; i < len(p.observers) && p.measuring; i++ {
			if p.observers[i].measures {
				p.touch(int32(i), needsSearch)
			}
		}
	case p.measuring || !p.Compact:
		for _, list := range [...][]int32{p.moved, p.edited} {
			for i := 0; i < len(list) && affordable(); i++ {
				p.notifyOfMove(&p.knowns[list[i]].at)
			}
		}
		for i := 0; i < len(p.strays) && affordable(); i++ {
			e, _ := p.world.at(p.strays[i])
			p.notifyOfMove(&e.at)
		}
	}
}

// observersIn returns the observers in some cells, until the next call.
func (p *poll) observersIn(area box) []int32 {
	var tried int
	p.judge.blocks, tried = p.homes.touching(p.judge.blocks[:0], &area)
	nearby := p.nearby[:0]
	for _, b := range p.judge.blocks {
		nearby = p.homes.gather(nearby, b, &area)
	}
	p.nearby = nearby
	p.judge.work += tried*blockWork + len(nearby)
	return nearby
}

func (p *poll) around(c Cell) box { return p.world.space.ring(c, int64(p.span)) }

func (p *poll) notifyOfMove(at *Point) {
	cell := p.world.space.CellOf(at)
	for _, index := range p.observersIn(p.around(cell)) {
		switch o := &p.observers[index]; {
		case steps(o.home, cell) > o.span:
		case o.measures:
			p.touch(index, needsSearch)
		default:
			p.touch(index, needsMoves)
		}
	}
}

func (p *poll) notifyOfCrossing(c *crossing) {
	if c.was && c.is && steps(c.from, c.to) == 1 {
		p.notifyIn(p.around(c.from).union(p.around(c.to)), c, true, true)
		return
	}
	if c.was {
		p.notifyIn(p.around(c.from), c, true, false)
	}
	if c.is {
		p.notifyIn(p.around(c.to), c, false, true)
	}
}

// notifyIn gives notices of one or both kinds to the observers in an area. An observer that is not stale has kept its
// cell and its rule, so the cells alone say whether it saw the entity and whether it sees it.
func (p *poll) notifyIn(area box, c *crossing, leaving, entering bool) {
	nearby := p.observersIn(area)
	for _, index := range nearby {
		raw.Prefetch(&p.observers[index])
	}
	for _, index := range nearby {
		o := &p.observers[index]
		saw, sees := c.was && steps(o.home, c.from) <= o.span, c.is && steps(o.home, c.to) <= o.span
		switch {
		case o.measures && (saw || sees):
			p.touch(index, needsSearch)
		case saw == sees || o.need == needsSearch || o.known == c.known:
		case sees && entering:
			p.addNotice(index, notice{entity: c.ref, entered: true})
		case saw && leaving:
			p.addNotice(index, notice{entity: c.known})
			p.judge.work += int(o.count) / 8 // it must be found in the view
		}
	}
}

func (p *poll) addNotice(index int32, n notice) {
	o := &p.observers[index]
	p.touch(index, needsNotices)
	if o.room > 0 {
		raw.Prefetch(&p.views[o.view])
	}
	n.previous, o.notice = o.notice, int32(len(p.notices)+1)
	p.notices = append(p.notices, n)
}

// appendNotices turns an observer's notices into its changes, and takes those that have left out of its view.
func (p *poll) appendNotices(out viewChanges, index int32) viewChanges {
	o, start := &p.observers[index], len(out)
	out = append(out, index, 0, 0)
	for n := o.notice; n != 0; n = p.notices[n-1].previous {
		if p.notices[n-1].entered {
			out = append(out, p.notices[n-1].entity)
			out[start+1]++
		}
	}
	for n := o.notice; n != 0; n = p.notices[n-1].previous {
		if k := p.notices[n-1].entity; !p.notices[n-1].entered {
			view := p.viewOf(o)
			view[slices.Index(view, k)] = view[len(view)-1]
			o.count--
			out = append(out, k)
			out[start+2]++
		}
	}
	return out
}
