// Package commandtest runs commands in tests, on a server without sockets whose clock the test moves.
package commandtest

import (
	"bufio"
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/wakeup"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// Epoch is where the tests' frozen clock starts: 2026-01-01 00:00 UTC.
const Epoch = 1767225600000

// A Server is an Instance with a frozen clock. When the test ends, its log and a snapshot are each replayed and
// must give the same data, so every test also checks the effects of its commands.
type Server struct {
	T        testing.TB
	Instance *commands.Instance
	Keyspace *engine.Keyspace
	Now      atomic.Int64
	Log      memoryLog
}

type memoryLog struct {
	mu      sync.Mutex
	Records []byte
}

func (l *memoryLog) Append(record []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Records = append(l.Records, record...)
}

func NewServer(t testing.TB) *Server {
	srv := &Server{T: t}
	srv.Now.Store(Epoch)
	keyspace := engine.New(engine.Options{Types: commands.Types(), Clock: srv.Now.Load})
	keyspace.Seed(1)
	srv.Keyspace = keyspace
	srv.Instance = commands.NewInstance(commands.Options{
		Keyspace: keyspace,
		Settings: config.Default(),
		Logger:   slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if _, benchmark := t.(*testing.B); !benchmark {
		keyspace.SetLog(&srv.Log)
		t.Cleanup(srv.CheckReplay)
	}
	return srv
}

func (srv *Server) CheckReplay() {
	live := srv.Keyspace
	replayed, restored := engine.New(engine.Options{Types: commands.Types()}), engine.New(engine.Options{Types: commands.Types()})
	if err := replayed.NewApplier().Apply(srv.Log.Records); err != nil {
		srv.T.Errorf("replaying the log: %v", err)
	}
	if err := live.Snapshot(func() {}, restored.NewApplier().Apply); err != nil {
		srv.T.Errorf("loading a snapshot: %v", err)
	}
	if want := live.Digest(); replayed.Digest() != want || restored.Digest() != want {
		srv.T.Errorf("digests differ: live %x, from the log %x, from a snapshot %x",
			want, replayed.Digest(), restored.Digest())
	}
}

// Skip moves the clock and leaves what has expired unreclaimed.
func (srv *Server) Skip(d time.Duration) { srv.Now.Add(d.Milliseconds()) }

// Advance moves the clock and does all that is then due.
func (srv *Server) Advance(d time.Duration) {
	srv.Skip(d)
	srv.Instance.Sweep(0)
	srv.RunRules()
}

// A Client is a session and its connection. It belongs to one goroutine.
type Client struct {
	*Server
	Session      *commands.Session
	woken        chan struct{}
	Disconnected atomic.Bool
	Outcome      commands.Outcome
	replies      []resp.Value
	reader       *bufio.Reader
}

// NewClient connects to a new server.
func NewClient(t testing.TB) *Client { return NewServer(t).Connect() }

func (srv *Server) Connect() *Client {
	c := &Client{Server: srv, woken: make(chan struct{}, 1), reader: bufio.NewReader(nil)}
	c.Session = srv.Instance.NewSession(c)
	srv.T.Cleanup(c.Session.Close)
	return c
}

func (c *Client) Wake() {
	wakeup.Send(c.woken)
}

func (c *Client) Disconnect()                   { c.Disconnected.Store(true) }
func (c *Client) Addrs() (remote, local string) { return "127.0.0.1:50000", "127.0.0.1:6379" }

// Words splits a command line as redis-cli does.
func (c *Client) Words(line string) []string {
	c.T.Helper()
	words, err := resp.Split(line)
	if err != nil {
		c.T.Fatalf("%s: %v", line, err)
	}
	return words
}

// Send runs a command line without reading its reply, which suits one that blocks.
func (c *Client) Send(line string) { c.SendArgs(c.Words(line)...) }

func (c *Client) SendArgs(words ...string) {
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	c.Outcome = c.Session.Execute(args)
	c.Session.EndBatch()
	for _, arg := range args {
		clear(arg) // as a connection reuses its input
	}
}

// Pending returns the number of replies and messages that have arrived and are unread.
func (c *Client) Pending() int {
	c.Session.Poll()
	c.reader.Reset(bytes.NewReader(c.Session.Out.Buf))
	for _, err := c.reader.Peek(1); err == nil; _, err = c.reader.Peek(1) {
		v, err := resp.ReadValue(c.reader)
		if err != nil {
			c.T.Fatalf("malformed reply %q: %v", c.Session.Out.Buf, err)
		}
		c.replies = append(c.replies, v)
	}
	c.Session.Out.Buf = c.Session.Out.Buf[:0]
	return len(c.replies)
}

// Receive waits for the next reply or message.
func (c *Client) Receive() resp.Value {
	c.T.Helper()
	for c.Pending() == 0 {
		select {
		case <-c.woken:
		case <-time.After(30 * time.Second):
			c.T.Fatal("no reply came")
		}
	}
	v := c.replies[0]
	c.replies = c.replies[1:]
	return v
}

func (c *Client) Do(words ...string) resp.Value {
	c.T.Helper()
	c.SendArgs(words...)
	return c.Receive()
}

// Run runs command lines that must not fail, and returns the last reply.
func (c *Client) Run(lines ...string) (last resp.Value) {
	c.T.Helper()
	for _, line := range lines {
		last = c.Do(c.Words(line)...)
		if last.Err() != nil {
			c.T.Fatalf("%s: %v", line, last.Err())
		}
	}
	return last
}

// Want runs a command line and compares its reply, as resp.Value.String shows it.
func (c *Client) Want(line, reply string) {
	c.T.Helper()
	if got := c.Do(c.Words(line)...).String(); got != reply {
		c.T.Errorf("%s\n got %s\nwant %s", line, got, reply)
	}
}

// WantError runs a command line that must fail with an error that contains part.
func (c *Client) WantError(line, part string) {
	c.T.Helper()
	if got := c.Do(c.Words(line)...); got.Err() == nil || !strings.Contains(got.Text, part) {
		c.T.Errorf("%s\n got %s\nwant an error with %q", line, got, part)
	}
}

// WantNext compares the next reply or message.
func (c *Client) WantNext(reply string) {
	c.T.Helper()
	if got := c.Receive().String(); got != reply {
		c.T.Errorf("received %s\nwant %s", got, reply)
	}
}

// RunRules does all that the rules can do at present.
func (srv *Server) RunRules() { srv.Instance.Rules().Drain() }
