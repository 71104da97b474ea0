// Package rollup is the data type for statistics. It keeps the count, sum, minimum and maximum of amounts for each
// minute, hour, day, week and month of a time zone, and for each combination of values of a few dimensions.
package rollup

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// Limits.
const (
	MaxDims = 8
	// MaxText bounds the bytes of a dimension's name or value.
	MaxText = 255
	// MaxTime is the end of the year 9999.
	MaxTime = 253_402_300_799_999
	// MaxAmount bounds an amount's magnitude, so that no sum overflows.
	MaxAmount = 1e100
	MaxKeep   = 10_000_000
)

// KeepAll as a count of buckets keeps them for ever.
const KeepAll = -1

// Settings are fixed when a statistic is created.
type Settings struct {
	Dims []string
	Zone string
	// Keep is, for each period, how many buckets before the current one stay. With 0 the period is not kept at all.
	Keep [AllTime]int64
}

// DefaultSettings are those of a statistic that was given none.
func DefaultSettings() Settings {
	return Settings{Zone: "UTC", Keep: [...]int64{1440, 2160, KeepAll, KeepAll, KeepAll}}
}

// Equal compares every setting.
func (s Settings) Equal(other Settings) bool {
	return slices.Equal(s.Dims, other.Dims) && s.Zone == other.Zone && s.Keep == other.Keep
}

// A Schema is Settings that have been checked.
type Schema struct {
	Settings
	calendar
}

// NewSchema checks settings and loads their zone.
func NewSchema(s Settings) (schema Schema, err error) {
	if len(s.Dims) > MaxDims {
		return schema, fmt.Errorf("a statistic has at most %d dimensions", MaxDims)
	}
	for i, name := range s.Dims {
		if len(name) > MaxText {
			return schema, fmt.Errorf("a dimension's name has at most %d bytes", MaxText)
		} else if slices.Index(s.Dims, name) != i {
			return schema, fmt.Errorf("dimension '%s' is named twice", name)
		}
	}
	if slices.Min(s.Keep[:]) < KeepAll || slices.Max(s.Keep[:]) > MaxKeep {
		return schema, errors.New("a count of kept buckets is out of range")
	}
	schema.Settings = s
	schema.calendar, err = loadCalendar(s.Zone)
	return schema, err
}

// A Stat keeps, for each period, a tree of cells. Its key's lock guards it, and a snapshot shares the trees. Adding an
// amount takes logarithmic time. A period's horizon is the start of its oldest kept bucket: cells are complete from
// there on, and earlier ones are never read.
type Stat struct {
	schema Schema
	cells  [AllTime + 1]tree.Tree[cell]
	// floors are the least that each horizon may be, so that a clock that is set back cannot expose incomplete buckets.
	floors [AllTime]int64
	// first and last are the extremes of the amounts' times, if count is not 0.
	first, last, count int64
	groupBytes         int
	// kept counts each group's cells in the periods other than AllTime. A group with none is not in it.
	kept  map[string]int
	alarm engine.Alarm

	// recent remembers the buckets of the last amount, and current those of the clock with their horizons.
	recent, current [AllTime]span
	horizons        [AllTime]int64
	// pinned is a span in which an amount needs no new pin.
	pinned span
	// logged are the pins that ops gave, which inferPins leaves alone.
	logged pins
	// assumed holds the midnights that inferPins has pinned as the end of a bucket, without knowing what follows.
	assumed map[int64]bool
}

type span struct{ start, end int64 }

func (s span) holds(t int64) bool { return s.start <= t && t < s.end }

// A cell holds the totals of one group in one bucket. A group is a value for each dimension, each after a byte with
// its length; all cells of a group share the string.
type cell struct {
	start int64
	group string
	Totals
}

func (c cell) Compare(other cell) int {
	if c.start != other.start {
		return cmp.Compare(c.start, other.start)
	}
	return strings.Compare(c.group, other.group)
}

// Create gives a new statistic its settings.
func (s *Stat) Create(fx *engine.Effects, schema Schema) {
	writeSettings(fx.Op(opCreate), schema.Settings)
	s.schema, s.kept = schema, map[string]int{}
	for p := range s.floors {
		s.floors[p] = math.MinInt64
	}
}

// Settings returns the settings, which must not be changed.
func (s *Stat) Settings() Settings { return s.schema.Settings }

// Groups is the number of combinations of dimension values that a kept bucket has, or of all if no period is kept.
func (s *Stat) Groups() int {
	if s.keepsNoPeriod() {
		return s.cells[AllTime].Len()
	}
	return len(s.kept)
}

func (s *Stat) keepsNoPeriod() bool { return s.schema.Keep == [AllTime]int64{} }

// counts reports that a group is one of Groups.
func (s *Stat) counts(group string) bool {
	if s.keepsNoPeriod() {
		_, found := tree.Get(&s.cells[AllTime], cell{group: group})
		return found
	}
	return s.kept[group] > 0
}

// Count is the number of amounts ever added.
func (s *Stat) Count() int64 { return s.count }

// Dim returns the position of a dimension.
func (s *Stat) Dim(name []byte) (int, error) {
	for i, dim := range s.schema.Dims {
		if dim == string(name) {
			return i, nil
		}
	}
	return 0, fmt.Errorf("the statistic has no dimension '%.64s'", name)
}

// horizon returns the time from which a period's buckets are kept.
func (s *Stat) horizon(p Period, now int64) int64 {
	switch keep := s.schema.Keep[p]; {
	case keep == 0:
		return math.MaxInt64
	case keep == KeepAll:
		return math.MinInt64
	case s.current[p].holds(now):
		return max(s.horizons[p], s.floors[p])
	default:
		return max(s.schema.back(p, now, keep), s.floors[p])
	}
}

// follow sets sp to the bucket that holds t, and reports whether that changed it.
func (s *Stat) follow(sp *span, p Period, t int64) bool {
	if sp.holds(t) {
		return false
	}
	*sp = span{s.schema.start(p, t), s.schema.end(p, t)}
	return true
}

func (s *Stat) followClock(p Period, now int64) {
	if keep := s.schema.Keep[p]; keep > 0 && s.follow(&s.current[p], p, now) {
		s.horizons[p] = s.schema.back(p, now, keep)
	}
}

// ErrTooManyGroups says that an amount would start a group beyond the limit.
var ErrTooManyGroups = errors.New("too many groups")

// A sample is one amount with the buckets that take it. The log holds these, so replaying needs no time zone's rules.
type sample struct {
	at      int64
	amount  float64
	group   string
	periods byte // a bit for each that has a start
	starts  [AllTime + 1]int64
}

// Add counts an amount at a time from 0 to MaxTime. values has one of at most MaxText bytes for each dimension.
func (s *Stat) Add(fx *engine.Effects, now, at int64, amount float64, values [][]byte, maxGroups int) error {
	group := make([]byte, 0, 64)
	for _, value := range values {
		group = append(append(group, byte(len(value))), value...)
	}
	one := sample{at: at, amount: amount, group: string(group)}
	if s.Groups() >= maxGroups && !s.counts(one.group) {
		return ErrTooManyGroups
	}
	s.pinAround(fx, at)
	for p := range AllTime {
		if s.schema.Keep[p] == 0 {
			continue
		}
		s.followClock(p, now)
		if horizon := s.horizon(p, now); at >= horizon {
			s.follow(&s.recent[p], p, at)
			one.periods, one.starts[p] = one.periods|1<<p, s.recent[p].start
		} else if s.floors[p] < horizon {
			s.drop(fx, p, horizon, 0)
		}
	}
	writeSample(fx.Op(opAdd), &one)
	s.add(&one)
	return nil
}

func (s *Stat) add(one *sample) {
	s.count++
	if s.count == 1 {
		s.first, s.last = one.at, one.at
	}
	s.first, s.last = min(s.first, one.at), max(s.last, one.at)
	group := s.merge(AllTime, cell{0, one.group, totalsOf(one.amount)})
	for p := range AllTime {
		if one.periods&(1<<p) != 0 {
			s.merge(p, cell{one.starts[p], group, totalsOf(one.amount)})
		}
	}
}

// merge adds totals to a cell and returns the group's string as the cell holds it.
func (s *Stat) merge(p Period, more cell) string {
	c, found := tree.Get(&s.cells[p], more)
	switch {
	case found:
		c.merge(more.Totals)
		more = c
	case p == AllTime:
		s.groupBytes += len(more.group)
	default:
		s.kept[more.group]++
		if s.cells[p].Len() == 0 {
			s.alarm.Advance(1)
		}
	}
	tree.Insert(&s.cells[p], more)
	return more.group
}

// drop raises a period's floor and removes its n oldest cells.
func (s *Stat) drop(fx *engine.Effects, p Period, floor int64, n int) {
	fx.Op(opDrop).Byte(byte(p)).Int(floor).Uint(uint64(n))
	s.floors[p] = floor
	for range n {
		group := tree.At(&s.cells[p], 0).group
		tree.DeleteAt(&s.cells[p], 0)
		s.kept[group]--
		if s.kept[group] == 0 {
			delete(s.kept, group)
		}
	}
}

// rankOf counts a period's cells before a time.
func (s *Stat) rankOf(p Period, t int64) int {
	return tree.Search(&s.cells[p], func(c cell) bool { return c.start >= t })
}

// Alarm implements engine.Timed.
func (s *Stat) Alarm() *engine.Alarm { return &s.alarm }

// Tick implements engine.Timed. It frees the cells behind the horizons.
func (s *Stat) Tick(tx *engine.Tx, fx *engine.Effects) error {
	const batch = 1024
	s.alarm.Reset(0)
	for p := range AllTime {
		if s.schema.Keep[p] <= 0 {
			continue
		}
		s.followClock(p, tx.Now())
		horizon := s.horizon(p, tx.Now())
		old := s.rankOf(p, horizon)
		if old > 0 {
			s.drop(fx, p, horizon, min(old, batch))
		}
		if old > batch {
			s.alarm.Advance(1)
		} else if s.cells[p].Len() > 0 {
			s.alarm.Advance(s.current[p].end)
		}
	}
	return nil
}

// Lapsed implements engine.Timed.
func (s *Stat) Lapsed(int64) bool { return false }
