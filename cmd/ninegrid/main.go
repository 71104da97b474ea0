// Ninegrid is an in-memory spatial database that speaks the Redis protocol.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ninegrid/ninegrid/internal/version"
)

func main() {
	root := newRootCommand()
	root.SetArgs(joinReplicaOf(os.Args[1:]))
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "ninegrid:", err)
		os.Exit(1)
	}
}

// subcommands lists the tools beside the server. The blank lines keep unrelated additions apart.
func subcommands() []*cobra.Command {
	return []*cobra.Command{
		newDemoCommand(),

		// data files
		newCheckCommand(),

		newClusterCommand(),

		// loading and measuring
		newImportCommand(), newExportCommand(), newBenchCommand(),
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ninegrid [FILE]",
		Short: "An in-memory spatial database that speaks the Redis protocol",
		Long: `ninegrid is an in-memory spatial database that speaks the Redis protocol.

Without a command it runs the server. Each flag is a setting, which can also come from a
variable (--tls-port is NINEGRID_TLS_PORT) or from FILE, in the syntax of redis.conf.
Flags override variables, and variables override the file.`,
		Example: `  ninegrid
  ninegrid --port 7000 --dir /var/lib/ninegrid
  NINEGRID_REQUIREPASS=secret ninegrid --bind '* -::*'
  ninegrid ninegrid.conf --appendfsync always`,
		Version:                    version.String(),
		Args:                       checkServerArguments,
		RunE:                       runServer,
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
	}
	addSettingFlags(root)
	addPprofFlag(root)
	root.AddCommand(subcommands()...)
	return root
}
