package commands

import (
	"math"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

func runClientKill(c *call) error {
	if c.remaining() == 1 {
		if c.kill(hasAddr(string(c.bytes()), false)) == 0 {
			return errorf("No such client")
		}
		c.out.OK()
		return nil
	}
	filters, skipMe := map[string]sessionFilter{}, true
	for c.more() {
		if option := strings.Clone(c.keyword()); !c.more() {
			c.fail(errSyntax)
		} else if option == "SKIPME" {
			skipMe = c.either("YES", "NO")
		} else {
			filters[option] = c.killFilter(option)
		}
	}
	if c.err != nil {
		return c.err
	}
	c.out.Int(c.kill(func(s *Session) bool {
		for _, matches := range filters {
			if !matches(s) {
				return false
			}
		}
		return !skipMe || s != c.session
	}))
	return nil
}

func (c *call) killFilter(option string) sessionFilter {
	switch option {
	case "ID":
		id := c.integerIn(1, math.MaxInt64, replyError("ERR client-id should be greater than 0"))
		return func(s *Session) bool { return s.id == uint64(id) }
	case "TYPE":
		return c.clientType()
	case "ADDR", "LADDR":
		return hasAddr(string(c.bytes()), option == "LADDR")
	case "USER":
		user := c.inst.users.Get(string(c.bytes()))
		if user == nil {
			c.fail(errorf("No such user '%s'", c.previous()))
		}
		return func(s *Session) bool { return s.user.Load() == user }
	}
	c.fail(errSyntax)
	return nil
}

func hasAddr(addr string, isLocal bool) sessionFilter {
	return func(s *Session) bool {
		remote, local := s.conn.Addrs()
		return isLocal && local == addr || !isLocal && remote == addr
	}
}

// kill closes the sessions that match and counts them. The caller's own gets its reply first.
func (c *call) kill(matches sessionFilter) (killed int64) {
	for _, s := range c.inst.openSessions() {
		if !matches(s) {
			continue
		}
		killed++
		if s == c.session {
			s.closing = true
		} else {
			s.ended.Store(true)
			s.conn.Disconnect()
		}
	}
	return killed
}

func runClientUnblock(c *call) error {
	withError := false
	if c.remaining() > 2 {
		return subcommandSyntax(c)
	} else if c.remaining() == 2 {
		withError = isWord(c.args[3], "ERROR")
		if !withError && !isWord(c.args[3], "TIMEOUT") {
			return errorf("CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
		}
	}
	target := c.inst.sessionByID(uint64(c.integer()))
	if c.err != nil {
		return c.err
	}
	var b *blockedCommand
	if target != nil {
		b = target.blocked.Load()
	}
	if b == nil {
		c.out.Int(0)
		return nil
	}
	reply := b.timedOut
	if withError {
		reply = func(out *resp.Writer) { out.Error("UNBLOCKED client unblocked via CLIENT UNBLOCK") }
	}
	if c.mode == callQueued {
		go b.finish(reply) // a transaction holds keys, which a retry of b may be waiting for
		c.out.Int(1)
	} else {
		c.out.Bool(b.finish(reply))
	}
	return nil
}
