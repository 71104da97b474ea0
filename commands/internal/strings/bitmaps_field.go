package strings

import (
	"bytes"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

const errBitFieldType call.Error = "ERR Invalid bitfield type. Use something like i16 u8. " +
	"Note that u64 is not supported but i64 is."

type bitFieldVerb uint8

const (
	bitFieldGet bitFieldVerb = iota
	bitFieldSet
	bitFieldAdd
)

type overflowRule uint8

const (
	overflowWraps overflowRule = iota
	overflowSaturates
	overflowFails
)

// A bitFieldStep is one GET, SET or INCRBY of BITFIELD.
type bitFieldStep struct {
	verb            bitFieldVerb
	overflow        overflowRule
	signed          bool
	width           int
	offset, operand int64
}

func parseBitFieldSteps(c *call.Call) ([]bitFieldStep, error) {
	var steps []bitFieldStep
	var overflow overflowRule
	for c.More() {
		switch word := c.Keyword(); {
		case word == "GET" && c.Remaining() >= 2:
			steps = append(steps, parseBitFieldStep(c, bitFieldGet, overflow))
		case word == "SET" && c.Remaining() >= 3:
			steps = append(steps, parseBitFieldStep(c, bitFieldSet, overflow))
		case word == "INCRBY" && c.Remaining() >= 3:
			steps = append(steps, parseBitFieldStep(c, bitFieldAdd, overflow))
		case word == "OVERFLOW" && c.More():
			overflow = parseOverflowRule(c)
		default:
			return nil, call.ErrSyntax
		}
	}
	return steps, c.Done()
}

func parseOverflowRule(c *call.Call) overflowRule {
	switch c.Keyword() {
	case "SAT":
		return overflowSaturates
	case "FAIL":
		return overflowFails
	case "WRAP":
	default:
		c.Fail(call.Errorf("Invalid OVERFLOW type specified"))
	}
	return overflowWraps
}

func parseBitFieldStep(c *call.Call, verb bitFieldVerb, overflow overflowRule) bitFieldStep {
	step, typeName := bitFieldStep{verb: verb, overflow: overflow}, c.Bytes()
	digits, unsigned := bytes.CutPrefix(typeName, []byte("u"))
	if !unsigned {
		digits, step.signed = bytes.CutPrefix(typeName, []byte("i"))
	}
	width, ok := decimal.ParseInt(digits)
	if !ok || !unsigned && !step.signed || width < 1 || width > 64 || unsigned && width == 64 {
		c.Fail(errBitFieldType)
		return step
	}
	step.width = int(width)
	if offset, inFields := bytes.CutPrefix(c.Bytes(), []byte("#")); inFields {
		step.offset = parseBitOffset(c, offset, width)
	} else {
		step.offset = parseBitOffset(c, offset, 1)
	}
	if verb != bitFieldGet {
		step.operand = c.Integer()
	}
	return step
}

// wrap reads the low bits of n as the step's type.
func (step *bitFieldStep) wrap(n int64) int64 {
	spare := 64 - step.width
	if step.signed {
		return n << spare >> spare
	}
	return int64(uint64(n) << spare >> spare)
}

// result returns what the step stores in a field that holds old, unless its overflow rule refuses.
func (step *bitFieldStep) result(old int64) (n int64, ok bool) {
	n, exact := step.operand, true
	if step.verb == bitFieldAdd {
		n, exact = decimal.AddInt(old, step.operand)
	}
	if exact && n == step.wrap(n) || step.overflow == overflowWraps {
		return step.wrap(n), true
	}
	lowest := int64(0)
	if step.signed {
		lowest = -1 << (step.width - 1)
	}
	// An unsigned SET reads a negative operand as a very large one, as Redis does.
	if step.operand < 0 && (step.signed || step.verb == bitFieldAdd) {
		return lowest, step.overflow == overflowSaturates
	}
	return step.wrap(^lowest), step.overflow == overflowSaturates
}

func (step *bitFieldStep) run(c *call.Call, s *str.String, fx *engine.Effects) (wrote bool) {
	reply := step.wrap(int64(s.Bits(step.offset, step.width)))
	if step.verb != bitFieldGet {
		n, ok := step.result(reply)
		if !ok {
			c.Out.Null()
			return false
		}
		s.SetBits(fx, step.offset, step.width, uint64(n))
		if step.verb == bitFieldAdd {
			reply = n
		}
	}
	c.Out.Int(reply)
	return step.verb != bitFieldGet
}

func runBitField(c *call.Call) error {
	key := c.Bytes()
	steps, err := parseBitFieldSteps(c)
	if err != nil {
		return err
	}
	var writtenBits int64
	for _, step := range steps {
		if step.verb != bitFieldGet {
			writtenBits = max(writtenBits, step.offset+int64(step.width))
		}
	}
	var s *str.String
	var fx *engine.Effects
	switch {
	case writtenBits == 0:
		s, err = engine.Read[*str.String](c.Tx, key)
	case !c.Spec.Is(call.FlagWrite):
		err = call.Errorf("BITFIELD_RO only supports the GET subcommand")
	default:
		s, fx, err = engine.Create[*str.String](c.Tx, key, str.Type)
	}
	if err != nil {
		return err
	}
	c.Out.Array(len(steps))
	wrote := false
	for i := range steps {
		wrote = steps[i].run(c, s, fx) || wrote
	}
	if !wrote {
		fx.Named(engine.Silent)
	}
	s.ExtendBits(fx, writtenBits) // a step that overflows still makes room for its field
	return nil
}
