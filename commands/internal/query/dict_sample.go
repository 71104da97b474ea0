package query

import (
	"math/rand/v2"

	"github.com/ninegrid/ninegrid/commands/internal/call"
)

// A Dict is the members of a set, or the fields of a hash. See dict.Dict for its methods. A missing key's is empty.
type Dict interface {
	Len() int
	Random(random *rand.Rand) (key, value []byte)
	Sample(random *rand.Rand, n int, visit func(key, value []byte))
	Scan(cursor uint32, count int, visit func(key, value []byte)) (next uint32)
}

// MaxRandomRepeats bounds a negative count, whose reply does not depend on the size of the value.
const MaxRandomRepeats = 1 << 20

// ReplyRandomEntry writes the key of one entry of d, or null if it is empty.
func ReplyRandomEntry[D Dict](c *call.Call, d D) {
	if d.Len() == 0 {
		c.Out.Null()
		return
	}
	key, _ := d.Random(c.Tx.Rand())
	c.Out.Bulk(key)
}

// ReplyDictSample writes up to count distinct entries of d, or -count entries that may repeat.
func ReplyDictSample[D Dict](c *call.Call, d D, count int64, withValues bool) error {
	if d.Len() == 0 {
		c.Out.Array(0)
		return nil
	}
	if count < -MaxRandomRepeats {
		return call.Errorf("value is out of range, a negative count must be at least -%d", MaxRandomRepeats)
	}
	n := int(max(min(count, int64(d.Len())), -count))
	if withValues && !c.Out.RESP3 {
		c.Out.Array(2 * n)
	} else {
		c.Out.Array(n)
	}
	write := func(key, value []byte) {
		if withValues && c.Out.RESP3 {
			c.Out.Array(2)
		}
		c.Out.Bulk(key)
		if withValues {
			c.Out.Bulk(value)
		}
	}
	random, start := c.Tx.Rand(), len(c.Out.Buf)
	if count >= 0 {
		d.Sample(random, n, write)
		return nil
	}
	for range n {
		if int64(len(c.Out.Buf)-start) > c.MaxStringLength() {
			return call.Errorf("value is out of range, the reply would exceed proto-max-bulk-len")
		}
		write(d.Random(random))
	}
	return nil
}
