package geo

import (
	"cmp"
	"errors"
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	originSyntax = " [longitude latitude [radius <" + UnitSyntax + ">]|FROMLONLAT longitude latitude|FROMMEMBER member]"
	nearbySyntax = originSyntax + " [" + ShapeSyntax + "]" + query.FilterSyntax + " [ALONG] [ORDERBY field] [ASC|DESC|UNSORTED]" +
		" [COUNT count] [AFTER distance member|AFTERMEMBER member] [UNIT <" + UnitSyntax + ">] [WITHSELF] [WITHTS]" +
		query.SpatialColumnSyntax
	// defaultNearest is the COUNT of a query without a shape.
	defaultNearest = 10
)

// A nearby is the query of NEARBY, GEOCLAIM or a count. A connection has one, which keeps its memory.
type nearby struct {
	nearbyOptions
	filters query.Filters
	search  geo.Search
	route   sphere.Route
	centre  func(sphere.Point) // centreOn, bound once
	detach  func()
	afford  func(bytes int) bool
}

type nearbyOptions struct {
	query                 geo.Query
	shape                 ShapeOption
	rows                  query.SpatialRows
	hasOrigin, fromMember bool
	hasOrder, afterMember bool
	hasOrderBy, withTS    bool
	along                 bool
	// ofFences says that the rows are fences, which can meet a line or a point, and have no distance from it.
	ofFences bool
}

func (q *nearby) reset() {
	if q.query.Route != nil {
		q.route.Reset(nil, false)
	}
	q.nearbyOptions = nearbyOptions{}
	q.filters.Reset()
}

// parseOrigin reads the short form of the origin and the radius, if it comes next.
func (q *nearby) parseOrigin(c *call.Call) {
	q.query.Origin, q.hasOrigin = q.shape.ParseShortOrigin(c)
}

// onRoute reports that distances are to the shape's line, or along it.
func (q *nearby) onRoute() bool {
	return !q.hasOrigin && !q.ofFences && (q.along || q.shape.Form == sphere.ByPath)
}

func (q *nearby) hasDistance() bool { return q.hasOrigin || q.onRoute() }

// parseChoice reads the option that the keyword just read begins, if it is one that chooses members.
func (q *nearby) parseChoice(c *call.Call, keyword string) bool {
	query := &q.query
	switch keyword {
	case "FROMLONLAT":
		c.Once(q.hasOrigin, "origin")
		q.hasOrigin, query.Origin = true, ParsePoint(c)
	case "FROMMEMBER":
		c.Once(q.hasOrigin, "origin")
		q.hasOrigin, q.fromMember, query.FromMember = true, true, c.Operand("FROMMEMBER's member")
	case "WITHSELF":
		query.WithSelf = true
	default:
		return q.shape.Parse(c, keyword) || q.filters.Parse(c, keyword)
	}
	return true
}

// parseOption reads the option that the keyword just read begins.
func (q *nearby) parseOption(c *call.Call, keyword string) {
	query := &q.query
	switch keyword {
	case "ORDERBY":
		c.Once(q.hasOrderBy, "ORDERBY")
		q.hasOrderBy, query.Field.Name = true, c.Operand("ORDERBY's field")
	case "ALONG":
		q.along = true
	case "WITHTS":
		q.rows.Ask(&q.withTS)
	case "ASC":
		q.setOrder(c, geo.NearestFirst)
	case "DESC":
		q.setOrder(c, geo.FarthestFirst)
	case "UNSORTED":
		q.setOrder(c, geo.Unsorted)
	case "COUNT":
		c.Once(query.Limit != 0, "COUNT")
		query.Limit = int(min(c.Whole("COUNT", 1, math.MaxInt64), math.MaxInt))
	case "AFTER", "AFTERMEMBER":
		c.Once(query.HasAfter, "of AFTER and AFTERMEMBER")
		query.HasAfter, q.afterMember = true, keyword != "AFTER"
		if !q.afterMember {
			query.AfterDistance = c.Length("AFTER's distance")
		}
		query.AfterName = c.Operand("the member to page after")
	case "UNIT":
		c.Once(query.Unit != 0, "UNIT")
		query.Unit = ParseUnit(c)
	default:
		if !q.rows.Parse(c, keyword) && !q.parseChoice(c, keyword) {
			c.FailUnknown()
		}
	}
}

func (q *nearby) setOrder(c *call.Call, order geo.Order) {
	c.Once(q.hasOrder, "of ASC, DESC and UNSORTED")
	q.hasOrder, q.query.Order = true, order
}

// conflict returns the reason why the options do not go together.
func (q *nearby) conflict() error {
	query, shaped := &q.query, q.shape.Given()
	switch {
	case q.along && (q.hasOrigin || !shaped):
		return call.Errorf("ALONG needs a line as the shape, and no origin")
	case !q.hasOrigin && !shaped:
		return call.Errorf("an origin is missing: give a longitude and a latitude, or FROMMEMBER")
	case q.hasOrderBy && !shaped:
		return call.Errorf("ORDERBY needs a shape")
	case q.hasOrderBy && (query.HasAfter || query.Order == geo.Unsorted):
		return call.Errorf("a query with ORDERBY can be neither paged nor UNSORTED")
	case !shaped && query.Order != geo.NearestFirst:
		return call.Errorf("DESC and UNSORTED need a shape")
	case query.HasAfter && query.Order == geo.Unsorted:
		return call.Errorf("an UNSORTED query cannot be paged")
	case q.hasOrigin && q.afterMember:
		return call.Errorf("a query with an origin is paged with AFTER, not AFTERMEMBER")
	case q.onRoute() && q.afterMember:
		return call.Errorf("a query along a line is paged with AFTER, not AFTERMEMBER")
	case q.hasDistance():
		return nil
	case q.rows.WithDist:
		return call.Errorf("WITHDIST needs an origin")
	case query.Order == geo.NearestFirst || query.Order == geo.FarthestFirst:
		return call.Errorf("ASC and DESC need an origin")
	case query.HasAfter && !q.afterMember:
		return call.Errorf("a query without an origin is paged with AFTERMEMBER, not AFTER")
	}
	return nil
}

// prepare ends the parsing, fills in the defaults and opens the keys of the filters.
func (q *nearby) prepare(c *call.Call) error {
	query := &q.query
	switch {
	case q.hasOrderBy && (!q.hasOrder || query.Order != geo.Unsorted):
		query.Field.Descending, query.Field.TiesByDistance = query.Order == geo.FarthestFirst, q.hasDistance()
		query.Order = geo.ByField
	case !q.hasOrder && q.hasDistance():
		query.Order = geo.NearestFirst
	case !q.hasOrder:
		query.Order = geo.ByName
	}
	if err := cmp.Or(c.Done(), q.conflict()); err != nil {
		return err
	}
	if query.Limit == 0 && !q.shape.Given() {
		query.Limit = defaultNearest
	}
	if err := q.open(c); err != nil || !q.onRoute() {
		return err
	}
	if !query.Shape.IsLine() {
		return call.Errorf("ALONG needs a shape that is one line")
	}
	q.route.Reset(&query.Shape, q.along)
	query.Route = &q.route
	return nil
}

// open prepares the shape and opens the keys of the filters.
func (q *nearby) open(c *call.Call) error {
	query := &q.query
	if err := q.shape.prepare(c, q.hasOrigin); err != nil {
		return err
	}
	if q.shape.LacksBuffer() && !q.ofFences {
		return call.Errorf("GeoJSON with lines or points needs BUFFER and a distance, which may be 0")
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
	return q.filters.Open(c)
}

func (q *nearby) centreOn(origin sphere.Point) { q.query.Shape = q.shape.around(origin) }

// find calls use while q.search holds the rows. The index is nil for a missing key.
func (q *nearby) find(c *call.Call, index *geo.Index, use func()) error {
	if index == nil {
		index = geo.New()
	}
	return q.explain(c, q.search.Run(index, &q.query, c.Tx, use))
}

// explain turns a search's error into a reply's.
func (q *nearby) explain(c *call.Call, err error) error {
	if errors.Is(err, geo.ErrNoOrigin) {
		return call.Errorf("FROMMEMBER '%s' is not a member of the key", call.Excerpt(q.query.FromMember))
	}
	if errors.Is(err, geo.ErrUnaffordable) {
		return c.Server.OutOfClientMemory("the reply")
	}
	return err
}

func (q *nearby) reply(c *call.Call) {
	found := &q.search
	start := c.Out.Begin()
	c.Out.Array(found.Len())
	if q.rows.Flat() {
		for i := range found.Len() {
			c.Out.Anticipate(start, i, found.Len())
			c.Out.Bulk(found.Name(i))
		}
		return
	}
	var row geoRow
	for i := range found.Len() {
		c.Out.Anticipate(start, i, found.Len())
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
	if q.rows.WithDist {
		row.distance = found.Distance(i)
	}
	if q.withTS {
		row.ts, row.hasTS = found.ReportTime(i)
	}
	if q.rows.WithFields {
		row.fields = found.Fields(i)
	}
}

func (q *nearby) writeRow(c *call.Call, row *geoRow) {
	q.rows.BeginRow(c, row.name)
	if q.rows.WithDist {
		c.Out.Scaled(row.distance.Scaled, row.distance.Decimals)
	}
	if q.rows.WithCoord {
		c.Out.Array(2)
		replyCoordinates(c, row.at)
	}
	if q.withTS {
		replyReportTime(c, row.ts, row.hasTS)
	}
	if q.rows.WithFields {
		query.ReplyFields(c, row.fields)
	}
	q.rows.EndRow(c, row.name)
}

// replyCoordinates writes a longitude and a latitude.
func replyCoordinates(c *call.Call, at sphere.Point) {
	lon, lat := at.Decimals()
	c.Out.Scaled(lon, sphere.DecimalPlaces)
	c.Out.Scaled(lat, sphere.DecimalPlaces)
}

func replyReportTime(c *call.Call, ts int64, has bool) {
	if has {
		c.Out.Int(ts)
	} else {
		c.Out.Null()
	}
}

// MayDetach lets a search that proves long release the command's key, which is the only one that it searches, and charges
// its rows to the client.
func (q *nearby) mayDetach(c *call.Call) {
	if q.detach == nil {
		q.detach = func() { c.Detach(c.Args[1], q.filters.Keys()...) }
		q.afford = c.Server.TryCharge
	}
	q.query.Detach, q.query.Afford = q.detach, q.afford
}

func runNearby(c *call.Call) error {
	key, q := c.Bytes(), call.Scratch[nearby](c)
	defer q.reset()
	var phases query.PhaseOption
	for q.parseOrigin(c); c.More(); {
		if keyword := c.Keyword(); !phases.Parse(c, keyword) {
			q.parseOption(c, keyword)
		}
	}
	if err := q.prepare(c); err != nil {
		return err
	}
	if len(phases.Keys) > 0 {
		return q.replyAcross(c, key, phases.Keys)
	}
	index, err := readGeo(c, key)
	if err != nil {
		return err
	}
	q.mayDetach(c)
	return q.find(c, index, func() { q.reply(c) })
}
