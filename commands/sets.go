package commands

import (
	"iter"
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/set"
	"github.com/ninegrid/ninegrid/engine/store/dict"
)

func setFamily() family {
	const read, grow, shrink = flagReadOnly, flagWrite | flagDenyOOM, flagWrite | flagFast
	sources, stored := keyed(keysFrom(1, -1, 1, reads)), keyed(keyAt(1, writes), keysFrom(2, -1, 1, reads))
	union, intersection := setOperation(set.Union), setOperation(set.Intersection)
	difference := setOperation(set.Difference)
	return family{group: "set", types: []*engine.Type{set.Type}, specs: []spec{
		{name: "sadd", arity: -3, flags: grow | flagFast, keys: firstKey(writes), run: runSAdd,
			syntax: "key member [member ...]", summary: "Adds members and counts the new ones."},
		{name: "srem", arity: -3, flags: shrink, keys: firstKey(writes), run: runSRem,
			syntax: "key member [member ...]", summary: "Removes members."},
		{name: "smove", arity: 4, flags: shrink, keys: keyed(keyAt(1, updates), keyAt(2, writes)), run: runSMove,
			syntax: "source destination member", summary: "Moves a member from one set to another."},
		{name: "spop", arity: -2, flags: shrink, keys: firstKey(updates), run: runSPop,
			syntax: "key [count]", summary: "Removes members at random and returns them."},
		{name: "scard", arity: 2, flags: read | flagFast, keys: firstKey(inspects), run: runSCard,
			syntax: "key", summary: "Counts the members."},
		{name: "sismember", arity: 3, flags: read | flagFast, keys: firstKey(inspects), run: runSIsMember,
			syntax: "key member", summary: "Tells whether a set has a member."},
		{name: "smismember", arity: -3, flags: read | flagFast, keys: firstKey(reads), run: runSMIsMember,
			syntax: "key member [member ...]", summary: "Tells which of several members a set has."},
		{name: "smembers", arity: -2, flags: read, keys: sources, run: union.reply,
			syntax: "key [key ...]", summary: "Returns the members of a set, or of the union of several."},
		{name: "srandmember", arity: -2, flags: read, keys: firstKey(reads), run: runSRandMember,
			syntax: "key [count]", summary: "Returns members at random."},
		{name: "sscan", arity: -3, flags: read, keys: firstKey(reads), run: runSScan,
			syntax: "key cursor [MATCH pattern] [COUNT count]", summary: "Lists members, a few at each call."},
		{name: "sunion", arity: -2, flags: read, keys: sources, run: union.reply,
			syntax: "key [key ...]", summary: "Returns the members of any of the sets."},
		{name: "sinter", arity: -2, flags: read, keys: sources, run: intersection.reply,
			syntax: "key [key ...]", summary: "Returns the members that all the sets share."},
		{name: "sdiff", arity: -2, flags: read, keys: sources, run: difference.reply,
			syntax: "key [key ...]", summary: "Returns the members that only the first set has."},
		{name: "sunionstore", arity: -3, flags: grow, keys: stored, run: union.store,
			syntax: "destination key [key ...]", summary: "Stores what SUNION would return."},
		{name: "sinterstore", arity: -3, flags: grow, keys: stored, run: intersection.store,
			syntax: "destination key [key ...]", summary: "Stores what SINTER would return."},
		{name: "sdiffstore", arity: -3, flags: grow, keys: stored, run: difference.store,
			syntax: "destination key [key ...]", summary: "Stores what SDIFF would return."},
		{name: "sintercard", arity: -3, flags: read, keys: keyed(keysCountedAt(1, reads)), run: runSInterCard,
			syntax: "numkeys key [key ...] [LIMIT limit]", summary: "Counts the members that all the sets share."},
	}}
}

func runSAdd(c *call) error {
	key, members := c.bytes(), c.rest()
	size := dict.PackedSize(members)
	s, fx, err := engine.CreateFor[*set.Set](c.tx, key, set.Type, size)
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
	c.out.Int(added)
	return nil
}

func runSRem(c *call) error {
	s, fx, err := engine.Write[*set.Set](c.tx, c.bytes())
	var removed int64
	for _, member := range c.rest() {
		if s.Remove(fx, member) {
			removed++
		}
	}
	c.out.Int(removed)
	return err
}

func runSMove(c *call) error {
	sourceKey, destinationKey, member := c.bytes(), c.bytes(), c.bytes()
	source, from, err := engine.Write[*set.Set](c.tx, sourceKey)
	if source == nil {
		c.out.Int(0)
		return err
	}
	destination, to, err := engine.Create[*set.Set](c.tx, destinationKey, set.Type)
	if err != nil {
		return err
	}
	if source == destination {
		c.out.Bool(source.Has(member))
		return nil
	}
	moved := source.Remove(from, member)
	if moved {
		if source.Empty() {
			from.Delete() // now, because "del" is announced before "sadd"
		}
		destination.Add(to, member)
	}
	c.out.Bool(moved)
	return nil
}

func runSPop(c *call) error {
	key, counted, count := c.bytes(), c.more(), int64(1)
	if c.remaining() == 1 {
		count = c.integerIn(0, math.MaxInt64, errNotPositive)
	}
	if err := c.done(); err != nil {
		return err
	}
	s, fx, err := engine.Write[*set.Set](c.tx, key)
	count = min(count, int64(s.Len()))
	if counted {
		c.out.Set(int(count))
	} else if s == nil {
		c.out.Null()
	}
	if count > 0 {
		popMembers(c, s, fx, int(count))
	}
	return err
}

func popMembers(c *call, s *set.Set, fx *engine.Effects, count int) {
	if count == s.Len() {
		for member := range s.All() {
			c.out.Bulk(member)
		}
		fx.Notify(set.Type.Class, "spop")
		fx.Delete()
		return
	}
	random, copied := c.tx.Rand(), make([]byte, 0, 64)
	for range count {
		member, _ := s.Dict().Random(random)
		c.out.Bulk(member)
		copied = append(copied[:0], member...)
		s.Remove(fx.Named("spop"), copied)
	}
}

func runSCard(c *call) error {
	s, err := engine.Read[*set.Set](c.tx, c.bytes())
	c.out.Int(int64(s.Len()))
	return err
}

func runSIsMember(c *call) error {
	s, err := engine.Read[*set.Set](c.tx, c.bytes())
	c.out.Bool(s.Has(c.bytes()))
	return err
}

func runSMIsMember(c *call) error {
	s, err := engine.Read[*set.Set](c.tx, c.bytes())
	c.out.Array(c.remaining())
	for _, member := range c.rest() {
		c.out.Bool(s.Has(member))
	}
	return err
}

func readSetDict(c *call, key []byte) (*dict.Dict, error) {
	s, err := engine.Read[*set.Set](c.tx, key)
	if s == nil {
		return nil, err
	}
	return s.Dict(), nil
}

func runSRandMember(c *call) error {
	key, counted := c.bytes(), c.more()
	var count int64
	if c.remaining() == 1 {
		count = c.integerBetween(-math.MaxInt64, math.MaxInt64)
	}
	if err := c.done(); err != nil {
		return err
	}
	d, err := readSetDict(c, key)
	if err != nil || !counted {
		replyRandomEntry(c, d)
		return err
	}
	return replyDictSample(c, d, count, false)
}

func runSScan(c *call) error { return scanDict(c, false, readSetDict) }

// readSets returns nil in the place of a missing set.
func readSets(c *call, keys [][]byte) ([]*set.Set, error) {
	sets := make([]*set.Set, len(keys))
	for i, key := range keys {
		var err error
		sets[i], err = engine.Read[*set.Set](c.tx, key)
		if err != nil {
			return nil, err
		}
	}
	return sets, nil
}

type setOperation func([]*set.Set) iter.Seq[[]byte]

func (operate setOperation) reply(c *call) error {
	sets, err := readSets(c, c.rest())
	if err != nil {
		return err
	}
	count, mark := 0, c.out.Begin()
	for member := range operate(sets) {
		c.out.Bulk(member)
		count++
	}
	c.out.EndSet(mark, count)
	return nil
}

func (operate setOperation) store(c *call) error {
	destination := c.bytes()
	sets, err := readSets(c, c.rest())
	if err != nil {
		return err
	}
	_, fx, err := c.tx.Write(destination)
	if err != nil {
		return err
	}
	result := new(set.Set)
	for member := range operate(sets) {
		result.Add(nil, member)
	}
	storeResult(fx, result, c.spec.name)
	c.out.Int(int64(result.Len()))
	return nil
}

func runSInterCard(c *call) error {
	keyCount := c.integerIn(1, math.MaxInt64, replyError("ERR numkeys should be greater than 0"))
	if keyCount > int64(c.remaining()) {
		return errorf("Number of keys can't be greater than number of args")
	}
	keys := c.take(keyCount)
	var limit, count int64
	for c.accept("LIMIT") {
		limit = c.integerIn(0, math.MaxInt64, replyError("ERR LIMIT can't be negative"))
	}
	if err := c.done(); err != nil {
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
	c.out.Int(count)
	return nil
}
