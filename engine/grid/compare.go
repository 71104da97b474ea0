package grid

import (
	"runtime"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	// Workers take stale observers in chunks of this size.
	observerChunk = 256
	// With fewer stale observers than this, sorting the dense blocks around them costs more than it saves.
	manyObservers = 64
	// workPerReport is how much a worker does before it checks the poll's limits.
	workPerReport = 1 << 16
)

// A worker compares views with the world. It changes only its own observers.
type worker struct {
	searcher
	poll *poll
	// refs holds the ring of this observer, if it is not nil, which the next may share.
	ringOf  *observer
	pairs   int
	entries int // the pairs that are new
}

// compareStale fills viewChanges, from notices and from searches.
func (p *poll) compareStale() {
	p.listStale()
	chunks := chunksOf(len(p.stale), observerChunk)
	p.viewChanges = resized(p.viewChanges, 1+chunks)
	noticed := p.viewChanges[0][:0]
	for _, index := range p.touched {
		if p.observers[index].need == needsNotices {
			noticed = p.appendNotices(noticed, index)
		}
	}
	p.viewChanges[0] = noticed
	p.chargeBudget(len(p.notices))

	count := min(chunks, runtime.GOMAXPROCS(0))
	if p.FilterReadsKeys {
		count = min(count, 1) // the keys were opened for one goroutine
	}
	for len(p.workers) < count {
		p.workers = append(p.workers, new(worker))
	}
	for _, w := range p.workers[:count] {
		w.begin(p)
	}
	inParallel(count, chunks, func(worker, chunk int) { p.workers[worker].compareChunk(chunk) })
	for _, w := range p.workers[:count] {
		p.judge.metHidden = p.judge.metHidden || w.metHidden
		w.end()
	}
}

// listStale lists the observers that need a search. If they are many it goes by cell, so that those in one cell share
// a ring, and a worker finds in its cache most of what it reads.
func (p *poll) listStale() {
	for i := 0; p.allStale && i < len(p.observers); i++ {
		p.touch(int32(i), needsSearch)
	}
	p.stale = p.stale[:0]
	for _, index := range p.touched {
		if p.observers[index].need == needsSearch {
			p.stale = append(p.stale, index)
		}
	}
	if len(p.stale) < len(p.observers)/4 {
		return
	}
	homeless := p.stale[:0]
	for _, index := range p.stale {
		if !p.observers[index].housed {
			homeless = append(homeless, index)
		}
	}
	p.stale = homeless
	for b := range p.homes.all {
		for _, index := range b.slots {
			if p.allStale || p.observers[index].need == needsSearch {
				p.stale = append(p.stale, index)
			}
		}
	}
}

func (w *worker) begin(p *poll) {
	w.poll, w.world, w.filter, w.lookup, w.knowns, w.metHidden = p, p.world, p.Filter, p.lookup, p.knowns, false
	w.held = resized(w.held, len(p.knowns))
	if len(p.stale) >= manyObservers {
		w.sortedBlocks = &p.sortedBlocks
	}
}

func (w *worker) end() {
	w.poll, w.world, w.filter, w.lookup, w.knowns, w.sortedBlocks = nil, nil, nil, nil, nil, nil
	w.blocks, w.ringOf, w.rule = nil, nil, nil
}

func (w *worker) compareChunk(chunk int) {
	p := w.poll
	stale, out := chunkOf(p.stale, chunk, observerChunk), p.viewChanges[1+chunk][:0]
	w.prefetch(stale)
	for i, index := range stale {
		if w.work+workPerPair*w.pairs > workPerReport || i == 0 {
			w.report()
			if p.exceeded() {
				break
			}
		}
		out = w.compare(out, index)
	}
	w.report()
	p.viewChanges[1+chunk] = out
}

func (w *worker) report() {
	w.poll.compared.Add(int64(w.pairs))
	w.poll.work.Add(int64(w.work))
	w.poll.chargeBudget(w.entries)
	w.pairs, w.entries, w.work = 0, 0, 0
}

// prefetch asks for what comparing these observers will read, so that compare need not wait for each in turn.
func (w *worker) prefetch(stale []int32) {
	for _, index := range stale {
		raw.Prefetch(&w.poll.observers[index])
	}
	for _, index := range stale {
		o := &w.poll.observers[index]
		if o.measures {
			raw.Prefetch(&w.knowns[o.known])
		}
		if o.count > 0 {
			raw.PrefetchRange(&w.poll.views[o.view], 0, 4*min(int(o.count), 64))
		}
	}
}

// look lists in refs what an observer may see: every entity in its view, and perhaps itself and some that are not
// admitted.
func (w *worker) look(o *observer) {
	w.rule = &w.poll.rules[o.rule]
	switch {
	case !o.housed:
		w.refs, w.ringOf = w.refs[:0], nil
	case o.measures:
		own := &w.knowns[o.known]
		w.centre, w.self = own.at, w.poll.refOf(own)
		o.reach = float32(w.search(float64(o.reach)))
		w.refs, w.ringOf = w.refs[:0], nil
		for _, h := range w.hits {
			w.refs = append(w.refs, h.ref)
		}
	case w.ringOf == nil || w.ringOf.home != o.home || w.ringOf.span != o.span:
		w.inRing(o.home)
		w.ringOf = o
	}
	w.work += len(w.refs)
}

// compare appends an observer's changes, if it has any, and takes those that have left out of its view. It leaves held
// all false, as it found it.
func (w *worker) compare(out viewChanges, index int32) viewChanges {
	o, held, lookup := &w.poll.observers[index], w.held, w.lookup
	view, start := w.poll.viewOf(o), len(out)
	for _, k := range view {
		held[k] = true
	}
	w.look(o)
	out = append(out, index, 0, 0)
	kept := 0
	for _, r := range w.refs {
		switch k := lookup[r]; {
		case held[k] && (w.filter == nil || w.knowns[k].passes):
			held[k] = false
			kept++
		case k != o.known && w.admits(r, k):
			out = append(out, r)
		}
	}
	entered, left := len(out)-start-viewChangeHeader, len(view)-kept
	w.pairs, w.entries = w.pairs+kept+entered, w.entries+entered
	if entered+left == 0 {
		return out[:start]
	}
	out[start+1], out[start+2] = int32(entered), int32(left)
	o.count = 0
	for _, k := range view {
		if held[k] {
			held[k], out = false, append(out, k)
		} else {
			view[o.count] = k
			o.count++
		}
	}
	return out
}
