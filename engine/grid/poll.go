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
	// Workers take known entities and observers in chunks of these sizes.
	knownChunk    = 1024
	observerChunk = 256
	// workPerPair bounds a poll's search by its limit on pairs.
	workPerPair = 16
	// With fewer observers than this, sorting them or the dense blocks around them costs more than it saves.
	manyObservers = 64
	noRow         = -1
)

// A frame is the changes that a poll found, in pieces, and memory for the next poll.
type frame struct {
	rowOf        []int32 // by known entity
	rows         int32
	tables       [][]byte       // rows, one table for each chunk of known entities
	extra        []byte         // the rows that follow those
	chunkChanges []chunkChanges // one for each chunk of observers
	workers      []*worker
	hasChanges   bool
	scattered    bool // observers are due to be sorted
}

// A poll is the state that the workers of one Poll share.
type poll struct {
	*Group
	world        *World
	trusted      int32
	lookup       []int32 // each ref's known entity, or 0
	sortedBlocks sortedBlocks
	maxPairs     int64
	pairs, work  atomic.Int64

	budgetMu            sync.Mutex
	sizeBefore, entries int64
	refused             atomic.Bool
}

// Poll finds what has changed in every view, for AppendChanges. With restart, or if it cannot go on from the last
// poll, it starts from empty views and reports full. It fails if the views hold more than maxPairs entities in all,
// or take far longer to find than so many would, or more memory than the Budget allows.
func (g *Group) Poll(w *World, restart bool, maxPairs int) (full bool, err error) {
	dim := cmp.Or(w.space.Dim, g.dim, 2)
	full = restart || !g.consistent || dim != g.dim
	if full {
		g.clearViews()
	} else if g.idle(w) {
		g.frame.hasChanges = false
		return false, nil
	}
	p := &poll{Group: g, world: w, trusted: g.trustedPhase(w), maxPairs: int64(maxPairs), sizeBefore: g.Size()}
	g.consistent, g.dim = false, dim
	lookup := w.borrowLookup()
	p.lookup = *lookup
	if len(w.phases) > 0 && len(g.observers) >= manyObservers && (full || g.frame.scattered) {
		g.sortObservers(w, p.trusted)
	}
	p.refreshKnowns()
	p.compareViews()
	if p.exceeded() {
		g.clearViews()
		if p.refused.Load() {
			return full, ErrOverBudget
		}
		return full, ErrTooManyPairs
	}
	p.applyFixups()
	p.returnLookup(lookup)
	g.versions = resized(g.versions, len(w.phases))
	for i, phase := range w.phases {
		g.versions[i] = phaseVersion{phase.id, phase.version, phase.serial}
	}
	g.now, g.pairs, g.consistent, g.current = w.now, int(p.pairs.Load()), true, true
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
	if len(p.knowns) > len(p.lookup)/32 {
		clear(p.lookup)
	} else {
		for i := range p.knowns {
			if s := &p.knowns[i]; s.serial != 0 {
				p.lookup[p.world.phases[s.phase].base+s.slot] = 0
			}
		}
	}
	p.world.phases[0].lookups.Put(lookup)
}

// refreshKnowns looks up every known entity in the world, and gives a row to each one that has moved.
func (p *poll) refreshKnowns() {
	f, chunks := &p.frame, chunksOf(len(p.knowns), knownChunk)
	f.rowOf, f.tables, f.extra, f.rows = resized(f.rowOf, len(p.knowns)), resized(f.tables, chunks), f.extra[:0], 0
	moved, unseen := make([]int32, chunks), make([][]int32, chunks)
	inParallel(chunks, func(_, chunk int) { moved[chunk], unseen[chunk] = p.refreshChunk(chunk) })
	for chunk := range chunks {
		rows := chunkOf(f.rowOf, chunk, knownChunk)
		for i, row := range rows {
			rows[i] += f.rows &^ (row >> 31) // noRow stays
		}
		f.rows, p.vacant = f.rows+moved[chunk], append(p.vacant, unseen[chunk]...)
	}
}

// refreshChunk numbers its rows from 0, and vacates the known entities that are in no view.
func (p *poll) refreshChunk(chunk int) (moved int32, unseen []int32) {
	first, table := int32(chunk*knownChunk), p.frame.tables[chunk][:0]
	knowns, rows := chunkOf(p.knowns, chunk, knownChunk), chunkOf(p.frame.rowOf, chunk, knownChunk)
	p.prefetchEntities(knowns)
	for i := range knowns {
		s := &knowns[i]
		rows[i] = noRow
		if s.viewers <= 0 {
			if s.viewers == 0 {
				*s, unseen = known{viewers: -1}, append(unseen, first+int32(i))
			}
			continue
		}
		e, r, lost := p.world.follow(&s.location, p.trusted)
		if lost {
			e, r = p.world.locateByName(&s.location, p.nameOf(s))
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
	p.frame.tables[chunk] = table
	return moved, unseen
}

// prefetchEntities asks for the entities that refreshChunk is about to read.
func (p *poll) prefetchEntities(knowns []known) {
	for i := range knowns {
		if s := &knowns[i]; s.serial != 0 && s.phase <= p.trusted {
			if entities := p.world.phases[s.phase].entities; int(s.slot) < len(entities) {
				raw.PrefetchAll(&entities[s.slot])
			}
		}
	}
}

func (p *poll) compareViews() {
	f, chunks := &p.frame, chunksOf(len(p.observers), observerChunk)
	f.chunkChanges = resized(f.chunkChanges, chunks)
	for len(f.workers) < min(chunks, runtime.GOMAXPROCS(0)) {
		f.workers = append(f.workers, new(worker))
	}
	for _, w := range f.workers {
		w.begin(p)
	}
	inParallelOn(len(f.workers), chunks, func(worker, chunk int) { f.workers[worker].compareChunk(chunk) })
	jumps := 0
	for _, w := range f.workers {
		jumps += w.jumps
		w.end()
	}
	if p.baselineJumps < 0 {
		p.baselineJumps = jumps
	}
	f.scattered = jumps > p.baselineJumps+len(p.observers)/2
}

// applyFixups does, on one goroutine, what the workers could not: it adds known entities and rows, and gives views more
// room.
func (p *poll) applyFixups() {
	p.frame.hasChanges = false
	for chunk := range p.frame.chunkChanges {
		n := &p.frame.chunkChanges[chunk]
		p.frame.hasChanges = p.frame.hasChanges || len(n.words) > 0
		for _, g := range n.growths {
			o, from := &p.observers[g.observer], len(p.views)
			p.views = resized(p.views, from+int(g.room))
			copy(p.views[from:], p.viewOf(o))
			o.view, o.room = from, g.room
		}
		for _, g := range n.fixups {
			n.words[g.word] = p.fill(g)
		}
		n.fixups = n.fixups[:0]
		if cap(n.fixups) > 4*observerChunk { // only a full poll has so many
			n.fixups = nil
		}
	}
}

// fill returns the row that a fixup stands for, and adds the entity to the observer's view if it is to join it.
func (p *poll) fill(g fixup) int32 {
	var buf members.NameBuffer
	o, number := &p.observers[g.observer], g.known
	if number == 0 && g.ref == noRef {
		return p.addRow(p.byName.Name(o.name, &buf), new(Point))
	} else if number == 0 {
		number = p.knownOf(g.ref, &buf)
	}
	s := &p.knowns[number]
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

// knownOf returns the index of an entity in knowns, where it adds it if need be.
func (p *poll) knownOf(r ref, buf *members.NameBuffer) int32 {
	if p.lookup[r] != 0 {
		return p.lookup[r]
	}
	if n := len(p.vacant); n > 0 {
		p.lookup[r], p.vacant = p.vacant[n-1], p.vacant[:n-1]
	} else {
		p.lookup[r] = int32(len(p.knowns))
		p.knowns, p.frame.rowOf = append(p.knowns, known{}), append(p.frame.rowOf, noRow)
	}
	s := &p.knowns[p.lookup[r]]
	s.at, s.name, s.viewers = p.world.locate(&s.location, r).at, len(p.names), 0
	p.names = appendName(p.names, p.world.name(r, buf))
	return p.lookup[r]
}

// HasNews reports whether the last poll found a change in some view.
func (g *Group) HasNews() bool { return g.frame.hasChanges }

// wordWidth is the bytes that hold any index or count of rows.
func (f *frame) wordWidth() int { return 2 + 2*oneIf(f.rows > math.MaxUint16) }

// ChangesLen is the number of bytes that AppendChanges appends.
func (g *Group) ChangesLen() int {
	f, size := &g.frame, headerBytes+1
	if !f.hasChanges {
		return size
	}
	for _, table := range f.tables {
		size += len(table)
	}
	for i := range f.chunkChanges {
		size += len(f.chunkChanges[i].words) * f.wordWidth()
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
	if !f.hasChanges {
		return AppendNoChanges(b, g.dim)
	}
	b = AppendHeader(slices.Grow(b, g.ChangesLen()), g.dim, int(f.rows))
	for _, table := range f.tables {
		b = append(b, table...)
	}
	width := f.wordWidth()
	b = append(append(b, f.extra...), byte(width))
	for i := range f.chunkChanges {
		from, words := len(b), f.chunkChanges[i].words
		b = b[:from+len(words)*width]
		writeWords(b[from:], words, width)
	}
	return b
}

func chunksOf(count, size int) int { return (count + size - 1) / size }

func chunkOf[T any](all []T, chunk, size int) []T {
	return all[chunk*size : min((chunk+1)*size, len(all))]
}

func inParallel(chunks int, do func(worker, chunk int)) {
	inParallelOn(runtime.GOMAXPROCS(0), chunks, do)
}

// inParallelOn deals chunks to workers, of which the caller is one. A panic in any is raised in the caller, once all
// have stopped.
func inParallelOn(workers, chunks int, do func(worker, chunk int)) {
	var next atomic.Int64
	var fault atomic.Pointer[any]
	work := func(worker int) {
		for chunk := int(next.Add(1)) - 1; chunk < chunks; chunk = int(next.Add(1)) - 1 {
			do(worker, chunk)
		}
	}
	var helpers sync.WaitGroup
	for worker := 1; worker < min(workers, chunks); worker++ {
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
