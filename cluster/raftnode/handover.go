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

// BecomePrimary is CLUSTER FAILOVER. It makes the node, an in-sync replica, the primary of its shard without the loss of any
// write.
func (n *Node) BecomePrimary() error {
	if err := n.changePrimary(control.Request{Op: control.HandOver, Node: topology.Node{ID: n.id}}); err != nil {
		return err
	}
	return n.checkPromoted()
}

func (n *Node) checkPromoted() error {
	if !n.view.Load().Primary {
		return errors.New("the node did not become the primary; see its log")
	}
	return nil
}

// changePrimary sends a request that changes the shard's primary, and waits until the shard is served again.
func (n *Node) changePrimary(request control.Request) error {
	response, err := n.ask(request)
	if err != nil {
		return err
	}
	changing, cancel := n.whileView(n.stopping, func(v *topology.View) bool {
		return v.Version < response.Layout.Version || v.Own != nil && (v.Own.State == topology.Starting || v.Own.Heir != "")
	})
	defer cancel()
	if sleep(changing, 2*n.timeout) { // long enough to outlast a node of the shard that has just failed
		return errors.New("the shard has no primary yet")
	}
	return nil
}

// drain waits until the in-sync replicas have the last writes of a primary that is handing over. Its commands are
// paused, so there will be no more.
func (n *Node) drain(tenure uint64) {
	ctx, cancel := context.WithTimeout(n.stopping, n.maxLag())
	defer cancel()
	if !n.awaitConfirmed(tenure, n.Host.Flush(), ctx.Done()) {
		n.Logger.Warn("handing over although an in-sync replica has not confirmed the last writes")
	}
}

// handOver makes an in-sync replica the primary. It tries those with a healthy disk first.
func (n *Node) handOver(view *topology.View) error {
	err := errors.New("no replica is in sync")
	health := n.Health()
	byFault := func(a, b topology.Process) int { return cmp.Compare(health[a.Node].Fault, health[b.Node].Fault) }
	for _, p := range slices.SortedStableFunc(slices.Values(view.Own.InSync), byFault) {
		err = n.changePrimary(control.Request{Op: control.HandOver, Node: topology.Node{ID: p.Node}})
		if err == nil && n.view.Load().Primary {
			err = fmt.Errorf("%s did not catch up in time", view.Node(p.Node).Addr)
		}
		if err == nil || !n.view.Load().Primary {
			break
		}
	}
	return err
}

// Retire gives the node's shard and Raft's leadership to others, so that its stop interrupts nobody. It tries for about
// cluster-node-timeout.
func (n *Node) Retire() {
	n.retiring.Store(true)
	ctx, cancel := context.WithTimeout(n.stopping, n.timeout)
	defer cancel()
	var err error
	for more := true; more && n.mayHandOver(); more = sleep(ctx, n.tick()/10) {
		if view := n.view.Load(); view.Primary {
			err = n.handOver(view)
		}
	}
	if err != nil {
		n.Logger.Warn("stopping without a hand-over; the shard waits for this node unless a replica is in sync",
			"error", err)
	}
	n.resign()
}

// mayHandOver reports that the node has its shard, and a replica that is in sync or may soon be.
func (n *Node) mayHandOver() bool {
	view, leased := n.View()
	if !leased || view.Own == nil || view.Own.Primary != n.id {
		return false
	}
	for _, node := range view.NodesOf(view.Own)[1:] {
		if health := n.Health()[node.ID]; !health.Down && !health.Stopping {
			return true
		}
	}
	return false
}

// resign passes Raft's leadership to a node that is staying, which spares the cluster an election.
func (n *Node) resign() {
	t := n.term.Load()
	if t == nil {
		return
	}
	for _, node := range n.view.Load().Nodes {
		if health := n.Health()[node.ID]; node.ID != n.id && !health.Down && !health.Stopping && health.Fault == "" {
			t.transferLeadership(&node)
			return
		}
	}
}

func (t *term) transferLeadership(to *topology.Node) {
	transfer := t.raft.transfer(to)
	if transfer == nil {
		return
	}
	if err := t.await(transfer); err != nil {
		t.warn("cannot pass on Raft's leadership", err)
	}
}

// handOverOnDiskFault hands the shard over if the node's log cannot be written, since it then takes no writes.
func (n *Node) handOverOnDiskFault() {
	for failingFor := time.Duration(0); sleep(n.stopping, n.tick()); {
		view := n.view.Load()
		if !view.Primary || len(view.Own.InSync) == 0 || n.Host.LogError() == nil {
			failingFor = 0
			continue
		}
		failingFor += n.tick()
		if failingFor < n.maxLag() {
			continue
		}
		if err := n.handOver(view); err != nil {
			n.warn("cannot hand over the shard, although the log cannot be written", err)
		}
	}
}
