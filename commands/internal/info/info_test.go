package info_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

func TestInfoCountsWhatHappened(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Connect().Send("BLPOP list 0")
	c.Connect().Run("SUBSCRIBE news")
	c.Run("SET a 1", "SET b 2 EX 100", "SET c 3 PX 5", "GET a", "GET a", "GET none")
	c.WantError("GET", "wrong number")
	c.WantError("LPUSH a x", "WRONGTYPE")
	c.Advance(time.Second)
	c.WantInfo(map[string]string{
		"connected_clients": "3", "blocked_clients": "1", "pubsub_clients": "1", "pubsub_channels": "1",
		"keyspace_hits": "2", "keyspace_misses": "1", "expired_keys": "1", "total_commands_processed": "9",
		"db0": "keys=2,expires=1,avg_ttl=99000", "cmdstat_get": "calls=3,", "cmdstat_set": "calls=3,",
		"errorstat_ERR": "count=1", "errorstat_WRONGTYPE": "count=1", "total_error_replies": "2",
	})
	for _, part := range []string{"rejected_calls=1,failed_calls=0", "rejected_calls=0,failed_calls=1"} {
		if text := c.Run("INFO commandstats").Text; strings.Count(text, part) != 1 {
			t.Errorf("want one %s in\n%s", part, text)
		}
	}
	c.Run("CONFIG RESETSTAT")
	c.WantInfo(map[string]string{"keyspace_hits": "0", "expired_keys": "0", "cmdstat_get": "", "errorstat_ERR": ""})
}

func TestFunctionsAndModulesSayThatTheyAreAbsent(t *testing.T) {
	c := commandtest.NewClient(t)
	c.WantError("FCALL f 0", "does not run Redis functions")
	c.WantError("MODULE LIST", "does not load Redis modules")
}

func TestConfigSetChangesAllOrNothing(t *testing.T) {
	c := commandtest.NewClient(t)
	c.WantError("CONFIG SET hz 20 timeout soon", "timeout")
	c.WantError("CONFIG SET hz 20 dir /tmp", "immutable")
	c.Want("CONFIG GET hz", `["hz" "10"]`)
	c.WantError("CONFIG REWRITE", "without a config file")
}

func TestPauseHoldsWritesAndExpiry(t *testing.T) {
	admin := commandtest.NewClient(t)
	writer := admin.Connect()
	admin.Run("SET old v PX 10", "CLIENT PAUSE 60000 WRITE")
	writer.Send("SET k v")
	admin.Advance(time.Second)
	writer.WantSilence()
	admin.Want("MGET k old", "[nil nil]")
	admin.WantInfo(map[string]string{"expired_keys": "0"})
	admin.Advance(time.Minute)
	writer.WantNext("OK")
}

func TestThePeakOfMemoryOutlastsTheData(t *testing.T) {
	const size = 8 << 20
	c := commandtest.NewClient(t)
	c.Do("SET", "large", strings.Repeat("x", size))
	c.Instance.Sample()
	c.Run("DEL large")
	_, rest, _ := strings.Cut(c.Run("INFO memory").Text, "used_memory_peak:")
	if peak, _ := strconv.Atoi(strings.Fields(rest)[0]); peak < size {
		t.Errorf("the peak is %d bytes", peak)
	}
}
