package raftnode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ninegrid/ninegrid/internal/base/wakeup"
	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

var errLostLeadership = errors.New("the node no longer leads the cluster")

// A term is this node's state during one period as Raft's leader.
//
// It answers heartbeats in batches, called rounds. A round is answered only after a majority has stored a Raft entry
// that was made after the round's heartbeats arrived, which proves that this node was still the leader then. So every
// lease starts before the next leader's election, and that leader need only wait for the length of one lease.
type term struct {
	*Node
	number uint64
	since  time.Time
	urgent chan struct{}

	changeMu sync.Mutex

	mu         sync.Mutex
	heartbeats map[string]lastHeartbeat
	round      *round
}

type lastHeartbeat struct {
	report topology.Report
	at     time.Time
}

// A round's fields are set before done is closed.
type round struct {
	done     chan struct{}
	response control.Response
	err      error
}

func (n *Node) lead() {
	for {
		select {
		case <-n.raft.LeaderCh():
		case <-n.stopping.Done():
			return
		}
		// A round can fail although the node stays the leader, as when a transfer of the leadership fails.
		for more := true; more && n.raft.State() == raft.Leader; more = sleep(n.stopping, n.tick()/10) {
			n.serveTerm()
		}
	}
}

func (n *Node) serveTerm() {
	t := &term{Node: n, number: n.raft.CurrentTerm(), urgent: make(chan struct{}, 1),
		heartbeats: map[string]lastHeartbeat{}, round: &round{done: make(chan struct{})}}
	if err := t.confirm(); err != nil {
		n.warn("cannot take office as Raft's leader", err)
		return
	}
	n.Logger.Info("leading the cluster", "term", t.number)
	t.since = time.Now()
	n.term.Store(t)
	ctx, cancel := context.WithCancel(n.stopping)
	defer cancel()
	n.workers.Go(func() { t.matchVoters(ctx) })
	err := t.finishRound()
	for ; err == nil; err = t.finishRound() {
		select {
		case <-t.urgent:
		case <-time.After(n.tick()):
		}
	}
	n.term.Store(nil)
	if !n.retiring.Load() {
		n.warn("no longer granting leases", err, "term", t.number)
	}
}

// confirm returns once the node is known to have led at some time after the call, with every earlier entry applied.
func (t *term) confirm() error {
	if err := t.await(t.raft.Barrier(0)); err != nil {
		return fmt.Errorf("%w: %w", errLostLeadership, err)
	}
	if t.raft.CurrentTerm() != t.number {
		return errLostLeadership
	}
	return nil
}

// await waits for a Raft operation. It gives up when the node stops, since Raft may then leave a committed entry
// unanswered.
func (t *term) await(future raft.Future) error {
	outcome := make(chan error, 1)
	go func() { outcome <- future.Error() }()
	select {
	case err := <-outcome:
		return err
	case <-t.stopping.Done():
		return errLostLeadership
	}
}

func (t *term) finishRound() error {
	t.mu.Lock()
	r := t.round
	t.round = &round{done: make(chan struct{})}
	t.mu.Unlock()
	defer close(r.done)
	began := time.Now()
	// Nodes send no heartbeat while they wait for a round. After a slow round they would look dead, so skip the review.
	r.err = t.confirm()
	if r.err == nil && time.Since(began) < t.timeout/2 {
		r.err = t.change(t.reviewShards)
	}
	if r.err != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.round.err = r.err
		close(t.round.done)
		return r.err
	}
	r.response = t.describe()
	return nil
}

// errUnchanged makes change propose nothing.
var errUnchanged = errors.New("the layout stays as it is")

// change commits an edit of the layout.
func (t *term) change(edit func(*topology.Layout) error) error {
	t.changeMu.Lock()
	defer t.changeMu.Unlock()
	before := t.raft.layouts.current.Load()
	next := before.Next()
	if err := edit(next); errors.Is(err, errUnchanged) {
		return nil
	} else if err != nil {
		return err
	}
	entry, err := json.Marshal(proposal{Term: t.number, Layout: next})
	if err != nil {
		return err
	}
	applied := t.raft.Apply(entry, 0)
	if err := t.await(applied); err != nil {
		return err
	}
	wakeup.Send(t.urgent)
	err, _ = applied.Response().(error)
	if err == nil {
		t.logShards(before, next)
	}
	return err
}

func (t *term) describe() control.Response {
	l := t.raft.layouts.current.Load()
	reports, health := t.reports(l), map[string]topology.Health{}
	for _, node := range l.Nodes {
		if r := reports[node.ID]; r != nil {
			health[node.ID] = topology.Health{Position: r.Position, Run: r.Run, Stopping: r.Stopping, Fault: r.Fault}
		} else {
			health[node.ID] = topology.Health{Down: true}
		}
	}
	return control.Response{Layout: l, Health: health, Lease: min(t.timeout, l.Lease), Leader: t.id,
		Voters: len(t.raft.voters())}
}

// heartbeat notes a report and waits for the end of the round.
func (t *term) heartbeat(report topology.Report) (control.Response, error) {
	t.mu.Lock()
	last := t.heartbeats[report.Node].report
	news := report.Version != last.Version || report.Stopping != last.Stopping
	t.heartbeats[report.Node] = lastHeartbeat{report, time.Now()}
	r := t.round
	t.mu.Unlock()
	if news || report.Version != t.raft.layouts.current.Load().Version {
		wakeup.Send(t.urgent)
	}
	<-r.done
	response := r.response
	if r.err == nil && response.Layout.Version == report.Version {
		response.Layout = nil
	}
	return response, r.err
}

// matchVoters keeps Raft's members the same as the layout's nodes, one change at a time.
func (t *term) matchVoters(ctx context.Context) {
	for ctx.Err() == nil {
		l := t.raft.layouts.current.Load()
		if !sleep(ctx, t.tick()) || len(l.Nodes) == 0 { // the wait lets a removed node learn of its removal
			continue
		}
		if l.Node(t.id) == nil {
			t.transferLeadership(nil) // failing that, it steps down once it has removed itself
		}
		for change := t.nextVoterChange(l); change != nil; change = t.nextVoterChange(l) {
			if err := t.await(change); err != nil {
				t.warn("cannot change Raft's voters", err)
				break
			}
		}
	}
}

func (t *term) nextVoterChange(l *topology.Layout) raft.Future {
	if t.raft.State() != raft.Leader {
		return nil
	}
	voters := t.raft.voters()
	for _, node := range l.Nodes {
		if !slices.ContainsFunc(voters, func(v raft.Server) bool { return string(v.ID) == node.ID }) {
			return t.raft.AddVoter(raft.ServerID(node.ID), raftAddress(node), 0, 0)
		}
	}
	for _, v := range voters {
		if l.Node(string(v.ID)) == nil {
			return t.raft.RemoveServer(v.ID, 0, 0)
		}
	}
	return nil
}
