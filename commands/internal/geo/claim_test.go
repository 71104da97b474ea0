package geo_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
)

func TestAHeartbeatDoesNotUndoALease(t *testing.T) {
	c := commandtest.NewClient(t)
	const heartbeat, offer = "GEOUPDATE k 2 48 ann EX 30 FIELDS 1 status free", "GEOCLAIM k 2 48 WHERE status = free SET 1 status busy"
	c.Run(heartbeat)
	geotest.WantBare(c, offer+" LEASE 60000", "[ann]")
	c.Run(heartbeat)
	geotest.WantBare(c, offer, "[]")
	for _, pass := range []func(time.Duration){c.Skip, c.Advance} { // she is silent for longer than EX, and comes back
		geotest.WantBare(c, "GEOCLAIM k MEMBER ann WHERE status = busy SET 1 status busy LEASE 60000 WITHFIELDS", "[[ann [status busy]]]")
		pass(40 * time.Second)
		c.Run("COPY k copy REPLACE", strings.Replace(heartbeat, " k ", " copy ", 1))
		geotest.WantBare(c, "GEOCOUNT copy WHERE status = busy", "1")
		geotest.WantBare(c, heartbeat, "1")
		geotest.WantBare(c, offer, "[]")
	}
	c.Skip(20*time.Second + time.Millisecond)
	geotest.WantBare(c, offer, "[ann]")
}

type modelHold struct {
	until       int64
	fallback    string
	hasFallback bool
}

type leasedDriver struct {
	fields map[string]string
	holds  map[string]modelHold
}

func (d *leasedDriver) passTo(now int64) {
	for name, hold := range d.holds {
		if hold.until < now {
			delete(d.holds, name)
			delete(d.fields, name)
			if hold.hasFallback {
				d.fields[name] = hold.fallback
			}
		}
	}
}

// A leaseModel is drivers with two fields, under a fence that holds those whose field a is x.
type leaseModel struct {
	*rand.Rand
	c       *commandtest.Client
	drivers []leasedDriver
}

func (m *leaseModel) step(id int) {
	d, name := &m.drivers[id], strconv.Itoa(id)
	field, value, lease := []string{"a", "b"}[m.IntN(2)], []string{"x", "y", "z"}[m.IntN(3)], int64(1+m.IntN(3000))
	d.passTo(m.c.Now.Load())
	hold, held := d.holds[field]
	switch m.IntN(7) {
	case 0, 1:
		m.c.Run(fmt.Sprintf("GEOUPDATE k 2.%d 48 %s FIELDS 1 %s %s", m.IntN(99), name, field, value))
		if held {
			d.holds[field] = modelHold{hold.until, value, true}
		} else {
			d.fields[field] = value
		}
	case 2, 3:
		rows := m.c.Run(fmt.Sprint("GEOCLAIM k MEMBER ", name, " ANYOF 2 a = x b != x SET 1 ", field, " ", value, " LEASE ", lease)).Elems
		if passes := d.fields["a"] == "x" || d.fields["b"] != "" && d.fields["b"] != "x"; passes != (len(rows) == 1) {
			m.c.T.Fatalf("a claim of %+v gives %v", d, rows)
		} else if !passes {
			return
		}
		if !held {
			hold.fallback, hold.hasFallback = d.fields[field]
		}
		hold.until = m.c.Now.Load() + lease
		d.holds[field], d.fields[field] = hold, value
	case 4:
		m.c.Run(fmt.Sprint([]string{"GEOFSET k " + name, "GEOCLAIM k MEMBER " + name + " SET 1"}[m.IntN(2)], " ", field, " ", value))
		delete(d.holds, field)
		d.fields[field] = value
	case 5:
		m.c.Run("GEOFDEL k " + name + " " + field)
		delete(d.holds, field)
		delete(d.fields, field)
	}
}

func (m *leaseModel) check() (inside []string) {
	for id := range m.drivers {
		d, got := &m.drivers[id], map[string]string{}
		d.passTo(m.c.Now.Load())
		for pair := range slices.Chunk(m.c.Run("GEOGET k " + strconv.Itoa(id)).Elems[9].Strings(), 2) {
			got[pair[0]] = pair[1]
		}
		if !maps.Equal(got, d.fields) {
			m.c.T.Fatalf("%d has %v, want %+v", id, got, d)
		}
		if d.fields["a"] == "x" {
			inside = append(inside, strconv.Itoa(id))
		}
	}
	if got := m.c.Run("NEARBY k BYBOUNDS 0 0 9 50 WHERE a = x").Strings(); !slices.Equal(got, inside) {
		m.c.T.Fatalf("the filter keeps %v, want %v", got, inside)
	}
	return inside
}

// Half of the steps come before the sweep has seen what is due.
func TestLeasesAgreeWithAModel(t *testing.T) {
	m := leaseModel{rand.New(rand.NewPCG(1, 1)), commandtest.NewClient(t), make([]leasedDriver, 6)}
	m.c.Run("FENCE.SET k f BYBOUNDS 0 0 9 50 WHERE a = x STREAM events")
	for id := range m.drivers {
		m.drivers[id] = leasedDriver{map[string]string{}, map[string]modelHold{}}
		m.c.Run(fmt.Sprint("GEOUPDATE k 2 48 ", id))
	}
	entered, last := map[string]bool{}, "0"
	for range 3000 {
		m.step(m.IntN(len(m.drivers)))
		m.c.Skip(time.Duration(m.IntN(300)) * time.Millisecond)
		inside := m.check()
		if m.IntN(2) == 0 {
			continue
		}
		m.c.Advance(0)
		for _, e := range m.c.Run("XRANGE events (" + last + " +").Elems {
			f := e.Elems[1].Strings()
			if entered[f[5]] == (f[1] == "enter") || f[11] != "fields" {
				t.Fatalf("%v is out of turn, or has another reason", f)
			}
			entered[f[5]], last = f[1] == "enter", e.Elems[0].Text
		}
		maps.DeleteFunc(entered, func(_ string, in bool) bool { return !in })
		if !slices.Equal(slices.Sorted(maps.Keys(entered)), inside) {
			t.Fatalf("by the events %v are inside, want %v", entered, inside)
		}
	}
}

func TestARareFilterFindsAMemberWhoseLeaseHasJustEnded(t *testing.T) {
	c := commandtest.NewClient(t)
	fillFleet(c, "k", largeFleet)
	const rare = "NEARBY k 0 0 WHERE status = vip"
	c.Run("GEOFSET k "+geotest.UUIDOf(5)+" status vip", "GEOCLAIM k MEMBER "+geotest.UUIDOf(5)+" SET 1 status busy LEASE 1000")
	for range 3 {
		c.Want(rare, "[]")
	}
	c.Skip(2 * time.Second)
	geotest.WantBare(c, rare, "["+geotest.UUIDOf(5)+"]")
}
