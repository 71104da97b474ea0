package zsets

import (
	"bytes"
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/zset"
)

// The reads below need a geo key to themselves, so they do only short work under it and turn to a view for the rest. The
// command has opened no other key, and opens this one no more.

// The most members of a geo key that are read with the key held: in order, and in any.
const (
	maxLockedSpan = 2048
	maxLockedWalk = 1 << 14
)

// lenToRead is like set.Len, but may release a large geo key while it counts.
func lenToRead(c *call.Call, key []byte, set SortedSet) int {
	g, isGeo := set.(GeoScores)
	if !isGeo {
		return set.Len()
	}
	if live, ok := g.index.QuickLen(c.Tx); ok {
		return live
	}
	// Only a query with an origin can fail.
	live, _ := call.Scratch[geo.Search](c).Count(g.index, &geo.Query{Detach: func() { c.Detach(key) }}, c.Tx)
	return live
}

// OrderToRead is like set.Order, but may release a large geo key while it sorts.
func OrderToRead(c *call.Call, key []byte, set SortedSet) zset.Order {
	g, isGeo := set.(GeoScores)
	if !isGeo {
		return set.Order()
	}
	if ranks := g.index.QuickRanks(c.Tx); ranks != nil {
		return ranks
	}
	return sortedBetween(c, key, g, zset.Entry{Score: math.Inf(-1)}, zset.Entry{Score: math.Inf(1)})
}

// SpanToRead returns the same entries as a span of OrderToRead's result, which must not be used again.
func SpanToRead(c *call.Call, key []byte, set SortedSet, order zset.Order, span zset.Span) (zset.Order, zset.Span) {
	ranks, isLive := order.(*geo.Ranks)
	if !isLive || span.Len() <= maxLockedSpan {
		return order, span
	}
	sorted := sortedBetween(c, key, set.(GeoScores), ranks.At(span.From), ranks.At(span.To-1))
	return sorted, WholeOf(sorted)
}

func sortedBetween(c *call.Call, key []byte, g GeoScores, first, last zset.Entry) zset.Sorted {
	return call.Scratch[geo.Search](c).Sorted(g.index, first, last, c.Tx, func() { c.Detach(key) })
}

// detachLargest replaces the largest geo key that a read is about to walk whole with a copy, and lets go of it.
func (a *zalgebra) detachLargest(walked []weightedSource) {
	c := a.call
	var largest weightedSource
	for _, source := range walked {
		if _, isGeo := source.scoreSource.(GeoScores); isGeo && source.size > max(largest.size, maxLockedWalk) {
			largest = source
		}
	}
	if largest.scoreSource == nil || !c.MayDetach() {
		return
	}
	var others [][]byte
	for _, source := range a.sources {
		if !bytes.Equal(source.key, largest.key) {
			others = append(others, source.key)
		}
	}
	c.Tx.Now() // the instant of the copy
	copied := largest.scoreSource.(GeoScores).index.CopyInView(func() { c.Detach(largest.key, others...) })
	for i := range a.sources {
		if bytes.Equal(a.sources[i].key, largest.key) {
			a.sources[i].scoreSource = GeoScores{copied, c.Tx}
		}
	}
}
