package commands

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

const errBitOffset replyError = "ERR bit offset is not an integer or out of range"

func bitmapFamily() family {
	const read, grow = flagReadOnly, flagWrite | flagDenyOOM
	return family{group: "bitmap", specs: []spec{
		{name: "getbit", arity: 3, flags: read | flagFast, keys: firstKey(reads), run: runGetBit,
			syntax: "key offset", summary: "Returns one bit of a string."},
		{name: "setbit", arity: 4, flags: grow, keys: firstKey(updates), run: runSetBit,
			syntax: "key offset value", summary: "Sets one bit of a string and returns what it was."},
		{name: "bitcount", arity: -2, flags: read, keys: firstKey(reads), run: runBitCount,
			syntax: "key [start end [BYTE|BIT]]", summary: "Counts the bits that are set."},
		{name: "bitpos", arity: -3, flags: read, keys: firstKey(reads), run: runBitPos,
			syntax: "key bit [start [end [BYTE|BIT]]]", summary: "Finds the first bit that is set, or clear."},
		{name: "bitop", arity: -4, flags: grow, keys: keyed(keyAt(2, writes), keysFrom(3, -1, 1, reads)), run: runBitOp,
			syntax: "<AND|OR|XOR|NOT> destination key [key ...]", summary: "Combines strings bit by bit into a key."},
		{name: "bitfield", arity: -2, flags: grow, keys: firstKey(updates), run: runBitField,
			syntax: "key [GET type offset|SET type offset value|INCRBY type offset increment|" +
				"OVERFLOW WRAP|SAT|FAIL ...]",
			summary: "Reads and changes integers of any width inside a string."},
		{name: "bitfield_ro", arity: -2, flags: read | flagFast, keys: firstKey(reads), run: runBitField,
			syntax: "key [GET type offset ...]", summary: "Reads integers of any width inside a string."},
	}}
}

// bitOffset reads text, which counts steps of that many bits, as an offset in bits.
func (c *call) bitOffset(text []byte, step int64) int64 {
	n, ok := decimal.ParseInt(text)
	// The last bytes are kept back for the widest field.
	if limit := 8 * min(c.maxStringLength(), str.MaxLength-8); !ok || n < 0 || n > (limit-1)/step {
		c.fail(errBitOffset)
		return 0
	}
	return n * step
}

func runGetBit(c *call) error {
	key, offset := c.bytes(), c.bitOffset(c.bytes(), 1)
	if err := c.done(); err != nil {
		return err
	}
	s, err := engine.Read[*str.String](c.tx, key)
	c.out.Int(int64(s.Bits(offset, 1)))
	return err
}

func runSetBit(c *call) error {
	key, offset := c.bytes(), c.bitOffset(c.bytes(), 1)
	bit := c.integerIn(0, 1, replyError("ERR bit is not an integer or out of range"))
	if err := c.done(); err != nil {
		return err
	}
	s, fx, err := engine.Create[*str.String](c.tx, key, str.Type)
	if err != nil {
		return err
	}
	c.out.Int(int64(s.Bits(offset, 1)))
	s.SetBits(fx, offset, 1, uint64(bit))
	return nil
}

// bitSpan turns inclusive offsets in a unit, which is BYTE or BIT, into the bits from..to of s.
func bitSpan(s *str.String, start, end int64, unit []byte) (from, to int64) {
	if isWord(unit, "BIT") {
		return clampSpan(start, end, 8*s.Len())
	}
	from, to = clampSpan(start, end, s.Len())
	return 8 * from, 8 * to
}

func isBitUnit(arg []byte) bool { return isWord(arg, "BIT") || isWord(arg, "BYTE") }

func runBitCount(c *call) error {
	s, err := engine.Read[*str.String](c.tx, c.bytes())
	if s == nil {
		c.out.Int(0)
		return err
	}
	start, end, unit := int64(0), int64(-1), []byte(nil)
	if n := c.remaining(); n == 2 || n == 3 {
		start, end = c.integer(), c.integer()
		if c.err == nil && end < start && start < 0 {
			c.out.Int(0)
			return nil
		}
		if n == 3 {
			unit = c.bytes()
			if !isBitUnit(unit) {
				c.fail(errSyntax)
			}
		}
	}
	if err := c.done(); err != nil {
		return err
	}
	c.out.Int(s.CountBits(bitSpan(s, start, end, unit)))
	return nil
}

func runBitPos(c *call) error {
	key, bit := c.bytes(), c.integer()
	if bit != 0 && bit != 1 {
		return errorf("The bit argument must be 1 or 0.")
	} else if c.err != nil {
		return c.err
	}
	s, err := engine.Read[*str.String](c.tx, key)
	if s == nil {
		c.out.Int(-bit) // nothing but zeros
		return err
	}
	given := c.remaining()
	start, end, unit := int64(0), int64(-1), []byte(nil)
	if given > 3 {
		return errSyntax
	}
	if given >= 1 {
		start = c.integer()
	}
	if given == 3 {
		unit = c.args[len(c.args)-1]
		if !isBitUnit(unit) {
			c.fail(errSyntax)
		}
	}
	if given >= 2 {
		end = c.integer()
	}
	from, to := bitSpan(s, start, end, unit)
	position := s.FindBit(bit == 1, from, to)
	if position < 0 && bit == 0 && given < 2 && from < to {
		position = to // without an end, zeros follow the string
	}
	c.out.Int(position)
	return c.err
}

func runBitOp(c *call) error {
	var op str.BitOp
	switch c.keyword() {
	case "AND":
		op = str.And
	case "OR":
		op = str.Or
	case "XOR":
		op = str.Xor
	case "NOT":
		op = str.Not
	default:
		return errSyntax
	}
	destination, sources := c.bytes(), make([]*str.String, c.remaining())
	if op == str.Not && len(sources) != 1 {
		return errorf("BITOP NOT must be called with a single source key.")
	}
	for i := range sources {
		var err error
		sources[i], err = engine.Read[*str.String](c.tx, c.bytes())
		if err != nil {
			return err
		}
	}
	_, fx, err := c.tx.Write(destination)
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
	c.out.Int(result.Len())
	return nil
}
