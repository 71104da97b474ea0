package geo

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/commands/internal/zsets"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// oneName is the set of one name.
type oneName []byte

func (n oneName) Has(name []byte) bool { return bytes.Equal(n, name) }

// replyAcross answers a prepared query from a key and its phases. Each is searched for the members that no earlier
// one has, and the rows are merged.
func (q *nearby) replyAcross(c *call.Call, own []byte, phases [][]byte) error {
	indexes, err := openGeoPhases(c, own, phases)
	if err == nil && q.fromMember {
		err = q.findOrigin(c, indexes)
	}
	if err != nil {
		return err
	}
	var rows []geoRow
	for _, index := range indexes {
		if err := q.find(c, index, func() { rows = q.appendRows(rows) }); err != nil {
			return err
		}
		q.filters.In(query.NamesIn(index, c.Tx), false)
	}
	if q.query.Order != geo.Unsorted {
		slices.SortFunc(rows, q.compareRows)
	}
	if q.query.Limit != 0 {
		rows = rows[:min(len(rows), q.query.Limit)]
	}
	c.Out.Array(len(rows))
	for i := range rows {
		q.writeRow(c, &rows[i])
	}
	return nil
}

func (q *nearby) compareRows(a, b geoRow) int {
	order := cmp.Compare(a.distance.Scaled, b.distance.Scaled)
	switch q.query.Order {
	case geo.FarthestFirst:
		order = -order
	case geo.ByField:
		order = cmp.Or(q.query.Field.Compare(a.fields, b.fields), order)
	}
	return cmp.Or(order, bytes.Compare(a.name, b.name))
}

func openGeoPhases(c *call.Call, own []byte, phases [][]byte) (indexes []*geo.Index, err error) {
	err = query.EachPhase(c, own, phases, func(_ []byte, v engine.Value) (err error) {
		index, isGeo := v.(*geo.Index)
		if set, isSet := v.(*zset.Set); isSet {
			index, err = zsets.IndexedCopy(c, set)
		} else if !isGeo {
			err = engine.ErrWrongType
		}
		indexes = append(indexes, index)
		return err
	})
	return indexes, err
}

// findOrigin turns FROMMEMBER into the position that the member has in the first phase that holds it.
func (q *nearby) findOrigin(c *call.Call, indexes []*geo.Index) error {
	query := &q.query
	for _, index := range indexes {
		if at, found := index.Position(query.FromMember, c.Tx); found {
			query.Origin, query.Centre = at, nil
			q.centreOn(at)
			if !query.WithSelf {
				q.filters.In(oneName(query.FromMember), false)
			}
			return nil
		}
	}
	return call.Errorf("FROMMEMBER '%s' is not a member of the key or its phases", call.Excerpt(query.FromMember))
}

// appendRows copies the search's rows, with all that compareRows needs.
func (q *nearby) appendRows(rows []geoRow) []geoRow {
	found := &q.search
	rows = slices.Grow(rows, found.Len())
	for i := range found.Len() {
		var row geoRow
		q.readRow(i, &row)
		if q.hasDistance() {
			row.distance = found.Distance(i)
		}
		if q.hasOrderBy {
			row.fields = found.Fields(i)
		}
		row.name, row.fields = bytes.Clone(row.name), row.fields.Clone()
		rows = append(rows, row)
	}
	return rows
}

func MoveBetweenGeoKeys(c *call.Call, source, destination, member []byte) (found bool, err error) {
	// Both keys are checked first, because opening a plain sorted set for a write already changes it.
	for _, key := range [][]byte{source, destination} {
		if _, err := readGeo(c, key); err != nil {
			return false, err
		}
		if err := c.Tx.NeedLinks(key); err != nil {
			return false, err
		}
	}
	from, fromFx, err := writeGeo(c, source, false)
	if err != nil {
		return false, err
	}
	var at sphere.Point
	var extras members.Extras
	found = from.View(member, c.Tx, func(p sphere.Point, x members.Extras) { at, extras = p, x.Clone() })
	if !found || bytes.Equal(source, destination) {
		return found, nil
	}
	to, toFx, err := CreateGeo(c, destination, false)
	if err != nil {
		return false, err
	}
	leave := func() error {
		_, err := from.Remove(fromFx, member, c.Tx)
		return err
	}
	arrive := func() error {
		if _, err := to.Remove(toFx, member, c.Tx); err != nil {
			return err
		}
		return to.Put(toFx, member, at, &extras, c.Tx)
	}
	if err := cmp.Or(from.DryRun(fromFx, leave), to.DryRun(toFx, arrive)); err != nil {
		return false, err
	}
	if err := leave(); err != nil {
		return false, err
	}
	return true, arrive()
}
