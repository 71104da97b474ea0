package fences_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
	"github.com/ninegrid/ninegrid/engine"
)

type fenceEvent struct {
	id, event, fence, member, lon, lat, reason string
}

// takeEvents returns a stream's events and removes them.
func takeEvents(c *commandtest.Client, stream string) (events []fenceEvent) {
	for _, entry := range c.Run("XRANGE " + stream + " - +").Elems {
		f := entry.Elems[1].Strings()
		events = append(events, fenceEvent{entry.Elems[0].Text, f[1], f[3], f[5], f[7], f[9], f[11]})
	}
	c.Run("XTRIM " + stream + " MAXLEN 0")
	return events
}

// wantEvents compares what has come to the stream s since the last call.
func wantEvents(c *commandtest.Client, want ...string) {
	c.T.Helper()
	var got []string
	for _, e := range takeEvents(c, "s") {
		got = append(got, strings.Join([]string{e.event, e.fence, e.member, e.reason}, " "))
	}
	if !slices.Equal(got, want) {
		c.T.Errorf("events\n got %q\nwant %q", got, want)
	}
}

const unitSquare = " BYBOUNDS 0 0 1 1 STREAM s"

func TestFenceEditsFireEvents(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 0.5 0.25 a", "GEOUPDATE k 1.5 0.5 b", "GEOUPDATE k 2.5 0.5 c")
	geotest.WantBare(c, "FENCE.SET k f BYBOUNDS 0 0 2 1 STREAM s", "1")
	geotest.WantBare(c, "XRANGE s - + COUNT 1", fmt.Sprintf(
		"[[%d-0 [event enter fence f member a lon 0.5 lat 0.25 reason fence]]]", commandtest.Epoch))
	wantEvents(c, "enter f a fence", "enter f b fence")
	geotest.WantBare(c, "FENCE.SET k f BYBOUNDS 1 0 3 1 STREAM s", "0")
	geotest.WantBare(c, "FENCE.SET k f BYBOUNDS 1 0 3 1 STREAM s", "0")
	wantEvents(c, "exit f a fence", "enter f c fence")
	c.Run("FENCE.SET k f BYBOUNDS 1 0 3 1 STREAM other")
	wantEvents(c, "exit f b fence", "exit f c fence")
	c.Run("FENCE.SET k f BYBOUNDS 1 0 2 1 STREAM s")
	geotest.WantBare(c, "XLEN other", "4")
	geotest.WantBare(c, "FENCE.DEL k f f unknown", "1")
	wantEvents(c, "enter f b fence", "exit f b fence")

	c.Run("GEOUPDATE k -179.9 0 p", "FENCE.SET k circle FROMLONLAT 179.9 0 BYRADIUS 100 km STREAM s")
	c.Run("GEOUPDATE k -179 0 p", "GEOUPDATE k -179.9 0 p", "DEL k")
	wantEvents(c, "enter circle p fence", "exit circle p move", "enter circle p move", "end circle  deleted")
}

func TestFilteredFenceFollowsFields(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k f WHERE status = free"+unitSquare, "GEOUPDATE k 0.5 0.5 a FIELDS 1 status free",
		"GEOFSET k a status busy", "GEOFSET k a status free", "GEOFSET k a note x", "GEOFDEL k a status",
		"GEOUPDATE k 0.6 0.6 a FIELDS 1 status free", "GEOCLAIM k 0 0 SET 1 status busy")
	wantEvents(c, "enter f a move", "exit f a fields", "enter f a fields", "exit f a fields", "enter f a fields",
		"exit f a fields")
}

func TestExpiryFiresOneExit(t *testing.T) {
	c := commandtest.NewClient(t)
	for i := range 12_000 {
		c.Run(fmt.Sprintf("FENCE.SET k far%d FROMLONLAT 2.%05d 2 BYRADIUS 5 m STREAM far%d", i, i*8, i%2000))
	}
	c.Run("FENCE.SET k f"+unitSquare, "GEOUPDATE k 0.5 0.5 a EX 1")
	c.Advance(2 * time.Second)
	wantEvents(c, "enter f a move", "exit f a expired")
	geotest.WantBare(c, "DBSIZE", "2")

	// A write or a fence that meets a member before the sweep does ends its visit first.
	c.Run("GEOUPDATE k 0.5 0.5 a EX 1", "GEOUPDATE k 0.5 0.5 b EX 1")
	c.Skip(2 * time.Second)
	geotest.WantBare(c, "FENCE.MEMBERS k f", "[]")
	c.Run("GEOUPDATE k 0.5 0.5 a", "FENCE.SET k g BYBOUNDS 0 0 1 1 STREAM s")
	c.Advance(0)
	wantEvents(c, "enter f a move", "enter f b move", "exit f a expired", "enter f a move", "exit f b expired",
		"enter g a fence")
}

func TestDwellFiresOnceAVisit(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k f DWELL 10"+unitSquare, "GEOUPDATE k 0.5 0.5 stays", "GEOUPDATE k 0.5 0.5 passes",
		"GEOUPDATE k 0.5 0.5 expires PX 9900")
	c.Advance(9 * time.Second)
	c.Run("GEOUPDATE k 0.6 0.6 stays", "GEOUPDATE k 5 5 passes")
	takeEvents(c, "s")
	c.Advance(time.Second)
	c.Advance(time.Hour)
	wantEvents(c, "exit f expires expired", "dwell f stays time")

	c.Run("GEOUPDATE k 0.5 0.5 passes")
	c.Skip(10 * time.Second)
	c.Run("ZREM k passes", "FENCE.SET k f DWELL 5"+unitSquare)
	wantEvents(c, "enter f passes move", "dwell f passes time", "exit f passes deleted")

	// The timer is data: a server that starts from the log goes on with it.
	restarted := commandtest.NewClient(t)
	if err := restarted.Keyspace.NewApplier().Apply(c.Log.Records); err != nil {
		t.Fatal(err)
	}
	restarted.Now.Store(c.Now.Load())
	restarted.Advance(4 * time.Second)
	wantEvents(restarted)
	restarted.Advance(time.Second)
	wantEvents(restarted, "dwell f stays time")
}

func TestAnUnfitStreamRefusesWritesWholeAndKeepsWhatTimeCauses(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k f WHERE n != 1 DWELL 1"+unitSquare, "GEOUPDATE k -5 -5 a FIELDS 1 n 0",
		"GEOUPDATE k 0.5 0.5 b EX 5 FIELDS 1 n 0", "GEOUPDATE k 9 9 c", "SET s text")
	before, inside := c.Keyspace.Digest(), c.Run("ZSCORE k b").Text
	for _, line := range []string{
		"GEOUPDATE k 0.5 0.5 a", "GEOADD k 7 7 c 0.5 0.5 a", "GEOADD k 7 7 a 0.5 0.5 a", "ZADD k 1 c " + inside + " a",
		"ZINCRBY k -1000000000000000 b", "ZREM k a b", "ZPOPMIN k 2", "BZMPOP 0 1 k MAX COUNT 2", "GEOFSET k b n 1",
		"ZREMRANGEBYRANK k 0 -1", "GEOCLAIM k -5 -5 COUNT 2 SET 1 n 1", "FENCE.DEL k f", "FENCE.SET k g" + unitSquare,
		"FENCE.SET k f BYBOUNDS 0 0 1 1 STREAM other",
	} {
		c.WantError(line, `the key "s" is not a stream`)
	}
	if c.Keyspace.Digest() != before {
		t.Error("a refused write changed the data")
	}
	geotest.WantBare(c, "GEOADD k CH 8 8 c -6 -6 a", "2")
	c.Advance(time.Minute)
	geotest.WantBare(c, "FENCE.GET k f",
		"[shape [BYBOUNDS 0 0 1 1] filters [WHERE n != 1] dwell 1 stream s maxlen nil dropped 0 waiting 2]")
	geotest.WantBare(c, "ZCARD k", "2")

	// The events wait through a restart, and come before any later one.
	c = c.Reopen()
	c.Run("DEL s", "GEOUPDATE k 0.5 0.5 b FIELDS 1 n 0")
	wantEvents(c, "dwell f b time", "exit f b expired", "enter f b move")

	// They outlive their fence, and need no write to deliver them.
	c.Run("FENCE.SET k f EX 1"+unitSquare, "SET s text")
	c.Advance(time.Minute)
	c.CheckReplay()
	c.Run("ZREM k a b c", "DEL s")
	c.Advance(time.Second)
	wantEvents(c, "exit f b fence")
	geotest.WantBare(c, "EXISTS k", "0")
}

func TestPhaseMoveFiresTheFencesOfBothKeysOrNeither(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET one f"+unitSquare, "FENCE.SET two g"+unitSquare, "FENCE.SET three h BYBOUNDS 0 0 1 1 STREAM text",
		"SET text x", "GEOUPDATE one 0.5 0.5 a", "PHASE.MOVE one two a")
	c.WantError("PHASE.MOVE two three a", "is not a stream")
	wantEvents(c, "enter f a move", "exit f a deleted", "enter g a move")
	geotest.WantBare(c, "FENCE.MEMBERS two g", "[a]")
}

func TestFenceGetReturnsWhatSetTakes(t *testing.T) {
	c := commandtest.NewClient(t)
	const filters = "WHERE STREAM = STREAM WHERE age <= 2.5 WHEREIN car 2 cab van " +
		"ANYOF 3 a = x b != y c > 1790000000123456001 WHERE d < 1790000000123456003"
	for _, shape := range []string{
		"FROMLONLAT 2.5 49.01 BYRADIUS 1.5 mi", "FROMLONLAT 0 0 BYBOX 3 4 km", "FROMLONLAT 1 1 BYCELL 6 RING 0",
		"BYBOUNDS 179 -1 -179 1", "BYPOLYGON 3 0 0 1 0 0.5 1", "BYPATH 2 0 0 1 1 2.5 km", "FROMMEMBER STREAM BYRADIUS 5 m",
	} {
		c.Run("FENCE.SET k f " + shape + " " + filters + " MAXLEN 7 STREAM s")
		geotest.WantBare(c, "FENCE.GET k f", "[shape ["+shape+"] filters ["+filters+"] dwell nil stream s maxlen 7 dropped 0]")
	}
	geotest.WantBare(c, "COMMAND GETKEYS FENCE.SET k STREAM "+filters+unitSquare, "[k s]")
	c.Run("ZADD plain 1 a")
	for _, key := range []string{"k", "missing", "plain"} {
		geotest.WantBare(c, "FENCE.GET "+key+" g", "nil")
		geotest.WantBare(c, "FENCE.MEMBERS "+key+" g", "[]")
		geotest.WantBare(c, "FENCE.DEL "+key+" g", "0")
		geotest.WantBare(c, "FENCE.AT "+key+" 9 9", "[]")
	}
	c.Run("SET text x")
	for line, cause := range map[string]string{
		"FENCE.SET k f DWELL 1 MAXLEN 1 STREAM s":    "needs a shape",
		"FENCE.SET k f BYBOUNDS 0 0 1 1 MOVES":       "needs STREAM",
		"FENCE.SET k f BYBOUNDS 0 0 1 1 STREAM k":    "cannot be the geo key",
		"FENCE.SET k f BYRADIUS 1 m STREAM s":        "need an origin",
		"FENCE.SET k f BYPOLYGON 2 0 0 1 1 STREAM s": "at least 3 vertices",
		"FENCE.SET k f DWELL 0" + unitSquare:         "DWELL '0'",
		"FENCE.SET k f IN set" + unitSquare:          "syntax error at 'IN'",
		"FENCE.SET k f STREAM t" + unitSquare:        "more than one STREAM",
		"FENCE.SET text f" + unitSquare:              "WRONGTYPE",
		"FENCE.LIST text":                            "WRONGTYPE",
		"FENCE.AT k 37 -122":                         "longitude comes first",
	} {
		c.WantError(line, cause)
	}
}

func TestFencesBelongToTheirKey(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k f MAXLEN 2" + unitSquare)
	for line, reply := range map[string]string{
		"EXISTS k": "1", "ZCARD k": "0", "ZPOPMIN k": "[]", "ZRANDMEMBER k": "nil",
		"ZRANDMEMBER k -2": "[]", "ZRANGE k 0 -1": "[]", "NEARBY k 0 0": "[]", "SORT k": "[]",
	} {
		geotest.WantBare(c, line, reply)
	}
	c.Run("GEOADD k 0.5 0.5 a 0.5 0.5 b 0.5 0.5 c", "COPY k copy", "RENAME k moved")
	wantEvents(c, "enter f b move", "enter f c move")
	c.Do("RESTORE", "restored", "0", c.Run("DUMP moved").Text)
	geotest.WantBare(c, "FENCE.LIST copy", "[f]")
	geotest.WantBare(c, "FENCE.LIST restored", "[f]")
	geotest.WantBare(c, "ZCARD restored", "3")
	c.WantError("ZADD moved -1 a", "would drop its fences")

	c.Run("MOVE moved 1", "MULTI", "SELECT 1", "ZREM moved a b c", "FENCE.LIST moved")
	geotest.WantBare(c, "EXEC", "[OK 3 [f]]")
	wantEvents(c, "exit f b deleted", "exit f c deleted")
	c.Run("FENCE.DEL moved f")
	geotest.WantBare(c, "EXISTS moved", "0")
}

func TestFenceStreamsObeyAccessRules(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("FENCE.SET k f"+unitSquare, "ACL SETUSER narrow on nopass ~k* +@all")
	payload := c.Run("DUMP k").Text
	c.Run("AUTH narrow x", "GEOUPDATE k 5 5 a")
	c.WantError("FENCE.SET k g"+unitSquare, "NOPERM")
	c.WantError("GEOUPDATE k 0.5 0.5 a", "NOPERM")
	c.WantError("COPY k k2", "NOPERM")
	c.WantError("NEARBY k BYFENCE theirs f", "NOPERM")
	if reply := c.Do("RESTORE", "k2", "0", payload); !strings.Contains(reply.String(), "NOPERM") {
		t.Errorf("RESTORE of a fence with another's stream gives %s", reply)
	}
	geotest.WantBare(c, "FENCE.MEMBERS k f", "[]")
}

func TestAnEventWakesABlockedReaderAndSharesItsCausesRecord(t *testing.T) {
	srv := commandtest.NewServer(t)
	c, reader := srv.Connect(), srv.Connect()
	c.Run("FENCE.SET k f"+unitSquare, "GEOUPDATE k 5 5 a")
	reader.Send("XREAD BLOCK 0 STREAMS s $")
	start, before := len(c.Log.Records), c.Keyspace.Digest()
	c.Run("GEOUPDATE k 0.5 0.5 a")
	if got := reader.Receive().String(); !strings.Contains(got, `"enter"`) {
		t.Errorf("the reader got %s", got)
	}
	for end := start; end < len(c.Log.Records); end++ {
		torn := engine.New(engine.Options{Types: commands.Types()})
		_ = torn.NewApplier().Apply(c.Log.Records[:end])
		if torn.Digest() != before {
			t.Fatalf("the first %d bytes of the move's record change the data", end-start)
		}
	}
}

func TestEventsAlternateUnderConcurrentWrites(t *testing.T) {
	srv := commandtest.NewServer(t)
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		c, random := srv.Connect(), rand.New(rand.NewPCG(seed, 3))
		writers.Go(func() {
			for range 2500 {
				id, name := random.IntN(1500), random.IntN(3)
				line := fmt.Sprint("GEOUPDATE k ", 2*random.Float64(), " 0.5 ", id, " PX ", 1+random.IntN(400))
				switch random.IntN(100) {
				case 0:
					line = fmt.Sprintf("FENCE.SET k f%d BYBOUNDS %v 0 1.5 1 DWELL 1 STREAM s%d",
						name, random.Float64(), name)
				case 4:
					line = fmt.Sprintf("FENCE.SET k near%d FROMMEMBER %[1]d BYRADIUS 20 km MARGIN 20 km MOVES CROSSINGS STREAM s%[1]d", name)
				case 5, 6:
					line = fmt.Sprint("GEOUPDATE k ", 2*random.Float64(), " 0.5 ", name, " PX 50")
				case 7:
					line = []string{"FENCE.NEARBY k 1 0.5 WITHDIST", "FENCE.MEMBERS k near0", "DUMP k"}[name]
				case 1, 2:
					line = fmt.Sprint("ZREM k ", id)
				case 3:
					c.Advance(time.Millisecond)
				}
				if reply := c.Do(strings.Fields(line)...); reply.Err() != nil {
					t.Errorf("%s: %s", line, reply)
				}
			}
		})
	}
	writers.Wait()
	c := srv.Connect()
	c.Advance(time.Minute)
	visits := newVisitLedger(t)
	visits.read(c, "s0", "s1", "s2")
	if len(visits.open) != 0 || visits.events < 1000 {
		t.Errorf("%d visits outlive their members, after %d events", len(visits.open), visits.events)
	}
}

func TestMemoryLevelsOffUnderChurnWithFences(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Keyspace.SetLog(nil)
	t.Cleanup(func() { c.Run("FLUSHALL") }) // the log is empty
	c.Run("FENCE.SET k f BYBOUNDS 103 30 104 31 DWELL 60 STREAM s MAXLEN 100")
	const batch = 10_000
	d := geotest.NewCityDriver(c, 0, "GEOUPDATE k LON LAT ID EX 1 FIELDS 1 status free")
	var early float64
	for round := range 20 {
		for i := range batch {
			d.StepAs(1e8 + round*batch + i)
		}
		c.Session.EndBatch()
		c.Advance(600 * time.Millisecond)
		if round == 3 {
			early = geotest.HeapInUse()
		}
	}
	if growth := geotest.HeapInUse() - early; growth > 16*batch {
		t.Errorf("the heap grew by %.0f bytes over %d more ids", growth, 16*batch)
	}
}

func BenchmarkFences(b *testing.B) {
	c := commandtest.NewClient(b)
	geotest.FillCity(c, 1e6, "GEOUPDATE k LON LAT ID")
	geotest.BenchmarkInCity(b, c, "none", "GEOUPDATE k LON LAT ID")
	geotest.FillCity(c, 1e5, "FENCE.SET k ID FROMLONLAT LON LAT BYRADIUS 5 m STREAM s MAXLEN 100000")
	geotest.BenchmarkInCity(b, c, "100000", "GEOUPDATE k LON LAT ID")
}
