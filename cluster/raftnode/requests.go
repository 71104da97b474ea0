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

func (n *Node) serveRequests(conn net.Conn) {
	link := control.NewLink[control.Response, control.Request](conn)
	for {
		request, err := link.Receive()
		if err != nil {
			return
		}
		response, err := n.ask(request)
		if err != nil {
			response = control.Response{Err: err.Error()}
		}
		if link.Send(response, n.timeout) != nil {
			return
		}
	}
}

// ask has the leader answer a request, wherever it is.
func (n *Node) ask(request control.Request) (control.Response, error) {
	if request.Op == control.Create {
		if err := n.bootstrap(request); err != nil {
			return control.Response{}, err
		}
	}
	var line leaderConn
	defer line.close()
	return line.ask(n, request)
}

// A leaderConn is a connection to Raft's leader. It is reused until the leader changes.
type leaderConn struct {
	link   *control.Caller
	leader string
}

func (l *leaderConn) close() {
	if l.link != nil {
		l.link.Close()
		l.link = nil
	}
}

func (l *leaderConn) ask(n *Node, request control.Request) (control.Response, error) {
	if t := n.term.Load(); t != nil {
		return t.answer(request)
	}
	leader, err := n.raft.leader()
	if err != nil || request.PassedOn || leader.ID == n.id {
		return control.Response{}, errNoLeader
	}
	ctx, release := n.raft.whileLeads(n.stopping, leader.ID, n.timeout)
	defer release()
	if l.link == nil || l.leader != leader.ID {
		l.close()
		conn, err := n.dial(ctx, leader, control.ForRequests)
		if err != nil {
			return control.Response{}, fmt.Errorf("reaching the leader: %w", err)
		}
		l.link, l.leader = control.NewLink[control.Request, control.Response](conn), leader.ID
	}
	request.PassedOn = true
	response, err := control.Call(ctx, l.link, request)
	if err != nil {
		l.close()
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

// bootstrap makes the node the only voter of a new Raft group, and waits until it is the leader.
func (n *Node) bootstrap(request control.Request) error {
	if err := new(topology.Layout).Create("", request.Nodes, request.Replicas); err != nil {
		return err
	}
	if request.Nodes[0].ID != n.id {
		return errors.New("a cluster is created on its first node")
	}
	self := raft.Server{ID: raft.ServerID(n.id), Address: raftAddress(request.Nodes[0])}
	err := n.raft.BootstrapCluster(raft.Configuration{Servers: []raft.Server{self}}).Error()
	if err != nil && !errors.Is(err, raft.ErrCantBootstrap) { // an earlier try may have come this far
		return err
	}
	ctx, cancel := context.WithTimeout(n.stopping, 2*n.timeout)
	defer cancel()
	for n.term.Load() == nil {
		if !sleep(ctx, n.tick()/10) {
			return errors.New("the node is in a cluster already")
		}
	}
	return nil
}
