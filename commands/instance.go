package commands

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/acl"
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
	table    *table
	settings atomic.Pointer[config.Settings]
	logger   *slog.Logger
	started  time.Time
	stats    stats
	gauges   gauges
	host     Host
	storage  Storage
	cluster  Cluster // nil for a server on its own
	runID    string

	replication         Replication
	isReplica, linkDown atomic.Bool

	rules     ruleRunners
	userFiles userFiles

	loading atomic.Bool
	refusal atomic.Pointer[replyError] // the first of refusals
	blocked atomic.Int64               // sessions that are blocked

	users    *acl.Users
	pause    atomic.Pointer[pause]
	monitors monitors
	denials  denialLog
	slowlog  slowlog
	hub      hub
	tracking tracking
	evictor  evictor

	watchGroups  watchGroups
	clientMemory *quota.Pool

	mu       sync.Mutex
	refusals [refusalCauses]replyError
	sessions map[uint64]*Session
	lastID   uint64
}

// NewInstance returns an Instance without sessions. It starts no goroutine.
func NewInstance(options Options) *Instance {
	inst := &Instance{
		keyspace: options.Keyspace,
		table:    newTable(),
		logger:   options.Logger,
		started:  time.Now(),
		host:     noHost{},
		storage:  noStorage{},
		runID:    newRunID(),
		sessions: map[uint64]*Session{},
	}
	inst.replication = noReplication{}
	inst.settings.Store(&options.Settings)
	inst.clientMemory = quota.New(inst.clientMemoryLimit)
	inst.stats.init(len(inst.table.all))
	inst.users = acl.NewUsers(inst.table.catalog)
	inst.requirePassword(options.Settings.RequirePass)
	inst.userFiles.configured.password = *inst.userFiles.password.Load()
	inst.keyspace.SetWorkerNotifier(inst.attendToRules)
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

// uptime is the monotonic clock by which commands are timed.
func (inst *Instance) uptime() time.Duration { return time.Since(inst.started) }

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
	inst.refusals[cause] = replyError(text)
	if first := cmp.Or(inst.refusals[:]...); first != "" {
		inst.refusal.Store(&first)
	} else {
		inst.refusal.Store(nil)
	}
}

func (inst *Instance) refusalOf(sp *spec) error {
	if refusal := inst.refusal.Load(); refusal != nil && sp.is(flagWrite) {
		return *refusal
	}
	return nil
}

// openSessions returns the sessions, oldest first.
func (inst *Instance) openSessions() []*Session {
	inst.mu.Lock()
	sessions := slices.Collect(maps.Values(inst.sessions))
	inst.mu.Unlock()
	slices.SortFunc(sessions, func(a, b *Session) int { return cmp.Compare(a.id, b.id) })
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
	inst.watchGroups.sweep(inst.keyspace.Now())
	// While writes are paused or refused nothing may reach the log; what has expired stays hidden.
	if inst.stillPaused() || inst.refusal.Load() != nil {
		return false
	}
	more = inst.keyspace.Sweep(budget)
	return inst.trim(budget) || more
}
