package games

import (
	"maps"
	"slices"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/engine/grid"
)

// packedViews decodes each packed reply and follows every reference in it. It keeps the views of the checked players.
type packedViews struct {
	*arena
	views     map[int]map[int]grid.Point
	changes   grid.Changes
	ids       []int32 // by row
	forwarded int     // the sum of the ids in all changes; adding them up stands in for sending them to players
}

func (c *packedViews) form() string { return "PACKED" }

func (c *packedViews) apply(reply []byte, full bool) error {
	if full {
		c.views = map[int]map[int]grid.Point{}
	}
	if err := c.changes.Decode(reply); err != nil {
		return err
	}
	c.ids = c.ids[:0]
	for i := range c.changes.Rows {
		c.ids = append(c.ids, int32(harness.ParseLength(c.changes.Rows[i].Name)))
	}
	ids, every, sum := c.ids, int32(c.checkEvery()), 0
	for change := range c.changes.All {
		for _, rows := range [...][]int32{change.Entered, change.Moved, change.Left} {
			for _, row := range rows {
				sum += int(ids[row])
			}
		}
		if id := ids[change.Observer]; id%every == 0 {
			c.hold(int(id), change)
		}
	}
	c.forwarded += sum
	return nil
}

func (c *packedViews) hold(id int, change grid.Change) {
	if c.views[id] == nil {
		c.views[id] = map[int]grid.Point{}
	}
	view := c.views[id]
	for _, rows := range [...][]int32{change.Entered, change.Moved} {
		for _, row := range rows {
			view[int(c.ids[row])] = c.changes.Rows[row].At
		}
	}
	for _, row := range change.Left {
		delete(view, int(c.ids[row]))
	}
}

func (c *packedViews) check(isOwn func(id int) bool) error {
	for id := 0; id < c.players; id += c.checkEvery() {
		if !isOwn(id) {
			continue
		}
		if err := c.checkView(id, slices.Collect(maps.Keys(c.views[id]))); err != nil {
			return err
		}
		for other, at := range c.views[id] {
			if err := c.checkPosition(other, at); err != nil {
				return err
			}
		}
	}
	return nil
}
