package commands

import (
	"bytes"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/zset"
)

func fenceFamily() family {
	read := firstKey(reads)
	return family{group: "geo", specs: []spec{
		{name: "fence.set", arity: -7, flags: flagWrite | flagDenyOOM, keys: firstKey(updates),
			moreKeys: fenceStreamKey, run: runFenceSet,
			syntax: "key name [FROMLONLAT longitude latitude] <" + shapeSyntax + ">" +
				fieldFilterSyntax + " [DWELL seconds] STREAM destination [MAXLEN count]",
			summary: "Makes a stream get an event whenever a member enters or leaves an area."},
		{name: "fence.del", arity: -3, flags: flagWrite, keys: firstKey(writes), run: runFenceDel,
			syntax: "key name [name ...]", summary: "Removes fences, with an exit for each member inside."},
		{name: "fence.list", arity: 2, flags: flagReadOnly, keys: read, run: runFenceList,
			syntax: "key", summary: "Lists the fences of a geo key."},
		{name: "fence.get", arity: 3, flags: flagReadOnly, keys: read, run: runFenceGet,
			syntax: "key name", summary: "Returns a fence's definition."},
		{name: "fence.at", arity: 4, flags: flagReadOnly | flagFast, keys: read, run: runFenceAt,
			syntax: "key longitude latitude", summary: "Lists the fences that contain a point."},
		{name: "fence.members", arity: 3, flags: flagReadOnly, keys: read, run: runFenceMembers,
			syntax: "key name", summary: "Lists the members inside a fence."},
	}}
}

// fenceStreamKey steps over every operand that is free text, as queryKeys does.
func fenceStreamKey(args [][]byte, found []keyRef) []keyRef {
	for options := (cursor{args: args, next: min(3, len(args))}); options.more(); {
		switch options.keyword() {
		case "STREAM":
			options.bytes()
			if options.err == nil {
				return append(found, keyRef{options.next - 1, writes})
			}
		case "BYGEOJSON":
			options.take(1)
		case "WHERE":
			options.take(3)
		case "WHEREIN":
			options.take(1)
			options.skipCounted(1)
		case "ANYOF":
			options.skipCounted(3)
		}
	}
	return found
}

type fenceOptions struct {
	fence.Definition
	shape                           shapeOption
	filters                         filters
	hasOrigin, hasStream, hasMaxLen bool
}

func (o *fenceOptions) parse(c *call, keyword string) {
	switch keyword {
	case "FROMLONLAT":
		c.once(o.hasOrigin, "origin")
		o.hasOrigin, o.Origin = true, c.point()
	case "DWELL":
		c.once(o.Dwell != 0, "DWELL")
		o.Dwell = 1000 * c.whole("DWELL", 1, fence.MaxDwell/1000)
	case "STREAM":
		c.once(o.hasStream, "STREAM")
		o.hasStream, o.Stream = true, c.operand("STREAM's key")
	case "MAXAGE":
		c.fail(errorf("a fence cannot test MAXAGE, which changes without a write; give the reports EX"))
	case "MAXLEN":
		c.once(o.hasMaxLen, "MAXLEN")
		o.hasMaxLen, o.MaxLen = true, c.whole("MAXLEN", 0, math.MaxInt64)
	default:
		if !o.shape.parse(c, keyword) && !o.filters.parseOnFields(c, keyword) {
			c.failUnknown()
		}
	}
}

func parseFence(c *call, key []byte) (*fence.Fence, error) {
	name, o := c.bytes(), fenceOptions{Definition: fence.Definition{MaxLen: fence.Untrimmed}}
	for c.more() {
		o.parse(c, c.keyword())
	}
	switch {
	case o.shape.Form == 0:
		c.fail(errorf("a fence needs a shape"))
	case !o.hasStream:
		c.fail(errorf("a fence needs STREAM and the key for its events"))
	case bytes.Equal(o.Stream, key):
		c.fail(errorf("a fence's STREAM cannot be the geo key itself"))
	}
	c.fail(o.shape.finish(o.hasOrigin))
	if c.err != nil {
		return nil, c.err
	}
	o.Plan, o.Filter = o.shape.Plan, o.filters.Filter
	return fence.New(name, &o.Definition, c.inst.Settings().ShapeMaxVertices)
}

func runFenceSet(c *call) error {
	key := c.bytes()
	f, err := parseFence(c, key)
	if err != nil {
		return err
	}
	if err := geo.ClearStream(c.tx, f); err != nil {
		return err
	}
	index, fx, err := c.createGeo(key, false)
	if err != nil {
		return err
	}
	added, err := index.SetFence(fx, f)
	c.out.Bool(added)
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

func runFenceDel(c *call) error {
	v, fx, err := c.tx.Write(c.bytes())
	index, err := asFenced(v, err)
	if err != nil {
		return err
	}
	removed, err := index.RemoveFences(fx, c.rest())
	c.out.Int(int64(removed))
	return err
}

func (c *call) replyFenceNames(fences []*fence.Fence) {
	c.out.Array(len(fences))
	for _, f := range fences {
		c.out.BulkString(f.Name)
	}
}

func runFenceList(c *call) error {
	index, err := asFenced(c.tx.ReadLive(c.bytes()))
	if err == nil {
		c.replyFenceNames(slices.Collect(index.Fences()))
	}
	return err
}

func runFenceAt(c *call) error {
	key, at := c.bytes(), c.point()
	if err := c.done(); err != nil {
		return err
	}
	index, err := asFenced(c.tx.ReadLive(key))
	if err == nil {
		c.replyFenceNames(index.FencesAt(at))
	}
	return err
}

func runFenceMembers(c *call) error {
	key := c.bytes()
	index, err := asFenced(c.tx.ReadLive(key))
	if err != nil {
		return err
	}
	f, _ := index.Fence(c.bytes())
	if f == nil {
		c.out.Array(0)
		return nil
	}
	found := scratch[geo.Search](c)
	inside := geo.Query{Shape: f.Shape, Filter: &f.Filter, Order: geo.ByName, Detach: func() { c.detach(key) }}
	return found.Run(index, &inside, c.tx, func() {
		c.out.Array(found.Len())
		for i := range found.Len() {
			c.out.Bulk(found.Name(i))
		}
	})
}
