package commands

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

// TestDifferential in integration compares the replies with Redis's. These tests cover what it cannot.

func (c *testClient) fillSortedSet(key string, size int) {
	for i := range size {
		c.do("ZADD", key, strconv.Itoa(i), fmt.Sprint("m", i))
	}
}

func TestLargeSortedSet(t *testing.T) {
	c := newClient(t)
	c.fillSortedSet("z", 5000)
	c.want("ZRANK z m4321", "4321")
	c.want("ZREVRANK z m4321", "678")
	c.want("ZCOUNT z (10 4000", "3990")
	c.want("ZRANGE z +inf -inf BYSCORE REV LIMIT 3000 2", `["m1999" "m1998"]`)
	c.want("ZRANGE z -inf +inf BYSCORE LIMIT 4999 9223372036854775807", `["m4999"]`)
	c.want("ZREMRANGEBYRANK z 1 -3", "4997")
	c.want("ZPOPMAX z", `["m4999" "4999"]`)
	c.want("ZRANGE z -9223372036854775808 9223372036854775807", `["m0" "m4998"]`)
}

func TestBlockedPopsAreServedInOrder(t *testing.T) {
	srv := newServer(t)
	first, second, third, late, writer := srv.connect(), srv.connect(), srv.connect(), srv.connect(), srv.connect()
	first.send("BZPOPMIN other z 0")
	second.send("BZPOPMAX z 0")
	third.send("BZMPOP 0 1 z MIN COUNT 5")
	late.send("BZPOPMIN z 3600")
	writer.want("ZADD z 1 a 2 b 3 c 4 d", "4")
	first.wantNext(`["z" "a" "1"]`)
	second.wantNext(`["z" "d" "4"]`)
	third.wantNext(`["z" [["b" "2"] ["c" "3"]]]`)
	srv.advance(2 * time.Hour)
	late.wantNext("nil")

	first.send("BZPOPMIN places 0")
	writer.want("GEOADD places 1 1 a", "1")
	first.wantNext(`["places" "a" "3377822707026402"]`)
	writer.want("EXISTS z places", "0")
}

func TestZScanFindsEveryMemberThatStays(t *testing.T) {
	for _, add := range []string{"ZADD k 7 %s", "GEOADD k 1 1 %s"} {
		c, seen := newClient(t), map[string]bool{}
		for i := range 2000 {
			c.run(fmt.Sprintf(add, fmt.Sprint("stays", i)))
		}
		pages := 0
		for position := "0"; pages == 0 || position != "0"; pages++ {
			page := c.do("ZSCAN", "k", position, "MATCH", "stays*", "COUNT", "100")
			for pair := range slices.Chunk(page.Elems[1].Strings(), 2) {
				seen[pair[0]] = true
			}
			for i := range 30 {
				c.run(fmt.Sprintf(add, fmt.Sprint("new", pages, "-", i)))
			}
			position = page.Elems[0].Text
		}
		if len(seen) != 2000 || pages < 5 {
			t.Errorf("%s: %d members in %d pages", add, len(seen), pages)
		}
	}
}

func TestZRandMemberDrawsEvenly(t *testing.T) {
	c := newClient(t)
	c.fillSortedSet("z", 10)
	for _, count := range []int{4, -4} {
		draws := map[string]int{}
		for range 1000 {
			drawn := c.do("ZRANDMEMBER", "z", strconv.Itoa(count)).Strings()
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
	c.wantError("ZRANDMEMBER z -9223372036854775807", "out of range")
}

func TestGeoKeyChangesFormAndKeepsItsDeadline(t *testing.T) {
	c := newClient(t)
	c.run("GEOADD k 1 1 a", "PEXPIRE k 5000", "ZADD k 3378191666521995 b")
	c.want("OBJECT ENCODING k", `"geoindex"`)
	c.want("GEOSEARCH k FROMLONLAT 2 2 BYRADIUS 1 m", `["b"]`)
	c.want("ZADD k NX 0.5 a", "0")
	c.want("OBJECT ENCODING k", `"geoindex"`)

	c.want("ZADD k 0.5 odd", "1")
	c.want("GEOADD k 3 3 c", "1")
	c.want("OBJECT ENCODING k", `"listpack"`)
	c.want("GEOSEARCH k FROMLONLAT 0 0 BYRADIUS 999 km DESC", `["c" "b" "a"]`)

	c.run("ZREM k odd", "GEOADD k 4 4 d")
	c.want("OBJECT ENCODING k", `"geoindex"`)
	c.want("ZRANGE k 0 -1", `["a" "b" "c" "d"]`)
	c.want("PTTL k", "5000")
}

func TestLargeSortedSetIsIndexedOnceItsOddScoresAreGone(t *testing.T) {
	c := newClient(t)
	c.fillSortedSet("k", 200)
	c.run("ZADD k -1 popped 0.5 removed 1.5 rescored")
	for _, line := range []string{"ZPOPMIN k", "ZREM k removed", "ZINCRBY k 0.5 rescored"} {
		c.run("GEOADD k 1 1 a")
		c.want("OBJECT ENCODING k", `"skiplist"`)
		c.run(line)
	}
	c.run("GEOADD k 1 1 a")
	c.want("OBJECT ENCODING k", `"geoindex"`)
	c.want("ZSCORE k m199", `"199"`)
}

func TestSortLooksUpPatterns(t *testing.T) {
	c := newClient(t)
	c.run("RPUSH ids 1 2 3", "MSET rank:1 30 rank:2 10", "HSET user:1 name ann", "HSET user:3 name cy", "GEOADD rank:3 1 1 a")
	c.want("SORT ids BY rank:* GET # GET user:*->name", `["3" "cy" "2" nil "1" "ann"]`)
	c.want("SORT ids BY user:*->name ALPHA DESC", `["3" "1" "2"]`)
	c.run("MULTI", "SORT ids BY rank:* LIMIT 1 5 STORE ids", "LRANGE ids 0 -1")
	c.want("EXEC", `[2 ["2" "1"]]`)
}

// benchmarkCommands runs prepared commands as a pipeline does.
func benchmarkCommands(b *testing.B, c *testClient, line func(random *rand.Rand) string) {
	random, commands := rand.New(rand.NewPCG(1, 1)), make([][][]byte, 1<<16)
	for i := range commands {
		for _, word := range c.words(line(random)) {
			commands[i] = append(commands[i], []byte(word))
		}
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		c.session.Execute(commands[i%len(commands)])
		c.session.Out.Buf = c.session.Out.Buf[:0]
	}
	c.session.EndBatch()
}

func BenchmarkZAdd(b *testing.B) {
	benchmarkCommands(b, newClient(b), func(random *rand.Rand) string {
		return fmt.Sprintf("ZADD z %d element:%012d", random.IntN(1e6), random.IntN(30_000))
	})
}
