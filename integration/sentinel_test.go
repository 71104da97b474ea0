package integration

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// startSentinels returns the addresses of three that know each other and both replicas.
func startSentinels(t *testing.T, primary *replNode) (addrs []string) {
	for range 3 {
		file := filepath.Join(t.TempDir(), "sentinel.conf")
		mustWrite(t, file, fmt.Appendf(nil, "sentinel monitor main 127.0.0.1 %d 2\n"+
			"sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000\n", primary.Port))
		binary := peerProgram(t, peer.Redis88, "sentinel")
		addrs = append(addrs, startServer(t, peer.Options{Binary: binary, Args: []string{file}}).Addr)
	}
	for _, addr := range addrs {
		c := dial(t, addr)
		eventually(t, "a sentinel knows everyone", func() bool {
			return len(mustDo(t, c, "SENTINEL", "SENTINELS", "main").Elems) == 2 &&
				len(mustDo(t, c, "SENTINEL", "REPLICAS", "main").Elems) == 2
		})
	}
	return addrs
}

func TestSentinelFailsOverWithoutLosingConfirmedWrites(t *testing.T) {
	logging.Disable() // of each refused connection
	t.Parallel()
	primary := startReplNode(t)
	following := []string{"--replicaof", "127.0.0.1", strconv.Itoa(primary.Port)}
	preferred := startReplNode(t, following...)
	other := startReplNode(t, append(following, "--replica-priority", "0")...)
	primary.want("WAIT 2 0", "2")
	sentinels := startSentinels(t, primary)
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "main", SentinelAddrs: sentinels})
	defer client.Close()

	// Once the primary is gone there is only one replica left to confirm.
	var replicas, confirmations, next atomic.Int64
	var confirmed sync.Map
	replicas.Store(2)
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for range 4 {
		writers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				member, want := strconv.FormatInt(next.Add(1), 10), replicas.Load()
				pipe := client.Pipeline()
				pipe.SAdd(ctx, "written", member)
				wait := pipe.Do(ctx, "WAIT", want, 500)
				if _, err := pipe.Exec(ctx); err == nil && wait.Val().(int64) >= want {
					confirmed.Store(member, true)
					confirmations.Add(1)
				}
			}
		})
	}
	eventually(t, "the load is running", func() bool { return confirmations.Load() > 500 })
	primary.Kill()
	replicas.Store(1)
	before := confirmations.Load()
	eventually(t, "the client carries on", func() bool { return confirmations.Load() > before+500 })
	stop()
	writers.Wait()

	for _, n := range []*replNode{preferred, other} {
		n.c = dial(t, n.Addr) // Sentinel has dropped the clients
	}
	preferred.awaitInfo("role", "master")
	preferred.awaitCopies(other)
	for member := range confirmed.Range {
		other.want(fmt.Sprint("SISMEMBER written ", member), "1")
	}

	// The former primary comes back without its folder and takes a write. Sentinel makes it a replica all the same.
	primary.Dir = t.TempDir()
	primary.restart()
	primary.do("SET stray 1")
	eventually(t, "the former primary follows", func() bool {
		reply, err := primary.c.Do("INFO", "replication")
		if err != nil {
			primary.c = dial(t, primary.Addr)
		}
		return strings.Contains(reply.Text, "master_link_status:up")
	})
	preferred.awaitCopies(primary)
	primary.openSetAside(1).want("GET stray", `"1"`)
}
