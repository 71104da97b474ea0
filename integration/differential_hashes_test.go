package integration

import (
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// scanGrammar describes the SCAN family's arguments, and a few hundred names that outgrow the packed forms.
func scanGrammar() grammar {
	return grammar{
		"cursor":     `20: 0 | "" | x | -1 | 1.5 | " 0" | 18446744073709551615 | 18446744073709551616`,
		"pattern":    `"*" | "a*" | "?" | "[a-c]" | "[^a]*" | "*:[01]" | "" | "[" | "\\a"`,
		"scanoption": "3: COUNT 100000 | COUNT <count> | 3: MATCH <pattern>",
		"name":       "<small><small><small><small>",
		"picks":      "6: <index> | 2147483647",
	}
}

// sameWholeScan compares the items, n at a time, of scans that both servers finished in one call.
func sameWholeScan(cursorAt, n int) func([]string, resp.Value, resp.Value) bool {
	return func(args []string, ours, theirs resp.Value) bool {
		if len(ours.Elems) != 2 || len(theirs.Elems) != 2 {
			return false
		}
		whole := args[cursorAt] == "0" && ours.Elems[0].Text == "0" && theirs.Elems[0].Text == "0"
		return !whole || sameInRunsOf(n)(args, ours.Elems[1], theirs.Elems[1])
	}
}

// sameShapeOfPicks compares replies whose members are chosen at random.
func sameShapeOfPicks(args []string, ours, theirs resp.Value) bool {
	return sameKind(args, ours, theirs) && len(ours.Elems) == len(theirs.Elems) &&
		(len(ours.Elems) == 0 || sameShapeOfPicks(args, ours.Elems[0], theirs.Elems[0]))
}

// picksEndlessly finds a negative count that Redis would try to serve.
func picksEndlessly(args []string) bool {
	return len(args) > 2 && numberWithin(args[2], -1<<63+1, -1000)
}

func hashGenerators() diffFamily {
	g := scanGrammar()
	g["value"] = "4: <word> | 2: <index> | <extreme> | <float>"
	return diffFamily{name: "hash", seed: []string{"HSET hash:0 a 1 b x"}, grammar: g, generators: []generator{
		{pattern: "HSET <key> (<word> <value>)...", weight: 5},
		{pattern: "HSET <key> (" + strings.Repeat("<name> v ", 150) + ")..."},
		{pattern: "HMSET <key> (<word> <value>)..."},
		{pattern: "HSETNX <key> <word> <value>"},
		{pattern: "HGET <key> <word>"},
		{pattern: "HMGET <key> (<word> | <name>)..."},
		{pattern: "HGETALL <key>", same: sameInRunsOf(2)},
		{pattern: "HKEYS <key>", same: sameInRunsOf(1)},
		{pattern: "HVALS <key>", same: sameInRunsOf(1)},
		{pattern: "HDEL <key> <word>... <word>...", weight: 4},
		{pattern: "DEL <key>"},
		{pattern: "HLEN <key>"},
		{pattern: "HEXISTS <key> <word>"},
		{pattern: "HSTRLEN <key> <word>"},
		{pattern: "HINCRBY <key> <word> (<index> | <extreme>)", weight: 2},
		{pattern: "HINCRBYFLOAT <key> <word> <float>", weight: 2},
		{pattern: "HRANDFIELD <key> (| 3: <picks> [WITHVALUES])", weight: 2, same: sameShapeOfPicks, skip: picksEndlessly},
		{pattern: "HSCAN <key> <cursor> [<scanoption>...]", weight: 2, same: sameWholeScan(2, 2)},
	}}
}

func setGenerators() diffFamily {
	unordered := sameInRunsOf(1)
	dropKey := func(args []string) []string { return []string{"DEL", args[min(1, len(args)-1)]} }
	return diffFamily{name: "set", seed: []string{"SADD set:0 a b 1"}, grammar: scanGrammar(), generators: []generator{
		{pattern: "SADD <key> <word>... <word>...", weight: 6},
		{pattern: "SADD <key> (<small> | <extreme> | <notint>)...", weight: 2},
		{pattern: "SADD <key> (" + strings.Repeat("1<name> ", 150) + ")..."},
		{pattern: "SREM <key> <word>...", weight: 2},
		{pattern: "SMOVE <key> <key> <word>", weight: 3},
		{pattern: "SPOP <key> [<count>]", same: sameShapeOfPicks, after: dropKey},
		{pattern: "SCARD <key>"},
		{pattern: "SISMEMBER <key> <word>"},
		{pattern: "SMISMEMBER <key> (<word> | 1<name>)..."},
		{pattern: "SMEMBERS <key>", same: unordered, skip: func(args []string) bool { return len(args) > 2 }},
		{pattern: "SRANDMEMBER <key> [<picks>]", weight: 2, same: sameShapeOfPicks, skip: picksEndlessly},
		{pattern: "SSCAN <key> <cursor> [<scanoption>...]", same: sameWholeScan(2, 1)},
		{pattern: "SUNION <key>...", same: unordered},
		{pattern: "SINTER <key>...", same: unordered},
		{pattern: "SDIFF <key>... [<key>...]", same: unordered},
		{pattern: "SUNIONSTORE <key> <key>..."},
		{pattern: "SINTERSTORE <key> <key>..."},
		{pattern: "SDIFFSTORE <key> <key>..."},
		{pattern: "SINTERCARD (9: #( <key>... ) | <count> <key>...) [LIMIT <count>]", weight: 2},
	}}
}
