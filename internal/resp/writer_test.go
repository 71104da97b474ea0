package resp

import (
	"bufio"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
	"testing"
)

func read(wire string) (Value, error) { return ReadValue(bufio.NewReader(strings.NewReader(wire))) }

func TestRepliesInBothVersions(t *testing.T) {
	nested := func(w *Writer) {
		outer := w.Begin()
		w.Int(1)
		inner := w.Begin()
		w.Int(2)
		w.EndSet(inner, 1)
		w.EndMap(outer, 1)
	}
	for _, c := range []struct {
		write             func(*Writer)
		resp2, resp3, cli string
	}{
		{(*Writer).OK, "+OK\r\n", "", "OK"},
		{func(w *Writer) { w.Status("a\r\n+b") }, "+a  +b\r\n", "", "a  +b"},
		{func(w *Writer) { w.Error("ERR a\r\n+b") }, "-ERR a  +b\r\n", "", "(error) ERR a  +b"},
		{func(w *Writer) { w.Int(-1) }, ":-1\r\n", "", "(integer) -1"},
		{func(w *Writer) { w.Bool(true) }, ":1\r\n", "", "(integer) 1"},
		{func(w *Writer) { w.BulkInt(-12) }, "$3\r\n-12\r\n", "", `"-12"`},
		{func(w *Writer) { w.Double(1.5) }, "$3\r\n1.5\r\n", ",1.5\r\n", "(double) 1.5"},
		{func(w *Writer) { w.DoubleText([]byte("2.0")) }, "$3\r\n2.0\r\n", ",2.0\r\n", "(double) 2.0"},
		{
			func(w *Writer) { w.PlainDouble(-34831.1156816) }, "$14\r\n-34831.1156816\r\n", ",-34831.1156816\r\n",
			"(double) -34831.1156816",
		},
		{func(w *Writer) { w.PlainDouble(1e300) }, "$6\r\n1e+300\r\n", ",1e+300\r\n", "(double) 1e+300"},
		{(*Writer).Null, "$-1\r\n", "_\r\n", "(nil)"},
		{(*Writer).NullArray, "*-1\r\n", "_\r\n", "(nil)"},
		{func(w *Writer) { w.Verbatim("hi") }, "$2\r\nhi\r\n", "=6\r\ntxt:hi\r\n", "hi"},
		{func(w *Writer) { w.Set(0) }, "*0\r\n", "~0\r\n", "(empty set)"},
		{func(w *Writer) { w.Push(1); w.OK() }, "*1\r\n+OK\r\n", ">1\r\n+OK\r\n", "1) OK"},
		{func(w *Writer) { w.Map(1); w.OK(); w.OK() }, "*2\r\n+OK\r\n+OK\r\n", "%1\r\n+OK\r\n+OK\r\n", "1# OK => OK"},
		{nested, "*2\r\n:1\r\n*1\r\n:2\r\n", "%1\r\n:1\r\n~1\r\n:2\r\n", "1# (integer) 1 => 1~ (integer) 2"},
	} {
		if c.resp3 == "" {
			c.resp3 = c.resp2
		}
		two, three := Writer{}, Writer{RESP3: true}
		c.write(&two)
		c.write(&three)
		if string(two.Buf) != c.resp2 || string(three.Buf) != c.resp3 {
			t.Errorf("got %q and %q, want %q and %q", two.Buf, three.Buf, c.resp2, c.resp3)
		}
		if v, err := read(c.resp3); err != nil || v.CLI() != c.cli {
			t.Errorf("%q reads as %q, %v; want %q", c.resp3, v.CLI(), err, c.cli)
		}
	}
}

func TestBulksOfEveryLengthWithAndWithoutRoom(t *testing.T) {
	for n := range 130 {
		for _, room := range []int{0, n + 5, n + 6, 1000} {
			text, w := strings.Repeat("x", n), Writer{Buf: make([]byte, 0, room)}
			w.BulkString(text)
			if want := "$" + strconv.Itoa(n) + "\r\n" + text + "\r\n"; string(w.Buf) != want {
				t.Fatalf("got %q, want %q", w.Buf, want)
			}
		}
	}
}

func TestDoublesAsRedisSpellsThem(t *testing.T) {
	for _, text := range []string{
		"0", "-0", "inf", "-inf", "0.1", "-3", "1e+20", "0.0001", "1e-7", "123456.789", "1000000000000000000",
		"1.7976931348623157e+308", "5e-324",
	} {
		f, _ := strconv.ParseFloat(text, 64)
		if got := string(AppendDouble(nil, f)); got != text {
			t.Errorf("got %s, want %s", got, text)
		}
	}
}

func FuzzDoublesReadBack(f *testing.F) {
	f.Add(1.5e300)
	f.Add(-1.2345678901234567e-5)
	f.Fuzz(func(t *testing.T, number float64) {
		text := string(AppendDouble(nil, number))
		back, err := strconv.ParseFloat(text, 64)
		if err != nil || len(text) > maxDoubleLen || (back != number && !math.IsNaN(number)) {
			t.Fatalf("%v is spelled %s", number, text)
		}
	})
}

func TestBrokenRepliesAreErrors(t *testing.T) {
	for _, wire := range []string{"+OK", "$5\r\nab", "*2\r\n:1\r\n", "$1000000000000\r\n", "*1000000000000\r\n"} {
		if _, err := read(wire); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%q: %v", wire, err)
		}
	}
	for _, wire := range []string{"\n", ":x\r\n", "$-2\r\n", "$1\r\nabc", "=1\r\na\r\n", strings.Repeat("*1\r\n", 100)} {
		if _, err := read(wire); err == nil || !strings.Contains(err.Error(), "malformed") {
			t.Errorf("%q: %v", wire, err)
		}
	}
}

// No reply is a prefix of another, so a reader never returns before its reply has ended.
func FuzzReadValue(f *testing.F) {
	f.Add("%1\r\n+a\r\n*3\r\n$1\r\nb\r\n,1.5\r\n#t\r\n")
	f.Fuzz(func(t *testing.T, wire string) {
		source := strings.NewReader(wire)
		reader := bufio.NewReader(source)
		v, err := ReadValue(reader)
		if err != nil {
			return
		}
		used := len(wire) - source.Len() - reader.Buffered()
		if _, err := read(wire[:used-1]); err == nil {
			t.Fatalf("%s (%s) is read without its last byte", v, v.CLI())
		}
	})
}
