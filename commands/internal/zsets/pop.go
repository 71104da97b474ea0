package zsets

import (
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/zset"
)

func zsetPopSpecs() []call.Spec {
	const pop, several = call.FlagWrite | call.FlagFast, "numkeys key [key ...] MIN|MAX [COUNT count]"
	return []call.Spec{
		{Name: "zpopmin", Arity: -2, Flags: pop, Keys: call.FirstKey(call.Updates), Run: zpopFrom(LowestFirst),
			Syntax: "key [count]", Summary: "Takes out and returns the members that rank lowest."},
		{Name: "zpopmax", Arity: -2, Flags: pop, Keys: call.FirstKey(call.Updates), Run: zpopFrom(highestFirst),
			Syntax: "key [count]", Summary: "Takes out and returns the members that rank highest."},
		{Name: "bzpopmin", Arity: -3, Flags: pop | call.FlagBlocking,
			Keys: call.Keyed(call.KeysFrom(1, -2, 1, call.Updates)), Run: bzpopFrom(LowestFirst),
			Syntax:  "key [key ...] timeout",
			Summary: "Waits until one of the sorted sets exists, and pops its lowest member."},
		{Name: "bzpopmax", Arity: -3, Flags: pop | call.FlagBlocking,
			Keys: call.Keyed(call.KeysFrom(1, -2, 1, call.Updates)), Run: bzpopFrom(highestFirst),
			Syntax:  "key [key ...] timeout",
			Summary: "Waits until one of the sorted sets exists, and pops its highest member."},
		{Name: "zmpop", Arity: -4, Flags: call.FlagWrite, Keys: call.Keyed(call.KeysCountedAt(1, call.Updates)),
			Run: runZMPop, Syntax: several, Summary: "Pops members from the first of the sorted sets that exists."},
		{Name: "bzmpop", Arity: -5, Flags: call.FlagWrite | call.FlagBlocking,
			Keys: call.Keyed(call.KeysCountedAt(2, call.Updates)), Run: runBZMPop, Syntax: "timeout " + several,
			Summary: "Waits until one of the sorted sets exists, and pops members from it."},
	}
}

// A zpop takes members from one end of the first sorted set that exists.
type zpop struct {
	keys    [][]byte
	reverse bool
	count   int64

	// open fills in the rest.
	key   []byte
	set   SortedSet
	fx    *engine.Effects
	order zset.Order
	span  zset.Span
}

// open chooses what to pop, and reports whether any of the keys exists.
func (p *zpop) open(c *call.Call) (found bool, err error) {
	for _, p.key = range p.keys {
		p.set, p.fx, err = writeSortedSet(c, p.key, false)
		if err != nil {
			return false, err
		}
		p.order = p.set.Order()
		if p.order.Len() > 0 {
			p.span = PageOf(WholeOf(p.order), 0, p.count, p.reverse)
			return true, nil
		}
	}
	return false, nil
}

// take writes the chosen entries, after a header of the caller's, and removes them.
func (p *zpop) take(c *call.Call, layout entryLayout) error {
	for e := range p.order.Range(p.span, p.reverse) {
		replyEntry(c, e, layout)
	}
	event := "zpopmin"
	if p.reverse {
		event = "zpopmax"
	}
	return p.set.removeSpan(p.fx.Named(event), p.order, p.span)
}

func zpopFrom(reverse bool) func(*call.Call) error {
	return func(c *call.Call) error {
		p, layout := zpop{keys: c.Take(1), reverse: reverse, count: 1}, flatScores
		if c.Remaining() == 1 {
			p.count, layout = c.IntegerIn(0, math.MaxInt64, call.ErrNotPositive), layoutFor(c, true)
		}
		if err := c.Done(); err != nil {
			return err
		}
		found, err := p.open(c)
		beginEntries(c, p.span.Len(), layout)
		if found {
			return p.take(c, layout)
		}
		return err
	}
}

func bzpopFrom(reverse bool) func(*call.Call) error {
	return func(c *call.Call) error {
		p := zpop{keys: c.Take(int64(c.Remaining() - 1)), reverse: reverse, count: 1}
		timeout := c.TimeoutSeconds()
		if err := c.Done(); err != nil {
			return err
		}
		if found, err := p.open(c); err != nil {
			return err
		} else if !found {
			return c.Server.Block(call.Wait{Keys: p.keys, Timeout: timeout})
		}
		c.Out.Array(3)
		c.Out.Bulk(p.key)
		return p.take(c, flatScores)
	}
}

func parseZMPop(c *call.Call) zpop {
	p := zpop{count: 1}
	p.keys = c.Take(c.IntegerIn(1, math.MaxInt64, call.Error("ERR numkeys should be greater than 0")))
	p.reverse = c.Accept("MAX")
	if !p.reverse && !c.Accept("MIN") {
		c.Fail(call.ErrSyntax)
	}
	if c.Accept("COUNT") {
		p.count = c.IntegerIn(1, math.MaxInt64, call.Error("ERR count should be greater than 0"))
	}
	c.Fail(c.Done())
	return p
}

// popWithKey gives ZMPOP's reply, if any of the keys exists.
func (p *zpop) popWithKey(c *call.Call) (found bool, err error) {
	if err := c.Done(); err != nil {
		return false, err
	}
	found, err = p.open(c)
	if found {
		c.Out.Array(2)
		c.Out.Bulk(p.key)
		beginEntries(c, p.span.Len(), pairedScores)
		err = p.take(c, pairedScores)
	}
	return found, err
}

func runZMPop(c *call.Call) error {
	p := parseZMPop(c)
	found, err := p.popWithKey(c)
	if !found {
		c.Out.NullArray()
	}
	return err
}

func runBZMPop(c *call.Call) error {
	// Redis reports a bad time-out only if the rest is right.
	c.Next = 2
	p := parseZMPop(c)
	c.Next = 1
	timeout := c.TimeoutSeconds()
	c.Rest()
	if found, err := p.popWithKey(c); found || err != nil {
		return err
	}
	return c.Server.Block(call.Wait{Keys: p.keys, Timeout: timeout})
}
