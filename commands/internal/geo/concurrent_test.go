package geo_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/wakeup"
)

// The members fill several regions, and every move is to a random one of them. Their notes change size, so records are
// rewritten, replaced and compacted, and snapshots are taken all the while.
func TestMovingMembersAreReturnedExactlyOnce(t *testing.T) {
	const population = 9000
	srv := commandtest.NewServer(t)
	var round atomic.Int32
	name := func(id int) string { return []string{geotest.UUIDOf(id), strconv.Itoa(id)}[id%2] }
	move := func(c *commandtest.Client, random *rand.Rand, id int) {
		c.Do("GEOUPDATE", "k", geotest.DecimalText(random.Float64()-0.5), geotest.DecimalText(random.Float64()-0.5), name(id),
			"EX", "900", "FIELDS", "3", "n", strconv.Itoa(random.IntN(3)), "rare", strconv.FormatBool(id%1000 == 0),
			"note", strings.Repeat("x", random.IntN(4)+40*int(round.Load())))
	}
	reader, random := srv.Connect(), rand.New(rand.NewPCG(1, 1))
	for id := range population {
		move(reader, random, id)
	}
	var movers sync.WaitGroup
	var stop atomic.Bool
	defer movers.Wait()
	defer stop.Store(true)
	for seed := range uint64(2) {
		c, random := srv.Connect(), rand.New(rand.NewPCG(seed, 2))
		movers.Go(func() {
			for !stop.Load() {
				move(c, random, random.IntN(population))
			}
		})
	}
	snapshots := make(chan struct{}, 1)
	defer close(snapshots)
	movers.Go(func() {
		for range snapshots {
			restored := engine.New(engine.Options{Types: commands.Types()})
			if err := srv.Keyspace.Snapshot(func() {}, restored.NewApplier().Apply); err != nil {
				t.Error(err)
			}
			srv.Instance.Sweep(time.Millisecond)
		}
	})
	wantEachOnce := func(query string, want int) {
		names := reader.Run(query).Strings()
		rows := len(names)
		slices.Sort(names)
		if rows != want || len(slices.Compact(names)) != want {
			t.Fatalf("%s gave %d rows for %d members, or one twice", query, rows, want)
		}
	}
	for range 3 {
		for _, query := range []string{
			"NEARBY k 0.4 0.4 200 km UNSORTED", "NEARBY k 0.3 -0.2 COUNT 9001",
			"NEARBY k FROMMEMBER 7 WITHSELF BYBOX 500 500 km DESC", "NEARBY k BYBOUNDS -1 -1 1 1 WHERE n >= 0",
			"NEARBY k 0 0 BYCELL 2 IN k", "GEOSEARCH k FROMLONLAT 0 0 BYRADIUS 200 km COUNT 9000", "ZRANGE k 0 -1",
		} {
			wakeup.Send(snapshots)
			wantEachOnce(query, population)
		}
		for range 20 {
			wantEachOnce("NEARBY k 0 0 COUNT 20 WHERE rare = true", population/1000)
		}
		round.Add(1)
	}
}

func TestConcurrentClaimsNeverShareAMember(t *testing.T) {
	const drivers, dispatchers = 1500, 4
	srv := commandtest.NewServer(t)
	mover := srv.Connect()
	for id := range drivers {
		mover.Run(fmt.Sprintf("GEOUPDATE k 2.%04d 48 %d FIELDS 1 status free", id, id))
	}
	var claims [drivers]atomic.Int32
	var group sync.WaitGroup
	for i := range dispatchers {
		c := srv.Connect()
		claim := c.Words(fmt.Sprint("GEOCLAIM k 2 48 WHERE status = free SET 1 status busy COUNT ", i+1))
		group.Go(func() {
			for found := true; found; {
				names := c.Do(claim...).Strings()
				for _, name := range names {
					id, _ := strconv.Atoi(name)
					claims[id].Add(1)
				}
				found = len(names) > 0
			}
		})
	}
	for id := range drivers {
		mover.Run(fmt.Sprintf("GEOUPDATE k 2.%04d 48 %d", drivers-id, id))
	}
	group.Wait()
	for id := range claims {
		if n := claims[id].Load(); n != 1 {
			t.Fatalf("driver %d was claimed %d times", id, n)
		}
	}
}
