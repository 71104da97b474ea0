package integration

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// Ranges of names are defined only among equal scores, so they have keys of their own, names:0 and names:1.
func sortedSetGenerators() diffFamily {
	return diffFamily{
		name: "zset",
		seed: []string{
			"ZADD zset:0 1 a 2 b 2 c 3.5 d -1 e 0 1", "ZADD zset:1 5 a 4 2 inf c", "SADD zsetpeer a c 1 x",
			"ZADD names:0 0 a 0 b 0 c 0 d 0 e 0 1 0 2 0 3",
		},
		grammar: grammar{
			"end":     `4: <score> | 2: "(<score>" | 2: -inf | 2: +inf | "("`,
			"score":   `12: <float> | 1e999 | -1e999 | 1e-999 | 0x10 | Infinity`,
			"names":   "4: names:0 | names:1 | zsetpeer | nokey",
			"name":    `6: "[<word>" | 6: "(<word>" | 4: - | 4: + | <word> | +a`,
			"limit":   "LIMIT <index> <index>",
			"source":  "6: <key> | zsetpeer",
			"sources": "15: #( <source>... ) | <count> <source>...",
			"combine": "(3: | AGGREGATE (SUM | MIN | MAX | AVG))",
			"weighed": "(2: <sources> | 2 <source> <source> WEIGHTS <float> <float> | <sources> WEIGHTS <float>...) <combine>",
			"keys":    "15: #( <key>... ) | <count> <key>...",
			"side":    "9: MIN | 9: MAX | MID",
			"flag":    "NX | XX | GT | LT | CH | INCR",
			"ranged":  "<index> <index> [REV] (9: | <limit>) | <end> <end> BYSCORE [REV] [<limit>]",
		},
		generators: slices.Concat(zsetWriteGenerators(), zsetReadGenerators(), zsetNameGenerators()),
	}
}

func zsetWriteGenerators() []generator {
	return scoresByValue([]generator{
		{pattern: "ZADD <key> (<score> <word>)... (<small> <word>)...", weight: 8},
		{pattern: "ZADD <key> <flag>... (3: <score> <word> | (<score> <word>)...)", weight: 8},
		{pattern: "ZINCRBY <key> <score> <word>", weight: 3},
		{pattern: "ZREM <key> <word>..."},
		{pattern: "ZREMRANGEBYRANK <key> <index> <index>"},
		{pattern: "ZREMRANGEBYSCORE <key> <end> <end>"},
		{pattern: "ZPOPMIN <key> [<count>]"},
		{pattern: "ZPOPMAX <key> [<count>]"},
		{pattern: "BZPOPMIN <key>... <timeout>", blocks: true},
		{pattern: "BZPOPMAX <key>... <timeout>", blocks: true},
		{pattern: "ZMPOP <keys> <side> [COUNT <count>] (20: | COUNT 1)"},
		{pattern: "BZMPOP <timeout> <keys> <side> [COUNT <count>]", blocks: true},
		{pattern: "ZRANGESTORE <key> <key> (<ranged>) (20: | WITHSCORES)", weight: 2},
		{pattern: "ZUNIONSTORE <key> <weighed>", weight: 2},
		{pattern: "ZINTERSTORE <key> <weighed>"},
		{pattern: "ZDIFFSTORE <key> <sources> (9: | <combine> WITHSCORES)"},
	})
}

func zsetReadGenerators() []generator {
	return append(scoresByValue([]generator{
		{pattern: "ZCARD <key>"},
		{pattern: "ZSCORE <key> <word>"},
		{pattern: "ZMSCORE <key> <word>..."},
		{pattern: "ZRANK <key> <word> [WITHSCORE]"},
		{pattern: "ZREVRANK <key> <word> [WITHSCORE]"},
		{pattern: "ZCOUNT <key> <end> <end>", weight: 2},
		{pattern: "ZRANGE <key> (<ranged>) [WITHSCORES] (20: | REV | BYSCORE)", weight: 5},
		{pattern: "ZREVRANGE <key> <index> <index> [WITHSCORES] (9: | <limit> | REV)"},
		{pattern: "ZRANGEBYSCORE <key> <end> <end> [WITHSCORES | <limit>]...", weight: 2},
		{pattern: "ZREVRANGEBYSCORE <key> <end> <end> [WITHSCORES | <limit>]...", weight: 2},
		{pattern: "ZUNION <weighed> [WITHSCORES]", weight: 3},
		{pattern: "ZINTER <weighed> [WITHSCORES]", weight: 3},
		{pattern: "ZDIFF <sources> [WITHSCORES]", weight: 2},
		{pattern: "ZINTERCARD <sources> [LIMIT <count>] (20: | WITHSCORES)"},
	}),
		generator{pattern: "ZRANDMEMBER <key> [<count> [WITHSCORES]]", same: sameSampleSize, skip: repeatsForEver},
		generator{pattern: "ZSCAN <key> (9: 0 | x) COUNT (9: 1000 | 0 | x) [MATCH (* | a* | ?)]", intact: true,
			same: sameAfter(scannedScores)},
	)
}

func zsetNameGenerators() []generator {
	const ranged = "<names> <name> <name>"
	return []generator{
		{pattern: "ZADD (names:0 | names:1) (0 <word>)...", weight: 2, intact: true},
		{pattern: "ZLEXCOUNT " + ranged},
		{pattern: "ZRANGEBYLEX " + ranged + " [<limit>] (20: | WITHSCORES)"},
		{pattern: "ZREVRANGEBYLEX " + ranged + " [<limit>]"},
		{pattern: "ZRANGE " + ranged + " BYLEX [REV] [<limit>] (20: | WITHSCORES | BYSCORE)"},
		{pattern: "ZRANGESTORE names:1 " + ranged + " BYLEX [REV] [<limit>]"},
		{pattern: "ZREMRANGEBYLEX " + ranged},
	}
}

// scoresByValue compares -0 as 0, and long scores by the double that they stand for. Redis keeps the sign only in a
// large sorted set, and where several last digits read back alike it does not always print the nearest.
func scoresByValue(generators []generator) []generator {
	for i := range generators {
		generators[i].same = sameAfter(withPlainScores)
	}
	return generators
}

func withPlainScores(v resp.Value) resp.Value {
	isLong := len(v.Text) > 16 && strings.Contains(v.Text, ".")
	if v.Text == "-0" {
		v.Text = "0"
	} else if score, err := strconv.ParseFloat(v.Text, 64); err == nil && isLong {
		v.Text = string(resp.AppendDouble(nil, score))
	}
	for i := range v.Elems {
		v.Elems[i] = withPlainScores(v.Elems[i])
	}
	return v
}

func sameSampleSize(args []string, ours, theirs resp.Value) bool {
	return sameKind(args, ours, theirs) && len(ours.Elems) == len(theirs.Elems)
}

// repeatsForEver finds a negative count that Redis would try to serve.
func repeatsForEver(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		n, err := strconv.ParseInt(arg, 10, 64)
		return err == nil && n < -1000 && -n > 0
	})
}

// scannedScores sorts a page of ZSCAN, and respells its scores: Redis gives 17 digits for a large sorted set.
func scannedScores(v resp.Value) resp.Value {
	page := &v.Elems[1]
	for i := 1; i < len(page.Elems); i += 2 {
		score, _ := strconv.ParseFloat(page.Elems[i].Text, 64)
		page.Elems[i] = withPlainScores(resp.Value{Kind: resp.KindBulk, Text: string(resp.AppendDouble(nil, score))})
	}
	*page = resp.Value{Kind: resp.KindBulk, Text: strings.Join(sortedRuns(*page, 2), " ")}
	return v
}

// Redis leaves the order of equal ALPHA weights open, and that of a set that is not sorted, so weights are distinct
// and only lists and sorted sets go unsorted.
func sortGenerators() diffFamily {
	const options = " [ASC | DESC | LIMIT <index> <index> | GET <get>]..."
	const sorted = "(<ordered> [BY <by>] [ALPHA] | <ordered> BY (nosort | #) | sort:set [ALPHA] | sort:text ALPHA | " +
		"sort:set BY <by> | sort:text [BY <by>] | sort:odd | weight_1)" + options
	family := diffFamily{
		name: "sort", private: true,
		seed: []string{
			"RPUSH sort:list 3 1 2 10 1", "SADD sort:set 1 2 3 10 -4.5", "ZADD sort:zset 1 3 2 10 3 1 4 2",
			"RPUSH sort:text b a c 1", "MSET weight_1 30 weight_2 -2 weight_3 4e1 weight_10 5 weight_a x",
			"HSET row_1 f 7 g x", "HSET row_2 f 6 g w", "HSET row_3 f 8 g z", "HSET row_10 f 60 g y", "SET row_1-> arrow",
		},
		grammar: grammar{
			"key":     "sort:stored | sort:odd",
			"ordered": "4: sort:list | 4: sort:zset | nokey",
			"by":      "weight_* | row_*->f | row_*->g",
			"get":     "2: # | 2: <by> | row_* | weight_*->f | row_*-> | row_*->none | nothing | *_*",
		},
		generators: []generator{
			{pattern: "SORT " + sorted + " [STORE sort:stored] (20: | LIMIT 1 | BY | UP)", weight: 6, intact: true},
			{pattern: "SORT sort:set BY nosort" + options + " STORE sort:stored", intact: true},
			{pattern: "SORT_RO " + sorted + " (20: | STORE sort:stored)", weight: 3, intact: true},
			{pattern: "SORT_RO sort:list" + options},
			{pattern: `RPUSH sort:odd (<float> | 1e999 | 1e-310 | 0x10)`, intact: true},
			{pattern: "LTRIM sort:odd -2 -1", intact: true},
		},
	}
	// Redis's SORT fails if an earlier command left a range error in errno. Reading a score clears that.
	for i := range family.generators {
		family.generators[i].before = []string{"ZADD", "nokey", "XX", "1.5", "a"}
	}
	return family
}
