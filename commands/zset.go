package commands

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/zset"
)

func sortedSetFamily() family {
	specs := append(zsetMemberSpecs(), zsetRangeSpecs()...)
	specs = append(append(specs, zsetPopSpecs()...), zsetAlgebraSpecs()...)
	return family{group: "sorted-set", types: []*engine.Type{zset.Type}, specs: specs}
}

func zsetMemberSpecs() []spec {
	const add, read = flagWrite | flagDenyOOM | flagFast, flagReadOnly | flagFast
	return []spec{
		{name: "zadd", arity: -4, flags: add, keys: firstKey(writes), run: zaddWith(zaddOptions{}),
			syntax:  "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]",
			summary: "Gives members their scores, adding those that are new."},
		{name: "zincrby", arity: 4, flags: add, keys: firstKey(updates), run: zaddWith(zaddOptions{increment: true}),
			syntax: "key increment member", summary: "Adds to a member's score and returns the sum."},
		{name: "zrem", arity: -3, flags: flagWrite | flagFast | flagLive, keys: firstKey(writes), run: runZRem,
			syntax: "key member [member ...]", summary: "Takes members out of a sorted set or geo key."},
		{name: "zcard", arity: 2, flags: read, keys: firstKey(inspects), run: runZCard,
			syntax: "key", summary: "Counts the members of a sorted set or geo key."},
		{name: "zscore", arity: 3, flags: read, keys: firstKey(reads), run: runZScore,
			syntax: "key member", summary: "Reads one member's score."},
		{name: "zmscore", arity: -3, flags: read, keys: firstKey(reads), run: runZMScore,
			syntax: "key member [member ...]", summary: "Reads the scores of several members."},
		{name: "zrank", arity: -3, flags: read, keys: firstKey(reads), run: zrankFrom(lowestFirst),
			syntax: "key member [WITHSCORE]", summary: "Counts the members that rank below one."},
		{name: "zrevrank", arity: -3, flags: read, keys: firstKey(reads), run: zrankFrom(highestFirst),
			syntax: "key member [WITHSCORE]", summary: "Counts the members that rank above one."},
		{name: "zrandmember", arity: -2, flags: flagReadOnly, keys: firstKey(reads), run: runZRandMember,
			syntax: "key [count [WITHSCORES]]", summary: "Draws members at random; a negative count allows repeats."},
		{name: "zscan", arity: -3, flags: flagReadOnly, keys: firstKey(reads), run: runZScan,
			syntax: "key cursor [MATCH pattern] [COUNT count]", summary: "Walks members and scores, a few at a time."},
	}
}

// The directions of a sorted set, as the reverse argument of zset.Order.Range.
const (
	lowestFirst  = false
	highestFirst = true
)

func runZRem(c *call) error {
	key, members := c.bytes(), c.rest()
	set, fx, err := c.writeSortedSet(key, len(members) == 1)
	if scores, isGeo := set.(geoScores); isGeo && len(members) > 1 {
		err = scores.rehearseRemovals(fx, members)
	}
	if err != nil {
		return err
	}
	var removed int64
	for _, member := range members {
		if found, err := set.remove(fx, member); err != nil {
			return err
		} else if found {
			removed++
		}
	}
	c.out.Int(removed)
	return nil
}

func runZCard(c *call) error {
	key := c.bytes()
	set, err := c.readSortedSet(key)
	if err == nil {
		c.out.Int(int64(c.lenToRead(key, set)))
	}
	return err
}

func runZScore(c *call) error {
	set, err := c.asSortedSet(c.tx.ReadLive(c.bytes()))
	if err == nil {
		c.replyScore(set.Score(c.bytes()))
	}
	return err
}

func runZMScore(c *call) error {
	set, err := c.readSortedSet(c.bytes())
	if err != nil {
		return err
	}
	c.out.Array(c.remaining())
	for c.more() {
		c.replyScore(set.Score(c.bytes()))
	}
	return nil
}

func (c *call) replyScore(score float64, found bool) {
	if found {
		c.out.Double(score)
	} else {
		c.out.Null()
	}
}

func zrankFrom(reverse bool) func(*call) error {
	return func(c *call) error {
		if c.remaining() > 3 {
			return wrongArity(c.spec)
		}
		key, member, withScore := c.bytes(), c.bytes(), c.accept("WITHSCORE")
		if err := c.done(); err != nil {
			return err
		}
		set, err := c.readSortedSet(key)
		if err != nil {
			return err
		}
		score, found := set.Score(member)
		switch {
		case !found && withScore:
			c.out.NullArray()
		case !found:
			c.out.Null()
		case withScore:
			c.out.Array(2)
			c.out.Int(rankOf(c.orderToRead(key, set), zset.Entry{Member: member, Score: score}, reverse))
			c.out.Double(score)
		default:
			c.out.Int(rankOf(c.orderToRead(key, set), zset.Entry{Member: member, Score: score}, reverse))
		}
		return nil
	}
}

func rankOf(order zset.Order, entry zset.Entry, reverse bool) int64 {
	rank := order.Search(func(e zset.Entry) bool { return e.Compare(entry) >= 0 })
	if reverse {
		rank = order.Len() - 1 - rank
	}
	return int64(rank)
}

// An entryLayout says how a reply lists entries.
type entryLayout uint8

const (
	membersOnly  entryLayout = iota
	flatScores               // member, score, member, score
	pairedScores             // [member, score], [member, score]
)

// layoutFor is the layout of a command that takes WITHSCORES, which pairs only in RESP3.
func (c *call) layoutFor(withScores bool) entryLayout {
	switch {
	case !withScores:
		return membersOnly
	case c.out.RESP3:
		return pairedScores
	}
	return flatScores
}

func (c *call) beginEntries(n int, layout entryLayout) {
	if layout == flatScores {
		n *= 2
	}
	c.out.Array(n)
}

func (c *call) replyEntry(e zset.Entry, layout entryLayout) {
	if layout == pairedScores {
		c.out.Array(2)
	}
	c.out.Bulk(e.Member)
	if layout != membersOnly {
		c.out.Double(e.Score)
	}
}

func (c *call) replyEntries(order zset.Order, span zset.Span, reverse bool, layout entryLayout) {
	c.beginEntries(span.Len(), layout)
	start, row := c.out.Begin(), 0
	for e := range order.Range(span, reverse) {
		c.out.Anticipate(start, row, span.Len())
		c.replyEntry(e, layout)
		row++
	}
}

// storeEntries makes entries all that a key holds, and replies with their number.
func (c *call) storeEntries(key []byte, order zset.Order, span zset.Span, event string) error {
	return c.storeSortedSet(key, setOf(order, span), event)
}

func setOf(order zset.Order, span zset.Span) *zset.Set {
	set := new(zset.Set)
	for e := range order.Range(span, lowestFirst) {
		set.Put(nil, e.Member, e.Score)
	}
	return set
}

func (c *call) storeSortedSet(key []byte, stored *zset.Set, event string) error {
	_, fx, err := c.tx.Write(key)
	if err != nil {
		return err
	}
	storeResult(fx, stored, event)
	c.out.Int(int64(stored.Len()))
	return nil
}

func wholeOf(order zset.Order) zset.Span { return zset.Span{To: order.Len()} }
