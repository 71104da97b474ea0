package commands

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func (c *testClient) fillList(key string, elements, size int) {
	for range elements {
		c.do("RPUSH", key, strings.Repeat("x", size))
	}
}

// Whatever the family, a read that amplifies its input is refused, and leaves the session in step.
func TestAReplyStaysWithinClientMemory(t *testing.T) {
	const limit = 1 << 20
	c := newClient(t)
	c.run("SETRANGE big 2000000 x", "SETRANGE medium 9000 x", "GRID.CREATE w 10")
	c.fillList("list", 300, 9000)
	c.do("SADD", "set", strings.Repeat("x", 100))
	for i := range 300 {
		c.run(fmt.Sprintf("GEOUPDATE geo 1 1 m%d", i), fmt.Sprintf("SETRANGE v:m%d 9000 x", i), fmt.Sprint("RPUSH ids m", i),
			fmt.Sprintf("GRID.MOVE w e%d 1 1", i), fmt.Sprint("GRID.WATCH w g ENTITIES 1 e", i))
		c.do("XADD", "stream", "*", "f", strings.Repeat("x", 9000))
	}
	frame := c.run("GRID.POLL w g 0 PACKED").Elems[0].Text
	c.run(fmt.Sprint("CONFIG SET maxmemory-clients ", 3*limit))
	c.session.Out.Buf = nil
	c.wantError("GRID.POLL w g not"+frame, "OOM")
	c.run("GRID.UNWATCH w g", fmt.Sprint("CONFIG SET maxmemory-clients ", limit))
	for _, line := range []string{
		"GET big", "MGET" + strings.Repeat(" medium", 300), "LRANGE list 0 -1", "SRANDMEMBER set -1000000",
		"XRANGE stream - +", "NEARBY geo 1 1 COUNT 1000 GET v:*", "SORT ids BY nosort GET v:*", "DUMP list",
	} {
		c.session.Out.Buf = nil
		c.wantError(line, "OOM the reply is too large: client memory would pass maxmemory-clients (1048576 bytes)")
		if size := cap(c.session.Out.Buf); size > limit+limit/16 {
			t.Errorf("%.20s took a buffer of %d bytes", line, size)
		}
		c.want("STRLEN big", "2000001")
	}
	replies := c.run("MULTI", "INCR n", "GET big", "INCR n", "EXEC").Elems
	if len(replies) != 3 || replies[1].Err() == nil || replies[2].Int != 2 {
		t.Errorf("EXEC gave %.200s", replies)
	}
	if popped := c.run("LPOP list 300"); len(popped.Elems) != 300 {
		t.Errorf("a pop returned %d of its elements", len(popped.Elems))
	}
}

func TestABlockedReadIsBoundedToo(t *testing.T) {
	c := newClient(t)
	reader := c.connect()
	c.run("CONFIG SET maxmemory-clients 1mb")
	reader.send("XREAD BLOCK 0 STREAMS s $")
	c.do("XADD", "s", "*", "f", strings.Repeat("x", 2<<20))
	if reply := reader.receive(); !strings.HasPrefix(reply.Text, "OOM") {
		t.Errorf("got %.100s", reply)
	}
}

func TestClientsHaveWhatTheDataLeavesOfMaxMemory(t *testing.T) {
	c := newClient(t)
	c.do("SET", "a", strings.Repeat("x", 18<<20))
	c.run("CONFIG SET maxmemory 44mb", "GET a")
	c.session.Out.Buf = nil
	c.do("SET", "b", strings.Repeat("x", 10<<20))
	c.session.EmptyOut()
	c.wantError("GET a", "what maxmemory leaves for clients")
}

func TestATransactionAndAMailboxStayWithinClientMemory(t *testing.T) {
	c := newClient(t)
	subscriber, value := c.connect(), strings.Repeat("x", 100_000)
	c.run("CONFIG SET maxmemory-clients 1mb", "MULTI")
	for queued := 0; c.do("SET", "k", value).Err() == nil; queued++ {
		if queued > 10 {
			t.Fatal("the transaction goes on growing")
		}
	}
	c.wantError("EXEC", "EXECABORT")
	subscriber.run("SUBSCRIBE news")
	for sent := 0; !subscriber.disconnected.Load(); sent++ {
		c.do("PUBLISH", "news", value)
		if sent > 10 {
			t.Fatal("the mailbox goes on growing")
		}
	}
	if used, evictions := c.inst.clientMemory.Stats(); used != 0 || evictions != 1 {
		t.Errorf("%d bytes are still charged, after %d evictions", used, evictions)
	}
}

func TestTheLargestWatchGroupMakesWay(t *testing.T) {
	c := newClient(t)
	c.run("GRID.CREATE w 10", "SETRANGE big 900000 x")
	for i := range 500 {
		c.run(fmt.Sprintf("GRID.MOVE w e%d 1 1", i), fmt.Sprint("GRID.WATCH w large ENTITIES 1 e", i))
	}
	c.run("GRID.WATCH w small ENTITIES 1 e1", "GRID.POLL w large 0 PACKED", "GRID.POLL w small 0")
	c.session.Out.Buf = nil
	c.session.EmptyOut()
	used, _ := c.inst.clientMemory.Stats()
	c.run(fmt.Sprint("CONFIG SET maxmemory-clients ", used+1000), "GET big", "GRID.POLL w small 0")
	c.wantError("GRID.POLL w large 0", "NOGROUP no watch group 'large' on key 'w'; it was dropped: client memory")
	c.want("GRID.WATCH w large ENTITIES 1 e1", "1")
	c.wantError("GRID.WATCH w huge ENTITIES 30000"+strings.Repeat(" e", 30000), "OOM the watch group")
	c.wantError("GRID.POLL w huge 0", "NOGROUP")
	c.advance(2 * time.Minute)
	c.session.Out.Buf = nil
	c.session.EmptyOut()
	if used, _ := c.inst.clientMemory.Stats(); used != 0 {
		t.Errorf("%d bytes are charged after the groups have lapsed", used)
	}
}
