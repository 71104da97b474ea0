package integration

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/lua"
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// throughLua makes a script send a command of any family, without declaring its keys.
func throughLua(r *rand.Rand, args []string) []string {
	if slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, "BLOCK") }) {
		return args // Redis 7.2 refuses it in scripts
	}
	script := "return redis." + pickOne(r, []string{"call", "pcall"}) + "(unpack(ARGV))"
	// A map comes back in the order of Lua's table, which is not the same.
	if givesMap := slices.Contains([]string{"XINFO", "XREAD", "XREADGROUP", "LCS"}, strings.ToUpper(args[0])); !givesMap &&
		r.IntN(2) == 0 {
		script = "redis.setresp(3) " + script
	}
	return slices.Concat([]string{"EVAL", script, "0"}, args)
}

func luaGenerators() diffFamily {
	var quoted, digests []string
	for _, script := range []string{
		`return {KEYS, ARGV}`,
		`return redis.call('get', KEYS[1])`,
		`if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0`,
		`redis.call('set', KEYS[1], ARGV[1]) return redis.call('incrby', KEYS[#KEYS], ARGV[#ARGV])`,
		`for i, key in ipairs(KEYS) do redis.call('rpush', key .. ':' .. i, unpack(ARGV)) end`,
		`redis.call('select', 1) return redis.pcall('append', KEYS[1], cjson.encode(ARGV))`,
		`return redis.call('set', KEYS[1], cmsgpack.pack(ARGV, tonumber(ARGV[1] or 0)), 'get')`,
		"#!lua flags=no-writes\nreturn redis.pcall('del', KEYS[1])",
		"#!lua\nreturn redis.call('exists', unpack(KEYS))",
	} {
		quoted, digests = append(quoted, strconv.Quote(script)), append(digests, lua.Digest([]byte(script)))
	}
	// A damaged command could take another argument as its script, and the two compilers word their errors differently.
	notAScript := func(args []string) bool {
		at := map[bool]int{false: 1, true: 2}[strings.EqualFold(args[0], "SCRIPT")]
		return len(args) > at && !slices.Contains(quoted, strconv.Quote(args[at]))
	}
	return diffFamily{
		name: "lua",
		seed: []string{"SCRIPT FLUSH"},
		grammar: grammar{"script": strings.Join(quoted, " | "), "sha": strings.Join(digests, " | "),
			"operands": "15: #( <key>... ) <word>... | <count> <key> <word>"},
		generators: []generator{
			{pattern: "EVAL <script> <operands>", weight: 4, skip: notAScript},
			{pattern: "EVAL_RO <script> <operands>", skip: notAScript},
			{pattern: "EVALSHA <sha> <operands>", weight: 2},
			{pattern: "EVALSHA_RO <sha> <operands>"},
			{pattern: "SCRIPT LOAD <script>", intact: true},
			{pattern: "SCRIPT EXISTS <sha>...", intact: true},
			{pattern: "SCRIPT (FLUSH [SYNC | ASYNC | NOW] | 5: KILL)", intact: true},
		},
	}
}

// TestScriptsAnswerAsInRedis runs each line of the file as a script on both servers, in both protocols.
func TestScriptsAnswerAsInRedis(t *testing.T) {
	t.Parallel()
	ours, theirs := dial(t, startNinegrid(t).Addr), dial(t, startPeer(t, peer.Redis72).Addr)
	reply := func(c *resp.Client, args ...string) string {
		v, err := c.Do(args...)
		if err != nil {
			t.Fatalf("%q: %v", args, err)
		}
		return spell(v)
	}
	compare := func(args ...string) {
		if got, want := reply(ours, args...), reply(theirs, args...); got != want {
			t.Errorf("%q\nninegrid: %.600s\n   Redis: %.600s", args, got, want)
		}
	}
	for _, protocol := range []string{"2", "3"} {
		for _, c := range []*resp.Client{ours, theirs} {
			mustDo(t, c, "HELLO", protocol)
			mustDo(t, c, "FLUSHALL")
		}
		for line := range strings.Lines(string(mustRead(t, "testdata/scripts.lua"))) {
			compare("EVAL", strings.ReplaceAll(strings.TrimSpace(line), "¶", "\n"), "1", "k", "3", "010")
		}
	}

	const matches = `local function all(...) return cjson.encode({...}) end local s, p = ARGV[1], ARGV[2]
		return {all(pcall(string.find, s, p)), all(pcall(string.match, s, p, 2)), all(pcall(string.gsub, s, p, '<%1%0>')),
			all(pcall(function() local r = {} for a, b in s:gmatch(p) do r[#r + 1] = all(a, b) end return r end))}`
	r := rand.New(rand.NewPCG(1, 1))
	join := func(pieces string, most int) (text string) {
		for range r.IntN(most) {
			text += pickOne(r, strings.Fields(pieces))
		}
		return text
	}
	for range 1500 {
		compare("EVAL", matches, "0", join("a a b ( ) 1 - ] A", 9),
			join("a a b . %a %d %W [ab] [^a] [a-] []] [%d-b] * + - ? ( ) (.) () ^ $ %b() %f[a] %1 % [", 6))
	}

	for _, c := range []*resp.Client{ours, theirs} {
		mustDo(t, c, "ACL", "SETUSER", "app", "on", "nopass", "~app:*", "+@scripting", "+get", "+publish")
		mustDo(t, c, "AUTH", "app", "x")
	}
	compare("EVAL", "return 1", "1", "other")
	for _, call := range []string{"'get', 'app:1'", "'get', 'other'", "'set', 'app:1', 1", "'publish', 'c', 1"} {
		compare("EVAL", "return {redis.acl_check_cmd("+call+"), redis.pcall("+call+")}", "0")
	}
}
