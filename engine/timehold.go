package engine

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// timeHolds are the transactions that have called HoldTime.
type timeHolds struct {
	mu      sync.Mutex
	holders map[*Tx]int64
	// earliest is the least of their times, or 0 if there is none.
	earliest atomic.Int64
}

// HoldTime is for a Tx that repeats another server's writes, some time after they were made. Until it is called with 0,
// the Tx's clock stops at this time, and Sweep reclaims nothing that is due later. So a late write finds what it found
// there. Every other Tx keeps the true time.
func (tx *Tx) HoldTime(unixMilli int64) {
	if tx.heldAt == unixMilli {
		return
	}
	tx.heldAt = unixMilli
	h := &tx.ks.timeHolds
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holders == nil {
		h.holders = map[*Tx]int64{}
	}
	h.holders[tx] = unixMilli
	if unixMilli == 0 {
		delete(h.holders, tx)
	}
	var earliest int64
	if len(h.holders) > 0 {
		earliest = slices.Min(slices.Collect(maps.Values(h.holders)))
	}
	h.earliest.Store(earliest)
}

// heldBack returns the time, but no later than a hold, which is 0 for none.
func heldBack(now, hold int64) int64 {
	if hold != 0 {
		return min(now, hold)
	}
	return now
}
