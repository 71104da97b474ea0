package strings

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

const errBitOffset call.Error = "ERR bit offset is not an integer or out of range"

// BitmapFamily returns some rows of this package for the command table.
func BitmapFamily() call.Family {
	const read, grow = call.FlagReadOnly, call.FlagWrite | call.FlagDenyOOM
	return call.Family{Group: "bitmap", Specs: []call.Spec{
		{Name: "getbit", Arity: 3, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Reads), Run: runGetBit,
			Syntax: "key offset", Summary: "Returns one bit of a string."},
		{Name: "setbit", Arity: 4, Flags: grow, Keys: call.FirstKey(call.Updates), Run: runSetBit,
			Syntax: "key offset value", Summary: "Sets one bit of a string and returns what it was."},
		{Name: "bitcount", Arity: -2, Flags: read, Keys: call.FirstKey(call.Reads), Run: runBitCount,
			Syntax: "key [start end [BYTE|BIT]]", Summary: "Counts the bits that are set."},
		{Name: "bitpos", Arity: -3, Flags: read, Keys: call.FirstKey(call.Reads), Run: runBitPos,
			Syntax: "key bit [start [end [BYTE|BIT]]]", Summary: "Finds the first bit that is set, or clear."},
		{Name: "bitop", Arity: -4, Flags: grow,
			Keys: call.Keyed(call.KeyAt(2, call.Writes), call.KeysFrom(3, -1, 1, call.Reads)), Run: runBitOp,
			Syntax: "<AND|OR|XOR|NOT> destination key [key ...]", Summary: "Combines strings bit by bit into a key."},
		{Name: "bitfield", Arity: -2, Flags: grow, Keys: call.FirstKey(call.Updates), Run: runBitField,
			Syntax: "key [GET type offset|SET type offset value|INCRBY type offset increment|" +
				"OVERFLOW WRAP|SAT|FAIL ...]",
			Summary: "Reads and changes integers of any width inside a string."},
		{Name: "bitfield_ro", Arity: -2, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Reads), Run: runBitField,
			Syntax: "key [GET type offset ...]", Summary: "Reads integers of any width inside a string."},
	}}
}

// parseBitOffset reads text, which counts steps of that many bits, as an offset in bits.
func parseBitOffset(c *call.Call, text []byte, step int64) int64 {
	n, ok := decimal.ParseInt(text)
	// The last bytes are kept back for the widest field.
	if limit := 8 * min(c.MaxStringLength(), str.MaxLength-8); !ok || n < 0 || n > (limit-1)/step {
		c.Fail(errBitOffset)
		return 0
	}
	return n * step
}

func runGetBit(c *call.Call) error {
	key, offset := c.Bytes(), parseBitOffset(c, c.Bytes(), 1)
	if err := c.Done(); err != nil {
		return err
	}
	s, err := engine.Read[*str.String](c.Tx, key)
	c.Out.Int(int64(s.Bits(offset, 1)))
	return err
}

func runSetBit(c *call.Call) error {
	key, offset := c.Bytes(), parseBitOffset(c, c.Bytes(), 1)
	bit := c.IntegerIn(0, 1, call.Error("ERR bit is not an integer or out of range"))
	if err := c.Done(); err != nil {
		return err
	}
	s, fx, err := engine.Create[*str.String](c.Tx, key, str.Type)
	if err != nil {
		return err
	}
	c.Out.Int(int64(s.Bits(offset, 1)))
	s.SetBits(fx, offset, 1, uint64(bit))
	return nil
}

// bitSpan turns inclusive offsets in a unit, which is BYTE or BIT, into the bits from..to of s.
func bitSpan(s *str.String, start, end int64, unit []byte) (from, to int64) {
	if call.IsWord(unit, "BIT") {
		return clampSpan(start, end, 8*s.Len())
	}
	from, to = clampSpan(start, end, s.Len())
	return 8 * from, 8 * to
}

func isBitUnit(arg []byte) bool { return call.IsWord(arg, "BIT") || call.IsWord(arg, "BYTE") }

func runBitCount(c *call.Call) error {
	s, err := engine.Read[*str.String](c.Tx, c.Bytes())
	if s == nil {
		c.Out.Int(0)
		return err
	}
	start, end, unit := int64(0), int64(-1), []byte(nil)
	if n := c.Remaining(); n == 2 || n == 3 {
		start, end = c.Integer(), c.Integer()
		if c.Err == nil && end < start && start < 0 {
			c.Out.Int(0)
			return nil
		}
		if n == 3 {
			unit = c.Bytes()
			if !isBitUnit(unit) {
				c.Fail(call.ErrSyntax)
			}
		}
	}
	if err := c.Done(); err != nil {
		return err
	}
	c.Out.Int(s.CountBits(bitSpan(s, start, end, unit)))
	return nil
}

func runBitPos(c *call.Call) error {
	key, bit := c.Bytes(), c.Integer()
	if bit != 0 && bit != 1 {
		return call.Errorf("The bit argument must be 1 or 0.")
	} else if c.Err != nil {
		return c.Err
	}
	s, err := engine.Read[*str.String](c.Tx, key)
	if s == nil {
		c.Out.Int(-bit) // nothing but zeros
		return err
	}
	given := c.Remaining()
	start, end, unit := int64(0), int64(-1), []byte(nil)
	if given > 3 {
		return call.ErrSyntax
	}
	if given >= 1 {
		start = c.Integer()
	}
	if given == 3 {
		unit = c.Args[len(c.Args)-1]
		if !isBitUnit(unit) {
			c.Fail(call.ErrSyntax)
		}
	}
	if given >= 2 {
		end = c.Integer()
	}
	from, to := bitSpan(s, start, end, unit)
	position := s.FindBit(bit == 1, from, to)
	if position < 0 && bit == 0 && given < 2 && from < to {
		position = to // without an end, zeros follow the string
	}
	c.Out.Int(position)
	return c.Err
}

func runBitOp(c *call.Call) error {
	var op str.BitOp
	switch c.Keyword() {
	case "AND":
		op = str.And
	case "OR":
		op = str.Or
	case "XOR":
		op = str.Xor
	case "NOT":
		op = str.Not
	default:
		return call.ErrSyntax
	}
	destination, sources := c.Bytes(), make([]*str.String, c.Remaining())
	if op == str.Not && len(sources) != 1 {
		return call.Errorf("BITOP NOT must be called with a single source key.")
	}
	for i := range sources {
		var err error
		sources[i], err = engine.Read[*str.String](c.Tx, c.Bytes())
		if err != nil {
			return err
		}
	}
	_, fx, err := c.Tx.Write(destination)
	if err != nil {
		return err
	}
	result := str.Combine(op, sources)
	if result.Len() == 0 {
		fx.Delete()
	} else {
		fx.Replace(result)
		fx.Notify(str.Type.Class, "set")
	}
	c.Out.Int(result.Len())
	return nil
}
