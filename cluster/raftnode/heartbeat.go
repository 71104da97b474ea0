package raftnode

import (
	"errors"
	"slices"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A dataRole says whether the server is a primary, or which primary it follows. The zero value is neither: detached.
type dataRole struct {
	primary bool
	follows string
}

// sendHeartbeats reports to the leader and acts on each answer. Raft's own copy of the layout is never acted on,
// because a node cannot tell whether that is current.
func (n *Node) sendHeartbeats() {
	var line leaderConn
	defer line.close()
	report := topology.Report{Node: n.id, Run: n.run, Volatile: !n.Settings().AppendOnly}
	for cutOff := false; n.stopping.Err() == nil; {
		n.Host.FillReport(&report)
		report.Stopping, report.Fault = n.retiring.Load(), n.Fault()
		sent := n.uptime()
		response, err := line.ask(n, control.Request{Op: control.Heartbeat, Report: report})
		if err == nil {
			n.health.Store(&response.Health)
		}
		if err == nil && response.Layout != nil {
			if err = n.applyLayout(response.Layout); err != nil {
				n.Logger.Error("cannot take the role that the cluster gives this node", "error", err)
				sleep(n.stopping, 2*n.timeout) // long enough to be taken for down
				continue
			}
			report.Version = response.Layout.Version
		}
		if err == nil {
			n.leaseEnd.Store(int64(sent + response.Lease))
		} else {
			if !errors.Is(err, errNoLeader) { // normal before the node has joined; afterwards the lost lease is logged below
				n.warn("cannot report to Raft's leader", err)
			}
			sleep(n.stopping, n.tick()/10)
		}
		if view, leased := n.View(); view.Own != nil && leased == cutOff {
			cutOff = !leased
			if cutOff {
				n.Logger.Warn("out of touch with the cluster; serving no slots", "error", err)
				n.releaseHeld(view)
			} else {
				n.Logger.Info("in touch with the cluster again")
			}
		}
	}
}

// releaseHeld wakes the commands that wait for a slot move or a hand-over. The lease has expired and the new layout may
// never come, so they get CLUSTERDOWN.
func (n *Node) releaseHeld(view *topology.View) {
	if view.Held != nil || slices.ContainsFunc(view.Shards, func(s topology.Shard) bool { return s.Heir != "" }) {
		n.Host.RoutesChanged()
	}
}

// applyLayout routes commands by a new layout, and then makes the server a primary or replica as the layout says.
func (n *Node) applyLayout(l *topology.Layout) error {
	before, view := n.view.Load(), topology.NewView(l, n.id, n.run)
	if view.Primary {
		n.applyInSync(view.Own)
	}
	n.changeView(func(old *topology.View) *topology.View {
		if old.Held != nil && l.Move != nil && l.Move.ID == old.Move.ID {
			view.Held = old.Held
		}
		return view
	})
	n.Host.RoutesChanged()
	n.logInSync(before, view)
	if view.Primary && view.Own.Heir != "" {
		n.Logger.Info("handing the shard over", "heir", view.Own.Heir)
		n.drain(view.Tenure())
	}
	next := n.roleIn(view)
	if next == n.role {
		return nil
	}
	var err error
	switch {
	case next.primary:
		n.Logger.Info("becoming the shard's primary", "shard", view.Own.ID)
		err = n.Host.Promote()
	case next.follows != "":
		err = n.Host.Follow(next.follows)
	default:
		n.Logger.Info("standing still: the shard has no primary, or the node no shard")
		err = n.Host.Detach()
	}
	if err == nil {
		n.role = next
	}
	return err
}

func (n *Node) roleIn(view *topology.View) dataRole {
	switch s := view.Own; {
	case s == nil || s.State == topology.Vacant:
	case s.Primary == n.id:
		return dataRole{primary: s.Run == n.run}
	case s.State == topology.Serving:
		return dataRole{follows: view.Node(s.Primary).Addr}
	}
	return dataRole{}
}
