package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/migrate"
	"github.com/ninegrid/ninegrid/internal/endpoint"
)

const sourcePasswordVariable = "NINEGRID_FROM_PASSWORD"

type redisImportFlags struct {
	from, caCert    string
	geo             []string
	replace, follow bool
}

func (f *redisImportFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.from, "from", "", "copy this `source`: an RDB file, or the Redis at "+
		"redis[s]://[user[:password]@]host[:port][/db]; $"+sourcePasswordVariable+" may hold the password")
	flags.StringVar(&f.caCert, "from-cacert", "", "a PEM `file` of the authorities that sign that Redis's certificate")
	flags.BoolVar(&f.follow, "follow", false, "go on applying that Redis's writes, until Ctrl-C")
	flags.StringArrayVar(&f.geo, "geo", nil, "index the sorted sets that match this `pattern` as geo keys; repeatable")
	flags.BoolVar(&f.replace, "replace", false, "with --from, overwrite keys that exist")
}

func (f *redisImportFlags) given() bool {
	return f.from != "" || f.caCert != "" || f.geo != nil || f.replace || f.follow
}

func (f *redisImportFlags) options(cmd *cobra.Command, target endpoint.Endpoint) (o migrate.Options, err error) {
	o = migrate.Options{Target: target, Geo: f.geo, Replace: f.replace}
	if _, statErr := os.Stat(f.from); statErr == nil || !strings.Contains(f.from, ":") {
		o.File = f.from
	} else {
		o.Source, o.OneDatabase, err = migrate.ParseURL(f.from)
		o.Source.Password, o.Source.CACert = cmp.Or(o.Source.Password, os.Getenv(sourcePasswordVariable)), f.caCert
	}
	switch {
	case err != nil:
		err = fmt.Errorf("--from names no file, and %w", err)
	case !o.OneDatabase && cmd.Flags().Changed("db"):
		err = errors.New("--db needs a database in the URL too, as in redis://host/0")
	case f.follow && o.File != "":
		err = errors.New("--follow needs the URL of a running Redis")
	case f.follow && f.replace:
		err = errors.New("--follow starts with an empty target, so it takes no --replace")
	}
	return o, err
}

func (f *redisImportFlags) run(cmd *cobra.Command, target endpoint.Endpoint) error {
	options, err := f.options(cmd, target)
	if err != nil {
		return err
	}
	work := copyOnce
	if f.follow {
		work = follow
	}
	return runMigration(cmd, options, work)
}

// A migration is the work of a job. It gives report each thing that it could not copy.
type migration func(ctx context.Context, cmd *cobra.Command, job *migrate.Job, report func(problem string)) error

func runMigration(cmd *cobra.Command, options migrate.Options, work migration) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	job, err := migrate.Open(ctx, options)
	if err != nil {
		return err
	}
	defer job.Close()
	problems := 0
	err = work(ctx, cmd, job, func(problem string) {
		problems++
		cmd.PrintErrln(problem)
	})
	summary := counted(job.Copied, "key") + " copied"
	if !options.Target.Foreign {
		summary += fmt.Sprintf(", %d with the geo index", job.Indexed)
	}
	fmt.Fprintln(cmd.OutOrStdout(), summary)
	if err == nil && problems > 0 {
		return fmt.Errorf("not everything was copied: %s named above", counted(problems, "problem"))
	}
	return err
}

func copyOnce(ctx context.Context, _ *cobra.Command, job *migrate.Job, report func(string)) error {
	bar := newProgressBar(job.Keys, "copying")
	defer func() { _ = bar.Clear() }()
	return job.Run(ctx, func(keys int) { _ = bar.Add(keys) }, func(problem string) {
		_ = bar.Clear()
		report(problem)
	})
}

func follow(ctx context.Context, cmd *cobra.Command, job *migrate.Job, report func(string)) error {
	var shown string
	err := job.Follow(ctx, func(status migrate.Status) {
		if line := describeFollowing(status, job.Keys); line != shown {
			shown = line
			fmt.Fprintln(cmd.OutOrStdout(), line)
		}
	}, report)
	if err == nil {
		fmt.Fprintln(cmd.OutOrStdout(), "stopped, having passed on every write up to now")
	}
	return err
}

func describeFollowing(status migrate.Status, keys int) string {
	switch {
	case status.Copying:
		return fmt.Sprintf("copying: %d of about %s", status.Keys, counted(keys, "key"))
	case status.Down:
		return "the source is out of reach; trying again"
	case status.Bytes > 0:
		return fmt.Sprintf("following: %d bytes and %v behind", status.Bytes, status.Lag.Round(100*time.Millisecond))
	}
	return "following: caught up"
}
