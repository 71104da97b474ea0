package node

import (
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A disguisedConn is a loopback connection that claims another remote address.
type disguisedConn struct {
	net.Conn
	remote string
}

func (c disguisedConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.remote))
}

func firstReply(t *testing.T, n *Node, remote string) string {
	door, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer door.Close()
	c, err := resp.Dial(door.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	socket, err := door.Accept()
	if err != nil {
		t.Fatal(err)
	}
	n.admit(disguisedConn{socket, remote}, nil)
	_ = c.Conn.SetDeadline(time.Now().Add(time.Minute))
	reply, err := c.Do("PING")
	if err != nil {
		t.Fatal(err)
	}
	return reply.Text
}

func TestProtectedMode(t *testing.T) {
	for _, row := range []struct{ setting, value, remote, want string }{
		{"protected-mode", "yes", "192.0.2.1:1", "DENIED"},
		{"protected-mode", "yes", "[2001:db8::1]:1", "DENIED"},
		{"protected-mode", "yes", "127.0.0.2:1", "PONG"},
		{"protected-mode", "yes", "[::1]:1", "PONG"},
		{"protected-mode", "no", "192.0.2.1:1", "PONG"},
		{"requirepass", "secret", "192.0.2.1:1", "NOAUTH"},
		{"user", "default off", "192.0.2.1:1", "NOAUTH"},
		{"user", "other on >secret", "192.0.2.1:1", "DENIED"},
	} {
		settings := config.Default()
		if err := settings.Apply(map[string]string{"dir": "", "loglevel": "nothing", row.setting: row.value}); err != nil {
			t.Fatal(err)
		}
		n, err := New(Options{Settings: settings, Addr: "127.0.0.1:0"})
		if err == nil {
			err = n.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := firstReply(t, n, row.remote); !strings.HasPrefix(got, row.want) {
			t.Errorf("%v: got %s", row, got)
		}
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	}
}
