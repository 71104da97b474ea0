package commands

import (
	"errors"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/engine/str/hll"
)

func hyperLogLogFamily() family {
	const grow = flagWrite | flagDenyOOM
	return family{group: "hyperloglog", specs: []spec{
		{name: "pfadd", arity: -2, flags: grow | flagFast, keys: firstKey(writes), run: runPFAdd,
			syntax: "key [element ...]", summary: "Adds elements to a sketch that counts distinct ones."},
		{name: "pfcount", arity: -2, flags: flagReadOnly, keys: keyed(keysFrom(1, -1, 1, reads)), run: runPFCount,
			syntax: "key [key ...]", summary: "Estimates the distinct elements of one or more sketches."},
		{name: "pfmerge", arity: -2, flags: grow, keys: keyed(keyAt(1, updates), keysFrom(2, -1, 1, reads)),
			run: runPFMerge, syntax: "destination [source ...]", summary: "Adds the elements of other sketches to one."},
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
		return nil, replyError("INVALIDOBJ Corrupted HLL object detected")
	}
	return nil, replyError("WRONGTYPE Key is not a valid HyperLogLog string value.")
}

func readSketch(c *call, key []byte) (hll.Sketch, error) {
	s, err := engine.Read[*str.String](c.tx, key)
	if err != nil {
		return nil, err
	}
	return sketchOf(s)
}

// mergeSketches unites the remaining keys, and reports whether any of them is dense.
func mergeSketches(c *call, union *hll.Registers) (dense bool, err error) {
	for _, key := range c.rest() {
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

func runPFAdd(c *call) error {
	s, fx, err := engine.Write[*str.String](c.tx, c.bytes())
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
	for _, element := range c.rest() {
		changed = s.Observe(fx, element) || changed
	}
	c.out.Bool(changed)
	return nil
}

func runPFCount(c *call) error {
	if c.remaining() > 1 {
		var union hll.Registers
		_, err := mergeSketches(c, &union)
		c.out.Int(union.Count())
		return err
	}
	sketch, err := readSketch(c, c.bytes())
	if sketch == nil {
		c.out.Int(0)
	} else {
		c.out.Int(sketch.Count())
	}
	return err
}

func runPFMerge(c *call) error {
	var union hll.Registers
	dense, err := mergeSketches(c, &union)
	if err != nil {
		return err
	}
	s, fx, err := engine.Write[*str.String](c.tx, c.args[1])
	if err != nil {
		return err
	}
	storeString(s, fx.Named("pfadd"), union.Pack(dense))
	c.out.OK()
	return nil
}
