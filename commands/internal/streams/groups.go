package streams

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

func xgroupSpec() call.Spec {
	key := call.Keyed(call.KeyAt(2, call.Writes))
	return call.Spec{Name: "xgroup", Arity: -2, Summary: "Manages consumer groups.", Sub: []call.Spec{
		{Name: "create", Arity: -5, Flags: call.FlagWrite | call.FlagDenyOOM, Keys: key, Run: runXGroupCreate,
			Syntax: "key group (id|$) [MKSTREAM] [ENTRIESREAD entries-read]", Summary: "Adds a consumer group."},
		{Name: "setid", Arity: -5, Flags: call.FlagWrite, Keys: key, Run: runXGroupSetID,
			Syntax: "key group (id|$) [ENTRIESREAD entries-read]", Summary: "Moves a consumer group to an ID."},
		{Name: "destroy", Arity: 4, Flags: call.FlagWrite, Keys: key, Run: runXGroupDestroy, Syntax: "key group",
			Summary: "Removes a consumer group."},
		{Name: "createconsumer", Arity: 5, Flags: call.FlagWrite | call.FlagDenyOOM, Keys: key,
			Run: runXGroupCreateConsumer, Syntax: "key group consumer", Summary: "Adds a consumer to a group."},
		{Name: "delconsumer", Arity: 5, Flags: call.FlagWrite, Keys: key, Run: runXGroupDelConsumer,
			Syntax: "key group consumer", Summary: "Removes a consumer and what is pending for it."},
		call.HelpRow(),
	}}
}

const errGroupNeedsKey call.Error = "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you " +
	"may want to use the MKSTREAM option to create an empty stream automatically."

func badStreamSubcommand(c *call.Call) error {
	return call.Errorf("unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.",
		c.Args[1], strings.ToUpper(c.Spec.Parent.Name))
}

func noGroupInKey(key, group []byte) error {
	return call.Error(fmt.Sprintf("NOGROUP No such consumer group '%s' for key name '%s'", group, key))
}

func parseGroupOptions(c *call.Call, creating bool) (entriesRead int64, makeStream bool) {
	entriesRead = stream.Unknown
	for c.More() {
		switch {
		case creating && c.Accept("MKSTREAM"):
			makeStream = true
		case c.Remaining() > 1 && c.Accept("ENTRIESREAD"):
			entriesRead = c.Integer()
			if entriesRead < stream.Unknown {
				c.Fail(call.Error("ERR value for ENTRIESREAD must be positive or -1"))
			}
		default:
			c.Fail(badStreamSubcommand(c))
		}
	}
	return entriesRead, makeStream
}

// openManagedGroup opens a group that XGROUP needs to exist.
func openManagedGroup(c *call.Call, key, name []byte) (*stream.Stream, *stream.Group, *engine.Effects, error) {
	s, fx, err := OpenStream(c.Tx, key, false)
	if s == nil {
		return nil, nil, nil, cmp.Or[error](err, errGroupNeedsKey)
	}
	g := s.Group(name)
	if g == nil {
		err = noGroupInKey(key, name)
	}
	return s, g, fx, err
}

func runXGroupCreate(c *call.Call) error {
	const mostArguments = 8
	key, name, id := c.Bytes(), c.Bytes(), c.Bytes()
	entriesRead, makeStream := parseGroupOptions(c, true)
	if err := c.Done(); err != nil {
		return err
	}
	s, fx, err := OpenStream(c.Tx, key, makeStream)
	if s == nil {
		return cmp.Or[error](err, errGroupNeedsKey)
	}
	if len(c.Args) > mostArguments {
		return badStreamSubcommand(c)
	}
	at := stream.Position{LastID: s.Marks().LastID, Read: entriesRead}
	if string(id) != "$" {
		at.LastID = streamIDFrom(c, id, 0)
	}
	if c.Err == nil && !s.CreateGroup(fx, name, at) {
		return call.Error("BUSYGROUP Consumer Group name already exists")
	}
	c.Out.OK()
	return c.Err
}

func runXGroupSetID(c *call.Call) error {
	const mostArguments = 7
	key, name, id := c.Bytes(), c.Bytes(), c.Bytes()
	entriesRead, _ := parseGroupOptions(c, false)
	if err := c.Done(); err != nil {
		return err
	}
	s, g, fx, err := openManagedGroup(c, key, name)
	if err != nil {
		return err
	}
	if len(c.Args) > mostArguments {
		return badStreamSubcommand(c)
	}
	to := stream.Position{LastID: s.Marks().LastID, Read: entriesRead}
	if string(id) != "$" {
		to.LastID = parseStreamBound(c, id, 0)
	}
	if err := c.Done(); err != nil {
		return err
	}
	g.Seek(fx, to)
	c.Out.OK()
	return nil
}

func runXGroupDestroy(c *call.Call) error {
	s, fx, err := OpenStream(c.Tx, c.Bytes(), false)
	if s == nil {
		return cmp.Or[error](err, errGroupNeedsKey)
	}
	g := s.Group(c.Bytes())
	if g != nil {
		g.Destroy(fx)
	}
	c.Out.Bool(g != nil)
	return nil
}

func runXGroupCreateConsumer(c *call.Call) error {
	_, g, fx, err := openManagedGroup(c, c.Bytes(), c.Bytes())
	if err != nil {
		return err
	}
	name := c.Bytes()
	isNew := g.Consumer(name) == nil
	if isNew {
		g.Visit(fx, name, c.Tx.Now())
	}
	c.Out.Bool(isNew)
	return nil
}

func runXGroupDelConsumer(c *call.Call) error {
	_, g, fx, err := openManagedGroup(c, c.Bytes(), c.Bytes())
	if err != nil {
		return err
	}
	pending := 0
	if consumer := g.Consumer(c.Bytes()); consumer != nil {
		pending = consumer.PendingCount()
		consumer.Delete(fx)
	}
	c.Out.Int(int64(pending))
	return nil
}
