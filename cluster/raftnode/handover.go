package raftnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// TakeOver makes the node the primary of a shard that has none, whatever it holds.
func (m *Member) TakeOver() error {
	if err := m.order(control.Request{Op: control.TakeOver, Node: topology.Node{ID: m.id}}); err != nil {
		return err
	}
	return m.checkPromoted()
}

// Succeed makes the node, an in-sync replica, the primary of its shard without the loss of any write.
func (m *Member) Succeed() error {
	if err := m.order(control.Request{Op: control.HandOver, Node: topology.Node{ID: m.id}}); err != nil {
		return err
	}
	return m.checkPromoted()
}

func (m *Member) checkPromoted() error {
	if !m.view.Load().Primary {
		return errors.New("the node did not become the primary; see its log")
	}
	return nil
}

// order sends a request that changes the shard's primary, and waits until the shard is served again.
func (m *Member) order(request control.Request) error {
	response, err := m.ask(request)
	if err != nil {
		return err
	}
	changing, cancel := m.while(m.stopping, func(v *topology.View) bool {
		return v.Version < response.Layout.Version || v.Own != nil && (v.Own.State == topology.Starting || v.Own.Heir != "")
	})
	defer cancel()
	if pause(changing, 2*m.timeout) { // long enough to outlast a node of the shard that has just failed
		return errors.New("the shard has no primary yet")
	}
	return nil
}

// drain lets the replicas take the last writes of a primary that is handing over, whose commands are being held.
func (m *Member) drain(tenure uint64) {
	ctx, cancel := context.WithTimeout(m.stopping, m.maxLag())
	defer cancel()
	if !m.awaitConfirmed(tenure, m.Host.Flush(), ctx.Done()) {
		m.Logger.Warn("handing over although an in-sync replica has not confirmed the last writes")
	}
}

// handOver makes way for an in-sync replica with a sound disk, or failing that for any.
func (m *Member) handOver(view *topology.View) error {
	err := errors.New("no replica is in sync")
	health := m.Health()
	byFault := func(a, b topology.Process) int { return cmp.Compare(health[a.Node].Fault, health[b.Node].Fault) }
	for _, p := range slices.SortedStableFunc(slices.Values(view.Own.InSync), byFault) {
		err = m.order(control.Request{Op: control.HandOver, Node: topology.Node{ID: p.Node}})
		if err == nil && m.view.Load().Primary {
			err = fmt.Errorf("%s did not catch up in time", view.Node(p.Node).Addr)
		}
		if err == nil || !m.view.Load().Primary {
			break
		}
	}
	return err
}

// Retire gives the node's shard and Raft's leadership to others, so that its stop interrupts nobody. It tries for about
// cluster-node-timeout.
func (m *Member) Retire() {
	m.retiring.Store(true)
	ctx, cancel := context.WithTimeout(m.stopping, m.timeout)
	defer cancel()
	var err error
	for more := true; more && m.mayHandOver(); more = pause(ctx, m.tick()/10) {
		if view := m.view.Load(); view.Primary {
			err = m.handOver(view)
		}
	}
	if err != nil {
		m.Logger.Warn("stopping without a hand-over; the shard waits for this node unless a replica is in sync",
			"error", err)
	}
	m.resign()
}

// mayHandOver reports that the node has its shard, and a replica that is in sync or may soon be.
func (m *Member) mayHandOver() bool {
	view, leased := m.View()
	if !leased || view.Own == nil || view.Own.Primary != m.id {
		return false
	}
	for _, n := range view.NodesOf(view.Own)[1:] {
		if health := m.Health()[n.ID]; !health.Down && !health.Stopping {
			return true
		}
	}
	return false
}

// resign passes Raft's leadership to a node that is staying, which spares the cluster an election.
func (m *Member) resign() {
	t := m.term.Load()
	if t == nil {
		return
	}
	for _, n := range m.view.Load().Nodes {
		if health := m.Health()[n.ID]; n.ID != m.id && !health.Down && !health.Stopping && health.Fault == "" {
			t.passOn(&n)
			return
		}
	}
}

func (t *term) passOn(to *topology.Node) {
	transfer := t.raft.transfer(to)
	if transfer == nil {
		return
	}
	if err := t.await(transfer); err != nil {
		t.warn("cannot pass on Raft's leadership", err)
	}
}

// yieldOnFault hands the shard over while the node's log cannot be written, since it then takes no writes.
func (m *Member) yieldOnFault() {
	for failingFor := time.Duration(0); pause(m.stopping, m.tick()); {
		view := m.view.Load()
		if !view.Primary || len(view.Own.InSync) == 0 || m.Host.LogError() == nil {
			failingFor = 0
			continue
		}
		failingFor += m.tick()
		if failingFor < m.maxLag() {
			continue
		}
		if err := m.handOver(view); err != nil {
			m.warn("cannot hand over the shard, although the log cannot be written", err)
		}
	}
}
