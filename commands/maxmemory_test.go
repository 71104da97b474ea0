package commands

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// datasetBytes sums the shards, which the running total does not use.
func (c *testClient) datasetBytes() int64 {
	n, _ := strconv.ParseInt(peer.ParseInfo(c.run("INFO memory").Text)["used_memory_dataset"], 10, 64)
	return n
}

func (c *testClient) fill(prefix string, keys int, options string) {
	for i := range keys {
		c.run(fmt.Sprintf("SET %s%04d %s %s", prefix, i, strings.Repeat("x", 500), options))
	}
}

func (c *testClient) countKeys(pattern string) int { return len(c.run("KEYS " + pattern).Elems) }

func TestNoEvictionRefusesOnlyWhatAddsData(t *testing.T) {
	c := newClient(t)
	queued := c.connect()
	queued.run("MULTI", "DEL k0000", "SET late v")
	c.fill("k", 10, "")
	c.run("CONFIG SET maxmemory " + fmt.Sprint(c.datasetBytes()*5/4-8))
	c.wantError("SET new v", "OOM")
	c.wantError("GEOUPDATE g 1 1 a", "OOM")
	queued.wantError("EXEC", "EXECABORT Transaction discarded because of: OOM")
	c.advance(time.Second)
	c.want("DBSIZE", "10")
	c.run("MULTI", "DEL k0001", "EXEC", "SET new v")
	c.run("CONFIG SET maxmemory 1 maxmemory-policy volatile-lru")
	c.wantError("SET newer v", "OOM")
	c.run("FLUSHALL", "SET new v")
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
			c := newClient(t)
			c.fill("cold", 400, "")
			c.advance(time.Minute)
			c.fill("late", 400, "EX 9000")
			c.advance(time.Minute)
			c.fill("soon", 400, "EX 1000")
			limit := c.datasetBytes()
			c.run(fmt.Sprintf("CONFIG SET maxmemory %d maxmemory-policy %s", limit*3/4*5/4+8, policy))
			c.advance(time.Second)
			for pattern, bounds := range left {
				if n := c.countKeys(pattern); n < bounds[0] || n > bounds[1] {
					t.Errorf("%d of %s are left, want %v", n, pattern, bounds)
				}
			}
			c.wantInfo(map[string]string{"evicted_keys": "300"})
		})
	}
}

func TestWritersCannotOutrunEviction(t *testing.T) {
	c := newClient(t)
	c.run("CONFIG SET maxmemory 1mb maxmemory-policy allkeys-random")
	for round := range 5 {
		c.fill(fmt.Sprint("k", round), 2000, "")
		c.run("SETRANGE big 800000 "+strings.Repeat("x", 100), "COPY big twin REPLACE", "SET last v")
		if got := c.datasetBytes(); got > 7<<17+1000 {
			t.Fatalf("%d bytes", got)
		}
	}
}

func TestEvictionIsAnnounced(t *testing.T) {
	c := newClient(t)
	listener, watcher := c.connect(), c.connect()
	c.run("SET k v", "CONFIG SET notify-keyspace-events Ee")
	listener.run("HELLO 3", "CLIENT TRACKING ON", "GET k", "SUBSCRIBE __keyevent@0__:evicted")
	watcher.run("WATCH k", "MULTI", "PING")
	c.run("CONFIG SET maxmemory 1 maxmemory-policy allkeys-lru", "SET other v")
	listener.wantNext(`["message" "__keyevent@0__:evicted" "k"]`)
	listener.wantNext(`["invalidate" ["k"]]`)
	watcher.want("EXEC", "nil")
}

func TestTheRunningTotalEqualsTheSumOfTheKeys(t *testing.T) {
	c, random := newClient(t), rand.New(rand.NewPCG(1, 1))
	c.run("SET before v", "CONFIG SET maxmemory 1gb")
	lines := []string{
		"SET k%d v%d", "APPEND k%d padding-padding%d", "GEOUPDATE k%d 1 1 m%d PX 50", "RPUSH k%d e%d", "RENAME k%d k%d",
		"COPY k%d k%d REPLACE", "MOVE k%d %d", "SWAPDB %d %d", "PEXPIRE k%d %d", "DEL k%d k%d", "SUNIONSTORE k%d k%d",
	}
	for i := range 1500 {
		line := fmt.Sprintf(lines[random.IntN(len(lines))], random.IntN(4), random.IntN(4))
		if i%200 == 199 {
			line = "FLUSHDB"
		}
		c.do(c.words(line)...)
		c.advance(time.Millisecond)
		if c.inst.keyspace.Bytes() != c.datasetBytes() {
			t.Fatalf("after %s: %d, but the keys sum to %d", line, c.inst.keyspace.Bytes(), c.datasetBytes())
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
	for _, lines := range []string{
		"SET k# v", "SET k# v EX 100", "HSET k@ f# value", "RPUSH k@ element#", "SADD k@ m#", "ZADD k@ ? m#",
		"XADD k@ * field value#", "GEOUPDATE k@ ? ? m#", "GEOUPDATE k@ ? ? m# EX 100 FIELDS 1 f v#",
		"GRID.CREATE k@ 1; GRID.MOVE k@ e# ? ?", "RANK.SET k@ m# SCORE ? TAGS 1 t", "REL.ADD k@ a# b?",
		"CACHE.SET k# v FRESH 100", "HSET k# name n# bio " + strings.Repeat("x", 90),
	} {
		for _, perKey := range []int{3, writes} {
			c, random := newClient(t), rand.New(rand.NewPCG(1, 1))
			c.inst.keyspace.SetLog(nil)
			c.do(warmUp...)
			heap, reported := -liveHeap(), -c.datasetBytes()
			for i := range writes {
				line := strings.ReplaceAll(strings.ReplaceAll(lines, "#", strconv.Itoa(i)), "@", strconv.Itoa(i/perKey))
				for strings.Contains(line, "?") {
					line = strings.Replace(line, "?", strconv.FormatFloat(50*random.Float64(), 'f', 4, 64), 1)
				}
				c.run(strings.Split(line, "; ")...)
			}
			heap, reported = heap+liveHeap(), reported+c.datasetBytes()
			if ratio := float64(heap-noise) / float64(reported); ratio > 1.25 || reported > heap*3/2 {
				t.Errorf("%s: the heap holds %.2f times the reported size", lines, ratio)
			}
			t.Logf("%.30s, %d to a key: %d bytes, reported as %d", lines, perKey, heap, reported)
			c.run("FLUSHALL")
		}
	}
}
