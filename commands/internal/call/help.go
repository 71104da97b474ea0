package call

import "strings"

// HelpRow is the HELP subcommand of any command, made from the rows beside it.
func HelpRow() Spec {
	return Spec{Name: "help", Arity: 2, Flags: Anytime, Summary: "Lists the subcommands.", Run: func(c *Call) error {
		parent := c.Spec.Parent
		c.Out.Array(1 + 2*len(parent.Sub))
		c.Out.Status(strings.ToUpper(parent.Name) + " has these subcommands:")
		for i := range parent.Sub {
			c.Out.Status(strings.TrimSpace(strings.ToUpper(parent.Sub[i].Name) + " " + parent.Sub[i].Syntax))
			c.Out.Status("    " + parent.Sub[i].Summary)
		}
		return nil
	}}
}
