// Package strings has Redis's commands on strings, bitmaps and HyperLogLogs.
package strings

import (
	"math"
	"strconv"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

const errOffsetNegative call.Error = "ERR offset is out of range"

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const read, grow = call.FlagReadOnly, call.FlagWrite | call.FlagDenyOOM
	const expiries = "EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds"
	pairs := call.Keyed(call.KeysFrom(1, -1, 2, call.Writes))
	return call.Family{Group: "string", Types: []*engine.Type{str.Type}, Specs: []call.Spec{
		{Name: "get", Arity: 2, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Reads), Run: runGet, Syntax: "key",
			Summary: "Returns a string."},
		{Name: "set", Arity: -3, Flags: grow, Keys: call.FirstKey(call.Writes), Run: runSet,
			Syntax:  "key value [NX|XX|" + comparisonSyntax + "] [GET] [" + expiries + "|KEEPTTL]",
			Summary: "Stores a string in place of any value."},
		{Name: "setnx", Arity: 3, Flags: grow | call.FlagFast, Keys: call.FirstKey(call.Writes), Run: runMSetNX,
			Syntax: "key value", Summary: "Stores a string if the key is missing."},
		{Name: "setex", Arity: 4, Flags: grow, Keys: call.FirstKey(call.Writes), Run: call.InSeconds.Bind(runSetEx),
			Syntax: "key seconds value", Summary: "Stores a string that expires after some seconds."},
		{Name: "psetex", Arity: 4, Flags: grow, Keys: call.FirstKey(call.Writes), Run: call.InMilliseconds.Bind(runSetEx),
			Syntax: "key milliseconds value", Summary: "Stores a string that expires after some milliseconds."},
		{Name: "getset", Arity: 3, Flags: grow | call.FlagFast, Keys: call.FirstKey(call.Updates), Run: runGetSet,
			Syntax: "key value", Summary: "Stores a string and returns the one that it replaces."},
		{Name: "getdel", Arity: 2, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Updates),
			Run: runGetDel, Syntax: "key", Summary: "Returns a string and removes its key."},
		{Name: "getex", Arity: -2, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Updates), Run: runGetEx,
			Syntax: "key [" + expiries + "|PERSIST]", Summary: "Returns a string and changes its deadline."},
		{Name: "mget", Arity: -2, Flags: read | call.FlagFast, Keys: call.Keyed(call.KeysFrom(1, -1, 1, call.Reads)),
			Run: runMGet, Syntax: "key [key ...]", Summary: "Returns several strings, with null for any other key."},
		{Name: "mset", Arity: -3, Flags: grow, Keys: pairs, Run: runMSet, Syntax: "key value [key value ...]",
			Summary: "Stores several strings at once."},
		{Name: "msetnx", Arity: -3, Flags: grow, Keys: pairs, Run: runMSetNX, Syntax: "key value [key value ...]",
			Summary: "Stores several strings if all of their keys are missing."},
		{Name: "msetex", Arity: -4, Flags: grow, Run: runMSetEx,
			Keys:    call.Keyed(call.KeyRange{First: 1, Step: 2, Counted: true, Access: call.Writes}),
			Syntax:  "numkeys key value [key value ...] [NX|XX] [" + expiries + "|KEEPTTL]",
			Summary: "Stores several strings with one deadline, always or only if none or all of them exist."},
		{Name: "delex", Arity: -2, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Writes), Run: runDelEx,
			Syntax: "key [" + comparisonSyntax + "]", Summary: "Removes a key if its string passes a comparison."},
		{Name: "digest", Arity: 2, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Reads), Run: runDigest,
			Syntax: "key", Summary: "Returns the XXH3 hash of a string, for IFDEQ and IFDNE."},
		{Name: "strlen", Arity: 2, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Inspects), Run: runStrlen,
			Syntax: "key", Summary: "Counts the bytes of a string."},
		{Name: "append", Arity: 3, Flags: grow | call.FlagFast, Keys: call.FirstKey(call.Writes), Run: runAppend,
			Syntax: "key value", Summary: "Adds bytes to the end of a string."},
		{Name: "getrange", Arity: 4, Flags: read, Keys: call.FirstKey(call.Reads), Run: runGetRange,
			Syntax: "key start end", Summary: "Returns part of a string."},
		{Name: "substr", Arity: 4, Flags: read, Keys: call.FirstKey(call.Reads), Run: runGetRange, Syntax: "key start end",
			Summary: "Is the old name of GETRANGE."},
		{Name: "setrange", Arity: 4, Flags: grow, Keys: call.FirstKey(call.Writes), Run: runSetRange,
			Syntax: "key offset value", Summary: "Overwrites part of a string, padding it with zeros."},
		{Name: "incr", Arity: 2, Flags: grow | call.FlagFast, Keys: call.FirstKey(call.Updates), Run: runIncr,
			Syntax: "key", Summary: "Adds one to an integer."},
		{Name: "decr", Arity: 2, Flags: grow | call.FlagFast, Keys: call.FirstKey(call.Updates), Run: runDecr,
			Syntax: "key", Summary: "Subtracts one from an integer."},
		{Name: "incrby", Arity: 3, Flags: grow | call.FlagFast, Keys: call.FirstKey(call.Updates), Run: runIncrBy,
			Syntax: "key increment", Summary: "Adds to an integer."},
		{Name: "decrby", Arity: 3, Flags: grow | call.FlagFast, Keys: call.FirstKey(call.Updates), Run: runDecrBy,
			Syntax: "key decrement", Summary: "Subtracts from an integer."},
		{Name: "incrbyfloat", Arity: 3, Flags: grow | call.FlagFast, Keys: call.FirstKey(call.Updates),
			Run: runIncrByFloat, Syntax: "key increment", Summary: "Adds to a decimal number."},
		{Name: "lcs", Arity: -3, Flags: read, Keys: call.Keyed(call.KeysFrom(1, 2, 1, call.Reads)), Run: runLCS,
			Syntax:  "key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
			Summary: "Finds the longest subsequence that two strings share."},
	}}
}

// replyString writes s, or null if it is nil.
func replyString(c *call.Call, s *str.String) {
	if s == nil {
		c.Out.Null()
	} else if text, ok := s.Short(); ok {
		c.Out.Bulk(text)
	} else {
		replySubstring(c, s, 0, s.Len())
	}
}

// replySubstring copies a long string's pages straight into the reply.
func replySubstring(c *call.Call, s *str.String, from, to int64) {
	c.Out.BulkFrom(int(to-from), func(b []byte) []byte { return s.AppendRange(b, from, to) })
}

func runGet(c *call.Call) error {
	s, err := engine.Read[*str.String](c.Tx, c.Bytes())
	replyString(c, s)
	return err
}

func runGetDel(c *call.Call) error {
	if err := runGet(c); err != nil {
		return err
	}
	_, fx, err := c.Tx.Write(c.Args[1])
	if err == nil {
		fx.Delete()
	}
	return err
}

func runMGet(c *call.Call) error {
	c.Out.Array(c.Remaining())
	for _, key := range c.Rest() {
		v, err := c.Tx.ReadLive(key)
		if err != nil {
			return err
		}
		s, _ := v.(*str.String)
		replyString(c, s)
	}
	return nil
}

func runStrlen(c *call.Call) error {
	s, err := engine.Read[*str.String](c.Tx, c.Bytes())
	c.Out.Int(s.Len())
	return err
}

func runAppend(c *call.Call) error {
	key, suffix := c.Bytes(), c.Bytes()
	s, fx, err := engine.Write[*str.String](c.Tx, key)
	switch {
	case err != nil:
		return err
	case s == nil:
		storeString(nil, fx.Named("append"), suffix)
		c.Out.Int(int64(len(suffix)))
	case s.Len()+int64(len(suffix)) > c.MaxStringLength():
		return call.ErrStringTooLong
	default:
		s.Append(fx, suffix)
		c.Out.Int(s.Len())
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

func runGetRange(c *call.Call) error {
	key, start, end := c.Bytes(), c.Integer(), c.Integer()
	if err := c.Done(); err != nil {
		return err
	}
	s, err := engine.Read[*str.String](c.Tx, key)
	if s == nil || end < start && start < 0 {
		c.Out.Bulk(nil)
		return err
	}
	from, to := clampSpan(start, end, s.Len())
	replySubstring(c, s, from, to)
	return nil
}

func runSetRange(c *call.Call) error {
	key, offset, patch := c.Bytes(), c.Integer(), c.Bytes()
	if offset < 0 {
		c.Fail(errOffsetNegative)
	}
	if err := c.Done(); err != nil {
		return err
	}
	s, fx, err := engine.Create[*str.String](c.Tx, key, str.Type)
	if err != nil {
		return err
	}
	if len(patch) > 0 {
		if offset > c.MaxStringLength()-int64(len(patch)) {
			return call.ErrStringTooLong
		}
		s.SetRange(fx, offset, patch)
	}
	c.Out.Int(s.Len())
	return nil
}

func runIncr(c *call.Call) error   { return addToString(c, c.Bytes(), 1) }
func runDecr(c *call.Call) error   { return addToString(c, c.Bytes(), -1) }
func runIncrBy(c *call.Call) error { return addToString(c, c.Bytes(), c.Integer()) }

func runDecrBy(c *call.Call) error {
	key, amount := c.Bytes(), c.Integer()
	if amount == math.MinInt64 {
		return call.Errorf("decrement would overflow")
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

func addToString(c *call.Call, key []byte, amount int64) error {
	if err := c.Done(); err != nil {
		return err
	}
	s, fx, err := engine.Write[*str.String](c.Tx, key)
	if err != nil {
		return err
	}
	n, ok := decimal.ParseInt(numberText(s))
	if !ok {
		return call.ErrNotInteger
	}
	n, ok = decimal.AddInt(n, amount)
	if !ok {
		return call.ErrIncrOverflow
	}
	var digits [decimal.MaxIntLength]byte
	storeString(s, fx.Named("incrby"), strconv.AppendInt(digits[:0], n, 10))
	c.Out.Int(n)
	return nil
}

func runIncrByFloat(c *call.Call) error {
	s, fx, err := engine.Write[*str.String](c.Tx, c.Bytes())
	if err != nil {
		return err
	}
	held, heldOK := decimal.ParseFloat(numberText(s))
	amount, amountOK := decimal.ParseFloat(c.Bytes())
	if !heldOK || !amountOK {
		return call.ErrNotFloat
	}
	sum, ok := decimal.AddFloat(held, amount)
	if !ok {
		return call.ErrIncrNotFinite
	}
	storeString(s, fx.Named("incrbyfloat"), sum)
	c.Out.Bulk(sum)
	return nil
}
