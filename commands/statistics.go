package commands

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/rollup"
)

func statisticFamily() family {
	const periods = "(MINUTE|HOUR|DAY|WEEK|MONTH)"
	return family{group: "stat", types: []*engine.Type{rollup.Type}, specs: []spec{
		{name: "stat.create", arity: -2, flags: flagWrite | flagDenyOOM, keys: firstKey(writes), run: runStatCreate,
			syntax:  "key [DIMS count name [name ...]] [ZONE zone] [KEEP " + periods + " count ...]",
			summary: "Creates a statistic, which totals amounts by period and by dimension."},
		{name: "stat.add", arity: -3, flags: flagWrite | flagDenyOOM | flagFast, keys: firstKey(writes),
			run: runStatAdd, syntax: "key amount [AT time] [DIMS count name value [name value ...]]",
			summary: "Adds an amount to the totals of every period."},
		{name: "stat.query", arity: -4, flags: flagReadOnly, keys: firstKey(reads), run: runStatQuery,
			syntax:  "key from to [BY " + periods + "] [WHERE name = value ...] [GROUPBY count name [name ...]]",
			summary: "Returns the count, sum, minimum and maximum of the amounts in a range of time."},
		{name: "stat.info", arity: 2, flags: flagReadOnly | flagFast, keys: firstKey(reads), run: runStatInfo,
			syntax: "key", summary: "Describes a statistic."},
	}}
}

func (c *call) period() rollup.Period {
	word := c.operand("the period")
	for p := range rollup.AllTime {
		if isWord(word, p.String()) {
			return p
		}
	}
	c.fail(errorf("period '%s' is not minute, hour, day, week or month", excerpt(word)))
	return 0
}

func stringsOf(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}

func runStatCreate(c *call) error {
	key, settings := c.bytes(), rollup.DefaultSettings()
	var zoneGiven bool
	var keepGiven [rollup.AllTime]bool
	for c.more() {
		switch c.keyword() {
		case "DIMS":
			c.once(settings.Dims != nil, "DIMS")
			settings.Dims = stringsOf(c.counted("DIMS", 1))
		case "ZONE":
			c.once(zoneGiven, "ZONE")
			zoneGiven, settings.Zone = true, string(c.operand("the zone"))
		case "KEEP":
			p := c.period()
			c.once(keepGiven[p], "KEEP "+p.String())
			keepGiven[p], settings.Keep[p] = true, c.whole("KEEP", 0, rollup.MaxKeep)
		default:
			c.failUnknown()
		}
	}
	schema, err := rollup.NewSchema(settings)
	if err := cmp.Or(c.done(), err); err != nil {
		return err
	}
	s, fx, err := engine.Create[*rollup.Stat](c.tx, key, rollup.Type)
	switch {
	case err != nil:
		return err
	case s.Empty():
		s.Create(fx, schema)
	case !s.Settings().Equal(settings):
		return errorf("the statistic exists with other settings")
	}
	c.out.OK()
	return nil
}

func runStatAdd(c *call) error {
	key, amount, at := c.bytes(), c.number("amount"), int64(-1)
	if math.Abs(amount) > rollup.MaxAmount {
		c.fail(errorf("amount %s is outside -1e100..1e100", c.previous()))
	}
	var pairs [][]byte
	for c.more() {
		switch c.keyword() {
		case "AT":
			c.once(at >= 0, "AT")
			at = c.whole("AT", 0, rollup.MaxTime)
		case "DIMS":
			c.once(pairs != nil, "DIMS")
			pairs = c.counted("DIMS", 2)
		default:
			c.failUnknown()
		}
	}
	if err := c.done(); err != nil {
		return err
	}
	s, fx, err := engine.Write[*rollup.Stat](c.tx, key)
	if s == nil {
		return cmp.Or(err, errorf("no such statistic; create it with STAT.CREATE"))
	}
	var values [rollup.MaxDims][]byte
	if err := placeDimensions(s, pairs, &values); err != nil {
		return err
	}
	if at < 0 {
		at = c.tx.Now()
	}
	limit := c.inst.Settings().StatMaxGroups
	err = s.Add(fx, c.tx.Now(), at, amount, values[:len(s.Settings().Dims)], limit)
	if errors.Is(err, rollup.ErrTooManyGroups) {
		return errorf("a new combination of dimension values would pass stat-max-groups (%d)", limit)
	}
	c.out.OK()
	return err
}

// placeDimensions puts the value of each pair at its dimension's position.
func placeDimensions(s *rollup.Stat, pairs [][]byte, values *[rollup.MaxDims][]byte) error {
	var given [rollup.MaxDims]bool
	for ; len(pairs) > 0; pairs = pairs[2:] {
		switch dim, err := s.Dim(pairs[0]); {
		case err != nil:
			return err
		case given[dim]:
			return errorf("dimension '%s' is named twice", pairs[0])
		case len(pairs[1]) > rollup.MaxText:
			return errorf("the value of dimension '%s' is longer than %d bytes", pairs[0], rollup.MaxText)
		default:
			given[dim], values[dim] = true, pairs[1]
		}
	}
	return nil
}

// timeBound reads a time, or - or +.
func (c *call) timeBound(name string) int64 {
	switch {
	case c.accept("-"):
		return 0
	case c.accept("+"):
		return rollup.MaxTime + 1
	}
	return c.whole(name, 0, math.MaxInt64)
}

func runStatQuery(c *call) error {
	key, q := c.bytes(), rollup.Query{From: c.timeBound("from"), To: c.timeBound("to"), By: rollup.AllTime}
	var filtered, grouped [][]byte
	for c.more() {
		switch c.keyword() {
		case "BY":
			c.once(q.By != rollup.AllTime, "BY")
			q.By = c.period()
		case "WHERE":
			if c.remaining() < 3 || !isWord(c.args[c.next+1], "=") && !isWord(c.args[c.next+1], "EQ") {
				return errorf("syntax error: WHERE takes a name, = and a value")
			} else if len(filtered) == rollup.MaxDims {
				return errorf("a query has at most %d WHERE clauses", rollup.MaxDims)
			}
			clause := c.take(3)
			filtered, q.Where = append(filtered, clause[0]), append(q.Where, rollup.Match{Value: string(clause[2])})
		case "GROUPBY":
			c.once(grouped != nil, "GROUPBY")
			grouped = c.counted("GROUPBY", 1)
		default:
			c.failUnknown()
		}
	}
	if err := c.done(); err != nil {
		return err
	}
	s, err := engine.Read[*rollup.Stat](c.tx, key)
	if s == nil {
		c.out.Array(0)
		return err
	}
	if err := resolveDimensions(s, &q, filtered, grouped); err != nil {
		return err
	}
	rows, err := s.Query(c.tx.Now(), q)
	c.out.Array(len(rows))
	for _, row := range rows {
		c.out.Array(6)
		c.out.Int(row.Start)
		c.replyTexts(row.Values)
		c.out.Int(row.Count)
		c.out.PlainDouble(row.Sum())
		c.out.PlainDouble(row.Min)
		c.out.PlainDouble(row.Max)
	}
	return err
}

func resolveDimensions(s *rollup.Stat, q *rollup.Query, filtered, grouped [][]byte) (err error) {
	for i, name := range filtered {
		q.Where[i].Dim, err = s.Dim(name)
		if err != nil {
			return err
		}
	}
	for _, name := range grouped {
		dim, err := s.Dim(name)
		if err != nil {
			return err
		} else if slices.Contains(q.GroupBy, dim) {
			return errorf("dimension '%s' is named twice", name)
		}
		q.GroupBy = append(q.GroupBy, dim)
	}
	return nil
}

func (c *call) replyTexts(texts []string) {
	c.out.Array(len(texts))
	for _, text := range texts {
		c.out.BulkString(text)
	}
}

func runStatInfo(c *call) error {
	s, err := engine.Read[*rollup.Stat](c.tx, c.bytes())
	if s == nil {
		c.out.Null()
		return err
	}
	settings := s.Settings()
	c.out.Map(5)
	c.out.BulkString("dims")
	c.replyTexts(settings.Dims)
	c.out.BulkString("zone")
	c.out.BulkString(settings.Zone)
	c.out.BulkString("keep")
	c.out.Map(len(settings.Keep))
	for p := range rollup.AllTime {
		c.out.BulkString(p.String())
		if settings.Keep[p] == rollup.KeepAll {
			c.out.Null()
		} else {
			c.out.Int(settings.Keep[p])
		}
	}
	c.out.BulkString("groups")
	c.out.Int(int64(s.Groups()))
	c.out.BulkString("count")
	c.out.Int(s.Count())
	return nil
}
