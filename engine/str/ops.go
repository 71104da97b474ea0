package str

import (
	"bytes"
	"fmt"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

const (
	opSet      engine.Op = iota + 1 // Bytes: the whole string
	opAppend                        // Bytes
	opSetRange                      // Uint: offset, Bytes; zeros fill any gap, even before no bytes
	opSetBits                       // as opSetRange
	opRaise                         // Uint: register, Byte: rank; of a HyperLogLog
)

// Type describes strings to the keyspace.
var Type = &engine.Type{
	ID:        1,
	Name:      "string",
	New:       func() engine.Value { return new(String) },
	NewInline: engine.InlineAllocator(func(s *String, room []byte) { s.setFlat(room) }),
	Class:     '$',
	Events: []string{
		opSet: "set", opAppend: "append", opSetRange: "setrange", opSetBits: "setbit", opRaise: "pfadd",
	},
}

// Set replaces the contents with a copy of value.
func (s *String) Set(fx *engine.Effects, value []byte) {
	fx.Op(opSet).Bytes(value)
	s.assign(value)
}

// Append adds a copy of suffix. The result is no longer than MaxLength.
func (s *String) Append(fx *engine.Effects, suffix []byte) {
	fx.Op(opAppend).Bytes(suffix)
	s.write(s.Len(), suffix)
}

// SetRange copies b to offset, after padding the string with zeros. The result is no longer than MaxLength.
func (s *String) SetRange(fx *engine.Effects, offset int64, b []byte) {
	s.edit(fx, opSetRange, offset, b)
}

func (s *String) edit(fx *engine.Effects, op engine.Op, offset int64, b []byte) {
	fx.Op(op).Uint(uint64(offset)).Bytes(b)
	s.write(offset, b)
}

// Apply implements engine.Value.
func (s *String) Apply(op engine.Op, r *codec.Reader) error {
	var offset uint64
	switch op {
	case opSet:
	case opAppend:
		offset = uint64(s.length)
	case opSetRange, opSetBits:
		offset = r.Uint()
	case opRaise:
		return s.applyRaise(r)
	default:
		return r.Fail(fmt.Sprintf("string op %d is unknown to this version", op))
	}
	switch b := r.Bytes(); {
	case r.Err() != nil:
		return r.Err()
	case offset > MaxLength || offset+uint64(len(b)) > MaxLength:
		return r.Fail("the string is too long")
	case op == opSet:
		s.assign(b)
	default:
		s.write(int64(offset), b)
	}
	return nil
}

// Encode implements engine.Value. A long string is its length and the pages that are not zero.
func (s *String) Encode(e *engine.Encoder) {
	if s.form != paged {
		e.Op(opSet).Bytes(s.flat())
		return
	}
	e.Op(opSetRange).Uint(uint64(s.length)).Bytes(nil)
	for at, run := range s.runs(0, s.Len()) {
		run = bytes.TrimRight(run, "\x00")
		if len(run) > 0 {
			e.Op(opSetRange).Uint(uint64(at)).Bytes(run)
		}
	}
}

// Freeze implements engine.Freezer.
func (s *String) Freeze() func(*engine.Encoder) {
	if s.form != paged {
		return nil
	}
	frozen := *s
	frozen.setPages(s.pages().freeze())
	return frozen.Encode
}
