package raftnode

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/ninegrid/ninegrid/internal/topology"
)

// stateFormat is the version of what the cluster folder holds.
const stateFormat = "1"

// consensus is Raft with its files, and the layout that results from its log.
type consensus struct {
	*raft.Raft
	files   *raftboltdb.BoltStore
	store   *raftStore
	links   *raftLinks
	layouts layoutMachine
	// transferTerm is the last term in which the node tried to pass on the leadership.
	transferTerm atomic.Uint64
}

func openConsensus(n *Node, dir string) (c *consensus, err error) {
	dir = filepath.Join(dir, "cluster")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	store, err := raftboltdb.NewBoltStore(filepath.Join(dir, "raft.db"))
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			store.Close()
		}
	}()
	if format, err := loadOrStore(store, "format", stateFormat); err != nil {
		return nil, err
	} else if format != stateFormat {
		return nil, fmt.Errorf("%s has format %s, which is newer than this version's", dir, format)
	}
	id := make([]byte, 20)
	_, _ = rand.Read(id) // never fails
	n.id, err = loadOrStore(store, "node", hex.EncodeToString(id))
	if err != nil {
		return nil, err
	}
	logger := newRaftLogger(n)
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, 2, logger)
	if err != nil {
		return nil, err
	}
	c = &consensus{files: store, store: &raftStore{raftFiles: store, errorLog: &n.errorLog}, links: newRaftLinks(n)}
	c.layouts.logger = n.Logger
	c.layouts.current.Store(new(topology.Layout))
	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger, settings.ShutdownOnRemove = raft.ServerID(n.id), logger, false
	// A new leader is in office before the old one's leases end.
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = n.timeout/5, n.timeout/5, n.timeout/5
	transport := &raftTransport{
		NetworkTransport: raft.NewNetworkTransportWithLogger(c.links, idleLinks, n.timeout, logger), node: n,
	}
	c.Raft, err = raft.NewRaft(settings, &c.layouts, c.store, c.store, snapshots, transport)
	transport.raft.Store(c.Raft)
	return c, err
}

// loadOrStore returns the value that is stored under a name. If there is none, it stores the one given.
func loadOrStore(store *raftboltdb.BoltStore, name, value string) (string, error) {
	key := []byte("ninegrid-" + name)
	kept, err := store.Get(key)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return value, store.Set(key, []byte(value))
	}
	return string(kept), err
}

func (c *consensus) close() error { return errors.Join(c.Shutdown().Error(), c.files.Close()) }

// A Raft address carries the node's id, which a link checks.
func raftAddress(node topology.Node) raft.ServerAddress {
	return raft.ServerAddress(node.ID + "@" + node.Addr)
}

func nodeAt(address raft.ServerAddress) topology.Node {
	id, addr, _ := strings.Cut(string(address), "@")
	return topology.Node{ID: id, Addr: addr}
}

func (c *consensus) voters() []raft.Server { return c.GetConfiguration().Configuration().Servers }

// transfer starts to pass the leadership to a node or, for nil, to the most current. It returns nil if that has been
// tried in this term: raftTransport holds on to a node that is away, and a second transfer would stall Raft meanwhile.
func (c *consensus) transfer(to *topology.Node) raft.Future {
	term := c.CurrentTerm()
	switch {
	case c.transferTerm.Swap(term) == term:
		return nil
	case to == nil:
		return c.LeadershipTransfer()
	}
	return c.LeadershipTransferToServer(raft.ServerID(to.ID), raftAddress(*to))
}

var errNoLeader = errors.New("the node knows no leader: it is not in a cluster, or cannot reach most of it")

func (c *consensus) leader() (topology.Node, error) {
	_, id := c.LeaderWithID()
	for _, voter := range c.voters() {
		if voter.ID == id {
			return nodeAt(voter.Address), nil
		}
	}
	return topology.Node{}, errNoLeader
}

// whileLeads returns a context that ends when the given node is no longer known as the leader, or after a time-out.
func (c *consensus) whileLeads(parent context.Context, id string, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(parent, limit)
	observer := raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if change, ok := o.Data.(raft.LeaderObservation); ok && string(change.LeaderID) != id {
			cancel()
		}
		return false
	})
	c.RegisterObserver(observer)
	return ctx, func() { c.DeregisterObserver(observer); cancel() }
}

// A proposal is an entry of Raft's log.
type proposal struct {
	// Term is the Raft term in which the change was decided. The decision rests on the heartbeats that that leader had
	// received, so the entry is ignored if it was logged in another term.
	Term   uint64           `json:"term"`
	Layout *topology.Layout `json:"layout"`
}

// layoutMachine is Raft's state machine.
type layoutMachine struct {
	current atomic.Pointer[topology.Layout]
	logger  *slog.Logger
}

func (lm *layoutMachine) Apply(entry *raft.Log) any {
	var p proposal
	if err := json.Unmarshal(entry.Data, &p); err != nil { // only a leader is told the result
		lm.logger.Error("an entry of Raft's log cannot be read", "index", entry.Index, "error", err)
		return err
	}
	if p.Term != entry.Term || p.Layout.Version != lm.current.Load().Version+1 {
		return errors.New("the leader changed meanwhile")
	}
	lm.current.Store(p.Layout)
	return nil
}

func (lm *layoutMachine) Snapshot() (raft.FSMSnapshot, error) {
	encoded, err := json.Marshal(lm.current.Load())
	return layoutSnapshot(encoded), err
}

func (lm *layoutMachine) Restore(from io.ReadCloser) error {
	layout := new(topology.Layout)
	if err := json.NewDecoder(from).Decode(layout); err != nil {
		return err
	}
	lm.current.Store(layout)
	return nil
}

type layoutSnapshot []byte

func (layoutSnapshot) Release() {}

func (s layoutSnapshot) Persist(sink raft.SnapshotSink) error {
	_, err := sink.Write(s)
	return err
}
