package clusteradmin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// checkNewNode checks that a node is empty and in no cluster.
func (a *Admin) checkNewNode(ctx context.Context, addr string) (topology.Node, error) {
	nodes, err := a.do(ctx, addr, "CLUSTER", "NODES")
	if err != nil {
		return topology.Node{}, err
	}
	fields := strings.Fields(nodes.Text)
	if len(fields) < 2 || strings.Count(nodes.Text, "\n") > 1 || !strings.HasPrefix(fields[1], ":") {
		return topology.Node{}, fmt.Errorf("%s is, or was, in a cluster; to use it anew, empty its data folder", addr)
	}
	// DBSIZE also counts the keys of slots that the node does not serve.
	keys, err := a.do(ctx, addr, "DBSIZE")
	if err == nil && keys.Int > 0 {
		err = fmt.Errorf("%s holds %d keys, which joining would drop", addr, keys.Int)
	}
	return topology.Node{ID: fields[0], Addr: addr}, err
}

// Create makes a cluster of Nodes, with that many replicas for each primary.
func (a *Admin) Create(ctx context.Context, replicas int) error {
	request := control.Request{Op: control.Create, Replicas: replicas}
	for _, addr := range a.Nodes {
		node, err := a.checkNewNode(ctx, addr)
		if err != nil {
			return err
		}
		request.Nodes = append(request.Nodes, node)
	}
	a.logf("forming a cluster of %d nodes", len(a.Nodes))
	if _, err := a.change(ctx, request); err != nil {
		return err
	}
	return a.welcome(ctx, request.Nodes...)
}

func (a *Admin) welcome(ctx context.Context, newcomers ...topology.Node) error {
	if _, err := a.awaitSettled(ctx, newcomers...); err != nil {
		return err
	}
	a.awaitInSync(ctx, newcomers...)
	return nil
}

func find(l *topology.Layout, name string) (*topology.Node, error) {
	i := slices.IndexFunc(l.Nodes, func(n topology.Node) bool { return n.Addr == name || n.ID == name })
	if i < 0 {
		return nil, fmt.Errorf("the cluster has no node with the address or id %s", name)
	}
	return &l.Nodes[i], nil
}

// Add brings in a node as a replica in the shard of another, or as a primary without slots if none is named.
func (a *Admin) Add(ctx context.Context, addr, replicaOf string) error {
	state, err := a.describe(ctx)
	if err != nil {
		return err
	}
	node, err := a.checkNewNode(ctx, addr)
	if err != nil {
		return err
	}
	if replicaOf != "" {
		primary, err := find(state.Layout, replicaOf)
		if err != nil {
			return err
		}
		node.Shard = primary.Shard
	}
	a.logf("adding %s", addr)
	if _, err := a.change(ctx, control.Request{Op: control.Add, Node: node}); err != nil {
		return err
	}
	return a.welcome(ctx, node)
}

// Remove takes a node out, after moving its slots to the other primaries if it has any.
func (a *Admin) Remove(ctx context.Context, name string, moved func(done, total int)) error {
	state, err := a.describe(ctx)
	if err != nil {
		return err
	}
	node, err := find(state.Layout, name)
	if err != nil {
		return err
	}
	if state.Layout.Shard(node.Shard).Primary == node.ID {
		if err := a.balance(ctx, node.Shard, moved); err != nil {
			return err
		}
	}
	a.logf("removing %s", node.Addr)
	if _, err := a.change(ctx, control.Request{Op: control.Remove, Node: *node}); err != nil {
		return err
	}
	_, err = a.awaitSettled(ctx)
	return err
}

// Rebalance gives every primary an equal share of the slots.
func (a *Admin) Rebalance(ctx context.Context, moved func(done, total int)) error {
	if _, err := a.describe(ctx); err != nil {
		return err
	}
	if err := a.balance(ctx, 0, moved); err != nil {
		return err
	}
	_, err := a.awaitSettled(ctx)
	return err
}

// maxCancelledMoves is how many moves in a row may be cancelled before balance gives up.
const maxCancelledMoves = 5

// balance starts one move after another. The nodes carry each out, so it is safe to interrupt.
func (a *Admin) balance(ctx context.Context, draining uint64, moved func(done, total int)) error {
	total, before, setbacks := 0, 0, 0
	for {
		state, err := a.awaitNoMove(ctx)
		if err != nil {
			return err
		}
		move, remaining, err := state.Layout.Balance(draining)
		total = max(total, remaining)
		if err != nil {
			return err
		}
		moved(total-remaining, total)
		if remaining == 0 {
			return nil
		}
		setbacks++
		if remaining != before {
			before, setbacks = remaining, 0
		}
		if setbacks > maxCancelledMoves {
			return errors.New("the nodes keep calling the move off; their logs say why")
		}
		if _, err := a.change(ctx, control.Request{Op: control.BeginMove, Move: move}); err != nil {
			a.logf("trying again: %v", err)
		}
	}
}

// awaitNoMove waits without limit for a move, which takes as long as its data.
func (a *Admin) awaitNoMove(ctx context.Context) (control.Response, error) {
	for ; ; time.Sleep(poll) {
		state, err := a.await(ctx, allServing)
		if err != nil || state.Layout.Move == nil {
			return state, err
		}
	}
}
