package commands

import "strings"

// helpSpec is the HELP subcommand of any command. It describes its siblings from their rows.
func helpSpec() spec {
	return spec{name: "help", arity: 2, flags: flagLoading | flagStale, run: runHelp,
		summary: "Lists the subcommands."}
}

func runHelp(c *call) error {
	parent := c.spec.parent
	c.out.Array(1 + 2*len(parent.sub))
	c.out.Status(strings.ToUpper(parent.name) + " takes one of these subcommands:")
	for i := range parent.sub {
		sub := &parent.sub[i]
		c.out.Status(strings.TrimSpace(strings.ToUpper(sub.name) + " " + sub.syntax))
		c.out.Status("    " + sub.summary)
	}
	return nil
}
