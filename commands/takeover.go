package commands

import "net"

// takeOver ends the conversation in RESP: once the reply has been sent, serve gets the connection, on its goroutine,
// and the connection closes when serve returns. The client sends nothing more until it has the reply. Such a
// connection stays in CLIENT LIST, but a stopping server leaves it to serve's owner to end. The row has flagNoMulti.
func (c *call) takeOver(serve func(net.Conn)) { c.session.successor, c.session.closing = serve, true }

// Successor returns the function that a command has left the connection to, or nil.
func (s *Session) Successor() func(net.Conn) { return s.successor }

// afterwards runs do once the present command or transaction has committed and released its keys.
func (s *Session) afterwards(do func()) { s.deferred = append(s.deferred, do) }

func (s *Session) runDeferred() {
	deferred := s.deferred
	s.deferred = nil
	s.tx.Release()
	for _, do := range deferred {
		do()
	}
}
