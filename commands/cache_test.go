package commands

import (
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// token runs a CACHE.GET that must be given one, with that status.
func (c *testClient) token(line, status string) string {
	c.t.Helper()
	got := c.run(line).Elems
	if got[0].Text != status || got[2].Kind == resp.KindNull {
		c.t.Fatalf("%s gave %v, want %s and a token", line, got, status)
	}
	return got[2].Text
}

func TestCacheEntryAges(t *testing.T) {
	c := newClient(t)
	c.want("CACHE.SET k v1 FRESH 10 STALE 20 TOKEN "+c.token("CACHE.GET k", "miss"), "OK")
	c.want("TTL k", "30")
	c.skip(9999 * time.Millisecond)
	c.want("CACHE.GET k", `["fresh" "v1" nil]`)
	c.skip(time.Millisecond)
	token := c.token("CACHE.GET k LEASE 25000", "stale")
	c.want("CACHE.GET k BLOCK 0", `["stale" "v1" nil]`)
	c.advance(20 * time.Second)
	c = c.reopen()
	c.want("CACHE.GET k", `["miss" nil nil]`)
	c.want(`CACHE.SET k "" FRESH 1 TOKEN `+token, "OK")
	c.want("CACHE.SET k again FRESH 1 TOKEN "+token, "nil")
	c.want("CACHE.GET k", `["fresh" "" nil]`)
	c.advance(2 * time.Second)
	c.want("DBSIZE", "0")
}

func TestLeaseDoesNotUndoExpire(t *testing.T) {
	c := newClient(t)
	c.run("CACHE.SET k v FRESH 0 STALE 100", "EXPIRE k 1")
	token := c.token("CACHE.GET k", "stale")
	c.advance(2 * time.Second)
	c.want("CACHE.GET k", `["miss" nil nil]`)
	c.want("CACHE.SET k v FRESH 1 TOKEN "+token, "OK")
}

func TestThousandCallersGetOneToken(t *testing.T) {
	for _, status := range []string{"stale", "miss"} {
		c := newClient(t)
		c.run("CACHE.SET k old FRESH 1 STALE " + oneIf(status == "stale"))
		c.skip(1500 * time.Millisecond)
		var callers sync.WaitGroup
		start, tokens := make(chan struct{}), make(chan string, 1000)
		for range cap(tokens) {
			caller := c.connect()
			callers.Go(func() {
				<-start
				got := caller.run("CACHE.GET k").Elems
				if got[0].Text != status {
					t.Errorf("got %v, want %s", got, status)
				}
				if got[2].Kind != resp.KindNull {
					tokens <- got[2].Text
				}
			})
		}
		close(start)
		callers.Wait()
		if len(tokens) != 1 {
			t.Errorf("%d tokens for a %s entry", len(tokens), status)
		}
	}
}

func TestDeadHolderIsReplacedAndCannotOverwrite(t *testing.T) {
	c := newClient(t)
	dead := c.token("CACHE.GET k LEASE 1000", "miss")
	second, third, impatient := c.connect(), c.connect(), c.connect()
	second.send("CACHE.GET k BLOCK 0")
	third.send("CACHE.GET k BLOCK 0")
	impatient.send("CACHE.GET k BLOCK 900")
	c.advance(999 * time.Millisecond)
	impatient.wantNext(`["miss" nil nil]`)
	if second.pending() != 0 {
		t.Fatal("a waiter was answered while the lease held")
	}
	c.advance(2 * time.Millisecond)
	token := second.receive().Elems[2].Text
	if token == "" || token == dead || third.pending() != 0 {
		t.Fatalf("the first waiter alone should get a new token, and got %q", token)
	}
	c.want("CACHE.SET k late FRESH 9 TOKEN "+dead, "nil")
	second.want("CACHE.SET k new FRESH 9 TOKEN "+token, "OK")
	third.wantNext(`["fresh" "new" nil]`)
	c.want("CACHE.SET k late FRESH 9 TOKEN "+dead, "nil")
	c.want("CACHE.GET k", `["fresh" "new" nil]`)
}

func TestTokensAreCancelled(t *testing.T) {
	for _, cancel := range []string{"DEL k", "CACHE.SET k direct FRESH 0 STALE 9", "FLUSHALL"} {
		c := newClient(t)
		token, waiter := c.token("CACHE.GET k", "miss"), c.connect()
		waiter.send("CACHE.GET k BLOCK 0")
		c.run(cancel)
		c.want("CACHE.SET k outdated FRESH 9 TOKEN "+token, "nil")
		c.want("CACHE.SET k v FRESH 9 TOKEN "+waiter.receive().Elems[2].Text, "OK")
	}
}

func TestCacheRefusals(t *testing.T) {
	c := newClient(t)
	c.run("SET text x", "CACHE.GET leased")
	c.wantError("CACHE.GET text", "WRONGTYPE")
	c.wantError("CACHE.SET text v FRESH 1", "WRONGTYPE")
	c.wantError("GET leased", "WRONGTYPE")
	c.wantError("CACHE.GET k LEASE 0", "LEASE '0'")
	c.wantError("CACHE.GET k BLOCK -1", "negative")
	c.wantError("CACHE.SET k v STALE 5", "FRESH is missing")
	c.wantError("CACHE.SET k v FRESH 0", "never be read")
	c.wantError("CACHE.SET k v FRESH 9223372036854775807", "FRESH '9223372036854775807'")
	c.want(`CACHE.SET k v FRESH 1 TOKEN ""`, "nil")
	c.want("EXISTS k", "0")
	c.run("MULTI", "CACHE.GET leased BLOCK 0")
	c.want("EXEC", `[["miss" nil nil]]`)
}
