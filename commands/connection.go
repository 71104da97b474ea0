package commands

import (
	"math"
	"strings"

	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/version"
)

// anytime marks a command that needs no data, and so runs during loading and on a replica without a primary.
const anytime = flagLoading | flagStale

func connectionFamily() family {
	const handshake = anytime | flagFast | flagNoAuth
	return family{group: "connection", specs: []spec{
		{name: "ping", arity: -1, flags: flagFast, run: runPing, syntax: "[message]",
			summary: "Answers PONG, or the message."},
		{name: "echo", arity: 2, flags: anytime | flagFast, run: runEcho, syntax: "message",
			summary: "Returns the message."},
		{name: "select", arity: 2, flags: anytime | flagFast, run: runSelect, syntax: "index",
			summary: "Moves the connection to another database."},
		{name: "hello", arity: -1, flags: handshake, run: runHello,
			syntax:  "[protover [AUTH username password] [SETNAME clientname]]",
			summary: "Chooses the protocol version and describes the server; can also log in."},
		{name: "auth", arity: -2, flags: handshake, run: runAuth, syntax: "[username] password",
			summary: "Logs in, as the default user unless one is named."},
		{name: "quit", arity: -1, flags: handshake | flagImmediate, run: runQuit,
			summary: "Closes the connection after this reply."},
		{name: "reset", arity: 1, flags: handshake | flagImmediate, run: runReset,
			summary: "Puts the connection back as it was when it opened."},
		{name: "client", arity: -2, sub: clientRows(), summary: "Inspects and controls connections."},
		commandRow(),
	}}
}

func runPing(c *call) error {
	var message []byte
	if c.remaining() > 1 {
		return wrongArity(c.spec)
	} else if c.more() {
		message = c.bytes()
	}
	switch {
	case c.session.onlyListens():
		c.out.Array(2)
		c.out.BulkString("pong")
		c.out.Bulk(message)
	case len(c.args) == 1:
		c.out.Status("PONG")
	default:
		c.out.Bulk(message)
	}
	return nil
}

func runEcho(c *call) error {
	c.out.Bulk(c.bytes())
	return nil
}

func runSelect(c *call) error {
	db := c.integer()
	switch {
	case c.err != nil:
		return c.err
	case db < math.MinInt32 || db > math.MaxInt32:
		return errorf("value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
	case db != 0 && c.inst.cluster != nil:
		return errorf("SELECT is not allowed in cluster mode")
	case db < 0 || db >= int64(c.inst.keyspace.Databases()):
		return errorf("DB index is out of range")
	}
	c.session.selectDB(int(db))
	c.out.OK()
	return nil
}

func (s *Session) selectDB(db int) {
	s.tx.DB = db
	s.profile.change(func(p *traits) { p.db = db })
}

func runQuit(c *call) error {
	c.session.closing = true
	c.out.OK()
	return nil
}

func runAuth(c *call) error {
	name := acl.DefaultName
	switch {
	case c.remaining() > 2:
		return errSyntax
	case c.remaining() == 2:
		name = string(c.bytes())
	case c.inst.users.Default().Rights().NoPassword():
		return errorf("AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	if err := c.logIn(name, c.bytes()); err != nil {
		return err
	}
	c.out.OK()
	return nil
}

func runHello(c *call) error {
	s, resp3 := c.session, c.out.RESP3
	if c.more() {
		asked := c.integerIn(math.MinInt64, math.MaxInt64,
			replyError("ERR Protocol version is not an integer or out of range"))
		resp3 = asked == 3
		if asked != 2 && !resp3 {
			c.fail(replyError("NOPROTO unsupported protocol version"))
		}
	}
	var login [][]byte
	name := s.profile.read().name
	for c.more() {
		switch option := c.keyword(); {
		case option == "AUTH" && c.remaining() >= 2:
			login = c.take(2)
		case option == "SETNAME" && c.more():
			name = c.label(errBadClientName)
		default:
			c.fail(errorf("Syntax error in HELLO option '%s'", c.previous()))
		}
	}
	if c.err == nil && login != nil {
		c.fail(c.logIn(string(login[0]), login[1]))
	}
	if !s.Authenticated() {
		c.fail(replyError("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP " +
			"protocol version at the same time"))
	}
	if c.err != nil {
		return c.err
	}
	s.profile.change(func(p *traits) { p.name = name })
	s.setProtocol(resp3)
	s.writeHello()
	return nil
}

func (s *Session) writeHello() {
	out := &s.Out
	out.Map(7)
	writeFields(out, "server", "redis", "version", version.Redis)
	out.BulkString("proto")
	out.Int(protocolVersion(out.RESP3))
	out.BulkString("id")
	out.Int(int64(s.id))
	writeFields(out, "mode", s.inst.modeName(), "role", s.inst.roleName(), "modules")
	out.Array(0)
}

func protocolVersion(resp3 bool) int64 {
	if resp3 {
		return 3
	}
	return 2
}

const errBadClientName replyError = "ERR Client names cannot contain spaces, newlines or special characters."

// label reads a text that CLIENT LIST will show as one word.
func (a *cursor) label(invalid error) string {
	text := string(a.bytes())
	if strings.ContainsFunc(text, func(r rune) bool { return r < '!' || r > '~' }) {
		a.fail(invalid)
	}
	return text
}

func runReset(c *call) error {
	s := c.session
	s.endTransaction()
	s.stopListening()
	s.setProtocol(false)
	s.selectDB(0)
	s.profile.change(func(p *traits) { p.name, p.noEvict, p.noTouch = "", false, false })
	s.memory.holder.SetExempt(false)
	s.tx.NoTouch, s.modes = false, 0
	s.logOut()
	c.session.readsReplicas = false
	c.out.Status("RESET")
	return nil
}

// stopListening ends all that sends messages to the session.
func (s *Session) stopListening() {
	s.stopTracking()
	s.inst.monitors.remove(s)
	if s.modes&modeSubscribed != 0 {
		for kind := range subscriptionKinds {
			for _, name := range s.inst.hub.namesOf(s, kind) {
				s.inst.hub.unsubscribe(s, kind, name)
			}
		}
	}
	s.modes &^= modeSubscribed | modeMonitor
}
