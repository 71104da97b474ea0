package geo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/stream"
)

// A reaction is all that the fences do about a change to a member.
type reaction struct {
	events      []event
	relocations []relocation
	// before and after are the changed member as its own events describe it.
	before, after sighting
	writer        eventWriter
}

// reactions spares a move that fires events their garbage.
var reactions = sync.Pool{New: func() any { return new(reaction) }}

// release empties a reaction and returns it to the pool.
func (r *reaction) release() {
	const maxKept = 64
	if len(r.events)+len(r.relocations) > 0 {
		events := r.events
		clear(events)
		*r = reaction{}
		if cap(events) <= maxKept {
			r.events = events[:0]
		}
	}
	reactions.Put(r)
}

// planReaction changes nothing. It fails if an event's stream is not locked or cannot be written. Without fx there are no
// events, since the log has them already, but fences still follow their members.
func (ix *Index) planReaction(r *reaction, fx *engine.Effects, p *passage) error {
	r.relocations = ix.relocations(p)
	if fx == nil {
		return nil
	}
	r.events = ix.appendEvents(r.events, p)
	if len(r.relocations) > 0 && fx.Shared() {
		// The streams are asked for now as well, which saves starting again twice.
		for _, moved := range r.relocations {
			if moved.fence.HasStream {
				_ = fx.Tx().Need(moved.fence.Stream, engine.Exclusive)
			}
		}
		_ = ix.checkStreams(fx, r.events)
		return fx.NeedExclusive()
	}
	for _, moved := range r.relocations {
		if moved.fence.HasStream {
			r.events = ix.appendRelocation(r.events, moved, p.ed)
		}
	}
	if ix.fences.dryRun != nil {
		return cmp.Or(ix.checkStreams(fx, r.events), ix.checkLaterChanges(fx, p, r.relocations))
	}
	return ix.checkStreams(fx, r.events)
}

// react writes the events and moves the fences.
func (ix *Index) react(fx *engine.Effects, p *passage, r *reaction) {
	if len(r.events) > 0 {
		r.describe(p)
		slices.SortFunc(r.events, event.compare)
		w := &r.writer
		w.ix, w.fx, w.tx = ix, fx, fx.Tx()
		for i := range r.events {
			e := &r.events[i]
			w.hasTS = p.ed.timed && !e.byTime
			if w.hasTS {
				w.ts = p.next.TS
			}
			w.fire(e)
		}
	}
	for _, moved := range r.relocations {
		ix.fences.Move(moved.fence, moved.to)
	}
}

// DryRun keeps a command with several changes atomic. A fence could refuse a later change, or need more locks for it,
// after earlier ones were made. So the command first passes its changes here as write, which is run without changing
// anything. If that returns no error, neither will the real run. A key that is held shared takes only one change, and
// needs no dry run.
func (ix *Index) DryRun(fx *engine.Effects, write func() error) error {
	if len(ix.Links()) == 0 || fx.Shared() {
		return nil
	}
	ix.fences.dryRun = map[string]bool{}
	defer func() { ix.fences.dryRun = nil }()
	return write()
}

// checkLaterChanges covers the events that a dry run cannot see, because an earlier change of the command causes them: those
// of a fence that has moved, and the crossings of a member that moves twice.
func (ix *Index) checkLaterChanges(fx *engine.Effects, p *passage, relocations []relocation) error {
	var possible []event
	for _, r := range relocations {
		if r.fence.HasStream {
			possible = append(possible, event{fence: r.fence, kind: enter})
		}
	}
	if ix.fences.HasCrossable() {
		checked, repeated := ix.fences.dryRun[string(p.ed.name)]
		ix.fences.dryRun[string(p.ed.name)] = repeated
		if repeated && !checked {
			for f := range ix.fences.All() {
				if f.Crossings {
					possible = append(possible, event{fence: f, kind: cross})
				}
			}
		}
	}
	return ix.checkStreams(fx, possible)
}

// checkStreams makes sure that the events can be written, before anything changes. It asks for all the locks that are
// missing at once.
func (ix *Index) checkStreams(fx *engine.Effects, events []event) (err error) {
	tx := fx.Tx()
	for i := range events {
		if e := &events[i]; e.kind != silent {
			err = cmp.Or(err, tx.NeedOrTake(e.fence.Stream))
		}
	}
	var cleared []byte
	for i := 0; i < len(events) && err == nil; i++ {
		e := &events[i]
		if e.kind == silent || cleared != nil && slices.Equal(cleared, e.fence.Stream) {
			continue
		}
		err = CheckStream(tx, e.fence)
		if err == nil {
			cleared = e.fence.Stream
		}
		_, unwritable := errors.AsType[unwritableStream](err)
		if unwritable && e.byTime || err == nil && len(ix.fences.Waiting(e.fence.Stream)) > 0 {
			err = fx.NeedExclusive() // to change the events that wait
		}
	}
	return err
}

type unwritableStream struct {
	fence *fence.Fence
	cause string
}

func (e unwritableStream) Error() string {
	return fmt.Sprintf("fence %.64q cannot write its events: the key %.64q %s", e.fence.Name, e.fence.Stream, e.cause)
}

// CheckStream checks that a fence's events, if it has any, could be written now, and returns the reason if not.
func CheckStream(tx *engine.Tx, f *fence.Fence) error {
	if !f.HasStream {
		return nil
	}
	if err := tx.Need(f.Stream, engine.Exclusive); err != nil {
		return err
	}
	s, _, err := engine.Write[*stream.Stream](tx, f.Stream)
	switch {
	case errors.Is(err, engine.ErrWrongType), errors.Is(err, engine.ErrRelock): // only a geo key needs more locks
		return unwritableStream{f, "is not a stream"}
	case s != nil && s.Marks().LastID == stream.MaxID():
		return unwritableStream{f, "has used the last possible ID"}
	}
	return err
}
