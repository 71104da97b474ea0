package commands

import (
	"github.com/ninegrid/ninegrid/engine/store/dict"
)

// maxRandomRepeats bounds a negative count, whose reply does not depend on the size of the value.
const maxRandomRepeats = 1 << 20

// replyRandomEntry writes the key of one entry of d, or null if d is nil.
func replyRandomEntry(c *call, d *dict.Dict) {
	if d == nil {
		c.out.Null()
		return
	}
	key, _ := d.Random(c.tx.Rand())
	c.out.Bulk(key)
}

// replyDictSample writes up to count distinct entries of d, which may be nil, or -count entries that may repeat.
func replyDictSample(c *call, d *dict.Dict, count int64, withValues bool) error {
	if d == nil {
		c.out.Array(0)
		return nil
	}
	if count < -maxRandomRepeats {
		return errorf("value is out of range, a negative count must be at least -%d", maxRandomRepeats)
	}
	n := int(max(min(count, int64(d.Len())), -count))
	if withValues && !c.out.RESP3 {
		c.out.Array(2 * n)
	} else {
		c.out.Array(n)
	}
	write := func(key, value []byte) {
		if withValues && c.out.RESP3 {
			c.out.Array(2)
		}
		c.out.Bulk(key)
		if withValues {
			c.out.Bulk(value)
		}
	}
	random, start := c.tx.Rand(), len(c.out.Buf)
	if count >= 0 {
		d.Sample(random, n, write)
		return nil
	}
	for range n {
		if int64(len(c.out.Buf)-start) > c.maxStringLength() {
			return errorf("value is out of range, the reply would exceed proto-max-bulk-len")
		}
		write(d.Random(random))
	}
	return nil
}
