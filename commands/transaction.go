package commands

import (
	"errors"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
)

const (
	errNotInTransaction replyError = "ERR Command not allowed inside a transaction"
	errSpoiled          replyError = "EXECABORT Transaction discarded because of previous errors."
)

func transactionFamily() family {
	return family{group: "transactions", specs: []spec{
		{name: "multi", arity: 1, flags: anytime | flagImmediate | flagFast, run: runMulti,
			summary: "Queues the following commands until EXEC."},
		{name: "exec", arity: 1, flags: anytime | flagImmediate, run: runExec,
			summary: "Runs the queued commands as one atomic step, unless a watched key has changed."},
		{name: "discard", arity: 1, flags: anytime | flagImmediate | flagFast, run: runDiscard,
			summary: "Drops the queued commands and forgets the watched keys."},
		{name: "watch", arity: -2, flags: anytime | flagImmediate | flagFast, run: runWatch,
			keys: keyed(keysFrom(1, -1, 1, inspects)), syntax: "key [key ...]",
			summary: "Makes the next EXEC fail if one of these keys changes first."},
		{name: "unwatch", arity: 1, flags: anytime | flagFast, run: runUnwatch,
			summary: "Forgets the watched keys."},
	}}
}

// A transaction is the commands queued since MULTI.
type transaction struct {
	commands []queuedCommand
	size     int64 // about the bytes that they hold
	spoiled  bool  // one was rejected
}

type queuedCommand struct {
	spec *spec
	args [][]byte
}

func (t *transaction) queue(c *call) {
	err := t.pay(c)
	if err != nil || t.spoiled {
		t.commands = nil
		c.session.memory.transaction.Set(0)
	} else {
		t.commands = append(t.commands, queuedCommand{c.spec, cloneArgs(c.args)})
	}
	if err != nil {
		c.session.reject(c.spec, err)
		return
	}
	c.out.Status("QUEUED")
}

// pay counts a command that is about to be queued.
func (t *transaction) pay(c *call) error {
	const perArgument = 32
	for _, arg := range c.args {
		t.size += int64(len(arg)) + perArgument
	}
	if limit := int64(c.inst.Settings().ClientQueryBufferLimit); t.size > limit {
		return errorf("the transaction is larger than client-query-buffer-limit (%d bytes)", limit)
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
	return replyError("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(replyText(err), "ERR "))
}

func runMulti(c *call) error {
	if c.session.transaction != nil {
		return errorf("MULTI calls can not be nested")
	}
	c.session.transaction = new(transaction)
	c.out.OK()
	return nil
}

func runDiscard(c *call) error {
	if c.session.transaction == nil {
		return errorf("DISCARD without MULTI")
	}
	c.session.endTransaction()
	c.out.OK()
	return nil
}

func runWatch(c *call) error {
	if c.session.transaction != nil {
		return errorf("WATCH inside MULTI is not allowed")
	}
	keys := c.rest()
	for _, key := range keys {
		c.tx.Want(key, engine.Exclusive)
	}
	c.tx.Lock()
	for _, key := range keys {
		if err := c.tx.Watch(&c.session.watch, key); err != nil {
			return err
		}
	}
	c.out.OK()
	return nil
}

func runUnwatch(c *call) error {
	c.inst.keyspace.Unwatch(&c.session.watch)
	c.out.OK()
	return nil
}

func runExec(c *call) error {
	s, t := c.session, c.session.transaction
	if t == nil {
		return errorf("EXEC without MULTI")
	}
	if t.spoiled {
		s.endTransaction()
		return errSpoiled
	}
	inner := scratch[call](c)
	inner.tx, inner.out, inner.inst, inner.session, inner.mode = c.tx, c.out, c.inst, s, callQueued
	inner.budget = c.budget
	defer func() { inner.args, c.budget.running = nil, c }()
	c.tx.WantWatched(&s.watch)
	inner.lockAll(t.commands)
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
	if !c.tx.Intact(&s.watch) {
		c.out.NullArray()
		return nil
	}
	c.out.Array(len(t.commands))
	c.budget.running = inner
	for _, q := range t.commands {
		began := s.clock
		inner.prepare(q.spec, q.args)
		err := s.admit(inner)
		if err == nil {
			err = inner.performQueued()
		}
		s.conclude(inner, began, err)
	}
	return nil
}

// lockAll takes, exclusively, every key that the commands can open, since none of them can be started again.
func (c *call) lockAll(commands []queuedCommand) {
	for _, q := range commands {
		c.prepare(q.spec, q.args)
		if q.spec.opensUndeclaredKeys() || c.mayJoin() {
			c.tx.WantAll(engine.Exclusive)
		}
		for _, k := range c.keys {
			c.tx.Want(q.args[k.index], engine.Exclusive)
		}
	}
	for c.tx.Lock(); !c.holdsLinks(commands); {
		c.tx.Relock()
	}
}

func (c *call) holdsLinks(commands []queuedCommand) bool {
	held := true
	for _, q := range commands {
		c.prepare(q.spec, q.args)
		for _, k := range c.keys {
			if k.access&writes != 0 && c.tx.NeedLinks(q.args[k.index]) != nil {
				held = false
			}
		}
	}
	return held
}

// performQueued runs one command of a transaction.
func (c *call) performQueued() error {
	err := c.handle()
	if errors.Is(err, engine.ErrRelock) {
		panic("commands: " + c.spec.fullName + " opened a key that its row does not declare")
	}
	c.tx.EndCommand()
	if c.joins != nil {
		return c.settleReply(c.completeJoins(c.replyStart))
	}
	return err
}
