package commands

import (
	"fmt"
	"sync"
	"testing"
	"time"
)

func TestTransactionStates(t *testing.T) {
	c := newClient(t)
	c.want("EXEC", "(error) ERR EXEC without MULTI")
	c.want("DISCARD", "(error) ERR DISCARD without MULTI")
	c.want("MULTI", "OK")
	c.want("MULTI", "(error) ERR MULTI calls can not be nested")
	c.want("WATCH k", "(error) ERR WATCH inside MULTI is not allowed")
	c.want("UNWATCH", "QUEUED")
	c.want("EXEC", "[OK]")

	c.want("MULTI", "OK")
	c.want("NOPE a b", "(error) ERR unknown command 'NOPE', with args beginning with: 'a' 'b' ")
	c.want("EXEC", "(error) EXECABORT Transaction discarded because of previous errors.")
}

func TestAFailingCommandUndoesNothingButARejectedOneAbortsAll(t *testing.T) {
	c := newClient(t)
	c.run("MULTI", "SET k a", "INCR k", "APPEND k b")
	c.want("EXEC", "[OK (error) ERR value is not an integer or out of range 2]")
	c.run("MULTI", "DEL k")
	c.wantError("GET", "wrong number of arguments")
	c.wantError("EXEC", "EXECABORT")
	c.run("MULTI", "DEL k", "DISCARD")
	c.want("GET k", `"ab"`)
}

func TestATransactionMayChangeDatabaseAndUseEveryKey(t *testing.T) {
	c := newClient(t)
	c.run("MULTI", "SET k 0", "SELECT 1", "RPUSH k 1", "KEYS *", "SWAPDB 0 1", "GET k", "FLUSHDB", "DBSIZE")
	c.want("EXEC", `[OK OK 1 ["k"] OK "0" OK 0]`)
	c.run("SELECT 0")
	c.want("LPOP k", `"1"`)
}

func TestWatchFailsExactlyOnAChange(t *testing.T) {
	for line, breaks := range map[string]bool{
		"RPUSH k b": true, "LSET k 0 a": true, "DEL k": true, "EXPIRE k 100": true, "RENAME k x": true,
		"SET missing 1": true, "COPY k missing": true, "MOVE k 1": true, "FLUSHALL": true, "SWAPDB 0 1": true,
		"LRANGE k 0 -1": false, "LREM k 0 z": false, "DEL missing": false, "SET other 1": false, "SWAPDB 1 2": false,
		"PERSIST k": false, "LPUSHX missing a": false,
	} {
		c := newClient(t)
		c.run("RPUSH k a", "WATCH k missing", "MULTI", "PING")
		c.connect().run(line)
		if got := c.do("EXEC").String(); got != map[bool]string{true: "nil", false: "[PONG]"}[breaks] {
			t.Errorf("after %s, EXEC gave %s", line, got)
		}
	}
}

func TestWatchAndExpiry(t *testing.T) {
	c := newClient(t)
	c.run("SET k 1 PX 10", "WATCH k", "MULTI")
	c.skip(time.Second)
	c.want("EXEC", "nil")
	c.run("WATCH k", "MULTI") // expired already, so reclaiming it changes nothing
	c.advance(time.Second)
	c.want("EXEC", "[]")
}

func TestWatchEndsWithTheTransaction(t *testing.T) {
	for _, ending := range [][]string{{"UNWATCH"}, {"MULTI", "DISCARD"}, {"MULTI", "EXEC"}, {"RESET"}} {
		c := newClient(t)
		c.run("WATCH k")
		c.run(ending...)
		c.run("SET k 1", "MULTI")
		c.want("EXEC", "[]")
	}
}

func TestWatchSeesAMoveInsideAGeoKey(t *testing.T) {
	c := newClient(t)
	c.run("GEOUPDATE k 1 1 a", "WATCH k", "MULTI")
	c.connect().run("GEOUPDATE k 2 2 a")
	c.want("EXEC", "nil")
}

func TestOptimisticIncrementsLoseNone(t *testing.T) {
	const workers, each = 4, 200
	srv := newServer(t)
	srv.connect().run("SET n 0")
	var wg sync.WaitGroup
	for range workers {
		c := srv.connect()
		wg.Go(func() {
			for done := 0; done < each; {
				var n int
				_, _ = fmt.Sscan(c.run("WATCH n", "GET n").Text, &n)
				done += len(c.run("MULTI", fmt.Sprint("SET n ", n+1), "EXEC").Elems)
			}
		})
	}
	wg.Wait()
	srv.connect().want("GET n", fmt.Sprintf(`"%d"`, workers*each))
}
