// Package replication streams a node's log to its replicas, and follows a primary. docs/replication.md describes the
// protocol. It is not a supported API.
package replication

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/role"
	"github.com/ninegrid/ninegrid/persistence"
)

// A Host is the server around a Node.
type Host interface {
	// SetRole starts or stops refusing writes, and returns once no write that began earlier is running.
	SetRole(isReplica bool, primary string)
	// SetLinkDown and SetShortOfReplicas must not wait.
	SetLinkDown(down bool)
	SetShortOfReplicas(short bool)
	// Deliver gives the primary's message to this node's subscribers.
	Deliver(role.Message)
	// Port is the plain TCP port that clients reach.
	Port() int
}

// Options are what a Node works with.
type Options struct {
	Keyspace *engine.Keyspace
	Store    *persistence.Store
	Settings func() *config.Settings
	Logger   *slog.Logger
	Host     Host
	// Managed says that a cluster assigns the role: the node starts detached, and its role is not saved.
	Managed bool
}

// ErrClosed says that the node is not running.
var ErrClosed = errors.New("replication is not running")

// A Node is one server's side of replication. It may follow a primary and feed replicas at the same time.
//
//	New -> Store.Recover -> Start -> Follow, Promote, Serve... -> Close
type Node struct {
	Options
	id      string
	backlog backlog
	// hasReplicated says that this data folder has had a primary or a replica. Only then is a full backlog kept.
	hasReplicated atomic.Bool
	feeds         feedSet
	// acceptAnyHistory is set when an operator names the primary, until the node has synced with it. Meanwhile even a
	// primary with unrelated data is copied.
	acceptAnyHistory atomic.Bool
	setAsides        atomic.Int64

	// changing is held throughout a change of role, and comes before every other lock.
	changing sync.Mutex
	running  bool
	link     *link
	// saving orders the writes of the role file.
	saving sync.Mutex
	saved  persistence.Role

	mu       sync.Mutex
	state    role.Status // only the role and the link
	failover *failover
}

// New takes the role from the settings and the data folder. The store has not yet been recovered, so the end of its
// log refills the backlog.
func New(options Options) (*Node, error) {
	n := &Node{Options: options, id: rand.Text()}
	saved, found, err := n.Store.LoadRole()
	if err != nil {
		return nil, err
	}
	configured := n.Settings().ReplicaOf
	primary := configured
	if n.Managed {
		primary = ""
	} else if found && saved.Configured == configured {
		primary = saved.Primary
	}
	if primary != configured && !n.Managed {
		n.Logger.Info("keeping the role that REPLICAOF gave", "primary", primary, "replicaof", configured)
	}
	n.saved = persistence.Role{Primary: primary, Configured: configured}
	n.hasReplicated.Store(found || primary != "" || n.Managed)
	n.acceptAnyHistory.Store(primary != saved.Primary)
	n.backlog.limit = n.backlogLimit
	n.Store.SetTap(n.backlog.append)
	n.applyRole(n.Managed || primary != "", primary)
	return n, nil
}

// idleBacklog is all that a node keeps until it has a primary or a replica.
const idleBacklog = 256 << 10

func (n *Node) backlogLimit() int64 {
	if n.hasReplicated.Load() {
		return n.Settings().ReplBacklogSize
	}
	return idleBacklog
}

// Start is called once the data is loaded, before any command may use it.
func (n *Node) Start() {
	n.changing.Lock()
	defer n.changing.Unlock()
	n.running = true
	n.backlog.continueAt(n.Store.Cut())
	st := n.Status()
	switch {
	case !st.IsReplica && n.Offset() == 0: // it has nothing in common with replicas that hold data
		n.setHistory(persistence.History{}.Branch(0))
	case !st.IsReplica:
		n.branch() // replicas may hold records that this node's disk lost
	case st.Primary != "":
		n.link = n.startLink(st.Primary)
	}
	if n.hasReplicated.Load() {
		_ = n.saveRole() // it has logged the error
	}
	n.Review()
	n.feeds.start(n.Review)
}

// branch starts a new history at the present position. Nothing is being applied.
func (n *Node) branch() { n.setHistory(branchFrom(n.Store.Cut())) }

// setHistory changes the history, and drops the replicas so that they learn of it.
func (n *Node) setHistory(history persistence.History) {
	_ = n.Store.SetHistory(history) // a failing log takes no records until it has written this too
	n.backlog.continueAt(n.Store.Cut())
	n.feeds.forgetAcks()
}

// applyRole tells the keyspace and the commands whether the node is a replica.
func (n *Node) applyRole(isReplica bool, primary string) {
	n.Keyspace.SetReplica(isReplica)
	n.Host.SetLinkDown(isReplica)
	n.Host.SetRole(isReplica, primary)
	n.update(func(st *role.Status) {
		*st = role.Status{IsReplica: isReplica, Primary: primary, Link: role.Connecting}
	})
	n.Review()
}

func (n *Node) update(change func(*role.Status)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.state)
}

// Follow makes the node a replica of a host:port. Like Promote and Detach, it is called with no keys held, returns
// once the former role has ended, and does nothing if the node has that role, unless it is refusing that primary's
// history. The role holds even if it could not be saved, which is the only error besides ErrClosed.
func (n *Node) Follow(addr string) error { return n.change(true, addr) }

// Promote makes the node a primary.
func (n *Node) Promote() error { return n.change(false, "") }

// Detach makes the node a replica of nobody, so its data stops changing. It goes on feeding its own replicas.
func (n *Node) Detach() error { return n.change(true, "") }

func (n *Node) change(isReplica bool, primary string) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if !n.running {
		return ErrClosed
	}
	if st := n.Status(); st.IsReplica == isReplica && st.Primary == primary && !st.Refusing {
		return nil
	}
	err := n.switchRole(isReplica, primary)
	if primary != "" {
		n.link = n.startLink(primary)
	}
	return err
}

// demote makes the node a replica. It does not connect to its primary until connect is called.
func (n *Node) demote(primary string) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if !n.running {
		return ErrClosed
	}
	return n.switchRole(true, primary)
}

func (n *Node) connect() error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if !n.running {
		return ErrClosed
	}
	if primary := n.Status().Primary; primary != "" && n.link == nil {
		n.link = n.startLink(primary)
	}
	return nil
}

// switchRole ends the present role and saves the next. The caller holds n.changing.
func (n *Node) switchRole(isReplica bool, primary string) error {
	n.stopLink()
	n.acceptAnyHistory.Store(true)
	if !isReplica {
		n.branch()
	}
	n.hasReplicated.Store(true)
	n.saving.Lock()
	n.saved.Primary = primary
	n.saving.Unlock()
	err := n.saveRole() // before the first write, which a restart in the former role would throw away
	n.applyRole(isReplica, primary)
	n.Flush() // a former primary's replicas, and whoever compares positions, see all that it has
	n.Logger.Info("the role has changed", "replica", isReplica, "primary", primary, "offset", n.Offset())
	return err
}

func (n *Node) stopLink() {
	if n.link != nil {
		n.link.stop()
		n.link = nil
	}
}

func (n *Node) saveRole() error {
	if n.Managed {
		return nil
	}
	n.saving.Lock()
	defer n.saving.Unlock()
	err := n.Store.SaveRole(n.saved)
	if err != nil {
		n.Logger.Error("cannot save the role", "error", err)
		return fmt.Errorf("the role has changed, but will not survive a restart: %w", err)
	}
	return nil
}

// Offset is the position after the last record applied.
func (n *Node) Offset() int64 { return n.Store.Cut().Position }

// Flush writes the records applied so far, unless the log is failing, and returns Written.
func (n *Node) Flush() int64 {
	_ = n.Store.Await(false, nil) // it fails only for a writer
	return n.Written()
}

// Status never waits, so it may be called with keys held.
func (n *Node) Status() role.Status {
	n.mu.Lock()
	st := n.state
	if n.failover != nil {
		st.Failover = n.failover.state
	}
	n.mu.Unlock()
	st.SetAsides = n.setAsides.Load()
	n.feeds.describe(&st, n.Settings().MinReplicasMaxLag)
	start, end := n.backlog.bounds()
	st.BacklogLimit, st.BacklogStart, st.BacklogBytes = n.Settings().ReplBacklogSize, start, end-start
	cut := n.Store.Cut()
	st.Offset, st.HistoryID = cut.Position, cut.History.ID
	st.FormerID, st.FormerEnd = cut.History.Former, cut.History.FormerEnd
	return st
}

// Review applies min-replicas-to-write and the limit on slow replicas. It never waits.
func (n *Node) Review() {
	settings := n.Settings()
	_, end := n.backlog.bounds()
	n.feeds.dropSlow(settings.OutputLimits.Replica, end)
	n.mu.Lock()
	defer n.mu.Unlock()
	st := role.Status{}
	n.feeds.describe(&st, settings.MinReplicasMaxLag)
	required := !n.state.IsReplica && settings.MinReplicasMaxLag > 0
	n.Host.SetShortOfReplicas(required && st.GoodReplicas < settings.MinReplicasToWrite)
}

// Close stops following, gives the replicas that long to take the last records, and drops them.
func (n *Node) Close(grace time.Duration) {
	n.changing.Lock()
	n.running = false
	n.stopLink()
	n.changing.Unlock()
	n.AbortFailover()
	n.awaitAll(grace)
	n.feeds.close()
}
