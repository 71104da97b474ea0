package integration

import (
	"maps"
	"slices"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// sameTime compares times to live and deadlines, which depend on when each server ran a command.
func sameTime(tolerance int64) func([]string, resp.Value, resp.Value) bool {
	return func(_ []string, ours, theirs resp.Value) bool {
		if theirs.Int < -2 { // Redis overflows when it rounds the last deadlines there are
			return ours.Int > 0
		}
		if ours.Int < 0 || theirs.Int < 0 {
			return ours.Int == theirs.Int
		}
		return max(ours.Int-theirs.Int, theirs.Int-ours.Int) <= tolerance
	}
}

func keyGenerators() diffFamily {
	g := scanGrammar()
	maps.Copy(g, timeGrammar())
	g["key"] = "3: key:<keynumber> | <anykey>"
	g["db"] = "12: (0|1) | 15 | 16 | -1 | <extreme> | <notint>"
	g["conditions"] = "6: [NX|XX|GT|LT] | (NX|XX|GT|LT|EQ)..."
	brief := func(args []string) bool { return slices.ContainsFunc(args, expiresSoon) }
	return diffFamily{name: "key", grammar: g, generators: []generator{
		{pattern: "SET <key> <word>", weight: 6},
		{pattern: "SADD <key> <word>...", weight: 3},
		{pattern: "HSET <key> <word> <word>", weight: 3},
		{pattern: "DEL <key>..."},
		{pattern: "UNLINK <key>..."},
		{pattern: "EXISTS <key>..."},
		{pattern: "TOUCH <key>..."},
		{pattern: "TYPE <key>"},
		// GT and LT come only with dates: two relative times may or may not fall in one millisecond.
		{pattern: "EXPIRE <key> <later> [NX|XX]", weight: 2, skip: brief},
		{pattern: "PEXPIRE <key> <later> [NX|XX]", weight: 2, skip: brief},
		{pattern: "EXPIREAT <key> <date> <conditions>", weight: 3},
		{pattern: "PEXPIREAT <key> <date> <conditions>", weight: 3},
		{pattern: "PERSIST <key>"},
		{pattern: "TTL <key>", same: sameTime(40)},
		{pattern: "PTTL <key>", same: sameTime(40_000)},
		{pattern: "EXPIRETIME <key>", same: sameTime(40)},
		{pattern: "PEXPIRETIME <key>", same: sameTime(40_000)},
		{pattern: "RENAME <key> <key>", weight: 2},
		{pattern: "RENAMENX <key> <key>", weight: 2},
		{pattern: "MOVE <key> <db>", weight: 2},
		{pattern: "COPY <key> <key> [REPLACE | DB <db>]...", weight: 3},
		{pattern: "SWAPDB <db> <db>"},
		{pattern: "DUMP <key>", same: sameKind},
		{pattern: "RESTORE <key> <count> <word> [2: REPLACE | ABSTTL | IDLETIME <index> | FREQ (<index> | 256)]..."},
		{pattern: "OBJECT ENCODING <key>", same: sameKind},
		{pattern: "OBJECT IDLETIME <key>", same: sameKind},
		{pattern: "OBJECT REFCOUNT <key>", same: sameKind},
		{pattern: "OBJECT FREQ <key>"},
		{pattern: "MEMORY USAGE <key> [SAMPLES <count>]", same: sameKind},
		{pattern: "SCAN <cursor> [3: <scanoption> | TYPE (string|SET|hash|list|none)]...", same: sameWholeScan(1, 1)},
		{pattern: "KEYS <pattern>", same: sameInRunsOf(1)},
		{pattern: "RANDOMKEY", same: sameKind},
		{pattern: "DBSIZE"},
		{pattern: "FLUSHDB (| SYNC | ASYNC | 12: NOW)"},
		{pattern: "FLUSHALL (| SYNC | ASYNC | 12: SYNC ASYNC)"},
	}}
}
