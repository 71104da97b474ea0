package harness

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const readBuffer = 128 << 10

// Conn is a RESP2 connection that can pass over replies without decoding them. One goroutine may fill Out and call
// Flush while another reads.
type Conn struct {
	conn    net.Conn
	In      *bufio.Reader
	Out     []byte // requests not yet sent
	rows    int    // elements of the outermost arrays read so far
	Skimmed int    // bytes passed over so far
	detach  func() bool
}

// dial opens a connection that closes when ctx ends.
func dial(ctx context.Context, to endpoint.Endpoint) (*Conn, error) {
	client, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	conn := client.Conn
	detach := context.AfterFunc(ctx, func() { conn.Close() })
	return &Conn{conn: conn, In: bufio.NewReaderSize(conn, readBuffer), detach: detach}, nil
}

// Close closes the connection.
func (l *Conn) Close() {
	l.detach()
	l.conn.Close()
}

// ExtendDeadline makes reads and writes fail once d plus Timeout has passed.
func (l *Conn) ExtendDeadline(d time.Duration) { _ = l.conn.SetDeadline(time.Now().Add(d + Timeout)) }

// Flush sends the requests in Out, and empties it.
func (l *Conn) Flush() error {
	_, err := l.conn.Write(l.Out)
	l.Out = l.Out[:0]
	return err
}

// Do runs one command. An error reply is an error.
func (l *Conn) Do(args ...string) (resp.Value, error) {
	reply, err := l.Ask(resp.AppendCommand(nil, args...))
	if err != nil {
		err = fmt.Errorf("%s: %w", args[0], err)
	}
	return reply, err
}

// Ask is Do for a command that is already encoded.
func (l *Conn) Ask(request []byte) (resp.Value, error) {
	l.ExtendDeadline(0)
	if _, err := l.conn.Write(request); err != nil {
		return resp.Value{}, err
	}
	return l.Receive()
}

// Receive decodes the next reply in full.
func (l *Conn) Receive() (resp.Value, error) {
	reply, err := resp.ReadValue(l.In)
	l.rows += len(reply.Elems)
	return reply, cmp.Or(err, reply.Err())
}

// Skim passes over replies without allocating. An error reply, at any depth, is an error.
func (l *Conn) Skim(replies int) error {
	s := skimmer{replies: replies}
	for need := 1; s.replies > 0 || s.nested > 0; {
		if _, err := l.In.Peek(need); err != nil {
			return err
		}
		data, _ := l.In.Peek(l.In.Buffered())
		used, err := s.advance(data)
		if err != nil {
			return err
		}
		// The end of a bulk string may lie beyond what has arrived.
		if _, err := l.In.Discard(used); err != nil {
			return err
		}
		l.Skimmed += used
		need = max(len(data)-used, 0) + 1
	}
	l.rows += s.rows
	return nil
}

// skimmer counts what is left to pass over: whole replies, and values within the current one.
type skimmer struct{ replies, nested, rows int }

// advance passes over every value whose first line is in data, and returns where the next one starts.
func (s *skimmer) advance(data []byte) (int, error) {
	at := 0
	for s.replies > 0 || s.nested > 0 {
		at, s.nested = skipShortStrings(data, at, s.nested)
		if at >= len(data) || s.replies == 0 && s.nested == 0 {
			break
		}
		end := bytes.IndexByte(data[at:], '\n')
		if end < 0 {
			break
		}
		line := data[at : at+max(end-1, 1)]
		at += end + 1
		outermost := s.nested == 0
		if outermost {
			s.replies--
		} else {
			s.nested--
		}
		switch n := ParseLength(line[1:]); line[0] {
		case '+', ':':
		case '$':
			if n >= 0 {
				at += n + len("\r\n")
			}
		case '*':
			s.nested += max(n, 0)
			if outermost {
				s.rows += s.nested
			}
		case '-':
			return at, fmt.Errorf("the server replied %s", line[1:])
		default:
			return at, fmt.Errorf("malformed reply %.40q", line)
		}
	}
	return at, nil
}

// skipShortStrings is the inner loop for a list: it passes over up to count strings of under a hundred bytes, and into
// rows of under ten values.
func skipShortStrings(data []byte, at, count int) (next, left int) {
	for ; count > 0 && at+3 < len(data); count-- {
		switch kind, first := data[at], int(data[at+1]-'0'); {
		case kind == '$' && data[at+2] == '\r':
			at += first + len("$0\r\n\r\n")
		case kind == '$' && first < 10 && data[at+3] == '\r':
			at += 10*first + int(data[at+2]-'0') + len("$10\r\n\r\n")
		case kind == '*' && data[at+2] == '\r':
			at, count = at+len("*0\r\n"), count+first
		default:
			return at, count
		}
	}
	return at, count
}

// ParseLength reads a count, or returns -1 for anything else, a null's -1 included.
func ParseLength(digits []byte) int {
	n := 0
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return -1
		}
		n = n*10 + int(digit-'0')
	}
	return n
}
