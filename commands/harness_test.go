package commands

import (
	"bufio"
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// testEpoch is where the tests' frozen clock starts: 2026-01-01 00:00 UTC.
const testEpoch = 1767225600000

// A testServer is an Instance with a frozen clock. When the test ends, its log and a snapshot are each replayed and
// must give the same data, so every test also checks the effects of its commands.
type testServer struct {
	t    testing.TB
	inst *Instance
	now  atomic.Int64
	log  memoryLog
}

type memoryLog struct {
	mu      sync.Mutex
	records []byte
}

func (l *memoryLog) Append(record []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records = append(l.records, record...)
}

func newServer(t testing.TB) *testServer {
	srv := &testServer{t: t}
	srv.now.Store(testEpoch)
	keyspace := engine.New(engine.Options{Types: Types(), Clock: srv.now.Load})
	keyspace.Seed(1)
	srv.inst = NewInstance(Options{
		Keyspace: keyspace,
		Settings: config.Default(),
		Logger:   slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if _, benchmark := t.(*testing.B); !benchmark {
		keyspace.SetLog(&srv.log)
		t.Cleanup(srv.checkReplay)
	}
	return srv
}

func (srv *testServer) checkReplay() {
	live := srv.inst.keyspace
	replayed, restored := engine.New(engine.Options{Types: Types()}), engine.New(engine.Options{Types: Types()})
	if err := replayed.NewApplier().Apply(srv.log.records); err != nil {
		srv.t.Errorf("replaying the log: %v", err)
	}
	if err := live.Snapshot(func() {}, restored.NewApplier().Apply); err != nil {
		srv.t.Errorf("loading a snapshot: %v", err)
	}
	if want := live.Digest(); replayed.Digest() != want || restored.Digest() != want {
		srv.t.Errorf("digests differ: live %x, from the log %x, from a snapshot %x",
			want, replayed.Digest(), restored.Digest())
	}
}

// skip moves the clock and leaves what has expired unreclaimed.
func (srv *testServer) skip(d time.Duration) { srv.now.Add(d.Milliseconds()) }

// advance moves the clock and does all that is then due.
func (srv *testServer) advance(d time.Duration) {
	srv.skip(d)
	srv.inst.Sweep(0)
	srv.runRules()
}

// A testClient is a session and its connection. It belongs to one goroutine.
type testClient struct {
	*testServer
	session      *Session
	woken        chan struct{}
	disconnected atomic.Bool
	outcome      Outcome
	replies      []resp.Value
	reader       *bufio.Reader
}

// newClient connects to a new server.
func newClient(t testing.TB) *testClient { return newServer(t).connect() }

func (srv *testServer) connect() *testClient {
	c := &testClient{testServer: srv, woken: make(chan struct{}, 1), reader: bufio.NewReader(nil)}
	c.session = srv.inst.NewSession(c)
	srv.t.Cleanup(c.session.Close)
	return c
}

func (c *testClient) Wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *testClient) Disconnect()                   { c.disconnected.Store(true) }
func (c *testClient) Addrs() (remote, local string) { return "127.0.0.1:50000", "127.0.0.1:6379" }

// words splits a command line as redis-cli does.
func (c *testClient) words(line string) []string {
	c.t.Helper()
	words, err := resp.Split(line)
	if err != nil {
		c.t.Fatalf("%s: %v", line, err)
	}
	return words
}

// send runs a command line without reading its reply, which suits one that blocks.
func (c *testClient) send(line string) { c.sendArgs(c.words(line)...) }

func (c *testClient) sendArgs(words ...string) {
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	c.outcome = c.session.Execute(args)
	c.session.EndBatch()
	for _, arg := range args {
		clear(arg) // as a connection reuses its input
	}
}

// pending returns the number of replies and messages that have arrived and are unread.
func (c *testClient) pending() int {
	c.session.Poll()
	c.reader.Reset(bytes.NewReader(c.session.Out.Buf))
	for _, err := c.reader.Peek(1); err == nil; _, err = c.reader.Peek(1) {
		v, err := resp.ReadValue(c.reader)
		if err != nil {
			c.t.Fatalf("malformed reply %q: %v", c.session.Out.Buf, err)
		}
		c.replies = append(c.replies, v)
	}
	c.session.Out.Buf = c.session.Out.Buf[:0]
	return len(c.replies)
}

// receive waits for the next reply or message.
func (c *testClient) receive() resp.Value {
	c.t.Helper()
	for c.pending() == 0 {
		select {
		case <-c.woken:
		case <-time.After(30 * time.Second):
			c.t.Fatal("no reply came")
		}
	}
	v := c.replies[0]
	c.replies = c.replies[1:]
	return v
}

func (c *testClient) do(words ...string) resp.Value {
	c.t.Helper()
	c.sendArgs(words...)
	return c.receive()
}

// run runs command lines that must not fail, and returns the last reply.
func (c *testClient) run(lines ...string) (last resp.Value) {
	c.t.Helper()
	for _, line := range lines {
		last = c.do(c.words(line)...)
		if last.Err() != nil {
			c.t.Fatalf("%s: %v", line, last.Err())
		}
	}
	return last
}

// want runs a command line and compares its reply, as resp.Value.String shows it.
func (c *testClient) want(line, reply string) {
	c.t.Helper()
	if got := c.do(c.words(line)...).String(); got != reply {
		c.t.Errorf("%s\n got %s\nwant %s", line, got, reply)
	}
}

// wantError runs a command line that must fail with an error that contains part.
func (c *testClient) wantError(line, part string) {
	c.t.Helper()
	if got := c.do(c.words(line)...); got.Err() == nil || !strings.Contains(got.Text, part) {
		c.t.Errorf("%s\n got %s\nwant an error with %q", line, got, part)
	}
}

// wantNext compares the next reply or message.
func (c *testClient) wantNext(reply string) {
	c.t.Helper()
	if got := c.receive().String(); got != reply {
		c.t.Errorf("received %s\nwant %s", got, reply)
	}
}
