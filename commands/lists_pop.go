package commands

import (
	"bytes"
	"errors"
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/list"
)

func listPopSpecs() []spec {
	const moves, waits = flagWrite | flagDenyOOM, flagWrite | flagBlocking
	twoLists, beforeTimeout := keyed(keyAt(1, updates), keyAt(2, writes)), keyed(keysFrom(1, -2, 1, updates))
	return []spec{
		{name: "lpop", arity: -2, flags: flagWrite | flagFast, keys: firstKey(updates), run: listPopper(list.Left),
			syntax: "key [count]", summary: "Removes and returns elements from the left of a list."},
		{name: "rpop", arity: -2, flags: flagWrite | flagFast, keys: firstKey(updates), run: listPopper(list.Right),
			syntax: "key [count]", summary: "Removes and returns elements from the right of a list."},
		{name: "blpop", arity: -3, flags: waits, keys: beforeTimeout, run: blockingListPopper(list.Left),
			syntax: "key [key ...] timeout", summary: "Pops from the left of the first list that exists, or waits."},
		{name: "brpop", arity: -3, flags: waits, keys: beforeTimeout, run: blockingListPopper(list.Right),
			syntax: "key [key ...] timeout", summary: "Pops from the right of the first list that exists, or waits."},
		{name: "lmpop", arity: -4, flags: flagWrite, keys: keyed(keysCountedAt(1, updates)), run: runLMPop,
			syntax:  "numkeys key [key ...] (LEFT|RIGHT) [COUNT count]",
			summary: "Pops elements from the first list that exists."},
		{name: "blmpop", arity: -5, flags: waits, keys: keyed(keysCountedAt(2, updates)), run: runLMPop,
			syntax:  "timeout numkeys key [key ...] (LEFT|RIGHT) [COUNT count]",
			summary: "Pops elements from the first list that exists, or waits."},
		{name: "lmove", arity: 5, flags: moves, keys: twoLists, run: runLMove,
			syntax:  "source destination (LEFT|RIGHT) (LEFT|RIGHT)",
			summary: "Moves an element from one list to another."},
		{name: "blmove", arity: 6, flags: moves | waits, keys: twoLists, run: runLMove,
			syntax:  "source destination (LEFT|RIGHT) (LEFT|RIGHT) timeout",
			summary: "Moves an element from one list to another, or waits for one."},
		{name: "rpoplpush", arity: 3, flags: moves, keys: twoLists, run: runRPopLPush,
			syntax: "source destination", summary: "Moves an element from the right of a list to the left of another."},
		{name: "brpoplpush", arity: 4, flags: moves | waits, keys: twoLists, run: runRPopLPush,
			syntax:  "source destination timeout",
			summary: "Moves an element from the right of a list to the left of another, or waits for one."},
	}
}

func (c *call) listEnd() list.End {
	if c.accept("RIGHT") {
		return list.Right
	}
	if c.keyword() != "LEFT" {
		c.fail(errSyntax)
	}
	return list.Left
}

func (c *call) popElement(l *list.List, fx *engine.Effects, end list.End) {
	c.out.Bulk(l.Peek(end))
	l.Pop(fx, end, 1)
}

func (c *call) popElements(l *list.List, fx *engine.Effects, end list.End, count int64) {
	n := int(min(count, listLength(l)))
	c.listElements(l, end, 0, n)
	l.Pop(fx, end, n)
}

func listPopper(end list.End) func(*call) error {
	return func(c *call) error {
		if c.remaining() > 2 {
			return wrongArity(c.spec)
		}
		key, counted, count := c.bytes(), c.more(), int64(0)
		if counted {
			count = c.integerIn(0, math.MaxInt64, errNotPositive)
		}
		if err := c.done(); err != nil {
			return err
		}
		l, fx, err := engine.Write[*list.List](c.tx, key)
		switch {
		case l == nil && counted:
			c.out.NullArray()
		case l == nil:
			c.out.Null()
		case counted:
			c.popElements(l, fx, end, count)
		default:
			c.popElement(l, fx, end)
		}
		return err
	}
}

// openFirstList opens the first of the keys that exists, and starts a reply of two with its name. A blocked command
// learns of a key of another type only once a list has come for it.
func (c *call) openFirstList(keys [][]byte) (*list.List, *engine.Effects, error) {
	passedOver := false
	for _, key := range keys {
		switch l, fx, err := engine.Write[*list.List](c.tx, key); {
		case c.mode == callRetry && errors.Is(err, engine.ErrWrongType):
			passedOver = true
		case err != nil:
			return nil, nil, err
		case l != nil && passedOver:
			return nil, nil, errWrongType
		case l != nil:
			c.out.Array(2)
			c.out.Bulk(key)
			return l, fx, nil
		}
	}
	return nil, nil, nil
}

func blockingListPopper(end list.End) func(*call) error {
	return func(c *call) error {
		keys, timeout := c.take(int64(c.remaining()-1)), c.timeoutSeconds()
		if err := c.done(); err != nil {
			return err
		}
		l, fx, err := c.openFirstList(keys)
		if err != nil {
			return err
		}
		if l == nil {
			return c.block(wait{keys: keys, timeout: timeout})
		}
		c.popElement(l, fx, end)
		return nil
	}
}

func runLMPop(c *call) error {
	blocking := c.spec.is(flagBlocking)
	if blocking {
		c.next++ // a bad time-out is the last error to be reported
	}
	keys := c.take(c.integerIn(1, math.MaxInt64, replyError("ERR numkeys should be greater than 0")))
	end, count, timeout := c.listEnd(), int64(1), int64(0)
	if c.accept("COUNT") {
		count = c.integerIn(1, math.MaxInt64, replyError("ERR count should be greater than 0"))
	}
	c.fail(c.done())
	if blocking {
		c.next = 1
		timeout = c.timeoutSeconds()
	}
	if c.err != nil {
		return c.err
	}
	switch l, fx, err := c.openFirstList(keys); {
	case err != nil:
		return err
	case l != nil:
		c.popElements(l, fx, end, count)
	case blocking:
		return c.block(wait{keys: keys, timeout: timeout})
	default:
		c.out.NullArray()
	}
	return nil
}

func runLMove(c *call) error { return c.moveElement(c.take(2), c.listEnd(), c.listEnd()) }

func runRPopLPush(c *call) error { return c.moveElement(c.take(2), list.Right, list.Left) }

// moveElement moves from the first key to the second. A blocking command has its time-out left to read.
func (c *call) moveElement(keys [][]byte, from, to list.End) error {
	var timeout int64
	if c.spec.is(flagBlocking) {
		timeout = c.timeoutSeconds()
	}
	if err := c.done(); err != nil {
		return err
	}
	source, sourceFx, err := engine.Write[*list.List](c.tx, keys[0])
	if err != nil {
		return err
	}
	if source == nil {
		if c.spec.is(flagBlocking) && c.mode != callQueued {
			return c.block(wait{keys: keys[:1], timeout: timeout})
		}
		c.out.Null()
		return nil
	}
	destination, destinationFx, err := engine.Create[*list.List](c.tx, keys[1], list.Type)
	if errors.Is(err, engine.ErrWrongType) {
		return errWrongType // unlike the engine's error, this ends a wait
	} else if err != nil {
		return err
	}
	element := source.Peek(from)
	if source == destination {
		element = bytes.Clone(element)
	}
	c.out.Bulk(element)
	destination.Push(destinationFx, to, element)
	source.Pop(sourceFx, from, 1)
	return nil
}
