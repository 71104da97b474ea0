package geo_test

import (
	"fmt"
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
)

func TestMovesAndPlainQueriesDoNotAllocate(t *testing.T) {
	const population = 10_000
	c := commandtest.NewClient(t)
	c.Log.Records = make([]byte, 0, 4<<20)
	geotest.FillCity(c, population, "GEOUPDATE k LON LAT ID")
	geotest.FillCity(c, population, "GEOUPDATE rich LON LAT ID EX 60 FIELDS 1 status free")
	for _, line := range []string{
		"GEOUPDATE k LON LAT ID", "GEOADD k LON LAT ID", "GEOUPDATE rich LON LAT ID EX 90 FIELDS 1 status free",
		"NEARBY k LON LAT COUNT 50", "NEARBY k LON LAT 2 km UNSORTED", "NEARBY k FROMMEMBER ID BYCELL 6",
		"GEOSEARCH rich FROMLONLAT LON LAT BYRADIUS 1 km COUNT 50 WITHDIST WITHCOORD",
		"NEARBY rich LON LAT WHERE status = free WITHDIST WITHCOORD WITHFIELDS",
	} {
		if n := testing.AllocsPerRun(300, geotest.NewCityDriver(c, population, line).Step); n != 0 {
			t.Errorf("%s allocates %v times", line, n)
		}
		c.Session.EndBatch()
	}
}

func TestAKeyOfThreeMembersCostsUnderAKilobyte(t *testing.T) {
	const keys = 5000
	c := commandtest.NewClient(t)
	c.Log.Records = make([]byte, 0, 2<<20)
	var before float64
	for key := range 2 * keys {
		if key == keys { // by now the keyspace has made its stripes' tables, which are no key's cost
			before = geotest.HeapInUse()
		}
		geotest.FillCity(c, 3, fmt.Sprintf("GEOUPDATE key:%d LON LAT ID", key))
	}
	if each := (geotest.HeapInUse() - before) / keys; each >= 1024 {
		t.Errorf("a key costs %.0f bytes", each)
	}
}

func BenchmarkCity(b *testing.B) {
	c := commandtest.NewClient(b)
	before := geotest.HeapInUse()
	geotest.FillCity(c, 1e6, "GEOUPDATE k LON LAT ID")
	each := (geotest.HeapInUse() - before) / 1e6
	b.Run("memory", func(b *testing.B) { b.ReportMetric(each, "B/member") })
	geotest.BenchmarkInCity(b, c, "move", "GEOUPDATE k LON LAT ID")
	geotest.BenchmarkInCity(b, c, "nearest50", "NEARBY k LON LAT COUNT 50")
	geotest.BenchmarkInCity(b, c, "within200m", "NEARBY k LON LAT 200 m UNSORTED")
}
