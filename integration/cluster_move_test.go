package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// fillWithEveryType writes keys that time will not change, and a large one in the first slots.
func (c *testCluster) fillWithEveryType() {
	r, random, g := c.router(), rand.New(rand.NewPCG(1, 2)), commonGrammar()
	g["n"], g["m"], g["ms"] = "1<small><small>", "m<small><small>", "10000000"
	lasting := strings.NewReplacer("FALLBACK 0 1", "FALLBACK 0 9999", "FRESH 1", "FRESH 9999", "[EX 1]", "[EX 9999]",
		"STALE 1", "STALE 9999")
	for _, dataType := range commands.Types() {
		g["k"] = fmt.Sprint("type", dataType.ID, ":<small><small>")
		write := g.compile(lasting.Replace(writesOf(c.t, dataType)))
		for range 150 {
			_, _ = r.try(write(random, nil)...) // some are refused, and change nothing
		}
	}
	edges := []string{"REL.MADD", keyIn("large", 0, 64)}
	for i := range 30_000 {
		edges = append(edges, fmt.Sprint(i), fmt.Sprint(i%7))
	}
	r.must(c.t, edges...)
}

// digest adds up the nodes' digests, which are sums over their keys, so it does not depend on where a key is.
func (c *testCluster) digest() (sum uint64) {
	for _, node := range c.nodes {
		client := dial(c.t, node.Addr)
		part, _ := strconv.ParseUint(digestOf(c.t, client), 16, 64)
		sum += part
		client.Close()
	}
	return sum
}

// awaitDigest checks the tally, drops it, and waits for the nodes to hold each other key once.
func (c *testCluster) awaitDigest(writes *tally, want uint64) {
	writes.audit()
	r := c.router()
	for key := range writes.confirmed {
		r.must(c.t, "DEL", key)
	}
	eventually(c.t, "the cluster holds what it did", func() bool { return c.digest() == want })
}

func TestResizingUnderLoadLosesAndDuplicatesNothing(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 2, 0)
	cluster.fillWithEveryType()
	before, first, key := cluster.digest(), cluster.nodes[0].Addr, keyIn("queue", 0, 64)
	blocked, subscribed := dial(t, first), dial(t, first)
	blocked.Send("BLPOP", key, "0")
	if err := blocked.Flush(); err != nil {
		t.Fatal(err)
	}
	mustDo(t, subscribed, "SSUBSCRIBE", key)
	writes := cluster.startTally()
	r, events, added := cluster.router(), "{"+key+"}events", 0
	r.must(t, "RULE.SET", events, "count", "DO", "2", "INCR", "{"+key+"}${event.to}")
	adding, stopAdding := context.WithCancel(t.Context())
	var adder sync.WaitGroup
	adder.Go(func() {
		for ; adding.Err() == nil; time.Sleep(time.Millisecond) {
			if _, err := r.try("XADD", events, "*", "to", "count"); err == nil {
				added++
			}
		}
	})

	cluster.nodes = append(cluster.nodes, startNodes(t, 1).nodes...)
	cluster.admin("add", first, cluster.nodes[2].Addr)
	if status := cluster.admin("rebalance", first); strings.Count(status, " 546") < 3 {
		t.Errorf("the shares are not equal:\n%s", status)
	}
	if got, _ := blocked.Receive(); got.Text != fmt.Sprintf("MOVED %d %s", topology.Slot(key), cluster.nodes[2].Addr) {
		t.Errorf("a client that was blocked on a slot that moved got %s", got)
	}
	if got, _ := subscribed.Receive(); got.String() != fmt.Sprintf(`["sunsubscribe" %q 0]`, key) {
		t.Errorf("a subscriber of a slot that moved got %s", got)
	}
	writes.advance()
	cluster.admin("remove", first, first)
	writes.advance()
	stopAdding()
	adder.Wait()
	length := r.must(t, "XLEN", events)
	eventually(t, "the rule has run once for each event", func() bool {
		return length.Int >= int64(added) && r.must(t, "GET", "{"+key+"}count").Text == length.Text
	})
	r.must(t, "DEL", events, "{"+key+"}count")
	cluster.nodes = cluster.nodes[1:]
	cluster.awaitDigest(writes, before)
}

func TestMovesSurviveACrashOfEitherSide(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 2, 0)
	cluster.fillWithEveryType()
	before, first := cluster.digest(), cluster.nodes[0].Addr
	cluster.nodes = append(cluster.nodes, startNodes(t, 1).nodes...)
	cluster.admin("add", first, cluster.nodes[2].Addr)
	writes, random := cluster.startTally(), rand.New(rand.NewPCG(3, 4))
	for round := range rounds(t, "NINEGRID_FAILOVER_ROUNDS", 2) {
		rebalance, taker := program(t, ninegridBinary(t), "cluster", "rebalance", first), dial(t, cluster.nodes[2].Addr)
		keys := mustDo(t, taker, "DBSIZE").Int
		if err := rebalance.Start(); err != nil {
			t.Fatal(err)
		}
		for began := time.Now(); mustDo(t, taker, "DBSIZE").Int == keys && time.Since(began) < time.Second; {
			time.Sleep(time.Duration(random.IntN(1000)) * time.Microsecond) // until the copy is under way
		}
		mustRestart(t, cluster.nodes[2-round%2*2])
		_ = rebalance.Process.Kill() // the tool's end must not matter either
		_ = rebalance.Wait()
		cluster.router().must(t, "DEL", keyIn("probe", 0, 64))
		writes.advance()
	}
	cluster.admin("rebalance", first)
	cluster.awaitDigest(writes, before)
}
