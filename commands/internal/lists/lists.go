// Package lists has Redis's commands on lists.
package lists

import (
	"bytes"
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/list"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const pushes = call.FlagWrite | call.FlagDenyOOM | call.FlagFast
	return call.Family{Group: "list", Types: []*engine.Type{list.Type}, Specs: append([]call.Spec{
		{Name: "lpush", Arity: -3, Flags: pushes, Keys: call.FirstKey(call.Writes), Run: listPusher(list.Left),
			Syntax: "key element [element ...]", Summary: "Adds elements at the left of a list."},
		{Name: "rpush", Arity: -3, Flags: pushes, Keys: call.FirstKey(call.Writes), Run: listPusher(list.Right),
			Syntax: "key element [element ...]", Summary: "Adds elements at the right of a list."},
		{Name: "lpushx", Arity: -3, Flags: pushes, Keys: call.FirstKey(call.Writes), Run: existingListPusher(list.Left),
			Syntax: "key element [element ...]", Summary: "Adds elements at the left of a list that exists."},
		{Name: "rpushx", Arity: -3, Flags: pushes, Keys: call.FirstKey(call.Writes), Run: existingListPusher(list.Right),
			Syntax: "key element [element ...]", Summary: "Adds elements at the right of a list that exists."},
		{Name: "llen", Arity: 2, Flags: call.FlagReadOnly | call.FlagFast, Keys: call.FirstKey(call.Inspects),
			Run: runLLen, Syntax: "key", Summary: "Counts the elements of a list."},
		{Name: "lindex", Arity: 3, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), Run: runLIndex,
			Syntax: "key index", Summary: "Returns the element at an index."},
		{Name: "lrange", Arity: 4, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), Run: runLRange,
			Syntax: "key start stop", Summary: "Returns the elements between two indexes."},
		{Name: "lpos", Arity: -3, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), Run: runLPos,
			Syntax:  "key element [RANK rank] [COUNT count] [MAXLEN length]",
			Summary: "Finds the indexes at which an element stands."},
		{Name: "lset", Arity: 4, Flags: call.FlagWrite | call.FlagDenyOOM, Keys: call.FirstKey(call.Writes), Run: runLSet,
			Syntax: "key index element", Summary: "Replaces the element at an index."},
		{Name: "linsert", Arity: 5, Flags: call.FlagWrite | call.FlagDenyOOM, Keys: call.FirstKey(call.Writes),
			Run: runLInsert, Syntax: "key (BEFORE|AFTER) pivot element", Summary: "Adds an element next to another."},
		{Name: "lrem", Arity: 4, Flags: call.FlagWrite, Keys: call.FirstKey(call.Writes), Run: runLRem,
			Syntax: "key count element", Summary: "Removes occurrences of an element."},
		{Name: "ltrim", Arity: 4, Flags: call.FlagWrite, Keys: call.FirstKey(call.Writes), Run: runLTrim,
			Syntax: "key start stop", Summary: "Keeps only the elements between two indexes."},
	}, listPopSpecs()...)}
}

func listPusher(end list.End) func(*call.Call) error {
	return func(c *call.Call) error {
		l, fx, err := engine.Create[*list.List](c.Tx, c.Bytes(), list.Type)
		if err != nil {
			return err
		}
		l.Push(fx, end, c.Rest()...)
		c.Out.Int(int64(l.Len()))
		return nil
	}
}

func existingListPusher(end list.End) func(*call.Call) error {
	return func(c *call.Call) error {
		l, fx, err := engine.Write[*list.List](c.Tx, c.Bytes())
		if l != nil {
			l.Push(fx, end, c.Rest()...)
		}
		c.Out.Int(listLength(l))
		return err
	}
}

func listLength(l *list.List) int64 {
	if l == nil {
		return 0
	}
	return int64(l.Len())
}

func runLLen(c *call.Call) error {
	l, err := engine.Read[*list.List](c.Tx, c.Bytes())
	c.Out.Int(listLength(l))
	return err
}

// parseListIndex reads an index, which counts from the right if it is negative.
func parseListIndex(c *call.Call, l *list.List) (index int, inside bool) {
	i := c.Integer()
	if i < 0 {
		i += listLength(l)
	}
	return int(i), i >= 0 && i < listLength(l)
}

// listSpan returns how many elements lie before a range of indexes, and how many within it.
func listSpan(l *list.List, start, stop int64) (before, within int) {
	length := listLength(l)
	if start < 0 {
		start = max(start+length, 0)
	}
	if stop < 0 {
		stop += length
	}
	stop = min(stop, length-1)
	if start > stop {
		return int(length), 0
	}
	return int(start), int(stop - start + 1)
}

// listElements replies with n elements, after skipping some. There must be that many.
func listElements(c *call.Call, l *list.List, from list.End, skip, n int) {
	c.Out.Array(n)
	if n == 0 {
		return
	}
	for element := range l.Walk(from, skip) {
		c.Out.Bulk(element)
		n--
		if n == 0 {
			break
		}
	}
}

func runLIndex(c *call.Call) error {
	l, err := engine.Read[*list.List](c.Tx, c.Bytes())
	if l == nil {
		c.Out.Null()
		return err
	}
	if index, inside := parseListIndex(c, l); inside {
		c.Out.Bulk(l.At(index))
	} else {
		c.Out.Null()
	}
	return c.Done()
}

func runLRange(c *call.Call) error {
	key, start, stop := c.Bytes(), c.Integer(), c.Integer()
	if err := c.Done(); err != nil {
		return err
	}
	l, err := engine.Read[*list.List](c.Tx, key)
	before, within := listSpan(l, start, stop)
	listElements(c, l, list.Left, before, within)
	return err
}

// parseDirectedCount reads a count whose sign says from which end of a list to look.
func parseDirectedCount(c *call.Call) (from list.End, count int64) {
	count = c.Integer()
	if count == math.MinInt64 {
		c.Fail(call.Errorf("value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64))
	}
	if count < 0 {
		return list.Right, -count
	}
	return list.Left, count
}

// A listSearch holds the options of LPOS. A count or maxLen of 0 sets no limit.
type listSearch struct {
	from                list.End
	rank, count, maxLen int64
	many                bool
}

func parseListSearch(c *call.Call) listSearch {
	s := listSearch{rank: 1, count: 1}
	for c.More() {
		switch c.Keyword() {
		case "RANK":
			s.from, s.rank = parseDirectedCount(c)
			if s.rank == 0 {
				c.Fail(call.Error("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second " +
					"... or use negative to start from the end of the list"))
			}
		case "COUNT":
			s.count, s.many = c.IntegerIn(0, math.MaxInt64, call.Error("ERR COUNT can't be negative")), true
		case "MAXLEN":
			s.maxLen = c.IntegerIn(0, math.MaxInt64, call.Error("ERR MAXLEN can't be negative"))
		default:
			c.Fail(call.ErrSyntax)
		}
	}
	return s
}

// find visits the index of each match that is asked for, and returns their number.
func (s listSearch) find(l *list.List, wanted []byte, visit func(index int64)) (found int) {
	if l == nil {
		return 0
	}
	var seen, matches int64
	for element := range l.Walk(s.from, 0) {
		if bytes.Equal(element, wanted) {
			matches++
			if matches >= s.rank {
				found++
				visit([...]int64{list.Left: seen, list.Right: listLength(l) - 1 - seen}[s.from])
			}
		}
		seen++
		if seen == s.maxLen || found > 0 && int64(found) == s.count {
			break
		}
	}
	return found
}

func runLPos(c *call.Call) error {
	key, element, search := c.Bytes(), c.Bytes(), parseListSearch(c)
	if err := c.Done(); err != nil {
		return err
	}
	l, err := engine.Read[*list.List](c.Tx, key)
	mark := c.Out.Begin()
	if found := search.find(l, element, c.Out.Int); search.many {
		c.Out.EndArray(mark, found)
	} else if found == 0 {
		c.Out.Null()
	}
	return err
}

func runLSet(c *call.Call) error {
	l, fx, err := engine.Write[*list.List](c.Tx, c.Bytes())
	if err != nil {
		return err
	}
	if l == nil {
		return call.ErrNoSuchKey
	}
	index, inside := parseListIndex(c, l)
	if !inside {
		c.Fail(call.Error("ERR index out of range"))
	}
	element := c.Bytes()
	if err := c.Done(); err != nil {
		return err
	}
	l.Set(fx, index, element)
	c.Out.OK()
	return nil
}

func runLInsert(c *call.Call) error {
	key, after := c.Bytes(), c.Accept("AFTER")
	if !after && !c.Accept("BEFORE") {
		return call.ErrSyntax
	}
	pivot, element := c.Bytes(), c.Bytes()
	l, fx, err := engine.Write[*list.List](c.Tx, key)
	if l == nil {
		c.Out.Int(0)
		return err
	}
	var index int
	if (listSearch{rank: 1, count: 1}).find(l, pivot, func(i int64) { index = int(i) }) == 0 {
		c.Out.Int(-1)
		return nil
	}
	if after {
		index++
	}
	l.Insert(fx, index, element)
	c.Out.Int(listLength(l))
	return nil
}

func runLRem(c *call.Call) error {
	key, from, limit, element := c.Bytes(), list.Left, c.Integer(), c.Bytes()
	if limit < 0 {
		from, limit = list.Right, -max(limit, -math.MaxInt64)
	}
	if err := c.Done(); err != nil {
		return err
	}
	l, fx, err := engine.Write[*list.List](c.Tx, key)
	if l == nil {
		c.Out.Int(0)
		return err
	}
	if limit == 0 {
		limit = listLength(l)
	}
	c.Out.Int(int64(l.Remove(fx, from, int(limit), element)))
	return nil
}

func runLTrim(c *call.Call) error {
	key, start, stop := c.Bytes(), c.Integer(), c.Integer()
	if err := c.Done(); err != nil {
		return err
	}
	l, fx, err := engine.Write[*list.List](c.Tx, key)
	if l != nil {
		before, within := listSpan(l, start, stop)
		l.Trim(fx, before, l.Len()-before-within)
	}
	c.Out.OK()
	return err
}
