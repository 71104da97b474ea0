package grid

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// ErrTooManyPairs says that the views of a group are larger than its poll allows.
var ErrTooManyPairs = errors.New("the views of the group are too large")

// ErrOverBudget says that the Budget of a group refused what its poll needs.
var ErrOverBudget = errors.New("the views of the group need too much memory")

const (
	// Workers take sightings and observers in shares of these sizes.
	sightingShare = 1024
	observerShare = 256
	// workPerPair bounds a poll's search by its limit on pairs.
	workPerPair = 16
	// Fewer observers than this share too little for sorting them, or the crowds around them, to pay.
	manyObservers = 64
	noRow         = -1
)

// A frame is the changes that a poll found, in pieces, and memory for the next poll.
type frame struct {
	rowOf     []int32 // by sighting
	rows      int32
	tables    [][]byte // rows, one table for each share of sightings
	extra     []byte   // the rows that follow those
	news      []news   // one for each share of observers
	workers   []*worker
	hasNews   bool
	scattered bool // observers are due to be sorted
}

// A poll is the state that the workers of one Poll share.
type poll struct {
	*Group
	world       *World
	trusted     int32
	lookup      []int32 // each ref's sighting, or 0
	crowds      crowds
	maxPairs    int64
	pairs, work atomic.Int64

	paying              sync.Mutex
	sizeBefore, entries int64
	refused             atomic.Bool
}

// Poll finds what has changed in every view, for AppendChanges. With restart, or if it cannot go on from the last
// poll, it starts from empty views and reports full. It fails if the views hold more than maxPairs entities in all,
// or take far longer to find than so many would, or more memory than the Budget allows.
func (g *Group) Poll(w *World, restart bool, maxPairs int) (full bool, err error) {
	dim := cmp.Or(w.space.Dim, g.dim, 2)
	full = restart || !g.sound || dim != g.dim
	if full {
		g.forget()
	} else if g.idle(w) {
		g.frame.hasNews = false
		return false, nil
	}
	p := &poll{Group: g, world: w, trusted: g.trustedPhase(w), maxPairs: int64(maxPairs), sizeBefore: g.Size()}
	g.sound, g.dim = false, dim
	lookup := w.borrowLookup()
	p.lookup = *lookup
	if len(w.phases) > 0 && len(g.observers) >= manyObservers && (full || g.frame.scattered) {
		g.sortObservers(w, p.trusted)
	}
	p.refreshSightings()
	p.compareViews()
	if p.exceeded() {
		g.forget()
		if p.refused.Load() {
			return full, ErrOverBudget
		}
		return full, ErrTooManyPairs
	}
	p.settle()
	p.returnLookup(lookup)
	g.stamps = resized(g.stamps, len(w.phases))
	for i, phase := range w.phases {
		g.stamps[i] = stamp{phase.id, phase.version, phase.serial}
	}
	g.now, g.pairs, g.sound, g.current = w.now, int(p.pairs.Load()), true, true
	if full || g.wasteful() {
		g.pack()
	}
	return full, nil
}

func (p *poll) exceeded() bool {
	return p.pairs.Load() > p.maxPairs || p.work.Load()/workPerPair > p.maxPairs || p.refused.Load()
}

// borrowLookup returns a zero for each ref. Groups share these arrays, so a small group in a large world stays small.
func (w *World) borrowLookup() *[]int32 {
	lookup := new([]int32)
	if len(w.phases) > 0 {
		if used, ok := w.phases[0].lookups.Get().(*[]int32); ok && cap(*used) <= 2*int(w.slots)+stride {
			lookup = used
		}
	}
	*lookup = resized(*lookup, int(w.slots))
	return lookup
}

func (p *poll) returnLookup(lookup *[]int32) {
	if len(p.world.phases) == 0 {
		return
	}
	if len(p.sightings) > len(p.lookup)/32 {
		clear(p.lookup)
	} else {
		for i := range p.sightings {
			if s := &p.sightings[i]; s.serial != 0 {
				p.lookup[p.world.phases[s.phase].base+s.slot] = 0
			}
		}
	}
	p.world.phases[0].lookups.Put(lookup)
}

// refreshSightings finds the entity of every sighting, and gives a row to each one that has moved.
func (p *poll) refreshSightings() {
	f, shares := &p.frame, sharesOf(len(p.sightings), sightingShare)
	f.rowOf, f.tables, f.extra, f.rows = resized(f.rowOf, len(p.sightings)), resized(f.tables, shares), f.extra[:0], 0
	moved, unseen := make([]int32, shares), make([][]int32, shares)
	inParallel(shares, func(_, share int) { moved[share], unseen[share] = p.refreshShare(share) })
	for share := range shares {
		rows := shareOf(f.rowOf, share, sightingShare)
		for i, row := range rows {
			rows[i] += f.rows &^ (row >> 31) // noRow stays
		}
		f.rows, p.vacant = f.rows+moved[share], append(p.vacant, unseen[share]...)
	}
}

// refreshShare numbers its rows from 0, and vacates the sightings that are in no view.
func (p *poll) refreshShare(share int) (moved int32, unseen []int32) {
	first, table := int32(share*sightingShare), p.frame.tables[share][:0]
	sightings, rows := shareOf(p.sightings, share, sightingShare), shareOf(p.frame.rowOf, share, sightingShare)
	p.prefetchEntities(sightings)
	for i := range sightings {
		s := &sightings[i]
		rows[i] = noRow
		if s.viewers <= 0 {
			if s.viewers == 0 {
				*s, unseen = sighting{viewers: -1}, append(unseen, first+int32(i))
			}
			continue
		}
		e, r, lost := p.world.follow(&s.track, p.trusted)
		if lost {
			e, r = p.world.retrack(&s.track, p.nameOf(s))
		}
		if e == nil {
			continue
		}
		p.lookup[r] = first + int32(i)
		if e.at != s.at {
			s.at, rows[i], table = e.at, moved, AppendRow(table, p.nameOf(s), &e.at, p.dim)
			moved++
		}
	}
	p.frame.tables[share] = table
	return moved, unseen
}

// prefetchEntities is worker.prefetch for sightings.
func (p *poll) prefetchEntities(sightings []sighting) {
	for i := range sightings {
		if s := &sightings[i]; s.serial != 0 && s.phase <= p.trusted {
			if entities := p.world.phases[s.phase].entities; int(s.slot) < len(entities) {
				raw.PrefetchAll(&entities[s.slot])
			}
		}
	}
}

func (p *poll) compareViews() {
	f, shares := &p.frame, sharesOf(len(p.observers), observerShare)
	f.news = resized(f.news, shares)
	for len(f.workers) < min(shares, runtime.GOMAXPROCS(0)) {
		f.workers = append(f.workers, new(worker))
	}
	for _, w := range f.workers {
		w.begin(p)
	}
	inParallelOn(len(f.workers), shares, func(worker, share int) { f.workers[worker].compareShare(share) })
	jumps := 0
	for _, w := range f.workers {
		jumps += w.jumps
		w.end()
	}
	if p.tidy < 0 {
		p.tidy = jumps
	}
	f.scattered = jumps > p.tidy+len(p.observers)/2
}

// settle does what workers left, because it needs a new sighting, a new row or more room for a view.
func (p *poll) settle() {
	p.frame.hasNews = false
	for share := range p.frame.news {
		n := &p.frame.news[share]
		p.frame.hasNews = p.frame.hasNews || len(n.words) > 0
		for _, g := range n.growths {
			o, from := &p.observers[g.observer], len(p.views)
			p.views = resized(p.views, from+int(g.room))
			copy(p.views[from:], p.viewOf(o))
			o.view, o.room = from, g.room
		}
		for _, g := range n.gaps {
			n.words[g.word] = p.fill(g)
		}
		n.gaps = n.gaps[:0]
		if cap(n.gaps) > 4*observerShare { // only a full poll has so many
			n.gaps = nil
		}
	}
}

// fill returns the row for a gap.
func (p *poll) fill(g gap) int32 {
	var buf members.NameBuffer
	o, number := &p.observers[g.observer], g.sighting
	if number == 0 && g.ref == noRef {
		return p.addRow(p.places.Name(o.name, &buf), new(Point))
	} else if number == 0 {
		number = p.sight(g.ref, &buf)
	}
	s := &p.sightings[number]
	if g.joins {
		p.views[o.view+int(o.count)] = number
		o.count++
		s.viewers++
	}
	if p.frame.rowOf[number] == noRow {
		p.frame.rowOf[number] = p.addRow(p.nameOf(s), &s.at)
	}
	return p.frame.rowOf[number]
}

func (p *poll) addRow(name []byte, at *Point) int32 {
	p.frame.extra = AppendRow(p.frame.extra, name, at, p.dim)
	p.frame.rows++
	return p.frame.rows - 1
}

// sight returns the sighting of an entity, which it makes if there is none.
func (p *poll) sight(r ref, buf *members.NameBuffer) int32 {
	if p.lookup[r] != 0 {
		return p.lookup[r]
	}
	if n := len(p.vacant); n > 0 {
		p.lookup[r], p.vacant = p.vacant[n-1], p.vacant[:n-1]
	} else {
		p.lookup[r] = int32(len(p.sightings))
		p.sightings, p.frame.rowOf = append(p.sightings, sighting{}), append(p.frame.rowOf, noRow)
	}
	s := &p.sightings[p.lookup[r]]
	s.at, s.name, s.viewers = p.world.track(&s.track, r).at, len(p.names), 0
	p.names = appendName(p.names, p.world.name(r, buf))
	return p.lookup[r]
}

// HasNews reports whether the last poll found a change in some view.
func (g *Group) HasNews() bool { return g.frame.hasNews }

// wordWidth is the bytes that hold any index or count of rows.
func (f *frame) wordWidth() int { return 2 + 2*oneIf(f.rows > math.MaxUint16) }

// ChangesLen is the number of bytes that AppendChanges appends.
func (g *Group) ChangesLen() int {
	f, size := &g.frame, headerBytes+1
	if !f.hasNews {
		return size
	}
	for _, table := range f.tables {
		size += len(table)
	}
	for i := range f.news {
		size += len(f.news[i].words) * f.wordWidth()
	}
	return size + len(f.extra)
}

// AppendNoChanges appends packed changes without rows or observers.
func AppendNoChanges(b []byte, dim int) []byte { return append(AppendHeader(b, dim, 0), 2) }

// Dim is the number of dimensions in the last poll.
func (g *Group) Dim() int { return g.dim }

// AppendChanges appends what the last poll found, in the packed form.
func (g *Group) AppendChanges(b []byte) []byte {
	f := &g.frame
	if !f.hasNews {
		return AppendNoChanges(b, g.dim)
	}
	b = AppendHeader(slices.Grow(b, g.ChangesLen()), g.dim, int(f.rows))
	for _, table := range f.tables {
		b = append(b, table...)
	}
	width := f.wordWidth()
	b = append(append(b, f.extra...), byte(width))
	for i := range f.news {
		from, words := len(b), f.news[i].words
		b = b[:from+len(words)*width]
		writeWords(b[from:], words, width)
	}
	return b
}

func sharesOf(count, size int) int { return (count + size - 1) / size }

func shareOf[T any](all []T, share, size int) []T {
	return all[share*size : min((share+1)*size, len(all))]
}

func inParallel(shares int, do func(worker, share int)) {
	inParallelOn(runtime.GOMAXPROCS(0), shares, do)
}

// inParallelOn deals shares to workers, of which the caller is one. A panic in any is raised in the caller, once all
// have stopped.
func inParallelOn(workers, shares int, do func(worker, share int)) {
	var next atomic.Int64
	var fault atomic.Pointer[any]
	work := func(worker int) {
		for share := int(next.Add(1)) - 1; share < shares; share = int(next.Add(1)) - 1 {
			do(worker, share)
		}
	}
	var helpers sync.WaitGroup
	for worker := 1; worker < min(workers, shares); worker++ {
		helpers.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					fault.Store(&cause)
				}
			}()
			work(worker)
		})
	}
	defer func() {
		helpers.Wait()
		if fault.Load() != nil {
			panic(*fault.Load())
		}
	}()
	work(0)
}
