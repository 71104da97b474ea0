package raftnode

import (
	"time"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// Automatic failover runs on Raft's leader. This file decides which nodes are down. topology.Layout.Review, in
// internal/topology/failover.go, then decides which node replaces a primary. Each node learns the result from its next
// heartbeat (heartbeat.go). Planned failovers are in handover.go.

// reviewShards is run in each round. It applies the failover rules to the layout, given the latest heartbeats.
func (t *term) reviewShards(l *topology.Layout) error {
	changed := l.Review(t.reports(l))
	if len(l.Nodes) > 0 && l.Lease != t.timeout && time.Since(t.since) > t.downAfter(l) {
		l.Lease, changed = t.timeout, true // any longer lease has ended
	}
	if !changed {
		return errUnchanged
	}
	return nil
}

// downAfter is how long a node must be silent to count as down. By then its lease has surely expired, even if its clock
// runs a tenth slower than the leader's. Anything shorter than a lease would allow two primaries: to fail over sooner,
// lower cluster-node-timeout.
func (t *term) downAfter(l *topology.Layout) time.Duration { return max(t.timeout, l.Lease) * 11 / 10 }

// reports returns the last heartbeat of each node that is not down. For a node that has sent none in this term, the
// silence counts from the start of the term, since the previous leader may have just given it a lease.
func (t *term) reports(l *topology.Layout) topology.Reports {
	t.mu.Lock()
	defer t.mu.Unlock()
	reports := topology.Reports{}
	for _, node := range l.Nodes {
		s, heard := t.heartbeats[node.ID]
		if !heard {
			s.at = t.since
		}
		if time.Since(s.at) <= t.downAfter(l) {
			reports[node.ID] = &s.report
		}
	}
	return reports
}

// logShards logs which shards have lost their primary or got one.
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

// ForceFailover is CLUSTER FAILOVER FORCE. It makes the node the primary of a shard that has none, even if it lacks writes.
func (n *Node) ForceFailover() error {
	if err := n.changePrimary(control.Request{Op: control.TakeOver, Node: topology.Node{ID: n.id}}); err != nil {
		return err
	}
	return n.checkPromoted()
}
