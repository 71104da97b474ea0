package raftnode

import (
	"context"
	"net"
	"sync"

	"github.com/ninegrid/ninegrid/internal/base/wakeup"
	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// relayLimit bounds the bytes of the messages that wait for one node. Later ones are dropped.
const relayLimit = 32 << 20

type message struct{ Channel, Payload string }

// relays pass published messages on to every other node, in order and at most once.
type relays struct {
	mu     sync.Mutex
	byNode map[string]*relay
	closed bool
}

// A relay's queue is guarded by the lock of relays.
type relay struct {
	queue []message
	bytes int
	ready chan struct{}
}

func (rs *relays) close() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.closed = true
}

// Relay queues a message for the other nodes' subscribers. It does not wait.
func (n *Node) Relay(channel, payload string) {
	const overhead = 32
	rs := &n.relays
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, node := range n.view.Load().Nodes {
		if node.ID == n.id || rs.closed {
			continue
		}
		r := rs.byNode[node.ID]
		if r == nil {
			r = n.startRelay(node)
		}
		if r.bytes < relayLimit {
			r.queue = append(r.queue, message{channel, payload})
			r.bytes += len(channel) + len(payload) + overhead
		}
		wakeup.Send(r.ready)
	}
}

func (n *Node) startRelay(to topology.Node) *relay {
	rs, r := &n.relays, &relay{ready: make(chan struct{}, 1)}
	if rs.byNode == nil {
		rs.byNode = map[string]*relay{}
	}
	rs.byNode[to.ID] = r
	n.workers.Go(func() {
		ctx, cancel := n.whileView(n.stopping, func(v *topology.View) bool { return v.Node(to.ID) != nil })
		defer cancel()
		for more := true; more; more = sleep(ctx, n.tick()) {
			n.runRelay(ctx, to, r)
		}
		rs.mu.Lock()
		defer rs.mu.Unlock()
		delete(rs.byNode, to.ID)
	})
	return r
}

func (rs *relays) take(r *relay) []message {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	queue := r.queue
	r.queue, r.bytes = nil, 0
	return queue
}

// runRelay sends messages until the link breaks. Those for a node that cannot be reached are dropped.
func (n *Node) runRelay(ctx context.Context, to topology.Node, r *relay) {
	conn, err := n.dial(ctx, to, control.ForMessages)
	if err != nil {
		if len(n.relays.take(r)) > 0 {
			n.warn("dropping published messages for a node that cannot be reached", err, "node", to.Addr)
		}
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	link := control.NewLink[[]message, message](conn)
	go func() {
		defer cancel()
		_, _ = link.Receive() // nothing comes back, so this notices a node that has gone
	}()
	for {
		select {
		case <-r.ready:
			if link.Send(n.relays.take(r), feedSendTimeout) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) serveMessages(conn net.Conn) {
	link := control.NewLink[message, []message](conn)
	for batch, err := link.Receive(); err == nil; batch, err = link.Receive() {
		for _, msg := range batch {
			n.Host.Deliver(msg.Channel, msg.Payload)
		}
	}
}
