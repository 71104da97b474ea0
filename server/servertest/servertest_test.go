package servertest_test

import (
	"fmt"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/server/servertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scope is a test whose end the caller chooses.
type scope struct{ cleanups []func() }

func (*scope) Helper()                           {}
func (*scope) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (s *scope) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }

func (s *scope) end() {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
}

func do(t *testing.T, srv *servertest.Server, line string) any {
	t.Helper()
	reply, err := srv.Do(strings.Fields(line)...)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return reply
}

func dial(t *testing.T, srv *servertest.Server) *resp.Client {
	t.Helper()
	c, err := resp.Dial(srv.Addr())
	if err != nil {
		t.Fatal(err)
	}
	_ = c.Conn.SetDeadline(time.Now().Add(time.Minute))
	t.Cleanup(func() { c.Close() })
	return c
}

func want(t *testing.T, c *resp.Client, line, reply string) {
	t.Helper()
	if got, err := c.Do(strings.Fields(line)...); err != nil || got.String() != reply {
		t.Errorf("%s: got %s, %v; want %s", line, got, err, reply)
	}
}

func TestTwoHundredServersShareNothingAndLeaveNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	const servers = 200
	var allUp, finished sync.WaitGroup
	allUp.Add(servers)
	for i := range servers {
		finished.Go(func() {
			var own scope
			defer own.end()
			srv := servertest.Start(&own)
			c, subscriber, blocked := dial(t, srv), dial(t, srv), dial(t, srv)
			want(t, c, "SET me "+strconv.Itoa(i), "OK")
			want(t, subscriber, "SUBSCRIBE news", `["subscribe" "news" 1]`)
			blocked.Send("BLPOP", "list", "0")
			_ = blocked.Flush()
			allUp.Done()
			allUp.Wait()
			want(t, c, "GET me", strconv.Quote(strconv.Itoa(i)))
			want(t, c, "PUBLISH news hello", "1")
		})
	}
	finished.Wait()
}

func heldBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

func idleBytes() int64 {
	const servers = 20
	var all scope
	defer all.end()
	before := heldBytes()
	for range servers {
		servertest.Start(&all)
	}
	return (heldBytes() - before) / servers
}

func TestAnIdleServerHoldsUnderAMegabyte(t *testing.T) {
	if held := idleBytes(); held >= 1_000_000 {
		t.Errorf("%d bytes", held)
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		var own scope
		servertest.Start(&own)
		b.StopTimer()
		own.end()
		b.StartTimer()
	}
	b.ReportMetric(float64(idleBytes()), "idle-B")
}

func TestTheClockDrivesEveryDeadline(t *testing.T) {
	srv := servertest.Start(t)
	srv.SetTime(time.Unix(2_000_000_000, 0))
	c, blocked := dial(t, srv), dial(t, srv)
	want(t, c, "TIME", `["2000000000" "0"]`)
	want(t, c, "XADD log * f v", `"2000000000000-0"`)
	want(t, c, "SET k v EX 3600", "OK")
	want(t, c, "GEOUPDATE cars 1 1 a EX 3600", "1")
	blocked.Send("BLPOP", "list", "3600")
	if err := blocked.Flush(); err != nil {
		t.Fatal(err)
	}
	for !strings.Contains(do(t, srv, "INFO clients").(string), "blocked_clients:1") {
		time.Sleep(time.Millisecond)
	}
	srv.FastForward(59 * time.Minute)
	want(t, c, "TTL k", "60")
	want(t, c, "NEARBY cars 1 1", `["a"]`)
	srv.FastForward(2 * time.Minute)
	want(t, c, "DBSIZE", "1")
	if reply, err := blocked.Receive(); err != nil || reply.Kind != resp.KindNull {
		t.Errorf("BLPOP: %s, %v", reply, err)
	}
}

func TestSeedRepeatsRandomChoices(t *testing.T) {
	pops := func(seed uint64) any {
		srv := servertest.Start(t)
		for i := range 1000 {
			do(t, srv, "SADD s m"+strconv.Itoa(i))
		}
		srv.Seed(seed)
		return do(t, srv, "SPOP s 10")
	}
	if first := pops(1); !reflect.DeepEqual(first, pops(1)) || reflect.DeepEqual(first, pops(2)) {
		t.Errorf("seed 1 gave %v and %v, and seed 2 %v", first, pops(1), pops(2))
	}
}

func TestFaultsAndRestarts(t *testing.T) {
	srv := servertest.Start(t)
	c, addr := dial(t, srv), srv.Addr()
	want(t, c, "SET k v", "OK")
	srv.SetError("LOADING not yet")
	want(t, c, "GET k", "(error) LOADING not yet")
	srv.SetError("")
	want(t, c, "GET k", `"v"`)
	srv.Close()
	if reply, err := c.Do("PING"); err == nil {
		t.Errorf("a closed server answered %s", reply)
	}
	do(t, srv, "APPEND k 2")
	if err := srv.Restart(); err != nil || srv.Addr() != addr {
		t.Fatalf("restarted on %s, not %s: %v", srv.Addr(), addr, err)
	}
	want(t, dial(t, srv), "GET k", `"v2"`)
}

func TestDoNeverWaits(t *testing.T) {
	srv := servertest.Start(t)
	for _, args := range [][]string{{"BLPOP", "list", "0"}, {"NOSUCH"}, {}} {
		if reply, err := srv.Do(args...); err == nil {
			t.Errorf("%q gave %v", args, reply)
		}
	}
	do(t, srv, "CONFIG SET requirepass secret")
	do(t, srv, "RPUSH list a")
	if got := do(t, srv, "LRANGE list 0 -1"); !reflect.DeepEqual(got, []any{"a"}) {
		t.Errorf("got %v", got)
	}
}

func TestDump(t *testing.T) {
	srv := servertest.Start(t)
	for _, line := range []string{
		"SET s v EX 60", "HSET h b 2 a 1", "GEOUPDATE g 2.5 48.5 car FIELDS 1 state free", "SELECT 2", "ZADD z 1.5 m",
	} {
		do(t, srv, line)
	}
	const dump = `db0 "g" (geo)
  ["car" ["2.5" "48.5"] ["state" "free"]]
db0 "h" (hash)
  "a" "1"
  "b" "2"
db0 "s" (string, 1m0s left)
  "v"
db2 "z" (zset)
  "m" "1.5"
`
	if got := srv.Dump(); got != dump {
		t.Errorf("got\n%s", got)
	}
}
