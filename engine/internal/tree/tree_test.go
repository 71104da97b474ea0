package tree

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"
)

type pair struct{ key, value int }

func (p pair) Compare(q pair) int { return cmp.Compare(p.key, q.key) }

// check verifies the invariants below n and returns its height and the item slots allocated.
func (n *node[T]) check(t *testing.T, root bool) (height, slots int) {
	if len(n.items) > maxItems || !root && len(n.items) < minItems {
		t.Fatalf("a node has %d items", len(n.items))
	}
	if n.count != len(n.items)+total(n.children) || !n.leaf() && len(n.children) != len(n.items)+1 {
		t.Fatalf("a node counts %d with %d items and %d children", n.count, len(n.items), len(n.children))
	}
	slots = cap(n.items)
	for i := range n.children {
		h, s := n.children[i].check(t, false)
		if i > 0 && h != height {
			t.Fatal("leaves differ in depth")
		}
		height, slots = h, slots+s
	}
	return height + 1, slots
}

// A modelled tree is kept beside a sorted slice.
type modelled struct {
	tree  *Tree[pair]
	model []pair
}

func (m *modelled) write(t *testing.T, rng *rand.Rand, p pair, insert bool) {
	i, found := slices.BinarySearchFunc(m.model, p, pair.Compare)
	switch {
	case insert:
		if Insert(m.tree, p) != found {
			t.Fatalf("Insert(%v) is not %v", p, found)
		}
		if found {
			m.model[i] = p
		} else {
			m.model = slices.Insert(m.model, i, p)
		}
	case rng.IntN(2) == 0 && i < len(m.model):
		if got := DeleteAt(m.tree, i); got != m.model[i] {
			t.Fatalf("DeleteAt(%d) = %v, want %v", i, got, m.model[i])
		}
		m.model = slices.Delete(m.model, i, i+1)
	default:
		if Delete(m.tree, p) != found {
			t.Fatalf("Delete(%v) is not %v", p, found)
		}
		if found {
			m.model = slices.Delete(m.model, i, i+1)
		}
	}
}

func first(limit int, seq iter.Seq[pair]) (items []pair) {
	for p := range seq {
		items = append(items, p)
		if len(items) == limit {
			break
		}
	}
	return items
}

func (m *modelled) read(t *testing.T, p pair) {
	i, found := slices.BinarySearchFunc(m.model, p, pair.Compare)
	if rank, ok := Rank(m.tree, p); rank != i || ok != found {
		t.Fatalf("Rank(%v) = %d, %v, want %d, %v", p, rank, ok, i, found)
	}
	if rank := Search(m.tree, func(q pair) bool { return q.key >= p.key }); rank != i {
		t.Fatalf("Search(%v) = %d, want %d", p, rank, i)
	}
	if got, ok := Get(m.tree, p); ok != found || found && (got != m.model[i] || At(m.tree, i) != got) {
		t.Fatalf("Get(%v) = %v, %v", p, got, ok)
	}
	if !slices.Equal(first(70, Ascend(m.tree, i)), m.model[i:min(i+70, len(m.model))]) {
		t.Fatalf("Ascend(%d) differs", i)
	}
	down := first(70, Descend(m.tree, i-1))
	slices.Reverse(down)
	if !slices.Equal(down, m.model[max(i-70, 0):i]) {
		t.Fatalf("Descend(%d) differs", i-1)
	}
}

func (m *modelled) verify(t *testing.T) {
	m.tree.root.check(t, true)
	down := slices.Collect(Descend(m.tree, m.tree.Len()))
	slices.Reverse(down)
	if !slices.Equal(slices.Collect(Ascend(m.tree, -1)), m.model) || !slices.Equal(down, m.model) {
		t.Fatal("the items differ")
	}
	low, _ := Min(m.tree)
	high, ok := Max(m.tree)
	if ok != (len(m.model) > 0) || ok && (low != m.model[0] || high != m.model[len(m.model)-1]) {
		t.Fatalf("Min and Max are %v and %v", low, high)
	}
}

func TestTreeAndItsFrozenCopiesEqualASortedSlice(t *testing.T) {
	for seed, keys := range []int{5, 100, 700, 14000} {
		t.Logf("seed %d", seed)
		rng := rand.New(rand.NewPCG(uint64(seed), 0))
		live := &modelled{tree: new(Tree[pair])}
		var copies []*modelled
		for _, insertPercent := range []int{95, 50, 2, 80} {
			for step := range 2*keys + 200 {
				p := pair{rng.IntN(keys), step}
				live.write(t, rng, p, rng.IntN(100) < insertPercent)
				if step%8 == 0 {
					live.read(t, pair{key: rng.IntN(keys+2) - 1})
				}
				if rng.IntN(keys/4+10) == 0 {
					live.verify(t)
					copies = append(copies, &modelled{live.tree.Freeze(), slices.Clone(live.model)})
				}
				if len(copies) > 0 && step%16 == 0 {
					copies[rng.IntN(len(copies))].write(t, rng, p, rng.IntN(2) == 0)
				}
			}
		}
		for _, m := range append(copies, live) {
			m.verify(t)
		}
	}
}

func TestRunsOfInsertsFillTheirNodes(t *testing.T) {
	const size = 50000
	for name, key := range map[string]func(int) int{
		"ascending":  func(i int) int { return i },
		"descending": func(i int) int { return -i },
		"four runs":  func(i int) int { return i%4*size + i },
	} {
		var tree Tree[pair]
		for i := range size {
			Insert(&tree, pair{key: key(i)})
		}
		if _, slots := tree.root.check(t, true); slots > size*106/100 {
			t.Errorf("%s: %d slots for %d items", name, slots, size)
		}
		for tree.Len() > 2 {
			DeleteAt(&tree, 0)
		}
		if _, slots := tree.root.check(t, true); slots > 12 {
			t.Errorf("%s: %d slots for two items", name, slots)
		}
	}
}

func TestReadsAndReplacementsDoNotAllocate(t *testing.T) {
	var tree Tree[pair]
	for i := range 5000 {
		Insert(&tree, pair{key: i})
	}
	allocs := testing.AllocsPerRun(10, func() {
		sum := 0
		Delete(&tree, pair{key: 77})
		Insert(&tree, pair{key: 77})
		for p := range Ascend(&tree, Search(&tree, func(p pair) bool { return p.key > 4000+sum })) {
			sum += p.key
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
