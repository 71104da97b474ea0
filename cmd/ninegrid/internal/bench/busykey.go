package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	// rareDrivers have a country and more seats that no other has.
	rareDrivers = 10
	// shrinkTime is how long a server has to give memory back, and keptEvery the drivers of whom one stays.
	shrinkTime = 15 * time.Second
	keptEvery  = 20
)

func busyKeySuite() suite {
	d := dataset[*fleet]{name: "busy-key", load: loadBusyKey(1)}
	// No summary can skip the first filter, since every part of the map has drivers who pass each half of it.
	for _, read := range []struct{ name, command string }{
		{"filter", "NEARBY KEY 104.07 30.66 WHERE heading > 180 WHERE heading < 180"},
		{"by-name", "NEARBY KEY BYBOUNDS 100 30 110 31 COUNT 10"},
		{"everyone", "NEARBY KEY 104.07 30.66 100 km WITHDIST WITHCOORD"},
		{"cells", "GEOCELLS KEY 7 WHERE status = free"},
		{"zrange", "ZRANGE KEY 0 -1"},
		{"zcount", "ZCOUNT KEY 4025000000000000 +inf"},
	} {
		d.workloads = append(d.workloads, workload[*fleet]{
			name: "busy-" + read.name, about: "a fleet's writer beside a loop of " + read.command, ninegridOnly: true,
			run: func(f *fleet, t *turn) (figures, error) { return f.besideReader(t, read.command) },
		})
	}
	d.workloads = append(d.workloads, cheapReads("")...)
	d.workloads = append(d.workloads,
		workload[*fleet]{name: "copy", about: "COPY of the million drivers; a peer's has no telemetry", run: (*fleet).copy},
		workload[*fleet]{name: "fence-all", about: "FENCE.SET and FENCE.DEL over them all, with MAXLEN 1000",
			run: (*fleet).fenceAll, ninegridOnly: true},
		workload[*fleet]{name: "shrink", about: "the key and the process after 95% have left, over a fresh copy",
			run: (*fleet).shrink, once: true, needsProcess: true, ninegridOnly: true})
	return d
}

func largeBusyKeySuite() suite {
	return dataset[*fleet]{name: "busy-key-10x", load: loadBusyKey(10), workloads: cheapReads("-10x")}
}

func loadBusyKey(density int) func(*turn) (*fleet, error) {
	return func(t *turn) (*fleet, error) {
		f, err := loadFleet(density, true)(t)
		for id := 0; id < rareDrivers && t.native && err == nil; id++ {
			_, err = t.do("GEOFSET", usersKey, string(f.drivers[id].name[:]), "country", "VA", "seats", "12")
		}
		return f, err
	}
}

func commandOn(key, line string) []string {
	words, _ := resp.Split(line) // the benchmark's own text
	words[1] = key
	return words
}

// besideReader measures one writer, without a pipeline and with one, alone and then beside a client that loops a read.
func (f *fleet) besideReader(t *turn, read string) (figures, error) {
	var measured figures
	for _, writer := range []struct {
		depth                  int
		share, rate, p99, calm string
	}{
		{1, "of its rate", "alone", tailLatency, "p99 alone"},
		{128, "with a pipeline of 128", "that alone", "its p99", "its p99 alone"},
	} {
		alone, err := t.repeatRounds(f.rounds(t, 1, writer.depth, 0))
		if err = cmp.Or(err, t.settle()); err != nil {
			return nil, err
		}
		var beside *tally
		reads, err := t.whileLooping(commandOn(usersKey, read), func() (err error) {
			beside, err = t.repeatRounds(f.rounds(t, 1, writer.depth, 0))
			return err
		})
		if err = cmp.Or(err, t.settle()); err != nil {
			return nil, err
		}
		measured = append(measured, figure{writer.share, multiple, beside.rate() / alone.rate()},
			figure{writer.rate, perSecond, alone.rate()}, figure{writer.p99, seconds, beside.percentile(99)},
			figure{writer.calm, seconds, alone.percentile(99)})
		if writer.depth == 1 {
			measured = append(measured, figure{"a read", seconds, 1 / reads.rate()})
		}
	}
	return measured, f.audit(t)
}

// whileLooping runs work while another connection repeats a command.
func (t *turn) whileLooping(command []string, work func() error) (*tally, error) {
	var done atomic.Bool
	request := resp.AppendCommand(nil, command...)
	return t.onEach(2, func(i int, l *link, own *tally) error {
		if i == 0 {
			defer done.Store(true)
			return work()
		}
		for own.operations == 0 || !done.Load() {
			l.out = append(l.out, request...)
			if err := cmp.Or(l.flush(), l.skim(1)); err != nil {
				return err
			}
			own.operations++
		}
		return nil
	})
}

// cheapReads are those whose cost must follow their answer, although they concern the whole key.
func cheapReads(suffix string) (workloads []workload[*fleet]) {
	rare := func(id int) bool { return id < rareDrivers }
	for _, filter := range []struct {
		name, about string
		where       []string
		among       func(int) bool
	}{
		{"rare-none", "a range that keeps nobody", []string{"speed", ">", "30"}, func(int) bool { return false }},
		{"rare-equal", "a value that ten drivers have", []string{"country", "=", "VA"}, rare},
		{"rare-range", "a range that keeps ten", []string{"seats", ">", "9"}, rare},
	} {
		workloads = append(workloads, workload[*fleet]{
			name: filter.name + suffix, about: "the 10 nearest under " + filter.about, ninegridOnly: true,
			run: func(f *fleet, t *turn) (figures, error) {
				return f.inPlainQueries(t, func() (figures, error) {
					return f.searchFrom(t, 1, queryDepth, func(origin place) query {
						q := question{origin: origin, radius: earthRadius, count: 10, among: filter.among}
						return f.nearby(q, append([]string{"COUNT", "10", "WHERE"}, filter.where...)...)
					})
				})
			},
		})
	}
	return append(workloads, workload[*fleet]{
		name: "count" + suffix, about: "GEOCOUNT of a circle that holds half of the drivers", ninegridOnly: true,
		run: func(f *fleet, t *turn) (figures, error) {
			return f.inPlainQueries(t, func() (figures, error) { return f.countHalf(t) })
		},
	}, workload[*fleet]{
		name: "ordered" + suffix, about: "ZRANGE, ZRANK, ZCOUNT, ZRANDMEMBER and an empty ZREMRANGEBYSCORE in turn",
		ninegridOnly: true,
		run: func(f *fleet, t *turn) (figures, error) {
			return f.inPlainQueries(t, func() (figures, error) { return f.ordered(t) })
		},
	})
}

// inPlainQueries gives the time of one read, and how many times that of nearest50 it is, from one connection.
func (f *fleet) inPlainQueries(t *turn, measure func() (figures, error)) (figures, error) {
	measured, err := measure()
	if err != nil {
		return nil, err
	}
	plainRate, err := f.searchFrom(t, 1, queryDepth, func(origin place) query { return f.nearest50Query(t, origin) })
	if err != nil {
		return nil, err
	}
	return figures{{"", seconds, 1 / measured[0].value}, {"plain queries", plain, plainRate[0].value / measured[0].value}}, nil
}

func (f *fleet) countHalf(t *turn) (figures, error) {
	side := math.Sqrt(t.Scale)
	middle := place{cityWest + int32((cityEast-cityWest)*side/2), citySouth + int32((cityNorth-citySouth)*side/2)}
	radius, rng := math.Round(6240*side), t.random()
	countAround := func(origin place) []byte {
		return newQuery(question{origin: origin}, []string{"GEOCOUNT", usersKey}, metres(radius), "m").request
	}
	least, most := int64(0), int64(0)
	for _, p := range f.crowd {
		if away := middle.metresTo(p); away <= radius+ninegridSlack {
			most++
			if away < radius-ninegridSlack {
				least++
			}
		}
	}
	if count, err := t.ask(countAround(middle)); err != nil || count.Int < least || count.Int > most {
		return nil, cmp.Or(err, fmt.Errorf("wrong answer: the count is %d, not %d to %d", count.Int, least, most))
	}
	done, err := t.closedLoop([]round{pipelined(queryDepth, func(out []byte) []byte {
		return append(out, countAround(scatter(rng, middle, 200*side))...)
	})})
	if err != nil {
		return nil, err
	}
	return done.figures(), nil
}

func (f *fleet) ordered(t *turn) (figures, error) {
	rng, sent := t.random(), 0
	var scores []string
	for range 100 { // each rank must lead back to its member, and to the count of lower scores
		name := string(f.drivers[rng.IntN(len(f.drivers))].name[:])
		rank, err := t.do("ZRANK", usersKey, name)
		at := strconv.FormatInt(rank.Int, 10)
		found, rangeErr := t.do("ZRANGE", usersKey, at, at, "WITHSCORES")
		if err = cmp.Or(err, rangeErr); err != nil || len(found.Elems) != 2 || found.Elems[0].Text != name {
			return nil, cmp.Or(err, fmt.Errorf("wrong answer: rank %s is %v, not %s", at, found, name))
		}
		scores = append(scores, found.Elems[1].Text)
	}
	done, err := t.closedLoop([]round{pipelined(queryDepth, func(out []byte) []byte {
		id, score := rng.IntN(len(f.drivers)), scores[rng.IntN(len(scores))]
		sent++
		switch sent % 5 {
		case 0:
			return resp.AppendCommand(out, "ZRANGE", usersKey, strconv.Itoa(id), strconv.Itoa(id))
		case 1:
			return resp.AppendCommand(out, "ZRANK", usersKey, string(f.drivers[id].name[:]))
		case 2:
			return resp.AppendCommand(out, "ZCOUNT", usersKey, score, "+inf")
		case 3:
			return resp.AppendCommand(out, "ZRANDMEMBER", usersKey)
		}
		return resp.AppendCommand(out, "ZREMRANGEBYSCORE", usersKey, "("+score, "("+score)
	})})
	if err != nil {
		return nil, err
	}
	return done.figures(), nil
}

// timed runs commands, each of which must return 1.
func (t *turn) timed(commands ...[]string) (float64, error) {
	start := time.Now()
	for _, command := range commands {
		if err := t.expect(1, command...); err != nil {
			return 0, err
		}
	}
	return time.Since(start).Seconds(), nil
}

func (f *fleet) copy(t *turn) (figures, error) {
	const to = keyPrefix + "copy"
	took, err := t.timed([]string{"COPY", usersKey, to})
	return figures{{"", seconds, took}}, cmp.Or(err, t.expect(len(f.drivers), "ZCARD", to), t.expect(1, "DEL", to))
}

func (f *fleet) fenceAll(t *turn) (figures, error) {
	set, setErr := t.timed(commandOn(usersKey, "FENCE.SET KEY all BYBOUNDS 100 30 110 31 MAXLEN 1000 STREAM "+eventsKey))
	removal, err := t.timed(commandOn(usersKey, "FENCE.DEL KEY all"))
	kept := t.expect(min(1000, 2*len(f.drivers)), "XLEN", eventsKey)
	return figures{{"", seconds, set}, {"FENCE.DEL", seconds, removal}}, cmp.Or(setErr, err, kept, t.expect(1, "DEL", eventsKey))
}

// shrink leaves the dataset without most of its drivers.
func (f *fleet) shrink(t *turn) (_ figures, err error) {
	start := opening(1, "ZREM", usersKey)
	err = t.fill(len(f.drivers), func(out []byte, from, to int) (_ []byte, requests int) {
		for id := from; id < to; id++ {
			if id%keptEvery != 0 {
				out, requests = f.drivers[id].appendName(append(out, start...)), requests+1
			}
		}
		return out, requests
	})
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(time.Duration(float64(shrinkTime) * min(t.Scale, 1)))
	fresh, err := t.begin(t.ctx, t.Options)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, fresh.end()) }()
	rest := &fleet{population: new(population), withTelemetry: true}
	for id := 0; id < len(f.drivers); id += keptEvery {
		rest.drivers, rest.crowd = append(rest.drivers, f.drivers[id]), append(rest.crowd, f.crowd[id])
	}
	if err := cmp.Or(rest.load(fresh), t.pause(time.Until(deadline))); err != nil {
		return nil, err
	}
	var keys, residents [2]float64
	for i, server := range []*turn{t, fresh} {
		usage, err := server.do("MEMORY", "USAGE", usersKey)
		if err != nil {
			return nil, err
		}
		keys[i] = float64(usage.Int)
		residents[i], err = server.resident()
		if err != nil {
			return nil, err
		}
	}
	return figures{
		{"the key", multiple, keys[0] / keys[1]}, {"the process", multiple, residents[0] / residents[1]},
		{"the fresh process", byteCount, residents[1]},
	}, t.expect(len(rest.drivers), "ZCARD", usersKey)
}
