// Package harness starts the servers that the benchmark compares, loads datasets into them, and measures workloads.
//
// A [Dataset] says how to load some data, and lists the [Workload]s that run on it. Both get a [Trial], through which
// they send commands, generate load and read the server's use of CPU and memory.
package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
)

// Run measures the chosen workloads. A failure or a wrong answer ends only that server's trial of that dataset; the
// report holds all that was measured, and the error all that went wrong.
func Run(ctx context.Context, suites []Suite, options Options) (*report.Report, error) {
	if err := options.validate(List(suites)); err != nil {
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
	measured := report.New(targets[0].name, options.conditions(targets))
	var failures []error
	for _, s := range suites {
		failed := s.run(ctx, targets, &options, measured)
		if ctx.Err() != nil {
			return measured, errors.Join(append(failures, context.Cause(ctx))...)
		}
		for _, err := range failed {
			failures = append(failures, err)
			measured.AddFailure(err)
		}
	}
	return measured, errors.Join(failures...)
}

// A participant is one server that holds a dataset. After its first failure it is measured no more.
type participant[D any] struct {
	*Trial
	data    D
	chosen  []string // the names of its workloads
	repeats []report.Figures
	err     error
}

// run loads every server, and then lets them take turns at each measurement. A machine's speed drifts, and a ratio
// of figures that were taken minutes apart would show the drift.
func (d Dataset[D]) run(ctx context.Context, targets []Target, options *Options, into *report.Report) (failures []error) {
	fail := func(who Target, err error) {
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", who.name, err))
		}
	}
	var participants []*participant[D]
	for _, who := range targets {
		if chosen := d.chosen(who, options); len(chosen) > 0 {
			t, err := who.Begin(ctx, options)
			fail(who, err)
			if err == nil {
				participants = append(participants, d.prepare(t, chosen))
			}
		}
	}
	for _, w := range d.Workloads {
		into.Add(w.compare(participants, options.Repeats)...)
	}
	for _, c := range participants {
		fail(c.Target, errors.Join(c.err, c.End()))
	}
	return failures
}

// chosen names the workloads that were asked for and that this server can run.
func (d Dataset[D]) chosen(who Target, options *Options) (names []string) {
	for i, listed := range d.list() {
		switch w := d.Workloads[i]; {
		case !slices.ContainsFunc(options.Workloads, listed.matches), w.NinegridOnly && !who.IsNinegrid:
		case w.SlowOnPeers && !who.IsNinegrid && !slices.Contains(options.Workloads, w.Name) &&
			!slices.Contains(options.Workloads, d.Name):
		case w.NeedsProcess && who.running != nil:
			fmt.Fprintf(options.Progress, "%s: skipping %s, which needs a server of its own\n", who.name, w.Name)
		default:
			names = append(names, w.Name)
		}
	}
	return names
}

func (d Dataset[D]) prepare(t *Trial, chosen []string) *participant[D] {
	t.log("loading %s", d.Name)
	data, err := d.Load(t)
	if err == nil {
		err = t.AwaitIdle()
	}
	if err != nil {
		err = fmt.Errorf("loading %s: %w", d.Name, err)
	}
	return &participant[D]{Trial: t, data: data, chosen: chosen, err: err}
}

func (w Workload[D]) compare(participants []*participant[D], repeats int) (results []report.Result) {
	if w.Once {
		repeats = 1
	}
	for left := repeats; left > 0; left-- {
		for _, c := range participants {
			if c.err != nil || !slices.Contains(c.chosen, w.Name) {
				continue
			}
			if left == 1 {
				c.profileNext(w.Name)
			}
			if err := c.measure(w); err != nil {
				c.err = fmt.Errorf("%s: %w", w.Name, err)
			} else if left == 1 {
				result := report.Summarise(w.Name, c.name, c.repeats)
				results, c.repeats = append(results, result), nil
				c.log("%s %s", w.Name, result.Figures[0])
			}
		}
	}
	return results
}

// measure runs a workload once. It then waits until the server is idle, so that the next measurement is not slowed.
func (c *participant[D]) measure(w Workload[D]) error {
	measured, err := w.Run(c.data, c.Trial)
	if err != nil {
		return err
	}
	resident, err := c.Resident()
	if err != nil {
		return err
	}
	c.repeats = append(c.repeats, append(measured,
		report.Figure{Name: report.ResidentMemory, Unit: report.ByteCount, Value: resident}))
	return c.AwaitIdle()
}
