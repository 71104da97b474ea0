package geo

import (
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/internal/quadtree"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// inCity returns a point in one of two cities, so far apart that they share the cells of the shortcuts.
func (w *world) inCity() sphere.Point {
	const side = 1 << 22
	return sphere.Point{X: w.Uint32N(2)<<31 + w.Uint32N(side), Y: 1<<30 + w.Uint32N(side)}
}

func (w *world) place(name string, at sphere.Point) {
	_, _ = w.ix.Update(nil, []byte(name), &Report{Point: at}, now) // without Effects it cannot fail
	w.people[name] = person{at: at}
}

func TestShortcutsFollowTheRegions(t *testing.T) {
	const population = 2 * quadtree.MinShortcutMembers
	var s Search
	w := newWorld(1)
	w.spots = []sphere.Point{w.inCity(), w.inCity()}
	verify := func(wantShortcuts bool) {
		t.Helper()
		w.ix.check(t)
		if w.ix.tree.HasShortcuts() != wantShortcuts {
			t.Fatalf("%d members: shortcuts are %v", len(w.people), !wantShortcuts)
		}
		for range 3 {
			w.compareQuery(t, &s, population)
		}
	}
	for id := range population {
		w.place(strconv.Itoa(id), w.inCity())
	}
	verify(true)
	for id := range population * 3 / 4 { // into crowds, which divides some regions and joins others
		w.place(strconv.Itoa(id), w.point())
	}
	verify(true)
	for id := range population * 7 / 8 {
		_, _ = w.ix.Remove(nil, []byte(strconv.Itoa(id)), now)
		delete(w.people, strconv.Itoa(id))
	}
	verify(false)
}

// A prefetch holds no lock between steps, so it must stand any change, and make none.
func TestPrefetchStepsThroughAChangingIndex(t *testing.T) {
	const population = quadtree.MinShortcutMembers * 3 / 2
	w := newWorld(2)
	groups, done := make(chan engine.PrefetchSteps, 4), make(chan struct{})
	go func() {
		defer close(done)
		for f := range groups {
			f.Finish()
		}
	}()
	for step := range 3 * population {
		id := strconv.Itoa(step % population)
		if step%64 == 0 {
			var lookups []engine.Lookup
			for ahead := range 8 {
				name := []byte(strconv.Itoa((step + ahead) % population))
				lookups = append(lookups, engine.Lookup{Element: name, Position: w.point().Pack(), HasPosition: true},
					engine.Lookup{Position: w.inCity().Pack(), HasPosition: true})
			}
			groups <- w.ix.Prefetch(lookups, nil)
		}
		switch step / population {
		case 0:
			w.place(id, w.inCity())
		case 1:
			w.place(id, w.point())
		default:
			if step%16 != 0 {
				_, _ = w.ix.Remove(nil, []byte(id), now)
			}
		}
	}
	close(groups)
	<-done
	w.ix.check(t)
	if w.ix.Len(now) != population/16 {
		t.Errorf("%d members are left, want %d", w.ix.Len(now), population/16)
	}
}
