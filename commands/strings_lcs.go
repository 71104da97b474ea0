package commands

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
)

// lcsCellSize is what Redis's table takes for each pair of bytes. Ours is smaller, but the same bound limits the time.
const lcsCellSize = 4

type lcsOptions struct {
	lengthOnly, indexes, withLengths bool
	minLength                        int64
}

func (o *lcsOptions) parse(c *call) error {
	for c.more() {
		switch c.keyword() {
		case "LEN":
			o.lengthOnly = true
		case "IDX":
			o.indexes = true
		case "WITHMATCHLEN":
			o.withLengths = true
		case "MINMATCHLEN":
			o.minLength = c.integer()
		default:
			return errSyntax
		}
	}
	if o.lengthOnly && o.indexes {
		c.fail(errorf("If you want both the length and indexes, please just use IDX."))
	}
	return c.done()
}

func runLCS(c *call) error {
	var texts [2]*str.String
	for i := range texts {
		s, err := engine.Read[*str.String](c.tx, c.bytes())
		if errors.Is(err, engine.ErrWrongType) {
			return errorf("The specified keys must contain string values")
		} else if err != nil {
			return err
		}
		texts[i] = cmp.Or(s, new(str.String))
	}
	var options lcsOptions
	if err := options.parse(c); err != nil {
		return err
	}
	if texts[0].Len()+1 > c.maxStringLength()/lcsCellSize/(texts[1].Len()+1) {
		return errorf("Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	first := texts[0].Bytes()
	runs := str.CommonRuns(first, texts[1].Bytes())
	var common []byte
	for _, run := range slices.Backward(runs) {
		common = append(common, first[run.A:run.A+run.Length]...)
	}
	switch {
	case options.indexes:
		options.replyRuns(c, runs, len(common))
	case options.lengthOnly:
		c.out.Int(int64(len(common)))
	default:
		c.out.Bulk(common)
	}
	return nil
}

func (o *lcsOptions) replyRuns(c *call, runs []str.Match, total int) {
	runs = slices.DeleteFunc(runs, func(run str.Match) bool { return int64(run.Length) < o.minLength })
	c.out.Map(2)
	c.out.BulkString("matches")
	c.out.Array(len(runs))
	for _, run := range runs {
		if o.withLengths {
			c.out.Array(3)
		} else {
			c.out.Array(2)
		}
		for _, start := range [...]int{run.A, run.B} {
			c.out.Array(2)
			c.out.Int(int64(start))
			c.out.Int(int64(start + run.Length - 1))
		}
		if o.withLengths {
			c.out.Int(int64(run.Length))
		}
	}
	c.out.BulkString("len")
	c.out.Int(int64(total))
}
