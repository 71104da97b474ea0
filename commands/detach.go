package commands

import (
	"bytes"
	"math"

	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/zset"
)

// detach lets go of a key once a long read has a view of it. Otherwise whoever next needed the key exclusively would wait
// for the read, and every writer behind them. The keys that the read still needs stay locked, and a transaction keeps all.
func (c *call) detach(key []byte, needed ...[]byte) {
	if c.mayDetach() {
		c.tx.UnlockKey(key, needed...)
	}
}

func (c *call) mayDetach() bool {
	return c.mode == callDirect && (c.storesNothing || !c.spec.is(flagWrite))
}

// The reads below need a geo key to themselves, so they do only short work under it and turn to a view for the rest. The
// command has opened no other key, and opens this one no more.

// The most members of a geo key that are read with the key held: in order, and in any.
const (
	maxLockedSpan = 2048
	maxLockedWalk = 1 << 14
)

// lenToRead is set.Len.
func (c *call) lenToRead(key []byte, set sortedSet) int {
	g, isGeo := set.(geoScores)
	if !isGeo {
		return set.Len()
	}
	if live, ok := g.index.QuickLen(c.tx); ok {
		return live
	}
	live, _ := scratch[geo.Search](c).Count(g.index, &geo.Query{Detach: func() { c.detach(key) }}, c.tx) // it has no origin
	return live
}

// orderToRead is set.order.
func (c *call) orderToRead(key []byte, set sortedSet) zset.Order {
	g, isGeo := set.(geoScores)
	if !isGeo {
		return set.order()
	}
	if ranks := g.index.QuickRanks(c.tx); ranks != nil {
		return ranks
	}
	return c.sortedBetween(key, g, zset.Entry{Score: math.Inf(-1)}, zset.Entry{Score: math.Inf(1)})
}

// spanToRead returns the same entries as a span of orderToRead's result, which must not be used again.
func (c *call) spanToRead(key []byte, set sortedSet, order zset.Order, span zset.Span) (zset.Order, zset.Span) {
	ranks, isLive := order.(*geo.Ranks)
	if !isLive || span.Len() <= maxLockedSpan {
		return order, span
	}
	sorted := c.sortedBetween(key, set.(geoScores), ranks.At(span.From), ranks.At(span.To-1))
	return sorted, wholeOf(sorted)
}

func (c *call) sortedBetween(key []byte, g geoScores, first, last zset.Entry) zset.Sorted {
	return scratch[geo.Search](c).Sorted(g.index, first, last, c.tx, func() { c.detach(key) })
}

// detachLargest replaces the largest geo key that a read is about to walk whole with a copy, and lets go of it.
func (a *zalgebra) detachLargest(walked []weightedSource) {
	c := a.call
	var largest weightedSource
	for _, source := range walked {
		if _, isGeo := source.scoreSource.(geoScores); isGeo && source.size > max(largest.size, maxLockedWalk) {
			largest = source
		}
	}
	if largest.scoreSource == nil || !c.mayDetach() {
		return
	}
	var others [][]byte
	for _, source := range a.sources {
		if !bytes.Equal(source.key, largest.key) {
			others = append(others, source.key)
		}
	}
	c.tx.Now() // the instant of the copy
	copied := largest.scoreSource.(geoScores).index.CopyInView(func() { c.detach(largest.key, others...) })
	for i := range a.sources {
		if bytes.Equal(a.sources[i].key, largest.key) {
			a.sources[i].scoreSource = geoScores{copied, c.tx}
		}
	}
}
