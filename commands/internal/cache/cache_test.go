package cache_test

import (
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// token runs a CACHE.GET that must be given one, with that status.
func token(c *commandtest.Client, line, status string) string {
	c.T.Helper()
	got := c.Run(line).Elems
	if got[0].Text != status || got[2].Kind == resp.KindNull {
		c.T.Fatalf("%s gave %v, want %s and a token", line, got, status)
	}
	return got[2].Text
}

func TestCacheEntryAges(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Want("CACHE.SET k v1 FRESH 10 STALE 20 TOKEN "+token(c, "CACHE.GET k", "miss"), "OK")
	c.Want("TTL k", "30")
	c.Skip(9999 * time.Millisecond)
	c.Want("CACHE.GET k", `["fresh" "v1" nil]`)
	c.Skip(time.Millisecond)
	token := token(c, "CACHE.GET k LEASE 25000", "stale")
	c.Want("CACHE.GET k BLOCK 0", `["stale" "v1" nil]`)
	c.Advance(20 * time.Second)
	c = c.Reopen()
	c.Want("CACHE.GET k", `["miss" nil nil]`)
	c.Want(`CACHE.SET k "" FRESH 1 TOKEN `+token, "OK")
	c.Want("CACHE.SET k again FRESH 1 TOKEN "+token, "nil")
	c.Want("CACHE.GET k", `["fresh" "" nil]`)
	c.Advance(2 * time.Second)
	c.Want("DBSIZE", "0")
}

func TestLeaseDoesNotUndoExpire(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("CACHE.SET k v FRESH 0 STALE 100", "EXPIRE k 1")
	token := token(c, "CACHE.GET k", "stale")
	c.Advance(2 * time.Second)
	c.Want("CACHE.GET k", `["miss" nil nil]`)
	c.Want("CACHE.SET k v FRESH 1 TOKEN "+token, "OK")
}

func TestThousandCallersGetOneToken(t *testing.T) {
	for _, status := range []string{"stale", "miss"} {
		c := commandtest.NewClient(t)
		c.Run("CACHE.SET k old FRESH 1 STALE " + commandtest.OneIf(status == "stale"))
		c.Skip(1500 * time.Millisecond)
		var callers sync.WaitGroup
		start, tokens := make(chan struct{}), make(chan string, 1000)
		for range cap(tokens) {
			caller := c.Connect()
			callers.Go(func() {
				<-start
				got := caller.Run("CACHE.GET k").Elems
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
	c := commandtest.NewClient(t)
	dead := token(c, "CACHE.GET k LEASE 1000", "miss")
	second, third, impatient := c.Connect(), c.Connect(), c.Connect()
	second.Send("CACHE.GET k BLOCK 0")
	third.Send("CACHE.GET k BLOCK 0")
	impatient.Send("CACHE.GET k BLOCK 900")
	c.Advance(999 * time.Millisecond)
	impatient.WantNext(`["miss" nil nil]`)
	if second.Pending() != 0 {
		t.Fatal("a waiter was answered while the lease held")
	}
	c.Advance(2 * time.Millisecond)
	token := second.Receive().Elems[2].Text
	if token == "" || token == dead || third.Pending() != 0 {
		t.Fatalf("the first waiter alone should get a new token, and got %q", token)
	}
	c.Want("CACHE.SET k late FRESH 9 TOKEN "+dead, "nil")
	second.Want("CACHE.SET k new FRESH 9 TOKEN "+token, "OK")
	third.WantNext(`["fresh" "new" nil]`)
	c.Want("CACHE.SET k late FRESH 9 TOKEN "+dead, "nil")
	c.Want("CACHE.GET k", `["fresh" "new" nil]`)
}

func TestTokensAreCancelled(t *testing.T) {
	for _, cancel := range []string{"DEL k", "CACHE.SET k direct FRESH 0 STALE 9", "FLUSHALL"} {
		c := commandtest.NewClient(t)
		token, waiter := token(c, "CACHE.GET k", "miss"), c.Connect()
		waiter.Send("CACHE.GET k BLOCK 0")
		c.Run(cancel)
		c.Want("CACHE.SET k outdated FRESH 9 TOKEN "+token, "nil")
		c.Want("CACHE.SET k v FRESH 9 TOKEN "+waiter.Receive().Elems[2].Text, "OK")
	}
}

func TestCacheRefusals(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("SET text x", "CACHE.GET leased")
	c.WantError("CACHE.GET text", "WRONGTYPE")
	c.WantError("CACHE.SET text v FRESH 1", "WRONGTYPE")
	c.WantError("GET leased", "WRONGTYPE")
	c.WantError("CACHE.GET k LEASE 0", "LEASE '0'")
	c.WantError("CACHE.GET k BLOCK -1", "negative")
	c.WantError("CACHE.SET k v STALE 5", "FRESH is missing")
	c.WantError("CACHE.SET k v FRESH 0", "never be read")
	c.WantError("CACHE.SET k v FRESH 9223372036854775807", "FRESH '9223372036854775807'")
	c.Want(`CACHE.SET k v FRESH 1 TOKEN ""`, "nil")
	c.Want("EXISTS k", "0")
	c.Run("MULTI", "CACHE.GET leased BLOCK 0")
	c.Want("EXEC", `[["miss" nil nil]]`)
}

func TestStaleEndsFreshnessAndVoidsTheToken(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Want("CACHE.STALE k", "0")
	c.Run("CACHE.SET k v FRESH 100 STALE 20")
	c.Want("CACHE.STALE k", "1")
	c.Want("TTL k", "20")
	void := token(c, "CACHE.GET k LEASE 60000", "stale")
	c.Want("CACHE.STALE k", "1")
	c.Want("TTL k", "20")
	c = c.Reopen()
	c.Want("CACHE.SET k outdated FRESH 1 TOKEN "+void, "nil")
	c.Want("CACHE.SET k new FRESH 100 TOKEN "+token(c, "CACHE.GET k", "stale"), "OK")
	c.Want("CACHE.STALE k", "1") // it may not be served stale
	c.Want("EXISTS k", "0")
}

func TestAReleasedTokenGoesToAWaiter(t *testing.T) {
	c := commandtest.NewClient(t)
	waiter, first := c.Connect(), token(c, "CACHE.GET k", "miss")
	waiter.Send("CACHE.GET k BLOCK 0")
	c.Want("CACHE.RELEASE k other", "0")
	waiter.WantSilence()
	c.Want("CACHE.RELEASE k "+first, "1")
	c.Want("CACHE.SET k v FRESH 0 STALE 9 TOKEN "+waiter.Receive().Elems[2].Text, "OK")
	c.Want("CACHE.RELEASE k "+first, "0")
	c.Want("CACHE.RELEASE k "+token(c, "CACHE.GET k", "stale"), "1")
	token(c, "CACHE.GET k", "stale")
}
