package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

const (
	eventsKey  = keyPrefix + "events"
	cityFences = 100_000
	// Fences of this radius cover 3% of the city, so 6% of moves leave or enter one.
	fenceRadius       = 5
	leastFiringShare  = 0.05
	fencesChecked     = 50
	eventsReadAtOnce  = "5000"
	eventFieldsLength = 12
)

func fencesSuite() suite {
	return dataset[*population]{name: "fences", load: loadCity(1), workloads: []workload[*population]{
		{name: "fences", about: "update with 100,000 small fences, beside update without them",
			run: (*population).updateAmongFences, ninegridOnly: true},
	}}
}

// updateAmongFences leaves the key without fences, as it found it.
func (p *population) updateAmongFences(t *turn) (figures, error) {
	profile := t.profileName // is for the fenced run
	t.profileName = ""
	unfenced, err := p.update(t)
	t.profileName = profile
	if err != nil {
		return nil, err
	}
	centres, rng := make([]place, t.scaled(cityFences)), t.random()
	for i := range centres {
		centres[i] = p.roam(rng)
	}
	start := opening(9, "FENCE.SET", usersKey)
	origin := appendStrings(nil, "FROMLONLAT")
	rest := appendStrings(nil, "BYRADIUS", metres(fenceRadius), "m", "STREAM", eventsKey)
	if err := t.forEachFence(len(centres), func(out []byte, i int) []byte {
		return append(centres[i].append(append(appendNumber(append(out, start...), i, 0), origin...)), rest...)
	}); err != nil {
		return nil, err
	}
	var rounds []round
	for _, next := range p.movers(t, 8) {
		rounds = append(rounds, pipelined(128, next))
	}
	done, err := t.closedLoop(rounds)
	if err != nil {
		return nil, err
	}
	moves, err := p.auditEvents(t, centres)
	if err != nil {
		return nil, err
	}
	firing := float64(moves) / float64(done.operations)
	if firing < leastFiringShare {
		return nil, fmt.Errorf("only %.1f%% of the moves fired an event", 100*firing)
	}
	start = opening(1, "FENCE.DEL", usersKey)
	err = t.forEachFence(len(centres), func(out []byte, i int) []byte {
		return appendNumber(append(out, start...), i, 0)
	})
	return append(done.figures(),
		figure{"of the rate without fences", multiple, done.rate() / unfenced[0].value},
		figure{"% of moves fire", plain, 100 * firing},
	), cmp.Or(err, t.expect(1, "DEL", eventsKey), p.audit(t))
}

func (t *turn) forEachFence(count int, encode func(out []byte, i int) []byte) error {
	return t.fill(count, func(out []byte, from, to int) ([]byte, int) {
		for i := from; i < to; i++ {
			out = encode(out, i)
		}
		return out, to - from
	})
}

// auditEvents checks that all events alternate, and that they leave the right members in a sample of the fences. It
// counts the moves that fired any.
func (p *population) auditEvents(t *turn, centres []place) (moves int, err error) {
	inside := map[string]map[string]bool{}
	var lastMove [3]string
	for from := "-"; ; {
		page, err := t.do("XRANGE", eventsKey, from, "+", "COUNT", eventsReadAtOnce)
		if err != nil {
			return 0, err
		} else if len(page.Elems) == 0 {
			break
		}
		for _, entry := range page.Elems {
			f := entry.Elems[1].Strings()
			if len(f) != eventFieldsLength || inside[f[3]][f[5]] == (f[1] == "enter") {
				return 0, fmt.Errorf("wrong answer: event %q is malformed or out of turn", f)
			}
			if event, fence, member := f[1], f[3], f[5]; event != "enter" {
				delete(inside[fence], member)
			} else if inside[fence] == nil {
				inside[fence] = map[string]bool{member: true}
			} else {
				inside[fence][member] = true
			}
			if move := [3]string{f[5], f[7], f[9]}; f[11] == "move" && move != lastMove {
				moves, lastMove = moves+1, move
			}
			from = "(" + entry.Elems[0].Text
		}
	}
	for i, centre := range centres[:min(len(centres), fencesChecked)] {
		members := slices.Collect(maps.Keys(inside[strconv.Itoa(i)]))
		if err := p.check(question{origin: centre, radius: fenceRadius}, members, ninegridSlack); err != nil {
			return 0, fmt.Errorf("wrong events for fence %d: %w", i, err)
		}
	}
	return moves, nil
}
