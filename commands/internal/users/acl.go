// Package users has the ACL commands, and keeps the users that they change.
package users

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/client"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// Server is what these commands need of the server.
type Server interface {
	Client() *client.Client
	Users() *Store
	// DropUnauthorized closes the connections of deleted users, and those that subscribe to what they no longer may.
	DropUnauthorized()
	// ReplyOnceDone writes a reply, and runs step before that is sent but after the keys are released. If step fails,
	// its error takes the reply's place.
	ReplyOnceDone(reply func(*resp.Writer), step func() error) error
}

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const admin = call.Anytime | call.FlagAdmin
	return call.Family{Group: "server", Specs: []call.Spec{{Name: "acl", Arity: -2, Summary: "Manages users.", Sub: []call.Spec{
		{Name: "setuser", Arity: -3, Flags: admin, Run: call.With(runACLSetUser), Syntax: "username [rule [rule ...]]",
			Secrets: call.SecretFrom(3), Summary: "Creates a user, or adds to its rules."},
		{Name: "getuser", Arity: 3, Flags: admin, Run: call.With(runACLGetUser), Syntax: "username",
			Summary: "Returns a user's rules, by kind."},
		{Name: "deluser", Arity: -3, Flags: admin, Run: call.With(runACLDelUser), Syntax: "username [username ...]",
			Summary: "Removes users and closes their connections."},
		{Name: "list", Arity: 2, Flags: admin, Run: call.With(runACLList),
			Summary: "Returns each user as a line of rules."},
		{Name: "users", Arity: 2, Flags: admin, Run: call.With(runACLUsers), Summary: "Lists the names of the users."},
		{Name: "whoami", Arity: 2, Flags: call.Anytime | call.FlagNoScript, Run: call.With(runACLWhoAmI),
			Summary: "Returns this connection's user."},
		{Name: "cat", Arity: -2, Flags: call.Anytime | call.FlagNoScript, Run: call.With(runACLCat), Syntax: "[category]",
			Summary: "Lists the categories, or the commands of one."},
		{Name: "dryrun", Arity: -4, Flags: admin, Run: call.With(runACLDryRun), Syntax: "username command [arg [arg ...]]",
			Secrets: call.SecretFrom(3), Summary: "Says whether a user may run a command, without running it."},
		{Name: "genpass", Arity: -2, Flags: call.Anytime | call.FlagNoScript, Run: runACLGenPass, Syntax: "[bits]",
			Summary: "Returns a random password, of 256 bits by default."},
		{Name: "log", Arity: -2, Flags: admin, Run: call.With(runACLLog), Syntax: "[count|RESET]",
			Summary: "Returns the latest refusals, or forgets them."},
		{Name: "load", Arity: 2, Flags: admin | call.FlagNoMulti, Run: call.With(runACLLoad),
			Summary: "Replaces the users with those of the ACL file."},
		{Name: "save", Arity: 2, Flags: admin | call.FlagNoMulti, Run: call.With(runACLSave),
			Summary: "Writes the users to the ACL file."},
		call.HelpRow(),
	}}}}
}

func runACLSetUser(c *call.Call, srv Server) error {
	words := call.StringsOf(c.Rest())
	if _, err := srv.Users().Users.Set(words[0], words[1:]...); err != nil {
		return err
	}
	srv.DropUnauthorized()
	return srv.ReplyOnceDone((*resp.Writer).OK, srv.Users().Save)
}

func runACLDelUser(c *call.Call, srv Server) error {
	names, deleted := call.StringsOf(c.Rest()), int64(0)
	if slices.Contains(names, acl.DefaultName) {
		return call.Errorf("The 'default' user cannot be removed")
	}
	for _, name := range names {
		if srv.Users().Users.Delete(name) != nil {
			deleted++
		}
	}
	srv.DropUnauthorized()
	return srv.ReplyOnceDone(func(out *resp.Writer) { out.Int(deleted) }, srv.Users().Save)
}

func runACLGetUser(c *call.Call, srv Server) error {
	user := srv.Users().Users.Get(string(c.Bytes()))
	if user == nil {
		c.Out.Null()
		return nil
	}
	rights := user.Rights()
	writeSelector := func(s *acl.Selector) {
		call.WriteStrings(c.Out, "commands", strings.Join(s.CommandRules(), " "), "keys", strings.Join(s.KeyRules(), " "),
			"channels", strings.Join(s.ChannelRules(), " "))
	}
	c.Out.Map(6)
	c.Out.BulkString("flags")
	c.Out.Set(len(rights.Flags()))
	call.WriteStrings(c.Out, rights.Flags()...)
	c.Out.BulkString("passwords")
	call.WriteStringArray(c.Out, rights.PasswordHashes())
	writeSelector(&rights.Selectors[0])
	c.Out.BulkString("selectors")
	c.Out.Array(len(rights.Selectors) - 1)
	for _, s := range rights.Selectors[1:] {
		c.Out.Map(3)
		writeSelector(&s)
	}
	return nil
}

func runACLList(c *call.Call, srv Server) error {
	call.WriteStringArray(c.Out, srv.Users().aclFileLines())
	return nil
}

func runACLUsers(c *call.Call, srv Server) error {
	users := srv.Users().Users.All()
	c.Out.Array(len(users))
	for _, user := range users {
		c.Out.BulkString(user.Name)
	}
	return nil
}

func runACLWhoAmI(c *call.Call, srv Server) error {
	c.Out.BulkString(srv.Client().User.Load().Name)
	return nil
}

func runACLCat(c *call.Call, srv Server) error {
	if c.Remaining() > 1 {
		return call.SubcommandSyntax(c)
	} else if !c.More() {
		call.WriteStringArray(c.Out, acl.CategoryNames())
		return nil
	}
	category := acl.CategoryNamed(string(c.Bytes()))
	if category == 0 {
		return call.Errorf("Unknown category '%s'", c.Previous())
	}
	call.WriteStringArray(c.Out, srv.Users().table.Names(func(sp *call.Spec) bool { return sp.ACLCategories&category != 0 }))
	return nil
}

func runACLDryRun(c *call.Call, srv Server) error {
	user := srv.Users().Users.Get(string(c.Bytes()))
	if user == nil {
		return call.Errorf("User '%s' not found", c.Previous())
	}
	args := c.Rest()
	sp, err := srv.Users().table.Resolve(args)
	if sp == nil {
		return call.Errorf("Command '%s' not found", call.Excerpt(args[0]))
	} else if err != nil {
		return err
	}
	var trial call.Call
	trial.Prepare(sp, args)
	if selectors, refused := call.Allowing(user.Rights(), &trial, nil); selectors == nil && !sp.Is(call.FlagNoAuth) {
		refused.User = user.Name
		c.Out.BulkString(refused.Explain())
	} else {
		c.Out.OK()
	}
	return nil
}

func runACLGenPass(c *call.Call) error {
	const maxBits = 4096
	bits := int64(256)
	if c.Remaining() > 1 {
		return call.SubcommandSyntax(c)
	} else if c.More() {
		bits = c.Integer()
	}
	if bits <= 0 || bits > maxBits {
		c.Fail(call.Errorf("ACL GENPASS argument must be the number of bits for the output password, a positive number "+
			"up to %d", maxBits))
		return c.Err
	}
	secret := make([]byte, (bits+7)/8)
	_, _ = rand.Read(secret) // it never fails
	c.Out.BulkString(hex.EncodeToString(secret)[:(bits+3)/4])
	return nil
}

const errNoACLFile call.Error = "ERR This instance is not configured to use an ACL file. Set aclfile, or keep users " +
	"in the configuration file with CONFIG REWRITE."

func runACLLoad(c *call.Call, srv Server) error {
	if c.Server.Settings().ACLFile == "" {
		return errNoACLFile
	}
	if err := srv.Users().Load(); err != nil {
		return err
	}
	srv.DropUnauthorized()
	return srv.ReplyOnceDone((*resp.Writer).OK, srv.Users().Save)
}

func runACLSave(c *call.Call, srv Server) error {
	if c.Server.Settings().ACLFile == "" {
		return errNoACLFile
	}
	return srv.ReplyOnceDone((*resp.Writer).OK, srv.Users().saveACLFile)
}
