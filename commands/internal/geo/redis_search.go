package geo

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/zsets"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// snapError bounds, in metres, how much a distance changes when a position is taken to the centre of its cell.
	snapError = 0.5
	// maxKeptHits bounds the scratch space that a connection keeps after a large search.
	maxKeptHits = 1 << 14
)

// A geoHit is a member that a search found. Only row is set if the query neither ranks nor describes its members.
type geoHit struct {
	rank   float64 // the remoteness, negated for DESC
	centre geoscore.Point
	row    int // in the index's search, or in entries
}

// A geosearch runs Redis's searches, and is kept from one to the next.
//
// The index ranks true positions and Redis the centres of their cells. So the index is asked for a slightly larger
// shape and a few more rows, and they are tested and ranked again by their centres.
type geosearch struct {
	geosearchQuery
	area    geoscore.Area
	bounds  []sphere.Rect
	hits    []geoHit
	entries []zset.Entry // of the hits in a plain sorted set

	search geo.Search
	query  geo.Query
	limit  int // the rows to ask the index for, if it ranks them
	// A position whose haversine from centre is below surelyInside needs no test.
	centre       sphere.Origin
	surelyInside float64
	// The methods as values, made once.
	acceptFunc func(sphere.Point) bool
	centreFunc func(sphere.Point)
	detachFunc func()
	affordFunc func(bytes int) bool
	// keepsKey says that this run follows one that had let go of the key when it found that it needed more rows.
	keepsKey bool
}

func geosearchAs(form geosearchForm) func(*call.Call) error {
	return func(c *call.Call) error {
		s := call.Scratch[geosearch](c)
		defer s.release()
		if err := s.parse(c, form); err != nil {
			return err
		}
		if !s.stores {
			c.StoresNothing = true
			return s.find(c, func() { s.reply(c) })
		}
		stored, event := new(zset.Set), "georadiusstore"
		if form == searchForm {
			event = "geosearchstore"
		}
		if err := s.find(c, func() { s.copyTo(stored) }); err != nil {
			return err
		}
		return zsets.StoreSortedSet(c, s.destination, stored, event)
	}
}

func (s *geosearch) release() {
	clear(s.entries)
	s.geosearchQuery, s.area, s.query = geosearchQuery{}, geoscore.Area{}, geo.Query{}
	s.hits, s.entries = s.hits[:0], s.entries[:0]
	if cap(s.hits) > maxKeptHits {
		s.hits, s.entries = nil, nil
	}
}

// find calls use once, while the hits can be read.
func (s *geosearch) find(c *call.Call, use func()) (err error) {
	if s.vertices == nil {
		s.area = s.areaAround(s.origin)
	} else {
		s.area, err = geoscore.Polygon(s.vertices, c.Server.Settings().ShapeMaxVertices)
	}
	if err != nil {
		return err
	}
	switch source := s.source.(type) {
	case *geo.Index:
		return s.findInIndex(c, source, use)
	case *zset.Set:
		s.findInSet(source)
	}
	use()
	return nil
}

func (s *geosearch) findInSet(set *zset.Set) {
	s.bounds = s.area.AppendBounds(s.bounds[:0])
	for _, run := range geoscore.Runs(s.bounds) {
		from := set.Search(func(e zset.Entry) bool { return e.Score >= float64(run.From) })
		for e := range set.Range(zset.Span{From: from, To: set.Len()}, zsets.LowestFirst) {
			if e.Score >= float64(run.To) || s.anyWill && len(s.hits) == s.count {
				break
			}
			if hit, inside := s.measure(geoscore.Score(e.Score).Centre(), len(s.entries)); inside {
				s.hits, s.entries = append(s.hits, hit), append(s.entries, e)
			}
		}
	}
	s.rankHits()
}

func (s *geosearch) measure(centre geoscore.Point, row int) (hit geoHit, inside bool) {
	remoteness, inside := s.area.Match(centre)
	if s.order == geo.FarthestFirst {
		remoteness = -remoteness
	}
	return geoHit{remoteness, centre, row}, inside
}

func (s *geosearch) rankHits() {
	const maxInsertionSort = 128 // the index leaves rows nearly in order
	switch hits := s.hits; {
	case s.order == geo.Unsorted:
	case len(hits) > maxInsertionSort:
		slices.SortFunc(hits, func(a, b geoHit) int { return cmp.Or(cmp.Compare(a.rank, b.rank), a.row-b.row) })
	default:
		for i := range hits {
			for j := i; j > 0 && hits[j].rank < hits[j-1].rank; j-- {
				hits[j], hits[j-1] = hits[j-1], hits[j]
			}
		}
	}
	if s.count > 0 {
		s.hits = s.hits[:min(len(s.hits), s.count)]
	}
}

func (s *geosearch) findInIndex(c *call.Call, index *geo.Index, use func()) error {
	if s.acceptFunc == nil {
		s.acceptFunc, s.centreFunc, s.detachFunc = s.accept, s.centreOn, func() { c.Detach(c.Args[1]) }
		s.affordFunc = func(bytes int) bool { return c.Server.TryCharge(2 * bytes) } // takeRows copies them
	}
	keepsKey := s.keepsKey || s.stores
	s.keepsKey = false
	s.limit = 0
	if s.count > 0 {
		s.limit = s.count + s.count/16 + 4
	}
	for settled := false; !settled; s.limit *= 4 {
		s.query = geo.Query{Afford: s.affordFunc}
		if !keepsKey {
			s.query.Detach = s.detachFunc
		}
		if s.fromMember {
			s.query.Centre, s.query.FromMember, s.query.WithSelf = s.centreFunc, s.member, true
		} else {
			s.aim()
		}
		err := s.search.Run(index, &s.query, c.Tx, func() {
			settled = s.takeRows()
			if settled {
				use()
			}
		})
		if errors.Is(err, geo.ErrUnaffordable) {
			return c.Server.OutOfClientMemory("the reply")
		}
		if err != nil {
			return errUnknownMember // removed since it was parsed
		}
		if !settled && !keepsKey {
			if err := c.Tx.Need(c.Args[1], engine.Shared); err != nil {
				s.keepsKey = true
				return err
			}
		}
	}
	return nil
}

func (s *geosearch) centreOn(member sphere.Point) {
	s.area = s.areaAround(zsets.ScoreOfPoint(member).Centre())
	s.aim()
}

// aim makes the query cover the area.
func (s *geosearch) aim() {
	q := &s.query
	s.bounds, s.surelyInside = s.area.AppendBounds(s.bounds[:0]), -1
	q.Origin, q.Shape = sphere.At(s.area.Origin.Lon, s.area.Origin.Lat), hullOf(s.bounds)
	// The members of a polar cap are far from where they are clamped to, so the index can neither test nor rank them.
	polar := slices.ContainsFunc(s.bounds, func(r sphere.Rect) bool { return r.MinY == 0 || r.MaxY == math.MaxUint32 })
	if radius, isCircle := s.area.Radius(); isCircle && !polar {
		q.Shape = sphere.Circle(q.Origin, radius+snapError, 1)
		if radius > snapError {
			s.centre, s.surelyInside = sphere.From(q.Origin), sphere.HaversineOf(radius-snapError)
		}
	}
	if s.anyWill {
		q.Limit = s.count
	} else if !polar {
		q.Order, q.Limit = s.order, s.limit
	}
	// Rows are tested as they are measured. That is too late if many that fail could use up the limit.
	if q.Limit > 0 && (q.Order != geo.NearestFirst || s.surelyInside < 0) {
		q.Accept = s.acceptFunc
	}
}

// hullOf joins rectangles that run from west to east, across the antimeridian if two meet there.
func hullOf(bounds []sphere.Rect) sphere.Shape {
	hull := bounds[0]
	for _, r := range bounds[1:] {
		hull.MaxX, hull.MinY, hull.MaxY = r.MaxX, min(hull.MinY, r.MinY), max(hull.MaxY, r.MaxY)
	}
	if len(bounds) == 2 && hull.MinX == 0 && hull.MaxX == math.MaxUint32 {
		hull.MinX, hull.MaxX = bounds[1].MinX, bounds[0].MaxX
	}
	return sphere.Bounds(sphere.Point{X: hull.MinX, Y: hull.MinY}, sphere.Point{X: hull.MaxX, Y: hull.MaxY})
}

func (s *geosearch) accept(p sphere.Point) bool {
	if s.surelyInside > 0 && s.centre.Haversine(p) < s.surelyInside {
		return true
	}
	_, inside := s.area.Match(geoscore.CentreOfGrid(p.X, p.Y))
	return inside
}

// takeRows makes hits of the index's rows, and reports that no row which it left out could have been among them.
func (s *geosearch) takeRows() (settled bool) {
	rows, measured := s.search.Len(), s.order != geo.Unsorted || s.stores || s.columns() > 1
	s.hits = slices.Grow(s.hits[:0], rows)
	for row := range rows {
		p := s.search.Point(row)
		if measured {
			if hit, inside := s.measure(geoscore.CentreOfGrid(p.X, p.Y), row); inside {
				s.hits = append(s.hits, hit)
			}
			continue
		}
		dx, dy, near := s.centre.Offset(p) // the start of accept, without a call
		if near && s.centre.NearHaversine(float64(dx), float64(dy)) < s.surelyInside || s.accept(p) {
			s.hits = append(s.hits, geoHit{row: row})
		}
	}
	s.rankHits()
	if s.query.Order == geo.Unsorted || s.limit == 0 || rows < s.limit {
		return true
	}
	if len(s.hits) < s.count {
		return false
	}
	lead := s.search.Distance(rows-1).Float() - s.metres(s.hits[len(s.hits)-1])
	if s.order == geo.FarthestFirst {
		lead = -lead
	}
	return lead > snapError
}

func (s *geosearch) metres(hit geoHit) float64 { return geoscore.Distance(s.area.Origin, hit.centre) }

// name is valid until the next call.
func (s *geosearch) name(hit geoHit) []byte {
	if len(s.entries) > 0 {
		return s.entries[hit.row].Member
	}
	return s.search.Name(hit.row)
}

func (s *geosearch) score(hit geoHit) float64 {
	if len(s.entries) > 0 {
		return s.entries[hit.row].Score
	}
	return float64(zsets.ScoreOfPoint(s.search.Point(hit.row)))
}

func (s *geosearch) reply(c *call.Call) {
	c.Out.Array(len(s.hits))
	start, columns := c.Out.Begin(), s.columns()
	if columns == 1 && len(s.entries) == 0 {
		for i := range s.hits {
			c.Out.Anticipate(start, i, len(s.hits))
			c.Out.Bulk(s.search.Name(s.hits[i].row))
		}
		return
	}
	for i, hit := range s.hits {
		c.Out.Anticipate(start, i, len(s.hits))
		if columns > 1 {
			c.Out.Array(columns)
		}
		c.Out.Bulk(s.name(hit))
		if s.withDist {
			c.Out.Fixed(s.area.TenThousandths(hit.centre, math.Abs(hit.rank), s.unit), 4)
		}
		if s.withHash {
			c.Out.Int(int64(s.score(hit)))
		}
		if s.withCoord {
			replyScorablePoint(c, hit.centre)
		}
	}
}

func (s *geosearch) copyTo(set *zset.Set) {
	for _, hit := range s.hits {
		score := s.score(hit)
		if s.storesDist {
			score = s.metres(hit) / s.unit
		}
		set.Put(nil, s.name(hit), score)
	}
}
