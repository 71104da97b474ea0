package relation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A model maps from and to to the edge's time.
type model map[[2]string]int64

func (m model) lists() map[string]*[2][]Edge {
	lists := map[string]*[2][]Edge{}
	for pair, time := range m {
		for d, node := range pair {
			if lists[node] == nil {
				lists[node] = new([2][]Edge)
			}
			lists[node][d] = append(lists[node][d], Edge{[]byte(pair[1-d]), time})
		}
	}
	return lists
}

func (m model) compare(t *testing.T, r *Relation, random *rand.Rand) {
	t.Helper()
	lists := m.lists()
	if nodes := r.nodes.Len() + r.large.Len(); r.edges != len(m) || nodes != len(lists) && len(r.dropped) == 0 {
		t.Fatalf("%d edges among %d nodes, want %d among %d", r.edges, nodes, len(m), len(lists))
	}
	for node, both := range lists {
		for d, want := range both {
			slices.SortFunc(want, Edge.Compare)
			list, skip := r.List([]byte(node), Direction(d)), random.IntN(2)*random.IntN(len(want)+1)
			got := slices.Collect(func(yield func(Edge) bool) { list.Each(skip, yield) })
			if list.Len() != len(want) || slices.CompareFunc(got, want[skip:], Edge.Compare) != 0 {
				t.Fatalf("list %d of %.20s from %d has %d of %d edges, want %d", d, node, skip, len(got), list.Len(), len(want))
			}
			for i, e := range want {
				if found, ok := list.Find(e.node); !ok || found.Compare(e) != 0 || i == skip && list.Position(e) != i {
					t.Fatalf("list %d of %.20s does not find %.20s", d, node, e.node)
				}
			}
		}
	}
}

// Large nodes grow to trees of three levels and shrink to nothing, while frozen copies must stay as they were.
func TestRelationAgainstAModel(t *testing.T) {
	for seed := range uint64(2) {
		random, r, m := rand.New(rand.NewPCG(seed, 1)), new(Relation), model{}
		node := func() string {
			switch n := random.IntN(6000); {
			case random.IntN(2) == 0:
				return []string{"", "star"}[n%2]
			case n%500 == 0:
				return strings.Repeat("long", n/4)
			default:
				return fmt.Sprint("user:", n)
			}
		}
		for round := range 8 {
			frozen, wantFrozen := r.frozen(), maps.Clone(m)
			for range 9000 {
				pair, time := [2]string{node(), node()}, int64(random.IntN(50))*(MaxTime/50)
				_, existed := m[pair]
				if round < 4 && random.IntN(10) > 0 {
					if r.Add(nil, []byte(pair[0]), []byte(pair[1]), time) == existed {
						t.Fatalf("seed %d: Add of %q is wrong", seed, pair)
					}
					if !existed {
						m[pair] = time
					}
					continue
				}
				delete(m, pair)
				if r.Remove(nil, []byte(pair[0]), []byte(pair[1])) != existed {
					t.Fatalf("seed %d: Remove of %q is wrong", seed, pair)
				}
			}
			r.Maintain(0) // one batch, so later rounds run during a purge
			if round == 1 || round == 2 {
				m.drop(t, r, []string{"user:7", "star", ""}[int(seed)*round])
				m.drop(t, r, []string{"user:8", "star"}[seed])
			}
			for _, pair := range slices.SortedFunc(maps.Keys(m), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
				if round >= 5 && random.IntN(4) > 0 {
					r.Remove(nil, []byte(pair[0]), []byte(pair[1]))
					delete(m, pair)
				}
			}
			m.compare(t, r, random)
			wantFrozen.compare(t, frozen, random)
		}
		for node := range m.lists() {
			m.drop(t, r, node)
		}
		for more := true; more; {
			more = r.Maintain(0)
		}
		m.compare(t, r, random)
		if r.bytes != 0 || !r.Empty() {
			t.Errorf("seed %d: an emptied relation counts %d bytes", seed, r.bytes)
		}
	}
}

func (m model) drop(t *testing.T, r *Relation, node string) {
	before := len(m)
	maps.DeleteFunc(m, func(pair [2]string, _ int64) bool { return pair[0] == node || pair[1] == node })
	if got := r.Drop(nil, []byte(node)); got != before-len(m) {
		t.Fatalf("Drop of %.20s removed %d edges, want %d", node, got, before-len(m))
	}
}

// The work in one hold of the key is counted as the neighbours that are changed.
func TestDroppingAStarChangesABatchOfNeighboursAtATime(t *testing.T) {
	const fans = 20 * purgeBatch
	r, star, fan := new(Relation), []byte("star"), []byte("7")
	r.Add(nil, []byte("a"), []byte("b"), 1)
	for id := range fans {
		r.Add(nil, fmt.Append(nil, id), star, int64(id))
	}
	if removed := r.Drop(nil, star); removed != fans || r.nodes.Len() != fans+2 {
		t.Fatalf("the drop removed %d edges, and left %d of %d nodes as they were", removed, r.nodes.Len(), fans+2)
	}
	if follows := r.List(fan, Out); follows.Len() != 0 || r.Has(fan, star) || !r.Add(nil, fan, star, 7) {
		t.Fatal("a fan still follows the star")
	}
	for more := true; more; {
		before := r.nodes.Len()
		more = r.Maintain(0)
		if changed := before - r.nodes.Len(); changed > purgeBatch {
			t.Fatalf("one batch changed %d nodes", changed)
		}
	}
	model{{"a", "b"}: 1, {"7", "star"}: 7}.compare(t, r, rand.New(rand.NewPCG(1, 1)))
}

// The relation is large enough for its lookups to be prefetched.
func TestHasEachAmongManyNodes(t *testing.T) {
	const followers = 70_000
	r, star := new(Relation), []byte("star")
	var pairs [][]byte
	for id := range 2 * followers {
		name := fmt.Append(nil, id)
		pairs = append(pairs, name, star)
		if id%2 == 0 {
			r.Add(nil, name, star, int64(id))
		}
	}
	id := 0
	r.HasEach(pairs, func(has bool) {
		if has != (id%2 == 0) {
			t.Fatalf("user %d: got %v", id, has)
		}
		id++
	})
	if id != 2*followers {
		t.Errorf("%d answers, want %d", id, 2*followers)
	}
}
