package hashes

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/engine/store/dict"
)

// deadlineSpecs returns the rows of the commands that take a list of FIELDS.
func deadlineSpecs() []call.Spec {
	const change, read = call.FlagWrite | call.FlagFast, call.FlagReadOnly | call.FlagFast
	const fields, conditions = " FIELDS numfields field [field ...]", " [NX|XX|GT|LT]"
	const times = "EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds"
	writes, reads, updates := call.FirstKey(call.Writes), call.FirstKey(call.Reads), call.FirstKey(call.Updates)
	return []call.Spec{
		{Name: "hexpire", Arity: -6, Flags: change, Keys: writes, Run: call.InSeconds.Bind(runHExpire),
			Syntax: "key seconds" + conditions + fields, Summary: "Makes fields expire after some seconds."},
		{Name: "hpexpire", Arity: -6, Flags: change, Keys: writes, Run: call.InMilliseconds.Bind(runHExpire),
			Syntax: "key milliseconds" + conditions + fields, Summary: "Makes fields expire after some milliseconds."},
		{Name: "hexpireat", Arity: -6, Flags: change, Keys: writes, Run: call.AtSecond.Bind(runHExpire),
			Syntax: "key unix-seconds" + conditions + fields, Summary: "Makes fields expire at a Unix second."},
		{Name: "hpexpireat", Arity: -6, Flags: change, Keys: writes, Run: call.AtMillisecond.Bind(runHExpire),
			Syntax: "key unix-milliseconds" + conditions + fields, Summary: "Makes fields expire at a Unix millisecond."},
		{Name: "hpersist", Arity: -5, Flags: change, Keys: writes, Run: runHPersist,
			Syntax: "key" + fields, Summary: "Removes the deadlines of fields."},
		{Name: "httl", Arity: -5, Flags: read, Keys: reads, Run: call.InSeconds.Bind(runHTTL),
			Syntax: "key" + fields, Summary: "Returns the seconds that fields have left."},
		{Name: "hpttl", Arity: -5, Flags: read, Keys: reads, Run: call.InMilliseconds.Bind(runHTTL),
			Syntax: "key" + fields, Summary: "Returns the milliseconds that fields have left."},
		{Name: "hexpiretime", Arity: -5, Flags: read, Keys: reads, Run: call.AtSecond.Bind(runHTTL),
			Syntax: "key" + fields, Summary: "Returns the deadlines of fields in Unix seconds."},
		{Name: "hpexpiretime", Arity: -5, Flags: read, Keys: reads, Run: call.AtMillisecond.Bind(runHTTL),
			Syntax: "key" + fields, Summary: "Returns the deadlines of fields in Unix milliseconds."},
		{Name: "hgetdel", Arity: -5, Flags: change, Keys: updates, Run: runHGetDel,
			Syntax: "key" + fields, Summary: "Returns the values of fields and removes them."},
		{Name: "hgetex", Arity: -5, Flags: change, Keys: updates, Run: runHGetEx,
			Syntax:  "key [" + times + "|PERSIST]" + fields,
			Summary: "Returns the values of fields and changes their deadlines."},
		{Name: "hsetex", Arity: -6, Flags: change | call.FlagDenyOOM, Keys: writes, Run: runHSetEx,
			Syntax:  "key [FNX|FXX] [" + times + "|KEEPTTL] FIELDS numfields field value [field value ...]",
			Summary: "Sets fields with a deadline, always or only if none or all of them exist."},
	}
}

// The replies that stand for one field.
const (
	fieldMissing    = -2
	fieldLasting    = -1 // it has no deadline
	conditionNotMet = 0
	deadlineChanged = 1
	fieldDeleted    = 2
)

func hasField(h *hash.Hash, field []byte) bool {
	_, found := h.Get(field)
	return found
}

// expireField gives a field that exists a deadline, or removes it if that has come.
func expireField(c *call.Call, h *hash.Hash, fx *engine.Effects, field []byte, deadline int64) (reply int64) {
	if deadline <= c.Tx.Now() {
		h.Delete(fx, field)
		return fieldDeleted
	}
	h.SetDeadline(fx, field, deadline)
	return deadlineChanged
}

func runHExpire(c *call.Call, form call.ExpiryForm) error {
	h, fx, err := engine.Write[*hash.Hash](c.Tx, c.Bytes())
	if err != nil {
		return err
	}
	var o fieldOptions
	if err := o.parseExpire(c, form); err != nil {
		return err
	}
	h.Reclaim(fx, o.fields, 1)
	c.Out.Array(len(o.fields))
	for _, field := range o.fields {
		switch {
		case !hasField(h, field):
			c.Out.Int(fieldMissing)
		case !o.allows(h.Deadline(field)):
			c.Out.Int(conditionNotMet)
		default:
			c.Out.Int(expireField(c, h, fx, field, o.deadline))
		}
	}
	return nil
}

// writeListedFields opens the key of a command whose only option is FIELDS, and starts a reply for each field.
func writeListedFields(c *call.Call) (*hash.Hash, *engine.Effects, [][]byte, error) {
	h, fx, err := engine.Write[*hash.Hash](c.Tx, c.Bytes())
	c.Fail(err)
	fields := parseOnlyFields(c)
	if err := c.Done(); err != nil {
		return nil, nil, nil, err
	}
	h.Reclaim(fx, fields, 1)
	c.Out.Array(len(fields))
	return h, fx, fields, nil
}

func runHPersist(c *call.Call) error {
	h, fx, fields, err := writeListedFields(c)
	for _, field := range fields {
		switch {
		case !hasField(h, field):
			c.Out.Int(fieldMissing)
		case h.Deadline(field) == 0:
			c.Out.Int(fieldLasting)
		default:
			h.Persist(fx, field)
			c.Out.Int(deadlineChanged)
		}
	}
	return err
}

func runHGetDel(c *call.Call) error {
	h, fx, fields, err := writeListedFields(c)
	for _, field := range fields {
		if value, found := h.Get(field); found {
			c.Out.Bulk(value)
			h.Delete(fx, field)
		} else {
			c.Out.Null()
		}
	}
	return err
}

func runHTTL(c *call.Call, form call.ExpiryForm) error {
	h, err := engine.Read[*hash.Hash](c.Tx, c.Bytes())
	c.Fail(err)
	fields := parseOnlyFields(c)
	if err := c.Done(); err != nil {
		return err
	}
	live := h.Live(c.Tx)
	c.Out.Array(len(fields))
	for _, field := range fields {
		if _, found := live.Get(field); !found {
			c.Out.Int(fieldMissing)
		} else if deadline := h.Deadline(field); deadline == 0 {
			c.Out.Int(fieldLasting)
		} else {
			left, unit := deadline-form.Origin(c), form.Unit()
			c.Out.Int(left/unit + min(left%unit, 1)) // rounded up
		}
	}
	return nil
}

func runHGetEx(c *call.Call) error {
	h, fx, err := engine.Write[*hash.Hash](c.Tx, c.Bytes())
	if err != nil {
		return err
	}
	var o fieldOptions
	if err := o.parseEx(c, false); err != nil {
		return err
	}
	h.Reclaim(fx, o.fields, 1)
	c.Out.Array(len(o.fields))
	for _, field := range o.fields {
		value, found := h.Get(field)
		if !found {
			c.Out.Null()
			continue
		}
		c.Out.Bulk(value)
		if o.expiry == call.DropDeadline {
			h.Persist(fx, field)
		} else if o.expiry.TakesTime() {
			expireField(c, h, fx, field, o.deadline)
		}
	}
	return nil
}

func runHSetEx(c *call.Call) error {
	key := c.Bytes()
	var o fieldOptions
	if err := o.parseEx(c, true); err != nil {
		return err
	}
	pairs := o.fields
	h, fx, err := engine.CreateFor[*hash.Hash](c.Tx, key, hash.Type, dict.PackedSize(pairs))
	if err != nil {
		return err
	}
	h.Reclaim(fx, pairs, 2)
	for i := 0; i < len(pairs) && o.condition != ""; i += 2 {
		if hasField(h, pairs[i]) != (o.condition == "FXX") {
			c.Out.Int(0)
			return nil
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		if o.expiry == call.KeepDeadline {
			h.Update(fx, pairs[i], pairs[i+1])
		} else {
			h.Put(fx, pairs[i], pairs[i+1])
		}
	}
	// The deadlines follow all of the values, so that each of the two events is announced once.
	for i := 0; i < len(pairs) && o.expiry.TakesTime(); i += 2 {
		expireField(c, h, fx, pairs[i], o.deadline)
	}
	c.Out.Int(1)
	return nil
}
