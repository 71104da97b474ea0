package geo

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// A town is an index in which ten members are in the country VA, and the first of them has 9 seats.
type town struct {
	*rand.Rand
	ix *Index
}

func newTown(population int) town {
	w := town{rand.New(rand.NewPCG(1, 1)), New()}
	for id := range population {
		w.report(id)
	}
	return w
}

func (w town) report(id int) {
	country, seats := []string{"FR", "IT", "DE"}[id%3], 1+id%8
	if id < 10 {
		country, seats = "VA", 9-id%9
	}
	_, _ = w.ix.Update(nil, []byte(strconv.Itoa(id)), &Report{Point: inCity(w.Rand), Fields: []members.Field{
		{Name: []byte("country"), Value: []byte(country)}, {Name: []byte("seats"), Value: []byte(strconv.Itoa(seats))},
	}}, now) // without Effects it cannot fail
}

// meanWork leaves out the first searches, which make the summaries. A rare member moves before each.
func (w town) meanWork(filter *members.Filter, limit int) (work, rows int) {
	const warmUp, searches = 2, 100
	var s Search
	for i := range warmUp + searches {
		w.report(i % 10)
		rows = len(run(&s, w.ix, &Query{Origin: inCity(w.Rand), Order: NearestFirst, Limit: limit, Filter: filter}))
		if i >= warmUp {
			work += s.Work()
		}
	}
	return work / searches, rows
}

func (w town) rankWork() int {
	ranks := w.ix.Ranks(now)
	middle := ranks.At(w.IntN(ranks.Len()))
	ranks.Search(func(e zset.Entry) bool { return e.Compare(middle) >= 0 })
	return ranks.Work()
}

func TestCostFollowsTheAnswerAndNotTheKey(t *testing.T) {
	var nobody, one, ten, absent members.Filter
	nobody.WhereNumber([]byte("seats"), members.Greater, 9)
	one.WhereNumber([]byte("seats"), members.Greater, 8.5)
	ten.WhereBytes([]byte("country"), members.Equal, []byte("VA"))
	absent.WhereBytes([]byte("colour"), members.NotEqual, []byte("red"))
	var costs [2][]int
	for size, population := range []int{15_000, 150_000} {
		w := newTown(population)
		plain, _ := w.meanWork(nil, 50)
		for i, filter := range []*members.Filter{&nobody, &one, &ten, &absent} {
			work, rows := w.meanWork(filter, 10)
			if rows != []int{0, 2, 10, 0}[i] {
				t.Fatalf("filter %d keeps %d", i, rows)
			}
			costs[size] = append(costs[size], work)
		}
		costs[size] = append(costs[size], w.rankWork())
		t.Log(plain, costs[size])
		if slices.Max(costs[size]) > 30*plain {
			t.Errorf("with %d members the work is %v, and that of a plain query %d", population, costs[size], plain)
		}
	}
	for i, small := range costs[0] {
		if costs[1][i] > 3*small {
			t.Errorf("ten times the members take the work %v, from %v", costs[1], costs[0])
		}
	}
}

func TestRanksAmongCoincidentMembersCostLittle(t *testing.T) {
	w := town{rand.New(rand.NewPCG(1, 1)), New()}
	for id := range 20_000 {
		at := sphere.At(0, 0)
		if id < 5 { // with the score of the others, but not on their point
			at.X += uint32(id)
		}
		_, _ = w.ix.Move(nil, []byte(strconv.Itoa(id)), at, now)
	}
	if work := w.rankWork(); work > 20_000 {
		t.Errorf("the work is %d", work)
	}
}

func TestOnlyTheRowsDeadlinesAreRead(t *testing.T) {
	w, timed := newTown(20_000), newTown(20_000)
	for id := range 20_000 {
		at, _ := timed.ix.Position([]byte(strconv.Itoa(id)), now)
		_, _ = timed.ix.Update(nil, []byte(strconv.Itoa(id)), &Report{Point: at, Deadline: int64(999 + min(id, 1)*999)}, now)
	}
	var s Search
	q := Query{Origin: inCity(w.Rand), Order: NearestFirst, Limit: 50}
	run(&s, w.ix, &q)
	without := s.Work()
	run(&s, timed.ix, &q)
	if s.Work() > without*3/2 {
		t.Errorf("the work is %d with deadlines and %d without", s.Work(), without)
	}
}
