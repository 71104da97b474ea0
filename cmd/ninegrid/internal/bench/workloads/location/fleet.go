package location

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	// A move goes to within strayMetres of the driver's first position on each axis.
	strayMetres = 30
	// reportTTL is the seconds for which a report holds.
	reportTTL = "900"
)

func fleetSuite() harness.Suite {
	return fleetDataset("fleet", "drivers with UUIDs, a deadline and three fields", loadFleet(1, true),
		harness.Workload[*fleet]{Name: "fleet-jobs", About: "fleet-mixed beside a job queue's 2,000 scripts a second",
			Run: (*fleet).besideJobs})
}

func dropinSuite() harness.Suite {
	return fleetDataset("dropin", "a Redis application's commands, with UUIDs", loadFleet(1, false))
}

func fleetDataset(name, about string, load func(*harness.Trial) (*fleet, error),
	more ...harness.Workload[*fleet],
) harness.Suite {
	return harness.Dataset[*fleet]{Name: name, Load: load, Workloads: append([]harness.Workload[*fleet]{
		{Name: name + "-memory", About: about + ": resident growth for each, after loading", Once: true,
			Run: func(f *fleet, t *harness.Trial) (report.Figures, error) { return f.growth(t) }},
		{Name: name + "-nearest50", About: "the 50 nearest of a million, with distances and positions",
			Run: func(f *fleet, t *harness.Trial) (report.Figures, error) { return f.nearest50(t) }},
		{Name: name + "-nearest50-1by1", About: "the same from 50 clients with no pipeline",
			Run: func(f *fleet, t *harness.Trial) (report.Figures, error) { return f.nearest50OneByOne(t) }},
		{Name: name + "-within200m", About: "everyone within 200 m, unsorted, with distances and positions",
			Run: func(f *fleet, t *harness.Trial) (report.Figures, error) { return within(200)(f.population, t) }},
		{Name: name + "-update", About: "a random driver reports a place nearby, pipelined", Run: (*fleet).update},
		{Name: name + "-mixed", About: "nine updates to one nearest50", Run: (*fleet).mixed},
	}, more...)}
}

// A fleet is City's positions as real applications keep them: names are UUIDs, and rows have a distance and a position.
type fleet struct {
	*population
	// withTelemetry says that a report has a deadline and fields. Without, every server gets Redis's commands.
	withTelemetry bool
	drivers       []driver
}

// A driver fills a cache line, so that a report costs the client one wait for memory.
type driver struct {
	name [36]byte
	home place
	telemetry
	_ [14]byte
}

type telemetry struct {
	free           bool
	heading, speed int16 // in degrees, and in tenths
}

func randomTelemetry(rng *rand.Rand) telemetry {
	bits := rng.Uint64()
	return telemetry{bits&3 == 0, int16(bits >> 2 & 0xFFFFFF * 360 >> 24), int16(bits >> 32 * 300 >> 32)}
}

func (m telemetry) status() string {
	if m.free {
		return "free"
	}
	return "busy"
}

// appendJoined appends what a peer stores in a string.
func (m telemetry) appendJoined(out []byte) []byte {
	out = strconv.AppendInt(append(append(out, m.status()...), ','), int64(m.heading), 10)
	out = strconv.AppendInt(append(out, ','), int64(m.speed/10), 10)
	return append(out, '.', '0'+byte(m.speed%10))
}

// A UUID's last eight digits are its driver's index times idScrambler, so that a row can be traced to its driver.
const idScrambler, idUnscrambler = 0x9E3779B1, 0x0E8B2F51

func newFleet(t *harness.Trial, density int, withTelemetry bool) *fleet {
	f := &fleet{population: newCity(t, density), withTelemetry: withTelemetry}
	f.drivers, f.redisCommands = make([]driver, len(f.crowd)), !withTelemetry
	f.idOf = func(name string) int {
		scrambled, err := strconv.ParseUint(name[max(len(name)-8, 0):], 16, 32)
		id := int(uint32(scrambled) * idUnscrambler)
		if err != nil || id >= len(f.drivers) || string(f.drivers[id].name[:]) != name {
			return -1
		}
		return id
	}
	rng := t.Random()
	for id := range f.drivers {
		d, a, b := &f.drivers[id], rng.Uint64(), rng.Uint32()
		d.home, d.telemetry = f.crowd[id], randomTelemetry(rng)
		_ = fmt.Appendf(d.name[:0], "%08x-%04x-4%03x-%04x-%04x%08x",
			a>>32, a>>16&0xFFFF, a&0xFFF, 0x8000|b>>18, b&0xFFFF, uint32(id)*idScrambler)
	}
	return f
}

func loadFleet(density int, withTelemetry bool) func(*harness.Trial) (*fleet, error) {
	return func(t *harness.Trial) (*fleet, error) {
		f := newFleet(t, density, withTelemetry)
		return f, f.load(t)
	}
}

func (f *fleet) load(t *harness.Trial) (err error) {
	f.idle, err = t.Resident()
	if err != nil {
		return err
	}
	report := f.reporter(t)
	err = t.Fill(len(f.drivers), func(out []byte, from, to int) ([]byte, int) {
		for id := from; id < to; id++ {
			out = report.append(out, &f.drivers[id], f.crowd[id])
		}
		return out, (to - from) * report.replies
	})
	if err != nil {
		return err
	}
	return t.Expect(len(f.drivers), "ZCARD", usersKey)
}

// A reporter encodes a driver's report for one kind of server.
type reporter struct {
	append  func(out []byte, d *driver, at place) []byte
	replies int
}

func (d *driver) appendName(out []byte) []byte {
	return append(append(append(out, "$36\r\n"...), d.name[:]...), '\r', '\n')
}

func (f *fleet) reporter(t *harness.Trial) reporter {
	add := harness.CommandPrefix(3, "GEOADD", usersKey)
	geoAdd := func(out []byte, d *driver, at place) []byte { return d.appendName(at.append(append(out, add...))) }
	if !f.withTelemetry {
		return reporter{geoAdd, 1}
	}
	if !t.IsNinegrid {
		set, expiry := harness.CommandPrefix(4, "SET"), harness.AppendStrings(nil, "EX", reportTTL)
		return reporter{func(out []byte, d *driver, at place) []byte {
			var joined [16]byte
			value := d.appendJoined(joined[:0])
			out = d.appendName(append(geoAdd(out, d, at), set...))
			out = append(strconv.AppendInt(append(out, '$'), int64(len(value)), 10), '\r', '\n')
			return append(append(append(out, value...), '\r', '\n'), expiry...)
		}, 2}
	}
	start, speed := harness.CommandPrefix(13, "GEOUPDATE", usersKey), harness.AppendStrings(nil, "speed")
	options := map[bool][]byte{}
	for _, m := range []telemetry{{free: true}, {free: false}} {
		options[m.free] = harness.AppendStrings(nil, "EX", reportTTL, "FIELDS", "3", "status", m.status(), "heading")
	}
	free, busy := options[true], options[false]
	return reporter{func(out []byte, d *driver, at place) []byte {
		out = d.appendName(at.append(append(out, start...)))
		if d.free {
			out = append(out, free...)
		} else {
			out = append(out, busy...)
		}
		return harness.AppendNumber(append(harness.AppendNumber(out, int(d.heading), 0), speed...), int(d.speed), 1)
	}, 1}
}

// reports returns one of count sources that make random drivers report. As with movers, they share no driver.
func (f *fleet) reports(t *harness.Trial, i, count int) harness.Source {
	report, rng := f.reporter(t), t.Random()
	first, end := i*len(f.drivers)/count, (i+1)*len(f.drivers)/count
	north := math.Floor(strayMetres / metresEachMicro)
	tall, wide := uint64(2*north), uint64(2*north/math.Cos(citySouth*microdegree))
	var ids [32]int
	used := 0
	return func(out []byte) []byte {
		if used%len(ids) == 0 {
			for k := range ids {
				ids[k] = first + rng.IntN(end-first)
				raw.PrefetchToWrite(&f.drivers[ids[k]])
				raw.PrefetchToWrite(&f.crowd[ids[k]])
			}
		}
		id, bits := ids[used%len(ids)], rng.Uint64()
		used++
		d := &f.drivers[id]
		to := place{
			d.home.lon - int32(wide/2) + int32(bits>>32*wide>>32),
			d.home.lat - int32(tall/2) + int32(bits&math.MaxUint32*tall>>32),
		}
		f.crowd[id], d.telemetry = to, randomTelemetry(rng)
		return report.append(out, d, to)
	}
}

// rounds returns a round for each connection, which sends depth operations at once. Every queryEvery-th is nearest50,
// unless that is 0, and the others are reports.
func (f *fleet) rounds(t *harness.Trial, connections, depth, queryEvery int) []harness.Round {
	var queries []query
	if queryEvery > 0 {
		queries = f.queries(func(origin place) query { return f.nearest50Query(t, origin) })
	}
	rounds, repliesEach := make([]harness.Round, connections), f.reporter(t).replies
	for i := range rounds {
		report, asker, sent := f.reports(t, i, connections), sampler{queries: queries, rng: t.Random()}, 0
		rounds[i] = func(l *harness.Conn) (int, error) {
			replies := 0
			for range depth {
				sent++
				if queryEvery > 0 && sent%queryEvery == 0 {
					l.Out, replies = asker.next(l.Out), replies+1
				} else {
					l.Out, replies = report(l.Out), replies+repliesEach
				}
			}
			if err := l.Flush(); err != nil {
				return 0, err
			}
			return depth, l.Skim(replies)
		}
	}
	return rounds
}

func (f *fleet) update(t *harness.Trial) (report.Figures, error) {
	return f.write(t, f.rounds(t, 8, 128, 0))
}

func (f *fleet) mixed(t *harness.Trial) (report.Figures, error) {
	return f.write(t, f.rounds(t, 8, 128, 10))
}

func (f *fleet) write(t *harness.Trial, rounds []harness.Round) (report.Figures, error) {
	done, err := t.ClosedLoop(rounds)
	if err != nil {
		return nil, err
	}
	return done.Figures(), f.audit(t)
}

// audit runs the population's audit, and also checks a sample of drivers' telemetry and deadlines.
func (f *fleet) audit(t *harness.Trial) error {
	rng := t.Random()
	for i := 0; i < 50 && f.withTelemetry; i++ {
		d := &f.drivers[rng.IntN(len(f.drivers))]
		joined, ttl, err := f.storedTelemetry(t, string(d.name[:]))
		if err != nil {
			return err
		}
		if want := string(d.appendJoined(nil)); joined != want || ttl <= 0 {
			return fmt.Errorf("wrong answer: %s has %q for %d ms, not %q with a deadline", d.name, joined, ttl, want)
		}
	}
	return f.population.audit(t)
}

func (f *fleet) storedTelemetry(t *harness.Trial, name string) (joined string, ttl int64, err error) {
	if !t.IsNinegrid {
		value, err := t.Do("GET", name)
		if err != nil {
			return "", 0, err
		}
		left, err := t.Do("PTTL", name)
		return value.Text, left.Int, err
	}
	member, err := t.Do("GEOGET", usersKey, name)
	fields := valueIn(member, "fields")
	joined = valueIn(fields, "status").Text + "," + valueIn(fields, "heading").Text + "," + valueIn(fields, "speed").Text
	return joined, valueIn(member, "pttl").Int, err
}

// valueIn looks a name up in a flat map.
func valueIn(pairs resp.Value, name string) resp.Value {
	for i := 0; i+1 < len(pairs.Elems); i += 2 {
		if pairs.Elems[i].Text == name {
			return pairs.Elems[i+1]
		}
	}
	return resp.Value{}
}
