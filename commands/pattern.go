package commands

import (
	"bytes"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/engine/str"
)

// A keyPattern names a value for each member of a collection. Its first * stands for the member in the name of a
// string key, or of a hash if "->field" follows. The pattern # is the member itself.
type keyPattern struct {
	self bool
	// starred is false for a pattern that names nothing.
	starred        bool
	prefix, suffix []byte
	field          []byte // empty for a string
	key            []byte // scratch space
}

func parseKeyPattern(text []byte) keyPattern {
	p := keyPattern{self: string(text) == "#"}
	p.prefix, p.suffix, p.starred = bytes.Cut(text, []byte("*"))
	if suffix, field, _ := bytes.Cut(p.suffix, []byte("->")); len(field) > 0 {
		p.suffix, p.field = suffix, field
	}
	return p
}

// lookUp returns the value for a member, which is valid until its key changes. A key of another type counts as
// missing. The key must be held, and obeys the caller's access rules.
func (p *keyPattern) lookUp(tx *engine.Tx, member []byte) (value []byte, found bool, err error) {
	if p.self {
		return member, true, nil
	}
	if !p.starred {
		return nil, false, nil
	}
	p.key = append(append(append(p.key[:0], p.prefix...), member...), p.suffix...)
	v, err := tx.ReadLive(p.key)
	switch v := v.(type) {
	case *str.String:
		if len(p.field) == 0 {
			return v.Bytes(), true, nil
		}
	case *hash.Hash:
		if len(p.field) > 0 {
			value, found = v.Get(p.field)
		}
	}
	return value, found, err
}
