package commands_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/typesample"
)

// datasetBytes sums the shards, which the running total does not use.
func datasetBytes(c *commandtest.Client) int64 {
	n, _ := strconv.ParseInt(peer.ParseInfo(c.Run("INFO memory").Text)["used_memory_dataset"], 10, 64)
	return n
}

func fill(c *commandtest.Client, prefix string, keys int, options string) {
	for i := range keys {
		c.Run(fmt.Sprintf("SET %s%04d %s %s", prefix, i, strings.Repeat("x", 500), options))
	}
}

func countKeys(c *commandtest.Client, pattern string) int { return len(c.Run("KEYS " + pattern).Elems) }

func TestNoEvictionRefusesOnlyWhatAddsData(t *testing.T) {
	c := commandtest.NewClient(t)
	queued := c.Connect()
	queued.Run("MULTI", "DEL k0000", "SET late v")
	fill(c, "k", 10, "")
	c.Run("CONFIG SET maxmemory " + fmt.Sprint(datasetBytes(c)*5/4-8))
	c.WantError("SET new v", "OOM")
	c.WantError("GEOUPDATE g 1 1 a", "OOM")
	queued.WantError("EXEC", "EXECABORT Transaction discarded because of: OOM")
	c.Advance(time.Second)
	c.Want("DBSIZE", "10")
	c.Run("MULTI", "DEL k0001", "EXEC", "SET new v")
	c.Run("CONFIG SET maxmemory 1 maxmemory-policy volatile-lru")
	c.WantError("SET newer v", "OOM")
	c.Run("FLUSHALL", "SET new v")
}

func TestEachPolicyEvictsItsOwnKeys(t *testing.T) {
	// Of 400 keys each, 300 in all must go. Bounds are on how many of each kind are left.
	for policy, left := range map[string]map[string][2]int{
		"allkeys-lru":     {"cold*": {100, 145}, "soon*": {395, 400}, "late*": {355, 400}},
		"allkeys-random":  {"cold*": {250, 350}, "soon*": {250, 350}, "late*": {250, 350}},
		"volatile-lru":    {"cold*": {400, 400}, "soon*": {360, 400}, "late*": {95, 140}},
		"volatile-random": {"cold*": {400, 400}, "soon*": {200, 300}, "late*": {200, 300}},
		"volatile-ttl":    {"cold*": {400, 400}, "soon*": {95, 140}, "late*": {360, 400}},
	} {
		t.Run(policy, func(t *testing.T) {
			c := commandtest.NewClient(t)
			fill(c, "cold", 400, "")
			c.Advance(time.Minute)
			fill(c, "late", 400, "EX 9000")
			c.Advance(time.Minute)
			fill(c, "soon", 400, "EX 1000")
			limit := datasetBytes(c)
			c.Run(fmt.Sprintf("CONFIG SET maxmemory %d maxmemory-policy %s", limit*3/4*5/4+8, policy))
			c.Advance(time.Second)
			for pattern, bounds := range left {
				if n := countKeys(c, pattern); n < bounds[0] || n > bounds[1] {
					t.Errorf("%d of %s are left, want %v", n, pattern, bounds)
				}
			}
			c.WantInfo(map[string]string{"evicted_keys": "300"})
		})
	}
}

func TestWritersCannotOutrunEviction(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("CONFIG SET maxmemory 1mb maxmemory-policy allkeys-random")
	for round := range 5 {
		fill(c, fmt.Sprint("k", round), 2000, "")
		c.Run("SETRANGE big 800000 "+strings.Repeat("x", 100), "COPY big twin REPLACE", "SET last v")
		if got := datasetBytes(c); got > 7<<17+1000 {
			t.Fatalf("%d bytes", got)
		}
	}
}

func TestEvictionIsAnnounced(t *testing.T) {
	c := commandtest.NewClient(t)
	listener, watcher := c.Connect(), c.Connect()
	c.Run("SET k v", "CONFIG SET notify-keyspace-events Ee")
	listener.Run("HELLO 3", "CLIENT TRACKING ON", "GET k", "SUBSCRIBE __keyevent@0__:evicted")
	watcher.Run("WATCH k", "MULTI", "PING")
	c.Run("CONFIG SET maxmemory 1 maxmemory-policy allkeys-lru", "SET other v")
	listener.WantNext(`["message" "__keyevent@0__:evicted" "k"]`)
	listener.WantNext(`["invalidate" ["k"]]`)
	watcher.Want("EXEC", "nil")
}

func TestTheRunningTotalEqualsTheSumOfTheKeys(t *testing.T) {
	c, random := commandtest.NewClient(t), rand.New(rand.NewPCG(1, 1))
	c.Run("SET before v", "CONFIG SET maxmemory 1gb")
	lines := []string{
		"SET k%d v%d", "APPEND k%d padding-padding%d", "GEOUPDATE k%d 1 1 m%d PX 50", "RPUSH k%d e%d", "RENAME k%d k%d",
		"COPY k%d k%d REPLACE", "MOVE k%d %d", "SWAPDB %d %d", "PEXPIRE k%d %d", "DEL k%d k%d", "SUNIONSTORE k%d k%d",
	}
	for i := range 1500 {
		line := fmt.Sprintf(lines[random.IntN(len(lines))], random.IntN(4), random.IntN(4))
		if i%200 == 199 {
			line = "FLUSHDB"
		}
		c.Do(c.Words(line)...)
		c.Advance(time.Millisecond)
		if c.Keyspace.Bytes() != datasetBytes(c) {
			t.Fatalf("after %s: %d, but the keys sum to %d", line, c.Keyspace.Bytes(), datasetBytes(c))
		}
	}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// maxmemory is only as good as the sizes that values report.
// In a line, # counts up, @ is the key's number, and ? is a coordinate.
func TestSizesAreCloseToWhatTheHeapHolds(t *testing.T) {
	const writes, noise = 3000, 32 << 10
	warmUp := []string{"MSET"} // makes the shards
	for i := range 5000 {
		warmUp = append(warmUp, strconv.Itoa(i), "v")
	}
	var samples []string
	for _, dataType := range commands.Types() {
		samples = append(samples, typesample.Of(t, dataType).Size...)
	}
	for _, lines := range samples {
		for _, perKey := range []int{3, writes} {
			c, random := commandtest.NewClient(t), rand.New(rand.NewPCG(1, 1))
			c.Keyspace.SetLog(nil)
			c.Do(warmUp...)
			heap, reported := -liveHeap(), -datasetBytes(c)
			for i := range writes {
				line := strings.ReplaceAll(strings.ReplaceAll(lines, "#", strconv.Itoa(i)), "@", strconv.Itoa(i/perKey))
				for strings.Contains(line, "?") {
					line = strings.Replace(line, "?", strconv.FormatFloat(50*random.Float64(), 'f', 4, 64), 1)
				}
				c.Run(strings.Split(line, "; ")...)
			}
			heap, reported = heap+liveHeap(), reported+datasetBytes(c)
			if ratio := float64(heap-noise) / float64(reported); ratio > 1.25 || reported > heap*3/2 {
				t.Errorf("%s: the heap holds %.2f times the reported size", lines, ratio)
			}
			t.Logf("%.30s, %d to a key: %d bytes, reported as %d", lines, perKey, heap, reported)
			c.Run("FLUSHALL")
		}
	}
}
