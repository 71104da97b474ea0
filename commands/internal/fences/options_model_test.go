package fences_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// This model stores who is inside each fence, which the server does not. It lives on a small flat town across the
// antimeridian at the equator. Members stand on whole numbers of blocks, and no edge comes near those.

const (
	townBlocks     = 9
	metresPerBlock = 6372797.560856 * math.Pi / 180 / 1000
	followBlocks   = 2.3
	marginBlocks   = 1.15
)

type block struct{ x, y float64 }

func (b block) String() string {
	return fmt.Sprint(math.Remainder(179.996+b.x/1000, 360), " ", b.y/1000)
}

type townMember struct {
	at       block
	busy     bool
	deadline int64
}

type townFence struct {
	southWest, northEast       block
	anchor, stream             string
	margin                     float64
	moves, crossings, onlyFree bool
	deadline                   int64
	inside                     map[string]bool
}

type town struct {
	*rand.Rand
	c       *commandtest.Client
	members map[string]townMember
	fences  map[string]*townFence
	visits  *visitLedger
	// passing are the move and cross events that the last write should have fired.
	passing []string
}

// blocksOutside is 0 inside a fence, and infinite if the member that it follows is missing.
func (w *town) blocksOutside(f *townFence, p block) float64 {
	if f.anchor == "" {
		return math.Hypot(max(f.southWest.x-p.x, 0, p.x-f.northEast.x), max(f.southWest.y-p.y, 0, p.y-f.northEast.y))
	}
	if anchor, exists := w.members[f.anchor]; exists {
		return max(0, math.Hypot(p.x-anchor.at.x, p.y-anchor.at.y)-followBlocks)
	}
	return math.Inf(1)
}

// settle decides who is inside after any change.
func (w *town) settle() {
	for _, f := range w.fences {
		was := f.inside
		f.inside = map[string]bool{}
		for name, m := range w.members {
			outside := w.blocksOutside(f, m.at)
			if name != f.anchor && (!f.onlyFree || !m.busy) && (outside == 0 || was[name] && outside <= f.margin) {
				f.inside[name] = true
			}
		}
	}
}

// expiry returns an option that gives a deadline, or none.
func (w *town) expiry() (option string, deadline int64) {
	if w.IntN(2) == 0 {
		return "", 0
	}
	life := 1 + w.Int64N(8000)
	return fmt.Sprint(" PX ", life), w.c.Now.Load() + life
}

func (w *town) member() string { return fmt.Sprint("m", w.IntN(8)) }

func (w *town) setFence() {
	name, option := fmt.Sprint("f", w.IntN(5)), func(text string, chosen bool) string { return map[bool]string{true: text}[chosen] }
	f := &townFence{
		southWest: block{float64(w.IntN(6)) - 1/math.Pi, float64(w.IntN(6)) - 1/math.E}, stream: []string{"s", "s", "t"}[w.IntN(3)],
		margin: marginBlocks * float64(w.IntN(2)), moves: w.IntN(2) == 0, crossings: w.IntN(2) == 0, onlyFree: w.IntN(3) == 0,
	}
	f.northEast = block{f.southWest.x + float64(1+w.IntN(4)), f.southWest.y + float64(1+w.IntN(4))}
	shape := fmt.Sprint("BYBOUNDS ", f.southWest, " ", f.northEast)
	if w.IntN(2) == 0 {
		f.anchor = w.member()
		shape = fmt.Sprint("FROMMEMBER ", f.anchor, " BYRADIUS ", followBlocks*metresPerBlock, " m")
	}
	expiry, deadline := w.expiry()
	w.c.Run(fmt.Sprint("FENCE.SET k ", name, " ", shape, expiry, " STREAM ", f.stream, " MARGIN ", f.margin*metresPerBlock, " m",
		option(" MOVES", f.moves), option(" CROSSINGS", f.crossings), option(" WHERE busy = false", f.onlyFree), option(" DWELL 1", name == "f0")))
	if old := w.fences[name]; old != nil && old.stream == f.stream {
		f.inside = old.inside
	}
	f.deadline, w.fences[name] = deadline, f
}

func (w *town) report() {
	name, m := w.member(), townMember{at: block{float64(w.IntN(townBlocks)), float64(w.IntN(townBlocks))}, busy: w.IntN(5) == 0}
	old, existed := w.members[name]
	if existed && w.IntN(2) == 0 {
		m.at = block{old.at.x + float64(w.IntN(3)-1), old.at.y + float64(w.IntN(3)-1)}
	}
	expiry, deadline := w.expiry()
	w.c.Run(fmt.Sprint("GEOUPDATE k ", m.at, " ", name, expiry, " FIELDS 1 busy ", m.busy))
	wasInside := map[string]bool{}
	for fenceName, f := range w.fences {
		wasInside[fenceName] = f.inside[name]
	}
	m.deadline = deadline
	w.members[name] = m
	w.settle()
	for fenceName, f := range w.fences {
		switch {
		case wasInside[fenceName] && f.inside[name] && f.moves:
			w.passing = append(w.passing, "move "+fenceName+" "+name)
		case existed && !wasInside[fenceName] && f.crossings && name != f.anchor && (!f.onlyFree || !m.busy) && w.passesThrough(f, old.at, m.at):
			w.passing = append(w.passing, "cross "+fenceName+" "+name)
		}
	}
}

// passesThrough narrows down the step's nearest point to the fence, whose distance is convex along it.
func (w *town) passesThrough(f *townFence, from, to block) bool {
	outside := func(t float64) float64 {
		return w.blocksOutside(f, block{from.x + t*(to.x-from.x), from.y + t*(to.y-from.y)})
	}
	low, high := 0.0, 1.0
	for range 40 {
		if a, b := low+(high-low)/3, high-(high-low)/3; outside(a) < outside(b) {
			high = b
		} else {
			low = a
		}
	}
	return outside(0) > 0 && outside(1) > 0 && outside(low) < 1e-5
}

func (w *town) write() {
	name, fenceName := w.member(), fmt.Sprint("f", w.IntN(5))
	switch n := w.IntN(200); {
	case n < 25:
		w.setFence()
	case n < 28:
		w.c.Run("FENCE.DEL k " + fenceName)
		delete(w.fences, fenceName)
	case n < 36:
		other := w.member()
		w.c.Run("ZREM k " + name + " " + other)
		delete(w.members, name)
		delete(w.members, other)
	case n < 46:
		if m, exists := w.members[name]; exists {
			m.busy = !m.busy
			w.c.Run(fmt.Sprint("GEOFSET k ", name, " busy ", m.busy))
			w.members[name] = m
		}
	case n < 50:
		w.c.Run("FENCE.FSET k " + fenceName + " note " + name)
	case n == 50:
		w.c.Run("DEL k")
		clear(w.members)
		clear(w.fences)
	case n < 53: // a restart, or a replica's promotion
		w.c = w.c.Reopen()
	default:
		w.report()
	}
	w.settle()
}

func (w *town) step(t *testing.T) {
	w.c.Skip(time.Duration(w.IntN(300)) * time.Millisecond)
	gone := func(deadline int64) bool { return deadline != 0 && deadline < w.c.Now.Load() }
	maps.DeleteFunc(w.members, func(_ string, m townMember) bool { return gone(m.deadline) })
	maps.DeleteFunc(w.fences, func(_ string, f *townFence) bool { return gone(f.deadline) })
	w.settle()
	w.passing, w.visits.passing = nil, nil
	w.write()
	swept := w.IntN(12) == 0
	if swept {
		w.c.Advance(0)
	}
	w.visits.read(w.c, "s", "t")
	if got, want := slices.Sorted(slices.Values(w.visits.passing)), slices.Sorted(slices.Values(w.passing)); !slices.Equal(got, want) {
		t.Fatalf("got the events %q, want %q", got, want)
	}
	visits := 0
	for name, f := range w.fences {
		listed := w.c.Run("FENCE.MEMBERS k " + name).Strings()
		unannounced := func(member string) bool { _, open := w.visits.open[visitKey{f.stream, name, member}]; return !open }
		if !slices.Equal(listed, slices.Sorted(maps.Keys(f.inside))) || slices.ContainsFunc(listed, unannounced) {
			t.Fatalf("%s %+v lists %v, and the events leave %v open; the members are %v", name, f, listed, w.visits.open, w.members)
		}
		visits += len(listed)
	}
	if swept && visits != len(w.visits.open) {
		t.Fatalf("events leave %v open, but the fences list %d", w.visits.open, visits)
	}
}

func TestEveryOptionAgreesWithAModelThatStoresVisits(t *testing.T) {
	kinds := map[string]int{}
	for seed := range uint64(6) {
		w := &town{
			Rand: rand.New(rand.NewPCG(seed, 21)), c: commandtest.NewClient(t),
			members: map[string]townMember{}, fences: map[string]*townFence{}, visits: newVisitLedger(t),
		}
		w.visits.kinds = kinds
		for range 1000 {
			w.step(t)
		}
	}
	for _, kind := range []string{"enter", "exit", "dwell", "move", "cross", "end"} {
		if kinds[kind] < 30 {
			t.Errorf("only %d %s events fired", kinds[kind], kind)
		}
	}
}
