package commands

import (
	"net"
)

// Hijack ends the conversation in RESP: once the reply has been sent, serve gets the connection, on its goroutine,
// and the connection closes when serve returns. The client sends nothing more until it has the reply. Such a
// connection stays in CLIENT LIST, but a stopping server leaves it to serve's owner to end. The row has call.FlagNoMulti.
func (c *execution) Hijack(serve func(net.Conn)) {
	c.session.hijacker, c.session.closing = serve, true
}

// Hijacker returns the function that a command has left the connection to, or nil.
func (s *Session) Hijacker() func(net.Conn) { return s.hijacker }
