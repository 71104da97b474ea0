package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A replNode is a server, a client of it, and the relay through which its replicas reach it.
type replNode struct {
	*peer.Server
	t     *testing.T
	c     *resp.Client
	relay *relay
}

func startReplNode(t *testing.T, args ...string) *replNode {
	t.Helper()
	server := startNinegrid(t, args...)
	return &replNode{server, t, dial(t, server.Addr), startRelay(t, server.Addr)}
}

// startReplica returns a replica of n that has caught up.
func (n *replNode) startReplica(args ...string) *replNode {
	n.t.Helper()
	replica := startReplNode(n.t, append([]string{"--replicaof", "127.0.0.1", n.relay.port}, args...)...)
	n.awaitCopies(replica)
	return replica
}

func (n *replNode) do(line string) resp.Value {
	n.t.Helper()
	return mustDo(n.t, n.c, strings.Fields(line)...)
}

// want compares a reply, or an error's beginning.
func (n *replNode) want(line, want string) {
	n.t.Helper()
	reply, err := n.c.Do(strings.Fields(line)...)
	got := spellReply(reply)
	if err != nil || got != want && (reply.Err() == nil || !strings.HasPrefix(reply.Text, want)) {
		n.t.Fatalf("%s: got %s, %v; want %s", line, got, err, want)
	}
}

func (n *replNode) info(name string) string { return infoField(n.t, n.c, name) }

func (n *replNode) awaitInfo(name, part string) {
	n.t.Helper()
	eventually(n.t, name+" shows "+part, func() bool { return strings.Contains(n.info(name), part) })
}

func (n *replNode) follow(primary *replNode) { n.do("REPLICAOF 127.0.0.1 " + primary.relay.port) }

func (n *replNode) restart() { n.c = mustRestart(n.t, n.Server) }

// awaitCopies waits until each replica is at n's place in n's history, where it must then hold n's data.
func (n *replNode) awaitCopies(replicas ...*replNode) {
	n.t.Helper()
	for _, replica := range replicas {
		eventually(n.t, replica.Addr+" has caught up", func() bool {
			up := replica.info("master_link_status") == "up"
			want, got := n.do("DATADIGEST").Elems, replica.do("DATADIGEST").Elems
			caughtUp := got[1].Text == want[1].Text && got[3].Int == want[3].Int
			if caughtUp && got[5].Text != want[5].Text {
				n.t.Fatalf("%s has diverged from %s at offset %d", replica.Addr, n.Addr, want[3].Int)
			}
			return caughtUp && up
		})
	}
}

func (n *replNode) wantSyncs(when string, full, partial int) {
	n.t.Helper()
	if got := n.info("sync_full") + " " + n.info("sync_partial_ok"); got != fmt.Sprint(full, partial) {
		n.t.Fatalf("%s: the full and partial syncs are %s, want %d %d", when, got, full, partial)
	}
}

func (n *replNode) fill(key string, count, size int) {
	for i := range count {
		mustDo(n.t, n.c, "SET", key+strconv.Itoa(i%10), strings.Repeat("x", size))
	}
}

func TestShortBreaksResyncPartially(t *testing.T) {
	t.Parallel()
	for _, appendOnly := range []string{"yes", "no"} {
		flags := []string{"--appendonly", appendOnly, "--repl-backlog-size", "256kb"}
		stop := func(n *replNode) { // without a log, only an orderly stop keeps the data
			if appendOnly == "no" && n.Stop() != nil {
				t.Fatal("the stop failed")
			}
		}
		a := startReplNode(t, flags...)
		a.do("INCR n")
		b, c := a.startReplica(flags...), a.startReplica(flags...)
		a.relay.partition()
		a.do("INCR n")
		a.relay.heal()
		a.awaitCopies(b, c)
		a.wantSyncs("after a broken link", 2, 2)

		stop(b)
		b.Kill()
		a.do("INCR n")
		b.restart()
		a.awaitCopies(b, c)
		a.wantSyncs("after a replica's restart", 2, 3)

		a.relay.partition()
		if appendOnly == "yes" {
			a.do("INCR unsent") // which only the log can give back to the backlog
		}
		stop(a)
		a.restart()
		a.do("INCR n")
		a.relay.heal()
		a.awaitCopies(b, c)
		a.wantSyncs("after the primary's restart", 0, 2)

		b.do("REPLICAOF NO ONE")
		b.do("INCR n")
		a.follow(b)
		b.awaitCopies(a, c) // c now hangs on a
		b.wantSyncs("after a promotion", 0, 1)
		a.awaitInfo("sync_full", "0")

		b.relay.partition()
		b.awaitInfo("connected_slaves", "0")
		b.fill("long", 10, 50_000)
		b.relay.heal()
		b.awaitCopies(a, c)
		b.wantSyncs("after a break longer than the backlog", 1, 1)
		c.want("GET n", `"5"`)
		if got := a.info("sync_data_set_aside") + c.info("sync_data_set_aside"); got != "00" {
			t.Errorf("replicas that were only behind kept copies: %s", got)
		}
	}
}

func TestLostTailLeavesNoDivergentReplica(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t)
	replica := primary.startReplica()
	primary.do("SET kept 1")
	segment := filepath.Join(primary.Dir, "log", fmt.Sprintf("%020d", 1))
	synced := len(mustRead(t, segment))
	primary.do("SET lost 1")
	primary.awaitCopies(replica)
	primary.relay.partition()
	primary.Kill()
	if err := os.Truncate(segment, int64(synced)); err != nil {
		t.Fatal(err)
	}
	primary.restart()
	primary.do("SET next 2") // as long as the lost record, so the offsets agree again
	if primary.info("master_repl_offset") != replica.info("slave_repl_offset") {
		t.Fatal("the offsets differ, so the histories are not put to the test")
	}
	primary.relay.heal()
	primary.awaitCopies(replica)
	replica.want("MGET kept lost next", `["1" nil "2"]`)
	replica.openSetAside(1).want("MGET kept lost next", `["1" "1" nil]`)
}

func TestOldPrimaryGivesUpWhatItAloneHeld(t *testing.T) {
	t.Parallel()
	old := startReplNode(t)
	old.do("SET kept 1")
	promoted := old.startReplica()
	promoted.do("SLAVEOF NO ONE")
	old.do("SET lost 1")
	promoted.do("SET next 2")
	blocked := dial(t, old.Addr)
	blocked.Send("BLPOP", "queue", "0")
	_ = blocked.Flush() // a failure shows below
	old.awaitInfo("blocked_clients", "1")
	old.follow(promoted)
	reply, _ := blocked.Receive()
	mustContain(t, reply.Text, "UNBLOCKED")
	promoted.awaitCopies(old)

	old.awaitInfo("sync_data_set_aside", "1")
	old.openSetAside(1).want("MGET kept lost next", `["1" "1" nil]`)

	// The roles outlast the flags that both were started with.
	old.restart()
	promoted.restart()
	promoted.do("SET last 3")
	promoted.awaitCopies(old)
	old.want("MGET kept lost next last", `["1" nil "2" "3"]`)
	old.want("CONFIG GET replicaof", `["replicaof" "127.0.0.1 `+promoted.relay.port+`"]`)

	// But not a change of flags.
	promoted.Args = []string{"--replicaof", promoted.Addr}
	promoted.restart()
	promoted.awaitInfo("role", "slave")
}

func TestForeignPrimaryLeavesTheData(t *testing.T) {
	t.Parallel()
	n := startReplNode(t)
	n.do("SET mine 1")
	want := digestOf(t, n.c)
	refused := func(port, message string) {
		n.do("REPLICAOF 127.0.0.1 " + port)
		n.awaitInfo("master_link_error", message)
		eventually(t, "the log says why", func() bool { return strings.Contains(n.Output(), message) })
		if got := digestOf(t, n.c); got != want {
			t.Fatalf("%s: the data has changed", message)
		}
	}
	refused(strconv.Itoa(n.Port), "cannot be a replica of itself")

	other := startReplNode(t, "--databases", "32")
	other.fill("theirs", 10, 20_000)
	for _, at := range []int64{10, 50, 150_000} { // a frame's header, the snapshot's, and its records
		other.relay.damageAt.Store(at)
		refused(other.relay.port, "stream is damaged")
		n.do("REPLICAOF NO ONE")
	}
	other.do("SELECT 20")
	other.do("SET far 1")
	refused(strconv.Itoa(other.Port), "databases setting is 16")
	n.want("REPLICAOF 127.0.0.1 70000", "ERR Invalid master port")
	mustContain(t, errorOf(t, n.c, "REPLICAOF", "host\r\nrole:master", "1"), "neither a name nor")

	n.restart()
	refused(strconv.Itoa(startPeer(t, peer.Redis72).Port), "not a ninegrid server")
}

func TestDamagedRecordsAreNeverApplied(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t)
	primary.do("SET k old")
	replica := primary.startReplica()
	primary.relay.damageAt.Store(50_000)
	mustDo(t, primary.c, "SET", "k", strings.Repeat("x", 100_000))
	eventually(t, "the damage is seen", func() bool { return strings.Contains(replica.Output(), "checksum is wrong") })
	replica.want("GET k", `"old"`)
	primary.relay.damageAt.Store(0)
	primary.awaitCopies(replica)
	primary.awaitInfo("sync_full", "1")
}

func TestReplicaServesReadsAndMessages(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t)
	middle := primary.startReplica("--replica-priority", "7")
	last := middle.startReplica("--dir", "", "--replica-announce-ip", "last.example", "--replica-announce-port", "1234")
	listener := dial(t, last.Addr)
	mustDo(t, listener, "SUBSCRIBE", "news")
	for i := range 50 {
		for _, line := range []string{"MULTI", "PUBLISH news " + strconv.Itoa(i), "SET k " + strconv.Itoa(i), "EXEC"} {
			primary.do(line)
		}
		if message, err := listener.Receive(); err != nil || message.Elems[2].Text != strconv.Itoa(i) {
			t.Fatalf("message %d: got %v, %v", i, message, err)
		}
		last.want("GET k", fmt.Sprintf(`"%d"`, i)) // a message never overtakes a write
	}
	primary.do("GEOUPDATE places 2.35 48.85 paris")
	primary.want("WAIT 1 0", "1")
	middle.want("NEARBY places 2 48", `["paris"]`)
	middle.want("SET k v", "READONLY You can't write against a read only replica.")
	middle.want("WAIT 1 1", "ERR WAIT cannot be used with replica instances")
	offset := primary.info("master_repl_offset")
	primary.want("ROLE", fmt.Sprintf(`["master" %s [["127.0.0.1" "%d" "%[1]s"]]]`, offset, middle.Port))
	middle.want("ROLE", fmt.Sprintf(`["slave" "127.0.0.1" %s "connected" %s]`, primary.relay.port, offset))
	middle.awaitInfo("slave0", "ip=last.example,port=1234,state=online,offset="+offset)
	middle.awaitInfo("slave_priority", "7")
	mustContain(t, spellReply(middle.do("HELLO")), `"role" "replica"`)
	primary.want("CLIENT KILL TYPE normal", "0")
	primary.want("CLIENT KILL TYPE replica", "1")
	primary.awaitInfo("sync_partial_ok", "1")

	// Only the primary removes what has expired; a replica hides it.
	primary.do("SET brief v PX 300")
	primary.awaitCopies(middle)
	primary.relay.partition()
	middle.awaitInfo("master_link_status", "down")
	eventually(t, "the key is hidden", func() bool { return middle.do("EXISTS brief").Int == 0 })
	middle.do("CONFIG SET replica-serve-stale-data no")
	middle.want("GET k", "MASTERDOWN")
	primary.relay.heal()
	primary.awaitCopies(middle, last)
	middle.want("GET k", `"49"`)
}

func TestReplicaKeepsItsOwnWatchGroups(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t)
	primary.do("GRID.CREATE world 30")
	primary.do("GRID.MOVE world me 0 0")
	replica := primary.startReplica()
	replica.do("GRID.WATCH world gateway ENTITIES 1 me")
	frame := replica.do("GRID.POLL world gateway 0").Elems[0].Text
	replica.c.Send("GRID.POLL", "world", "gateway", frame, "BLOCK", "0")
	_ = replica.c.Flush() // a failure shows below
	primary.do("GRID.MOVE world you 1 2")
	news, _ := replica.c.Receive()
	mustContain(t, spellReply(news), `["me" [["you" "1" "2"]] [] []]`)
	primary.awaitCopies(replica)
}

func TestWritesCanDependOnReplicas(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t, "--min-replicas-to-write", "1", "--min-replicas-max-lag", "1")
	primary.want("SET k 1", "NOREPLICAS")
	replica := primary.startReplica()
	primary.awaitInfo("min_slaves_good_slaves", "1")
	writable := func() bool {
		reply, _ := primary.c.Do("INCR", "n")
		return reply.Err() == nil
	}
	eventually(t, "writes are taken", writable)
	primary.want("WAIT 2 20", "1")

	// The replica still says that it is alive, but gets nothing.
	primary.relay.stalled.Lock()
	eventually(t, "a write is taken", writable)
	primary.want("WAIT 1 20", "0")
	eventually(t, "writes are refused", func() bool { return !writable() })
	primary.relay.stalled.Unlock()
	primary.want("WAIT 1 0", "1")
	eventually(t, "writes are taken again", writable)

	// An orderly stop leaves nothing unsent.
	primary.fill("last", 20, 500_000)
	want := digestOf(t, primary.c)
	if err := primary.Stop(); err != nil || digestOf(t, replica.c) != want {
		t.Errorf("the replica lacks the last writes; the stop gave %v", err)
	}
}

func TestSlowReplicaIsCutOff(t *testing.T) {
	t.Parallel()
	primary := startReplNode(t, "--client-output-buffer-limit", "replica 1mb 0 0", "--repl-backlog-size", "256kb",
		"--appendonly", "no")
	replica := primary.startReplica("--appendonly", "no")
	primary.relay.stalled.Lock()
	eventually(t, "the replica is dropped", func() bool {
		primary.fill("k", 5, 100_000)
		return primary.info("connected_slaves") == "0"
	})
	eventually(t, "the backlog is let go", func() bool {
		primary.do("INCR n")
		kept, _ := strconv.Atoi(primary.info("repl_backlog_histlen"))
		return kept <= 256<<10 && strings.Contains(primary.Output(), "client-output-buffer-limit")
	})
	primary.relay.stalled.Unlock()
	primary.awaitCopies(replica)
}
