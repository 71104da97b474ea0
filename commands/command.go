package commands

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/syntax"
)

func commandRow() spec {
	return spec{name: "command", arity: -1, flags: anytime, run: runCommandInfo,
		summary: "Describes every command.", sub: []spec{
			{name: "count", arity: 2, flags: anytime, run: runCommandCount, summary: "Counts the commands."},
			{name: "info", arity: -2, flags: anytime, run: runCommandInfo, syntax: "[name [name ...]]",
				summary: "Returns the arity, flags, keys and categories of some commands, or all."},
			{name: "docs", arity: -2, flags: anytime, run: runCommandDocs, syntax: "[name [name ...]]",
				summary: "Returns the summary and syntax of some commands, or all."},
			{name: "list", arity: -2, flags: anytime, run: runCommandList,
				syntax:  "[FILTERBY <MODULE name|ACLCAT category|PATTERN pattern>]",
				summary: "Lists the names of commands and subcommands."},
			{name: "getkeys", arity: -3, flags: anytime, run: runCommandGetKeys, syntax: "command [arg [arg ...]]",
				summary: "Finds the keys among a command's arguments."},
			{name: "getkeysandflags", arity: -3, flags: anytime, run: runCommandGetKeys,
				syntax: "command [arg [arg ...]]", summary: "Finds a command's keys, and what it does with each."},
			helpRow(),
		}}
}

// helpRow is the HELP subcommand of any command, made from the rows beside it.
func helpRow() spec {
	return spec{name: "help", arity: 2, flags: anytime, summary: "Lists the subcommands.", run: func(c *call) error {
		parent := c.spec.parent
		c.out.Array(1 + 2*len(parent.sub))
		c.out.Status(strings.ToUpper(parent.name) + " has these subcommands:")
		for i := range parent.sub {
			c.out.Status(strings.TrimSpace(strings.ToUpper(parent.sub[i].name) + " " + parent.sub[i].syntax))
			c.out.Status("    " + parent.sub[i].summary)
		}
		return nil
	}}
}

func runCommandCount(c *call) error {
	c.out.Int(int64(len(c.inst.table.byName)))
	return nil
}

// namedCommands reads names, with nil for an unknown one. Without names it returns every top-level command.
func (c *call) namedCommands() (specs []*spec) {
	if !c.more() {
		return slices.DeleteFunc(slices.Clone(c.inst.table.all), func(sp *spec) bool { return sp.parent != nil })
	}
	for _, name := range c.restAsStrings() {
		specs = append(specs, c.inst.table.byFullName(name))
	}
	return specs
}

func runCommandInfo(c *call) error {
	specs := c.namedCommands()
	c.out.Array(len(specs))
	for _, sp := range specs {
		if sp == nil {
			c.out.Null()
		} else {
			sp.writeInfo(c.out)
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

func (sp *spec) writeInfo(out *resp.Writer) {
	fixed, movable := sp.fixedKeys()
	out.Array(10)
	out.BulkString(sp.fullName)
	out.Int(int64(sp.arity))
	writeStatuses(out, "", sp.flagNames(movable))
	out.Int(int64(fixed.first))
	out.Int(int64(fixed.last))
	out.Int(int64(fixed.step))
	writeStatuses(out, "@", sp.aclCategories.Names())
	out.Set(0) // tips
	sp.writeKeySpecs(out)
	out.Array(len(sp.sub))
	for i := range sp.sub {
		sp.sub[i].writeInfo(out)
	}
}

// fixedKeys returns the leading keys that one range describes, and whether there may be others.
func (sp *spec) fixedKeys() (fixed keyRange, movable bool) {
	switch sp.fullName { // cluster clients route a shard channel as they do a key
	case "spublish":
		return keyAt(1, inspects), false
	case "ssubscribe", "sunsubscribe":
		return keysFrom(1, -1, 1, inspects), false
	}
	for _, r := range sp.keys {
		switch {
		case !r.counted && fixed.first == 0:
			fixed = r
		case !r.counted && fixed.step == 1 && r.step == 1 && r.first == fixed.last+1:
			fixed.last = r.last
		default:
			movable = true
		}
	}
	return fixed, movable || sp.moreKeys != nil
}

func (sp *spec) flagNames(movable bool) (names []string) {
	for _, named := range []struct {
		flag flag
		name string
	}{
		{flagWrite, "write"}, {flagReadOnly, "readonly"}, {flagDenyOOM, "denyoom"}, {flagAdmin, "admin"},
		{flagPubSub, "pubsub"}, {flagBlocking, "blocking"}, {flagLoading, "loading"}, {flagStale, "stale"},
		{flagFast, "fast"}, {flagNoAuth, "no_auth"}, {flagNoMulti, "no_multi"},
	} {
		if sp.is(named.flag) {
			names = append(names, named.name)
		}
	}
	if movable {
		names = append(names, "movablekeys")
	}
	return names
}

func (a access) flagNames() []string {
	return strings.Fields([...]string{
		inspects: "RO", reads: "RO access", writes: "RW update", updates: "RW access update",
	}[a])
}

func (sp *spec) writeKeySpecs(out *resp.Writer) {
	mark, count := out.Begin(), 0
	begin := func(a access) {
		count++
		out.Map(3)
		out.BulkString("flags")
		writeStatuses(out, "", a.flagNames())
	}
	search := func(name, kind string, fields []string, values ...int) {
		out.BulkString(name)
		out.Map(2)
		writeFields(out, "type", kind, "spec")
		out.Map(len(fields))
		for i, field := range fields {
			out.BulkString(field)
			out.Int(int64(values[i]))
		}
	}
	for _, r := range sp.keys {
		begin(r.access)
		search("begin_search", "index", []string{"index"}, r.first)
		if r.counted {
			search("find_keys", "keynum", []string{"keynumidx", "firstkey", "keystep"}, 0, 1, r.step)
			continue
		}
		if r.last >= 0 {
			r.last -= r.first
		}
		search("find_keys", "range", []string{"lastkey", "keystep", "limit"}, r.last, r.step, 0)
	}
	if sp.moreKeys != nil { // clients then ask COMMAND GETKEYS
		if sp.is(flagWrite) {
			begin(updates)
		} else {
			begin(reads)
		}
		search("begin_search", "unknown", nil)
		search("find_keys", "unknown", nil)
	}
	out.EndSet(mark, count)
}

func runCommandList(c *call) error {
	wanted := func(*spec) bool { return true }
	if c.accept("FILTERBY") {
		switch kind, text := c.keyword(), string(c.bytes()); kind {
		case "MODULE":
			wanted = func(*spec) bool { return false }
		case "ACLCAT":
			category := acl.CategoryNamed(text)
			wanted = func(sp *spec) bool { return sp.aclCategories&category != 0 }
		case "PATTERN":
			wanted = func(sp *spec) bool { return glob.MatchFold(text, sp.fullName) }
		default:
			return errSyntax
		}
	}
	c.writeCommandNames(wanted)
	return c.done()
}

func (c *call) writeCommandNames(wanted func(*spec) bool) {
	var names []string
	for _, sp := range c.inst.table.all {
		if wanted(sp) {
			names = append(names, sp.fullName)
		}
	}
	writeTexts(c.out, names)
}

func runCommandGetKeys(c *call) error {
	args := c.rest()
	sp, err := c.inst.table.resolve(args)
	switch {
	case sp == nil:
		return errorf("Invalid command specified")
	case sp.keys == nil && sp.moreKeys == nil:
		return errorf("The command has no key arguments")
	case err != nil:
		return errorf("Invalid number of arguments specified for command")
	}
	keys := sp.findKeys(args, nil)
	if len(keys) == 0 {
		return errorf("Invalid arguments specified for command")
	}
	c.out.Array(len(keys))
	for _, k := range keys {
		if c.spec.name == "getkeys" {
			c.out.Bulk(args[k.index])
			continue
		}
		c.out.Array(2)
		c.out.Bulk(args[k.index])
		writeStatuses(c.out, "", k.access.flagNames())
	}
	return nil
}

func runCommandDocs(c *call) error {
	return writeDocs(c.out, slices.DeleteFunc(c.namedCommands(), func(sp *spec) bool { return sp == nil }))
}

func writeDocs(out *resp.Writer, specs []*spec) error {
	out.Map(len(specs))
	for _, sp := range specs {
		args, err := syntax.Parse(sp.syntax)
		if err != nil {
			return fmt.Errorf("%s: %w", sp.fullName, err)
		}
		out.BulkString(sp.fullName)
		mark, fields := out.Begin(), 2
		writeFields(out, "summary", sp.summary, "group", sp.group)
		if args != nil {
			fields++
			writeArguments(out, args)
		}
		if sp.sub != nil {
			fields++
			var subs []*spec
			for i := range sp.sub {
				subs = append(subs, &sp.sub[i])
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
		writeFields(out, "name", arg.Name, "type", string(arg.Type))
		if arg.Token != "" {
			fields++
			writeFields(out, "token", arg.Token)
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
