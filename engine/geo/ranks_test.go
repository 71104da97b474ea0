package geo

import (
	"math"
	"slices"
	"testing"

	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

func (w *world) sorted() zset.Sorted {
	var entries []zset.Entry
	for name, p := range w.people {
		if p.live() {
			entries = append(entries, zset.Entry{Member: []byte(name), Score: float64(geoscore.FromGrid(p.at.X, p.at.Y))})
		}
	}
	return zset.Sort(entries)
}

func sameEntries(a, b []zset.Entry) bool {
	return slices.EqualFunc(a, b, func(a, b zset.Entry) bool { return a.Compare(b) == 0 })
}

func (w *world) compareRanks(t *testing.T, s *Search) {
	want, ranks := w.sorted(), w.ix.Ranks(now)
	if ranks.Len() != len(want) {
		t.Fatalf("%d ranks for %d members", ranks.Len(), len(want))
	}
	for i := 0; i < 12 && len(want) > 0; i++ {
		from := w.IntN(len(want))
		span := zset.Span{From: from, To: min(from+1+w.IntN(1<<w.IntN(12)), len(want))}
		if got := slices.Collect(ranks.Range(span, false)); !sameEntries(got, want[span.From:span.To]) {
			t.Fatalf("ranks %v of %d are %v, want %v", span, len(want), got[0], want[from])
		}
		if got := s.Sorted(w.ix, want[from], want[span.To-1], now, nil); !sameEntries(got, want[span.From:span.To]) {
			t.Fatalf("a search for ranks %v of %d gives %d", span, len(want), len(got))
		}
		entry, score := want[from], []float64{want[from].Score, want[from].Score + 0.5, -1, math.Inf(1)}[w.IntN(4)]
		for _, reached := range []func(zset.Entry) bool{
			func(e zset.Entry) bool { return e.Compare(entry) >= 0 },
			func(e zset.Entry) bool { return e.Score >= score },
			func(e zset.Entry) bool { return e.Score > score },
		} {
			if got := ranks.Search(reached); got != want.Search(reached) {
				t.Fatalf("searching for %v or %v gives rank %d, want %d", entry, score, got, want.Search(reached))
			}
		}
	}
}

func TestRanksEqualASortedList(t *testing.T) {
	var s Search
	for seed := range uint64(18) {
		t.Logf("seed %d", seed)
		w, population := newWorld(seed), []int{5, 300, 2000, 300, 2000, 9000}[seed%6]
		if seed%2 == 0 { // where the scores end
			w.spots = append(w.spots, sphere.At(0, geoscore.MaxLat), sphere.At(180, -geoscore.MaxLat))
		}
		for _, removalsInTen := range []int{1, 3, 9} {
			w.churnUnchecked(t, population, 2*population, removalsInTen) // a check would recount the upper tree
			w.compareRanks(t, &s)
		}
	}
}
