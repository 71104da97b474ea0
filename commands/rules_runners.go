package commands

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/wakeup"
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
		runner = new(ruleRunner)
		if rs.byID == nil {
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
		wakeup.Send(l.hurried)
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
