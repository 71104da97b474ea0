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

// news is the changes of a share of the observers, as the words of the packed form.
type news struct {
	words   []int32
	gaps    []gap
	growths []growth
}

// A growth is a view that needs more room.
type growth struct{ observer, room int32 }

// A gap is a word that is left to settle. It stands for a sighting, else for an entity, else for the observer.
type gap struct {
	word, observer, sighting int32
	ref                      ref
	joins                    bool // the entity is to join the observer's view
}

// A worker compares views with the world. It changes only its own observers, and counts of viewers.
type worker struct {
	seeker
	poll    *poll
	out     news
	viewers []viewer
	entered []ref
	pairs   int
	entries int // the pairs that are new
	jumps   int // observers that are far from the one before
}

// A viewer is where an observer is.
type viewer struct {
	at       Point
	cell     Cell
	ref      ref
	sighting int32
}

func (w *worker) begin(p *poll) {
	w.poll, w.world, w.lookup, w.jumps = p, p.world, p.lookup, 0
	w.held = resized(w.held, len(p.sightings))
	if len(p.observers) >= manyObservers {
		w.crowds = &p.crowds
	}
}

func (w *worker) end() {
	w.poll, w.world, w.lookup, w.crowds, w.blocks, w.out = nil, nil, nil, nil, nil, news{}
}

func (w *worker) compareShare(share int) {
	p := w.poll
	observers := shareOf(p.observers, share, observerShare)
	last := &p.frame.news[share]
	w.out = news{last.words[:0], last.gaps[:0], last.growths[:0]}
	w.locate(observers)
	for i := range observers {
		if w.work+workPerPair*w.pairs > workPerReport || i == 0 {
			w.report()
			if p.exceeded() {
				break
			}
		}
		w.compare(&observers[i], int32(share*observerShare+i), &w.viewers[i])
	}
	w.report()
	p.frame.news[share] = w.out
}

func (w *worker) report() {
	w.poll.pairs.Add(int64(w.pairs))
	w.poll.work.Add(int64(w.work))
	w.poll.pay(w.entries)
	w.pairs, w.entries, w.work = 0, 0, 0
}

// prefetch asks for what comparing these observers will read, so that compare need not wait for each in turn.
func (w *worker) prefetch(observers []observer) {
	for i := range observers {
		o := &observers[i]
		raw.PrefetchAll(&w.poll.sightings[o.sighting])
		if o.count > 0 {
			raw.PrefetchRange(&w.poll.views[o.view], 0, 4*int(o.count))
		}
	}
}

// locate finds observers. Most are in someone's view, and their sightings, unlike their entities, lie in their order.
func (w *worker) locate(observers []observer) {
	w.viewers = resized(w.viewers, len(observers))
	w.prefetch(observers)
	for i := range observers {
		o, v := &observers[i], &w.viewers[i]
		if s := &w.poll.sightings[o.sighting]; s.track == o.track && s.serial != 0 && s.phase <= w.poll.trusted {
			v.at, v.ref, v.sighting = s.at, w.world.phases[s.phase].base+s.slot, o.sighting
			continue
		}
		e, r := w.poll.findObserver(w.world, o, w.poll.trusted)
		v.ref, v.sighting = r, 0
		if e != nil {
			v.at, v.sighting = e.at, w.lookup[r]
		}
		o.sighting = v.sighting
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
		o.reach = float32(w.seek(float64(o.reach)))
		w.refs = w.refs[:0]
		for _, h := range w.hits {
			w.refs = append(w.refs, h.ref)
		}
	}
}

// compare brings an observer's view up to date and writes its news. It leaves held all false, as it found it.
func (w *worker) compare(o *observer, index int32, v *viewer) {
	held := w.held
	for _, s := range w.poll.viewOf(o) {
		held[s] = true
	}
	w.look(o, v)
	start := len(w.out.words)
	words := slices.Grow(w.out.words, changeHeader+len(w.refs)+1)
	// Passing the observer off as held keeps a branch that cannot be predicted out of sift.
	held[v.sighting] = v.sighting != 0
	kept, moved := w.sift(words[start+changeHeader:cap(words)], v.ref)
	held[v.sighting] = false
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
	w.spell(gap{word: int32(start), observer: index, sighting: v.sighting, ref: v.ref})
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

// sift sorts refs into those that were held, which it unmarks, and entered. It writes the rows of the held ones that
// have moved.
func (w *worker) sift(rows []int32, self ref) (kept, moved int) {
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
		atomic.AddInt32(&w.poll.sightings[s].viewers, -1)
		w.out.words = append(w.out.words, noRow)
		w.spell(gap{word: int32(len(w.out.words) - 1), observer: index, sighting: s})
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
			atomic.AddInt32(&w.poll.sightings[s].viewers, 1)
		}
		w.spell(gap{word: int32(firstWord + i), observer: index, sighting: s, ref: r, joins: !joinsNow})
	}
}

// spell sets a word to its sighting's row, or leaves that for later.
func (w *worker) spell(g gap) {
	row := w.poll.frame.rowOf[g.sighting]
	w.out.words[g.word] = row
	if row == noRow || g.joins {
		w.out.gaps = append(w.out.gaps, g)
	}
}
