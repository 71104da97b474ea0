package commands

import (
	"fmt"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/cache"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A cache entry's key expires with the later of its value and its lease. That reclaims it, and wakes those who wait
// for a holder that has died.
func cacheFamily() family {
	const change = flagWrite | flagFast
	return family{group: "cache", types: []*engine.Type{cache.Type}, specs: []spec{
		{name: "cache.get", arity: -2, flags: change | flagBlocking | flagLive, keys: firstKey(updates),
			run: runCacheGet, syntax: "key [LEASE milliseconds] [BLOCK milliseconds]",
			summary: "Returns a cached value and its status, and to one caller a token for rebuilding it."},
		{name: "cache.set", arity: -5, flags: change | flagDenyOOM, keys: firstKey(writes), run: runCacheSet,
			syntax:  "key value FRESH seconds [STALE seconds] [TOKEN token]",
			summary: "Stores a value that is fresh and then stale, unless the token no longer holds."},
	}}
}

func replyCached(out *resp.Writer, status cache.Status, value []byte, token string) {
	out.Array(3)
	out.BulkString(string(status))
	if status == cache.Miss {
		out.Null()
	} else {
		out.Bulk(value)
	}
	if token == "" {
		out.Null()
	} else {
		out.BulkString(token)
	}
}

func runCacheGet(c *call) error {
	const defaultLease = 5000
	key, lease, hasLease, timeout, blocks := c.bytes(), int64(defaultLease), false, int64(0), false
	for c.more() {
		switch c.keyword() {
		case "LEASE":
			c.once(hasLease, "LEASE")
			hasLease, lease = true, c.whole("LEASE", 1, maxMemberTime)
		case "BLOCK":
			c.once(blocks, "BLOCK")
			blocks, timeout = true, c.timeoutMillis()
		default:
			c.failUnknown()
		}
	}
	if err := c.done(); err != nil {
		return err
	}
	entry, err := engine.Read[*cache.Entry](c.tx, key) // shared, so that hits on a hot page run together
	if err != nil {
		return err
	}
	status, value := entry.Get(c.tx.Now())
	token := ""
	switch {
	case status == cache.Fresh:
	case !entry.Leased(c.tx.Now()):
		token, err = c.grantLease(key, lease)
	case status == cache.Miss && blocks:
		return c.block(wait{keys: c.args[1:2], timeout: timeout, onDelete: true,
			timedOut: func(out *resp.Writer) { replyCached(out, cache.Miss, nil, "") }})
	}
	replyCached(c.out, status, value, token)
	return err
}

func (c *call) grantLease(key []byte, lease int64) (token string, err error) {
	entry, fx, err := engine.Create[*cache.Entry](c.tx, key, cache.Type)
	if err != nil {
		return "", err
	}
	now, random, deadline := c.tx.Now(), c.tx.Rand(), fx.Entry().Deadline()
	valueEnd := entry.ValueEnd()
	if deadline != 0 && deadline < valueEnd { // a lease does not undo an EXPIRE
		valueEnd = deadline + 1
	}
	if valueEnd <= now {
		valueEnd = 0
	}
	token = fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
	entry.Lease(fx, token, now+lease, valueEnd)
	fx.SetDeadline(max(valueEnd, now+lease))
	return token, nil
}

func runCacheSet(c *call) error {
	key, value := c.bytes(), c.bytes()
	var fresh, stale int64
	var token []byte
	var hasFresh, hasStale, hasToken bool
	for c.more() {
		switch c.keyword() {
		case "FRESH":
			c.once(hasFresh, "FRESH")
			hasFresh, fresh = true, c.seconds("FRESH", 0)
		case "STALE":
			c.once(hasStale, "STALE")
			hasStale, stale = true, c.seconds("STALE", 0)
		case "TOKEN":
			c.once(hasToken, "TOKEN")
			hasToken, token = true, c.operand("TOKEN's token")
		default:
			c.failUnknown()
		}
	}
	if !hasFresh {
		c.fail(errorf("syntax error: FRESH is missing"))
	} else if fresh+stale == 0 {
		c.fail(errorf("FRESH and STALE are both 0, so the value would never be read"))
	}
	if err := c.done(); err != nil {
		return err
	}
	entry, fx, err := engine.Create[*cache.Entry](c.tx, key, cache.Type)
	if err != nil {
		return err
	}
	now := c.tx.Now()
	if hasToken && !entry.LeasedTo(token, now) {
		c.out.Null()
		return nil
	}
	entry.Store(fx, value, now+fresh, now+fresh+stale)
	fx.SetDeadline(now + fresh + stale)
	c.out.OK()
	return nil
}
