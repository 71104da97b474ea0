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
	full, preAuth := frameLimits(c.node.Instance.Settings())
	for len(c.session.Out.Buf) < batchOutput {
		limits := &full
		if !c.session.Authenticated() {
			limits = &preAuth
		}
		run, err := c.input.framer.Next(c.input.pending(), limits)
		if err != nil {
			return c.closeWith(err)
		}
		if len(run) == 0 {
			return stepRead
		}
		if next := c.executeRun(run); next != stepRun {
			return next
		}
	}
	return stepRun
}

// executeRun stops early if the batch is full, or if the rest was framed under limits that no longer apply.
func (c *conn) executeRun(run []resp.Command) step {
	session, fault := c.session, c.node.fault.Load()
	authenticated := session.Authenticated()
	for i, command := range run {
		if c.dropped.Load() {
			return stepRead
		}
		inline := c.input.pending()[0] != '*'
		c.input.consume(command.Size)
		switch {
		case len(command.Args) == 0:
		case inline && isHTTP(command.Args):
			c.drop("it sent an HTTP request; a web page may be trying to reach the server")
		case fault != nil:
			session.Out.Error(*fault)
		default:
			switch session.ExecuteInRun(run, i) {
			case commands.Blocked:
				c.blocked = true
				return stepRead
			case commands.Close:
				return stepClose
			case commands.Continue:
			}
		}
		if len(session.Out.Buf) >= batchOutput || session.Authenticated() != authenticated {
			break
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
	if len(c.input.pending()) < limit {
		c.session.Out.Error("OOM the input is too large: " + c.node.Instance.ClientMemoryReason())
		c.next = stepClose
		return
	}
	c.next = c.closeWith(resp.ProtocolError(fmt.Sprintf("more input than client-query-buffer-limit (%d)", limit)))
}
