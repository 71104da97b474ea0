package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/exporter"
	"github.com/ninegrid/ninegrid/internal/endpoint"
)

type exportFlags struct {
	exporter.Options
	server endpoint.Endpoint
	output string
	redis  redisExportFlags
}

func newExportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export (KEY | --to URL)",
		Short: "Write a geo key, stream, relation or statistic to a file, or every key to a Redis",
		Long: `Reads KEY from a running server and writes it as CSV or JSON Lines, or a geo key as GeoJSON too.
In CSV, text that a spreadsheet would take for a formula gets an apostrophe, which import removes.`,
		Example: `  ninegrid export places > places.csv
  ninegrid export drivers --output drivers.geojson
  ninegrid export spending --format jsonl --by hour --from 2026-03-01 --to 2026-03-08`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && f.To != "" {
				return f.redis.run(cmd, f.server, f.To)
			}
			if len(args) != 1 || f.redis.given() || strings.Contains(f.To, "://") {
				return errors.New("export takes one key, or else --to with the URL of a Redis; see ninegrid export --help")
			}
			return f.export(cmd, args[0])
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar((*string)(&f.Format), "format", "", "csv, jsonl or geojson (default: by extension, else csv)")
	flags.StringVarP(&f.output, "output", "o", "", "the `file` to write, in place of standard output")
	flags.StringVar(&f.Period, "by", "", "a statistic's `period`: minute, hour, day, week or month (default: day)")
	flags.StringVar(&f.From, "from", "", "a statistic's first `time`, such as 2026-03-01, in its zone")
	flags.StringVar(&f.To, "to", "", "the `time` before which a statistic's rows end")
	flags.BoolVar(&f.NoFences, "no-fences", false, "write only a geo key's members")
	f.redis.addFlags(flags)
	f.server.AddFlags(flags)
	return cmd
}

func (f *exportFlags) export(cmd *cobra.Command, key string) error {
	f.Format = cmp.Or(f.Format, map[string]exporter.Format{
		".jsonl": exporter.JSONLines, ".ndjson": exporter.JSONLines, ".json": exporter.JSONLines,
		".geojson": exporter.GeoJSON,
	}[strings.ToLower(filepath.Ext(f.output))], exporter.CSV)
	ctx, stop := interruptible(cmd)
	defer stop()
	client, err := f.server.DialFor(ctx, key)
	if err != nil {
		return err
	}
	defer client.Close()
	var outcome exporter.Outcome
	write := func(w io.Writer) (err error) {
		outcome, err = exporter.Write(ctx, client, key, f.Options, w)
		return err
	}
	if f.output == "" || f.output == "-" {
		err = write(cmd.OutOrStdout())
	} else if err = replaceFile(f.output, write); err == nil {
		cmd.PrintErrf("%s: %s\n", f.output, counted(outcome.Rows, "row"))
	}
	if err == nil && outcome.Fences > 0 {
		cmd.PrintErrf("wrote the shapes and fields of %s; filters, streams and other options are not exported\n",
			counted(outcome.Fences, "fence"))
	}
	if err == nil && outcome.Inexact > 0 && f.Format == exporter.CSV {
		cmd.PrintErrf("import would not read %s back exactly: it leaves out empty cells, trims spaces, "+
			"turns CR LF into LF and refuses NUL\n", counted(outcome.Inexact, "cell"))
	}
	return err
}

// replaceFile leaves a file as it was unless write succeeds. A device or a pipe is written in place.
func replaceFile(path string, write func(io.Writer) error) error {
	partial, mode := path+".partial", os.FileMode(0o666)
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		partial = path
	} else if err == nil {
		mode = info.Mode().Perm()
	}
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	err = errors.Join(write(file), file.Close())
	if partial == path {
		return err
	} else if err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return os.Rename(partial, path)
}
