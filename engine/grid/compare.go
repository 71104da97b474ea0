package grid

import (
	"slices"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	// Workers take observers in chunks of this size.
	observerChunk = 256
	// prefetchChunk is how many observers or entities are asked for together.
	prefetchChunk = 64
	// With fewer stale observers than this, ordering them or the dense blocks around them costs more than it saves.
	manyObservers = 64
	// workPerReport is how much a worker does before it checks the poll's limits.
	workPerReport = 1 << 16
)

// updateViews fills viewChanges, from notices and from searches. Meanwhile it writes the part of the reply that gives
// the moves.
func (p *poll) updateViews() {
	p.listStale()
	p.noticed = p.noticed[:0]
	for _, index := range p.touched {
		if p.needs[index] == needsNotices {
			p.noticed = append(p.noticed, index)
		}
	}
	p.chargeBudget(len(p.notices))
	staleChunks := chunksOf(len(p.stale), observerChunk)
	p.viewChanges = resized(p.viewChanges, staleChunks+chunksOf(len(p.noticed), observerChunk))
	p.runWorkers(1+len(p.viewChanges), func(w *worker, task int) {
		switch chunk := task - 1; {
		case task == 0 && p.Compact:
			p.writeMoved()
		case task == 0:
			p.writeMovedRows()
		case chunk < staleChunks:
			p.viewChanges[chunk] = w.compareAll(p.viewChanges[chunk][:0], chunkOf(p.stale, chunk, observerChunk))
		default:
			p.viewChanges[chunk] = w.deliverAll(p.viewChanges[chunk][:0], chunkOf(p.noticed, chunk-staleChunks, observerChunk))
		}
	})
}

func (w *worker) deliverAll(out viewChanges, noticed []int32) viewChanges {
	for some := range slices.Chunk(noticed, prefetchChunk) {
		w.prefetchViews(some)
		for _, index := range some {
			start := len(out)
			out = w.poll.appendNotices(out, index)
			w.tryExtend(out[start:])
		}
	}
	return out
}

// tryExtend adds to a view those that have entered in one change. If one of them is not yet known, or the view lacks
// room, it leaves that to commit, and marks the change by complementing its index.
func (w *worker) tryExtend(change viewChanges) {
	o, entered := &w.poll.observers[change[0]], change[viewChangeHeader:][:change[2]]
	if o.count+change[2] > o.room || slices.ContainsFunc(entered, func(r ref) bool { return w.lookup[r] == 0 }) {
		change[0] = ^change[0]
		return
	}
	for i, r := range entered {
		entered[i] = w.lookup[r]
		w.poll.views[o.view+int(o.count)+i] = entered[i]
	}
	o.count += change[2]
}

// listStale lists the observers that need a search. If they are many it goes by cell, so that those in one cell share
// a ring, and a worker finds in its cache most of what it reads.
func (p *poll) listStale() {
	for i := 0; p.allStale && i < len(p.observers); i++ {
		p.touch(int32(i), needsSearch)
	}
	p.sortTouched()
	p.stale = p.stale[:0]
	for _, index := range p.touched {
		if p.needs[index] == needsSearch {
			p.stale = append(p.stale, index)
		}
	}
	if len(p.stale) < max(len(p.observers)/4, manyObservers) {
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
			if p.allStale || p.needs[index] == needsSearch {
				p.stale = append(p.stale, index)
			}
		}
	}
}

func (w *worker) compareAll(out viewChanges, stale []int32) viewChanges {
	p := w.poll
	w.held, w.ringOf = resized(w.held, len(p.knowns)), nil
	if len(p.stale) >= manyObservers {
		w.sortedBlocks = &p.sortedBlocks
	}
	w.prefetchViews(stale)
	for i := 0; i < len(stale) && p.measuring; i++ {
		w.batch.Add(raw.Address(&p.knowns[p.observers[stale[i]].known]))
	}
	w.batch.Flush()
	for i, index := range stale {
		if w.work+workPerPair*w.pairs > workPerReport || i == 0 {
			w.report()
			if p.exceeded() {
				break
			}
		}
		if i%prefetchChunk == 0 && !p.allStale {
			w.prefetchRings(chunkOf(stale, i/prefetchChunk, prefetchChunk))
		}
		out = w.compare(out, index)
	}
	w.report()
	return out
}

func (w *worker) report() {
	w.poll.compared.Add(int64(w.pairs))
	w.poll.work.Add(int64(w.work))
	w.poll.chargeBudget(w.entries)
	w.pairs, w.entries, w.work = 0, 0, 0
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

// compare appends an observer's changes, if it has any, and applies them to its view. It leaves held
// all false, as it found it.
func (w *worker) compare(out viewChanges, index int32) viewChanges {
	o, held, lookup := &w.poll.observers[index], w.held, w.lookup
	view, start := w.poll.viewOf(o), len(out)
	for _, k := range view {
		held[k] = true
	}
	w.look(o)
	out = append(out, index, o.known, 0, 0)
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
	out[start+2], out[start+3] = int32(entered), int32(left)
	o.count = 0
	for _, k := range view {
		if held[k] {
			held[k], out = false, append(out, k)
		} else {
			view[o.count] = k
			o.count++
		}
	}
	w.tryExtend(out[start:])
	return out
}
