package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/engine/geo"
)

// firstLikelyTime is the start of 2001 in Unix milliseconds. Every time in seconds, for thousands of years, is below it.
const firstLikelyTime = 978_307_200_000

func runGeoUpdate(c *call) error {
	key, report, member := c.bytes(), geo.Report{Point: c.point()}, c.bytes()
	if c.more() {
		options := scratch[reportOptions](c)
		defer options.reset()
		options.parse(c, &report)
	}
	if err := c.done(); err != nil {
		return err
	}
	index, fx, err := c.createGeo(key, true)
	if err != nil {
		return err
	}
	outcome, err := index.Update(fx, member, &report, c.tx)
	if outcome == geo.Skipped {
		c.out.Null()
	} else {
		c.out.Bool(outcome == geo.Added)
	}
	return err
}

// reportOptions holds what a report's options need. A connection has one, which keeps its memory.
type reportOptions struct {
	member    memberOptions
	condition filters
}

func (o *reportOptions) reset() {
	o.member.reset()
	if !o.condition.Empty() {
		o.condition.reset()
	}
}

func (o *reportOptions) parse(c *call, report *geo.Report) {
	snapped := false
	for c.more() {
		switch keyword := c.keyword(); keyword {
		case "NX", "XX":
			c.once(report.OnlyNew || report.OnlyExisting, "of NX and XX")
			report.OnlyNew, report.OnlyExisting = keyword == "NX", keyword == "XX"
		case "TS":
			c.once(report.HasTS, "TS")
			report.TS, report.HasTS = c.whole("TS", 0, math.MaxInt64), true
		case "SNAP":
			c.once(snapped, "SNAP")
			report.Point, snapped = report.Point.Snapped(c.precision()), true
		case "WHERE":
			o.condition.parseTest(c)
			report.Condition = &o.condition.Filter
		default:
			if !o.member.parse(c, keyword) {
				c.failUnknown()
			}
		}
	}
	report.Fields, report.KeepDeadline = o.member.fields, o.member.keepTTL
	switch {
	case report.HasTS:
		report.TTL = o.member.ttl
		c.fail(checkReportTime(report, c.tx.Now()))
	case o.member.ttl != 0:
		report.Deadline = c.tx.Now() + o.member.ttl
	}
}

// checkReportTime refuses a time that is in another unit. Without an expiry, a small one may be a device's own counter.
func checkReportTime(report *geo.Report, now int64) error {
	switch ts := report.TS; {
	case report.TTL != 0 && ts < min(firstLikelyTime, now-geo.MaxAhead):
		return errorf("TS %d is before 2001; it is probably in seconds, and must be in Unix milliseconds", ts)
	case ts <= now+geo.MaxAhead:
		return nil
	case ts/30_000 > now:
		return errorf("TS %d is far in the future; it is probably in nanoseconds, and must be in Unix milliseconds", ts)
	case ts/30 > now:
		return errorf("TS %d is far in the future; it is probably in microseconds, and must be in Unix milliseconds", ts)
	}
	return errorf("TS %d is more than a day ahead of the server's clock, %d; it must be in Unix milliseconds", report.TS, now)
}
