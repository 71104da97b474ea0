package commands

import (
	"iter"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

func geoFamily() family {
	const change = flagWrite | flagFast | flagLive
	return family{group: "geo", types: []*engine.Type{geo.Type}, specs: []spec{
		{name: "geoupdate", arity: -5, flags: change | flagDenyOOM, keys: firstKey(writes), run: runGeoUpdate,
			syntax: "key longitude latitude member [NX|XX] [TS unix-milliseconds]" + memberOptionSyntax +
				" [SNAP precision] [WHERE field op value]...",
			summary: "Sets a member's position, deadline and fields."},
		{name: "geoget", arity: 3, flags: flagReadOnly | flagFast, keys: firstKey(reads), run: runGeoGet,
			syntax: "key member", summary: "Returns a member's position, report time, time to live and fields."},
		{name: "geofset", arity: -5, flags: change | flagDenyOOM, keys: firstKey(writes), run: runGeoFSet,
			syntax: "key member field value [field value ...]", summary: "Sets fields of a member."},
		{name: "geofdel", arity: -4, flags: change, keys: firstKey(writes), run: runGeoFDel,
			syntax: "key member field [field ...]", summary: "Removes fields of a member."},
		{name: "nearby", arity: -4, flags: flagReadOnly | flagJoins, keys: firstKey(reads), moreKeys: queryKeys(2),
			run: runNearby, syntax: "key" + nearbySyntax + phaseSyntax,
			summary: "Lists the nearest members, or those in a shape."},
		{name: "geoclaim", arity: -8, flags: flagWrite | flagDenyOOM | flagJoins, keys: firstKey(updates),
			moreKeys: queryKeys(2), run: runGeoClaim,
			syntax:  "key [MEMBER member]" + nearbySyntax + " SET count field value [field value ...] [LEASE milliseconds]",
			summary: "Finds members as NEARBY does, or tests one, and sets fields on them in the same step."},
		{name: "geocount", arity: -2, flags: flagReadOnly, keys: firstKey(reads), moreKeys: queryKeys(2),
			run: runGeoCount, syntax: "key" + countedSyntax + " [GROUPBY field]",
			summary: "Counts the members in a shape, in all or by the value of a field."},
		{name: "geocells", arity: -3, flags: flagReadOnly, keys: firstKey(reads), moreKeys: queryKeys(3),
			run: runGeoCells, syntax: "key precision" + countedSyntax + " [WITHCENTROID]",
			summary: "Counts the members in each geohash cell."},
	}}
}

// readGeo opens a key for a query, or returns nil. A plain sorted set is indexed for this command alone.
func (c *call) readGeo(key []byte) (*geo.Index, error) {
	v, err := c.tx.ReadLive(key)
	switch v := v.(type) {
	case nil:
		return nil, err
	case *geo.Index:
		return v, nil
	case *zset.Set:
		return c.indexedCopy(v)
	}
	return nil, engine.ErrWrongType
}

// writeGeo opens a key to change its members, or returns nil. A plain sorted set becomes a geo key. If live, the key
// may stay shared, which allows one change.
func (c *call) writeGeo(key []byte, live bool) (*geo.Index, *engine.Effects, error) {
	v, fx, err := c.writeValue(key, live)
	switch v := v.(type) {
	case nil:
		return nil, fx, err
	case *geo.Index:
		return v, fx, nil
	case *zset.Set:
		index, err := c.indexInPlace(fx, v)
		return index, fx, err
	}
	return nil, nil, engine.ErrWrongType
}

// createGeo is writeGeo, but puts an empty index in a missing key.
func (c *call) createGeo(key []byte, live bool) (*geo.Index, *engine.Effects, error) {
	index, fx, err := c.writeGeo(key, live)
	if err == nil && index == nil {
		index = geo.New()
		fx.Create(index)
	}
	return index, fx, err
}

// rehearseEach tries a change for each item without making any, so that a fence refuses all or none.
func rehearseEach[T any](index *geo.Index, fx *engine.Effects, items iter.Seq[T], change func(T) error) error {
	if !index.HasDefinitions() {
		return nil
	}
	return index.DryRun(fx, func() error { return untilError(items, change) })
}

// changeEach makes a change for each item, or none.
func changeEach[T any](index *geo.Index, fx *engine.Effects, items iter.Seq[T], change func(T) error) error {
	if err := rehearseEach(index, fx, items, change); err != nil {
		return err
	}
	return untilError(items, change)
}

func untilError[T any](items iter.Seq[T], do func(T) error) error {
	for item := range items {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}

func runGeoGet(c *call) error {
	key, member := c.bytes(), c.bytes()
	v, err := c.tx.ReadLive(key)
	found := false
	switch v := v.(type) {
	case nil:
	case *geo.Index:
		found = v.View(member, c.tx, c.replyGeoMember)
	case *zset.Set:
		var score float64
		score, found = v.Score(member)
		if found && !geoscore.Valid(score) {
			return errNotPositions
		} else if found {
			c.replyGeoMember(pointOfScore(geoscore.Score(score)), members.Extras{})
		}
	default:
		return engine.ErrWrongType
	}
	if !found {
		c.out.Null()
	}
	return err
}

func (c *call) replyGeoMember(at sphere.Point, x members.Extras) {
	lon, lat := at.Decimals()
	c.out.Map(5)
	c.out.BulkString("lon")
	c.out.Scaled(lon, sphere.DecimalPlaces)
	c.out.BulkString("lat")
	c.out.Scaled(lat, sphere.DecimalPlaces)
	c.out.BulkString("ts")
	c.replyReportTime(x.TS, x.HasTS)
	c.out.BulkString("pttl")
	c.replyPTTL(x.Deadline)
	c.out.BulkString("fields")
	c.replyFields(x.Fields)
}

func runGeoFSet(c *call) error {
	key, member, pairs := c.bytes(), c.bytes(), c.rest()
	if len(pairs)%2 != 0 {
		return wrongArity(c.spec)
	}
	options := scratch[memberOptions](c)
	defer options.reset()
	options.fields = appendFields(options.fields, pairs)
	existing, found, err := c.editGeoFields(key, member, options.fields, false)
	if found {
		c.out.Int(int64(len(options.fields) - existing))
	} else {
		c.out.Null()
	}
	return err
}

func runGeoFDel(c *call) error {
	key, member, options := c.bytes(), c.bytes(), scratch[memberOptions](c)
	defer options.reset()
	for _, name := range c.rest() {
		options.fields = append(options.fields, members.Field{Name: name})
	}
	removed, _, err := c.editGeoFields(key, member, members.Normalize(options.fields), true)
	c.out.Int(int64(removed))
	return err
}

func (c *call) editGeoFields(
	key, member []byte, changes []members.Field, remove bool,
) (existing int, found bool, err error) {
	index, fx, err := c.writeGeo(key, true)
	if index == nil {
		return 0, false, err
	}
	return index.EditFields(fx, member, geo.FieldEdit{Changes: changes, Remove: remove}, c.tx)
}
