package raftnode

import (
	"errors"
	"slices"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A duty is what the server does with its data. The zero value is detached.
type duty struct {
	primary bool
	follows string
}

// sendHeartbeats reports to the leader and acts on each answer. Raft's own copy of the layout is never acted on,
// because a node cannot tell whether that is current.
func (m *Member) sendHeartbeats() {
	var line leaderLine
	defer line.hangUp()
	report := topology.Report{Node: m.id, Run: m.run, Volatile: !m.Settings().AppendOnly}
	for cutOff := false; m.stopping.Err() == nil; {
		m.Host.Standing(&report)
		report.Stopping, report.Fault = m.retiring.Load(), m.Fault()
		sent := m.uptime()
		response, err := line.ask(m, control.Request{Op: control.Heartbeat, Report: report})
		if err == nil {
			m.health.Store(&response.Health)
		}
		if err == nil && response.Layout != nil {
			if err = m.adopt(response.Layout); err != nil {
				m.Logger.Error("cannot take the role that the cluster gives this node", "error", err)
				pause(m.stopping, 2*m.timeout) // long enough to be taken for down
				continue
			}
			report.Version = response.Layout.Version
		}
		if err == nil {
			m.leaseEnd.Store(int64(sent + response.Lease))
		} else {
			if !errors.Is(err, errNoLeader) { // that is no news before the node has joined, and is logged below after
				m.warn("cannot report to Raft's leader", err)
			}
			pause(m.stopping, m.tick()/10)
		}
		if view, leased := m.View(); view.Own != nil && leased == cutOff {
			cutOff = !leased
			if cutOff {
				m.Logger.Warn("out of touch with the cluster; serving no slots", "error", err)
				m.releaseHeld(view)
			} else {
				m.Logger.Info("in touch with the cluster again")
			}
		}
	}
}

// releaseHeld gives CLUSTERDOWN to the commands that wait for a layout which may not come.
func (m *Member) releaseHeld(view *topology.View) {
	if view.Held != nil || slices.ContainsFunc(view.Shards, func(s topology.Shard) bool { return s.Heir != "" }) {
		m.Host.RoutesChanged()
	}
}

// adopt routes by a layout, and then takes the role that it gives.
func (m *Member) adopt(l *topology.Layout) error {
	before, view := m.view.Load(), topology.NewView(l, m.id, m.run)
	if view.Primary {
		m.adoptInSync(view.Own)
	}
	m.changeView(func(old *topology.View) *topology.View {
		if old.Held != nil && l.Move != nil && l.Move.ID == old.Move.ID {
			view.Held = old.Held
		}
		return view
	})
	m.Host.RoutesChanged()
	m.logInSync(before, view)
	if view.Primary && view.Own.Heir != "" {
		m.Logger.Info("handing the shard over", "heir", view.Own.Heir)
		m.drain(view.Tenure())
	}
	next := m.dutyIn(view)
	if next == m.duty {
		return nil
	}
	var err error
	switch {
	case next.primary:
		m.Logger.Info("becoming the shard's primary", "shard", view.Own.ID)
		err = m.Host.Promote()
	case next.follows != "":
		err = m.Host.Follow(next.follows)
	default:
		m.Logger.Info("standing still: the shard has no primary, or the node no shard")
		err = m.Host.Detach()
	}
	if err == nil {
		m.duty = next
	}
	return err
}

func (m *Member) dutyIn(view *topology.View) duty {
	switch s := view.Own; {
	case s == nil || s.State == topology.Vacant:
	case s.Primary == m.id:
		return duty{primary: s.Run == m.run}
	case s.State == topology.Serving:
		return duty{follows: view.Node(s.Primary).Addr}
	}
	return duty{}
}
