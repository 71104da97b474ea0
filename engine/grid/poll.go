package grid

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

// A poll has five stages, and the work of each follows what has changed:
//
//  1. refresh.go follows the grids' stamps to the entities that have changed. Most have only moved inside a cell.
//  2. notify.go finds the observers near each crossing. One that sees a ring and has stayed in its cell gets a notice
//     that the entity has entered or left, without a search. Any other is stale.
//  3. compare.go applies the notices to the views, and searches the world for the stale observers.
//  4. commit does what is left of that on one goroutine.
//  5. changes.go or compact.go writes the reply.
//
// Stages 2, 3 and 5 use all cores. A large group waits mostly for memory. So the stages take observers in the order in
// which they and their views lie, and prefetch.
//
// A poll that cannot use the stamps checks every known entity, and takes every observer to be stale.

// ErrTooManyPairs says that the views of a group are larger than its poll allows.
var ErrTooManyPairs = errors.New("the views of the group are too large")

// ErrOverBudget says that the Budget of a group refused what its poll needs.
var ErrOverBudget = errors.New("the views of the group need too much memory")

// workPerPair bounds a poll's search by its limit on pairs.
const workPerPair = 16

// MaxFields is the most that a Request may have.
const MaxFields = 64

// A Request is what a poll is asked for. One whose filter or fields differ from the last must Restart.
type Request struct {
	Restart  bool
	Compact  bool // the compact form, not the packed
	MaxPairs int
	Filter   *members.Filter // may be nil
	// FilterReadsKeys says that an entity may pass or fail without any change to its grid.
	FilterReadsKeys bool
	Fields          [][]byte
}

// A frame is the reply to a poll, and memory for the next.
type frame struct {
	parts      [][]byte // of the reply
	hasChanges bool

	introduced, moved, edited []int32 // known entities that are new, are elsewhere, and have other values
	suspects                  []ref   // slots in which more has happened than a move inside a cell
	strays                    []ref   // unknown entities that have moved inside a cell
	rechecks                  []int32 // the known entities of suspects
	crossings                 []crossing
	notices                   []notice
	touched, noticed, stale   []int32 // observers
	needs                     []need  // by observer; all are zero between polls
	lastNotices               []int32 // the same; counted from 1
	viewChanges               []viewChanges
	workers                   []*worker
	values                    []byte
	rowOf                     []int32     // by known entity; all are noRow between polls
	movedRows                 uint32      // the entities that have moved or been edited have the first so many rows
	rowless                   [][]rowless // by part
	rowed                     []int32     // by row: the known entity
}

// viewChanges has for each of some observers its index, its own entity, how many entities entered and left its view,
// and those entities.
// Entities are indexes of knowns, but see tryExtend.
type viewChanges []int32

// A viewChange is one observer's part of viewChanges.
type viewChange struct {
	index, own    int32
	entered, left []int32
}

const viewChangeHeader = 4

// A poll is the state of one Poll.
type poll struct {
	*Group
	*Request
	*frame
	world        *World
	judge        searcher // tests and looks up outside the workers
	allStale     bool
	allSeeMoves  bool // any observer may have a moved or edited entity in view, not only the touched
	sortedBlocks sortedBlocks
	rehoused     pendingMoves // of observers

	compared, work      atomic.Int64 // the workers' pairs and work
	noticeWork          atomic.Int64
	budgetMu            sync.Mutex
	sizeBefore, entries int64
	refused             atomic.Bool
}

// Poll finds what has changed in every view, for AppendChanges. With Restart, or if it cannot go on from the last
// poll, it starts from empty views and reports full. It fails if the views hold more than MaxPairs entities in all,
// or take far longer to find than so many would, or more memory than the Budget allows. It renumbers the world.
func (g *Group) Poll(w *World, request *Request) (full bool, err error) {
	dim := cmp.Or(w.space.Dim, g.dim, 2)
	full = request.Restart || !g.consistent || dim != g.dim || request.Compact != g.compact
	g.dim, g.compact = dim, request.Compact
	if full {
		g.clearViews()
	} else if !request.FilterReadsKeys && g.idle(w) {
		g.frame.parts, g.frame.hasChanges = resized(g.frame.parts, 1), false
		g.frame.parts[0] = request.AppendNoChanges(g.frame.parts[0][:0], dim)
		return false, nil
	}
	g.consistent = false
	p := &poll{Group: g, Request: request, frame: &g.frame, world: w, sizeBefore: g.Size()}
	p.judge.world, p.judge.filter = w, request.Filter
	p.refresh()
	p.notify()
	p.updateViews()
	if !p.exceeded() {
		p.commit()
	}
	if p.exceeded() || g.pairs > request.MaxPairs {
		g.clearViews()
		if p.refused.Load() {
			return full, ErrOverBudget
		}
		return full, ErrTooManyPairs
	}
	p.reply()
	g.noteVersions(w)
	g.metHidden, g.consistent, g.current = p.judge.metHidden, true, true
	if full || g.wasteful() {
		g.pack()
	}
	return full, nil
}

func (p *poll) exceeded() bool {
	limit := int64(p.MaxPairs)
	return p.compared.Load() > limit || p.work.Load()/workPerPair > limit || p.refused.Load()
}

// all yields each observer's change.
func (words viewChanges) all(yield func(viewChange) bool) {
	for len(words) > 0 {
		left := viewChangeHeader + int(words[2])
		end := left + int(words[3])
		if !yield(viewChange{words[0], words[1], words[viewChangeHeader:left], words[left:end]}) {
			return
		}
		words = words[end:]
	}
}

// commit does, on one goroutine, what the workers could not: it counts viewers, makes entities known, and gives views
// more room.
func (p *poll) commit() {
	for _, words := range p.viewChanges {
		for change := range words.all {
			if change.index < 0 {
				for i, r := range change.entered {
					change.entered[i] = p.knownAt(r)
				}
				p.extendView(&p.observers[^change.index], change.entered)
				words[0] = ^change.index
			}
			for _, k := range change.entered {
				p.tallies[k].viewers++
			}
			for _, k := range change.left {
				p.loseViewer(k)
			}
			p.pairs += len(change.entered) - len(change.left)
			words = words[viewChangeHeader+len(change.entered)+len(change.left):]
		}
	}
}

// reply writes the changes, and leaves the group ready for the next poll.
func (p *poll) reply() {
	if p.Compact {
		p.writeCompact()
	} else {
		p.writePacked()
		p.forgetUnwanted()
	}
	p.freeGoneIDs()
	for _, index := range p.touched {
		p.needs[index], p.lastNotices[index] = needsNothing, 0
	}
}

// HasNews reports whether the last poll found a change.
func (g *Group) HasNews() bool { return g.frame.hasChanges }

// Dim is the number of dimensions in the last poll.
func (g *Group) Dim() int { return g.dim }

// ChangesLen is the number of bytes that AppendChanges appends.
func (g *Group) ChangesLen() (size int) {
	for _, part := range g.frame.parts {
		size += len(part)
	}
	return size
}

// AppendChanges appends what the last poll found, in the form that it was asked for.
func (g *Group) AppendChanges(b []byte) []byte {
	for _, part := range g.frame.parts {
		b = append(b, part...)
	}
	return b
}

// AppendNoChanges appends the reply of a poll that has found nothing.
func (r *Request) AppendNoChanges(b []byte, dim int) []byte {
	if r.Compact {
		return append(r.appendCompactHeader(b, dim), make([]byte, 4*compactSections)...)
	}
	return append(r.appendPackedHeader(b, dim), 2)
}

func (r *Request) appendFieldNames(b []byte) []byte {
	b = append(b, byte(len(r.Fields)))
	for _, field := range r.Fields {
		b = appendText(b, field)
	}
	return b
}
