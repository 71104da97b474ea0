package grids_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

const modelCell = 7.5

type gridPoint = [3]float64

type modelEntity struct {
	at       gridPoint
	deadline int64
	hp, team string // fields; an empty one is missing
}

type modelSight struct {
	ring, count  int
	radius, hide float64 // the view is by ring if radius is negative
}

// A gridModel makes random changes both to a server's phases and to plain maps.
type gridModel struct {
	*commandtest.Client
	rng        *rand.Rand
	dim, names int
	spread     float64
	phases     []map[string]modelEntity
	// orderly makes most moves short, and keeps most names to one phase, as in a game.
	orderly bool
}

func phaseKey(phase int) string { return "w" + strconv.Itoa(phase) }

func newGridModel(t *testing.T, seed uint64, phases, names int, spread float64) *gridModel {
	return newModel(t, seed, phases, names, spread, false)
}

func newModel(t *testing.T, seed uint64, phases, names int, spread float64, orderly bool) *gridModel {
	m := &gridModel{commandtest.NewClient(t), rand.New(rand.NewPCG(seed, 1)), 2 + int(seed%2), names, spread, nil, orderly}
	m.phases = make([]map[string]modelEntity, phases)
	for phase := range phases {
		m.create(phase)
		m.moveMany(phase, names)
	}
	return m
}

func (m *gridModel) create(phase int) {
	m.Run("DEL "+phaseKey(phase), fmt.Sprintf("GRID.CREATE %s %v DIM %d", phaseKey(phase), modelCell, m.dim))
	m.phases[phase] = map[string]modelEntity{}
}

func (m *gridModel) name() string {
	n := m.rng.IntN(m.names)
	return []string{"e", "a-longer-name:"}[n%2] + strconv.Itoa(n)
}

// point favours the borders of cells, ties, and one spawn point.
func (m *gridModel) point() (p gridPoint) {
	for axis := range m.dim * min(m.rng.IntN(10), 1) {
		p[axis] = (2*m.rng.Float64() - 1) * m.spread
		switch m.rng.IntN(6) {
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
	if !found || e.deadline != 0 && e.deadline < m.Now.Load() {
		return modelEntity{}, false
	}
	return e, true
}

// phaseFor picks the phase in which to write a name.
func (m *gridModel) phaseFor(name string) int {
	for phase := range m.phases {
		if _, found := m.live(phase, name); found && m.orderly {
			return phase
		}
	}
	return m.rng.IntN(len(m.phases))
}

func (m *gridModel) destination(phase int, name string) gridPoint {
	e, found := m.live(phase, name)
	if !found || !m.orderly || m.rng.IntN(10) == 0 {
		return m.point()
	}
	for axis := range m.dim {
		e.at[axis] += float64(m.rng.IntN(5)-2) * modelCell / 8
	}
	return e.at
}

func (m *gridModel) moveMany(phase, count int) {
	var names []string
	var coordinates []float64
	added := 0
	for range count {
		name := m.name()
		if m.orderly && m.phaseFor(name) != phase {
			continue
		}
		e, found := m.live(phase, name)
		to := m.destination(phase, name)
		if !found {
			added++
		}
		e.at = to
		m.phases[phase][name] = e
		names, coordinates = append(names, name), append(coordinates, to[:m.dim]...)
	}
	// The second time follows the order of the first.
	for _, want := range []int{added, 0} {
		if got := m.Do("GRID.MMOVEPACKED", phaseKey(phase), packMoves(m.dim, names, coordinates...)); got.String() !=
			strconv.Itoa(want) {
			m.T.Fatalf("a batch gives %s, not %d", got, want)
		}
	}
}

func (m *gridModel) change() {
	name := m.name()
	phase := m.phaseFor(name)
	if m.rng.IntN(25) == 0 {
		phase = m.rng.IntN(len(m.phases))
	}
	e, found := m.live(phase, name)
	move := func(options string) {
		m.Run(fmt.Sprintf("GRID.MOVE %s %s %s %s", phaseKey(phase), name, m.spell(e.at), options))
		m.phases[phase][name] = e
	}
	switch roll := m.rng.IntN(200); {
	case roll < 50:
		e.at, e.deadline = m.destination(phase, name), 0
		move("")
	case roll < 70:
		e.at, e.deadline = m.destination(phase, name), m.Now.Load()+50
		move("PX 50")
	case roll < 100:
		e.hp = strconv.Itoa(m.rng.IntN(20))
		move("KEEPTTL FIELDS 1 hp " + e.hp)
	case roll < 115:
		e.at, e.team = m.destination(phase, name), []string{"red", "green"}[m.rng.IntN(2)]
		move("KEEPTTL FIELDS 1 team " + e.team)
	case roll < 122:
		m.Want("GRID.MEXPIRE "+phaseKey(phase)+" 70 "+name, map[bool]string{true: "1", false: "0"}[found])
		if found {
			e.deadline = m.Now.Load() + 70
			m.phases[phase][name] = e
		}
	case roll < 145:
		m.Do("GRID.DEL", phaseKey(phase), name)
		delete(m.phases[phase], name)
	case roll < 165:
		other := m.rng.IntN(len(m.phases))
		m.Do("PHASE.MOVE", phaseKey(phase), phaseKey(other), name)
		if found {
			delete(m.phases[phase], name)
			m.phases[other][name] = e
		}
	case roll < 175:
		m.moveMany(phase, m.rng.IntN(m.names))
	case roll < 190:
		m.Skip(30 * time.Millisecond)
	case roll < 198:
		m.Advance(30 * time.Millisecond)
	case roll < 199:
		m.Run("COPY "+phaseKey(phase)+" copy", "RENAME copy "+phaseKey(phase))
	default:
		m.create(phase)
	}
}

// merged returns each entity's position in the first phase that has it.
func (m *gridModel) merged() map[string]gridPoint {
	all := map[string]gridPoint{}
	for name, e := range m.entities() {
		all[name] = e.at
	}
	return all
}

// entities returns each entity as the first phase that has it has it.
func (m *gridModel) entities() map[string]modelEntity {
	all := map[string]modelEntity{}
	for phase, entities := range slices.Backward(m.phases) {
		for name := range entities {
			if e, found := m.live(phase, name); found {
				all[name] = e
			}
		}
	}
	return all
}

// sight returns a random rule and its options.
func (m *gridModel) sight(hides, counts bool) (s modelSight, options string) {
	s.ring, s.radius = []int{0, 1, 1, 1, 2, 9, 1 << 30}[m.rng.IntN(7)], -1
	if m.orderly {
		s.ring %= 4
	}
	options = fmt.Sprint(" RING ", s.ring)
	if m.rng.IntN(2) == 0 {
		s.radius = []float64{0, 1, 5, modelCell, 13, 1e200}[m.rng.IntN(6)]
		if m.orderly {
			s.radius = min(s.radius, 15)
		}
		s.hide, options = s.radius, fmt.Sprint(" RADIUS ", s.radius)
		if hides {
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
func (s modelSight) view(all map[string]gridPoint, from gridPoint, self string, held map[string]sighting) []string {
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
			got, want := m.Run("GRID.VIEW w0 "+origin+options).Strings(), sight.view(all, from, self, nil)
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
		m.Advance(0)
		m.Want("GRID.INFO w0",
			fmt.Sprintf(`["size" "7.5" "dim" %d "entities" %d "cells" %d "groups" 0]`, m.dim, entities, len(cells)))
	}
}
