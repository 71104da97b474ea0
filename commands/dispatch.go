package commands

import (
	"errors"
	"runtime/debug"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/scripts"
	"github.com/ninegrid/ninegrid/internal/resp"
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
func (s *Session) Execute(args [][]byte) Outcome { return s.execute(args, nil, 0) }

// ExecuteInRun is like Execute for the command at next in a run of pipelined commands. It also prefetches for those
// that follow.
func (s *Session) ExecuteInRun(run []resp.Command, next int) Outcome {
	return s.execute(run[next].Args, run, next)
}

func (s *Session) execute(args [][]byte, run []resp.Command, next int) (outcome Outcome) {
	if s.client.Ended.Load() {
		return Close
	}
	s.replyStart = len(s.Out.Buf)
	if s.modes != 0 {
		s.deliverFirst() // so that a reply never overtakes the invalidation of an earlier write
	}
	defer func() {
		if fault := recover(); fault != nil {
			s.inst.logger.Error("a command panicked", "command", string(call.Excerpt(args[0])), "panic", fault,
				"stack", string(debug.Stack()))
			s.command.unlockMirrors()
			s.tx.Abandon()
			s.Out.Buf = s.Out.Buf[:s.replyStart]
			s.replyError(call.ErrInternal)
			outcome = Close
		}
	}()
	if len(run) >= minPrefetched {
		s.prefetch(run, next)
	}
	s.dispatch(args)
	switch {
	case s.blocked.Load() != nil || s.held != nil:
		return Blocked
	case s.modes != 0:
		s.advanceModes()
	}
	if s.closing {
		return Close
	}
	return Continue
}

// advanceModes follows a command's reply: it drops one that is unwanted, and ends what held for one command.
func (s *Session) advanceModes() {
	if s.modes&(modeRepliesOff|modeSkipNext|modeSkipThis) != 0 {
		s.Out.Buf = s.Out.Buf[:s.replyStart]
	}
	s.modes &^= modeSkipThis
	if s.modes&modeSkipNext != 0 {
		s.modes ^= modeSkipNext | modeSkipThis
	}
	if s.modes&modeCachingNext != 0 {
		s.modes = s.modes&^modeCachingNext | modeCachingThis
	} else if s.transaction == nil {
		s.modes &^= modeCachingThis
	}
}

func (s *Session) dispatch(args [][]byte) {
	c := &s.command
	sp, err := s.resolve(args)
	if err == nil {
		c.Prepare(sp, args)
		err = s.admit(c)
	}
	switch {
	case err != nil:
		s.reject(sp, err)
	case s.transaction != nil && !sp.Is(call.FlagImmediate):
		s.transaction.queue(c)
	default:
		if s.clock == 0 {
			s.clock = s.inst.metrics.Uptime()
		}
		began := s.clock
		if err := c.perform(); err != nil && errors.Is(err, errPaused) {
			s.held = call.CloneArgs(args)
		} else {
			s.conclude(c, began, err)
		}
		if s.tx.HasWaiters() {
			s.tx.Release()
		}
		if s.deferred != nil {
			s.runDeferred()
		}
	}
}

// resolve spares a pipeline of one command the lookups.
func (s *Session) resolve(args [][]byte) (*call.Spec, error) {
	if last := s.command.Spec; last != nil && last.Parent == nil && last.Sub == nil && last.Takes(len(args)) &&
		call.IsWord(args[0], last.Name) {
		return last, nil
	}
	return s.inst.table.Resolve(args)
}

// admit decides whether a command may be run or queued.
func (s *Session) admit(c *execution) error {
	if s.modes == 0 && s.loggedIn && s.client.User.Load().Rights().Unrestricted {
		c.Tx.Guard = nil
	} else if err := s.authorize(c); err != nil {
		return err
	} else if s.onlyListens() && c.Mode == call.Direct && !c.Spec.Is(call.FlagSubscriber) {
		return call.Errorf("Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed "+
			"in this context", c.Spec.FullName)
	}
	if s.transaction != nil && c.Spec.Is(call.FlagNoMulti) {
		return call.ErrNotInTransaction
	}
	if s.inst.loading.Load() && !c.Spec.Is(call.FlagLoading) {
		return call.ErrLoading
	}
	if s.inst.scripts.Busy() && c.Mode == call.Direct && !c.Spec.Is(call.FlagAllowBusy|call.FlagNoAuth) {
		return scripts.ErrBusy
	}
	if s.inst.linkDown.Load() && !c.Spec.Is(call.FlagStale|call.FlagWrite) && !s.inst.Settings().ReplicaServeStaleData {
		return errMasterDown
	}
	if err := s.admitToTransaction(c); err != nil {
		return err
	}
	return s.makeRoom(c)
}

// admitToTransaction tells a client early what would make its EXEC fail. Once that runs, nothing may stop it.
func (s *Session) admitToTransaction(c *execution) error {
	clustered := s.inst.cluster != nil
	switch {
	case c.Mode == call.Queued && clustered:
		return c.confine()
	case c.Mode == call.Queued || s.transaction == nil:
		return nil
	case clustered:
		if err := c.route(); err != nil && !errors.Is(err, errPaused) {
			return err
		}
	}
	return s.inst.refusalOf(c.Spec)
}

// reject answers a command that was not run. sp is nil for an unknown one.
func (s *Session) reject(sp *call.Spec, err error) {
	if sp != nil {
		s.counters.Commands[sp.ID].Rejected.Add(1)
	}
	if sp != nil && sp.Is(call.FlagRunsQueue) {
		s.endTransaction()
		err = discardedBecause(err)
	} else if s.transaction != nil {
		s.transaction.spoiled = true
	}
	s.replyError(err)
}

// conclude answers a command's error, if it had one, and counts the command.
func (s *Session) conclude(c *execution, began time.Duration, err error) {
	if err != nil && !errors.Is(err, errBlocked) {
		s.counters.Commands[c.Spec.ID].Failed.Add(1)
		s.replyError(err)
	}
	s.clock = s.inst.metrics.Uptime()
	took := s.clock - began
	s.count(c.Spec, took)
	if limit := s.inst.Settings().SlowlogLogSlowerThan; took >= limit && limit >= 0 {
		s.inst.slowlog.Add(&c.Call, &s.client, s.inst.keyspace.Now(), took)
	}
	if limit := s.inst.Settings().LatencyMonitorThreshold; limit > 0 && took >= limit {
		s.inst.spikes.Add(c.Spec, s.inst.keyspace.Now(), took)
	}
	if s.inst.monitors.Active.Load() {
		s.inst.monitors.Show(&c.Call, &s.client, s.inst.keyspace.Now())
	}
}

func (s *Session) replyError(err error) {
	text := call.ReplyText(err)
	s.inst.metrics.CountError(text)
	s.Out.Error(text)
}
