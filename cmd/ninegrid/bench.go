package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/importer"
	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/peer"
)

type benchFlags struct {
	harness.Options
	server         endpoint.Endpoint
	peers          []string
	towns, svg     string
	list, noPeers  bool
	measureRunning bool
}

func newBenchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench [WORKLOAD|DATASET]...",
		Short: "Measure ninegrid beside Redis and Valkey, and check the answers",
		Long: `Starts ninegrid and its peers in turn on loopback, runs the workloads (all, unless some are named),
checks the answers and prints a Markdown table. With --host or --port it measures a running server
in ninegrid's place; the database must be empty, and is left empty.`,
		Example: `  ninegrid bench --list
  ninegrid bench nearest50 update --svg chart.svg > results.md
  ninegrid bench city --scale 0.1 --no-peers --profile profiles
  ninegrid bench city --peer redis=/usr/bin/redis-server`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.list {
				return listWorkloads(cmd.OutOrStdout())
			}
			f.measureRunning = cmd.Flags().Changed("host") || cmd.Flags().Changed("port")
			f.Workloads, f.Progress = args, cmd.ErrOrStderr()
			return f.run(cmd)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.list, "list", false, "list the workloads")
	flags.DurationVar(&f.Duration, "duration", time.Second, "the length of one measurement")
	flags.IntVar(&f.Repeats, "repeats", 3, "the number of measurements, of which the median counts")
	flags.Float64Var(&f.Scale, "scale", 1, "multiply the size of every dataset by this")
	flags.Uint64Var(&f.Seed, "seed", 1, "the seed of all random data")
	flags.StringVar(&f.towns, "towns", "", "a `file` of places, as import reads them, for the world dataset")
	flags.StringVar(&f.svg, "svg", "", "draw a chart in this `file`")
	flags.StringVar(&f.ProfileDir, "profile", "", "write ninegrid's CPU and contention profiles to this `folder`")
	flags.StringArrayVar(&f.peers, "peer", nil, "a Redis or Valkey binary as `NAME=PATH`, in place of the installed ones")
	flags.BoolVar(&f.noPeers, "no-peers", false, "measure ninegrid alone")
	flags.StringArrayVar(&f.NinegridFlags, "server-arg", nil, "add an `argument` to ninegrid's command line")
	flags.StringArrayVar(&f.PeerFlags, "peer-arg", nil, "add an `argument` to the peers' command lines")
	flags.StringVar(&f.Dir, "dir", "", "keep the servers' files in this `folder`, not the system's temporary one")
	f.server.AddFlags(flags)
	cmd.MarkFlagsMutuallyExclusive("peer", "no-peers")
	return cmd
}

func listWorkloads(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "DATASET\tWORKLOAD\tMEASURES")
	for _, w := range harness.List(bench.Suites()) {
		fmt.Fprintf(table, "%s\t%s\t%s\n", w.Dataset, w.Name, w.About)
	}
	return table.Flush()
}

func (f *benchFlags) run(cmd *cobra.Command) (err error) {
	if len(f.Workloads) == 0 {
		f.Workloads = []string{"all"}
	}
	if f.measureRunning {
		f.Running = &f.server
	}
	f.Ninegrid, err = os.Executable()
	if err != nil {
		return err
	}
	if err := errors.Join(f.findPeers(), f.readTowns()); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	report, err := harness.Run(ctx, bench.Suites(), f.Options)
	if report == nil {
		return err
	}
	_, printErr := io.WriteString(cmd.OutOrStdout(), report.Markdown())
	if f.svg != "" {
		err = errors.Join(err, os.WriteFile(f.svg, []byte(report.SVG()), 0o666))
	}
	return errors.Join(err, printErr)
}

func (f *benchFlags) findPeers() error {
	for _, given := range f.peers {
		name, binary, _ := strings.Cut(given, "=")
		if name == "" || binary == "" {
			return fmt.Errorf("--peer %q is not NAME=PATH", given)
		}
		f.Peers = append(f.Peers, harness.Peer{Name: name, Binary: binary})
	}
	if f.noPeers || len(f.peers) > 0 {
		return nil
	}
	for _, release := range []peer.Release{peer.Redis88, peer.Valkey91} {
		if binary, err := release.Find("server"); err != nil {
			fmt.Fprintf(f.Progress, "going on without a peer (name one with --peer): %v\n", err)
		} else {
			f.Peers = append(f.Peers, harness.Peer{Name: string(release), Binary: binary})
		}
	}
	return nil
}

func (f *benchFlags) readTowns() error {
	if f.towns == "" {
		return nil
	}
	input, err := os.Open(f.towns)
	if err != nil {
		return fmt.Errorf("--towns: %w", err)
	}
	defer input.Close()
	file, err := importer.Open(input, importer.Options{NumberRows: true})
	if err != nil {
		return fmt.Errorf("--towns: %w", err)
	}
	defer file.Close()
	if file.Members+file.Bad == 0 {
		return errors.New("--towns: the file holds no point")
	}
	var bad error
	err = file.Each(func(town importer.Place) bool {
		if town.Err != nil {
			bad = fmt.Errorf("--towns: line %d: %w", town.Line, town.Err)
		} else if town.Shape == "" {
			f.Towns = append(f.Towns, [2]float64{town.Lon, town.Lat})
		}
		return bad == nil
	})
	return errors.Join(err, bad)
}
