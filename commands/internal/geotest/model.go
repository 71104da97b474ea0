package geotest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// The model here shares no geometry with the engine: it is textbook trigonometry on degrees.

const modelRadius = 6372797.560856

type LonLat struct{ Lon, Lat float64 }

func DecimalText(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

func (p LonLat) String() string { return DecimalText(p.Lon) + " " + DecimalText(p.Lat) }

// cell numbers the column and row that hold p, on a grid with that many bits on each axis.
func (p LonLat) cell(lonBits, latBits int) (column, row float64) {
	columns, rows := math.Ldexp(1, lonBits), math.Ldexp(1, latBits)
	return min(math.Floor((p.Lon+180)/360*columns), columns-1), min(math.Floor((p.Lat+90)/180*rows), rows-1)
}

// Stored is where the server keeps p.
func (p LonLat) Stored() LonLat {
	column, row := p.cell(32, 32)
	return LonLat{(column+0.5)/(1<<32)*360 - 180, (row+0.5)/(1<<32)*180 - 90}
}

func (p LonLat) MetresTo(q LonLat) float64 {
	const radians = math.Pi / 180
	along, across := math.Sin((q.Lat-p.Lat)*radians/2), math.Sin(math.Remainder(q.Lon-p.Lon, 360)*radians/2)
	h := along*along + math.Cos(p.Lat*radians)*math.Cos(q.Lat*radians)*across*across
	return 2 * modelRadius * math.Asin(math.Sqrt(min(h, 1)))
}

// SlackAt is how far rounding may move a distance. The haversine loses precision towards the antipode.
func SlackAt(metres float64) float64 {
	if metres > 20_000_000 {
		return 0.5
	}
	return 1e-6 + metres*1e-11
}

// A ModelShape is a shape's arguments, and a test that is positive inside, negative outside and 0 where rounding
// decides.
type ModelShape struct {
	Arguments string
	Side      func(stored LonLat) int
}

func SideOfLimit(metres, limit float64) int {
	if math.Abs(metres-limit) < SlackAt(metres) {
		return 0
	}
	return cmp.Compare(limit, metres)
}

func SideIf(inside bool) int {
	if inside {
		return 1
	}
	return -1
}

// A GlobeModel makes up places and shapes around a few awkward spots.
type GlobeModel struct {
	*rand.Rand
	spots []LonLat
}

func NewGlobeModel(seed uint64) *GlobeModel {
	g := &GlobeModel{Rand: rand.New(rand.NewPCG(seed, 9))}
	awkward := []LonLat{{0, 90}, {120, -90}, {180, 0}, {-180, 66}, {0, 0}, {45, 22.5}, {104.06, 30.67}}
	g.spots = []LonLat{awkward[int(seed)%len(awkward)], awkward[g.IntN(len(awkward))]}
	return g
}

// Near returns a place at any scale of distance from p. Some share its meridian, its parallel, or both.
func (g *GlobeModel) Near(p LonLat) LonLat {
	reach := math.Pow(10, 1.8-9*g.Float64())
	step := func() float64 { return float64(min(g.IntN(4), 1)) * reach * (2*g.Float64() - 1) }
	return LonLat{math.Remainder(p.Lon+step(), 360), max(-90, min(90, p.Lat+step()))}
}

func (g *GlobeModel) Place() LonLat { return g.Near(g.spots[g.IntN(len(g.spots))]) }

func (g *GlobeModel) Shape(origin LonLat) ModelShape {
	centre := origin.Stored()
	size := func() float64 { return centre.MetresTo(g.Place().Stored()) }
	switch g.IntN(6) {
	case 0:
		radius := size()
		return ModelShape{fmt.Sprintf("BYRADIUS %v km", radius/1000), func(p LonLat) int {
			return SideOfLimit(centre.MetresTo(p), radius)
		}}
	case 1:
		width, height := size(), size()
		return ModelShape{fmt.Sprintf("BYBOX %v %v m", 2*width, 2*height), func(p LonLat) int {
			corner := LonLat{centre.Lon, p.Lat}
			return min(SideOfLimit(corner.MetresTo(p), width), SideOfLimit(corner.MetresTo(centre), height))
		}}
	case 2:
		return cellShape(centre, 1+g.IntN(12), g.IntN(4))
	case 3:
		return BoundsShape(g.Place(), g.Place())
	}
	return g.polygonShape(origin)
}

func cellShape(centre LonLat, precision, rings int) ModelShape {
	lonBits, latBits := (5*precision+1)/2, 5*precision/2
	column, row := centre.cell(lonBits, latBits)
	return ModelShape{fmt.Sprintf("BYCELL %d RING %d", precision, rings), func(p LonLat) int {
		x, y := p.cell(lonBits, latBits)
		across := math.Remainder(x-column, math.Ldexp(1, lonBits))
		return SideIf(max(math.Abs(across), math.Abs(y-row)) <= float64(rings))
	}}
}

func BoundsShape(a, b LonLat) ModelShape {
	a.Lat, b.Lat = min(a.Lat, b.Lat), max(a.Lat, b.Lat)
	low, high := a.Stored(), b.Stored()
	spans := func(lon float64) bool {
		if low.Lon > high.Lon {
			return lon >= low.Lon || lon <= high.Lon
		}
		return lon >= low.Lon && lon <= high.Lon
	}
	meridian := LonLat{180, 0}.Stored().Lon // is also -180
	return ModelShape{fmt.Sprint("BYBOUNDS ", a, " ", b), func(p LonLat) int {
		return SideIf(p.Lat >= low.Lat && p.Lat <= high.Lat &&
			(spans(p.Lon) || math.Abs(p.Lon) == meridian && spans(-p.Lon)))
	}}
}

// polygonShape leaves the boundary itself to the polygon package's exact tests.
func (g *GlobeModel) polygonShape(around LonLat) ModelShape {
	unrolled := func(p LonLat) orb.Point { return orb.Point{math.Remainder(p.Lon-around.Lon, 360), p.Lat} }
	var ring, vertices orb.Ring
	for count := 3 + g.IntN(5); len(ring) < count; {
		if v := g.Near(around); math.Abs(v.Lon) != 180 && !slices.Contains(vertices, orb.Point{v.Lon, v.Lat}) {
			ring, vertices = append(ring, unrolled(v.Stored())), append(vertices, orb.Point{v.Lon, v.Lat})
		}
	}
	// Longitudes continue past the antimeridian, since a random ring that jumps there may be ambiguous.
	list := ""
	for i := range vertices {
		vertices[i][0] += 360 * math.Round((around.Lon-vertices[i][0])/360)
		list += fmt.Sprint(" ", vertices[i][0], " ", vertices[i][1])
	}
	arguments := fmt.Sprint("BYPOLYGON ", len(ring), list)
	if text, _ := json.Marshal(vertices); g.IntN(2) == 0 {
		arguments = fmt.Sprintf(`BYGEOJSON '{"type":"Polygon","coordinates":[%s]}'`, text)
	}
	ring = append(ring, ring[0])
	return ModelShape{arguments, func(p LonLat) int {
		if planar.DistanceFrom(ring, unrolled(p)) < 2e-7 {
			return 0
		}
		return SideIf(planar.RingContains(ring, unrolled(p)))
	}}
}

type ModelMember struct {
	At           LonLat // as stored
	rank         int
	friend, Gone bool
}

type DistanceRow struct {
	Name   string
	Metres float64
}

func DistanceRows(c *commandtest.Client, query string) (rows []DistanceRow) {
	c.T.Helper()
	for _, row := range c.Run(query + " WITHDIST UNIT m").Elems {
		rows = append(rows, DistanceRow{row.Elems[0].Text, NumberIn(c.T, row.Elems[1])})
	}
	return rows
}

func (g *GlobeModel) Populate(c *commandtest.Client, count int) map[string]ModelMember {
	all, friends := map[string]ModelMember{}, 1+g.IntN(count/4)
	for range 2 * count {
		id, at := g.IntN(count), g.Place()
		name := []string{strconv.Itoa(id), "driver:" + strconv.Itoa(id), UUIDOf(id)}[id%3]
		m := ModelMember{at.Stored(), g.IntN(20), id < friends, false}
		line := fmt.Sprintf("GEOUPDATE k %s %s FIELDS 1 rank %d", at, name, m.rank)
		m.Gone = g.IntN(10) == 0
		if m.Gone {
			line += " PX 1"
		} else if id%2 == 0 {
			line += " EX 900"
		}
		c.Run(line)
		if m.friend {
			c.Run("SADD friends " + name)
		}
		all[name] = m
	}
	c.Now.Add(2)
	return all
}

func (g *GlobeModel) Filter() (string, func(ModelMember) bool) {
	switch g.IntN(8) {
	case 0:
		return " WHERE rank = 7", func(m ModelMember) bool { return m.rank == 7 }
	case 1:
		return " WHERE rank < 11 NOTIN friends", func(m ModelMember) bool { return m.rank < 11 && !m.friend }
	case 2:
		return " IN friends", func(m ModelMember) bool { return m.friend }
	}
	return "", func(ModelMember) bool { return true }
}

// CheckPage compares one page of a query with its whole answer.
func (g *GlobeModel) CheckPage(c *commandtest.Client, query string, rows []DistanceRow) {
	count := 1 << g.IntN(7)
	query += fmt.Sprint(" COUNT ", count)
	if len(rows) > 0 && g.IntN(2) == 0 {
		last := g.IntN(len(rows))
		query, rows = query+fmt.Sprint(" AFTER ", rows[last].Metres, " ", rows[last].Name), rows[last+1:]
	}
	if got, want := DistanceRows(c, query), rows[:min(count, len(rows))]; !slices.Equal(got, want) {
		c.T.Fatalf("%s\n got %v\nwant %v", query, got, want)
	}
}

func UUIDOf(id int) string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", uint32(id)*2654435761, id)
}
