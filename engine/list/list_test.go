package list

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
)

// check verifies the invariants, and that the list holds the model's elements.
func (l *List) check(model [][]byte) error {
	length, packed := 0, 0
	for i, p := range l.pages.items() {
		if p.count == 0 || p.count > 1 && p.len() > pageBytes {
			return fmt.Errorf("page %d holds %d elements in %d bytes", i, p.count, p.len())
		}
		length, packed = length+p.count, packed+p.len()
	}
	if length != l.length || packed != l.packed {
		return fmt.Errorf("the pages hold %d elements in %d bytes, not %d in %d", length, packed, l.length, l.packed)
	}
	backward := slices.Collect(l.Walk(Right, 0))
	slices.Reverse(backward)
	for _, got := range [][][]byte{slices.Collect(l.Walk(Left, 0)), backward} {
		if !slices.EqualFunc(got, model, bytes.Equal) {
			return fmt.Errorf("the %d elements differ from the model's %d", len(got), len(model))
		}
	}
	return nil
}

// randomElement often repeats itself, and has lengths around the varint's and the page's bounds.
func randomElement(r *rand.Rand) []byte {
	lengths := []int{0, 1, 1, 5, 40, 127, 128, 700}
	if r.IntN(50) == 0 {
		lengths = []int{pageBytes / 2, pageBytes - 4, pageBytes, 2*pageBytes + 1}
	}
	return bytes.Repeat([]byte{byte(0x7e + r.IntN(4))}, lengths[r.IntN(len(lengths))])
}

// change makes one random change to the list and returns the model after it.
func change(t *testing.T, r *rand.Rand, l *List, fx *engine.Effects, model [][]byte) [][]byte {
	end, element, index := End(r.IntN(2)), randomElement(r), r.IntN(len(model)+1)
	few := r.IntN(min(len(model), 3) + 1)
	if r.IntN(300) == 0 {
		few = index
	}
	switch choice := r.IntN(20); {
	case choice < 9:
		l.Push(fx, end, element)
		return slices.Insert(model, int(end)*len(model), element)
	case choice < 14:
		l.Insert(fx, index, element)
		return slices.Insert(model, index, element)
	case choice < 16 && index < len(model):
		if !bytes.Equal(l.At(index), model[index]) || !bytes.Equal(l.Peek(end), model[int(end)*(len(model)-1)]) {
			t.Fatalf("element %d, or that at end %d, is wrong", index, end)
		}
		l.Set(fx, index, element)
		model[index] = element
		return model
	case choice < 18:
		l.Pop(fx, end, few)
		return model[int(Right-end)*few : len(model)-int(end)*few]
	case choice < 19:
		l.Trim(fx, few/2, few-few/2)
		return model[few/2 : len(model)-(few-few/2)]
	}
	want := removeFromModel(model, end, few, element)
	if got := l.Remove(fx, end, few, element); got != len(model)-len(want) {
		t.Fatalf("Remove returned %d, want %d", got, len(model)-len(want))
	}
	return want
}

func removeFromModel(model [][]byte, from End, limit int, element []byte) (kept [][]byte) {
	for i := range model {
		if from == Right {
			i = len(model) - 1 - i
		}
		if limit > 0 && bytes.Equal(model[i], element) {
			limit--
		} else {
			kept = append(kept, model[i])
		}
	}
	if from == Right {
		slices.Reverse(kept)
	}
	return kept
}

// replica applies each record as it is logged.
type replica struct {
	t *testing.T
	*engine.Applier
}

func (r replica) Append(record []byte) {
	if err := r.Apply(record); err != nil {
		r.t.Fatal(err)
	}
}

func TestAListItsLogAndItsSnapshotsMatchASlice(t *testing.T) {
	options, key := engine.Options{Types: []*engine.Type{Type}}, []byte("k")
	for seed := range uint64(3) {
		r, live, replayed := rand.New(rand.NewPCG(seed, 0)), engine.New(options), engine.New(options)
		live.SetLog(replica{t, replayed.NewApplier()})
		var model [][]byte
		tx := live.NewTx()
		changeSome := func() {
			tx.Want(key, engine.Exclusive)
			tx.Lock()
			defer tx.Release()
			for range 20 {
				l, fx, _ := engine.Create[*List](tx, key, Type)
				model = change(t, r, l, fx, model)
				if err := l.check(model); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				tx.Commit()
			}
		}
		for range 40 {
			changeSome()
			atCut, restored := live.Digest(), engine.New(options)
			applier := restored.NewApplier()
			err := live.Snapshot(func() {}, func(chunk []byte) error {
				changeSome()
				return applier.Apply(chunk)
			})
			if err != nil || restored.Digest() != atCut || replayed.Digest() != live.Digest() {
				t.Fatalf("seed %d: the snapshot or the replayed log differs from the list: %v", seed, err)
			}
		}
	}
}

func TestAQueueAllocatesOnlyPages(t *testing.T) {
	l, element := new(List), []byte("job:1234567")
	for range 10_000 {
		l.Push(nil, Left, element)
	}
	if allocs := testing.AllocsPerRun(10, func() {
		for range 1000 {
			l.Push(nil, Left, element)
			l.Pop(nil, Right, 1)
		}
	}); allocs > 6 {
		t.Errorf("a thousand pushes and pops allocate %v times", allocs)
	}
}
