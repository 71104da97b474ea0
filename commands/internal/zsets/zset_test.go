package zsets_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// TestDifferential in integration compares the replies with Redis's. These tests cover what it cannot.

func fillSortedSet(c *commandtest.Client, key string, size int) {
	for i := range size {
		c.Do("ZADD", key, strconv.Itoa(i), fmt.Sprint("m", i))
	}
}

func TestLargeSortedSet(t *testing.T) {
	c := commandtest.NewClient(t)
	fillSortedSet(c, "z", 5000)
	c.Want("ZRANK z m4321", "4321")
	c.Want("ZREVRANK z m4321", "678")
	c.Want("ZCOUNT z (10 4000", "3990")
	c.Want("ZRANGE z +inf -inf BYSCORE REV LIMIT 3000 2", `["m1999" "m1998"]`)
	c.Want("ZRANGE z -inf +inf BYSCORE LIMIT 4999 9223372036854775807", `["m4999"]`)
	c.Want("ZREMRANGEBYRANK z 1 -3", "4997")
	c.Want("ZPOPMAX z", `["m4999" "4999"]`)
	c.Want("ZRANGE z -9223372036854775808 9223372036854775807", `["m0" "m4998"]`)
}

func TestBlockedPopsAreServedInOrder(t *testing.T) {
	srv := commandtest.NewServer(t)
	first, second, third, late, writer := srv.Connect(), srv.Connect(), srv.Connect(), srv.Connect(), srv.Connect()
	first.Send("BZPOPMIN other z 0")
	second.Send("BZPOPMAX z 0")
	third.Send("BZMPOP 0 1 z MIN COUNT 5")
	late.Send("BZPOPMIN z 3600")
	writer.Want("ZADD z 1 a 2 b 3 c 4 d", "4")
	first.WantNext(`["z" "a" "1"]`)
	second.WantNext(`["z" "d" "4"]`)
	third.WantNext(`["z" [["b" "2"] ["c" "3"]]]`)
	srv.Advance(2 * time.Hour)
	late.WantNext("nil")

	first.Send("BZPOPMIN places 0")
	writer.Want("GEOADD places 1 1 a", "1")
	first.WantNext(`["places" "a" "3377822707026402"]`)
	writer.Want("EXISTS z places", "0")
}

func TestZScanFindsEveryMemberThatStays(t *testing.T) {
	for _, add := range []string{"ZADD k 7 %s", "GEOADD k 1 1 %s"} {
		c, seen := commandtest.NewClient(t), map[string]bool{}
		for i := range 2000 {
			c.Run(fmt.Sprintf(add, fmt.Sprint("stays", i)))
		}
		pages := 0
		for position := "0"; pages == 0 || position != "0"; pages++ {
			page := c.Do("ZSCAN", "k", position, "MATCH", "stays*", "COUNT", "100")
			for pair := range slices.Chunk(page.Elems[1].Strings(), 2) {
				seen[pair[0]] = true
			}
			for i := range 30 {
				c.Run(fmt.Sprintf(add, fmt.Sprint("new", pages, "-", i)))
			}
			position = page.Elems[0].Text
		}
		if len(seen) != 2000 || pages < 5 {
			t.Errorf("%s: %d members in %d pages", add, len(seen), pages)
		}
	}
}

func TestZRandMemberDrawsEvenly(t *testing.T) {
	c := commandtest.NewClient(t)
	fillSortedSet(c, "z", 10)
	for _, count := range []int{4, -4} {
		draws := map[string]int{}
		for range 1000 {
			drawn := c.Do("ZRANDMEMBER", "z", strconv.Itoa(count)).Strings()
			for _, member := range drawn {
				draws[member]++
			}
			slices.Sort(drawn)
			if len(drawn) != 4 || count > 0 && len(slices.Compact(drawn)) != 4 {
				t.Fatalf("count %d drew %q", count, drawn)
			}
		}
		for i := range 10 {
			if n := draws[fmt.Sprint("m", i)]; n < 320 || n > 480 {
				t.Errorf("count %d drew m%d %d times, not about 400", count, i, n)
			}
		}
	}
	c.WantError("ZRANDMEMBER z -9223372036854775807", "out of range")
}

func TestGeoKeyChangesFormAndKeepsItsDeadline(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOADD k 1 1 a", "PEXPIRE k 5000", "ZADD k 3378191666521995 b")
	c.Want("OBJECT ENCODING k", `"geoindex"`)
	c.Want("GEOSEARCH k FROMLONLAT 2 2 BYRADIUS 1 m", `["b"]`)
	c.Want("ZADD k NX 0.5 a", "0")
	c.Want("OBJECT ENCODING k", `"geoindex"`)

	c.Want("ZADD k 0.5 odd", "1")
	c.Want("GEOADD k 3 3 c", "1")
	c.Want("OBJECT ENCODING k", `"listpack"`)
	c.Want("GEOSEARCH k FROMLONLAT 0 0 BYRADIUS 999 km DESC", `["c" "b" "a"]`)

	c.Run("ZREM k odd", "GEOADD k 4 4 d")
	c.Want("OBJECT ENCODING k", `"geoindex"`)
	c.Want("ZRANGE k 0 -1", `["a" "b" "c" "d"]`)
	c.Want("PTTL k", "5000")
}

func TestLargeSortedSetIsIndexedOnceItsOddScoresAreGone(t *testing.T) {
	c := commandtest.NewClient(t)
	fillSortedSet(c, "k", 200)
	c.Run("ZADD k -1 popped 0.5 removed 1.5 rescored")
	for _, line := range []string{"ZPOPMIN k", "ZREM k removed", "ZINCRBY k 0.5 rescored"} {
		c.Run("GEOADD k 1 1 a")
		c.Want("OBJECT ENCODING k", `"skiplist"`)
		c.Run(line)
	}
	c.Run("GEOADD k 1 1 a")
	c.Want("OBJECT ENCODING k", `"geoindex"`)
	c.Want("ZSCORE k m199", `"199"`)
}

func TestSortLooksUpPatterns(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("RPUSH ids 1 2 3", "MSET rank:1 30 rank:2 10", "HSET user:1 name ann", "HSET user:3 name cy", "GEOADD rank:3 1 1 a")
	c.Want("SORT ids BY rank:* GET # GET user:*->name", `["3" "cy" "2" nil "1" "ann"]`)
	c.Want("SORT ids BY user:*->name ALPHA DESC", `["3" "1" "2"]`)
	c.Run("MULTI", "SORT ids BY rank:* LIMIT 1 5 STORE ids", "LRANGE ids 0 -1")
	c.Want("EXEC", `[2 ["2" "1"]]`)
}

func BenchmarkZAdd(b *testing.B) {
	commandtest.BenchmarkCommands(b, commandtest.NewClient(b), func(random *rand.Rand) string {
		return fmt.Sprintf("ZADD z %d element:%012d", random.IntN(1e6), random.IntN(30_000))
	})
}
