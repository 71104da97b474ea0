package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/zset"
)

func zsetPopSpecs() []spec {
	const pop, several = flagWrite | flagFast, "numkeys key [key ...] MIN|MAX [COUNT count]"
	return []spec{
		{name: "zpopmin", arity: -2, flags: pop, keys: firstKey(updates), run: zpopFrom(lowestFirst),
			syntax: "key [count]", summary: "Takes out and returns the members that rank lowest."},
		{name: "zpopmax", arity: -2, flags: pop, keys: firstKey(updates), run: zpopFrom(highestFirst),
			syntax: "key [count]", summary: "Takes out and returns the members that rank highest."},
		{name: "bzpopmin", arity: -3, flags: pop | flagBlocking, keys: keyed(keysFrom(1, -2, 1, updates)),
			run: bzpopFrom(lowestFirst), syntax: "key [key ...] timeout",
			summary: "Waits until one of the sorted sets exists, and pops its lowest member."},
		{name: "bzpopmax", arity: -3, flags: pop | flagBlocking, keys: keyed(keysFrom(1, -2, 1, updates)),
			run: bzpopFrom(highestFirst), syntax: "key [key ...] timeout",
			summary: "Waits until one of the sorted sets exists, and pops its highest member."},
		{name: "zmpop", arity: -4, flags: flagWrite, keys: keyed(keysCountedAt(1, updates)), run: runZMPop,
			syntax: several, summary: "Pops members from the first of the sorted sets that exists."},
		{name: "bzmpop", arity: -5, flags: flagWrite | flagBlocking, keys: keyed(keysCountedAt(2, updates)),
			run: runBZMPop, syntax: "timeout " + several,
			summary: "Waits until one of the sorted sets exists, and pops members from it."},
	}
}

// A zpop takes members from one end of the first sorted set that exists.
type zpop struct {
	keys    [][]byte
	reverse bool
	count   int64

	// open fills in the rest.
	key   []byte
	set   sortedSet
	fx    *engine.Effects
	order zset.Order
	span  zset.Span
}

// open chooses what to pop, and reports whether any of the keys exists.
func (p *zpop) open(c *call) (found bool, err error) {
	for _, p.key = range p.keys {
		p.set, p.fx, err = c.writeSortedSet(p.key, false)
		if err != nil {
			return false, err
		}
		p.order = p.set.order()
		if p.order.Len() > 0 {
			p.span = pageOf(wholeOf(p.order), 0, p.count, p.reverse)
			return true, nil
		}
	}
	return false, nil
}

// take writes the chosen entries, after a header of the caller's, and removes them.
func (p *zpop) take(c *call, layout entryLayout) error {
	for e := range p.order.Range(p.span, p.reverse) {
		c.replyEntry(e, layout)
	}
	event := "zpopmin"
	if p.reverse {
		event = "zpopmax"
	}
	return p.set.removeSpan(p.fx.Named(event), p.order, p.span)
}

func zpopFrom(reverse bool) func(*call) error {
	return func(c *call) error {
		p, layout := zpop{keys: c.take(1), reverse: reverse, count: 1}, flatScores
		if c.remaining() == 1 {
			p.count, layout = c.integerIn(0, math.MaxInt64, errNotPositive), c.layoutFor(true)
		}
		if err := c.done(); err != nil {
			return err
		}
		found, err := p.open(c)
		c.beginEntries(p.span.Len(), layout)
		if found {
			return p.take(c, layout)
		}
		return err
	}
}

func bzpopFrom(reverse bool) func(*call) error {
	return func(c *call) error {
		p := zpop{keys: c.take(int64(c.remaining() - 1)), reverse: reverse, count: 1}
		timeout := c.timeoutSeconds()
		if err := c.done(); err != nil {
			return err
		}
		if found, err := p.open(c); err != nil {
			return err
		} else if !found {
			return c.block(wait{keys: p.keys, timeout: timeout})
		}
		c.out.Array(3)
		c.out.Bulk(p.key)
		return p.take(c, flatScores)
	}
}

func parseZMPop(c *call) zpop {
	p := zpop{count: 1}
	p.keys = c.take(c.integerIn(1, math.MaxInt64, replyError("ERR numkeys should be greater than 0")))
	p.reverse = c.accept("MAX")
	if !p.reverse && !c.accept("MIN") {
		c.fail(errSyntax)
	}
	if c.accept("COUNT") {
		p.count = c.integerIn(1, math.MaxInt64, replyError("ERR count should be greater than 0"))
	}
	c.fail(c.done())
	return p
}

// popWithKey gives ZMPOP's reply, if any of the keys exists.
func (p *zpop) popWithKey(c *call) (found bool, err error) {
	if err := c.done(); err != nil {
		return false, err
	}
	found, err = p.open(c)
	if found {
		c.out.Array(2)
		c.out.Bulk(p.key)
		c.beginEntries(p.span.Len(), pairedScores)
		err = p.take(c, pairedScores)
	}
	return found, err
}

func runZMPop(c *call) error {
	p := parseZMPop(c)
	found, err := p.popWithKey(c)
	if !found {
		c.out.NullArray()
	}
	return err
}

func runBZMPop(c *call) error {
	// Redis reports a bad time-out only if the rest is right.
	c.next = 2
	p := parseZMPop(c)
	c.next = 1
	timeout := c.timeoutSeconds()
	c.rest()
	if found, err := p.popWithKey(c); found || err != nil {
		return err
	}
	return c.block(wait{keys: p.keys, timeout: timeout})
}
