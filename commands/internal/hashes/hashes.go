// Package hashes has Redis's commands on hashes.
package hashes

import (
	"math"
	"strconv"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/engine/store/dict"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const read, grow = call.FlagReadOnly, call.FlagWrite | call.FlagDenyOOM | call.FlagFast
	return call.Family{Group: "hash", Types: []*engine.Type{hash.Type}, Specs: append([]call.Spec{
		{Name: "hset", Arity: -4, Flags: grow, Keys: call.FirstKey(call.Writes), Run: runHSet,
			Syntax: "key field value [field value ...]", Summary: "Sets fields and counts the new ones.",
			Prefetch: call.ElementAt(2)},
		{Name: "hmset", Arity: -4, Flags: grow, Keys: call.FirstKey(call.Writes), Run: runHMSet,
			Syntax: "key field value [field value ...]", Summary: "Sets fields.",
			Prefetch: call.ElementAt(2)},
		{Name: "hsetnx", Arity: 4, Flags: grow, Keys: call.FirstKey(call.Writes), Run: runHSetNX,
			Syntax: "key field value", Summary: "Sets a field if it is missing.",
			Prefetch: call.ElementAt(2)},
		{Name: "hget", Arity: 3, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Reads), Run: runHGet,
			Syntax: "key field", Summary: "Returns the value of a field.",
			Prefetch: call.ElementAt(2)},
		{Name: "hmget", Arity: -3, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Reads), Run: runHMGet,
			Syntax: "key field [field ...]", Summary: "Returns the values of several fields.",
			Prefetch: call.ElementAt(2)},
		{Name: "hgetall", Arity: 2, Flags: read, Keys: call.FirstKey(call.Reads), Run: runHGetAll, Syntax: "key",
			Summary: "Returns every field with its value."},
		{Name: "hkeys", Arity: 2, Flags: read, Keys: call.FirstKey(call.Reads), Run: runHKeys, Syntax: "key",
			Summary: "Returns every field."},
		{Name: "hvals", Arity: 2, Flags: read, Keys: call.FirstKey(call.Reads), Run: runHVals, Syntax: "key",
			Summary: "Returns every value."},
		{Name: "hdel", Arity: -3, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Writes), Run: runHDel,
			Syntax: "key field [field ...]", Summary: "Removes fields.",
			Prefetch: call.ElementAt(2)},
		{Name: "hlen", Arity: 2, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Inspects), Run: runHLen,
			Syntax: "key", Summary: "Counts the fields."},
		{Name: "hexists", Arity: 3, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Inspects), Run: runHExists,
			Syntax: "key field", Summary: "Tells whether a field exists.",
			Prefetch: call.ElementAt(2)},
		{Name: "hstrlen", Arity: 3, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Inspects), Run: runHStrlen,
			Syntax: "key field", Summary: "Counts the bytes of a field's value.",
			Prefetch: call.ElementAt(2)},
		{Name: "hincrby", Arity: 4, Flags: grow, Keys: call.FirstKey(call.Updates), Run: runHIncrBy,
			Syntax: "key field increment", Summary: "Adds to the integer in a field.",
			Prefetch: call.ElementAt(2)},
		{Name: "hincrbyfloat", Arity: 4, Flags: grow, Keys: call.FirstKey(call.Updates), Run: runHIncrByFloat,
			Syntax: "key field increment", Summary: "Adds to the decimal number in a field.",
			Prefetch: call.ElementAt(2)},
		{Name: "hrandfield", Arity: -2, Flags: read, Keys: call.FirstKey(call.Reads), Run: runHRandField,
			Syntax: "key [count [WITHVALUES]]", Summary: "Returns fields at random."},
		{Name: "hscan", Arity: -3, Flags: read, Keys: call.FirstKey(call.Reads), Run: runHScan,
			Syntax:  "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
			Summary: "Lists fields and values, a few at each call."},
	}, deadlineSpecs()...)}
}

func runHSet(c *call.Call) error {
	added, err := putHashFields(c)
	c.Out.Int(added)
	return err
}

func runHMSet(c *call.Call) error {
	_, err := putHashFields(c)
	c.Out.OK()
	return err
}

func putHashFields(c *call.Call) (added int64, err error) {
	key, pairs := c.Bytes(), c.Rest()
	if len(pairs)%2 != 0 {
		return 0, call.WrongArity(c.Spec)
	}
	size := dict.PackedSize(pairs)
	h, fx, err := engine.CreateFor[*hash.Hash](c.Tx, key, hash.Type, size)
	if err != nil {
		return 0, err
	}
	h.Reclaim(fx, pairs, 2)
	h.Reserve(size)
	for i := 0; i < len(pairs); i += 2 {
		if h.Put(fx, pairs[i], pairs[i+1]) {
			added++
		}
	}
	return added, nil
}

// writeField opens or creates a hash in order to change one field.
func writeField(c *call.Call, key, field []byte) (*hash.Hash, *engine.Effects, error) {
	h, fx, err := engine.Create[*hash.Hash](c.Tx, key, hash.Type)
	h.Reclaim(fx, [][]byte{field}, 1)
	return h, fx, err
}

// readHash returns the fields that are live. A missing key has none.
func readHash(c *call.Call, key []byte) (hash.View, error) {
	h, err := engine.Read[*hash.Hash](c.Tx, key)
	return h.Live(c.Tx), err
}

func runHSetNX(c *call.Call) error {
	key, field, value := c.Bytes(), c.Bytes(), c.Bytes()
	h, fx, err := writeField(c, key, field)
	if err != nil {
		return err
	}
	_, exists := h.Get(field)
	c.Out.Bool(!exists && h.Put(fx, field, value))
	return nil
}

func replyHashField(c *call.Call, h hash.View, field []byte) {
	if value, found := h.Get(field); found {
		c.Out.Bulk(value)
	} else {
		c.Out.Null()
	}
}

func runHGet(c *call.Call) error {
	h, err := readHash(c, c.Bytes())
	replyHashField(c, h, c.Bytes())
	return err
}

func runHMGet(c *call.Call) error {
	h, err := readHash(c, c.Bytes())
	c.Out.Array(c.Remaining())
	for _, field := range c.Rest() {
		replyHashField(c, h, field)
	}
	return err
}

func runHGetAll(c *call.Call) error { return replyWholeHash(c, true, true) }
func runHKeys(c *call.Call) error   { return replyWholeHash(c, true, false) }
func runHVals(c *call.Call) error   { return replyWholeHash(c, false, true) }

func replyWholeHash(c *call.Call, fields, values bool) error {
	h, err := readHash(c, c.Bytes())
	if fields && values {
		c.Out.Map(h.Len())
	} else {
		c.Out.Array(h.Len())
	}
	for field, value := range h.All {
		if fields {
			c.Out.Bulk(field)
		}
		if values {
			c.Out.Bulk(value)
		}
	}
	return err
}

func runHDel(c *call.Call) error {
	h, fx, err := engine.Write[*hash.Hash](c.Tx, c.Bytes())
	h.Reclaim(fx, c.Args[c.Next:], 1)
	var removed int64
	for h != nil && c.More() {
		if h.Delete(fx, c.Bytes()) {
			removed++
		}
	}
	c.Out.Int(removed)
	return err
}

func runHLen(c *call.Call) error {
	h, err := readHash(c, c.Bytes())
	c.Out.Int(int64(h.Len()))
	return err
}

func runHExists(c *call.Call) error {
	h, err := readHash(c, c.Bytes())
	_, found := h.Get(c.Bytes())
	c.Out.Bool(found)
	return err
}

func runHStrlen(c *call.Call) error {
	h, err := readHash(c, c.Bytes())
	value, _ := h.Get(c.Bytes())
	c.Out.Int(int64(len(value)))
	return err
}

// fieldNumberText returns the value of a field, or 0 if it is missing.
func fieldNumberText(h *hash.Hash, field []byte) []byte {
	if value, found := h.Get(field); found {
		return value
	}
	return []byte("0")
}

func runHIncrBy(c *call.Call) error {
	key, field, amount := c.Bytes(), c.Bytes(), c.Integer()
	if err := c.Done(); err != nil {
		return err
	}
	h, fx, err := writeField(c, key, field)
	if err != nil {
		return err
	}
	n, ok := decimal.ParseInt(fieldNumberText(h, field))
	if !ok {
		return call.Errorf("hash value is not an integer")
	}
	n, ok = decimal.AddInt(n, amount)
	if !ok {
		return call.ErrIncrOverflow
	}
	var digits [decimal.MaxIntLength]byte
	h.Update(fx.Named("hincrby"), field, strconv.AppendInt(digits[:0], n, 10))
	c.Out.Int(n)
	return nil
}

func runHIncrByFloat(c *call.Call) error {
	key, field := c.Bytes(), c.Bytes()
	amount, ok := decimal.ParseFloat(c.Bytes())
	if !ok {
		return call.ErrNotFloat
	}
	if amount.IsInf() {
		return call.Errorf("value is NaN or Infinity")
	}
	h, fx, err := writeField(c, key, field)
	if err != nil {
		return err
	}
	held, ok := decimal.ParseFloat(fieldNumberText(h, field))
	if !ok {
		return call.Errorf("hash value is not a float")
	}
	sum, ok := decimal.AddFloat(held, amount)
	if !ok {
		return call.ErrIncrNotFinite
	}
	h.Update(fx.Named("hincrbyfloat"), field, sum)
	c.Out.Bulk(sum)
	return nil
}

func runHRandField(c *call.Call) error {
	key := c.Bytes()
	if !c.More() {
		h, err := readHash(c, key)
		query.ReplyRandomEntry(c, h.ForSampling())
		return err
	}
	count, withValues := c.IntegerBetween(-math.MaxInt64, math.MaxInt64), c.Accept("WITHVALUES")
	if err := c.Done(); err != nil {
		return err
	}
	if withValues && max(count, -count) > math.MaxInt64/2 {
		return call.Errorf("value is out of range")
	}
	h, err := readHash(c, key)
	if err != nil {
		return err
	}
	return query.ReplyDictSample(c, h.ForSampling(), count, withValues)
}

func runHScan(c *call.Call) error { return query.ScanDict(c, true, readHash) }
