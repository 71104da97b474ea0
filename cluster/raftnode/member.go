// Package raftnode makes a server one node of a cluster. Raft holds the layout; its leader grants leases and replaces
// primaries, and each node acts on the layout that comes with its lease. It is not a supported API.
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

// A Host is the server around a Member. It starts detached.
type Host interface {
	// Dial connects to another node and logs in.
	Dial(ctx context.Context, addr string) (*resp.Client, error)
	// Promote makes the server a primary, and Follow a replica. Detach makes it a replica of nobody, and returns once
	// its data has stopped changing.
	Promote() error
	Follow(addr string) error
	Detach() error
	// ID names the process, also to its primary.
	ID() string
	// Standing fills in the report's history and position.
	Standing(*topology.Report)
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
	// Confirmed reports whether the replicas named to Require hold the records before an offset. If not, the channel
	// closes when that may have changed.
	Replicas() []role.Replica
	Require(ids []string)
	Confirmed(offset int64) (confirmed bool, changed <-chan struct{})
	// RoutesChanged follows a new view.
	RoutesChanged()
	// Deliver gives the server's subscribers a message that was published on another node.
	Deliver(channel, payload string)
}

// Options are what a Member works with. All are required.
type Options struct {
	Host     Host
	Keyspace *engine.Keyspace
	Settings func() *config.Settings
	Logger   *slog.Logger
}

// A Member is a server's part in a cluster: Open, Start once the data is loaded, Close.
type Member struct {
	Options
	id, run string
	timeout time.Duration
	began   time.Time
	raft    *consensus

	stopping context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup

	// Readers load leaseEnd before view, so that a lease is never paired with an older layout.
	leaseEnd atomic.Int64 // on the clock of uptime
	view     atomic.Pointer[topology.View]
	health   atomic.Pointer[map[string]topology.Health]
	term     atomic.Pointer[term] // nil unless this node leads
	duty     duty                 // belongs to the heartbeats
	retiring atomic.Bool
	inSync   inSyncSet
	troubles troubleLog

	viewMu      sync.Mutex
	viewChanged chan struct{} // closed and replaced with the view

	mirrors mirrors
	relays  relays
	pool    pool
}

// Open reads the node's Raft state from the data folder.
func Open(options Options) (*Member, error) {
	settings := options.Settings()
	if settings.Dir == "" {
		return nil, errors.New("cluster-enabled needs a dir, in which to keep the cluster's layout")
	}
	m := &Member{Options: options, run: options.Host.ID(), timeout: settings.ClusterNodeTimeout, began: time.Now()}
	m.troubles.logger = m.Logger
	m.stopping, m.stop = context.WithCancel(context.Background())
	var err error
	m.raft, err = openConsensus(m, settings.Dir)
	if err != nil {
		m.stop()
		return nil, fmt.Errorf("opening the cluster's state: %w", err)
	}
	m.viewChanged = make(chan struct{})
	m.view.Store(topology.NewView(new(topology.Layout), m.id, m.run))
	m.health.Store(new(map[string]topology.Health))
	m.mirrors.keyspace = m.Keyspace.Sibling()
	m.mirrors.keyspace.SetReplica(true)
	m.workers.Go(m.lead)
	return m, nil
}

// Start makes the node report for duty. Until then it only votes.
func (m *Member) Start() {
	m.workers.Go(m.sendHeartbeats)
	m.workers.Go(m.tendSlots)
	m.workers.Go(m.keepInSync)
	m.workers.Go(m.yieldOnFault)
}

// Close stops all work and ends the links that Serve runs.
func (m *Member) Close() error {
	m.stop()
	err := m.raft.close()
	m.mirrors.close()
	m.relays.close()
	m.workers.Wait()
	m.pool.close()
	return err
}

func (m *Member) uptime() time.Duration { return time.Since(m.began) }

// tick is the period of heartbeats.
func (m *Member) tick() time.Duration { return m.timeout / 8 }

// View returns the node's view, and whether its lease still vouches for it.
func (m *Member) View() (view *topology.View, leased bool) {
	end := time.Duration(m.leaseEnd.Load())
	return m.view.Load(), m.uptime() < end
}

// Tenure is that of the present view.
func (m *Member) Tenure() uint64 { return m.view.Load().Tenure() }

// Fault says what is wrong with the node's disk, if anything.
func (m *Member) Fault() string {
	if err := m.Host.LogError(); err != nil {
		return "the log cannot be written: " + rootCause(err)
	}
	if err := m.raft.store.err(); err != nil {
		return "Raft's files cannot be written: " + rootCause(err)
	}
	return ""
}

// MayAcknowledge is asked last before the reply to a write is sent, with the Tenure from before the write, so that a
// primary which was held up past its lease acknowledges nothing beside its successor. A lease may lapse only because
// the leader is slow or changing, so it waits a while for the next.
func (m *Member) MayAcknowledge(tenure uint64, cancel <-chan struct{}) bool {
	for deadline := m.uptime() + m.timeout; ; {
		view, leased := m.View()
		if view.Tenure() != tenure {
			return false
		}
		if leased || !view.Primary { // then it has not been one since, and the change was to no slot's data
			return true
		}
		select {
		case <-time.After(m.tick() / 10):
			if m.uptime() < deadline {
				continue
			}
		case <-cancel:
		}
		return false
	}
}

// Health returns what the leader last said of each node.
func (m *Member) Health() map[string]topology.Health { return *m.health.Load() }

// watchView returns the view, and a channel that closes when there is another.
func (m *Member) watchView() (*topology.View, <-chan struct{}) {
	m.viewMu.Lock()
	defer m.viewMu.Unlock()
	return m.view.Load(), m.viewChanged
}

// while returns a context that ends with the first view of which holds is false.
func (m *Member) while(parent context.Context, holds func(*topology.View) bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		for view, changed := m.watchView(); holds(view); view, changed = m.watchView() {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, cancel
}

// changeView returns once no command runs under the former view.
func (m *Member) changeView(change func(old *topology.View) *topology.View) {
	m.viewMu.Lock()
	defer m.viewMu.Unlock()
	view := change(m.view.Load())
	m.view.Store(view)
	m.Keyspace.SetNotOwned(view.NotOwned)
	close(m.viewChanged)
	m.viewChanged = make(chan struct{})
}

// Serve returns the function that runs a link which another node, or a tool, has asked for. The id keeps a node that
// has lost its files from standing in for its former self.
func (m *Member) Serve(purpose, id string) (func(net.Conn), error) {
	serve := map[control.Purpose]func(net.Conn){
		control.ForRaft: m.raft.links.serve, control.ForRequests: m.serveRequests,
		control.ForFeed: m.serveFeed, control.ForMessages: m.serveMessages,
	}[control.Purpose(purpose)]
	switch {
	case serve == nil:
		return nil, errors.New("there is no such kind of link")
	case id != m.id:
		return nil, fmt.Errorf("this is another node, %s", m.id)
	}
	return func(conn net.Conn) {
		defer context.AfterFunc(m.stopping, func() { conn.Close() })()
		serve(conn)
	}, nil
}

func (m *Member) dial(ctx context.Context, to topology.Node, purpose control.Purpose) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	client, err := m.Host.Dial(ctx, to.Addr)
	if err != nil {
		return nil, err
	}
	return control.Upgrade(ctx, client, purpose, to.ID)
}

// pause reports whether the context outlived the wait.
func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
