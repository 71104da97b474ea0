package games

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
)

const (
	arenaPlayers = 50_000
	// Lengths are in hundredths. In a frame a player moves up to arenaSpeed along each axis.
	arenaCell  = 3000
	arenaSpeed = 100
	// The views of about this many players are compared with brute force.
	checkedPlayers = 100
	frameAt60Hz    = time.Second / 60
)

// An arenaPlan describes a world.
type arenaPlan struct {
	players, dim int
	moveEvery    int  // one player in this many moves; 0 for none
	crowded      bool // all are in one cell and see their crowdCount nearest
	compact      bool // ninegrid is polled with COMPACT, not PACKED
}

const crowdCount = 50

func arenaSuite() harness.Suite {
	variant := func(plan arenaPlan) func(struct{}, *harness.Trial) (report.Figures, error) {
		return func(_ struct{}, t *harness.Trial) (report.Figures, error) { return plan.scaled(t).measure(t) }
	}
	return harness.Dataset[struct{}]{Name: "arenas", Load: func(*harness.Trial) (none struct{}, _ error) { return none, nil },
		Workloads: []harness.Workload[struct{}]{
			{Name: "arena", About: "frames in which 50,000 players move and get their view", Run: variant(usualArena())},
			{Name: "arena-compact", About: "the same with COMPACT, for a client that holds every view and position",
				Run: variant(compactArena())},
			{Name: "arena-3d", About: "arena in three dimensions",
				Run: variant(arenaPlan{players: arenaPlayers, dim: 3, moveEvery: 1})},
			{Name: "arena-tenth", About: "a tenth of the players move",
				Run: variant(arenaPlan{players: arenaPlayers, dim: 2, moveEvery: 10})},
			{Name: "arena-idle", About: "nobody moves", NinegridOnly: true,
				Run: variant(arenaPlan{players: arenaPlayers, dim: 2})},
			{Name: "arena-crowd", About: "5,000 players in one cell, who see the nearest 50",
				Run: variant(arenaPlan{players: 5000, dim: 2, moveEvery: 1, crowded: true})},
			{Name: "arena-10x", About: "ten times the players and the area", Run: tenfoldArena, SlowOnPeers: true},
			{Name: "arena-phases", About: "arena as three phases on three nodes: each node's CPU, and the mirrors' lag",
				Run: phasedArena, NinegridOnly: true, NeedsProcess: true},
			{Name: "arena-60hz", About: "the most players for whom 95% of frames take under 1/60 s", Once: true,
				Run: usualArena().largest},
			{Name: "arena-compact-60hz", About: "the same with COMPACT", Once: true, Run: compactArena().largest},
		}}
}

func usualArena() arenaPlan { return arenaPlan{players: arenaPlayers, dim: 2, moveEvery: 1} }

func compactArena() arenaPlan {
	return arenaPlan{players: arenaPlayers, dim: 2, moveEvery: 1, compact: true}
}

func (p arenaPlan) scaled(t *harness.Trial) arenaPlan {
	p.players = t.Scaled(p.players)
	return p
}

// cells is the width of the world, which is such that a player sees about ten others.
func (p arenaPlan) cells() int {
	if p.crowded {
		return 1
	}
	return max(1, int(math.Round(math.Pow(float64(p.players)*math.Pow(3, float64(p.dim))/10, 1/float64(p.dim)))))
}

func (p arenaPlan) measure(t *harness.Trial) (report.Figures, error) {
	played, err := p.play(t)
	if err != nil {
		return nil, err
	}
	figures := append(played.Figures(),
		report.Figure{Name: "a frame, both ways", Unit: report.ByteCount, Value: played.bytesEach})
	if played.fanOut > 0 {
		figures = append(figures,
			report.Figure{Name: "then, to fan the moves out", Unit: report.Seconds, Value: played.fanOut.Seconds()})
	}
	return figures, nil
}

func tenfoldArena(_ struct{}, t *harness.Trial) (report.Figures, error) {
	usual := usualArena().scaled(t)
	tenfold := usual
	tenfold.players *= 10
	// It runs for longer. Otherwise the slow first frame, in which every buffer grows, would be one of very few.
	options, longer := t.Options, *t.Options
	longer.Duration *= 5
	t.Options = &longer
	large, err := tenfold.measure(t)
	t.Options = options
	if err != nil {
		return nil, err
	}
	small, err := usual.measure(t)
	if err != nil {
		return nil, err
	}
	return append(large, report.Figure{Name: "the time of arena", Unit: report.Multiple,
		Value: small[0].Value / large[0].Value}), nil
}

// largest doubles the population until it misses 60 Hz, and then bisects. Its headline is views a second.
func (p arenaPlan) largest(_ struct{}, t *harness.Trial) (report.Figures, error) {
	plan, holds, misses := p, 0, 0
	for plan.players = t.Scaled(1000); plan.players > holds && (misses == 0 || misses-holds > holds/20); {
		total, err := plan.play(t)
		if err != nil {
			return nil, err
		}
		if total.Percentile(95) <= frameAt60Hz.Seconds() {
			holds = plan.players
		} else {
			misses = plan.players
		}
		plan.players = (holds + misses) / 2
		if misses == 0 {
			plan.players = 2 * holds
		}
	}
	return report.Figures{{Unit: report.PerSecond, Value: 60 * float64(holds)},
		{Name: "players", Unit: report.Plain, Value: float64(holds)}}, nil
}

// An arenaClient is a game server: it sends the moves of a frame and reads every view.
type arenaClient interface {
	// enter makes the world, with its players where they are.
	enter(l *harness.Conn) error
	// frame steps the world and returns the bytes sent and received.
	frame(l *harness.Conn) (bytes int, err error)
	// check compares what the checked players see with brute force.
	check(l *harness.Conn) error
}

// A game is the measurements of one play.
type game struct {
	*harness.Tally
	bytesEach float64
	fanOut    time.Duration // for one frame, outside the tally; only for compact replies
}

// play makes a world, runs frames for the run's duration, checks the views and removes the world.
func (p arenaPlan) play(t *harness.Trial) (played game, err error) {
	world := newArena(p, t)
	gateway := newGridClient(world, arenaKey)
	var client arenaClient = gateway
	if !t.IsNinegrid {
		client = &setClient{arena: world}
	}
	t.ExtendDeadline(0)
	if err := cmp.Or(client.enter(t.Conn), t.AwaitIdle()); err != nil {
		return played, err
	}
	bytes := 0
	played.Tally, err = t.ClosedLoop([]harness.Round{func(l *harness.Conn) (int, error) {
		n, err := client.frame(l)
		bytes += n
		return 1, err
	}})
	if views, compact := gateway.views.(*compactViews); compact && t.IsNinegrid && err == nil {
		played.fanOut, err = gateway.timeFanOut(t.Conn, views)
	}
	if err != nil {
		return played, err
	}
	played.bytesEach = float64(bytes) / float64(played.Operations)
	return played, cmp.Or(client.check(t.Conn), t.RemoveKeys())
}

type player struct {
	at    [3]int32
	speed [3]int8
}

// An arena is the client's own model of a world. A player's name is its index.
type arena struct {
	arenaPlan
	width int32
	all   []player
}

func newArena(plan arenaPlan, t *harness.Trial) *arena {
	a, rng := &arena{plan, int32(plan.cells() * arenaCell), make([]player, plan.players)}, t.Random()
	for i := range a.all {
		for axis := range a.dim {
			a.all[i].at[axis], a.all[i].speed[axis] = rng.Int32N(a.width), int8(rng.IntN(2*arenaSpeed+1)-arenaSpeed)
		}
	}
	return a
}

// step moves a player, who turns back at the walls.
func (a *arena) step(p *player) {
	for axis := range a.dim {
		if next := p.at[axis] + int32(p.speed[axis]); next < 0 || next >= a.width {
			p.speed[axis] = -p.speed[axis]
		}
		p.at[axis] += int32(p.speed[axis])
	}
}

func (p *player) point() [3]float64 {
	return [3]float64{float64(p.at[0]) / 100, float64(p.at[1]) / 100, float64(p.at[2]) / 100}
}

// checkEvery is the step between the players whose views are checked.
func (a *arena) checkEvery() int { return max(1, a.players/checkedPlayers) }

// trueView returns by brute force the players that one sees, in order of index.
func (a *arena) trueView(id int) (view []int) {
	self := &a.all[id]
	for other := range a.all {
		near := other != id
		for axis := 0; near && axis < a.dim; axis++ {
			apart := a.all[other].at[axis]/arenaCell - self.at[axis]/arenaCell
			near = -1 <= apart && apart <= 1
		}
		if near {
			view = append(view, other)
		}
	}
	if a.crowded {
		distance := func(other int) float64 {
			from, to := self.point(), a.all[other].point()
			x, y := from[0]-to[0], from[1]-to[1]
			return math.Sqrt(float64(x*x) + float64(y*y))
		}
		slices.SortFunc(view, func(i, j int) int {
			if order := cmp.Compare(distance(i), distance(j)); order != 0 {
				return order
			}
			return cmp.Compare(strconv.Itoa(i), strconv.Itoa(j))
		})
		view = view[:min(len(view), crowdCount)]
		slices.Sort(view)
	}
	return view
}

func (a *arena) checkPosition(id int, at [3]float64) error {
	if want := a.all[id].point(); at != want {
		return fmt.Errorf("wrong answer: player %d is seen at %v, not %v", id, at, want)
	}
	return nil
}

func (a *arena) checkView(id int, seen []int) error {
	slices.Sort(seen)
	if !slices.Equal(seen, a.trueView(id)) {
		return fmt.Errorf("wrong answer: player %d sees %v, not %v", id, seen, a.trueView(id))
	}
	return nil
}
