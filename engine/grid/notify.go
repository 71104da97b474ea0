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
	needsNoMore // viewChanges has it
)

// A notice tells an observer that an entity has entered or left its view, or only that it has some other need.
type notice struct {
	observer int32
	entity   int32 // the ref of one that entered, or the known entity that left
	previous int32 // the observer's notice before this, counted from 1
	need     need
	entered  bool
}

const (
	// observersPerMover is the ratio below which it is cheaper to visit every observer than to find those near the movers.
	observersPerMover = 16
	// workPerObserver is about what a search for one observer takes, besides its pairs.
	workPerObserver = 64
	crossingChunk   = 128
)

func (p *poll) touch(index int32, n need) {
	if p.needs[index] == needsNothing {
		p.touched = append(p.touched, index)
	}
	p.needs[index] = max(p.needs[index], n)
}

// notify finds the observers whose views the changes touch. It gives up, and takes all to be stale, when that becomes
// more work than a search for each.
func (p *poll) notify() {
	p.notices = p.notices[:0]
	p.allSeeMoves = p.allStale || observersPerMover*(len(p.moved)+len(p.edited)+len(p.strays)) > len(p.observers)
	if p.allStale {
		return
	}
	chunks := chunksOf(len(p.crossings), crossingChunk)
	used := p.runWorkers(chunks+oneIf(!p.allSeeMoves && (p.measuring || !p.Compact)), func(w *worker, chunk int) {
		if chunk == chunks {
			w.notifyOfMoves()
			return
		}
		crossings := chunkOf(p.crossings, chunk, crossingChunk)
		w.cells = w.cells[:0]
		for i := range crossings {
			area := w.around(crossings[i].to)
			w.cells = append(w.cells, area.low, area.high)
		}
		p.homes.prefetch(w.cells)
		for i := 0; i < len(crossings) && w.mayNotify(); i++ {
			w.notifyOfCrossing(&crossings[i])
		}
	})
	p.allStale = p.notifyingCostsMore()
	for _, w := range used {
		for i := 0; i < len(w.notices) && !p.allStale; i++ {
			p.post(w.notices[i])
		}
		w.notices, w.work = w.notices[:0], 0
	}
	for i := 0; i < len(p.observers) && p.allSeeMoves && p.measuring; i++ {
		if p.observers[i].measures {
			p.touch(int32(i), needsSearch)
		}
	}
}

func (p *poll) notifyingCostsMore() bool {
	return p.noticeWork.Load() > int64(workPerObserver*len(p.observers)+p.pairs)
}

func (w *worker) mayNotify() bool {
	const workPerCheck = 1024
	if w.work > workPerCheck {
		w.poll.noticeWork.Add(int64(w.work))
		w.work = 0
		w.gaveUp = w.poll.notifyingCostsMore()
	}
	return !w.gaveUp
}

func (p *poll) post(n notice) {
	p.touch(n.observer, n.need)
	if n.need == needsNotices {
		n.previous, p.lastNotices[n.observer] = p.lastNotices[n.observer], int32(len(p.notices)+1)
		p.notices = append(p.notices, n)
	}
}

// observersIn returns the observers in some cells, until the next call.
func (w *worker) observersIn(area box) []int32 {
	var tried int
	homes, nearby := &w.poll.homes, w.refs[:0]
	w.blocks, tried = homes.touching(w.blocks[:0], &area)
	for _, b := range w.blocks {
		nearby = homes.gather(nearby, b, &area)
	}
	w.refs, w.work = nearby, w.work+tried*blockWork+len(nearby)
	return nearby
}

// fetchObserversIn is like observersIn, for a caller that will read each.
func (w *worker) fetchObserversIn(area box) []int32 {
	nearby := w.observersIn(area)
	for _, index := range nearby {
		w.batch.Add(raw.Address(&w.poll.observers[index]))
	}
	w.batch.Flush()
	return nearby
}

func (w *worker) around(c Cell) box { return w.world.space.ring(c, int64(w.poll.span)) }

func (w *worker) notifyOfMoves() {
	p := w.poll
	for _, list := range [...][]int32{p.moved, p.edited} {
		for i := 0; i < len(list) && w.mayNotify(); i++ {
			w.notifyOfMove(&p.knowns[list[i]].at)
		}
	}
	for i := 0; i < len(p.strays) && w.mayNotify(); i++ {
		e, _ := p.world.at(p.strays[i])
		w.notifyOfMove(&e.at)
	}
}

func (w *worker) notifyOfMove(at *Point) {
	cell := w.world.space.CellOf(at)
	for _, index := range w.fetchObserversIn(w.around(cell)) {
		switch o := &w.poll.observers[index]; {
		case steps(o.home, cell) > o.span:
		case o.measures:
			w.notices = append(w.notices, notice{observer: index, need: needsSearch})
		default:
			w.notices = append(w.notices, notice{observer: index, need: needsMoves})
		}
	}
}

func (w *worker) notifyOfCrossing(c *crossing) {
	if c.was && c.is && steps(c.from, c.to) == 1 {
		if w.poll.uniform && oneIf(c.from.X != c.to.X)+oneIf(c.from.Y != c.to.Y)+oneIf(c.from.Z != c.to.Z) == 1 {
			w.notifyOfStep(c)
			return
		}
		w.notifyIn(w.around(c.from).union(w.around(c.to)), c, true, true)
		return
	}
	if c.was {
		w.notifyIn(w.around(c.from), c, true, false)
	}
	if c.is {
		w.notifyIn(w.around(c.to), c, false, true)
	}
}

// notifyOfStep serves the usual crossing: one step along one axis, among observers whose rings are all alike. It concerns
// only the two edges where the rings around its cells differ, and no observer there needs to be read. The entity's own
// observer may be told too, but that one has changed its cell, so it is stale and ignores its notices.
func (w *worker) notifyOfStep(c *crossing) {
	from, to := w.around(c.from), w.around(c.to)
	if edge, exists := from.beyond(to); exists {
		leavers := w.observersIn(edge)
		for _, index := range leavers {
			w.notices = append(w.notices, notice{observer: index, need: needsNotices, entity: c.known})
		}
		w.work += len(leavers) * (w.poll.pairs / len(w.poll.observers)) / 8 // it must be found in each view
	}
	if edge, exists := to.beyond(from); exists {
		for _, index := range w.observersIn(edge) {
			w.notices = append(w.notices, notice{observer: index, need: needsNotices, entity: c.ref, entered: true})
		}
	}
}

// notifyIn gives notices of one or both kinds to the observers in an area. An observer that is not stale has kept its
// cell and its rule, so the cells alone say whether it saw the entity and whether it sees it.
func (w *worker) notifyIn(area box, c *crossing, leaving, entering bool) {
	observers := w.poll.observers
	for _, index := range w.fetchObserversIn(area) {
		o := &observers[index]
		saw, sees := c.was && steps(o.home, c.from) <= o.span, c.is && steps(o.home, c.to) <= o.span
		switch {
		case o.measures && (saw || sees):
			w.notices = append(w.notices, notice{observer: index, need: needsSearch})
		case saw == sees || o.known == c.known:
		case sees && entering:
			w.notices = append(w.notices, notice{observer: index, need: needsNotices, entity: c.ref, entered: true})
		case saw && leaving:
			w.notices = append(w.notices, notice{observer: index, need: needsNotices, entity: c.known})
			w.work += int(o.count) / 8 // it must be found in the view
		}
	}
}

// sortTouched puts the touched observers in order.
func (p *poll) sortTouched() {
	if len(p.touched) < len(p.needs)/64 {
		slices.Sort(p.touched)
		return
	}
	touched, count := append(p.touched, 0), 0
	for index, n := range p.needs {
		touched[count] = int32(index)
		count += oneIf(n != needsNothing)
	}
	p.touched = touched[:count]
}

// appendNotices turns an observer's notices into its changes, and takes those that have left out of its view.
func (p *poll) appendNotices(out viewChanges, index int32) viewChanges {
	o, start := &p.observers[index], len(out)
	out = append(out, index, o.known, 0, 0)
	for n := p.lastNotices[index]; n != 0; n = p.notices[n-1].previous {
		if p.notices[n-1].entered {
			out = append(out, p.notices[n-1].entity)
			out[start+2]++
		}
	}
	for n := p.lastNotices[index]; n != 0; n = p.notices[n-1].previous {
		if k := p.notices[n-1].entity; !p.notices[n-1].entered {
			view := p.viewOf(o)
			view[slices.Index(view, k)] = view[len(view)-1]
			o.count--
			out = append(out, k)
			out[start+3]++
		}
	}
	return out
}
