package connection

import (
	"math"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
)

func runClientKill(c *call.Call, all Clients) error {
	if c.Remaining() == 1 {
		if all.Kill(hasAddr(string(c.Bytes()), false)) == 0 {
			return call.Errorf("No such client")
		}
		c.Out.OK()
		return nil
	}
	filters, skipMe := map[string]clientFilter{}, true
	for c.More() {
		if option := strings.Clone(c.Keyword()); !c.More() {
			c.Fail(call.ErrSyntax)
		} else if option == "SKIPME" {
			skipMe = c.Either("YES", "NO")
		} else {
			filters[option] = parseKillFilter(c, all, option)
		}
	}
	if c.Err != nil {
		return c.Err
	}
	c.Out.Int(all.Kill(func(cl *client.Client) bool {
		for _, matches := range filters {
			if !matches(cl) {
				return false
			}
		}
		return !skipMe || cl != all.Client()
	}))
	return nil
}

func parseKillFilter(c *call.Call, all Clients, option string) clientFilter {
	switch option {
	case "ID":
		id := c.IntegerIn(1, math.MaxInt64, call.Error("ERR client-id should be greater than 0"))
		return func(cl *client.Client) bool { return cl.ID == uint64(id) }
	case "TYPE":
		return parseClientType(c)
	case "ADDR", "LADDR":
		return hasAddr(string(c.Bytes()), option == "LADDR")
	case "USER":
		user := all.UserNamed(string(c.Bytes()))
		if user == nil {
			c.Fail(call.Errorf("No such user '%s'", c.Previous()))
		}
		return func(cl *client.Client) bool { return cl.User.Load() == user }
	}
	c.Fail(call.ErrSyntax)
	return nil
}

func hasAddr(addr string, isLocal bool) clientFilter {
	return func(cl *client.Client) bool {
		remote, local := cl.Conn.Addrs()
		return isLocal && local == addr || !isLocal && remote == addr
	}
}

func runClientUnblock(c *call.Call, all Clients) error {
	withError := false
	if c.Remaining() > 2 {
		return call.SubcommandSyntax(c)
	} else if c.Remaining() == 2 {
		withError = call.IsWord(c.Args[3], "ERROR")
		if !withError && !call.IsWord(c.Args[3], "TIMEOUT") {
			return call.Errorf("CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
		}
	}
	id := uint64(c.Integer())
	if c.Err != nil {
		return c.Err
	}
	c.Out.Bool(all.Unblock(id, withError))
	return nil
}
