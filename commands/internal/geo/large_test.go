package geo_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
)

// largeFleet is enough for a read of them all to be a long one.
const largeFleet = 20_000

// fillFleet adds drivers with long names, a deadline and fields, all within 0.2 degrees of 0 0.
func fillFleet(c *commandtest.Client, key string, count int) {
	random := rand.New(rand.NewPCG(1, 1))
	for id := range count {
		c.Do("GEOUPDATE", key, geotest.DecimalText(random.Float64()/5), geotest.DecimalText(random.Float64()/5), geotest.UUIDOf(id),
			"EX", "900", "FIELDS", "2", "seats", strconv.Itoa(1+id%8), "status", "free")
	}
}

// A midReply runs a function once, when the reply of a command first needs memory.
type midReply struct{ run func() }

func (m *midReply) Grant(_, _ int) bool {
	if run := m.run; run != nil {
		m.run = nil
		run()
	}
	return true
}

// Each read is stopped as it starts to reply. A writer must then get the whole key, and the reply must not show that.
func TestALongReadHoldsUpNoWriter(t *testing.T) {
	c := commandtest.NewClient(t)
	fillFleet(c, "master", largeFleet)
	c.Run("SADD blocked nobody", "ZADD few 1 a")
	reader := c.Connect()
	for _, line := range []string{
		"NEARBY g 0 0 WHERE seats > 4 WHERE seats < 5", "NEARBY g BYBOUNDS -1 -1 1 1 COUNT 10",
		"NEARBY g 0 0 100 km WITHDIST WITHFIELDS NOTIN blocked", "GEOSEARCH g FROMLONLAT 0 0 BYRADIUS 99 km ASC COUNT 15000",
		"GEOCELLS g 8", "FENCE.MEMBERS g all", "ZRANGE g 0 -1", "ZUNION 2 g few", "ZINTERCARD 2 g g", "SORT g ALPHA",
		"GEORADIUS g 0 0 99 km DESC",
	} {
		c.Run("COPY master g REPLACE", "FENCE.SET g all BYBOUNDS -1 -1 1 1 STREAM events MAXLEN 1")
		want := c.Run(line).String()
		wrote := make(chan struct{})
		reader.Session.Out.Buf, reader.Session.Out.Budget = nil, &midReply{func() {
			go func() {
				defer close(wrote)
				c.Run("GEOUPDATE g 0.1 0.1 "+geotest.UUIDOf(0)+" FIELDS 1 seats 4.5", "ZPOPMIN g 200", "GEOADD g 0 0 a 0 0 b")
			}()
			select {
			case <-wrote:
			case <-time.After(20 * time.Second):
				t.Errorf("%s holds up a writer", line)
			}
		}}
		got := reader.Run(line).String()
		<-wrote
		if got != want {
			t.Errorf("%s\n got %.100s\nwant %.100s", line, got, want)
		}
	}
}

func TestOrderedCommandsOnAGeoKeyReadLittle(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Log.Records = make([]byte, 0, 8<<20)
	fillFleet(c, "g", largeFleet)
	c.Run("ZUNIONSTORE plain 1 g")
	middle := c.Run("ZSCORE g " + geotest.UUIDOf(7)).Text
	for _, line := range []string{
		"ZRANGE KEY 0 0", "ZREVRANGE KEY 500 510 WITHSCORES", "ZPOPMIN KEY", "ZPOPMAX KEY 3", "ZRANK KEY " + geotest.UUIDOf(7),
		"ZCOUNT KEY (" + middle + " +inf", "ZREMRANGEBYSCORE KEY 1 2", "ZRANGEBYSCORE KEY " + middle + " +inf LIMIT 5 2",
		"ZREMRANGEBYRANK KEY 9000 9003",
	} {
		want := c.Run(strings.Replace(line, "KEY", "plain", 1)).String()
		if bytes := commandtest.AllocatedBy(func() { c.Want(strings.Replace(line, "KEY", "g", 1), want) }); bytes > largeFleet {
			t.Errorf("%s takes %d bytes", line, bytes)
		}
	}
	if bytes := commandtest.AllocatedBy(func() { c.Run("ZRANDMEMBER g") }); bytes > largeFleet {
		t.Errorf("ZRANDMEMBER takes %d bytes", bytes)
	}
}

func TestACopyOfALargeKeyIsEqualAndIndependent(t *testing.T) {
	c := commandtest.NewClient(t)
	fillFleet(c, "g", largeFleet)
	c.Run("FENCE.SET g zone BYBOUNDS 5 5 6 6 STREAM events", "COPY g copy")
	c.Do("RESTORE", "restored", "0", c.Run("DUMP g").Text)
	const all = " 0 0 100 km WITHCOORD WITHFIELDS"
	want := c.Run("NEARBY g" + all).String()
	c.Run("ZPOPMIN g 15000", "GEOCLAIM g 0 0 COUNT 3000 SET 1 status busy")
	c.Want("FENCE.LIST copy", `["zone"]`)
	if c.Run("NEARBY copy"+all).String() != want || c.Run("NEARBY restored"+all).String() != want {
		t.Error("a copy differs")
	}
	c.Run("FENCE.DEL copy zone", "FENCE.DEL restored zone") // a fence would keep its key
	c.Advance(901 * time.Second)
	c.Want("EXISTS copy restored", "0")
}

func TestAFenceOverEveryoneWritesWhatItsStreamKeeps(t *testing.T) {
	c := commandtest.NewClient(t)
	fillFleet(c, "g", largeFleet)
	names := c.Run("NEARBY g BYBOUNDS -1 -1 1 1").Strings()
	for i, line := range []string{"FENCE.SET g all BYBOUNDS -1 -1 1 1 STREAM events MAXLEN 10", "FENCE.DEL g all"} {
		c.Log.Records = append(make([]byte, 0, len(c.Log.Records)+1<<20), c.Log.Records...)
		if bytes := commandtest.AllocatedBy(func() { c.Run(line) }); bytes > 32*largeFleet { // less than their names alone
			t.Errorf("%s takes %d bytes", line, bytes)
		}
		events := c.Run("XRANGE events - +").Elems
		for j, e := range events {
			if fields := e.Elems[1].Strings(); fields[1] != []string{"enter", "exit"}[i] || fields[5] != names[largeFleet-10+j] {
				t.Errorf("after %s, event %d is %v", line, j, fields)
			}
		}
		info := c.Run("XINFO STREAM events").String()
		if len(events) != 10 || !strings.Contains(info, fmt.Sprint(`"entries-added" `, (i+1)*largeFleet)) {
			t.Errorf("after %s the stream is %s", line, info)
		}
	}
}

func TestAKeyShrinksWithItsMembers(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Log.Records = make([]byte, 0, 16<<20)
	size := func(key string) int64 { return c.Run("MEMORY USAGE " + key).Int }
	empty := geotest.HeapInUse()
	fillFleet(c, "g", largeFleet)
	removeFrom := func(first, end int) {
		for id := first; id < end; id++ {
			c.Do("ZREM", "g", geotest.UUIDOf(id))
		}
		c.Advance(time.Second)
	}
	removeFrom(largeFleet/10, largeFleet)
	shrunken := geotest.HeapInUse() - empty
	fillFleet(c, "fresh", largeFleet/10)
	if fresh := geotest.HeapInUse() - empty - shrunken; shrunken > 2*fresh || size("g") > 2*size("fresh") {
		t.Errorf("the key takes %.0f bytes and counts %d; a fresh copy %.0f and %d", shrunken, size("g"), fresh, size("fresh"))
	}
	removeFrom(1, largeFleet/10)
	if size("g") > 1500 {
		t.Errorf("one member counts %d bytes", size("g"))
	}
}

func TestAKeyFollowsFieldsThatGrow(t *testing.T) {
	c := commandtest.NewClient(t)
	report := func(key string, size int) {
		for id := range 2000 {
			c.Do("GEOUPDATE", key, "1", geotest.DecimalText(float64(id)/100), geotest.UUIDOf(id), "FIELDS", "1", "trace", strings.Repeat("x", size))
		}
	}
	for size := 0; size <= 980; size += 70 {
		report("grown", size)
	}
	report("fresh", 980)
	if grown, fresh := c.Run("MEMORY USAGE grown").Int, c.Run("MEMORY USAGE fresh").Int; grown > fresh*3/2 {
		t.Errorf("the key takes %d bytes, and a fresh copy %d", grown, fresh)
	}
}

func TestAnExpiredKeyIsReclaimedBetweenPolls(t *testing.T) {
	c := commandtest.NewClient(t)
	fillFleet(c, "g", largeFleet)
	c.Skip(901 * time.Second)
	for c.Keyspace.Sweep(time.Millisecond) {
		c.Want("NEARBY g 0 0", "[]")
	}
	c.Want("DBSIZE", "0")
}

// The removals arrive in the middle of a read, so their records cannot be freed then, and no write follows.
func TestAReplicaFreesWhatALongReadHeldBack(t *testing.T) {
	primary, replica := commandtest.NewClient(t), commandtest.NewClient(t)
	replica.Keyspace.SetReplica(true)
	applier, applied := replica.Keyspace.NewApplier(), 0
	catchUp := func() {
		if err := applier.Apply(primary.Log.Records[applied:]); err != nil {
			t.Error(err)
		}
		applied = len(primary.Log.Records)
	}
	fillFleet(primary, "g", largeFleet)
	catchUp()
	primary.Run("ZREMRANGEBYRANK g 2000 -1")
	replica.Session.Out.Buf, replica.Session.Out.Budget = nil, &midReply{catchUp}
	replica.Run("NEARBY g 0 0 100 km")
	replica.Advance(time.Second)
	if got, want := replica.Run("MEMORY USAGE g").Int, primary.Run("MEMORY USAGE g").Int; got > want*3/2 {
		t.Errorf("the replica's key takes %d bytes, and the primary's %d", got, want)
	}
	replica.Advance(time.Hour)
	if len(replica.Log.Records) != applied {
		t.Error("the replica has logged changes of its own")
	}
}

func TestDrawsAmongPolarMembersSortThemOnce(t *testing.T) {
	c := commandtest.NewClient(t)
	fillFleet(c, "g", largeFleet)
	for id := range 1000 {
		c.Run(fmt.Sprint("GEOUPDATE g 0 88.", id, " ", id))
	}
	if bytes := commandtest.AllocatedBy(func() { c.Run("ZRANDMEMBER g 1000") }); bytes > 1000*largeFleet {
		t.Errorf("the draws take %d bytes", bytes)
	}
}
