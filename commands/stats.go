package commands

import (
	"maps"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/engine"
)

// maxErrorCodes bounds the distinct codes that are counted.
const maxErrorCodes = 128

// stats are the figures behind INFO. Sessions are spread over shards, so that no counter is shared by all.
type stats struct {
	shards []counters
	// slowSubscribers counts the sessions dropped with a full mailbox.
	slowSubscribers atomic.Int64

	mu     sync.Mutex
	errors map[string]int64 // by code
}

type counters struct {
	commands              []commandCounters // by spec.id
	hits, misses, changes atomic.Int64
	_                     [80]byte
}

type commandCounters struct {
	calls, nanos, rejected, failed atomic.Int64
}

// A streak is consecutive calls of one command that a session has yet to add to its shard.
type streak struct {
	spec  *spec
	calls int64
	took  time.Duration
}

func (st *stats) init(commands int) {
	st.shards = make([]counters, min(runtime.GOMAXPROCS(0), 16))
	for i := range st.shards {
		st.shards[i].commands = make([]commandCounters, commands)
	}
	st.errors = map[string]int64{}
}

func (st *stats) shard(sessionID uint64) *counters {
	return &st.shards[sessionID%uint64(len(st.shards))]
}

func (s *Session) count(sp *spec, took time.Duration) {
	if s.streak.spec != sp {
		s.flushStreak()
		s.streak.spec = sp
	}
	s.streak.calls++
	s.streak.took += took
}

func (s *Session) flushStreak() {
	if s.streak.calls > 0 {
		command := &s.counters.commands[s.streak.spec.id]
		command.calls.Add(s.streak.calls)
		command.nanos.Add(int64(s.streak.took))
		s.streak = streak{}
	}
}

// flushCounts makes what the session has done show in the figures.
func (s *Session) flushCounts() {
	s.flushStreak()
	addIfAny(&s.counters.hits, s.tx.Counts.Hits)
	addIfAny(&s.counters.misses, s.tx.Counts.Misses)
	addIfAny(&s.counters.changes, s.tx.Counts.Changes)
	s.wrote = s.wrote || s.tx.Counts.Changes != 0
	s.tx.Counts = engine.Counts{}
}

func addIfAny(counter *atomic.Int64, n int64) {
	if n != 0 {
		counter.Add(n)
	}
}

func (st *stats) countError(text string) {
	code, _, _ := strings.Cut(text, " ")
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.errors[code] > 0 || len(st.errors) < maxErrorCodes {
		st.errors[strings.Clone(code)]++
	}
}

// commandTotals are one command's figures.
type commandTotals struct {
	calls, rejected, failed int64
	took                    time.Duration
}

func (st *stats) command(sp *spec) (total commandTotals) {
	for i := range st.shards {
		command := &st.shards[i].commands[sp.id]
		total.calls += command.calls.Load()
		total.rejected += command.rejected.Load()
		total.failed += command.failed.Load()
		total.took += time.Duration(command.nanos.Load())
	}
	return total
}

func (st *stats) keyspace() (total engine.Counts) {
	for i := range st.shards {
		total.Hits += st.shards[i].hits.Load()
		total.Misses += st.shards[i].misses.Load()
		total.Changes += st.shards[i].changes.Load()
	}
	return total
}

func (st *stats) errorsByCode() map[string]int64 {
	st.mu.Lock()
	defer st.mu.Unlock()
	return maps.Clone(st.errors)
}

// reset clears every figure but the changes, which say how much is unsaved.
func (st *stats) reset() {
	st.slowSubscribers.Store(0)
	for i := range st.shards {
		shard := &st.shards[i]
		shard.hits.Store(0)
		shard.misses.Store(0)
		for j := range shard.commands {
			command := &shard.commands[j]
			for _, counter := range [...]*atomic.Int64{&command.calls, &command.nanos, &command.rejected, &command.failed} {
				counter.Store(0)
			}
		}
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	clear(st.errors)
}
