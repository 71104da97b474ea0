package monitor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/container"
	"github.com/ninegrid/ninegrid/commands/internal/metrics"
)

func latencySpec() call.Spec {
	const admin = call.Anytime | call.FlagAdmin
	return call.Spec{Name: "latency", Arity: -2, Summary: "Shows how long commands take.", Sub: []call.Spec{
		{Name: "histogram", Arity: -2, Flags: admin, Run: call.With(runLatencyHistogram), Syntax: "[command [command ...]]",
			Summary: "Counts the calls of each command that took at most 1, 2, 4 and so on microseconds."},
		{Name: "latest", Arity: 2, Flags: admin, Run: call.With(runLatencyLatest),
			Summary: "Returns the last and the longest spike of each event."},
		{Name: "history", Arity: 3, Flags: admin, Run: call.With(runLatencyHistory), Syntax: "event",
			Summary: "Returns the time and milliseconds of an event's recent spikes."},
		{Name: "graph", Arity: 3, Flags: admin, Run: call.With(runLatencyGraph), Syntax: "event",
			Summary: "Draws an event's recent spikes as text."},
		{Name: "doctor", Arity: 2, Flags: admin, Run: call.With(runLatencyDoctor), Summary: "Sums up the spikes in words."},
		{Name: "reset", Arity: -2, Flags: admin, Run: call.With(runLatencyReset), Syntax: "[event [event ...]]",
			Summary: "Forgets the spikes of some events, or of all."},
		call.HelpRow(),
	}}
}

// maxSpikes is how many spikes of an event are kept.
const maxSpikes = 160

// Spikes remembers when commands took latency-monitor-threshold or longer. The zero value is ready.
type Spikes struct {
	mu     sync.Mutex
	events map[string]spikeHistory
}

type spikeHistory struct {
	recent  []spike // oldest first, and never changed in place
	longest int64
}

// A spike is the longest command of one second.
type spike struct{ second, millis int64 }

// Add notes a slow command that ended at a Unix millisecond.
func (s *Spikes) Add(sp *call.Spec, now int64, took time.Duration) {
	event, latest := "command", spike{now / 1000, took.Milliseconds()}
	if sp.Is(call.FlagFast) {
		event = "fast-command"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.events[event]
	if n := len(h.recent); n > 0 && h.recent[n-1].second == latest.second {
		h.recent, latest.millis = h.recent[:n-1], max(latest.millis, h.recent[n-1].millis)
	}
	if s.events == nil {
		s.events = map[string]spikeHistory{}
	}
	recent := append(slices.Clip(container.Newest(h.recent, maxSpikes-1)), latest)
	s.events[event] = spikeHistory{recent, max(h.longest, latest.millis)}
}

func (s *Spikes) snapshot() map[string]spikeHistory {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.events)
}

func runLatencyLatest(c *call.Call, srv Server) error {
	events := srv.Spikes().snapshot()
	c.Out.Array(len(events))
	for _, name := range slices.Sorted(maps.Keys(events)) {
		h := events[name]
		last := h.recent[len(h.recent)-1]
		c.Out.Array(4)
		c.Out.BulkString(name)
		c.Out.Int(last.second)
		c.Out.Int(last.millis)
		c.Out.Int(h.longest)
	}
	return nil
}

func runLatencyHistory(c *call.Call, srv Server) error {
	recent := srv.Spikes().snapshot()[string(c.Bytes())].recent
	c.Out.Array(len(recent))
	for _, s := range recent {
		c.Out.Array(2)
		c.Out.Int(s.second)
		c.Out.Int(s.millis)
	}
	return nil
}

func runLatencyGraph(c *call.Call, srv Server) error {
	const width = 50
	h, found := srv.Spikes().snapshot()[string(c.Bytes())]
	if !found {
		return call.Errorf("No samples available for event '%s'", c.Previous())
	}
	var text strings.Builder
	for _, s := range h.recent {
		bar := strings.Repeat("#", int(max(1, width*s.millis/max(h.longest, 1))))
		fmt.Fprintf(&text, "%s %6d ms %s\n", time.Unix(s.second, 0).UTC().Format(time.RFC3339), s.millis, bar)
	}
	c.Out.Verbatim(text.String())
	return nil
}

func runLatencyDoctor(c *call.Call, srv Server) error {
	var text strings.Builder
	events := srv.Spikes().snapshot()
	for _, name := range slices.Sorted(maps.Keys(events)) {
		fmt.Fprintf(&text, "%s: spikes in %d recent seconds, the longest of %d ms. SLOWLOG GET names slow commands.\n",
			name, len(events[name].recent), events[name].longest)
	}
	if c.Server.Settings().LatencyMonitorThreshold == 0 {
		text.WriteString("Spikes are not being recorded. Set latency-monitor-threshold to a number of milliseconds.\n")
	} else if len(events) == 0 {
		text.WriteString("No command has reached latency-monitor-threshold.\n")
	}
	c.Out.Verbatim(text.String())
	return nil
}

func runLatencyReset(c *call.Call, srv Server) error {
	s := srv.Spikes()
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.events)
	if !c.More() {
		clear(s.events)
	}
	for _, name := range c.Rest() {
		delete(s.events, string(name))
	}
	c.Out.Int(int64(before - len(s.events)))
	return nil
}

func runLatencyHistogram(c *call.Call, srv Server) error {
	names, counts := c.Rest(), srv.Metrics()
	mark, listed := c.Out.Begin(), 0
	for _, sp := range srv.Table().All {
		named := func(name []byte) bool {
			return call.IsWord(name, sp.FullName) || sp.Parent != nil && call.IsWord(name, sp.Parent.Name)
		}
		if len(names) > 0 && !slices.ContainsFunc(names, named) {
			continue
		}
		if buckets := counts.Histogram(sp); buckets != (metrics.Histogram{}) {
			c.Out.BulkString(sp.FullName)
			replyHistogram(c, &buckets)
			listed++
		}
	}
	c.Out.EndMap(mark, listed)
	return nil
}

// replyHistogram writes running totals, and leaves out the buckets that add nothing to them.
func replyHistogram(c *call.Call, buckets *metrics.Histogram) {
	var calls, total int64
	for _, count := range buckets {
		calls += count
	}
	c.Out.Map(2)
	c.Out.BulkString("calls")
	c.Out.Int(calls)
	c.Out.BulkString("histogram_usec")
	mark, listed := c.Out.Begin(), 0
	for i, count := range buckets {
		if count > 0 {
			total, listed = total+count, listed+1
			c.Out.Int(1 << i)
			c.Out.Int(total)
		}
	}
	c.Out.EndMap(mark, listed)
}
