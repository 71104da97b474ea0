package commands

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
)

const errOutOfMemory call.Error = "OOM command not allowed when used memory > 'maxmemory'."

// evictionShare is how much of the debt one command frees. Sweep does the rest.
const evictionShare = 256 << 10

const uncheckedLimit = 2 << 20

// An evictor removes keys for one caller at a time, so that no more go than must.
type evictor struct {
	// debt is the part of the excess that came from lowering maxmemory, which no one command should wait for.
	// Any other excess is freed at once, so writers cannot outrun eviction.
	debt atomic.Int64

	mu sync.Mutex
	tx *engine.Tx
	// unchecked is the bytes evicted since the collector was last given time to free them.
	unchecked int64
}

func evictionOf(settings *config.Settings) (policy engine.Eviction, evicts bool) {
	policy.Samples = settings.MaxMemorySamples
	switch settings.MaxMemoryPolicy {
	case config.NoEviction:
		return policy, false
	case config.AllKeysLRU:
		policy.Order = engine.LeastRecentlyUsed
	case config.VolatileLRU:
		policy.Volatile, policy.Order = true, engine.LeastRecentlyUsed
	case config.VolatileTTL:
		policy.Volatile, policy.Order = true, engine.SoonestDeadline
	case config.VolatileRandom:
		policy.Volatile = true
	case config.AllKeysRandom:
	}
	return policy, true
}

// meter follows a change of maxmemory. It leaves every key locked.
func (inst *Instance) meter(tx *engine.Tx) {
	call.LockEverything(tx)
	_ = tx.Meter(inst.Settings().MaxMemory > 0) // it can only ask for the locks that are held
	inst.evictor.debt.Store(max(0, inst.excess()))
}

// excess is how far the data is above its share of maxmemory. A fifth is kept for the allocator's slack and the
// server's buffers; without it the collector would run without pause at the limit.
func (inst *Instance) excess() int64 {
	if limit := inst.Settings().MaxMemory; limit > 0 {
		return inst.keyspace.Bytes() - (limit - limit/5)
	}
	return 0
}

// makeRoom evicts keys before a command that may add data, or refuses it. A transaction is judged whole, at EXEC.
func (s *Session) makeRoom(c *execution) error {
	if s.inst.excess() <= 0 || c.Mode != call.Direct || !s.runs(c.Spec, call.FlagDenyOOM|call.FlagMayWrite) {
		return nil
	}
	// Nothing is evicted for a command that is about to be held, refused or sent to another node.
	if c.paused() || s.inst.refusal.Load() != nil || s.inst.cluster != nil && c.route() != nil {
		return nil
	}
	s.tx.Release()
	err := s.inst.makeRoom()
	s.foundNoRoom = err != nil
	if !s.runs(c.Spec, call.FlagDenyOOM) { // a script is refused only if it comes to add data
		return nil
	}
	return err
}

// makeRoom evicts one command's share, if the data is over its limit. The caller holds no keys.
func (inst *Instance) makeRoom() error {
	if inst.excess() > 0 && !inst.evict(inst.excess()-inst.evictor.debt.Load()+evictionShare) {
		return errOutOfMemory
	}
	return nil
}

// runs reports whether a command has one of the flags, or for EXEC whether a queued one has.
func (s *Session) runs(sp *call.Spec, flags call.Flag) bool {
	if s.transaction != nil && sp.Is(call.FlagRunsQueue) {
		return s.transaction.has(flags)
	}
	return sp.Is(flags)
}

// evict removes keys until the data fits or it has freed share bytes, and reports whether it could. The caller holds
// no keys.
func (inst *Instance) evict(share int64) bool {
	policy, evicts := evictionOf(inst.Settings())
	if !evicts {
		return inst.excess() <= 0
	}
	e := &inst.evictor
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.tx == nil {
		e.tx = inst.keyspace.NewTx()
	}
	defer func() { e.debt.Store(max(0, min(e.debt.Load(), inst.excess()))) }()
	for share > 0 && inst.excess() > 0 {
		size, evicted := e.tx.Evict(policy)
		if !evicted {
			return false
		}
		share -= size
		inst.metrics.EvictedKeys.Add(1)
		e.unchecked += size
		if e.unchecked > uncheckedLimit {
			e.unchecked = 0
			inst.host.AwaitMemory()
		}
	}
	return true
}

// trim is Sweep's part in eviction. It reports whether more can be done.
func (inst *Instance) trim(budget time.Duration) (more bool) {
	for start := time.Now(); inst.excess() > 0 && inst.evict(evictionShare); {
		if budget > 0 && time.Since(start) > budget {
			return true
		}
	}
	return false
}
