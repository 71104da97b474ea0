package commands

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/mmcloughlin/geohash"
	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
)

// The model here shares no geometry with the engine: it is textbook trigonometry on degrees.

const modelRadius = 6372797.560856

type lonLat struct{ lon, lat float64 }

func decimalText(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

func (p lonLat) String() string { return decimalText(p.lon) + " " + decimalText(p.lat) }

// cell numbers the column and row that hold p, on a grid with that many bits on each axis.
func (p lonLat) cell(lonBits, latBits int) (column, row float64) {
	columns, rows := math.Ldexp(1, lonBits), math.Ldexp(1, latBits)
	return min(math.Floor((p.lon+180)/360*columns), columns-1), min(math.Floor((p.lat+90)/180*rows), rows-1)
}

// stored is where the server keeps p.
func (p lonLat) stored() lonLat {
	column, row := p.cell(32, 32)
	return lonLat{(column+0.5)/(1<<32)*360 - 180, (row+0.5)/(1<<32)*180 - 90}
}

func (p lonLat) metresTo(q lonLat) float64 {
	const radians = math.Pi / 180
	along, across := math.Sin((q.lat-p.lat)*radians/2), math.Sin(math.Remainder(q.lon-p.lon, 360)*radians/2)
	h := along*along + math.Cos(p.lat*radians)*math.Cos(q.lat*radians)*across*across
	return 2 * modelRadius * math.Asin(math.Sqrt(min(h, 1)))
}

// slackAt is how far rounding may move a distance. The haversine loses precision towards the antipode.
func slackAt(metres float64) float64 {
	if metres > 20_000_000 {
		return 0.5
	}
	return 1e-6 + metres*1e-11
}

// A modelShape is a shape's arguments, and a test that is positive inside, negative outside and 0 where rounding
// decides.
type modelShape struct {
	arguments string
	side      func(stored lonLat) int
}

func sideOfLimit(metres, limit float64) int {
	if math.Abs(metres-limit) < slackAt(metres) {
		return 0
	}
	return cmp.Compare(limit, metres)
}

func sideIf(inside bool) int {
	if inside {
		return 1
	}
	return -1
}

// A globeModel makes up places and shapes around a few awkward spots.
type globeModel struct {
	*rand.Rand
	spots []lonLat
}

func newGlobeModel(seed uint64) *globeModel {
	g := &globeModel{Rand: rand.New(rand.NewPCG(seed, 9))}
	awkward := []lonLat{{0, 90}, {120, -90}, {180, 0}, {-180, 66}, {0, 0}, {45, 22.5}, {104.06, 30.67}}
	g.spots = []lonLat{awkward[int(seed)%len(awkward)], awkward[g.IntN(len(awkward))]}
	return g
}

// near returns a place at any scale of distance from p. Some share its meridian, its parallel, or both.
func (g *globeModel) near(p lonLat) lonLat {
	reach := math.Pow(10, 1.8-9*g.Float64())
	step := func() float64 { return float64(min(g.IntN(4), 1)) * reach * (2*g.Float64() - 1) }
	return lonLat{math.Remainder(p.lon+step(), 360), max(-90, min(90, p.lat+step()))}
}

func (g *globeModel) place() lonLat { return g.near(g.spots[g.IntN(len(g.spots))]) }

func (g *globeModel) shape(origin lonLat) modelShape {
	centre := origin.stored()
	size := func() float64 { return centre.metresTo(g.place().stored()) }
	switch g.IntN(6) {
	case 0:
		radius := size()
		return modelShape{fmt.Sprintf("BYRADIUS %v km", radius/1000), func(p lonLat) int {
			return sideOfLimit(centre.metresTo(p), radius)
		}}
	case 1:
		width, height := size(), size()
		return modelShape{fmt.Sprintf("BYBOX %v %v m", 2*width, 2*height), func(p lonLat) int {
			corner := lonLat{centre.lon, p.lat}
			return min(sideOfLimit(corner.metresTo(p), width), sideOfLimit(corner.metresTo(centre), height))
		}}
	case 2:
		return cellShape(centre, 1+g.IntN(12), g.IntN(4))
	case 3:
		return boundsShape(g.place(), g.place())
	}
	return g.polygonShape(origin)
}

func cellShape(centre lonLat, precision, rings int) modelShape {
	lonBits, latBits := (5*precision+1)/2, 5*precision/2
	column, row := centre.cell(lonBits, latBits)
	return modelShape{fmt.Sprintf("BYCELL %d RING %d", precision, rings), func(p lonLat) int {
		x, y := p.cell(lonBits, latBits)
		across := math.Remainder(x-column, math.Ldexp(1, lonBits))
		return sideIf(max(math.Abs(across), math.Abs(y-row)) <= float64(rings))
	}}
}

func boundsShape(a, b lonLat) modelShape {
	a.lat, b.lat = min(a.lat, b.lat), max(a.lat, b.lat)
	low, high := a.stored(), b.stored()
	spans := func(lon float64) bool {
		if low.lon > high.lon {
			return lon >= low.lon || lon <= high.lon
		}
		return lon >= low.lon && lon <= high.lon
	}
	meridian := lonLat{180, 0}.stored().lon // is also -180
	return modelShape{fmt.Sprint("BYBOUNDS ", a, " ", b), func(p lonLat) int {
		return sideIf(p.lat >= low.lat && p.lat <= high.lat &&
			(spans(p.lon) || math.Abs(p.lon) == meridian && spans(-p.lon)))
	}}
}

// polygonShape leaves the boundary itself to the polygon package's exact tests.
func (g *globeModel) polygonShape(around lonLat) modelShape {
	unrolled := func(p lonLat) orb.Point { return orb.Point{math.Remainder(p.lon-around.lon, 360), p.lat} }
	var ring, vertices orb.Ring
	for count := 3 + g.IntN(5); len(ring) < count; {
		if v := g.near(around); math.Abs(v.lon) != 180 && !slices.Contains(vertices, orb.Point{v.lon, v.lat}) {
			ring, vertices = append(ring, unrolled(v.stored())), append(vertices, orb.Point{v.lon, v.lat})
		}
	}
	// Longitudes continue past the antimeridian, since a random ring that jumps there may be ambiguous.
	list := ""
	for i := range vertices {
		vertices[i][0] += 360 * math.Round((around.lon-vertices[i][0])/360)
		list += fmt.Sprint(" ", vertices[i][0], " ", vertices[i][1])
	}
	arguments := fmt.Sprint("BYPOLYGON ", len(ring), list)
	if text, _ := json.Marshal(vertices); g.IntN(2) == 0 {
		arguments = fmt.Sprintf(`BYGEOJSON '{"type":"Polygon","coordinates":[%s]}'`, text)
	}
	ring = append(ring, ring[0])
	return modelShape{arguments, func(p lonLat) int {
		if planar.DistanceFrom(ring, unrolled(p)) < 2e-7 {
			return 0
		}
		return sideIf(planar.RingContains(ring, unrolled(p)))
	}}
}

type modelMember struct {
	at           lonLat // as stored
	rank         int
	friend, gone bool
}

type distanceRow struct {
	name   string
	metres float64
}

func (c *testClient) distanceRows(query string) (rows []distanceRow) {
	c.t.Helper()
	for _, row := range c.run(query + " WITHDIST UNIT m").Elems {
		rows = append(rows, distanceRow{row.Elems[0].Text, numberIn(c.t, row.Elems[1])})
	}
	return rows
}

func (g *globeModel) populate(c *testClient, count int) map[string]modelMember {
	all, friends := map[string]modelMember{}, 1+g.IntN(count/4)
	for range 2 * count {
		id, at := g.IntN(count), g.place()
		name := []string{strconv.Itoa(id), "driver:" + strconv.Itoa(id), uuidOf(id)}[id%3]
		m := modelMember{at.stored(), g.IntN(20), id < friends, false}
		line := fmt.Sprintf("GEOUPDATE k %s %s FIELDS 1 rank %d", at, name, m.rank)
		m.gone = g.IntN(10) == 0
		if m.gone {
			line += " PX 1"
		} else if id%2 == 0 {
			line += " EX 900"
		}
		c.run(line)
		if m.friend {
			c.run("SADD friends " + name)
		}
		all[name] = m
	}
	c.now.Add(2)
	return all
}

func (g *globeModel) filter() (string, func(modelMember) bool) {
	switch g.IntN(8) {
	case 0:
		return " WHERE rank = 7", func(m modelMember) bool { return m.rank == 7 }
	case 1:
		return " WHERE rank < 11 NOTIN friends", func(m modelMember) bool { return m.rank < 11 && !m.friend }
	case 2:
		return " IN friends", func(m modelMember) bool { return m.friend }
	}
	return "", func(modelMember) bool { return true }
}

// checkQuery compares a whole answer with the model, and returns it.
func checkQuery(
	c *testClient, query string, origin lonLat, all map[string]modelMember, side func(modelMember) int,
) []distanceRow {
	rows, returned := c.distanceRows(query), map[string]bool{}
	for i, row := range rows {
		m, exists := all[row.name]
		want := origin.stored().metresTo(m.at)
		const halfStep = 0.00005 // distances are rounded up to a tenth of a millimetre
		if !exists || returned[row.name] || side(m) < 0 || math.Abs(row.metres-halfStep-want) > halfStep+slackAt(want) {
			c.t.Fatalf("%s: got %v for %+v, %v m away", query, row, m, want)
		}
		returned[row.name] = true
		if i > 0 && compareRows(1)(rows[i-1], row) >= 0 {
			c.t.Fatalf("%s: %v comes before %v", query, rows[i-1], row)
		}
	}
	for name, m := range all {
		if !returned[name] && side(m) > 0 {
			c.t.Fatalf("%s: %s is missing: %+v", query, name, m)
		}
	}
	return rows
}

func compareRows(sign float64) func(a, b distanceRow) int {
	return func(a, b distanceRow) int {
		return cmp.Or(cmp.Compare(sign*a.metres, sign*b.metres), cmp.Compare(a.name, b.name))
	}
}

// checkPage compares one page of a query with its whole answer.
func (g *globeModel) checkPage(c *testClient, query string, rows []distanceRow) {
	count := 1 << g.IntN(7)
	query += fmt.Sprint(" COUNT ", count)
	if len(rows) > 0 && g.IntN(2) == 0 {
		last := g.IntN(len(rows))
		query, rows = query+fmt.Sprint(" AFTER ", rows[last].metres, " ", rows[last].name), rows[last+1:]
	}
	if got, want := c.distanceRows(query), rows[:min(count, len(rows))]; !slices.Equal(got, want) {
		c.t.Fatalf("%s\n got %v\nwant %v", query, got, want)
	}
}

func TestNearbyEqualsBruteForce(t *testing.T) {
	for seed := range uint64(14) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			c, g := newClient(t), newGlobeModel(seed)
			all := g.populate(c, []int{40, 1500}[seed%2])
			for range 50 {
				origin := g.place()
				filter, keeps := g.filter()
				shape := g.shape(origin)
				if g.IntN(6) == 0 {
					shape = modelShape{"", func(lonLat) int { return 1 }}
				}
				query := fmt.Sprint("NEARBY k ", origin, " ", shape.arguments, filter)
				rows := checkQuery(c, query+" COUNT 9999", origin, all, func(m modelMember) int {
					return min(sideIf(!m.gone && keeps(m)), shape.side(m.at))
				})
				g.checkPage(c, query, rows)
				if shape.arguments == "" {
					continue
				}
				unsorted := c.distanceRows(query + " UNSORTED")
				slices.SortFunc(unsorted, compareRows(1))
				if !slices.Equal(unsorted, rows) {
					t.Fatalf("%s: UNSORTED gives %d rows for %d, or others", query, len(unsorted), len(rows))
				}
				slices.SortFunc(rows, compareRows(-1))
				g.checkPage(c, query+" DESC", rows)
			}
		})
	}
}

func TestGeoCellsEqualsARecount(t *testing.T) {
	for seed := range uint64(7) {
		c, g := newClient(t), newGlobeModel(seed)
		all := g.populate(c, 1200)
		for precision := 1; precision <= 12; precision++ {
			if precision == 3 {
				c.advance(0) // with nothing expired, whole subtrees are counted unread
			}
			filter, keeps := g.filter()
			shape, want := boundsShape(g.place(), g.place()), map[string]int64{}
			for _, m := range all {
				if !m.gone && keeps(m) && shape.side(m.at) > 0 {
					want[geohash.EncodeWithPrecision(m.at.lat, m.at.lon, uint(precision))]++
				}
			}
			query := fmt.Sprint("GEOCELLS k ", precision, " ", shape.arguments, filter)
			got := c.run(query).Elems
			for i := 0; i < len(got); i += 2 {
				if got[i+1].Int != want[got[i].Text] {
					t.Fatalf("seed %d, %s: %v in %v, want %d", seed, query, got[i+1], got[i], want[got[i].Text])
				}
			}
			if len(got) != 2*len(want) {
				t.Fatalf("seed %d, %s: %d cells, want %d", seed, query, len(got)/2, len(want))
			}
		}
	}
}

func TestFiltersApplyBeforeTheLimit(t *testing.T) {
	c, random, origin := newClient(t), rand.New(rand.NewPCG(1, 1)), lonLat{104.05, 30.65}
	var free []distanceRow
	for id := range 20_000 {
		at, name, status := lonLat{104 + random.Float64()/10, 30.6 + random.Float64()/10}, strconv.Itoa(id), "busy"
		if id%20 == 0 {
			status, free = "free", append(free, distanceRow{name, origin.stored().metresTo(at.stored())})
		}
		c.do("GEOUPDATE", "k", decimalText(at.lon), decimalText(at.lat), name, "FIELDS", "1", "status", status)
	}
	slices.SortFunc(free, compareRows(1))
	got := c.distanceRows(fmt.Sprint("NEARBY k ", origin, " WHERE status = free"))
	if !slices.EqualFunc(got, free[:10], func(a, b distanceRow) bool { return a.name == b.name }) {
		t.Errorf("got %v, want %v", got, free[:10])
	}
}
