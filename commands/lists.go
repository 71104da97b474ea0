package commands

import (
	"bytes"
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/list"
)

func listFamily() family {
	const pushes = flagWrite | flagDenyOOM | flagFast
	return family{group: "list", types: []*engine.Type{list.Type}, specs: append([]spec{
		{name: "lpush", arity: -3, flags: pushes, keys: firstKey(writes), run: listPusher(list.Left),
			syntax: "key element [element ...]", summary: "Adds elements at the left of a list."},
		{name: "rpush", arity: -3, flags: pushes, keys: firstKey(writes), run: listPusher(list.Right),
			syntax: "key element [element ...]", summary: "Adds elements at the right of a list."},
		{name: "lpushx", arity: -3, flags: pushes, keys: firstKey(writes), run: existingListPusher(list.Left),
			syntax: "key element [element ...]", summary: "Adds elements at the left of a list that exists."},
		{name: "rpushx", arity: -3, flags: pushes, keys: firstKey(writes), run: existingListPusher(list.Right),
			syntax: "key element [element ...]", summary: "Adds elements at the right of a list that exists."},
		{name: "llen", arity: 2, flags: flagReadOnly | flagFast, keys: firstKey(inspects), run: runLLen,
			syntax: "key", summary: "Counts the elements of a list."},
		{name: "lindex", arity: 3, flags: flagReadOnly, keys: firstKey(reads), run: runLIndex,
			syntax: "key index", summary: "Returns the element at an index."},
		{name: "lrange", arity: 4, flags: flagReadOnly, keys: firstKey(reads), run: runLRange,
			syntax: "key start stop", summary: "Returns the elements between two indexes."},
		{name: "lpos", arity: -3, flags: flagReadOnly, keys: firstKey(reads), run: runLPos,
			syntax:  "key element [RANK rank] [COUNT count] [MAXLEN length]",
			summary: "Finds the indexes at which an element stands."},
		{name: "lset", arity: 4, flags: flagWrite | flagDenyOOM, keys: firstKey(writes), run: runLSet,
			syntax: "key index element", summary: "Replaces the element at an index."},
		{name: "linsert", arity: 5, flags: flagWrite | flagDenyOOM, keys: firstKey(writes), run: runLInsert,
			syntax: "key (BEFORE|AFTER) pivot element", summary: "Adds an element next to another."},
		{name: "lrem", arity: 4, flags: flagWrite, keys: firstKey(writes), run: runLRem,
			syntax: "key count element", summary: "Removes occurrences of an element."},
		{name: "ltrim", arity: 4, flags: flagWrite, keys: firstKey(writes), run: runLTrim,
			syntax: "key start stop", summary: "Keeps only the elements between two indexes."},
	}, listPopSpecs()...)}
}

func listPusher(end list.End) func(*call) error {
	return func(c *call) error {
		l, fx, err := engine.Create[*list.List](c.tx, c.bytes(), list.Type)
		if err != nil {
			return err
		}
		l.Push(fx, end, c.rest()...)
		c.out.Int(int64(l.Len()))
		return nil
	}
}

func existingListPusher(end list.End) func(*call) error {
	return func(c *call) error {
		l, fx, err := engine.Write[*list.List](c.tx, c.bytes())
		if l != nil {
			l.Push(fx, end, c.rest()...)
		}
		c.out.Int(listLength(l))
		return err
	}
}

func listLength(l *list.List) int64 {
	if l == nil {
		return 0
	}
	return int64(l.Len())
}

func runLLen(c *call) error {
	l, err := engine.Read[*list.List](c.tx, c.bytes())
	c.out.Int(listLength(l))
	return err
}

// listIndex reads an index, which counts from the right if it is negative.
func (c *call) listIndex(l *list.List) (index int, inside bool) {
	i := c.integer()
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
func (c *call) listElements(l *list.List, from list.End, skip, n int) {
	c.out.Array(n)
	if n == 0 {
		return
	}
	for element := range l.Walk(from, skip) {
		c.out.Bulk(element)
		n--
		if n == 0 {
			break
		}
	}
}

func runLIndex(c *call) error {
	l, err := engine.Read[*list.List](c.tx, c.bytes())
	if l == nil {
		c.out.Null()
		return err
	}
	if index, inside := c.listIndex(l); inside {
		c.out.Bulk(l.At(index))
	} else {
		c.out.Null()
	}
	return c.done()
}

func runLRange(c *call) error {
	key, start, stop := c.bytes(), c.integer(), c.integer()
	if err := c.done(); err != nil {
		return err
	}
	l, err := engine.Read[*list.List](c.tx, key)
	before, within := listSpan(l, start, stop)
	c.listElements(l, list.Left, before, within)
	return err
}

// directedCount reads a count whose sign says from which end of a list to look.
func (c *call) directedCount() (from list.End, count int64) {
	count = c.integer()
	if count == math.MinInt64 {
		c.fail(errorf("value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64))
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

func (c *call) listSearch() listSearch {
	s := listSearch{rank: 1, count: 1}
	for c.more() {
		switch c.keyword() {
		case "RANK":
			s.from, s.rank = c.directedCount()
			if s.rank == 0 {
				c.fail(replyError("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second " +
					"... or use negative to start from the end of the list"))
			}
		case "COUNT":
			s.count, s.many = c.integerIn(0, math.MaxInt64, replyError("ERR COUNT can't be negative")), true
		case "MAXLEN":
			s.maxLen = c.integerIn(0, math.MaxInt64, replyError("ERR MAXLEN can't be negative"))
		default:
			c.fail(errSyntax)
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

func runLPos(c *call) error {
	key, element, search := c.bytes(), c.bytes(), c.listSearch()
	if err := c.done(); err != nil {
		return err
	}
	l, err := engine.Read[*list.List](c.tx, key)
	mark := c.out.Begin()
	if found := search.find(l, element, c.out.Int); search.many {
		c.out.EndArray(mark, found)
	} else if found == 0 {
		c.out.Null()
	}
	return err
}

func runLSet(c *call) error {
	l, fx, err := engine.Write[*list.List](c.tx, c.bytes())
	if err != nil {
		return err
	}
	if l == nil {
		return errNoSuchKey
	}
	index, inside := c.listIndex(l)
	if !inside {
		c.fail(replyError("ERR index out of range"))
	}
	element := c.bytes()
	if err := c.done(); err != nil {
		return err
	}
	l.Set(fx, index, element)
	c.out.OK()
	return nil
}

func runLInsert(c *call) error {
	key, after := c.bytes(), c.accept("AFTER")
	if !after && !c.accept("BEFORE") {
		return errSyntax
	}
	pivot, element := c.bytes(), c.bytes()
	l, fx, err := engine.Write[*list.List](c.tx, key)
	if l == nil {
		c.out.Int(0)
		return err
	}
	var index int
	if (listSearch{rank: 1, count: 1}).find(l, pivot, func(i int64) { index = int(i) }) == 0 {
		c.out.Int(-1)
		return nil
	}
	if after {
		index++
	}
	l.Insert(fx, index, element)
	c.out.Int(listLength(l))
	return nil
}

func runLRem(c *call) error {
	key, from, limit, element := c.bytes(), list.Left, c.integer(), c.bytes()
	if limit < 0 {
		from, limit = list.Right, -max(limit, -math.MaxInt64)
	}
	if err := c.done(); err != nil {
		return err
	}
	l, fx, err := engine.Write[*list.List](c.tx, key)
	if l == nil {
		c.out.Int(0)
		return err
	}
	if limit == 0 {
		limit = listLength(l)
	}
	c.out.Int(int64(l.Remove(fx, from, int(limit), element)))
	return nil
}

func runLTrim(c *call) error {
	key, start, stop := c.bytes(), c.integer(), c.integer()
	if err := c.done(); err != nil {
		return err
	}
	l, fx, err := engine.Write[*list.List](c.tx, key)
	if l != nil {
		before, within := listSpan(l, start, stop)
		l.Trim(fx, before, l.Len()-before-within)
	}
	c.out.OK()
	return err
}
