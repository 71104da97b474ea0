package geo

import (
	"cmp"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// The two queries of fences are here because they share NEARBY's parser, filters, paging and rows.

const (
	zoneFilterSyntax = query.FieldFilterSyntax + query.NameFilterSyntax
	// FenceAtSyntax and FenceNearbySyntax are those of RunFenceAt and RunFenceNearby.
	FenceAtSyntax     = "key longitude latitude" + zoneFilterSyntax + " [WITHFIELDS]" + query.JoinSyntax
	FenceNearbySyntax = "key" + originSyntax + " [" + ShapeSyntax + "] [WITHIN]" + zoneFilterSyntax +
		" [COUNT count] [AFTER distance name|AFTERMEMBER name] [UNIT <" + UnitSyntax + ">] [WITHDIST] [WITHFIELDS] [WITHSHAPE]" +
		query.JoinSyntax
)

// A zoneQuery is that of FENCE.AT or FENCE.NEARBY. A connection has one, which keeps its memory.
type zoneQuery struct {
	nearby
	fences    fence.Query
	found     fence.Search
	withShape bool
}

func (q *zoneQuery) reset() {
	q.nearby.reset()
	q.found.Release()
	q.fences, q.withShape = fence.Query{}, false
}

// AsFenced returns the index that holds a key's fences. A missing key and a plain sorted set have none.
func AsFenced(v engine.Value, err error) (*geo.Index, error) {
	switch v := v.(type) {
	case nil, *zset.Set:
		return geo.New(), err
	case *geo.Index:
		return v, err
	}
	return nil, engine.ErrWrongType
}

func (q *zoneQuery) parseFilterOrJoin(c *call.Call, keyword string) {
	switch {
	case keyword == "MAXAGE":
		c.Fail(call.Errorf("MAXAGE tests a report time, which a fence does not have"))
	case keyword == "WITHFIELDS":
		q.rows.Parse(c, keyword)
	case !q.filters.Parse(c, keyword) && !q.rows.ParseJoin(c, keyword):
		c.FailUnknown()
	}
}

// RunFenceAt is the handler of FENCE.AT.
func RunFenceAt(c *call.Call) error {
	key, q := c.Bytes(), call.Scratch[zoneQuery](c)
	defer q.reset()
	q.fences.HasOrigin, q.fences.OnlyAtOrigin, q.fences.Origin = true, true, ParsePoint(c)
	for c.More() {
		q.parseFilterOrJoin(c, c.Keyword())
	}
	if err := c.Done(); err != nil {
		return err
	}
	if err := q.filters.Open(c); err != nil {
		return err
	}
	return q.reply(c, key)
}

// RunFenceNearby is the handler of FENCE.NEARBY.
func RunFenceNearby(c *call.Call) error {
	key, q := c.Bytes(), call.Scratch[zoneQuery](c)
	defer q.reset()
	q.ofFences = true
	for q.parseOrigin(c); c.More(); {
		switch keyword := c.Keyword(); keyword {
		case "WITHIN":
			q.fences.Within = true
		case "WITHSHAPE":
			q.rows.Ask(&q.withShape)
		case "FROMLONLAT", "FROMMEMBER", "COUNT", "AFTER", "AFTERMEMBER", "UNIT", "WITHDIST":
			q.parseOption(c, keyword)
		default:
			if !q.shape.Parse(c, keyword) {
				q.parseFilterOrJoin(c, keyword)
			}
		}
	}
	if q.fences.Within && !q.shape.Given() {
		c.Fail(call.Errorf("WITHIN needs a shape"))
	}
	if err := q.prepare(c); err != nil {
		return err
	}
	if err := q.locateOrigin(c, key); err != nil {
		return err
	}
	asked := &q.query
	q.fences = fence.Query{
		Shape: asked.Shape, Within: q.fences.Within, HasOrigin: q.hasOrigin, Origin: asked.Origin, Limit: asked.Limit,
		Unit: asked.Unit, HasAfter: asked.HasAfter, AfterDistance: asked.AfterDistance, AfterName: asked.AfterName,
	}
	return q.reply(c, key)
}

// locateOrigin turns FROMMEMBER into a position.
func (q *zoneQuery) locateOrigin(c *call.Call, key []byte) error {
	if !q.fromMember {
		return nil
	}
	index, err := readGeo(c, key)
	found := false
	if index != nil {
		q.query.Origin, found = index.Position(q.query.FromMember, c.Tx)
	}
	if !found {
		return cmp.Or(err, q.explain(c, geo.ErrNoOrigin))
	}
	q.centreOn(q.query.Origin)
	return nil
}

func (q *zoneQuery) reply(c *call.Call, key []byte) error {
	index, err := AsFenced(c.Tx.ReadLive(key))
	if err != nil {
		return err
	}
	q.fences.Filter = &q.filters.Filter
	rows := index.FindFences(&q.found, &q.fences, c.Tx)
	start := c.Out.Begin()
	c.Out.Array(len(rows))
	for i, row := range rows {
		c.Out.Anticipate(start, i, len(rows))
		name := raw.Bytes(row.Name)
		q.rows.BeginRow(c, name)
		if q.rows.WithDist {
			c.Out.Scaled(row.Distance.Scaled, row.Distance.Decimals)
		}
		if q.rows.WithFields {
			query.ReplyFields(c, row.Fields)
		}
		if q.withShape {
			c.Out.Bulk(new(row.Shape()).GeoJSON())
		}
		q.rows.EndRow(c, name)
	}
	return nil
}
