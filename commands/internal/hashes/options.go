package hashes

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
)

// maxDeadline is the latest Unix millisecond that Redis accepts for a field.
const maxDeadline = 1<<46 - 1

// parseDeadline reads a time in that form, and returns it as a Unix millisecond.
func parseDeadline(c *call.Call, form call.ExpiryForm) int64 {
	n, origin := c.Integer(), form.Origin(c)
	if n < 0 {
		c.Fail(call.Errorf("invalid expire time, must be >= 0"))
	} else if n > (maxDeadline-origin)/form.Unit() {
		c.Fail(call.InvalidExpireTime(c))
	}
	return origin + n*form.Unit()
}

// parseOnlyFields reads FIELDS and its list, for a command that has no other option.
func parseOnlyFields(c *call.Call) [][]byte {
	if !c.Accept("FIELDS") {
		c.Fail(call.Errorf("Mandatory argument FIELDS is missing or not at the right position"))
	}
	n := c.IntegerIn(1, math.MaxInt64, call.Error("ERR Number of fields must be a positive integer"))
	if n != int64(c.Remaining()) {
		c.Fail(call.Errorf("The `numfields` parameter must match the number of arguments"))
	}
	return c.Rest()
}

// fieldOptions are the arguments of HEXPIRE and its kin, HGETEX and HSETEX. Their options come in any order.
type fieldOptions struct {
	// fields is the list after FIELDS. In HSETEX each field is followed by its value.
	fields    [][]byte
	condition string // NX, XX, GT, LT, FNX, FXX or none
	expiry    call.ExpiryForm
	deadline  int64
}

// parseFields reads what follows FIELDS. Each field takes width arguments.
func (o *fieldOptions) parseFields(c *call.Call, width int64, badCount call.Error) {
	if o.fields != nil {
		c.Fail(call.Errorf("FIELDS keyword specified multiple times"))
	}
	if !c.More() {
		c.Fail(call.WrongArity(c.Spec))
	}
	n := c.IntegerIn(1, math.MaxInt32, badCount) * width
	if n > int64(c.Remaining()) {
		c.Fail(call.Errorf("wrong number of arguments"))
	}
	o.fields = c.Take(n)
}

func failUnknown(c *call.Call) {
	const longest = 1024 // Redis repeats all of it
	arg := c.Args[c.Next-1]
	c.Fail(call.Errorf("unknown argument: %s", arg[:min(len(arg), longest)]))
}

func (o *fieldOptions) done(c *call.Call) error {
	if o.fields == nil {
		c.Fail(call.Errorf("missing FIELDS argument"))
	}
	return c.Done()
}

// acceptOneOf reads the next argument if it is one of the words, and returns that word.
func acceptOneOf(c *call.Call, words ...string) string {
	for _, word := range words {
		if c.Accept(word) {
			return word
		}
	}
	return ""
}

// parseExpire reads the arguments of HEXPIRE and its kin.
func (o *fieldOptions) parseExpire(c *call.Call, form call.ExpiryForm) error {
	o.deadline = parseDeadline(c, form)
	conflict := false
	for c.More() {
		if condition := acceptOneOf(c, "NX", "XX", "GT", "LT"); condition != "" {
			conflict = conflict || o.condition != "" && o.condition != condition
			o.condition = condition
		} else if c.Keyword() == "FIELDS" {
			if o.fields == nil && c.Remaining() < 2 {
				c.Fail(call.Errorf("FIELDS requires at least numfields and one field argument"))
			}
			o.parseFields(c, 1, "ERR Parameter `numFields` should be greater than 0")
		} else {
			failUnknown(c)
		}
	}
	if err := o.done(c); err != nil {
		return err
	}
	if conflict {
		return call.Errorf("Multiple condition flags specified")
	}
	return nil
}

// allows reports whether the condition lets the deadline replace the current one. None counts as the latest of all.
func (o *fieldOptions) allows(current int64) bool {
	switch o.condition {
	case "NX":
		return current == 0
	case "XX":
		return current != 0
	case "GT":
		return current != 0 && o.deadline > current
	case "LT":
		return current == 0 || o.deadline < current
	}
	return true
}

// parseEx reads the arguments of HSETEX, or those of HGETEX.
func (o *fieldOptions) parseEx(c *call.Call, isSet bool) error {
	width, timeless := int64(1), "PERSIST"
	if isSet {
		width, timeless = 2, "KEEPTTL"
	}
	for c.More() {
		word := c.Keyword()
		switch form := call.ExpiryFormNamed(word, isSet); {
		case word == "FIELDS":
			o.parseFields(c, width, "ERR invalid number of fields")
		case isSet && (word == "FNX" || word == "FXX"):
			if o.condition != "" {
				c.Fail(call.Errorf("Only one of FXX or FNX arguments can be specified"))
			}
			o.condition = "FXX"
			if word == "FNX" {
				o.condition = "FNX"
			}
		case form == 0:
			failUnknown(c)
		case o.expiry != 0:
			c.Fail(call.Errorf("Only one of EX, PX, EXAT, PXAT or %s arguments can be specified", timeless))
		case !form.TakesTime():
			o.expiry = form
		case !c.More():
			c.Fail(call.Errorf("missing expire time"))
		default:
			o.expiry, o.deadline = form, parseDeadline(c, form)
		}
	}
	return o.done(c)
}
