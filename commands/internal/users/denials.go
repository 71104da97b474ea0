package users

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/container"
)

// Equal denials share an entry if it is one of the latest few and not older than this.
const (
	denialGroupMillis  = 60_000
	denialGroupEntries = 10
)

// A denialLog is what ACL LOG shows.
type denialLog struct {
	totals [call.DenialReasons]atomic.Int64

	mu      sync.Mutex
	entries []denialEntry // oldest first
	nextID  int64
}

type denialEntry struct {
	call.Denial
	context, client             string
	id, count, created, updated int64
}

// LogDenial records a refusal of the client that CLIENT LIST describes by that line.
func (st *Store) LogDenial(d call.Denial, clientLine, context string, now int64) {
	l := &st.denials
	l.totals[d.Reason].Add(1)
	entry := denialEntry{Denial: d, context: context, client: clientLine, count: 1, created: now, updated: now}
	l.mu.Lock()
	defer l.mu.Unlock()
	recent := container.Newest(l.entries, denialGroupEntries)
	if i := slices.IndexFunc(recent, func(e denialEntry) bool {
		return e.Denial == d && e.context == entry.context && now-e.updated <= denialGroupMillis
	}); i >= 0 {
		entry.id, entry.count, entry.created = recent[i].id, recent[i].count+1, recent[i].created
		i += len(l.entries) - len(recent)
		l.entries = slices.Delete(l.entries, i, i+1)
	} else {
		entry.id = l.nextID
		l.nextID++
	}
	l.entries = container.Newest(append(l.entries, entry), st.settings.Load().ACLLogMaxLen)
}

func runACLLog(c *call.Call, srv Server) error {
	if c.Remaining() > 1 {
		return call.SubcommandSyntax(c)
	}
	l, count := &srv.Users().denials, int64(10)
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.Accept("RESET") {
		l.entries = nil
		c.Out.OK()
		return nil
	}
	if c.More() {
		count = min(max(c.Integer(), 0), math.MaxInt32)
	}
	entries, now := container.Newest(l.entries, int(count)), c.Tx.Now()
	number := func(name string, n int64) {
		c.Out.BulkString(name)
		c.Out.Int(n)
	}
	c.Out.Array(len(entries))
	for _, e := range slices.Backward(entries) {
		c.Out.Map(10)
		number("count", e.count)
		call.WriteStrings(c.Out, "reason", e.Reason.String(), "context", e.context, "object", e.Object, "username", e.User,
			"age-seconds")
		c.Out.Double(float64(now-e.updated) / 1000)
		call.WriteStrings(c.Out, "client-info", e.client)
		number("entry-id", e.id)
		number("timestamp-created", e.created)
		number("timestamp-last-updated", e.updated)
	}
	return c.Err
}
