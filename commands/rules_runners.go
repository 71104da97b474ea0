package commands

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

// A ruleID says where a rule was last seen.
type ruleID struct {
	db        int
	key, name string
}

// ruleRunners holds a runner for each rule that a primary knows of. All of a rule's progress is in its stream and
// changes under that key's lock, so runners may come and go, or overlap, without an event being run twice.
type ruleRunners struct {
	mu   sync.Mutex // taken after any key
	byID map[ruleID]*ruleRunner
	// launch gives a lane its goroutine. It is nil unless RunRules is running.
	launch func(*ruleLane)
}

// A ruleRunner works for one rule in two lanes, so that a webhook never holds up commands.
type ruleRunner struct {
	matching *ruleLane
	posting  atomic.Pointer[ruleLane] // nil until the rule has had a URL
}

// A ruleLane is one goroutine's share of a rule. It has a session that is no client, with the rights of the rule's user.
type ruleLane struct {
	ruleID
	*ruleCall
	runner *ruleRunner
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

func (inst *Instance) attendToRules(db int, key string, v engine.Value) {
	if s, ok := v.(*stream.Stream); ok {
		for _, r := range s.Rules() {
			inst.attendToRule(ruleID{db, key, r.Name()}, r)
		}
	}
}

// attendToRule sees to it that a rule, whose key is held, has its lanes.
func (inst *Instance) attendToRule(id ruleID, r *stream.Rule) *ruleRunner {
	rs := &inst.rules
	rs.mu.Lock()
	defer rs.mu.Unlock()
	runner := rs.byID[id]
	if runner == nil {
		if runner = new(ruleRunner); rs.byID == nil {
			rs.byID = map[ruleID]*ruleRunner{}
		}
		rs.byID[id], runner.matching = runner, newRuleMatcher(inst.newRuleLane(id, runner)).ruleLane
		rs.start(runner.matching)
	}
	if r.Status().URL != "" && runner.posting.Load() == nil {
		runner.posting.Store(newRulePoster(inst.newRuleLane(id, runner)).ruleLane)
		rs.start(runner.posting.Load())
	}
	return runner
}

func (rs *ruleRunners) start(l *ruleLane) {
	if rs.launch != nil && l != nil {
		rs.launch(l)
	}
}

func (rs *ruleRunners) obstacleOf(id ruleID) string {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if runner := rs.byID[id]; runner != nil {
		for _, l := range runner.lanes() {
			if err := l.obstacle.Load(); err != nil {
				return (*err).Error()
			}
		}
	}
	return ""
}

func (r *ruleRunner) lanes() []*ruleLane {
	if posting := r.posting.Load(); posting != nil {
		return []*ruleLane{r.matching, posting}
	}
	return []*ruleLane{r.matching}
}

func (r *ruleRunner) hurry() {
	for _, l := range r.lanes() {
		signal(l.hurried)
	}
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// RunRules runs the streams' rules, whenever the server takes writes, until ctx ends. awaitLog returns once all that
// has been written is as safe as a reply would need it to be.
func (inst *Instance) RunRules(ctx context.Context, awaitLog func() error) {
	var lanes sync.WaitGroup
	rs := &inst.rules
	rs.mu.Lock()
	rs.launch = func(l *ruleLane) { lanes.Go(func() { l.run(ctx, awaitLog) }) }
	for _, runner := range rs.byID {
		rs.start(runner.matching)
		rs.start(runner.posting.Load())
	}
	rs.mu.Unlock()
	<-ctx.Done()
	rs.mu.Lock()
	rs.launch = nil
	rs.mu.Unlock()
	lanes.Wait()
}

func (inst *Instance) newRuleLane(id ruleID, runner *ruleRunner) *ruleLane {
	s := &Session{inst: inst, conn: noConn{}, tx: inst.keyspace.NewTx(), counters: inst.stats.shard(0), loggedIn: true}
	s.tx.DB, s.profile.traits = id.db, traits{name: "rule", db: id.db}
	return &ruleLane{
		ruleID: id, ruleCall: newRuleCall(s, s.tx), runner: runner, close: func() {},
		woken: make(chan struct{}, 1), hurried: make(chan struct{}, 1),
	}
}

type noConn struct{}

func (noConn) Wake()                         {}
func (noConn) Disconnect()                   {}
func (noConn) Addrs() (remote, local string) { return "", "" }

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
			l.inst.logger.Error("a rule panicked", "rule", l.name, "panic", fault, "stack", string(debug.Stack()))
			l.tx.Abandon()
			err = errInternal
		}
		if l.release(); err == nil {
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
	l.session.EndBatch()
}

// open takes the stream, with the keys already wanted, and returns the rule if it may go on now.
func (l *ruleLane) open() (*stream.Rule, *engine.Effects, error) {
	l.tx.Want([]byte(l.key), engine.Exclusive)
	l.tx.Lock()
	// Asked before the key is opened: a replica must not reclaim one that has expired.
	if refusal := l.inst.refusal.Load(); refusal != nil {
		return nil, nil, errors.New("paused: " + string(*refusal))
	} else if l.inst.pause.Load() != nil {
		return nil, nil, errors.New("paused: CLIENT PAUSE is in force")
	}
	r, fx := l.reopen()
	if r == nil || l.inst.rules.hasRetired(l) {
		l.inst.rules.retire(l)
		return nil, nil, errRuleGone
	}
	user := l.inst.users.Get(r.Definition().User)
	if user == nil {
		return nil, nil, errors.New("paused: the rule's user '" + r.Definition().User + "' does not exist")
	}
	l.session.user.Store(user)
	if err := checkRuleStreams(user, l.key, r.Definition()); err != nil {
		return nil, nil, errors.New("paused: " + err.Error())
	}
	return r, fx, nil
}

// reopen finds the rule, or nil, while its stream is held.
func (l *ruleLane) reopen() (*stream.Rule, *engine.Effects) {
	l.tx.Guard = nil
	s, fx, _ := engine.Write[*stream.Stream](l.tx, []byte(l.key)) // a key of another type has no rules
	return ruleOf(s, l.name), fx
}

func (rs *ruleRunners) hasRetired(l *ruleLane) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.byID[l.ruleID] != l.runner
}

// retire ends both lanes. The stream's key is held, so a rule that is set meanwhile gets a new runner.
func (rs *ruleRunners) retire(l *ruleLane) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byID[l.ruleID] == l.runner {
		delete(rs.byID, l.ruleID)
	}
	l.runner.hurry()
}
