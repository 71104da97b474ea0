package commands

import (
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/engine"
)

// rateSamples is how many calls of Sample the rates in INFO span.
const rateSamples = 16

// gauges are the figures that come from watching counters over time.
type gauges struct {
	mu      sync.Mutex
	samples [rateSamples]progress // a ring, whose oldest is at next
	next    int
	// expiredBefore is the engine's count at the last CONFIG RESETSTAT.
	expiredBefore int64
}

// progress is the counters at one time, or their change in a second.
type progress struct {
	at                          time.Duration
	commands, bytesIn, bytesOut int64
}

func (inst *Instance) progress() progress {
	traffic := inst.host.Traffic()
	now := progress{at: inst.uptime(), bytesIn: traffic.BytesIn, bytesOut: traffic.BytesOut}
	for i := range inst.stats.shards {
		for id := range inst.stats.shards[i].commands {
			now.commands += inst.stats.shards[i].commands[id].calls.Load()
		}
	}
	return now
}

// Sample is called on every tick of the server, feeds the rates in INFO and holds client memory to its limit. It takes
// no data locks.
func (inst *Instance) Sample() {
	inst.clientMemory.Enforce()
	now, g := inst.progress(), &inst.gauges
	g.mu.Lock()
	defer g.mu.Unlock()
	g.samples[g.next] = now
	g.next = (g.next + 1) % rateSamples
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

func (g *gauges) rates(now progress) progress {
	g.mu.Lock()
	defer g.mu.Unlock()
	then := g.samples[g.next]
	perSecond := func(change int64) int64 {
		return int64(float64(max(change, 0)) / max(now.at-then.at, time.Millisecond).Seconds())
	}
	return progress{
		commands: perSecond(now.commands - then.commands),
		bytesIn:  perSecond(now.bytesIn - then.bytesIn), bytesOut: perSecond(now.bytesOut - then.bytesOut),
	}
}

func (g *gauges) expiredKeys(keyspace *engine.Keyspace) int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return keyspace.ExpiredKeys() - g.expiredBefore
}

func (g *gauges) reset(keyspace *engine.Keyspace) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range g.samples {
		g.samples[i] = progress{at: g.samples[i].at}
	}
	g.expiredBefore = keyspace.ExpiredKeys()
}
