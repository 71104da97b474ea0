package metrics

import (
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/commands/host"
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
	Commands, BytesIn, BytesOut int64
}

// Progress reads the counters now.
func (m *Metrics) Progress(traffic host.Traffic) progress {
	now := progress{at: m.Uptime(), BytesIn: traffic.BytesIn, BytesOut: traffic.BytesOut}
	for i := range m.shards {
		for id := range m.shards[i].Commands {
			now.Commands += m.shards[i].Commands[id].Calls.Load()
		}
	}
	return now
}

// Sample records the counters, on every tick of the server.
func (m *Metrics) Sample(traffic host.Traffic) {
	now, g := m.Progress(traffic), &m.gauges
	g.mu.Lock()
	defer g.mu.Unlock()
	g.samples[g.next] = now
	g.next = (g.next + 1) % rateSamples
}

// Rates returns the change in a second, between the oldest sample and now.
func (m *Metrics) Rates(now progress) progress {
	g := &m.gauges
	g.mu.Lock()
	defer g.mu.Unlock()
	then := g.samples[g.next]
	perSecond := func(change int64) int64 {
		return int64(float64(max(change, 0)) / max(now.at-then.at, time.Millisecond).Seconds())
	}
	return progress{
		Commands: perSecond(now.Commands - then.Commands),
		BytesIn:  perSecond(now.BytesIn - then.BytesIn), BytesOut: perSecond(now.BytesOut - then.BytesOut),
	}
}

// ExpiredKeys counts since the last reset.
func (m *Metrics) ExpiredKeys(keyspace *engine.Keyspace) int64 {
	g := &m.gauges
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
