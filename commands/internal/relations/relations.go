// Package relations has the REL commands, which keep who follows whom.
package relations

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/relation"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const (
		grows   = call.FlagWrite | call.FlagDenyOOM | call.FlagFast
		asks    = call.FlagReadOnly | call.FlagFast
		lists   = call.FlagReadOnly | call.FlagJoins
		pairs   = "key from to [from to ...]"
		step    = " <OUT|IN>" + query.NameFilterSyntax
		after   = " [AFTER time node]"
		counted = " [COUNT count]"
	)
	return call.Family{Group: "relation", Types: []*engine.Type{relation.Type}, Specs: []call.Spec{
		{Name: "rel.add", Arity: -4, Flags: grows, Keys: call.FirstKey(call.Writes), Run: runRelAdd,
			Syntax: "key from to [MUTUAL] [AT unix-milliseconds]", Summary: "Adds an edge, or one each way."},
		{Name: "rel.madd", Arity: -4, Flags: grows, Keys: call.FirstKey(call.Writes), Run: runRelMAdd, Syntax: pairs,
			Summary: "Adds several edges."},
		{Name: "rel.del", Arity: -4, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Writes),
			Run: runRelDel, Syntax: "key from to [MUTUAL]", Summary: "Removes an edge, or one each way."},
		{Name: "rel.drop", Arity: 3, Flags: call.FlagWrite, Keys: call.FirstKey(call.Writes), Run: runRelDrop,
			Syntax: "key node", Summary: "Removes every edge of a node."},
		{Name: "rel.has", Arity: -4, Flags: asks, Keys: call.FirstKey(call.Reads), Run: runRelHas, Syntax: pairs,
			Summary: "Tells whether each of several edges exists."},
		{Name: "rel.count", Arity: 4, Flags: asks, Keys: call.FirstKey(call.Reads), Run: runRelCount,
			Syntax: "key node <OUT|IN>", Summary: "Counts the edges that leave or reach a node."},
		{Name: "rel.list", Arity: -4, Flags: lists, Keys: call.FirstKey(call.Reads), MoreKeys: query.Keys(4),
			Run: runRelList, Syntax: "key node" + step + query.LimitSyntax + after + " [WITHTIME]" + query.JoinSyntax,
			Summary: "Lists a node's neighbours, newest first."},
		{Name: "rel.common", Arity: -5, Flags: lists, Keys: call.FirstKey(call.Reads), Run: runRelCommon,
			Syntax:  "key node other <OUT|IN>" + counted + query.JoinSyntax,
			Summary: "Lists the neighbours that two nodes share."},
		{Name: "rel.walk", Arity: -4, Flags: lists, Keys: call.FirstKey(call.Reads), MoreKeys: query.Keys(4),
			Run:     runRelWalk,
			Syntax:  "key node" + step + " [HOP key" + step + "]..." + counted + after + " [WITHTIME]" + query.JoinSyntax,
			Summary: "Follows up to four relations from a node, and lists where they end, newest first."},
	}}
}

func parseDirection(c *call.Call) relation.Direction {
	if c.Accept("OUT") {
		return relation.Out
	}
	if !call.IsWord(c.Operand("OUT or IN"), "IN") {
		c.Fail(call.Errorf("the direction '%s' is neither OUT nor IN", c.Previous()))
	}
	return relation.In
}

// parseEdgePairs reads the rest, which is two arguments for each edge.
func parseEdgePairs(c *call.Call) [][]byte {
	if c.Remaining()%2 != 0 {
		c.Fail(call.WrongArity(c.Spec))
	}
	return c.Rest()
}

func runRelAdd(c *call.Call) error {
	key, from, to := c.Bytes(), c.Bytes(), c.Bytes()
	mutual, hasTime, time := false, false, c.Tx.Now()
	for c.More() {
		switch c.Keyword() {
		case "MUTUAL":
			mutual = true
		case "AT":
			c.Once(hasTime, "AT")
			hasTime, time = true, c.Whole("AT", 0, relation.MaxTime)
		default:
			c.FailUnknown()
		}
	}
	if mutual {
		return addEdges(c, key, time, from, to, to, from)
	}
	return addEdges(c, key, time, from, to)
}

func runRelMAdd(c *call.Call) error { return addEdges(c, c.Bytes(), c.Tx.Now(), parseEdgePairs(c)...) }

func addEdges(c *call.Call, key []byte, time int64, pairs ...[]byte) error {
	if err := c.Done(); err != nil {
		return err
	}
	r, fx, err := engine.Create[*relation.Relation](c.Tx, key, relation.Type)
	if err != nil {
		return err
	}
	var added int64
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if r.Add(fx, pairs[0], pairs[1], min(max(time, 0), relation.MaxTime)) {
			added++
		}
	}
	c.Out.Int(added)
	return nil
}

func runRelDel(c *call.Call) error {
	key, from, to, mutual := c.Bytes(), c.Bytes(), c.Bytes(), c.Accept("MUTUAL")
	if c.More() {
		c.Bytes()
		c.FailUnknown()
		return c.Done()
	}
	r, fx, err := engine.Write[*relation.Relation](c.Tx, key)
	var removed int64
	if r.Remove(fx, from, to) {
		removed++
	}
	if mutual && r.Remove(fx, to, from) {
		removed++
	}
	c.Out.Int(removed)
	return err
}

func runRelDrop(c *call.Call) error {
	r, fx, err := engine.Write[*relation.Relation](c.Tx, c.Bytes())
	c.Out.Int(int64(r.Drop(fx, c.Bytes())))
	return err
}

func runRelHas(c *call.Call) error {
	key, pairs := c.Bytes(), parseEdgePairs(c)
	if err := c.Done(); err != nil {
		return err
	}
	r, err := engine.Read[*relation.Relation](c.Tx, key)
	c.Out.Array(len(pairs) / 2)
	r.HasEach(pairs, c.Out.Bool)
	return err
}

func runRelCount(c *call.Call) error {
	key, node, direction := c.Bytes(), c.Bytes(), parseDirection(c)
	if err := c.Done(); err != nil {
		return err
	}
	r, err := engine.Read[*relation.Relation](c.Tx, key)
	edges := r.List(node, direction)
	c.Out.Int(int64(edges.Len()))
	return err
}
