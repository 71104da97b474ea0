package integration

import (
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// newerFamilies make the commands that came after Redis 7.2. They are compared with Redis 8.8.
func newerFamilies() []diffFamily {
	return []diffFamily{hashDeadlineGenerators(), comparisonGenerators(), streamDeletionGenerators()}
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

// A digest of the wrong length is never sent to SET with GET, to which Redis 8.8 then gives two replies.
func comparisonGenerators() diffFamily {
	g := timeGrammar()
	g["value"] = `3: x | 3: y | 1 | "" | ` + strings.Repeat("long", 10000)
	g["digest"] = "3: 272b57e6d7c0a9e5 | 272B57E6D7C0A9E5 | 0000000000000000 | zzzzzzzzzzzzzzzz" // the first is that of y
	g["test"] = "3: IFEQ <value> | 2: IFNE <value> | IFDEQ <digest> | IFDNE <digest>"
	g["expiry"] = "EX <later> | PX <later> | EXAT <date> | PXAT <date> | 2: KEEPTTL"
	return diffFamily{name: "compare", seed: []string{"SET compare:0 y"}, grammar: g, generators: []generator{
		{pattern: "SET <key> <value> (4: <test> | (<test> | NX | XX | <expiry>)...)", weight: 6, skip: storesABriefKey},
		{pattern: "SET <key> <value> <test> GET", intact: true},
		{pattern: "DELEX <key> (| 6: <test>)", weight: 3},
		{pattern: "DIGEST <key>", weight: 2},
		{pattern: "MSETEX (4: 1 <key> x | 4: 2 <key> y <key> <value> | <count> <key> x) [NX | XX | 2: <expiry>]...",
			weight: 4, skip: storesABriefKey},
		{pattern: "PERSIST <key>"},
	}}
}

// Redis 8.8 describes streams and pending entries with more fields than 7.2, so these are read by XRANGE and XPENDING.
func streamDeletionGenerators() diffFamily {
	return diffFamily{
		name: "deletion",
		seed: []string{
			"XADD deletion:0 1-1 a 1", "XADD deletion:0 1-2 a 2", "XGROUP CREATE deletion:0 g 0",
			"XGROUP CREATE deletion:0 h 0", "XGROUP CREATE deletion:1 g 0 MKSTREAM",
		},
		grammar: grammar{
			"key":    "12: deletion:0 | 6: deletion:1 | deletion:2 | <anykey>",
			"id":     "20: 1-<small> | 10: (1-6|1-7|1-8|1-9) | 2 | x | +",
			"ids":    "12: IDS #( <id>... ) | IDS <count> <id>",
			"policy": "| KEEPREF | 2: DELREF | 3: ACKED",
		},
		generators: []generator{
			{pattern: "XADD <key> 1-* a <small>", weight: 4, intact: true},
			{pattern: "XREADGROUP GROUP (g|h) c COUNT 2 STREAMS <key> (9: > | +)", weight: 3, intact: true, blocks: true},
			{pattern: "XACK <key> (g|h) <id>...", unwatched: true},
			{pattern: "XDELEX <key> (6: <policy> <ids> | <policy> <ids> <policy>)", weight: 3, unwatched: true},
			{pattern: "XACKDEL <key> (4: g | 4: h | i) <policy> <ids>", weight: 4, unwatched: true},
			{pattern: "XREAD [COUNT 2] STREAMS (<key> + | <key> <key> + <id>)", weight: 2, intact: true},
			{pattern: "XRANGE <key> - +"},
			{pattern: "XPENDING <key> (g|h)", intact: true},
		},
	}
}
