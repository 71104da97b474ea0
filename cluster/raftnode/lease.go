package raftnode

import (
	"time"

	"github.com/ninegrid/ninegrid/internal/topology"
)

// A node may serve clients only while it holds a lease from Raft's leader. The leader replaces a primary only after its
// lease has expired, so a shard never has two primaries that both acknowledge writes.

// View returns the node's view, and whether the lease that came with it is still valid.
func (n *Node) View() (view *topology.View, leased bool) {
	end := time.Duration(n.leaseEnd.Load())
	return n.view.Load(), n.uptime() < end
}

// Tenure identifies the node's current period as a primary. It is 0 if the node is not a primary.
func (n *Node) Tenure() uint64 { return n.view.Load().Tenure() }

// MayAcknowledge is the last check before the reply to a write is sent. The caller passes the Tenure from before the
// write. This stops a primary that stalled past its lease from acknowledging a write after it has been replaced. A
// lease can also expire just because the leader is slow or changing, so it waits a while for a new one.
func (n *Node) MayAcknowledge(tenure uint64, cancel <-chan struct{}) bool {
	for deadline := n.uptime() + n.timeout; ; {
		view, leased := n.View()
		if view.Tenure() != tenure {
			return false
		}
		if leased || !view.Primary { // a node that was no primary throughout cannot have changed a slot's data
			return true
		}
		select {
		case <-time.After(n.tick() / 10):
			if n.uptime() < deadline {
				continue
			}
		case <-cancel:
		}
		return false
	}
}
