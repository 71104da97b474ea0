package location

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
)

const (
	eventsKey  = harness.KeyPrefix + "events"
	cityFences = 100_000
	// Fences of this radius cover 3% of the city, so 6% of moves leave or enter one.
	fenceRadius       = 5
	leastFiringShare  = 0.05
	fencesChecked     = 50
	eventsReadAtOnce  = "5000"
	eventFieldsLength = 12
)

func fencesSuite() harness.Suite {
	return harness.Dataset[*population]{Name: "fences", Load: loadCity(1), Workloads: []harness.Workload[*population]{
		{Name: "fences", About: "update with 100,000 small fences, beside update without them",
			Run: (*population).updateAmongFences, NinegridOnly: true},
	}}
}

// updateAmongFences leaves the key without fences, as it found it.
func (p *population) updateAmongFences(t *harness.Trial) (report.Figures, error) {
	profile := t.ProfileName // only the run with fences is profiled
	t.ProfileName = ""
	unfenced, err := p.update(t)
	t.ProfileName = profile
	if err != nil {
		return nil, err
	}
	centres, rng := make([]place, t.Scaled(cityFences)), t.Random()
	for i := range centres {
		centres[i] = p.destination(rng)
	}
	start := harness.CommandPrefix(9, "FENCE.SET", usersKey)
	origin := harness.AppendStrings(nil, "FROMLONLAT")
	rest := harness.AppendStrings(nil, "BYRADIUS", metres(fenceRadius), "m", "STREAM", eventsKey)
	if err := forEachFence(t, len(centres), func(out []byte, i int) []byte {
		return append(centres[i].append(append(harness.AppendNumber(append(out, start...), i, 0), origin...)), rest...)
	}); err != nil {
		return nil, err
	}
	var rounds []harness.Round
	for _, next := range p.movers(t, 8) {
		rounds = append(rounds, harness.Pipelined(128, next))
	}
	done, err := t.ClosedLoop(rounds)
	if err != nil {
		return nil, err
	}
	moves, err := p.auditEvents(t, centres)
	if err != nil {
		return nil, err
	}
	firing := float64(moves) / float64(done.Operations)
	if firing < leastFiringShare {
		return nil, fmt.Errorf("only %.1f%% of the moves fired an event", 100*firing)
	}
	return append(done.Figures(),
		report.Figure{Name: "of the rate without fences", Unit: report.Multiple, Value: done.Rate() / unfenced[0].Value},
		report.Figure{Name: "% of moves fire", Unit: report.Plain, Value: 100 * firing},
	), cmp.Or(removeFences(t, len(centres)), t.Expect(1, "DEL", eventsKey), p.audit(t))
}

func removeFences(t *harness.Trial, count int) error {
	start := harness.CommandPrefix(1, "FENCE.DEL", usersKey)
	return forEachFence(t, count, func(out []byte, i int) []byte { return harness.AppendNumber(append(out, start...), i, 0) })
}

func forEachFence(t *harness.Trial, count int, encode func(out []byte, i int) []byte) error {
	return t.Fill(count, func(out []byte, from, to int) ([]byte, int) {
		for i := from; i < to; i++ {
			out = encode(out, i)
		}
		return out, to - from
	})
}

// An eventLog sums up the stream of events.
type eventLog struct {
	inside map[string]map[string]bool // the members, by fence
	// moves counts the moves that fired any event.
	count, moves int
}

// readEvents checks that every event comes in its turn.
func readEvents(t *harness.Trial) (eventLog, error) {
	log := eventLog{inside: map[string]map[string]bool{}}
	var lastMove [3]string
	for from := "-"; ; {
		page, err := t.Do("XRANGE", eventsKey, from, "+", "COUNT", eventsReadAtOnce)
		if err != nil || len(page.Elems) == 0 {
			return log, err
		}
		for _, entry := range page.Elems {
			f := entry.Elems[1].Strings()
			if len(f) != eventFieldsLength || log.inside[f[3]][f[5]] == (f[1] == "enter") {
				return log, fmt.Errorf("wrong answer: event %q is malformed or out of turn", f)
			}
			if event, fence, member := f[1], f[3], f[5]; event == "exit" {
				delete(log.inside[fence], member)
			} else if log.inside[fence] == nil {
				log.inside[fence] = map[string]bool{member: true}
			} else {
				log.inside[fence][member] = true
			}
			if move := [3]string{f[5], f[7], f[9]}; f[11] == "move" && move != lastMove {
				log.moves, lastMove = log.moves+1, move
			}
			log.count++
			from = "(" + entry.Elems[0].Text
		}
	}
}

// auditEvents checks that the events leave the right members in a sample of the fences. It counts the moves that fired any.
func (p *population) auditEvents(t *harness.Trial, centres []place) (moves int, err error) {
	log, err := readEvents(t)
	if err != nil {
		return 0, err
	}
	for i, centre := range centres[:min(len(centres), fencesChecked)] {
		members := slices.Collect(maps.Keys(log.inside[strconv.Itoa(i)]))
		if err := p.check(question{origin: centre, radius: fenceRadius}, members, ninegridSlack); err != nil {
			return 0, fmt.Errorf("wrong events for fence %d: %w", i, err)
		}
	}
	return log.moves, nil
}
