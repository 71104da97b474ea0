package geo

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine/geo"
)

// firstLikelyTime is the start of 2001 in Unix milliseconds. Every time in seconds, for thousands of years, is below it.
const firstLikelyTime = 978_307_200_000

func runGeoUpdate(c *call.Call) error {
	key, report, member := c.Bytes(), geo.Report{Point: ParsePoint(c)}, c.Bytes()
	if c.More() {
		options := call.Scratch[reportOptions](c)
		defer options.reset()
		options.parse(c, &report)
	}
	if err := c.Done(); err != nil {
		return err
	}
	index, fx, err := CreateGeo(c, key, true)
	if err != nil {
		return err
	}
	outcome, err := index.Update(fx, member, &report, c.Tx)
	if outcome == geo.Skipped {
		c.Out.Null()
	} else {
		c.Out.Bool(outcome == geo.Added)
	}
	return err
}

// reportOptions holds what a report's options need. A connection has one, which keeps its memory.
type reportOptions struct {
	member    query.MemberOptions
	condition query.Filters
}

func (o *reportOptions) reset() {
	o.member.Reset()
	if !o.condition.Empty() {
		o.condition.Reset()
	}
}

func (o *reportOptions) parse(c *call.Call, report *geo.Report) {
	snapped := false
	for c.More() {
		switch keyword := c.Keyword(); keyword {
		case "NX", "XX":
			c.Once(report.OnlyNew || report.OnlyExisting, "of NX and XX")
			report.OnlyNew, report.OnlyExisting = keyword == "NX", keyword == "XX"
		case "TS":
			c.Once(report.HasTS, "TS")
			report.TS, report.HasTS = c.Whole("TS", 0, math.MaxInt64), true
		case "SNAP":
			c.Once(snapped, "SNAP")
			report.Point, snapped = report.Point.Snapped(parsePrecision(c)), true
		case "WHERE":
			o.condition.ParseTest(c)
			report.Condition = &o.condition.Filter
		default:
			if !o.member.Parse(c, keyword) {
				c.FailUnknown()
			}
		}
	}
	report.Fields, report.KeepDeadline = o.member.Fields, o.member.KeepTTL
	switch {
	case report.HasTS:
		report.TTL = o.member.TTL
		c.Fail(checkReportTime(report, c.Tx.Now()))
	case o.member.TTL != 0:
		report.Deadline = c.Tx.Now() + o.member.TTL
	}
}

// checkReportTime refuses a time that is in another unit. Without an expiry, a small one may be a device's own counter.
func checkReportTime(report *geo.Report, now int64) error {
	switch ts := report.TS; {
	case report.TTL != 0 && ts < min(firstLikelyTime, now-geo.MaxAhead):
		return call.Errorf("TS %d is before 2001; it is probably in seconds, and must be in Unix milliseconds", ts)
	case ts <= now+geo.MaxAhead:
		return nil
	case ts/30_000 > now:
		return call.Errorf("TS %d is far in the future; it is probably in nanoseconds, and must be in Unix milliseconds", ts)
	case ts/30 > now:
		return call.Errorf("TS %d is far in the future; it is probably in microseconds, and must be in Unix milliseconds", ts)
	}
	return call.Errorf("TS %d is more than a day ahead of the server's clock, %d; it must be in Unix milliseconds", report.TS, now)
}
