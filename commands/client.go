package commands

import (
	"math"
	"slices"
	"strings"
)

func clientRows() []spec {
	const admin = anytime | flagAdmin
	return append(trackingRows(), []spec{
		{name: "id", arity: 2, flags: anytime, run: runClientID, summary: "Returns the connection's id."},
		{name: "info", arity: 2, flags: anytime, run: runClientInfo, summary: "Describes this connection."},
		{name: "list", arity: -2, flags: admin, run: runClientList,
			syntax: "[TYPE <NORMAL|MASTER|REPLICA|PUBSUB>|ID id [id ...]]", summary: "Describes the open connections."},
		{name: "getname", arity: 2, flags: anytime, run: runClientGetName, summary: "Returns the connection's name."},
		{name: "setname", arity: 3, flags: anytime, run: runClientSetName, syntax: "name",
			summary: "Names the connection for CLIENT LIST and SLOWLOG."},
		{name: "setinfo", arity: 4, flags: anytime, run: runClientSetInfo, syntax: "<LIB-NAME name|LIB-VER version>",
			summary: "Says which library the connection uses."},
		{name: "kill", arity: -3, flags: admin, run: runClientKill,
			syntax: "<ip:port|<ID id|TYPE <NORMAL|MASTER|REPLICA|PUBSUB>|USER username|ADDR ip:port|LADDR ip:port|" +
				"SKIPME <YES|NO>> ...>",
			summary: "Closes the connections that match every filter."},
		{name: "unblock", arity: -3, flags: admin, run: runClientUnblock, syntax: "id [TIMEOUT|ERROR]",
			summary: "Ends another connection's blocking command."},
		{name: "pause", arity: -3, flags: admin, run: runClientPause, syntax: "milliseconds [WRITE|ALL]",
			summary: "Holds back all commands, or all writes, for a time."},
		{name: "unpause", arity: 2, flags: admin, run: runClientUnpause, summary: "Ends a pause of writes early."},
		{name: "reply", arity: 3, flags: anytime, run: runClientReply, syntax: "<ON|OFF|SKIP>",
			summary: "Turns replies on or off, or drops the next one."},
		{name: "no-touch", arity: 3, flags: anytime, run: runClientNoTouch, syntax: "<ON|OFF>",
			summary: "Keeps this connection's commands from changing the last access of keys."},
		{name: "no-evict", arity: 3, flags: admin, run: runClientNoEvict, syntax: "<ON|OFF>",
			summary: "Marks the connection as one to keep; ninegrid evicts none to save memory."},
		helpRow(),
	}...)
}

// clientFigures are what INFO says of subscriptions and tracking.
type clientFigures struct {
	subscribers, trackers, channels, patterns, shardChannels, trackedKeys int
}

func (inst *Instance) clientFigures() clientFigures {
	figures := clientFigures{
		trackers: inst.tracking.clients(), trackedKeys: inst.tracking.keys(), channels: inst.hub.countNames(toChannel),
		patterns: inst.hub.countNames(toPattern), shardChannels: inst.hub.countNames(toShard),
	}
	for _, s := range inst.openSessions() {
		if inst.hub.hasSubscriber(s) {
			figures.subscribers++
		}
	}
	return figures
}

func runClientID(c *call) error {
	c.out.Int(int64(c.session.id))
	return nil
}

func runClientInfo(c *call) error {
	c.session.showActivity()
	c.out.Verbatim(c.session.describe() + "\n")
	return nil
}

func runClientList(c *call) error {
	sessions := c.inst.openSessions()
	switch {
	case c.remaining() == 2 && c.accept("TYPE"):
		isOfType := c.clientType()
		sessions = slices.DeleteFunc(sessions, func(s *Session) bool { return !isOfType(s) })
	case c.remaining() >= 2 && c.accept("ID"):
		for sessions = nil; c.more(); {
			id := c.integerIn(math.MinInt64, math.MaxInt64, replyError("ERR Invalid client ID"))
			if s := c.inst.sessionByID(uint64(id)); s != nil {
				sessions = append(sessions, s)
			}
		}
	}
	if err := c.done(); err != nil {
		return err
	}
	c.session.showActivity()
	var lines strings.Builder
	for _, s := range sessions {
		lines.WriteString(s.describe() + "\n")
	}
	c.out.Verbatim(lines.String())
	return nil
}

type sessionFilter func(*Session) bool

func (c *call) clientType() sessionFilter {
	switch c.keyword() {
	case "NORMAL":
		return func(s *Session) bool { return !s.inst.hub.hasSubscriber(s) && !s.profile.read().replica }
	case "PUBSUB":
		return c.inst.hub.hasSubscriber
	case "REPLICA", "SLAVE":
		return func(s *Session) bool { return s.profile.read().replica }
	case "MASTER": // the link to a primary is no session
	default:
		c.fail(errorf("Unknown client type '%s'", c.previous()))
	}
	return func(*Session) bool { return false }
}

func runClientGetName(c *call) error {
	if name := c.session.profile.read().name; name != "" {
		c.out.BulkString(name)
	} else {
		c.out.Null()
	}
	return nil
}

// setTraits answers a command that only changes the profile.
func (c *call) setTraits(change func(*traits)) error {
	if err := c.done(); err != nil {
		return err
	}
	c.session.profile.change(change)
	c.out.OK()
	return nil
}

func runClientSetName(c *call) error {
	name := c.label(errBadClientName)
	return c.setTraits(func(p *traits) { p.name = name })
}

func runClientSetInfo(c *call) error {
	attribute := c.keyword()
	if attribute != "LIB-NAME" && attribute != "LIB-VER" {
		return errorf("Unrecognized option '%s'", c.previous())
	}
	text := c.label(errorf("%s cannot contain spaces, newlines or special characters.", c.previous()))
	if attribute == "LIB-NAME" {
		return c.setTraits(func(p *traits) { p.libName = text })
	}
	return c.setTraits(func(p *traits) { p.libVersion = text })
}

func runClientNoTouch(c *call) error {
	on := c.either("ON", "OFF")
	return c.setTraits(func(p *traits) { p.noTouch, c.tx.NoTouch = on, on })
}

func runClientNoEvict(c *call) error {
	on := c.either("ON", "OFF")
	return c.setTraits(func(p *traits) {
		p.noEvict = on
		c.session.memory.holder.SetExempt(on)
	})
}

func runClientReply(c *call) error {
	if c.mode == callQueued {
		return errNotInTransaction // a missing reply would leave EXEC's array short
	}
	switch s := c.session; c.keyword() {
	case "ON":
		s.modes &^= modeRepliesOff | modeSkipThis
		c.out.OK()
	case "OFF":
		s.modes |= modeRepliesOff
	case "SKIP":
		s.modes |= modeSkipNext
	default:
		return errSyntax
	}
	return nil
}
