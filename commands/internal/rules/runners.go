package rules

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/base/wakeup"
)

// A ruleID says where a rule was last seen.
type ruleID struct {
	db        int
	key, name string
}

// Runners holds a runner for each rule that a primary knows of. All of a rule's progress is in its stream and
// changes under that key's lock, so runners may come and go, or overlap, without an event being run twice.
type Runners struct {
	server Server

	mu   sync.Mutex // taken after any key
	byID map[ruleID]*ruleRunner
	// launch gives a lane its goroutine. It is nil unless Run is running.
	launch func(*ruleLane)
}

// A ruleRunner works for one rule in two lanes, so that a webhook never holds up commands.
type ruleRunner struct {
	matching *ruleLane
	posting  atomic.Pointer[ruleLane] // nil until the rule has had a URL
}

// NewRunners returns the runners of a server, which start no goroutine until Run.
func NewRunners(server Server) *Runners { return &Runners{server: server} }

// Attend sees to it that the rules of a stream, whose key is held, are run.
func (rs *Runners) Attend(db int, key string, v engine.Value) {
	if s, ok := v.(*stream.Stream); ok {
		for _, r := range s.Rules() {
			rs.attendToRule(ruleID{db, key, r.Name()}, r)
		}
	}
}

// attendToRule sees to it that a rule, whose key is held, has its lanes.
func (rs *Runners) attendToRule(id ruleID, r *stream.Rule) *ruleRunner {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	runner := rs.byID[id]
	if runner == nil {
		runner = new(ruleRunner)
		if rs.byID == nil {
			rs.byID = map[ruleID]*ruleRunner{}
		}
		rs.byID[id], runner.matching = runner, newRuleMatcher(rs.newLane(id, runner)).ruleLane
		rs.start(runner.matching)
	}
	if r.Status().URL != "" && runner.posting.Load() == nil {
		runner.posting.Store(newRulePoster(rs.newLane(id, runner)).ruleLane)
		rs.start(runner.posting.Load())
	}
	return runner
}

func (rs *Runners) start(l *ruleLane) {
	if rs.launch != nil && l != nil {
		rs.launch(l)
	}
}

func (rs *Runners) obstacleOf(id ruleID) string {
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

// Run runs the streams' rules, whenever the server takes writes, until ctx ends. awaitLog returns once all that
// has been written is as safe as a reply would need it to be.
func (rs *Runners) Run(ctx context.Context, awaitLog func() error) {
	var lanes sync.WaitGroup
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

func (rs *Runners) hasRetired(l *ruleLane) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.byID[l.ruleID] != l.runner
}

// retire ends both lanes. The stream's key is held, so a rule that is set meanwhile gets a new runner.
func (rs *Runners) retire(l *ruleLane) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byID[l.ruleID] == l.runner {
		delete(rs.byID, l.ruleID)
	}
	l.runner.hurry()
}

// Drain does, on the caller's goroutine, all that the rules can do at present. It is for servers whose clock is moved by
// hand, and does nothing while Run is running.
func (rs *Runners) Drain() {
	for busy := true; busy; {
		busy = false
		rs.mu.Lock()
		runners, launched := slices.Collect(maps.Values(rs.byID)), rs.launch != nil
		rs.mu.Unlock()
		if launched {
			return
		}
		for _, runner := range runners {
			for _, l := range runner.lanes() {
				rest, err := l.attempt(context.Background(), func() error { return nil })
				busy = busy || rest == 0 && err == nil
			}
		}
	}
}

// Count returns how many rules have a runner.
func (rs *Runners) Count() int {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return len(rs.byID)
}
