// Package geo has the commands on geo keys: ninegrid's own, such as GEOUPDATE and NEARBY, and Redis's GEO commands.
package geo

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/commands/internal/zsets"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const change = call.FlagWrite | call.FlagFast | call.FlagLive
	return call.Family{Group: "geo", Types: []*engine.Type{geo.Type}, Specs: []call.Spec{
		{Name: "geoupdate", Arity: -5, Flags: change | call.FlagDenyOOM, Keys: call.FirstKey(call.Writes),
			Run: runGeoUpdate,
			Syntax: "key longitude latitude member [NX|XX] [TS unix-milliseconds]" + query.MemberOptionSyntax +
				" [SNAP precision] [WHERE field op value]...",
			Summary:  "Sets a member's position, deadline and fields.",
			Prefetch: call.Prefetch{Element: 4, Position: 2}},
		{Name: "geoget", Arity: 3, Flags: call.FlagReadOnly | call.FlagFast, Keys: call.FirstKey(call.Reads),
			Run: runGeoGet, Syntax: "key member",
			Summary: "Returns a member's position, report time, time to live and fields."},
		{Name: "geofset", Arity: -5, Flags: change | call.FlagDenyOOM, Keys: call.FirstKey(call.Writes), Run: runGeoFSet,
			Syntax: "key member field value [field value ...]", Summary: "Sets fields of a member."},
		{Name: "geofdel", Arity: -4, Flags: change, Keys: call.FirstKey(call.Writes), Run: runGeoFDel,
			Syntax: "key member field [field ...]", Summary: "Removes fields of a member."},
		{Name: "nearby", Arity: -4, Flags: call.FlagReadOnly | call.FlagJoins, Keys: call.FirstKey(call.Reads),
			MoreKeys: query.Keys(2), Run: runNearby, Syntax: "key" + nearbySyntax + query.PhaseSyntax,
			Summary:  "Lists the nearest members, or those in a shape.",
			Prefetch: call.Prefetch{Position: 2}},
		{Name: "geoclaim", Arity: -8, Flags: call.FlagWrite | call.FlagDenyOOM | call.FlagJoins,
			Keys: call.FirstKey(call.Updates), MoreKeys: query.Keys(2), Run: runGeoClaim,
			Syntax:  "key [MEMBER member]" + nearbySyntax + " SET count field value [field value ...] [LEASE milliseconds]",
			Summary: "Finds members as NEARBY does, or tests one, and sets fields on them in the same step."},
		{Name: "geocount", Arity: -2, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), MoreKeys: query.Keys(2),
			Run: runGeoCount, Syntax: "key" + countedSyntax + " [GROUPBY field]",
			Summary: "Counts the members in a shape, in all or by the value of a field."},
		{Name: "geocells", Arity: -3, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), MoreKeys: query.Keys(3),
			Run: runGeoCells, Syntax: "key precision" + countedSyntax + " [WITHCENTROID]",
			Summary: "Counts the members in each geohash cell."},
	}}
}

// readGeo opens a key for a query, or returns nil. A plain sorted set is indexed for this command alone.
func readGeo(c *call.Call, key []byte) (*geo.Index, error) {
	v, err := c.Tx.ReadLive(key)
	switch v := v.(type) {
	case nil:
		return nil, err
	case *geo.Index:
		return v, nil
	case *zset.Set:
		return zsets.IndexedCopy(c, v)
	}
	return nil, engine.ErrWrongType
}

// writeGeo opens a key to change its members, or returns nil. A plain sorted set becomes a geo key. If live, the key
// may stay shared, which allows one change.
func writeGeo(c *call.Call, key []byte, live bool) (*geo.Index, *engine.Effects, error) {
	v, fx, err := zsets.WriteValue(c, key, live)
	switch v := v.(type) {
	case nil:
		return nil, fx, err
	case *geo.Index:
		return v, fx, nil
	case *zset.Set:
		index, err := zsets.IndexInPlace(c, fx, v)
		return index, fx, err
	}
	return nil, nil, engine.ErrWrongType
}

// CreateGeo is writeGeo, but puts an empty index in a missing key.
func CreateGeo(c *call.Call, key []byte, live bool) (*geo.Index, *engine.Effects, error) {
	index, fx, err := writeGeo(c, key, live)
	if err == nil && index == nil {
		index = geo.New()
		fx.Create(index)
	}
	return index, fx, err
}

func runGeoGet(c *call.Call) error {
	key, member := c.Bytes(), c.Bytes()
	v, err := c.Tx.ReadLive(key)
	found := false
	switch v := v.(type) {
	case nil:
	case *geo.Index:
		found = v.View(member, c.Tx, func(at sphere.Point, x members.Extras) { replyGeoMember(c, at, x) })
	case *zset.Set:
		var score float64
		score, found = v.Score(member)
		if found && !geoscore.Valid(score) {
			return zsets.ErrNotPositions
		} else if found {
			replyGeoMember(c, zsets.PointOfScore(geoscore.Score(score)), members.Extras{})
		}
	default:
		return engine.ErrWrongType
	}
	if !found {
		c.Out.Null()
	}
	return err
}

func replyGeoMember(c *call.Call, at sphere.Point, x members.Extras) {
	lon, lat := at.Decimals()
	c.Out.Map(5)
	c.Out.BulkString("lon")
	c.Out.Scaled(lon, sphere.DecimalPlaces)
	c.Out.BulkString("lat")
	c.Out.Scaled(lat, sphere.DecimalPlaces)
	c.Out.BulkString("ts")
	replyReportTime(c, x.TS, x.HasTS)
	c.Out.BulkString("pttl")
	query.ReplyPTTL(c, x.Deadline)
	c.Out.BulkString("fields")
	query.ReplyFields(c, x.Fields)
}

func runGeoFSet(c *call.Call) error {
	key, member, pairs := c.Bytes(), c.Bytes(), c.Rest()
	if len(pairs)%2 != 0 {
		return call.WrongArity(c.Spec)
	}
	options := call.Scratch[query.MemberOptions](c)
	defer options.Reset()
	options.Fields = query.AppendFields(options.Fields, pairs)
	existing, found, err := editGeoFields(c, key, member, options.Fields, false)
	if found {
		c.Out.Int(int64(len(options.Fields) - existing))
	} else {
		c.Out.Null()
	}
	return err
}

func runGeoFDel(c *call.Call) error {
	key, member, options := c.Bytes(), c.Bytes(), call.Scratch[query.MemberOptions](c)
	defer options.Reset()
	for _, name := range c.Rest() {
		options.Fields = append(options.Fields, members.Field{Name: name})
	}
	removed, _, err := editGeoFields(c, key, member, members.Normalize(options.Fields), true)
	c.Out.Int(int64(removed))
	return err
}

func editGeoFields(c *call.Call,
	key, member []byte, changes []members.Field, remove bool,
) (existing int, found bool, err error) {
	index, fx, err := writeGeo(c, key, true)
	if index == nil {
		return 0, false, err
	}
	return index.EditFields(fx, member, geo.FieldEdit{Changes: changes, Remove: remove}, c.Tx)
}
