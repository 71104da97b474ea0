package commands

import (
	"errors"
	"runtime/debug"
	"time"
)

// An Outcome tells a connection what to do after a command.
type Outcome uint8

const (
	// Continue asks for the next command.
	Continue Outcome = iota
	// Blocked asks for no command until Poll returns something else.
	Blocked
	// Close asks the connection to send what is in Out and close.
	Close
)

// Execute runs one command, which has at least a name, and appends its reply to Out. It may leave keys locked for
// the next command, so the connection calls EndBatch before it waits for anything.
func (s *Session) Execute(args [][]byte) (outcome Outcome) {
	mark := len(s.Out.Buf)
	defer func() {
		if fault := recover(); fault != nil {
			s.inst.logger.Error("a command panicked", "command", string(excerpt(args[0])), "panic", fault,
				"stack", string(debug.Stack()))
			s.tx.Abandon()
			s.Out.Buf = s.Out.Buf[:mark]
			s.replyError(errInternal)
			outcome = Close
		}
	}()
	s.dispatch(args)
	switch {
	case s.closing:
		return Close
	case s.blocked.Load() != nil:
		return Blocked
	}
	return Continue
}

func (s *Session) dispatch(args [][]byte) {
	c := &s.call
	sp, err := s.inst.table.resolve(args)
	if err == nil {
		c.prepare(sp, args)
		err = s.admit(c)
	}
	switch {
	case err != nil:
		s.reject(sp, err)
	case s.transaction != nil && !sp.is(flagImmediate):
		s.transaction.queue(c)
	default:
		if s.clock == 0 {
			s.clock = s.inst.uptime()
		}
		began := s.clock
		s.conclude(c, began, c.perform())
		if s.tx.HasWaiters() {
			s.tx.Release()
		}
	}
}

// admit decides whether a command may be run or queued.
func (s *Session) admit(c *call) error {
	if s.transaction != nil && c.spec.is(flagNoMulti) {
		return errNotInTransaction
	}
	if s.inst.loading.Load() && !c.spec.is(flagLoading) {
		return errLoading
	}
	return s.inst.refusalOf(c.spec)
}

// reject answers a command that was not run. sp is nil for an unknown one.
func (s *Session) reject(sp *spec, err error) {
	if sp != nil {
		s.counters.commands[sp.id].rejected.Add(1)
	}
	if sp != nil && sp.name == "exec" {
		s.endTransaction()
		err = discardedBecause(err)
	} else if s.transaction != nil {
		s.transaction.spoiled = true
	}
	s.replyError(err)
}

// conclude answers a command's error, if it had one, and counts the command.
func (s *Session) conclude(c *call, began time.Duration, err error) {
	if err != nil && !errors.Is(err, errBlocked) {
		s.counters.commands[c.spec.id].failed.Add(1)
		s.replyError(err)
	}
	s.clock = s.inst.uptime()
	s.count(c.spec, s.clock-began)
}

func (s *Session) replyError(err error) {
	text := replyText(err)
	s.inst.stats.countError(text)
	s.Out.Error(text)
}
