package integration

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// chaosTimeout is the cluster-node-timeout under random failures.
const chaosTimeout = 800 * time.Millisecond

// freeze stops a process until thaw is called.
func freeze(t *testing.T, node *peer.Server) (thaw func()) {
	if err := node.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); { // its threads run on for a moment
		err = unix.Waitid(unix.P_PID, node.PID(), new(unix.Siginfo), unix.WSTOPPED|unix.WNOWAIT, nil)
	}
	return func() { _ = node.Signal(syscall.SIGCONT) } // it fails only if the process has ended
}

// An incident is one failure in a shard.
type incident struct {
	*testCluster
	random           *rand.Rand
	shard            topology.Shard
	primary, replica *peer.Server
}

// incidents each end with every node running and in touch.
func incidents() []func(*incident) {
	return []func(*incident){
		func(in *incident) {
			in.primary.Kill()
			in.awaitSuccessor()
			in.restart(in.primary)
		},
		func(in *incident) { // the replica is behind when its primary dies
			thaw := freeze(in.t, in.replica)
			in.wait(chaosTimeout)
			in.primary.Kill()
			thaw()
			in.awaitSuccessor()
			in.restart(in.primary)
		},
		func(in *incident) { // and what was on its way is still missing at the failover
			in.board.separate(slices.Index(in.nodes, in.primary), slices.Index(in.nodes, in.replica))
			in.wait(chaosTimeout)
			in.primary.Kill()
			in.awaitSuccessor()
			in.board.heal()
			in.restart(in.primary)
		},
		func(in *incident) {
			thaw := freeze(in.t, in.primary)
			in.awaitSuccessor()
			in.wait(chaosTimeout / 4)
			thaw()
		},
		func(in *incident) {
			in.board.isolate(slices.Index(in.nodes, in.primary))
			in.awaitSuccessor()
			in.wait(chaosTimeout / 4)
			in.board.heal()
		},
		func(in *incident) {
			in.replica.Kill()
			in.wait(chaosTimeout / 8)
			in.primary.Kill()
			in.restart(in.replica)
			in.awaitSuccessor()
			in.restart(in.primary)
		},
		func(in *incident) {
			if err := in.primary.Stop(); err != nil {
				in.t.Error(err)
			}
			in.restart(in.primary)
		},
		func(in *incident) { // a hand-over, during which either side may die
			client := dial(in.t, in.replica.Addr)
			defer client.Close()
			mustSend(in.t, client, "CLUSTER FAILOVER")
			in.wait(20 * time.Millisecond)
			if in.random.IntN(2) == 0 {
				in.restart(pickOne(in.random, []*peer.Server{in.primary, in.replica}))
			}
			_, _ = client.Receive() // the layout shows the outcome
		},
	}
}

func (in *incident) wait(atMost time.Duration) {
	time.Sleep(time.Duration(in.random.Int64N(int64(atMost))))
}

func (in *incident) restart(node *peer.Server) {
	if output := node.Output(); strings.Contains(output, "DATA RACE") || strings.Contains(output, "panic") {
		in.t.Fatalf("%s printed:\n%s", node.Addr, output)
	}
	mustRestart(in.t, node).Close()
}

// awaitSuccessor gives up after a while, since a shard without an in-sync replica waits for its primary.
func (in *incident) awaitSuccessor() {
	for began := time.Now(); time.Since(began) < 3*chaosTimeout; time.Sleep(20 * time.Millisecond) {
		if s := in.describe(in.primary).Layout.Shard(in.shard.ID); s.State == topology.Serving && s.Epoch != in.shard.Epoch {
			return
		}
	}
}

// shuttleSlots keeps moving the slots of some hash tags between the two shards.
func (c *testCluster) shuttleSlots(ctx context.Context, random *rand.Rand, tags []string) (moves int) {
	owners := map[int]uint64{}
	for ; ctx.Err() == nil; time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond) {
		node, slot := pickOne(random, c.board.targets), topology.Slot(pickOne(random, tags))
		state, err := askLeader(node, control.Request{Op: control.Describe})
		if err != nil {
			continue
		}
		from := topology.NewView(state.Layout, "", "").Owner(slot).ID
		if owners[slot] != 0 && owners[slot] != from {
			moves++
		}
		owners[slot] = from
		move := topology.Move{From: from, To: 3 - from, Slots: topology.Slots{{First: slot, Last: slot}}}
		_, _ = askLeader(node, control.Request{Op: control.BeginMove, Move: move}) // it is refused during a failover
	}
	return moves
}

func (c *testCluster) awaitServing() (l *topology.Layout) {
	eventually(c.t, "every shard is served", func() bool {
		state := c.describe()
		l = state.Layout
		return !slices.ContainsFunc(l.Shards, func(s topology.Shard) bool {
			return s.State != topology.Serving || s.Heir != "" || state.Health[s.Primary].Run != s.Run
		})
	})
	return l
}

// NINEGRID_CHAOS_FAILOVERS makes a longer run, and NINEGRID_CHAOS_SEED another.
func TestClusterLosesNothingUnderRandomFailures(t *testing.T) {
	seed, wanted := uint64(rounds(t, "NINEGRID_CHAOS_SEED", 1)), rounds(t, "NINEGRID_CHAOS_FAILOVERS", 6)
	cluster := startProxiedCluster(t, 2, 2, "--cluster-node-timeout", strconv.Itoa(int(chaosTimeout.Milliseconds())))
	cluster.admin("remove", cluster.board.fronts[0], cluster.board.fronts[5]) // the shards have two replicas and one
	cluster.nodes[5].Kill()
	cluster.nodes = cluster.nodes[:5]
	var tags []string
	for i := range 6 {
		tags = append(tags, "{"+keyIn("t", i, 6)+"}")
	}
	history, random := cluster.startHistory(seed, tags), rand.New(rand.NewPCG(seed, 100))
	moving, stopMoving := context.WithCancel(t.Context())
	var mover sync.WaitGroup
	var moves int
	mover.Go(func() { moves = cluster.shuttleSlots(moving, rand.New(rand.NewPCG(seed, 101)), tags) })
	defer mover.Wait()
	defer stopMoving()

	kinds, failovers, count := incidents(), 0, 0
	for ; failovers < wanted || count < len(kinds); count++ {
		if count%len(kinds) == 0 {
			random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		}
		if count > 5*wanted+len(kinds) {
			t.Fatalf("%d incidents led to only %d failovers", count, failovers)
		}
		if random.IntN(4) > 0 { // otherwise the last incident's nodes are still catching up
			cluster.awaitInSync()
		}
		l := cluster.awaitServing()
		in := &incident{testCluster: cluster, random: random, shard: pickOne(random, l.Shards)}
		nodes := l.NodesOf(&in.shard)
		in.primary, in.replica = cluster.server(nodes[0]), cluster.server(pickOne(random, nodes[1:]))
		in.wait(chaosTimeout / 2)
		kinds[count%len(kinds)](in)
		if cluster.awaitServing().Shard(in.shard.ID).Primary != in.shard.Primary {
			failovers++
		}
	}
	cluster.awaitInSync()
	stopMoving()
	mover.Wait()
	t.Logf("seed %d: %d incidents, %d failovers, %d slot moves, %d operations", seed, count, failovers, moves, history.audit())
	if moves == 0 {
		t.Error("no slot was moved")
	}
	l := cluster.awaitServing()
	for _, n := range l.Nodes {
		replica, primary := dial(t, cluster.server(n).Addr), dial(t, cluster.server(*l.Node(l.Shard(n.Shard).Primary)).Addr)
		eventually(t, "a replica is a copy", func() bool { return digestOf(t, replica) == digestOf(t, primary) })
	}
}
