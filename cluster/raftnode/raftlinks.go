package raftnode

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ninegrid/ninegrid/internal/control"
)

// raftLinks carries Raft over client connections, so that it shares their port, passwords and TLS.
type raftLinks struct {
	node     *Node
	arrivals chan net.Conn
}

func newRaftLinks(n *Node) *raftLinks { return &raftLinks{node: n, arrivals: make(chan net.Conn)} }

// serve lends Raft a connection until Raft closes it.
func (l *raftLinks) serve(conn net.Conn) {
	returned := make(chan struct{})
	select {
	case l.arrivals <- lentConn{conn, sync.OnceFunc(func() { close(returned) })}:
		<-returned
	case <-l.node.stopping.Done():
	}
}

type lentConn struct {
	net.Conn
	giveBack func()
}

func (c lentConn) Close() error {
	c.giveBack()
	return nil
}

func (l *raftLinks) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.node.stopping.Done():
		return nil, net.ErrClosed
	}
}

func (l *raftLinks) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(l.node.stopping, timeout)
	defer cancel()
	return l.node.dial(ctx, nodeAt(address), control.ForRaft)
}

// Close has nothing to do: Accept ends when the node stops.
func (l *raftLinks) Close() error { return nil }

// Addr names the node by its id. Others take its address from Raft's configuration.
func (l *raftLinks) Addr() net.Addr { return &net.UnixAddr{Net: "node", Name: l.node.id} }
