package geo

import (
	"iter"
	"slices"
	"testing"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

type nameSet map[string]bool

func (s nameSet) Has(name []byte) bool { return s[string(name)] }
func (s nameSet) Len() int             { return len(s) }

func (s nameSet) Names() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for name := range s {
			if !yield([]byte(name)) {
				return
			}
		}
	}
}

func (w *world) shape(q *Query, population int) sphere.Shape {
	origin := sphere.From(q.Origin)
	// Sizes are distances of members, which puts members exactly on rims.
	size := func() float64 { return sphere.Metres(origin.Haversine(w.people[w.name(population)].at)) }
	switch w.IntN(8) {
	case 0, 1:
		return sphere.Circle(q.Origin, size()/q.Unit, q.Unit)
	case 2:
		return sphere.Box(q.Origin, 2*size(), 2*size())
	case 3:
		return sphere.Cells(q.Origin, 1+w.IntN(sphere.MaxPrecision), w.Int64N(3))
	case 4:
		a, b := w.point(), w.point()
		return sphere.Bounds(sphere.Point{X: a.X, Y: min(a.Y, b.Y)}, sphere.Point{X: b.X, Y: max(a.Y, b.Y)})
	case 5:
		vertices := make([][2]float64, 3+w.IntN(4))
		for i := range vertices {
			vertices[i][0], vertices[i][1] = w.point().Degrees()
		}
		if p, err := polygon.New(vertices, 100); err == nil {
			return sphere.Polygon(p)
		}
	}
	return sphere.Shape{}
}

func (w *world) filter(q *Query, population int) func(string, person) bool {
	q.Filter = new(members.Filter)
	switch w.IntN(6) {
	case 0:
		q.Filter.WhereBytes([]byte("status"), members.Equal, []byte("free"))
		return func(_ string, p person) bool { return p.status == "free" }
	case 1:
		set, wanted := nameSet{}, w.IntN(4) > 0
		for range 1 << w.IntN(9) {
			set[w.name(population)] = true
		}
		q.Filter.In(set, wanted)
		return func(name string, _ person) bool { return set[name] == wanted }
	}
	return func(string, person) bool { return true }
}

func (w *world) compareQuery(t *testing.T, s *Search, population int) {
	q := Query{Origin: w.point(), Order: Order(w.IntN(4)), Unit: []float64{1, 1609.34}[w.IntN(2)]}
	q.Limit = []int{0, 1, 3, 50, 400}[w.IntN(5)]
	q.Shape = w.shape(&q, population)
	want := w.bruteForce(&q, w.filter(&q, population))
	if q.Order != Unsorted && len(want) > 0 && w.IntN(2) == 0 {
		last := w.IntN(len(want))
		q.HasAfter, q.AfterDistance, q.AfterName = true, want[last].distance, []byte(want[last].name)
		want = want[last+1:]
	}
	got, all := run(s, w.ix, &q), want
	if q.Limit != 0 {
		want = want[:min(len(want), q.Limit)]
	}
	if q.Order == Unsorted && len(got) == len(want) { // any matches will do, once each
		slices.SortFunc(got, compareIn(q.Order))
		want = slices.DeleteFunc(all, func(f found) bool {
			_, chosen := slices.BinarySearchFunc(got, f, compareIn(q.Order))
			return !chosen
		})
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%+v: %s", q, firstDifference(got, want))
	}
}

func TestSearchEqualsBruteForce(t *testing.T) {
	var s Search
	for seed := range uint64(24) {
		t.Logf("seed %d", seed)
		w, population := newWorld(seed), []int{5, 300, 2000, 300, 2000, 9000}[seed%6]
		for _, removalsInTen := range []int{1, 9} {
			w.churn(t, population, removalsInTen)
			for range 60 {
				w.compareQuery(t, &s, population)
			}
		}
	}
}
