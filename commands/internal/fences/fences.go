// Package fences has the FENCE commands: named areas of a geo key, and the events of members that enter and leave
// them.
package fences

import (
	"bytes"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	geocmd "github.com/ninegrid/ninegrid/commands/internal/geo"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/zset"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	read := call.FirstKey(call.Reads)
	return call.Family{Group: "geo", Specs: []call.Spec{
		{Name: "fence.set", Arity: -7, Flags: call.FlagWrite | call.FlagDenyOOM, Keys: call.FirstKey(call.Updates),
			MoreKeys: fenceStreamKey, Run: runFenceSet,
			Syntax: "key name [FROMLONLAT longitude latitude] <" + geocmd.ShapeSyntax + ">" +
				query.FieldFilterSyntax + " [DWELL seconds] STREAM destination [MAXLEN count]",
			Summary: "Makes a stream get an event whenever a member enters or leaves an area."},
		{Name: "fence.del", Arity: -3, Flags: call.FlagWrite, Keys: call.FirstKey(call.Writes), Run: runFenceDel,
			Syntax: "key name [name ...]", Summary: "Removes fences, with an exit for each member inside."},
		{Name: "fence.list", Arity: 2, Flags: call.FlagReadOnly, Keys: read, Run: runFenceList, Syntax: "key",
			Summary: "Lists the fences of a geo key."},
		{Name: "fence.get", Arity: 3, Flags: call.FlagReadOnly, Keys: read, Run: runFenceGet, Syntax: "key name",
			Summary: "Returns a fence's definition."},
		{Name: "fence.at", Arity: 4, Flags: call.FlagReadOnly | call.FlagFast, Keys: read, Run: runFenceAt,
			Syntax: "key longitude latitude", Summary: "Lists the fences that contain a point."},
		{Name: "fence.members", Arity: 3, Flags: call.FlagReadOnly, Keys: read, Run: runFenceMembers, Syntax: "key name",
			Summary: "Lists the members inside a fence."},
	}}
}

// fenceStreamKey steps over every operand that is free text, as query.Keys does.
func fenceStreamKey(args [][]byte, found []call.KeyRef) []call.KeyRef {
	for options := (call.Cursor{Args: args, Next: min(3, len(args))}); options.More(); {
		switch options.Keyword() {
		case "STREAM":
			options.Bytes()
			if options.Err == nil {
				return append(found, call.KeyRef{Index: options.Next - 1, Access: call.Writes})
			}
		case "BYGEOJSON":
			options.Take(1)
		case "WHERE":
			options.Take(3)
		case "WHEREIN":
			options.Take(1)
			options.SkipCounted(1)
		case "ANYOF":
			options.SkipCounted(3)
		}
	}
	return found
}

type fenceOptions struct {
	fence.Definition
	shape                           geocmd.ShapeOption
	filters                         query.Filters
	hasOrigin, hasStream, hasMaxLen bool
}

func (o *fenceOptions) parse(c *call.Call, keyword string) {
	switch keyword {
	case "FROMLONLAT":
		c.Once(o.hasOrigin, "origin")
		o.hasOrigin, o.Origin = true, geocmd.ParsePoint(c)
	case "DWELL":
		c.Once(o.Dwell != 0, "DWELL")
		o.Dwell = 1000 * c.Whole("DWELL", 1, fence.MaxDwell/1000)
	case "STREAM":
		c.Once(o.hasStream, "STREAM")
		o.hasStream, o.Stream = true, c.Operand("STREAM's key")
	case "MAXAGE":
		c.Fail(call.Errorf("a fence cannot test MAXAGE, which changes without a write; give the reports EX"))
	case "MAXLEN":
		c.Once(o.hasMaxLen, "MAXLEN")
		o.hasMaxLen, o.MaxLen = true, c.Whole("MAXLEN", 0, math.MaxInt64)
	default:
		if !o.shape.Parse(c, keyword) && !o.filters.ParseOnFields(c, keyword) {
			c.FailUnknown()
		}
	}
}

func parseFence(c *call.Call, key []byte) (*fence.Fence, error) {
	name, o := c.Bytes(), fenceOptions{Definition: fence.Definition{MaxLen: fence.Untrimmed}}
	for c.More() {
		o.parse(c, c.Keyword())
	}
	switch {
	case o.shape.Form == 0:
		c.Fail(call.Errorf("a fence needs a shape"))
	case !o.hasStream:
		c.Fail(call.Errorf("a fence needs STREAM and the key for its events"))
	case bytes.Equal(o.Stream, key):
		c.Fail(call.Errorf("a fence's STREAM cannot be the geo key itself"))
	}
	c.Fail(o.shape.Finish(o.hasOrigin))
	if c.Err != nil {
		return nil, c.Err
	}
	o.Plan, o.Filter = o.shape.Plan, o.filters.Filter
	return fence.New(name, &o.Definition, c.Server.Settings().ShapeMaxVertices)
}

func runFenceSet(c *call.Call) error {
	key := c.Bytes()
	f, err := parseFence(c, key)
	if err != nil {
		return err
	}
	if err := geo.CheckStream(c.Tx, f); err != nil {
		return err
	}
	index, fx, err := geocmd.CreateGeo(c, key, false)
	if err != nil {
		return err
	}
	added, err := index.SetFence(fx, f)
	c.Out.Bool(added)
	return err
}

// asFenced returns the index that holds a key's fences. A missing key and a plain sorted set have none.
func asFenced(v engine.Value, err error) (*geo.Index, error) {
	switch v := v.(type) {
	case nil, *zset.Set:
		return geo.New(), err
	case *geo.Index:
		return v, err
	}
	return nil, engine.ErrWrongType
}

func runFenceDel(c *call.Call) error {
	v, fx, err := c.Tx.Write(c.Bytes())
	index, err := asFenced(v, err)
	if err != nil {
		return err
	}
	removed, err := index.RemoveFences(fx, c.Rest())
	c.Out.Int(int64(removed))
	return err
}

func replyFenceNames(c *call.Call, fences []*fence.Fence) {
	c.Out.Array(len(fences))
	for _, f := range fences {
		c.Out.BulkString(f.Name)
	}
}

func runFenceList(c *call.Call) error {
	index, err := asFenced(c.Tx.ReadLive(c.Bytes()))
	if err == nil {
		replyFenceNames(c, slices.Collect(index.Fences()))
	}
	return err
}

func runFenceAt(c *call.Call) error {
	key, at := c.Bytes(), geocmd.ParsePoint(c)
	if err := c.Done(); err != nil {
		return err
	}
	index, err := asFenced(c.Tx.ReadLive(key))
	if err == nil {
		replyFenceNames(c, index.FencesAt(at))
	}
	return err
}

func runFenceMembers(c *call.Call) error {
	key := c.Bytes()
	index, err := asFenced(c.Tx.ReadLive(key))
	if err != nil {
		return err
	}
	f, _ := index.Fence(c.Bytes())
	if f == nil {
		c.Out.Array(0)
		return nil
	}
	found := call.Scratch[geo.Search](c)
	inside := geo.Query{Shape: f.Shape, Filter: &f.Filter, Order: geo.ByName, Detach: func() { c.Detach(key) }}
	return found.Run(index, &inside, c.Tx, func() {
		c.Out.Array(found.Len())
		for i := range found.Len() {
			c.Out.Bulk(found.Name(i))
		}
	})
}
