package geo

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

func queryOf(r sphere.Rect) Query {
	return Query{Shape: sphere.Bounds(sphere.Point{X: r.MinX, Y: r.MinY}, sphere.Point{X: r.MaxX, Y: r.MaxY})}
}

// Some members have expired, and writers work in the middle of the long searches.
func TestAPictureHasEachMemberOnce(t *testing.T) {
	const population = 20_000
	var s Search
	views, clustered := 0, 0
	for seed := range uint64(3) {
		w := newWorld(seed)
		w.churn(t, population, 0)
		for round := range 30 {
			a, b := w.point(), w.point()
			area := sphere.Rect{MinX: min(a.X, b.X), MinY: min(a.Y, b.Y), MaxX: max(a.X, b.X), MaxY: max(a.Y, b.Y)}
			frame, q := area, queryOf(area)
			if round%10 == 0 {
				area = sphere.Rect{MaxX: math.MaxUint32, MaxY: math.MaxUint32}
				q = queryOf(area)
			}
			keep := func(string, person) bool { return true }
			if round%4 == 0 {
				keep = w.wideFilter(&q, population)
			}
			want := map[string]sphere.Point{}
			for name, p := range w.people {
				if p.live() && sphere.Holds(area, p.at) && keep(name, p) {
					want[name] = p.at
				}
			}
			q.Detach = func() {
				views++
				w.churnUnchecked(t, population, 2000, 2)
			}
			left := len(want)
			err := s.Draw(w.ix, &q, Picture{Area: area, Frame: frame, Few: 200}, now, func(clusters []Cluster) {
				for _, c := range clusters {
					left, clustered = left-c.Count, clustered+1
				}
				for i := range s.Len() {
					name := string(s.Name(i))
					if at, found := want[name]; !found || at != s.Point(i) {
						t.Fatalf("seed %d, round %d: %q is drawn at %v", seed, round, name, s.Point(i))
					}
					delete(want, name)
					left--
				}
			})
			if err != nil || left != 0 {
				t.Fatalf("seed %d, round %d: %d members are missing (%v)", seed, round, left, err)
			}
		}
	}
	if views < 5 || clustered < 500 {
		t.Errorf("there were only %d views and %d clusters", views, clustered)
	}
}

func TestAPictureReadsOnlyItsEdge(t *testing.T) {
	const population, corner, side = 200_000, 1 << 30, 1 << 20
	ix := populate(population, func(random *rand.Rand) sphere.Point {
		return sphere.Point{X: corner + random.Uint32N(side), Y: corner + random.Uint32N(side)}
	})
	var s Search
	for _, width := range []uint32{1 << 30, 1 << 24, side, side / 2} {
		area := sphere.Rect{MinX: corner, MinY: corner, MaxX: corner + width - 1, MaxY: corner + width - 1}
		q, sum, count := queryOf(area), 0.0, 0
		_ = s.Draw(ix, &q, Picture{Area: area, Frame: area, Few: 512}, now, func(clusters []Cluster) {
			for _, c := range clusters {
				sum, count = sum+float64(c.Count)*float64(c.Y-corner), count+c.Count
			}
		})
		// Reading a member is three units of work.
		if mean := sum / float64(count) / float64(min(width, side)); s.Work() > population/2 || !(math.Abs(mean-0.5) < 0.05) {
			t.Errorf("a picture %d wide took %d of work, and its clusters' mean is at %.2f", width, s.Work(), mean)
		}
	}
}
