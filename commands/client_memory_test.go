package commands_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func fillList(c *commandtest.Client, key string, elements, size int) {
	for range elements {
		c.Do("RPUSH", key, strings.Repeat("x", size))
	}
}

// Whatever the family, a read that amplifies its input is refused, and leaves the session in step.
func TestAReplyStaysWithinClientMemory(t *testing.T) {
	const limit = 1 << 20
	c := commandtest.NewClient(t)
	c.Run("SETRANGE big 2000000 x", "SETRANGE medium 9000 x", "GRID.CREATE w 10")
	fillList(c, "list", 300, 9000)
	c.Do("SADD", "set", strings.Repeat("x", 100))
	for i := range 300 {
		c.Run(fmt.Sprintf("GEOUPDATE geo 1 1 m%d", i), fmt.Sprintf("SETRANGE v:m%d 9000 x", i), fmt.Sprint("RPUSH ids m", i),
			fmt.Sprintf("GRID.MOVE w e%d 1 1", i), fmt.Sprint("GRID.WATCH w g ENTITIES 1 e", i))
		c.Do("XADD", "stream", "*", "f", strings.Repeat("x", 9000))
	}
	frame := c.Run("GRID.POLL w g 0 PACKED").Elems[0].Text
	c.Run(fmt.Sprint("CONFIG SET maxmemory-clients ", 3*limit))
	c.Session.Out.Buf = nil
	c.WantError("GRID.POLL w g not"+frame, "OOM")
	c.Run("GRID.UNWATCH w g", fmt.Sprint("CONFIG SET maxmemory-clients ", limit))
	for _, line := range []string{
		"GET big", "MGET" + strings.Repeat(" medium", 300), "LRANGE list 0 -1", "SRANDMEMBER set -1000000",
		"XRANGE stream - +", "NEARBY geo 1 1 COUNT 1000 GET v:*", "SORT ids BY nosort GET v:*", "DUMP list",
	} {
		c.Session.Out.Buf = nil
		c.WantError(line, "OOM the reply is too large: client memory would pass maxmemory-clients (1048576 bytes)")
		if size := cap(c.Session.Out.Buf); size > limit+limit/16 {
			t.Errorf("%.20s took a buffer of %d bytes", line, size)
		}
		c.Want("STRLEN big", "2000001")
	}
	replies := c.Run("MULTI", "INCR n", "GET big", "INCR n", "EXEC").Elems
	if len(replies) != 3 || replies[1].Err() == nil || replies[2].Int != 2 {
		t.Errorf("EXEC gave %.200s", replies)
	}
	if popped := c.Run("LPOP list 300"); len(popped.Elems) != 300 {
		t.Errorf("a pop returned %d of its elements", len(popped.Elems))
	}
}

func TestABlockedReadIsBoundedToo(t *testing.T) {
	c := commandtest.NewClient(t)
	reader := c.Connect()
	c.Run("CONFIG SET maxmemory-clients 1mb")
	reader.Send("XREAD BLOCK 0 STREAMS s $")
	c.Do("XADD", "s", "*", "f", strings.Repeat("x", 2<<20))
	if reply := reader.Receive(); !strings.HasPrefix(reply.Text, "OOM") {
		t.Errorf("got %.100s", reply)
	}
}

func TestClientsHaveWhatTheDataLeavesOfMaxMemory(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Do("SET", "a", strings.Repeat("x", 18<<20))
	c.Run("CONFIG SET maxmemory 44mb", "GET a")
	c.Session.Out.Buf = nil
	c.Do("SET", "b", strings.Repeat("x", 10<<20))
	c.Session.EmptyOut()
	c.WantError("GET a", "what maxmemory leaves for clients")
}

func TestATransactionAndAMailboxStayWithinClientMemory(t *testing.T) {
	c := commandtest.NewClient(t)
	subscriber, value := c.Connect(), strings.Repeat("x", 100_000)
	c.Run("CONFIG SET maxmemory-clients 1mb", "MULTI")
	for queued := 0; c.Do("SET", "k", value).Err() == nil; queued++ {
		if queued > 10 {
			t.Fatal("the transaction goes on growing")
		}
	}
	c.WantError("EXEC", "EXECABORT")
	subscriber.Run("SUBSCRIBE news")
	for sent := 0; !subscriber.Disconnected.Load(); sent++ {
		c.Do("PUBLISH", "news", value)
		if sent > 10 {
			t.Fatal("the mailbox goes on growing")
		}
	}
	if used, evictions := c.Instance.ClientMemoryStats(); used != 0 || evictions != 1 {
		t.Errorf("%d bytes are still charged, after %d evictions", used, evictions)
	}
}

func TestTheLargestWatchGroupMakesWay(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GRID.CREATE w 10", "SETRANGE big 900000 x")
	for i := range 500 {
		c.Run(fmt.Sprintf("GRID.MOVE w e%d 1 1", i), fmt.Sprint("GRID.WATCH w large ENTITIES 1 e", i))
	}
	c.Run("GRID.WATCH w small ENTITIES 1 e1", "GRID.POLL w large 0 PACKED", "GRID.POLL w small 0")
	c.Session.Out.Buf = nil
	c.Session.EmptyOut()
	used, _ := c.Instance.ClientMemoryStats()
	c.Run(fmt.Sprint("CONFIG SET maxmemory-clients ", used+1000), "GET big", "GRID.POLL w small 0")
	c.WantError("GRID.POLL w large 0", "NOGROUP no watch group 'large' on key 'w'; it was dropped: client memory")
	c.Want("GRID.WATCH w large ENTITIES 1 e1", "1")
	c.WantError("GRID.WATCH w huge ENTITIES 30000"+strings.Repeat(" e", 30000), "OOM the watch group")
	c.WantError("GRID.POLL w huge 0", "NOGROUP")
	c.Advance(2 * time.Minute)
	c.Session.Out.Buf = nil
	c.Session.EmptyOut()
	if used, _ := c.Instance.ClientMemoryStats(); used != 0 {
		t.Errorf("%d bytes are charged after the groups have lapsed", used)
	}
}
