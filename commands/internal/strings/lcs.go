package strings

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
)

// lcsCellSize is what Redis's table takes for each pair of bytes. Ours is smaller, but the same bound limits the time.
const lcsCellSize = 4

type lcsOptions struct {
	lengthOnly, indexes, withLengths bool
	minLength                        int64
}

func (o *lcsOptions) parse(c *call.Call) error {
	for c.More() {
		switch c.Keyword() {
		case "LEN":
			o.lengthOnly = true
		case "IDX":
			o.indexes = true
		case "WITHMATCHLEN":
			o.withLengths = true
		case "MINMATCHLEN":
			o.minLength = c.Integer()
		default:
			return call.ErrSyntax
		}
	}
	if o.lengthOnly && o.indexes {
		c.Fail(call.Errorf("If you want both the length and indexes, please just use IDX."))
	}
	return c.Done()
}

func runLCS(c *call.Call) error {
	var texts [2]*str.String
	for i := range texts {
		s, err := engine.Read[*str.String](c.Tx, c.Bytes())
		if errors.Is(err, engine.ErrWrongType) {
			return call.Errorf("The specified keys must contain string values")
		} else if err != nil {
			return err
		}
		texts[i] = cmp.Or(s, new(str.String))
	}
	var options lcsOptions
	if err := options.parse(c); err != nil {
		return err
	}
	if texts[0].Len()+1 > c.MaxStringLength()/lcsCellSize/(texts[1].Len()+1) {
		return call.Errorf("Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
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
		c.Out.Int(int64(len(common)))
	default:
		c.Out.Bulk(common)
	}
	return nil
}

func (o *lcsOptions) replyRuns(c *call.Call, runs []str.Match, total int) {
	runs = slices.DeleteFunc(runs, func(run str.Match) bool { return int64(run.Length) < o.minLength })
	c.Out.Map(2)
	c.Out.BulkString("matches")
	c.Out.Array(len(runs))
	for _, run := range runs {
		if o.withLengths {
			c.Out.Array(3)
		} else {
			c.Out.Array(2)
		}
		for _, start := range [...]int{run.A, run.B} {
			c.Out.Array(2)
			c.Out.Int(int64(start))
			c.Out.Int(int64(start + run.Length - 1))
		}
		if o.withLengths {
			c.Out.Int(int64(run.Length))
		}
	}
	c.Out.BulkString("len")
	c.Out.Int(int64(total))
}
