package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
)

func runDBSize(c *call) error {
	if err := c.tx.NeedAll(engine.Shared); err != nil { // so that the count is that of one instant
		return err
	}
	census, err := c.tx.Census()
	if err == nil {
		c.out.Int(int64(census[c.tx.DB].Keys))
	}
	return err
}

func runFlushDB(c *call) error { return flushWith(c, c.tx.FlushDB) }

func runFlushAll(c *call) error { return flushWith(c, c.tx.FlushAll) }

// flushWith treats both modes alike: the keys go at once, and their memory is collected in the background.
func flushWith(c *call, flush func() error) error {
	if !c.accept("ASYNC") {
		c.accept("SYNC")
	}
	if err := c.done(); err != nil {
		return err
	}
	c.out.OK()
	return flush()
}

func runSwapDB(c *call) error {
	first := int(c.integerIn(math.MinInt32, math.MaxInt32, replyError("ERR invalid first DB index")))
	second := int(c.integerIn(math.MinInt32, math.MaxInt32, replyError("ERR invalid second DB index")))
	if min(first, second) < 0 || max(first, second) >= c.tx.Keyspace().Databases() {
		c.fail(errNoSuchDatabase)
	}
	if err := c.done(); err != nil {
		return err
	}
	c.out.OK()
	return c.tx.SwapDB(first, second)
}
