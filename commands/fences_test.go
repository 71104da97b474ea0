package commands

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/engine"
)

type fenceEvent struct {
	id, event, fence, member, lon, lat, reason string
}

// takeEvents returns a stream's events and removes them.
func (c *testClient) takeEvents(stream string) (events []fenceEvent) {
	for _, entry := range c.run("XRANGE " + stream + " - +").Elems {
		f := entry.Elems[1].Strings()
		events = append(events, fenceEvent{entry.Elems[0].Text, f[1], f[3], f[5], f[7], f[9], f[11]})
	}
	c.run("XTRIM " + stream + " MAXLEN 0")
	return events
}

// wantEvents compares what has come to the stream s since the last call.
func (c *testClient) wantEvents(want ...string) {
	c.t.Helper()
	var got []string
	for _, e := range c.takeEvents("s") {
		got = append(got, strings.Join([]string{e.event, e.fence, e.member, e.reason}, " "))
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("events\n got %q\nwant %q", got, want)
	}
}

const unitSquare = " BYBOUNDS 0 0 1 1 STREAM s"

func TestFenceEditsFireEvents(t *testing.T) {
	c := newClient(t)
	c.run("GEOUPDATE k 0.5 0.25 a", "GEOUPDATE k 1.5 0.5 b", "GEOUPDATE k 2.5 0.5 c")
	c.wantBare("FENCE.SET k f BYBOUNDS 0 0 2 1 STREAM s", "1")
	c.wantBare("XRANGE s - + COUNT 1", fmt.Sprintf(
		"[[%d-0 [event enter fence f member a lon 0.5 lat 0.25 reason fence]]]", testEpoch))
	c.wantEvents("enter f a fence", "enter f b fence")
	c.wantBare("FENCE.SET k f BYBOUNDS 1 0 3 1 STREAM s", "0")
	c.wantBare("FENCE.SET k f BYBOUNDS 1 0 3 1 STREAM s", "0")
	c.wantEvents("exit f a fence", "enter f c fence")
	c.run("FENCE.SET k f BYBOUNDS 1 0 3 1 STREAM other")
	c.wantEvents("exit f b fence", "exit f c fence")
	c.run("FENCE.SET k f BYBOUNDS 1 0 2 1 STREAM s")
	c.wantBare("XLEN other", "4")
	c.wantBare("FENCE.DEL k f f unknown", "1")
	c.wantEvents("enter f b fence", "exit f b fence")

	c.run("GEOUPDATE k -179.9 0 p", "FENCE.SET k circle FROMLONLAT 179.9 0 BYRADIUS 100 km STREAM s")
	c.run("GEOUPDATE k -179 0 p", "GEOUPDATE k -179.9 0 p", "DEL k")
	c.wantEvents("enter circle p fence", "exit circle p move", "enter circle p move")
}

func TestFilteredFenceFollowsFields(t *testing.T) {
	c := newClient(t)
	c.run("FENCE.SET k f WHERE status = free"+unitSquare, "GEOUPDATE k 0.5 0.5 a FIELDS 1 status free",
		"GEOFSET k a status busy", "GEOFSET k a status free", "GEOFSET k a note x", "GEOFDEL k a status",
		"GEOUPDATE k 0.6 0.6 a FIELDS 1 status free", "GEOCLAIM k 0 0 SET 1 status busy")
	c.wantEvents("enter f a move", "exit f a fields", "enter f a fields", "exit f a fields", "enter f a fields",
		"exit f a fields")
}

func TestExpiryFiresOneExit(t *testing.T) {
	c := newClient(t)
	for i := range 12_000 {
		c.run(fmt.Sprintf("FENCE.SET k far%d FROMLONLAT 2.%05d 2 BYRADIUS 5 m STREAM far%d", i, i*8, i%2000))
	}
	c.run("FENCE.SET k f"+unitSquare, "GEOUPDATE k 0.5 0.5 a EX 1")
	c.advance(2 * time.Second)
	c.wantEvents("enter f a move", "exit f a expired")
	c.wantBare("DBSIZE", "2")

	// A write or a fence that meets a member before the sweep does ends its visit first.
	c.run("GEOUPDATE k 0.5 0.5 a EX 1", "GEOUPDATE k 0.5 0.5 b EX 1")
	c.skip(2 * time.Second)
	c.wantBare("FENCE.MEMBERS k f", "[]")
	c.run("GEOUPDATE k 0.5 0.5 a", "FENCE.SET k g BYBOUNDS 0 0 1 1 STREAM s")
	c.advance(0)
	c.wantEvents("enter f a move", "enter f b move", "exit f a expired", "enter f a move", "exit f b expired",
		"enter g a fence")
}

func TestDwellFiresOnceAVisit(t *testing.T) {
	c := newClient(t)
	c.run("FENCE.SET k f DWELL 10"+unitSquare, "GEOUPDATE k 0.5 0.5 stays", "GEOUPDATE k 0.5 0.5 passes",
		"GEOUPDATE k 0.5 0.5 expires PX 9900")
	c.advance(9 * time.Second)
	c.run("GEOUPDATE k 0.6 0.6 stays", "GEOUPDATE k 5 5 passes")
	c.takeEvents("s")
	c.advance(time.Second)
	c.advance(time.Hour)
	c.wantEvents("exit f expires expired", "dwell f stays time")

	c.run("GEOUPDATE k 0.5 0.5 passes")
	c.skip(10 * time.Second)
	c.run("ZREM k passes", "FENCE.SET k f DWELL 5"+unitSquare)
	c.wantEvents("enter f passes move", "dwell f passes time", "exit f passes deleted")

	// The timer is data: a server that starts from the log goes on with it.
	restarted := newClient(t)
	if err := restarted.inst.keyspace.NewApplier().Apply(c.log.records); err != nil {
		t.Fatal(err)
	}
	restarted.now.Store(c.now.Load())
	restarted.advance(4 * time.Second)
	restarted.wantEvents()
	restarted.advance(time.Second)
	restarted.wantEvents("dwell f stays time")
}

func TestAnUnfitStreamRefusesWritesWholeAndDropsWhatTimeCauses(t *testing.T) {
	c := newClient(t)
	c.run("FENCE.SET k f WHERE n != 1 DWELL 1"+unitSquare, "GEOUPDATE k -5 -5 a FIELDS 1 n 0",
		"GEOUPDATE k 0.5 0.5 b EX 5 FIELDS 1 n 0", "GEOUPDATE k 9 9 c", "SET s text")
	before, inside := c.inst.keyspace.Digest(), c.run("ZSCORE k b").Text
	for _, line := range []string{
		"GEOUPDATE k 0.5 0.5 a", "GEOADD k 7 7 c 0.5 0.5 a", "GEOADD k 7 7 a 0.5 0.5 a", "ZADD k 1 c " + inside + " a",
		"ZINCRBY k -1000000000000000 b", "ZREM k a b", "ZPOPMIN k 2", "BZMPOP 0 1 k MAX COUNT 2", "GEOFSET k b n 1",
		"ZREMRANGEBYRANK k 0 -1", "GEOCLAIM k -5 -5 COUNT 2 SET 1 n 1", "FENCE.DEL k f", "FENCE.SET k g" + unitSquare,
		"FENCE.SET k f BYBOUNDS 0 0 1 1 STREAM other",
	} {
		c.wantError(line, `the key "s" is not a stream`)
	}
	if c.inst.keyspace.Digest() != before {
		t.Error("a refused write changed the data")
	}
	c.wantBare("GEOADD k CH 8 8 c -6 -6 a", "2")
	c.advance(time.Minute)
	c.wantBare("FENCE.GET k f",
		"[shape [BYBOUNDS 0 0 1 1] filters [WHERE n != 1] dwell 1 stream s maxlen nil dropped 2]")
	c.wantBare("ZCARD k", "2")
}

func TestPhaseMoveFiresTheFencesOfBothKeysOrNeither(t *testing.T) {
	c := newClient(t)
	c.run("FENCE.SET one f"+unitSquare, "FENCE.SET two g"+unitSquare, "FENCE.SET three h BYBOUNDS 0 0 1 1 STREAM text",
		"SET text x", "GEOUPDATE one 0.5 0.5 a", "PHASE.MOVE one two a")
	c.wantError("PHASE.MOVE two three a", "is not a stream")
	c.wantEvents("enter f a move", "exit f a deleted", "enter g a move")
	c.wantBare("FENCE.MEMBERS two g", "[a]")
}

func TestFenceGetReturnsWhatSetTakes(t *testing.T) {
	c := newClient(t)
	const filters = "WHERE STREAM = STREAM WHERE age <= 2.5 WHEREIN car 2 cab van " +
		"ANYOF 3 a = x b != y c > 1790000000123456001 WHERE d < 1790000000123456003"
	for _, shape := range []string{
		"FROMLONLAT 2.5 49.01 BYRADIUS 1.5 mi", "FROMLONLAT 0 0 BYBOX 3 4 km", "FROMLONLAT 1 1 BYCELL 6 RING 0",
		"BYBOUNDS 179 -1 -179 1", "BYPOLYGON 3 0 0 1 0 0.5 1",
	} {
		c.run("FENCE.SET k f " + shape + " " + filters + " MAXLEN 7 STREAM s")
		c.wantBare("FENCE.GET k f", "[shape ["+shape+"] filters ["+filters+"] dwell nil stream s maxlen 7 dropped 0]")
	}
	c.wantBare("COMMAND GETKEYS FENCE.SET k STREAM "+filters+unitSquare, "[k s]")
	c.run("ZADD plain 1 a")
	for _, key := range []string{"k", "missing", "plain"} {
		c.wantBare("FENCE.GET "+key+" g", "nil")
		c.wantBare("FENCE.MEMBERS "+key+" g", "[]")
		c.wantBare("FENCE.DEL "+key+" g", "0")
		c.wantBare("FENCE.AT "+key+" 9 9", "[]")
	}
	c.run("SET text x")
	for line, cause := range map[string]string{
		"FENCE.SET k f DWELL 1 MAXLEN 1 STREAM s":    "needs a shape",
		"FENCE.SET k f BYBOUNDS 0 0 1 1":             "needs STREAM",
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
		c.wantError(line, cause)
	}
}

func TestFencesBelongToTheirKey(t *testing.T) {
	c := newClient(t)
	c.run("FENCE.SET k f MAXLEN 2" + unitSquare)
	for line, reply := range map[string]string{
		"EXISTS k": "1", "ZCARD k": "0", "DUMP k": "nil", "COPY k copy": "0", "ZPOPMIN k": "[]", "ZRANDMEMBER k": "nil",
		"ZRANDMEMBER k -2": "[]", "ZRANGE k 0 -1": "[]", "NEARBY k 0 0": "[]", "SORT k": "[]",
	} {
		c.wantBare(line, reply)
	}
	c.run("GEOADD k 0.5 0.5 a 0.5 0.5 b 0.5 0.5 c", "COPY k copy", "RENAME k moved")
	c.wantEvents("enter f b move", "enter f c move")
	c.do("RESTORE", "restored", "0", c.run("DUMP moved").Text)
	c.wantBare("FENCE.LIST copy", "[]")
	c.wantBare("FENCE.LIST restored", "[]")
	c.wantBare("ZCARD restored", "3")
	c.wantError("ZADD moved -1 a", "would drop its fences")

	c.run("MOVE moved 1", "MULTI", "SELECT 1", "ZREM moved a b c", "FENCE.LIST moved")
	c.wantBare("EXEC", "[OK 3 [f]]")
	c.wantEvents("exit f b deleted", "exit f c deleted")
	c.run("FENCE.DEL moved f")
	c.wantBare("EXISTS moved", "0")
}

func TestFenceStreamsObeyAccessRules(t *testing.T) {
	c := newClient(t)
	c.run("FENCE.SET k f"+unitSquare, "ACL SETUSER narrow on nopass ~k +@all")
	payload := append([]byte{byte(engine.TypeGeo)}, c.log.records[slices.Index(c.log.records, 'f')-2:]...)
	if _, err := c.inst.keyspace.Unmarshal(payload); err == nil || !strings.Contains(err.Error(), "definitions") {
		t.Errorf("RESTORE would take a payload with a fence: %v", err)
	}
	c.run("AUTH narrow x", "GEOUPDATE k 5 5 a")
	c.wantError("FENCE.SET k g"+unitSquare, "NOPERM")
	c.wantError("GEOUPDATE k 0.5 0.5 a", "NOPERM")
	c.wantBare("FENCE.MEMBERS k f", "[]")
}

func TestAnEventWakesABlockedReaderAndSharesItsCausesRecord(t *testing.T) {
	srv := newServer(t)
	c, reader := srv.connect(), srv.connect()
	c.run("FENCE.SET k f"+unitSquare, "GEOUPDATE k 5 5 a")
	reader.send("XREAD BLOCK 0 STREAMS s $")
	start, before := len(c.log.records), c.inst.keyspace.Digest()
	c.run("GEOUPDATE k 0.5 0.5 a")
	if got := reader.receive().String(); !strings.Contains(got, `"enter"`) {
		t.Errorf("the reader got %s", got)
	}
	for end := start; end < len(c.log.records); end++ {
		torn := engine.New(engine.Options{Types: Types()})
		_ = torn.NewApplier().Apply(c.log.records[:end])
		if torn.Digest() != before {
			t.Fatalf("the first %d bytes of the move's record change the data", end-start)
		}
	}
}

func TestEventsAlternateUnderConcurrentWrites(t *testing.T) {
	srv := newServer(t)
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		c, random := srv.connect(), rand.New(rand.NewPCG(seed, 3))
		writers.Go(func() {
			for range 2500 {
				id, name := random.IntN(1500), random.IntN(3)
				line := fmt.Sprint("GEOUPDATE k ", 2*random.Float64(), " 0.5 ", id, " PX ", 1+random.IntN(400))
				switch random.IntN(100) {
				case 0:
					line = fmt.Sprintf("FENCE.SET k f%d BYBOUNDS %v 0 1.5 1 DWELL 1 STREAM s%d",
						name, random.Float64(), name)
				case 1, 2:
					line = fmt.Sprint("ZREM k ", id)
				case 3:
					c.advance(time.Millisecond)
				}
				if reply := c.do(strings.Fields(line)...); reply.Err() != nil {
					t.Errorf("%s: %s", line, reply)
				}
			}
		})
	}
	writers.Wait()
	c := srv.connect()
	c.advance(time.Minute)
	visits := newVisitLedger(t)
	visits.read(c, "s0", "s1", "s2")
	if len(visits.open) != 0 || visits.events < 1000 {
		t.Errorf("%d visits outlive their members, after %d events", len(visits.open), visits.events)
	}
}

func TestMemoryLevelsOffUnderChurnWithFences(t *testing.T) {
	c := newClient(t)
	c.inst.keyspace.SetLog(nil)
	t.Cleanup(func() { c.run("FLUSHALL") }) // the log is empty
	c.run("FENCE.SET k f BYBOUNDS 103 30 104 31 DWELL 60 STREAM s MAXLEN 100")
	const batch = 10_000
	d := newCityDriver(c, 0, "GEOUPDATE k LON LAT ID EX 1 FIELDS 1 status free")
	var early float64
	for round := range 20 {
		for i := range batch {
			d.stepAs(1e8 + round*batch + i)
		}
		c.session.EndBatch()
		c.advance(600 * time.Millisecond)
		if round == 3 {
			early = heapInUse()
		}
	}
	if growth := heapInUse() - early; growth > 16*batch {
		t.Errorf("the heap grew by %.0f bytes over %d more ids", growth, 16*batch)
	}
}

func BenchmarkFences(b *testing.B) {
	c := newClient(b)
	fillCity(c, 1e6, "GEOUPDATE k LON LAT ID")
	benchmarkInCity(b, c, "none", "GEOUPDATE k LON LAT ID")
	fillCity(c, 1e5, "FENCE.SET k ID FROMLONLAT LON LAT BYRADIUS 5 m STREAM s MAXLEN 100000")
	benchmarkInCity(b, c, "100000", "GEOUPDATE k LON LAT ID")
}
