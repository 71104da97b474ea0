// Package scripts has EVAL and SCRIPT: the cache of scripts, the seats that they run on, and the rules for their commands.
// Package lua runs them.
package scripts

import (
	"log/slog"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/lua"
)

// Server is what these commands need of the server.
type Server interface {
	Scripts() *Runner
	// Seat is the one that the caller has taken.
	Seat() *Seat
	Table() *call.Table
	Logger() *slog.Logger
	// EnterScript returns the way to run commands as steps of the caller's.
	EnterScript() Steps
}

const (
	errNoScript call.Error = "NOSCRIPT No matching script. Please use EVAL."
	errDisabled call.Error = "ERR scripts are turned off by the setting 'scripts'"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const manages = call.FlagNoScript | call.FlagStale
	const operands = " numkeys [key [key ...]] [arg [arg ...]]"
	runs := func(name, first string, handler func(*call.Call, Server) error, flag call.Flag, summary string) call.Spec {
		access := call.Updates
		if flag == call.FlagReadOnly {
			access = call.Reads
		}
		return call.Spec{Name: name, Arity: -3, Flags: manages | call.FlagScript | call.FlagNoRule | flag,
			Keys: call.Keyed(call.KeysCountedAt(2, access)), ACLCategories: acl.Slow | acl.Scripting,
			Run: call.With(handler), Syntax: first + operands, Summary: summary}
	}
	return call.Family{Group: "scripting", Specs: []call.Spec{
		runs("eval", "script", runEval, call.FlagMayWrite, "Runs a Lua script as one atomic step."),
		runs("evalsha", "sha1", runEvalSHA, call.FlagMayWrite, "Runs a script from the cache."),
		runs("eval_ro", "script", runEval, call.FlagReadOnly, "Runs a Lua script that may only read."),
		runs("evalsha_ro", "sha1", runEvalSHA, call.FlagReadOnly, "Runs a script from the cache that may only read."),
		{Name: "script", Arity: -2, Summary: "Manages the cache of scripts.", Sub: []call.Spec{
			{Name: "load", Arity: 3, Flags: manages, Run: call.With(runLoad), Syntax: "script",
				Summary: "Puts a script in the cache and returns its SHA-1."},
			{Name: "exists", Arity: -3, Flags: call.FlagNoScript, Run: call.With(runExists), Syntax: "sha1 [sha1 ...]",
				Summary: "Tells which of these scripts are in the cache."},
			{Name: "flush", Arity: -2, Flags: call.FlagNoScript, Run: call.With(runFlush), Syntax: "[ASYNC|SYNC]",
				Summary: "Empties the cache."},
			{Name: "kill", Arity: 2, Flags: call.FlagNoScript | call.FlagAllowBusy, Run: call.With(runKill),
				Summary: "Stops a script that keeps the server busy, unless it has written."},
			call.HelpRow(),
		}},
	}}
}

// named returns the script that a command runs, if the cache has it. A transaction names none.
func (r *Runner) named(c *call.Call) *script {
	switch c.Spec.Name {
	case "evalsha", "evalsha_ro":
		return r.cache.find(c.Args[1])
	case "eval", "eval_ro":
		return r.cache.find([]byte(lua.Digest(c.Args[1])))
	}
	return nil
}

// operandsOf splits what follows the script into its keys and its arguments.
func operandsOf(c *call.Call) (keys, args [][]byte, err error) {
	count := c.Integer()
	switch rest := c.Rest(); {
	case !c.Server.Settings().Scripts:
		return nil, nil, errDisabled
	case c.Err != nil:
		return nil, nil, c.Err
	case count > int64(len(rest)):
		return nil, nil, call.Errorf("Number of keys can't be greater than number of args")
	case count < 0:
		return nil, nil, call.Errorf("Number of keys can't be negative")
	default:
		return rest[:count], rest[count:], nil
	}
}

func runEval(c *call.Call, srv Server) error {
	source := c.Bytes()
	keys, args, err := operandsOf(c)
	if err != nil {
		return err
	}
	s := srv.Seat().named
	if s == nil {
		s, err = srv.Scripts().cache.add(source, sentByEval, c.Server.Settings().ScriptCacheSize, srv.Table())
		if err != nil {
			return err
		}
	}
	return srv.Seat().run(c, srv, s, keys, args)
}

func runEvalSHA(c *call.Call, srv Server) error {
	digest := c.Bytes()
	if len(digest) != digestLength {
		return errNoScript
	}
	keys, args, err := operandsOf(c)
	if err != nil {
		return err
	}
	s := srv.Seat().named
	if s == nil {
		s = srv.Scripts().cache.find(digest)
	}
	if s == nil {
		return errNoScript
	}
	return srv.Seat().run(c, srv, s, keys, args)
}

func runLoad(c *call.Call, srv Server) error {
	settings := c.Server.Settings()
	if !settings.Scripts {
		return errDisabled
	}
	s, err := srv.Scripts().cache.add(c.Bytes(), loaded, settings.ScriptCacheSize, srv.Table())
	if err != nil {
		return err
	}
	c.Out.BulkString(s.digest)
	return nil
}

func runExists(c *call.Call, srv Server) error {
	digests := c.Rest()
	c.Out.Array(len(digests))
	for _, digest := range digests {
		c.Out.Bool(srv.Scripts().cache.find(digest) != nil)
	}
	return nil
}

func runFlush(c *call.Call, srv Server) error {
	if !c.Accept("ASYNC") {
		c.Accept("SYNC")
	}
	if c.More() {
		return call.Errorf("SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	srv.Scripts().cache.flush()
	c.Out.OK()
	return nil
}

func runKill(c *call.Call, srv Server) error {
	if c.Mode != call.Direct { // a transaction holds every key, so no script is running
		return errNotBusy
	}
	if err := srv.Scripts().kill(); err != nil {
		return err
	}
	c.Out.OK()
	return nil
}
