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

func TestAPollSearchesOnlyForObserversThatCross(t *testing.T) {
	const side = 60
	for _, compact := range []bool{false, true} {
		phases, group := []*Grid{New(), New(), New()}, new(Group)
		move := func(id int, dx float64) {
			to := Point{float64(id%side*10) + dx, float64(id / side * 10)}
			phases[id%len(phases)].Move(nil, []byte(strconv.Itoa(id)), &Move{To: to}, instant(0))
		}
		poll := func(wantMoved, wantSearches, mostTouched int) {
			t.Helper()
			var world World
			world.Reset(1)
			for _, g := range phases {
				world.Add(g)
			}
			_, err := group.Poll(&world, &Request{Compact: compact, MaxPairs: 1e6})
			if f := &group.frame; err != nil || len(f.moved) != wantMoved || len(f.stale) != wantSearches ||
				len(f.touched) > mostTouched {
				t.Errorf("%d moved, %d searches, %d observers touched: %v", len(f.moved), len(f.stale), len(f.touched), err)
			}
		}
		for _, g := range phases {
			g.Define(nil, Space{10, 2})
		}
		for id := range side * side {
			move(id, 1)
			group.Watch(Rule{Ring: 1}, []byte(strconv.Itoa(id)))
		}
		poll(0, side*side, side*side)
		for id := range side * side {
			move(id, 2)
		}
		poll(side*side, 0, 0)
		move(1000, 3)
		poll(1, 0, 9)
		move(1000, 11)
		poll(1, 1, 12)
		phases[0].Remove(nil, []byte("999"), instant(0))
		phases[0].Move(nil, []byte("new"), &Move{To: Point{55, 55}}, instant(0))
		poll(0, 1, 20)
	}
}
