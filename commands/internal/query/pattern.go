package query

import (
	"bytes"

	"github.com/ninegrid/ninegrid/commands/internal/call"
)

// A KeyPattern names a value for each member of a collection. Its first * stands for the member in the name of a
// string key, or of a hash if "->field" follows. The pattern # is the member itself.
type KeyPattern struct {
	Self bool
	// Starred is false for a pattern that names nothing.
	Starred        bool
	prefix, suffix []byte
	field          []byte
	reads          valueKind
}

// ParseKeyPattern reads a pattern as Redis's SORT does, for which none is malformed.
func ParseKeyPattern(text []byte) KeyPattern {
	p := KeyPattern{Self: string(text) == "#", reads: stringValue}
	p.prefix, p.suffix, p.Starred = bytes.Cut(text, []byte("*"))
	if suffix, field, _ := bytes.Cut(p.suffix, []byte("->")); len(field) > 0 {
		p.suffix, p.field, p.reads = suffix, field, fieldValue
	}
	return p
}

// sharesKey reports that both name the same key for any member.
func (p *KeyPattern) sharesKey(other *KeyPattern) bool {
	return p.Starred && other.Starred && bytes.Equal(p.prefix, other.prefix) && bytes.Equal(p.suffix, other.suffix)
}

// parseJoinPattern reads the pattern of a join, in which ->* is the whole hash.
func parseJoinPattern(c *call.Call) KeyPattern {
	p := ParseKeyPattern(c.Operand("a join's pattern"))
	switch {
	case p.Self:
	case !p.Starred || bytes.Contains(p.prefix, []byte("->")):
		c.Fail(call.Errorf("the pattern '%s' has no * in its key to stand for the member", c.Previous()))
	case p.reads == stringValue && bytes.HasSuffix(p.suffix, []byte("->")):
		c.Fail(call.Errorf("the pattern '%s' has no field after ->", c.Previous()))
	case string(p.field) == "*":
		p.reads = hashValue
	}
	return p
}
