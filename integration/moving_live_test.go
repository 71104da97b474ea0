package integration

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A following is a running `ninegrid import --follow`.
type following struct {
	t       *testing.T
	process *exec.Cmd
	lines   *bufio.Reader
}

func startFollowing(t *testing.T, url string, target *peer.Server, args ...string) *following {
	args = append([]string{"import", "--follow", "--from", url, "--port", fmt.Sprint(target.Port)}, args...)
	process := exec.CommandContext(t.Context(), ninegridBinary(t), args...)
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	process.Stdout, process.Stderr = input, input
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	_ = output.SetReadDeadline(time.Now().Add(2 * waitTimeout))
	t.Cleanup(func() {
		_ = process.Wait()
		output.Close()
	})
	return &following{t, process, bufio.NewReader(output)}
}

func (f *following) await(part string) {
	f.t.Helper()
	for seen := ""; !strings.Contains(seen, part); {
		line, err := f.lines.ReadString('\n')
		seen += line
		if err != nil {
			f.t.Fatalf("awaiting %q: %v, after:\n%s", part, err, seen)
		}
	}
}

// end waits for the process to exit.
func (f *following) end() (output string, ok bool) {
	rest, err := io.ReadAll(f.lines)
	if err != nil {
		f.t.Fatalf("%v, after:\n%s", err, rest)
	}
	return string(rest), f.process.Wait() == nil
}

func (f *following) stop() {
	f.t.Helper()
	_ = f.process.Process.Signal(os.Interrupt)
	if output, ok := f.end(); !ok {
		f.t.Fatal(output)
	}
}

// writeAtRandom sends each command to the primary that takes it. Semicolons separate the commands of one line.
func writeAtRandom(t *testing.T, primaries []*peer.Server, seed uint64, more ...string) {
	patterns := append([]string{
		"INCR count:@", "SET text:@ # EX 9000", "APPEND text:@ #", "PERSIST text:@", "GETEX text:@ PX 8000000",
		"INCRBYFLOAT float:@ 0.5", "RPUSH list:@ # a", "LPOP list:@", "LMOVE {m}list:@ {m}other LEFT RIGHT", "RPUSH {m}list:@ #",
		"SADD set:@ # a", "SPOP set:@", "HSET hash:@ f# #", "HINCRBY hash:@ n 1", "ZINCRBY zset:@ 1.5 m#", "ZPOPMIN zset:@",
		"GEOADD drivers:@ 13.# 52.# d#", "PFADD hll:@ #", "SETBIT {m}bits:@ # 1", "BITOP OR {m}bits {m}bits:@ {m}bits:1",
		"XADD stream:@ MAXLEN ~ 3 LIMIT 100 * LIMIT #", "XADD queue:@ * n #;XGROUP CREATE queue:@ g 0;XREADGROUP GROUP g c# STREAMS queue:@ >",
		"XTRIM stream:@ MAXLEN ~ 1 LIMIT 100", "UNLINK hash:@", "EXPIRE list:@ 7000",
		`EVAL "redis.call('incr', KEYS[1]) redis.call('sadd', KEYS[2], '#')" 2 {s}count {s}set`,
	}, more...)
	random, owners := rand.New(rand.NewPCG(seed, 0)), make([]*resp.Client, len(primaries))
	for i, primary := range primaries {
		owners[i] = dial(t, primary.Addr)
	}
	for range 600 {
		line := strings.NewReplacer("#", fmt.Sprint(random.IntN(50)), "@", fmt.Sprint(random.IntN(6))).
			Replace(patterns[random.IntN(len(patterns))])
		for command := range strings.SplitSeq(line, ";") {
			words, _ := resp.Split(command)
			for _, owner := range owners { // all but one reply MOVED
				reply, err := owner.Do(words...)
				if err != nil || reply.Err() != nil && !strings.HasPrefix(reply.Text, "MOVED") && !strings.HasPrefix(reply.Text, "BUSYGROUP") {
					t.Fatal(command, reply, err)
				}
			}
		}
	}
}

func TestFollowingKeepsTheTargetEqualToItsSource(t *testing.T) {
	forEachSource(t, func(t *testing.T, release peer.Release, redis *peer.Server) {
		ninegrid, theirs := startNinegrid(t), dial(t, redis.Addr)
		fillEveryEncoding(t, theirs, release)
		more := []string{"MULTI;INCR count:@;SELECT 2;INCR count:@;SELECT 0;EXEC", "MSET a:@ # b:@ #", "MOVE a:@ 5", "SWAPDB 2 5"}
		if hasHashDeadlines(release) {
			more = append(more, "HEXPIRE hash:@ 9000 FIELDS 1 n", "HSETEX hash:@ EX 9000 FIELDS 1 f# #", "HGETDEL hash:@ FIELDS 1 f#",
				"HINCRBYFLOAT hash:@ f# 0.5", "HGETEX hash:@ PERSIST FIELDS 1 n")
		}
		follower := startFollowing(t, "redis://"+redis.Addr, ninegrid, "--geo", "drivers:*")
		writeAtRandom(t, only(redis), 1, more...)
		follower.await("caught up")
		mustDo(t, theirs, "CLIENT", "KILL", "TYPE", "replica")
		writeAtRandom(t, only(redis), 2, more...)
		follower.stop()
		how := comparison{source: release, exactDeadlines: true, withoutEntriesRead: release == peer.Redis72}
		how.check(t, only(ninegrid), only(redis))
		wantParts(t, mustDo(t, dial(t, ninegrid.Addr), "XINFO", "GROUPS", "queue:1").String(), `"lag" 0]`)
		wantParts(t, mustDo(t, theirs, "INFO", "stats").Text, "sync_full:1\r", "sync_partial_ok:1\r")
		wantParts(t, mustDo(t, dial(t, ninegrid.Addr), "OBJECT", "ENCODING", "drivers:1").Text, "geoindex")
	})
}

func TestFollowingLateLosesNoKeyThatWasRenewedInTime(t *testing.T) {
	redis, ninegrid := startPeer(t, peer.Redis88, "--repl-diskless-sync-delay", "0"), startNinegrid(t)
	theirs, ours := dial(t, redis.Addr), dial(t, ninegrid.Addr)
	runLines(t, ours, "SET mine 1")
	if output, ok := importFromRedis(t, "redis://"+redis.Addr, ninegrid, "--follow"); ok || !strings.Contains(output, "must start empty") {
		t.Fatal(output)
	}
	runLines(t, theirs, "SELECT 4", "SET flushed 1")
	follower := startFollowing(t, "redis://"+redis.Addr+"/4", ninegrid, "--db", "1")
	follower.await("caught up")
	runLines(t, theirs, "FLUSHALL", "SET session a PX 1500", "SET abandoned b PX 1500",
		"HSETEX cart PX 1500 FIELDS 1 item c", "WAIT 1 0")
	// The renewal is held up until the first deadline has passed.
	runLines(t, ours, "SELECT 1", "CLIENT PAUSE 600000 WRITE")
	runLines(t, theirs, "SET other 1")
	runLines(t, theirs, "PEXPIRE session 9000000", "HPERSIST cart FIELDS 1 item") // too late only on a very slow machine
	follower.await("behind")
	eventually(t, "the deadline has passed", func() bool { return mustDo(t, ours, "EXISTS", "abandoned", "cart").Int == 0 })
	runLines(t, ours, "CLIENT UNPAUSE")
	follower.stop()
	for _, read := range [][]string{{"MGET", "session", "abandoned", "other", "flushed"}, {"HGETALL", "cart"}} {
		if got, want := mustDo(t, ours, read...).String(), mustDo(t, theirs, read...).String(); got != want {
			t.Errorf("%s: got %s, want %s", read, got, want)
		}
	}
	runLines(t, ours, "SELECT 0")
	wantParts(t, mustDo(t, ours, "GET", "mine").Text, "1")
}

func TestFollowingSaysWhenTheTargetDiffers(t *testing.T) {
	t.Parallel()
	redis, ninegrid := startPeer(t, peer.Redis88, "--repl-diskless-sync", "no"), startNinegrid(t)
	theirs, follower := dial(t, redis.Addr), startFollowing(t, "redis://"+redis.Addr, ninegrid)
	follower.await("caught up")
	runLines(t, theirs, "ARSET array 1 a")
	follower.await(`"array" in database 0 now differs from the source`)
	if err := redis.Restart(); err != nil {
		t.Fatal(err)
	}
	output, ok := follower.end()
	wantParts(t, fmt.Sprint(ok, output), "false", "no longer has the writes that were missed", "the target is incomplete")
}

func TestMovingBetweenClusters(t *testing.T) {
	t.Parallel()
	redis, ninegrid := startRedisCluster(t), startCluster(t, 3, 0).nodes
	how, url := comparison{source: peer.Redis88}, "redis://"+redis[1].Addr
	flush := func(nodes ...*peer.Server) {
		for _, node := range nodes {
			mustDo(t, dial(t, node.Addr), "FLUSHALL")
		}
	}
	writeAtRandom(t, redis, 1)
	follower := startFollowing(t, url, ninegrid[2])
	follower.await("caught up")
	flush(redis[0])
	writeAtRandom(t, redis, 2, "MSET {a}@ # {a}x #", "DEL {a}@ {a}x")
	follower.stop()
	how.check(t, ninegrid, redis)

	single := startPeer(t, peer.Redis88, "--repl-diskless-sync-delay", "0")
	writeAtRandom(t, only(single), 3)
	flush(ninegrid...)
	follower = startFollowing(t, "redis://"+single.Addr, ninegrid[0])
	follower.await("caught up")
	writeAtRandom(t, only(single), 4, "MSET a:@ # b:@ #", "DEL a:@ b:1", "MULTI;INCR count:@;INCR other:@;EXEC")
	follower.stop()
	how.check(t, ninegrid, only(single))

	flush(redis...)
	if output, ok := exportToRedis(t, ninegrid[1], url); !ok {
		t.Fatal(output)
	}
	how.check(t, redis, ninegrid)
	flush(ninegrid...)
	if output, ok := importFromRedis(t, url, ninegrid[0]); !ok {
		t.Fatal(output)
	}
	how.check(t, ninegrid, redis)

	flush(ninegrid...)
	follower = startFollowing(t, url, ninegrid[0])
	follower.await("caught up")
	heir := mustDo(t, dial(t, redis[1].Addr), "CLUSTER", "MYID").Text
	runLines(t, dial(t, redis[0].Addr), "CLUSTER SETSLOT 0 NODE "+heir)
	output, ok := follower.end()
	wantParts(t, fmt.Sprint(ok, output), "false", "slots have changed hands")
}

func exportToRedis(t *testing.T, source *peer.Server, url string, args ...string) (output string, ok bool) {
	args = append([]string{"export", "--to", url, "--port", fmt.Sprint(source.Port)}, args...)
	printed, err := exec.Command(ninegridBinary(t), args...).CombinedOutput()
	return string(printed), err == nil
}

func TestEveryRedisTypeMovesInAndOutAgain(t *testing.T) {
	forEachSource(t, func(t *testing.T, release peer.Release, redis *peer.Server) {
		how, ninegrid, theirs := comparison{source: release}, startNinegrid(t), dial(t, redis.Addr)
		fillEveryEncoding(t, theirs, release)
		if output, ok := importFromRedis(t, "redis://"+redis.Addr, ninegrid, "--geo", "drivers:*"); !ok {
			t.Fatal(output)
		}
		how.check(t, only(ninegrid), only(redis))
		mustDo(t, theirs, "FLUSHALL")
		if output, ok := exportToRedis(t, ninegrid, "redis://"+redis.Addr); !ok {
			t.Fatal(output)
		}
		how.check(t, only(redis), only(ninegrid))
	})
}

func TestExportNamesWhatRedisCannotHold(t *testing.T) {
	redis, ninegrid := startPeer(t, peer.Redis72), startNinegrid(t)
	theirs := dial(t, redis.Addr)
	runLines(t, theirs, "SET taken theirs")
	runLines(t, dial(t, ninegrid.Addr), "SET taken ours", "GEOUPDATE bare 1 2 a",
		"GEOUPDATE cars 13.4 52.5 a FIELDS 1 kind van", "GEOUPDATE cars 13.5 52.5 b EX 9000 FIELDS 1 kind bus",
		"GEOUPDATE cars 0 89 c TS 1700000000000", "FENCE.SET cars depot FROMLONLAT 1 2 BYRADIUS 2 km STREAM events",
		"RULE.SET events count DO 2 INCR seen", "REL.ADD follows lee mei", "HSETEX cart EX 9000 FIELDS 1 item a")
	output, ok := exportToRedis(t, ninegrid, "redis://"+redis.Addr)
	wantParts(t, fmt.Sprint(ok, output), "false", `"taken" in database 0 was not copied: the target has`,
		`"cars" in database 0 was copied without what Redis cannot hold: fences (1), members' fields (2), `+
			"members' deadlines (1), members' report times (1), latitudes beyond 85.05 (1)",
		`"events" in database 0 was copied without what Redis cannot hold: rules (1)`,
		`"follows" in database 0 was not copied: a Redis has no type "relation"`, `"cart" in database 0 was not copied`)
	if strings.Contains(output, "bare") {
		t.Errorf("a key that Redis can hold is named in:\n%s", output)
	}
	exportToRedis(t, ninegrid, "redis://"+redis.Addr, "--replace")
	got := mustDo(t, theirs, "GEOSEARCH", "cars", "FROMLONLAT", "13.5", "52.5", "BYRADIUS", "1", "km").String() +
		mustDo(t, theirs, "GET", "taken").Text
	if got != `["b"]ours` {
		t.Errorf("got %s", got)
	}
}
