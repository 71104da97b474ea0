package commands

import (
	"math"
	"strconv"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/engine/store/dict"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

func hashFamily() family {
	const read, grow = flagReadOnly, flagWrite | flagDenyOOM | flagFast
	return family{group: "hash", types: []*engine.Type{hash.Type}, specs: []spec{
		{name: "hset", arity: -4, flags: grow, keys: firstKey(writes), run: runHSet,
			syntax: "key field value [field value ...]", summary: "Sets fields and counts the new ones."},
		{name: "hmset", arity: -4, flags: grow, keys: firstKey(writes), run: runHMSet,
			syntax: "key field value [field value ...]", summary: "Sets fields."},
		{name: "hsetnx", arity: 4, flags: grow, keys: firstKey(writes), run: runHSetNX,
			syntax: "key field value", summary: "Sets a field if it is missing."},
		{name: "hget", arity: 3, flags: read | flagFast, keys: firstKey(reads), run: runHGet,
			syntax: "key field", summary: "Returns the value of a field."},
		{name: "hmget", arity: -3, flags: read | flagFast, keys: firstKey(reads), run: runHMGet,
			syntax: "key field [field ...]", summary: "Returns the values of several fields."},
		{name: "hgetall", arity: 2, flags: read, keys: firstKey(reads), run: runHGetAll,
			syntax: "key", summary: "Returns every field with its value."},
		{name: "hkeys", arity: 2, flags: read, keys: firstKey(reads), run: runHKeys,
			syntax: "key", summary: "Returns every field."},
		{name: "hvals", arity: 2, flags: read, keys: firstKey(reads), run: runHVals,
			syntax: "key", summary: "Returns every value."},
		{name: "hdel", arity: -3, flags: flagWrite | flagFast, keys: firstKey(writes), run: runHDel,
			syntax: "key field [field ...]", summary: "Removes fields."},
		{name: "hlen", arity: 2, flags: read | flagFast, keys: firstKey(inspects), run: runHLen,
			syntax: "key", summary: "Counts the fields."},
		{name: "hexists", arity: 3, flags: read | flagFast, keys: firstKey(inspects), run: runHExists,
			syntax: "key field", summary: "Tells whether a field exists."},
		{name: "hstrlen", arity: 3, flags: read | flagFast, keys: firstKey(inspects), run: runHStrlen,
			syntax: "key field", summary: "Counts the bytes of a field's value."},
		{name: "hincrby", arity: 4, flags: grow, keys: firstKey(updates), run: runHIncrBy,
			syntax: "key field increment", summary: "Adds to the integer in a field."},
		{name: "hincrbyfloat", arity: 4, flags: grow, keys: firstKey(updates), run: runHIncrByFloat,
			syntax: "key field increment", summary: "Adds to the decimal number in a field."},
		{name: "hrandfield", arity: -2, flags: read, keys: firstKey(reads), run: runHRandField,
			syntax: "key [count [WITHVALUES]]", summary: "Returns fields at random."},
		{name: "hscan", arity: -3, flags: read, keys: firstKey(reads), run: runHScan,
			syntax: "key cursor [MATCH pattern] [COUNT count]", summary: "Lists fields and values, a few at each call."},
	}}
}

func runHSet(c *call) error {
	added, err := putHashFields(c)
	c.out.Int(added)
	return err
}

func runHMSet(c *call) error {
	_, err := putHashFields(c)
	c.out.OK()
	return err
}

func putHashFields(c *call) (added int64, err error) {
	key, pairs := c.bytes(), c.rest()
	if len(pairs)%2 != 0 {
		return 0, wrongArity(c.spec)
	}
	size := dict.PackedSize(pairs)
	h, fx, err := engine.CreateFor[*hash.Hash](c.tx, key, hash.Type, size)
	if err != nil {
		return 0, err
	}
	h.Reserve(size)
	for i := 0; i < len(pairs); i += 2 {
		if h.Put(fx, pairs[i], pairs[i+1]) {
			added++
		}
	}
	return added, nil
}

func runHSetNX(c *call) error {
	key, field, value := c.bytes(), c.bytes(), c.bytes()
	h, fx, err := engine.Create[*hash.Hash](c.tx, key, hash.Type)
	if err != nil {
		return err
	}
	_, exists := h.Get(field)
	c.out.Bool(!exists && h.Put(fx, field, value))
	return nil
}

func replyHashField(c *call, h *hash.Hash, field []byte) {
	if value, found := h.Get(field); found {
		c.out.Bulk(value)
	} else {
		c.out.Null()
	}
}

func runHGet(c *call) error {
	h, err := engine.Read[*hash.Hash](c.tx, c.bytes())
	replyHashField(c, h, c.bytes())
	return err
}

func runHMGet(c *call) error {
	h, err := engine.Read[*hash.Hash](c.tx, c.bytes())
	c.out.Array(c.remaining())
	for _, field := range c.rest() {
		replyHashField(c, h, field)
	}
	return err
}

func runHGetAll(c *call) error { return replyWholeHash(c, true, true) }
func runHKeys(c *call) error   { return replyWholeHash(c, true, false) }
func runHVals(c *call) error   { return replyWholeHash(c, false, true) }

func replyWholeHash(c *call, fields, values bool) error {
	h, err := engine.Read[*hash.Hash](c.tx, c.bytes())
	if fields && values {
		c.out.Map(h.Len())
	} else {
		c.out.Array(h.Len())
	}
	if h == nil {
		return err
	}
	for field, value := range h.All() {
		if fields {
			c.out.Bulk(field)
		}
		if values {
			c.out.Bulk(value)
		}
	}
	return nil
}

func runHDel(c *call) error {
	h, fx, err := engine.Write[*hash.Hash](c.tx, c.bytes())
	var removed int64
	for h != nil && c.more() {
		if h.Delete(fx, c.bytes()) {
			removed++
		}
	}
	c.out.Int(removed)
	return err
}

func runHLen(c *call) error {
	h, err := engine.Read[*hash.Hash](c.tx, c.bytes())
	c.out.Int(int64(h.Len()))
	return err
}

func runHExists(c *call) error {
	h, err := engine.Read[*hash.Hash](c.tx, c.bytes())
	_, found := h.Get(c.bytes())
	c.out.Bool(found)
	return err
}

func runHStrlen(c *call) error {
	h, err := engine.Read[*hash.Hash](c.tx, c.bytes())
	value, _ := h.Get(c.bytes())
	c.out.Int(int64(len(value)))
	return err
}

// fieldNumberText returns the value of a field, or 0 if it is missing.
func fieldNumberText(h *hash.Hash, field []byte) []byte {
	if value, found := h.Get(field); found {
		return value
	}
	return []byte("0")
}

func runHIncrBy(c *call) error {
	key, field, amount := c.bytes(), c.bytes(), c.integer()
	if err := c.done(); err != nil {
		return err
	}
	h, fx, err := engine.Create[*hash.Hash](c.tx, key, hash.Type)
	if err != nil {
		return err
	}
	n, ok := decimal.ParseInt(fieldNumberText(h, field))
	if !ok {
		return errorf("hash value is not an integer")
	}
	n, ok = decimal.AddInt(n, amount)
	if !ok {
		return errIncrOverflow
	}
	var digits [decimal.MaxIntLength]byte
	h.Put(fx.Named("hincrby"), field, strconv.AppendInt(digits[:0], n, 10))
	c.out.Int(n)
	return nil
}

func runHIncrByFloat(c *call) error {
	key, field := c.bytes(), c.bytes()
	amount, ok := decimal.ParseFloat(c.bytes())
	if !ok {
		return errNotFloat
	}
	if amount.IsInf() {
		return errorf("value is NaN or Infinity")
	}
	h, fx, err := engine.Create[*hash.Hash](c.tx, key, hash.Type)
	if err != nil {
		return err
	}
	held, ok := decimal.ParseFloat(fieldNumberText(h, field))
	if !ok {
		return errorf("hash value is not a float")
	}
	sum, ok := decimal.AddFloat(held, amount)
	if !ok {
		return errIncrNotFinite
	}
	h.Put(fx.Named("hincrbyfloat"), field, sum)
	c.out.Bulk(sum)
	return nil
}

func readHashDict(c *call, key []byte) (*dict.Dict, error) {
	h, err := engine.Read[*hash.Hash](c.tx, key)
	if h == nil {
		return nil, err
	}
	return &h.Dict, nil
}

func runHRandField(c *call) error {
	key := c.bytes()
	if !c.more() {
		d, err := readHashDict(c, key)
		replyRandomEntry(c, d)
		return err
	}
	count, withValues := c.integerBetween(-math.MaxInt64, math.MaxInt64), c.accept("WITHVALUES")
	if err := c.done(); err != nil {
		return err
	}
	if withValues && max(count, -count) > math.MaxInt64/2 {
		return errorf("value is out of range")
	}
	d, err := readHashDict(c, key)
	if err != nil {
		return err
	}
	return replyDictSample(c, d, count, withValues)
}

func runHScan(c *call) error { return scanDict(c, true, readHashDict) }
