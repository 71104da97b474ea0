package commands

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/internal/usage"
)

// A cityDriver runs one command again and again without allocating. LON, LAT and ID in it stand for random values.
type cityDriver struct {
	session        *Session
	random         *rand.Rand
	template, args [][]byte
	population     int
}

func newCityDriver(c *testClient, population int, line string) *cityDriver {
	d := &cityDriver{session: c.session, random: rand.New(rand.NewPCG(uint64(len(line)), 1)), population: population}
	d.template, d.args = bytes.Fields([]byte(line)), bytes.Fields([]byte(line))
	return d
}

func appendMicrodegrees(b []byte, n int64) []byte {
	b = strconv.AppendInt(b, n/1e6, 10)
	point := len(b)
	b = strconv.AppendInt(b, 1e6+n%1e6, 10)
	b[point] = '.'
	return b
}

func (d *cityDriver) step() { d.stepAs(d.random.IntN(d.population)) }

func (d *cityDriver) stepAs(id int) {
	for i, word := range d.template {
		switch string(word) {
		case "LON":
			d.args[i] = appendMicrodegrees(d.args[i][:0], 103_983_192+d.random.Int64N(177_498))
		case "LAT":
			d.args[i] = appendMicrodegrees(d.args[i][:0], 30_597_730+d.random.Int64N(129_056))
		case "ID":
			d.args[i] = strconv.AppendInt(d.args[i][:0], int64(id), 10)
		}
	}
	d.session.Execute(d.args)
	if d.session.Out.Buf[0] == '-' {
		panic(string(d.session.Out.Buf))
	}
	d.session.Out.Buf = d.session.Out.Buf[:0]
}

func fillCity(c *testClient, population int, line string) {
	d := newCityDriver(c, population, line)
	for id := range population {
		d.stepAs(id)
	}
	c.session.EndBatch()
}

func heapInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestMovesAndPlainQueriesDoNotAllocate(t *testing.T) {
	const population = 10_000
	c := newClient(t)
	c.log.records = make([]byte, 0, 4<<20)
	fillCity(c, population, "GEOUPDATE k LON LAT ID")
	fillCity(c, population, "GEOUPDATE rich LON LAT ID EX 60 FIELDS 1 status free")
	for _, line := range []string{
		"GEOUPDATE k LON LAT ID", "GEOADD k LON LAT ID", "GEOUPDATE rich LON LAT ID EX 90 FIELDS 1 status free",
		"NEARBY k LON LAT COUNT 50", "NEARBY k LON LAT 2 km UNSORTED", "NEARBY k FROMMEMBER ID BYCELL 6",
		"GEOSEARCH rich FROMLONLAT LON LAT BYRADIUS 1 km COUNT 50 WITHDIST WITHCOORD",
		"NEARBY rich LON LAT WHERE status = free WITHDIST WITHCOORD WITHFIELDS",
	} {
		if n := testing.AllocsPerRun(300, newCityDriver(c, population, line).step); n != 0 {
			t.Errorf("%s allocates %v times", line, n)
		}
		c.session.EndBatch()
	}
}

func TestAKeyOfThreeMembersCostsUnderAKilobyte(t *testing.T) {
	const keys = 5000
	c := newClient(t)
	c.log.records = make([]byte, 0, 2<<20)
	var before float64
	for key := range 2 * keys {
		if key == keys { // by now the keyspace has made its stripes' tables, which are no key's cost
			before = heapInUse()
		}
		fillCity(c, 3, fmt.Sprintf("GEOUPDATE key:%d LON LAT ID", key))
	}
	if each := (heapInUse() - before) / keys; each >= 1024 {
		t.Errorf("a key costs %.0f bytes", each)
	}
}

func benchmarkInCity(b *testing.B, c *testClient, name, line string) {
	b.Run(name, func(b *testing.B) {
		d := newCityDriver(c, 1e6, line)
		before, _ := usage.ProcessorTime()
		for b.Loop() {
			d.step()
		}
		after, _ := usage.ProcessorTime()
		b.ReportMetric(float64(after-before)/float64(b.N), "cpu-ns/op")
		c.session.EndBatch()
	})
}

func BenchmarkCity(b *testing.B) {
	c := newClient(b)
	before := heapInUse()
	fillCity(c, 1e6, "GEOUPDATE k LON LAT ID")
	each := (heapInUse() - before) / 1e6
	b.Run("memory", func(b *testing.B) { b.ReportMetric(each, "B/member") })
	benchmarkInCity(b, c, "move", "GEOUPDATE k LON LAT ID")
	benchmarkInCity(b, c, "nearest50", "NEARBY k LON LAT COUNT 50")
	benchmarkInCity(b, c, "within200m", "NEARBY k LON LAT 200 m UNSORTED")
}
