package commands

import (
	"cmp"
	"errors"
	"math"

	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	originSyntax = " [longitude latitude [radius <" + unitSyntax + ">]|FROMLONLAT longitude latitude|FROMMEMBER member]"
	nearbySyntax = originSyntax + " [" + shapeSyntax + "]" + filterSyntax + " [ORDERBY field] [ASC|DESC|UNSORTED]" +
		" [COUNT count] [AFTER distance member|AFTERMEMBER member] [UNIT <" + unitSyntax + ">] [WITHSELF] [WITHTS]" +
		spatialColumnSyntax
	// defaultNearest is the COUNT of a query without a shape.
	defaultNearest = 10
)

// A nearby is the query of NEARBY, GEOCLAIM or a count. A connection has one, which keeps its memory.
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
	hasOrderBy, withTS    bool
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
		q.hasOrigin, q.query.Origin = true, c.point()
		if c.atNumber() {
			q.shape.parse(c, "BYRADIUS")
		}
	}
}

// parseChoice reads the option that the keyword just read begins, if it is one that chooses members.
func (q *nearby) parseChoice(c *call, keyword string) bool {
	query := &q.query
	switch keyword {
	case "FROMLONLAT":
		c.once(q.hasOrigin, "origin")
		q.hasOrigin, query.Origin = true, c.point()
	case "FROMMEMBER":
		c.once(q.hasOrigin, "origin")
		q.hasOrigin, q.fromMember, query.FromMember = true, true, c.operand("FROMMEMBER's member")
	case "WITHSELF":
		query.WithSelf = true
	default:
		return q.shape.parse(c, keyword) || q.filters.parse(c, keyword)
	}
	return true
}

// parseOption reads the option that the keyword just read begins.
func (q *nearby) parseOption(c *call, keyword string) {
	query := &q.query
	switch keyword {
	case "ORDERBY":
		c.once(q.hasOrderBy, "ORDERBY")
		q.hasOrderBy, query.Field.Name = true, c.operand("ORDERBY's field")
	case "WITHTS":
		q.rows.ask(&q.withTS)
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
		query.HasAfter, q.afterMember = true, keyword != "AFTER"
		if !q.afterMember {
			query.AfterDistance = c.length("AFTER's distance")
		}
		query.AfterName = c.operand("the member to page after")
	case "UNIT":
		c.once(query.Unit != 0, "UNIT")
		query.Unit = c.unit()
	default:
		if !q.rows.parse(c, keyword) && !q.parseChoice(c, keyword) {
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
	case q.hasOrderBy && !shaped:
		return errorf("ORDERBY needs a shape")
	case q.hasOrderBy && (query.HasAfter || query.Order == geo.Unsorted):
		return errorf("a query with ORDERBY can be neither paged nor UNSORTED")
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
	switch {
	case q.hasOrderBy && (!q.hasOrder || query.Order != geo.Unsorted):
		query.Field.Descending, query.Field.TiesByDistance = query.Order == geo.FarthestFirst, q.hasOrigin
		query.Order = geo.ByField
	case !q.hasOrder && q.hasOrigin:
		query.Order = geo.NearestFirst
	case !q.hasOrder:
		query.Order = geo.ByName
	}
	if err := cmp.Or(c.done(), q.conflict()); err != nil {
		return err
	}
	if query.Limit == 0 && q.shape.Form == 0 {
		query.Limit = defaultNearest
	}
	return q.open(c)
}

// open prepares the shape and opens the keys of the filters.
func (q *nearby) open(c *call) error {
	query := &q.query
	if err := q.shape.prepare(c, q.hasOrigin); err != nil {
		return err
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
	return q.explain(c, q.search.Run(index, &q.query, c.tx, use))
}

// explain turns a search's error into a reply's.
func (q *nearby) explain(c *call, err error) error {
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
	var row geoRow
	for i := range found.Len() {
		c.out.Anticipate(start, i, found.Len())
		q.readRow(i, &row)
		q.writeRow(c, &row)
	}
}

// A geoRow is a member with the values that its query needs.
type geoRow struct {
	name     []byte
	distance geo.Distance
	at       sphere.Point
	ts       int64
	hasTS    bool
	fields   members.Fields
}

// readRow lends a row of the search, until the next call.
func (q *nearby) readRow(i int, row *geoRow) {
	found := &q.search
	row.name, row.at = found.Name(i), found.Point(i)
	if q.rows.withDist {
		row.distance = found.Distance(i)
	}
	if q.withTS {
		row.ts, row.hasTS = found.ReportTime(i)
	}
	if q.rows.withFields {
		row.fields = found.Fields(i)
	}
}

func (q *nearby) writeRow(c *call, row *geoRow) {
	q.rows.beginRow(c, row.name)
	if q.rows.withDist {
		c.out.Scaled(row.distance.Scaled, row.distance.Decimals)
	}
	if q.rows.withCoord {
		c.out.Array(2)
		c.replyCoordinates(row.at)
	}
	if q.withTS {
		c.replyReportTime(row.ts, row.hasTS)
	}
	if q.rows.withFields {
		c.replyFields(row.fields)
	}
	q.rows.endRow(c, row.name)
}

// replyCoordinates writes a longitude and a latitude.
func (c *call) replyCoordinates(at sphere.Point) {
	lon, lat := at.Decimals()
	c.out.Scaled(lon, sphere.DecimalPlaces)
	c.out.Scaled(lat, sphere.DecimalPlaces)
}

func (c *call) replyReportTime(ts int64, has bool) {
	if has {
		c.out.Int(ts)
	} else {
		c.out.Null()
	}
}

// mayDetach lets a search that proves long release the command's key, which is the only one that it searches, and charges
// its rows to the client.
func (q *nearby) mayDetach(c *call) {
	if q.detach == nil {
		q.detach = func() { c.detach(c.args[1], q.filters.keys()...) }
		q.afford = c.affords
	}
	q.query.Detach, q.query.Afford = q.detach, q.afford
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
	q.mayDetach(c)
	return q.find(c, index, func() { q.reply(c) })
}
