package admin

import (
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// Configurer is what CONFIG needs of the server.
type Configurer interface {
	// Reconfigure puts new settings in force. The caller holds every key.
	Reconfigure(*config.Settings)
	RequirePassword(password string)
	ResetStats()
	// SaveUsers and RewriteConfiguration write files, so they run as steps of ReplyOnceDone.
	SaveUsers() error
	RewriteConfiguration() error
	// ReplyOnceDone writes a reply, and runs step before that is sent but after the keys are released. If step fails,
	// its error takes the reply's place.
	ReplyOnceDone(reply func(*resp.Writer), step func() error) error
}

// ConfigFamily returns some rows of this package for the command table.
func ConfigFamily() call.Family {
	const admin = call.FlagAdmin | call.FlagLoading | call.FlagStale
	return call.Family{Group: "server", Specs: []call.Spec{
		{Name: "config", Arity: -2, Summary: "Reads and changes the settings.", Sub: []call.Spec{
			{Name: "get", Arity: -3, Flags: admin, Run: runConfigGet, Syntax: "pattern [pattern ...]",
				Summary: "Returns the settings whose names match."},
			{Name: "set", Arity: -4, Flags: admin, Run: call.With(runConfigSet), Syntax: "name value [name value ...]",
				Secrets: firstSecretSetting, Summary: "Changes settings, all or none."},
			{Name: "resetstat", Arity: 2, Flags: admin, Run: call.With(runConfigResetStat),
				Summary: "Sets the counters of INFO to zero."},
			{Name: "rewrite", Arity: 2, Flags: admin, Run: call.With(runConfigRewrite),
				Summary: "Writes the current settings to the configuration file."},
			call.HelpRow(),
		}},
		{Name: "time", Arity: 1, Flags: call.FlagFast | call.FlagLoading | call.FlagStale, Run: runTime,
			Summary: "Returns the server's clock as Unix seconds and microseconds."},
	}}
}

func runTime(c *call.Call) error {
	now := c.Tx.Now()
	c.Out.Array(2)
	c.Out.BulkInt(now / 1000)
	c.Out.BulkInt(now % 1000 * 1000)
	return nil
}

func runConfigGet(c *call.Call) error {
	patterns, settings := call.StringsOf(c.Rest()), c.Server.Settings()
	at, found := c.Out.Begin(), 0
	for _, row := range config.All() {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return glob.MatchFold(pattern, row.Name) }) {
			c.Out.BulkString(row.Name)
			c.Out.BulkString(row.Get(settings))
			found++
		}
	}
	c.Out.EndMap(at, found)
	return nil
}

func runConfigSet(c *call.Call, srv Configurer) error {
	if c.Remaining()%2 != 0 {
		return call.ErrSyntax
	}
	// Holding every key orders the changes, and no command sees a setting change under it.
	if err := c.Tx.NeedAll(engine.Exclusive); err != nil {
		return err
	}
	next := *c.Server.Settings()
	var named []string
	for c.More() {
		name, text := string(call.Excerpt(c.Bytes())), string(c.Bytes())
		row, err := config.Find(name)
		cause := ""
		switch {
		case err != nil:
			return call.Errorf("Unknown option or number of arguments for CONFIG SET - '%s'", name)
		case row.Fixed:
			cause = "can't set immutable config"
		case slices.Contains(named, row.Name):
			cause = "duplicate parameter"
		default:
			if err := row.Set(&next, text); err != nil {
				cause = err.Error()
			}
		}
		if cause != "" {
			return call.Errorf("CONFIG SET failed (possibly related to argument '%s') - %s", strings.ToLower(name), cause)
		}
		named = append(named, row.Name)
	}
	srv.Reconfigure(&next)
	if !slices.Contains(named, "requirepass") {
		c.Out.OK()
		return nil
	}
	srv.RequirePassword(next.RequirePass)
	return srv.ReplyOnceDone((*resp.Writer).OK, srv.SaveUsers)
}

func runConfigResetStat(c *call.Call, srv Configurer) error {
	srv.ResetStats()
	c.Out.OK()
	return nil
}

func runConfigRewrite(c *call.Call, srv Configurer) error {
	if c.Server.Settings().File == "" {
		return call.Errorf("The server is running without a config file")
	}
	return srv.ReplyOnceDone((*resp.Writer).OK, srv.RewriteConfiguration)
}

// firstSecretSetting finds where the arguments of CONFIG SET stop being safe to show. A misspelt name may be a
// secret's, and a missing value shifts all that follow, so everything from there on is hidden.
func firstSecretSetting(args [][]byte) int {
	for i := 2; i < len(args); i++ {
		if row, err := config.Find(string(call.Excerpt(args[i]))); err == nil && row.Secret {
			return i + 1
		} else if err != nil && i%2 == 0 {
			return i
		}
	}
	return len(args)
}
