package integration

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
)

// luaGrammar makes programs that raise no error and have one meaning in Lua 5.1. The first choice of each symbol ends the
// recursion. No value is a table or a function, whose text would differ.
var luaGrammar = map[string][]string{
	"V": {"a", "b", "c"},
	"E": {"<A>", "<A>", "<V>", "<E> and <E>", "<E> or <E>", "(<E> or <E>) and <E>", "(<E> and <E>) or <E>", "(<E>)", "not <E>",
		"(<E> == <E>)", "(<E> ~= <E>)", "(<N> < <N>)", "(<N> >= <N>)", "<N>", "(s(<E>) .. <N> .. s(<E>))", "f(<L>)", "f(<L>)",
		"o:m(<L>)", "t[<K>]", "({<L>})[<K>]", "({x = <E>, [2] = <E>, (<E>)})[<K>]", "select('#', <L>)",
		"(function(b, ...) <S> return <L>, ... end)(<L>)"},
	"A": {"<V>", "nil", "true", "false", "0", "1", "'x'", "t.x", "up"},
	"N": {"2", "n(<E>)", "(<N> + <N>)", "(<N> - n(<V>))", "(<N> % 3)", "(- <N>)", "#s(<E>)", "((<E>) and 1 or <N>)"},
	"K": {"1", "2", "'x'", "((<E>) and 1 or 'x')"},
	"L": {"<E>", "<E>, <E>", "<E>, <E>, <E>"},
	"T": {"<V>", "<V>", "t.x", "t[<K>]"},
	"S": {"f(<L>);", "<V> = <E>;", "<V> = <E>;", "<T> = <E>;", "<T>, <T> = <L>;", "a, b, c = <L>;", "<S> <S>", "local <V> = <E>;",
		"local a, b = <L>;", "local <V>;", "if <E> then <S> end", "if <E> then <S> elseif <E> then <S> else <S> end",
		"do <S> <S> end", "for i = 1, 2 do local c = i <S> if <E> then break end <S> end", "for _, b in ipairs({<L>}) do <S> end",
		"do local i = 0 while i < 2 and (<E>) do i = i + 1 <S> end end", "do local i = 0 repeat i = i + 1 <S> until i > 1 or (<E>) end",
		"do local a = <E>; later[#later + 1] = function() return a end <S> end", "f(pcall(function() <S> error(s(<E>), 0) end));",
		"do local function g(b) local c = <E>; <S> b = <E>; f(b, c) end g(<E>) end", "for i = 1, 2 do <B> end", "for k in next, {1, 2} do <B> end",
		"do local i = 0 while <C> do if <E> then <S> end i = i + 1 if i > 1 then break end <B> end end",
		"do local i = 0 repeat if <E> then <S> end i = i + 1 local c = <E>; later[#later + 1] = function() return c end <B> until i > 1 end",
		"f(unpack({<W> <F>}, 48, 53));", "f(unpack({<F>}, 1, 4));"},
	"B": {"<S>", "do break end", "if <E> then break end <B>", "if <E> then <S> end <B>",
		"do local a = <E>; later[#later + 1] = function() return a end <B> end"},
	"C": {"true", "<E>"},
	"F": {"<L>", "<E>, x = <E>", "x = <E>, <L>", "x = <E>"},
	"W": {strings.Repeat("5, ", 49), strings.Repeat("5, ", 50)},
}

// luaPrologue records every call of f. A function in an expression has its own a, b and c, since Lua leaves open whether
// an operand is read before a call that changes it.
const luaPrologue = `local trace, later, t, up = {}, {}, {1, x = 'y'}, 7
local function s(v) return tostring(v) end
local function n(v) return type(v) == 'number' and v + 0 or 3 end
local function f(...) for i = 1, select('#', ...) do trace[#trace + 1] = s((select(i, ...))) end return ... end
local o = {m = function(_, ...) return f(...) end}
local a, b, c = 1, false, 'z'
`

const luaEpilogue = `
f(a, b, c, t[1], t[2], t.x) for _, get in ipairs(later) do f(get()) end return (table.concat(trace, ' '):gsub('%-0', '0'))`

func expandLua(r *rand.Rand, symbol *regexp.Regexp, template string, depth int) string {
	template = strings.Replace(template, "function(b, ...)", "function(b, ...) local a, c, t = a, c, {}", 1)
	return symbol.ReplaceAllStringFunc(template, func(name string) string {
		choices := luaGrammar[name[1:2]]
		if depth <= 0 && !strings.Contains("<V><A><W>", name) {
			choices = choices[:1]
		}
		return expandLua(r, symbol, pickOne(r, choices), depth-1)
	})
}

// The compiler of the Lua library has had faults that only odd combinations of operators show.
func TestRandomProgramsRunAsInRedis(t *testing.T) {
	t.Parallel()
	ours, theirs := dial(t, startNinegrid(t, "--script-memory-limit", "1mb").Addr), dial(t, startPeer(t, peer.Redis72).Addr)
	r, symbol := rand.New(rand.NewPCG(numberFromEnv(t, "NINEGRID_DIFF_SEED", 1), 1)), regexp.MustCompile("<[A-Z]>")
	var faults []string
	for n := range 100 * numberFromEnv(t, "NINEGRID_DIFF_ROUNDS", 4) {
		program := expandLua(r, symbol, "<S> <S>", 2+int(n%3))
		_ = ours.Conn.SetDeadline(time.Now().Add(waitTimeout / 6)) // a fault may be an endless loop
		got, err := ours.Do("EVAL", luaPrologue+program+luaEpilogue, "0")
		if err != nil {
			t.Fatalf("%s\n%v", program, err)
		}
		if want := mustDo(t, theirs, "EVAL", luaPrologue+program+luaEpilogue, "0"); got.Text != want.Text {
			faults = append(faults, fmt.Sprintf("%s\nninegrid: %s\n   Redis: %s", program, got.Text, want.Text))
		}
	}
	slices.SortFunc(faults, func(a, b string) int { return len(a) - len(b) })
	if len(faults) > 0 {
		t.Errorf("%d programs differ. The shortest:\n%s", len(faults), strings.Join(faults[:min(len(faults), 8)], "\n"))
	}
}
