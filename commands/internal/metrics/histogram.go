package metrics

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/call"
)

// bucketCount reaches beyond an hour.
const bucketCount = 33

// A Histogram counts calls by their running time. Bucket i has those of at most 2^i microseconds that fit no earlier one.
type Histogram [bucketCount]int64

// BucketOf returns the bucket of a running time.
func BucketOf(took time.Duration) int {
	return min(bits.Len64(uint64(max(took-1, 0)/time.Microsecond)), bucketCount-1)
}

// AddToBucket counts calls in a bucket other than the first. That one is what they leave of Calls, so the quickest
// commands pay nothing for the histogram, and a command that is never used has none.
func (c *commandCounters) AddToBucket(bucket int, calls int64) {
	buckets := c.buckets.Load()
	for buckets == nil {
		c.buckets.CompareAndSwap(nil, new([bucketCount]atomic.Int64))
		buckets = c.buckets.Load()
	}
	buckets[bucket].Add(calls)
}

// Histogram returns the running times of one command.
func (m *Metrics) Histogram(sp *call.Spec) (h Histogram) {
	for i := range m.shards {
		command := &m.shards[i].Commands[sp.ID]
		quickest := command.Calls.Load()
		if buckets := command.buckets.Load(); buckets != nil {
			for j := range buckets {
				count := buckets[j].Load()
				h[j], quickest = h[j]+count, quickest-count
			}
		}
		h[0] += max(quickest, 0) // a session adds to the buckets first
	}
	return h
}
