package location

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	usersKey = harness.KeyPrefix + "users"
	freeKey  = harness.KeyPrefix + "free"

	// The origins are many enough that their answers do not fit in a processor's cache.
	originCount      = 1 << 15
	queryConnections = 8
	queryDepth       = 16

	cpuEachRow = "CPU ÷ (rows + 50)"

	// How far a stored position may be from the one sent, in metres: Redis keeps 52 bits and ninegrid 64.
	redisSlack    = 0.4
	ninegridSlack = 0.02
)

// population is a geo key and the client's model of it.
type population struct {
	crowd
	origins     []place                // where queries are asked
	destination func(*rand.Rand) place // where an update puts a user
	// peerRadius is the radius in which a peer, which cannot search without one, looks for the nearest 50.
	peerRadius func(place) float64
	moved      bool
	// redisCommands says that ninegrid is asked as the peers are.
	redisCommands bool
	// idOf is nil if names are the users' numbers and rows are names alone. Otherwise it finds a name's user, or gives -1,
	// and rows have a distance and a position.
	idOf func(name string) int
	idle float64 // the server's resident bytes before it was loaded
}

// populate makes up the users and the origins of the queries.
func populate(t *harness.Trial, users int, home func(id int, rng *rand.Rand) place, origin func(*rand.Rand) place) *population {
	p := &population{crowd: make(crowd, users), origins: make([]place, min(originCount, users))}
	rng := t.Random()
	for id := range p.crowd {
		p.crowd[id] = home(id, rng)
	}
	for i := range p.origins {
		p.origins[i] = origin(rng)
	}
	return p
}

// load stores the users. status, if not nil, gives ninegrid the encoded value of each one's status field.
func (p *population) load(t *harness.Trial, status func(id int) []byte) (err error) {
	p.idle, err = t.Resident()
	if err != nil {
		return err
	}
	if !t.IsNinegrid {
		return p.loadRedis(t, usersKey, 1)
	}
	start, fields := harness.CommandPrefix(3, "GEOUPDATE", usersKey), harness.AppendStrings(nil, "FIELDS", "1", "status")
	if status != nil {
		start = harness.CommandPrefix(7, "GEOUPDATE", usersKey)
	}
	err = t.Fill(len(p.crowd), func(out []byte, from, to int) ([]byte, int) {
		for id := from; id < to; id++ {
			out = p.appendMember(append(out, start...), id)
			if status != nil {
				out = append(append(out, fields...), status(id)...)
			}
		}
		return out, to - from
	})
	if err != nil {
		return err
	}
	return t.Expect(len(p.crowd), "ZCARD", usersKey)
}

// loadRedis stores every stride-th user with GEOADD.
func (p *population) loadRedis(t *harness.Trial, key string, stride int) error {
	count := (len(p.crowd) + stride - 1) / stride
	err := t.Fill(count, func(out []byte, from, to int) ([]byte, int) {
		out = append(out, harness.CommandPrefix(3*(to-from), "GEOADD", key)...)
		for i := from; i < to; i++ {
			out = p.appendMember(out, i*stride)
		}
		return out, 1
	})
	if err != nil {
		return err
	}
	return t.Expect(count, "ZCARD", key)
}

func (p *population) appendMember(out []byte, id int) []byte {
	return harness.AppendNumber(p.crowd[id].append(out), id, 0)
}

// query is a question and its request.
type query struct {
	question
	request []byte
}

func newQuery(q question, before []string, after ...string) query {
	return query{q, harness.AppendStrings(q.origin.append(harness.CommandPrefix(2+len(after), before...)), after...)}
}

func metres(radius float64) string { return strconv.FormatFloat(radius, 'f', -1, 64) }

// geoSearch is the recipe for peers.
func geoSearch(key string, q question, columns ...string) query {
	options := []string{"BYRADIUS", metres(q.radius), "m"}
	if q.count > 0 {
		options = append(options, "ASC", "COUNT", strconv.Itoa(q.count))
	}
	return newQuery(q, []string{"GEOSEARCH", key, "FROMLONLAT"}, append(options, columns...)...)
}

func (p *population) columns() []string {
	if p.idOf == nil {
		return nil
	}
	return []string{"WITHDIST", "WITHCOORD"}
}

// nearby is the recipe for ninegrid.
func (p *population) nearby(q question, options ...string) query {
	return newQuery(q, []string{"NEARBY", usersKey}, append(options, p.columns()...)...)
}

func (p *population) nearest50Query(t *harness.Trial, origin place) query {
	if !t.IsNinegrid || p.redisCommands {
		return geoSearch(usersKey, question{origin: origin, radius: p.peerRadius(origin), count: 50}, p.columns()...)
	}
	return p.nearby(question{origin: origin, radius: math.Inf(1), count: 50}, "COUNT", "50")
}

func (p *population) nearest50(t *harness.Trial) (report.Figures, error) {
	return p.search(t, func(origin place) query { return p.nearest50Query(t, origin) })
}

func (p *population) nearest50OneByOne(t *harness.Trial) (report.Figures, error) {
	return p.searchFrom(t, 50, 1, func(origin place) query { return p.nearest50Query(t, origin) })
}

// within returns the workload that asks for everyone in a radius, unsorted.
func within(radius float64) func(*population, *harness.Trial) (report.Figures, error) {
	return func(p *population, t *harness.Trial) (report.Figures, error) {
		return p.search(t, func(origin place) query {
			q := question{origin: origin, radius: radius}
			if !t.IsNinegrid || p.redisCommands {
				return geoSearch(usersKey, q, p.columns()...)
			}
			return p.nearby(q, "BYRADIUS", metres(radius), "m", "UNSORTED")
		})
	}
}

func (p *population) within200mByGeoSearch(t *harness.Trial) (report.Figures, error) {
	return p.search(t, func(origin place) query { return geoSearch(usersKey, question{origin: origin, radius: 200}) })
}

func (p *population) queries(ask func(place) query) []query {
	queries := make([]query, len(p.origins))
	for i, origin := range p.origins {
		queries[i] = ask(origin)
	}
	return queries
}

// sampler asks prepared queries at random, and keeps the first answer of rounds 1, 2, 4, 8 and so on.
type sampler struct {
	queries []query
	rng     *rand.Rand
	depth   int
	rounds  uint
	asked   []*query
	answers []resp.Value
}

func (s *sampler) pick() *query { return &s.queries[s.rng.IntN(len(s.queries))] }

func (s *sampler) next(out []byte) []byte { return append(out, s.pick().request...) }

func (s *sampler) round(l *harness.Conn) (int, error) {
	first := s.pick()
	l.Out = append(l.Out, first.request...)
	if err := harness.Send(l, s.depth-1, s.next); err != nil {
		return 0, err
	}
	s.rounds++
	if bits.OnesCount(s.rounds) > 1 {
		return s.depth, l.Skim(s.depth)
	}
	answer, err := l.Receive()
	if err != nil {
		return 0, err
	}
	s.asked, s.answers = append(s.asked, first), append(s.answers, answer)
	return s.depth, l.Skim(s.depth - 1)
}

// search measures a query, and checks a sample of the answers that were given under load.
func (p *population) search(t *harness.Trial, ask func(place) query) (report.Figures, error) {
	return p.searchFrom(t, queryConnections, queryDepth, ask)
}

func (p *population) searchFrom(t *harness.Trial, connections, depth int, ask func(place) query) (report.Figures, error) {
	return measureQueries(t, p.queries(ask), connections, depth, func(q query, answer resp.Value) error {
		return p.verify(t, q, answer)
	})
}

func measureQueries(
	t *harness.Trial, queries []query, connections, depth int, verify func(query, resp.Value) error,
) (report.Figures, error) {
	samplers, rounds := make([]*sampler, connections), make([]harness.Round, connections)
	for i := range samplers {
		samplers[i] = &sampler{queries: queries, rng: t.Random(), depth: depth}
		rounds[i] = samplers[i].round
	}
	done, err := t.ClosedLoop(rounds)
	if err != nil {
		return nil, err
	}
	for _, s := range samplers {
		for i, q := range s.asked {
			if err := verify(*q, s.answers[i]); err != nil {
				return nil, err
			}
		}
	}
	return append(done.Figures(),
		report.Figure{Name: "rows", Unit: report.Plain, Value: float64(done.Rows) / float64(done.Operations)},
		report.Figure{Name: cpuEachRow, Unit: report.Seconds, Value: done.CPU / float64(done.Rows+50*done.Operations)},
	), nil
}

func (p *population) verify(t *harness.Trial, q query, answer resp.Value) (err error) {
	slack := redisSlack
	if t.IsNinegrid && !p.redisCommands && !bytes.Contains(q.request, []byte("GEOSEARCH")) {
		slack = ninegridSlack
	}
	ids := answer.Strings()
	if p.idOf != nil {
		ids, err = p.checkRows(q.origin, answer.Elems, slack)
	}
	if err == nil {
		err = p.check(q.question, ids, slack)
	}
	if err != nil {
		return fmt.Errorf("wrong answer at %v: %w", q.origin, err)
	}
	return nil
}

// checkRows compares each row's distance and position with the model, and returns the rows' users.
func (p *population) checkRows(origin place, rows []resp.Value, slack float64) (ids []string, err error) {
	for _, row := range rows {
		if len(row.Elems) != 3 || len(row.Elems[2].Elems) != 2 || p.idOf(row.Elems[0].Text) < 0 {
			return nil, fmt.Errorf("the row %v is malformed, or of an unknown member", row)
		}
		id := p.idOf(row.Elems[0].Text)
		distance, distanceErr := strconv.ParseFloat(row.Elems[1].Text, 64)
		lon, lonErr := strconv.ParseFloat(row.Elems[2].Elems[0].Text, 64)
		lat, latErr := strconv.ParseFloat(row.Elems[2].Elems[1].Text, 64)
		if err := cmp.Or(distanceErr, lonErr, latErr); err != nil {
			return nil, err
		}
		const roundedPlace = 0.08 // the most metres by which placeAt moves a position
		at := p.crowd[id]
		if math.Abs(distance-origin.metresTo(at)) > slack || placeAt(lon, lat).metresTo(at) > slack+roundedPlace {
			return nil, fmt.Errorf("the row %v is of a member at %v, %.4f m away", row, at, origin.metresTo(at))
		}
		ids = append(ids, strconv.Itoa(id))
	}
	return ids, nil
}

// audit checks that the server has every user where the model does, by a count and a sample of queries.
func (p *population) audit(t *harness.Trial) error {
	rng := t.Random()
	for range 20 {
		q := p.nearest50Query(t, p.origins[rng.IntN(len(p.origins))])
		answer, err := t.Ask(q.request)
		if err == nil {
			err = p.verify(t, q, answer)
		}
		if err != nil {
			return err
		}
	}
	return t.Expect(len(p.crowd), "ZCARD", usersKey)
}

// movers returns sources that send a random user to a random place. They share no user, so the model stays exact
// in whatever order the server takes them. A prepared list would not do: its second pass would move nobody.
func (p *population) movers(t *harness.Trial, count int) []harness.Source {
	start := harness.CommandPrefix(3, "GEOADD", usersKey)
	if t.IsNinegrid {
		start = harness.CommandPrefix(3, "GEOUPDATE", usersKey)
	}
	p.moved = true
	sources := make([]harness.Source, count)
	for i := range sources {
		rng, first, end := t.Random(), i*len(p.crowd)/count, (i+1)*len(p.crowd)/count
		var ids [32]int // drawn together, so that the client's waits for its model overlap
		used := 0
		sources[i] = func(out []byte) []byte {
			if used%len(ids) == 0 {
				for k := range ids {
					ids[k] = first + rng.IntN(end-first)
					raw.PrefetchToWrite(&p.crowd[ids[k]])
				}
			}
			id, to := ids[used%len(ids)], p.destination(rng)
			used++
			p.crowd[id] = to
			return harness.AppendNumber(to.append(append(out, start...)), id, 0)
		}
	}
	return sources
}

// write measures sources that change the key, and audits it afterwards.
func (p *population) write(t *harness.Trial, depth int, sources []harness.Source) (report.Figures, error) {
	var rounds []harness.Round
	for _, next := range sources {
		rounds = append(rounds, harness.Pipelined(depth, next))
	}
	done, err := t.ClosedLoop(rounds)
	if err != nil {
		return nil, err
	}
	return done.Figures(), p.audit(t)
}

func (p *population) update(t *harness.Trial) (report.Figures, error) {
	return p.write(t, 128, p.movers(t, 8))
}

func (p *population) updateOneByOne(t *harness.Trial) (report.Figures, error) {
	return p.write(t, 1, p.movers(t, 50))
}

func (p *population) mixed(t *harness.Trial) (report.Figures, error) {
	queries := p.queries(func(origin place) query { return p.nearest50Query(t, origin) })
	sources := p.movers(t, 8)
	for i, move := range sources {
		asker, sent := sampler{queries: queries, rng: t.Random()}, 0
		sources[i] = func(out []byte) []byte {
			sent++
			if sent%10 == 0 {
				return asker.next(out)
			}
			return move(out)
		}
	}
	return p.write(t, 128, sources)
}

// growth measures the memory that loading added, and so must run before any other workload.
func (p *population) growth(t *harness.Trial) (report.Figures, error) {
	resident, err := t.Resident()
	return report.Figures{{Name: "a member", Unit: report.ByteCount, Value: (resident - p.idle) / float64(len(p.crowd))}}, err
}

// memory measures resident memory after a stream of updates, so that their garbage is included.
func (p *population) memory(t *harness.Trial) (report.Figures, error) {
	if !p.moved {
		if _, err := p.update(t); err != nil {
			return nil, err
		}
	}
	return t.ResidentEach("member", len(p.crowd))
}
