// Package bench runs the reference workloads on ninegrid and its peers, checks their answers and reports the figures.
//
// Workloads that share data form a dataset, which is loaded once into each server. To add workloads, write a file with
// a function that returns a dataset, as city.go does, and list it in suites.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/ninegrid/ninegrid/internal/endpoint"
)

// suites lists the datasets in the order in which they run.
func suites() []suite {
	return []suite{
		fleetSuite(), dropinSuite(), busyKeySuite(), largeBusyKeySuite(),
		citySuite(), filteredSuite(), worldSuite(), stadiumSuite(), largeCitySuite(),
		fencesSuite(),
		coresSuite("1core", 1), coresSuite("2cores", 2),
		replicationSuite(), shardSuite(),
		arenaSuite(),
		commandsSuite(), hashesSuite(),
		boardSuite(), evenGraphSuite(), starGraphSuite(), followersSuite(),
		rulesSuite(), statisticsSuite(),
	}
}

// Options describes a run.
type Options struct {
	Workloads []string // names of workloads or datasets, or "all"
	Duration  time.Duration
	Repeats   int
	Scale     float64 // multiplies the size of every dataset
	Seed      uint64
	Towns     [][2]float64 // longitudes and latitudes for the world dataset; made up if empty

	Ninegrid      string             // the binary to start, unless Running is set
	NinegridFlags []string           // added to its command line
	Running       *endpoint.Endpoint // a server to measure in its place
	Peers         []Peer
	PeerFlags     []string
	Dir           string    // where data folders are made; empty for the system's temporary folder
	ProfileDir    string    // where ninegrid's profiles go; empty for none
	Progress      io.Writer // gets a line for each step

	began time.Time
}

// Peer is a Redis or Valkey binary.
type Peer struct{ Name, Binary string }

// workload is one row of the report, measured on data of type D.
type workload[D any] struct {
	name, about  string
	run          func(D, *turn) (figures, error)
	once         bool // repeats would only read the same value again
	needsProcess bool // it restarts or reconfigures the server, so the benchmark must have started that
	ninegridOnly bool // peers have no recipe for it
	slowOnPeers  bool // so "all" leaves it out for them
}

// dataset loads data into an empty server, and returns the client's own model of it for the workloads to check against.
// Its keys start with keyPrefix.
type dataset[D any] struct {
	name      string
	load      func(*turn) (D, error)
	workloads []workload[D]
}

// suite is a dataset of any type.
type suite interface {
	list() []Workload
	play(ctx context.Context, targets []target, options *Options, report *Report) (failures []error)
}

// Workload describes a workload to the user.
type Workload struct{ Name, Dataset, About string }

// Workloads lists every workload in the order in which they run.
func Workloads() []Workload {
	var all []Workload
	for _, s := range suites() {
		all = append(all, s.list()...)
	}
	return all
}

func (w Workload) answersTo(name string) bool {
	return name == "all" || name == w.Name || name == w.Dataset
}

func (d dataset[D]) list() []Workload {
	list := make([]Workload, len(d.workloads))
	for i, w := range d.workloads {
		list[i] = Workload{w.name, d.name, w.about}
	}
	return list
}

// Run measures the chosen workloads. A failure or a wrong answer ends only that server's turn at that dataset; the
// report holds all that was measured, and the error all that went wrong.
func Run(ctx context.Context, options Options) (*Report, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	if options.ProfileDir != "" {
		if err := os.MkdirAll(options.ProfileDir, 0o777); err != nil {
			return nil, err
		}
	}
	targets, err := options.targets(ctx)
	if err != nil {
		return nil, err
	}
	options.began = time.Now()
	report := newReport(&options, targets)
	var failures []error
	for _, s := range suites() {
		failed := s.play(ctx, targets, &options, report)
		if ctx.Err() != nil {
			return report, errors.Join(append(failures, context.Cause(ctx))...)
		}
		for _, err := range failed {
			failures, report.failures = append(failures, err), append(report.failures, err.Error())
		}
	}
	return report, errors.Join(failures...)
}

func (o *Options) validate() error {
	for _, name := range o.Workloads {
		if !slices.ContainsFunc(Workloads(), func(w Workload) bool { return w.answersTo(name) }) {
			return fmt.Errorf("there is no workload or dataset %q; --list shows them", name)
		}
	}
	switch {
	case o.Duration <= 0:
		return errors.New("--duration must be positive")
	case o.Repeats < 1:
		return errors.New("--repeats must be at least 1")
	case !(o.Scale >= 0.001 && o.Scale <= 100):
		return errors.New("--scale must be from 0.001 to 100")
	case o.ProfileDir != "" && o.Running != nil:
		return errors.New("--profile needs a server that the benchmark starts; a running one has --pprof-port")
	}
	return nil
}
