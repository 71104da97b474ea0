package quota

import (
	"math/rand/v2"
	"testing"
)

func TestTheLargestLoses(t *testing.T) {
	const limit = 1000
	type client struct {
		holder  *Holder
		charges [2]Charge
		needed  [2]int64
		spare   [2]int64
		evicted bool
	}
	pool, random := New(func() int64 { return limit }), rand.New(rand.NewPCG(1, 1))
	var clients [8]*client
	needOf := func(c *client) int64 { return c.needed[0] + c.needed[1] }
	refusals := 0
	for range 20_000 {
		for i, c := range clients {
			if c == nil || c.evicted {
				c = new(client)
				c.holder = pool.NewHolder(func() { c.evicted = true })
				c.charges, clients[i] = [2]Charge{c.holder.NewCharge(), c.holder.NewCharge()}, c
			}
		}
		c, which, size := clients[random.IntN(len(clients))], random.IntN(2), random.Int64N(300)
		switch {
		case random.IntN(4) == 0:
			c.needed[which], c.spare[which] = 0, 0
			if c.charges[which].Keep(size) {
				c.spare[which] = size
			}
		case c.charges[which].Request(size):
			c.needed[which], c.spare[which] = size, 0
		default:
			refusals++
			rest := size - c.needed[which] - c.spare[which]
			for _, other := range clients {
				if needOf(other) <= c.needed[1-which]+size || other == c {
					rest += needOf(other) + other.spare[0] + other.spare[1]
				}
			}
			if rest <= limit {
				t.Fatalf("%d bytes were refused, although larger holders stood in their way", size)
			}
		}
		var used, spare int64
		for _, other := range clients {
			if !other.evicted {
				used += needOf(other)
				spare += other.spare[0] + other.spare[1]
			} else if needOf(other) <= needOf(c) {
				t.Fatalf("a holder of %d was evicted for one of %d", needOf(other), needOf(c))
			}
		}
		if got, _ := pool.Stats(); got != used+spare || got > limit || spare > limit/spareShare {
			t.Fatalf("%d bytes are charged; the holders have %d and %d spare", got, used, spare)
		}
	}
	if _, evictions := pool.Stats(); evictions == 0 || refusals == 0 {
		t.Errorf("%d evictions and %d refusals", evictions, refusals)
	}
}

func TestEnforceSparesTheExempt(t *testing.T) {
	pool, evicted := New(func() int64 { return 100 }), ""
	for name, size := range map[string]int64{"exempt": 60, "large": 50, "small": 10} {
		holder := pool.NewHolder(func() { evicted += name })
		holder.SetExempt(name == "exempt")
		charge := holder.NewCharge()
		charge.Set(size)
	}
	pool.Enforce()
	if used, _ := pool.Stats(); evicted != "large" || used != 70 {
		t.Errorf("%q was evicted, and %d bytes are left", evicted, used)
	}
}
