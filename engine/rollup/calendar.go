package rollup

import (
	"fmt"
	"sort"
	"time"
	_ "time/tzdata" // for systems without a zone database
)

// A Period is a size of bucket. The numbers are part of the file format.
type Period uint8

// The periods. AllTime has one bucket, which starts at 0.
const (
	Minute Period = iota
	Hour
	Day
	Week
	Month
	AllTime
)

func (p Period) String() string {
	return [...]string{"minute", "hour", "day", "week", "month", "all"}[p]
}

const (
	minuteMillis = 60_000
	hourMillis   = 60 * minuteMillis
	dayMillis    = 24 * hourMillis
)

// usualLength is that of a bucket in which the clocks do not change, and of the longest month.
func (p Period) usualLength() int64 {
	return [...]int64{minuteMillis, hourMillis, dayMillis, 7 * dayMillis, 31 * dayMillis}[p]
}

// A calendar cuts time, in Unix milliseconds, into the buckets of one zone. A day is all the time that bears its date,
// however long. Minutes and hours end where the clocks change, so an hour that is repeated is two buckets.
type calendar struct {
	zone *time.Location
	pins pins
}

func loadCalendar(name string) (calendar, error) {
	// "", "Local" and the system's lower-case files mean something else on another machine.
	if name != "" && name != "Local" && 'A' <= name[0] && name[0] <= 'Z' {
		if zone, err := time.LoadLocation(name); err == nil {
			return calendar{zone: zone}, nil
		}
	}
	return calendar{}, fmt.Errorf("time zone '%.64s' is unknown; use a name such as Europe/Paris or UTC", name)
}

// A label is what the times of one bucket have in common: its start as the wall clock shows it and, for minutes and
// hours, the clock's offset.
type label struct{ wall, offset int64 }

func floorTo(t, step int64) int64 { return t - (t%step+step)%step }

func (c calendar) offsetAt(t int64) int64 {
	if later := c.pins.after(t); len(later) > 0 && later[0].holds(t) {
		return later[0].offset
	}
	return c.zoneOffsetAt(t)
}

func (c calendar) zoneOffsetAt(t int64) int64 {
	_, seconds := time.UnixMilli(t).In(c.zone).Zone()
	return 1000 * int64(seconds)
}

func (c calendar) labelOf(p Period, t int64) label {
	const firstMonday = 4 * dayMillis
	offset := c.offsetAt(t)
	switch wall := t + offset; p {
	case Minute, Hour:
		return label{floorTo(wall, p.usualLength()), offset}
	case Day:
		return label{wall: floorTo(wall, dayMillis)}
	case Week:
		return label{wall: floorTo(wall-firstMonday, 7*dayMillis) + firstMonday}
	default:
		return label{wall: floorTo(wall, dayMillis) - dayMillis*int64(time.UnixMilli(wall).UTC().Day()-1)}
	}
}

// start returns the first moment of the bucket that holds t.
func (c calendar) start(p Period, t int64) int64 {
	if p == AllTime {
		return 0
	}
	own := c.labelOf(p, t)
	guess := own.wall - c.offsetAt(t)
	if c.labelOf(p, guess) == own && c.labelOf(p, guess-1) != own {
		return guess
	}
	// The clocks changed since the bucket began. No change has been larger than a day.
	low := guess - min(p.usualLength(), dayMillis)
	return low + int64(sort.Search(int(t-low), func(i int) bool {
		at := c.labelOf(p, low+int64(i))
		return at.offset == own.offset && at.wall >= own.wall
	}))
}

// end returns the first moment after the bucket that holds t.
func (c calendar) end(p Period, t int64) int64 {
	start := c.start(p, t)
	end := start
	for probe := start + p.usualLength(); end <= t; probe += hourMillis {
		end = c.start(p, probe)
	}
	for before := c.start(p, end-1); before > t; before = c.start(p, end-1) {
		end = before
	}
	return end
}

// back returns the start of the bucket that lies n before that of t.
func (c calendar) back(p Period, t, n int64) int64 {
	if p == Month {
		year, month, _ := time.UnixMilli(t + c.offsetAt(t)).UTC().Date()
		return c.start(p, time.Date(year, month-time.Month(n), 15, 0, 0, 0, 0, c.zone).UnixMilli())
	}
	length := p.usualLength()
	return c.start(p, c.start(p, t)-n*length+length/2) // the middle, which no change of the clocks leaves
}
