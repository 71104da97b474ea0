package commands

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// Equal denials share an entry if it is one of the latest few and not older than this.
const (
	denialGroupMillis  = 60_000
	denialGroupEntries = 10
)

// A denialLog is what ACL LOG shows.
type denialLog struct {
	totals [denialReasons]atomic.Int64

	mu      sync.Mutex
	entries []denialEntry // oldest first
	nextID  int64
}

type denialEntry struct {
	denial
	context, client             string
	id, count, created, updated int64
}

func (l *denialLog) add(s *Session, d denial, mode callMode) {
	l.totals[d.reason].Add(1)
	now := s.inst.keyspace.Now()
	entry := denialEntry{denial: d, context: "toplevel", client: s.describe(), count: 1, created: now, updated: now}
	if mode == callQueued {
		entry.context = "multi"
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	recent := newest(l.entries, denialGroupEntries)
	if i := slices.IndexFunc(recent, func(e denialEntry) bool {
		return e.denial == d && e.context == entry.context && now-e.updated <= denialGroupMillis
	}); i >= 0 {
		entry.id, entry.count, entry.created = recent[i].id, recent[i].count+1, recent[i].created
		i += len(l.entries) - len(recent)
		l.entries = slices.Delete(l.entries, i, i+1)
	} else {
		entry.id = l.nextID
		l.nextID++
	}
	l.entries = newest(append(l.entries, entry), s.inst.Settings().ACLLogMaxLen)
}

func runACLLog(c *call) error {
	if c.remaining() > 1 {
		return subcommandSyntax(c)
	}
	l, count := &c.inst.denials, int64(10)
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.accept("RESET") {
		l.entries = nil
		c.out.OK()
		return nil
	}
	if c.more() {
		count = min(max(c.integer(), 0), math.MaxInt32)
	}
	entries, now := newest(l.entries, int(count)), c.tx.Now()
	number := func(name string, n int64) {
		c.out.BulkString(name)
		c.out.Int(n)
	}
	c.out.Array(len(entries))
	for _, e := range slices.Backward(entries) {
		c.out.Map(10)
		number("count", e.count)
		writeFields(c.out, "reason", e.reason.String(), "context", e.context, "object", e.object, "username", e.user,
			"age-seconds")
		c.out.Double(float64(now-e.updated) / 1000)
		writeFields(c.out, "client-info", e.client)
		number("entry-id", e.id)
		number("timestamp-created", e.created)
		number("timestamp-last-updated", e.updated)
	}
	return c.err
}
