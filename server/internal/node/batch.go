package node

import (
	"bytes"
	"fmt"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// batchOutput is the size of replies at which a batch ends, though commands are left.
const batchOutput = 64 << 10

// runBatch runs the commands that have arrived, gathers replies and messages in session.Out, and sets c.next.
// It leaves no key locked.
func (c *conn) runBatch() {
	if c.next == stepClose {
		return
	}
	c.next = stepRead
	if !c.blocked {
		if member := c.node.member; member != nil && !c.wrote {
			c.tenure = member.Tenure()
		}
		c.next = c.execute()
		c.session.EndBatch()
		c.wrote = c.session.TakeWrote() || c.wrote
		if c.next == stepClose {
			return
		}
	}
	switch outcome := c.session.Poll(); {
	case outcome == commands.Close:
		c.next = stepClose
	case outcome == commands.Continue && c.blocked:
		c.next, c.blocked = stepRun, false
	}
	c.wrote = c.session.TakeWrote() || c.wrote
}

func (c *conn) execute() step {
	session, fault := c.session, c.node.fault.Load()
	full, preAuth := frameLimits(c.node.Instance.Settings())
	for foreseen := 0; len(session.Out.Buf) < batchOutput; {
		pending, limits := c.input.pending(), &full
		if foreseen <= 0 && len(pending) > 0 {
			foreseen = session.Foresee(pending)
		}
		if !session.Authenticated() {
			limits = &preAuth
		}
		args, size, err := c.input.framer.Next(pending, limits)
		switch {
		case err != nil:
			return c.closeWith(err)
		case size == 0 || c.dropped.Load():
			return stepRead
		}
		c.input.consume(size)
		foreseen -= size
		switch {
		case len(args) == 0:
		case pending[0] != '*' && isHTTP(args):
			c.drop("it sent an HTTP request; a web page may be trying to reach the server")
		case fault != nil:
			session.Out.Error(*fault)
		default:
			switch session.Execute(args) {
			case commands.Blocked:
				c.blocked = true
				return stepRead
			case commands.Close:
				return stepClose
			case commands.Continue:
			}
		}
	}
	return stepRun
}

func frameLimits(s *config.Settings) (full, preAuth resp.Limits) {
	inline := resp.Limit{Max: s.ProtoMaxInlineLen, Setting: "proto-max-inline-len"}
	full = resp.Limits{
		Args:   resp.Limit{Max: s.ProtoMaxArgs, Setting: "proto-max-args"},
		Bulk:   resp.Limit{Max: s.ProtoMaxBulkLen, Setting: "proto-max-bulk-len"},
		Inline: inline,
	}
	preAuth = resp.Limits{
		Args:   resp.Limit{Max: s.PreAuthMaxArgs, Setting: "preauth-max-args"},
		Bulk:   resp.Limit{Max: s.PreAuthMaxBulkLen, Setting: "preauth-max-bulk-len"},
		Inline: inline,
	}
	return full, preAuth
}

// isHTTP recognises a request line or a Host header. The lines of a request's body would otherwise run as commands.
func isHTTP(words [][]byte) bool {
	return bytes.EqualFold(words[0], []byte("POST")) || bytes.EqualFold(words[0], []byte("Host:")) ||
		len(words) == 3 && bytes.HasPrefix(words[1], []byte("/")) && bytes.HasPrefix(words[2], []byte("HTTP/1."))
}

// closeWith answers input after which the connection cannot go on.
func (c *conn) closeWith(err error) step {
	c.node.logger.Debug("closing a client", "client", c.socket.RemoteAddr(), "error", err)
	c.session.Out.Error("ERR " + err.Error())
	return stepClose
}

func (c *conn) refuseInput() {
	c.node.clients.inputDrops.Add(1)
	limit := c.node.Instance.Settings().ClientQueryBufferLimit
	c.next = c.closeWith(resp.ProtocolError(fmt.Sprintf("more input than client-query-buffer-limit (%d)", limit)))
}
