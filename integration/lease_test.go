package integration

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A booking is a lease that was acknowledged. It surely ran from the reply until lease after the request.
type booking struct{ sent, answered time.Time }

const (
	leaseDrivers = 20
	// lease outlasts a failover, so that one which lost a claim would let the driver be booked again too early.
	lease = 2500 * time.Millisecond
)

// Drivers always report that they are free, and dispatchers take whom they can and never let go.
func TestNoDriverIsBookedTwiceAcrossKillsAndFailovers(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 1, 2, "--cluster-node-timeout", "1000")
	var dispatching, reporting atomic.Bool
	var dispatchers, drivers sync.WaitGroup
	var booked atomic.Int64
	var mu sync.Mutex
	bookings := map[string][]booking{}
	dispatching.Store(true)
	reporting.Store(true)
	defer drivers.Wait()
	defer reporting.Store(false)
	defer dispatching.Store(false)
	heartbeats := cluster.router()
	drivers.Go(func() {
		for n := 0; reporting.Load(); n++ {
			_, _ = heartbeats.try("GEOUPDATE", "k", fmt.Sprint(2+float64(n%7)/100), "48", strconv.Itoa(n%leaseDrivers),
				"EX", "600", "FIELDS", "1", "status", "free") // the next one makes up for a failure
			time.Sleep(time.Millisecond)
		}
	})
	for id := range 6 {
		r := cluster.router()
		claim := strings.Fields(fmt.Sprint("GEOCLAIM k 2 48 WHERE status = free SET 2 status busy by ", id, " LEASE ", lease.Milliseconds()))
		dispatchers.Go(func() {
			for ; dispatching.Load(); time.Sleep(20 * time.Millisecond) {
				sent := time.Now()
				if reply, err := r.try(claim...); err == nil && len(reply.Elems) == 1 {
					mu.Lock()
					bookings[reply.Elems[0].Text] = append(bookings[reply.Elems[0].Text], booking{sent, time.Now()})
					mu.Unlock()
					booked.Add(1)
				}
			}
		})
	}
	awaitBookings := func() {
		goal := booked.Load() + leaseDrivers/2
		eventually(t, "drivers are booked", func() bool { return booked.Load() >= goal })
	}
	for range 2 {
		cluster.awaitInSync()
		awaitBookings()
		before := cluster.describe().Layout
		primary := cluster.server(*before.Node(before.Shards[0].Primary))
		primary.Kill()
		awaitBookings()
		mustRestart(t, primary)
	}
	dispatching.Store(false)
	dispatchers.Wait()

	for driver, own := range bookings {
		slices.SortFunc(own, func(a, b booking) int { return cmp.Compare(a.answered.UnixNano(), b.answered.UnixNano()) })
		for i := 1; i < len(own); i++ {
			if gap := own[i].answered.Sub(own[i-1].sent); gap < lease-time.Millisecond {
				t.Errorf("driver %s was booked again within %v", driver, gap)
			}
		}
	}
	r := cluster.router()
	eventually(t, "every driver is free again", func() bool {
		groups, err := r.try("GEOCOUNT", "k", "GROUPBY", "status")
		return err == nil && len(groups.Elems) == 2 && groups.Elems[0].Text == "free" && groups.Elems[1].Int == leaseDrivers
	})
	if left := r.must(t, "GEOCOUNT", "k", "GROUPBY", "by"); len(left.Elems) != 0 {
		t.Errorf("dispatchers still have %v", left)
	}
}
