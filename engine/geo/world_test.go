package geo

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const now = members.Instant(1000)

type person struct {
	at       sphere.Point
	deadline int64
	status   string
	seats    int // 0 without fields
}

func (p person) live() bool { return p.deadline == 0 || p.deadline >= int64(now) }

// rareSeats and more are had by one member in hundreds.
const rareSeats = 10

// A world is an index and a plain map that says the same.
type world struct {
	*rand.Rand
	ix     *Index
	people map[string]person
	spots  []sphere.Point
}

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1)), ix: New(), people: map[string]person{}}
	edges := []uint32{0, math.MaxUint32, 1 << 31, 1 << 30, w.Uint32() &^ 0xFFFFF, w.Uint32()}
	for range 1 + w.IntN(4) {
		w.spots = append(w.spots, sphere.Point{X: edges[w.IntN(len(edges))], Y: edges[w.IntN(len(edges))]})
	}
	return w
}

// near returns a point at any scale of distance from p, none included.
func (w *world) near(p sphere.Point) sphere.Point {
	reach := int64(1) << max(w.IntN(42)-9, 0) >> 1
	step := func() int64 { return w.Int64N(2*reach+1) - reach }
	return sphere.Point{X: p.X + uint32(step()), Y: uint32(min(max(int64(p.Y)+step(), 0), math.MaxUint32))}
}

func (w *world) point() sphere.Point { return w.near(w.spots[w.IntN(len(w.spots))]) }

func (w *world) name(population int) string {
	id := w.IntN(population)
	if id%3 == 0 {
		return fmt.Sprintf("%08x-0000-4000-8000-%012x", uint32(id)*2654435761, id)
	}
	return []string{"", "driver:"}[id%2] + strconv.Itoa(id)
}

func statusField(status string) []members.Field {
	return []members.Field{{Name: []byte("status"), Value: []byte(status)}}
}

func (w *world) churn(t *testing.T, population, removalsInTen int) {
	w.churnUnchecked(t, population, 2*population, removalsInTen)
	w.ix.check(t)
}

func (w *world) churnUnchecked(t *testing.T, population, steps, removalsInTen int) {
	for range steps {
		name := w.name(population)
		old, existed := w.people[name]
		existed = existed && old.live()
		if !existed {
			old = person{}
		}
		if w.IntN(10) < removalsInTen {
			if removed, _ := w.ix.Remove(nil, []byte(name), now); removed != existed {
				t.Fatalf("removing %q gave %v", name, removed)
			}
			delete(w.people, name)
			continue
		}
		next := person{w.point(), []int64{0, 0, 0, 999, 1000}[w.IntN(5)], old.status, old.seats}
		report := Report{Point: next.at, Deadline: next.deadline}
		if w.IntN(3) == 0 {
			next.status, next.seats = []string{"free", "busy", "on the way to a rider"}[w.IntN(3)], 1+w.IntN(8)
			if w.IntN(400) == 0 {
				next.status, next.seats = "sos", rareSeats+w.IntN(3)
			}
			seats := members.Field{Name: []byte("seats"), Value: []byte(strconv.Itoa(next.seats))}
			report.Fields = append([]members.Field{seats}, statusField(next.status)...)
		}
		if outcome, _ := w.ix.Update(nil, []byte(name), &report, now); (outcome == Updated) != existed {
			t.Fatalf("updating %q gave %v", name, outcome)
		}
		w.people[name] = next
	}
}

type found struct {
	name     string
	distance float64
}

// bruteForce returns every match in order, whatever the limit.
func (w *world) bruteForce(q *Query, keep func(string, person) bool) (rows []found) {
	origin := sphere.From(q.Origin)
	for name, p := range w.people {
		if p.live() && q.Shape.Contains(p.at) && keep(name, p) {
			rows = append(rows, found{name, quadtree.DistanceOf(origin.Haversine(p.at), q.Unit).Float()})
		}
	}
	slices.SortFunc(rows, compareIn(q.Order))
	return rows
}

func compareIn(o Order) func(a, b found) int {
	sign := [...]float64{NearestFirst: 1, FarthestFirst: -1}[o]
	return func(a, b found) int {
		return cmp.Or(cmp.Compare(sign*a.distance, sign*b.distance), cmp.Compare(a.name, b.name))
	}
}

func run(s *Search, ix *Index, q *Query) (rows []found) {
	if err := s.Run(ix, q, now, func() {
		for i := range s.Len() {
			rows = append(rows, found{string(s.Name(i)), s.Distance(i).Float()})
		}
	}); err != nil {
		panic(err)
	}
	return rows
}

// check verifies that the tree and the store agree, and the tree's own invariants.
func (ix *Index) check(t *testing.T) {
	t.Helper()
	if err := ix.tree.Check(); err != nil {
		t.Fatal(err)
	}
}

func firstDifference(got, want []found) string {
	i := 0
	for i < len(got) && i < len(want) && got[i] == want[i] {
		i++
	}
	return fmt.Sprintf("%d rows for %d; from row %d got %v, want %v",
		len(got), len(want), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
}
