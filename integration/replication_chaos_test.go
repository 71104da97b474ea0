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
)

// writesByType has a pattern of writes for each data type; <k> is one of the type's own keys. 0 is for any key.
func writesByType() map[engine.TypeID]string {
	return map[engine.TypeID]string{
		0: `20: (DEL <k> | PEXPIRE <k> <ms> | PERSIST <k> | RENAME <k> <k> | COPY <k> <k> REPLACE | MOVE <k> 1) |
			SWAPDB 0 1`,
		engine.TypeString: `SET <k> <word> [PX <ms>] | APPEND <k> <word> | SETBIT <k> <n> 1 | PFADD <k> <n>`,
		engine.TypeHash:   `HSET <k> <m> <n> | HDEL <k> <m> | HINCRBYFLOAT <k> <m> 0.1`,
		engine.TypeList:   `2: RPUSH <k> <word>... | LPOP <k> | LMOVE <k> <k> LEFT RIGHT | LREM <k> 1 <word>`,
		engine.TypeSet:    `2: SADD <k> <m>... | SPOP <k> | SUNIONSTORE <k> <k> <k>`,
		engine.TypeZSet:   `2: ZADD <k> <n> <m> | ZPOPMIN <k> | ZINCRBY <k> 0.1 <m> | ZUNIONSTORE <k> 2 <k> <k>`,
		engine.TypeStream: `3: XADD <k> MAXLEN ~ 50 * f <word> | XGROUP CREATE <k> g 0 MKSTREAM |
			XREADGROUP GROUP g <m> COUNT 2 STREAMS <k> > | XAUTOCLAIM <k> g <m> 0 0 COUNT 2 |
			RULE.SET <k> r DO 2 INCR ruled`,
		engine.TypeGeo: `4: GEOUPDATE <k> 2.<n> 48.<n> <m> [PX <ms>] [FIELDS 1 f <word>] | ZREM <k> <m> |
			GEOADD <k> 2.<n> 48.<n> <m> | GEOFSET <k> <m> f <n> | GEOCLAIM <k> 2.5 48.5 SET 1 f taken [LEASE <ms>] |
			GEOUPDATE <k> 2.<n> 48.<n> <m> EX 900000000 TS 176722560000<small> |
			FENCE.SET <k> f<small> BYBOUNDS 2.1 48.1 2.<n> 48.<n> [DWELL 1] STREAM events MAXLEN 100 |
			FENCE.DEL <k> f<small>`,
		engine.TypeGrid: `GRID.CREATE <k> 30 | 3: GRID.MOVE <k> <m> <n> <n> [PX <ms>] [FIELDS 1 f <word>] |
			GRID.MMOVE <k> 2 <m> <n> <n> <m> <n> <n> | GRID.DEL <k> <m> | PHASE.MOVE <k> <k> <m>`,
		engine.TypeStat: `STAT.CREATE <k> DIMS 1 d | 3: STAT.ADD <k> 0.<n> DIMS 1 d <m>`,
		engine.TypeBoard: `3: RANK.SET <k> <m> TIER <small> INCRBY <n> [TAGS 1 <m>] [FALLBACK 0 1] |
			RANK.DEL <k> <m>`,
		engine.TypeCache:    `CACHE.SET <k> <word> FRESH 1 STALE 1 | CACHE.GET <k> LEASE <ms>`,
		engine.TypeRelation: `4: REL.ADD <k> <m> <m> [MUTUAL] | REL.DEL <k> <m> <m> | REL.DROP <k> <m>`,
	}
}

func randomWrites(t *testing.T) []production {
	patterns, g := writesByType(), commonGrammar()
	g["n"], g["m"], g["ms"] = "1<small><small>", "m<small><small>", "1<small> | 2<small>0 | 3: 10000000"
	var writes []production
	var keys []string
	for _, dataType := range commands.Types() {
		if patterns[dataType.ID] == "" {
			t.Fatalf("writesByType lacks type %d (%s)", dataType.ID, dataType.Name)
		}
		g["k"] = dataType.Name + string(rune('A'+dataType.ID)) + "<small>"
		write := g.compile(patterns[dataType.ID])
		writes, keys = append(writes, write, write), append(keys, g["k"])
	}
	g["k"] = strings.Join(keys, " | ")
	return append(writes, g.compile(patterns[0]))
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
