package geotest

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/internal/usage"
)

// A cityDriver runs one command again and again without allocating. LON, LAT and ID in it stand for random values.
type cityDriver struct {
	session        *commands.Session
	random         *rand.Rand
	template, args [][]byte
	population     int
}

func NewCityDriver(c *commandtest.Client, population int, line string) *cityDriver {
	d := &cityDriver{session: c.Session, random: rand.New(rand.NewPCG(uint64(len(line)), 1)), population: population}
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

func (d *cityDriver) Step() { d.StepAs(d.random.IntN(d.population)) }

func (d *cityDriver) StepAs(id int) {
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

func FillCity(c *commandtest.Client, population int, line string) {
	d := NewCityDriver(c, population, line)
	for id := range population {
		d.StepAs(id)
	}
	c.Session.EndBatch()
}

func HeapInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkInCity(b *testing.B, c *commandtest.Client, name, line string) {
	b.Run(name, func(b *testing.B) {
		d := NewCityDriver(c, 1e6, line)
		before, _ := usage.ProcessorTime()
		for b.Loop() {
			d.Step()
		}
		after, _ := usage.ProcessorTime()
		b.ReportMetric(float64(after-before)/float64(b.N), "cpu-ns/op")
		c.Session.EndBatch()
	})
}
