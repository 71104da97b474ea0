package table

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
)

type pair struct {
	key   string
	value int
}

func (p pair) Key() string { return p.key }
func (p pair) Prefetch()   {}

func contents(t *Table[pair]) map[string]int {
	all := map[string]int{}
	for p := range t.All() {
		all[p.key] = p.value
	}
	return all
}

func TestEqualsAMapWhileFrozenCopiesStandStill(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var table Table[pair]
	model := map[string]int{}
	for _, putShare := range []int{90, 50, 0, 0, 80} {
		frozen, atFreeze := table.Freeze(), maps.Clone(model)
		for step := range 60_000 {
			key := strconv.Itoa(random.IntN(12_000))
			want, present := model[key]
			if got, found := table.Get([]byte(key)); found != present || got.value != want {
				t.Fatalf("Get(%s) = %v, %v; want %d, %v", key, got, found, want, present)
			}
			var old pair
			var found bool
			if random.IntN(100) < putShare {
				old, found = table.Put(pair{key, step})
				model[key] = step
			} else {
				old, found = table.Delete([]byte(key))
				delete(model, key)
			}
			if found != present || old.value != want || table.Len() != len(model) {
				t.Fatalf("changing %s gave %v, %v with %d elements; want %d, %v with %d",
					key, old, found, table.Len(), want, present, len(model))
			}
		}
		if !maps.Equal(contents(&table), model) || !maps.Equal(contents(frozen), atFreeze) {
			t.Fatal("the table or its frozen copy differs from the model")
		}
		if limit := int64(200*len(model) + 4096); table.Size() > limit {
			t.Fatalf("%d elements take %d bytes", len(model), table.Size())
		}
	}
}

func TestScanVisitsStayingElementsOnceWhileTheTableGrowsAndShrinks(t *testing.T) {
	var table Table[pair]
	const staying, passing = 300, 20_000
	for i := range staying {
		table.Put(pair{key: "stay" + strconv.Itoa(i), value: 1})
	}
	visits := map[string]int{}
	for cursor, call := uint32(0), 0; cursor != 0 || call == 0; call++ {
		cursor = table.Scan(cursor, 40, func(p pair) { visits[p.key] += p.value })
		for i := range passing {
			if call%2 == 0 {
				table.Put(pair{key: strconv.Itoa(i)})
			} else {
				table.DeleteString(strconv.Itoa(i))
			}
		}
	}
	for i := range staying {
		if n := visits["stay"+strconv.Itoa(i)]; n != 1 {
			t.Fatalf("stay%d was visited %d times", i, n)
		}
	}
}

func TestPiecesStayBoundedWhenFilledInHashOrder(t *testing.T) {
	var source, copied Table[pair]
	for i := range 100_000 {
		source.Put(pair{key: strconv.Itoa(i)})
	}
	for p := range source.All() {
		copied.Put(p)
	}
	for _, p := range copied.directory {
		if p.count > 2*maxPiece {
			t.Fatalf("a piece holds %d elements", p.count)
		}
	}
}

func TestCollidingHashesDoNotInflateTheDirectory(t *testing.T) {
	var table Table[pair]
	for i := range 2000 {
		table.PutHashed(7, pair{strconv.Itoa(i), i})
	}
	if got, _ := table.GetHashed(7, "1999"); got.value != 1999 || len(table.directory) > 4000 {
		t.Fatalf("got %v from a directory of %d", got, len(table.directory))
	}
}

func TestRandomReachesEveryElement(t *testing.T) {
	var table Table[pair]
	for i := range 1000 {
		table.Put(pair{key: strconv.Itoa(i)})
	}
	random, seen := rand.New(rand.NewPCG(2, 2)), map[string]bool{}
	for range 30_000 {
		seen[table.Random(random).key] = true
	}
	if len(seen) != 1000 {
		t.Fatalf("saw %d of 1000 elements", len(seen))
	}
}

func TestBatchGuessesWhatGetFinds(t *testing.T) {
	var full, empty Table[pair]
	for i := range 5000 {
		full.Put(pair{strconv.Itoa(2 * i), i})
	}
	tables := []*Table[pair]{&full, &full, &full, &empty, nil}
	random := rand.New(rand.NewPCG(1, 1))
	var batch Batch[pair]
	for range 200 {
		var want [BatchSize]pair
		for i := range random.IntN(BatchSize + 1) {
			key, from := strconv.Itoa(random.IntN(10000)), tables[random.IntN(len(tables))]
			batch.Add(from, Fold(SumString(key)))
			if from != nil {
				want[i], _ = from.GetString(key)
			}
		}
		batch.Prefetch()
		if batch.Likely != want {
			t.Fatalf("got %v, want %v", batch.Likely, want)
		}
	}
}
