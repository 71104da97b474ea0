package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A flakyReceiver drops connections while it is down, and otherwise is now and then slow or failing.
type flakyReceiver struct {
	url      string
	down     atomic.Bool
	requests atomic.Int64

	mu       sync.Mutex
	accepted []string // the field n of each event, the first time that it came
}

func startFlakyReceiver(t *testing.T) *flakyReceiver {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &flakyReceiver{url: "http://" + listener.Addr().String()}
	server := &http.Server{Handler: r}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return r
}

func (r *flakyReceiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var body struct{ Event struct{ N string } }
	if r.down.Load() || json.NewDecoder(request.Body).Decode(&body) != nil {
		panic(http.ErrAbortHandler)
	}
	switch r.requests.Add(1) {
	case 3, 30, 31:
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case 10:
		<-request.Context().Done() // until the server gives up
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.accepted, body.Event.N) {
		r.accepted = append(r.accepted, body.Event.N)
	}
}

// A ruleLoad adds numbered events, and replaces the rules as it goes.
type ruleLoad struct {
	receiver *flakyReceiver
	next     int
}

func (l *ruleLoad) setRules(c *resp.Client, version int) {
	// Odd versions read data, and so are run one event at a time.
	n := []string{"${event.n}", `${event.n + get("nothing")}`}[version%2]
	c.Send("RULE.SET", "events", "count", "DO", "3", "RPUSH", "seen", n, "DO", "3", "STAT.ADD", "total", "1")
	c.Send("RULE.SET", "events", "tell", "IF", `event.n endsWith "00"`, "DO", "3", "RPUSH", "told", n,
		"POST", fmt.Sprint(l.receiver.url, "/v", version))
}

// runUntilKilled has the server killed while a batch is in flight, soon after the nth.
func (l *ruleLoad) runUntilKilled(t *testing.T, c *resp.Client, batches int, kill func()) {
	const depth = 200
	var killer sync.WaitGroup
	defer killer.Wait()
	for batch := 0; ; batch++ {
		if batch == batches {
			killer.Go(kill)
		}
		l.setRules(c, batch)
		for range depth {
			l.next++
			c.Send("XADD", "events", "*", "n", strconv.Itoa(l.next))
		}
		if c.Flush() != nil {
			return
		}
		for range depth + 2 {
			if reply, err := c.Receive(); err != nil {
				return
			} else if reply.Err() != nil {
				t.Fatal(reply)
			}
		}
	}
}

// audit compares what the rules did with the events that the server has. The receiver may have more after a failover.
func (l *ruleLoad) audit(t *testing.T, c *resp.Client, mayHaveMore bool) {
	l.receiver.down.Store(false)
	for _, name := range []string{"count", "tell"} {
		eventually(t, "rule "+name+" has caught up", func() bool {
			return mustDo(t, c, "RULE.GET", "events", name).Elems[5].Int == 0
		})
	}
	var all, told []string
	for _, entry := range mustDo(t, c, "XRANGE", "events", "-", "+").Elems {
		n := entry.Elems[1].Elems[1].Text
		all = append(all, n)
		if len(n) > 2 && n[len(n)-2:] == "00" {
			told = append(told, n)
		}
	}
	l.receiver.mu.Lock()
	defer l.receiver.mu.Unlock()
	posted := slices.DeleteFunc(l.receiver.accepted, func(n string) bool {
		return mayHaveMore && !slices.Contains(told, n)
	})
	for what, pair := range map[string][2][]string{
		"seen":   {mustDo(t, c, "LRANGE", "seen", "0", "-1").Strings(), all},
		"told":   {mustDo(t, c, "LRANGE", "told", "0", "-1").Strings(), told},
		"posted": {posted, told},
	} {
		if len(pair[1]) < 20 || !slices.Equal(pair[0], pair[1]) {
			t.Errorf("%s has %d events, which are not the %d expected in order", what, len(pair[0]), len(pair[1]))
		}
	}
	if got := mustDo(t, c, "STAT.QUERY", "total", "-", "+").Elems[0].Elems[2].Int; got != int64(len(all)) {
		t.Errorf("the statistic counts %d of %d events", got, len(all))
	}
}

func (l *ruleLoad) flags() []string {
	return []string{"--webhook-allow", l.receiver.url, "--webhook-timeout", "1", "--hz", "100"}
}

func TestRulesRunExactlyOnceAcrossKills(t *testing.T) {
	t.Parallel()
	load, random := &ruleLoad{receiver: startFlakyReceiver(t)}, rand.New(rand.NewPCG(1, 1))
	server := startNinegrid(t, append(load.flags(), "--auto-aof-rewrite-min-size", "256kb")...)
	mustDo(t, dial(t, server.Addr), "STAT.CREATE", "total")
	for round := range rounds(t, "NINEGRID_RULE_KILLS", 6) {
		load.receiver.down.Store(round%3 == 1)
		load.runUntilKilled(t, dial(t, server.Addr), 5+random.IntN(15), server.Kill)
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	load.audit(t, dial(t, server.Addr), false)
}

func TestRulesRunExactlyOnceAcrossFailovers(t *testing.T) {
	load := &ruleLoad{receiver: startFlakyReceiver(t)}
	primary := startNinegrid(t, load.flags()...)
	mustDo(t, dial(t, primary.Addr), "STAT.CREATE", "total")
	for round := range rounds(t, "NINEGRID_RULE_FAILOVERS", 3) {
		replica := startNinegrid(t, load.flags()...)
		c := dial(t, replica.Addr)
		mustDo(t, c, "REPLICAOF", "127.0.0.1", strconv.Itoa(primary.Port))
		eventually(t, "the replica follows", func() bool { return infoField(t, c, "master_link_status") == "up" })
		load.receiver.down.Store(round == 1)
		load.runUntilKilled(t, dial(t, primary.Addr), 20, func() {
			time.Sleep(5 * time.Millisecond)
			primary.Kill()
		})
		mustDo(t, c, "REPLICAOF", "NO", "ONE")
		primary = replica
	}
	load.audit(t, dial(t, primary.Addr), true)
}

func TestAStalledReceiverDelaysNoOtherRuleNorTheShutdown(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0") // accepts connections and reads nothing
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	stalled, lively := "http://"+silent.Addr().String(), startFlakyReceiver(t)
	server := startNinegrid(t, "--webhook-allow", stalled+" "+lively.url, "--webhook-timeout", "3600")
	c := dial(t, server.Addr)
	runLines(t, c, "RULE.SET s a DO 3 RPUSH done 1 POST "+stalled, "RULE.SET s b POST "+lively.url,
		"XADD s * n 1", "XADD s * n 2", "BLPOP done 0", "BLPOP done 0")
	eventually(t, "the other receiver has both events", func() bool { return lively.requests.Load() == 2 })
	if err := server.Stop(); err != nil {
		t.Error(err)
	}
}

func TestRulesMoveWithTheirSlots(t *testing.T) {
	t.Parallel()
	const streams = 12
	cluster := startCluster(t, 2, 0)
	r := cluster.router()
	for i := range streams {
		r.must(t, "RULE.SET", fmt.Sprintf("{%d}", i), "r", "DO", "2", "INCR", "${event.key}")
	}
	reply, _ := r.try("RULE.SET", "{0}", "r", "DO", "2", "INCR", "{1}n")
	if !strings.HasPrefix(reply.Text, "CROSSSLOT") {
		t.Errorf("a rule for a key of another slot got %s", reply)
	}
	r.must(t, "XADD", "{0}", "*", "key", "{1}n")
	var resizing sync.WaitGroup
	var resized atomic.Bool
	added, joining := 0, startNodes(t, 1).addrs()[0]
	resizing.Go(func() {
		defer resized.Store(true)
		cluster.admin("add", cluster.nodes[0].Addr, joining)
		cluster.admin("rebalance", cluster.nodes[0].Addr)
	})
	for ; !resized.Load(); added++ {
		for i := range streams {
			r.must(t, "XADD", fmt.Sprintf("{%d}", i), "*", "key", fmt.Sprintf("{%d}n", i))
		}
	}
	resizing.Wait()
	for i := range streams {
		key := fmt.Sprintf("{%d}", i)
		eventually(t, "the rule has caught up", func() bool {
			return r.must(t, "RULE.GET", key, "r").Elems[5].Int == 0
		})
		if got := r.must(t, "GET", key+"n").Text; got != strconv.Itoa(added) {
			t.Errorf("the rule of %s ran %s times for %d events", key, got, added)
		}
	}
	if got := r.must(t, "XRANGE", "{0}:failed", "-", "+").String(); !strings.Contains(got, "CROSSSLOT") {
		t.Errorf("the event for another slot left %s", got)
	}
	if got := mustDo(t, dial(t, joining), "DBSIZE").Int; got == 0 {
		t.Error("no stream moved")
	}
}

func TestARuleRunsEveryEventOfACappedFenceAcrossAKill(t *testing.T) {
	t.Parallel()
	const entries, batch = 50_000, 5000
	server := startNinegrid(t)
	c := dial(t, server.Addr)
	mustDo(t, c, strings.Fields("FENCE.SET k f FROMLONLAT 1 1 BYRADIUS 1 km STREAM s MAXLEN 1000")...)
	mustDo(t, c, "RULE.SET", "s", "r", "DO", "3", "INCRBY", "n", `${get("nothing") ?? "1"}`)
	for first := 0; first < entries; first += batch {
		report := []string{"GEOADD", "k"}
		for i := range batch {
			report = append(report, "1", "1", strconv.Itoa(first+i))
		}
		mustDo(t, c, report...)
	}
	server.Kill()
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	c = dial(t, server.Addr)
	eventually(t, "every event has run", func() bool { return mustDo(t, c, "GET", "n").Text == strconv.Itoa(entries) })
	if length := mustDo(t, c, "XLEN", "s").Int; length != 1000 {
		t.Errorf("the stream has %d entries", length)
	}
}
