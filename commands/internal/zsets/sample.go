package zsets

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func runZRandMember(c *call.Call) error {
	key, counted, count := c.Bytes(), c.More(), int64(1)
	if counted {
		count = c.Integer()
		if count == math.MinInt64 {
			return call.Errorf("value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
		}
	}
	withScores := c.Accept("WITHSCORES")
	if err := c.Done(); err != nil {
		return err
	}
	if withScores && max(count, -count) > math.MaxInt64/2 {
		return call.Errorf("value is out of range")
	}
	set, err := ReadSortedSet(c, key)
	if err != nil {
		return err
	}
	order := OrderToRead(c, key, set)
	if ranks, isLive := order.(*geo.Ranks); isLive && max(count, -count) > int64(order.Len()/ranks.RankCost()+1) {
		sorted, span := SpanToRead(c, key, set, order, WholeOf(order)) // sorting once costs less than the draws
		order = zset.Sorted(slices.Collect(sorted.Range(span, LowestFirst)))
	}
	switch {
	case counted:
		return replySample(c, order, count, layoutFor(c, withScores))
	case order.Len() == 0:
		c.Out.Null()
	default:
		replyRank(c, order, c.Tx.Rand().IntN(order.Len()), membersOnly)
	}
	return nil
}

func replyRank(c *call.Call, order zset.Order, rank int, layout entryLayout) {
	for e := range order.Range(zset.Span{From: rank, To: rank + 1}, LowestFirst) {
		replyEntry(c, e, layout)
	}
}

// replySample writes up to count distinct entries, or -count entries that may repeat.
func replySample(c *call.Call, order zset.Order, count int64, layout entryLayout) error {
	size := order.Len()
	switch {
	case size == 0 || count >= int64(size):
		replyEntries(c, order, WholeOf(order), highestFirst, layout)
	case count >= 0:
		beginEntries(c, int(count), layout)
		for _, rank := range distinctRanks(c.Tx.Rand(), size, int(count)) {
			replyRank(c, order, rank, layout)
		}
	case count < -query.MaxRandomRepeats:
		return call.Errorf("value is out of range, a negative count must be at least -%d", query.MaxRandomRepeats)
	default:
		beginEntries(c, int(-count), layout)
		random, start := c.Tx.Rand(), len(c.Out.Buf)
		for range -count {
			if int64(len(c.Out.Buf)-start) > c.MaxStringLength() {
				return call.Errorf("value is out of range, the reply would exceed proto-max-bulk-len")
			}
			replyRank(c, order, random.IntN(size), layout)
		}
	}
	return nil
}

// distinctRanks runs the first count steps of a shuffle of 0..size, and stores only the places that they disturb.
func distinctRanks(random *rand.Rand, size, count int) []int {
	ranks, offsets := make([]int, count), make(map[int]int, count)
	for i := range ranks {
		j := i + random.IntN(size-i)
		ranks[i], offsets[j] = j+offsets[j], i+offsets[i]-j
	}
	return ranks
}

func runZScan(c *call.Call) error {
	key := c.Bytes()
	position, err := query.ReadScanCursor(c)
	if err != nil {
		return err
	}
	set, err := ReadSortedSet(c, key)
	if err != nil {
		return err
	}
	var page query.ScanPage
	if plain, ok := set.(PlainScores); ok && plain.Empty() {
		page.Reply(c, 0)
		return nil
	}
	if err := page.Parse(c, false); err != nil {
		return err
	}
	next := set.Scan(position, page.Count, func(e zset.Entry) {
		if member := string(e.Member); glob.Match(page.Pattern, member) {
			page.Found = append(page.Found, member, string(resp.AppendDouble(nil, e.Score)))
		}
	})
	page.Reply(c, next)
	return nil
}
