package lists

import (
	"bytes"
	"errors"
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/list"
)

func listPopSpecs() []call.Spec {
	const moves, waits = call.FlagWrite | call.FlagDenyOOM, call.FlagWrite | call.FlagBlocking
	twoLists, beforeTimeout := call.Keyed(call.KeyAt(1, call.Updates), call.KeyAt(2, call.Writes)), call.Keyed(call.KeysFrom(1, -2, 1, call.Updates))
	return []call.Spec{
		{Name: "lpop", Arity: -2, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Updates),
			Run: listPopper(list.Left), Syntax: "key [count]",
			Summary: "Removes and returns elements from the left of a list."},
		{Name: "rpop", Arity: -2, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Updates),
			Run: listPopper(list.Right), Syntax: "key [count]",
			Summary: "Removes and returns elements from the right of a list."},
		{Name: "blpop", Arity: -3, Flags: waits, Keys: beforeTimeout, Run: blockingListPopper(list.Left),
			Syntax: "key [key ...] timeout", Summary: "Pops from the left of the first list that exists, or waits."},
		{Name: "brpop", Arity: -3, Flags: waits, Keys: beforeTimeout, Run: blockingListPopper(list.Right),
			Syntax: "key [key ...] timeout", Summary: "Pops from the right of the first list that exists, or waits."},
		{Name: "lmpop", Arity: -4, Flags: call.FlagWrite, Keys: call.Keyed(call.KeysCountedAt(1, call.Updates)),
			Run: runLMPop, Syntax: "numkeys key [key ...] (LEFT|RIGHT) [COUNT count]",
			Summary: "Pops elements from the first list that exists."},
		{Name: "blmpop", Arity: -5, Flags: waits, Keys: call.Keyed(call.KeysCountedAt(2, call.Updates)), Run: runLMPop,
			Syntax:  "timeout numkeys key [key ...] (LEFT|RIGHT) [COUNT count]",
			Summary: "Pops elements from the first list that exists, or waits."},
		{Name: "lmove", Arity: 5, Flags: moves, Keys: twoLists, Run: runLMove,
			Syntax: "source destination (LEFT|RIGHT) (LEFT|RIGHT)", Summary: "Moves an element from one list to another."},
		{Name: "blmove", Arity: 6, Flags: moves | waits, Keys: twoLists, Run: runLMove,
			Syntax:  "source destination (LEFT|RIGHT) (LEFT|RIGHT) timeout",
			Summary: "Moves an element from one list to another, or waits for one."},
		{Name: "rpoplpush", Arity: 3, Flags: moves, Keys: twoLists, Run: runRPopLPush, Syntax: "source destination",
			Summary: "Moves an element from the right of a list to the left of another."},
		{Name: "brpoplpush", Arity: 4, Flags: moves | waits, Keys: twoLists, Run: runRPopLPush,
			Syntax:  "source destination timeout",
			Summary: "Moves an element from the right of a list to the left of another, or waits for one."},
	}
}

func parseListEnd(c *call.Call) list.End {
	if c.Accept("RIGHT") {
		return list.Right
	}
	if c.Keyword() != "LEFT" {
		c.Fail(call.ErrSyntax)
	}
	return list.Left
}

func popElement(c *call.Call, l *list.List, fx *engine.Effects, end list.End) {
	c.Out.Bulk(l.Peek(end))
	l.Pop(fx, end, 1)
}

func popElements(c *call.Call, l *list.List, fx *engine.Effects, end list.End, count int64) {
	n := int(min(count, listLength(l)))
	listElements(c, l, end, 0, n)
	l.Pop(fx, end, n)
}

func listPopper(end list.End) func(*call.Call) error {
	return func(c *call.Call) error {
		if c.Remaining() > 2 {
			return call.WrongArity(c.Spec)
		}
		key, counted, count := c.Bytes(), c.More(), int64(0)
		if counted {
			count = c.IntegerIn(0, math.MaxInt64, call.ErrNotPositive)
		}
		if err := c.Done(); err != nil {
			return err
		}
		l, fx, err := engine.Write[*list.List](c.Tx, key)
		switch {
		case l == nil && counted:
			c.Out.NullArray()
		case l == nil:
			c.Out.Null()
		case counted:
			popElements(c, l, fx, end, count)
		default:
			popElement(c, l, fx, end)
		}
		return err
	}
}

// openFirstList opens the first of the keys that exists, and starts a reply of two with its name. A blocked command
// learns of a key of another type only once a list has come for it.
func openFirstList(c *call.Call, keys [][]byte) (*list.List, *engine.Effects, error) {
	passedOver := false
	for _, key := range keys {
		switch l, fx, err := engine.Write[*list.List](c.Tx, key); {
		case c.Mode == call.Retry && errors.Is(err, engine.ErrWrongType):
			passedOver = true
		case err != nil:
			return nil, nil, err
		case l != nil && passedOver:
			return nil, nil, call.ErrWrongType
		case l != nil:
			c.Out.Array(2)
			c.Out.Bulk(key)
			return l, fx, nil
		}
	}
	return nil, nil, nil
}

func blockingListPopper(end list.End) func(*call.Call) error {
	return func(c *call.Call) error {
		keys, timeout := c.Take(int64(c.Remaining()-1)), c.TimeoutSeconds()
		if err := c.Done(); err != nil {
			return err
		}
		l, fx, err := openFirstList(c, keys)
		if err != nil {
			return err
		}
		if l == nil {
			return c.Server.Block(call.Wait{Keys: keys, Timeout: timeout})
		}
		popElement(c, l, fx, end)
		return nil
	}
}

func runLMPop(c *call.Call) error {
	blocking := c.Spec.Is(call.FlagBlocking)
	if blocking {
		c.Next++ // a bad time-out is the last error to be reported
	}
	keys := c.Take(c.IntegerIn(1, math.MaxInt64, call.Error("ERR numkeys should be greater than 0")))
	end, count, timeout := parseListEnd(c), int64(1), int64(0)
	if c.Accept("COUNT") {
		count = c.IntegerIn(1, math.MaxInt64, call.Error("ERR count should be greater than 0"))
	}
	c.Fail(c.Done())
	if blocking {
		c.Next = 1
		timeout = c.TimeoutSeconds()
	}
	if c.Err != nil {
		return c.Err
	}
	switch l, fx, err := openFirstList(c, keys); {
	case err != nil:
		return err
	case l != nil:
		popElements(c, l, fx, end, count)
	case blocking:
		return c.Server.Block(call.Wait{Keys: keys, Timeout: timeout})
	default:
		c.Out.NullArray()
	}
	return nil
}

func runLMove(c *call.Call) error { return moveElement(c, c.Take(2), parseListEnd(c), parseListEnd(c)) }

func runRPopLPush(c *call.Call) error { return moveElement(c, c.Take(2), list.Right, list.Left) }

// moveElement moves from the first key to the second. A blocking command has its time-out left to read.
func moveElement(c *call.Call, keys [][]byte, from, to list.End) error {
	var timeout int64
	if c.Spec.Is(call.FlagBlocking) {
		timeout = c.TimeoutSeconds()
	}
	if err := c.Done(); err != nil {
		return err
	}
	source, sourceFx, err := engine.Write[*list.List](c.Tx, keys[0])
	if err != nil {
		return err
	}
	if source == nil {
		if c.Spec.Is(call.FlagBlocking) && c.Mode != call.Queued {
			return c.Server.Block(call.Wait{Keys: keys[:1], Timeout: timeout})
		}
		c.Out.Null()
		return nil
	}
	destination, destinationFx, err := engine.Create[*list.List](c.Tx, keys[1], list.Type)
	if errors.Is(err, engine.ErrWrongType) {
		return call.ErrWrongType // unlike the engine's error, this ends a wait
	} else if err != nil {
		return err
	}
	element := source.Peek(from)
	if source == destination {
		element = bytes.Clone(element)
	}
	c.Out.Bulk(element)
	destination.Push(destinationFx, to, element)
	source.Pop(sourceFx, from, 1)
	return nil
}
