package commandtest

import (
	"fmt"
	"strings"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// WantInfo compares the starts of fields of INFO.
func (c *Client) WantInfo(want map[string]string) {
	c.T.Helper()
	info := peer.ParseInfo(c.Run("INFO everything").Text)
	for name, value := range want {
		if got := info[name]; got != value && (!strings.HasSuffix(value, ",") || !strings.HasPrefix(got, value)) {
			c.T.Errorf("%s is %q, want %q", name, got, value)
		}
	}
}

func (c *Client) WantSilence() {
	c.T.Helper()
	if c.Pending() > 0 {
		c.T.Errorf("received %s", c.Receive())
	}
}

// PageOfModel is LIMIT.
func PageOfModel(rows []string, offset, count int) string {
	return fmt.Sprint(rows[min(offset, len(rows)):min(offset+count, len(rows))])
}

func OneIf(b bool) string { return map[bool]string{true: "1", false: "0"}[b] }

// Reopen replays the log so far into a new server with the same time, as a restart or a replica does.
func (srv *Server) Reopen() *Client {
	next := NewClient(srv.T)
	next.Now.Store(srv.Now.Load())
	if err := next.Keyspace.NewApplier().Apply(srv.Log.Records); err != nil {
		srv.T.Fatal(err)
	}
	return next
}
