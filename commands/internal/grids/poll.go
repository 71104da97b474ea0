package grids

import (
	"errors"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/grid"
	"github.com/ninegrid/ninegrid/internal/resp"
)

type pollOptions struct {
	blocks          bool
	binary, compact bool // binary is either PACKED or COMPACT
	timeout         int64
}

func parsePollOptions(c *call.Call) (o pollOptions) {
	for c.More() {
		switch keyword := c.Keyword(); keyword {
		case "BLOCK":
			c.Once(o.blocks, "BLOCK")
			o.blocks, o.timeout = true, c.TimeoutMillis()
		case "PACKED", "COMPACT":
			c.Once(o.binary && o.compact != (keyword == "COMPACT"), "of PACKED and COMPACT")
			o.binary, o.compact = true, keyword == "COMPACT"
		default:
			c.FailUnknown()
		}
	}
	return o
}

func runGridPoll(c *call.Call, srv Server) error {
	key, name, frame, options := c.Bytes(), c.Bytes(), c.Bytes(), parsePollOptions(c)
	if err := c.Done(); err != nil {
		return err
	}
	group, err := srv.WatchGroups().find(c.Tx.DB, key, name)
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
	filters, err := group.openFilters(c)
	if err != nil {
		return err
	}
	maxPairs := c.Server.Settings().GridMaxPairs
	request := grid.Request{Restart: group.frame == "" || group.frame != string(frame), Compact: options.compact,
		MaxPairs: maxPairs, Fields: group.fields, FilterReadsKeys: len(filters.Keys()) > 0}
	if !filters.Empty() {
		request.Filter = &filters.Filter
	}
	full, err := group.Poll(&world, &request)
	switch {
	case errors.Is(err, grid.ErrOverBudget):
		return c.Server.OutOfClientMemory("the watch group")
	case err != nil:
		return call.Errorf("%v for grid-max-pairs (%d); give them a COUNT, or a smaller RING or RADIUS", err, maxPairs)
	case full || group.HasNews():
		group.nextFrame()
	case options.blocks:
		return c.Server.Block(group.waitFor(append(filters.Keys(), key), options))
	}
	beginPollReply(c.Out, group.frame, full)
	if options.binary {
		c.Out.BulkFrom(group.ChangesLen(), group.AppendChanges)
		return nil
	}
	const copies = 3 // the packed changes, and their words decoded
	if !c.Server.TryCharge(copies * group.ChangesLen()) {
		return c.Server.OutOfClientMemory("the reply")
	}
	return replyChanges(c, group.AppendChanges(nil))
}

// openFilters parses the group's filters, which GRID.WATCH has checked, and reads their keys under the caller's rights.
func (g *watchGroup) openFilters(c *call.Call) (*query.Filters, error) {
	filters, own := new(query.Filters), c.Cursor
	c.Cursor = call.Cursor{Args: g.filters}
	for c.More() {
		filters.Parse(c, c.Keyword())
	}
	c.Cursor = own
	return filters, filters.Open(c)
}

// waitFor describes the wait of a poll without news. While it lasts the group does not lapse.
func (g *watchGroup) waitFor(keys [][]byte, options pollOptions) call.Wait {
	request := grid.Request{Compact: options.compact, Fields: g.fields}
	frame, dim := g.frame, g.Dim()
	return call.Wait{
		Keys: slices.Concat(keys, g.phases), Timeout: options.timeout, OnDelete: true, StillWaiting: g.polled.Store,
		TimedOut: func(out *resp.Writer) {
			beginPollReply(out, frame, false)
			if options.binary {
				out.Bulk(request.AppendNoChanges(nil, dim))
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
	fields := len(changes.Fields)
	for i, row := range changes.Rows {
		spelled.Array(1 + changes.Dim + min(fields, 1))
		spelled.Bulk(row.Name)
		for _, coordinate := range row.At[:changes.Dim] {
			spelled.PlainDouble(coordinate)
		}
		if fields > 0 {
			spellFields(&spelled, changes.Fields, changes.Values[i*fields:][:fields])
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

// spellFields writes a map of the fields whose values are not nil.
func spellFields(out *resp.Writer, names, values [][]byte) {
	present := 0
	for _, value := range values {
		if value != nil {
			present++
		}
	}
	out.Map(present)
	for i, value := range values {
		if value != nil {
			out.Bulk(names[i])
			out.Bulk(value)
		}
	}
}
