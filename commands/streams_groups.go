package commands

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

func xgroupSpec() spec {
	key := keyed(keyAt(2, writes))
	return spec{name: "xgroup", arity: -2, summary: "Manages consumer groups.", sub: []spec{
		{name: "create", arity: -5, flags: flagWrite | flagDenyOOM, keys: key, run: runXGroupCreate,
			syntax: "key group (id|$) [MKSTREAM] [ENTRIESREAD entries-read]", summary: "Adds a consumer group."},
		{name: "setid", arity: -5, flags: flagWrite, keys: key, run: runXGroupSetID,
			syntax: "key group (id|$) [ENTRIESREAD entries-read]", summary: "Moves a consumer group to an ID."},
		{name: "destroy", arity: 4, flags: flagWrite, keys: key, run: runXGroupDestroy,
			syntax: "key group", summary: "Removes a consumer group."},
		{name: "createconsumer", arity: 5, flags: flagWrite | flagDenyOOM, keys: key, run: runXGroupCreateConsumer,
			syntax: "key group consumer", summary: "Adds a consumer to a group."},
		{name: "delconsumer", arity: 5, flags: flagWrite, keys: key, run: runXGroupDelConsumer,
			syntax: "key group consumer", summary: "Removes a consumer and what is pending for it."},
		helpRow(),
	}}
}

const errGroupNeedsKey replyError = "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you " +
	"may want to use the MKSTREAM option to create an empty stream automatically."

func (c *call) badStreamSubcommand() error {
	return errorf("unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.",
		c.args[1], strings.ToUpper(c.spec.parent.name))
}

func noGroupInKey(key, group []byte) error {
	return replyError(fmt.Sprintf("NOGROUP No such consumer group '%s' for key name '%s'", group, key))
}

func (c *call) groupOptions(creating bool) (entriesRead int64, makeStream bool) {
	entriesRead = stream.Unknown
	for c.more() {
		switch {
		case creating && c.accept("MKSTREAM"):
			makeStream = true
		case c.remaining() > 1 && c.accept("ENTRIESREAD"):
			entriesRead = c.integer()
			if entriesRead < stream.Unknown {
				c.fail(replyError("ERR value for ENTRIESREAD must be positive or -1"))
			}
		default:
			c.fail(c.badStreamSubcommand())
		}
	}
	return entriesRead, makeStream
}

// openManagedGroup opens a group that XGROUP needs to exist.
func (c *call) openManagedGroup(key, name []byte) (*stream.Stream, *stream.Group, *engine.Effects, error) {
	s, fx, err := c.openStream(key, false)
	if s == nil {
		return nil, nil, nil, cmp.Or[error](err, errGroupNeedsKey)
	}
	g := s.Group(name)
	if g == nil {
		err = noGroupInKey(key, name)
	}
	return s, g, fx, err
}

func runXGroupCreate(c *call) error {
	const mostArguments = 8
	key, name, id := c.bytes(), c.bytes(), c.bytes()
	entriesRead, makeStream := c.groupOptions(true)
	if err := c.done(); err != nil {
		return err
	}
	s, fx, err := c.openStream(key, makeStream)
	if s == nil {
		return cmp.Or[error](err, errGroupNeedsKey)
	}
	if len(c.args) > mostArguments {
		return c.badStreamSubcommand()
	}
	at := stream.Position{LastID: s.Marks().LastID, Read: entriesRead}
	if string(id) != "$" {
		at.LastID = c.streamIDFrom(id, 0)
	}
	if c.err == nil && !s.CreateGroup(fx, name, at) {
		return replyError("BUSYGROUP Consumer Group name already exists")
	}
	c.out.OK()
	return c.err
}

func runXGroupSetID(c *call) error {
	const mostArguments = 7
	key, name, id := c.bytes(), c.bytes(), c.bytes()
	entriesRead, _ := c.groupOptions(false)
	if err := c.done(); err != nil {
		return err
	}
	s, g, fx, err := c.openManagedGroup(key, name)
	if err != nil {
		return err
	}
	if len(c.args) > mostArguments {
		return c.badStreamSubcommand()
	}
	to := stream.Position{LastID: s.Marks().LastID, Read: entriesRead}
	if string(id) != "$" {
		to.LastID = c.streamBound(id, 0)
	}
	if err := c.done(); err != nil {
		return err
	}
	g.Seek(fx, to)
	c.out.OK()
	return nil
}

func runXGroupDestroy(c *call) error {
	s, fx, err := c.openStream(c.bytes(), false)
	if s == nil {
		return cmp.Or[error](err, errGroupNeedsKey)
	}
	g := s.Group(c.bytes())
	if g != nil {
		g.Destroy(fx)
	}
	c.out.Bool(g != nil)
	return nil
}

func runXGroupCreateConsumer(c *call) error {
	_, g, fx, err := c.openManagedGroup(c.bytes(), c.bytes())
	if err != nil {
		return err
	}
	name := c.bytes()
	isNew := g.Consumer(name) == nil
	if isNew {
		g.Visit(fx, name, c.tx.Now())
	}
	c.out.Bool(isNew)
	return nil
}

func runXGroupDelConsumer(c *call) error {
	_, g, fx, err := c.openManagedGroup(c.bytes(), c.bytes())
	if err != nil {
		return err
	}
	pending := 0
	if consumer := g.Consumer(c.bytes()); consumer != nil {
		pending = consumer.PendingCount()
		consumer.Delete(fx)
	}
	c.out.Int(int64(pending))
	return nil
}
