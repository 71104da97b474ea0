package rollup

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/engine"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A server holds one statistic, and its log.
type server struct {
	*engine.Keyspace
	log []byte
}

func newServer() *server {
	srv := &server{Keyspace: engine.New(engine.Options{Types: []*engine.Type{Type}})}
	srv.SetLog(srv)
	return srv
}

func (srv *server) Append(record []byte) { srv.log = append(srv.log, record...) }

func (srv *server) use(do func(*Stat, *engine.Effects)) {
	tx, key := srv.NewTx(), []byte("k")
	tx.Want(key, engine.Exclusive)
	tx.Lock()
	defer tx.Release()
	s, fx, _ := engine.Create[*Stat](tx, key, Type)
	do(s, fx)
	tx.Commit()
}

func (srv *server) snapshot(t *testing.T) (records []byte) {
	must(t, srv.Snapshot(func() {}, func(chunk []byte) error {
		records = append(records, chunk...)
		return nil
	}))
	return records
}

func (srv *server) rows(t *testing.T, q Query) (rows []Row) {
	t.Helper()
	srv.use(func(s *Stat, _ *engine.Effects) {
		plan, err := s.Plan(0, q)
		if err == nil {
			rows = plan.Rows()
		}
		must(t, err)
	})
	return rows
}

// A zoneUpdate stands for a zone whose data changes, by two names of one length.
type zoneUpdate struct{ before, after string }

func zoneUpdates() []zoneUpdate {
	return []zoneUpdate{
		{"Etc/GMT-6", "Etc/GMT-5"}, {"Etc/GMT-5", "Etc/GMT-6"},
		{"America/Chicago", "America/Managua"}, // summer time is given up
		{"Africa/Lagos", "Europe/Paris"},       // or brought in
		{"Asia/Colombo", "Asia/Karachi"},       // half an hour
	}
}

func (u zoneUpdate) reopen(t *testing.T, records []byte) *server {
	srv := newServer()
	must(t, srv.NewApplier().Apply(bytes.ReplaceAll(records, []byte(u.before), []byte(u.after))))
	return srv
}

// write adds amounts at random times of a year, and returns the times.
func (u zoneUpdate) write(t *testing.T, r *rand.Rand, pinned bool) (srv *server, times []int64) {
	srv = newServer()
	srv.use(func(s *Stat, fx *engine.Effects) {
		schema, err := NewSchema(Settings{Zone: u.before, Keep: [...]int64{0, KeepAll, KeepAll, KeepAll, KeepAll}})
		must(t, err)
		s.Create(fx, schema)
		if !pinned {
			s.pinned = span{0, MaxTime}
		}
		for range 300 {
			at := time.Date(2026, 1, 1, 0, r.IntN(365*24*60), 0, 0, time.UTC).UnixMilli()
			must(t, s.Add(fx, 0, at, 1, nil, 1))
			times = append(times, at)
		}
	})
	return srv, times
}

func sameRows(a, b []Row) bool {
	return slices.EqualFunc(a, b, func(a, b Row) bool { return a.Start == b.Start && a.Totals == b.Totals })
}

func TestBucketsKeepTheirBoundsUnderOtherZoneData(t *testing.T) {
	for _, update := range zoneUpdates() {
		for _, pinned := range []bool{true, false} {
			t.Run(fmt.Sprint(update, " pinned ", pinned), func(t *testing.T) {
				r := rand.New(rand.NewPCG(1, 1))
				written, times := update.write(t, r, pinned)
				hours := written.rows(t, Query{To: MaxTime, By: Hour})
				for _, records := range [][]byte{written.log, written.snapshot(t)} {
					reopened := update.reopen(t, records)
					for by := Hour; by <= Month; by++ {
						q := Query{To: MaxTime, By: by}
						if got, want := reopened.rows(t, q), written.rows(t, q); !sameRows(got, want) {
							t.Fatalf("by %s:\n got %v\nwant %v", by, got, want)
						}
					}
					for range 100 { // ranges that are put together from several periods
						a, b := hours[r.IntN(len(hours))].Start, hours[r.IntN(len(hours))].Start
						q := Query{From: min(a, b), To: max(a, b), By: AllTime}
						outside := func(at int64) bool { return at < q.From || at >= q.To }
						want := len(slices.DeleteFunc(slices.Clone(times), outside))
						if got := reopened.rows(t, q); want > 0 && (len(got) != 1 || got[0].Count != int64(want)) {
							t.Fatalf("%+v gave %v, want a count of %d", q, got, want)
						}
					}
				}
			})
		}
	}
}

func TestNewZoneDataAppliesFromTheNextNoon(t *testing.T) {
	utc := func(day, hour int) int64 { return time.Date(2026, 3, day, hour, 0, 0, 0, time.UTC).UnixMilli() }
	addHours := func(srv *server, from, to int64) {
		srv.use(func(s *Stat, fx *engine.Effects) {
			for at := from; at < to; at += hourMillis {
				must(t, s.Add(fx, 0, at, 1, nil, 1))
			}
		})
	}
	update, old := zoneUpdate{"Etc/GMT-6", "Etc/GMT-5"}, newServer()
	old.use(func(s *Stat, fx *engine.Effects) {
		schema, _ := NewSchema(Settings{Zone: update.before, Keep: [...]int64{0, 0, KeepAll, KeepAll, KeepAll}})
		s.Create(fx, schema)
	})
	addHours(old, utc(9, 18), utc(10, 12))
	updated := update.reopen(t, old.log)
	addHours(updated, utc(10, 12), utc(12, 19))
	replica := zoneUpdate{update.after, update.before}.reopen(t, updated.log)
	for _, srv := range []*server{updated, replica} {
		var got [][2]int64
		for _, row := range srv.rows(t, Query{To: MaxTime, By: Day}) {
			got = append(got, [2]int64{row.Start, row.Count})
		}
		if want := [][2]int64{{utc(9, 18), 24}, {utc(10, 18), 25}, {utc(11, 19), 24}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if months := srv.rows(t, Query{To: MaxTime, By: Month}); len(months) != 1 || months[0].Count != 73 {
			t.Errorf("by month: %v", months)
		}
	}
}

// Buckets without pins may have been cut by two versions of the zone, and so contradict each other.
func TestAdoptedBucketsSurviveASnapshotUnchanged(t *testing.T) {
	for _, update := range zoneUpdates() {
		r := rand.New(rand.NewPCG(2, 2))
		written, _ := update.write(t, r, false)
		written.use(func(s *Stat, fx *engine.Effects) {
			s.schema.calendar, _ = loadCalendar(update.after)
			s.recent = [AllTime]span{}
			for day := range 365 {
				must(t, s.Add(fx, 0, time.Date(2026, 1, 1+day, 12, 0, 0, 0, time.UTC).UnixMilli(), 1, nil, 1))
			}
		})
		adopted := update.reopen(t, written.log)
		if update.reopen(t, adopted.snapshot(t)).Digest() != adopted.Digest() {
			t.Errorf("%v: the snapshot differs", update)
		}
		for by := Hour; by <= Month; by++ {
			var count int64
			for _, row := range adopted.rows(t, Query{To: MaxTime, By: by}) {
				count += row.Count
			}
			if count != 300+365 {
				t.Errorf("%v: the rows by %s hold %d amounts", update, by, count)
			}
		}
	}
}

func TestPinsEqualATableOfOffsets(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		c, want := calendar{zone: time.UTC}, make([]int64, 40)
		for range 12 {
			start := r.Int64N(30)
			p := pin{span{start, start + 1 + r.Int64N(8)}, 1 + r.Int64N(2)}
			c.pins = c.pins.with(p)
			runs := 0
			for at := range want {
				if p.holds(int64(at)) {
					want[at] = p.offset
				}
				if c.offsetAt(int64(at)) != want[at] {
					t.Fatalf("after %v the pins are %v, want %v", p, c.pins, want)
				}
				if want[at] != 0 && (at == 0 || want[at] != want[at-1]) {
					runs++
				}
			}
			if len(c.pins) != runs {
				t.Fatalf("%v could be %d pins", c.pins, runs)
			}
		}
	}
}
