package geo

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/commands/internal/zsets"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// A claim is GEOCLAIM's own options. The rest are those of its query.
type claim struct {
	geo.FieldEdit
	member    []byte
	hasMember bool
}

func (o *claim) parse(c *call.Call, keyword string) bool {
	switch keyword {
	case "SET":
		c.Once(o.Changes != nil, "SET")
		o.Changes = query.AppendFields(nil, c.Counted("SET", 2))
	case "LEASE":
		c.Once(o.Lease != 0, "LEASE")
		o.Lease = c.Whole("LEASE", 1, call.MaxMemberTime)
	case "MEMBER":
		c.Once(o.hasMember, "MEMBER")
		o.member, o.hasMember = c.Operand("MEMBER's member"), true
	default:
		return false
	}
	return true
}

func runGeoClaim(c *call.Call) error {
	key, q := c.Bytes(), call.Scratch[nearby](c)
	defer q.reset()
	var o claim
	for q.parseOrigin(c); c.More(); {
		if keyword := c.Keyword(); !o.parse(c, keyword) {
			q.parseOption(c, keyword)
		}
	}
	if o.Changes == nil {
		c.Fail(call.Errorf("GEOCLAIM needs SET with at least one field"))
	}
	if err := o.prepare(c, q); err != nil {
		return err
	}
	index, fx, err := writeGeo(c, key, false)
	if err != nil {
		return err
	}
	rows, err := o.choose(c, q, index)
	if err == nil && len(rows) > 0 {
		err = zsets.ChangeEach(index, fx, slices.Values(rows), func(row geoRow) error {
			_, _, err := index.EditFields(fx, row.name, o.FieldEdit, c.Tx)
			return err
		})
	}
	if err != nil {
		return err
	}
	c.Out.Array(len(rows))
	for _, row := range rows {
		index.View(row.name, c.Tx, func(at sphere.Point, x members.Extras) {
			row.at, row.ts, row.hasTS, row.fields = at, x.TS, x.HasTS, x.Fields
			q.writeRow(c, &row)
		})
	}
	return nil
}

func (o *claim) prepare(c *call.Call, q *nearby) error {
	if !o.hasMember {
		q.query.Limit = cmp.Or(q.query.Limit, 1)
		return q.prepare(c)
	}
	if q.hasOrigin || q.shape.Given() || q.along || q.hasOrder || q.hasOrderBy || q.query.Limit != 0 || q.query.HasAfter || q.rows.WithDist {
		c.Fail(call.Errorf("MEMBER takes only filters and columns: no origin, shape, order, COUNT, paging or WITHDIST"))
	}
	if err := cmp.Or(c.Done(), q.shape.finish(false)); err != nil {
		return err
	}
	return q.filters.Open(c)
}

// choose returns the names to claim, with their distances. The index is nil for a missing key.
func (o *claim) choose(c *call.Call, q *nearby, index *geo.Index) (rows []geoRow, err error) {
	if o.hasMember {
		if index != nil && index.Passes(o.member, &q.filters.Filter, c.Tx) {
			rows = append(rows, geoRow{name: o.member})
		}
		return rows, nil
	}
	err = q.find(c, index, func() {
		for i := range q.search.Len() {
			rows = append(rows, geoRow{name: bytes.Clone(q.search.Name(i)), distance: q.search.Distance(i)})
		}
	})
	return rows, err
}
