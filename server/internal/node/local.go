package node

import (
	"errors"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// ErrWouldWait says that a command blocked or was paused. Its Local can then only be closed.
var ErrWouldWait = errors.New("the command would have to wait")

// A Local runs commands without a socket, for one goroutine at a time. It starts as a new connection does.
type Local struct {
	*commands.Session
	// Ended says that the session takes no more commands.
	Ended bool
}

// Local opens a session that CLIENT LIST and MONITOR show under that address.
func (n *Node) Local(remote string) *Local {
	return &Local{Session: n.Instance.NewSession(commands.NoConn{Addr: remote})}
}

// Do runs a command. An error reply is returned both as the value and as the error.
func (l *Local) Do(words ...string) (resp.Value, error) {
	reply, outcome, err := l.Session.Do(words...)
	l.Ended = outcome != commands.Continue
	if outcome == commands.Blocked {
		return resp.Value{}, ErrWouldWait
	}
	if err != nil {
		return reply, err
	}
	return reply, reply.Err()
}
