package commands

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func aclFamily() family {
	const admin = anytime | flagAdmin
	return family{group: "server", specs: []spec{{name: "acl", arity: -2, summary: "Manages users.", sub: []spec{
		{name: "setuser", arity: -3, flags: admin, run: runACLSetUser, syntax: "username [rule [rule ...]]",
			summary: "Creates a user, or adds to its rules."},
		{name: "getuser", arity: 3, flags: admin, run: runACLGetUser, syntax: "username",
			summary: "Returns a user's rules, by kind."},
		{name: "deluser", arity: -3, flags: admin, run: runACLDelUser, syntax: "username [username ...]",
			summary: "Removes users and closes their connections."},
		{name: "list", arity: 2, flags: admin, run: runACLList, summary: "Returns each user as a line of rules."},
		{name: "users", arity: 2, flags: admin, run: runACLUsers, summary: "Lists the names of the users."},
		{name: "whoami", arity: 2, flags: anytime, run: runACLWhoAmI, summary: "Returns this connection's user."},
		{name: "cat", arity: -2, flags: anytime, run: runACLCat, syntax: "[category]",
			summary: "Lists the categories, or the commands of one."},
		{name: "dryrun", arity: -4, flags: admin, run: runACLDryRun, syntax: "username command [arg [arg ...]]",
			summary: "Says whether a user may run a command, without running it."},
		{name: "genpass", arity: -2, flags: anytime, run: runACLGenPass, syntax: "[bits]",
			summary: "Returns a random password, of 256 bits by default."},
		{name: "log", arity: -2, flags: admin, run: runACLLog, syntax: "[count|RESET]",
			summary: "Returns the latest refusals, or forgets them."},
		{name: "load", arity: 2, flags: admin | flagNoMulti, run: runACLLoad,
			summary: "Replaces the users with those of the ACL file."},
		{name: "save", arity: 2, flags: admin | flagNoMulti, run: runACLSave,
			summary: "Writes the users to the ACL file."},
		helpRow(),
	}}}}
}

// byFullName finds "get" or "config|get", or returns nil.
func (t *table) byFullName(name string) *spec {
	name, sub, isSub := strings.Cut(name, "|")
	sp := t.named([]byte(name))
	if sp != nil && isSub {
		return sp.subcommand([]byte(sub))
	}
	return sp
}

// catalog implements acl.Catalog.
func (t *table) catalog(name string) (exists, container bool) {
	sp := t.byFullName(name)
	// Rules written for Redis often take scripts away, and must load here too.
	base, _, _ := strings.Cut(name, "|")
	return sp != nil || absentFeature([]byte(base)) != nil, sp != nil && sp.sub != nil
}

func (inst *Instance) requirePassword(password string) {
	rule := acl.PasswordRule(password)
	inst.userFiles.password.Store(&rule)
	_ = inst.users.RequirePassword(rule) // the rule cannot be wrong
}

func (inst *Instance) usersFrom(source userSource) (*acl.Users, error) {
	users := acl.NewUsers(inst.table.catalog)
	if err := users.RequirePassword(source.password); err != nil {
		return nil, err
	}
	return users, users.Load(source.lines)
}

// LoadUsers replaces the users with those of the settings or of the ACL file. After an error nothing has changed.
func (inst *Instance) LoadUsers() error {
	files, settings := &inst.userFiles, inst.Settings()
	files.mu.Lock()
	defer files.mu.Unlock()
	lines, source := settings.Users, "the user setting"
	if settings.ACLFile != "" {
		if len(lines) > 0 {
			return errors.New("users come either from the user setting or from aclfile, not both")
		}
		text, err := os.ReadFile(settings.ACLFile)
		if err != nil {
			return fmt.Errorf("aclfile: %w", err)
		}
		lines, err = acl.ParseFile(string(text))
		if err != nil {
			return fmt.Errorf("%s: %w", settings.ACLFile, err)
		}
		source = settings.ACLFile
	}
	users, err := inst.usersFrom(userSource{*files.password.Load(), lines})
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	inst.users.Replace(users)
	files.configured.lines = lines
	return nil
}

// userLines returns the users as the user setting holds them, for CONFIG REWRITE. The default user is left out while
// requirepass says all there is to say of it.
func (inst *Instance) userLines(settings *config.Settings) [][]string {
	if settings.ACLFile != "" {
		return nil
	}
	plain, _ := inst.usersFrom(userSource{password: acl.PasswordRule(settings.RequirePass)}) // no rule can be wrong
	var lines [][]string
	for _, user := range inst.users.All() {
		if line := user.Line(); !slices.Equal(line, plain.Default().Line()) {
			lines = append(lines, line)
		}
	}
	return lines
}

// dropUnauthorized closes the connections of deleted users, and those that subscribe to what they no longer may.
func (c *call) dropUnauthorized() {
	c.kill(func(s *Session) bool {
		user := s.user.Load()
		for kind := range subscriptionKinds {
			for _, name := range c.inst.hub.namesOf(s, kind) {
				if !user.Rights().AllowsChannel(name, kind == toPattern) {
					return true
				}
			}
		}
		return user.Name != acl.DefaultName && c.inst.users.Get(user.Name) != user
	})
}

func runACLSetUser(c *call) error {
	words := c.restAsStrings()
	if _, err := c.inst.users.Set(words[0], words[1:]...); err != nil {
		return err
	}
	c.dropUnauthorized()
	return c.replyOnceDone((*resp.Writer).OK, c.inst.saveUsers)
}

func runACLDelUser(c *call) error {
	names, deleted := c.restAsStrings(), int64(0)
	if slices.Contains(names, acl.DefaultName) {
		return errorf("The 'default' user cannot be removed")
	}
	for _, name := range names {
		if c.inst.users.Delete(name) != nil {
			deleted++
		}
	}
	c.dropUnauthorized()
	return c.replyOnceDone(func(out *resp.Writer) { out.Int(deleted) }, c.inst.saveUsers)
}

func runACLGetUser(c *call) error {
	user := c.inst.users.Get(string(c.bytes()))
	if user == nil {
		c.out.Null()
		return nil
	}
	rights := user.Rights()
	writeSelector := func(s *acl.Selector) {
		writeFields(c.out, "commands", strings.Join(s.CommandRules(), " "), "keys", strings.Join(s.KeyRules(), " "),
			"channels", strings.Join(s.ChannelRules(), " "))
	}
	c.out.Map(6)
	c.out.BulkString("flags")
	c.out.Set(len(rights.Flags()))
	writeFields(c.out, rights.Flags()...)
	c.out.BulkString("passwords")
	writeTexts(c.out, rights.PasswordHashes())
	writeSelector(&rights.Selectors[0])
	c.out.BulkString("selectors")
	c.out.Array(len(rights.Selectors) - 1)
	for _, s := range rights.Selectors[1:] {
		c.out.Map(3)
		writeSelector(&s)
	}
	return nil
}

// aclFileLines spells the users as ACL LIST and the ACL file do.
func (inst *Instance) aclFileLines() (lines []string) {
	for _, user := range inst.users.All() {
		lines = append(lines, "user "+strings.Join(user.Line(), " "))
	}
	return lines
}

func runACLList(c *call) error {
	writeTexts(c.out, c.inst.aclFileLines())
	return nil
}

func runACLUsers(c *call) error {
	users := c.inst.users.All()
	c.out.Array(len(users))
	for _, user := range users {
		c.out.BulkString(user.Name)
	}
	return nil
}

func runACLWhoAmI(c *call) error {
	c.out.BulkString(c.session.user.Load().Name)
	return nil
}

func runACLCat(c *call) error {
	if c.remaining() > 1 {
		return subcommandSyntax(c)
	} else if !c.more() {
		writeTexts(c.out, acl.CategoryNames())
		return nil
	}
	category := acl.CategoryNamed(string(c.bytes()))
	if category == 0 {
		return errorf("Unknown category '%s'", c.previous())
	}
	c.writeCommandNames(func(sp *spec) bool { return sp.aclCategories&category != 0 })
	return nil
}

func runACLDryRun(c *call) error {
	user := c.inst.users.Get(string(c.bytes()))
	if user == nil {
		return errorf("User '%s' not found", c.previous())
	}
	args := c.rest()
	sp, err := c.inst.table.resolve(args)
	if sp == nil {
		return errorf("Command '%s' not found", excerpt(args[0]))
	} else if err != nil {
		return err
	}
	var trial call
	trial.prepare(sp, args)
	if selectors, refused := allowing(user.Rights(), &trial, nil); selectors == nil && !sp.is(flagNoAuth) {
		refused.user = user.Name
		c.out.BulkString(refused.explain())
	} else {
		c.out.OK()
	}
	return nil
}

func runACLGenPass(c *call) error {
	const maxBits = 4096
	bits := int64(256)
	if c.remaining() > 1 {
		return subcommandSyntax(c)
	} else if c.more() {
		bits = c.integer()
	}
	if bits <= 0 || bits > maxBits {
		c.fail(errorf("ACL GENPASS argument must be the number of bits for the output password, a positive number "+
			"up to %d", maxBits))
		return c.err
	}
	secret := make([]byte, (bits+7)/8)
	_, _ = rand.Read(secret) // it never fails
	c.out.BulkString(hex.EncodeToString(secret)[:(bits+3)/4])
	return nil
}

const errNoACLFile replyError = "ERR This instance is not configured to use an ACL file. Set aclfile, or keep users " +
	"in the configuration file with CONFIG REWRITE."

func runACLLoad(c *call) error {
	if c.inst.Settings().ACLFile == "" {
		return errNoACLFile
	}
	if err := c.inst.LoadUsers(); err != nil {
		return err
	}
	c.dropUnauthorized()
	return c.replyOnceDone((*resp.Writer).OK, c.inst.saveUsers)
}

func runACLSave(c *call) error {
	if c.inst.Settings().ACLFile == "" {
		return errNoACLFile
	}
	return c.replyOnceDone((*resp.Writer).OK, c.inst.saveACLFile)
}

func (inst *Instance) saveACLFile() error {
	files := &inst.userFiles
	files.mu.Lock()
	defer files.mu.Unlock()
	text := strings.Join(inst.aclFileLines(), "\n") + "\n"
	lines, err := acl.ParseFile(text)
	if err == nil {
		err = config.ReplaceFile(inst.Settings().ACLFile, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("the users could not be saved: %w", err)
	}
	files.configured.lines = lines
	return inst.saveUsersLocked()
}
