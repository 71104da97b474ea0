package streams_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// The differential test covers all that does not depend on the clock.

func TestStreamIDsFollowTheClockAndNeverGoBack(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Want("XADD k * a 1", `"1767225600000-0"`)
	c.Want("XADD k * a 2", `"1767225600000-1"`)
	c.Advance(5 * time.Millisecond)
	c.Want("XADD k MAXLEN 0 * a 3", `"1767225600005-0"`)
	c.Skip(-time.Hour)
	c.Want("XADD k * a 4", `"1767225600005-1"`)
	c.Want("XLEN k", "1")
}

func TestPendingEntriesAreClaimedOnceIdle(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("XADD k 1-0 a 1", "XADD k 2-0 a 2", "XADD k 3-0 a 3", "XGROUP CREATE k g 0",
		"XREADGROUP GROUP g ann COUNT 2 STREAMS k >")
	c.Advance(time.Minute)
	c.Run("XREADGROUP GROUP g ann STREAMS k >")
	c.Want("XPENDING k g IDLE 60000 - + 10", `[["1-0" "ann" 60000 1] ["2-0" "ann" 60000 1]]`)
	c.Want("XCLAIM k g bo 60001 1-0", "[]")
	c.Run("XDEL k 2-0")
	c.Want("XAUTOCLAIM k g bo 60000 -", `["0-0" [["1-0" ["a" "1"]]] ["2-0"]]`)
	c.Advance(time.Second)
	c.Want("XPENDING k g - + 10", `[["1-0" "bo" 1000 2] ["3-0" "ann" 1000 1]]`)
	c.Want("XINFO CONSUMERS k g", `[["name" "ann" "pending" 1 "idle" 1000 "inactive" 1000] `+
		`["name" "bo" "pending" 1 "idle" 1000 "inactive" 1000]]`)
	c.Want("XACK k g 1-0 2-0 3-0", "2")
}

func TestApproximateTrimmingDropsWholePages(t *testing.T) {
	c := commandtest.NewClient(t)
	for i := range 1000 {
		c.Run(fmt.Sprintf("XADD k %d-1 a 1", i))
	}
	c.Want("XTRIM k MAXLEN ~ 950", "0")
	c.Want("XTRIM k MAXLEN ~ 0 LIMIT 250", "200")
	c.Want("XTRIM k MINID ~ 450", "200")
	c.Want("XTRIM k MINID 450", "50")
	c.Want("XRANGE k - + COUNT 1", `[["450-1" ["a" "1"]]]`)
}
