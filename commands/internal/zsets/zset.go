// Package zsets has Redis's commands on sorted sets, which also read and write geo keys.
package zsets

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/zset"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	specs := append(zsetMemberSpecs(), zsetRangeSpecs()...)
	specs = append(append(specs, zsetPopSpecs()...), zsetAlgebraSpecs()...)
	return call.Family{Group: "sorted-set", Types: []*engine.Type{zset.Type}, Specs: specs}
}

func zsetMemberSpecs() []call.Spec {
	const add, read = call.FlagWrite | call.FlagDenyOOM | call.FlagFast, call.FlagReadOnly | call.FlagFast
	return []call.Spec{
		{Name: "zadd", Arity: -4, Flags: add, Keys: call.FirstKey(call.Writes), Run: zaddWith(AddOptions{}),
			Syntax:   "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]",
			Summary:  "Gives members their scores, adding those that are new.",
			Prefetch: call.ElementAt(3)},
		{Name: "zincrby", Arity: 4, Flags: add, Keys: call.FirstKey(call.Updates),
			Run: zaddWith(AddOptions{increment: true}), Syntax: "key increment member",
			Summary:  "Adds to a member's score and returns the sum.",
			Prefetch: call.ElementAt(3)},
		{Name: "zrem", Arity: -3, Flags: call.FlagWrite | call.FlagFast | call.FlagLive, Keys: call.FirstKey(call.Writes),
			Run: runZRem, Syntax: "key member [member ...]", Summary: "Takes members out of a sorted set or geo key.",
			Prefetch: call.ElementAt(2)},
		{Name: "zcard", Arity: 2, Flags: read, Keys: call.FirstKey(call.Inspects), Run: runZCard, Syntax: "key",
			Summary: "Counts the members of a sorted set or geo key."},
		{Name: "zscore", Arity: 3, Flags: read, Keys: call.FirstKey(call.Reads), Run: runZScore, Syntax: "key member",
			Summary:  "Reads one member's score.",
			Prefetch: call.ElementAt(2)},
		{Name: "zmscore", Arity: -3, Flags: read, Keys: call.FirstKey(call.Reads), Run: runZMScore,
			Syntax: "key member [member ...]", Summary: "Reads the scores of several members.",
			Prefetch: call.ElementAt(2)},
		{Name: "zrank", Arity: -3, Flags: read, Keys: call.FirstKey(call.Reads), Run: zrankFrom(LowestFirst),
			Syntax: "key member [WITHSCORE]", Summary: "Counts the members that rank below one.",
			Prefetch: call.ElementAt(2)},
		{Name: "zrevrank", Arity: -3, Flags: read, Keys: call.FirstKey(call.Reads), Run: zrankFrom(highestFirst),
			Syntax: "key member [WITHSCORE]", Summary: "Counts the members that rank above one.",
			Prefetch: call.ElementAt(2)},
		{Name: "zrandmember", Arity: -2, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), Run: runZRandMember,
			Syntax: "key [count [WITHSCORES]]", Summary: "Draws members at random; a negative count allows repeats."},
		{Name: "zscan", Arity: -3, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), Run: runZScan,
			Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Walks members and scores, a few at a time."},
	}
}

// The directions of a sorted set, as the reverse argument of zset.Order.Range.
const (
	LowestFirst  = false
	highestFirst = true
)

func runZRem(c *call.Call) error {
	key, members := c.Bytes(), c.Rest()
	set, fx, err := writeSortedSet(c, key, len(members) == 1)
	if scores, isGeo := set.(GeoScores); isGeo && len(members) > 1 {
		err = scores.dryRunRemovals(fx, members)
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
	c.Out.Int(removed)
	return nil
}

func runZCard(c *call.Call) error {
	key := c.Bytes()
	set, err := ReadSortedSet(c, key)
	if err == nil {
		c.Out.Int(int64(lenToRead(c, key, set)))
	}
	return err
}

func runZScore(c *call.Call) error {
	v, err := c.Tx.ReadLive(c.Bytes())
	set, err := AsSortedSet(c, v, err)
	if err == nil {
		score, found := set.Score(c.Bytes())
		replyScore(c, score, found)
	}
	return err
}

func runZMScore(c *call.Call) error {
	set, err := ReadSortedSet(c, c.Bytes())
	if err != nil {
		return err
	}
	c.Out.Array(c.Remaining())
	for c.More() {
		score, found := set.Score(c.Bytes())
		replyScore(c, score, found)
	}
	return nil
}

func replyScore(c *call.Call, score float64, found bool) {
	if found {
		c.Out.Double(score)
	} else {
		c.Out.Null()
	}
}

func zrankFrom(reverse bool) func(*call.Call) error {
	return func(c *call.Call) error {
		if c.Remaining() > 3 {
			return call.WrongArity(c.Spec)
		}
		key, member, withScore := c.Bytes(), c.Bytes(), c.Accept("WITHSCORE")
		if err := c.Done(); err != nil {
			return err
		}
		set, err := ReadSortedSet(c, key)
		if err != nil {
			return err
		}
		score, found := set.Score(member)
		switch {
		case !found && withScore:
			c.Out.NullArray()
		case !found:
			c.Out.Null()
		case withScore:
			c.Out.Array(2)
			c.Out.Int(rankOf(OrderToRead(c, key, set), zset.Entry{Member: member, Score: score}, reverse))
			c.Out.Double(score)
		default:
			c.Out.Int(rankOf(OrderToRead(c, key, set), zset.Entry{Member: member, Score: score}, reverse))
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
func layoutFor(c *call.Call, withScores bool) entryLayout {
	switch {
	case !withScores:
		return membersOnly
	case c.Out.RESP3:
		return pairedScores
	}
	return flatScores
}

func beginEntries(c *call.Call, n int, layout entryLayout) {
	if layout == flatScores {
		n *= 2
	}
	c.Out.Array(n)
}

func replyEntry(c *call.Call, e zset.Entry, layout entryLayout) {
	if layout == pairedScores {
		c.Out.Array(2)
	}
	c.Out.Bulk(e.Member)
	if layout != membersOnly {
		c.Out.Double(e.Score)
	}
}

func replyEntries(c *call.Call, order zset.Order, span zset.Span, reverse bool, layout entryLayout) {
	beginEntries(c, span.Len(), layout)
	start, row := c.Out.Begin(), 0
	for e := range order.Range(span, reverse) {
		c.Out.Anticipate(start, row, span.Len())
		replyEntry(c, e, layout)
		row++
	}
}

// storeEntries makes entries all that a key holds, and replies with their number.
func storeEntries(c *call.Call, key []byte, order zset.Order, span zset.Span, event string) error {
	return StoreSortedSet(c, key, setOf(order, span), event)
}

func setOf(order zset.Order, span zset.Span) *zset.Set {
	set := new(zset.Set)
	for e := range order.Range(span, LowestFirst) {
		set.Put(nil, e.Member, e.Score)
	}
	return set
}

func StoreSortedSet(c *call.Call, key []byte, stored *zset.Set, event string) error {
	_, fx, err := c.Tx.Write(key)
	if err != nil {
		return err
	}
	call.StoreResult(fx, stored, event)
	c.Out.Int(int64(stored.Len()))
	return nil
}

func WholeOf(order zset.Order) zset.Span { return zset.Span{To: order.Len()} }
