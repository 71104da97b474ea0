package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/resp"
)

func mustSend(t *testing.T, c *resp.Client, line string) {
	t.Helper()
	c.Send(strings.Fields(line)...)
	if err := c.Flush(); err != nil {
		t.Fatal(err)
	}
}

func wantNext(t *testing.T, c *resp.Client, want string) {
	t.Helper()
	if got, err := c.Receive(); err != nil || !strings.Contains(got.String(), want) {
		t.Errorf("got %s %v, want %s", got, err, want)
	}
}

func TestBlockedClientsInACluster(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 1, 1)
	cluster.awaitInSync()
	primary := dial(t, cluster.nodes[0].Addr)

	t.Run("a replica answers blocking reads", func(t *testing.T) {
		reader := dial(t, cluster.nodes[1].Addr)
		wantReply(t, reader, "READONLY", "OK")
		mustSend(t, reader, "XREAD BLOCK 1 STREAMS news 0")
		wantNext(t, reader, "nil")
		mustSend(t, reader, "XREAD BLOCK 0 STREAMS news 0")
		mustDo(t, primary, "XADD", "news", "1-1", "title", "rain")
		wantNext(t, reader, "rain")
	})

	// One sweep serves the reader of one slot, and goes on to the fences of the next.
	t.Run("timed fence events reach every slot", func(t *testing.T) {
		const cities = 12
		var readers []*resp.Client
		for city := range cities {
			key, stream := fmt.Sprintf("{%d}", city), fmt.Sprintf("{%d}events", city)
			wantReply(t, primary, "FENCE.SET "+key+" zone BYBOUNDS 0 0 2 2 DWELL 1 STREAM "+stream, "1")
			wantReply(t, primary, "GEOUPDATE "+key+" 1 1 ada", "1")
			entered := mustDo(t, primary, "XRANGE", stream, "-", "+").Elems[0].Elems[0].Text
			readers = append(readers, dial(t, cluster.nodes[0].Addr))
			mustSend(t, readers[city], "XREAD BLOCK 5000 STREAMS "+stream+" "+entered)
		}
		for _, reader := range readers {
			wantNext(t, reader, "dwell")
		}
	})
}
