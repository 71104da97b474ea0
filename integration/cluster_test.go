package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// wantReply runs a line and checks how its reply starts.
func wantReply(t *testing.T, c *resp.Client, line, want string) {
	t.Helper()
	if reply, err := c.Do(strings.Fields(line)...); err != nil || !strings.HasPrefix(reply.String(), want) {
		t.Errorf("%s: got %s %v, want %s", line, reply, err, want)
	}
}

func TestClusterServesClients(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3, 1)
	for name, test := range map[string]func(*testing.T, *testCluster){
		"routing": testRouting, "messages": testMessages, "joins": testJoinsAcrossNodes, "slots": testSlotsMatchRedis,
		"replicas": testClusterReplicas,
		"go-redis": testGoRedisCluster, "redis-py": testClusterSnippet, "ioredis": testClusterSnippet,
		"redis-cli": testRedisCLICluster,
	} {
		t.Run(name, func(t *testing.T) { test(t, cluster) })
	}
}

func testRouting(t *testing.T, cluster *testCluster) {
	here, there := keyIn("r", 0, 3), keyIn("r", 1, 3)
	primary, replica := dial(t, cluster.nodes[0].Addr), dial(t, cluster.nodes[3].Addr)
	moved := func(key string, to int) string {
		return fmt.Sprintf("(error) MOVED %d %s", topology.Slot(key), cluster.nodes[to].Addr)
	}
	for _, step := range [][2]string{
		{"SET HERE 1", "OK"}, {"GET THERE", moved(there, 1)}, {"NEARBY THERE 1 1", moved(there, 1)},
		{"MGET HERE THERE", "(error) CROSSSLOT"}, {"MSET {HERE}a 1 {HERE}b 2", "OK"},
		{"CLUSTER COUNTKEYSINSLOT SLOT", "3"}, {"CLUSTER GETKEYSINSLOT SLOT 0", "[]"},
		{"GEOUPDATE {HERE}geo 1 1 ada", "1"}, {"NEARBY {HERE}geo 1 1 IN THERE", "(error) CROSSSLOT"},
		{"NEARBY {HERE}geo 1 1 NOTIN {HERE}blocked", `["ada"]`},
		{"FENCE.SET {HERE}geo f FROMLONLAT 1 1 BYRADIUS 1 km STREAM THERE", "(error) CROSSSLOT"},
		{"RULE.SET {HERE}events r DO 2 INCR THERE", "(error) CROSSSLOT The key"},
		{"MULTI", "OK"}, {"INCR HERE", "QUEUED"}, {"INCR THERE", moved(there, 1)}, {"EXEC", "(error) EXECABORT"},
		{"MULTI", "OK"}, {"INCR HERE", "QUEUED"}, {"INCR " + keyIn("other", 0, 3), "QUEUED"}, {"EXEC", "(error) CROSSSLOT"},
		{"MULTI", "OK"}, {"INCR HERE", "QUEUED"}, {"INCR {HERE}a", "QUEUED"}, {"EXEC", "[2 2]"},
		{"SELECT 1", "(error) ERR SELECT is not allowed"}, {"REPLICAOF NO ONE", "(error) ERR REPLICAOF not allowed"},
		{"CLUSTER FAILOVER", "(error) ERR You should send CLUSTER FAILOVER to a replica"},
		{"CLUSTER FAILOVER TAKEOVER", "(error) ERR CLUSTER FAILOVER TAKEOVER is not supported"},
		{"FAILOVER", "(error) ERR FAILOVER not allowed in cluster mode"},
		{"CLUSTER FAILOVER FORCE", "(error) ERR the shard has a primary"},
		{"CLUSTER LINK raft another", "(error) ERR this is another node"}, {"WAIT 1 0", "1"},
	} {
		names := strings.NewReplacer("THERE", there, "HERE", here, " SLOT", fmt.Sprint(" ", topology.Slot(here)))
		wantReply(t, primary, names.Replace(step[0]), step[1])
	}
	wantReply(t, replica, "GET "+here, moved(here, 0))
	wantReply(t, replica, "READONLY", "OK")
	wantReply(t, replica, "GET "+here, `"2"`)
	wantReply(t, replica, "INCR "+here, moved(here, 0))
	wantReply(t, replica, "GET "+there, moved(there, 1))
	wantReply(t, replica, "FLUSHALL", "(error) READONLY")
}

func testMessages(t *testing.T, cluster *testCluster) {
	var listeners []*resp.Client
	for _, node := range cluster.nodes {
		listeners = append(listeners, dial(t, node.Addr))
		mustDo(t, listeners[len(listeners)-1], "SUBSCRIBE", "news")
	}
	for _, node := range cluster.nodes {
		mustDo(t, dial(t, node.Addr), "PUBLISH", "news", node.Addr)
		for _, listener := range listeners {
			if got, err := listener.Receive(); err != nil || got.Elems[2].Text != node.Addr {
				t.Fatalf("for a message from %s, a subscriber got %s %v", node.Addr, got, err)
			}
		}
	}
	channel := keyIn("channel", 0, 3)
	wantReply(t, listeners[1], "SSUBSCRIBE "+channel, "(error) MOVED")
	mustDo(t, listeners[3], "SSUBSCRIBE", channel)
	cluster.router().must(t, "SPUBLISH", channel, "hello")
	if got, err := listeners[3].Receive(); err != nil || got.Elems[2].Text != "hello" {
		t.Errorf("the replica's subscriber got %s %v", got, err)
	}
}

func testJoinsAcrossNodes(t *testing.T, cluster *testCluster) {
	single, r := dial(t, startNinegrid(t).Addr), cluster.router()
	both := func(format string, args ...any) {
		t.Helper()
		command := strings.Fields(fmt.Sprintf(format, args...))
		if got, want := r.must(t, command...).String(), mustDo(t, single, command...).String(); got != want {
			t.Errorf("%s: got %s, but one server answers %s", command, got, want)
		}
	}
	for i := range 60 {
		both("RANK.SET top %d SCORE %d", i, i*7%60)
		both("RPUSH {top}ids %d", i)
		if i%10 != 0 {
			both("HSET user:%d post %d", i, i*3)
			both("HSET post:%d title t%d", i*3, i)
			both("SET weight:%d %d", i, i*11%60)
		}
	}
	both("RANK.TOP top LIMIT 0 50 GET user:*->* GET user:*->post THEN post:*->title GET weight:*")
	both("SORT {top}ids BY weight:* GET user:*->post GET user:*")
	if _, err := r.try("RANK.TOP", "top", "GET", "user:*"); err == nil || !strings.HasPrefix(err.Error(), "WRONGTYPE") {
		t.Errorf("a join on hashes as strings gave %v", err)
	}
	home := dial(t, r.last)
	wantReply(t, home, "SORT {top}ids GET weight:* STORE {top}out", "(error) ERR the key 'weight:")
	wantReply(t, home, "MULTI", "OK")
	wantReply(t, home, "RANK.TOP top GET weight:*", "QUEUED")
	wantReply(t, home, "EXEC", "[(error) ERR the key 'weight:")
	remote := keyIn("secret", (topology.Slot("top")*3/topology.SlotCount+1)%3, 3)
	wantReply(t, home, "ACL SETUSER narrow on nopass +@all ~{top}*", "OK")
	wantReply(t, home, "AUTH narrow x", "OK")
	wantReply(t, home, "GEOUPDATE {top}geo 1 1 "+remote, "1")
	wantReply(t, home, "NEARBY {top}geo 1 1 GET *", "(error) NOPERM")
	wantReply(t, home, "NEARBY {top}geo 1 1 PHASES 1 "+remote, "(error) NOPERM")
}

func testClusterReplicas(t *testing.T, cluster *testCluster) {
	c := dial(t, cluster.nodes[0].Addr)
	for line := range strings.Lines(mustDo(t, c, "CLUSTER", "NODES").Text) {
		words := strings.Fields(line)
		if id, primary := words[0], words[3]; primary != "-" {
			wantReply(t, c, "CLUSTER REPLICAS "+id, "(error) ERR The specified node is not a master")
			got := mustDo(t, c, "CLUSTER", "REPLICAS", primary).Strings()
			if len(got) != 1 || !strings.HasPrefix(got[0], id+" "+words[1]) {
				t.Errorf("the replicas of %s are %q, want %q", primary, got, line)
			}
		}
	}
	wantReply(t, c, "CLUSTER SLAVES nobody", "(error) ERR Unknown node nobody")
}

func testSlotsMatchRedis(t *testing.T, cluster *testCluster) {
	bus, err := peer.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	theirs := dial(t, startPeer(t, peer.Redis72, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(bus)).Addr)
	ours, random := dial(t, cluster.nodes[0].Addr), rand.New(rand.NewPCG(1, 1))
	for range 300 {
		key := make([]byte, random.IntN(8))
		for i := range key {
			key[i] = "{}ab\xff"[random.IntN(5)]
		}
		ask := []string{"CLUSTER", "KEYSLOT", string(key)}
		if got, want := mustDo(t, ours, ask...).Int, mustDo(t, theirs, ask...).Int; got != want {
			t.Errorf("%q is in slot %d, not %d", key, got, want)
		}
	}
}

func testGoRedisCluster(t *testing.T, cluster *testCluster) {
	db := redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.addrs()[:1]})
	defer db.Close()
	for i := range 3 {
		key := keyIn("go", i, 3)
		_, err := db.TxPipelined(t.Context(), func(p redis.Pipeliner) error {
			p.Do(t.Context(), "GEOUPDATE", key, 1, 1, "ada")
			return p.Set(t.Context(), "{"+key+"}name", "Ada", 0).Err()
		})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := db.Do(t.Context(), "NEARBY", key, 1, 1).StringSlice(); err != nil || len(got) != 1 {
			t.Errorf("NEARBY %s gave %q %v", key, got, err)
		}
	}
}

func testClusterSnippet(t *testing.T, cluster *testCluster) {
	_, library, _ := strings.Cut(t.Name(), "/")
	cmd := runnerOf(t, library, snippet(t, "cluster.md", library))()
	cmd.Env = append(os.Environ(), "REDIS_URL=redis://"+cluster.nodes[0].Addr)
	if got := outputOf(t, cmd); got != "paris 1 ada\nlagos 1 ada\nlima 1 ada\n" {
		t.Errorf("it printed %q", got)
	}
}

func testRedisCLICluster(t *testing.T, cluster *testCluster) {
	binary, node := peerProgram(t, peer.Redis88, "cli"), cluster.nodes[0]
	cli := program(t, binary, "-c", "-p", strconv.Itoa(node.Port))
	cli.Stdin = strings.NewReader(fmt.Sprintf("GEOUPDATE %s 1 1 ada\nNEARBY %[1]s 1 1\n", keyIn("cli", 2, 3)))
	if got := outputOf(t, cli); !strings.HasSuffix(got, "1\nada\n") {
		t.Errorf("redis-cli -c printed %q", got)
	}
	got := outputOf(t, program(t, binary, "--cluster", "check", node.Addr))
	if !strings.Contains(got, "All nodes agree") || !strings.Contains(got, "All 16384 slots covered") {
		t.Errorf("redis-cli --cluster check printed %s", got)
	}
}

func TestClusterUsesPasswordsAndTLS(t *testing.T) {
	t.Parallel()
	id, cluster := newIdentity(t, "node"), &testCluster{t: t}
	var secure []string
	for range 2 {
		port, err := peer.FreePort()
		if err != nil {
			t.Fatal(err)
		}
		secure = append(secure, fmt.Sprint("127.0.0.1:", port))
		cluster.nodes = append(cluster.nodes, startNodes(t, 1, "--requirepass", "secret", "--masterauth", "secret",
			"--tls-replication", "yes", "--tls-port", strconv.Itoa(port), "--tls-cert-file", id.certFile,
			"--tls-key-file", id.keyFile, "--tls-ca-cert-file", id.certFile).nodes...)
	}
	c := dial(t, cluster.nodes[0].Addr)
	wantReply(t, c, "CLUSTER LINK raft any", "(error) NOAUTH")
	wantReply(t, c, "AUTH secret", "OK")
	wantReply(t, c, "GET k", "(error) CLUSTERDOWN Hash slot not served")
	cluster.admin(append([]string{"create", "--password", "secret", "--cacert", id.certFile, "--cert", id.certFile,
		"--key", id.keyFile}, secure...)...)
	here := keyIn("k", 0, 2)
	wantReply(t, c, "GEOUPDATE "+here+" 1 1 "+keyIn("k", 1, 2), "1")
	wantReply(t, c, "NEARBY "+here+" 1 1 PHASES 1 "+keyIn("k", 1, 2)+" GET *", `[["k`)
}

func TestClusterRefusesNodesThatHaveData(t *testing.T) {
	t.Parallel()
	node := startNinegrid(t)
	mustDo(t, dial(t, node.Addr), "SET", "k", "v")
	refused := func(why string) {
		t.Helper()
		output, err := program(t, ninegridBinary(t), "cluster", "create", node.Addr).CombinedOutput()
		if err == nil || !strings.Contains(string(output), why) {
			t.Errorf("it printed %q, not %q", output, why)
		}
	}
	refused("cluster support disabled")
	if _, err := os.Stat(node.Dir + "/cluster"); err == nil {
		t.Error("a server without cluster mode keeps a cluster's state")
	}
	node.Args = []string{"--cluster-enabled", "yes"}
	mustRestart(t, node)
	refused("holds 1 keys")
}
