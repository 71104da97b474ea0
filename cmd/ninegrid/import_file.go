package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/importer"
	"github.com/ninegrid/ninegrid/internal/endpoint"
)

// badRowsShown bounds the list of faults when nothing is imported. With --skip-bad every skipped row is named.
const badRowsShown = 20

type fileImportFlags struct {
	importer.Options
	stream                    string
	noStream, skipBad, dryRun bool
}

func (f *fileImportFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the file and show how it is understood, without a server")
	flags.StringVar(&f.ID, "id", "", "the `column` that names rows (default: id, member or name)")
	flags.BoolVar(&f.NumberRows, "number-rows", false, "name rows 1, 2, 3 and so on")
	flags.StringVar(&f.Lon, "lon", "", "the longitude's `column` (default: lon, longitude, stop_lon, x or the like)")
	flags.StringVar(&f.Lat, "lat", "", "the latitude's `column` (default: lat, latitude, stop_lat, y or the like)")
	flags.StringVar(&f.Geometry, "geometry", "", "the `column` of WKT (default: geometry, wkt or the like)")
	flags.StringSliceVar(&f.Columns, "columns", nil,
		"the `titles` for a file without a header, such as id,name,-,lat,lon; - leaves a column out")
	flags.StringVar(&f.Encoding, "encoding", "", "the file's encoding, if it is not UTF-8")
	flags.BoolVar(&f.skipBad, "skip-bad", false, "import the good rows even if others are bad")
	flags.StringVar(&f.stream, "stream", "", "the `key` that gets the events of imported fences (default: {KEY}:events)")
	flags.BoolVar(&f.noStream, "no-stream", false, "import fences that make no events")
	cmd.MarkFlagsMutuallyExclusive("id", "number-rows")
	cmd.MarkFlagsMutuallyExclusive("stream", "no-stream")
	cmd.MarkFlagsMutuallyExclusive("geometry", "lon")
	cmd.MarkFlagsMutuallyExclusive("geometry", "lat")
}

func (f *fileImportFlags) run(cmd *cobra.Command, server endpoint.Endpoint, key, path string) error {
	input := cmd.InOrStdin()
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return err
		}
		defer opened.Close()
		input = opened
	}
	file, err := importer.Open(input, f.Options)
	if err != nil {
		return err
	}
	defer file.Close()
	target := importer.Target{Key: key}
	if !f.noStream {
		target.Stream = cmp.Or(f.stream, importer.EventsKey(key))
	}
	if f.dryRun {
		if err := preview(cmd.OutOrStdout(), file, target); err != nil {
			return err
		}
	}
	if err := f.reportFaults(cmd, file); err != nil || f.dryRun {
		return err
	}
	return storeFile(cmd, server, file, target)
}

func storeFile(cmd *cobra.Command, server endpoint.Endpoint, file *importer.File, target importer.Target) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	client, err := server.DialFor(ctx, target.Key)
	if err != nil {
		return err
	}
	defer client.Close()
	bar := newProgressBar(file.Members+file.Fences, "importing")
	outcome, err := file.Store(ctx, client, target, func(rows int) { _ = bar.Add(rows) })
	_ = bar.Clear()
	if err != nil && outcome == (importer.Outcome{}) {
		return err
	}
	summary := fmt.Sprintf("%s: %s added, %d updated", target.Key, counted(outcome.Added, "member"), outcome.Updated)
	if outcome.Fences > 0 {
		summary += ", " + counted(outcome.Fences, "fence") + " set"
	}
	if file.Bad > 0 {
		summary += ", " + counted(file.Bad, "bad row") + " skipped"
	}
	if outcome.Events > 0 {
		summary += ", " + counted(outcome.Events, "event") + " added to " + target.Stream
	}
	fmt.Fprintln(cmd.OutOrStdout(), summary)
	return err
}

// reportFaults names the bad rows and what is left out, and returns an error if the import is not to go on.
func (f *fileImportFlags) reportFaults(cmd *cobra.Command, file *importer.File) error {
	wanted, listed := file.Bad, 0
	if !f.skipBad {
		wanted = min(wanted, badRowsShown)
	}
	if wanted > 0 {
		err := file.Each(func(p importer.Place) bool {
			if p.Err != nil {
				cmd.PrintErrf("line %d: %v\n", p.Line, p.Err)
				listed++
			}
			return listed < wanted
		})
		if err != nil {
			return err
		}
	}
	if listed < file.Bad {
		cmd.PrintErrf("and %d more\n", file.Bad-listed)
	}
	for _, note := range file.Notes {
		cmd.PrintErrln(note)
	}
	good := file.Members + file.Fences
	if good == 0 {
		return errors.New("nothing was imported: the file has no good row")
	}
	if file.Bad > 0 && !f.skipBad {
		return fmt.Errorf("nothing was imported because of %s; --skip-bad imports the other %d",
			counted(file.Bad, "bad row"), good)
	}
	return nil
}
