package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// awaitLinks returns when every replica follows its primary.
func (c *testCluster) awaitLinks() {
	for _, node := range c.nodes {
		client := dial(c.t, node.Addr)
		eventually(c.t, "a replica is linked", func() bool { return infoField(c.t, client, "master_link_status") != "down" })
	}
}

func TestClusterSurvivesKills(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3, 1)
	writes, r := cluster.startTally(1), cluster.router()
	for round := range rounds(t, "NINEGRID_FAILOVER_ROUNDS", 1) { // the first primary also leads Raft
		key := keyIn("probe", round%3, 3)
		r.must(t, "SET", key, "before")
		var victim *peer.Server
		for _, node := range cluster.nodes {
			if node.Addr == r.last {
				victim = node
			}
		}
		cluster.awaitLinks()
		victim.Kill()
		killed := time.Now()
		r.must(t, "SET", key, "after")
		t.Logf("the slots of a killed primary took writes again after %s", time.Since(killed))
		mustRestart(t, victim)
		cluster.awaitLinks()
		writes.advance()
	}
	writes.audit()

	// With no load, even the writes that nobody waited for outlast a stop of the whole.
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
	writes := cluster.startTally(2)
	mustRestart(t, cluster.nodes[0])
	writes.advance()
	writes.audit()
}

// A switchboard stands between nodes, and can leave one of them in silence. It knows a caller by its masteruser.
type switchboard struct {
	isolated atomic.Pointer[string]
}

func (s *switchboard) front(t *testing.T, name, target string) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.isolated.Store(nil); listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.connect(conn, name, target)
		}
	}()
	return listener.Addr().String()
}

func (s *switchboard) connect(caller net.Conn, callee, target string) {
	defer caller.Close()
	in := bufio.NewReader(caller)
	first, err := resp.ReadValue(in)
	if err != nil {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	carry := func(to net.Conn, from io.Reader) {
		defer to.Close()
		for buf := make([]byte, 32<<10); ; {
			n, err := from.Read(buf)
			for name := s.isolated.Load(); name != nil && (*name == callee || *name == first.Elems[1].Text); {
				time.Sleep(10 * time.Millisecond)
				name = s.isolated.Load()
			}
			if _, writeErr := to.Write(buf[:n]); err != nil || writeErr != nil {
				return
			}
		}
	}
	go carry(caller, server)
	carry(server, io.MultiReader(strings.NewReader(string(resp.AppendCommand(nil, first.Strings()...))), in))
}

func TestPartitionNeverLeavesTwoPrimaries(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]int{"leader": 0, "follower": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var board switchboard
			cluster, create := &testCluster{t: t}, []string{"create", "--replicas", "1"}
			var users []string
			for i := range 6 {
				users = append(users, "--user", fmt.Sprintf("node%d on nopass +@all ~* &*", i))
			}
			for i := range 6 {
				name := fmt.Sprint("node", i)
				node := startNodes(t, 1, append([]string{"--masteruser", name, "--masterauth", "any"}, users...)...).nodes[0]
				cluster.nodes, create = append(cluster.nodes, node), append(create, board.front(t, name, node.Addr))
			}
			cluster.admin(create...)
			cluster.awaitLinks()

			// Clients reach both sides. Once the successor has acknowledged a write, the former primary must not.
			key, former, successor := keyIn("k", cut, 3), dial(t, cluster.nodes[cut].Addr), cluster.nodes[cut+3].Addr
			wantReply(t, former, "SET "+key+" confirmed", "OK")
			wantReply(t, former, "WAIT 1 0", "1")
			board.isolated.Store(new(fmt.Sprint("node", cut)))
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
			board.isolated.Store(nil)
			heir := dial(t, successor)
			eventually(t, "the former primary is a copy", func() bool { return digestOf(t, former) == digestOf(t, heir) })
			wantReply(t, heir, "GET "+key, `"confirmed"`)
		})
	}
}
