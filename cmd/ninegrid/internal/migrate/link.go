package migrate

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/rdb"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// linkTimeout is how long a source may be silent, or out of reach. Redis pings its replicas every ten seconds.
const linkTimeout = time.Minute

// A link is a replica's connection to a Redis. It brings an RDB file, and then every write as a command. An offset
// counts the bytes of those commands.
type link struct {
	source endpoint.Endpoint
	// id names the source's history, and offset is how much of it has been received.
	id     string
	offset int64
	// conn is nil while the link is down.
	conn    atomic.Pointer[countingConn]
	reader  *bufio.Reader
	unwatch func() bool
}

type countingConn struct {
	net.Conn
	received int64
}

func (c *countingConn) Read(b []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(linkTimeout))
	n, err := c.Conn.Read(b)
	c.received += int64(n)
	return n, err
}

// open connects and asks for the writes after the link's offset, or for all data if it has no id yet. It returns the
// words of the answer. The connection closes when ctx ends.
func (l *link) open(ctx context.Context) ([]string, error) {
	client, err := l.source.Dial(ctx)
	if err != nil {
		return nil, err
	}
	conn := &countingConn{Conn: client.Conn}
	l.reader, l.unwatch = bufio.NewReaderSize(conn, 64<<10), context.AfterFunc(ctx, func() { conn.Close() })
	from := int64(-1)
	if l.id != "" {
		from = l.offset + 1
	}
	var answer string
	for _, command := range [][]string{
		{"REPLCONF", "capa", "eof", "capa", "psync2"},
		{"REPLCONF", "version", "9.1.0"}, // without it, Valkey 9 sends a format that has no deadlines in hashes
		{"PSYNC", cmp.Or(l.id, "?"), strconv.FormatInt(from, 10)},
	} {
		if err == nil {
			_, err = conn.Write(resp.AppendCommand(nil, command...))
		}
		if err == nil {
			answer, err = l.line()
		}
	}
	if err == nil && answer[0] != '+' {
		err = fmt.Errorf("it does not accept a replica: %.200s", answer[1:])
	}
	l.conn.Store(conn)
	if err != nil {
		l.close()
		return nil, err
	}
	return strings.Fields(answer), nil
}

func (l *link) close() {
	if conn := l.conn.Swap(nil); conn != nil {
		l.unwatch()
		conn.Close()
	}
}

// line skips the empty lines that Redis sends while it prepares the file.
func (l *link) line() (string, error) {
	for {
		raw, err := l.reader.ReadSlice('\n')
		if line := strings.TrimSpace(string(raw)); line != "" || err != nil {
			return line, err
		}
	}
}

// tell writes to the source, if the link is up. A failure is left for the reading side to meet.
func (l *link) tell(message []byte) {
	if conn := l.conn.Load(); conn != nil {
		_ = conn.SetWriteDeadline(time.Now().Add(linkTimeout))
		_, _ = conn.Write(message)
	}
}

// start opens the link, and has load read the file that comes first.
func (l *link) start(ctx context.Context, load func(*rdb.Reader) error) error {
	answer, err := l.open(ctx)
	if err != nil {
		return err
	}
	if _, err := fmt.Sscanf(strings.Join(answer, " "), "+FULLRESYNC %s %d", &l.id, &l.offset); err != nil {
		return fmt.Errorf("PSYNC: unexpected answer %.80q", answer)
	}
	header, err := l.line()
	if err != nil {
		return err
	}
	file := rdb.NewReader(l.reader)
	if err := load(file); err != nil {
		return err
	}
	// A file that is sent as it is made has a mark before and after it, in place of a length.
	mark, marked := strings.CutPrefix(header, "$EOF:")
	if !marked {
		mark = ""
	}
	end := make([]byte, len(mark))
	if _, err := io.ReadFull(l.reader, end); err != nil {
		return err
	}
	if string(end) != mark || !marked && header != fmt.Sprint("$", file.Offset()) {
		return errors.New("its snapshot does not end where it should")
	}
	return nil
}

// next returns the next command, and picks up where it was after a broken connection.
func (l *link) next(ctx context.Context) ([]string, error) {
	for {
		conn := l.conn.Load()
		before := conn.received - int64(l.reader.Buffered())
		command, err := resp.ReadValue(l.reader)
		if err == nil {
			l.offset += conn.received - int64(l.reader.Buffered()) - before
			return command.Strings(), nil
		}
		if err := l.resume(ctx); err != nil {
			return nil, err
		}
	}
}

func (l *link) resume(ctx context.Context) error {
	l.close()
	for deadline := time.Now().Add(linkTimeout); ; {
		answer, err := l.open(ctx)
		switch {
		case err == nil && answer[0] == "+CONTINUE":
			if len(answer) > 1 {
				l.id = answer[1]
			}
			return nil
		case err == nil:
			return errors.New("the connection broke, and the source no longer has the writes that were missed; " +
				"raise its repl-backlog-size and its client-output-buffer-limit for replicas")
		case time.Now().After(deadline):
			return err
		}
		if !pause(ctx, time.Second) {
			return context.Cause(ctx)
		}
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
