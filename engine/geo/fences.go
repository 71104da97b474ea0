package geo

import (
	"iter"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// dwellsPerTick bounds the dwell events of one Tick, and expiriesPerTick the fences that it ends.
	dwellsPerTick   = 256
	expiriesPerTick = 64
	// retryDelay is the milliseconds between attempts to write the events that wait for their stream.
	retryDelay = 1000
)

type instant = members.Instant

type fenceState struct {
	fence.Set
	// dryRun is nil except during one. It then notes the members that it has seen, and whether more than once.
	dryRun map[string]bool
}

// Links implements engine.Linked.
func (ix *Index) Links() []string {
	if ix.fences == nil {
		return nil
	}
	return ix.fences.Streams()
}

// storedFence returns a fence, expired or not, or nil.
func (ix *Index) storedFence(name []byte) *fence.Fence {
	if ix.fences == nil {
		return nil
	}
	return ix.fences.Get(raw.String(name))
}

// Fence returns a fence, or nil.
func (ix *Index) Fence(name []byte, clock members.Clock) *fence.Fence {
	if f := ix.storedFence(name); f != nil && !f.Expired(clock) {
		return f
	}
	return nil
}

// Undelivered counts the events that a fence has lost, and those that wait for its stream.
func (ix *Index) Undelivered(f *fence.Fence) (dropped int64, waiting int) {
	if f.HasStream {
		waiting = len(ix.fences.Waiting(f.Stream))
	}
	return ix.fences.Dropped(f), waiting
}

// Fences yields the fences in order of name.
func (ix *Index) Fences(clock members.Clock) iter.Seq[*fence.Fence] {
	return func(yield func(*fence.Fence) bool) {
		if ix.fences != nil {
			ix.fences.All()(func(f *fence.Fence) bool { return f.Expired(clock) || yield(f) })
		}
	}
}

// FindFences returns the rows of a query, which are valid until the search is released.
func (ix *Index) FindFences(s *fence.Search, q *fence.Query, clock members.Clock) []fence.Row {
	if ix.fences == nil {
		return nil
	}
	return s.Run(&ix.fences.Set, q, clock)
}

// Inside returns the query, by name, for the members inside an active fence. If the fence has a margin, the key must be held
// exclusively until the query ends.
func (ix *Index) Inside(f *fence.Fence) Query {
	shape := f.Shape()
	q := Query{Shape: shape.Indexed(), Filter: &f.Filter, Order: ByName}
	var buf members.NameBuffer
	switch {
	case f.Margin != 0:
		q.Shape, q.Keep = *f.Area().Watched(), func(m quadtree.Entry) bool { return ix.standing(f, m, &buf).Inside }
	case f.Follows:
		q.Keep = func(m quadtree.Entry) bool { return !f.IsAnchor(ix.store.Name(m.Handle, &buf)) }
	}
	return q
}

func (ix *Index) standing(f *fence.Fence, m quadtree.Entry, buf *members.NameBuffer) fence.Standing {
	return ix.fences.Standing(f, ix.store.Name(m.Handle, buf), m.Point, ix.store.Fields(m.Handle))
}

// placeFence gives a new fence that follows a member its area.
func (ix *Index) placeFence(f *fence.Fence) {
	if !f.Follows {
		return
	}
	var area *fence.Area
	if h, pos := ix.store.Peek(f.Anchor); h != 0 {
		area = f.AreaAround(sphere.Unpack(pos), ix.store.Deadline(h))
	}
	f.Place(area)
}

func (ix *Index) fenceSet() *fenceState {
	if ix.fences == nil {
		ix.fences = new(fenceState)
	}
	return ix.fences
}

func (ix *Index) putFence(f *fence.Fence) {
	ix.fenceSet().Put(f)
	if f.Deadline != 0 {
		ix.Alarm().Advance(f.Deadline + 1)
	}
}

func (ix *Index) releaseEmptyFences() {
	if ix.fences.Empty() {
		ix.fences = nil
	}
}

func (ix *Index) startDwell(timer fence.DwellTimer) {
	ix.fences.StartDwell(timer)
	ix.Alarm().Advance(timer.Due)
}

// tickFences does a bounded share of what is due. The key and its streams are held exclusively.
func (ix *Index) tickFences(fx *engine.Effects) {
	w := eventWriter{ix: ix, fx: fx, tx: fx.Tx()}
	for _, key := range ix.fences.OwedStreams() {
		w.open([]byte(key))
	}
	ix.releaseEmptyFences()
	if ix.fences != nil {
		w.fireDwells()
	}
	for i := 0; i < expiriesPerTick && ix.fences != nil; i++ {
		f := ix.fences.FirstToExpire()
		if f == nil || !f.Expired(w.tx) {
			break
		}
		_ = ix.editFences(fx, []fenceChange{{old: f, byTime: true}}) // the streams are held, and cannot refuse
	}
	ix.coverFenceAlarm(w.tx.Now())
}

// coverFenceAlarm brings the alarm forward to the next time at which the fences need a tick.
func (ix *Index) coverFenceAlarm(now int64) {
	if ix.fences == nil {
		return
	}
	if timer, found := ix.fences.FirstDwell(); found {
		ix.Alarm().Advance(timer.Due)
	}
	if f := ix.fences.FirstToExpire(); f != nil {
		ix.Alarm().Advance(f.Deadline + 1)
	}
	if len(ix.fences.OwedStreams()) > 0 {
		ix.Alarm().Advance(now + retryDelay)
	}
}

func (w *eventWriter) fireDwells() {
	for range dwellsPerTick {
		timer, found := w.ix.fences.FirstDwell()
		if !found || timer.Due > w.tx.Now() {
			return
		}
		name, store := []byte(timer.Member), &w.ix.store
		f := w.ix.fences.Get(timer.Fence)
		if h, pos := store.Peek(name); f != nil && f.HasStream && h != 0 {
			at := sphere.Unpack(pos)
			w.finishDwell(f, &sighting{name, at, store.Fields(h), at, store.Deadline(h)})
		}
		w.stopDwell(timer.Visit) // one that has no fence or member must not stay first for ever
	}
}
