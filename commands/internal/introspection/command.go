// Package introspection has COMMAND, which describes the command table to clients.
package introspection

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/syntax"
)

// Server is what these commands need of the server.
type Server interface {
	Table() *call.Table
}

// Family returns the rows of this package for the command table.
func Family() call.Family {
	return call.Family{Group: "connection", Specs: []call.Spec{{Name: "command", Arity: -1, Flags: call.Anytime, Run: call.With(runCommandInfo),
		Summary: "Describes every command.", Sub: []call.Spec{
			{Name: "count", Arity: 2, Flags: call.Anytime, Run: call.With(runCommandCount),
				Summary: "Counts the commands."},
			{Name: "info", Arity: -2, Flags: call.Anytime, Run: call.With(runCommandInfo), Syntax: "[name [name ...]]",
				Summary: "Returns the arity, flags, keys and categories of some commands, or all."},
			{Name: "docs", Arity: -2, Flags: call.Anytime, Run: call.With(runCommandDocs), Syntax: "[name [name ...]]",
				Summary: "Returns the summary and syntax of some commands, or all."},
			{Name: "list", Arity: -2, Flags: call.Anytime, Run: call.With(runCommandList),
				Syntax:  "[FILTERBY <MODULE name|ACLCAT category|PATTERN pattern>]",
				Summary: "Lists the names of commands and subcommands."},
			{Name: "getkeys", Arity: -3, Flags: call.Anytime, Run: call.With(bareKeys.list),
				Syntax: "command [arg [arg ...]]", Summary: "Finds the keys among a command's arguments."},
			{Name: "getkeysandflags", Arity: -3, Flags: call.Anytime, Run: call.With(keysWithFlags.list),
				Syntax: "command [arg [arg ...]]", Summary: "Finds a command's keys, and what it does with each."},
			call.HelpRow(),
		}}}}
}

func runCommandCount(c *call.Call, srv Server) error {
	c.Out.Int(int64(srv.Table().Count()))
	return nil
}

// namedCommands reads names, with nil for an unknown one. Without names it returns every top-level command.
func namedCommands(c *call.Call, srv Server) (specs []*call.Spec) {
	if !c.More() {
		return slices.DeleteFunc(slices.Clone(srv.Table().All), func(sp *call.Spec) bool { return sp.Parent != nil })
	}
	for _, name := range call.StringsOf(c.Rest()) {
		specs = append(specs, srv.Table().ByFullName(name))
	}
	return specs
}

func runCommandInfo(c *call.Call, srv Server) error {
	specs := namedCommands(c, srv)
	c.Out.Array(len(specs))
	for _, sp := range specs {
		if sp == nil {
			c.Out.Null()
		} else {
			writeInfo(sp, c.Out)
		}
	}
	return nil
}

func writeStatuses(out *resp.Writer, prefix string, texts []string) {
	out.Set(len(texts))
	for _, text := range texts {
		out.Status(prefix + text)
	}
}

func writeInfo(sp *call.Spec, out *resp.Writer) {
	fixed, movable := fixedKeys(sp)
	out.Array(10)
	out.BulkString(sp.FullName)
	out.Int(int64(sp.Arity))
	writeStatuses(out, "", flagNames(sp, movable))
	out.Int(int64(fixed.First))
	out.Int(int64(fixed.Last))
	out.Int(int64(fixed.Step))
	writeStatuses(out, "@", sp.ACLCategories.Names())
	out.Set(0) // tips
	writeKeySpecs(sp, out)
	out.Array(len(sp.Sub))
	for i := range sp.Sub {
		writeInfo(&sp.Sub[i], out)
	}
}

// fixedKeys returns the leading keys that one range describes, and whether there may be others.
func fixedKeys(sp *call.Spec) (fixed call.KeyRange, movable bool) {
	if ch := sp.Channels; ch.Sharded { // cluster clients route a shard channel as they do a key
		return call.KeysFrom(ch.First, ch.Last, 1, call.Inspects), false
	}
	for _, r := range sp.Keys {
		switch {
		case !r.Counted && fixed.First == 0:
			fixed = r
		case !r.Counted && fixed.Step == 1 && r.Step == 1 && r.First == fixed.Last+1:
			fixed.Last = r.Last
		default:
			movable = true
		}
	}
	return fixed, movable || sp.MoreKeys != nil
}

func flagNames(sp *call.Spec, movable bool) (names []string) {
	for _, named := range []struct {
		flag call.Flag
		name string
	}{
		{call.FlagWrite, "write"}, {call.FlagReadOnly, "readonly"}, {call.FlagDenyOOM, "denyoom"}, {call.FlagAdmin, "admin"},
		{call.FlagPubSub, "pubsub"}, {call.FlagBlocking, "blocking"}, {call.FlagLoading, "loading"}, {call.FlagStale, "stale"},
		{call.FlagFast, "fast"}, {call.FlagNoAuth, "no_auth"}, {call.FlagNoMulti, "no_multi"},
		{call.FlagStateful, "stateful"},
		{call.FlagNoScript, "noscript"}, {call.FlagMayWrite, "may_replicate"}, {call.FlagAllowBusy, "allow_busy"},
	} {
		if sp.Is(named.flag) {
			names = append(names, named.name)
		}
	}
	if movable {
		names = append(names, "movablekeys")
	}
	return names
}

func accessNames(a call.Access) []string {
	return strings.Fields([...]string{
		call.Inspects: "RO", call.Reads: "RO access", call.Writes: "RW update", call.Updates: "RW access update",
	}[a])
}

func writeKeySpecs(sp *call.Spec, out *resp.Writer) {
	mark, count := out.Begin(), 0
	begin := func(a call.Access) {
		count++
		out.Map(3)
		out.BulkString("flags")
		writeStatuses(out, "", accessNames(a))
	}
	search := func(name, kind string, fields []string, values ...int) {
		out.BulkString(name)
		out.Map(2)
		call.WriteStrings(out, "type", kind, "spec")
		out.Map(len(fields))
		for i, field := range fields {
			out.BulkString(field)
			out.Int(int64(values[i]))
		}
	}
	for _, r := range sp.Keys {
		begin(r.Access)
		search("begin_search", "index", []string{"index"}, r.First)
		if r.Counted {
			search("find_keys", "keynum", []string{"keynumidx", "firstkey", "keystep"}, 0, 1, r.Step)
			continue
		}
		if r.Last >= 0 {
			r.Last -= r.First
		}
		search("find_keys", "range", []string{"lastkey", "keystep", "limit"}, r.Last, r.Step, 0)
	}
	if sp.MoreKeys != nil { // clients then ask COMMAND GETKEYS
		if sp.Is(call.FlagWrite) {
			begin(call.Updates)
		} else {
			begin(call.Reads)
		}
		search("begin_search", "unknown", nil)
		search("find_keys", "unknown", nil)
	}
	out.EndSet(mark, count)
}

func runCommandList(c *call.Call, srv Server) error {
	wanted := func(*call.Spec) bool { return true }
	if c.Accept("FILTERBY") {
		switch kind, text := c.Keyword(), string(c.Bytes()); kind {
		case "MODULE":
			wanted = func(*call.Spec) bool { return false }
		case "ACLCAT":
			category := acl.CategoryNamed(text)
			wanted = func(sp *call.Spec) bool { return sp.ACLCategories&category != 0 }
		case "PATTERN":
			wanted = func(sp *call.Spec) bool { return glob.MatchFold(text, sp.FullName) }
		default:
			return call.ErrSyntax
		}
	}
	call.WriteStringArray(c.Out, srv.Table().Names(wanted))
	return c.Done()
}

// A keyListing is a form of the reply that lists a command's keys.
type keyListing uint8

const (
	bareKeys keyListing = iota
	keysWithFlags
)

func (listing keyListing) list(c *call.Call, srv Server) error {
	args := c.Rest()
	sp, err := srv.Table().Resolve(args)
	switch {
	case sp == nil:
		return call.Errorf("Invalid command specified")
	case sp.Keyless():
		return call.Errorf("The command has no key arguments")
	case err != nil:
		return call.Errorf("Invalid number of arguments specified for command")
	}
	keys := sp.FindKeys(args, nil)
	if len(keys) == 0 {
		return call.Errorf("Invalid arguments specified for command")
	}
	c.Out.Array(len(keys))
	for _, k := range keys {
		if listing == bareKeys {
			c.Out.Bulk(args[k.Index])
			continue
		}
		c.Out.Array(2)
		c.Out.Bulk(args[k.Index])
		writeStatuses(c.Out, "", accessNames(k.Access))
	}
	return nil
}

func runCommandDocs(c *call.Call, srv Server) error {
	return writeDocs(c.Out, slices.DeleteFunc(namedCommands(c, srv), func(sp *call.Spec) bool { return sp == nil }))
}

func writeDocs(out *resp.Writer, specs []*call.Spec) error {
	out.Map(len(specs))
	for _, sp := range specs {
		args, err := syntax.Parse(sp.Syntax)
		if err != nil {
			return fmt.Errorf("%s: %w", sp.FullName, err)
		}
		out.BulkString(sp.FullName)
		mark, fields := out.Begin(), 2
		call.WriteStrings(out, "summary", sp.Summary, "group", sp.Group)
		if args != nil {
			fields++
			writeArguments(out, args)
		}
		if sp.Sub != nil {
			fields++
			var subs []*call.Spec
			for i := range sp.Sub {
				subs = append(subs, &sp.Sub[i])
			}
			out.BulkString("subcommands")
			if err := writeDocs(out, subs); err != nil {
				return err
			}
		}
		out.EndMap(mark, fields)
	}
	return nil
}

// writeArguments writes the field "arguments" of a command or group.
func writeArguments(out *resp.Writer, args []syntax.Arg) {
	out.BulkString("arguments")
	out.Array(len(args))
	for _, arg := range args {
		mark, fields := out.Begin(), 2
		call.WriteStrings(out, "name", arg.Name, "type", string(arg.Type))
		if arg.Token != "" {
			fields++
			call.WriteStrings(out, "token", arg.Token)
		}
		if flags := arg.Flags(); flags != nil {
			fields++
			out.BulkString("flags")
			writeStatuses(out, "", flags)
		}
		if arg.Args != nil {
			fields++
			writeArguments(out, arg.Args)
		}
		out.EndMap(mark, fields)
	}
}
