package raftnode

import (
	"context"
	"errors"
	"time"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

const (
	// The source pauses a move's slots once one catch-up takes less than closeEnough, or after maxCatchUps of them.
	closeEnough = 20 * time.Millisecond
	maxCatchUps = 20
)

// slotLoop copies the slots that are moving to this primary, and deletes the keys of slots that it does not own. One
// goroutine does both, so that it never deletes keys that are being copied.
func (n *Node) slotLoop() {
	for n.stopping.Err() == nil {
		view, changed := n.watchView()
		if view.Primary && view.Move != nil && view.Move.To == view.Own.ID {
			n.importSlots(view)
			continue
		}
		select {
		case <-changed:
			continue
		case <-n.stopping.Done():
			return
		case <-time.After(view.Lease): // so that no replica still serves reads of what is about to go
		}
		n.Keyspace.DeleteWhere(func(key string) bool { return !view.Owns(topology.Slot(key)) },
			func() bool { return view.Primary && n.view.Load().Layout == view.Layout && n.stopping.Err() == nil })
		select {
		case <-changed:
		case <-n.stopping.Done():
		}
	}
}

func (n *Node) whileMoving(move *topology.Move) (context.Context, context.CancelFunc) {
	return n.whileView(n.stopping, func(v *topology.View) bool { return v.Move != nil && v.Move.ID == move.ID })
}

// importSlots runs the target's side of a move, and returns when the move is no longer in the layout. Only the layout
// says how it ended: a request to finish it may succeed although its answer is lost.
func (n *Node) importSlots(view *topology.View) {
	ctx, cancel := n.whileMoving(view.Move)
	defer cancel()
	err := n.copySlots(ctx, view)
	if err == nil {
		_, err = n.ask(control.Request{Op: control.EndMove, Move: *view.Move, Complete: true})
	}
	if err == nil {
		n.Logger.Info("took over slots", "slots", view.Move.Slots.String())
		<-ctx.Done()
		return
	}
	n.Logger.Warn("calling off a move of slots", "slots", view.Move.Slots.String(), "error", err)
	n.cancelMove(ctx, view.Move)
}

// cancelMove asks the leader to cancel a move, again and again until the move is no longer in the layout.
func (n *Node) cancelMove(whileMoving context.Context, move *topology.Move) {
	for more := true; more; more = sleep(whileMoving, n.tick()) {
		if _, err := n.ask(control.Request{Op: control.EndMove, Move: *move}); err != nil {
			n.warn("cannot call off a move of slots", err)
		}
	}
}

// copySlots returns once the source has paused the slots' commands, and all of their data is on this node's disk and
// its in-sync replicas.
func (n *Node) copySlots(ctx context.Context, view *topology.View) error {
	move := view.Move
	moving := func() bool { v := n.view.Load(); return v.Primary && v.Move != nil && v.Move.ID == move.ID }
	if !n.Keyspace.DeleteWhere(move.Slots.Mask().Holds, moving) { // what an earlier move left
		return errors.New("the node is no longer a primary")
	}
	feed, err := n.openFeed(ctx, *view.Node(view.Shard(move.From).Primary), n.Keyspace)
	if err != nil {
		return err
	}
	for round, took := 0, time.Hour; round < 2 || took > closeEnough && round < maxCatchUps; round++ {
		began := time.Now()
		if err := errors.Join(feed.catchUp(feedRequest{Move: move.ID}), n.makeDurable(ctx, view)); err != nil {
			return err
		}
		took = time.Since(began)
	}
	n.hold(move) // clients that the source redirects may arrive before the new layout does
	if err := feed.catchUp(feedRequest{Hold: true}); err != nil {
		return err
	}
	return n.makeDurable(ctx, view)
}

// makeDurable waits for the disk and the in-sync replicas, so that moved data is no less safe than it was on the
// source.
func (n *Node) makeDurable(ctx context.Context, view *topology.View) error {
	offset := n.Host.Offset()
	if err := errors.Join(n.Host.AwaitLog(ctx), n.Host.SyncLog()); err != nil {
		return err
	}
	if !n.awaitConfirmed(view.Tenure(), offset, ctx.Done()) {
		return errors.New("the in-sync replicas have not confirmed the copy")
	}
	return nil
}

// hold pauses the commands on a move's slots until the move ends. It cancels a move that has not ended within the node
// time-out, so that they cannot wait for ever.
func (n *Node) hold(move *topology.Move) {
	n.changeView(func(old *topology.View) *topology.View {
		view := *old
		if view.Move != nil && view.Move.ID == move.ID {
			view.Held = move.Slots.Mask()
		}
		return &view
	})
	ctx, cancel := n.whileMoving(move)
	go func() {
		defer cancel()
		if sleep(ctx, n.timeout) {
			n.cancelMove(ctx, move)
		}
	}()
}
