package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

// A ruleLane is one goroutine's share of a rule. Its worker has the rights of the rule's user.
type ruleLane struct {
	ruleID
	worker  Worker
	tx      *engine.Tx // the worker's
	runners *Runners
	runner  *ruleRunner
	probe   [][]byte // a write to the stream, which stands for the rule where a command is needed
	// step does a bounded share of the work, and returns how long to rest if nothing wakes the lane.
	step  func(ctx context.Context, awaitLog func() error) (rest time.Duration, err error)
	close func()
	// woken says that there is more work, and hurried that the rule has changed, which ends a back-off too.
	woken, hurried chan struct{}
	obstacle       atomic.Pointer[error] // why the rule is not getting on
}

const (
	// ruleIdleRest is how soon a lane notices that its rule is gone, or may go on.
	ruleIdleRest   = time.Second
	ruleFirstRetry = 100 * time.Millisecond
	ruleLastRetry  = 10 * time.Second
)

var errRuleGone = errors.New("the rule is gone")

func (rs *Runners) newLane(id ruleID, runner *ruleRunner) *ruleLane {
	worker := rs.server.NewWorker(id.db)
	return &ruleLane{
		ruleID: id, runners: rs, runner: runner, worker: worker, tx: worker.Tx(), close: func() {},
		probe: call.BytesOf([]string{"rule.del", id.key, id.name}),
		woken: make(chan struct{}, 1), hurried: make(chan struct{}, 1),
	}
}

func (l *ruleLane) run(ctx context.Context, awaitLog func() error) {
	defer l.close()
	for retry := time.Duration(0); ctx.Err() == nil; {
		rest, err := l.attempt(ctx, awaitLog)
		woken := l.woken
		switch {
		case errors.Is(err, errRuleGone):
			return
		case err != nil:
			retry = min(cmp.Or(2*retry, ruleFirstRetry), max(rest, ruleIdleRest))
			rest, woken = retry, nil
		default:
			retry = 0
		}
		if rest > 0 {
			select {
			case <-woken:
			case <-l.hurried:
			case <-time.After(rest):
			case <-ctx.Done():
			}
		}
	}
}

// attempt takes one step. After an error, rest is the longest back-off.
func (l *ruleLane) attempt(ctx context.Context, awaitLog func() error) (rest time.Duration, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			l.runners.server.Logger().Error("a rule panicked", "rule", l.name, "panic", fault, "stack", string(debug.Stack()))
			l.tx.Abandon()
			err = call.ErrInternal
		}
		l.release()
		if err == nil {
			l.obstacle.Store(nil)
		} else {
			l.obstacle.Store(new(err))
		}
	}()
	return l.step(ctx, awaitLog)
}

func (l *ruleLane) release() {
	l.tx.Commit()
	l.tx.Depth = 0
	l.worker.EndBatch()
}

// open takes the stream, with the keys already wanted, and returns the rule if it may go on now.
func (l *ruleLane) open() (*stream.Rule, *engine.Effects, error) {
	l.tx.Want(l.probe[1], engine.Exclusive)
	l.tx.Lock()
	l.tx.Guard, l.tx.Bounds = nil, nil
	// Only a look at first, since a replica must not reclaim a key that has expired.
	var s *stream.Stream
	if entry, _ := l.tx.Peek(l.probe[1]); entry != nil { // the key is held
		s, _ = entry.Value().(*stream.Stream)
	}
	if ruleOf(s, l.name) == nil || l.runners.hasRetired(l) {
		l.runners.retire(l)
		return nil, nil, errRuleGone
	}
	if err := l.mayRun(s.Rule(l.name).Definition()); err != nil {
		return nil, nil, fmt.Errorf("paused: %w", err)
	}
	r, fx := l.reopen()
	return r, fx, nil
}

// mayRun asks what is asked of a client's write to the stream. It gives the lane the rights of the rule's user and, in
// a cluster, confines it to the stream's slot.
func (l *ruleLane) mayRun(d *stream.Definition) error {
	server := l.runners.server
	if err := l.worker.MayWrite(server.Table().Named(l.probe[0]), l.probe); err != nil {
		return err
	}
	user := server.UserNamed(d.User)
	if user == nil {
		return fmt.Errorf("the rule's user '%s' does not exist", d.User)
	}
	l.worker.ActAs(user)
	return checkRuleStreams(user, l.key, d)
}

// reopen finds the rule, or nil, while its stream is held.
func (l *ruleLane) reopen() (*stream.Rule, *engine.Effects) {
	l.tx.Guard = nil
	s, fx, _ := engine.Write[*stream.Stream](l.tx, l.probe[1]) // a key of another type has no rules
	return ruleOf(s, l.name), fx
}
