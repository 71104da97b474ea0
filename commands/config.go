package commands

import (
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/resp"
)

func serverFamily() family {
	const admin = flagAdmin | flagLoading | flagStale
	return family{group: "server", specs: []spec{
		{name: "config", arity: -2, summary: "Reads and changes the settings.", sub: []spec{
			{name: "get", arity: -3, flags: admin, run: runConfigGet, syntax: "pattern [pattern ...]",
				summary: "Returns the settings whose names match."},
			{name: "set", arity: -4, flags: admin, run: runConfigSet, syntax: "name value [name value ...]",
				summary: "Changes settings, all or none."},
			{name: "resetstat", arity: 2, flags: admin, run: runConfigResetStat,
				summary: "Sets the counters of INFO to zero."},
			{name: "rewrite", arity: 2, flags: admin, run: runConfigRewrite,
				summary: "Writes the current settings to the configuration file."},
			helpRow(),
		}},
		{name: "info", arity: -1, flags: flagDangerous | flagLoading | flagStale, run: runInfo,
			syntax: "[section [section ...]]", summary: "Returns figures about the server."},
		{name: "time", arity: 1, flags: flagFast | flagLoading | flagStale, run: runTime,
			summary: "Returns the server's clock as Unix seconds and microseconds."},
	}}
}

func runTime(c *call) error {
	now := c.tx.Now()
	c.out.Array(2)
	c.out.BulkInt(now / 1000)
	c.out.BulkInt(now % 1000 * 1000)
	return nil
}

func runConfigGet(c *call) error {
	patterns, settings := c.restAsStrings(), c.inst.Settings()
	at, found := c.out.Begin(), 0
	for _, row := range config.All() {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return glob.MatchFold(pattern, row.Name) }) {
			c.out.BulkString(row.Name)
			c.out.BulkString(row.Get(settings))
			found++
		}
	}
	c.out.EndMap(at, found)
	return nil
}

func runConfigSet(c *call) error {
	if c.remaining()%2 != 0 {
		return errSyntax
	}
	// Holding every key orders the changes, and no command sees a setting change under it.
	if err := c.tx.NeedAll(engine.Exclusive); err != nil {
		return err
	}
	old := c.inst.Settings()
	next := *old
	var named []string
	for c.more() {
		name, text := string(excerpt(c.bytes())), string(c.bytes())
		row, err := config.Find(name)
		cause := ""
		switch {
		case err != nil:
			return errorf("Unknown option or number of arguments for CONFIG SET - '%s'", name)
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
			return errorf("CONFIG SET failed (possibly related to argument '%s') - %s", strings.ToLower(name), cause)
		}
		named = append(named, row.Name)
	}
	c.inst.settings.Store(&next)
	c.session.settingsChanged(old)
	c.inst.host.Reconfigure(&next)
	if !slices.Contains(named, "requirepass") {
		c.out.OK()
		return nil
	}
	if acl.PasswordRule(next.RequirePass) != *c.inst.userFiles.password.Load() {
		c.inst.requirePassword(next.RequirePass)
	}
	return c.replyOnceDone((*resp.Writer).OK, c.inst.saveUsers)
}

func runConfigResetStat(c *call) error {
	c.session.flushCounts()
	c.inst.stats.reset()
	c.inst.evictor.evicted.Store(0)
	c.inst.clientMemory.ResetStats()
	c.inst.host.ResetTraffic()
	c.inst.gauges.reset(c.inst.keyspace)
	c.out.OK()
	return nil
}

func runConfigRewrite(c *call) error {
	if c.inst.Settings().File == "" {
		return errorf("The server is running without a config file")
	}
	return c.replyOnceDone((*resp.Writer).OK, c.inst.rewriteConfiguration)
}
