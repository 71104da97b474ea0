package server_test

import (
	"errors"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/server"
)

func TestBadFramesGetAnErrorAndHarmNobodyElse(t *testing.T) {
	srv := start(t, nil)
	other := dial(t, srv)
	for frame, cause := range map[string]string{
		"*1\r\n$-2\r\n":                       "invalid bulk length",
		"*1\r\n$9223372036854775807\r\n":      "invalid bulk length",
		"*1\r\n$536870913\r\n":                "proto-max-bulk-len",
		"*1000000000\r\n":                     "proto-max-args",
		"*+1\r\n":                             "invalid multibulk length",
		"*2\r\n$3\r\nDEL\r\n:1\r\n":           "expected '$'",
		"*2\r\n$3\r\nDEL\r\n$1\r\nnxx\r\n":    "Protocol error",
		"DEL n \"open\r\n":                    "unbalanced quotes",
		"DEL n " + strings.Repeat("x", 1<<17): "proto-max-inline-len",
	} {
		other.want("SET n 0", "OK")
		c := dial(t, srv)
		c.write("INCR n\r\n" + frame + "INCR n\r\n")
		if got := c.rest(); !strings.HasPrefix(got, ":1\r\n-ERR Protocol error") || !strings.Contains(got, cause) {
			t.Errorf("%.40q: got %q, want %q", frame, got, cause)
		}
		other.want("GET n", `"1"`)
	}
}

func TestLimitsAreTightBeforeAuth(t *testing.T) {
	srv := start(t, settings{"requirepass": "secret"})
	for frame, setting := range map[string]string{"*11\r\n": "preauth-max-args", "*1\r\n$16385\r\n": "preauth-max-bulk"} {
		c := dial(t, srv)
		c.write(frame)
		if !strings.Contains(c.rest(), setting) {
			t.Errorf("%q did not meet %s", frame, setting)
		}
	}
	c := dial(t, srv)
	c.write("AUTH secret\r\n*3\r\n$6\r\nAPPEND\r\n$1\r\nk\r\n$20000\r\n" + strings.Repeat("x", 20000) + "\r\nQUIT\r\n")
	if got := c.rest(); got != "+OK\r\n:20000\r\n+OK\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnHTTPRequestIsDroppedBeforeItsBodyRuns(t *testing.T) {
	srv := start(t, nil)
	for _, method := range []string{"POST", "PUT", "GET"} {
		c := dial(t, srv)
		c.write(method + " / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k v\r\n")
		if reply, err := c.Receive(); err == nil {
			t.Errorf("%s got %s", method, reply)
		}
	}
	dial(t, srv).want("EXISTS k", "0")
}

func TestCommandsArriveInAnyPiecesAndStopAtQuit(t *testing.T) {
	srv := start(t, nil)
	c := dial(t, srv)
	for _, b := range []byte("\r\n*0\r\n*2\r\n$4\r\nECHO\r\n$2\r\n\r\n\r\necho 'a b'\n") {
		c.write(string(b))
	}
	c.write("QUIT\r\nSET k v\r\n")
	if got := c.rest(); got != "$2\r\n\r\n\r\n$3\r\na b\r\n+OK\r\n" {
		t.Errorf("got %q", got)
	}
	dial(t, srv).want("EXISTS k", "0")
}

func TestAClientThatHalfClosesGetsItsReplies(t *testing.T) {
	c := dial(t, start(t, nil))
	for range 20 { // a busy connection is read in another way
		c.want("PING", "PONG")
	}
	c.write("PING\r\n")
	if err := c.Conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if got := c.rest(); got != "+PONG\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestAPipelineLargerThanTheSocketsBuffersCompletes(t *testing.T) {
	c := dial(t, start(t, nil))
	const count = 400
	payload := strings.Repeat("x", 64<<10)
	for i := range count {
		c.Send("ECHO", strconv.Itoa(i)+payload)
	}
	if err := c.Flush(); err != nil {
		t.Fatal(err)
	}
	for i := range count {
		if reply, err := c.Receive(); err != nil || reply.Text != strconv.Itoa(i)+payload {
			t.Fatalf("reply %d: %.20q, %v", i, reply.Text, err)
		}
	}
}

func TestRepliesBeforeABlockedCommandAreSentAndItsDisconnectIsNoticed(t *testing.T) {
	srv := start(t, nil)
	c, other := dial(t, srv), dial(t, srv)
	c.write("PING\r\nBLPOP list 0\r\n")
	if reply, err := c.Receive(); err != nil || reply.Text != "PONG" {
		t.Fatalf("got %s, %v", reply, err)
	}
	other.awaitInfo("blocked_clients", "1")
	c.Close()
	other.awaitInfo("blocked_clients", "0")
	other.want("RPUSH list a", "1")
	other.want("LLEN list", "1")
}

func TestASlowSubscriberIsDroppedAndStallsNobody(t *testing.T) {
	srv := start(t, settings{"client-output-buffer-limit": "pubsub 1mb 0 0"})
	slow, quick, publisher := dial(t, srv), dial(t, srv), dial(t, srv)
	slow.do("SUBSCRIBE", "news")
	quick.do("SUBSCRIBE", "news")
	payload := strings.Repeat("x", 64<<10)
	for i, receivers := 0, int64(2); receivers == 2; i++ {
		receivers = publisher.do("PUBLISH", "news", strconv.Itoa(i)+payload).Int
		if message, err := quick.Receive(); err != nil || message.Elems[2].Text != strconv.Itoa(i)+payload || i > 2000 {
			t.Fatalf("message %d: %v", i, err)
		}
	}
	publisher.awaitInfo("client_output_buffer_limit_disconnections", "1")
	publisher.awaitInfo("connected_clients", "2")
}

func TestBuffersAreBounded(t *testing.T) {
	srv := start(t, settings{"client-query-buffer-limit": "1mb", "client-output-buffer-limit": "normal 1mb 0 0"})
	greedy, verbose, other := dial(t, srv), dial(t, srv), dial(t, srv)
	other.want("SETRANGE big 2000000 x", "2000001")
	if reply, err := greedy.Do("GET", "big"); err == nil {
		t.Errorf("got %d bytes", len(reply.Text))
	}
	verbose.write("*2\r\n$4\r\nECHO\r\n$2000000\r\n" + strings.Repeat("x", 1<<20))
	if got := verbose.rest(); !strings.Contains(got, "client-query-buffer-limit") {
		t.Errorf("got %.80q", got)
	}
	other.awaitInfo("client_output_buffer_limit_disconnections", "1")
	other.awaitInfo("client_query_buffer_limit_disconnections", "1")
}

func TestMaxClients(t *testing.T) {
	srv := start(t, settings{"maxclients": "1"})
	first := dial(t, srv)
	first.want("PING", "PONG")
	if got := dial(t, srv).rest(); got != "-ERR max number of clients reached\r\n" {
		t.Errorf("got %q", got)
	}
	first.awaitInfo("rejected_connections", "1")
	first.want("CONFIG SET maxclients 2", "OK")
	dial(t, srv).want("PING", "PONG")
}

func TestIdleClientsAreClosedUnlessTheyWait(t *testing.T) {
	t.Parallel()
	srv := start(t, settings{"timeout": "1"})
	subscriber, blocked := dial(t, srv), dial(t, srv)
	subscriber.do("SUBSCRIBE", "news")
	blocked.write("BLPOP list 0\r\n")
	dial(t, srv).rest()
	c := dial(t, srv)
	c.want("PUBLISH news hello", "1")
	c.awaitInfo("blocked_clients", "1")
}

func TestUnixSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	start(t, settings{"unixsocket": path})
	dialOn(t, "unix", path).want("PING", "PONG")
}

func TestLifeOfAServer(t *testing.T) {
	srv := start(t, nil)
	if err := srv.Start(); err == nil {
		t.Error("it started twice")
	}
	second, err := server.New(server.Config{Addr: srv.Addr(), Settings: settings{"dir": ""}})
	if err != nil {
		t.Fatal(err)
	}
	if err := second.Start(); err == nil || second.Wait() == nil {
		t.Error("two servers have one port")
	}
	if err := srv.Close(); err != nil || !errors.Is(srv.Start(), server.ErrClosed) {
		t.Errorf("Close: %v", err)
	}
	_, err = server.New(server.Config{Settings: settings{"maxclient": "1"}})
	if err == nil || !strings.Contains(err.Error(), `"maxclients"`) {
		t.Errorf("a misspelt setting: %v", err)
	}
}

func TestTheLargestHolderOfClientMemoryLoses(t *testing.T) {
	srv := start(t, settings{"maxmemory-clients": "60mb"})
	stalled, exempt, verbose, c := dial(t, srv), dial(t, srv), dial(t, srv), dial(t, srv)
	c.want("SETRANGE large 40000000 x", "40000001")
	c.want("SETRANGE medium 25000000 x", "25000001")
	askAndStall := func(reader client) {
		reader.write("GET large\r\n")
		if _, err := reader.Conn.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
	}
	askAndStall(stalled)
	if reply := c.do("GET", "large"); !strings.HasPrefix(reply.Text, "OOM") {
		t.Errorf("a second large reply has %d bytes", len(reply.Text))
	}
	if reply := c.do("GET", "medium"); reply.Err() != nil {
		t.Errorf("a smaller reply: %v", reply.Err())
	}
	c.awaitInfo("connected_clients", "3")
	c.awaitInfo("evicted_clients", "1")

	exempt.want("CLIENT NO-EVICT ON", "OK")
	askAndStall(exempt)
	go func() { _, _ = verbose.Do("ECHO", strings.Repeat("x", 30<<20)) }()
	c.awaitInfo("client_query_buffer_limit_disconnections", "1")
	c.awaitInfo("connected_clients", "2")
	c.awaitInfo("evicted_clients", "1")
	exempt.Close()
	c.awaitInfo("used_memory_clients", "0")
}

func TestInputBeyondClientMemoryIsRefusedWithTheReason(t *testing.T) {
	c := dial(t, start(t, settings{"maxmemory-clients": "1mb"}))
	c.write("*2\r\n$4\r\nECHO\r\n$2000000\r\n" + strings.Repeat("x", 1<<20))
	if got := c.rest(); !strings.HasPrefix(got, "-OOM the input is too large") || !strings.Contains(got, "maxmemory-clients") {
		t.Errorf("got %.200q", got)
	}
}
