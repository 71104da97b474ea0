package integration

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// startCounting increments a key until stop is called. An error from the node that last served it fails the test,
// as does a count that skips back. A connection that closes, as that to a node which stops, does not.
func (c *testCluster) startCounting(key string) (stop func()) {
	var stopped atomic.Bool
	var counter sync.WaitGroup
	r, last := c.router(), c.router().must(c.t, "INCR", key).Int
	counter.Go(func() {
		var longest time.Duration
		var servedBy string
		for served := time.Now(); !stopped.Load(); time.Sleep(time.Millisecond) {
			reply, err := r.try("INCR", key)
			switch {
			case reply.Err() != nil && r.last == servedBy, err == nil && reply.Int <= last:
				c.t.Errorf("after %d, INCR %s gave %s on %s", last, key, reply, r.last)
				return
			case err == nil:
				last, longest, served, servedBy = reply.Int, max(longest, time.Since(served)), time.Now(), r.last
			}
		}
		c.t.Logf("%s reached %d, and waited for at most %s", key, last, longest.Round(time.Millisecond))
	})
	stop = func() {
		stopped.Store(true)
		counter.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

func mustStop(t *testing.T, node *peer.Server) {
	t.Helper()
	if err := node.Stop(); err != nil {
		t.Fatal(err)
	}
}

func TestRollingRestartLeavesOtherShardsServing(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3, 0)
	stop := cluster.startCounting(keyIn("k", 0, 3))
	mustStop(t, cluster.nodes[1])
	time.Sleep(6 * time.Second) // by now Raft by itself would wait five more before it tried the node again
	mustRestart(t, cluster.nodes[1])
	cluster.router().must(t, "INCR", keyIn("k", 1, 3))
	mustStop(t, cluster.nodes[2])
	eventually(t, "the leader misses the node, later than leases would have ended", func() bool {
		return cluster.describe().Layout.Shards[2].State == topology.Vacant
	})
	stop()
	mustContain(t, cluster.nodes[0].Output(), `level=WARN msg="cannot send Raft's log to a node"`)
}

func TestOrderlyStopsHandOver(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"sync", "async"} {
		cluster := startCluster(t, 1, 2, "--cluster-replication", mode)
		writes, stop := cluster.startTally(), cluster.startCounting("k")
		for range 3 {
			cluster.awaitInSync()
			before := cluster.describe().Layout
			primary := cluster.server(*before.Node(before.Shards[0].Primary))
			mustStop(t, primary)
			if s := cluster.describe().Layout.Shards[0]; s.State != topology.Serving || s.Primary == before.Shards[0].Primary {
				t.Fatalf("%s: the primary has stopped and left the shard as %+v", mode, s)
			}
			if c := mustRestart(t, primary); infoField(t, c, "sync_data_set_aside") != "0" {
				t.Errorf("%s: the former primary had writes that its heir lacks", mode)
			}
		}
		for _, node := range cluster.nodes {
			cluster.awaitInSync()
			if c := dial(t, node.Addr); infoField(t, c, "role") == "slave" {
				wantReply(t, c, "CLUSTER FAILOVER", "OK")
				wantReply(t, c, "SET probe 1", "OK")
			}
		}
		stop()
		writes.audit()
		for _, node := range cluster.nodes {
			node.Kill()
		}
	}
}

func TestAReplicaIsAddedToAClusterThatHasRunForAWhile(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 1, 0, "--cluster-node-timeout", "1000")
	first, newcomer := cluster.nodes[0], startNodes(t, 1, "--cluster-node-timeout", "1000").nodes[0]
	cluster.router().must(t, "SET", "k", "v")
	time.Sleep(1200 * time.Millisecond) // from now on the leader takes a node that it has not heard for down
	status := cluster.admin("add", first.Addr, newcomer.Addr, "--replica-of", first.Addr)
	mustContain(t, strings.Join(strings.Fields(status), " "), newcomer.Addr+" replica yes up 1 ")
}

// The folders are those of a primary and its replica, written by the first release. Their layout fixes the ports.
func TestClusterFoldersOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	cluster := &testCluster{t: t}
	for _, port := range []int{17381, 17382} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "cluster-v1", fmt.Sprint(port)))); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the port is free", func() bool {
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			return err == nil && listener.Close() == nil
		})
		cluster.nodes = append(cluster.nodes, startServer(t, peer.Options{
			Binary: ninegridBinary(t), Args: []string{"--cluster-enabled", "yes"}, Dir: dir, Port: port,
		}))
	}
	cluster.awaitInSync()
	replica := dial(t, cluster.nodes[1].Addr)
	wantReply(t, replica, "CLUSTER FAILOVER", "OK")
	wantReply(t, replica, "GET greeting", `"hello"`)
	wantReply(t, replica, "NEARBY drivers 2.35 48.85", `["ada"]`)
	wantReply(t, replica, "INCR n", "1")
}
