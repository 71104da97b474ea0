package query

import (
	"math"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/glob"
)

// A ScanPage is one call of a command of the SCAN family.
type ScanPage struct {
	Pattern  string
	Count    int
	TypeName []byte // nil for any
	Found    []string
	// withValues says that the page is of a hash, and noValues that the client wants its fields alone.
	withValues, noValues bool
}

// ReadScanCursor reads a cursor as C's strtoul does, so that clients which keep it in a signed integer work.
func ReadScanCursor(c *call.Call) (uint64, error) {
	text := string(c.Bytes())
	digits, negative := strings.CutPrefix(text, "-")
	if !negative {
		digits = strings.TrimPrefix(text, "+")
	}
	position, err := strconv.ParseUint(digits, 10, 64)
	if err != nil && text != "" {
		return 0, call.Errorf("invalid cursor")
	}
	if negative {
		return -position, nil
	}
	return position, nil
}

func (p *ScanPage) Parse(c *call.Call, takesType bool) error {
	p.Pattern, p.Count = "*", 10
	for c.More() {
		switch word := c.Keyword(); {
		case word == "MATCH":
			p.Pattern = string(c.Bytes())
		case word == "COUNT":
			p.Count = int(min(c.Integer(), math.MaxInt32))
			if p.Count < 1 {
				c.Fail(call.ErrSyntax)
			}
		case word == "TYPE" && takesType:
			p.TypeName = append([]byte{}, c.Bytes()...)
		case word == "NOVALUES" && p.withValues:
			p.noValues = true
		case word == "NOVALUES":
			return call.Errorf("NOVALUES option can only be used in HSCAN")
		default:
			return call.ErrSyntax
		}
	}
	return c.Done()
}

func (p *ScanPage) Reply(c *call.Call, next uint64) {
	c.Out.Array(2)
	c.Out.BulkString(strconv.FormatUint(next, 10))
	c.Out.Array(len(p.Found))
	for _, item := range p.Found {
		c.Out.BulkString(item)
	}
}

// ScanDict runs HSCAN or SSCAN.
func ScanDict[D Dict](c *call.Call, withValues bool, open func(c *call.Call, key []byte) (D, error)) error {
	key := c.Bytes()
	position, err := ReadScanCursor(c)
	if err != nil {
		return err
	}
	page := ScanPage{withValues: withValues}
	d, err := open(c, key)
	if d.Len() == 0 {
		page.Reply(c, 0)
		return err
	}
	if err := page.Parse(c, false); err != nil {
		return err
	}
	// The Dict holds still until the reply is written, so its bytes need no copy.
	next := d.Scan(uint32(min(position, math.MaxUint32)), page.Count, func(name, value []byte) {
		if glob.Match(page.Pattern, raw.String(name)) {
			page.Found = append(page.Found, raw.String(name))
			if withValues && !page.noValues {
				page.Found = append(page.Found, raw.String(value))
			}
		}
	})
	page.Reply(c, uint64(next))
	return nil
}
