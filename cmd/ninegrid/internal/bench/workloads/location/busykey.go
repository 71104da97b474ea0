package location

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	// rareDrivers have a country and more seats that no other has.
	rareDrivers = 10
	// shrinkTime is how long a server has to give memory back, after all but one driver in keptEvery have left.
	shrinkTime = 15 * time.Second
	keptEvery  = 20
)

func busyKeySuite() harness.Suite {
	d := harness.Dataset[*fleet]{Name: "busy-key", Load: loadBusyKey(1)}
	// The index cannot skip any area for the first filter, since every part of the map has drivers who pass each half
	// of it.
	for _, read := range []struct{ name, command string }{
		{"filter", "NEARBY KEY 104.07 30.66 WHERE heading > 180 WHERE heading < 180"},
		{"by-name", "NEARBY KEY BYBOUNDS 100 30 110 31 COUNT 10"},
		{"everyone", "NEARBY KEY 104.07 30.66 100 km WITHDIST WITHCOORD"},
		{"cells", "GEOCELLS KEY 7 WHERE status = free"},
		{"zrange", "ZRANGE KEY 0 -1"},
		{"zcount", "ZCOUNT KEY 4025000000000000 +inf"},
	} {
		d.Workloads = append(d.Workloads, harness.Workload[*fleet]{
			Name: "busy-" + read.name, About: "a fleet's writer beside a loop of " + read.command, NinegridOnly: true,
			Run: func(f *fleet, t *harness.Trial) (report.Figures, error) { return f.besideReader(t, read.command) },
		})
	}
	d.Workloads = append(d.Workloads, cheapReads("")...)
	d.Workloads = append(d.Workloads,
		harness.Workload[*fleet]{Name: "copy", About: "COPY of the million drivers; a peer's has no telemetry",
			Run: (*fleet).copy},
		harness.Workload[*fleet]{Name: "fence-all", About: "FENCE.SET and FENCE.DEL over them all, with MAXLEN 1000",
			Run: (*fleet).fenceAll, NinegridOnly: true},
		harness.Workload[*fleet]{Name: "shrink", About: "the key and the process after 95% have left, over a fresh copy",
			Run: (*fleet).shrink, Once: true, NeedsProcess: true, NinegridOnly: true})
	return d
}

func largeBusyKeySuite() harness.Suite {
	return harness.Dataset[*fleet]{Name: "busy-key-10x", Load: loadBusyKey(10), Workloads: cheapReads("-10x")}
}

func loadBusyKey(density int) func(*harness.Trial) (*fleet, error) {
	return func(t *harness.Trial) (*fleet, error) {
		f, err := loadFleet(density, true)(t)
		for id := 0; id < rareDrivers && t.IsNinegrid && err == nil; id++ {
			_, err = t.Do("GEOFSET", usersKey, string(f.drivers[id].name[:]), "country", "VA", "seats", "12")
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
func (f *fleet) besideReader(t *harness.Trial, read string) (report.Figures, error) {
	var measured report.Figures
	for _, writer := range []struct {
		depth                  int
		share, rate, p99, calm string
	}{
		{1, "of its rate", "alone", report.TailLatency, "p99 alone"},
		{128, "with a pipeline of 128", "that alone", "its p99", "its p99 alone"},
	} {
		alone, err := t.RepeatRounds(f.rounds(t, 1, writer.depth, 0))
		if err = cmp.Or(err, t.AwaitIdle()); err != nil {
			return nil, err
		}
		var beside *harness.Tally
		reads, err := whileLooping(t, commandOn(usersKey, read), func() (err error) {
			beside, err = t.RepeatRounds(f.rounds(t, 1, writer.depth, 0))
			return err
		})
		if err = cmp.Or(err, t.AwaitIdle()); err != nil {
			return nil, err
		}
		measured = append(measured, report.Figure{Name: writer.share, Unit: report.Multiple, Value: beside.Rate() / alone.Rate()},
			report.Figure{Name: writer.rate, Unit: report.PerSecond, Value: alone.Rate()},
			report.Figure{Name: writer.p99, Unit: report.Seconds, Value: beside.Percentile(99)},
			report.Figure{Name: writer.calm, Unit: report.Seconds, Value: alone.Percentile(99)})
		if writer.depth == 1 {
			measured = append(measured, report.Figure{Name: "a read", Unit: report.Seconds, Value: 1 / reads.Rate()})
		}
	}
	return measured, f.audit(t)
}

// whileLooping runs work while another connection repeats a command.
func whileLooping(t *harness.Trial, command []string, work func() error) (*harness.Tally, error) {
	var done atomic.Bool
	request := resp.AppendCommand(nil, command...)
	return t.OnEach(2, func(i int, l *harness.Conn, own *harness.Tally) error {
		if i == 0 {
			defer done.Store(true)
			return work()
		}
		for own.Operations == 0 || !done.Load() {
			l.Out = append(l.Out, request...)
			if err := cmp.Or(l.Flush(), l.Skim(1)); err != nil {
				return err
			}
			own.Operations++
		}
		return nil
	})
}

// cheapReads returns reads that cover the whole key, but whose cost should depend only on the size of their answer.
func cheapReads(suffix string) (workloads []harness.Workload[*fleet]) {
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
		workloads = append(workloads, harness.Workload[*fleet]{
			Name: filter.name + suffix, About: "the 10 nearest under " + filter.about, NinegridOnly: true,
			Run: func(f *fleet, t *harness.Trial) (report.Figures, error) {
				return f.inPlainQueries(t, func() (report.Figures, error) {
					return f.searchFrom(t, 1, queryDepth, func(origin place) query {
						q := question{origin: origin, radius: earthRadius, count: 10, among: filter.among}
						return f.nearby(q, append([]string{"COUNT", "10", "WHERE"}, filter.where...)...)
					})
				})
			},
		})
	}
	return append(workloads, harness.Workload[*fleet]{
		Name: "count" + suffix, About: "GEOCOUNT of a circle that holds half of the drivers", NinegridOnly: true,
		Run: func(f *fleet, t *harness.Trial) (report.Figures, error) {
			return f.inPlainQueries(t, func() (report.Figures, error) { return f.countHalf(t) })
		},
	}, harness.Workload[*fleet]{
		Name: "ordered" + suffix, About: "ZRANGE, ZRANK, ZCOUNT, ZRANDMEMBER and an empty ZREMRANGEBYSCORE in turn",
		NinegridOnly: true,
		Run: func(f *fleet, t *harness.Trial) (report.Figures, error) {
			return f.inPlainQueries(t, func() (report.Figures, error) { return f.ordered(t) })
		},
	})
}

// inPlainQueries gives the time of one read, also as a multiple of the time of nearest50 on one connection.
func (f *fleet) inPlainQueries(t *harness.Trial, measure func() (report.Figures, error)) (report.Figures, error) {
	measured, err := measure()
	if err != nil {
		return nil, err
	}
	plainRate, err := f.searchFrom(t, 1, queryDepth, func(origin place) query { return f.nearest50Query(t, origin) })
	if err != nil {
		return nil, err
	}
	return report.Figures{{Unit: report.Seconds, Value: 1 / measured[0].Value},
		{Name: "plain queries", Unit: report.Plain, Value: plainRate[0].Value / measured[0].Value}}, nil
}

func (f *fleet) countHalf(t *harness.Trial) (report.Figures, error) {
	side := math.Sqrt(t.Scale)
	middle := place{cityWest + int32((cityEast-cityWest)*side/2), citySouth + int32((cityNorth-citySouth)*side/2)}
	radius, rng := math.Round(6240*side), t.Random()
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
	if count, err := t.Ask(countAround(middle)); err != nil || count.Int < least || count.Int > most {
		return nil, cmp.Or(err, fmt.Errorf("wrong answer: the count is %d, not %d to %d", count.Int, least, most))
	}
	done, err := t.ClosedLoop([]harness.Round{harness.Pipelined(queryDepth, func(out []byte) []byte {
		return append(out, countAround(scatter(rng, middle, 200*side))...)
	})})
	if err != nil {
		return nil, err
	}
	return done.Figures(), nil
}

func (f *fleet) ordered(t *harness.Trial) (report.Figures, error) {
	rng, sent := t.Random(), 0
	var scores []string
	for range 100 { // each rank must lead back to its member, and to the count of lower scores
		name := string(f.drivers[rng.IntN(len(f.drivers))].name[:])
		rank, err := t.Do("ZRANK", usersKey, name)
		at := strconv.FormatInt(rank.Int, 10)
		found, rangeErr := t.Do("ZRANGE", usersKey, at, at, "WITHSCORES")
		if err = cmp.Or(err, rangeErr); err != nil || len(found.Elems) != 2 || found.Elems[0].Text != name {
			return nil, cmp.Or(err, fmt.Errorf("wrong answer: rank %s is %v, not %s", at, found, name))
		}
		scores = append(scores, found.Elems[1].Text)
	}
	done, err := t.ClosedLoop([]harness.Round{harness.Pipelined(queryDepth, func(out []byte) []byte {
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
	return done.Figures(), nil
}

// timed runs commands, each of which must return 1.
func timed(t *harness.Trial, commands ...[]string) (float64, error) {
	start := time.Now()
	for _, command := range commands {
		if err := t.Expect(1, command...); err != nil {
			return 0, err
		}
	}
	return time.Since(start).Seconds(), nil
}

func (f *fleet) copy(t *harness.Trial) (report.Figures, error) {
	const to = harness.KeyPrefix + "copy"
	took, err := timed(t, []string{"COPY", usersKey, to})
	return report.Figures{{Unit: report.Seconds, Value: took}},
		cmp.Or(err, t.Expect(len(f.drivers), "ZCARD", to), t.Expect(1, "DEL", to))
}

func (f *fleet) fenceAll(t *harness.Trial) (report.Figures, error) {
	set, setErr := timed(t, commandOn(usersKey, "FENCE.SET KEY all BYBOUNDS 100 30 110 31 MAXLEN 1000 STREAM "+eventsKey))
	removal, err := timed(t, commandOn(usersKey, "FENCE.DEL KEY all"))
	kept := t.Expect(min(1000, 2*len(f.drivers)), "XLEN", eventsKey)
	return report.Figures{{Unit: report.Seconds, Value: set}, {Name: "FENCE.DEL", Unit: report.Seconds, Value: removal}},
		cmp.Or(setErr, err, kept, t.Expect(1, "DEL", eventsKey))
}

// shrink leaves the dataset without most of its drivers.
func (f *fleet) shrink(t *harness.Trial) (_ report.Figures, err error) {
	start := harness.CommandPrefix(1, "ZREM", usersKey)
	err = t.Fill(len(f.drivers), func(out []byte, from, to int) (_ []byte, requests int) {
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
	fresh, err := t.Begin(t.Ctx, t.Options)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, fresh.End()) }()
	rest := &fleet{population: new(population), withTelemetry: true}
	for id := 0; id < len(f.drivers); id += keptEvery {
		rest.drivers, rest.crowd = append(rest.drivers, f.drivers[id]), append(rest.crowd, f.crowd[id])
	}
	if err := cmp.Or(rest.load(fresh), t.Sleep(time.Until(deadline))); err != nil {
		return nil, err
	}
	var keys, residents [2]float64
	for i, server := range []*harness.Trial{t, fresh} {
		usage, err := server.Do("MEMORY", "USAGE", usersKey)
		if err != nil {
			return nil, err
		}
		keys[i] = float64(usage.Int)
		residents[i], err = server.Resident()
		if err != nil {
			return nil, err
		}
	}
	return report.Figures{
		{Name: "the key", Unit: report.Multiple, Value: keys[0] / keys[1]},
		{Name: "the process", Unit: report.Multiple, Value: residents[0] / residents[1]},
		{Name: "the fresh process", Unit: report.ByteCount, Value: residents[1]},
	}, t.Expect(len(rest.drivers), "ZCARD", usersKey)
}
