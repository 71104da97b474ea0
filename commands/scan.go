package commands

import (
	"math"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/dict"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/glob"
)

// A scanPage is one call of a command of the SCAN family.
type scanPage struct {
	pattern  string
	count    int
	typeName []byte // nil for any
	found    []string
}

// readScanCursor reads a cursor as C's strtoul does, so that clients which keep it in a signed integer work.
func readScanCursor(c *call) (uint64, error) {
	text := string(c.bytes())
	digits, negative := strings.CutPrefix(text, "-")
	if !negative {
		digits = strings.TrimPrefix(text, "+")
	}
	position, err := strconv.ParseUint(digits, 10, 64)
	if err != nil && text != "" {
		return 0, errorf("invalid cursor")
	}
	if negative {
		return -position, nil
	}
	return position, nil
}

func (p *scanPage) parse(c *call, takesType bool) error {
	p.pattern, p.count = "*", 10
	for c.more() {
		switch word := c.keyword(); {
		case word == "MATCH":
			p.pattern = string(c.bytes())
		case word == "COUNT":
			p.count = int(min(c.integer(), math.MaxInt32))
			if p.count < 1 {
				c.fail(errSyntax)
			}
		case word == "TYPE" && takesType:
			p.typeName = append([]byte{}, c.bytes()...)
		default:
			return errSyntax
		}
	}
	return c.done()
}

func (p *scanPage) reply(c *call, next uint64) {
	c.out.Array(2)
	c.out.BulkString(strconv.FormatUint(next, 10))
	c.out.Array(len(p.found))
	for _, item := range p.found {
		c.out.BulkString(item)
	}
}

func runScan(c *call) error {
	position, err := readScanCursor(c)
	if err != nil {
		return err
	}
	var page scanPage
	if err := page.parse(c, true); err != nil {
		return err
	}
	next, err := c.tx.Scan(position, page.count, func(e *engine.Entry) {
		if (page.typeName == nil || isWord(page.typeName, e.Type().Name)) && glob.Match(page.pattern, e.Key()) {
			page.found = append(page.found, e.Key())
		}
	})
	page.reply(c, next)
	return err
}

func runKeys(c *call) error {
	if err := c.tx.NeedAll(engine.Shared); err != nil { // so that the list is that of one instant
		return err
	}
	pattern, count, mark := string(c.bytes()), 0, c.out.Begin()
	_, err := c.tx.Scan(0, math.MaxInt, func(e *engine.Entry) {
		if glob.Match(pattern, e.Key()) {
			c.out.BulkString(e.Key())
			count++
		}
	})
	c.out.EndArray(mark, count)
	return err
}

// scanDict runs HSCAN or SSCAN. open returns nil for a missing key.
func scanDict(c *call, withValues bool, open func(c *call, key []byte) (*dict.Dict, error)) error {
	key := c.bytes()
	position, err := readScanCursor(c)
	if err != nil {
		return err
	}
	var page scanPage
	d, err := open(c, key)
	if d == nil {
		page.reply(c, 0)
		return err
	}
	if err := page.parse(c, false); err != nil {
		return err
	}
	// The Dict holds still until the reply is written, so its bytes need no copy.
	next := d.Scan(uint32(min(position, math.MaxUint32)), page.count, func(name, value []byte) {
		if glob.Match(page.pattern, raw.String(name)) {
			page.found = append(page.found, raw.String(name))
			if withValues {
				page.found = append(page.found, raw.String(value))
			}
		}
	})
	page.reply(c, uint64(next))
	return nil
}
