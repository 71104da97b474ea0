package keys

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// ExpiryFamily returns some rows of this package for the command table.
func ExpiryFamily() call.Family {
	const change, read = call.FlagWrite | call.FlagFast, call.FlagReadOnly | call.FlagFast
	const conditions = " [NX|XX|GT|LT]"
	return call.Family{Group: "generic", Specs: []call.Spec{
		{Name: "expire", Arity: -3, Flags: change, Keys: call.FirstKey(call.Writes), Run: call.InSeconds.Bind(runExpire),
			Syntax: "key seconds" + conditions, Summary: "Makes a key expire after some seconds."},
		{Name: "pexpire", Arity: -3, Flags: change, Keys: call.FirstKey(call.Writes),
			Run: call.InMilliseconds.Bind(runExpire), Syntax: "key milliseconds" + conditions,
			Summary: "Makes a key expire after some milliseconds."},
		{Name: "expireat", Arity: -3, Flags: change, Keys: call.FirstKey(call.Writes), Run: call.AtSecond.Bind(runExpire),
			Syntax: "key unix-seconds" + conditions, Summary: "Makes a key expire at a Unix second."},
		{Name: "pexpireat", Arity: -3, Flags: change, Keys: call.FirstKey(call.Writes),
			Run: call.AtMillisecond.Bind(runExpire), Syntax: "key unix-milliseconds" + conditions,
			Summary: "Makes a key expire at a Unix millisecond."},
		{Name: "persist", Arity: 2, Flags: change, Keys: call.FirstKey(call.Writes), Run: runPersist, Syntax: "key",
			Summary: "Removes a key's deadline."},
		{Name: "ttl", Arity: 2, Flags: read, Keys: call.FirstKey(call.Reads), Run: call.InSeconds.Bind(runTTL),
			Syntax: "key", Summary: "Returns the seconds that a key has left."},
		{Name: "pttl", Arity: 2, Flags: read, Keys: call.FirstKey(call.Reads), Run: call.InMilliseconds.Bind(runTTL),
			Syntax: "key", Summary: "Returns the milliseconds that a key has left."},
		{Name: "expiretime", Arity: 2, Flags: read, Keys: call.FirstKey(call.Reads), Run: call.AtSecond.Bind(runTTL),
			Syntax: "key", Summary: "Returns a key's deadline in Unix seconds."},
		{Name: "pexpiretime", Arity: 2, Flags: read, Keys: call.FirstKey(call.Reads), Run: call.AtMillisecond.Bind(runTTL),
			Syntax: "key", Summary: "Returns a key's deadline in Unix milliseconds."},
	}}
}

// expiryConditions say which deadlines may be replaced. Having none counts as the latest of all.
type expiryConditions struct{ ifNone, ifAny, ifLater, ifEarlier bool }

func (when *expiryConditions) parse(c *call.Call) error {
	for c.More() {
		switch c.Keyword() {
		case "NX":
			when.ifNone = true
		case "XX":
			when.ifAny = true
		case "GT":
			when.ifLater = true
		case "LT":
			when.ifEarlier = true
		default:
			return call.Errorf("Unsupported option %s", c.Previous())
		}
	}
	if when.ifNone && (when.ifAny || when.ifLater || when.ifEarlier) {
		return call.Errorf("NX and XX, GT or LT options at the same time are not compatible")
	}
	if when.ifLater && when.ifEarlier {
		return call.Errorf("GT and LT options at the same time are not compatible")
	}
	return nil
}

func (when *expiryConditions) allow(current, next int64) bool {
	if current == 0 {
		return !when.ifAny && !when.ifLater
	}
	return !when.ifNone && (!when.ifLater || next > current) && (!when.ifEarlier || next < current)
}

func runExpire(c *call.Call, form call.ExpiryForm) error {
	key, time := c.Bytes(), c.Bytes()
	var when expiryConditions
	if err := when.parse(c); err != nil {
		return err
	}
	n, ok := decimal.ParseInt(time)
	if !ok {
		return call.ErrNotInteger
	}
	deadline, err := form.Deadline(c, n)
	if err != nil {
		return err
	}
	held, fx, err := c.Tx.Write(key)
	allowed := held != nil && when.allow(fx.Entry().Deadline(), deadline)
	if allowed {
		call.ExpireKey(c, fx, deadline)
	}
	c.Out.Bool(allowed)
	return err
}

func runPersist(c *call.Call) error {
	held, fx, err := c.Tx.Write(c.Bytes())
	c.Out.Bool(held != nil && call.PersistKey(fx))
	return err
}

func runTTL(c *call.Call, form call.ExpiryForm) error {
	const missing, lasting = -2, -1
	entry, err := inspectKey(c, c.Bytes())
	switch {
	case entry == nil:
		c.Out.Int(missing)
	case entry.Deadline() == 0:
		c.Out.Int(lasting)
	default:
		left, unit := entry.Deadline()-form.Origin(c), form.Unit()
		c.Out.Int(left/unit + left%unit*2/unit) // rounded to the nearest
	}
	return err
}
