package integration

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/typesample"
)

// writesOfAnyKey is a pattern of writes that work on every data type.
const writesOfAnyKey = `20: (DEL <k> | PEXPIRE <k> <ms> | PERSIST <k> | RENAME <k> <k> | COPY <k> <k> REPLACE | MOVE <k> 1) |
	SWAPDB 0 1`

// writesOf returns a pattern of writes for a data type; <k> is one of the type's own keys.
func writesOf(t *testing.T, dataType *engine.Type) string {
	return strings.Join(typesample.Of(t, dataType).Random, " | ")
}

func randomWrites(t *testing.T) []production {
	g := commonGrammar()
	g["n"], g["m"], g["ms"] = "1<small><small>", "m<small><small>", "1<small> | 2<small>0 | 3: 10000000"
	var writes []production
	var keys []string
	for _, dataType := range commands.Types() {
		g["k"] = dataType.Name + string(rune('A'+dataType.ID)) + "<small>"
		write := g.compile(writesOf(t, dataType))
		writes, keys = append(writes, write, write), append(keys, g["k"])
	}
	g["k"] = strings.Join(keys, " | ")
	return append(writes, g.compile(writesOfAnyKey))
}

// A randomWriter writes at random to whichever of some servers takes writes.
type randomWriter struct {
	writes []production
	addrs  []string
	// accepted says for each command whether it ever succeeded.
	accepted sync.Map
}

func (s *randomWriter) run(ctx context.Context, random *rand.Rand) {
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if c, err := resp.Dial(pickOne(random, s.addrs)); err == nil {
			for ctx.Err() == nil && s.batch(c, random) {
				time.Sleep(time.Millisecond)
			}
			c.Close()
		}
	}
}

func (s *randomWriter) batch(c *resp.Client, random *rand.Rand) (goOn bool) {
	batch := make([][]string, 30)
	for i := range batch {
		batch[i] = pickOne(random, s.writes)(random, nil)
	}
	batch[10], batch[25] = asScript(batch[5:11]), asScript(batch[23:26])
	batch[20], batch[29] = []string{"MULTI"}, []string{"EXEC"}
	for _, args := range batch {
		c.Send(args...)
	}
	if c.Flush() != nil {
		return false
	}
	for i, args := range batch {
		reply, err := c.Receive()
		if err != nil || strings.HasPrefix(reply.Text, "READONLY") || strings.HasPrefix(reply.Text, "LOADING") {
			return false
		}
		if i < 20 && reply.Err() == nil {
			s.accepted.Store(args[0], true)
		} else if i < 20 {
			s.accepted.LoadOrStore(args[0], false)
		}
	}
	return true
}

// forceSync sends REPLICAOF to a replica that refuses a primary which has lost its data, and reports whether it has yet
// to reach the history of the root.
func (n *replNode) forceSync(root *replNode) (down bool) {
	if strings.Contains(n.info("master_link_error"), "unrelated history") {
		n.do("REPLICAOF 127.0.0.1 " + n.info("master_port"))
	}
	return n.info("master_link_status") != "up" || n.info("master_replid") != root.info("master_replid")
}

// NINEGRID_REPLICATION_ROUNDS makes a longer run.
func TestReplicasAgreeAfterRandomFailures(t *testing.T) {
	t.Parallel()
	nodes := []*replNode{
		startReplNode(t, "--auto-aof-rewrite-min-size", "64kb"), startReplNode(t, "--repl-backlog-size", "128kb"),
		startReplNode(t), startReplNode(t, "--appendonly", "no"),
	}
	s, random := &randomWriter{writes: randomWrites(t)}, rand.New(rand.NewPCG(7, 7))
	for _, n := range nodes {
		s.addrs = append(s.addrs, n.Addr)
	}
	// The first node is the primary, and each other one follows some node before it.
	rearrange := func() {
		random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		nodes[0].do("REPLICAOF NO ONE")
		for i, n := range nodes[1:] {
			time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond) // two primaries take writes meanwhile
			n.follow(nodes[random.IntN(i+1)])
		}
	}
	rearrange()
	for range rounds(t, "NINEGRID_REPLICATION_ROUNDS", 5) {
		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		for range 3 {
			own := rand.New(rand.NewPCG(random.Uint64(), 0))
			writers.Go(func() { s.run(ctx, own) })
		}
		for range 6 {
			time.Sleep(time.Duration(random.IntN(80)) * time.Millisecond)
			switch n := pickOne(random, nodes); random.IntN(6) {
			case 0, 1:
				n.relay.cut()
			case 2, 3:
				n.restart()
			case 4:
				_, _ = n.c.Do("BGSAVE") // one may be under way
			case 5:
				rearrange()
			}
		}
		stop()
		writers.Wait()
		eventually(t, "every link is up", func() bool {
			return !slices.ContainsFunc(nodes[1:], func(n *replNode) bool { return n.forceSync(nodes[0]) })
		})
		nodes[0].awaitCopies(nodes[1:]...)
	}
	for command, accepted := range s.accepted.Range {
		if accepted == false {
			t.Errorf("%s never succeeded", command)
		}
	}
	for _, n := range nodes {
		if strings.Contains(n.Output(), "cannot apply") {
			t.Errorf("%s could not apply its primary's log", n.Addr)
		}
	}
}
