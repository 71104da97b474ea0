package geo

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/zsets"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

const errUnknownMember call.Error = "ERR could not decode requested zset member"

// A geosearchForm is the grammar of one of Redis's searches.
type geosearchForm uint8

const (
	searchForm geosearchForm = iota // GEOSEARCH: the origin and the shape are options
	radiusForm                      // GEORADIUS
	memberForm                      // GEORADIUSBYMEMBER
)

// A geosearchQuery is the arguments of GEOSEARCH or one of its older forms.
type geosearchQuery struct {
	form   geosearchForm
	source engine.Value // nil if the key is missing

	fromMember, fromPoint bool
	member                []byte
	origin                geoscore.Point

	byRadius, byBox       bool
	radius, width, height float64      // in units
	unit                  float64      // metres
	vertices              [][2]float64 // of BYPOLYGON

	order geo.Order
	count int // 0 for all
	// anyWill says that count members will do, although they are not the nearest.
	anyWill                       bool
	withDist, withHash, withCoord bool

	stores, storesDist bool
	destination        []byte
}

// parse opens the key first, and finds FROMMEMBER's member as it meets it, as the order of Redis's errors demands.
func (q *geosearchQuery) parse(c *call.Call, form geosearchForm) (err error) {
	*q = geosearchQuery{form: form, unit: 1}
	q.stores = form == searchForm && c.Spec.Is(call.FlagWrite)
	if q.stores {
		q.destination = c.Bytes()
	}
	q.source, err = c.Tx.ReadLive(c.Bytes())
	if _, indexed := q.source.(*geo.Index); !indexed {
		if _, err := zsets.AsSortedSet(c, q.source, err); err != nil {
			return err
		}
	}
	switch {
	case form == radiusForm:
		q.fromPoint, q.origin = true, parseScorablePoint(c)
		q.parseRadius(c)
	case form == memberForm && q.source == nil:
		c.Take(3)
	case form == memberForm:
		q.parseMember(c)
		q.parseRadius(c)
	}
	for c.More() {
		q.parseOption(c)
	}
	if c.Err != nil {
		return c.Err
	}
	if q.count > 0 && q.order == geo.Unsorted && !q.anyWill {
		q.order = geo.NearestFirst
	}
	return q.check(c)
}

func (q *geosearchQuery) parseOption(c *call.Call) {
	switch word, writes := c.Keyword(), c.Spec.Is(call.FlagWrite); {
	case word == "WITHDIST":
		q.withDist = true
	case word == "WITHHASH":
		q.withHash = true
	case word == "WITHCOORD":
		q.withCoord = true
	case word == "ANY":
		q.anyWill = true
	case word == "ASC":
		q.order = geo.NearestFirst
	case word == "DESC":
		q.order = geo.FarthestFirst
	case word == "COUNT":
		q.count = int(min(c.Integer(), math.MaxInt32))
		if q.count <= 0 {
			c.Fail(call.Error("ERR COUNT must be > 0"))
		}
	case (word == "STORE" || word == "STOREDIST") && writes && q.form != searchForm:
		q.stores, q.storesDist, q.destination = true, word == "STOREDIST", c.Bytes()
	case word == "STOREDIST" && writes:
		q.storesDist = true
	case q.form == searchForm:
		q.parseArea(c, word)
	default:
		c.Fail(call.ErrSyntax)
	}
}

func (q *geosearchQuery) parseArea(c *call.Call, word string) {
	switch left := c.Remaining(); {
	case word == "BYPOLYGON" && left >= 3 && !q.fromMember && !q.fromPoint && !q.byRadius && !q.byBox:
		q.parsePolygon(c)
	case q.vertices != nil:
		c.Fail(call.ErrSyntax)
	case word == "FROMMEMBER" && left >= 1 && !q.fromPoint:
		q.parseMember(c)
	case word == "FROMLONLAT" && left >= 2 && !q.fromMember:
		q.fromPoint, q.origin = true, parseScorablePoint(c)
	case word == "BYRADIUS" && left >= 2 && !q.byBox:
		q.parseRadius(c)
	case word == "BYBOX" && left >= 3 && !q.byRadius:
		q.width, q.height = c.DoubleOr(call.Error("ERR need numeric width")), c.DoubleOr(call.Error("ERR need numeric height"))
		if q.width < 0 || q.height < 0 {
			c.Fail(call.Error("ERR height or width cannot be negative"))
		}
		q.byBox, q.unit = true, parseRedisUnit(c)
	default:
		c.Fail(call.ErrSyntax)
	}
}

func (q *geosearchQuery) parseMember(c *call.Call) {
	q.fromMember, q.member = true, c.Bytes()
	if q.source == nil {
		return
	}
	set, _ := zsets.AsSortedSet(c, q.source, nil) // parse has checked the type
	score, found := set.Score(q.member)
	q.origin = geoscore.Truncate(score).Centre()
	if !found {
		c.Fail(errUnknownMember)
	}
}

func (q *geosearchQuery) parseRadius(c *call.Call) {
	q.radius = c.DoubleOr(call.Error("ERR need numeric radius"))
	if q.radius < 0 {
		c.Fail(call.Error("ERR radius cannot be negative"))
	}
	q.byRadius, q.unit = true, parseRedisUnit(c)
}

func (q *geosearchQuery) parsePolygon(c *call.Call) {
	count := c.IntegerIn(math.MinInt32, math.MaxInt32, call.Error("ERR invalid number of vertices"))
	if count < 3 || count > int64(c.Remaining()/2) {
		c.Fail(call.Error("ERR GEOSEARCH BYPOLYGON must have at least 3 vertices"))
		return
	}
	q.vertices = make([][2]float64, count)
	for i := range q.vertices {
		p := geoscore.Point{Lon: c.Double(), Lat: c.Double()}
		// Unlike Valkey's, a ring may continue past the antimeridian.
		if math.Abs(p.Lat) > geoscore.MaxLat || polygon.CheckVertex(p.Lon, p.Lat) != nil {
			failPair(c, p)
		}
		q.vertices[i] = [2]float64{p.Lon, p.Lat}
	}
}

func (q *geosearchQuery) check(c *call.Call) error {
	const incompatible = " is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
	switch needsArea := q.form == searchForm && q.vertices == nil; {
	case q.stores && q.columns() > 1 && q.form == searchForm:
		return call.Errorf("GEOSEARCHSTORE" + incompatible)
	case q.stores && q.columns() > 1:
		return call.Errorf("STORE option in GEORADIUS" + incompatible)
	case needsArea && !q.fromMember && !q.fromPoint:
		return call.Errorf("exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", c.Args[0])
	case needsArea && !q.byRadius && !q.byBox:
		return call.Errorf("exactly one of BYRADIUS and BYBOX can be specified for %s", c.Args[0])
	case q.anyWill && q.count == 0:
		return call.Errorf("the ANY argument requires COUNT argument")
	}
	return nil
}

// columns is the length of a row: the member and what the WITH options add.
func (q *geosearchQuery) columns() int {
	n := 1
	for _, with := range [...]bool{q.withDist, q.withHash, q.withCoord} {
		if with {
			n++
		}
	}
	return n
}

// areaAround returns the circle or the box.
func (q *geosearchQuery) areaAround(origin geoscore.Point) geoscore.Area {
	if q.byBox {
		return geoscore.Box(origin, q.width*q.unit, q.height*q.unit)
	}
	return geoscore.Circle(origin, q.radius*q.unit)
}
