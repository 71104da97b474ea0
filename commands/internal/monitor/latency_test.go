package monitor_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/metrics"
)

// slowCommand fills a table of nine million cells, which takes over a millisecond on any machine.
func slowCommand(c *commandtest.Client) {
	c.Do("MSET", "a", strings.Repeat("a", 3000), "b", strings.Repeat("b", 3000))
	c.Run("LCS a b LEN")
}

func TestSpikesAreRecordedFromTheThreshold(t *testing.T) {
	c := commandtest.NewClient(t)
	slowCommand(c)
	c.Want("LATENCY LATEST", "[]")
	c.WantError("LATENCY GRAPH command", "No samples available")
	c.Run("CONFIG SET latency-monitor-threshold 1")
	slowCommand(c)
	slowCommand(c)
	c.Skip(time.Second)
	slowCommand(c)
	c.Run("CONFIG SET latency-monitor-threshold 0")
	history, latest := c.Run("LATENCY HISTORY command").Elems, c.Run("LATENCY LATEST").Elems[0].Elems
	if len(history) != 2 || history[1].Elems[0].Int != c.Now.Load()/1000 || history[1].Elems[1].Int < 1 {
		t.Fatalf("the history is %v, want a spike in each of two seconds", history)
	}
	longest := max(history[0].Elems[1].Int, history[1].Elems[1].Int)
	if latest[0].Text != "command" || latest[2].Int != history[1].Elems[1].Int || latest[3].Int != longest {
		t.Errorf("the latest is %v, with a history of %v", latest, history)
	}
	if graph := c.Run("LATENCY GRAPH command").Text; strings.Count(graph, " ms #") != 2 {
		t.Errorf("the graph is\n%s", graph)
	}
	c.Want("LATENCY RESET command other", "1")
	c.Want("LATENCY HISTORY command", "[]")
}

func TestTheHistogramCountsEveryCall(t *testing.T) {
	c := commandtest.NewClient(t)
	slowCommand(c)
	for range 100 {
		c.Run("GET none")
	}
	for name, calls := range map[string]int64{"get": 100, "lcs": 1} {
		reply := c.Run("LATENCY HISTOGRAM set " + name).Elems
		figures := reply[1].Elems
		buckets := figures[3].Elems
		if len(reply) != 2 || figures[1].Int != calls || buckets[len(buckets)-1].Int != calls ||
			name == "lcs" && buckets[0].Int < 1024 {
			t.Errorf("%d calls of %s gave %v", calls, name, reply)
		}
	}
	c.Run("CONFIG RESETSTAT")
	c.Want("LATENCY HISTOGRAM get lcs", "[]")
	for took, want := range map[time.Duration]int{0: 0, 1000: 0, 1001: 1, 2000: 1, 2001: 2, time.Millisecond: 10} {
		if got := metrics.BucketOf(took); got != want {
			t.Errorf("%v is in bucket %d, want %d", took, got, want)
		}
	}
}
