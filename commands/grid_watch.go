package commands

import (
	"bytes"
	"errors"
	"slices"

	"github.com/ninegrid/ninegrid/engine/grid"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func runGridWatch(c *call) error {
	key, name := c.bytes(), c.bytes()
	var (
		sight                sightOption
		phases               phaseOption
		entities             [][]byte
		hasHide, hasEntities bool
	)
	for c.more() {
		switch keyword := c.keyword(); keyword {
		case "HIDE":
			c.once(hasHide, "HIDE")
			hasHide, sight.Hide = true, c.length("HIDE")
		case "ENTITIES":
			c.once(hasEntities, "ENTITIES")
			hasEntities, entities = true, c.counted("ENTITIES", 1)
		default:
			if !sight.parse(c, keyword) && !phases.parse(c, keyword) {
				c.failUnknown()
			}
		}
	}
	switch {
	case !hasEntities:
		c.fail(errorf("syntax error: ENTITIES is missing"))
	case hasHide && !sight.ByRadius:
		c.fail(errorf("HIDE needs RADIUS"))
	case hasHide && sight.Hide < sight.Radius:
		c.fail(errorf("HIDE %v is less than RADIUS %v", sight.Hide, sight.Radius))
	}
	if err := c.done(); err != nil {
		return err
	}
	if err := c.openWorld(new(grid.World), key, phases.keys); err != nil {
		return err
	}
	c.unlockMirrors() // a poll takes them after its group
	group := c.findOrAddGroup(key, name)
	group.mu.Lock()
	defer group.mu.Unlock()
	defer group.settle()
	if !group.charge.Request(group.charge.Size() + watchCost(c.args)) {
		if group.charge.Size() == 0 { // it is new
			c.inst.watchGroups.remove(c.tx.DB, key, name)
		}
		return c.inst.outOfClientMemory("the watch group")
	}
	if phases.given && !slices.EqualFunc(group.phases, phases.keys, bytes.Equal) {
		group.phases, group.frame = cloneArgs(phases.keys), "" // also ends a poll that waits on the former keys
	}
	before := group.Len()
	group.Watch(*sight.rule(), entities...)
	c.tx.Wake(key)
	c.out.Int(int64(group.Len() - before))
	return nil
}

// watchCost is the most that a GRID.WATCH adds to its group.
func watchCost(args [][]byte) (size int64) {
	const perObserver = 128
	for _, arg := range args {
		size += perObserver + int64(len(arg))
	}
	return size
}

func runGridUnwatch(c *call) error {
	key, name, entities := c.bytes(), c.bytes(), c.rest()
	group, err := c.inst.watchGroups.find(c.tx.DB, key, name)
	if err != nil {
		return err
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	before := group.Len()
	for _, entity := range entities {
		group.Unwatch(entity)
	}
	group.settle()
	if len(entities) == 0 {
		c.inst.watchGroups.remove(c.tx.DB, key, name)
		group.Group = grid.Group{} // so a poll that has just found it does not wait
		c.tx.Wake(key)
	}
	c.out.Int(int64(before - group.Len()))
	return nil
}

type pollOptions struct {
	blocks, packed bool
	timeout        int64
}

func parsePollOptions(c *call) (o pollOptions) {
	for c.more() {
		switch c.keyword() {
		case "BLOCK":
			c.once(o.blocks, "BLOCK")
			o.blocks, o.timeout = true, c.timeoutMillis()
		case "PACKED":
			o.packed = true
		default:
			c.failUnknown()
		}
	}
	return o
}

func runGridPoll(c *call) error {
	key, name, frame, options := c.bytes(), c.bytes(), c.bytes(), parsePollOptions(c)
	if err := c.done(); err != nil {
		return err
	}
	group, err := c.inst.watchGroups.find(c.tx.DB, key, name)
	if err != nil {
		return err
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	defer group.settle()
	group.polled.Store(c.tx.Now())
	var world grid.World
	if err := c.openWorld(&world, key, group.phases); err != nil {
		return err
	}
	maxPairs := c.inst.Settings().GridMaxPairs
	full, err := group.Poll(&world, group.frame == "" || group.frame != string(frame), maxPairs)
	switch {
	case errors.Is(err, grid.ErrOverBudget):
		return c.inst.outOfClientMemory("the watch group")
	case err != nil:
		return errorf("%v for grid-max-pairs (%d); give them a COUNT, or a smaller RING or RADIUS", err, maxPairs)
	case full || group.HasNews():
		group.nextFrame()
	case options.blocks:
		return c.block(group.waitFor(key, options))
	}
	beginPollReply(c.out, group.frame, full)
	if options.packed {
		c.out.BulkFrom(group.ChangesLen(), group.AppendChanges)
		return nil
	}
	const copies = 3 // the packed changes, and their words decoded
	if !c.affords(copies * group.ChangesLen()) {
		return c.inst.outOfClientMemory("the reply")
	}
	return c.replyChanges(group.AppendChanges(nil))
}

// waitFor describes the wait of a poll without news. While it lasts the group does not lapse.
func (g *watchGroup) waitFor(key []byte, options pollOptions) wait {
	frame, dim := g.frame, g.Dim()
	return wait{
		keys: append([][]byte{key}, g.phases...), timeout: options.timeout, onDelete: true, stillWaiting: g.polled.Store,
		timedOut: func(out *resp.Writer) {
			beginPollReply(out, frame, false)
			if options.packed {
				out.Bulk(grid.AppendNoChanges(nil, dim))
			} else {
				out.Array(0)
			}
		},
	}
}

func beginPollReply(out *resp.Writer, frame string, full bool) {
	out.Array(3)
	out.BulkString(frame)
	out.Bool(full)
}

// replyChanges spells packed changes as arrays. An entity is in many views, so each row is spelled once and copied.
func (c *call) replyChanges(packed []byte) error {
	out := c.out
	var changes grid.Changes
	if err := changes.Decode(packed); err != nil {
		return err
	}
	spelled, ends := resp.Writer{RESP3: out.RESP3}, make([]int, 1, 1+len(changes.Rows))
	for _, row := range changes.Rows {
		spelled.Array(1 + changes.Dim)
		spelled.Bulk(row.Name)
		for _, coordinate := range row.At[:changes.Dim] {
			spelled.PlainDouble(coordinate)
		}
		ends = append(ends, len(spelled.Buf))
	}
	start, count := out.Begin(), 0
	for change := range changes.All {
		out.Array(4)
		out.Bulk(changes.Rows[change.Observer].Name)
		for _, rows := range [...][]int32{change.Entered, change.Moved} {
			out.Array(len(rows))
			for _, row := range rows {
				c.replyEncoded(spelled.Buf[ends[row]:ends[row+1]])
			}
		}
		out.Array(len(change.Left))
		for _, row := range change.Left {
			out.Bulk(changes.Rows[row].Name)
		}
		count++
	}
	out.EndArray(start, count)
	return nil
}
