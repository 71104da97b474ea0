// Package grids has the GRID commands, for the flat worlds of games.
package grids

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/grid"
)

const errNoGrid call.Error = "ERR no such grid; make it with GRID.CREATE"

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const change = call.FlagWrite | call.FlagDenyOOM
	return call.Family{Group: "grid", Types: []*engine.Type{grid.Type}, Specs: []call.Spec{
		{Name: "grid.create", Arity: -3, Flags: change | call.FlagFast, Keys: call.FirstKey(call.Writes),
			Run: runGridCreate, Syntax: "key size [DIM dimensions]",
			Summary: "Makes a grid with cells of a size, in 2 or 3 dimensions."},
		{Name: "grid.move", Arity: -5, Flags: change | call.FlagJoins, Keys: call.FirstKey(call.Updates),
			MoreKeys: query.Keys(5), Run: runGridMove,
			Syntax:  "key entity x y [z]" + query.MemberOptionSyntax + " [VIEW" + viewOptionSyntax + "]",
			Summary: "Sets an entity's position, deadline and fields, and can return its view."},
		{Name: "grid.mmove", Arity: -6, Flags: change, Keys: call.FirstKey(call.Writes), Run: runGridMMove,
			Syntax: "key dimensions entity x y [z] [entity x y [z] ...]", Summary: "Moves many entities."},
		{Name: "grid.mmovepacked", Arity: 3, Flags: change, Keys: call.FirstKey(call.Writes), Run: runGridMMovePacked,
			Syntax: "key blob", Summary: "Moves many entities, given in a binary form."},
		{Name: "grid.mexpire", Arity: -4, Flags: call.FlagWrite, Keys: call.FirstKey(call.Writes), Run: runGridMExpire,
			Syntax: "key milliseconds entity [entity ...]", Summary: "Sets the time to live of many entities."},
		{Name: "grid.del", Arity: -3, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Writes),
			Run: runGridDel, Syntax: "key entity [entity ...]", Summary: "Removes entities."},
		{Name: "grid.get", Arity: 3, Flags: call.FlagReadOnly | call.FlagFast, Keys: call.FirstKey(call.Reads),
			Run: runGridGet, Syntax: "key entity", Summary: "Returns an entity's position, cell, time to live and fields."},
		{Name: "grid.cell", Arity: -4, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), Run: runGridCell,
			Syntax: "key cx cy [cz]", Summary: "Lists the entities in one cell."},
		{Name: "grid.info", Arity: 2, Flags: call.FlagReadOnly | call.FlagFast, Keys: call.FirstKey(call.Reads),
			Run: call.With(runGridInfo), Syntax: "key", Summary: "Returns a grid's settings and counts."},
		{Name: "grid.view", Arity: -4, Flags: call.FlagReadOnly | call.FlagJoins, Keys: call.FirstKey(call.Reads),
			MoreKeys: query.Keys(2), Run: runGridView,
			Syntax:  "key <FROMMEMBER entity|FROMPOS x y [z]>" + viewOptionSyntax,
			Summary: "Lists the entities around an entity or a point, nearest first."},
		{Name: "grid.watch", Arity: -5, Flags: call.FlagReadOnly | call.FlagStateful | call.FlagAnyKey,
			Keys: call.FirstKey(call.Reads), Run: call.With(runGridWatch),
			Syntax: "key group [RING rings|RADIUS radius [HIDE radius]] [COUNT count]" + query.PhaseSyntax +
				query.FilterSyntax + " [FIELDS count field [field ...]] ENTITIES count entity [entity ...]",
			Summary: "Adds observers to a watch group, or changes their view."},
		{Name: "grid.unwatch", Arity: -3, Flags: call.FlagReadOnly | call.FlagStateful, Keys: call.FirstKey(call.Reads),
			Run: call.With(runGridUnwatch), Syntax: "key group [entity [entity ...]]",
			Summary: "Removes observers from a watch group, or the group."},
		{Name: "grid.poll", Arity: -4, Flags: call.FlagReadOnly | call.FlagBlocking | call.FlagAnyKey,
			Keys: call.FirstKey(call.Reads), Run: call.With(runGridPoll),
			Syntax:  "key group frame [BLOCK milliseconds] [PACKED|COMPACT]",
			Summary: "Returns what has changed in the views of a watch group."},
	}}
}

// writeGrid opens a grid that must exist.
func writeGrid(c *call.Call, key []byte) (*grid.Grid, *engine.Effects, error) {
	g, fx, err := engine.Write[*grid.Grid](c.Tx, key)
	if err == nil && g == nil {
		err = errNoGrid
	}
	return g, fx, err
}

// A position is a point as a command gave it, before the grid is known.
type position struct {
	grid.Point
	dim int
}

// parsePosition reads dim finite coordinates. If dim is 0 it reads two, and a third if a number follows.
func parsePosition(c *call.Call, dim int) (p position) {
	for p.dim < max(dim, 2) || dim == 0 && p.dim == 2 && c.AtNumber() {
		axis := "xyz"[p.dim : p.dim+1]
		p.Point[p.dim] = c.Number(axis)
		if math.IsInf(p.Point[p.dim], 0) {
			c.Fail(call.Errorf("%s %s is not finite", axis, c.Previous()))
		}
		p.dim++
	}
	return p
}

func (p *position) fits(space grid.Space) error { return space.Check(p.Point[:p.dim]) }

func runGridCreate(c *call.Call) error {
	key, space := c.Bytes(), grid.Space{Size: c.Number("size"), Dim: 2}
	if space.Size < grid.MinSize || space.Size > grid.MaxSize {
		c.Fail(call.Errorf("size %s is outside %v..%v", c.Previous(), grid.MinSize, grid.MaxSize))
	}
	if c.Accept("DIM") {
		space.Dim = int(c.Whole("DIM", 2, 3))
	}
	if err := c.Done(); err != nil {
		return err
	}
	g, fx, err := engine.Create[*grid.Grid](c.Tx, key, grid.Type)
	switch {
	case err != nil:
		return err
	case g.Empty():
		g.Define(fx, space)
	case g.Space() != space:
		return call.Errorf("the grid exists with size %v and DIM %d", g.Space().Size, g.Space().Dim)
	}
	c.Out.OK()
	return nil
}

func runGridMove(c *call.Call) error {
	key, entity, to, options := c.Bytes(), c.Bytes(), parsePosition(c, 0), call.Scratch[query.MemberOptions](c)
	defer options.Reset()
	var view *gridView
	for c.More() && view == nil {
		if keyword := c.Keyword(); keyword == "VIEW" {
			view = call.Scratch[gridView](c)
		} else if !options.Parse(c, keyword) {
			c.FailUnknown()
		}
	}
	if view != nil {
		defer view.reset()
		for c.More() {
			view.parseOption(c, c.Keyword())
		}
	}
	if err := c.Done(); err != nil {
		return err
	}
	g, fx, err := writeGrid(c, key)
	if err == nil {
		err = to.fits(g.Space())
	}
	if err == nil && view != nil {
		err = view.open(c, key)
	}
	if err != nil {
		return err
	}
	move := grid.Move{To: to.Point, KeepDeadline: options.KeepTTL, Fields: options.Fields}
	if options.TTL != 0 {
		move.Deadline = c.Tx.Now() + options.TTL
	}
	if added := g.Move(fx, entity, &move, c.Tx); view == nil {
		c.Out.Bool(added)
		return nil
	}
	view.world.Renumber()
	return view.replyFor(c, entity)
}

// A gridBatch holds the moves of GRID.MMOVE in their packed form.
type gridBatch struct{ packed []byte }

func runGridMMove(c *call.Call) error {
	const maxKeptBytes = 1 << 16
	key, dim, batch := c.Bytes(), int(c.Whole("the number of dimensions", 2, 3)), call.Scratch[gridBatch](c)
	if c.Remaining()%(1+dim) != 0 {
		c.Fail(call.Errorf("each entity needs a name and %d coordinates, but %d arguments follow", dim, c.Remaining()))
	}
	packed := grid.AppendHeader(batch.packed[:0], dim, c.Remaining()/(1+dim))
	for c.More() {
		entity, to := c.Bytes(), parsePosition(c, dim)
		packed = grid.AppendRow(packed, entity, &to.Point, dim)
	}
	if cap(packed) <= maxKeptBytes {
		batch.packed = packed
	}
	if err := c.Done(); err != nil {
		return err
	}
	return moveAll(c, key, packed)
}

func runGridMMovePacked(c *call.Call) error { return moveAll(c, c.Bytes(), c.Bytes()) }

func moveAll(c *call.Call, key, packed []byte) error {
	g, fx, err := writeGrid(c, key)
	if err != nil {
		return err
	}
	batch, err := g.Space().ReadMoves(packed)
	if err != nil {
		return err
	}
	c.Out.Int(int64(g.MoveAll(fx, batch, c.Tx)))
	return nil
}

func runGridMExpire(c *call.Call) error {
	key, ttl, entities := c.Bytes(), c.Whole("milliseconds", 1, call.MaxMemberTime), c.Rest()
	if err := c.Done(); err != nil {
		return err
	}
	g, fx, err := writeGrid(c, key)
	if err != nil {
		return err
	}
	var found int64
	for _, entity := range entities {
		if g.SetDeadline(fx, entity, c.Tx.Now()+ttl, c.Tx) {
			found++
		}
	}
	c.Out.Int(found)
	return nil
}

func runGridDel(c *call.Call) error {
	g, fx, err := writeGrid(c, c.Bytes())
	if err != nil {
		return err
	}
	var removed int64
	for _, entity := range c.Rest() {
		if g.Remove(fx, entity, c.Tx) {
			removed++
		}
	}
	c.Out.Int(removed)
	return nil
}

func runGridGet(c *call.Call) error {
	g, err := engine.Read[*grid.Grid](c.Tx, c.Bytes())
	if g == nil {
		c.Out.Null()
		return err
	}
	at, x, found := g.Get(c.Bytes(), c.Tx)
	if !found {
		c.Out.Null()
		return nil
	}
	dim, cell := g.Space().Dim, g.Space().CellOf(&at)
	c.Out.Map(4)
	c.Out.BulkString("pos")
	query.ReplyDoubles(c, at[:dim])
	c.Out.BulkString("cell")
	c.Out.Array(dim)
	for _, n := range []int32{cell.X, cell.Y, cell.Z}[:dim] {
		c.Out.Int(int64(n))
	}
	c.Out.BulkString("pttl")
	query.ReplyPTTL(c, x.Deadline)
	c.Out.BulkString("fields")
	query.ReplyFields(c, x.Fields)
	return nil
}

func runGridCell(c *call.Call) error {
	axis := func(name string) int32 { return int32(c.Whole(name, math.MinInt32, math.MaxInt32)) }
	key, cell, dim := c.Bytes(), grid.Cell{X: axis("cx"), Y: axis("cy")}, 2
	if c.More() {
		cell.Z, dim = axis("cz"), 3
	}
	if err := c.Done(); err != nil {
		return err
	}
	g, err := engine.Read[*grid.Grid](c.Tx, key)
	start, count := c.Out.Begin(), 0
	if g != nil {
		if err := g.Space().CheckDim(dim); err != nil {
			return err
		}
		g.InCell(cell, c.Tx, func(entity []byte) {
			c.Out.Bulk(entity)
			count++
		})
	}
	c.Out.EndArray(start, count)
	return err
}

func runGridInfo(c *call.Call, srv Server) error {
	key := c.Bytes()
	g, err := engine.Read[*grid.Grid](c.Tx, key)
	if g == nil {
		c.Out.Null()
		return err
	}
	count := func(name string, n int) {
		c.Out.BulkString(name)
		c.Out.Int(int64(n))
	}
	c.Out.Map(5)
	c.Out.BulkString("size")
	c.Out.PlainDouble(g.Space().Size)
	count("dim", g.Space().Dim)
	count("entities", g.Len(c.Tx))
	count("cells", g.Cells(c.Tx))
	count("groups", srv.WatchGroups().count(c.Tx.DB, key))
	return nil
}
