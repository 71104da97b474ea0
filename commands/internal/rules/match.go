package rules

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/container"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/base/wakeup"
	"github.com/ninegrid/ninegrid/internal/rule"
)

const (
	// A batch of events is one transaction, which these keep short.
	ruleBatchCommands = 256
	ruleBatchBytes    = 256 << 10
	// ruleOutboxLead is how far a rule without commands matches ahead of its receiver, so that a receiver that has
	// stalled costs nothing.
	ruleOutboxLead = 256
)

// A ruleMatcher is the lane that evaluates a rule on each event, runs the commands and fills the outbox.
//
// A rule that reads no data is evaluated on a batch without any lock. One that does is evaluated on one event at a
// time, under the locks, and again whenever it turns out to need more. Either way, the commands and the move of the
// rule's place are one log record.
type ruleMatcher struct {
	*ruleLane
	wake     func()
	reader   commandReader
	compiled *compiledRule
	batch    []ruleOutcome
	trimmed  int64 // the rule's count when the batch was taken

	output   rule.Output
	queued   []ruleCommand
	keys     []call.KeyRef // of the last of them
	claimed  [][]byte      // their keys
	needsAll bool          // they may open others too
}

// A ruleCommand is one that an event has asked for.
type ruleCommand struct {
	spec *call.Spec
	args [][]byte
}

// A ruleOutcome is what a rule makes of one event.
type ruleOutcome struct {
	ruleEvent
	matched bool
	// first and end bound its commands in queued.
	first, end int
	err        error
}

func newRuleMatcher(l *ruleLane) *ruleMatcher {
	m := &ruleMatcher{ruleLane: l, wake: func() { wakeup.Send(l.woken) }}
	m.reader = commandReader{l.worker, l.runners.server.Table()}
	l.step = m.match
	return m
}

func (m *ruleMatcher) match(_ context.Context, awaitLog func() error) (rest time.Duration, err error) {
	r, _, err := m.open()
	if err != nil {
		return 0, err
	}
	d, status := r.Definition(), r.Status()
	if m.compiled == nil || m.compiled.definition != d {
		m.release()
		m.compiled, err = m.runners.compile(d)
		if err != nil {
			m.compiled = nil
			return 0, fmt.Errorf("paused: %w", err)
		}
		return 0, nil
	}
	if !m.collect(r) {
		return ruleIdleRest, nil
	}
	m.release()
	defer func() { clear(m.batch) }() // entries keep their pages alive
	if err := m.makeRoom(); err != nil {
		return 0, err
	}
	if m.compiled.ReadsData() {
		for i, place := 0, status.Place; i < len(m.batch) && err == nil; i++ {
			err = m.transact(r, place, m.batch[i:i+1])
			place = m.batch[i].ID
		}
	} else {
		batch, _ := m.evaluate(m.batch) // only reading asks for locks
		err = m.transact(r, status.Place, batch)
	}
	if err != nil && !errors.Is(err, errRuleChanged) {
		return 0, err
	}
	return 0, awaitLog()
}

// makeRoom holds a rule that adds data to maxmemory, as a client is held. It waits rather than fail its events.
func (m *ruleMatcher) makeRoom() error {
	if !slices.ContainsFunc(m.compiled.specs, func(sp *call.Spec) bool { return sp.Is(call.FlagDenyOOM) }) {
		return nil
	}
	if err := m.worker.MakeRoom(); err != nil {
		return fmt.Errorf("paused: %w", err)
	}
	return nil
}

// collect takes the next events, and reports whether there are any to work on.
func (m *ruleMatcher) collect(r *stream.Rule) bool {
	commands := len(r.Definition().Commands)
	if commands == 0 && r.Unposted() >= ruleOutboxLead {
		return false // the other lane wakes this one
	}
	m.batch, m.trimmed = m.batch[:0], r.Status().Trimmed
	for e, depth := range r.Ahead() {
		m.batch = append(m.batch, ruleOutcome{ruleEvent: ruleEvent{e, depth}})
		if len(m.batch)*max(commands, 1) >= ruleBatchCommands {
			break
		}
	}
	if len(m.batch) == 0 {
		r.Sleep(m.wake)
	}
	return len(m.batch) > 0
}

var errChainTooLong = fmt.Errorf("a chain of rules stops after %d; do they form a loop?", maxRuleDepth)

// evaluate fills in the outcomes, and returns those that it got to. Its only error is engine.ErrRelock.
func (m *ruleMatcher) evaluate(batch []ruleOutcome) ([]ruleOutcome, error) {
	m.output.Reset()
	m.queued, m.claimed, m.needsAll = m.queued[:0], m.claimed[:0], false
	for i := range batch {
		o := &batch[i]
		o.first = len(m.queued)
		o.matched, o.err = m.compiled.Evaluate(o.Entry, &m.reader, &m.output)
		if o.err != nil && errors.Is(o.err, engine.ErrRelock) {
			return nil, o.err
		}
		for j, args := range m.output.Commands[o.first:] {
			m.claim(m.compiled.specs[j], args)
		}
		o.end = len(m.queued)
		if o.end > o.first && o.depth >= maxRuleDepth {
			o.err = errChainTooLong
		}
		if m.output.Size() > ruleBatchBytes {
			return batch[:i+1], nil
		}
	}
	return batch, nil
}

var errRuleChanged = errors.New("the rule or its stream has changed")

// transact runs a batch, if the rule is as it was when the batch was taken.
func (m *ruleMatcher) transact(expected *stream.Rule, place stream.ID, batch []ruleOutcome) error {
	defer m.release()
	d, reads := m.compiled.definition, m.compiled.ReadsData()
	if !reads {
		m.wantKeys()
	}
	m.tx.Want([]byte(failedStreamOf(m.key, d)), engine.Exclusive)
	for {
		r, fx, err := m.open()
		if err != nil {
			return err
		}
		if r != expected || r.Definition() != d || r.Status().Place != place || !m.isNext(r, batch) {
			return errRuleChanged
		}
		if reads {
			_, err = m.evaluate(batch)
		}
		if err == nil && m.holdsKeys() {
			m.runBatch(r, fx, batch)
			return nil
		}
		m.tx.Commit()
		m.tx.WantHeld()
	}
}

// isNext reports that no entry of the batch has been deleted.
func (m *ruleMatcher) isNext(r *stream.Rule, batch []ruleOutcome) bool {
	if r.Status().Trimmed == m.trimmed {
		return true
	}
	for e := range r.Ahead() {
		if e.ID != batch[0].ID {
			break
		}
		batch = batch[1:]
		if len(batch) == 0 {
			return true
		}
	}
	return false
}

// claim queues a command and notes its keys. A rule often names one key for every event, which is noted once.
func (m *ruleMatcher) claim(sp *call.Spec, args [][]byte) {
	const lookBack = 4
	m.queued = append(m.queued, ruleCommand{sp, args})
	m.keys = sp.FindKeys(args, m.keys[:0])
	m.needsAll = m.needsAll || sp.OpensUndeclaredKeys(args)
	for _, k := range m.keys {
		key := args[k.Index]
		isKey := func(other []byte) bool { return bytes.Equal(key, other) }
		if !slices.ContainsFunc(container.Newest(m.claimed, lookBack), isKey) {
			m.claimed = append(m.claimed, key)
		}
	}
}

func (m *ruleMatcher) wantKeys() {
	if m.needsAll {
		m.tx.WantAll(engine.Exclusive)
	}
	for _, key := range m.claimed {
		m.tx.Want(key, engine.Exclusive)
	}
}

// holdsKeys reports that the commands can open every key that they may need, and otherwise asks for more locks.
func (m *ruleMatcher) holdsKeys() bool {
	if m.needsAll {
		return m.tx.NeedAll(engine.Exclusive) == nil
	}
	held := true
	for _, key := range m.claimed {
		held = m.tx.Need(key, engine.Exclusive) == nil && m.tx.NeedLinks(key) == nil && held
	}
	return held
}

// runBatch moves the rule's place and then runs the commands, which may do anything to the stream itself.
func (m *ruleMatcher) runBatch(r *stream.Rule, fx *engine.Effects, batch []ruleOutcome) {
	d, matched := r.Definition(), 0
	for i := range batch {
		if batch[i].matched {
			matched++
		}
	}
	if posting := m.runner.posting.Load(); d.URL != "" && matched > 0 {
		for i := range batch {
			if batch[i].matched {
				r.QueuePost(fx, batch[i].ID)
			}
		}
		if posting != nil {
			wakeup.Send(posting.woken)
		}
	}
	r.Pass(fx, batch[len(batch)-1].ID, len(batch), matched)
	m.tx.EndCommand()
	for i := range batch {
		o := &batch[i]
		m.tx.Depth = o.depth + 1
		if o.err != nil {
			m.fail(d, o.ruleEvent, call.ReplyText(o.err))
		} else if reason := m.runCommands(m.queued[o.first:o.end]); reason != "" {
			m.fail(d, o.ruleEvent, reason)
		}
	}
}

// runCommands follows MULTI: if one command is denied none runs, and one that fails stops no other. It returns the
// first failure.
func (m *ruleMatcher) runCommands(commands []ruleCommand) (reason string) {
	explain := func(q ruleCommand, err error) string {
		return fmt.Sprintf("%s: %.512s", strings.ToUpper(q.spec.Name), call.ReplyText(err))
	}
	if len(commands) > 1 {
		for _, q := range commands {
			if err := m.worker.Admit(q.spec, q.args); err != nil {
				return explain(q, err)
			}
		}
	}
	for _, q := range commands {
		err := m.worker.Admit(q.spec, q.args)
		if err == nil {
			err = m.worker.Perform()
		}
		if err != nil && reason == "" {
			reason = explain(q, err)
		}
	}
	return reason
}
