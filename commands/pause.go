package commands

import (
	"errors"
	"slices"
	"time"
)

// errPaused says that a command has done nothing, and is to be run again when the pause ends.
var errPaused = errors.New("the command is paused")

// A pause is a CLIENT PAUSE in force. It never changes; a later one replaces it.
type pause struct {
	until int64 // by the keyspace's clock; a timer follows real time
	all   bool
}

func runClientPause(c *call) error {
	all := true
	if c.remaining() > 2 {
		return subcommandSyntax(c)
	} else if c.remaining() == 2 {
		if all = isWord(c.args[3], "ALL"); !all && !isWord(c.args[3], "WRITE") {
			return errorf("CLIENT PAUSE mode must be WRITE or ALL")
		}
	}
	millis := c.timeoutMillis()
	if c.err != nil {
		return c.err
	}
	// Commands look for a pause under their locks, so no write follows this reply.
	lockEverything(c.tx)
	now := c.tx.Now()
	next := &pause{until: now + millis, all: all}
	if old := c.inst.pause.Load(); old != nil {
		next.until, next.all = max(next.until, old.until), all || old.all
	}
	c.inst.pause.Store(next)
	const century = 100 * 365 * 24 * 3600 * 1000
	inst := c.inst
	time.AfterFunc(time.Duration(min(next.until-now, century))*time.Millisecond, func() { inst.resume(next) })
	c.out.OK()
	return nil
}

func runClientUnpause(c *call) error {
	c.inst.resume(c.inst.pause.Load())
	c.out.OK()
	return nil
}

// resume ends p, if it is the pause in force.
func (inst *Instance) resume(p *pause) {
	if p != nil && inst.pause.CompareAndSwap(p, nil) {
		for _, s := range inst.openSessions() {
			s.conn.Wake()
		}
	}
}

// stillPaused ends a pause whose time has come, and reports whether one remains.
func (inst *Instance) stillPaused() bool {
	if p := inst.pause.Load(); p != nil && p.until <= inst.keyspace.Now() {
		inst.resume(p)
	}
	return inst.pause.Load() != nil
}

// paused reports whether the command must wait.
func (c *call) paused() bool {
	p := c.inst.pause.Load()
	return p != nil && p.holds(c)
}

func (p *pause) holds(c *call) bool {
	if c.mode != callDirect {
		return false // the write that woke it was let through
	}
	if t := c.session.transaction; t != nil && c.spec.name == "exec" {
		return p.all || slices.ContainsFunc(t.commands, func(q queuedCommand) bool { return q.spec.spreads() })
	}
	return p.all || c.spec.spreads()
}

// spreads reports whether a command has an effect beyond its reply.
func (sp *spec) spreads() bool {
	return sp.is(flagWrite) || sp.name == "publish" || sp.name == "spublish"
}
