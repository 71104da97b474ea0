package integration

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A partitionProxy carries the links between nodes, and can silently drop the traffic of some. It knows the calling
// node by its masteruser. Clients bypass it, and so reach both sides of a partition.
type partitionProxy struct {
	fronts, targets, users []string
	silenced               atomic.Pointer[func(a, b int) bool]
}

// startProxiedCluster is startCluster with a partitionProxy.
func startProxiedCluster(t *testing.T, primaries, replicas int, args ...string) *testCluster {
	board := new(partitionProxy)
	c := &testCluster{t: t, board: board}
	for i := range primaries * (replicas + 1) {
		board.users = append(board.users, fmt.Sprint("node", i))
		args = append(args, "--user", board.users[i]+" on nopass +@all ~* &*")
	}
	for _, user := range board.users {
		node := startNodes(t, 1, append([]string{"--masteruser", user, "--masterauth", "any"}, args...)...).nodes[0]
		c.nodes, board.targets = append(c.nodes, node), append(board.targets, node.Addr)
	}
	for i := range c.nodes {
		board.fronts = append(board.fronts, board.listen(t, i))
	}
	c.admin(append([]string{"create", "--replicas", fmt.Sprint(replicas)}, board.fronts...)...)
	return c
}

func (s *partitionProxy) isolate(node int) {
	s.silenced.Store(new(func(a, b int) bool { return a == node || b == node }))
}

func (s *partitionProxy) separate(one, other int) {
	s.silenced.Store(new(func(a, b int) bool { return a == one && b == other || a == other && b == one }))
}

func (s *partitionProxy) heal() { s.silenced.Store(nil) }

// direct returns the node's own address for the one in the layout. Without a partitionProxy they are the same.
func (s *partitionProxy) direct(front string) string {
	if s == nil {
		return front
	}
	return s.targets[slices.Index(s.fronts, front)]
}

func (s *partitionProxy) listen(t *testing.T, callee int) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.heal(); listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.connect(conn, callee)
		}
	}()
	return listener.Addr().String()
}

func (s *partitionProxy) connect(conn net.Conn, callee int) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	first, err := resp.ReadValue(in)
	if err != nil {
		return
	}
	server, err := net.Dial("tcp", s.targets[callee])
	if err != nil {
		return
	}
	defer server.Close()
	caller := slices.IndexFunc(s.users, func(user string) bool { return slices.Contains(first.Strings(), user) })
	carry := func(to net.Conn, from io.Reader) {
		defer to.Close()
		for buf := make([]byte, 32<<10); ; {
			n, err := from.Read(buf)
			for silenced := s.silenced.Load(); silenced != nil && (*silenced)(caller, callee); silenced = s.silenced.Load() {
				time.Sleep(10 * time.Millisecond)
			}
			if _, writeErr := to.Write(buf[:n]); err != nil || writeErr != nil {
				return
			}
		}
	}
	go carry(conn, server)
	carry(server, io.MultiReader(bytes.NewReader(resp.AppendCommand(nil, first.Strings()...)), in))
}
