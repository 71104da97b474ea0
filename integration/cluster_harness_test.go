package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A testCluster is real processes, formed and changed by the real command line.
type testCluster struct {
	t     *testing.T
	nodes []*peer.Server
	board *partitionProxy // nil if the nodes reach each other directly
}

func startNodes(t *testing.T, count int, args ...string) *testCluster {
	c := &testCluster{t: t}
	for range count {
		c.nodes = append(c.nodes, startNinegrid(t, append([]string{"--cluster-enabled", "yes"}, args...)...))
	}
	return c
}

func startCluster(t *testing.T, primaries, replicas int, args ...string) *testCluster {
	c := startNodes(t, primaries*(replicas+1), args...)
	c.admin(append([]string{"create", "--replicas", fmt.Sprint(replicas)}, c.addrs()...)...)
	return c
}

func (c *testCluster) addrs() (addrs []string) {
	for _, node := range c.nodes {
		addrs = append(addrs, node.Addr)
	}
	return addrs
}

func (c *testCluster) admin(args ...string) string {
	c.t.Helper()
	return outputOf(c.t, program(c.t, ninegridBinary(c.t), append([]string{"cluster"}, args...)...))
}

// clusterField returns a field of a node's CLUSTER INFO, or nothing if the node does not answer.
func clusterField(node *peer.Server, name string) string {
	client, err := resp.Dial(node.Addr)
	if err != nil {
		return ""
	}
	defer client.Close()
	_ = client.Conn.SetDeadline(time.Now().Add(waitTimeout))
	reply, _ := client.Do("CLUSTER", "INFO")
	return peer.ParseInfo(reply.Text)[name]
}

// awaitInSync returns when every node is a primary or an in-sync replica.
func (c *testCluster) awaitInSync() {
	c.t.Helper()
	eventually(c.t, "every node is in sync", func() bool {
		return !slices.ContainsFunc(c.nodes, func(node *peer.Server) bool {
			return clusterField(node, "cluster_my_in_sync") != "1" || clusterField(node, "cluster_state") != "ok"
		})
	})
}

// askLeader sends a request to Raft's leader by way of a node.
func askLeader(addr string, request control.Request) (control.Response, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	client, err := resp.Dial(addr)
	if err != nil {
		return control.Response{}, err
	}
	defer client.Close()
	id, err := endpoint.Do(ctx, client, "CLUSTER", "MYID")
	if err != nil {
		return control.Response{}, err
	}
	conn, err := control.Upgrade(ctx, client, control.ForRequests, id.Text)
	if err != nil {
		return control.Response{}, err
	}
	return control.Call(ctx, control.NewLink[control.Request, control.Response](conn), request)
}

// describe returns the cluster as its leader sees it, by way of a node other than those.
func (c *testCluster) describe(avoid ...*peer.Server) (state control.Response) {
	c.t.Helper()
	eventually(c.t, "the cluster has a leader", func() bool {
		return slices.ContainsFunc(c.nodes, func(node *peer.Server) bool {
			if slices.Contains(avoid, node) {
				return false
			}
			var err error
			state, err = askLeader(node.Addr, control.Request{Op: control.Describe})
			return err == nil
		})
	})
	return state
}

// server returns the process behind a node of the layout.
func (c *testCluster) server(n topology.Node) *peer.Server {
	return c.nodes[slices.Index(c.addrs(), c.board.direct(n.Addr))]
}

// keyIn returns a name with that prefix in the slots that the index-th of so many primaries starts with.
func keyIn(prefix string, index, primaries int) string {
	for n := 0; ; n++ {
		if key := fmt.Sprint(prefix, n); topology.Slot(key)*primaries/topology.SlotCount == index {
			return key
		}
	}
}

// A router is the least that a cluster client can be: it follows MOVED, and tries another node after any trouble.
type router struct {
	addrs   []string
	board   *partitionProxy
	timeout time.Duration
	clients map[string]*resp.Client
	owners  map[int]string
	// last is the node that gave the last reply.
	last  string
	turns int
}

func (c *testCluster) router() *router {
	r := &router{
		addrs: c.addrs(), board: c.board, timeout: waitTimeout, clients: map[string]*resp.Client{}, owners: map[int]string{},
	}
	c.t.Cleanup(func() {
		for _, client := range r.clients {
			client.Close()
		}
	})
	return r
}

func (r *router) at(addr string, args ...string) (reply resp.Value, err error) {
	client := r.clients[addr]
	if client == nil {
		client, err = resp.Dial(addr)
		if err != nil {
			return reply, err
		}
		r.clients[addr] = client
	}
	_ = client.Conn.SetDeadline(time.Now().Add(r.timeout))
	reply, err = client.Do(args...)
	if err != nil {
		client.Close()
		delete(r.clients, addr)
	}
	r.last = addr
	return reply, err
}

// try sends a command, whose first argument is its key, until a node that is not redirecting answers. After an error
// it may or may not have run.
func (r *router) try(args ...string) (resp.Value, error) {
	slot := topology.Slot(args[1])
	for range 10 {
		if r.owners[slot] == "" {
			r.turns++
			r.owners[slot] = r.addrs[r.turns%len(r.addrs)]
		}
		reply, err := r.at(r.owners[slot], args...)
		if err == nil {
			err = reply.Err()
		}
		if err == nil {
			return reply, nil
		}
		r.owners[slot] = ""
		if !strings.HasPrefix(err.Error(), "MOVED") {
			return reply, err
		}
		r.owners[slot] = r.board.direct(strings.Fields(err.Error())[2])
	}
	return resp.Value{}, fmt.Errorf("%s is redirected in a circle", args[1])
}

// must repeats a command that is safe to repeat until it succeeds.
func (r *router) must(t *testing.T, args ...string) resp.Value {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(10 * time.Millisecond) {
		if reply, err := r.try(args...); err == nil {
			return reply
		} else if time.Now().After(deadline) {
			t.Fatalf("%.80q: %v", args, err)
		}
	}
}

// A tally is writers that each append rising numbers to lists all over the slots, and note which were confirmed.
type tally struct {
	cluster *testCluster
	stopped atomic.Bool
	writers sync.WaitGroup
	acks    atomic.Int64

	mu                  sync.Mutex
	confirmed, doubtful map[string]map[int]bool
}

// startTally counts a write as confirmed once it is acknowledged.
func (c *testCluster) startTally() *tally {
	l := &tally{cluster: c, confirmed: map[string]map[int]bool{}, doubtful: map[string]map[int]bool{}}
	for writer := range 3 {
		r := c.router()
		l.writers.Go(func() {
			for n := 0; !l.stopped.Load(); n++ {
				key := fmt.Sprintf("tally:%d:%d", writer, n%40)
				_, err := r.try("RPUSH", key, fmt.Sprint(n))
				l.note(key, n, err == nil)
				time.Sleep(time.Millisecond)
			}
		})
	}
	c.t.Cleanup(l.stop)
	l.advance()
	return l
}

func (l *tally) note(key string, n int, sure bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.confirmed[key] == nil {
		l.confirmed[key], l.doubtful[key] = map[int]bool{}, map[int]bool{}
	}
	if sure {
		l.confirmed[key][n] = true
		l.acks.Add(1)
	} else {
		l.doubtful[key][n] = true
	}
}

// advance waits for more confirmed writes than there are lists.
func (l *tally) advance() {
	goal := l.acks.Load() + 150
	eventually(l.cluster.t, "writes are confirmed", func() bool { return l.acks.Load() >= goal })
}

func (l *tally) stop() {
	l.stopped.Store(true)
	l.writers.Wait()
}

// audit finds every confirmed number once and in order.
func (l *tally) audit() {
	t, r := l.cluster.t, l.cluster.router()
	t.Helper()
	l.stop()
	for key, confirmed := range l.confirmed {
		found, last := 0, -1
		for _, text := range r.must(t, "LRANGE", key, "0", "-1").Strings() {
			var n int
			if _, err := fmt.Sscan(text, &n); err != nil || n <= last || !confirmed[n] && !l.doubtful[key][n] {
				t.Fatalf("%s holds %s after %d", key, text, last)
			}
			last = n
			if confirmed[n] {
				found++
			}
		}
		if found != len(confirmed) {
			t.Fatalf("%s has %d of its %d confirmed writes", key, found, len(confirmed))
		}
	}
}
