package resp

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func smallLimits() *Limits {
	return &Limits{Args: Limit{8, "args"}, Bulk: Limit{120, "bulk"}, Inline: Limit{200, "inline"}}
}

// frameAll gives input to a Framer in pieces of step bytes, as reads would.
func frameAll(input string, step int, limits *Limits) (commands [][]string, rest string, err error) {
	var f Framer
	var buffer []byte
	for input != "" {
		n := min(step, len(input))
		buffer, input = append(buffer, input[:n]...), input[n:]
		for {
			run, err := f.Next(buffer, limits)
			if err != nil {
				return commands, "", err
			}
			if len(run) == 0 {
				break
			}
			for _, command := range run[:len(run)-len(run)/3] { // a batch may end before its run does
				if len(command.Args) > 0 {
					commands = append(commands, texts(command.Args))
				}
				buffer = buffer[command.Size:]
			}
		}
	}
	return commands, string(buffer), nil
}

func texts(args [][]byte) (words []string) {
	for _, arg := range args {
		words = append(words, string(arg))
	}
	return words
}

var frameCases = []struct{ input, commands, fault string }{
	{"*2\r\n$3\r\nGET\r\n$0\r\n\r\n", `[["GET" ""]]`, ""},
	{"*1\r\n$12\r\na\r\nb\r\n*1\r\n$1\r\nPING\n", `[["a\r\nb\r\n*1\r\n$1"] ["PING"]]`, ""},
	{"*0\r\n*-1\r\n\r\n\n \t\r\nPING\r\n", `[["PING"]]`, ""},
	{"$4 PING\r\n", `[["$4" "PING"]]`, ""},
	{"SET k\t\"a\\x41\\n\" 'b\\'\\n'\r\n", `[["SET" "k" "aA\n" "b'\\n"]]`, ""},
	{"*8\r\n$120\r\n", `[]`, ""},
	{strings.Repeat("*1\r\n$1\r\na\r\n", 20) + "*1\r\n$1\r\nab\n", "[" + strings.Repeat(`["a"] `, 19) + `["a"]]`,
		"expected CRLF after bulk data"},
	{"*1\r\n$120\r\n" + strings.Repeat("a", 120) + "\r\n*1\r\n$121\r\n" + strings.Repeat("a", 121) + "\r\n",
		`[["` + strings.Repeat("a", 120) + `"]]`, "invalid bulk length: more than bulk (120)"},
	{"*9\r\n" + strings.Repeat("$0\r\n\r\n", 9), `[]`, "invalid multibulk length: more than args (8)"},
	{"PING\r\n*x\r\n", `[["PING"]]`, "invalid multibulk length"},
	{"*+1\r\n", `[]`, "invalid multibulk length"},
	{"*01\r\n", `[]`, "invalid multibulk length"},
	{"*\r\n", `[]`, "invalid multibulk length"},
	{"*1\n", `[]`, "invalid multibulk length"},
	{"*99999999999999999999", `[]`, "invalid multibulk length"},
	{"*9\r\n", `[]`, "invalid multibulk length: more than args (8)"},
	{"*1\r\n$-1\r\n", `[]`, "invalid bulk length"},
	{"*1\r\n$-100\r\n", `[]`, "invalid bulk length"},
	{"*1\r\n$04\r\n", `[]`, "invalid bulk length"},
	{"*1\r\n$9223372036854775807\r\n", `[]`, "invalid bulk length"},
	{"*1\r\n$121\r\n", `[]`, "invalid bulk length: more than bulk (120)"},
	{"*1\r\n:1\r\n", `[]`, "expected '$', got ':'"},
	{"*1\r\n$1\r\nabc", `[]`, "expected CRLF after bulk data"},
	{"GET \"a\r\n", `[]`, "unbalanced quotes in request"},
	{"GET 'a'b\r\n", `[]`, "unbalanced quotes in request"},
	{"a b c d e f g h i\r\n", `[]`, "invalid multibulk length: more than args (8)"},
	{strings.Repeat("a", 121) + "\n", `[]`, "invalid bulk length: more than bulk (120)"},
	{strings.Repeat("a", 201), `[]`, "too big inline request: more than inline (200)"},
}

func TestFramesHoweverTheyAreSplit(t *testing.T) {
	for _, c := range frameCases {
		for step := 1; step <= len(c.input); step++ {
			commands, _, err := frameAll(c.input, step, smallLimits())
			fault, _ := errors.AsType[ProtocolError](err)
			if got := fmt.Sprintf("%q", commands); got != c.commands || string(fault) != c.fault {
				t.Fatalf("%q in steps of %d: got %s, %v; want %s, %q", c.input, step, got, err, c.commands, c.fault)
			}
		}
	}
}

func TestFramingDoesNotAllocate(t *testing.T) {
	var f Framer
	limits := smallLimits()
	for _, input := range [][]byte{AppendCommand(nil, "SET", "key", "value"), []byte("SET key 'a b'\r\n")} {
		allocations := testing.AllocsPerRun(10, func() {
			if run, _ := f.Next(input, limits); len(run) != 1 || len(run[0].Args) != 3 {
				t.Fatalf("got %v", run)
			}
		})
		if allocations != 0 {
			t.Errorf("%q: %v allocations", input, allocations)
		}
	}
}

func FuzzFramer(f *testing.F) {
	for _, c := range frameCases {
		f.Add(c.input, uint8(2))
	}
	f.Fuzz(func(t *testing.T, input string, step uint8) {
		limits := smallLimits()
		whole, rest, err := frameAll(input, len(input), limits)
		split, splitRest, splitErr := frameAll(input, int(step)+1, limits)
		if !reflect.DeepEqual(whole, split) || rest != splitRest || !errors.Is(err, splitErr) {
			t.Fatalf("whole: %q, %q, %v\nsplit: %q, %q, %v", whole, rest, err, split, splitRest, splitErr)
		}
		for _, command := range whole {
			encoded := string(AppendCommand(nil, command...))
			if again, _, err := frameAll(encoded, len(encoded), limits); !reflect.DeepEqual(again, [][]string{command}) {
				t.Fatalf("%q came back as %q, %v", command, again, err)
			}
		}
	})
}

func FuzzQuoteIsReadBackBySplit(f *testing.F) {
	f.Add("a \"b\" \\ 'c'\r\n\x00\xff\a", "")
	f.Fuzz(func(t *testing.T, first, second string) {
		line := Quote(first) + " " + Quote(second)
		if words, err := Split(line); err != nil || !reflect.DeepEqual(words, []string{first, second}) {
			t.Fatalf("%s gave %q, %v", line, words, err)
		}
		if strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("%q is not printable ASCII", line)
		}
	})
}

func BenchmarkFramer(b *testing.B) {
	var f Framer
	input, limits := AppendCommand(nil, "GEOUPDATE", "city", "123456", "104.065735", "30.659462"), smallLimits()
	for b.Loop() {
		_, _ = f.Next(input, limits)
	}
}
