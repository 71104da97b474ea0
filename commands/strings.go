package commands

import (
	"math"
	"strconv"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

const (
	errStringTooLong  replyError = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"
	errIncrOverflow   replyError = "ERR increment or decrement would overflow"
	errIncrNotFinite  replyError = "ERR increment would produce NaN or Infinity"
	errOffsetNegative replyError = "ERR offset is out of range"
)

func stringFamily() family {
	const read, grow = flagReadOnly, flagWrite | flagDenyOOM
	const expiries = "EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds"
	pairs := keyed(keysFrom(1, -1, 2, writes))
	return family{group: "string", types: []*engine.Type{str.Type}, specs: []spec{
		{name: "get", arity: 2, flags: read | flagFast, keys: firstKey(reads), run: runGet,
			syntax: "key", summary: "Returns a string."},
		{name: "set", arity: -3, flags: grow, keys: firstKey(writes), run: runSet,
			syntax: "key value [NX|XX] [GET] [" + expiries + "|KEEPTTL]", summary: "Stores a string in place of any value."},
		{name: "setnx", arity: 3, flags: grow | flagFast, keys: firstKey(writes), run: runMSetNX,
			syntax: "key value", summary: "Stores a string if the key is missing."},
		{name: "setex", arity: 4, flags: grow, keys: firstKey(writes), run: inSeconds.runSetEx,
			syntax: "key seconds value", summary: "Stores a string that expires after some seconds."},
		{name: "psetex", arity: 4, flags: grow, keys: firstKey(writes), run: inMilliseconds.runSetEx,
			syntax: "key milliseconds value", summary: "Stores a string that expires after some milliseconds."},
		{name: "getset", arity: 3, flags: grow | flagFast, keys: firstKey(updates), run: runGetSet,
			syntax: "key value", summary: "Stores a string and returns the one that it replaces."},
		{name: "getdel", arity: 2, flags: flagWrite | flagFast, keys: firstKey(updates), run: runGetDel,
			syntax: "key", summary: "Returns a string and removes its key."},
		{name: "getex", arity: -2, flags: flagWrite | flagFast, keys: firstKey(updates), run: runGetEx,
			syntax: "key [" + expiries + "|PERSIST]", summary: "Returns a string and changes its deadline."},
		{name: "mget", arity: -2, flags: read | flagFast, keys: keyed(keysFrom(1, -1, 1, reads)), run: runMGet,
			syntax: "key [key ...]", summary: "Returns several strings, with null for any other key."},
		{name: "mset", arity: -3, flags: grow, keys: pairs, run: runMSet,
			syntax: "key value [key value ...]", summary: "Stores several strings at once."},
		{name: "msetnx", arity: -3, flags: grow, keys: pairs, run: runMSetNX,
			syntax: "key value [key value ...]", summary: "Stores several strings if all of their keys are missing."},
		{name: "strlen", arity: 2, flags: read | flagFast, keys: firstKey(inspects), run: runStrlen,
			syntax: "key", summary: "Counts the bytes of a string."},
		{name: "append", arity: 3, flags: grow | flagFast, keys: firstKey(writes), run: runAppend,
			syntax: "key value", summary: "Adds bytes to the end of a string."},
		{name: "getrange", arity: 4, flags: read, keys: firstKey(reads), run: runGetRange,
			syntax: "key start end", summary: "Returns part of a string."},
		{name: "substr", arity: 4, flags: read, keys: firstKey(reads), run: runGetRange,
			syntax: "key start end", summary: "Is the old name of GETRANGE."},
		{name: "setrange", arity: 4, flags: grow, keys: firstKey(writes), run: runSetRange,
			syntax: "key offset value", summary: "Overwrites part of a string, padding it with zeros."},
		{name: "incr", arity: 2, flags: grow | flagFast, keys: firstKey(updates), run: runIncr,
			syntax: "key", summary: "Adds one to an integer."},
		{name: "decr", arity: 2, flags: grow | flagFast, keys: firstKey(updates), run: runDecr,
			syntax: "key", summary: "Subtracts one from an integer."},
		{name: "incrby", arity: 3, flags: grow | flagFast, keys: firstKey(updates), run: runIncrBy,
			syntax: "key increment", summary: "Adds to an integer."},
		{name: "decrby", arity: 3, flags: grow | flagFast, keys: firstKey(updates), run: runDecrBy,
			syntax: "key decrement", summary: "Subtracts from an integer."},
		{name: "incrbyfloat", arity: 3, flags: grow | flagFast, keys: firstKey(updates), run: runIncrByFloat,
			syntax: "key increment", summary: "Adds to a decimal number."},
		{name: "lcs", arity: -3, flags: read, keys: keyed(keysFrom(1, 2, 1, reads)), run: runLCS,
			syntax:  "key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
			summary: "Finds the longest subsequence that two strings share."},
	}}
}

// maxStringLength bounds what a command may grow a string to.
func (c *call) maxStringLength() int64 {
	return min(int64(c.inst.Settings().ProtoMaxBulkLen), str.MaxLength)
}

// replyString writes s, or null if it is nil.
func (c *call) replyString(s *str.String) {
	if s == nil {
		c.out.Null()
	} else if text, ok := s.Short(); ok {
		c.out.Bulk(text)
	} else {
		c.replySubstring(s, 0, s.Len())
	}
}

// replySubstring copies a long string's pages straight into the reply.
func (c *call) replySubstring(s *str.String, from, to int64) {
	c.out.BulkFrom(int(to-from), func(b []byte) []byte { return s.AppendRange(b, from, to) })
}

func runGet(c *call) error {
	s, err := engine.Read[*str.String](c.tx, c.bytes())
	c.replyString(s)
	return err
}

func runGetDel(c *call) error {
	if err := runGet(c); err != nil {
		return err
	}
	_, fx, err := c.tx.Write(c.args[1])
	if err == nil {
		fx.Delete()
	}
	return err
}

func runMGet(c *call) error {
	c.out.Array(c.remaining())
	for _, key := range c.rest() {
		v, err := c.tx.ReadLive(key)
		if err != nil {
			return err
		}
		s, _ := v.(*str.String)
		c.replyString(s)
	}
	return nil
}

func runStrlen(c *call) error {
	s, err := engine.Read[*str.String](c.tx, c.bytes())
	c.out.Int(s.Len())
	return err
}

func runAppend(c *call) error {
	key, suffix := c.bytes(), c.bytes()
	s, fx, err := engine.Write[*str.String](c.tx, key)
	switch {
	case err != nil:
		return err
	case s == nil:
		storeString(nil, fx.Named("append"), suffix)
		c.out.Int(int64(len(suffix)))
	case s.Len()+int64(len(suffix)) > c.maxStringLength():
		return errStringTooLong
	default:
		s.Append(fx, suffix)
		c.out.Int(s.Len())
	}
	return nil
}

// clampSpan turns two inclusive offsets, which count from the end if negative, into from..to within length. As in
// Redis, an end before the start of the string means its first position.
func clampSpan(start, end, length int64) (from, to int64) {
	if start < 0 {
		start = max(start+length, 0)
	}
	if end < 0 {
		end = max(end+length, 0)
	}
	end = min(end, length-1)
	if start > end {
		return 0, 0
	}
	return start, end + 1
}

func runGetRange(c *call) error {
	key, start, end := c.bytes(), c.integer(), c.integer()
	if err := c.done(); err != nil {
		return err
	}
	s, err := engine.Read[*str.String](c.tx, key)
	if s == nil || end < start && start < 0 {
		c.out.Bulk(nil)
		return err
	}
	from, to := clampSpan(start, end, s.Len())
	c.replySubstring(s, from, to)
	return nil
}

func runSetRange(c *call) error {
	key, offset, patch := c.bytes(), c.integer(), c.bytes()
	if offset < 0 {
		c.fail(errOffsetNegative)
	}
	if err := c.done(); err != nil {
		return err
	}
	s, fx, err := engine.Create[*str.String](c.tx, key, str.Type)
	if err != nil {
		return err
	}
	if len(patch) > 0 {
		if offset > c.maxStringLength()-int64(len(patch)) {
			return errStringTooLong
		}
		s.SetRange(fx, offset, patch)
	}
	c.out.Int(s.Len())
	return nil
}

func runIncr(c *call) error   { return addToString(c, c.bytes(), 1) }
func runDecr(c *call) error   { return addToString(c, c.bytes(), -1) }
func runIncrBy(c *call) error { return addToString(c, c.bytes(), c.integer()) }

func runDecrBy(c *call) error {
	key, amount := c.bytes(), c.integer()
	if amount == math.MinInt64 {
		return errorf("decrement would overflow")
	}
	return addToString(c, key, -amount)
}

// numberText returns the text to parse as s's number: 0 if it is missing, and none if it is too long to be one.
func numberText(s *str.String) []byte {
	if s == nil {
		return []byte("0")
	}
	text, _ := s.Short()
	return text
}

func addToString(c *call, key []byte, amount int64) error {
	if err := c.done(); err != nil {
		return err
	}
	s, fx, err := engine.Write[*str.String](c.tx, key)
	if err != nil {
		return err
	}
	n, ok := decimal.ParseInt(numberText(s))
	if !ok {
		return errNotInteger
	}
	n, ok = decimal.AddInt(n, amount)
	if !ok {
		return errIncrOverflow
	}
	var digits [decimal.MaxIntLength]byte
	storeString(s, fx.Named("incrby"), strconv.AppendInt(digits[:0], n, 10))
	c.out.Int(n)
	return nil
}

func runIncrByFloat(c *call) error {
	s, fx, err := engine.Write[*str.String](c.tx, c.bytes())
	if err != nil {
		return err
	}
	held, heldOK := decimal.ParseFloat(numberText(s))
	amount, amountOK := decimal.ParseFloat(c.bytes())
	if !heldOK || !amountOK {
		return errNotFloat
	}
	sum, ok := decimal.AddFloat(held, amount)
	if !ok {
		return errIncrNotFinite
	}
	storeString(s, fx.Named("incrbyfloat"), sum)
	c.out.Bulk(sum)
	return nil
}
