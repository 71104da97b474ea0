package integration

import (
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
)

func TestClusterSurvivesKills(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3, 1)
	writes, r := cluster.startTally(), cluster.router()
	for round := range rounds(t, "NINEGRID_FAILOVER_ROUNDS", 1) { // the first primary also leads Raft
		key := keyIn("probe", round%3, 3)
		r.must(t, "SET", key, "before")
		var victim *peer.Server
		for _, node := range cluster.nodes {
			if node.Addr == r.last {
				victim = node
			}
		}
		cluster.awaitInSync()
		victim.Kill()
		killed := time.Now()
		r.must(t, "SET", key, "after")
		t.Logf("the slots of a killed primary took writes again after %s", time.Since(killed))
		mustRestart(t, victim)
		writes.advance()
	}
	writes.audit()

	for i := range 3 {
		r.must(t, "SET", keyIn("probe", i, 3), "last")
	}
	for _, node := range cluster.nodes {
		node.Kill()
	}
	for _, node := range cluster.nodes {
		mustRestart(t, node)
	}
	writes.audit()
	for i := range 3 {
		if got := r.must(t, "GET", keyIn("probe", i, 3)); got.Text != "last" {
			t.Errorf("after a restart a key holds %s", got)
		}
	}
}

func TestPrimaryThatRestartsEmptyGivesWay(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 1, 2, "--appendonly", "no")
	writes := cluster.startTally()
	mustRestart(t, cluster.nodes[0])
	writes.advance()
	writes.audit()
}

func TestPartitionNeverLeavesTwoPrimaries(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]int{"leader": 0, "follower": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := startProxiedCluster(t, 3, 1)

			// Clients reach both sides. Once the successor has acknowledged a write, the former primary must not.
			key, former, successor := keyIn("k", cut, 3), dial(t, cluster.nodes[cut].Addr), cluster.nodes[cut+3].Addr
			wantReply(t, former, "SET "+key+" confirmed", "OK")
			cluster.board.isolate(cut)
			r, succeeded := cluster.router(), 0
			acknowledges := func(addr string) bool {
				reply, err := r.at(addr, "INCR", "{"+key+"}count")
				return err == nil && reply.Err() == nil
			}
			eventually(t, "the replica takes over", func() bool {
				if acknowledges(successor) {
					succeeded++
				}
				if acknowledges(cluster.nodes[cut].Addr) && succeeded > 0 {
					t.Fatal("two nodes acknowledge writes to one slot")
				}
				return succeeded > 30
			})
			former = dial(t, cluster.nodes[cut].Addr)
			wantReply(t, former, "GET "+key, "(error) CLUSTERDOWN")
			cluster.board.heal()
			heir := dial(t, successor)
			eventually(t, "the former primary is a copy", func() bool { return digestOf(t, former) == digestOf(t, heir) })
			wantReply(t, heir, "GET "+key, `"confirmed"`)
		})
	}
}
