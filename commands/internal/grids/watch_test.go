package grids_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A gateway holds views as a client does, and refuses news that does not fit them.
type gateway struct {
	frame string
	views map[string]map[string]gridPoint
}

func (g *gateway) apply(t *testing.T, reply resp.Value) {
	g.frame = reply.Elems[0].Text
	if reply.Elems[1].Int == 1 {
		g.views = map[string]map[string]gridPoint{}
	}
	for _, change := range reply.Elems[2].Elems {
		observer, news := change.Elems[0].Text, 0
		if g.views[observer] == nil {
			g.views[observer] = map[string]gridPoint{}
		}
		view := g.views[observer]
		for kind, entries := range change.Elems[1:] {
			for _, entry := range entries.Elems {
				name, at := entry.Text, gridPoint{}
				for i, field := range entry.Elems {
					name = entry.Elems[0].Text
					if i > 0 {
						at[i-1], _ = strconv.ParseFloat(field.Text, 64)
					}
				}
				if was, held := view[name]; held == (kind == 0) || kind == 1 && was == at {
					t.Fatalf("%s holds %v and is told %s", observer, view, change)
				}
				view[name], news = at, news+1
				if kind == 2 {
					delete(view, name)
				}
			}
		}
		if news == 0 {
			t.Fatalf("%s is listed without news", observer)
		}
	}
}

// check compares the held views with brute force, given those that were held before the poll.
func (g *gateway) check(t *testing.T, all map[string]gridPoint, sights map[string]modelSight, before gateway) {
	for observer, sight := range sights {
		want := map[string]gridPoint{}
		if from, present := all[observer]; present {
			for _, name := range sight.view(all, from, observer, before.views[observer]) {
				want[name] = all[name]
			}
		}
		if !maps.Equal(g.views[observer], want) {
			t.Fatalf("%s at %v with %+v\nholds %v\n want %v", observer, all[observer], sight, g.views[observer], want)
		}
	}
	for observer := range g.views {
		if _, watched := sights[observer]; !watched {
			t.Fatalf("%s has news and is not watched", observer)
		}
	}
}

func (m *gridModel) playGateway(t *testing.T, polls, observers int, crowded bool) {
	g, sights := gateway{frame: "0"}, map[string]modelSight{}
	watch := func() {
		sight, options := m.sight(m.rng.IntN(2) == 0, crowded)
		name := m.name()
		m.Run("GRID.WATCH w0 g" + options + " ENTITIES 1 " + name)
		sights[name] = sight
	}
	for range observers {
		watch()
	}
	for range polls {
		for range m.rng.IntN(3) * m.rng.IntN(12) {
			m.change()
		}
		if m.rng.IntN(4) == 0 {
			name := m.name()
			m.Do("GRID.UNWATCH", "w0", "g", name)
			delete(sights, name)
			delete(g.views, name)
			watch()
		}
		reply := m.Run("GRID.POLL w0 g " + g.frame)
		if m.rng.IntN(15) == 0 {
			continue // the reply is lost
		}
		before := gateway{views: map[string]map[string]gridPoint{}}
		for observer, view := range g.views {
			if reply.Elems[1].Int == 0 {
				before.views[observer] = maps.Clone(view)
			}
		}
		g.apply(t, reply)
		g.check(t, m.merged(), sights, before)
	}
}

func TestAppliedDeltasGiveTheTrueView(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			newGridModel(t, seed, 1+int(seed%3), 50, []float64{15, 15, 50, 50, 500}[seed%5]).playGateway(t, 120, 30, false)
		})
	}
	t.Run("many", func(t *testing.T) { newGridModel(t, 20, 2, 500, 100).playGateway(t, 8, 450, true) })
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("crowd", seed), func(t *testing.T) {
			m := newGridModel(t, seed, 1+int(seed), 3000, 0.4)
			for name, at := range m.merged() { // away from the corner where blocks meet
				for axis := range m.dim {
					at[axis] = at[axis]*10 + modelCell
				}
				m.Run("GRID.MOVE w0 " + name + " " + m.spell(at))
				m.phases[0][name] = modelEntity{at: at}
			}
			m.playGateway(t, 4, 80, true)
		})
	}
}

// Each poll runs in a transaction with a list of every entity, which is then the truth for that instant.
func TestDeltasUnderConcurrentMoversAndSnapshots(t *testing.T) {
	m := newGridModel(t, 2, 2, 2500, 300)
	stop := make(chan struct{})
	var others sync.WaitGroup
	repeat := func(work func()) {
		others.Go(func() {
			for range 3000 {
				select {
				case <-stop:
					return
				default:
					work()
				}
			}
		})
	}
	defer others.Wait()
	defer close(stop)
	for seed := range uint64(2) {
		mover := &gridModel{m.Connect(), rand.New(rand.NewPCG(seed, 2)), m.dim, m.names, m.spread, nil}
		repeat(func() {
			key := phaseKey(mover.rng.IntN(2))
			mover.Run(fmt.Sprintf("GRID.MMOVE %s 2 %s %s %s %s", key, mover.name(), mover.spell(mover.point()), mover.name(),
				mover.spell(mover.point())), "GRID.DEL "+key+" "+mover.name(), "PHASE.MOVE w0 w1 "+mover.name())
		})
	}
	rival := m.Connect()
	rival.Run("GRID.WATCH w0 other PHASES 1 w1 ENTITIES 2 e0 e2")
	repeat(func() {
		rival.Run("GRID.POLL w0 other 0 PACKED")
		_ = m.Keyspace.Snapshot(func() {}, func([]byte) error { return nil })
	})
	g, sights := gateway{frame: "0"}, map[string]modelSight{}
	for range 40 {
		name := m.name()
		m.Run("GRID.WATCH w0 g RING 2 PHASES 1 w1 ENTITIES 1 " + name)
		sights[name] = modelSight{ring: 2, radius: -1}
	}
	for range 15 {
		g.apply(t, m.Run("GRID.POLL w0 g "+g.frame))
		both := m.Run("MULTI", "GRID.POLL w0 g "+g.frame, "GRID.VIEW w0 FROMPOS 0 0 RING 999 PHASES 1 w1 WITHCOORD", "EXEC")
		g.apply(t, both.Elems[0])
		all := map[string]gridPoint{}
		for _, row := range both.Elems[1].Elems {
			x, _ := strconv.ParseFloat(row.Elems[1].Elems[0].Text, 64)
			y, _ := strconv.ParseFloat(row.Elems[1].Elems[1].Text, 64)
			all[row.Elems[0].Text] = gridPoint{x, y}
		}
		g.check(t, all, sights, gateway{})
	}
}
