// Package metrics counts what a server does, for INFO and for the /metrics page.
package metrics

import (
	"maps"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
)

// maxErrorCodes bounds the distinct codes that are counted.
const maxErrorCodes = 128

// Metrics are the figures behind INFO. Sessions are spread over several sets of Counters, so that none is shared by all.
type Metrics struct {
	started     time.Time
	gauges      gauges
	EvictedKeys atomic.Int64
	peakHeap    atomic.Int64
	shards      []Counters
	// SlowSubscribers counts the sessions dropped with a full mailbox.
	SlowSubscribers atomic.Int64

	mu     sync.Mutex
	errors map[string]int64 // by code
}

type Counters struct {
	Commands              []commandCounters // by Spec.ID
	Hits, Misses, Changes atomic.Int64
	_                     [80]byte
}

type commandCounters struct {
	Calls, Nanos, Rejected, Failed atomic.Int64
	buckets                        atomic.Pointer[[bucketCount]atomic.Int64]
}

// New returns zero counts for a table with that many rows.
func New(commands int) *Metrics {
	m := &Metrics{started: time.Now()}
	m.shards = make([]Counters, min(runtime.GOMAXPROCS(0), 16))
	for i := range m.shards {
		m.shards[i].Commands = make([]commandCounters, commands)
	}
	m.errors = map[string]int64{}
	return m
}

// Uptime is the monotonic clock by which commands are timed.
func (m *Metrics) Uptime() time.Duration { return time.Since(m.started) }

func (m *Metrics) Shard(sessionID uint64) *Counters {
	return &m.shards[sessionID%uint64(len(m.shards))]
}

func (m *Metrics) CountError(text string) {
	code, _, _ := strings.Cut(text, " ")
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.errors[code] > 0 || len(m.errors) < maxErrorCodes {
		m.errors[strings.Clone(code)]++
	}
}

// CommandTotals are one command's figures.
type CommandTotals struct {
	Calls, Rejected, Failed int64
	Took                    time.Duration
}

func (m *Metrics) Command(sp *call.Spec) (total CommandTotals) {
	for i := range m.shards {
		command := &m.shards[i].Commands[sp.ID]
		total.Calls += command.Calls.Load()
		total.Rejected += command.Rejected.Load()
		total.Failed += command.Failed.Load()
		total.Took += time.Duration(command.Nanos.Load())
	}
	return total
}

func (m *Metrics) Keyspace() (total engine.Counts) {
	for i := range m.shards {
		total.Hits += m.shards[i].Hits.Load()
		total.Misses += m.shards[i].Misses.Load()
		total.Changes += m.shards[i].Changes.Load()
	}
	return total
}

func (m *Metrics) ErrorsByCode() map[string]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.errors)
}

// NoteHeap takes a reading of the heap, and returns the highest so far.
func (m *Metrics) NoteHeap(bytes int64) (peak int64) {
	for {
		peak = m.peakHeap.Load()
		if bytes <= peak || m.peakHeap.CompareAndSwap(peak, bytes) {
			return max(peak, bytes)
		}
	}
}

// Reset clears every figure but the changes, which say how much is unsaved.
func (m *Metrics) Reset(keyspace *engine.Keyspace) {
	m.gauges.reset(keyspace)
	m.EvictedKeys.Store(0)
	m.peakHeap.Store(0)
	m.SlowSubscribers.Store(0)
	for i := range m.shards {
		shard := &m.shards[i]
		shard.Hits.Store(0)
		shard.Misses.Store(0)
		for j := range shard.Commands {
			command := &shard.Commands[j]
			command.buckets.Store(nil)
			for _, counter := range [...]*atomic.Int64{&command.Calls, &command.Nanos, &command.Rejected, &command.Failed} {
				counter.Store(0)
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.errors)
}
