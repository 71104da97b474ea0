// Package fences has the FENCE commands: named zones of a geo key, their fields, and the events of members that enter and leave
// them.
package fences

import (
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	geocmd "github.com/ninegrid/ninegrid/commands/internal/geo"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	read := call.FirstKey(call.Reads)
	return call.Family{Group: "geo", Specs: []call.Spec{
		{Name: "fence.set", Arity: -5, Flags: call.FlagWrite | call.FlagDenyOOM, Keys: call.FirstKey(call.Updates),
			MoreKeys: query.Keys(3), Run: runFenceSet, Syntax: setSyntax,
			Summary: "Sets a zone, which may write an event to a stream whenever a member enters or leaves it."},
		{Name: "fence.fset", Arity: -5, Flags: call.FlagWrite | call.FlagDenyOOM | call.FlagFast, Keys: call.FirstKey(call.Writes),
			Run: runFenceFSet, Syntax: "key name field value [field value ...]", Summary: "Sets fields of a fence."},
		{Name: "fence.del", Arity: -3, Flags: call.FlagWrite, Keys: call.FirstKey(call.Writes), Run: runFenceDel,
			Syntax: "key name [name ...]", Summary: "Removes fences, with an exit for each member inside."},
		{Name: "fence.list", Arity: 2, Flags: call.FlagReadOnly, Keys: read, Run: runFenceList, Syntax: "key",
			Summary: "Lists the fences of a geo key."},
		{Name: "fence.get", Arity: 3, Flags: call.FlagReadOnly, Keys: read, Run: runFenceGet, Syntax: "key name",
			Summary: "Returns a fence's definition."},
		{Name: "fence.at", Arity: -4, Flags: call.FlagReadOnly | call.FlagFast | call.FlagJoins, Keys: read, MoreKeys: query.Keys(4),
			Run: geocmd.RunFenceAt, Syntax: geocmd.FenceAtSyntax, Summary: "Lists the fences that contain a point."},
		{Name: "fence.nearby", Arity: -4, Flags: call.FlagReadOnly | call.FlagJoins, Keys: read, MoreKeys: query.Keys(2),
			Run: geocmd.RunFenceNearby, Syntax: geocmd.FenceNearbySyntax,
			Summary: "Lists the nearest fences, or those that meet a shape or lie within it."},
		{Name: "fence.members", Arity: 3, Flags: call.FlagReadOnly, Keys: read, Run: runFenceMembers, Syntax: "key name",
			Summary: "Lists the members inside a fence."},
	}}
}

func runFenceDel(c *call.Call) error {
	v, fx, err := c.Tx.Modify(c.Bytes())
	index, err := geocmd.AsFenced(v, err)
	if err != nil {
		return err
	}
	removed, err := index.RemoveFences(fx, c.Rest())
	c.Out.Int(int64(removed))
	return err
}

func runFenceList(c *call.Call) error {
	index, err := geocmd.AsFenced(c.Tx.ReadLive(c.Bytes()))
	if err != nil {
		return err
	}
	fences := slices.Collect(index.Fences(c.Tx))
	c.Out.Array(len(fences))
	for _, f := range fences {
		c.Out.BulkString(f.Name)
	}
	return nil
}

func runFenceMembers(c *call.Call) error {
	key := c.Bytes()
	index, err := geocmd.AsFenced(c.Tx.ReadLive(key))
	if err != nil {
		return err
	}
	f := index.Fence(c.Bytes(), c.Tx)
	if f == nil || !f.Active(c.Tx) {
		c.Out.Array(0)
		return nil
	}
	inside := index.Inside(f)
	if f.Margin == 0 {
		inside.Detach = func() { c.Detach(key) }
	} else if err := c.Tx.Need(key, engine.Exclusive); err != nil {
		return err
	}
	found := call.Scratch[geo.Search](c)
	return found.Run(index, &inside, c.Tx, func() {
		c.Out.Array(found.Len())
		for i := range found.Len() {
			c.Out.Bulk(found.Name(i))
		}
	})
}
