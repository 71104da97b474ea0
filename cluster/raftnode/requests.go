package raftnode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"

	"github.com/hashicorp/raft"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

func (m *Member) serveRequests(conn net.Conn) {
	link := control.NewLink[control.Response, control.Request](conn)
	for {
		request, err := link.Receive()
		if err != nil {
			return
		}
		response, err := m.ask(request)
		if err != nil {
			response = control.Response{Err: err.Error()}
		}
		if link.Send(response, m.timeout) != nil {
			return
		}
	}
}

// ask has the leader answer a request, wherever it is.
func (m *Member) ask(request control.Request) (control.Response, error) {
	if request.Op == control.Create {
		if err := m.found(request); err != nil {
			return control.Response{}, err
		}
	}
	var line leaderLine
	defer line.hangUp()
	return line.ask(m, request)
}

// A leaderLine is a link that is kept for as long as it leads to the leader.
type leaderLine struct {
	link   *control.Caller
	leader string
}

func (l *leaderLine) hangUp() {
	if l.link != nil {
		l.link.Close()
		l.link = nil
	}
}

func (l *leaderLine) ask(m *Member, request control.Request) (control.Response, error) {
	if t := m.term.Load(); t != nil {
		return t.answer(request)
	}
	leader, err := m.raft.leader()
	if err != nil || request.PassedOn || leader.ID == m.id {
		return control.Response{}, errNoLeader
	}
	ctx, release := m.raft.whileLeads(m.stopping, leader.ID, m.timeout)
	defer release()
	if l.link == nil || l.leader != leader.ID {
		l.hangUp()
		conn, err := m.dial(ctx, leader, control.ForRequests)
		if err != nil {
			return control.Response{}, fmt.Errorf("reaching the leader: %w", err)
		}
		l.link, l.leader = control.NewLink[control.Request, control.Response](conn), leader.ID
	}
	request.PassedOn = true
	response, err := control.Call(ctx, l.link, request)
	if err != nil {
		l.hangUp()
	}
	return response, err
}

func (t *term) answer(request control.Request) (control.Response, error) {
	if request.Op == control.Heartbeat {
		return t.heartbeat(request.Report)
	}
	if err := t.change(func(l *topology.Layout) error { return t.edit(l, request) }); err != nil {
		return control.Response{}, err
	}
	return t.describe(), nil
}

func (t *term) edit(l *topology.Layout, request control.Request) error {
	switch request.Op {
	case control.Describe:
		return errUnchanged
	case control.Create:
		l.Lease = t.timeout
		return l.Create(rand.Text(), request.Nodes, request.Replicas)
	case control.Add:
		return l.Add(request.Node)
	case control.Remove:
		return l.Remove(request.Node.ID)
	case control.TakeOver:
		return l.TakeOver(request.Node.ID, t.reports(l))
	case control.HandOver:
		return l.HandOver(request.Node.ID, t.reports(l))
	case control.SetInSync:
		return l.SetInSync(request.Node.ID, request.Revision, request.InSync)
	case control.BeginMove:
		return l.BeginMove(request.Move)
	case control.EndMove:
		return l.EndMove(request.Move.ID, request.Complete)
	}
	return fmt.Errorf("the request %q is unknown to this version", request.Op)
}

// found makes the node the only voter of a new Raft group, and waits for it to take office.
func (m *Member) found(request control.Request) error {
	if err := new(topology.Layout).Create("", request.Nodes, request.Replicas); err != nil {
		return err
	}
	if request.Nodes[0].ID != m.id {
		return errors.New("a cluster is created on its first node")
	}
	self := raft.Server{ID: raft.ServerID(m.id), Address: raftAddress(request.Nodes[0])}
	err := m.raft.BootstrapCluster(raft.Configuration{Servers: []raft.Server{self}}).Error()
	if err != nil && !errors.Is(err, raft.ErrCantBootstrap) { // an earlier try may have come this far
		return err
	}
	ctx, cancel := context.WithTimeout(m.stopping, 2*m.timeout)
	defer cancel()
	for m.term.Load() == nil {
		if !pause(ctx, m.tick()/10) {
			return errors.New("the node is in a cluster already")
		}
	}
	return nil
}
