package events

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/endpoint"
)

const (
	purchasesKey = harness.KeyPrefix + "events"
	countsKey    = harness.KeyPrefix + "counts"
	buyers       = 100_000
	spendKey     = harness.KeyPrefix + "spend"
)

// purchases is a stream that every measurement starts afresh.
type purchases struct{}

func rulesSuite() harness.Suite {
	return harness.Dataset[purchases]{
		Name: "rules", Load: func(*harness.Trial) (purchases, error) { return purchases{}, nil },
		Workloads: []harness.Workload[purchases]{
			{Name: "xadd", About: "purchases added to a stream; 8 x 128", Run: purchases.plain},
			{Name: "rule", About: "the same, until a rule has run HINCRBY for every one", Run: purchases.counted,
				NinegridOnly: true},
			{Name: "stalled-webhook", About: "the same, with a rule whose receiver never answers",
				Run: purchases.stalled, NinegridOnly: true, NeedsProcess: true},
		},
	}
}

// add empties the stream, runs a command that prepares it, and then adds to it for the run's duration.
func (purchases) add(t *harness.Trial, prepare ...string) (*harness.Tally, error) {
	if _, err := t.Do("DEL", purchasesKey, countsKey); err != nil {
		return nil, err
	}
	if _, err := t.Do(prepare...); err != nil {
		return nil, err
	}
	rounds, start := make([]harness.Round, 8), harness.CommandPrefix(1, "XADD", purchasesKey, "*", "item", "tea",
		"amount", "12", "user")
	for i := range rounds {
		random := t.Random()
		rounds[i] = harness.Pipelined(128, func(out []byte) []byte {
			return harness.AppendNumber(append(out, start...), random.IntN(t.Scaled(buyers)), 0)
		})
	}
	total, err := t.ClosedLoop(rounds)
	if err != nil {
		return nil, err
	}
	return total, t.Expect(total.Operations, "XLEN", purchasesKey)
}

func (p purchases) plain(t *harness.Trial) (report.Figures, error) {
	total, err := p.add(t, "PING")
	if err != nil {
		return nil, err
	}
	return total.Figures(), nil
}

func ruleLag(t *harness.Trial) (int, error) {
	reply, err := t.Do("RULE.GET", purchasesKey, "bench")
	return int(endpoint.Fields(reply)["lag"].Int), err
}

// counted takes the rate over the time until the rule has caught up, so a server cannot look fast by leaving events
// unhandled.
func (p purchases) counted(t *harness.Trial) (report.Figures, error) {
	before, err := t.CPU()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	total, err := p.add(t, "RULE.SET", purchasesKey, "bench", "DO", "4", "HINCRBY", countsKey, "${event.user}", "1")
	for lag := 1; lag > 0 && err == nil; time.Sleep(time.Millisecond) {
		lag, err = ruleLag(t)
		if time.Since(began) > t.Duration+harness.Timeout {
			err = errors.New("the rule did not catch up")
		}
	}
	if err != nil {
		return nil, err
	}
	rate := float64(total.Operations) / time.Since(began).Seconds()
	after, cpuErr := t.CPU()
	counts, err := t.Do("HVALS", countsKey)
	sum := 0
	for _, count := range counts.Elems {
		n, _ := strconv.Atoi(count.Text)
		sum += n
	}
	if err == nil && sum != total.Operations {
		err = fmt.Errorf("wrong answer: the rule counted %d of %d events", sum, total.Operations)
	}
	if err = cmp.Or(cpuErr, err); err != nil {
		return nil, err
	}
	plain, err := p.add(t, "PING")
	if err != nil {
		return nil, err
	}
	return report.Figures{
		{Unit: report.PerSecond, Value: rate},
		{Name: report.CPUEach, Unit: report.Seconds, Value: (after - before) / float64(total.Operations)},
		{Name: "÷ XADD alone", Unit: report.Multiple, Value: rate / plain.Rate()},
	}, nil
}

// stalled starts a second server, since the receiver has to be allowed at start-up.
func (p purchases) stalled(first *harness.Trial) (_ report.Figures, err error) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer silent.Close()
	url, who := "http://"+silent.Addr().String(), first.Target
	who.Flags = slices.Concat(who.Flags, []string{"--webhook-allow", url})
	t, err := who.Begin(first.Ctx, first.Options)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, t.End()) }()
	plain, err := p.add(t, "PING")
	if err != nil {
		return nil, err
	}
	total, err := p.add(t, "RULE.SET", purchasesKey, "bench", "POST", url)
	if err != nil {
		return nil, err
	}
	lag, err := ruleLag(t)
	if err == nil && lag != total.Operations {
		err = fmt.Errorf("wrong answer: %d of %d events wait for the receiver", lag, total.Operations)
	}
	return append(total.Figures(), report.Figure{Name: "÷ XADD alone", Unit: report.Multiple,
		Value: total.Rate() / plain.Rate()}), err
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

func statisticsSuite() harness.Suite {
	return harness.Dataset[spending]{Name: "statistics", Load: loadSpending, Workloads: []harness.Workload[spending]{
		{Name: "stat-query", About: "a month by day, after 1,000,000 events and after a tenth of them",
			Run: spending.query, NinegridOnly: true},
		{Name: "stat-add", About: "an amount in one of 20 cities; 8 x 128", Run: spending.add, NinegridOnly: true},
	}}
}

func loadSpending(t *harness.Trial) (spending, error) {
	today := int(time.Now().UnixMilli()) / dayMillis
	s := spending{(today - spendingDays) * dayMillis, max(t.Scaled(100_000), spendingDays)}
	for _, times := range []int{1, 10} {
		key, events := fmt.Sprint(spendKey, times), times*s.events
		if _, err := t.Do("STAT.CREATE", key, "DIMS", "1", "city"); err != nil {
			return s, err
		}
		start, dims := harness.CommandPrefix(5, "STAT.ADD", key, "2.5", "AT"), harness.AppendStrings(nil, "DIMS", "1", "city")
		if err := t.Fill(events, func(out []byte, from, to int) ([]byte, int) {
			for i := from; i < to; i++ {
				out = harness.AppendNumber(append(out, start...), s.from+i*(spendingDays*dayMillis/events), 0)
				out = harness.AppendNumber(append(out, dims...), i%spendingCities, 0)
			}
			return out, to - from
		}); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s spending) query(t *harness.Trial) (report.Figures, error) {
	few, err := s.queryAfter(t, 1)
	if err != nil {
		return nil, err
	}
	many, err := s.queryAfter(t, 10)
	if err != nil {
		return nil, err
	}
	return append(many.Figures(), report.Figure{Name: "÷ a tenth of the events", Unit: report.Multiple,
		Value: many.Rate() / few.Rate()}), nil
}

func (s spending) queryAfter(t *harness.Trial, times int) (*harness.Tally, error) {
	request := harness.CommandPrefix(0, "STAT.QUERY", fmt.Sprint(spendKey, times), strconv.Itoa(s.from),
		strconv.Itoa(s.from+spendingDays*dayMillis), "BY", "day")
	rows, err := t.Ask(request)
	count := 0
	for _, row := range rows.Elems {
		count += int(row.Elems[2].Int)
	}
	if err != nil || len(rows.Elems) != spendingDays || count != times*s.events {
		return nil, cmp.Or(err, fmt.Errorf("wrong answer: %d rows count %d events", len(rows.Elems), count))
	}
	ask := harness.Pipelined(16, func(out []byte) []byte { return append(out, request...) })
	return t.ClosedLoop(slices.Repeat([]harness.Round{ask}, 8))
}

func (spending) add(t *harness.Trial) (report.Figures, error) {
	_, delErr := t.Do("DEL", spendKey)
	if _, err := t.Do("STAT.CREATE", spendKey, "DIMS", "1", "city"); cmp.Or(delErr, err) != nil {
		return nil, cmp.Or(delErr, err)
	}
	rounds, start := make([]harness.Round, 8), harness.CommandPrefix(1, "STAT.ADD", spendKey, "2.5", "DIMS", "1", "city")
	for i := range rounds {
		random := t.Random()
		rounds[i] = harness.Pipelined(128, func(out []byte) []byte {
			return harness.AppendNumber(append(out, start...), random.IntN(spendingCities), 0)
		})
	}
	total, err := t.ClosedLoop(rounds)
	if err != nil {
		return nil, err
	}
	info, err := t.Do("STAT.INFO", spendKey)
	if count := int(endpoint.Fields(info)["count"].Int); err == nil && count != total.Operations {
		err = fmt.Errorf("wrong answer: the statistic counts %d of %d amounts", count, total.Operations)
	}
	return total.Figures(), err
}
