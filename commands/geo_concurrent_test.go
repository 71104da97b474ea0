package commands

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

// The members fill several regions, and every move is to a random one of them.
func TestMovingMembersAreReturnedExactlyOnce(t *testing.T) {
	const population = 9000
	srv := newServer(t)
	move := func(c *testClient, random *rand.Rand, id int) {
		c.do("GEOUPDATE", "k", decimalText(random.Float64()-0.5), decimalText(random.Float64()-0.5), strconv.Itoa(id),
			"FIELDS", "1", "n", strconv.Itoa(random.IntN(3)))
	}
	reader, random := srv.connect(), rand.New(rand.NewPCG(1, 1))
	for id := range population {
		move(reader, random, id)
	}
	var movers sync.WaitGroup
	var stop atomic.Bool
	defer movers.Wait()
	defer stop.Store(true)
	for seed := range uint64(3) {
		c, random := srv.connect(), rand.New(rand.NewPCG(seed, 2))
		movers.Go(func() {
			for !stop.Load() {
				move(c, random, random.IntN(population))
			}
		})
	}
	for range 4 {
		for _, query := range []string{
			"0.4 0.4 200 km UNSORTED", "0.3 -0.2 COUNT 9001", "FROMMEMBER 7 WITHSELF BYBOX 500 500 km DESC",
			"BYBOUNDS -1 -1 1 1 WHERE n >= 0", "0 0 BYCELL 2 IN k",
		} {
			names := reader.run("NEARBY k " + query).Strings()
			rows := len(names)
			if slices.Sort(names); rows != population || len(slices.Compact(names)) != population {
				t.Fatalf("%s gave %d rows for %d members, or one twice", query, rows, population)
			}
		}
	}
}

func TestConcurrentClaimsNeverShareAMember(t *testing.T) {
	const drivers, dispatchers = 1500, 4
	srv := newServer(t)
	mover := srv.connect()
	for id := range drivers {
		mover.run(fmt.Sprintf("GEOUPDATE k 2.%04d 48 %d FIELDS 1 status free", id, id))
	}
	var claims [drivers]atomic.Int32
	var group sync.WaitGroup
	for i := range dispatchers {
		c := srv.connect()
		claim := c.words(fmt.Sprint("GEOCLAIM k 2 48 WHERE status = free SET 1 status busy COUNT ", i+1))
		group.Go(func() {
			for found := true; found; {
				names := c.do(claim...).Strings()
				for _, name := range names {
					id, _ := strconv.Atoi(name)
					claims[id].Add(1)
				}
				found = len(names) > 0
			}
		})
	}
	for id := range drivers {
		mover.run(fmt.Sprintf("GEOUPDATE k 2.%04d 48 %d", drivers-id, id))
	}
	group.Wait()
	for id := range claims {
		if n := claims[id].Load(); n != 1 {
			t.Fatalf("driver %d was claimed %d times", id, n)
		}
	}
}
