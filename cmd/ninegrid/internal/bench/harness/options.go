package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/shirou/gopsutil/v4/cpu"
)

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

func (o *Options) validate(known []Description) error {
	for _, name := range o.Workloads {
		if !slices.ContainsFunc(known, func(w Description) bool { return w.matches(name) }) {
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

// conditions describes the machine and the options, for the foot of the report.
func (o *Options) conditions(targets []Target) string {
	machine := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if processors, err := cpu.InfoWithContext(context.Background()); err == nil && len(processors) > 0 {
		machine += " of " + processors[0].ModelName
	}
	conditions := fmt.Sprintf("%s. Median of %d × %v, scale %v, seed %d.",
		machine, o.Repeats, o.Duration, o.Scale, o.Seed)
	if o.Running != nil {
		conditions += " " + targets[0].name + " ran with its own settings."
	}
	if len(o.NinegridFlags) > 0 {
		conditions += fmt.Sprintf(" ninegrid had the flags %q.", o.NinegridFlags)
	}
	if len(o.PeerFlags) > 0 {
		conditions += fmt.Sprintf(" Peers had the flags %q.", o.PeerFlags)
	}
	return conditions
}
