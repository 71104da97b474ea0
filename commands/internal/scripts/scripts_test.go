package scripts_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func TestScriptsCallOurCommandsAndJoins(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("HSET driver:ada car red", "FENCE.SET drivers depot FROMLONLAT 2 48 BYRADIUS 1 km STREAM events")
	c.Want(`EVAL "redis.call('GEOUPDATE', 'drivers', 2, 48, 'ada') return redis.call('XLEN', 'events')" 0`, "1")
	const nearby = "NEARBY drivers 2 48 COUNT 1 GET driver:*->car"
	want := c.Run(nearby).String()
	if !strings.Contains(want, "red") {
		t.Fatalf("the join gave %s", want)
	}
	c.Want(`EVAL "redis.call('SET', 'before', 1) return redis.call(unpack(ARGV))" 0 `+nearby, want)
}

func TestAScriptObeysItsUsersRules(t *testing.T) {
	admin := commandtest.NewClient(t)
	admin.Run("ACL SETUSER app on nopass +@all -del ~mine:* %R~theirs:*", "SET secret 1", "RPUSH mine:l secret")
	c := admin.Connect()
	c.Run("AUTH app x")
	c.WantError(`EVAL "return 1" 1 theirs:a`, "NOPERM")
	c.WantError(`EVAL_RO "return 1" 1 secret`, "NOPERM")
	c.Want(`EVAL_RO "return 1" 1 theirs:a`, "1")
	c.WantError(`EVAL "return redis.call('GET', 'secret')" 0`, "ACL failure in script")
	c.WantError(`EVAL "return redis.call('DEL', 'mine:l')" 0`, "ACL failure in script")
	c.WantError(`EVAL "return redis.call('SORT_RO', 'mine:l', 'ALPHA', 'GET', '*')" 0`, "NOPERM")
	if log := admin.Run("ACL LOG 1").String(); !strings.Contains(log, `"lua"`) {
		t.Errorf("ACL LOG gave %s", log)
	}
}

func TestNothingPassesFromOneScriptToTheNext(t *testing.T) {
	c := commandtest.NewClient(t)
	for _, change := range []string{
		"getmetatable('').__index = {}", "getmetatable('').__index.len = 1", "getmetatable(_G).__index = 1",
		"table.insert(math, 1)", "rawset(_G, 'x', 1)", "loadstring('x = 1')()", "local a a, cjson.null = 1, 2",
		"function redis.f() end", "setmetatable({}, {__newindex = _G}).x = 1", "do local x end x = 1",
	} {
		c.WantError(fmt.Sprintf("EVAL %q 0", change), "readonly table")
	}
	c.Run(`EVAL "cjson.encode_number_precision(1) redis.setresp(3) redis.call('SELECT', 1) KEYS.x = 1" 0`, "SET k v")
	c.Want(`EVAL "return {cjson.encode(1.25), redis.call('GET', 'no') == false, KEYS.x == nil}" 0`, `["1.25" 1 1]`)
	c.Run(`EVAL "setmetatable(ARGV, {__index = {1, 2}})" 0`, `EVAL "return" 1 a b c`)
	c.Want(`EVAL "return {#KEYS, #ARGV, ARGV[2] == nil}" 0 a`, `[0 1 1]`)
	c.Run("SELECT 0")
	c.Want("GET k", `"v"`)
	c.Run("CONFIG SET scripts no")
	c.WantError(`EVAL "return 1" 0`, "turned off")
	c.WantError(`SCRIPT LOAD "return 1"`, "turned off")
}

func TestTheCacheIsBoundedAndKeepsWhatWasLoaded(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("CONFIG SET script-cache-size 64kb")
	loaded, sent := c.Run(`SCRIPT LOAD "return 7"`).Text, c.Run(`EVAL "return redis.sha1hex(ARGV[1])" 0 "return 0"`).Text
	c.Run(`EVAL "return 0" 0`)
	c.Want("SCRIPT EXISTS "+sent, "[1]")
	for i := range 100 {
		c.Run(fmt.Sprintf(`EVAL "return %d.5" 0`, i))
	}
	c.Want("EVALSHA "+strings.ToUpper(loaded)+" 0", "7")
	c.WantError("EVALSHA "+sent+" 0", "NOSCRIPT")
	c.Run("SCRIPT FLUSH", `SCRIPT LOAD "return 1"`)
	c.WantInfo(map[string]string{"number_of_cached_scripts": "1"})
}

func TestWritesAreRefusedOnlyBeforeTheFirst(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("MSET a 1 b 1", "CONFIG SET maxmemory 1")
	c.Want(`EVAL "return redis.call('GET', 'a')" 0`, `"1"`)
	c.WantError(`EVAL "return redis.call('INCR', 'a')" 0`, "OOM")
	c.WantError(`EVAL "#!lua\nreturn 1" 0`, "OOM")
	c.Want(`EVAL "#!lua flags=allow-oom\nreturn redis.call('INCR', 'a')" 0`, "2")
	c.Want(`EVAL "redis.call('DEL', 'b') return redis.call('INCR', 'a')" 0`, "3")
	c.Run("CONFIG SET maxmemory 0")
	c.Instance.SetRole(true, "127.0.0.1 1")
	c.Want(`EVAL "return redis.call('GET', 'a')" 0`, `"3"`)
	c.WantError(`EVAL "return redis.call('DEL', 'a')" 0`, "READONLY")
	c.WantError(`EVAL "#!lua\nreturn 1" 0`, "READONLY")
}

func TestAScriptWakesWaitersAndSubscribersWhenItEnds(t *testing.T) {
	c := commandtest.NewClient(t)
	waiter, listener := c.Connect(), c.Connect()
	waiter.Send("BLPOP jobs 0")
	listener.Run("SUBSCRIBE news")
	c.Want(`EVAL "redis.call('RPUSH', 'jobs', 1, 2) redis.call('LPOP', 'jobs') return redis.call('PUBLISH', 'news', 'x')" 0`, "1")
	waiter.WantNext(`["jobs" "2"]`)
	listener.WantNext(`["message" "news" "x"]`)
}

// Scripts take keys in any order after they have written, while transactions take the same keys, or all, in theirs.
func TestScriptsAndTransactionsDoNotDeadlock(t *testing.T) {
	srv := commandtest.NewServer(t)
	const clients, rounds, keys = 8, 150, 4
	var group sync.WaitGroup
	for i := range clients {
		c := srv.Connect()
		group.Go(func() {
			for n := range rounds {
				from, to := fmt.Sprint("k", (i+n)%keys), fmt.Sprint("k", (i+2*n+1)%keys)
				move := fmt.Sprintf(`EVAL "redis.call('DECR', ARGV[1]) for i = 1, 2000 do end redis.call('INCR', ARGV[2])" 0 %s %s`,
					from, to)
				switch i % 4 {
				case 0:
					c.Run(move)
				case 3: // a confined script, which runs beside the others
					c.Run(`EVAL "redis.call('DECR', KEYS[1]) redis.call('INCR', KEYS[2])" 2 ` + from + " " + to)
				case 1:
					c.Run("MULTI", "DECR "+to, "INCR "+from, []string{move, "PING", "DBSIZE"}[n%3], "EXEC")
				default:
					sum := 0
					for _, text := range c.Run("MGET k0 k1 k2 k3").Strings() {
						var n int
						_, _ = fmt.Sscan(text, &n) // a missing key counts as 0
						sum += n
					}
					if sum != 0 {
						t.Errorf("half of a move was seen: the sum is %d", sum)
					}
				}
			}
		})
	}
	group.Wait()
}

func TestAScriptHoldsOnlyTheKeysThatItUses(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Session.Execute([][]byte{[]byte("EVAL"), []byte("redis.call('SET', 'a', 1) redis.call('SET', 'b', 1)"), []byte("0")})
	var others sync.WaitGroup
	defer others.Wait()
	defer c.Session.EndBatch() // until then the session keeps the script's locks
	served := make(chan struct{}, 20)
	for i := range cap(served) {
		other := c.Connect()
		others.Go(func() {
			other.Session.Execute([][]byte{[]byte("GET"), fmt.Append(nil, "other", i)})
			other.Session.EndBatch()
			served <- struct{}{}
		})
	}
	for range cap(served) / 2 { // a few may share a lock with the script's keys by chance
		select {
		case <-served:
		case <-time.After(time.Minute):
			t.Fatal("commands on other keys wait for the script")
		}
	}
}

// The script declares only the geo key, and each way of changing that key also writes to its fence's stream.
func TestAConfinedScriptHoldsTheStreamsOfItsKeys(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET drivers depot FROMLONLAT 2 48 BYRADIUS 1 km STREAM events")
	digest := c.Run(`SCRIPT LOAD "redis.call('SET', KEYS[2], 1) redis.call('GEOADD', KEYS[1], 2, 48, 'ada') ` +
		`return redis.call('DEL', KEYS[1])"`).Text
	c.Want("EVALSHA "+digest+" 2 drivers other", "1")
	c.Want("XLEN events", "2")
}

// The first EVAL of a text is not confined, and the second is.
func TestAVariableKeepsItsValueWhileItsNextIsComputed(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("SET k mine", "SET other theirs")
	for range 2 {
		c.Want(`EVAL "local v = KEYS[1] v = (ARGV[1] or 1) and redis.call('GET', v) return v" 1 k other`, `"mine"`)
	}
}

// withoutCleanup skips the harness's last check, that the log agrees with memory.
type withoutCleanup struct{ testing.TB }

func (withoutCleanup) Cleanup(func()) {}

func TestAWaitingScriptSeesNothingOfOneThatEndsWithTheServer(t *testing.T) {
	for _, waiting := range []string{"return redis.call('GET', 'k')", "redis.call('SET', 'copy', redis.call('GET', 'k'))"} {
		c := commandtest.NewClient(withoutCleanup{t})
		c.Run("CONFIG SET busy-reply-threshold 300")
		digest := c.Run(`SCRIPT LOAD "redis.call('SET', KEYS[1], 'half') string.rep('a', 5000):find('.-.-.-.-.-b')"`).Text
		monitor, endless, waiter := c.Connect(), c.Connect(), c.Connect()
		monitor.Run("MONITOR")
		var scripts sync.WaitGroup
		scripts.Go(func() { endless.SendArgs("EVALSHA", digest, "1", "k") })
		monitor.Receive()
		scripts.Go(func() { waiter.SendArgs("EVAL", waiting, "0") })
		c.Instance.StopScripts()
		scripts.Wait()
		if reply, log := string(waiter.Session.Out.Buf), string(c.Log.Records); strings.Contains(reply+log, "half") {
			t.Errorf("%s: the reply is %q and the log %q", waiting, reply, log)
		}
	}
}

func TestWhoeverWaitsForABusyScriptsKeyGetsBusy(t *testing.T) {
	const endless = "string.rep('a', 5000):find('.-.-.-.-.-b')"
	for _, script := range []string{"redis.call('GET', KEYS[1]) " + endless, "redis.call('GET', 'k') " + endless} {
		c := commandtest.NewClient(t)
		c.Run("CONFIG SET busy-reply-threshold 300", "SET k whole")
		digest := c.Run(`SCRIPT LOAD "` + script + `"`).Text
		monitor, looping := c.Connect(), c.Connect()
		monitor.Run("MONITOR")
		var running, waiting sync.WaitGroup
		running.Go(func() { looping.SendArgs("EVALSHA", digest, "1", "k") })
		monitor.Receive()
		for _, commands := range [][]string{
			{"GET k"}, {"SET k lost"}, {"MSET a 1 k lost z 1"}, {"WATCH k"}, {"MULTI", "SET k lost", "EXEC"},
			{"MULTI", "FLUSHALL", "EXEC"},
		} {
			other := c.Connect()
			waiting.Go(func() {
				for _, command := range commands {
					other.SendArgs(strings.Fields(command)...)
				}
				if reply := string(other.Session.Out.Buf); !strings.Contains(reply, "BUSY ") {
					t.Errorf("%q got %q", commands, reply)
				}
			})
		}
		waiting.Wait()
		c.Want("SCRIPT KILL", "OK")
		running.Wait()
		c.Want("MGET a k z", `[nil "whole" nil]`)
	}
}
