package geo_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/mmcloughlin/geohash"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
)

// checkQuery compares a whole answer with the model, and returns it.
func checkQuery(
	c *commandtest.Client, query string, origin geotest.LonLat, all map[string]geotest.ModelMember, side func(geotest.ModelMember) int,
) []geotest.DistanceRow {
	rows, returned := geotest.DistanceRows(c, query), map[string]bool{}
	for i, row := range rows {
		m, exists := all[row.Name]
		want := origin.Stored().MetresTo(m.At)
		const halfStep = 0.00005 // distances are rounded up to a tenth of a millimetre
		if !exists || returned[row.Name] || side(m) < 0 || math.Abs(row.Metres-halfStep-want) > halfStep+geotest.SlackAt(want) {
			c.T.Fatalf("%s: got %v for %+v, %v m away", query, row, m, want)
		}
		returned[row.Name] = true
		if i > 0 && compareRows(1)(rows[i-1], row) >= 0 {
			c.T.Fatalf("%s: %v comes before %v", query, rows[i-1], row)
		}
	}
	for name, m := range all {
		if !returned[name] && side(m) > 0 {
			c.T.Fatalf("%s: %s is missing: %+v", query, name, m)
		}
	}
	return rows
}

func compareRows(sign float64) func(a, b geotest.DistanceRow) int {
	return func(a, b geotest.DistanceRow) int {
		return cmp.Or(cmp.Compare(sign*a.Metres, sign*b.Metres), cmp.Compare(a.Name, b.Name))
	}
}

func TestNearbyEqualsBruteForce(t *testing.T) {
	for seed := range uint64(14) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			c, g := commandtest.NewClient(t), geotest.NewGlobeModel(seed)
			all := g.Populate(c, []int{40, 1500}[seed%2])
			for range 50 {
				origin := g.Place()
				filter, keeps := g.Filter()
				shape := g.Shape(origin)
				if g.IntN(6) == 0 {
					shape = geotest.ModelShape{Arguments: "", Side: func(geotest.LonLat) int { return 1 }}
				}
				query := fmt.Sprint("NEARBY k ", origin, " ", shape.Arguments, filter)
				rows := checkQuery(c, query+" COUNT 9999", origin, all, func(m geotest.ModelMember) int {
					return min(geotest.SideIf(!m.Gone && keeps(m)), shape.Side(m.At))
				})
				g.CheckPage(c, query, rows)
				if shape.Arguments == "" {
					continue
				}
				unsorted := geotest.DistanceRows(c, query+" UNSORTED")
				slices.SortFunc(unsorted, compareRows(1))
				if !slices.Equal(unsorted, rows) {
					t.Fatalf("%s: UNSORTED gives %d rows for %d, or others", query, len(unsorted), len(rows))
				}
				slices.SortFunc(rows, compareRows(-1))
				g.CheckPage(c, query+" DESC", rows)
			}
		})
	}
}

func TestGeoCellsEqualsARecount(t *testing.T) {
	for seed := range uint64(7) {
		c, g := commandtest.NewClient(t), geotest.NewGlobeModel(seed)
		all := g.Populate(c, 1200)
		for precision := 1; precision <= 12; precision++ {
			if precision == 3 {
				c.Advance(0) // with nothing expired, whole subtrees are counted unread
			}
			filter, keeps := g.Filter()
			shape, want := geotest.BoundsShape(g.Place(), g.Place()), map[string]int64{}
			for _, m := range all {
				if !m.Gone && keeps(m) && shape.Side(m.At) > 0 {
					want[geohash.EncodeWithPrecision(m.At.Lat, m.At.Lon, uint(precision))]++
				}
			}
			query := fmt.Sprint("GEOCELLS k ", precision, " ", shape.Arguments, filter)
			got := c.Run(query).Elems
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
	c, random, origin := commandtest.NewClient(t), rand.New(rand.NewPCG(1, 1)), geotest.LonLat{Lon: 104.05, Lat: 30.65}
	var free []geotest.DistanceRow
	for id := range 20_000 {
		at, name, status := geotest.LonLat{Lon: 104 + random.Float64()/10, Lat: 30.6 + random.Float64()/10}, strconv.Itoa(id), "busy"
		if id%20 == 0 {
			status, free = "free", append(free, geotest.DistanceRow{Name: name, Metres: origin.Stored().MetresTo(at.Stored())})
		}
		c.Do("GEOUPDATE", "k", geotest.DecimalText(at.Lon), geotest.DecimalText(at.Lat), name, "FIELDS", "1", "status", status)
	}
	slices.SortFunc(free, compareRows(1))
	got := geotest.DistanceRows(c, fmt.Sprint("NEARBY k ", origin, " WHERE status = free"))
	if !slices.EqualFunc(got, free[:10], func(a, b geotest.DistanceRow) bool { return a.Name == b.Name }) {
		t.Errorf("got %v, want %v", got, free[:10])
	}
}
