package commands

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/members"
	"github.com/ninegrid/ninegrid/engine/sphere"
)

const (
	nearbySyntax = "key [longitude latitude [radius <" + unitSyntax + ">]|FROMLONLAT longitude latitude" +
		"|FROMMEMBER member] [" + shapeSyntax + "]" + filterSyntax + " [ASC|DESC|UNSORTED] [COUNT count]" +
		" [AFTER distance member|AFTERMEMBER member] [UNIT <" + unitSyntax + ">] [WITHSELF]" + spatialColumnSyntax
	// defaultNearest is the COUNT of a query without a shape.
	defaultNearest = 10
)

// A nearby is the query of NEARBY or GEOCLAIM. A connection has one, which keeps its memory.
type nearby struct {
	nearbyOptions
	filters filters
	search  geo.Search
	centre  func(sphere.Point) // centreOn, bound once
	detach  func()
	afford  func(bytes int) bool
}

type nearbyOptions struct {
	query                 geo.Query
	shape                 shapeOption
	rows                  spatialRows
	hasOrigin, fromMember bool
	hasOrder, afterMember bool
}

func (q *nearby) reset() {
	q.nearbyOptions = nearbyOptions{}
	q.filters.reset()
}

// atNumber reports whether the next argument is meant as a number and not as a keyword.
func (a *cursor) atNumber() bool {
	if !a.more() || len(a.args[a.next]) == 0 {
		return false
	}
	arg := a.args[a.next]
	return arg[0] <= '9' || isWord(arg, "nan") || isWord(arg, "inf") || isWord(arg, "infinity")
}

// parseOrigin reads the short form of the origin and the radius, if it comes next.
func (q *nearby) parseOrigin(c *call) {
	if c.atNumber() {
		if q.hasOrigin, q.query.Origin = true, c.point(); c.atNumber() {
			q.shape.parse(c, "BYRADIUS")
		}
	}
}

// parseOption reads the option that the keyword just read begins.
func (q *nearby) parseOption(c *call, keyword string) {
	query := &q.query
	switch keyword {
	case "FROMLONLAT":
		c.once(q.hasOrigin, "origin")
		q.hasOrigin, query.Origin = true, c.point()
	case "FROMMEMBER":
		c.once(q.hasOrigin, "origin")
		q.hasOrigin, q.fromMember, query.FromMember = true, true, c.operand("FROMMEMBER's member")
	case "ASC":
		q.setOrder(c, geo.NearestFirst)
	case "DESC":
		q.setOrder(c, geo.FarthestFirst)
	case "UNSORTED":
		q.setOrder(c, geo.Unsorted)
	case "COUNT":
		c.once(query.Limit != 0, "COUNT")
		query.Limit = int(min(c.whole("COUNT", 1, math.MaxInt64), math.MaxInt))
	case "AFTER", "AFTERMEMBER":
		c.once(query.HasAfter, "of AFTER and AFTERMEMBER")
		if query.HasAfter, q.afterMember = true, keyword != "AFTER"; !q.afterMember {
			query.AfterDistance = c.length("AFTER's distance")
		}
		query.AfterName = c.operand("the member to page after")
	case "UNIT":
		c.once(query.Unit != 0, "UNIT")
		query.Unit = c.unit()
	case "WITHSELF":
		query.WithSelf = true
	default:
		if !q.shape.parse(c, keyword) && !q.filters.parse(c, keyword) && !q.rows.parse(c, keyword) {
			c.failUnknown()
		}
	}
}

func (q *nearby) setOrder(c *call, order geo.Order) {
	c.once(q.hasOrder, "of ASC, DESC and UNSORTED")
	q.hasOrder, q.query.Order = true, order
}

// conflict returns the reason why the options do not go together.
func (q *nearby) conflict() error {
	query, shaped := &q.query, q.shape.Form != 0
	switch {
	case !q.hasOrigin && !shaped:
		return errorf("an origin is missing: give a longitude and a latitude, or FROMMEMBER")
	case !shaped && query.Order != geo.NearestFirst:
		return errorf("DESC and UNSORTED need a shape")
	case query.HasAfter && query.Order == geo.Unsorted:
		return errorf("an UNSORTED query cannot be paged")
	case q.hasOrigin && q.afterMember:
		return errorf("a query with an origin is paged with AFTER, not AFTERMEMBER")
	case q.hasOrigin:
		return nil
	case q.rows.withDist:
		return errorf("WITHDIST needs an origin")
	case query.Order == geo.NearestFirst || query.Order == geo.FarthestFirst:
		return errorf("ASC and DESC need an origin")
	case query.HasAfter && !q.afterMember:
		return errorf("a query without an origin is paged with AFTERMEMBER, not AFTER")
	}
	return nil
}

// prepare ends the parsing, fills in the defaults and opens the keys of the filters.
func (q *nearby) prepare(c *call) error {
	query := &q.query
	if !q.hasOrder && q.hasOrigin {
		query.Order = geo.NearestFirst
	} else if !q.hasOrder {
		query.Order = geo.ByName
	}
	if err := cmp.Or(c.done(), q.conflict()); err != nil {
		return err
	}
	if err := q.shape.prepare(c, q.hasOrigin); err != nil {
		return err
	}
	if query.Limit == 0 && q.shape.Form == 0 {
		query.Limit = defaultNearest
	}
	query.Unit, query.Filter = cmp.Or(query.Unit, q.shape.Unit, 1), &q.filters.Filter
	if q.centre == nil {
		q.centre = q.centreOn
	}
	if q.fromMember {
		query.Centre = q.centre
	} else {
		q.centreOn(query.Origin)
	}
	return q.filters.open(c)
}

func (q *nearby) centreOn(origin sphere.Point) { q.query.Shape = q.shape.Around(origin) }

// find calls use while q.search holds the rows. The index is nil for a missing key.
func (q *nearby) find(c *call, index *geo.Index, use func()) error {
	if index == nil {
		index = geo.New()
	}
	err := q.search.Run(index, &q.query, c.tx, use)
	if errors.Is(err, geo.ErrNoOrigin) {
		return errorf("FROMMEMBER '%s' is not a member of the key", excerpt(q.query.FromMember))
	}
	if errors.Is(err, geo.ErrUnaffordable) {
		return c.inst.outOfClientMemory("the reply")
	}
	return err
}

func (q *nearby) reply(c *call) {
	found := &q.search
	start := c.out.Begin()
	c.out.Array(found.Len())
	if q.rows.flat() {
		for i := range found.Len() {
			c.out.Anticipate(start, i, found.Len())
			c.out.Bulk(found.Name(i))
		}
		return
	}
	for i := range found.Len() {
		c.out.Anticipate(start, i, found.Len())
		var fields members.Fields
		var distance geo.Distance
		if q.rows.withFields {
			fields = found.Fields(i)
		}
		if q.rows.withDist {
			distance = found.Distance(i)
		}
		q.writeRow(c, found.Name(i), distance, found.Point(i), fields)
	}
}

func (q *nearby) writeRow(c *call, member []byte, distance geo.Distance, at sphere.Point, fields members.Fields) {
	q.rows.beginRow(c, member)
	if q.rows.withDist {
		c.out.Scaled(distance.Scaled, distance.Decimals)
	}
	if q.rows.withCoord {
		lon, lat := at.Decimals()
		c.out.Array(2)
		c.out.Scaled(lon, sphere.DecimalPlaces)
		c.out.Scaled(lat, sphere.DecimalPlaces)
	}
	if q.rows.withFields {
		c.replyFields(fields)
	}
	q.rows.endRow(c, member)
}

// mayDetach lets the search release the command's key, which is the only one that it searches, if it proves long.
func (q *nearby) mayDetach(c *call) {
	if q.detach == nil {
		q.detach = func() { c.detach(c.args[1], q.filters.keys()...) }
	}
	q.query.Detach = q.detach
}

func runNearby(c *call) error {
	key, q := c.bytes(), scratch[nearby](c)
	defer q.reset()
	var phases phaseOption
	for q.parseOrigin(c); c.more(); {
		if keyword := c.keyword(); !phases.parse(c, keyword) {
			q.parseOption(c, keyword)
		}
	}
	if err := q.prepare(c); err != nil {
		return err
	}
	if len(phases.keys) > 0 {
		return q.replyAcross(c, key, phases.keys)
	}
	index, err := c.readGeo(key)
	if err != nil {
		return err
	}
	if q.afford == nil {
		q.afford = c.affords
	}
	q.query.Afford = q.afford
	q.mayDetach(c)
	return q.find(c, index, func() { q.reply(c) })
}

func runGeoClaim(c *call) error {
	key, q := c.bytes(), scratch[nearby](c)
	defer q.reset()
	var changes []members.Field
	for q.parseOrigin(c); c.more(); {
		if c.accept("SET") {
			c.once(changes != nil, "SET")
			changes = appendFields(nil, c.counted("SET", 2))
		} else {
			q.parseOption(c, c.keyword())
		}
	}
	if changes == nil {
		c.fail(errorf("GEOCLAIM needs SET with at least one field"))
	}
	q.query.Limit = cmp.Or(q.query.Limit, 1)
	if err := q.prepare(c); err != nil {
		return err
	}
	return q.claim(c, key, changes)
}

func (q *nearby) claim(c *call, key []byte, changes []members.Field) error {
	index, fx, err := c.writeGeo(key, false)
	if err != nil {
		return err
	}
	var names [][]byte
	var distances []geo.Distance
	if err := q.find(c, index, func() {
		for i := range q.search.Len() {
			names, distances = append(names, bytes.Clone(q.search.Name(i))), append(distances, q.search.Distance(i))
		}
	}); err != nil {
		return err
	}
	if len(names) > 0 {
		if err := changeEach(index, fx, slices.Values(names), func(name []byte) error {
			_, _, err := index.EditFields(fx, name, changes, false, c.tx)
			return err
		}); err != nil {
			return err
		}
	}
	c.out.Array(len(names))
	for i, name := range names {
		index.View(name, c.tx, func(at sphere.Point, x members.Extras) {
			q.writeRow(c, name, distances[i], at, x.Fields)
		})
	}
	return nil
}

func runGeoCells(c *call) error {
	key, precision, q := c.bytes(), c.precision(), scratch[nearby](c)
	defer q.reset()
	for c.more() {
		if keyword := c.keyword(); keyword == "BYBOUNDS" {
			q.shape.parse(c, keyword)
		} else if !q.filters.parse(c, keyword) {
			c.failUnknown()
		}
	}
	if err := c.done(); err != nil {
		return err
	}
	if err := q.filters.open(c); err != nil {
		return err
	}
	index, err := c.readGeo(key)
	var cells []geo.Cell
	if index != nil {
		q.query = geo.Query{Shape: q.shape.Around(sphere.Point{}), Filter: &q.filters.Filter}
		q.mayDetach(c)
		cells = q.search.CountCells(index, &q.query, precision, c.tx)
	}
	c.out.Map(len(cells))
	var name [sphere.MaxPrecision]byte
	for _, cell := range cells {
		for i := range precision {
			name[i] = "0123456789bcdefghjkmnpqrstuvwxyz"[cell.Hash>>(5*(precision-1-i))&31]
		}
		c.out.Bulk(name[:precision])
		c.out.Int(int64(cell.Count))
	}
	return err
}
