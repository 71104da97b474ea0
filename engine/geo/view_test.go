package geo

import (
	"slices"
	"testing"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// Writers work in the middle of the search itself, which they could not if it held a lock. They divide and join its
// regions, rewrite and move its records, and remove nearly everyone.
func TestALongSearchSeesOneInstantAndHoldsNothing(t *testing.T) {
	const population = 20_000
	var s Search
	views := 0
	for seed := range uint64(6) {
		t.Logf("seed %d", seed)
		w := newWorld(seed)
		w.churn(t, population, 0)
		for _, removalsInTen := range []int{0, 2, 2, 10} {
			q := Query{Origin: w.point(), Order: Order(1 + w.IntN(3)), Unit: 1, Limit: []int{0, 0, 9000}[w.IntN(3)]}
			keep := w.wideFilter(&q, population)
			want := w.bruteForce(&q, keep)
			if q.Limit != 0 {
				want = want[:min(len(want), q.Limit)]
			}
			detached, asked := false, 0
			q.Detach = func() {
				detached = true
				views++
				w.spots[0] = w.point()
				w.churnUnchecked(t, population, population/2, removalsInTen)
			}
			q.Accept = func(sphere.Point) bool {
				asked++
				if detached && asked%500 == 0 {
					w.churnUnchecked(t, population, 400*(1+removalsInTen/2), removalsInTen)
				}
				return true
			}
			if got := run(&s, w.ix, &q); !slices.Equal(got, want) {
				t.Fatalf("%+v: %s", q, firstDifference(got, want))
			}
			w.ix.check(t)
			for range 3 {
				w.compareQuery(t, &s, population)
			}
		}
	}
	if views < 18 {
		t.Errorf("only %d searches read a view", views)
	}
}

// wideFilter is for a query that must read much.
func (w *world) wideFilter(q *Query, population int) func(string, person) bool {
	q.Filter = new(members.Filter)
	switch w.IntN(3) {
	case 0:
		q.Filter.WhereNumber([]byte("seats"), members.GreaterOrEqual, 1)
		return func(_ string, p person) bool { return p.seats >= 1 }
	case 1: // too large to look up under the stripes, and small enough to take over from the tree
		set := nameSet{}
		for range 1000 {
			set[w.name(population)] = true
		}
		q.Filter.In(set, true)
		return func(name string, _ person) bool { return set[name] }
	}
	return func(string, person) bool { return true }
}

func TestSummariesFollowTheMembers(t *testing.T) {
	const population = 15_000
	var s Search
	for seed := range uint64(3) {
		w := newWorld(seed)
		w.churn(t, population, 0)
		for round := range 60 {
			w.churnUnchecked(t, population, 300, 1+round/40*8)
			q := Query{Origin: w.point(), Order: NearestFirst, Unit: 1, Limit: 20, Filter: new(members.Filter)}
			least := rareSeats + w.IntN(3)
			keep := func(_ string, p person) bool { return p.seats >= least }
			if round%2 == 0 {
				q.Filter.WhereNumber([]byte("seats"), members.GreaterOrEqual, float64(least))
			} else if round > 10 { // a second field voids the summaries of the first
				q.Filter.WhereBytes([]byte("status"), members.Equal, []byte("sos"))
				keep = func(_ string, p person) bool { return p.status == "sos" }
			} else {
				continue
			}
			want := w.bruteForce(&q, keep)
			if got := run(&s, w.ix, &q); !slices.Equal(got, want[:min(len(want), q.Limit)]) {
				t.Fatalf("seed %d, round %d: %s", seed, round, firstDifference(got, want))
			}
		}
		if w.ix.tree.SummarySize() == 0 {
			t.Errorf("seed %d: nothing was summarised", seed)
		}
	}
}
