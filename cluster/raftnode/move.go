package raftnode

import (
	"context"
	"errors"
	"time"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

const (
	// A move's slots are held once the copy catches up within closeEnough, or has tried maxCatchUps times.
	closeEnough = 20 * time.Millisecond
	maxCatchUps = 20
)

// tendSlots takes in the slots that move to this primary, and drops the keys of those that it has not. One goroutine
// does both, so neither undoes the other.
func (m *Member) tendSlots() {
	for m.stopping.Err() == nil {
		view, changed := m.watchView()
		if view.Primary && view.Move != nil && view.Move.To == view.Own.ID {
			m.takeSlots(view)
			continue
		}
		select {
		case <-changed:
			continue
		case <-m.stopping.Done():
			return
		case <-time.After(view.Lease): // so that no replica still serves reads of what is about to go
		}
		m.Keyspace.DeleteWhere(func(key string) bool { return !view.Owns(topology.Slot(key)) },
			func() bool { return view.Primary && m.view.Load().Layout == view.Layout && m.stopping.Err() == nil })
		select {
		case <-changed:
		case <-m.stopping.Done():
		}
	}
}

func (m *Member) whileMoving(move *topology.Move) (context.Context, context.CancelFunc) {
	return m.while(m.stopping, func(v *topology.View) bool { return v.Move != nil && v.Move.ID == move.ID })
}

// takeSlots returns when the move has left the layout. Only the layout says how it ended: a request to finish it may
// succeed although its answer is lost.
func (m *Member) takeSlots(view *topology.View) {
	ctx, cancel := m.whileMoving(view.Move)
	defer cancel()
	err := m.copySlots(ctx, view)
	if err == nil {
		_, err = m.ask(control.Request{Op: control.EndMove, Move: *view.Move, Complete: true})
	}
	if err == nil {
		m.Logger.Info("took over slots", "slots", view.Move.Slots.String())
		<-ctx.Done()
		return
	}
	m.Logger.Warn("calling off a move of slots", "slots", view.Move.Slots.String(), "error", err)
	m.callOff(ctx, view.Move)
}

// callOff asks until the move has left the layout.
func (m *Member) callOff(whileMoving context.Context, move *topology.Move) {
	for more := true; more; more = pause(whileMoving, m.tick()) {
		if _, err := m.ask(control.Request{Op: control.EndMove, Move: *move}); err != nil {
			m.warn("cannot call off a move of slots", err)
		}
	}
}

// copySlots returns once the source holds the slots, and this shard has all of their data as safely as it can.
func (m *Member) copySlots(ctx context.Context, view *topology.View) error {
	move := view.Move
	moving := func() bool { v := m.view.Load(); return v.Primary && v.Move != nil && v.Move.ID == move.ID }
	if !m.Keyspace.DeleteWhere(move.Slots.Mask().Holds, moving) { // what an earlier move left
		return errors.New("the node is no longer a primary")
	}
	feed, err := m.openFeed(ctx, *view.Node(view.Shard(move.From).Primary), m.Keyspace)
	if err != nil {
		return err
	}
	for round, took := 0, time.Hour; round < 2 || took > closeEnough && round < maxCatchUps; round++ {
		began := time.Now()
		if err := errors.Join(feed.catchUp(feedAsk{Move: move.ID}), m.secure(ctx, view)); err != nil {
			return err
		}
		took = time.Since(began)
	}
	m.hold(move) // clients that the source redirects may arrive before the new layout does
	if err := feed.catchUp(feedAsk{Hold: true}); err != nil {
		return err
	}
	return m.secure(ctx, view)
}

// secure waits for the disk and the in-sync replicas, so that a move weakens no write.
func (m *Member) secure(ctx context.Context, view *topology.View) error {
	offset := m.Host.Offset()
	if err := errors.Join(m.Host.AwaitLog(ctx), m.Host.SyncLog()); err != nil {
		return err
	}
	if !m.awaitConfirmed(view.Tenure(), offset, ctx.Done()) {
		return errors.New("the in-sync replicas have not confirmed the copy")
	}
	return nil
}

// hold makes the commands of a move's slots wait until the move has left the layout, and sees to it that it does.
func (m *Member) hold(move *topology.Move) {
	m.changeView(func(old *topology.View) *topology.View {
		view := *old
		if view.Move != nil && view.Move.ID == move.ID {
			view.Held = move.Slots.Mask()
		}
		return &view
	})
	ctx, cancel := m.whileMoving(move)
	go func() {
		defer cancel()
		if pause(ctx, m.timeout) {
			m.callOff(ctx, move)
		}
	}()
}
