package commands

import "bytes"

// A keyPattern names a value for each member of a collection. Its first * stands for the member in the name of a
// string key, or of a hash if "->field" follows. The pattern # is the member itself.
type keyPattern struct {
	self bool
	// starred is false for a pattern that names nothing.
	starred        bool
	prefix, suffix []byte
	field          []byte
	reads          valueKind
}

// parseKeyPattern reads a pattern as Redis's SORT does, for which none is malformed.
func parseKeyPattern(text []byte) keyPattern {
	p := keyPattern{self: string(text) == "#", reads: stringValue}
	p.prefix, p.suffix, p.starred = bytes.Cut(text, []byte("*"))
	if suffix, field, _ := bytes.Cut(p.suffix, []byte("->")); len(field) > 0 {
		p.suffix, p.field, p.reads = suffix, field, fieldValue
	}
	return p
}

// sharesKey reports that both name the same key for any member.
func (p *keyPattern) sharesKey(other *keyPattern) bool {
	return p.starred && other.starred && bytes.Equal(p.prefix, other.prefix) && bytes.Equal(p.suffix, other.suffix)
}

// joinPattern reads the pattern of a join, in which ->* is the whole hash.
func (a *cursor) joinPattern() keyPattern {
	p := parseKeyPattern(a.operand("a join's pattern"))
	switch {
	case p.self:
	case !p.starred || bytes.Contains(p.prefix, []byte("->")):
		a.fail(errorf("the pattern '%s' has no * in its key to stand for the member", a.previous()))
	case p.reads == stringValue && bytes.HasSuffix(p.suffix, []byte("->")):
		a.fail(errorf("the pattern '%s' has no field after ->", a.previous()))
	case string(p.field) == "*":
		p.reads = hashValue
	}
	return p
}
