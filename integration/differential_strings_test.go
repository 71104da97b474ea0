package integration

import (
	"slices"
	"strconv"
	"strings"
)

// timeGrammar holds times that are invalid, past, or far beyond the end of the test.
func timeGrammar() grammar {
	return grammar{
		"later": `12: (100000|200000|300000) | 0 | -1 | <extreme> | <notint>`,
		"date":  `12: (5000000000000|6000000000000|7000000000000) | 0 | -1 | 1 | <extreme> | <notint>`,
	}
}

// numberWithin reports whether text is an integer from low to high.
func numberWithin(text string, low, high int64) bool {
	n, err := strconv.ParseInt(text, 10, 64)
	return err == nil && low <= n && n <= high
}

func expiresSoon(relativeTime string) bool { return numberWithin(relativeTime, 1, 99999) }

// storesABriefKey finds an option by which a key would expire during the test, at a moment that differs by server.
func storesABriefKey(args []string) bool {
	for i, arg := range args[:len(args)-1] {
		switch strings.ToUpper(arg) {
		case "EX", "PX":
			if expiresSoon(args[i+1]) {
				return true
			}
		case "EXAT", "PXAT":
			if args[0] != "GETEX" && numberWithin(args[i+1], 1, 4_999_999_999) {
				return true
			}
		}
	}
	return false
}

func stringGenerators() diffFamily {
	g := timeGrammar()
	g["expiry"] = "EX <later> | PX <later> | EXAT <date> | PXAT <date>"
	g["value"] = "6: <word> | 3: <index> | <extreme> | 2: <amount> | ohmytext | mynewtext"
	g["amount"] = "8: <float> | 0x1p4 | 1e-20 | 1e4932 | 1e5000 | 0.1234567890123456789 | 123456789012345678901234"
	briefEx := func(args []string) bool { return len(args) > 2 && expiresSoon(args[2]) }
	return diffFamily{name: "string", seed: []string{"SET string:0 text"}, grammar: g, generators: []generator{
		{pattern: "SET <key> <value>", weight: 3},
		{pattern: "SET <key> <value> (NX | XX | GET | KEEPTTL | 2: <expiry>)...", weight: 4, skip: storesABriefKey},
		{pattern: "GET <key>", weight: 2},
		{pattern: "SETNX <key> <value>"},
		{pattern: "SETEX <key> <later> <value>", skip: briefEx},
		{pattern: "PSETEX <key> <later> <value>", skip: briefEx},
		{pattern: "GETSET <key> <value>"},
		{pattern: "GETDEL <key>"},
		{pattern: "GETEX <key> [3: <expiry> | PERSIST] (9: | <expiry> | KEEPTTL | NX)", skip: storesABriefKey},
		{pattern: "MGET <key>..."},
		{pattern: "MSET (<key> <value>)..."},
		{pattern: "MSETNX (<key> <value>)..."},
		{pattern: "STRLEN <key>"},
		{pattern: "APPEND <key> <value>"},
		{pattern: "GETRANGE <key> <index> <index>", weight: 2},
		{pattern: "SUBSTR <key> <index> <index>"},
		{pattern: "SETRANGE <key> <index> <word>", weight: 2},
		{pattern: "INCR <key>"},
		{pattern: "DECR <key>"},
		{pattern: "INCRBY <key> (<index> | <extreme>)"},
		{pattern: "DECRBY <key> (<index> | <extreme>)"},
		{pattern: "INCRBYFLOAT <key> <amount>", weight: 2},
		{pattern: "LCS <key> <key> [LEN | 3: IDX | WITHMATCHLEN | MINMATCHLEN <index>]...", weight: 3},
	}}
}

// growsLarge finds a valid bit offset that would make Redis allocate megabytes.
func growsLarge(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return numberWithin(arg, 1<<20, 1<<32-1) })
}

// saturatesFarNegative finds a SET that Redis, by an overflow of its own, saturates to the wrong end.
func saturatesFarNegative(args []string) bool {
	for i := 3; i < len(args); i++ {
		if strings.EqualFold(args[i-3], "SET") && numberWithin(args[i], -1<<63, -1<<62) {
			return true
		}
	}
	return false
}

func bitmapGenerators() diffFamily {
	return diffFamily{
		name: "bitmap",
		seed: []string{"SET bitmap:0 foobar"},
		grammar: grammar{
			"offset": "12: (<small>|7|8|13|31|64|100) | (262143|262144|300001) | -1 | <extreme> | <notint>",
			"edge":   "4: <index> | (7|8|17|-9|-17|47)",
			"unit":   "4: BIT | 4: BYTE | WORD",
			"field": `(40: (i1|u1|i4|u4|i8|u8|u13|i32|u63|i63|i64) | u64 | i65 | i0 | x8 | I8 | u)
				(4: <offset> | "#<small>")`,
			"operand": "4: <index> | 2: (127|128|255|256|-128|-129) | <extreme>",
			"step": `GET <field> | 2: SET <field> <operand> | 2: INCRBY <field> <operand> |
				2: OVERFLOW (3: WRAP | 9: SAT | 6: FAIL | NEVER)`,
		},
		generators: []generator{
			{pattern: `SET <key> ("" | "\xff\xff" | "\x00\x00\x00" | "\xff\xf0\x00" | <word>)`},
			{pattern: "SETBIT <key> <offset> (5: 1 | 3: 0 | <index>)", weight: 3, skip: growsLarge},
			{pattern: "GETBIT <key> <offset>"},
			{pattern: "BITCOUNT <key> (| 4: <edge> <edge> [<unit>])", weight: 3},
			{pattern: "BITPOS <key> (5: 1 | 5: 0 | <index>) (| <edge> | 3: <edge> <edge> [<unit>])", weight: 4},
			{pattern: "BITOP (AND | OR | XOR) <key> <key>...", weight: 2},
			{pattern: "BITOP NOT <key> <key>"},
			{pattern: "BITFIELD <key> <step>...", weight: 8, unwatched: true, skip: func(args []string) bool {
				return growsLarge(args) || saturatesFarNegative(args)
			}},
			{pattern: "BITFIELD_RO <key> (6: GET <field> | <step>)..."},
		},
	}
}

func hyperLogLogGenerators() diffFamily {
	many := "(" + strings.Repeat("<element> ", 120) + ")..."
	return diffFamily{
		name:    "hll",
		private: true, // Redis keeps the last count in the string
		grammar: grammar{"element": "<small><small><small><small><small><small>"},
		generators: []generator{
			{pattern: "PFADD <key> [<word>...]", weight: 3},
			{pattern: "PFADD <key> " + many, weight: 2},
			{pattern: "PFCOUNT <key>", weight: 3, unwatched: true},
			{pattern: "PFCOUNT <key> <key>..."},
			{pattern: "PFMERGE <key> [<key>...]"},
		},
	}
}
