package commands

import (
	"cmp"

	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const countedSyntax = originSyntax + " [" + shapeSyntax + "]" + filterSyntax + " [WITHSELF]"

// prepareCount reads the options of a count: those that choose NEARBY's members, and any that own reads. It returns the
// key's index, which is empty if the key is missing.
func (q *nearby) prepareCount(c *call, key []byte, own func(keyword string) bool) (*geo.Index, error) {
	for q.parseOrigin(c); c.more(); {
		if keyword := c.keyword(); !own(keyword) && !q.parseChoice(c, keyword) {
			c.failUnknown()
		}
	}
	if err := c.done(); err != nil {
		return nil, err
	}
	if err := q.open(c); err != nil {
		return nil, err
	}
	q.mayDetach(c)
	index, err := c.readGeo(key)
	if index == nil {
		index = geo.New()
	}
	return index, err
}

func runGeoCount(c *call) error {
	key, q := c.bytes(), scratch[nearby](c)
	defer q.reset()
	var field []byte
	grouped := false
	index, err := q.prepareCount(c, key, func(keyword string) bool {
		if keyword != "GROUPBY" {
			return false
		}
		c.once(grouped, "GROUPBY")
		field, grouped = c.operand("GROUPBY's field"), true
		return true
	})
	if err != nil {
		return err
	}
	if !grouped {
		count, err := q.search.Count(index, &q.query, c.tx)
		c.out.Int(int64(count))
		return q.explain(c, err)
	}
	groups, err := q.search.CountGroups(index, &q.query, field, c.tx)
	c.out.Map(len(groups))
	for _, group := range groups {
		c.out.BulkString(group.Value)
		c.out.Int(int64(group.Count))
	}
	return q.explain(c, err)
}

func runGeoCells(c *call) error {
	key, precision, q := c.bytes(), c.precision(), scratch[nearby](c)
	defer q.reset()
	centroids := false
	index, err := q.prepareCount(c, key, func(keyword string) bool {
		centroids = cmp.Or(centroids, keyword == "WITHCENTROID")
		return keyword == "WITHCENTROID"
	})
	if err != nil {
		return err
	}
	cells, err := q.search.CountCells(index, &q.query, precision, centroids, c.tx)
	c.out.Map(len(cells))
	var name [sphere.MaxPrecision]byte
	for _, cell := range cells {
		for i := range precision {
			name[i] = "0123456789bcdefghjkmnpqrstuvwxyz"[cell.Hash>>(5*(precision-1-i))&31]
		}
		c.out.Bulk(name[:precision])
		if centroids {
			c.out.Array(3)
		}
		c.out.Int(int64(cell.Count))
		if centroids {
			c.replyCoordinates(cell.Centroid)
		}
	}
	return q.explain(c, err)
}
