package grids

import (
	"bytes"
	"errors"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/grid"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func (groups *watchGroups) runGridWatch(c *call.Call, memory ClientMemory) error {
	key, name := c.Bytes(), c.Bytes()
	var (
		sight                sightOption
		phases               query.PhaseOption
		entities             [][]byte
		hasHide, hasEntities bool
	)
	for c.More() {
		switch keyword := c.Keyword(); keyword {
		case "HIDE":
			c.Once(hasHide, "HIDE")
			hasHide, sight.Hide = true, c.Length("HIDE")
		case "ENTITIES":
			c.Once(hasEntities, "ENTITIES")
			hasEntities, entities = true, c.Counted("ENTITIES", 1)
		default:
			if !sight.parse(c, keyword) && !phases.Parse(c, keyword) {
				c.FailUnknown()
			}
		}
	}
	switch {
	case !hasEntities:
		c.Fail(call.Errorf("syntax error: ENTITIES is missing"))
	case hasHide && !sight.ByRadius:
		c.Fail(call.Errorf("HIDE needs RADIUS"))
	case hasHide && sight.Hide < sight.Radius:
		c.Fail(call.Errorf("HIDE %v is less than RADIUS %v", sight.Hide, sight.Radius))
	}
	if err := c.Done(); err != nil {
		return err
	}
	if err := openWorld(c, new(grid.World), key, phases.Keys); err != nil {
		return err
	}
	if c.InCluster() {
		c.Remote.UnlockMirrors() // a poll takes them after its group
	}
	group := groups.findOrAdd(c, memory, key, name)
	group.mu.Lock()
	defer group.mu.Unlock()
	defer group.settle()
	if !group.charge.Request(group.charge.Size() + watchCost(c.Args)) {
		if group.charge.Size() == 0 { // it is new
			groups.remove(c.Tx.DB, key, name)
		}
		return c.Server.OutOfClientMemory("the watch group")
	}
	if phases.Given && !slices.EqualFunc(group.phases, phases.Keys, bytes.Equal) {
		group.phases, group.frame = call.CloneArgs(phases.Keys), "" // also ends a poll that waits on the former keys
	}
	before := group.Len()
	group.Watch(*sight.rule(), entities...)
	c.Tx.Wake(key)
	c.Out.Int(int64(group.Len() - before))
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

func (groups *watchGroups) runGridUnwatch(c *call.Call) error {
	key, name, entities := c.Bytes(), c.Bytes(), c.Rest()
	group, err := groups.find(c.Tx.DB, key, name)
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
		groups.remove(c.Tx.DB, key, name)
		group.Group = grid.Group{} // so a poll that has just found it does not wait
		c.Tx.Wake(key)
	}
	c.Out.Int(int64(before - group.Len()))
	return nil
}

type pollOptions struct {
	blocks, packed bool
	timeout        int64
}

func parsePollOptions(c *call.Call) (o pollOptions) {
	for c.More() {
		switch c.Keyword() {
		case "BLOCK":
			c.Once(o.blocks, "BLOCK")
			o.blocks, o.timeout = true, c.TimeoutMillis()
		case "PACKED":
			o.packed = true
		default:
			c.FailUnknown()
		}
	}
	return o
}

func (groups *watchGroups) runGridPoll(c *call.Call) error {
	key, name, frame, options := c.Bytes(), c.Bytes(), c.Bytes(), parsePollOptions(c)
	if err := c.Done(); err != nil {
		return err
	}
	group, err := groups.find(c.Tx.DB, key, name)
	if err != nil {
		return err
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	defer group.settle()
	group.polled.Store(c.Tx.Now())
	var world grid.World
	if err := openWorld(c, &world, key, group.phases); err != nil {
		return err
	}
	maxPairs := c.Server.Settings().GridMaxPairs
	full, err := group.Poll(&world, group.frame == "" || group.frame != string(frame), maxPairs)
	switch {
	case errors.Is(err, grid.ErrOverBudget):
		return c.Server.OutOfClientMemory("the watch group")
	case err != nil:
		return call.Errorf("%v for grid-max-pairs (%d); give them a COUNT, or a smaller RING or RADIUS", err, maxPairs)
	case full || group.HasNews():
		group.nextFrame()
	case options.blocks:
		return c.Server.Block(group.waitFor(key, options))
	}
	beginPollReply(c.Out, group.frame, full)
	if options.packed {
		c.Out.BulkFrom(group.ChangesLen(), group.AppendChanges)
		return nil
	}
	const copies = 3 // the packed changes, and their words decoded
	if !c.Server.Affords(copies * group.ChangesLen()) {
		return c.Server.OutOfClientMemory("the reply")
	}
	return replyChanges(c, group.AppendChanges(nil))
}

// waitFor describes the wait of a poll without news. While it lasts the group does not lapse.
func (g *watchGroup) waitFor(key []byte, options pollOptions) call.Wait {
	frame, dim := g.frame, g.Dim()
	return call.Wait{
		Keys: append([][]byte{key}, g.phases...), Timeout: options.timeout, OnDelete: true, StillWaiting: g.polled.Store,
		TimedOut: func(out *resp.Writer) {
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
func replyChanges(c *call.Call, packed []byte) error {
	out := c.Out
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
				c.ReplyEncoded(spelled.Buf[ends[row]:ends[row+1]])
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
