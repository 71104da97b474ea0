// Package statistics has the STAT commands, which roll events up by time and dimension.
package statistics

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/rollup"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const periods = "(MINUTE|HOUR|DAY|WEEK|MONTH)"
	return call.Family{Group: "stat", Types: []*engine.Type{rollup.Type}, Specs: []call.Spec{
		{Name: "stat.create", Arity: -2, Flags: call.FlagWrite | call.FlagDenyOOM, Keys: call.FirstKey(call.Writes),
			Run: runStatCreate, Syntax: "key [DIMS count name [name ...]] [ZONE zone] [KEEP " + periods + " count ...]",
			Summary: "Creates a statistic, which totals amounts by period and by dimension."},
		{Name: "stat.add", Arity: -3, Flags: call.FlagWrite | call.FlagDenyOOM | call.FlagFast,
			Keys: call.FirstKey(call.Writes), Run: runStatAdd,
			Syntax:  "key amount [AT time] [DIMS count name value [name value ...]]",
			Summary: "Adds an amount to the totals of every period."},
		{Name: "stat.query", Arity: -4, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), Run: runStatQuery,
			Syntax:  "key from to [BY " + periods + "] [WHERE name = value ...] [GROUPBY count name [name ...]]",
			Summary: "Returns the count, sum, minimum and maximum of the amounts in a range of time."},
		{Name: "stat.info", Arity: 2, Flags: call.FlagReadOnly | call.FlagFast, Keys: call.FirstKey(call.Reads),
			Run: runStatInfo, Syntax: "key", Summary: "Describes a statistic."},
	}}
}

func parsePeriod(c *call.Call) rollup.Period {
	word := c.Operand("the period")
	for p := range rollup.AllTime {
		if call.IsWord(word, p.String()) {
			return p
		}
	}
	c.Fail(call.Errorf("period '%s' is not minute, hour, day, week or month", call.Excerpt(word)))
	return 0
}

func runStatCreate(c *call.Call) error {
	key, settings := c.Bytes(), rollup.DefaultSettings()
	var zoneGiven bool
	var keepGiven [rollup.AllTime]bool
	for c.More() {
		switch c.Keyword() {
		case "DIMS":
			c.Once(settings.Dims != nil, "DIMS")
			settings.Dims = call.StringsOf(c.Counted("DIMS", 1))
		case "ZONE":
			c.Once(zoneGiven, "ZONE")
			zoneGiven, settings.Zone = true, string(c.Operand("the zone"))
		case "KEEP":
			p := parsePeriod(c)
			c.Once(keepGiven[p], "KEEP "+p.String())
			keepGiven[p], settings.Keep[p] = true, c.Whole("KEEP", 0, rollup.MaxKeep)
		default:
			c.FailUnknown()
		}
	}
	schema, err := rollup.NewSchema(settings)
	if err := cmp.Or(c.Done(), err); err != nil {
		return err
	}
	s, fx, err := engine.Create[*rollup.Stat](c.Tx, key, rollup.Type)
	switch {
	case err != nil:
		return err
	case s.Empty():
		s.Create(fx, schema)
	case !s.Settings().Equal(settings):
		return call.Errorf("the statistic exists with other settings")
	}
	c.Out.OK()
	return nil
}

func runStatAdd(c *call.Call) error {
	key, amount, at := c.Bytes(), c.Number("amount"), int64(-1)
	if math.Abs(amount) > rollup.MaxAmount {
		c.Fail(call.Errorf("amount %s is outside -1e100..1e100", c.Previous()))
	}
	var pairs [][]byte
	for c.More() {
		switch c.Keyword() {
		case "AT":
			c.Once(at >= 0, "AT")
			at = c.Whole("AT", 0, rollup.MaxTime)
		case "DIMS":
			c.Once(pairs != nil, "DIMS")
			pairs = c.Counted("DIMS", 2)
		default:
			c.FailUnknown()
		}
	}
	if err := c.Done(); err != nil {
		return err
	}
	s, fx, err := engine.Write[*rollup.Stat](c.Tx, key)
	if s == nil {
		return cmp.Or(err, call.Errorf("no such statistic; create it with STAT.CREATE"))
	}
	var values [rollup.MaxDims][]byte
	if err := placeDimensions(s, pairs, &values); err != nil {
		return err
	}
	if at < 0 {
		at = c.Tx.Now()
	}
	limit := c.Server.Settings().StatMaxGroups
	err = s.Add(fx, c.Tx.Now(), at, amount, values[:len(s.Settings().Dims)], limit)
	if errors.Is(err, rollup.ErrTooManyGroups) {
		return call.Errorf("a new combination of dimension values would pass stat-max-groups (%d)", limit)
	}
	c.Out.OK()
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
			return call.Errorf("dimension '%s' is named twice", pairs[0])
		case len(pairs[1]) > rollup.MaxText:
			return call.Errorf("the value of dimension '%s' is longer than %d bytes", pairs[0], rollup.MaxText)
		default:
			given[dim], values[dim] = true, pairs[1]
		}
	}
	return nil
}

// parseTimeBound reads a time, or - or +.
func parseTimeBound(c *call.Call, name string) int64 {
	switch {
	case c.Accept("-"):
		return 0
	case c.Accept("+"):
		return rollup.MaxTime + 1
	}
	return c.Whole(name, 0, math.MaxInt64)
}

// maxLockedCells is the most cells that a query reads with its key held. A larger one reads a frozen copy.
const maxLockedCells = 2048

func runStatQuery(c *call.Call) error {
	key, q := c.Bytes(), rollup.Query{From: parseTimeBound(c, "from"), To: parseTimeBound(c, "to"), By: rollup.AllTime}
	var filtered, grouped [][]byte
	for c.More() {
		switch c.Keyword() {
		case "BY":
			c.Once(q.By != rollup.AllTime, "BY")
			q.By = parsePeriod(c)
		case "WHERE":
			if c.Remaining() < 3 || !call.IsWord(c.Args[c.Next+1], "=") && !call.IsWord(c.Args[c.Next+1], "EQ") {
				return call.Errorf("syntax error: WHERE takes a name, = and a value")
			} else if len(filtered) == rollup.MaxDims {
				return call.Errorf("a query has at most %d WHERE clauses", rollup.MaxDims)
			}
			clause := c.Take(3)
			filtered, q.Where = append(filtered, clause[0]), append(q.Where, rollup.Match{Value: string(clause[2])})
		case "GROUPBY":
			c.Once(grouped != nil, "GROUPBY")
			grouped = c.Counted("GROUPBY", 1)
		default:
			c.FailUnknown()
		}
	}
	if err := c.Done(); err != nil {
		return err
	}
	s, err := engine.Read[*rollup.Stat](c.Tx, key)
	if s == nil {
		c.Out.Array(0)
		return err
	}
	if err := resolveDimensions(s, &q, filtered, grouped); err != nil {
		return err
	}
	plan, err := s.Plan(c.Tx.Now(), q)
	if err != nil {
		return err
	}
	if plan.Cells() > maxLockedCells && c.MayDetach() {
		if err := c.Tx.Need(key, engine.Exclusive); err != nil {
			c.Tx.Counts.Hits-- // the command will run again
			return err
		}
		plan.Freeze()
		c.Detach(key)
	}
	rows := plan.Rows()
	c.Out.Array(len(rows))
	for _, row := range rows {
		c.Out.Array(6)
		c.Out.Int(row.Start)
		call.WriteStringArray(c.Out, row.Values)
		c.Out.Int(row.Count)
		c.Out.PlainDouble(row.Sum())
		c.Out.PlainDouble(row.Min)
		c.Out.PlainDouble(row.Max)
	}
	return nil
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
			return call.Errorf("dimension '%s' is named twice", name)
		}
		q.GroupBy = append(q.GroupBy, dim)
	}
	return nil
}

func runStatInfo(c *call.Call) error {
	s, err := engine.Read[*rollup.Stat](c.Tx, c.Bytes())
	if s == nil {
		c.Out.Null()
		return err
	}
	settings := s.Settings()
	c.Out.Map(5)
	c.Out.BulkString("dims")
	call.WriteStringArray(c.Out, settings.Dims)
	c.Out.BulkString("zone")
	c.Out.BulkString(settings.Zone)
	c.Out.BulkString("keep")
	c.Out.Map(len(settings.Keep))
	for p := range rollup.AllTime {
		c.Out.BulkString(p.String())
		if settings.Keep[p] == rollup.KeepAll {
			c.Out.Null()
		} else {
			c.Out.Int(settings.Keep[p])
		}
	}
	c.Out.BulkString("groups")
	c.Out.Int(int64(s.Groups()))
	c.Out.BulkString("count")
	c.Out.Int(s.Count())
	return nil
}
