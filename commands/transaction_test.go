package commands_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func TestTransactionStates(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Want("EXEC", "(error) ERR EXEC without MULTI")
	c.Want("DISCARD", "(error) ERR DISCARD without MULTI")
	c.Want("MULTI", "OK")
	c.Want("MULTI", "(error) ERR MULTI calls can not be nested")
	c.Want("WATCH k", "(error) ERR WATCH inside MULTI is not allowed")
	c.Want("UNWATCH", "QUEUED")
	c.Want("EXEC", "[OK]")

	c.Want("MULTI", "OK")
	c.Want("NOPE a b", "(error) ERR unknown command 'NOPE', with args beginning with: 'a' 'b' ")
	c.Want("EXEC", "(error) EXECABORT Transaction discarded because of previous errors.")
}

func TestAFailingCommandUndoesNothingButARejectedOneAbortsAll(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("MULTI", "SET k a", "INCR k", "APPEND k b")
	c.Want("EXEC", "[OK (error) ERR value is not an integer or out of range 2]")
	c.Run("MULTI", "DEL k")
	c.WantError("GET", "wrong number of arguments")
	c.WantError("EXEC", "EXECABORT")
	c.Run("MULTI", "DEL k", "DISCARD")
	c.Want("GET k", `"ab"`)
}

func TestATransactionMayChangeDatabaseAndUseEveryKey(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("MULTI", "SET k 0", "SELECT 1", "RPUSH k 1", "KEYS *", "SWAPDB 0 1", "GET k", "FLUSHDB", "DBSIZE")
	c.Want("EXEC", `[OK OK 1 ["k"] OK "0" OK 0]`)
	c.Run("SELECT 0")
	c.Want("LPOP k", `"1"`)
}

func TestWatchFailsExactlyOnAChange(t *testing.T) {
	for line, breaks := range map[string]bool{
		"RPUSH k b": true, "LSET k 0 a": true, "DEL k": true, "EXPIRE k 100": true, "RENAME k x": true,
		"SET missing 1": true, "COPY k missing": true, "MOVE k 1": true, "FLUSHALL": true, "SWAPDB 0 1": true,
		"LRANGE k 0 -1": false, "LREM k 0 z": false, "DEL missing": false, "SET other 1": false, "SWAPDB 1 2": false,
		"PERSIST k": false, "LPUSHX missing a": false,
	} {
		c := commandtest.NewClient(t)
		c.Run("RPUSH k a", "WATCH k missing", "MULTI", "PING")
		c.Connect().Run(line)
		if got := c.Do("EXEC").String(); got != map[bool]string{true: "nil", false: "[PONG]"}[breaks] {
			t.Errorf("after %s, EXEC gave %s", line, got)
		}
	}
}

func TestWatchAndExpiry(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("SET k 1 PX 10", "WATCH k", "MULTI")
	c.Skip(time.Second)
	c.Want("EXEC", "nil")
	c.Run("WATCH k", "MULTI") // expired already, so reclaiming it changes nothing
	c.Advance(time.Second)
	c.Want("EXEC", "[]")
}

func TestWatchEndsWithTheTransaction(t *testing.T) {
	for _, ending := range [][]string{{"UNWATCH"}, {"MULTI", "DISCARD"}, {"MULTI", "EXEC"}, {"RESET"}} {
		c := commandtest.NewClient(t)
		c.Run("WATCH k")
		c.Run(ending...)
		c.Run("SET k 1", "MULTI")
		c.Want("EXEC", "[]")
	}
}

func TestWatchSeesAMoveInsideAGeoKey(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 1 1 a", "WATCH k", "MULTI")
	c.Connect().Run("GEOUPDATE k 2 2 a")
	c.Want("EXEC", "nil")
}

func TestOptimisticIncrementsLoseNone(t *testing.T) {
	const workers, each = 4, 200
	srv := commandtest.NewServer(t)
	srv.Connect().Run("SET n 0")
	var wg sync.WaitGroup
	for range workers {
		c := srv.Connect()
		wg.Go(func() {
			for done := 0; done < each; {
				var n int
				_, _ = fmt.Sscan(c.Run("WATCH n", "GET n").Text, &n)
				done += len(c.Run("MULTI", fmt.Sprint("SET n ", n+1), "EXEC").Elems)
			}
		})
	}
	wg.Wait()
	srv.Connect().Want("GET n", fmt.Sprintf(`"%d"`, workers*each))
}
