package grid

import (
	"slices"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

const (
	// workPerReport is how much a worker does before it checks the poll's limits.
	workPerReport = 1 << 16
	// An observer that is more cells than this from the one before finds little in the cache.
	jumpCells = 24
)

// chunkChanges is the changes that one chunk of observers has seen, as the words of the packed form.
type chunkChanges struct {
	words   []int32
	fixups  []fixup
	growths []growth
}

// A growth is a view that needs more room.
type growth struct{ observer, room int32 }

// A fixup is a word of the reply that a worker could not write, because that needs a new row or a change to state that
// workers share. applyFixups writes it once they have finished. The word stands for a known entity if there is one,
// else for the entity at ref, else for the observer.
type fixup struct {
	word, observer, known int32
	ref                   ref
	joins                 bool // the entity is to join the observer's view
}

// A worker compares views with the world. It changes only its own observers, and counts of viewers.
type worker struct {
	searcher
	poll    *poll
	out     chunkChanges
	viewers []viewer
	entered []ref
	pairs   int
	entries int // the pairs that are new
	jumps   int // observers that are far from the one before
}

// A viewer is where an observer is.
type viewer struct {
	at    Point
	cell  Cell
	ref   ref
	known int32
}

func (w *worker) begin(p *poll) {
	w.poll, w.world, w.lookup, w.jumps = p, p.world, p.lookup, 0
	w.held = resized(w.held, len(p.knowns))
	if len(p.observers) >= manyObservers {
		w.sortedBlocks = &p.sortedBlocks
	}
}

func (w *worker) end() {
	w.poll, w.world, w.lookup, w.sortedBlocks, w.blocks, w.out = nil, nil, nil, nil, nil, chunkChanges{}
}

func (w *worker) compareChunk(chunk int) {
	p := w.poll
	observers := chunkOf(p.observers, chunk, observerChunk)
	last := &p.frame.chunkChanges[chunk]
	w.out = chunkChanges{last.words[:0], last.fixups[:0], last.growths[:0]}
	w.locate(observers)
	for i := range observers {
		if w.work+workPerPair*w.pairs > workPerReport || i == 0 {
			w.report()
			if p.exceeded() {
				break
			}
		}
		w.compare(&observers[i], int32(chunk*observerChunk+i), &w.viewers[i])
	}
	w.report()
	p.frame.chunkChanges[chunk] = w.out
}

func (w *worker) report() {
	w.poll.pairs.Add(int64(w.pairs))
	w.poll.work.Add(int64(w.work))
	w.poll.chargeBudget(w.entries)
	w.pairs, w.entries, w.work = 0, 0, 0
}

// prefetch asks for what comparing these observers will read, so that compare need not wait for each in turn.
func (w *worker) prefetch(observers []observer) {
	for i := range observers {
		o := &observers[i]
		raw.PrefetchAll(&w.poll.knowns[o.known])
		if o.count > 0 {
			raw.PrefetchRange(&w.poll.views[o.view], 0, 4*int(o.count))
		}
	}
}

// locate finds where observers are. Most are in someone's view, so it looks first in knowns, which unlike the grid's
// entities lies in about the order of the observers.
func (w *worker) locate(observers []observer) {
	w.viewers = resized(w.viewers, len(observers))
	w.prefetch(observers)
	for i := range observers {
		o, v := &observers[i], &w.viewers[i]
		if s := &w.poll.knowns[o.known]; s.location == o.location && s.serial != 0 && s.phase <= w.poll.trusted {
			v.at, v.ref, v.known = s.at, w.world.phases[s.phase].base+s.slot, o.known
			continue
		}
		e, r := w.poll.findObserver(w.world, o, w.poll.trusted)
		v.ref, v.known = r, 0
		if e != nil {
			v.at, v.known = e.at, w.lookup[r]
		}
		o.known = v.known
	}
	space, previous := w.world.space, &w.viewers[0]
	far := jumpCells * space.Size
	for i := range w.viewers {
		v := &w.viewers[i]
		v.cell = space.CellOf(&v.at)
		w.jumps += oneIf(squaredDistance(&previous.at, &v.at) > far*far)
		previous = v
	}
}

// look lists in refs what an observer may see: every entity in its view, and perhaps itself and some that the world
// does not show.
func (w *worker) look(o *observer, v *viewer) {
	w.centre, w.self, w.rule = v.at, v.ref, &w.poll.rules[o.rule]
	switch {
	case v.ref == noRef:
		w.refs = w.refs[:0]
	case !w.rule.ByRadius && w.rule.Count == 0:
		w.inRing(v.cell)
		w.work += len(w.refs)
	default:
		o.reach = float32(w.search(float64(o.reach)))
		w.refs = w.refs[:0]
		for _, h := range w.hits {
			w.refs = append(w.refs, h.ref)
		}
	}
}

// compare brings an observer's view up to date and writes its changes. It leaves held all false, as it found it.
func (w *worker) compare(o *observer, index int32, v *viewer) {
	held := w.held
	for _, s := range w.poll.viewOf(o) {
		held[s] = true
	}
	w.look(o, v)
	start := len(w.out.words)
	words := slices.Grow(w.out.words, changeHeader+len(w.refs)+1)
	// Passing the observer off as held keeps a branch that cannot be predicted out of partition.
	held[v.known] = v.known != 0
	kept, moved := w.partition(words[start+changeHeader:cap(words)], v.ref)
	held[v.known] = false
	w.pairs += kept + len(w.entered)
	w.entries += len(w.entered)
	entered, left := len(w.entered), int(o.count)-kept
	if entered+moved+left == 0 {
		w.out.words = words
		return
	}
	words = words[:start+changeHeader+entered+moved]
	w.out.words = words
	header, rows := words[start:start+changeHeader], words[start+changeHeader:]
	header[1], header[2], header[3] = int32(entered), int32(moved), int32(left)
	w.writeRow(fixup{word: int32(start), observer: index, known: v.known, ref: v.ref})
	if left > 0 {
		w.leave(o, index)
	}
	if entered > 0 {
		// Entered come first, so as many of the moved go to the end.
		rows = w.out.words[start+changeHeader:][:len(rows)]
		copy(rows[max(entered, moved):], rows[:min(entered, moved)])
		w.enter(o, index, start+changeHeader)
	}
}

// partition divides refs into those that were in the last view, which it unmarks in held, and those that have entered.
// It writes the rows of the former that have moved.
func (w *worker) partition(rows []int32, self ref) (kept, moved int) {
	held, lookup, rowOf := w.held, w.lookup, w.poll.frame.rowOf
	w.entered = w.entered[:0]
	for _, r := range w.refs {
		s := lookup[r]
		if !held[s] {
			if r != self && (s != 0 || w.world.shows(r, &w.name)) {
				w.entered = append(w.entered, r)
			}
			continue
		}
		other, row := oneIf(r != self), rowOf[s]
		held[s], rows[moved] = false, row
		kept += other
		moved += other & oneIf(row != noRow)
	}
	return kept, moved
}

// leave takes out of a view what is still marked as held.
func (w *worker) leave(o *observer, index int32) {
	view := w.poll.viewOf(o)
	o.count = 0
	for _, s := range view {
		if !w.held[s] {
			view[o.count] = s
			o.count++
			continue
		}
		w.held[s] = false
		atomic.AddInt32(&w.poll.knowns[s].viewers, -1)
		w.out.words = append(w.out.words, noRow)
		w.writeRow(fixup{word: int32(len(w.out.words) - 1), observer: index, known: s})
	}
}

func (w *worker) enter(o *observer, index int32, firstWord int) {
	need := o.count + int32(len(w.entered))
	if need > o.room {
		w.out.growths = append(w.out.growths, growth{index, need + need/4 + stride})
	}
	for i, r := range w.entered {
		s := w.lookup[r]
		joinsNow := s != 0 && need <= o.room
		if joinsNow {
			w.poll.views[o.view+int(o.count)] = s
			o.count++
			atomic.AddInt32(&w.poll.knowns[s].viewers, 1)
		}
		w.writeRow(fixup{word: int32(firstWord + i), observer: index, known: s, ref: r, joins: !joinsNow})
	}
}

// writeRow sets a word to the row of its entity, or leaves a fixup for it.
func (w *worker) writeRow(g fixup) {
	row := w.poll.frame.rowOf[g.known]
	w.out.words[g.word] = row
	if row == noRow || g.joins {
		w.out.fixups = append(w.out.fixups, g)
	}
}
