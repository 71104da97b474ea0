package keys

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
)

func runDBSize(c *call.Call) error {
	if err := c.Tx.NeedAll(engine.Shared); err != nil { // so that the count is that of one instant
		return err
	}
	census, err := c.Tx.Census()
	if err == nil {
		c.Out.Int(int64(census[c.Tx.DB].Keys))
	}
	return err
}

func runFlushDB(c *call.Call) error { return flushWith(c, c.Tx.FlushDB) }

func runFlushAll(c *call.Call) error { return flushWith(c, c.Tx.FlushAll) }

// flushWith treats both modes alike: the keys go at once, and their memory is collected in the background.
func flushWith(c *call.Call, flush func() error) error {
	if !c.Accept("ASYNC") {
		c.Accept("SYNC")
	}
	if err := c.Done(); err != nil {
		return err
	}
	c.Out.OK()
	return flush()
}

func runSwapDB(c *call.Call) error {
	first := int(c.IntegerIn(math.MinInt32, math.MaxInt32, call.Error("ERR invalid first DB index")))
	second := int(c.IntegerIn(math.MinInt32, math.MaxInt32, call.Error("ERR invalid second DB index")))
	if min(first, second) < 0 || max(first, second) >= c.Tx.Keyspace().Databases() {
		c.Fail(errNoSuchDatabase)
	}
	if err := c.Done(); err != nil {
		return err
	}
	c.Out.OK()
	return c.Tx.SwapDB(first, second)
}
