// Package raftnode makes a server one node of a cluster. Raft stores the layout: the nodes, shards and slot owners.
//
// Each node sends heartbeats to Raft's leader. The answer carries the current layout and a lease, which is permission
// to serve clients for a short time. When a primary's lease has expired, the leader chooses another. Start with:
//
//   - failover.go: when a node counts as down, and who replaces a primary
//   - handover.go: planned failovers
//   - lease.go, heartbeat.go and leader.go: how leases are checked, requested and granted
//   - insync.go: which replicas a primary waits for
//   - move.go, mirror.go and feed.go: copying keys between shards
//
// The package is not a supported API.
package raftnode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/role"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A Host is the server that a Node controls. It starts detached: neither a primary nor following one.
type Host interface {
	// Dial connects to another node and logs in.
	Dial(ctx context.Context, addr string) (*resp.Client, error)
	// Promote makes the server a primary, and Follow a replica. Detach makes it a replica of nobody, and returns once
	// its data has stopped changing.
	Promote() error
	Follow(addr string) error
	Detach() error
	// ID identifies this run of the server. A replica gives its primary the same ID.
	ID() string
	// FillReport fills in the report's history and position.
	FillReport(*topology.Report)
	// Offset is the position after the last record, and Written after the last one in the log. Flush writes the rest,
	// unless the log is failing, and returns Written.
	Offset() int64
	Written() int64
	Flush() int64
	// AwaitLog returns once every record so far is written, and SyncLog forces those to the disk.
	AwaitLog(ctx context.Context) error
	SyncLog() error
	// LogError says why the log cannot be written, if it cannot.
	LogError() error
	// Replicas describes the connected replicas.
	Replicas() []role.Replica
	// Require names the replicas that a write must reach.
	Require(ids []string)
	// Confirmed reports whether all required replicas hold the records before an offset. If not, the channel closes when
	// that may have changed.
	Confirmed(offset int64) (confirmed bool, changed <-chan struct{})
	// RoutesChanged is called after the view has changed, so that waiting commands are routed again.
	RoutesChanged()
	// Deliver gives the server's subscribers a message that was published on another node.
	Deliver(channel, payload string)
}

// Options are what a Node works with. All are required.
type Options struct {
	Host     Host
	Keyspace *engine.Keyspace
	Settings func() *config.Settings
	Logger   *slog.Logger
}

// A Node is a server's part in a cluster: Open, Start once the data is loaded, Close.
type Node struct {
	Options
	id, run string
	timeout time.Duration
	began   time.Time
	raft    *consensus

	stopping context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup

	// Readers load leaseEnd before view, so that a lease is never paired with an older layout.
	leaseEnd atomic.Int64 // a value of uptime
	view     atomic.Pointer[topology.View]
	health   atomic.Pointer[map[string]topology.Health]
	term     atomic.Pointer[term] // nil unless this node leads
	role     dataRole             // used only by sendHeartbeats
	retiring atomic.Bool
	inSync   inSyncSet
	errorLog dedupLog

	viewMu      sync.Mutex
	viewChanged chan struct{} // closed and replaced with the view

	mirrors mirrors
	relays  relays
	pool    pool
}

// Open reads the node's Raft state from the data folder.
func Open(options Options) (*Node, error) {
	settings := options.Settings()
	if settings.Dir == "" {
		return nil, errors.New("cluster-enabled needs a dir, in which to keep the cluster's layout")
	}
	n := &Node{Options: options, run: options.Host.ID(), timeout: settings.ClusterNodeTimeout, began: time.Now()}
	n.errorLog.logger = n.Logger
	n.stopping, n.stop = context.WithCancel(context.Background())
	var err error
	n.raft, err = openConsensus(n, settings.Dir)
	if err != nil {
		n.stop()
		return nil, fmt.Errorf("opening the cluster's state: %w", err)
	}
	n.viewChanged = make(chan struct{})
	n.view.Store(topology.NewView(new(topology.Layout), n.id, n.run))
	n.health.Store(new(map[string]topology.Health))
	n.mirrors.keyspace = n.Keyspace.Sibling()
	n.mirrors.keyspace.SetReplica(true)
	n.workers.Go(n.lead)
	return n, nil
}

// Start begins the heartbeats, through which the node gets a role and a lease. Until then it only votes in Raft.
func (n *Node) Start() {
	n.workers.Go(n.sendHeartbeats)
	n.workers.Go(n.slotLoop)
	n.workers.Go(n.keepInSync)
	n.workers.Go(n.handOverOnDiskFault)
}

// Close stops all work and ends the links that Serve runs.
func (n *Node) Close() error {
	n.stop()
	err := n.raft.close()
	n.mirrors.close()
	n.relays.close()
	n.workers.Wait()
	n.pool.close()
	return err
}

func (n *Node) uptime() time.Duration { return time.Since(n.began) }

// tick is the period of heartbeats.
func (n *Node) tick() time.Duration { return n.timeout / 8 }

// Fault says what is wrong with the node's disk, if anything.
func (n *Node) Fault() string {
	if err := n.Host.LogError(); err != nil {
		return "the log cannot be written: " + rootCause(err)
	}
	if err := n.raft.store.err(); err != nil {
		return "Raft's files cannot be written: " + rootCause(err)
	}
	return ""
}

// Health returns what the leader last said of each node.
func (n *Node) Health() map[string]topology.Health { return *n.health.Load() }

// watchView returns the view, and a channel that closes when there is another.
func (n *Node) watchView() (*topology.View, <-chan struct{}) {
	n.viewMu.Lock()
	defer n.viewMu.Unlock()
	return n.view.Load(), n.viewChanged
}

// whileView returns a context that is cancelled as soon as holds is false of the node's view.
func (n *Node) whileView(parent context.Context, holds func(*topology.View) bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		for view, changed := n.watchView(); holds(view); view, changed = n.watchView() {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}

// changeView replaces the view, and returns once no command runs under the former view.
func (n *Node) changeView(change func(old *topology.View) *topology.View) {
	n.viewMu.Lock()
	defer n.viewMu.Unlock()
	view := change(n.view.Load())
	n.view.Store(view)
	n.Keyspace.SetNotOwned(view.NotOwned)
	close(n.viewChanged)
	n.viewChanged = make(chan struct{})
}

// Serve returns the function that runs a link which another node, or a tool, has asked for. The caller names the node
// that it expects, so a node that has lost its files and has a new id is not mistaken for the old one.
func (n *Node) Serve(purpose, id string) (func(net.Conn), error) {
	serve := map[control.Purpose]func(net.Conn){
		control.ForRaft: n.raft.links.serve, control.ForRequests: n.serveRequests,
		control.ForFeed: n.serveFeed, control.ForMessages: n.serveMessages,
	}[control.Purpose(purpose)]
	switch {
	case serve == nil:
		return nil, errors.New("there is no such kind of link")
	case id != n.id:
		return nil, fmt.Errorf("this is another node, %s", n.id)
	}
	return func(conn net.Conn) {
		defer context.AfterFunc(n.stopping, func() { conn.Close() })()
		serve(conn)
	}, nil
}

func (n *Node) dial(ctx context.Context, to topology.Node, purpose control.Purpose) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, n.timeout)
	defer cancel()
	client, err := n.Host.Dial(ctx, to.Addr)
	if err != nil {
		return nil, err
	}
	return control.Upgrade(ctx, client, purpose, to.ID)
}

// sleep waits for that long, and returns false if the context ends first.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
