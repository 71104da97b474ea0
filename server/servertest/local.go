package servertest

import (
	"bufio"
	"bytes"
	"errors"
	"sync"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A localClient runs commands without a socket. Its session opens on first use.
type localClient struct {
	instance *commands.Instance

	mu      sync.Mutex
	session *commands.Session
}

// noConn has no goroutine to wake and no socket to drop.
type noConn struct{}

func (noConn) Wake()                         {}
func (noConn) Disconnect()                   {}
func (noConn) Addrs() (remote, local string) { return "servertest:0", "servertest:0" }

func (l *localClient) do(words ...string) (resp.Value, error) {
	if len(words) == 0 {
		return resp.Value{}, errors.New("servertest: no command")
	}
	args := make([][]byte, len(words))
	for i, word := range words {
		args[i] = []byte(word)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil {
		l.session = l.instance.NewSession(noConn{})
		l.session.Trust()
	}
	session := l.session
	session.Out.Buf = nil
	outcome := session.Execute(args)
	session.EndBatch()
	if outcome != commands.Continue {
		session.Close()
		l.session = nil
	}
	if outcome == commands.Blocked {
		return resp.Value{}, errors.New("servertest: the command would block; send it through a client")
	}
	if len(session.Out.Buf) == 0 {
		return resp.Value{Kind: resp.KindNull}, nil
	}
	reply, err := resp.ReadValue(bufio.NewReader(bytes.NewReader(session.Out.Buf)))
	if err != nil {
		return reply, err
	}
	return reply, reply.Err()
}

func (l *localClient) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil {
		l.session.Close()
		l.session = nil
	}
}

func plain(v resp.Value) any {
	switch v.Kind {
	case resp.KindNull:
		return nil
	case resp.KindInt, resp.KindBool:
		return v.Int
	case resp.KindError:
		return v.Err()
	case resp.KindArray, resp.KindMap, resp.KindSet, resp.KindPush:
		elems := make([]any, len(v.Elems))
		for i, elem := range v.Elems {
			elems[i] = plain(elem)
		}
		return elems
	}
	return v.Text
}
