package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

func expiryFamily() family {
	const change, read = flagWrite | flagFast, flagReadOnly | flagFast
	const conditions = " [NX|XX|GT|LT]"
	return family{group: "generic", specs: []spec{
		{name: "expire", arity: -3, flags: change, keys: firstKey(writes), run: inSeconds.runExpire,
			syntax: "key seconds" + conditions, summary: "Makes a key expire after some seconds."},
		{name: "pexpire", arity: -3, flags: change, keys: firstKey(writes), run: inMilliseconds.runExpire,
			syntax: "key milliseconds" + conditions, summary: "Makes a key expire after some milliseconds."},
		{name: "expireat", arity: -3, flags: change, keys: firstKey(writes), run: atSecond.runExpire,
			syntax: "key unix-seconds" + conditions, summary: "Makes a key expire at a Unix second."},
		{name: "pexpireat", arity: -3, flags: change, keys: firstKey(writes), run: atMillisecond.runExpire,
			syntax: "key unix-milliseconds" + conditions, summary: "Makes a key expire at a Unix millisecond."},
		{name: "persist", arity: 2, flags: change, keys: firstKey(writes), run: runPersist,
			syntax: "key", summary: "Removes a key's deadline."},
		{name: "ttl", arity: 2, flags: read, keys: firstKey(reads), run: inSeconds.runTTL,
			syntax: "key", summary: "Returns the seconds that a key has left."},
		{name: "pttl", arity: 2, flags: read, keys: firstKey(reads), run: inMilliseconds.runTTL,
			syntax: "key", summary: "Returns the milliseconds that a key has left."},
		{name: "expiretime", arity: 2, flags: read, keys: firstKey(reads), run: atSecond.runTTL,
			syntax: "key", summary: "Returns a key's deadline in Unix seconds."},
		{name: "pexpiretime", arity: 2, flags: read, keys: firstKey(reads), run: atMillisecond.runTTL,
			syntax: "key", summary: "Returns a key's deadline in Unix milliseconds."},
	}}
}

// An expiryForm is how a command states a key's deadline.
type expiryForm uint8

const (
	keepDeadline expiryForm = iota + 1
	dropDeadline
	inSeconds
	inMilliseconds
	atSecond
	atMillisecond
)

func (form expiryForm) takesTime() bool { return form >= inSeconds }

// unit is in milliseconds.
func (form expiryForm) unit() int64 {
	if form == inSeconds || form == atSecond {
		return 1000
	}
	return 1
}

// origin is the Unix millisecond from which the form counts.
func (form expiryForm) origin(c *call) int64 {
	if form == inSeconds || form == inMilliseconds {
		return c.tx.Now()
	}
	return 0
}

func invalidExpireTime(c *call) error {
	return errorf("invalid expire time in '%s' command", c.spec.name)
}

// deadline turns a time in this form into a Unix millisecond.
func (form expiryForm) deadline(c *call, n int64) (int64, error) {
	unit, origin := form.unit(), form.origin(c)
	if n > (math.MaxInt64-origin)/unit || n < math.MinInt64/unit {
		return 0, invalidExpireTime(c)
	}
	return origin + n*unit, nil
}

// expiryConditions say which deadlines may be replaced. Having none counts as the latest of all.
type expiryConditions struct{ ifNone, ifAny, ifLater, ifEarlier bool }

func (when *expiryConditions) parse(c *call) error {
	for c.more() {
		switch c.keyword() {
		case "NX":
			when.ifNone = true
		case "XX":
			when.ifAny = true
		case "GT":
			when.ifLater = true
		case "LT":
			when.ifEarlier = true
		default:
			return errorf("Unsupported option %s", c.previous())
		}
	}
	if when.ifNone && (when.ifAny || when.ifLater || when.ifEarlier) {
		return errorf("NX and XX, GT or LT options at the same time are not compatible")
	}
	if when.ifLater && when.ifEarlier {
		return errorf("GT and LT options at the same time are not compatible")
	}
	return nil
}

func (when *expiryConditions) allow(current, next int64) bool {
	if current == 0 {
		return !when.ifAny && !when.ifLater
	}
	return !when.ifNone && (!when.ifLater || next > current) && (!when.ifEarlier || next < current)
}

func (form expiryForm) runExpire(c *call) error {
	key, time := c.bytes(), c.bytes()
	var when expiryConditions
	if err := when.parse(c); err != nil {
		return err
	}
	n, ok := decimal.ParseInt(time)
	if !ok {
		return errNotInteger
	}
	deadline, err := form.deadline(c, n)
	if err != nil {
		return err
	}
	held, fx, err := c.tx.Write(key)
	allowed := held != nil && when.allow(fx.Entry().Deadline(), deadline)
	if allowed {
		expireKey(c, fx, deadline)
	}
	c.out.Bool(allowed)
	return err
}

// expireKey gives an existing key a deadline, or removes it if that has come.
func expireKey(c *call, fx *engine.Effects, deadline int64) {
	if deadline <= c.tx.Now() {
		fx.Delete()
		return
	}
	fx.SetDeadline(deadline)
	fx.Notify(classKeyspace, "expire")
}

// persistKey removes the deadline of an existing key, and reports whether it had one.
func persistKey(fx *engine.Effects) bool {
	if fx.Entry().Deadline() == 0 {
		return false
	}
	fx.SetDeadline(0)
	fx.Notify(classKeyspace, "persist")
	return true
}

func runPersist(c *call) error {
	held, fx, err := c.tx.Write(c.bytes())
	c.out.Bool(held != nil && persistKey(fx))
	return err
}

func (form expiryForm) runTTL(c *call) error {
	const missing, lasting = -2, -1
	entry, err := inspectKey(c, c.bytes())
	switch {
	case entry == nil:
		c.out.Int(missing)
	case entry.Deadline() == 0:
		c.out.Int(lasting)
	default:
		left, unit := entry.Deadline()-form.origin(c), form.unit()
		c.out.Int(left/unit + left%unit*2/unit) // rounded to the nearest
	}
	return err
}
