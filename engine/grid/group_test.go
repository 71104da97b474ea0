package grid

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
)

// Entities and observers come and go in a band that travels, and every observer has a rule of its own.
func TestMemoryLevelsOffUnderChurn(t *testing.T) {
	g, rng := New(), rand.New(rand.NewPCG(1, 2))
	g.Define(nil, Space{10, 2})
	var group Group
	var world World
	const live, observers = 300, 100
	for id := range 60_000 {
		g.Move(nil, []byte("entity:"+strconv.Itoa(id)), &Move{To: Point{rng.Float64() * 99, float64(id) / 10}}, instant(0))
		g.Remove(nil, []byte("entity:"+strconv.Itoa(id-live)), instant(0))
		group.Watch(Rule{ByRadius: true, Radius: 5, Hide: 5 + rng.Float64()}, []byte("entity:"+strconv.Itoa(id)))
		group.Unwatch([]byte("entity:" + strconv.Itoa(id-observers)))
		if id%50 != 0 {
			continue
		}
		world.Reset(1)
		world.Add(g)
		if full, err := group.Poll(&world, &Request{MaxPairs: 1e6}); err != nil || full != (id == 0) {
			t.Fatalf("poll at %d: full %t, %v", id, full, err)
		}
	}
	for what, ratio := range map[string]int{
		"slots": len(g.entities) / live, "buckets": len(g.blocks.buckets) / 16, "rules": len(group.rules) / observers,
		"sightings": len(group.knowns) / live, "names": len(group.texts) / (14 * live),
		"views": len(group.views) / (16 * observers),
	} {
		if ratio > 3 {
			t.Errorf("the %s take %d times what is in use", what, ratio)
		}
	}
	if !group.HasNews() || group.Len() != observers {
		t.Errorf("the group ends with %d observers and news %t", group.Len(), group.HasNews())
	}
}

func TestIdleWorldIsNotRead(t *testing.T) {
	g := New()
	g.Define(nil, Space{10, 2})
	var group Group
	for id := range 1000 {
		g.Move(nil, []byte(strconv.Itoa(id)), &Move{To: Point{float64(id)}}, instant(0))
		group.Watch(Rule{Ring: 1}, []byte(strconv.Itoa(id)))
	}
	var world World
	world.Reset(1)
	world.Add(g)
	if _, err := group.Poll(&world, &Request{MaxPairs: 1e6}); err != nil || !group.HasNews() {
		t.Fatalf("the first poll has no news: %v", err)
	}
	// Any search would pass a limit of one pair.
	if _, err := group.Poll(&world, &Request{MaxPairs: 1}); err != nil || group.HasNews() {
		t.Errorf("the idle poll has news %t, %v", group.HasNews(), err)
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryFollowsTheEntitiesThatStay(t *testing.T) {
	const all, noise = 60_000, 16 << 10
	name := func(id int) []byte { return []byte("entity:" + strconv.Itoa(id)) }
	// measure builds a watched grid of every step-th entity, and then thins it to every keep-th.
	measure := func(step, keep int) (figures map[string]int64) {
		before, g, group := liveHeap(), New(), new(Group)
		g.Define(nil, Space{10, 2})
		poll := func() {
			var world World
			world.Reset(1)
			world.Add(g)
			if _, err := group.Poll(&world, &Request{MaxPairs: 1e7}); err != nil {
				t.Fatal(err)
			}
			group.Shrink()
		}
		for id := 0; id < all; id += step {
			g.Move(nil, name(id), &Move{To: Point{float64(id % 251 * 7), float64(id / 251 * 7)}}, instant(0))
			group.Watch(Rule{Ring: 1}, name(id))
		}
		poll()
		for id := 0; id < all; id += step {
			if id%keep != 0 {
				g.Remove(nil, name(id), instant(0))
				group.Unwatch(name(id))
			}
		}
		poll()
		figures = map[string]int64{"grid": g.Size(), "group": group.Size(), "heap": liveHeap() - before}
		runtime.KeepAlive([]any{g, group})
		return figures
	}
	for _, keep := range []int{20, all} {
		fresh := measure(keep, keep)
		for what, size := range measure(1, keep) {
			t.Logf("1 in %d stays: the %s takes %d bytes, and a fresh one %d", keep, what, size, fresh[what])
			if what == "heap" {
				size -= noise
			}
			if size >= 2*fresh[what] {
				t.Error("that is twice as much, or more")
			}
		}
	}
}
