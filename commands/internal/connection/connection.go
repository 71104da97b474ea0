// Package connection has the commands about connections: PING, HELLO, AUTH, SELECT and CLIENT.
package connection

import (
	"math"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/version"
)

// Session is what these commands need of the caller's own connection.
type Session interface {
	Client() *client.Client
	// UserNamed returns nil for a user who does not exist.
	UserNamed(name string) *acl.User
	Authenticated() bool
	LogIn(name string, password []byte) error
	// OnlyListens reports that the client has subscribed in RESP2, and so could not tell most replies from messages.
	OnlyListens() bool
	SetProtocol(resp3 bool)
	SetReplies(Replies)
	// SelectDB reports whether the server has that database.
	SelectDB(db int64) bool
	IsReplica() bool
	// Reset puts the connection back as it was when it opened.
	Reset()
	// Quit closes the connection after this command's reply.
	Quit()
}

// Family returns the commands. Other families may add subcommands to CLIENT.
func Family(moreClientRows []call.Spec) call.Family {
	const handshake = call.Anytime | call.FlagFast | call.FlagNoAuth
	return call.Family{Group: "connection", Specs: []call.Spec{
		{Name: "ping", Arity: -1, Flags: call.FlagFast | call.FlagSubscriber, Run: call.With(runPing), Syntax: "[message]",
			Summary: "Answers PONG, or the message."},
		{Name: "echo", Arity: 2, Flags: call.Anytime | call.FlagFast, Run: runEcho, Syntax: "message",
			Summary: "Returns the message."},
		{Name: "select", Arity: 2, Flags: call.Anytime | call.FlagFast, Run: call.With(runSelect), Syntax: "index",
			Summary: "Moves the connection to another database."},
		{Name: "hello", Arity: -1, Flags: handshake, Run: call.With(runHello),
			Secrets: call.SecretFrom(2), // even of a malformed command
			Syntax:  "[protover [AUTH username password] [SETNAME clientname]]",
			Summary: "Chooses the protocol version and describes the server; can also log in."},
		{Name: "auth", Arity: -2, Flags: handshake, Run: call.With(runAuth), Syntax: "[username] password",
			Secrets: call.SecretFrom(1), Summary: "Logs in, as the default user unless one is named."},
		{Name: "quit", Arity: -1, Flags: handshake | call.FlagImmediate | call.FlagSubscriber, Run: call.With(runQuit),
			Summary: "Closes the connection after this reply."},
		{Name: "reset", Arity: 1, Flags: handshake | call.FlagImmediate | call.FlagSubscriber, Run: call.With(runReset),
			Summary: "Puts the connection back as it was when it opened."},
		{Name: "client", Arity: -2, Flags: call.FlagNoScript, Sub: append(moreClientRows, clientRows()...),
			Summary: "Inspects and controls connections."},
	}}
}

func runPing(c *call.Call, s Session) error {
	var message []byte
	if c.Remaining() > 1 {
		return call.WrongArity(c.Spec)
	} else if c.More() {
		message = c.Bytes()
	}
	switch {
	case s.OnlyListens():
		c.Out.Array(2)
		c.Out.BulkString("pong")
		c.Out.Bulk(message)
	case len(c.Args) == 1:
		c.Out.Status("PONG")
	default:
		c.Out.Bulk(message)
	}
	return nil
}

func runEcho(c *call.Call) error {
	c.Out.Bulk(c.Bytes())
	return nil
}

func runSelect(c *call.Call, s Session) error {
	db := c.Integer()
	switch {
	case c.Err != nil:
		return c.Err
	case db < math.MinInt32 || db > math.MaxInt32:
		return call.Errorf("value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
	case db != 0 && c.InCluster():
		return call.Errorf("SELECT is not allowed in cluster mode")
	case !s.SelectDB(db):
		return call.Errorf("DB index is out of range")
	}
	c.Out.OK()
	return nil
}

func runQuit(c *call.Call, s Session) error {
	s.Quit()
	c.Out.OK()
	return nil
}

func runAuth(c *call.Call, s Session) error {
	name := acl.DefaultName
	switch {
	case c.Remaining() > 2:
		return call.ErrSyntax
	case c.Remaining() == 2:
		name = string(c.Bytes())
	case s.UserNamed(acl.DefaultName).Rights().NoPassword():
		return call.Errorf("AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	if err := s.LogIn(name, c.Bytes()); err != nil {
		return err
	}
	c.Out.OK()
	return nil
}

func runHello(c *call.Call, s Session) error {
	resp3 := c.Out.RESP3
	if c.More() {
		asked := c.IntegerIn(math.MinInt64, math.MaxInt64,
			call.Error("ERR Protocol version is not an integer or out of range"))
		resp3 = asked == 3
		if asked != 2 && !resp3 {
			c.Fail(call.Error("NOPROTO unsupported protocol version"))
		}
	}
	var login [][]byte
	name := s.Client().Profile.Read().Name
	for c.More() {
		switch option := c.Keyword(); {
		case option == "AUTH" && c.Remaining() >= 2:
			login = c.Take(2)
		case option == "SETNAME" && c.More():
			name = parseLabel(c, errBadClientName)
		default:
			c.Fail(call.Errorf("Syntax error in HELLO option '%s'", c.Previous()))
		}
	}
	if c.Err == nil && login != nil {
		c.Fail(s.LogIn(string(login[0]), login[1]))
	}
	if !s.Authenticated() {
		c.Fail(call.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP " +
			"protocol version at the same time"))
	}
	if c.Err != nil {
		return c.Err
	}
	s.Client().Profile.Change(func(p *client.Traits) { p.Name = name })
	s.SetProtocol(resp3)
	writeHello(c, s)
	return nil
}

const errBadClientName call.Error = "ERR Client names cannot contain spaces, newlines or special characters."

// parseLabel reads a text that CLIENT LIST will show as one word.
func parseLabel(c *call.Call, invalid error) string {
	text := string(c.Bytes())
	if strings.ContainsFunc(text, func(r rune) bool { return r < '!' || r > '~' }) {
		c.Fail(invalid)
	}
	return text
}

func runReset(c *call.Call, s Session) error {
	s.Reset()
	c.Out.Status("RESET")
	return nil
}

func writeHello(c *call.Call, s Session) {
	role := "master"
	if s.IsReplica() {
		role = "replica"
	}
	c.Out.Map(7)
	call.WriteStrings(c.Out, "server", "redis", "version", version.Redis)
	c.LabelledInt("proto", client.ProtocolVersion(c.Out.RESP3))
	c.LabelledInt("id", int64(s.Client().ID))
	call.WriteStrings(c.Out, "mode", c.ServerMode(), "role", role, "modules")
	c.Out.Array(0)
}
