package integration

import (
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// newerFamilies make the commands that came after Redis 7.2. They are compared with Redis 8.8.
func newerFamilies() []diffFamily {
	return []diffFamily{hashDeadlineGenerators()}
}

// The two servers' clocks differ, so a time is either past or far ahead. Only absolute times are compared exactly, and
// relative ones are kept to the field r, to which no condition is applied.
func hashDeadlineGenerators() diffFamily {
	g := scanGrammar()
	g["field"] = `8: (a|b|c|d) | "" | FIELDS | ` + strings.Repeat("long", 40)
	g["fields"] = "20: FIELDS #( <field>... ) | FIELDS <count> <field>..."
	g["pairs"] = "8: FIELDS 1 <field> <small> | 8: FIELDS 2 <field> <small> <field> x | FIELDS <count> <field> 1"
	g["at"] = "12: 4102444<small>00 | 0 | 1 | -1 | 70368744177 | 70368744178 | 9223372036854775807 | x"
	g["atms"] = "12: 4102444<small>00<small>00 | 0 | 1 | -1 | 70368744177663 | 70368744177664 | x"
	g["when"] = "6: | 6: (NX|XX|GT|LT) | (NX|XX|GT|LT) (NX|XX|GT|LT)"
	g["expiry"] = "4: EXAT <at> | 4: PXAT <atms> | EX (0 | -1) | PX (0 | 9223372036854775807) | 2: PERSIST | 2: KEEPTTL"
	roughly := func(_ []string, ours, theirs resp.Value) bool {
		return slices.EqualFunc(ours.Elems, theirs.Elems, func(a, b resp.Value) bool {
			return a.Int == b.Int || min(a.Int, b.Int) > 0 && max(a.Int-b.Int, b.Int-a.Int) < max(60, a.Int/100)
		})
	}
	return diffFamily{name: "fields", seed: []string{"HSET fields:0 a 1 b 2 c x r 1"}, grammar: g, generators: []generator{
		{pattern: "HSET <key> (<field> <small>)... [r 1]", weight: 4},
		{pattern: "HSETNX <key> <field> 1"},
		{pattern: "HINCRBY <key> <field> 1"},
		{pattern: "HINCRBYFLOAT <key> <field> 0.5"},
		{pattern: "HDEL <key> <field>..."},
		{pattern: "HGETALL <key>", same: sameInRunsOf(2)},
		{pattern: "COPY <key> <key> REPLACE", intact: true, unwatched: true},
		{pattern: "RENAME <key> <key>"},
		{pattern: "HSCAN <key> 0 [<scanoption>] [NOVALUES]", same: sameWholeScan(2, 1)},
		{pattern: "HEXPIREAT <key> <at> (4: <when> <fields> | <fields> <when>)", weight: 3},
		{pattern: "HPEXPIREAT <key> <atms> <when> <fields>", weight: 3},
		{pattern: "HEXPIRE <key> (3: 100000 | 0 | -1 | 70368744177) FIELDS 1 r", intact: true},
		{pattern: "HPEXPIRE <key> (3: 100000000 | 0 | x) FIELDS 1 r", intact: true},
		{pattern: "HPERSIST <key> <fields>"},
		{pattern: "HTTL <key> (<fields> | FIELDS 1 r)", same: roughly},
		{pattern: "HPTTL <key> (<fields> | FIELDS 1 r)", same: roughly},
		{pattern: "HEXPIRETIME <key> <fields>", weight: 2},
		{pattern: "HPEXPIRETIME <key> (<fields> | FIELDS 4 a b c d)", weight: 4},
		{pattern: "HGETDEL <key> <fields>"},
		{pattern: "HGETEX <key> (5: [<expiry>] <fields> | [<expiry>] <fields> <expiry>)", weight: 3, skip: hasShortRelativeTime},
		{pattern: "HSETEX <key> (3: | FNX | FXX) (5: [<expiry>] <pairs> | [<expiry>] <pairs> (<expiry> | FNX))",
			weight: 5, skip: hasShortRelativeTime},
	}}
}

// hasShortRelativeTime finds a relative time that damage has made positive.
func hasShortRelativeTime(args []string) bool {
	for i := 1; i < len(args); i++ {
		if (strings.EqualFold(args[i-1], "EX") || strings.EqualFold(args[i-1], "PX")) && numberWithin(args[i], 1, 1000) {
			return true
		}
	}
	return false
}
