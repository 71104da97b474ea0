package keys

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/glob"
)

func runScan(c *call.Call) error {
	position, err := query.ReadScanCursor(c)
	if err != nil {
		return err
	}
	var page query.ScanPage
	if err := page.Parse(c, true); err != nil {
		return err
	}
	next, err := c.Tx.Scan(position, page.Count, func(e *engine.Entry) {
		if (page.TypeName == nil || call.IsWord(page.TypeName, e.Type().Name)) && glob.Match(page.Pattern, e.Key()) {
			page.Found = append(page.Found, e.Key())
		}
	})
	page.Reply(c, next)
	return err
}

func runKeys(c *call.Call) error {
	if err := c.Tx.NeedAll(engine.Shared); err != nil { // so that the list is that of one instant
		return err
	}
	pattern, count, mark := string(c.Bytes()), 0, c.Out.Begin()
	_, err := c.Tx.Scan(0, math.MaxInt, func(e *engine.Entry) {
		if glob.Match(pattern, e.Key()) {
			c.Out.BulkString(e.Key())
			count++
		}
	})
	c.Out.EndArray(mark, count)
	return err
}
