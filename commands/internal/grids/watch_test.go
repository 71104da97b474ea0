package grids_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
)

// A groupPlan is what a group of the property test is given besides its observers.
type groupPlan struct {
	form, filter string // as in the commands
	passes       func(name string, e modelEntity) bool
	fields       bool
	rings        bool // no observer has a RADIUS or a COUNT
	crowded      bool
}

func hasEnoughHP(e modelEntity) bool {
	hp, err := strconv.Atoi(e.hp)
	return err == nil && hp > 5
}

// planFor goes through every form, filter and number of phases in 48 seeds.
func (m *gridModel) planFor(seed uint64) groupPlan {
	plan := groupPlan{form: []string{"COMPACT", "", "COMPACT", "PACKED"}[seed/3%4], fields: seed%7 < 4, rings: seed%5 < 2}
	switch seed / 12 % 4 {
	case 1:
		plan.filter, plan.passes = " WHERE hp > 5", func(_ string, e modelEntity) bool { return hasEnoughHP(e) }
	case 2:
		plan.filter = " ANYOF 2 team = red hp > 5"
		plan.passes = func(_ string, e modelEntity) bool { return e.team == "red" || hasEnoughHP(e) }
	case 3:
		plan.filter = " NOTIN invisible"
		plan.passes = func(name string, _ modelEntity) bool { return m.Do("SISMEMBER", "invisible", name).Int == 0 }
	}
	return plan
}

// trueViews is the brute force. before is the views that the client held, for HIDE.
func (plan *groupPlan) trueViews(all map[string]modelEntity, sights map[string]modelSight, before views) views {
	visible, want := map[string]gridPoint{}, views{}
	for name, e := range all {
		if plan.passes == nil || plan.passes(name, e) {
			visible[name] = e.at
		}
	}
	for observer, sight := range sights {
		from, present := all[observer]
		if !present {
			continue
		}
		for _, name := range sight.view(visible, from.at, observer, before[observer]) {
			want.put(observer, name, plan.sightingOf(all[name]))
		}
	}
	return want
}

func (plan *groupPlan) sightingOf(e modelEntity) sighting {
	if plan.fields {
		return sighting{e.at, e.hp, e.team}
	}
	return sighting{at: e.at}
}

func (g *gateway) check(want views) {
	for _, some := range []views{g.views, want} {
		for observer := range some {
			if !maps.Equal(g.views[observer], want[observer]) {
				g.t.Fatalf("%s\nholds %v\n want %v", observer, g.views[observer], want[observer])
			}
		}
	}
}

// checkEntities requires a compact client to hold the observers and what they see, as they are, and nothing else.
func (g *gateway) checkEntities(plan *groupPlan, all map[string]modelEntity, sights map[string]modelSight) {
	want, held := map[string]sighting{}, map[string]sighting{}
	for observer := range sights {
		if e, present := all[observer]; present {
			want[observer] = plan.sightingOf(e)
		}
		maps.Copy(want, g.views[observer])
	}
	for _, e := range g.byID {
		held[e.name] = e.sighting
	}
	if !maps.Equal(held, want) || len(held) != len(g.byID) {
		g.t.Fatalf("the client holds %d entities\n%v\nand not %v", len(g.byID), held, want)
	}
}

func (m *gridModel) playGateway(t *testing.T, polls, observers int, plan groupPlan) {
	g, sights, settings := newGateway(t, plan.form), map[string]modelSight{}, plan.filter
	if plan.fields {
		settings += " FIELDS 2 team hp"
	}
	watch := func() {
		sight, options := m.sight(m.rng.IntN(2) == 0, plan.crowded)
		for plan.rings && (sight.radius >= 0 || sight.count > 0) {
			sight, options = m.sight(false, false)
		}
		name := m.name()
		m.Run("GRID.WATCH w0 g" + options + settings + " ENTITIES 1 " + name)
		sights[name], settings = sight, ""
	}
	for range observers {
		watch()
	}
	for range polls {
		for range m.rng.IntN(3) * m.rng.IntN(1+m.rng.IntN(16)) {
			m.change()
		}
		if m.rng.IntN(4) == 0 {
			name := m.name()
			m.Do("GRID.UNWATCH", "w0", "g", name)
			delete(sights, name)
			delete(g.views, name)
			watch()
		}
		m.Do([]string{"SADD", "SREM"}[m.rng.IntN(2)], "invisible", m.name())
		reply := m.Run("GRID.POLL w0 g " + g.frame + " " + plan.form)
		if m.rng.IntN(25) == 0 {
			continue // the reply is lost
		}
		before := views{}
		for observer, view := range g.views {
			if reply.Elems[1].Int == 0 {
				before[observer] = maps.Clone(view)
			}
		}
		g.apply(reply)
		all := m.entities()
		g.check(plan.trueViews(all, sights, before))
		if plan.form == "COMPACT" {
			g.checkEntities(&plan, all, sights)
		}
	}
}

func TestAppliedDeltasGiveTheTrueView(t *testing.T) {
	rounds, _ := strconv.Atoi(os.Getenv("NINEGRID_DELTA_ROUNDS"))
	for seed := range uint64(cmp.Or(rounds, 48)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			spread := []float64{15, 30, 15, 50, 30, 15, 500}[seed/2%7]
			m := newModel(t, seed, 1+int(seed%3), 50, spread, seed%11 > 2)
			m.playGateway(t, 60, 40, m.planFor(seed))
		})
	}
	t.Run("many", func(t *testing.T) { newGridModel(t, 20, 2, 500, 100).playGateway(t, 8, 450, groupPlan{crowded: true}) })
	t.Run("many rings", func(t *testing.T) {
		newModel(t, 22, 3, 600, 80, true).playGateway(t, 10, 700, groupPlan{form: "PACKED", rings: true})
	})
	t.Run("few in a large world", func(t *testing.T) {
		newModel(t, 24, 2, 2000, 200, true).playGateway(t, 30, 4, groupPlan{form: "COMPACT", fields: true})
	})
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
			m.playGateway(t, 4, 80, groupPlan{crowded: true})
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
		mover := &gridModel{m.Connect(), rand.New(rand.NewPCG(seed, 2)), m.dim, m.names, m.spread, nil, false}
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
	g, sights := newGateway(t, ""), map[string]modelSight{}
	for range 40 {
		name := m.name()
		m.Run("GRID.WATCH w0 g RING 2 PHASES 1 w1 ENTITIES 1 " + name)
		sights[name] = modelSight{ring: 2, radius: -1}
	}
	for range 15 {
		g.apply(m.Run("GRID.POLL w0 g " + g.frame))
		both := m.Run("MULTI", "GRID.POLL w0 g "+g.frame, "GRID.VIEW w0 FROMPOS 0 0 RING 999 PHASES 1 w1 WITHCOORD", "EXEC")
		g.apply(both.Elems[0])
		all := map[string]modelEntity{}
		for _, row := range both.Elems[1].Elems {
			x, _ := strconv.ParseFloat(row.Elems[1].Elems[0].Text, 64)
			y, _ := strconv.ParseFloat(row.Elems[1].Elems[1].Text, 64)
			all[row.Elems[0].Text] = modelEntity{at: gridPoint{x, y}}
		}
		g.check(new(groupPlan).trueViews(all, sights, nil))
	}
}
