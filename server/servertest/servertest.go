// Package servertest runs a real ninegrid server inside a test: on a free loopback port, in memory, with a clock
// that moves only when the test says so. Importing it starts nothing and registers no flags.
package servertest

import (
	"crypto/tls"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/server/internal/node"
)

// TB is the part of testing.TB that Start needs.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A Server belongs to one test. Its methods are safe for concurrent use.
type Server struct {
	node   *node.Node
	now    atomic.Int64 // Unix nanoseconds
	local  localClient
	logins logins
}

// Start returns a running server, which stops when the test ends. Its clock is frozen at the present time.
// Cluster clients see one node with all slots. Settings can be changed with Do("CONFIG", "SET", ...).
func Start(t TB) *Server {
	t.Helper()
	return start(t, node.Options{})
}

// StartTLS is Start for a server that speaks only TLS. The configuration needs a certificate.
func StartTLS(t TB, secure *tls.Config) *Server {
	t.Helper()
	if secure == nil {
		t.Fatalf("servertest: StartTLS needs a configuration")
	}
	return start(t, node.Options{TLS: secure})
}

func start(t TB, options node.Options) *Server {
	t.Helper()
	settings := config.Default()
	settings.Dir, settings.AppendOnly, settings.LogLevel = "", false, "warning"
	s := new(Server)
	s.now.Store(time.Now().Truncate(time.Millisecond).UnixNano())
	options.Settings, options.Addr, options.Clock, options.PosesAsCluster = settings, "127.0.0.1:0", s.unixMilli, true
	n, err := node.New(options)
	if err == nil {
		err = n.Start()
	}
	if err != nil {
		t.Fatalf("servertest: %v", err)
	}
	s.node, s.local.node = n, n
	t.Cleanup(func() {
		s.Close()
		s.local.close()
		if err := n.Close(); err != nil {
			t.Fatalf("servertest: %v", err)
		}
	})
	return s
}

func (s *Server) unixMilli() int64 { return s.now.Load() / int64(time.Millisecond) }

// Addr returns the host:port that clients connect to. It never changes.
func (s *Server) Addr() string { return s.node.Addr().String() }

// Do runs a command in process, with every right, also while the server is closed or SetError is in force.
// The reply is a string, an int64, nil or a []any of those; an error reply is the error, or an element of that type.
//
// Calls share one session, so SELECT and MULTI carry over. Do never waits: a command that would block fails, and
// the next call starts a new session.
func (s *Server) Do(args ...string) (any, error) {
	reply, err := s.local.do(args...)
	if err != nil {
		return nil, err
	}
	return plain(reply), nil
}

// FastForward moves the clock by d. When it returns, every key and member whose deadline has passed is gone, and
// blocked commands whose time is up have timed out. Those also time out in real time.
func (s *Server) FastForward(d time.Duration) {
	s.now.Add(int64(d))
	s.node.Instance.Sweep(0)
}

// SetTime is FastForward to a given time, from 1970 to 2262. Going back brings back nothing that has expired.
func (s *Server) SetTime(t time.Time) {
	s.now.Store(t.UnixNano())
	s.node.Instance.Sweep(0)
}

// Seed makes later random choices, such as those of SPOP and RANDOMKEY, the same in every run.
func (s *Server) Seed(seed uint64) { s.node.Keyspace.Seed(seed) }

// SetError makes every command from the network fail with text, which starts with a code, as in "LOADING wait".
// The empty text ends that.
func (s *Server) SetError(text string) { s.node.SetFault(text) }

// Close drops every client and stops listening, as a server that went down. The data stays for Restart.
func (s *Server) Close() { s.node.Suspend() }

// Restart drops any clients and listens again on the same port, with the same data and settings. It fails if
// another program has taken the port meanwhile, or a client has sent SHUTDOWN.
func (s *Server) Restart() error { return s.node.Resume() }
