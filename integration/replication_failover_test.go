package integration

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// The same lines go to a pair of ninegrids and a pair of Redises, which must answer alike.
func TestFailoverAndWaitAOFAnswerAsRedisDoes(t *testing.T) {
	t.Parallel()
	script := func(start func(args ...string) *peer.Server) (replies []string) {
		first, second := start("--appendonly", "yes"), start("--appendonly", "no")
		a, b := &replNode{Server: first, t: t, c: dial(t, first.Addr)}, &replNode{Server: second, t: t, c: dial(t, second.Addr)}
		ports := strings.NewReplacer("$A", strconv.Itoa(a.Port), "$B", strconv.Itoa(b.Port))
		run := func(n *replNode, lines string) {
			for line := range strings.SplitSeq(lines, ";") {
				reply, err := n.c.Do(strings.Fields(ports.Replace(line))...)
				text, _, _ := strings.Cut(reply.String(), ". Please also note")
				replies = append(replies, fmt.Sprint(strings.TrimSpace(line), ": ", strings.TrimSuffix(text, "."), " ", err))
			}
		}
		run(a, `FAILOVER; FAILOVER ABORT; FAILOVER ABORT x; FAILOVER TIMEOUT 0; FAILOVER TIMEOUT x; FAILOVER TIMEOUT;
			FAILOVER TO h x; FAILOVER TO h; FAILOVER FORCE FORCE; FAILOVER TIMEOUT 1 TIMEOUT 1;
			WAITAOF 2 0 0; WAITAOF x 0 0; WAITAOF 0 -1 0; WAITAOF 0 x 0; WAITAOF 0 0 -1; SET k 1; WAITAOF 1 0 0; WAITAOF 1 1 20`)
		run(b, "WAITAOF 1 0 0; WAITAOF 0 0 0; REPLICAOF 127.0.0.1 $A; WAITAOF 0 0 0; FAILOVER")
		a.awaitInfo("slave0", "state=online")
		run(a, `SET k 2; WAIT 1 0; WAITAOF 1 0 0; WAITAOF 1 1 20; MULTI; WAITAOF 1 1 0; EXEC; FAILOVER FORCE;
			FAILOVER TO 127.0.0.1 $B FORCE; FAILOVER TO 127.0.0.1 1; FAILOVER TO 127.0.0.1 $B TIMEOUT 60000`)
		b.awaitInfo("role", "master")
		a.awaitInfo("master_link_status", "up")
		a.awaitInfo("master_failover_state", "no-failover")
		run(a, "SET k 3; FAILOVER ABORT")
		run(b, "INCR k; WAITAOF 0 1 0")
		run(a, "GET k")
		return replies
	}
	want := script(func(args ...string) *peer.Server {
		return startPeer(t, peer.Redis72, append(args, "--repl-diskless-sync-delay", "0")...)
	})
	got := script(func(args ...string) *peer.Server { return startNinegrid(t, args...) })
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("got   %s\nRedis %s", got[i], want[i])
		}
	}
}

func TestFailoverUnderWritesLosesNothing(t *testing.T) {
	t.Parallel()
	old := startReplNode(t)
	heir, other := old.startReplica(), old.startReplica()
	var acknowledged [3]int64
	var writers sync.WaitGroup
	for i := range acknowledged {
		c := dial(t, old.Addr)
		writers.Go(func() {
			for {
				reply, err := c.Do("INCR", fmt.Sprint("n", i))
				if err != nil || reply.Err() != nil {
					if !strings.HasPrefix(reply.Text, "READONLY") {
						t.Errorf("a write ended with %s, %v", reply, err)
					}
					return
				}
				acknowledged[i] = reply.Int
			}
		})
	}
	eventually(t, "the load is running", func() bool { return old.do("EXISTS n0 n1 n2").Int == 3 })
	old.do(fmt.Sprint("FAILOVER TO 127.0.0.1 ", heir.Port))
	writers.Wait()
	heir.awaitInfo("role", "master")
	for i, count := range acknowledged {
		heir.want(fmt.Sprint("INCR n", i), fmt.Sprint(count+1))
	}
	heir.awaitCopies(old, other)
	heir.wantSyncs("after FAILOVER", 0, 1)
	old.restart()
	old.awaitInfo("role", "slave")
}

func TestFailoverToAReplicaThatIsBehind(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t)
	replica, writer := primary.startReplica(), dial(t, primary.Addr)
	primary.relay.stalled.Lock()
	defer primary.relay.stalled.Unlock()
	primary.do("INCR n")

	primary.do("FAILOVER")
	primary.awaitInfo("master_failover_state", "waiting-for-sync")
	mustSend(t, writer, "INCR n")
	primary.want("FAILOVER", "ERR FAILOVER already in progress")
	primary.want("REPLICAOF NO ONE", "ERR REPLICAOF not allowed while failing over")
	primary.do("CLIENT UNPAUSE")
	primary.want("GET n", `"1"`)
	primary.do("FAILOVER ABORT")
	wantNext(t, writer, "2")

	primary.do("FAILOVER TIMEOUT 30")
	primary.want("INCR n", "3")
	replica.awaitInfo("role", "slave")

	primary.awaitInfo("master_failover_state", "no-failover")
	primary.do(fmt.Sprint("FAILOVER TO 127.0.0.1 ", replica.Port, " FORCE TIMEOUT 30"))
	replica.awaitInfo("role", "master")
	replica.awaitCopies(primary)
	primary.openSetAside(1).want("GET n", `"3"`)
}

func TestFailoverThatIsRefusedLeavesThePrimary(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t)
	replica := primary.startReplica()
	replica.do("ACL SETUSER default -replsync")
	primary.do("FAILOVER")
	eventually(t, "the log says why", func() bool { return strings.Contains(primary.Output(), "NOPERM") })
	primary.want("INCR n", "1")
	primary.awaitCopies(replica)
}

// With appendfsync no, only WAITAOF makes either side sync.
func TestWaitAOFAsksForSyncs(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t, "--appendfsync", "no")
	primary.startReplica("--appendfsync", "no")
	primary.startReplica("--appendonly", "no")
	primary.do("SET k 1")
	primary.want("WAIT 2 0", "2")
	primary.want("WAITAOF 0 0 0", "[0 0]")
	primary.want("WAITAOF 0 1 0", "[0 1]")
	primary.want("WAITAOF 1 1 0", "[1 1]")
	primary.want("WAITAOF 1 2 20", "[1 1]")
	primary.relay.stalled.Lock()
	primary.do("SET k 2")
	primary.want("WAITAOF 1 0 0", "[1 0]")
	primary.want("WAITAOF 1 1 20", "[1 0]")
	primary.relay.stalled.Unlock()
	primary.want("WAITAOF 1 1 0", "[1 1]")
}
