package raftnode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// maxIdle bounds the connections kept to one node.
const maxIdle = 32

// Fetch runs reads whose first argument is their key, as one batch on each primary at once, and returns the replies
// in order. Those that meet a moving slot or a broken connection are tried again for a while.
func (n *Node) Fetch(reads [][]string) ([]resp.Value, error) {
	ctx, cancel := context.WithTimeout(n.stopping, n.timeout)
	defer cancel()
	replies := make([]resp.Value, len(reads))
	for {
		view, batches := n.view.Load(), map[string][]int{}
		for i, read := range reads {
			if replies[i].Kind != 0 {
				continue
			}
			slot := topology.Slot(read[1])
			owner := view.PrimaryOf(slot)
			if owner == nil && view.Holds(slot) { // during a hand-over, the old primary holds the read and then redirects it
				owner = view.Node(view.Owner(slot).Primary)
			}
			if owner == nil {
				return nil, fmt.Errorf("the slot of %.64q has no primary", read[1])
			}
			batches[owner.Addr] = append(batches[owner.Addr], i)
		}
		results := make(chan error, len(batches))
		for addr, indexes := range batches {
			go func() { results <- n.fetchFrom(ctx, addr, reads, indexes, replies) }()
		}
		var err error
		for range batches {
			err = errors.Join(err, <-results)
		}
		if err == nil || !sleep(ctx, n.tick()/10) {
			return replies, err
		}
	}
}

// fetchFrom fills in the replies at those indexes, except for the reads that were redirected.
func (n *Node) fetchFrom(ctx context.Context, addr string, reads [][]string, indexes []int, replies []resp.Value) error {
	batch := make([][]string, len(indexes))
	for i, index := range indexes {
		batch[i] = reads[index]
	}
	var err error
	client := n.pool.take(addr)
	if client == nil {
		client, err = n.Host.Dial(ctx, addr)
		if err != nil {
			return err
		}
	}
	got, err := endpoint.Batch(ctx, client, batch)
	if err != nil {
		client.Close()
		return fmt.Errorf("reading from %s: %w", addr, err)
	}
	n.pool.put(addr, client)
	for i, reply := range got {
		code, _, _ := strings.Cut(reply.Text, " ")
		if reply.Kind == resp.KindError && slices.Contains([]string{"MOVED", "CLUSTERDOWN", "LOADING"}, code) {
			err = fmt.Errorf("%s answers %s", addr, reply.Text)
		} else {
			replies[indexes[i]] = reply
		}
	}
	return err
}

// A pool keeps idle connections by address.
type pool struct {
	mu     sync.Mutex
	idle   map[string][]*resp.Client
	closed bool
}

func (p *pool) take(addr string) (client *resp.Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if idle := p.idle[addr]; len(idle) > 0 {
		client, p.idle[addr] = idle[len(idle)-1], idle[:len(idle)-1]
	}
	return client
}

func (p *pool) put(addr string, client *resp.Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle[addr]) >= maxIdle {
		client.Close()
		return
	}
	if p.idle == nil {
		p.idle = map[string][]*resp.Client{}
	}
	p.idle[addr] = append(p.idle[addr], client)
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, idle := range p.idle {
		for _, client := range idle {
			client.Close()
		}
	}
	p.idle, p.closed = nil, true
}
