package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/migrate"
	"github.com/ninegrid/ninegrid/internal/endpoint"
)

const targetPasswordVariable = "NINEGRID_TO_PASSWORD"

type redisExportFlags struct {
	caCert  string
	replace bool
}

// addFlags comes after the flag --to has been made, which an export to a file also has.
func (f *redisExportFlags) addFlags(flags *pflag.FlagSet) {
	flags.Lookup("to").Usage += "; without KEY, the Redis to copy every key to: " +
		"redis[s]://[user[:password]@]host[:port][/db], whose password $" + targetPasswordVariable + " may hold"
	flags.StringVar(&f.caCert, "to-cacert", "", "a PEM `file` of the authorities that sign that Redis's certificate")
	flags.BoolVar(&f.replace, "replace", false, "overwrite keys that exist in that Redis")
}

func (f *redisExportFlags) given() bool { return f.caCert != "" || f.replace }

func (f *redisExportFlags) run(cmd *cobra.Command, source endpoint.Endpoint, url string) error {
	target, oneDatabase, err := migrate.ParseURL(url)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if !oneDatabase && cmd.Flags().Changed("db") {
		return errors.New("--db needs a database in the URL too, as in redis://host/0")
	}
	target.Password, target.CACert = cmp.Or(target.Password, os.Getenv(targetPasswordVariable)), f.caCert
	options := migrate.Options{Source: source, Target: target, OneDatabase: oneDatabase, Replace: f.replace}
	return runMigration(cmd, options, copyOnce)
}
