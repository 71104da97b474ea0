package query

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine/store/members"
)

// AppendFields appends pairs of a name and a value, and normalizes the result.
func AppendFields(fields []members.Field, pairs [][]byte) []members.Field {
	for ; len(pairs) > 1; pairs = pairs[2:] {
		fields = append(fields, members.Field{Name: pairs[0], Value: pairs[1]})
	}
	return members.Normalize(fields)
}

const MemberOptionSyntax = " [EX seconds|PX milliseconds|KEEPTTL] [FIELDS count field value [field value ...]]"

// MemberOptions are what a move sets besides the position.
type MemberOptions struct {
	TTL     int64 // in milliseconds; 0 for none
	KeepTTL bool
	Fields  []members.Field
}

// Reset forgets the options and keeps the memory for a usual number of fields.
func (o *MemberOptions) Reset() {
	const maxKeptFields = 256
	clear(o.Fields)
	if cap(o.Fields) > maxKeptFields {
		o.Fields = nil
	}
	*o = MemberOptions{Fields: o.Fields[:0]}
}

// Parse reads the option that the keyword just read begins, and reports whether it begins one.
func (o *MemberOptions) Parse(c *call.Call, keyword string) bool {
	timed := o.TTL != 0 || o.KeepTTL
	switch keyword {
	case "FIELDS":
		c.Once(len(o.Fields) > 0, "FIELDS")
		o.Fields = AppendFields(o.Fields, c.Counted("FIELDS", 2))
		return true
	case "EX":
		o.TTL = 1000 * c.Whole("EX", 1, call.MaxMemberTime/1000)
	case "PX":
		o.TTL = c.Whole("PX", 1, call.MaxMemberTime)
	case "KEEPTTL":
		o.KeepTTL = true
	default:
		return false
	}
	c.Once(timed, "of EX, PX and KEEPTTL")
	return true
}
