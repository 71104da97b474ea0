package location

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	zonesKey     = harness.KeyPrefix + "zones"
	zoneCount    = 100_000
	zoneVertices = 50
	// Zones have a radius of 1 to 3 km, and lie at random in a square of so many millionths of a degree.
	leastZoneRadius, mostZoneRadius = 1000, 3000
	zoneSquare                      = 3e6
	nearestZones                    = 10
)

func zonesSuite(name string, times int) harness.Suite {
	about := fmt.Sprintf("%d zones of 50 vertices", times*zoneCount)
	return harness.Dataset[*zoning]{Name: name, Load: loadZones(times), Workloads: []harness.Workload[*zoning]{
		{Name: name + "-at", About: about + ": the open ones at a point, with their fields", Run: (*zoning).at, NinegridOnly: true},
		{Name: name + "-nearest10", About: "the 10 nearest zones, with distances", Run: (*zoning).nearest, NinegridOnly: true},
		{Name: name + "-memory", About: "resident bytes a zone, after the above", Once: true, NinegridOnly: true,
			Run: func(z *zoning, t *harness.Trial) (report.Figures, error) {
				return t.ResidentEach("zone", len(z.centres))
			}},
	}}
}

// A zoning is a key of delivery zones. A zone's name is its index, from which all but its centre follows.
type zoning struct{ centres, origins []place }

func isOpen(id int) bool  { return id%2 == 0 }
func feeOf(id int) string { return strconv.Itoa(1+id%7) + ".50" }

// ring returns a zone's uneven outline, closed.
func (z *zoning) ring(id int) []place {
	rng := rand.New(rand.NewPCG(uint64(id), zoneVertices))
	radius, ring := leastZoneRadius+(mostZoneRadius-leastZoneRadius)*rng.Float64(), make([]place, zoneVertices+1)
	for i := range zoneVertices {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / zoneVertices)
		reach := radius * (0.9 + 0.2*rng.Float64())
		ring[i] = z.centres[id].shifted(reach*cos, reach*sin)
	}
	ring[zoneVertices] = ring[0]
	return ring
}

// loadZones keeps the density, so more zones cover more ground.
func loadZones(times int) func(*harness.Trial) (*zoning, error) {
	return func(t *harness.Trial) (*zoning, error) {
		rng, side := t.Random(), zoneSquare*math.Sqrt(float64(times)*t.Scale)
		scatter := func(count int) []place {
			places := make([]place, count)
			for i := range places {
				places[i] = place{cityWest + int32(side*(rng.Float64()-0.5)), citySouth + int32(side*(rng.Float64()-0.5))}
			}
			return places
		}
		z := &zoning{centres: scatter(t.Scaled(times * zoneCount))}
		z.origins = scatter(min(originCount, len(z.centres)))
		return z, forEachFence(t, len(z.centres), func(out []byte, id int) []byte {
			text := []byte(`{"type":"Polygon","coordinates":[[`)
			for _, p := range z.ring(id) {
				text = append(strconv.AppendFloat(append(text, '['), float64(p.lon)/1e6, 'f', 6, 64), ',')
				text = append(strconv.AppendFloat(text, float64(p.lat)/1e6, 'f', 6, 64), ']', ',')
			}
			return resp.AppendCommand(out, "FENCE.SET", zonesKey, strconv.Itoa(id), "BYGEOJSON", string(text[:len(text)-1])+"]]}",
				"FIELDS", "2", "fee", feeOf(id), "open", strconv.FormatBool(isOpen(id)))
		})
	}
}

func (z *zoning) at(t *harness.Trial) (report.Figures, error) {
	return z.search(t, question{among: isOpen}, "FENCE.AT", "WHERE", "open", "=", "true", "WITHFIELDS")
}

func (z *zoning) nearest(t *harness.Trial) (report.Figures, error) {
	return z.search(t, question{count: nearestZones}, "FENCE.NEARBY", "COUNT", strconv.Itoa(nearestZones), "WITHDIST")
}

func (z *zoning) search(t *harness.Trial, q question, command string, options ...string) (report.Figures, error) {
	queries := make([]query, len(z.origins))
	for i := range queries {
		q.origin = z.origins[i]
		queries[i] = newQuery(q, []string{command, zonesKey}, options...)
	}
	return measureQueries(t, queries, queryConnections, queryDepth, func(q query, answer resp.Value) error {
		if err := z.check(q.question, answer.Elems); err != nil {
			return fmt.Errorf("wrong answer at %v: %w", q.origin, err)
		}
		return nil
	})
}

// check compares the zones at a point, or with a count the nearest, with brute force.
func (z *zoning) check(q question, rows []resp.Value) error {
	returned, farthest := map[int]bool{}, 0.0
	for _, row := range rows {
		id, err := strconv.Atoi(row.Elems[0].Text)
		if err != nil || id < 0 || id >= len(z.centres) || returned[id] || q.among != nil && !q.among(id) {
			return fmt.Errorf("the row %v is of a zone that is unknown, repeated or filtered out", row)
		}
		returned[id] = true
		metres := max(0, q.origin.metresOutside(z.ring(id)))
		given, _ := strconv.ParseFloat(row.Elems[1].Text, 64) // FENCE.AT has fields there, and means 0
		if math.Abs(given-metres) > ninegridSlack+metres*1e-4 || given < farthest ||
			q.count == 0 && valueIn(row.Elems[1], "fee").Text != feeOf(id) {
			return fmt.Errorf("the row %v is out of order, or wrong for a zone that is %.3f m away", row, metres)
		}
		farthest = given
	}
	if q.count > 0 && len(rows) != min(q.count, len(z.centres)) {
		return fmt.Errorf("%d rows, not %d", len(rows), q.count)
	}
	// Zones at the same distance go by name, so a nearest search may leave out one that holds the origin if its name is later.
	last := ""
	if q.count > 0 && farthest == 0 {
		last = rows[len(rows)-1].Elems[0].Text
	}
	reach := farthest + 1.2*mostZoneRadius
	for id, centre := range z.centres {
		if math.Abs(float64(centre.lat-q.origin.lat))*metresEachMicro > reach || returned[id] || q.among != nil && !q.among(id) ||
			q.origin.metresTo(centre) > reach || last != "" && strconv.Itoa(id) > last {
			continue
		}
		if metres := q.origin.metresOutside(z.ring(id)); metres < farthest*(1-1e-4)-ninegridSlack {
			return fmt.Errorf("zone %d at %.2f m is missing", id, metres)
		}
	}
	return nil
}

// metresOutside is the distance to a closed ring, which is negative inside it.
func (p place) metresOutside(ring []place) float64 {
	sign := 1.0
	for i, b := range ring[1:] {
		a := ring[i]
		if (a.lat > p.lat) != (b.lat > p.lat) &&
			float64(p.lon-a.lon) < float64(p.lat-a.lat)/float64(b.lat-a.lat)*float64(b.lon-a.lon) {
			sign = -sign
		}
	}
	return sign * p.metresToLine(ring)
}

// metresToLine is for a line within some kilometres, where the ground is flat enough.
func (p place) metresToLine(line []place) float64 {
	least, widen := math.Inf(1), math.Cos(float64(p.lat)*microdegree)
	var nearX, nearY float64
	for i, b := range line[1:] {
		a := line[i]
		x, y, dx, dy := float64(a.lon-p.lon)*widen, float64(a.lat-p.lat), float64(b.lon-a.lon)*widen, float64(b.lat-a.lat)
		t := max(0, min(-(x*dx+y*dy)/max(dx*dx+dy*dy, 1e-9), 1))
		x, y = x+t*dx, y+t*dy
		if x*x+y*y < least {
			least, nearX, nearY = x*x+y*y, x, y
		}
	}
	return metresEachMicro * math.Hypot(nearX/widen*math.Cos((float64(p.lat)+nearY/2)*microdegree), nearY)
}
