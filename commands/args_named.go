package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// The readers here serve ninegrid's own commands, whose errors name the argument and the cause.

// operand reads an argument that must be there.
func (a *cursor) operand(name string) []byte {
	if a.remaining() == 0 {
		a.fail(errorf("syntax error: %s is missing", name))
	}
	return a.bytes()
}

// number reads a number, which may be infinite but is not NaN.
func (a *cursor) number(name string) float64 {
	f, ok := decimal.ParseDouble(a.operand(name))
	if !ok {
		a.fail(errorf("%s '%s' is not a number", name, a.previous()))
	}
	return f
}

// length reads a finite number that is not negative.
func (a *cursor) length(name string) float64 {
	f := a.number(name)
	if f < 0 || math.IsInf(f, 0) {
		a.fail(errorf("%s %s must be finite and not negative", name, a.previous()))
	}
	return f
}

// whole reads an integer from low to high.
func (a *cursor) whole(name string, low, high int64) int64 {
	n, ok := decimal.ParseInt(a.operand(name))
	switch {
	case ok && low <= n && n <= high:
		return n
	case high == math.MaxInt64:
		a.fail(errorf("%s '%s' is not an integer of at least %d", name, a.previous(), low))
	default:
		a.fail(errorf("%s '%s' is not an integer from %d to %d", name, a.previous(), low, high))
	}
	return low
}

// counted reads the count of an option, and then that many groups of width arguments.
func (a *cursor) counted(option string, width int) [][]byte {
	n, ok := decimal.ParseInt(a.bytes())
	switch {
	case !ok || n < 0:
		a.fail(errorf("%s must be followed by a count, not '%s'", option, a.previous()))
	case n > int64(a.remaining()/width):
		a.fail(errorf("%s %d needs more arguments than the %d that follow", option, n, a.remaining()))
	default:
		return a.take(n * int64(width))
	}
	return nil
}

// once fails if an option, or another that excludes it, has been given.
func (a *cursor) once(given bool, what string) {
	if given {
		a.fail(errorf("syntax error: more than one %s", what))
	}
}

// failUnknown refuses the argument last read.
func (a *cursor) failUnknown() { a.fail(errorf("syntax error at '%s'", a.previous())) }

// appendFields appends pairs of a name and a value, and normalizes the result.
func appendFields(fields []members.Field, pairs [][]byte) []members.Field {
	for ; len(pairs) > 1; pairs = pairs[2:] {
		fields = append(fields, members.Field{Name: pairs[0], Value: pairs[1]})
	}
	return members.Normalize(fields)
}

const memberOptionSyntax = " [EX seconds|PX milliseconds|KEEPTTL] [FIELDS count field value [field value ...]]"

// memberOptions are what a move sets besides the position.
type memberOptions struct {
	ttl     int64 // in milliseconds; 0 for none
	keepTTL bool
	fields  []members.Field
}

// reset forgets the options and keeps the memory for a usual number of fields.
func (o *memberOptions) reset() {
	const maxKeptFields = 256
	clear(o.fields)
	if cap(o.fields) > maxKeptFields {
		o.fields = nil
	}
	*o = memberOptions{fields: o.fields[:0]}
}

// parse reads the option that the keyword just read begins, and reports whether it begins one.
func (o *memberOptions) parse(c *call, keyword string) bool {
	timed := o.ttl != 0 || o.keepTTL
	switch keyword {
	case "FIELDS":
		c.once(len(o.fields) > 0, "FIELDS")
		o.fields = appendFields(o.fields, c.counted("FIELDS", 2))
		return true
	case "EX":
		o.ttl = 1000 * c.whole("EX", 1, maxMemberTime/1000)
	case "PX":
		o.ttl = c.whole("PX", 1, maxMemberTime)
	case "KEEPTTL":
		o.keepTTL = true
	default:
		return false
	}
	c.once(timed, "of EX, PX and KEEPTTL")
	return true
}

// maxMemberTime bounds times and durations in milliseconds, so that a sum of two cannot overflow.
const maxMemberTime = 1e18
