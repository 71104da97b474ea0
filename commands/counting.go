package commands

import (
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/metrics"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/usage"
)

// A streak is consecutive calls of one command that a session has yet to add to its metrics.Counters.
type streak struct {
	spec  *call.Spec
	calls int64
	took  time.Duration
	// The last inBucket calls that took over a microsecond fell in this bucket of the histogram.
	bucket   int
	inBucket int64
}

func (s *Session) count(sp *call.Spec, took time.Duration) {
	if s.streak.spec != sp {
		s.flushStreak()
		s.streak.spec = sp
	}
	s.streak.calls++
	s.streak.took += took
	if took > time.Microsecond {
		if bucket := metrics.BucketOf(took); bucket != s.streak.bucket {
			s.flushBucket()
			s.streak.bucket = bucket
		}
		s.streak.inBucket++
	}
}

func (s *Session) flushBucket() {
	if s.streak.inBucket > 0 {
		s.counters.Commands[s.streak.spec.ID].AddToBucket(s.streak.bucket, s.streak.inBucket)
		s.streak.inBucket = 0
	}
}

func (s *Session) flushStreak() {
	if s.streak.calls > 0 {
		s.flushBucket()
		command := &s.counters.Commands[s.streak.spec.ID]
		command.Calls.Add(s.streak.calls)
		command.Nanos.Add(int64(s.streak.took))
		s.streak = streak{}
	}
}

// flushCounts makes what the session has done show in the figures.
func (s *Session) flushCounts() {
	s.flushStreak()
	addIfAny(&s.counters.Hits, s.tx.Counts.Hits)
	addIfAny(&s.counters.Misses, s.tx.Counts.Misses)
	addIfAny(&s.counters.Changes, s.tx.Counts.Changes)
	s.wrote = s.wrote || s.tx.Counts.Changes != 0
	s.tx.Counts = engine.Counts{}
}

func addIfAny(counter *atomic.Int64, n int64) {
	if n != 0 {
		counter.Add(n)
	}
}

// Sample is called on every tick of the server, feeds the rates in INFO and holds client memory to its limit. It takes
// no data locks.
func (inst *Instance) Sample() {
	inst.clientMemory.Enforce()
	inst.metrics.Sample(inst.host.Traffic())
	inst.metrics.NoteHeap(usage.ReadMemory().Heap)
}

// HeldBytes is what the data and the clients hold. It waits for a command that is slow, and holds up no other.
func (inst *Instance) HeldBytes() int64 {
	databases, _ := inst.keyspace.NewTx().Census() // it cannot fail in a Tx that holds nothing
	held, _ := inst.clientMemory.Stats()
	for _, db := range databases {
		held += db.Bytes
	}
	return held
}
