// Package sets has Redis's commands on sets.
package sets

import (
	"iter"
	"math"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/set"
	"github.com/ninegrid/ninegrid/engine/store/dict"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const read, grow, shrink = call.FlagReadOnly, call.FlagWrite | call.FlagDenyOOM, call.FlagWrite | call.FlagFast
	sources, stored := call.Keyed(call.KeysFrom(1, -1, 1, call.Reads)), call.Keyed(call.KeyAt(1, call.Writes), call.KeysFrom(2, -1, 1, call.Reads))
	union, intersection := setOperation(set.Union), setOperation(set.Intersection)
	difference := setOperation(set.Difference)
	return call.Family{Group: "set", Types: []*engine.Type{set.Type}, Specs: []call.Spec{
		{Name: "sadd", Arity: -3, Flags: grow | call.FlagFast, Keys: call.FirstKey(call.Writes), Run: runSAdd,
			Syntax: "key member [member ...]", Summary: "Adds members and counts the new ones.",
			Prefetch: call.ElementAt(2)},
		{Name: "srem", Arity: -3, Flags: shrink, Keys: call.FirstKey(call.Writes), Run: runSRem,
			Syntax: "key member [member ...]", Summary: "Removes members.",
			Prefetch: call.ElementAt(2)},
		{Name: "smove", Arity: 4, Flags: shrink, Keys: call.Keyed(call.KeyAt(1, call.Updates), call.KeyAt(2, call.Writes)),
			Run: runSMove, Syntax: "source destination member", Summary: "Moves a member from one set to another."},
		{Name: "spop", Arity: -2, Flags: shrink, Keys: call.FirstKey(call.Updates), Run: runSPop, Syntax: "key [count]",
			Summary: "Removes members at random and returns them."},
		{Name: "scard", Arity: 2, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Inspects), Run: runSCard,
			Syntax: "key", Summary: "Counts the members."},
		{Name: "sismember", Arity: 3, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Inspects), Run: runSIsMember,
			Syntax: "key member", Summary: "Tells whether a set has a member.",
			Prefetch: call.ElementAt(2)},
		{Name: "smismember", Arity: -3, Flags: read | call.FlagFast, Keys: call.FirstKey(call.Reads), Run: runSMIsMember,
			Syntax: "key member [member ...]", Summary: "Tells which of several members a set has.",
			Prefetch: call.ElementAt(2)},
		{Name: "smembers", Arity: -2, Flags: read, Keys: sources, Run: union.reply, Syntax: "key [key ...]",
			Summary: "Returns the members of a set, or of the union of several."},
		{Name: "srandmember", Arity: -2, Flags: read, Keys: call.FirstKey(call.Reads), Run: runSRandMember,
			Syntax: "key [count]", Summary: "Returns members at random."},
		{Name: "sscan", Arity: -3, Flags: read, Keys: call.FirstKey(call.Reads), Run: runSScan,
			Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Lists members, a few at each call."},
		{Name: "sunion", Arity: -2, Flags: read, Keys: sources, Run: union.reply, Syntax: "key [key ...]",
			Summary: "Returns the members of any of the sets."},
		{Name: "sinter", Arity: -2, Flags: read, Keys: sources, Run: intersection.reply, Syntax: "key [key ...]",
			Summary: "Returns the members that all the sets share."},
		{Name: "sdiff", Arity: -2, Flags: read, Keys: sources, Run: difference.reply, Syntax: "key [key ...]",
			Summary: "Returns the members that only the first set has."},
		{Name: "sunionstore", Arity: -3, Flags: grow, Keys: stored, Run: union.store, Syntax: "destination key [key ...]",
			Summary: "Stores what SUNION would return."},
		{Name: "sinterstore", Arity: -3, Flags: grow, Keys: stored, Run: intersection.store,
			Syntax: "destination key [key ...]", Summary: "Stores what SINTER would return."},
		{Name: "sdiffstore", Arity: -3, Flags: grow, Keys: stored, Run: difference.store,
			Syntax: "destination key [key ...]", Summary: "Stores what SDIFF would return."},
		{Name: "sintercard", Arity: -3, Flags: read, Keys: call.Keyed(call.KeysCountedAt(1, call.Reads)),
			Run: runSInterCard, Syntax: "numkeys key [key ...] [LIMIT limit]",
			Summary: "Counts the members that all the sets share."},
	}}
}

func runSAdd(c *call.Call) error {
	key, members := c.Bytes(), c.Rest()
	size := dict.PackedSize(members)
	s, fx, err := engine.CreateFor[*set.Set](c.Tx, key, set.Type, size)
	if err != nil {
		return err
	}
	s.Dict().Reserve(size)
	var added int64
	for _, member := range members {
		if s.Add(fx, member) {
			added++
		}
	}
	c.Out.Int(added)
	return nil
}

func runSRem(c *call.Call) error {
	s, fx, err := engine.Write[*set.Set](c.Tx, c.Bytes())
	var removed int64
	for _, member := range c.Rest() {
		if s.Remove(fx, member) {
			removed++
		}
	}
	c.Out.Int(removed)
	return err
}

func runSMove(c *call.Call) error {
	sourceKey, destinationKey, member := c.Bytes(), c.Bytes(), c.Bytes()
	source, from, err := engine.Write[*set.Set](c.Tx, sourceKey)
	if source == nil {
		c.Out.Int(0)
		return err
	}
	destination, to, err := engine.Create[*set.Set](c.Tx, destinationKey, set.Type)
	if err != nil {
		return err
	}
	if source == destination {
		c.Out.Bool(source.Has(member))
		return nil
	}
	moved := source.Remove(from, member)
	if moved {
		if source.Empty() {
			from.Delete() // now, because "del" is announced before "sadd"
		}
		destination.Add(to, member)
	}
	c.Out.Bool(moved)
	return nil
}

func runSPop(c *call.Call) error {
	key, counted, count := c.Bytes(), c.More(), int64(1)
	if c.Remaining() == 1 {
		count = c.IntegerIn(0, math.MaxInt64, call.ErrNotPositive)
	}
	if err := c.Done(); err != nil {
		return err
	}
	s, fx, err := engine.Write[*set.Set](c.Tx, key)
	count = min(count, int64(s.Len()))
	if counted {
		c.Out.Set(int(count))
	} else if s == nil {
		c.Out.Null()
	}
	if count > 0 {
		popMembers(c, s, fx, int(count))
	}
	return err
}

func popMembers(c *call.Call, s *set.Set, fx *engine.Effects, count int) {
	if count == s.Len() {
		for member := range s.All() {
			c.Out.Bulk(member)
		}
		fx.Notify(set.Type.Class, "spop")
		fx.Delete()
		return
	}
	random, copied := c.Tx.Rand(), make([]byte, 0, 64)
	for range count {
		member, _ := s.Dict().Random(random)
		c.Out.Bulk(member)
		copied = append(copied[:0], member...)
		s.Remove(fx.Named("spop"), copied)
	}
}

func runSCard(c *call.Call) error {
	s, err := engine.Read[*set.Set](c.Tx, c.Bytes())
	c.Out.Int(int64(s.Len()))
	return err
}

func runSIsMember(c *call.Call) error {
	s, err := engine.Read[*set.Set](c.Tx, c.Bytes())
	c.Out.Bool(s.Has(c.Bytes()))
	return err
}

func runSMIsMember(c *call.Call) error {
	s, err := engine.Read[*set.Set](c.Tx, c.Bytes())
	c.Out.Array(c.Remaining())
	for _, member := range c.Rest() {
		c.Out.Bool(s.Has(member))
	}
	return err
}

func readSetDict(c *call.Call, key []byte) (*dict.Dict, error) {
	s, err := engine.Read[*set.Set](c.Tx, key)
	if s == nil {
		return new(dict.Dict), err
	}
	return s.Dict(), nil
}

func runSRandMember(c *call.Call) error {
	key, counted := c.Bytes(), c.More()
	var count int64
	if c.Remaining() == 1 {
		count = c.IntegerBetween(-math.MaxInt64, math.MaxInt64)
	}
	if err := c.Done(); err != nil {
		return err
	}
	d, err := readSetDict(c, key)
	if err != nil || !counted {
		query.ReplyRandomEntry(c, d)
		return err
	}
	return query.ReplyDictSample(c, d, count, false)
}

func runSScan(c *call.Call) error { return query.ScanDict(c, false, readSetDict) }

// readSets returns nil in the place of a missing set.
func readSets(c *call.Call, keys [][]byte) ([]*set.Set, error) {
	sets := make([]*set.Set, len(keys))
	for i, key := range keys {
		var err error
		sets[i], err = engine.Read[*set.Set](c.Tx, key)
		if err != nil {
			return nil, err
		}
	}
	return sets, nil
}

type setOperation func([]*set.Set) iter.Seq[[]byte]

func (operate setOperation) reply(c *call.Call) error {
	sets, err := readSets(c, c.Rest())
	if err != nil {
		return err
	}
	count, mark := 0, c.Out.Begin()
	for member := range operate(sets) {
		c.Out.Bulk(member)
		count++
	}
	c.Out.EndSet(mark, count)
	return nil
}

func (operate setOperation) store(c *call.Call) error {
	destination := c.Bytes()
	sets, err := readSets(c, c.Rest())
	if err != nil {
		return err
	}
	_, fx, err := c.Tx.Write(destination)
	if err != nil {
		return err
	}
	result := new(set.Set)
	for member := range operate(sets) {
		result.Add(nil, member)
	}
	call.StoreResult(fx, result, c.Spec.Name)
	c.Out.Int(int64(result.Len()))
	return nil
}

func runSInterCard(c *call.Call) error {
	keyCount := c.IntegerIn(1, math.MaxInt64, call.Error("ERR numkeys should be greater than 0"))
	if keyCount > int64(c.Remaining()) {
		return call.Errorf("Number of keys can't be greater than number of args")
	}
	keys := c.Take(keyCount)
	var limit, count int64
	for c.Accept("LIMIT") {
		limit = c.IntegerIn(0, math.MaxInt64, call.Error("ERR LIMIT can't be negative"))
	}
	if err := c.Done(); err != nil {
		return err
	}
	sets, err := readSets(c, keys)
	if err != nil {
		return err
	}
	for range set.Intersection(sets) {
		count++
		if count == limit {
			break
		}
	}
	c.Out.Int(count)
	return nil
}
