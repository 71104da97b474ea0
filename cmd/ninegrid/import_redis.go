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

const sourcePasswordVariable = "NINEGRID_FROM_PASSWORD"

type redisImportFlags struct {
	from, caCert string
	geo          []string
	replace      bool
}

func (f *redisImportFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.from, "from", "", "copy the Redis at this `URL`: "+
		"redis[s]://[user[:password]@]host[:port][/db]; $"+sourcePasswordVariable+" may hold the password")
	flags.StringVar(&f.caCert, "from-cacert", "", "a PEM `file` of the authorities that sign that Redis's certificate")
	flags.StringArrayVar(&f.geo, "geo", nil, "index the sorted sets that match this `pattern` as geo keys; repeatable")
	flags.BoolVar(&f.replace, "replace", false, "with --from, overwrite keys that exist")
}

func (f *redisImportFlags) given() bool {
	return f.from != "" || f.caCert != "" || f.geo != nil || f.replace
}

func (f *redisImportFlags) run(cmd *cobra.Command, target endpoint.Endpoint) error {
	source, oneDatabase, err := migrate.ParseURL(f.from)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if !oneDatabase && cmd.Flags().Changed("db") {
		return errors.New("--db needs a database in the URL too, as in redis://host/0")
	}
	source.Password, source.CACert = cmp.Or(source.Password, os.Getenv(sourcePasswordVariable)), f.caCert
	ctx, stop := interruptible(cmd)
	defer stop()
	job, err := migrate.Open(ctx, migrate.Options{
		Source: source, Target: target, OneDatabase: oneDatabase, Geo: f.geo, Replace: f.replace,
	})
	if err != nil {
		return err
	}
	defer job.Close()
	bar, problems := newProgressBar(job.Keys(), "copying"), 0
	err = job.Run(ctx, func(keys int) { _ = bar.Add(keys) }, func(problem string) {
		_ = bar.Clear()
		problems++
		cmd.PrintErrln(problem)
	})
	_ = bar.Clear()
	fmt.Fprintf(cmd.OutOrStdout(), "%s copied, %d with the geo index\n", counted(job.Copied, "key"), job.Indexed)
	if err == nil && problems > 0 {
		return fmt.Errorf("not everything was copied: %s named above", counted(problems, "problem"))
	}
	return err
}
