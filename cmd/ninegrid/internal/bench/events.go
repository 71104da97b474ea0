package bench

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/internal/endpoint"
)

const (
	purchasesKey = keyPrefix + "events"
	countsKey    = keyPrefix + "counts"
	buyers       = 100_000
	spendKey     = keyPrefix + "spend"
)

// purchases is a stream that every measurement starts afresh.
type purchases struct{}

func rulesSuite() suite {
	return dataset[purchases]{
		name: "rules", load: func(*turn) (purchases, error) { return purchases{}, nil },
		workloads: []workload[purchases]{
			{name: "xadd", about: "purchases added to a stream; 8 x 128", run: purchases.plain},
			{name: "rule", about: "the same, until a rule has run HINCRBY for every one", run: purchases.counted,
				ninegridOnly: true},
			{name: "stalled-webhook", about: "the same, with a rule whose receiver never answers",
				run: purchases.stalled, ninegridOnly: true, needsProcess: true},
		},
	}
}

// add empties the stream, runs a command that prepares it, and then adds to it for the run's duration.
func (purchases) add(t *turn, prepare ...string) (*tally, error) {
	if _, err := t.do("DEL", purchasesKey, countsKey); err != nil {
		return nil, err
	}
	if _, err := t.do(prepare...); err != nil {
		return nil, err
	}
	rounds, start := make([]round, 8), opening(1, "XADD", purchasesKey, "*", "item", "tea", "amount", "12", "user")
	for i := range rounds {
		random := t.random()
		rounds[i] = pipelined(128, func(out []byte) []byte {
			return appendNumber(append(out, start...), random.IntN(t.scaled(buyers)), 0)
		})
	}
	total, err := t.closedLoop(rounds)
	if err != nil {
		return nil, err
	}
	return total, t.expect(total.operations, "XLEN", purchasesKey)
}

func (p purchases) plain(t *turn) (figures, error) {
	total, err := p.add(t, "PING")
	if err != nil {
		return nil, err
	}
	return total.figures(), nil
}

func ruleLag(t *turn) (int, error) {
	reply, err := t.do("RULE.GET", purchasesKey, "bench")
	return int(endpoint.Fields(reply)["lag"].Int), err
}

// counted takes the rate over the time until the rule has caught up, so a backlog earns nothing.
func (p purchases) counted(t *turn) (figures, error) {
	before, err := t.cpu()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	total, err := p.add(t, "RULE.SET", purchasesKey, "bench", "DO", "4", "HINCRBY", countsKey, "${event.user}", "1")
	for lag := 1; lag > 0 && err == nil; time.Sleep(time.Millisecond) {
		lag, err = ruleLag(t)
		if time.Since(began) > t.Duration+patience {
			err = errors.New("the rule did not catch up")
		}
	}
	if err != nil {
		return nil, err
	}
	rate := float64(total.operations) / time.Since(began).Seconds()
	after, cpuErr := t.cpu()
	counts, err := t.do("HVALS", countsKey)
	sum := 0
	for _, count := range counts.Elems {
		n, _ := strconv.Atoi(count.Text)
		sum += n
	}
	if err == nil && sum != total.operations {
		err = fmt.Errorf("wrong answer: the rule counted %d of %d events", sum, total.operations)
	}
	if err = cmp.Or(cpuErr, err); err != nil {
		return nil, err
	}
	plain, err := p.add(t, "PING")
	if err != nil {
		return nil, err
	}
	return figures{
		{"", perSecond, rate},
		{cpuEach, seconds, (after - before) / float64(total.operations)},
		{"÷ XADD alone", multiple, rate / plain.rate()},
	}, nil
}

// stalled starts a second server, since the receiver has to be allowed at start-up.
func (p purchases) stalled(first *turn) (_ figures, err error) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer silent.Close()
	url, who := "http://"+silent.Addr().String(), first.target
	who.flags = slices.Concat(who.flags, []string{"--webhook-allow", url})
	t, err := who.begin(first.ctx, first.Options)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, t.end()) }()
	plain, err := p.add(t, "PING")
	if err != nil {
		return nil, err
	}
	total, err := p.add(t, "RULE.SET", purchasesKey, "bench", "POST", url)
	if err != nil {
		return nil, err
	}
	lag, err := ruleLag(t)
	if err == nil && lag != total.operations {
		err = fmt.Errorf("wrong answer: %d of %d events wait for the receiver", lag, total.operations)
	}
	return append(total.figures(), figure{"÷ XADD alone", multiple, total.rate() / plain.rate()}), err
}

// spending is two statistics of the last 30 whole days, of which the second has had ten times the events.
type spending struct {
	from, events int
}

const (
	spendingDays   = 30
	spendingCities = 20
	dayMillis      = 24 * 3600 * 1000
)

func statisticsSuite() suite {
	return dataset[spending]{name: "statistics", load: loadSpending, workloads: []workload[spending]{
		{name: "stat-query", about: "a month by day, after 1,000,000 events and after a tenth of them",
			run: spending.query, ninegridOnly: true},
		{name: "stat-add", about: "an amount in one of 20 cities; 8 x 128", run: spending.add, ninegridOnly: true},
	}}
}

func loadSpending(t *turn) (spending, error) {
	today := int(time.Now().UnixMilli()) / dayMillis
	s := spending{(today - spendingDays) * dayMillis, max(t.scaled(100_000), spendingDays)}
	for _, times := range []int{1, 10} {
		key, events := fmt.Sprint(spendKey, times), times*s.events
		if _, err := t.do("STAT.CREATE", key, "DIMS", "1", "city"); err != nil {
			return s, err
		}
		start, dims := opening(5, "STAT.ADD", key, "2.5", "AT"), appendStrings(nil, "DIMS", "1", "city")
		if err := t.fill(events, func(out []byte, from, to int) ([]byte, int) {
			for i := from; i < to; i++ {
				out = appendNumber(append(out, start...), s.from+i*(spendingDays*dayMillis/events), 0)
				out = appendNumber(append(out, dims...), i%spendingCities, 0)
			}
			return out, to - from
		}); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s spending) query(t *turn) (figures, error) {
	few, err := s.queryAfter(t, 1)
	if err != nil {
		return nil, err
	}
	many, err := s.queryAfter(t, 10)
	if err != nil {
		return nil, err
	}
	return append(many.figures(), figure{"÷ a tenth of the events", multiple, many.rate() / few.rate()}), nil
}

func (s spending) queryAfter(t *turn, times int) (*tally, error) {
	request := opening(0, "STAT.QUERY", fmt.Sprint(spendKey, times), strconv.Itoa(s.from),
		strconv.Itoa(s.from+spendingDays*dayMillis), "BY", "day")
	rows, err := t.ask(request)
	count := 0
	for _, row := range rows.Elems {
		count += int(row.Elems[2].Int)
	}
	if err != nil || len(rows.Elems) != spendingDays || count != times*s.events {
		return nil, cmp.Or(err, fmt.Errorf("wrong answer: %d rows count %d events", len(rows.Elems), count))
	}
	ask := pipelined(16, func(out []byte) []byte { return append(out, request...) })
	return t.closedLoop(slices.Repeat([]round{ask}, 8))
}

func (spending) add(t *turn) (figures, error) {
	_, delErr := t.do("DEL", spendKey)
	if _, err := t.do("STAT.CREATE", spendKey, "DIMS", "1", "city"); cmp.Or(delErr, err) != nil {
		return nil, cmp.Or(delErr, err)
	}
	rounds, start := make([]round, 8), opening(1, "STAT.ADD", spendKey, "2.5", "DIMS", "1", "city")
	for i := range rounds {
		random := t.random()
		rounds[i] = pipelined(128, func(out []byte) []byte {
			return appendNumber(append(out, start...), random.IntN(spendingCities), 0)
		})
	}
	total, err := t.closedLoop(rounds)
	if err != nil {
		return nil, err
	}
	info, err := t.do("STAT.INFO", spendKey)
	if count := int(endpoint.Fields(info)["count"].Int); err == nil && count != total.operations {
		err = fmt.Errorf("wrong answer: the statistic counts %d of %d amounts", count, total.operations)
	}
	return total.figures(), err
}
