package commands

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func runZRandMember(c *call) error {
	key, counted, count := c.bytes(), c.more(), int64(1)
	if counted {
		count = c.integer()
		if count == math.MinInt64 {
			return errorf("value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
		}
	}
	withScores := c.accept("WITHSCORES")
	if err := c.done(); err != nil {
		return err
	}
	if withScores && max(count, -count) > math.MaxInt64/2 {
		return errorf("value is out of range")
	}
	set, err := c.readSortedSet(key)
	if err != nil {
		return err
	}
	order := c.orderToRead(key, set)
	if ranks, isLive := order.(*geo.Ranks); isLive && max(count, -count) > int64(order.Len()/ranks.RankCost()+1) {
		sorted, span := c.spanToRead(key, set, order, wholeOf(order)) // sorting once costs less than the draws
		order = zset.Sorted(slices.Collect(sorted.Range(span, lowestFirst)))
	}
	switch {
	case counted:
		return c.replySample(order, count, c.layoutFor(withScores))
	case order.Len() == 0:
		c.out.Null()
	default:
		c.replyRank(order, c.tx.Rand().IntN(order.Len()), membersOnly)
	}
	return nil
}

func (c *call) replyRank(order zset.Order, rank int, layout entryLayout) {
	for e := range order.Range(zset.Span{From: rank, To: rank + 1}, lowestFirst) {
		c.replyEntry(e, layout)
	}
}

// replySample writes up to count distinct entries, or -count entries that may repeat.
func (c *call) replySample(order zset.Order, count int64, layout entryLayout) error {
	size := order.Len()
	switch {
	case size == 0 || count >= int64(size):
		c.replyEntries(order, wholeOf(order), highestFirst, layout)
	case count >= 0:
		c.beginEntries(int(count), layout)
		for _, rank := range distinctRanks(c.tx.Rand(), size, int(count)) {
			c.replyRank(order, rank, layout)
		}
	case count < -maxRandomRepeats:
		return errorf("value is out of range, a negative count must be at least -%d", maxRandomRepeats)
	default:
		c.beginEntries(int(-count), layout)
		random, start := c.tx.Rand(), len(c.out.Buf)
		for range -count {
			if int64(len(c.out.Buf)-start) > c.maxStringLength() {
				return errorf("value is out of range, the reply would exceed proto-max-bulk-len")
			}
			c.replyRank(order, random.IntN(size), layout)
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

func runZScan(c *call) error {
	key := c.bytes()
	position, err := readScanCursor(c)
	if err != nil {
		return err
	}
	set, err := c.readSortedSet(key)
	if err != nil {
		return err
	}
	var page scanPage
	if plain, ok := set.(plainScores); ok && plain.Empty() {
		page.reply(c, 0)
		return nil
	}
	if err := page.parse(c, false); err != nil {
		return err
	}
	next := set.Scan(position, page.count, func(e zset.Entry) {
		if member := string(e.Member); glob.Match(page.pattern, member) {
			page.found = append(page.found, member, string(resp.AppendDouble(nil, e.Score)))
		}
	})
	page.reply(c, next)
	return nil
}
