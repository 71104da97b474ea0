package geo_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/mmcloughlin/geohash"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
)

// reportAt is a report of the member a, with EX 30, by a clock that is so many milliseconds past the test's start.
func reportAt(lon int, offset int64) string {
	return fmt.Sprintf("GEOUPDATE k %d 48 a EX 30 TS %d", lon, commandtest.Epoch+offset)
}

func wantMemberA(c *commandtest.Client, lon int, offset, pttl int64, fields string) {
	c.T.Helper()
	geotest.WantBare(c, "GEOGET k a", fmt.Sprintf("[lon %d lat 48 ts %d pttl %d fields [%s]]", lon, commandtest.Epoch+offset, pttl, fields))
}

const hour = 3_600_000

func TestLateReportsLeaveTheMemberAlone(t *testing.T) {
	c := commandtest.NewClient(t)
	geotest.WantBare(c, reportAt(1, -2000), "1")
	geotest.WantBare(c, reportAt(2, -2001), "nil")
	geotest.WantBare(c, "GEOUPDATE k 3 48 a KEEPTTL", "0")
	wantMemberA(c, 3, -2000, 28_000, "")
	c.Skip(29 * time.Second)
	geotest.WantBare(c, reportAt(4, -2001), "nil")
	c.Advance(0)
	geotest.WantBare(c, reportAt(4, -2001), "nil")
	geotest.WantBare(c, reportAt(5, 20_000), "1")
}

func TestAClockThatIsAheadFreezesNobody(t *testing.T) {
	c := commandtest.NewClient(t)
	geotest.WantBare(c, reportAt(1, hour), "1")
	wantMemberA(c, 1, 0, 30_000, "")
	c.Skip(time.Second)
	geotest.WantBare(c, reportAt(2, 1000), "0")
	wantMemberA(c, 2, 1000, 30_000, "")
	c.Now.Add(-hour) // now it is the stored time that is ahead
	geotest.WantBare(c, reportAt(3, 1000-hour), "0")
	c.Advance(31 * time.Second)
	c.Want("EXISTS k", "0")
}

func TestAParkedPhoneStaysWhileItRepeatsItsFix(t *testing.T) {
	for _, offset := range []int64{-5000, 0, 3000, hour} {
		c := commandtest.NewClient(t)
		for range 10 {
			c.Run(reportAt(1, offset))
			c.Advance(20 * time.Second)
		}
		geotest.WantBare(c, reportAt(1, offset)+" FIELDS 1 alarm sos", "0")
		c.Advance(30 * time.Second)
		geotest.WantBare(c, "NEARBY k 1 48 WHERE alarm = sos", "[a]")
		c.Advance(time.Millisecond)
		c.Want("EXISTS k", "0")
	}
}

func TestARemovedMemberStaysAwayUntilItsDeadline(t *testing.T) {
	for _, offset := range []int64{0, 3000, hour} {
		c := commandtest.NewClient(t)
		c.Run(reportAt(1, offset), "ZREM k a")
		c.Advance(10 * time.Second)
		geotest.WantBare(c, reportAt(2, offset-1), "nil")
		geotest.WantBare(c, reportAt(2, offset), "nil")
		c.Want("ZCARD k", "0")
		geotest.WantBare(c, reportAt(2, 10_000), "1")
		c.Run("ZPOPMIN k")
		c.Advance(31 * time.Second)
		c.Want("DBSIZE", "0")
	}
}

func TestALateReportOfASlightlyFastClockStaysSkipped(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run(reportAt(1, 300), reportAt(1, 3000), "ZREM k a")
	c.Skip(400 * time.Millisecond)
	geotest.WantBare(c, reportAt(2, 300), "nil")
}

func TestReportsOnConditions(t *testing.T) {
	c := commandtest.NewClient(t)
	geotest.WantBare(c, "GEOUPDATE k 1 48 a WHERE status != busy", "nil")
	c.Want("EXISTS k", "0")
	c.Run("GEOUPDATE k 1 48 a FIELDS 2 status free trip 7")
	geotest.WantBare(c, "GEOUPDATE k 2 48 a WHERE status = free WHERE trip > 7 FIELDS 1 status off", "nil")
	geotest.WantBare(c, "GEOUPDATE k 3 48 a WHERE status = free WHERE trip >= 7 FIELDS 1 status busy", "0")
	geotest.WantBare(c, "GEOUPDATE k 4 48 a", "0")
	geotest.WantBare(c, "GEOGET k a", "[lon 4 lat 48 ts nil pttl -1 fields [status busy trip 7]]")
}

func TestSnapStoresTheCentreOfTheCell(t *testing.T) {
	c, random := commandtest.NewClient(t), rand.New(rand.NewPCG(1, 1))
	for range 300 {
		at, precision := geotest.LonLat{Lon: 360*random.Float64() - 180, Lat: 180*random.Float64() - 90}, 1+random.IntN(12)
		c.Run(fmt.Sprint("GEOUPDATE k ", at, " a SNAP ", precision))
		stored := c.Run("GEOGET k a").Elems
		lat, lon := geohash.DecodeCenter(geohash.EncodeWithPrecision(at.Lat, at.Lon, uint(precision)))
		if got := (geotest.LonLat{Lon: geotest.NumberIn(t, stored[1]), Lat: geotest.NumberIn(t, stored[3])}); got.MetresTo(geotest.LonLat{Lon: lon, Lat: lat}) > 0.015 {
			t.Fatalf("%v at precision %d is stored as %v, not %v %v", at, precision, got, lon, lat)
		}
	}
}

func TestBadTimesLeasesAndOperatorsChangeNothing(t *testing.T) {
	c := commandtest.NewClient(t)
	c.Run("GEOUPDATE k 1 48 a FIELDS 1 status free")
	before := c.Run("DUMP k").Text
	const claim, all = "GEOCLAIM k MEMBER a SET 1 status busy ", "NEARBY k BYBOUNDS 0 0 9 50 "
	for line, cause := range map[string]string{
		fmt.Sprint("GEOUPDATE k 2 48 a EX 30 TS ", commandtest.Epoch*1000):  "microseconds",
		fmt.Sprint("GEOUPDATE k 2 48 a TS ", commandtest.Epoch*1_000_000):   "nanoseconds",
		fmt.Sprint("GEOUPDATE k 2 48 a PX 500 TS ", commandtest.Epoch/1000): "in seconds",
		fmt.Sprint("GEOUPDATE new 2 48 a TS ", commandtest.Epoch+24*hour+1): "more than a day ahead",
		"GEOUPDATE k 2 48 a SNAP 13":                                        "precision '13'",
		"GEOUPDATE k 2 48 a WHERE status LIKE free":                         "operator 'LIKE'",
		claim + "LEASE 0":                            "LEASE '0'",
		claim + "LEASE 1.5":                          "LEASE '1.5'",
		claim + "LEASE 5 LEASE 5":                    "more than one LEASE",
		claim + "FROMLONLAT 1 48":                    "MEMBER takes only",
		claim + "ANYOF 0":                            "at least one test",
		claim + "ANYOF 2 status = free":              "ANYOF 2 needs more",
		claim + "ANYOF 2 status = free seats ~ 4":    "operator '~'",
		claim + "MAXAGE -1":                          "MAXAGE '-1'",
		"NEARBY k 1 48 ORDERBY seats":                "ORDERBY needs a shape",
		all + "ORDERBY seats UNSORTED":               "neither paged nor UNSORTED",
		all + "ORDERBY seats AFTERMEMBER a":          "neither paged nor UNSORTED",
		"GEOCOUNT k BYRADIUS 5 km":                   "need an origin",
		"GEOCOUNT k FROMMEMBER nobody BYRADIUS 5 km": "not a member",
		"GEOCOUNT k COUNT 5":                         "syntax error at 'COUNT'",
		"FENCE.SET k f BYBOUNDS 0 0 9 50 MAXAGE 5 STREAM events MAXLEN 5": "cannot test MAXAGE",
	} {
		c.WantError(line, cause)
	}
	if c.Run("DUMP k").Text != before || c.Run("DBSIZE").Int != 1 {
		t.Error("a refused command changed the data")
	}
}

// A device has a clock that is skewed and jumps, and a network that repeats and delays its reports.
type device struct {
	skew     int64
	inFlight []int64 // the times of reports that have been sent
	lastFix  int64
	// heardAt is the server's time at its last report.
	heardAt int64
	// While the server's time is at most removedUntil, no report that was sent before the removal may apply.
	removedUntil, newestAtRemoval, newestApplied int64
}

func TestNoClockFreezesKeepsOrRevivesAMember(t *testing.T) {
	const devices, ttl = 12, 30_000
	skews := []int64{0, 0, -800, 40, 2500, -20_000, 45_000, hour, 23 * hour, -hour}
	for seed := range uint64(4) {
		c, random := commandtest.NewClient(t), rand.New(rand.NewPCG(seed, 1))
		fleet, revivals, moves := make([]device, devices), 0, 0
		report := func(id int, ts int64, lon int) (applied bool) {
			d, now := &fleet[id], c.Now.Load()
			applied = c.Do("GEOUPDATE", "k", strconv.Itoa(lon), "48", strconv.Itoa(id), "PX", "30000", "TS", fmt.Sprint(ts)).String() != "nil"
			d.heardAt = now
			// A true time that is far behind one that is yet to come shows a clock that has been set right.
			corrected := ts <= now && now < d.newestAtRemoval && d.newestAtRemoval-ts > ttl
			if now <= d.removedUntil && ts <= d.newestAtRemoval && !corrected {
				revivals++
				if applied {
					t.Fatalf("seed %d: %d came back through a report of %d, after one of %d", seed, id, ts, d.newestAtRemoval)
				}
			}
			if applied {
				d.removedUntil, d.newestApplied = 0, max(d.newestApplied, ts)
			}
			return applied
		}
		for step := range 4000 {
			id := random.IntN(devices)
			d, now, name := &fleet[id], c.Now.Load(), strconv.Itoa(id)
			member := c.Run("GEOGET k " + name).Elems
			if member == nil {
				d.newestApplied = 0
			} else if deadline := now + member[7].Int; deadline > d.heardAt+ttl {
				t.Fatalf("seed %d: %d lives %d ms past its last report", seed, id, deadline-d.heardAt)
			}
			switch action := random.IntN(20); {
			case action < 6:
				d.lastFix = now + d.skew
				d.inFlight = append(d.inFlight, d.lastFix)
			case action < 8 && d.lastFix != 0:
				d.inFlight = append(d.inFlight, d.lastFix)
			case action < 15 && len(d.inFlight) > 0:
				i := random.IntN(len(d.inFlight))
				report(id, d.inFlight[i], 1)
				d.inFlight = append(d.inFlight[:i], d.inFlight[i+random.IntN(2):]...)
			case action == 15:
				d.skew = skews[random.IntN(len(skews))]
			case action == 16 && member != nil:
				c.Run("ZREM k " + name)
				d.removedUntil, d.newestAtRemoval = now+member[7].Int, d.newestApplied
			case action == 17 && member != nil: // whatever came before, a true clock moves the member
				moves++
				if !report(id, now, step%180) || c.Run("GEOGET k " + name).Elems[1].Text != strconv.Itoa(step%180) {
					t.Fatalf("seed %d: %d is frozen", seed, id)
				}
			}
			if pause := time.Duration(1+random.IntN(600)) * time.Millisecond; random.IntN(2) == 0 {
				c.Advance(pause)
			} else {
				c.Skip(pause)
			}
		}
		if revivals < 20 || moves < 50 {
			t.Errorf("seed %d tried only %d revivals and %d moves", seed, revivals, moves)
		}
	}
}
