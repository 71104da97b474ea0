// Package cache has the CACHE commands, which let one client rebuild a value while others are served the old one.
package cache

import (
	"fmt"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/cache"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A cache entry's key expires with the later of its value and its lease. That reclaims it, and wakes those who wait
// for a holder that has died.
func Family() call.Family {
	const change = call.FlagWrite | call.FlagFast
	return call.Family{Group: "cache", Types: []*engine.Type{cache.Type}, Specs: []call.Spec{
		{Name: "cache.get", Arity: -2, Flags: change | call.FlagBlocking | call.FlagLive,
			Keys: call.FirstKey(call.Updates), Run: runCacheGet, Syntax: "key [LEASE milliseconds] [BLOCK milliseconds]",
			Summary: "Returns a cached value and its status, and to one caller a token for rebuilding it."},
		{Name: "cache.set", Arity: -5, Flags: change | call.FlagDenyOOM, Keys: call.FirstKey(call.Writes),
			Run: runCacheSet, Syntax: "key value FRESH seconds [STALE seconds] [TOKEN token]",
			Summary: "Stores a value that is fresh and then stale, unless the token no longer holds."},
		{Name: "cache.stale", Arity: 2, Flags: change, Keys: call.FirstKey(call.Writes), Run: runCacheStale,
			Syntax: "key", Summary: "Ends a value's freshness now, and voids a token that is out."},
		{Name: "cache.release", Arity: 3, Flags: change, Keys: call.FirstKey(call.Writes), Run: runCacheRelease,
			Syntax: "key token", Summary: "Gives a token back, so that another caller gets the next."},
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

func runCacheGet(c *call.Call) error {
	const defaultLease = 5000
	key, lease, hasLease, timeout, blocks := c.Bytes(), int64(defaultLease), false, int64(0), false
	for c.More() {
		switch c.Keyword() {
		case "LEASE":
			c.Once(hasLease, "LEASE")
			hasLease, lease = true, c.Whole("LEASE", 1, call.MaxMemberTime)
		case "BLOCK":
			c.Once(blocks, "BLOCK")
			blocks, timeout = true, c.TimeoutMillis()
		default:
			c.FailUnknown()
		}
	}
	if err := c.Done(); err != nil {
		return err
	}
	entry, err := engine.Read[*cache.Entry](c.Tx, key) // shared, so that hits on a hot page run together
	if err != nil {
		return err
	}
	status, value := entry.Get(c.Tx.Now())
	token := ""
	switch {
	case status == cache.Fresh:
	case !entry.Leased(c.Tx.Now()):
		token, err = grantLease(c, key, lease)
	case status == cache.Miss && blocks:
		return c.Server.Block(call.Wait{Keys: c.Args[1:2], Timeout: timeout, OnDelete: true,
			TimedOut: func(out *resp.Writer) { replyCached(out, cache.Miss, nil, "") }})
	}
	replyCached(c.Out, status, value, token)
	return err
}

func grantLease(c *call.Call, key []byte, lease int64) (token string, err error) {
	entry, fx, err := engine.Create[*cache.Entry](c.Tx, key, cache.Type)
	if err != nil {
		return "", err
	}
	now, random := c.Tx.Now(), c.Tx.Rand()
	valueEnd := limitValueEnd(fx, entry.ValueEnd(), now)
	token = fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
	entry.Lease(fx, token, now+lease, valueEnd)
	fx.SetDeadline(max(valueEnd, now+lease))
	return token, nil
}

// limitValueEnd returns the end of a value, brought forward by an EXPIRE on its key, or 0 if that end has come.
func limitValueEnd(fx *engine.Effects, valueEnd, now int64) int64 {
	if deadline := fx.Entry().Deadline(); deadline != 0 && deadline < valueEnd {
		valueEnd = deadline + 1
	}
	if valueEnd <= now {
		return 0
	}
	return valueEnd
}

// revoke ends any lease, and with it the key if that holds no value. Either change wakes those who wait.
func revoke(entry *cache.Entry, fx *engine.Effects, freshEnd, valueEnd, now int64) {
	valueEnd = limitValueEnd(fx, valueEnd, now)
	entry.Revoke(fx, freshEnd, valueEnd)
	if deadline := fx.Entry().Deadline(); valueEnd != 0 && (deadline == 0 || valueEnd < deadline) {
		fx.SetDeadline(valueEnd)
	}
}

func runCacheStale(c *call.Call) error {
	entry, fx, err := engine.Write[*cache.Entry](c.Tx, c.Bytes())
	c.Out.Bool(entry != nil)
	if entry != nil {
		now := c.Tx.Now()
		// The value may be served stale for as long as it was stored with, from now.
		revoke(entry, fx, now, entry.ValueEnd()-max(entry.FreshEnd()-now, 0), now)
	}
	return err
}

func runCacheRelease(c *call.Call) error {
	entry, fx, err := engine.Write[*cache.Entry](c.Tx, c.Bytes())
	holds := entry.LeasedTo(c.Bytes(), c.Tx.Now())
	c.Out.Bool(holds)
	if holds {
		revoke(entry, fx.Named("cache.release"), entry.FreshEnd(), entry.ValueEnd(), c.Tx.Now())
	}
	return err
}

func runCacheSet(c *call.Call) error {
	key, value := c.Bytes(), c.Bytes()
	var fresh, stale int64
	var token []byte
	var hasFresh, hasStale, hasToken bool
	for c.More() {
		switch c.Keyword() {
		case "FRESH":
			c.Once(hasFresh, "FRESH")
			hasFresh, fresh = true, c.Seconds("FRESH", 0)
		case "STALE":
			c.Once(hasStale, "STALE")
			hasStale, stale = true, c.Seconds("STALE", 0)
		case "TOKEN":
			c.Once(hasToken, "TOKEN")
			hasToken, token = true, c.Operand("TOKEN's token")
		default:
			c.FailUnknown()
		}
	}
	if !hasFresh {
		c.Fail(call.Errorf("syntax error: FRESH is missing"))
	} else if fresh+stale == 0 {
		c.Fail(call.Errorf("FRESH and STALE are both 0, so the value would never be read"))
	}
	if err := c.Done(); err != nil {
		return err
	}
	entry, fx, err := engine.Create[*cache.Entry](c.Tx, key, cache.Type)
	if err != nil {
		return err
	}
	now := c.Tx.Now()
	if hasToken && !entry.LeasedTo(token, now) {
		c.Out.Null()
		return nil
	}
	entry.Store(fx, value, now+fresh, now+fresh+stale)
	fx.SetDeadline(now + fresh + stale)
	c.Out.OK()
	return nil
}
