package streams

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

func streamDeleteSpecs() []call.Spec {
	const flags, options = call.FlagWrite | call.FlagFast, " [KEEPREF|DELREF|ACKED] IDS numids id [id ...]"
	return []call.Spec{
		{Name: "xdelex", Arity: -5, Flags: flags, Keys: call.FirstKey(call.Writes), Run: runXDelEx,
			Syntax: "key" + options, Summary: "Removes entries, with a choice of what becomes of those that are pending."},
		{Name: "xackdel", Arity: -6, Flags: flags, Keys: call.FirstKey(call.Writes), Run: runXAckDel,
			Syntax: "key group" + options, Summary: "Acknowledges entries for a group, and removes them as XDELEX does."},
	}
}

// The replies that stand for one ID.
const (
	entryMissing = -1
	entryDeleted = 1
	entryNeeded  = 2
)

// A deletePolicy says what becomes of an entry that some group is not done with.
type deletePolicy uint8

const (
	keepReferences   deletePolicy = iota + 1 // it goes, and stays pending
	deleteReferences                         // it goes, and is pending no more
	onlyAcknowledged                         // it stays
)

type deletion struct {
	policy deletePolicy
	ids    [][]byte
}

func (d *deletion) parse(c *call.Call) error {
	for c.More() {
		switch word := c.Keyword(); {
		case word == "KEEPREF" && d.policy == 0:
			d.policy = keepReferences
		case word == "DELREF" && d.policy == 0:
			d.policy = deleteReferences
		case word == "ACKED" && d.policy == 0:
			d.policy = onlyAcknowledged
		case word == "IDS" && c.More():
			n := c.IntegerIn(1, math.MaxInt64, call.Error("ERR Number of IDs must be a positive integer"))
			if n > int64(c.Remaining()) {
				c.Fail(call.Errorf("The `numids` parameter must match the number of arguments"))
			}
			d.ids = c.Take(n)
		default:
			c.Fail(call.ErrSyntax)
		}
	}
	if d.ids == nil {
		c.Fail(call.Errorf("IDS option is required"))
	}
	return c.Done()
}

// replyEach checks every ID, and then replies with what outcome returns for each. A nil outcome finds none of them.
func (d *deletion) replyEach(c *call.Call, outcome func(stream.ID) int64) error {
	c.Out.Array(len(d.ids))
	if outcome == nil {
		for range d.ids {
			c.Out.Int(entryMissing)
		}
		return nil
	}
	for _, text := range d.ids {
		streamIDFrom(c, text, 0)
	}
	if c.Err != nil {
		return c.Err
	}
	for _, text := range d.ids {
		c.Out.Int(outcome(streamIDFrom(c, text, 0)))
	}
	return nil
}

// remove applies the policy to one entry.
func (d *deletion) remove(s *stream.Stream, fx *engine.Effects, id stream.ID) int64 {
	if d.policy == onlyAcknowledged && s.Needs(id) {
		return entryNeeded
	}
	if d.policy == deleteReferences {
		for g := range s.Groups() {
			g.Ack(fx, id)
		}
	}
	if s.Delete(fx, id) {
		return entryDeleted
	}
	return entryMissing
}

func runXDelEx(c *call.Call) error {
	s, fx, err := OpenStream(c.Tx, c.Bytes(), false)
	c.Fail(err)
	var d deletion
	if err := d.parse(c); err != nil {
		return err
	}
	if s == nil {
		return d.replyEach(c, nil)
	}
	return d.replyEach(c, func(id stream.ID) int64 { return d.remove(s, fx, id) })
}

func runXAckDel(c *call.Call) error {
	s, fx, err := OpenStream(c.Tx, c.Bytes(), false)
	c.Fail(err)
	g := groupOf(s, c.Bytes())
	var d deletion
	if err := d.parse(c); err != nil {
		return err
	}
	if g == nil {
		return d.replyEach(c, nil)
	}
	return d.replyEach(c, func(id stream.ID) int64 {
		if !g.Ack(fx, id) {
			return entryMissing
		}
		return max(d.remove(s, fx, id), entryDeleted) // one that was pending counts even if it had been deleted
	})
}
