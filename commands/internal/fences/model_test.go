package fences_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
	"github.com/ninegrid/ninegrid/engine"
)

type visitKey struct{ stream, fence, member string }

type openVisit struct {
	since   int64
	dwelled bool
}

// A visitLedger is what a consumer of events believes. It fails the test if they do not alternate.
type visitLedger struct {
	t      *testing.T
	open   map[visitKey]openVisit
	events int
	kinds  map[string]int
	// passing lists the move and cross events.
	passing []string
}

func newVisitLedger(t *testing.T) *visitLedger {
	return &visitLedger{t: t, open: map[visitKey]openVisit{}, kinds: map[string]int{}}
}

func (l *visitLedger) read(c *commandtest.Client, streams ...string) {
	for _, stream := range streams {
		for _, e := range takeEvents(c, stream) {
			key := visitKey{stream, e.fence, e.member}
			visit, inside := l.open[key]
			l.events++
			l.kinds[e.event]++
			if inside == (e.event == "enter" || e.event == "cross" || e.event == "end") || visit.dwelled && e.event == "dwell" {
				l.t.Fatalf("%+v follows %+v, inside: %v", e, visit, inside)
			}
			switch e.event {
			case "exit":
				delete(l.open, key)
				continue
			case "end":
				maps.DeleteFunc(l.open, func(k visitKey, _ openVisit) bool { return k.stream == stream && k.fence == e.fence })
				continue
			case "move", "cross":
				l.passing = append(l.passing, e.event+" "+e.fence+" "+e.member)
				continue
			}
			visit.dwelled = inside
			if !inside {
				ms, _, _ := strings.Cut(e.id, "-")
				visit.since, _ = strconv.ParseInt(ms, 10, 64)
			}
			l.open[key] = visit
		}
	}
}

type modelFence struct {
	geotest.ModelShape
	stream   string
	below    int // the rank that members must be below, or 0
	dwelling bool
}

type fencedMember struct {
	at       geotest.LonLat
	rank     int // 0 for none
	deadline int64
}

// A fenceWorld makes random writes, and keeps a plain model of their outcome.
type fenceWorld struct {
	*geotest.GlobeModel
	c       *commandtest.Client
	members map[string]fencedMember
	fences  map[string]modelFence
	visits  *visitLedger
}

const modelDwell = 2000

func (w *fenceWorld) member() string {
	return []string{"", "driver:"}[w.IntN(2)] + strconv.Itoa(w.IntN(12))
}

func (w *fenceWorld) setFence() {
	number, origin := w.IntN(8), w.Place()
	f := modelFence{w.Shape(origin), []string{"s", "s", "t"}[w.IntN(3)], 2 * w.IntN(3), number%2 == 0}
	line := fmt.Sprint("FENCE.SET k f", number, " FROMLONLAT ", origin, " ", f.Arguments, " STREAM ", f.stream)
	if f.below != 0 {
		line += fmt.Sprint(" WHERE rank < ", f.below)
	}
	if f.dwelling {
		line += fmt.Sprint(" DWELL ", modelDwell/1000)
	}
	w.c.Run(line)
	w.fences[fmt.Sprint("f", number)] = f
}

func (w *fenceWorld) setRank(name string, rank int) {
	if m, exists := w.members[name]; exists {
		m.rank = rank
		w.members[name] = m
	}
}

// addInRedisWay learns the positions from the server, since GEOADD snaps them.
func (w *fenceWorld) addInRedisWay(names ...string) {
	line := "GEOADD k"
	for _, name := range names {
		at := w.Place()
		line += fmt.Sprint(" ", geotest.LonLat{Lon: at.Lon, Lat: max(-85, min(85, at.Lat))}, " ", name)
	}
	w.c.Run("MULTI", line, "EXEC")
	for _, name := range names {
		got := w.c.Run("GEOGET k " + name).Elems
		at := geotest.LonLat{Lon: geotest.NumberIn(w.c.T, got[1]), Lat: geotest.NumberIn(w.c.T, got[3])}
		w.members[name] = fencedMember{at.Stored(), w.members[name].rank, 0}
	}
}

func (w *fenceWorld) write() {
	c, name, other, rank := w.c, w.member(), w.member(), 1+w.IntN(4)
	switch w.IntN(16) {
	case 0, 1:
		w.setFence()
	case 2:
		first, second := fmt.Sprint("f", w.IntN(8)), fmt.Sprint("f", w.IntN(24))
		c.Run("FENCE.DEL k " + first + " " + second)
		delete(w.fences, first)
		delete(w.fences, second)
	case 3:
		c.Run("ZREM k " + name + " " + other)
		delete(w.members, name)
		delete(w.members, other)
	case 4:
		for _, popped := range c.Run("ZPOPMAX k").Strings() {
			delete(w.members, popped)
		}
	case 5:
		c.Run(fmt.Sprint("GEOFSET k ", name, " rank ", rank))
		w.setRank(name, rank)
	case 6:
		c.Run("GEOFDEL k " + name + " rank")
		w.setRank(name, 0)
	case 7:
		for _, claimed := range c.Run(fmt.Sprint("GEOCLAIM k ", w.Place(), " COUNT 3 SET 1 rank ", rank)).Strings() {
			w.setRank(claimed, rank)
		}
	case 8:
		w.addInRedisWay(name, other)
	default:
		at, life := w.Place(), 1+w.Int64N(20_000)
		c.Run(fmt.Sprint("GEOUPDATE k ", at, " ", name, " PX ", life, " FIELDS 1 rank ", rank))
		w.members[name] = fencedMember{at.Stored(), rank, c.Now.Load() + life}
	}
}

// check compares events, FENCE.MEMBERS, FENCE.AT and brute force. Until a sweep, events may lag behind the clock.
func (w *fenceWorld) check(swept bool) {
	c, t := w.c, w.visits.t
	w.visits.read(c, "s", "t")
	visits := 0
	for fenceName, f := range w.fences {
		listed := c.Run("FENCE.MEMBERS k " + fenceName).Strings()
		visits += len(listed)
		for name, m := range w.members {
			side := min(f.Side(m.at), geotest.SideIf(f.below == 0 || m.rank != 0 && m.rank < f.below))
			visit, inside := w.visits.open[visitKey{f.stream, fenceName, name}]
			if inside != slices.Contains(listed, name) || side == -geotest.SideIf(inside) {
				t.Fatalf("%s at %+v, %s %+v: events say %v, the list %v, brute force %d",
					name, m, fenceName, f, inside, listed, side)
			}
			due := inside && f.dwelling && visit.since+modelDwell <= c.Now.Load()
			if visit.dwelled && !due || swept && due && !visit.dwelled {
				t.Fatalf("%s in %s: %+v at %d", name, fenceName, visit, c.Now.Load())
			}
		}
	}
	if swept && visits != len(w.visits.open) {
		t.Fatalf("events leave %d visits open, and the fences list %d", len(w.visits.open), visits)
	}
	at := w.Place()
	holding := c.Run(fmt.Sprint("FENCE.AT k ", at)).Strings()
	for name, f := range w.fences {
		if f.Side(at.Stored()) == -geotest.SideIf(slices.Contains(holding, name)) {
			t.Fatalf("FENCE.AT %v gives %v, with %s %s", at, holding, name, f.Arguments)
		}
	}
	if got := c.Run("FENCE.LIST k").Strings(); !slices.Equal(got, slices.Sorted(maps.Keys(w.fences))) {
		t.Fatalf("FENCE.LIST gives %v", got)
	}
}

func (w *fenceWorld) step() {
	w.c.Skip(time.Duration(w.IntN(400)) * time.Millisecond)
	maps.DeleteFunc(w.members, func(_ string, m fencedMember) bool {
		return m.deadline != 0 && m.deadline < w.c.Now.Load()
	})
	w.write()
	sweep := w.IntN(10) == 0
	if sweep {
		w.c.Advance(0)
	}
	w.check(sweep)
}

func TestFenceEventsAgreeWithBruteForce(t *testing.T) {
	for seed := range uint64(14) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			c := commandtest.NewClient(t)
			w := &fenceWorld{
				geotest.NewGlobeModel(seed), c, map[string]fencedMember{}, map[string]modelFence{}, newVisitLedger(t),
			}
			for range 400 {
				w.step()
			}
			atCut, restored := c.Keyspace.Digest(), engine.New(engine.Options{Types: commands.Types()})
			applier := restored.NewApplier()
			if err := c.Keyspace.Snapshot(func() {}, func(chunk []byte) error {
				for range 20 {
					w.step()
				}
				return applier.Apply(chunk)
			}); err != nil || restored.Digest() != atCut {
				t.Errorf("a snapshot taken during writes differs from the data at its cut: %v", err)
			}
			if w.visits.events < 100 {
				t.Errorf("only %d events fired", w.visits.events)
			}
		})
	}
}
