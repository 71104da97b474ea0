package server_test

import (
	"io"
	"log/slog"
	"maps"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/server"
)

// waitTimeout bounds every wait. Only a failing test uses it up.
const waitTimeout = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type settings = map[string]string

// start runs a server in memory until the test ends.
func start(t *testing.T, changed settings) *server.Server {
	t.Helper()
	all := settings{"dir": ""}
	maps.Copy(all, changed)
	srv, err := server.New(server.Config{
		Addr: "127.0.0.1:0", Settings: all, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if err == nil {
		err = srv.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := srv.Close(); err != nil {
			t.Error(err)
		}
	})
	return srv
}

type client struct {
	*resp.Client
	t *testing.T
}

func dial(t *testing.T, srv *server.Server) client { return dialOn(t, "tcp", srv.Addr()) }

func dialOn(t *testing.T, network, addr string) client {
	t.Helper()
	conn, err := net.Dial(network, addr)
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.SetDeadline(time.Now().Add(waitTimeout))
	t.Cleanup(func() { conn.Close() })
	return client{resp.NewClient(conn), t}
}

func (c client) do(args ...string) resp.Value {
	c.t.Helper()
	reply, err := c.Do(args...)
	if err != nil {
		c.t.Fatalf("%.60q: %v", args, err)
	}
	return reply
}

func (c client) want(line, reply string) {
	c.t.Helper()
	if got := c.do(strings.Fields(line)...).String(); got != reply {
		c.t.Errorf("%s: got %s, want %s", line, got, reply)
	}
}

func (c client) write(raw string) {
	c.t.Helper()
	if _, err := io.WriteString(c.Conn, raw); err != nil {
		c.t.Fatal(err)
	}
}

// rest returns all that comes until the server closes the connection.
func (c client) rest() string {
	c.t.Helper()
	text, err := io.ReadAll(c.Conn)
	if err != nil {
		c.t.Errorf("after %.80q: %v", text, err)
	}
	return string(text)
}

func (c client) info(field string) string { return peer.ParseInfo(c.do("INFO").Text)[field] }

func (c client) awaitInfo(field, value string) {
	c.t.Helper()
	for c.info(field) != value { // the connection's deadline ends this
		time.Sleep(5 * time.Millisecond)
	}
}
