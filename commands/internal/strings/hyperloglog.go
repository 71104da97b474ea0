package strings

import (
	"errors"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/engine/str/hll"
)

// HyperLogLogFamily returns some rows of this package for the command table.
func HyperLogLogFamily() call.Family {
	const grow = call.FlagWrite | call.FlagDenyOOM
	return call.Family{Group: "hyperloglog", Specs: []call.Spec{
		{Name: "pfadd", Arity: -2, Flags: grow | call.FlagFast, Keys: call.FirstKey(call.Writes), Run: runPFAdd,
			Syntax: "key [element ...]", Summary: "Adds elements to a sketch that counts distinct ones."},
		{Name: "pfcount", Arity: -2, Flags: call.FlagReadOnly, Keys: call.Keyed(call.KeysFrom(1, -1, 1, call.Reads)),
			Run: runPFCount, Syntax: "key [key ...]", Summary: "Estimates the distinct elements of one or more sketches."},
		{Name: "pfmerge", Arity: -2, Flags: grow,
			Keys: call.Keyed(call.KeyAt(1, call.Updates), call.KeysFrom(2, -1, 1, call.Reads)), Run: runPFMerge,
			Syntax: "destination [source ...]", Summary: "Adds the elements of other sketches to one."},
	}}
}

// sketchOf returns nil for a missing string.
func sketchOf(s *str.String) (hll.Sketch, error) {
	if s == nil {
		return nil, nil
	}
	sketch, err := s.Sketch()
	switch {
	case err == nil:
		return sketch, nil
	case errors.Is(err, hll.ErrCorrupt):
		return nil, call.Error("INVALIDOBJ Corrupted HLL object detected")
	}
	return nil, call.Error("WRONGTYPE Key is not a valid HyperLogLog string value.")
}

func readSketch(c *call.Call, key []byte) (hll.Sketch, error) {
	s, err := engine.Read[*str.String](c.Tx, key)
	if err != nil {
		return nil, err
	}
	return sketchOf(s)
}

// mergeSketches unites the remaining keys, and reports whether any of them is dense.
func mergeSketches(c *call.Call, union *hll.Registers) (dense bool, err error) {
	for _, key := range c.Rest() {
		sketch, err := readSketch(c, key)
		if err != nil {
			return false, err
		}
		if sketch != nil {
			union.Merge(sketch)
			dense = dense || sketch.Dense()
		}
	}
	return dense, nil
}

func runPFAdd(c *call.Call) error {
	s, fx, err := engine.Write[*str.String](c.Tx, c.Bytes())
	if err == nil {
		_, err = sketchOf(s)
	}
	if err != nil {
		return err
	}
	changed := s == nil
	if changed {
		s = new(str.String)
		fx.Create(s)
		s.Set(fx.Named("pfadd"), hll.Empty())
	}
	for _, element := range c.Rest() {
		changed = s.Observe(fx, element) || changed
	}
	c.Out.Bool(changed)
	return nil
}

func runPFCount(c *call.Call) error {
	if c.Remaining() > 1 {
		var union hll.Registers
		_, err := mergeSketches(c, &union)
		c.Out.Int(union.Count())
		return err
	}
	sketch, err := readSketch(c, c.Bytes())
	if sketch == nil {
		c.Out.Int(0)
	} else {
		c.Out.Int(sketch.Count())
	}
	return err
}

func runPFMerge(c *call.Call) error {
	var union hll.Registers
	dense, err := mergeSketches(c, &union)
	if err != nil {
		return err
	}
	s, fx, err := engine.Write[*str.String](c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	storeString(s, fx.Named("pfadd"), union.Pack(dense))
	c.Out.OK()
	return nil
}
