package scripts

import (
	"testing"

	"github.com/ninegrid/ninegrid/commands/internal/call"
)

func TestOnlyScriptsThatKeepToTheirKeysAreConfined(t *testing.T) {
	run := func(*call.Call) error { return nil }
	table := call.NewTable([]call.Family{{Group: "string", Specs: []call.Spec{
		{Name: "get", Arity: 2, Run: run, Keys: call.FirstKey(call.Reads)},
		{Name: "del", Arity: -2, Run: run, Keys: call.Keyed(call.KeysFrom(1, -1, 1, call.Writes))},
		{Name: "mset", Arity: -3, Run: run, Keys: call.Keyed(call.KeysFrom(1, -1, 2, call.Writes))},
		{Name: "copy", Arity: 3, Run: run, Keys: call.Keyed(call.KeyAt(1, call.Reads), call.KeyAt(2, call.Writes))},
		{Name: "union", Arity: -3, Run: run, Keys: call.Keyed(call.KeysCountedAt(1, call.Reads))},
		{Name: "sort", Arity: -2, Run: run, Keys: call.FirstKey(call.Reads), Flags: call.FlagJoins},
		{Name: "scan", Arity: -2, Run: run, Flags: call.FlagReadOnly},
		{Name: "time", Arity: 1, Run: run, Flags: call.FlagFast},
	}}})
	for want, sources := range map[bool][]string{
		true: {
			"return 1", "return redis.call('TIME')[1] .. #KEYS",
			"if redis.call('get', KEYS[1]) == ARGV[1] then return redis.pcall('DEL', KEYS[1], KEYS[#KEYS]) end",
			"local n, key = 1, KEYS[2] local same = key return redis.call('get', same, unpack(ARGV))",
			"local key = KEYS[1] do local key = ARGV[1] end redis.call('mset', key, ARGV[1], KEYS[2], 2)",
		},
		false: {
			"redis.call('get', ARGV[1])", "redis.call('get', 'k')", "redis.call('get', KEYS[1] .. ':x')",
			"redis.call('get', KEYS[1] or 'k')", "redis.call(ARGV[1], KEYS[1])", "redis.call()", "redis.call('unknown')",
			"redis.call('del', KEYS[1], unpack(ARGV))", "redis.call('mset', KEYS[1], unpack(ARGV))",
			"redis.call('mset', KEYS[1], 1, 'k', 2)", "redis.call('copy', KEYS[1], 'k')", "redis.call('get', unpack(ARGV))",
			"redis.call('union', 1, 'k')", "redis.call('sort', KEYS[1])", "redis.call('scan', 0)",
			"local key = KEYS[1] if ARGV[1] then key = 'k' end redis.call('get', key)",
			"local key = KEYS[1] local key = 'k' redis.call('get', key)", "local a, key = KEYS[1] redis.call('get', key)",
			"do local _VERSION = KEYS[1] end redis.call('get', _VERSION)",
			"KEYS[1] = 'k' redis.call('get', KEYS[1])", "table.insert(KEYS, 1, 'k') redis.call('get', KEYS[1])",
			"local KEYS = ARGV redis.call('get', KEYS[1])", "local t = {KEYS} t[1][1] = 'k'",
			"local f = redis.call f('get', 'k')", "local r = redis r.call('get', 'k')", "redis[ARGV[1]]('get', 'k')",
			"redis:call('get')", "_G.redis.call('get', 'k')", "loadstring(ARGV[1])()", "pcall(redis.call, 'get', 'k')",
			"return {[redis.call('get', 'k')] = 1}", "ARGV[redis.call('get', 'k')] = 1", "ARGV[1]:rep(redis.call('get', 'k'))",
			"if ARGV[1] then elseif -redis.call('get', 'k') then end", "local function f() end", "while true do end",
		},
	} {
		for _, source := range sources {
			if s, err := compile(source, "", table); err != nil || s.confined != want {
				t.Errorf("%s: want confined = %v (error: %v)", source, want, err)
			}
		}
	}
}
