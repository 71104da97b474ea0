package commands

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/host"
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/grids"
	"github.com/ninegrid/ninegrid/commands/internal/metrics"
	"github.com/ninegrid/ninegrid/commands/internal/monitor"
	"github.com/ninegrid/ninegrid/commands/internal/pubsub"
	"github.com/ninegrid/ninegrid/commands/internal/rules"
	"github.com/ninegrid/ninegrid/commands/internal/scripts"
	"github.com/ninegrid/ninegrid/commands/internal/tracking"
	"github.com/ninegrid/ninegrid/commands/internal/users"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/quota"
)

// Options are what an Instance works with. All are required.
type Options struct {
	// Keyspace was made with Types.
	Keyspace *engine.Keyspace
	Settings config.Settings
	Logger   *slog.Logger
}

// An Instance is the state that one server's sessions share.
type Instance struct {
	keyspace *engine.Keyspace
	table    *call.Table
	settings atomic.Pointer[config.Settings]
	logger   *slog.Logger
	metrics  *metrics.Metrics
	host     host.Host
	storage  host.Storage
	cluster  host.Cluster // nil for a server on its own
	posedAs  host.Cluster // see PoseAsCluster
	runID    string

	replication         host.Replication
	isReplica, linkDown atomic.Bool

	rules       *rules.Runners
	scripts     scripts.Runner
	watchGroups grids.WatchGroups

	loading atomic.Bool
	refusal atomic.Pointer[call.Error] // the first of refusals
	blocked atomic.Int64               // sessions that are blocked

	access   *users.Store
	pause    atomic.Pointer[pause]
	monitors monitor.Monitors
	slowlog  monitor.Slowlog
	spikes   monitor.Spikes
	hub      pubsub.Hub
	tracking tracking.Table
	evictor  evictor

	clientMemory *quota.Pool

	mu       sync.Mutex
	refusals [refusalCauses]call.Error
	sessions map[uint64]*Session
	lastID   uint64
}

// NewInstance returns an Instance without sessions. It starts no goroutine.
func NewInstance(options Options) *Instance {
	inst := &Instance{
		keyspace: options.Keyspace,
		table:    commandTable(),
		logger:   options.Logger,
		host:     noHost{},
		storage:  noStorage{},
		runID:    newRunID(),
		sessions: map[uint64]*Session{},
	}
	inst.replication = noReplication{}
	inst.settings.Store(&options.Settings)
	inst.clientMemory = quota.New(inst.clientMemoryLimit)
	inst.metrics = metrics.New(len(inst.table.All))
	inst.access = users.NewStore(inst.table, &inst.settings, inst.logger)
	inst.rules = rules.NewRunners(ruleServer{inst})
	inst.keyspace.SetWorkerNotifier(inst.rules.Attend)
	if options.Settings.NotifyKeyspaceEvents != 0 {
		tx := inst.keyspace.NewTx()
		inst.reviewObserver(tx)
		tx.Release()
	}
	if options.Settings.MaxMemory > 0 {
		tx := inst.keyspace.NewTx()
		inst.meter(tx)
		tx.Release()
	}
	return inst
}

// Settings returns the current settings, which must not be changed.
func (inst *Instance) Settings() *config.Settings { return inst.settings.Load() }

// SetLoading makes data commands answer LOADING, or ends that.
func (inst *Instance) SetLoading(loading bool) { inst.loading.Store(loading) }

// A RefusalCause is one reason to refuse writes. Of several, the first is reported.
type RefusalCause int

// The causes.
const (
	RefusedByRole RefusalCause = iota
	RefusedByStorage
	RefusedByShutdown
	RefusedByReplicas
	refusalCauses
)

// RefuseWrites makes write commands answer with text, an error with its code. The empty text lifts that cause.
func (inst *Instance) RefuseWrites(cause RefusalCause, text string) {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	inst.refusals[cause] = call.Error(text)
	if first := cmp.Or(inst.refusals[:]...); first != "" {
		inst.refusal.Store(&first)
	} else {
		inst.refusal.Store(nil)
	}
}

func (inst *Instance) refusalOf(sp *call.Spec) error {
	if refusal := inst.refusal.Load(); refusal != nil && sp.Is(call.FlagWrite) {
		return *refusal
	}
	return nil
}

// openSessions returns the sessions, oldest first.
func (inst *Instance) openSessions() []*Session {
	inst.mu.Lock()
	sessions := slices.Collect(maps.Values(inst.sessions))
	inst.mu.Unlock()
	slices.SortFunc(sessions, func(a, b *Session) int { return cmp.Compare(a.client.ID, b.client.ID) })
	return sessions
}

// sessionByID returns nil for a session that is not open.
func (inst *Instance) sessionByID(id uint64) *Session {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	return inst.sessions[id]
}

// Sweep does what the passing of time asks for, as engine.Keyspace.Sweep describes.
func (inst *Instance) Sweep(budget time.Duration) (more bool) {
	if inst.loading.Load() {
		return false
	}
	inst.keyspace.IsolateLargeKeys()
	inst.timeOutBlocked()
	inst.watchGroups.Sweep(inst.keyspace.Now())
	// While writes are paused or refused nothing may reach the log; what has expired stays hidden.
	if inst.stillPaused() || inst.refusal.Load() != nil {
		return false
	}
	more = inst.keyspace.Sweep(budget)
	return inst.trim(budget) || more
}

// newRunID returns forty random hexadecimal digits.
func newRunID() string {
	var id [20]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// Table returns the commands.
func (inst *Instance) Table() *call.Table { return inst.table }
