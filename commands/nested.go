package commands

import (
	"errors"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A nestedCall runs commands as part of a transaction that is under way, with a session's rights.
type nestedCall struct {
	execution
	reply   resp.Writer
	decoder resp.Decoder
}

func (s *Session) nest(tx *engine.Tx) *nestedCall {
	c := new(nestedCall)
	c.bind(s, tx, &c.reply, call.Queued)
	return c
}

// Admit implements call.Nested.
func (c *nestedCall) Admit(sp *call.Spec, args [][]byte) error {
	c.Prepare(sp, args)
	c.reply.Buf = c.reply.Buf[:0]
	if c.session.loggedIn && c.session.modes == 0 && c.session.client.User.Load().Rights().Unrestricted {
		c.Tx.Guard = nil
		return nil
	}
	return c.session.authorize(&c.execution)
}

// Perform implements call.Nested.
func (c *nestedCall) Perform() error { return c.performQueued() }

// Attempt implements call.Nested.
func (c *nestedCall) Attempt() error { return c.handle() }

// Reply implements call.Nested.
func (c *nestedCall) Reply() (resp.Value, error) { return c.decoder.Decode(c.reply.Buf) }

// Do runs one command for a caller that has no socket, and returns its reply as a value: null if there is none.
func (s *Session) Do(words ...string) (resp.Value, Outcome, error) {
	if len(words) == 0 {
		return resp.Value{}, Continue, errors.New("no command was given")
	}
	defer s.EmptyOut()
	outcome := s.Execute(call.BytesOf(words))
	s.EndBatch()
	if len(s.Out.Buf) == 0 {
		return resp.Value{Kind: resp.KindNull}, outcome, nil
	}
	reply, err := new(resp.Decoder).Decode(s.Out.Buf)
	return reply, outcome, err
}

// NoConn stands for the connection of a caller that has no socket to drop and no goroutine to wake.
type NoConn struct{ Addr string }

func (NoConn) Wake()                           {}
func (NoConn) Disconnect()                     {}
func (c NoConn) Addrs() (remote, local string) { return c.Addr, c.Addr }
