package zsets

import (
	"bytes"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

func zsetRangeSpecs() []call.Spec {
	const limit, count = " [LIMIT offset count]", call.FlagReadOnly | call.FlagFast
	read, change := call.FirstKey(call.Reads), call.FirstKey(call.Writes)
	return []call.Spec{
		{Name: "zrange", Arity: -4, Flags: call.FlagReadOnly, Keys: read, Run: zrangeWith(zrangeQuery{open: true}),
			Syntax:  "key start stop [BYSCORE|BYLEX] [REV]" + limit + " [WITHSCORES]",
			Summary: "Lists the members between two ranks, scores or names."},
		{Name: "zrevrange", Arity: -4, Flags: call.FlagReadOnly, Keys: read, Run: zrangeWith(zrangeQuery{reverse: true}),
			Syntax: "key start stop [WITHSCORES]", Summary: "Lists the members between two ranks, from the top."},
		{Name: "zrangebyscore", Arity: -4, Flags: call.FlagReadOnly, Keys: read, Run: zrangeWith(zrangeQuery{by: byScore}),
			Syntax: "key min max [WITHSCORES]" + limit, Summary: "Lists the members between two scores."},
		{Name: "zrevrangebyscore", Arity: -4, Flags: call.FlagReadOnly, Keys: read,
			Run: zrangeWith(zrangeQuery{by: byScore, reverse: true}), Syntax: "key max min [WITHSCORES]" + limit,
			Summary: "Lists the members between two scores, from the top."},
		{Name: "zrangebylex", Arity: -4, Flags: call.FlagReadOnly, Keys: read, Run: zrangeWith(zrangeQuery{by: byName}),
			Syntax: "key min max" + limit, Summary: "Lists equally scored members between two names."},
		{Name: "zrevrangebylex", Arity: -4, Flags: call.FlagReadOnly, Keys: read,
			Run: zrangeWith(zrangeQuery{by: byName, reverse: true}), Syntax: "key max min" + limit,
			Summary: "Lists equally scored members between two names, last first."},
		{Name: "zrangestore", Arity: -5, Flags: call.FlagWrite | call.FlagDenyOOM,
			Keys: call.Keyed(call.KeyAt(1, call.Writes), call.KeyAt(2, call.Reads)), Run: runZRangeStore,
			Syntax:  "destination source start stop [BYSCORE|BYLEX] [REV]" + limit,
			Summary: "Replaces a key with what ZRANGE finds in another."},
		{Name: "zcount", Arity: 4, Flags: count, Keys: read, Run: zcountBy(byScore), Syntax: "key min max",
			Summary: "Counts the members between two scores."},
		{Name: "zlexcount", Arity: 4, Flags: count, Keys: read, Run: zcountBy(byName), Syntax: "key min max",
			Summary: "Counts equally scored members between two names."},
		{Name: "zremrangebyrank", Arity: 4, Flags: call.FlagWrite, Keys: change, Run: zremRangeBy(byRank),
			Syntax: "key start stop", Summary: "Takes out the members between two ranks."},
		{Name: "zremrangebyscore", Arity: 4, Flags: call.FlagWrite, Keys: change, Run: zremRangeBy(byScore),
			Syntax: "key min max", Summary: "Takes out the members between two scores."},
		{Name: "zremrangebylex", Arity: 4, Flags: call.FlagWrite, Keys: change, Run: zremRangeBy(byName),
			Syntax: "key min max", Summary: "Takes out equally scored members between two names."},
	}
}

// A rangeKind says what the two ends of a range are.
type rangeKind uint8

const (
	byRank rangeKind = iota
	byScore
	byName
)

// A rangeEnd is one end of a range, in the field that its kind names.
type rangeEnd struct {
	rank      int64
	score     float64
	name      []byte
	infinite  int // -1 for the name "-", 1 for "+"
	exclusive bool
}

func parseRangeEnd(by rangeKind, arg []byte) (end rangeEnd, err error) {
	if by == byRank {
		var ok bool
		end.rank, ok = decimal.ParseInt(arg)
		if !ok {
			return end, call.ErrNotInteger
		}
		return end, nil
	}
	arg, end.exclusive = bytes.CutPrefix(arg, []byte("("))
	switch {
	case by == byScore:
		var ok bool
		end.score, _, ok = decimal.ParseLenientDouble(arg)
		if !ok {
			return end, call.Error("ERR min or max is not a float")
		}
	case end.exclusive:
		end.name = arg
	case len(arg) > 0 && arg[0] == '[':
		end.name = arg[1:]
	case string(arg) == "-":
		end.infinite = -1
	case string(arg) == "+":
		end.infinite = 1
	default:
		return end, call.Error("ERR min or max not valid string range item")
	}
	return end, nil
}

// search returns the rank of the first entry beyond a score or name, or at it if orAt.
func (end rangeEnd) search(order zset.Order, by rangeKind, orAt bool) int {
	switch {
	case by == byScore:
		return order.Search(func(e zset.Entry) bool { return e.Score > end.score || orAt && e.Score == end.score })
	case end.infinite < 0:
		return 0
	case end.infinite > 0:
		return order.Len()
	}
	return order.Search(func(e zset.Entry) bool {
		sign := bytes.Compare(e.Member, end.name)
		return sign > 0 || orAt && sign == 0
	})
}

type zsetRange struct {
	by        rangeKind
	low, high rangeEnd
}

func parseZSetRange(by rangeKind, low, high []byte) (r zsetRange, err error) {
	r.by = by
	r.low, err = parseRangeEnd(by, low)
	if err == nil {
		r.high, err = parseRangeEnd(by, high)
	}
	return r, err
}

func (r *zsetRange) span(order zset.Order) zset.Span {
	if r.by != byRank {
		from := r.low.search(order, r.by, !r.low.exclusive)
		return zset.Span{From: from, To: max(from, r.high.search(order, r.by, r.high.exclusive))}
	}
	size, first, last := int64(order.Len()), r.low.rank, r.high.rank
	if first < 0 {
		first = max(first+size, 0)
	}
	if last < 0 {
		last += size
	}
	last = min(last, size-1)
	if first > last {
		return zset.Span{}
	}
	return zset.Span{From: int(first), To: int(last) + 1}
}

// PageOf returns count ranks of a span, or the rest if count is negative, after offset ranks from one of its ends.
func PageOf(span zset.Span, offset, count int64, reverse bool) zset.Span {
	left := int64(span.Len()) - offset
	if offset < 0 || left <= 0 {
		return zset.Span{}
	}
	if count < 0 || count > left {
		count = left
	}
	if reverse {
		return zset.Span{From: span.To - int(offset+count), To: span.To - int(offset)}
	}
	return zset.Span{From: span.From + int(offset), To: span.From + int(offset+count)}
}

// A zrangeQuery is the arguments of ZRANGE or one of its older forms.
type zrangeQuery struct {
	// open says that options choose the kind and the direction, which the older forms have in their names.
	open          bool
	stores        bool
	by            rangeKind
	reverse       bool
	withScores    bool
	offset, count int64
}

func (q *zrangeQuery) parseOptions(c *call.Call) error {
	for q.count = -1; c.More(); {
		switch word := c.Keyword(); {
		case word == "WITHSCORES" && !q.stores:
			q.withScores = true
		case word == "LIMIT" && c.Remaining() >= 2:
			q.offset, q.count = c.Integer(), c.Integer()
		case word == "REV" && q.open && !q.reverse:
			q.reverse = true
		case word == "BYSCORE" && q.open && q.by == byRank:
			q.by = byScore
		case word == "BYLEX" && q.open && q.by == byRank:
			q.by = byName
		default:
			c.Fail(call.ErrSyntax)
		}
	}
	if q.by == byRank && q.count != -1 {
		c.Fail(call.Error("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX"))
	} else if q.by == byName && q.withScores {
		c.Fail(call.Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX"))
	}
	return c.Done()
}

// find reads the key, the range and the options, and returns what they select.
func (q *zrangeQuery) find(c *call.Call) (order zset.Order, span zset.Span, err error) {
	key, low, high := c.Bytes(), c.Bytes(), c.Bytes()
	if err := q.parseOptions(c); err != nil {
		return nil, span, err
	}
	if q.reverse && q.by != byRank {
		low, high = high, low
	}
	r, err := parseZSetRange(q.by, low, high)
	if err != nil {
		return nil, span, err
	}
	set, err := ReadSortedSet(c, key)
	if err != nil {
		return nil, span, err
	}
	order = OrderToRead(c, key, set)
	span = r.span(order)
	if q.by == byRank {
		span = PageOf(WholeOf(order), int64(span.From), int64(span.Len()), q.reverse)
	} else {
		span = PageOf(span, q.offset, q.count, q.reverse)
	}
	order, span = SpanToRead(c, key, set, order, span)
	return order, span, nil
}

func zrangeWith(preset zrangeQuery) func(*call.Call) error {
	return func(c *call.Call) error {
		q := preset
		order, span, err := q.find(c)
		if err == nil {
			replyEntries(c, order, span, q.reverse, layoutFor(c, q.withScores))
		}
		return err
	}
}

func runZRangeStore(c *call.Call) error {
	destination, q := c.Bytes(), zrangeQuery{open: true, stores: true}
	order, span, err := q.find(c)
	if err != nil {
		return err
	}
	return storeEntries(c, destination, order, span, "zrangestore")
}

func zcountBy(by rangeKind) func(*call.Call) error {
	return func(c *call.Call) error {
		key := c.Bytes()
		r, err := parseZSetRange(by, c.Bytes(), c.Bytes())
		if err != nil {
			return err
		}
		set, err := ReadSortedSet(c, key)
		if err == nil {
			c.Out.Int(int64(r.span(OrderToRead(c, key, set)).Len()))
		}
		return err
	}
}

func zremRangeBy(by rangeKind) func(*call.Call) error {
	return func(c *call.Call) error {
		key := c.Bytes()
		r, err := parseZSetRange(by, c.Bytes(), c.Bytes())
		if err != nil {
			return err
		}
		set, fx, err := writeSortedSet(c, key, false)
		if err != nil {
			return err
		}
		order := set.Order()
		span := r.span(order)
		c.Out.Int(int64(span.Len()))
		return set.removeSpan(fx.Named(c.Spec.Name), order, span)
	}
}
