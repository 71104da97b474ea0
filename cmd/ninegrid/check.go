package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/ninegrid/ninegrid/server/offline"
)

func newCheckCommand() *cobra.Command {
	var repair bool
	cmd := &cobra.Command{
		Use:   "check DIR",
		Short: "Verify a data folder or a backup, and say what it holds",
		Long: `Loads a data folder that no server is using, verifies every checksum and lists the keys by database
and type. It changes nothing, and exits with 0 if a server could start from the folder.

--repair drops the log from its first damage on, so every later write is lost. The files that it
changes are first copied to DIR/before-repair-*.`,
		Example: `  ninegrid check ninegrid-data
  ninegrid check --repair /var/lib/ninegrid`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("check takes one data folder; see ninegrid check --help")
			}
			if repair {
				if err := offline.Repair(cmd.OutOrStdout(), args[0]); err != nil {
					return err
				}
			}
			return offline.Check(cmd.OutOrStdout(), args[0])
		},
	}
	cmd.Flags().BoolVar(&repair, "repair", false, "cut the log at its first damage, after copying the files")
	return cmd
}
