package connection

import (
	"math"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/internal/acl"
)

// Clients is what CLIENT needs of the open connections.
type Clients interface {
	// Client returns the caller.
	Client() *client.Client
	// Clients returns all, oldest first.
	Clients() []*client.Client
	// ClientByID returns nil for a connection that is not open.
	ClientByID(id uint64) *client.Client
	// Describe returns a client's line in CLIENT LIST, or nothing if it has closed.
	Describe(*client.Client) string
	// UserNamed returns nil for a user who does not exist.
	UserNamed(name string) *acl.User
	// Kill closes the connections that match and counts them. The caller's own gets its reply first.
	Kill(matches func(*client.Client) bool) int64
	// Unblock ends a client's blocking command, as if it had timed out or with an error, and reports whether it had one.
	Unblock(id uint64, withError bool) bool
	// Pause holds back writes, or all commands, for a time. No write follows its return.
	Pause(millis int64, everything bool)
	Unpause()
}

func clientRows() []call.Spec {
	const admin = call.Anytime | call.FlagAdmin
	return []call.Spec{
		{Name: "id", Arity: 2, Flags: call.Anytime, Run: call.With(runClientID), Summary: "Returns the connection's id."},
		{Name: "info", Arity: 2, Flags: call.Anytime, Run: call.With(runClientInfo), Summary: "Describes this connection."},
		{Name: "list", Arity: -2, Flags: admin, Run: call.With(runClientList),
			Syntax: "[TYPE <NORMAL|MASTER|REPLICA|PUBSUB>|ID id [id ...]]", Summary: "Describes the open connections."},
		{Name: "getname", Arity: 2, Flags: call.Anytime, Run: call.With(runClientGetName),
			Summary: "Returns the connection's name."},
		{Name: "setname", Arity: 3, Flags: call.Anytime, Run: call.With(runClientSetName), Syntax: "name",
			Summary: "Names the connection for CLIENT LIST and SLOWLOG."},
		{Name: "setinfo", Arity: 4, Flags: call.Anytime, Run: call.With(runClientSetInfo),
			Syntax: "<LIB-NAME name|LIB-VER version>", Summary: "Says which library the connection uses."},
		{Name: "kill", Arity: -3, Flags: admin, Run: call.With(runClientKill),
			Syntax: "<ip:port|<ID id|TYPE <NORMAL|MASTER|REPLICA|PUBSUB>|USER username|ADDR ip:port|LADDR ip:port|" +
				"SKIPME <YES|NO>> ...>",
			Summary: "Closes the connections that match every filter."},
		{Name: "unblock", Arity: -3, Flags: admin, Run: call.With(runClientUnblock), Syntax: "id [TIMEOUT|ERROR]",
			Summary: "Ends another connection's blocking command."},
		{Name: "pause", Arity: -3, Flags: admin, Run: call.With(runClientPause), Syntax: "milliseconds [WRITE|ALL]",
			Summary: "Holds back all commands, or all writes, for a time."},
		{Name: "unpause", Arity: 2, Flags: admin, Run: call.With(runClientUnpause),
			Summary: "Ends a pause of writes early."},
		{Name: "reply", Arity: 3, Flags: call.Anytime, Run: call.With(runClientReply), Syntax: "<ON|OFF|SKIP>",
			Summary: "Turns replies on or off, or drops the next one."},
		{Name: "no-touch", Arity: 3, Flags: call.Anytime, Run: call.With(runClientNoTouch), Syntax: "<ON|OFF>",
			Summary: "Keeps this connection's commands from changing the last access of keys."},
		{Name: "no-evict", Arity: 3, Flags: admin, Run: call.With(runClientNoEvict), Syntax: "<ON|OFF>",
			Summary: "Marks the connection as one to keep; ninegrid evicts none to save memory."},
		{Name: "import-time", Arity: 3, Flags: admin | call.FlagNoMulti, Run: runClientImportTime, Syntax: "unix-milliseconds",
			Summary: "Stops this connection's clock, and the removal of expired data, at a time; 0 or disconnecting ends that."},
		call.HelpRow(),
	}
}

func runClientID(c *call.Call, all Clients) error {
	c.Out.Int(int64(all.Client().ID))
	return nil
}

func runClientInfo(c *call.Call, all Clients) error {
	c.Out.Verbatim(all.Describe(all.Client()) + "\n")
	return nil
}

func runClientList(c *call.Call, all Clients) error {
	listed := all.Clients()
	switch {
	case c.Remaining() == 2 && c.Accept("TYPE"):
		isOfType := parseClientType(c)
		listed = slices.DeleteFunc(listed, func(cl *client.Client) bool { return !isOfType(cl) })
	case c.Remaining() >= 2 && c.Accept("ID"):
		for listed = nil; c.More(); {
			id := c.IntegerIn(math.MinInt64, math.MaxInt64, call.Error("ERR Invalid client ID"))
			if cl := all.ClientByID(uint64(id)); cl != nil {
				listed = append(listed, cl)
			}
		}
	}
	if err := c.Done(); err != nil {
		return err
	}
	var lines strings.Builder
	for _, cl := range listed {
		if line := all.Describe(cl); line != "" {
			lines.WriteString(line + "\n")
		}
	}
	c.Out.Verbatim(lines.String())
	return nil
}

type clientFilter func(*client.Client) bool

func parseClientType(c *call.Call) clientFilter {
	switch c.Keyword() {
	case "NORMAL":
		return func(cl *client.Client) bool { return !cl.Subscribed.Load() && !cl.Profile.Read().Replica }
	case "PUBSUB":
		return func(cl *client.Client) bool { return cl.Subscribed.Load() }
	case "REPLICA", "SLAVE":
		return func(cl *client.Client) bool { return cl.Profile.Read().Replica }
	case "MASTER": // the link to a primary is no session
	default:
		c.Fail(call.Errorf("Unknown client type '%s'", c.Previous()))
	}
	return func(*client.Client) bool { return false }
}

func runClientGetName(c *call.Call, all Clients) error {
	if name := all.Client().Profile.Read().Name; name != "" {
		c.Out.BulkString(name)
	} else {
		c.Out.Null()
	}
	return nil
}

// setTraits answers a command that only changes the profile.
func setTraits(c *call.Call, all Clients, change func(*client.Traits)) error {
	if err := c.Done(); err != nil {
		return err
	}
	all.Client().Profile.Change(change)
	c.Out.OK()
	return nil
}

func runClientSetName(c *call.Call, all Clients) error {
	name := parseLabel(c, errBadClientName)
	return setTraits(c, all, func(p *client.Traits) { p.Name = name })
}

func runClientSetInfo(c *call.Call, all Clients) error {
	attribute := c.Keyword()
	if attribute != "LIB-NAME" && attribute != "LIB-VER" {
		return call.Errorf("Unrecognized option '%s'", c.Previous())
	}
	text := parseLabel(c, call.Errorf("%s cannot contain spaces, newlines or special characters.", c.Previous()))
	if attribute == "LIB-NAME" {
		return setTraits(c, all, func(p *client.Traits) { p.LibName = text })
	}
	return setTraits(c, all, func(p *client.Traits) { p.LibVersion = text })
}

func runClientNoTouch(c *call.Call, all Clients) error {
	on := c.Either("ON", "OFF")
	return setTraits(c, all, func(p *client.Traits) { p.NoTouch, c.Tx.NoTouch = on, on })
}

// runClientImportTime serves `ninegrid import --follow`, whose writes arrive later than Redis made them.
func runClientImportTime(c *call.Call) error {
	at := c.Integer()
	if err := c.Done(); err != nil {
		return err
	}
	if at < 0 {
		return call.Errorf("the time must not be negative")
	}
	c.Tx.HoldTime(at)
	c.Out.OK()
	return nil
}

func runClientNoEvict(c *call.Call, all Clients) error {
	on := c.Either("ON", "OFF")
	return setTraits(c, all, func(p *client.Traits) {
		p.NoEvict = on
		all.Client().Memory.SetExempt(on)
	})
}

func runClientPause(c *call.Call, all Clients) error {
	everything := true
	if c.Remaining() > 2 {
		return call.SubcommandSyntax(c)
	} else if c.Remaining() == 2 {
		everything = call.IsWord(c.Args[3], "ALL")
		if !everything && !call.IsWord(c.Args[3], "WRITE") {
			return call.Errorf("CLIENT PAUSE mode must be WRITE or ALL")
		}
	}
	millis := c.TimeoutMillis()
	if c.Err != nil {
		return c.Err
	}
	all.Pause(millis, everything)
	c.Out.OK()
	return nil
}

func runClientUnpause(c *call.Call, all Clients) error {
	all.Unpause()
	c.Out.OK()
	return nil
}

// Replies says which of a client's commands are answered.
type Replies uint8

// The choices of CLIENT REPLY.
const (
	AllReplies Replies = iota
	NoReplies
	SkipNextReply
)

func runClientReply(c *call.Call, s Session) error {
	if c.Mode == call.Queued {
		return call.ErrNotInTransaction // a missing reply would leave EXEC's array short
	}
	switch c.Keyword() {
	case "ON":
		s.SetReplies(AllReplies)
		c.Out.OK()
	case "OFF":
		s.SetReplies(NoReplies)
	case "SKIP":
		s.SetReplies(SkipNextReply)
	default:
		return call.ErrSyntax
	}
	return nil
}
