package commands

import (
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// wantInfo compares the starts of fields of INFO.
func (c *testClient) wantInfo(want map[string]string) {
	c.t.Helper()
	info := peer.ParseInfo(c.run("INFO everything").Text)
	for name, value := range want {
		if got := info[name]; got != value && (!strings.HasSuffix(value, ",") || !strings.HasPrefix(got, value)) {
			c.t.Errorf("%s is %q, want %q", name, got, value)
		}
	}
}

func TestInfoCountsWhatHappened(t *testing.T) {
	c := newClient(t)
	c.connect().send("BLPOP list 0")
	c.connect().run("SUBSCRIBE news")
	c.run("SET a 1", "SET b 2 EX 100", "SET c 3 PX 5", "GET a", "GET a", "GET none")
	c.wantError("GET", "wrong number")
	c.wantError("LPUSH a x", "WRONGTYPE")
	c.advance(time.Second)
	c.wantInfo(map[string]string{
		"connected_clients": "3", "blocked_clients": "1", "pubsub_clients": "1", "pubsub_channels": "1",
		"keyspace_hits": "2", "keyspace_misses": "1", "expired_keys": "1", "total_commands_processed": "9",
		"db0": "keys=2,expires=1,avg_ttl=99000", "cmdstat_get": "calls=3,", "cmdstat_set": "calls=3,",
		"errorstat_ERR": "count=1", "errorstat_WRONGTYPE": "count=1", "total_error_replies": "2",
	})
	for _, part := range []string{"rejected_calls=1,failed_calls=0", "rejected_calls=0,failed_calls=1"} {
		if text := c.run("INFO commandstats").Text; strings.Count(text, part) != 1 {
			t.Errorf("want one %s in\n%s", part, text)
		}
	}
	c.run("CONFIG RESETSTAT")
	c.wantInfo(map[string]string{"keyspace_hits": "0", "expired_keys": "0", "cmdstat_get": "", "errorstat_ERR": ""})
}

func TestScriptsAndModulesSayThatTheyAreAbsent(t *testing.T) {
	c := newClient(t)
	c.wantError(`EVAL "return 1" 0`, "does not run Lua")
	c.wantError("script load x", "does not run Lua")
	c.wantError("FCALL f 0", "does not run Redis functions")
	c.wantError("MODULE LIST", "does not load Redis modules")
}

func TestConfigSetChangesAllOrNothing(t *testing.T) {
	c := newClient(t)
	c.wantError("CONFIG SET hz 20 timeout soon", "timeout")
	c.wantError("CONFIG SET hz 20 dir /tmp", "immutable")
	c.want("CONFIG GET hz", `["hz" "10"]`)
	c.wantError("CONFIG REWRITE", "without a config file")
}

func TestPauseHoldsWritesAndExpiry(t *testing.T) {
	admin := newClient(t)
	writer := admin.connect()
	admin.run("SET old v PX 10", "CLIENT PAUSE 60000 WRITE")
	writer.send("SET k v")
	admin.advance(time.Second)
	writer.wantSilence()
	admin.want("MGET k old", "[nil nil]")
	admin.wantInfo(map[string]string{"expired_keys": "0"})
	admin.advance(time.Minute)
	writer.wantNext("OK")
}
