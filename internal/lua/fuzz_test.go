package lua

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ninegrid/ninegrid/internal/resp"
)

type noHost struct{ Host }

func (noHost) Pulse() int64 { return 0 }

// runnerOf returns a function that runs a script on one argument. The limit on memory follows the input's size, so an
// allocation from a declared length fails the test, as does any error that the script does not catch.
func runnerOf(f *testing.F, source string) func(*testing.T, []byte) resp.Value {
	program, err := Compile(source)
	if err != nil {
		f.Fatal(err)
	}
	vm := NewVM()
	return func(t *testing.T, input []byte) resp.Value {
		var out resp.Writer
		limit := 1<<20 + 2000*int64(len(input))
		if err := vm.Run(Run{Program: program, Args: [][]byte{input}, Host: noHost{}, MemoryLimit: limit}, &out); err != nil {
			t.Fatal(err)
		}
		reply, err := new(resp.Decoder).Decode(out.Buf)
		if err != nil || reply.Kind == resp.KindError && strings.Contains(reply.Text, "runtime error") {
			t.Fatal(reply, err)
		}
		return reply
	}
}

// FuzzJSON compares cjson with Go's decoder: what is JSON must be accepted, and keep its meaning when it is encoded again.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,2.5,null,true,"\u00e9\ud83d\ude00\n/"],"b":{"c":-3}}`, `"\ud800"`, `[1,]`, `{"a"`, "\"\x00", `"\u12`, `-`,
		strings.Repeat("[", 2000),
	} {
		f.Add([]byte(seed))
	}
	run := runnerOf(f, `local ok, text = pcall(function() return cjson.encode(cjson.decode(ARGV[1])) end)
		return ok and text or {err = text}`)
	f.Fuzz(func(t *testing.T, input []byte) {
		reply := run(t, input)
		var want, got any
		if json.Unmarshal(input, &want) != nil || !utf8.Valid(input) || !survivesLua(want, 0) {
			return
		}
		if err := json.Unmarshal([]byte(reply.Text), &got); err != nil || !reflect.DeepEqual(got, want) {
			if !strings.Contains(reply.Text, "invalid unicode escape") { // Go replaces a lone surrogate
				t.Errorf("%s came back as %v", input, reply)
			}
		}
	})
}

// survivesLua rules out what cjson changes by design: empty arrays, numbers of over 14 digits and very deep nesting.
func survivesLua(v any, depth int) bool {
	var parts []any
	switch v := v.(type) {
	case float64:
		again, _ := parseNumber(formatNumber(v, 14))
		return again == v
	case []any:
		if len(v) == 0 {
			return false
		}
		parts = v
	case map[string]any:
		for _, part := range v {
			parts = append(parts, part)
		}
	}
	for _, part := range parts {
		if !survivesLua(part, depth+1) {
			return false
		}
	}
	return depth < 100
}

// FuzzMessagePack checks that whatever cmsgpack unpacks is packed into bytes that unpack to the same again.
func FuzzMessagePack(f *testing.F) {
	for _, seed := range []string{
		"\x82\xa1a\x93\x01\xc0\xd0\x80\x02\xcb\x3f\xb9\x99\x99\x99\x99\x99\x9a", "\xdd\xff\xff\xff\xff", "\xdf\xff\xff\xff\xff\x01",
		"\xdb\xff\xff\xff\xff", "\x81\xce\x03\xff\xff\xff\x01", "\x81\xc0\x01", "\xc1", strings.Repeat("\x91", 2000),
	} {
		f.Add([]byte(seed))
	}
	run := runnerOf(f, `
		local function same(a, b, depth)
			if depth == 15 then return true end -- what lies deeper is packed as nil
			if type(a) ~= 'table' or type(b) ~= 'table' then return a == b or a ~= a and b ~= b end
			for k, v in pairs(a) do
				if type(k) ~= 'table' and not same(v, b[k], depth + 1) then return false end
			end
			return true
		end
		local ok, value = pcall(cmsgpack.unpack, ARGV[1])
		if not ok then return {err = value} end
		local ok, again = pcall(cmsgpack.unpack, cmsgpack.pack(value))
		if not ok then return assert(again:find('index is nil')) end -- a key lay too deep
		return assert(same(value, again, 0) and same(again, value, 0))`)
	f.Fuzz(func(t *testing.T, input []byte) { run(t, input) })
}
