package commands

import (
	"errors"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/scripts"
	"github.com/ninegrid/ninegrid/engine"
)

const errSpoiled call.Error = "EXECABORT Transaction discarded because of previous errors."

// inCore adapts a handler that is part of the dispatcher.
func inCore(handler func(*execution) error) func(*call.Call) error {
	return call.With(func(_ *call.Call, c *execution) error { return handler(c) })
}

func transactionFamily() call.Family {
	const local = call.Anytime | call.FlagFast | call.FlagAllowBusy // touches no data
	return call.Family{Group: "transactions", Specs: []call.Spec{
		{Name: "multi", Arity: 1, Flags: local | call.FlagImmediate, Run: inCore(runMulti),
			Summary: "Queues the following commands until EXEC."},
		{Name: "exec", Arity: 1, Flags: call.Anytime | call.FlagImmediate | call.FlagRunsQueue, Run: inCore(runExec),
			Summary: "Runs the queued commands as one atomic step, unless a watched key has changed."},
		{Name: "discard", Arity: 1, Flags: local | call.FlagImmediate, Run: inCore(runDiscard),
			Summary: "Drops the queued commands and forgets the watched keys."},
		{Name: "watch", Arity: -2, Flags: call.Anytime | call.FlagImmediate | call.FlagFast, Run: inCore(runWatch),
			Keys: call.Keyed(call.KeysFrom(1, -1, 1, call.Inspects)), Syntax: "key [key ...]",
			Summary: "Makes the next EXEC fail if one of these keys changes first."},
		{Name: "unwatch", Arity: 1, Flags: local | call.FlagNoScript, Run: inCore(runUnwatch),
			Summary: "Forgets the watched keys."},
	}}
}

// A transaction is the commands queued since MULTI.
type transaction struct {
	commands []queuedCommand
	size     int64 // about the bytes that they hold
	spoiled  bool  // one was rejected
}

type queuedCommand struct {
	spec *call.Spec
	args [][]byte
}

// has reports whether some queued command has one of the flags.
func (t *transaction) has(flags call.Flag) bool {
	return slices.ContainsFunc(t.commands, func(q queuedCommand) bool { return q.spec.Is(flags) })
}

func (t *transaction) queue(c *execution) {
	err := t.pay(c)
	if err != nil || t.spoiled {
		t.commands = nil
		c.session.memory.transaction.Set(0)
	} else {
		t.commands = append(t.commands, queuedCommand{c.Spec, call.CloneArgs(c.Args)})
	}
	if err != nil {
		c.session.reject(c.Spec, err)
		return
	}
	c.Out.Status("QUEUED")
}

// pay counts a command that is about to be queued.
func (t *transaction) pay(c *execution) error {
	const perArgument = 32
	for _, arg := range c.Args {
		t.size += int64(len(arg)) + perArgument
	}
	if limit := int64(c.inst.Settings().ClientQueryBufferLimit); t.size > limit {
		return call.Errorf("the transaction is larger than client-query-buffer-limit (%d bytes)", limit)
	}
	charge := &c.session.memory.transaction
	if t.spoiled || t.size <= max(charge.Size(), FreeBacklog) || charge.Request(t.size+t.size/8) {
		return nil
	}
	return c.inst.outOfClientMemory("the transaction")
}

// endTransaction leaves MULTI and forgets the watched keys.
func (s *Session) endTransaction() {
	s.transaction = nil
	s.memory.transaction.Set(0)
	s.inst.keyspace.Unwatch(&s.watch)
}

func discardedBecause(err error) error {
	return call.Error("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(call.ReplyText(err), "ERR "))
}

func runMulti(c *execution) error {
	if c.session.transaction != nil {
		return call.Errorf("MULTI calls can not be nested")
	}
	c.session.transaction = new(transaction)
	c.Out.OK()
	return nil
}

func runDiscard(c *execution) error {
	if c.session.transaction == nil {
		return call.Errorf("DISCARD without MULTI")
	}
	c.session.endTransaction()
	c.Out.OK()
	return nil
}

func runWatch(c *execution) error {
	if c.session.transaction != nil {
		return call.Errorf("WATCH inside MULTI is not allowed")
	}
	keys := c.Rest()
	for _, key := range keys {
		c.Tx.Want(key, engine.Exclusive)
	}
	if !c.Tx.LockOrGiveUp() {
		return scripts.ErrBusy
	}
	for _, key := range keys {
		if err := c.Tx.Watch(&c.session.watch, key); err != nil {
			return err
		}
	}
	c.Out.OK()
	return nil
}

func runUnwatch(c *execution) error {
	c.inst.keyspace.Unwatch(&c.session.watch)
	c.Out.OK()
	return nil
}

func runExec(c *execution) error {
	s, t := c.session, c.session.transaction
	if t == nil {
		return call.Errorf("EXEC without MULTI")
	}
	if t.spoiled {
		s.endTransaction()
		return errSpoiled
	}
	if t.has(call.FlagScript) {
		if err := c.takeSeat(); err != nil {
			s.endTransaction()
			return discardedBecause(err)
		}
		defer c.leaveSeat()
	}
	inner := call.Scratch[execution](&c.Call)
	inner.bind(s, c.Tx, c.Out, call.Queued)
	inner.budget = c.budget
	defer func() { inner.Args, c.budget.running = nil, c }()
	c.Tx.WantWatched(&s.watch)
	if !inner.lockAll(t.commands) {
		s.endTransaction()
		return discardedBecause(scripts.ErrBusy)
	}
	var misrouted error
	if c.inst.cluster != nil {
		misrouted = inner.routeAll(t.commands)
	}
	if c.paused() || errors.Is(misrouted, errPaused) {
		return errPaused
	}
	defer s.endTransaction()
	if misrouted != nil {
		return misrouted
	}
	for _, q := range t.commands {
		if err := c.inst.refusalOf(q.spec); err != nil {
			return discardedBecause(err)
		}
	}
	if !c.Tx.Intact(&s.watch) {
		c.Out.NullArray()
		return nil
	}
	c.Out.Array(len(t.commands))
	c.budget.running = inner
	for _, q := range t.commands {
		began := s.clock
		inner.Prepare(q.spec, q.args)
		err := s.admit(inner)
		if err == nil {
			err = inner.performQueued()
		}
		s.conclude(inner, began, err)
		if s.discarded {
			break
		}
	}
	return nil
}

// lockAll takes, exclusively, every key that the commands can open, since none of them can be started again. It
// fails if a busy script has one.
func (c *execution) lockAll(commands []queuedCommand) (locked bool) {
	for _, q := range commands {
		c.Prepare(q.spec, q.args)
		if q.spec.OpensUndeclaredKeys(q.args) {
			c.Tx.WantAll(engine.Exclusive)
		}
		for _, k := range c.Keys {
			c.Tx.Want(q.args[k.Index], engine.Exclusive)
		}
	}
	locked = c.Tx.LockOrGiveUp()
	for locked && !c.holdsLinks(commands) {
		locked = c.Tx.RelockOrGiveUp()
	}
	return locked
}

func (c *execution) holdsLinks(commands []queuedCommand) bool {
	held := true
	for _, q := range commands {
		c.Prepare(q.spec, q.args)
		for _, k := range c.Keys {
			if k.Access&call.Writes != 0 && c.Tx.NeedLinks(q.args[k.Index]) != nil {
				held = false
			}
		}
	}
	return held
}

// performQueued runs one command of a transaction.
func (c *execution) performQueued() error {
	err := c.handle()
	if errors.Is(err, engine.ErrRelock) {
		panic("commands: " + c.Spec.FullName + " opened a key that its row does not declare")
	}
	c.Tx.EndCommand()
	if c.Joins != nil {
		return c.settleReply(c.Joins.Complete(&c.Call, c.replyStart))
	}
	return err
}
