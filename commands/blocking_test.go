package commands

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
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

func eachBlockingForm(t *testing.T, test func(*testing.T, *testClient, blockingForm)) {
	for _, form := range blockingForms() {
		form.wait = strings.NewReplacer(" T000", " 1000000", " T", " 1000").Replace(form.wait)
		t.Run(strings.Fields(form.wait)[0], func(t *testing.T) {
			c := newClient(t)
			c.run(form.prepare)
			test(t, c, form)
		})
	}
}

// blockedOn returns a new client that waits in a command.
func (srv *testServer) blockedOn(line string) *testClient {
	srv.t.Helper()
	c := srv.connect()
	c.send(line)
	if c.outcome != Blocked {
		srv.t.Fatalf("%s did not block: %s", line, c.receive())
	}
	return c
}

func (c *testClient) wantStillBlocked() {
	c.t.Helper()
	if c.pending() != 0 {
		c.t.Errorf("a client that should be waiting received %s", c.receive())
	}
}

func (c *testClient) wantBlockedClients(n int) {
	c.t.Helper()
	if info := c.run("INFO clients").Text; !strings.Contains(info, fmt.Sprintf("blocked_clients:%d\r\n", n)) {
		c.t.Errorf("want %d blocked clients in\n%s", n, info)
	}
}

func TestBlockedClientsAreServedInOrder(t *testing.T) {
	eachBlockingForm(t, func(_ *testing.T, c *testClient, form blockingForm) {
		waiters := []*testClient{c.blockedOn(form.wait), c.blockedOn(form.wait), c.blockedOn(form.wait)}
		c.wantBlockedClients(3)
		c.run(numbered(form.feed, 1))
		if strings.HasPrefix(form.wait, "XREAD ") { // reading takes nothing from the others
			for _, w := range waiters {
				w.wantNext(numbered(form.served, 1))
			}
			return
		}
		for i, w := range waiters {
			w.wantNext(numbered(form.served, i+1))
			for _, later := range waiters[i+1:] {
				later.wantStillBlocked()
			}
			c.run(numbered(form.feed, i+2))
		}
		c.wantBlockedClients(0)
	})
}

func TestBlockedClientsTimeOut(t *testing.T) {
	eachBlockingForm(t, func(_ *testing.T, c *testClient, form blockingForm) {
		w := c.blockedOn(form.wait)
		forEver := c.blockedOn(strings.NewReplacer(" 1000000", " 0", " 1000", " 0").Replace(form.wait))
		c.advance(999 * time.Second)
		w.wantStillBlocked()
		c.advance(2 * time.Second)
		w.wantNext("nil")
		c.advance(1000 * time.Hour)
		forEver.wantStillBlocked()
		c.run(numbered(form.feed, 1))
		forEver.wantNext(numbered(form.served, 1))
		w.want("PING", "PONG")
	})
}

func TestClientUnblockEndsAWait(t *testing.T) {
	eachBlockingForm(t, func(_ *testing.T, c *testClient, form blockingForm) {
		first, second, third := c.blockedOn(form.wait), c.blockedOn(form.wait), c.blockedOn(form.wait)
		c.want(fmt.Sprint("CLIENT UNBLOCK ", first.session.id), "1")
		c.want(fmt.Sprint("CLIENT UNBLOCK ", first.session.id), "0")
		c.want(fmt.Sprint("CLIENT UNBLOCK ", second.session.id, " ERROR"), "1")
		first.wantNext("nil")
		second.wantNext("(error) UNBLOCKED client unblocked via CLIENT UNBLOCK")
		c.run(numbered(form.feed, 1))
		third.wantNext(numbered(form.served, 1))
	})
}

func TestAClientThatLeftTakesNothing(t *testing.T) {
	eachBlockingForm(t, func(_ *testing.T, c *testClient, form blockingForm) {
		gone, staying := c.blockedOn(form.wait), c.blockedOn(form.wait)
		gone.session.Close()
		c.wantBlockedClients(1)
		c.run(numbered(form.feed, 1))
		staying.wantNext(numbered(form.served, 1))
	})
}

func TestNothingBlocksInsideMulti(t *testing.T) {
	eachBlockingForm(t, func(t *testing.T, c *testClient, form blockingForm) {
		c.run("MULTI", form.wait)
		c.send("EXEC")
		if got, want := string(c.session.Out.Buf), "*1\r\n"+form.inMulti+"\r\n"; got != want || c.outcome != Continue {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestWaitersSeeOnlyTheEndOfATransaction(t *testing.T) {
	c := newClient(t)
	w := c.blockedOn("BLPOP k 0")
	c.run("MULTI", "RPUSH k a", "DEL k", "EXEC")
	w.wantStillBlocked()
	c.run("MULTI", "LPUSH k a", "LPUSH k b", "LLEN k")
	c.want("EXEC", "[1 2 2]")
	w.wantNext(`["k" "b"]`)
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
		c := newClient(t)
		w := c.blockedOn("BLPOP k 0")
		c.run(lines[:len(lines)-1]...)
		w.wantStillBlocked()
		c.run(lines[len(lines)-1])
		w.wantNext(`["k" "7"]`)
	}
}

func TestOnePushFeedsAChainOfMoves(t *testing.T) {
	c := newClient(t)
	last, second := c.blockedOn("BLPOP c 0"), c.blockedOn("BLMOVE b c LEFT LEFT 0")
	first := c.blockedOn("BLMOVE a b LEFT LEFT 0")
	c.want("RPUSH a x", "1")
	first.wantNext(`"x"`)
	second.wantNext(`"x"`)
	last.wantNext(`["c" "x"]`)
	c.want("DBSIZE", "0")
}

func TestAMoveToAnotherTypeFailsAndLeavesTheElement(t *testing.T) {
	c := newClient(t)
	mover, popper := c.blockedOn("BLMOVE k text LEFT LEFT 0"), c.blockedOn("BLPOP k 0")
	c.run("SET text 1", "RPUSH k x")
	mover.wantNext("(error) " + string(errWrongType))
	popper.wantNext(`["k" "x"]`)
}

func TestAGroupReaderLearnsThatItsGroupIsGone(t *testing.T) {
	for line, code := range map[string]string{
		"XGROUP DESTROY k g": "NOGROUP", "DEL k": "NOGROUP", "FLUSHALL": "NOGROUP", "SET k 1": "WRONGTYPE",
	} {
		c := newClient(t)
		c.run("XGROUP CREATE k g $ MKSTREAM")
		member := c.blockedOn("XREADGROUP GROUP g c BLOCK 0 STREAMS k >")
		reader := c.blockedOn("XREAD BLOCK 0 STREAMS k $")
		c.run(line)
		if got := member.receive(); !strings.HasPrefix(got.Text, code) {
			t.Errorf("after %s: got %s, want %s", line, got, code)
		}
		reader.wantStillBlocked()
	}
}

func TestConcurrentConsumersGetEachElementOnce(t *testing.T) {
	const workers, each = 4, 300
	srv := newServer(t)
	var wg sync.WaitGroup
	for w := range workers {
		producer, consumer := srv.connect(), srv.connect()
		wg.Go(func() {
			for i := range each {
				producer.run(fmt.Sprintf("RPUSH q%d %d-%d", i%2, w, i))
			}
		})
		wg.Go(func() {
			for range each {
				consumer.want("SADD seen "+consumer.run("BLPOP q0 q1 0").Elems[1].Text, "1")
			}
		})
	}
	wg.Wait()
	srv.connect().want("SCARD seen", fmt.Sprint(workers*each))
}
