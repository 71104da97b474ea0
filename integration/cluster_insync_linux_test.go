package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// startTrio returns a cluster whose first node has every slot and the second as its replica. The third only votes.
func startTrio(t *testing.T, args ...string) (c *testCluster, primary, replica *peer.Server) {
	c = startCluster(t, 1, 1, args...)
	c.nodes = append(c.nodes, startNodes(t, 1, args...).nodes...)
	c.admin("add", c.nodes[0].Addr, c.nodes[2].Addr)
	c.awaitInSync()
	return c, c.nodes[0], c.nodes[1]
}

// statusOf returns a node's line of `cluster status`, and all that the command printed.
func (c *testCluster) statusOf(via, node *peer.Server) (line, output string) {
	printed, _ := program(c.t, ninegridBinary(c.t), "cluster", "status", via.Addr).CombinedOutput() // the text shows why
	for line := range strings.Lines(string(printed)) {
		if strings.Contains(line, node.Addr+" ") {
			return strings.Join(strings.Fields(line), " "), string(printed)
		}
	}
	return "", string(printed)
}

func awaitField(t *testing.T, node *peer.Server, name, want string) {
	t.Helper()
	eventually(t, name+" is "+want, func() bool { return clusterField(node, name) == want })
}

func TestNoReplyShowsAWriteThatAnInSyncReplicaLacks(t *testing.T) {
	t.Parallel()
	cluster, primary, replica := startTrio(t, "--http", "127.0.0.1:0", "--notify-keyspace-events", "KA")
	_, metrics := pageOf(t, primary, "/metrics")
	mustContain(t, metrics, "ninegrid_cluster_shard_in_sync_replicas 1", "ninegrid_cluster_in_sync 1")
	for _, observer := range []struct{ before, after, shows string }{
		{after: "GET {k}", shows: `"new"`}, {after: "KEYS *", shows: "{k}"},
		{before: "XREAD BLOCK 0 STREAMS {k}s $", shows: "news"}, {before: "SUBSCRIBE __keyspace@0__:{k}", shows: "set"},
	} {
		writer, reader, control := dial(t, primary.Addr), dial(t, primary.Addr), dial(t, primary.Addr)
		mustDo(t, writer, "FLUSHALL")
		if strings.HasPrefix(observer.before, "SUBSCRIBE") {
			mustDo(t, reader, strings.Fields(observer.before)...)
		} else if observer.before != "" {
			mustSend(t, reader, observer.before)
			eventually(t, "the reader blocks", func() bool { return infoField(t, control, "blocked_clients") == "1" })
		}
		cluster.awaitInSync()
		offset, thaw, began := infoField(t, control, "master_repl_offset"), freeze(t, replica), time.Now()
		writer.Send("SET", "{k}", "new")
		mustSend(t, writer, "XADD {k}s * title news")
		eventually(t, "the write is made", func() bool { return infoField(t, control, "master_repl_offset") != offset })
		if observer.after != "" {
			mustSend(t, reader, observer.after)
		}
		wantNext(t, reader, observer.shows)
		if len(cluster.describe(replica).Layout.Shards[0].InSync) > 0 {
			t.Errorf("%+v: the reply came while the replica was in the set", observer)
		}
		wantNext(t, writer, "OK")
		t.Logf("a stalled replica held up replies for %s", time.Since(began).Round(time.Millisecond))
		thaw()
		eventually(t, "the replica is back in the set", func() bool { return len(cluster.describe().Layout.Shards[0].InSync) == 1 })
		awaitField(t, primary, "cluster_current_epoch", fmt.Sprint(cluster.describe().Layout.Version))
		cluster.awaitInSync()
	}
}

func TestAReplicaThatFellBehindIsNotPromoted(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"sync", "async"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			cluster, primary, replica := startTrio(t, "--cluster-replication", mode)
			c, voter := dial(t, primary.Addr), cluster.nodes[2]
			thaw := freeze(t, replica)
			big := strings.Repeat("x", 1<<20) // so that the sockets cannot hold it all for the replica
			mustDo(t, c, "SET", "big", big)
			if waited := len(cluster.describe(replica).Layout.Shards[0].InSync) == 0; waited != (mode == "sync") {
				t.Errorf("the reply waited for the replica to leave the set: %v", waited)
			}
			for range 20 {
				mustDo(t, c, "SET", "big", big)
			}
			mustDo(t, c, "SET", "k", "acknowledged")
			awaitField(t, primary, "cluster_shard_in_sync_replicas", "0")
			primary.Kill()
			thaw()
			eventually(t, "the shard is vacant", func() bool {
				line, _ := cluster.statusOf(voter, primary)
				return strings.Contains(line, "last primary")
			})
			awaitField(t, replica, "cluster_current_epoch", fmt.Sprint(cluster.describe().Layout.Version))
			wantReply(t, dial(t, replica.Addr), "CLUSTER FAILOVER", "(error) ERR Master is down or failed")
			line, output := cluster.statusOf(voter, replica)
			mustContain(t, line, "replica no up")
			mustContain(t, output, "has no primary")
			if s := cluster.describe().Layout.Shards[0]; s.State != topology.Vacant {
				t.Fatalf("the shard is %s", s.State)
			}

			want := "acknowledged"
			if mode == "async" { // here the operator prefers to go on without the write
				wantReply(t, dial(t, replica.Addr), "CLUSTER FAILOVER FORCE", "OK")
				want = ""
			}
			mustRestart(t, primary)
			cluster.awaitInSync()
			if got := cluster.router().must(t, "GET", "k").Text; got != want {
				t.Errorf("k holds %q", got)
			}
			if mode == "async" {
				(&replNode{Server: primary, t: t}).openSetAside(1).want("GET k", `"acknowledged"`)
			}
		})
	}
}

func TestClusterOutlivesADiskThatFails(t *testing.T) {
	t.Parallel()
	cluster, leader, replica := startTrio(t)
	writes := cluster.startTally()
	for _, victim := range []*peer.Server{leader, cluster.nodes[2]} {
		cluster.awaitInSync()
		limitFiles(t, victim, 1)
		eventually(t, "the status shows it", func() bool {
			line, output := cluster.statusOf(replica, victim)
			return strings.Contains(line, "disk fails") && strings.Contains(output, "cannot be written: file too large")
		})
		eventually(t, "the log says so", func() bool {
			return strings.Contains(victim.Output(), `level=ERROR msg="Raft's files cannot be written`)
		})
		awaitField(t, victim, "cluster_disk_status", "err")
		writes.advance() // the first victim was also the primary, and has handed over
		limitFiles(t, victim, unix.RLIM_INFINITY)
		awaitField(t, victim, "cluster_disk_status", "ok")
	}

	// Both have their votes back, or nothing could be served without the third.
	cluster.awaitInSync()
	replica.Kill()
	writes.advance()
	writes.audit()
}
