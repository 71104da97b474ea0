package commands

import (
	"bytes"

	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

func zsetRangeSpecs() []spec {
	const limit, count = " [LIMIT offset count]", flagReadOnly | flagFast
	read, change := firstKey(reads), firstKey(writes)
	return []spec{
		{name: "zrange", arity: -4, flags: flagReadOnly, keys: read, run: zrangeWith(zrangeQuery{open: true}),
			syntax:  "key start stop [BYSCORE|BYLEX] [REV]" + limit + " [WITHSCORES]",
			summary: "Lists the members between two ranks, scores or names."},
		{name: "zrevrange", arity: -4, flags: flagReadOnly, keys: read, run: zrangeWith(zrangeQuery{reverse: true}),
			syntax: "key start stop [WITHSCORES]", summary: "Lists the members between two ranks, from the top."},
		{name: "zrangebyscore", arity: -4, flags: flagReadOnly, keys: read, run: zrangeWith(zrangeQuery{by: byScore}),
			syntax: "key min max [WITHSCORES]" + limit, summary: "Lists the members between two scores."},
		{name: "zrevrangebyscore", arity: -4, flags: flagReadOnly, keys: read,
			run:    zrangeWith(zrangeQuery{by: byScore, reverse: true}),
			syntax: "key max min [WITHSCORES]" + limit, summary: "Lists the members between two scores, from the top."},
		{name: "zrangebylex", arity: -4, flags: flagReadOnly, keys: read, run: zrangeWith(zrangeQuery{by: byName}),
			syntax: "key min max" + limit, summary: "Lists equally scored members between two names."},
		{name: "zrevrangebylex", arity: -4, flags: flagReadOnly, keys: read,
			run:    zrangeWith(zrangeQuery{by: byName, reverse: true}),
			syntax: "key max min" + limit, summary: "Lists equally scored members between two names, last first."},
		{name: "zrangestore", arity: -5, flags: flagWrite | flagDenyOOM, keys: keyed(keyAt(1, writes), keyAt(2, reads)),
			run: runZRangeStore, syntax: "destination source start stop [BYSCORE|BYLEX] [REV]" + limit,
			summary: "Replaces a key with what ZRANGE finds in another."},
		{name: "zcount", arity: 4, flags: count, keys: read, run: zcountBy(byScore),
			syntax: "key min max", summary: "Counts the members between two scores."},
		{name: "zlexcount", arity: 4, flags: count, keys: read, run: zcountBy(byName),
			syntax: "key min max", summary: "Counts equally scored members between two names."},
		{name: "zremrangebyrank", arity: 4, flags: flagWrite, keys: change, run: zremRangeBy(byRank),
			syntax: "key start stop", summary: "Takes out the members between two ranks."},
		{name: "zremrangebyscore", arity: 4, flags: flagWrite, keys: change, run: zremRangeBy(byScore),
			syntax: "key min max", summary: "Takes out the members between two scores."},
		{name: "zremrangebylex", arity: 4, flags: flagWrite, keys: change, run: zremRangeBy(byName),
			syntax: "key min max", summary: "Takes out equally scored members between two names."},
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
			return end, errNotInteger
		}
		return end, nil
	}
	arg, end.exclusive = bytes.CutPrefix(arg, []byte("("))
	switch {
	case by == byScore:
		var ok bool
		end.score, _, ok = decimal.ParseLenientDouble(arg)
		if !ok {
			return end, replyError("ERR min or max is not a float")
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
		return end, replyError("ERR min or max not valid string range item")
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

// pageOf returns count ranks of a span, or the rest if count is negative, after offset ranks from one of its ends.
func pageOf(span zset.Span, offset, count int64, reverse bool) zset.Span {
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

func (q *zrangeQuery) parseOptions(c *call) error {
	for q.count = -1; c.more(); {
		switch word := c.keyword(); {
		case word == "WITHSCORES" && !q.stores:
			q.withScores = true
		case word == "LIMIT" && c.remaining() >= 2:
			q.offset, q.count = c.integer(), c.integer()
		case word == "REV" && q.open && !q.reverse:
			q.reverse = true
		case word == "BYSCORE" && q.open && q.by == byRank:
			q.by = byScore
		case word == "BYLEX" && q.open && q.by == byRank:
			q.by = byName
		default:
			c.fail(errSyntax)
		}
	}
	if q.by == byRank && q.count != -1 {
		c.fail(replyError("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX"))
	} else if q.by == byName && q.withScores {
		c.fail(replyError("ERR syntax error, WITHSCORES not supported in combination with BYLEX"))
	}
	return c.done()
}

// find reads the key, the range and the options, and returns what they select.
func (q *zrangeQuery) find(c *call) (order zset.Order, span zset.Span, err error) {
	key, low, high := c.bytes(), c.bytes(), c.bytes()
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
	set, err := c.readSortedSet(key)
	if err != nil {
		return nil, span, err
	}
	order = c.orderToRead(key, set)
	span = r.span(order)
	if q.by == byRank {
		span = pageOf(wholeOf(order), int64(span.From), int64(span.Len()), q.reverse)
	} else {
		span = pageOf(span, q.offset, q.count, q.reverse)
	}
	order, span = c.spanToRead(key, set, order, span)
	return order, span, nil
}

func zrangeWith(preset zrangeQuery) func(*call) error {
	return func(c *call) error {
		q := preset
		order, span, err := q.find(c)
		if err == nil {
			c.replyEntries(order, span, q.reverse, c.layoutFor(q.withScores))
		}
		return err
	}
}

func runZRangeStore(c *call) error {
	destination, q := c.bytes(), zrangeQuery{open: true, stores: true}
	order, span, err := q.find(c)
	if err != nil {
		return err
	}
	return c.storeEntries(destination, order, span, "zrangestore")
}

func zcountBy(by rangeKind) func(*call) error {
	return func(c *call) error {
		key := c.bytes()
		r, err := parseZSetRange(by, c.bytes(), c.bytes())
		if err != nil {
			return err
		}
		set, err := c.readSortedSet(key)
		if err == nil {
			c.out.Int(int64(r.span(c.orderToRead(key, set)).Len()))
		}
		return err
	}
}

func zremRangeBy(by rangeKind) func(*call) error {
	return func(c *call) error {
		key := c.bytes()
		r, err := parseZSetRange(by, c.bytes(), c.bytes())
		if err != nil {
			return err
		}
		set, fx, err := c.writeSortedSet(key, false)
		if err != nil {
			return err
		}
		order := set.order()
		span := r.span(order)
		c.out.Int(int64(span.Len()))
		return set.removeSpan(fx.Named(c.spec.name), order, span)
	}
}
