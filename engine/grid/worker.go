package grid

import (
	"runtime"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A worker is one goroutine's share of a stage of a poll. It changes only the observers of its own tasks.
type worker struct {
	searcher
	poll  *poll
	batch raw.Batch
	cells []Cell // to prefetch

	notices []notice
	gaveUp  bool // notifying

	// refs holds the ring of this observer, if it is not nil, which the next may share.
	ringOf  *observer
	pairs   int
	entries int // the pairs that are new
}

// runWorkers deals tasks to workers, on all cores if the poll is large, and returns the workers that it used.
func (p *poll) runWorkers(tasks int, do func(w *worker, task int)) []*worker {
	const fewTasks = 3
	count := min(tasks, runtime.GOMAXPROCS(0))
	if tasks <= fewTasks || p.FilterReadsKeys { // such keys were opened for one goroutine
		count = 1
	}
	for len(p.workers) < count {
		p.workers = append(p.workers, new(worker))
	}
	used := p.workers[:count]
	for _, w := range used {
		w.poll, w.world, w.filter, w.lookup, w.knowns = p, p.world, p.Filter, p.lookup, p.knowns
		w.metHidden, w.gaveUp = false, false
	}
	inParallel(count, tasks, func(worker, task int) { do(used[worker], task) })
	for _, w := range used {
		p.judge.metHidden = p.judge.metHidden || w.metHidden
		w.poll, w.world, w.filter, w.lookup, w.knowns, w.sortedBlocks = nil, nil, nil, nil, nil, nil
		w.ringOf, w.rule = nil, nil
		clear(w.blocks[:cap(w.blocks)])
	}
	return used
}

// prefetchViews asks for some observers, and then for their views.
func (w *worker) prefetchViews(indexes []int32) {
	const usualView = 16
	observers, views := w.poll.observers, w.poll.views
	for _, index := range indexes {
		w.batch.Add(raw.Address(&observers[index]))
	}
	w.batch.Flush()
	for _, index := range indexes {
		if o := &observers[index]; o.room > 0 {
			w.batch.Add(raw.Address(&views[o.view]))
			w.batch.Add(raw.Address(&views[o.view+int(min(o.room-1, o.count, usualView))]))
		}
	}
	w.batch.Flush()
}

// prefetchRings asks for the corners of some observers' rings, in every phase.
func (w *worker) prefetchRings(indexes []int32) {
	w.cells = w.cells[:0]
	for _, index := range indexes {
		area := w.world.space.ring(w.poll.observers[index].home, 1)
		w.cells = append(w.cells, area.low, area.high)
	}
	for _, p := range w.world.phases {
		p.blocks.prefetch(w.cells)
	}
}
