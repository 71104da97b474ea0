package commands

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const modelCell = 7.5

type gridPoint = [3]float64

type modelEntity struct {
	at       gridPoint
	deadline int64
}

type modelSight struct {
	ring, count  int
	radius, hide float64 // the view is by ring if radius is negative
}

// A gridModel makes random changes both to a server's phases and to plain maps.
type gridModel struct {
	*testClient
	rng        *rand.Rand
	dim, names int
	spread     float64
	phases     []map[string]modelEntity
}

func phaseKey(phase int) string { return "w" + strconv.Itoa(phase) }

func newGridModel(t *testing.T, seed uint64, phases, names int, spread float64) *gridModel {
	m := &gridModel{newClient(t), rand.New(rand.NewPCG(seed, 1)), 2 + int(seed%2), names, spread, nil}
	m.phases = make([]map[string]modelEntity, phases)
	for phase := range phases {
		m.create(phase)
		m.moveMany(phase, names)
	}
	return m
}

func (m *gridModel) create(phase int) {
	m.run("DEL "+phaseKey(phase), fmt.Sprintf("GRID.CREATE %s %v DIM %d", phaseKey(phase), modelCell, m.dim))
	m.phases[phase] = map[string]modelEntity{}
}

func (m *gridModel) name() string {
	n := m.rng.IntN(m.names)
	return []string{"e", "a-longer-name:"}[n%2] + strconv.Itoa(n)
}

// point favours the borders of cells, ties, and one spawn point.
func (m *gridModel) point() (p gridPoint) {
	for axis := range m.dim * min(m.rng.IntN(10), 1) {
		switch p[axis] = (2*m.rng.Float64() - 1) * m.spread; m.rng.IntN(6) {
		case 0:
			p[axis] = math.Round(p[axis]/modelCell) * modelCell
		case 1:
			p[axis] = math.Nextafter(math.Round(p[axis]/modelCell+0.5)*modelCell+1e-300, -1e9)
		case 2, 3:
			p[axis] = math.Round(p[axis])
		}
	}
	return p
}

func (m *gridModel) spell(p gridPoint) string { return strings.Trim(fmt.Sprint(p[:m.dim]), "[]") }

func (m *gridModel) live(phase int, name string) (modelEntity, bool) {
	e, found := m.phases[phase][name]
	if !found || e.deadline != 0 && e.deadline < m.now.Load() {
		return modelEntity{}, false
	}
	return e, true
}

func (m *gridModel) moveMany(phase, count int) {
	var names []string
	var coordinates []float64
	added := 0
	for range count {
		name, to := m.name(), m.point()
		e, found := m.live(phase, name)
		if !found {
			added++
		}
		m.phases[phase][name] = modelEntity{to, e.deadline}
		names, coordinates = append(names, name), append(coordinates, to[:m.dim]...)
	}
	// The second time follows the order of the first.
	for _, want := range []int{added, 0} {
		if got := m.do("GRID.MMOVEPACKED", phaseKey(phase), packMoves(m.dim, names, coordinates...)); got.String() !=
			strconv.Itoa(want) {
			m.t.Fatalf("a batch gives %s, not %d", got, want)
		}
	}
}

func (m *gridModel) change() {
	phase, name, to := m.rng.IntN(len(m.phases)), m.name(), m.point()
	switch roll := m.rng.IntN(200); {
	case roll < 60:
		m.run(fmt.Sprintf("GRID.MOVE %s %s %s", phaseKey(phase), name, m.spell(to)))
		m.phases[phase][name] = modelEntity{at: to}
	case roll < 110:
		m.run(fmt.Sprintf("GRID.MOVE %s %s %s PX 50", phaseKey(phase), name, m.spell(to)))
		m.phases[phase][name] = modelEntity{to, m.now.Load() + 50}
	case roll < 145:
		m.do("GRID.DEL", phaseKey(phase), name)
		delete(m.phases[phase], name)
	case roll < 165:
		other := m.rng.IntN(len(m.phases))
		m.do("PHASE.MOVE", phaseKey(phase), phaseKey(other), name)
		if e, found := m.live(phase, name); found {
			delete(m.phases[phase], name)
			m.phases[other][name] = e
		}
	case roll < 175:
		m.moveMany(phase, m.rng.IntN(m.names))
	case roll < 190:
		m.skip(30 * time.Millisecond)
	case roll < 198:
		m.advance(30 * time.Millisecond)
	case roll < 199:
		m.run("COPY "+phaseKey(phase)+" copy", "RENAME copy "+phaseKey(phase))
	default:
		m.create(phase)
	}
}

// merged returns each entity's position in the first phase that has it.
func (m *gridModel) merged() map[string]gridPoint {
	all := map[string]gridPoint{}
	for phase, entities := range slices.Backward(m.phases) {
		for name := range entities {
			if e, found := m.live(phase, name); found {
				all[name] = e.at
			}
		}
	}
	return all
}

// sight returns a random rule and its options.
func (m *gridModel) sight(hides, counts bool) (s modelSight, options string) {
	s.ring, s.radius = []int{0, 1, 1, 1, 2, 9, 1 << 30}[m.rng.IntN(7)], -1
	if options = fmt.Sprint(" RING ", s.ring); m.rng.IntN(2) == 0 {
		s.radius = []float64{0, 1, 5, modelCell, 13, 1e200}[m.rng.IntN(6)]
		if s.hide, options = s.radius, fmt.Sprint(" RADIUS ", s.radius); hides {
			s.hide *= 2
			options += fmt.Sprint(" HIDE ", s.hide)
		}
	}
	if counts || m.rng.IntN(3) == 0 {
		s.count = 1 + m.rng.IntN(12)
		options += fmt.Sprint(" COUNT ", s.count)
	}
	options += fmt.Sprint(" PHASES ", len(m.phases)-1)
	for phase := 1; phase < len(m.phases); phase++ {
		options += " " + phaseKey(phase)
	}
	return s, options
}

// view is the brute force: the names in view, nearest first.
func (s modelSight) view(all map[string]gridPoint, from gridPoint, self string, held map[string]gridPoint) []string {
	type row struct {
		name     string
		distance float64
	}
	var rows []row
	for name, at := range all {
		squared, cells := 0.0, 0.0
		for axis := range at {
			squared += float64((at[axis] - from[axis]) * (at[axis] - from[axis]))
			cells = max(cells, math.Abs(math.Floor(at[axis]/modelCell)-math.Floor(from[axis]/modelCell)))
		}
		_, wasHeld := held[name]
		distance := math.Sqrt(squared)
		if name != self && (s.radius < 0 && cells <= float64(s.ring) || distance <= s.radius ||
			s.radius >= 0 && wasHeld && distance <= s.hide) {
			rows = append(rows, row{name, distance})
		}
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.name, b.name))
	})
	names := make([]string, min(len(rows), cmp.Or(s.count, len(rows))))
	for i := range names {
		names[i] = rows[i].name
	}
	return names
}

func TestGridViewsEqualBruteForce(t *testing.T) {
	for seed := range uint64(12) {
		m := newGridModel(t, seed, 1+int(seed%3), 200, []float64{20, 20, 70, 70, 3000}[seed%5])
		for range 120 {
			m.change()
			m.change()
			all, self, from := m.merged(), m.name(), m.point()
			sight, options := m.sight(false, false)
			origin := "FROMMEMBER " + self
			if at, found := all[self]; found {
				from = at
			} else {
				origin = "FROMPOS " + m.spell(from)
			}
			got, want := m.run("GRID.VIEW w0 "+origin+options).Strings(), sight.view(all, from, self, nil)
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d: %s%s\n got %v\nwant %v", seed, origin, options, got, want)
			}
		}
		cells, entities := map[gridPoint]bool{}, 0
		for name := range m.phases[0] {
			if e, found := m.live(0, name); found {
				for axis := range e.at {
					e.at[axis] = math.Floor(e.at[axis] / modelCell)
				}
				cells[e.at], entities = true, entities+1
			}
		}
		m.advance(0)
		m.want("GRID.INFO w0",
			fmt.Sprintf(`["size" "7.5" "dim" %d "entities" %d "cells" %d "groups" 0]`, m.dim, entities, len(cells)))
	}
}

// A gateway holds views as a client does, and refuses news that does not fit them.
type gateway struct {
	frame string
	views map[string]map[string]gridPoint
}

func (g *gateway) apply(t *testing.T, reply resp.Value) {
	if g.frame = reply.Elems[0].Text; reply.Elems[1].Int == 1 {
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
					if name = entry.Elems[0].Text; i > 0 {
						at[i-1], _ = strconv.ParseFloat(field.Text, 64)
					}
				}
				if was, held := view[name]; held == (kind == 0) || kind == 1 && was == at {
					t.Fatalf("%s holds %v and is told %s", observer, view, change)
				}
				if view[name], news = at, news+1; kind == 2 {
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
		m.run("GRID.WATCH w0 g" + options + " ENTITIES 1 " + name)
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
			m.do("GRID.UNWATCH", "w0", "g", name)
			delete(sights, name)
			delete(g.views, name)
			watch()
		}
		reply := m.run("GRID.POLL w0 g " + g.frame)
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
				m.run("GRID.MOVE w0 " + name + " " + m.spell(at))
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
		mover := &gridModel{m.connect(), rand.New(rand.NewPCG(seed, 2)), m.dim, m.names, m.spread, nil}
		repeat(func() {
			key := phaseKey(mover.rng.IntN(2))
			mover.run(fmt.Sprintf("GRID.MMOVE %s 2 %s %s %s %s", key, mover.name(), mover.spell(mover.point()), mover.name(),
				mover.spell(mover.point())), "GRID.DEL "+key+" "+mover.name(), "PHASE.MOVE w0 w1 "+mover.name())
		})
	}
	rival := m.connect()
	rival.run("GRID.WATCH w0 other PHASES 1 w1 ENTITIES 2 e0 e2")
	repeat(func() {
		rival.run("GRID.POLL w0 other 0 PACKED")
		_ = m.inst.keyspace.Snapshot(func() {}, func([]byte) error { return nil })
	})
	g, sights := gateway{frame: "0"}, map[string]modelSight{}
	for range 40 {
		name := m.name()
		m.run("GRID.WATCH w0 g RING 2 PHASES 1 w1 ENTITIES 1 " + name)
		sights[name] = modelSight{ring: 2, radius: -1}
	}
	for range 15 {
		g.apply(t, m.run("GRID.POLL w0 g "+g.frame))
		both := m.run("MULTI", "GRID.POLL w0 g "+g.frame, "GRID.VIEW w0 FROMPOS 0 0 RING 999 PHASES 1 w1 WITHCOORD", "EXEC")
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
