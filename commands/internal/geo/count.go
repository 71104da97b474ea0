package geo

import (
	"cmp"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const countedSyntax = originSyntax + " [" + ShapeSyntax + "]" + query.FilterSyntax + " [WITHSELF]"

// prepareCount reads the options of a count: those that choose NEARBY's members, and any that own reads. It returns the
// key's index, which is empty if the key is missing.
func (q *nearby) prepareCount(c *call.Call, key []byte, own func(keyword string) bool) (*geo.Index, error) {
	for q.parseOrigin(c); c.More(); {
		if keyword := c.Keyword(); !own(keyword) && !q.parseChoice(c, keyword) {
			c.FailUnknown()
		}
	}
	if err := c.Done(); err != nil {
		return nil, err
	}
	if err := q.open(c); err != nil {
		return nil, err
	}
	q.mayDetach(c)
	index, err := readGeo(c, key)
	if index == nil {
		index = geo.New()
	}
	return index, err
}

func runGeoCount(c *call.Call) error {
	key, q := c.Bytes(), call.Scratch[nearby](c)
	defer q.reset()
	var field []byte
	grouped := false
	index, err := q.prepareCount(c, key, func(keyword string) bool {
		if keyword != "GROUPBY" {
			return false
		}
		c.Once(grouped, "GROUPBY")
		field, grouped = c.Operand("GROUPBY's field"), true
		return true
	})
	if err != nil {
		return err
	}
	if !grouped {
		count, err := q.search.Count(index, &q.query, c.Tx)
		c.Out.Int(int64(count))
		return q.explain(c, err)
	}
	groups, err := q.search.CountGroups(index, &q.query, field, c.Tx)
	c.Out.Map(len(groups))
	for _, group := range groups {
		c.Out.BulkString(group.Value)
		c.Out.Int(int64(group.Count))
	}
	return q.explain(c, err)
}

func runGeoCells(c *call.Call) error {
	key, precision, q := c.Bytes(), parsePrecision(c), call.Scratch[nearby](c)
	defer q.reset()
	centroids := false
	index, err := q.prepareCount(c, key, func(keyword string) bool {
		centroids = cmp.Or(centroids, keyword == "WITHCENTROID")
		return keyword == "WITHCENTROID"
	})
	if err != nil {
		return err
	}
	cells, err := q.search.CountCells(index, &q.query, precision, centroids, c.Tx)
	c.Out.Map(len(cells))
	var name [sphere.MaxPrecision]byte
	for _, cell := range cells {
		c.Out.Bulk(geoscore.AppendBase32(name[:0], cell.Hash, precision))
		if centroids {
			c.Out.Array(3)
		}
		c.Out.Int(int64(cell.Count))
		if centroids {
			replyCoordinates(c, cell.Centroid)
		}
	}
	return q.explain(c, err)
}
