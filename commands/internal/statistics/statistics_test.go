package statistics_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

type rawEvent struct {
	at         int64
	amount     float64
	city, item string
}

// bucketName names the bucket of a time with the standard library's calendar alone.
func bucketName(period string, zone *time.Location, at int64) string {
	t := time.UnixMilli(at).In(zone)
	if period == "week" {
		year, week := t.ISOWeek()
		return fmt.Sprint(year, "W", week)
	}
	return t.Format(map[string]string{
		"minute": "2006-01-02T15:04Z07:00", "hour": "2006-01-02T15Z07:00", "day": "2006-01-02", "month": "2006-01",
	}[period])
}

// bucketStart walks back until the name changes. In these zones every change is on a whole minute.
func bucketStart(period string, zone *time.Location, at int64) int64 {
	name, start := bucketName(period, zone, at), at-at%60_000
	for _, step := range []int64{86_400_000, 3_600_000, 60_000} {
		for bucketName(period, zone, start-step) == name {
			start -= step
		}
	}
	return start
}

// recount answers a query, grouped by city, from the raw events with exact sums.
func recount(events []rawEvent, zone *time.Location, from, to int64, period, item string) (rows []string) {
	type key struct {
		start int64
		city  string
	}
	amounts, starts := map[key][]float64{}, map[string]int64{"": from}
	for _, e := range events {
		if from <= e.at && e.at < to && (item == "" || e.item == item) {
			name := bucketName(period, zone, e.at)
			if _, known := starts[name]; !known {
				starts[name] = bucketStart(period, zone, e.at)
			}
			k := key{starts[name], e.city}
			amounts[k] = append(amounts[k], e.amount)
		}
	}
	for _, k := range slices.SortedFunc(maps.Keys(amounts), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.city, b.city))
	}) {
		exact := new(big.Float).SetPrec(300)
		for _, amount := range amounts[k] {
			exact.Add(exact, big.NewFloat(amount))
		}
		sum, _ := exact.Float64()
		rows = append(rows,
			fmt.Sprint(k.start, " ", k.city, " ", len(amounts[k]), sum, slices.Min(amounts[k]), slices.Max(amounts[k])))
	}
	return rows
}

func statRows(c *commandtest.Client, query string) (rows []string, err error) {
	reply := c.Do(c.Words(query)...)
	for _, row := range reply.Elems {
		number := func(i int) float64 { f, _ := strconv.ParseFloat(row.Elems[i].Text, 64); return f }
		rows = append(rows, fmt.Sprint(row.Elems[0].Int, " ", row.Elems[1].Elems[0].Text, " ", row.Elems[2].Int,
			number(3), number(4), number(5)))
	}
	return rows, reply.Err()
}

func TestStatisticsEqualARecount(t *testing.T) {
	for seed, scene := range []struct{ zone, around string }{
		{"UTC", "2027-01-01T00:00:00Z"},                 // ISO week 53
		{"Australia/Adelaide", "2041-01-01T00:00:00Z"},  // beyond the zone's table, at the end of a leap year
		{"Europe/Paris", "2026-03-29T01:00:00Z"},        // a day of 23 hours
		{"America/New_York", "2026-11-01T06:00:00Z"},    // an hour twice, on a month's first day
		{"Australia/Lord_Howe", "2026-04-04T15:00:00Z"}, // half an hour back
		{"Australia/Lord_Howe", "2026-10-03T15:30:00Z"}, // and forward
		{"America/Santiago", "2026-09-06T04:00:00Z"},    // no midnight
		{"America/Santiago", "2026-04-05T03:00:00Z"},    // back from midnight
		{"America/Havana", "2026-11-01T05:00:00Z"},      // midnight twice
		{"Asia/Kathmandu", "2028-02-29T18:15:00Z"},      // 5:45 ahead, in a leap year
		{"Pacific/Apia", "2011-12-30T10:00:00Z"},        // a day left out
	} {
		for _, keep := range []string{
			"KEEP minute 999999 KEEP hour 99999", "KEEP minute 300 KEEP hour 100 KEEP day 20",
		} {
			t.Run(fmt.Sprint(scene.zone, "/", seed, "/", keep), func(t *testing.T) {
				zone, _ := time.LoadLocation(scene.zone)
				around, _ := time.Parse(time.RFC3339, scene.around)
				c := commandtest.NewClient(t)
				c.Run("STAT.CREATE k DIMS 2 city item ZONE " + scene.zone + " " + keep)
				random := rand.New(rand.NewPCG(uint64(seed), 1))
				compareWithRecount(c, random, zone, around, !strings.Contains(keep, "day"))
			})
		}
	}
}

func compareWithRecount(c *commandtest.Client, r *rand.Rand, zone *time.Location, around time.Time, keepsAll bool) {
	anyOf := func(words ...string) string { return words[r.IntN(len(words))] }
	anyTime := func() int64 {
		reach := []time.Duration{2 * time.Hour, 30 * time.Hour, 50 * 24 * time.Hour}[r.IntN(3)].Milliseconds()
		return around.UnixMilli() - reach + r.Int64N(2*reach)
	}
	anyBound := func() int64 { return bucketStart(anyOf("minute", "hour", "day", "week", "month"), zone, anyTime()) }
	var events []rawEvent
	c.Now.Store(around.Add(-100 * time.Hour).UnixMilli())
	for range 400 { // in no order, so most are late or early
		e := rawEvent{anyTime(), float64(r.IntN(20_000)-5000) / 100, anyOf("a", "bb", "c"), anyOf("tea", "rice")}
		if r.IntN(5) == 0 {
			e.at = anyBound() - r.Int64N(2)
		}
		events = append(events, e)
		c.Run(fmt.Sprintf("STAT.ADD k %v AT %d DIMS 2 item %s city %s", e.amount, e.at, e.item, e.city))
		c.Advance(16 * time.Minute)
	}
	answered := 0
	for range 120 {
		a, b := anyBound(), anyBound()
		period, item := anyOf("", "minute", "hour", "day", "week", "month"), anyOf("", "tea")
		from, to := min(a, b), max(a, b)
		if r.IntN(5) == 0 {
			from = 0
		}
		if r.IntN(5) == 0 {
			to = 1 << 62
		}
		query := fmt.Sprint("STAT.QUERY k ", from, " ", to, " GROUPBY 1 city")
		if period != "" {
			query += " BY " + period
		}
		if item != "" {
			query += " WHERE item = " + item
		}
		got, err := statRows(c, query)
		if err != nil && !keepsAll && strings.Contains(err.Error(), "cannot answer exactly") {
			continue
		}
		answered++
		if want := recount(events, zone, from, to, period, item); err != nil || !slices.Equal(got, want) {
			c.T.Fatalf("%s: %v\n got %q\nwant %q", query, err, got, want)
		}
	}
	if answered < 15 {
		c.T.Errorf("only %d queries were answered", answered)
	}
}

func TestOldBucketsGoAndLongerPeriodsStay(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("STAT.CREATE k KEEP minute 2 KEEP week 0", "STAT.ADD k 1", "STAT.ADD k 2 AT 1767225660000")
	const byMinute = `[[1767225600000 [] 1 "1" "1" "1"] [1767225660000 [] 1 "2" "2" "2"]]`
	c.Advance(2*time.Minute + 59*time.Second)
	c.Want("STAT.QUERY k - + BY minute", byMinute)
	before := c.Run("MEMORY USAGE k").Int
	c.Advance(time.Second)
	c.WantError("STAT.QUERY k - + BY minute", "cannot answer exactly from 2026-01-01T00:00:00Z to 2026-01-01T00:01:00Z")
	if after := c.Run("MEMORY USAGE k").Int; after >= before {
		t.Errorf("%d bytes before a minute went, and %d after", before, after)
	}
	c.Skip(-3 * time.Minute)
	c.WantError("STAT.QUERY k - + BY minute", "cannot answer exactly")
	c.WantError("STAT.QUERY k 1767225600001 +", "cannot answer exactly")
	c.Want("STAT.QUERY k 1767225660000 1767225660001", `[[1767225660000 [] 1 "2" "2" "2"]]`)
	c.Advance(1000 * 24 * time.Hour)
	c.Want("STAT.QUERY k - + BY week", `[[1766966400000 [] 2 "3" "1" "2"]]`)
	c.Want("STAT.QUERY k - +", `[[0 [] 2 "3" "1" "2"]]`)
}

func TestGroupsCountOnlyWhileTheyHaveABucket(t *testing.T) {
	c := commandtest.NewClient(t)
	const nothingLonger = " KEEP hour 0 KEEP day 0 KEEP week 0 KEEP month 0"
	c.Run("CONFIG SET stat-max-groups 2", "STAT.CREATE k DIMS 1 game KEEP minute 5"+nothingLonger,
		"STAT.CREATE totals DIMS 1 game KEEP minute 0"+nothingLonger,
		"STAT.ADD totals 1 DIMS 1 game a", "STAT.ADD totals 1 DIMS 1 game b", "STAT.ADD k 1 DIMS 1 game 0")
	for game := 1; game < 10; game++ {
		c.Advance(4 * time.Minute)
		c.Want(fmt.Sprint("STAT.ADD k 1 DIMS 1 game ", game), "OK")
		c.WantError("STAT.ADD k 1 DIMS 1 game third", "stat-max-groups")
	}
	c.WantError("STAT.ADD k 1 DIMS 1 game 0", "stat-max-groups")
	c.Want("STAT.QUERY k - + WHERE game = 0", `[[0 [] 1 "1" "1" "1"]]`)
	c.Run("COPY k copy")
	c.Want("STAT.ADD copy 1 DIMS 1 game 8", "OK")
	c.WantError("STAT.ADD copy 1 DIMS 1 game third", "stat-max-groups")
	c.Want("STAT.ADD totals 1 DIMS 1 game a", "OK")
	c.WantError("STAT.ADD totals 1 DIMS 1 game c", "stat-max-groups")
}

func TestStatisticArguments(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Want("STAT.QUERY k - +", "[]")
	c.Want("STAT.INFO k", "nil")
	c.Run("STAT.CREATE k DIMS 1 city", "STAT.CREATE k zone UTC dims 1 city", "CONFIG SET stat-max-groups 2",
		"STAT.ADD k 1", "STAT.ADD k 1 DIMS 1 city a", "SET text 1")
	for line, reason := range map[string]string{
		"STAT.CREATE k": "other settings", "STAT.CREATE n ZONE Mars/Base": "unknown",
		"STAT.CREATE n ZONE Local": "unknown",
		"STAT.CREATE n DIMS 2 a a": "twice", "STAT.CREATE n DIMS 9 a b c d e f g h i": "at most 8",
		"STAT.CREATE n KEEP year 1": "period 'year'", "STAT.CREATE n KEEP day -1": "KEEP",
		"STAT.CREATE text": "WRONGTYPE",
		"STAT.ADD n 1":     "STAT.CREATE", "STAT.ADD k inf": "outside", "STAT.ADD k x": "not a number",
		"STAT.ADD k 1 AT -1": "AT", "STAT.ADD k 1 DIMS 1 town a": "no dimension 'town'",
		"STAT.ADD k 1 DIMS 2 city a city a": "twice", "STAT.ADD k 1 DIMS 1 city b": "stat-max-groups",
		"STAT.ADD k 1 DIMS 1 city " + strings.Repeat("x", 256): "longer than 255",
		"STAT.QUERY k x +": "from", "STAT.QUERY k - + WHERE city > a": "WHERE", "STAT.QUERY text - +": "WRONGTYPE",
		"STAT.QUERY k - + GROUPBY 1 town": "no dimension", "STAT.QUERY k - + GROUPBY 2 city city": "twice",
	} {
		c.WantError(line, reason)
	}
	c.Want("STAT.INFO k", `["dims" ["city"] "zone" "UTC" `+
		`"keep" ["minute" 1440 "hour" 2160 "day" nil "week" nil "month" nil] "groups" 2 "count" 2]`)
	c.Want("EXISTS n", "0")
}

// A connection keeps the locks of a command until its batch ends, so the writer gets in only if the query let go.
func TestALargeQueryLetsGoOfItsKey(t *testing.T) {
	const groups = 3000
	c := commandtest.NewClient(t)
	c.Run("STAT.CREATE k DIMS 1 user")
	for id := range groups {
		c.Run(fmt.Sprint("STAT.ADD k 1 DIMS 1 user ", id))
	}
	writer, wrote := c.Connect(), make(chan struct{})
	c.Session.Execute(c.Arguments("STAT.QUERY k - + GROUPBY 1 user"))
	go func() {
		defer close(wrote)
		writer.Run("STAT.ADD k 1 DIMS 1 user late")
	}()
	select {
	case <-wrote:
	case <-time.After(time.Minute):
		t.Error("the key is still held")
	}
	c.Session.EndBatch()
	<-wrote
	if rows := len(c.Receive().Elems); rows != groups {
		t.Errorf("%d rows, want %d", rows, groups)
	}
}
