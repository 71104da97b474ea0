package harness

import (
	"context"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
)

// Workload is one row of the report, measured on data of type D.
type Workload[D any] struct {
	Name, About  string
	Run          func(D, *Trial) (report.Figures, error)
	Once         bool // it is measured once, since repeats would read the same value
	NeedsProcess bool // it restarts or reconfigures the server, so the benchmark must have started that
	NinegridOnly bool // Redis and Valkey have no commands for the job
	SlowOnPeers  bool // so "all" leaves it out for them
}

// Dataset loads data into an empty server, and returns the client's own model of it for the workloads to check against.
// Its keys start with KeyPrefix.
type Dataset[D any] struct {
	Name      string
	Load      func(*Trial) (D, error)
	Workloads []Workload[D]
}

// Suite is a Dataset of any type, so that datasets can be listed together.
type Suite interface {
	list() []Description
	run(ctx context.Context, targets []Target, options *Options, into *report.Report) (failures []error)
}

// Description describes a workload to the user.
type Description struct{ Name, Dataset, About string }

func (w Description) matches(name string) bool {
	return name == "all" || name == w.Name || name == w.Dataset
}

func (d Dataset[D]) list() []Description {
	list := make([]Description, len(d.Workloads))
	for i, w := range d.Workloads {
		list[i] = Description{w.Name, d.Name, w.About}
	}
	return list
}

// List describes every workload of the suites, in the order in which they run.
func List(suites []Suite) []Description {
	var all []Description
	for _, s := range suites {
		all = append(all, s.list()...)
	}
	return all
}
