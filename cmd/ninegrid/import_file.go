package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/importer"
	"github.com/ninegrid/ninegrid/internal/endpoint"
)

// badRowsShown bounds the list of faults when nothing is imported. With --skip-bad every skipped row is named.
const badRowsShown = 20

type fileImportFlags struct {
	importer.Options
	stream  string
	skipBad bool
}

func (f *fileImportFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.ID, "id", "", "the `column` that names members (default: id, member or name)")
	flags.BoolVar(&f.NumberRows, "number-rows", false, "name members 1, 2, 3 and so on")
	flags.StringVar(&f.Lon, "lon", "", "the longitude's `column` (default: lon, lng, long or longitude)")
	flags.StringVar(&f.Lat, "lat", "", "the latitude's `column` (default: lat or latitude)")
	flags.StringVar(&f.Encoding, "encoding", "", "the file's encoding, if it is not UTF-8")
	flags.BoolVar(&f.skipBad, "skip-bad", false, "import the good rows even if others are bad")
	flags.StringVar(&f.stream, "stream", "", "the `key` that gets the events of imported fences (default: {KEY}:events)")
	cmd.MarkFlagsMutuallyExclusive("id", "number-rows")
}

// readPlaces reads a file, or stdin if there is one and the path is a dash.
func readPlaces(path string, stdin io.Reader, options importer.Options) (*importer.File, error) {
	if path == "-" && stdin != nil {
		return importer.Read(stdin, options)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return importer.Read(file, options)
}

func (f *fileImportFlags) run(cmd *cobra.Command, server endpoint.Endpoint, key, path string) error {
	file, err := readPlaces(path, cmd.InOrStdin(), f.Options)
	if err != nil {
		return err
	}
	if err := f.reportFaults(cmd, file); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	client, err := server.DialFor(ctx, key)
	if err != nil {
		return err
	}
	defer client.Close()
	bar := newProgressBar(len(file.Members)+len(file.Fences), "importing")
	outcome, err := file.Store(ctx, client, key, f.stream, func(rows int) { _ = bar.Add(rows) })
	_ = bar.Clear()
	if err != nil && outcome == (importer.Outcome{}) {
		return err
	}
	summary := fmt.Sprintf("%s: %s added, %d updated", key, counted(outcome.Added, "member"), outcome.Updated)
	if outcome.Fences > 0 {
		summary += ", " + counted(outcome.Fences, "fence") + " set"
	}
	if len(file.Bad) > 0 {
		summary += ", " + counted(len(file.Bad), "bad row") + " skipped"
	}
	fmt.Fprintln(cmd.OutOrStdout(), summary)
	return err
}

// reportFaults names the bad rows, and returns an error if the import is not to go on.
func (f *fileImportFlags) reportFaults(cmd *cobra.Command, file *importer.File) error {
	for i, bad := range file.Bad {
		if i == badRowsShown && !f.skipBad {
			cmd.PrintErrf("and %d more\n", len(file.Bad)-i)
			break
		}
		cmd.PrintErrf("line %d: %v\n", bad.Line, bad.Cause)
	}
	for _, note := range file.Notes {
		cmd.PrintErrln(note)
	}
	good := len(file.Members) + len(file.Fences)
	switch {
	case good == 0:
		return errors.New("nothing was imported: the file has no good row")
	case len(file.Bad) > 0 && !f.skipBad:
		return fmt.Errorf("nothing was imported because of %s; --skip-bad imports the other %d",
			counted(len(file.Bad), "bad row"), good)
	case file.IDColumn == "" && !f.NumberRows:
		cmd.PrintErrln("no column is called id, member or name, so rows are numbered from 1; --id names another")
	}
	return nil
}
