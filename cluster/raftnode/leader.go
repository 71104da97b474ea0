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

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
	"github.com/ninegrid/ninegrid/internal/wakeup"
)

var errDeposed = errors.New("the node no longer leads the cluster")

// A term is one spell as Raft's leader. It answers heartbeats in rounds. A round ends once a majority has stored an
// entry that was made after its heartbeats arrived, so every lease began before a later leader's election, and that
// leader need only wait out one lease.
type term struct {
	*Member
	number uint64
	since  time.Time
	urgent chan struct{}

	changeMu sync.Mutex

	mu    sync.Mutex
	heard map[string]sighting
	round *round
}

type sighting struct {
	report topology.Report
	at     time.Time
}

// A round's fields are set before done is closed.
type round struct {
	done     chan struct{}
	response control.Response
	err      error
}

func (m *Member) lead() {
	for {
		select {
		case <-m.raft.LeaderCh():
		case <-m.stopping.Done():
			return
		}
		// A round can fail although the node stays the leader, as during a hand-over that comes to nothing.
		for more := true; more && m.raft.State() == raft.Leader; more = pause(m.stopping, m.tick()/10) {
			m.serveTerm()
		}
	}
}

func (m *Member) serveTerm() {
	t := &term{Member: m, number: m.raft.CurrentTerm(), urgent: make(chan struct{}, 1),
		heard: map[string]sighting{}, round: &round{done: make(chan struct{})}}
	if err := t.confirm(); err != nil {
		m.warn("cannot take office as Raft's leader", err)
		return
	}
	m.Logger.Info("leading the cluster", "term", t.number)
	t.since = time.Now()
	m.term.Store(t)
	ctx, cancel := context.WithCancel(m.stopping)
	defer cancel()
	m.workers.Go(func() { t.matchVoters(ctx) })
	err := t.finishRound()
	for ; err == nil; err = t.finishRound() {
		select {
		case <-t.urgent:
		case <-time.After(m.tick()):
		}
	}
	m.term.Store(nil)
	if !m.retiring.Load() {
		m.warn("no longer granting leases", err, "term", t.number)
	}
}

// confirm returns once the node is known to have led at some time after the call, with every earlier entry applied.
func (t *term) confirm() error {
	if err := t.await(t.raft.Barrier(0)); err != nil {
		return fmt.Errorf("%w: %w", errDeposed, err)
	}
	if t.raft.CurrentTerm() != t.number {
		return errDeposed
	}
	return nil
}

// await ends when the member stops, since Raft may then leave a committed entry unanswered.
func (t *term) await(future raft.Future) error {
	outcome := make(chan error, 1)
	go func() { outcome <- future.Error() }()
	select {
	case err := <-outcome:
		return err
	case <-t.stopping.Done():
		return errDeposed
	}
}

func (t *term) finishRound() error {
	t.mu.Lock()
	r := t.round
	t.round = &round{done: make(chan struct{})}
	t.mu.Unlock()
	defer close(r.done)
	began := time.Now()
	// Nodes wait for the round before they report again, so a slow one says nothing of their health.
	r.err = t.confirm()
	if r.err == nil && time.Since(began) < t.timeout/2 {
		r.err = t.change(t.review)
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

func (t *term) review(l *topology.Layout) error {
	changed := l.Review(t.reports(l))
	if len(l.Nodes) > 0 && l.Lease != t.timeout && time.Since(t.since) > t.patience(l) {
		l.Lease, changed = t.timeout, true // any longer lease has ended
	}
	if !changed {
		return errUnchanged
	}
	return nil
}

// patience is the silence after which a node's lease has surely ended, with room for clocks that run unevenly.
func (t *term) patience(l *topology.Layout) time.Duration { return max(t.timeout, l.Lease) * 11 / 10 }

func (t *term) reports(l *topology.Layout) topology.Reports {
	t.mu.Lock()
	defer t.mu.Unlock()
	reports := topology.Reports{}
	for _, n := range l.Nodes {
		s, heard := t.heard[n.ID]
		if !heard {
			s.at = t.since
		}
		if time.Since(s.at) <= t.patience(l) {
			reports[n.ID] = &s.report
		}
	}
	return reports
}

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

// logShards says which shards have lost their primary or got one.
func (t *term) logShards(before, after *topology.Layout) {
	for _, s := range after.Shards {
		old, primary := before.Shard(s.ID), after.Node(s.Primary).Addr
		switch {
		case old == nil || old.State == s.State:
		case s.State == topology.Serving:
			t.Logger.Info("a shard is served", "shard", s.ID, "primary", primary)
		case s.State == topology.Vacant && s.Heir == "":
			t.Logger.Warn("a shard has lost its primary", "shard", s.ID, "primary", primary, "in_sync", len(s.InSync))
		}
	}
}

func (t *term) describe() control.Response {
	l := t.raft.layouts.current.Load()
	reports, health := t.reports(l), map[string]topology.Health{}
	for _, n := range l.Nodes {
		if r := reports[n.ID]; r != nil {
			health[n.ID] = topology.Health{Position: r.Position, Run: r.Run, Stopping: r.Stopping, Fault: r.Fault}
		} else {
			health[n.ID] = topology.Health{Down: true}
		}
	}
	return control.Response{Layout: l, Health: health, Lease: min(t.timeout, l.Lease), Leader: t.id,
		Voters: len(t.raft.voters())}
}

// heartbeat notes a report and waits for the end of the round.
func (t *term) heartbeat(report topology.Report) (control.Response, error) {
	t.mu.Lock()
	last := t.heard[report.Node].report
	news := report.Version != last.Version || report.Stopping != last.Stopping
	t.heard[report.Node] = sighting{report, time.Now()}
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
		if !pause(ctx, t.tick()) || len(l.Nodes) == 0 { // meanwhile a node that was removed learns of it
			continue
		}
		if l.Node(t.id) == nil {
			t.passOn(nil) // failing that, it steps down once it has removed itself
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
	for _, n := range l.Nodes {
		if !slices.ContainsFunc(voters, func(v raft.Server) bool { return string(v.ID) == n.ID }) {
			return t.raft.AddVoter(raft.ServerID(n.ID), raftAddress(n), 0, 0)
		}
	}
	for _, v := range voters {
		if l.Node(string(v.ID)) == nil {
			return t.raft.RemoveServer(v.ID, 0, 0)
		}
	}
	return nil
}
