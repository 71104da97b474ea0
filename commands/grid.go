package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/grid"
)

const errNoGrid replyError = "ERR no such grid; make it with GRID.CREATE"

func gridFamily() family {
	const change = flagWrite | flagDenyOOM
	return family{group: "grid", types: []*engine.Type{grid.Type}, specs: []spec{
		{name: "grid.create", arity: -3, flags: change | flagFast, keys: firstKey(writes), run: runGridCreate,
			syntax: "key size [DIM dimensions]", summary: "Makes a grid with cells of a size, in 2 or 3 dimensions."},
		{name: "grid.move", arity: -5, flags: change | flagJoins, keys: firstKey(updates), moreKeys: queryKeys(5),
			run: runGridMove, syntax: "key entity x y [z]" + memberOptionSyntax + " [VIEW" + viewOptionSyntax + "]",
			summary: "Sets an entity's position, deadline and fields, and can return its view."},
		{name: "grid.mmove", arity: -6, flags: change, keys: firstKey(writes), run: runGridMMove,
			syntax: "key dimensions entity x y [z] [entity x y [z] ...]", summary: "Moves many entities."},
		{name: "grid.mmovepacked", arity: 3, flags: change, keys: firstKey(writes), run: runGridMMovePacked,
			syntax: "key blob", summary: "Moves many entities, given in a binary form."},
		{name: "grid.del", arity: -3, flags: flagWrite | flagFast, keys: firstKey(writes), run: runGridDel,
			syntax: "key entity [entity ...]", summary: "Removes entities."},
		{name: "grid.get", arity: 3, flags: flagReadOnly | flagFast, keys: firstKey(reads), run: runGridGet,
			syntax: "key entity", summary: "Returns an entity's position, cell, time to live and fields."},
		{name: "grid.cell", arity: -4, flags: flagReadOnly, keys: firstKey(reads), run: runGridCell,
			syntax: "key cx cy [cz]", summary: "Lists the entities in one cell."},
		{name: "grid.info", arity: 2, flags: flagReadOnly | flagFast, keys: firstKey(reads), run: runGridInfo,
			syntax: "key", summary: "Returns a grid's settings and counts."},
		{name: "grid.view", arity: -4, flags: flagReadOnly | flagJoins, keys: firstKey(reads), moreKeys: queryKeys(2),
			run: runGridView, syntax: "key <FROMMEMBER entity|FROMPOS x y [z]>" + viewOptionSyntax,
			summary: "Lists the entities around an entity or a point, nearest first."},
		{name: "grid.watch", arity: -5, flags: flagReadOnly | flagAnyKey, keys: firstKey(reads), run: runGridWatch,
			syntax: "key group [RING rings|RADIUS radius [HIDE radius]] [COUNT count]" + phaseSyntax +
				" ENTITIES count entity [entity ...]",
			summary: "Adds observers to a watch group, or changes their view."},
		{name: "grid.unwatch", arity: -3, flags: flagReadOnly, keys: firstKey(reads), run: runGridUnwatch,
			syntax: "key group [entity [entity ...]]", summary: "Removes observers from a watch group, or the group."},
		{name: "grid.poll", arity: -4, flags: flagReadOnly | flagBlocking | flagAnyKey, keys: firstKey(reads),
			run: runGridPoll, syntax: "key group frame [BLOCK milliseconds] [PACKED]",
			summary: "Returns what has changed in the views of a watch group."},
		{name: "phase.move", arity: 4, flags: change, keys: keyed(keyAt(1, updates), keyAt(2, writes)),
			run: runPhaseMove, syntax: "source destination member",
			summary: "Moves a member from one grid or geo key to another."},
	}}
}

// writeGrid opens a grid that must exist.
func (c *call) writeGrid(key []byte) (*grid.Grid, *engine.Effects, error) {
	g, fx, err := engine.Write[*grid.Grid](c.tx, key)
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

// position reads dim finite coordinates. If dim is 0 it reads two, and a third if a number follows.
func (a *cursor) position(dim int) (p position) {
	for p.dim < max(dim, 2) || dim == 0 && p.dim == 2 && a.atNumber() {
		axis := "xyz"[p.dim : p.dim+1]
		p.Point[p.dim] = a.number(axis)
		if math.IsInf(p.Point[p.dim], 0) {
			a.fail(errorf("%s %s is not finite", axis, a.previous()))
		}
		p.dim++
	}
	return p
}

func (p *position) fits(space grid.Space) error { return space.Check(p.Point[:p.dim]) }

func runGridCreate(c *call) error {
	key, space := c.bytes(), grid.Space{Size: c.number("size"), Dim: 2}
	if space.Size < grid.MinSize || space.Size > grid.MaxSize {
		c.fail(errorf("size %s is outside %v..%v", c.previous(), grid.MinSize, grid.MaxSize))
	}
	if c.accept("DIM") {
		space.Dim = int(c.whole("DIM", 2, 3))
	}
	if err := c.done(); err != nil {
		return err
	}
	g, fx, err := engine.Create[*grid.Grid](c.tx, key, grid.Type)
	switch {
	case err != nil:
		return err
	case g.Empty():
		g.Define(fx, space)
	case g.Space() != space:
		return errorf("the grid exists with size %v and DIM %d", g.Space().Size, g.Space().Dim)
	}
	c.out.OK()
	return nil
}

func runGridMove(c *call) error {
	key, entity, to, options := c.bytes(), c.bytes(), c.position(0), scratch[memberOptions](c)
	defer options.reset()
	var view *gridView
	for c.more() && view == nil {
		if keyword := c.keyword(); keyword == "VIEW" {
			view = scratch[gridView](c)
		} else if !options.parse(c, keyword) {
			c.failUnknown()
		}
	}
	if view != nil {
		defer view.reset()
		for c.more() {
			view.parseOption(c, c.keyword())
		}
	}
	if err := c.done(); err != nil {
		return err
	}
	g, fx, err := c.writeGrid(key)
	if err == nil {
		err = to.fits(g.Space())
	}
	if err == nil && view != nil {
		err = view.open(c, key)
	}
	if err != nil {
		return err
	}
	move := grid.Move{To: to.Point, KeepDeadline: options.keepTTL, Fields: options.fields}
	if options.ttl != 0 {
		move.Deadline = c.tx.Now() + options.ttl
	}
	if added := g.Move(fx, entity, &move, c.tx); view == nil {
		c.out.Bool(added)
		return nil
	}
	view.world.Renumber()
	return view.replyFor(c, entity)
}

// A gridBatch holds the moves of GRID.MMOVE in their packed form.
type gridBatch struct{ packed []byte }

func runGridMMove(c *call) error {
	const maxKeptBytes = 1 << 16
	key, dim, batch := c.bytes(), int(c.whole("the number of dimensions", 2, 3)), scratch[gridBatch](c)
	if c.remaining()%(1+dim) != 0 {
		c.fail(errorf("each entity needs a name and %d coordinates, but %d arguments follow", dim, c.remaining()))
	}
	packed := grid.AppendHeader(batch.packed[:0], dim, c.remaining()/(1+dim))
	for c.more() {
		entity, to := c.bytes(), c.position(dim)
		packed = grid.AppendRow(packed, entity, &to.Point, dim)
	}
	if cap(packed) <= maxKeptBytes {
		batch.packed = packed
	}
	if err := c.done(); err != nil {
		return err
	}
	return c.moveAll(key, packed)
}

func runGridMMovePacked(c *call) error { return c.moveAll(c.bytes(), c.bytes()) }

func (c *call) moveAll(key, packed []byte) error {
	g, fx, err := c.writeGrid(key)
	if err != nil {
		return err
	}
	batch, err := g.Space().ReadMoves(packed)
	if err != nil {
		return err
	}
	c.out.Int(int64(g.MoveAll(fx, batch, c.tx)))
	return nil
}

func runGridDel(c *call) error {
	g, fx, err := c.writeGrid(c.bytes())
	if err != nil {
		return err
	}
	var removed int64
	for _, entity := range c.rest() {
		if g.Remove(fx, entity, c.tx) {
			removed++
		}
	}
	c.out.Int(removed)
	return nil
}

func runGridGet(c *call) error {
	g, err := engine.Read[*grid.Grid](c.tx, c.bytes())
	if g == nil {
		c.out.Null()
		return err
	}
	at, x, found := g.Get(c.bytes(), c.tx)
	if !found {
		c.out.Null()
		return nil
	}
	dim, cell := g.Space().Dim, g.Space().CellOf(&at)
	c.out.Map(4)
	c.out.BulkString("pos")
	c.replyDoubles(at[:dim])
	c.out.BulkString("cell")
	c.out.Array(dim)
	for _, n := range []int32{cell.X, cell.Y, cell.Z}[:dim] {
		c.out.Int(int64(n))
	}
	c.out.BulkString("pttl")
	c.replyPTTL(x.Deadline)
	c.out.BulkString("fields")
	c.replyFields(x.Fields)
	return nil
}

func runGridCell(c *call) error {
	axis := func(name string) int32 { return int32(c.whole(name, math.MinInt32, math.MaxInt32)) }
	key, cell, dim := c.bytes(), grid.Cell{X: axis("cx"), Y: axis("cy")}, 2
	if c.more() {
		cell.Z, dim = axis("cz"), 3
	}
	if err := c.done(); err != nil {
		return err
	}
	g, err := engine.Read[*grid.Grid](c.tx, key)
	start, count := c.out.Begin(), 0
	if g != nil {
		if err := g.Space().CheckDim(dim); err != nil {
			return err
		}
		g.InCell(cell, c.tx, func(entity []byte) {
			c.out.Bulk(entity)
			count++
		})
	}
	c.out.EndArray(start, count)
	return err
}

func runGridInfo(c *call) error {
	key := c.bytes()
	g, err := engine.Read[*grid.Grid](c.tx, key)
	if g == nil {
		c.out.Null()
		return err
	}
	count := func(name string, n int) {
		c.out.BulkString(name)
		c.out.Int(int64(n))
	}
	c.out.Map(5)
	c.out.BulkString("size")
	c.out.PlainDouble(g.Space().Size)
	count("dim", g.Space().Dim)
	count("entities", g.Len(c.tx))
	count("cells", g.Cells(c.tx))
	count("groups", c.inst.watchGroups.count(c.tx.DB, key))
	return nil
}
