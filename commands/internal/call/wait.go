package call

import (
	"context"
	"math"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A Wait says what a command blocks for.
type Wait struct {
	// Keys are declared keys. The command is run again whenever one of them changes.
	Keys [][]byte
	// Timeout is in milliseconds; 0 waits for ever.
	Timeout int64
	// Args, if set, is the command to run again in place of the original: XREAD with $ resolved.
	Args [][]byte
	// OnDelete also runs it again when a key goes or changes type, which is otherwise no reason to stop waiting.
	OnDelete bool
	// TimedOut writes the reply for when nothing came; by default a null array.
	TimedOut func(*resp.Writer)
	// Await, if set, runs on a goroutine of its own, and the command ends with the reply that it returns. Its context
	// is cancelled when the command stops waiting for another reason.
	Await func(ctx context.Context) (reply func(*resp.Writer))
	// StillWaiting, if set, is told the time by every sweep that finds the command blocked.
	StillWaiting func(now int64)
}

// TimeoutSeconds reads the time-out of BLPOP and its kin, and returns milliseconds.
func (c *Call) TimeoutSeconds() int64 {
	millis := math.Ceil(c.DoubleOr(Error("ERR timeout is not a float or out of range")) * 1000)
	if millis >= math.MaxInt64 {
		c.Fail(errTimeoutRange)
		return 0
	}
	return c.checkTimeout(int64(max(millis, -1)))
}

// TimeoutMillis reads the argument of BLOCK.
func (c *Call) TimeoutMillis() int64 {
	return c.checkTimeout(c.IntegerIn(math.MinInt64, math.MaxInt64,
		Error("ERR timeout is not an integer or out of range")))
}

const errTimeoutRange Error = "ERR timeout is out of range"

func (c *Call) checkTimeout(millis int64) int64 {
	if millis < 0 {
		c.Fail(Error("ERR timeout is negative"))
	} else if millis > 0 && millis > math.MaxInt64-c.Tx.Now() {
		c.Fail(errTimeoutRange)
	}
	return millis
}
