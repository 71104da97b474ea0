package commands

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
)

// errPaused says that a command has done nothing, and is to be run again when the pause ends.
var errPaused = errors.New("the command is paused")

// A pause is a CLIENT PAUSE or a FAILOVER in force, or both. It never changes; a later one replaces it.
type pause struct {
	until    int64 // by the keyspace's clock, or 0 for no CLIENT PAUSE; a timer follows real time
	all      bool
	failover bool
}

// changePause returns the new pause. If that holds less than the old one, the clients that wait look again.
func (inst *Instance) changePause(change func(*pause)) pause {
	for {
		old := inst.pause.Load()
		var before pause
		if old != nil {
			before = *old
		}
		next := before
		change(&next)
		replacement := &next
		if next == (pause{}) {
			replacement = nil
		}
		if !inst.pause.CompareAndSwap(old, replacement) {
			continue
		}
		if before.until > next.until || before.failover && !next.failover {
			for _, s := range inst.openSessions() {
				s.client.Conn.Wake()
			}
		}
		return next
	}
}

// PauseForFailover implements replication.Server.
func (c *execution) PauseForFailover(paused bool) {
	c.inst.changePause(func(p *pause) { p.failover = paused })
}

// Pause implements connection.Clients.
func (c *execution) Pause(millis int64, all bool) {
	// Commands look for a pause under their locks, so no write follows this reply.
	call.LockEverything(c.Tx)
	now, inst := c.Tx.Now(), c.inst
	until := inst.changePause(func(p *pause) { p.until, p.all = max(p.until, now+millis, 1), p.all || all }).until
	const century = 100 * 365 * 24 * 3600 * 1000
	time.AfterFunc(time.Duration(min(until-now, century))*time.Millisecond, func() { inst.resume(until) })
}

// Unpause implements connection.Clients.
func (c *execution) Unpause() { c.inst.resume(math.MaxInt64) }

// resume ends a CLIENT PAUSE whose deadline is at or before that time.
func (inst *Instance) resume(then int64) {
	inst.changePause(func(p *pause) {
		if p.until <= then {
			p.until, p.all = 0, false
		}
	})
}

// stillPaused ends a pause whose time has come, and reports whether one remains.
func (inst *Instance) stillPaused() bool {
	if inst.pause.Load() != nil {
		inst.resume(inst.keyspace.Now())
	}
	return inst.pause.Load() != nil
}

// paused reports whether the command must wait.
func (c *execution) paused() bool {
	p := c.inst.pause.Load()
	return p != nil && p.holds(c)
}

func (p *pause) holds(c *execution) bool {
	if c.Mode != call.Direct {
		return false // the write that woke it was let through
	}
	if t := c.session.transaction; t != nil && c.Spec.Is(call.FlagRunsQueue) {
		return p.all || slices.ContainsFunc(t.commands, func(q queuedCommand) bool { return q.spec.WritesOrPublishes() })
	}
	return p.all || c.Spec.WritesOrPublishes()
}
