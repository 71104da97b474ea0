package grids

import (
	"bytes"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/grid"
)

type watchOptions struct {
	sight      sightOption
	phases     query.PhaseOption
	filters    query.Filters
	filterArgs [][]byte
	fields     [][]byte
	hasFields  bool
	entities   [][]byte
}

func (o *watchOptions) parse(c *call.Call) {
	var hasHide, hasEntities bool
	for c.More() {
		start := c.Next
		switch keyword := c.Keyword(); {
		case keyword == "HIDE":
			c.Once(hasHide, "HIDE")
			hasHide, o.sight.Hide = true, c.Length("HIDE")
		case keyword == "ENTITIES":
			c.Once(hasEntities, "ENTITIES")
			hasEntities, o.entities = true, c.Counted("ENTITIES", 1)
		case keyword == "FIELDS":
			o.parseFields(c)
		case o.filters.Parse(c, keyword):
			o.filterArgs = append(o.filterArgs, c.Args[start:min(c.Next, len(c.Args))]...)
		case !o.sight.parse(c, keyword) && !o.phases.Parse(c, keyword):
			c.FailUnknown()
		}
	}
	switch {
	case !hasEntities:
		c.Fail(call.Errorf("syntax error: ENTITIES is missing"))
	case hasHide && !o.sight.ByRadius:
		c.Fail(call.Errorf("HIDE needs RADIUS"))
	case hasHide && o.sight.Hide < o.sight.Radius:
		c.Fail(call.Errorf("HIDE %v is less than RADIUS %v", o.sight.Hide, o.sight.Radius))
	}
}

// parseFields keeps the first of those that are named twice.
func (o *watchOptions) parseFields(c *call.Call) {
	c.Once(o.hasFields, "FIELDS")
	o.hasFields = true
	fields := c.Counted("FIELDS", 1)
	if len(fields) > grid.MaxFields {
		c.Fail(call.Errorf("FIELDS takes at most %d fields", grid.MaxFields))
		return
	}
	for _, field := range fields {
		if !slices.ContainsFunc(o.fields, func(other []byte) bool { return bytes.Equal(other, field) }) {
			o.fields = append(o.fields, field)
		}
	}
}

// replace sets the group's phases, filters or fields, if they were given. A change makes the next reply full, which
// also ends a poll that waits on the former keys.
func (g *watchGroup) replace(setting *[][]byte, args [][]byte, given bool) {
	if given && !slices.EqualFunc(*setting, args, bytes.Equal) {
		*setting, g.frame = call.CloneArgs(args), ""
	}
}

func runGridWatch(c *call.Call, srv Server) error {
	key, name := c.Bytes(), c.Bytes()
	var o watchOptions
	o.parse(c)
	if err := c.Done(); err != nil {
		return err
	}
	if err := openWorld(c, new(grid.World), key, o.phases.Keys); err != nil {
		return err
	}
	if err := o.filters.Open(c); err != nil {
		return err
	}
	if c.InCluster() {
		c.Remote.UnlockMirrors() // a poll takes them after its group
	}
	group := srv.WatchGroups().findOrAdd(c, srv, key, name)
	group.mu.Lock()
	defer group.mu.Unlock()
	defer group.settle()
	if !group.charge.Request(group.charge.Size() + watchCost(c.Args)) {
		if group.charge.Size() == 0 { // it is new
			srv.WatchGroups().remove(c.Tx.DB, key, name)
		}
		return c.Server.OutOfClientMemory("the watch group")
	}
	group.replace(&group.phases, o.phases.Keys, o.phases.Given)
	group.replace(&group.filters, o.filterArgs, len(o.filterArgs) > 0)
	group.replace(&group.fields, o.fields, o.hasFields)
	before := group.Len()
	group.Watch(*o.sight.rule(), o.entities...)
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

func runGridUnwatch(c *call.Call, srv Server) error {
	key, name, entities := c.Bytes(), c.Bytes(), c.Rest()
	group, err := srv.WatchGroups().find(c.Tx.DB, key, name)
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
		srv.WatchGroups().remove(c.Tx.DB, key, name)
		group.Group = grid.Group{} // so a poll that has just found it does not wait
		c.Tx.Wake(key)
	}
	c.Out.Int(int64(before - group.Len()))
	return nil
}
