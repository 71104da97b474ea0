// Package clusteradmin creates, describes and changes a cluster through its nodes.
package clusteradmin

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

const (
	// waitTimeout bounds the wait for an election, a failover or a node's answer.
	waitTimeout = 30 * time.Second
	poll        = 20 * time.Millisecond
)

// An Admin works on one cluster.
type Admin struct {
	// Login is how to log in to any node. Its host and port are not used.
	Login endpoint.Endpoint
	// Nodes are addresses to ask. Those of the last layout seen are added.
	Nodes []string
	// Progress gets a line for each step.
	Progress io.Writer
}

func (a *Admin) logf(format string, args ...any) { fmt.Fprintf(a.Progress, format+"\n", args...) }

func (a *Admin) dial(ctx context.Context, addr string) (*resp.Client, error) {
	host, port, err := net.SplitHostPort(addr)
	node := a.Login
	if err == nil {
		node.Host = host
		node.Port, err = strconv.Atoi(port)
	}
	if err != nil || host == "" {
		return nil, fmt.Errorf("%q is not HOST:PORT", addr)
	}
	return node.Dial(ctx)
}

// do runs a command on one node.
func (a *Admin) do(ctx context.Context, addr string, command ...string) (resp.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	client, err := a.dial(ctx, addr)
	if err != nil {
		return resp.Value{}, err
	}
	defer client.Close()
	reply, err := endpoint.Do(ctx, client, command...)
	if err != nil {
		err = fmt.Errorf("%s: %w", addr, err)
	}
	return reply, err
}

// askNode sends a request by way of one node.
func (a *Admin) askNode(ctx context.Context, addr string, request control.Request) (control.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	client, err := a.dial(ctx, addr)
	if err != nil {
		return control.Response{}, err
	}
	defer client.Close()
	id, err := endpoint.Do(ctx, client, "CLUSTER", "MYID")
	if err != nil {
		return control.Response{}, fmt.Errorf("%s: %w", addr, err)
	}
	conn, err := control.Upgrade(ctx, client, control.ForRequests, id.Text)
	if err != nil {
		return control.Response{}, fmt.Errorf("%s: %w", addr, err)
	}
	return control.Call(ctx, control.NewLink[control.Request, control.Response](conn), request)
}

// describe asks each known node until one answers, and puts that one first.
func (a *Admin) describe(ctx context.Context) (state control.Response, err error) {
	for i, addr := range a.Nodes {
		state, err = a.askNode(ctx, addr, control.Request{Op: control.Describe})
		if err == nil {
			a.Nodes[0], a.Nodes[i] = addr, a.Nodes[0]
			for _, n := range state.Layout.Nodes {
				if !slices.Contains(a.Nodes, n.Addr) {
					a.Nodes = append(a.Nodes, n.Addr)
				}
			}
			break
		}
	}
	return state, err
}

// change sends a request by way of the node that last answered.
func (a *Admin) change(ctx context.Context, request control.Request) (control.Response, error) {
	return a.askNode(ctx, a.Nodes[0], request)
}

// await returns the first state that check accepts, or its last objection.
func (a *Admin) await(ctx context.Context, check func(control.Response) error) (control.Response, error) {
	for began := time.Now(); ; time.Sleep(poll) {
		state, err := a.describe(ctx)
		if err == nil {
			err = check(state)
		}
		if err == nil || ctx.Err() != nil || time.Since(began) > waitTimeout {
			return state, err
		}
	}
}

func allServing(state control.Response) error {
	for _, s := range state.Layout.Shards {
		if s.State != topology.Serving {
			return fmt.Errorf("the shard of %s has no primary", state.Layout.Node(s.Primary).Addr)
		}
	}
	return nil
}

// awaitSettled returns when every shard has a primary, and every live node votes and routes by the same layout. It also
// waits for the new nodes, which the leader counts as down until their first heartbeat.
func (a *Admin) awaitSettled(ctx context.Context, newcomers ...topology.Node) (control.Response, error) {
	return a.await(ctx, func(state control.Response) error {
		l := state.Layout
		if state.Voters != len(l.Nodes) {
			return fmt.Errorf("%d nodes vote, not %d", state.Voters, len(l.Nodes))
		}
		for _, n := range newcomers {
			if state.Health[n.ID].Down {
				return fmt.Errorf("%s was added but does not report; see its log, and masterauth", n.Addr)
			}
		}
		if err := allServing(state); err != nil {
			return err
		}
		for _, n := range l.Nodes {
			if state.Health[n.ID].Down {
				continue
			}
			info, err := a.do(ctx, n.Addr, "CLUSTER", "INFO")
			if err != nil {
				return err
			}
			if !strings.Contains(info.Text, "cluster_state:ok") ||
				!strings.Contains(info.Text, fmt.Sprintf("cluster_current_epoch:%d\r", l.Version)) {
				return fmt.Errorf("%s is not in touch with the others; see its log, and masterauth", n.Addr)
			}
		}
		return nil
	})
}

// awaitInSync gives new replicas some time to catch up. One that needs more is no failure: it copies in the background.
func (a *Admin) awaitInSync(ctx context.Context, newcomers ...topology.Node) {
	_, err := a.await(ctx, func(state control.Response) error {
		for _, newcomer := range newcomers {
			n := state.Layout.Node(newcomer.ID)
			if n != nil && state.Layout.Shard(n.Shard).Primary != n.ID && !isInSync(state, n.ID) {
				return fmt.Errorf("%s is not in sync yet; INFO replication there shows its progress", n.Addr)
			}
		}
		return nil
	})
	if err != nil {
		a.logf("%v", err)
	}
}
