package commands

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/relation"
)

func relationFamily() family {
	const (
		grows   = flagWrite | flagDenyOOM | flagFast
		asks    = flagReadOnly | flagFast
		lists   = flagReadOnly | flagJoins
		pairs   = "key from to [from to ...]"
		step    = " <OUT|IN>" + nameFilterSyntax
		counted = " [COUNT count]"
	)
	return family{group: "relation", types: []*engine.Type{relation.Type}, specs: []spec{
		{name: "rel.add", arity: -4, flags: grows, keys: firstKey(writes), run: runRelAdd,
			syntax: "key from to [MUTUAL] [AT unix-milliseconds]", summary: "Adds an edge, or one each way."},
		{name: "rel.madd", arity: -4, flags: grows, keys: firstKey(writes), run: runRelMAdd,
			syntax: pairs, summary: "Adds several edges."},
		{name: "rel.del", arity: -4, flags: flagWrite | flagFast, keys: firstKey(writes), run: runRelDel,
			syntax: "key from to [MUTUAL]", summary: "Removes an edge, or one each way."},
		{name: "rel.drop", arity: 3, flags: flagWrite, keys: firstKey(writes), run: runRelDrop,
			syntax: "key node", summary: "Removes every edge of a node."},
		{name: "rel.has", arity: -4, flags: asks, keys: firstKey(reads), run: runRelHas,
			syntax: pairs, summary: "Tells whether each of several edges exists."},
		{name: "rel.count", arity: 4, flags: asks, keys: firstKey(reads), run: runRelCount,
			syntax: "key node <OUT|IN>", summary: "Counts the edges that leave or reach a node."},
		{name: "rel.list", arity: -4, flags: lists, keys: firstKey(reads), moreKeys: queryKeys(4), run: runRelList,
			syntax:  "key node" + step + limitSyntax + " [WITHTIME]" + joinSyntax,
			summary: "Lists a node's neighbours, newest first."},
		{name: "rel.common", arity: -5, flags: lists, keys: firstKey(reads), run: runRelCommon,
			syntax: "key node other <OUT|IN>" + counted + joinSyntax, summary: "Lists the neighbours that two nodes share."},
		{name: "rel.walk", arity: -4, flags: lists, keys: firstKey(reads), moreKeys: queryKeys(4), run: runRelWalk,
			syntax:  "key node" + step + " [HOP key" + step + "]..." + counted + " [WITHTIME]" + joinSyntax,
			summary: "Follows up to four relations from a node, and lists where they end, newest first."},
	}}
}

func (a *cursor) direction() relation.Direction {
	if a.accept("OUT") {
		return relation.Out
	}
	if !isWord(a.operand("OUT or IN"), "IN") {
		a.fail(errorf("the direction '%s' is neither OUT nor IN", a.previous()))
	}
	return relation.In
}

// edgePairs reads the rest, which is two arguments for each edge.
func (c *call) edgePairs() [][]byte {
	if c.remaining()%2 != 0 {
		c.fail(wrongArity(c.spec))
	}
	return c.rest()
}

func runRelAdd(c *call) error {
	key, from, to := c.bytes(), c.bytes(), c.bytes()
	mutual, hasTime, time := false, false, c.tx.Now()
	for c.more() {
		switch c.keyword() {
		case "MUTUAL":
			mutual = true
		case "AT":
			c.once(hasTime, "AT")
			hasTime, time = true, c.whole("AT", 0, relation.MaxTime)
		default:
			c.failUnknown()
		}
	}
	if mutual {
		return c.addEdges(key, time, from, to, to, from)
	}
	return c.addEdges(key, time, from, to)
}

func runRelMAdd(c *call) error { return c.addEdges(c.bytes(), c.tx.Now(), c.edgePairs()...) }

func (c *call) addEdges(key []byte, time int64, pairs ...[]byte) error {
	if err := c.done(); err != nil {
		return err
	}
	r, fx, err := engine.Create[*relation.Relation](c.tx, key, relation.Type)
	if err != nil {
		return err
	}
	var added int64
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if r.Add(fx, pairs[0], pairs[1], min(max(time, 0), relation.MaxTime)) {
			added++
		}
	}
	c.out.Int(added)
	return nil
}

func runRelDel(c *call) error {
	key, from, to, mutual := c.bytes(), c.bytes(), c.bytes(), c.accept("MUTUAL")
	if c.more() {
		c.bytes()
		c.failUnknown()
		return c.done()
	}
	r, fx, err := engine.Write[*relation.Relation](c.tx, key)
	var removed int64
	if r.Remove(fx, from, to) {
		removed++
	}
	if mutual && r.Remove(fx, to, from) {
		removed++
	}
	c.out.Int(removed)
	return err
}

func runRelDrop(c *call) error {
	r, fx, err := engine.Write[*relation.Relation](c.tx, c.bytes())
	c.out.Int(int64(r.Drop(fx, c.bytes())))
	return err
}

func runRelHas(c *call) error {
	key, pairs := c.bytes(), c.edgePairs()
	if err := c.done(); err != nil {
		return err
	}
	r, err := engine.Read[*relation.Relation](c.tx, key)
	c.out.Array(len(pairs) / 2)
	r.HasEach(pairs, c.out.Bool)
	return err
}

func runRelCount(c *call) error {
	key, node, direction := c.bytes(), c.bytes(), c.direction()
	if err := c.done(); err != nil {
		return err
	}
	r, err := engine.Read[*relation.Relation](c.tx, key)
	edges := r.List(node, direction)
	c.out.Int(int64(edges.Len()))
	return err
}
