package harness

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ninegrid/ninegrid/internal/resp"
)

func randomReply(rng *rand.Rand, depth int) (reply string, rows int) {
	switch rng.IntN(4 + depth) {
	case 0:
		return []string{"+OK\r\n", ":-12\r\n", "$-1\r\n", "*-1\r\n", "+\r\n"}[rng.IntN(5)], 0
	case 1, 2, 3:
		text := strings.Repeat("\r\n-$", 40)[:rng.IntN(1+rng.IntN(2)*140+9)]
		return fmt.Sprintf("$%d\r\n%s\r\n", len(text), text), 0
	}
	rows = rng.IntN(12)
	reply = "*" + strconv.Itoa(rows) + "\r\n"
	for range rows {
		element, _ := randomReply(rng, depth/4)
		reply += element
	}
	return reply, rows
}

func TestSkimStopsExactlyAfterItsReplies(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 600 {
		stream, replies, rows := "", 1+rng.IntN(5), 0
		for range replies {
			reply, n := randomReply(rng, 8)
			stream, rows = stream+reply, rows+n
		}
		var r io.Reader = strings.NewReader(stream + "$3\r\nend\r\n")
		if i%2 == 0 {
			r = iotest.OneByteReader(r)
		}
		l := &Conn{In: bufio.NewReaderSize(r, 16+rng.IntN(200))}
		if err := l.Skim(replies); err != nil || l.rows != rows {
			t.Fatalf("%q: %d rows, want %d; error %v", stream, l.rows, rows, err)
		}
		if next, err := l.Receive(); next.Text != "end" {
			t.Fatalf("%q: then read %v, %v", stream, next, err)
		}
	}
}

func TestSkimReportsErrorsAndCutReplies(t *testing.T) {
	for stream, want := range map[string]string{
		":1\r\n-OOM no room\r\n":       "OOM no room",
		":1\r\n*2\r\n:1\r\n-ERR x\r\n": "ERR x",
		":1\r\n$5\r\nab":               "EOF",
		":1\r\n*2\r\n$1\r\na\r\n":      "EOF",
		":1\r\n\n":                     "malformed",
	} {
		l := &Conn{In: bufio.NewReader(strings.NewReader(stream))}
		if err := l.Skim(2); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", stream, err, want)
		}
	}
}

func TestNumbersAreEncodedAsStrconvDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		n, decimals := (rng.IntN(360_000_001)-180_000_000)>>rng.IntN(30), rng.IntN(2)*6
		text := strconv.Itoa(n)
		if decimals > 0 {
			text = strconv.FormatFloat(float64(n)/1e6, 'f', 6, 64)
		}
		got, want := AppendNumber(CommandPrefix(1, "ECHO"), n, decimals), resp.AppendCommand(nil, "ECHO", text)
		if string(got) != string(want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

// skimLongReply returns a function that does the client's work for one reply of 500 ids.
func skimLongReply(t testing.TB) func() {
	reply := "*500\r\n" + strings.Repeat("$6\r\n123456\r\n", 500)
	r := strings.NewReader("")
	l := &Conn{In: bufio.NewReaderSize(r, readBuffer)}
	return func() {
		r.Reset(reply)
		if l.Skim(1) != nil {
			t.Fatal("the reply was not skimmed")
		}
	}
}

func TestSkimDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(100, skimLongReply(t)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkSkim500(b *testing.B) {
	skim := skimLongReply(b)
	for b.Loop() {
		skim()
	}
}
