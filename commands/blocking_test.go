package commands_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// A blockingForm is one way to wait for the key k. In its commands T stands for a time-out of 1,000 s, and # for a
// number that rises from 1.
type blockingForm struct {
	prepare, wait, feed string
	served              string
	// inMulti is the reply where nothing may wait. Its kind of null differs by command.
	inMulti string
}

func blockingForms() []blockingForm {
	const push, add, nullArray, null = "RPUSH k v#", "ZADD k # v#", "*-1", "$-1"
	return []blockingForm{
		{"PING", "BLPOP other k T", push, `["k" "v#"]`, nullArray},
		{"PING", "BRPOP other k T", push, `["k" "v#"]`, nullArray},
		{"PING", "BLMPOP T 2 other k RIGHT", push, `["k" ["v#"]]`, nullArray},
		{"PING", "BLMOVE k done LEFT RIGHT T", push, `"v#"`, null},
		{"PING", "BRPOPLPUSH k done T", push, `"v#"`, null},
		{"PING", "BZPOPMIN other k T", add, `["k" "v#" "#"]`, nullArray},
		{"PING", "BZPOPMAX other k T", add, `["k" "v#" "#"]`, nullArray},
		{"PING", "BZMPOP T 2 other k MIN", add, `["k" [["v#" "#"]]]`, nullArray},
		{"PING", "XREAD BLOCK T000 STREAMS other k $ $", "XADD k #-0 n #", `[["k" [["#-0" ["n" "#"]]]]]`, nullArray},
		{"XGROUP CREATE k g $ MKSTREAM", "XREADGROUP GROUP g c COUNT 1 BLOCK T000 STREAMS k >", "XADD k #-0 n #",
			`[["k" [["#-0" ["n" "#"]]]]]`, nullArray},
	}
}

func numbered(text string, n int) string { return strings.ReplaceAll(text, "#", fmt.Sprint(n)) }

func eachBlockingForm(t *testing.T, test func(*testing.T, *commandtest.Client, blockingForm)) {
	for _, form := range blockingForms() {
		form.wait = strings.NewReplacer(" T000", " 1000000", " T", " 1000").Replace(form.wait)
		t.Run(strings.Fields(form.wait)[0], func(t *testing.T) {
			c := commandtest.NewClient(t)
			c.Run(form.prepare)
			test(t, c, form)
		})
	}
}

// blockedOn returns a new client that waits in a command.
func blockedOn(srv *commandtest.Server, line string) *commandtest.Client {
	srv.T.Helper()
	c := srv.Connect()
	c.Send(line)
	if c.Outcome != commands.Blocked {
		srv.T.Fatalf("%s did not block: %s", line, c.Receive())
	}
	return c
}

func wantStillBlocked(c *commandtest.Client) {
	c.T.Helper()
	if c.Pending() != 0 {
		c.T.Errorf("a client that should be waiting received %s", c.Receive())
	}
}

func wantBlockedClients(c *commandtest.Client, n int) {
	c.T.Helper()
	if info := c.Run("INFO clients").Text; !strings.Contains(info, fmt.Sprintf("blocked_clients:%d\r\n", n)) {
		c.T.Errorf("want %d blocked clients in\n%s", n, info)
	}
}

func TestBlockedClientsAreServedInOrder(t *testing.T) {
	eachBlockingForm(t, func(_ *testing.T, c *commandtest.Client, form blockingForm) {
		waiters := []*commandtest.Client{blockedOn(c.Server, form.wait), blockedOn(c.Server, form.wait), blockedOn(c.Server, form.wait)}
		wantBlockedClients(c, 3)
		c.Run(numbered(form.feed, 1))
		if strings.HasPrefix(form.wait, "XREAD ") { // reading takes nothing from the others
			for _, w := range waiters {
				w.WantNext(numbered(form.served, 1))
			}
			return
		}
		for i, w := range waiters {
			w.WantNext(numbered(form.served, i+1))
			for _, later := range waiters[i+1:] {
				wantStillBlocked(later)
			}
			c.Run(numbered(form.feed, i+2))
		}
		wantBlockedClients(c, 0)
	})
}

func TestBlockedClientsTimeOut(t *testing.T) {
	eachBlockingForm(t, func(_ *testing.T, c *commandtest.Client, form blockingForm) {
		w := blockedOn(c.Server, form.wait)
		forEver := blockedOn(c.Server, strings.NewReplacer(" 1000000", " 0", " 1000", " 0").Replace(form.wait))
		c.Advance(999 * time.Second)
		wantStillBlocked(w)
		c.Advance(2 * time.Second)
		w.WantNext("nil")
		c.Advance(1000 * time.Hour)
		wantStillBlocked(forEver)
		c.Run(numbered(form.feed, 1))
		forEver.WantNext(numbered(form.served, 1))
		w.Want("PING", "PONG")
	})
}

func TestClientUnblockEndsAWait(t *testing.T) {
	eachBlockingForm(t, func(_ *testing.T, c *commandtest.Client, form blockingForm) {
		first, second, third := blockedOn(c.Server, form.wait), blockedOn(c.Server, form.wait), blockedOn(c.Server, form.wait)
		c.Want(fmt.Sprint("CLIENT UNBLOCK ", first.Session.ID()), "1")
		c.Want(fmt.Sprint("CLIENT UNBLOCK ", first.Session.ID()), "0")
		c.Want(fmt.Sprint("CLIENT UNBLOCK ", second.Session.ID(), " ERROR"), "1")
		first.WantNext("nil")
		second.WantNext("(error) UNBLOCKED client unblocked via CLIENT UNBLOCK")
		c.Run(numbered(form.feed, 1))
		third.WantNext(numbered(form.served, 1))
	})
}

func TestAClientThatLeftTakesNothing(t *testing.T) {
	eachBlockingForm(t, func(_ *testing.T, c *commandtest.Client, form blockingForm) {
		gone, staying := blockedOn(c.Server, form.wait), blockedOn(c.Server, form.wait)
		gone.Session.Close()
		wantBlockedClients(c, 1)
		c.Run(numbered(form.feed, 1))
		staying.WantNext(numbered(form.served, 1))
	})
}

func TestNothingBlocksInsideMulti(t *testing.T) {
	eachBlockingForm(t, func(t *testing.T, c *commandtest.Client, form blockingForm) {
		c.Run("MULTI", form.wait)
		c.Send("EXEC")
		if got, want := string(c.Session.Out.Buf), "*1\r\n"+form.inMulti+"\r\n"; got != want || c.Outcome != commands.Continue {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestWaitersSeeOnlyTheEndOfATransaction(t *testing.T) {
	c := commandtest.NewClient(t)
	w := blockedOn(c.Server, "BLPOP k 0")
	c.Run("MULTI", "RPUSH k a", "DEL k", "EXEC")
	wantStillBlocked(w)
	c.Run("MULTI", "LPUSH k a", "LPUSH k b", "LLEN k")
	c.Want("EXEC", "[1 2 2]")
	w.WantNext(`["k" "b"]`)
}

func TestEveryWayOfMakingAListServesAWaiter(t *testing.T) {
	for _, lines := range [][]string{
		{"RPUSH a 7", "RENAME a k"},
		{"RPUSH a 7", "COPY a k"},
		{"RPUSH a 7", "LMOVE a k LEFT LEFT"},
		{"SADD a 7", "SORT a STORE k"},
		{"SELECT 1", "RPUSH k 7", "MOVE k 0"},
		{"SELECT 1", "RPUSH k 7", "SWAPDB 0 1"},
		{"SET k text", "DEL k", "FLUSHALL", "RPUSH k 7"},
	} {
		c := commandtest.NewClient(t)
		w := blockedOn(c.Server, "BLPOP k 0")
		c.Run(lines[:len(lines)-1]...)
		wantStillBlocked(w)
		c.Run(lines[len(lines)-1])
		w.WantNext(`["k" "7"]`)
	}
}

func TestOnePushFeedsAChainOfMoves(t *testing.T) {
	c := commandtest.NewClient(t)
	last, second := blockedOn(c.Server, "BLPOP c 0"), blockedOn(c.Server, "BLMOVE b c LEFT LEFT 0")
	first := blockedOn(c.Server, "BLMOVE a b LEFT LEFT 0")
	c.Want("RPUSH a x", "1")
	first.WantNext(`"x"`)
	second.WantNext(`"x"`)
	last.WantNext(`["c" "x"]`)
	c.Want("DBSIZE", "0")
}

func TestAMoveToAnotherTypeFailsAndLeavesTheElement(t *testing.T) {
	c := commandtest.NewClient(t)
	mover, popper := blockedOn(c.Server, "BLMOVE k text LEFT LEFT 0"), blockedOn(c.Server, "BLPOP k 0")
	c.Run("SET text 1", "RPUSH k x")
	mover.WantNext("(error) WRONGTYPE Operation against a key holding the wrong kind of value")
	popper.WantNext(`["k" "x"]`)
}

func TestAGroupReaderLearnsThatItsGroupIsGone(t *testing.T) {
	for line, code := range map[string]string{
		"XGROUP DESTROY k g": "NOGROUP", "DEL k": "NOGROUP", "FLUSHALL": "NOGROUP", "SET k 1": "WRONGTYPE",
	} {
		c := commandtest.NewClient(t)
		c.Run("XGROUP CREATE k g $ MKSTREAM")
		member := blockedOn(c.Server, "XREADGROUP GROUP g c BLOCK 0 STREAMS k >")
		reader := blockedOn(c.Server, "XREAD BLOCK 0 STREAMS k $")
		c.Run(line)
		if got := member.Receive(); !strings.HasPrefix(got.Text, code) {
			t.Errorf("after %s: got %s, want %s", line, got, code)
		}
		wantStillBlocked(reader)
	}
}

func TestConcurrentConsumersGetEachElementOnce(t *testing.T) {
	const workers, each = 4, 300
	srv := commandtest.NewServer(t)
	var wg sync.WaitGroup
	for w := range workers {
		producer, consumer := srv.Connect(), srv.Connect()
		wg.Go(func() {
			for i := range each {
				producer.Run(fmt.Sprintf("RPUSH q%d %d-%d", i%2, w, i))
			}
		})
		wg.Go(func() {
			for range each {
				consumer.Want("SADD seen "+consumer.Run("BLPOP q0 q1 0").Elems[1].Text, "1")
			}
		})
	}
	wg.Wait()
	srv.Connect().Want("SCARD seen", fmt.Sprint(workers*each))
}
