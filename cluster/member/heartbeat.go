package member

import (
	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A role is what the server does with its data. The zero value is detached.
type role struct {
	primary bool
	follows string
}

// sendHeartbeats reports to the leader and acts on each answer. Raft's own copy of the layout is never acted on,
// because a node cannot tell whether that is current.
func (m *Member) sendHeartbeats() {
	var line leaderLine
	defer line.hangUp()
	report := topology.Report{Node: m.id, Run: m.run}
	for cutOff := false; m.stopping.Err() == nil; {
		m.Host.Standing(&report)
		sent := m.uptime()
		response, err := line.ask(m, control.Request{Op: control.Heartbeat, Report: report})
		if err == nil && response.Layout != nil {
			if err = m.adopt(response.Layout); err != nil {
				m.Logger.Error("cannot take the role that the cluster gives this node", "error", err)
				pause(m.stopping, 2*m.timeout) // long enough to be taken for down
				continue
			}
			report.Version = response.Layout.Version
		}
		if err == nil {
			m.health.Store(&response.Health)
			m.leaseEnd.Store(int64(sent + response.Lease))
		} else {
			pause(m.stopping, m.tick()/10)
		}
		if view, leased := m.View(); view.Own != nil && leased == cutOff {
			if cutOff = !leased; cutOff {
				m.Logger.Warn("out of touch with the cluster; serving no slots", "error", err)
			} else {
				m.Logger.Info("in touch with the cluster again")
			}
		}
	}
}

// adopt routes by a layout, and then takes the role that it gives.
func (m *Member) adopt(l *topology.Layout) error {
	view := topology.NewView(l, m.id, m.run)
	m.changeView(func(old *topology.View) *topology.View {
		if old.Held != nil && l.Move != nil && l.Move.ID == old.Move.ID {
			view.Held = old.Held
		}
		return view
	})
	m.Host.RoutesChanged()
	next := m.roleIn(view)
	if next == m.role {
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
		m.role = next
	}
	return err
}

func (m *Member) roleIn(view *topology.View) role {
	switch s := view.Own; {
	case s == nil || s.State == topology.Vacant:
	case s.Primary == m.id:
		return role{primary: s.Run == m.run}
	case s.State == topology.Serving:
		return role{follows: view.Node(s.Primary).Addr}
	}
	return role{}
}
