package fence

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

func scattered(random *rand.Rand, around sphere.Point, steps float64) sphere.Point {
	y := float64(around.Y) + steps*(2*random.Float64()-1)
	return sphere.Point{X: around.X + uint32(int64(steps*(2*random.Float64()-1))), Y: uint32(max(0, min(y, math.MaxUint32)))}
}

// randomPlan returns a prepared shape of any kind, which reaches about so many steps from a point.
func randomPlan(random *rand.Rand, centre sphere.Point, steps float64) sphere.Plan {
	const metresPerStep, degreesPerStep = 0.0047, 180.0 / (1 << 32)
	lon, lat := centre.Centre()
	plan := sphere.Plan{
		Form:   []sphere.Form{sphere.ByPolygon, sphere.ByPolygon, sphere.ByPath, sphere.ByRadius, sphere.ByBox, sphere.ByBounds}[random.IntN(6)],
		Radius: steps * metresPerStep * float64(random.IntN(3)) / 2, Width: steps * metresPerStep, Height: steps * metresPerStep, Unit: 1,
	}
	reach, vertices := steps*degreesPerStep, 3+random.IntN(30)
	if plan.Form == sphere.ByBounds {
		plan.SetBounds(lon-reach, lat-reach, lon+reach, lat+reach)
	}
	for i := range vertices {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(vertices))
		r := reach * (0.5 + random.Float64()/2)
		plan.Vertices = append(plan.Vertices, [2]float64{lon + r*cos, max(-90, min(lat+r*sin, 90))})
	}
	if plan.Prepare(99) != nil {
		return randomPlan(random, centre, steps)
	}
	return plan
}

func randomZone(random *rand.Rand, name string, centre sphere.Point, steps float64) *Fence {
	d := Definition{Plan: randomPlan(random, centre, steps), Origin: centre}
	d.Fields = members.FieldsOf([]members.Field{{Name: []byte("fee"), Value: []byte(strconv.Itoa(random.IntN(10)))}})
	d.Deadline = int64(random.IntN(8) / 6 * (1 + random.IntN(20)))
	return New([]byte(name), &d)
}

// scan answers a query by testing every fence. Package sphere's own tests hold those answers to brute force.
func scan(set *Set, q *Query, clock members.Clock) (rows []Row) {
	origin := sphere.From(q.Origin)
	for f := range set.All() {
		shape, haversine := f.Shape(), 0.0
		if !f.Active(clock) || !q.Filter.KeepsFields(f.Fields) || q.OnlyAtOrigin && !shape.Contains(q.Origin) ||
			!shape.Meets(&q.Shape) || q.Within && !shape.Within(&q.Shape) {
			continue
		}
		if q.HasOrigin {
			haversine = shape.Distance(&origin, 2)
		}
		rows = append(rows, Row{f, quadtree.ScaleOf(1).Distance(haversine)})
	}
	slices.SortFunc(rows, compareRows)
	return rows
}

func TestSearchesAndTheirPagesEqualAScan(t *testing.T) {
	const clock, spread = members.Instant(10), 4e6
	random, found := rand.New(rand.NewPCG(3, 3)), 0
	var search Search
	for _, town := range []sphere.Point{sphere.At(2.35, 48.85), sphere.At(180, -17), sphere.At(0, 0), sphere.At(30, 89.7)} {
		var set Set
		size := func() float64 { return spread * math.Pow(10, -2*random.Float64()) }
		for range 500 {
			name := strconv.Itoa(random.IntN(300))
			set.Put(randomZone(random, name, scattered(random, town, spread), size()))
			if f := set.Get(strconv.Itoa(random.IntN(900))); f != nil {
				set.Delete(f)
			}
		}
		for round := range 30 {
			q := Query{HasOrigin: round%3 > 0, Origin: scattered(random, town, 2*spread), Filter: new(members.Filter)}
			q.Filter.WhereNumber([]byte("fee"), members.Less, float64(3+random.IntN(9)))
			q.OnlyAtOrigin = q.HasOrigin && round%4 == 0
			if !q.HasOrigin || round%2 == 1 {
				centre := scattered(random, town, spread)
				q.Shape, q.Within = new(randomPlan(random, centre, 2*size())).Around(centre), round%5 == 0
			}
			want := scan(&set, &q, clock)
			var got []Row
			for q.Limit = random.IntN(40); ; {
				page := search.Run(&set, &q, clock)
				got = append(got, page...)
				if len(page) < q.Limit || q.Limit == 0 {
					break
				}
				last := page[len(page)-1]
				q.HasAfter, q.AfterDistance, q.AfterName = true, last.Distance.Float(), []byte(last.Name)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%+v finds %d fences, and a scan %d, or others", q, len(got), len(want))
			}
			found += len(got)
		}
	}
	if found < 1000 {
		t.Errorf("only %d rows were found", found)
	}
}
