package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// A contestant is one server that holds a dataset. After its first failure it is measured no more.
type contestant[D any] struct {
	*turn
	data    D
	chosen  []string // the names of its workloads
	repeats []figures
	err     error
}

// play loads every server, and then lets them take turns at each measurement. A machine's speed drifts, and a ratio
// of figures that were taken minutes apart would show the drift.
func (d dataset[D]) play(ctx context.Context, targets []target, options *Options, report *Report) (failures []error) {
	fail := func(who target, err error) {
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", who.name, err))
		}
	}
	var field []*contestant[D]
	for _, who := range targets {
		if chosen := d.chosen(who, options); len(chosen) > 0 {
			t, err := who.begin(ctx, options)
			fail(who, err)
			if err == nil {
				field = append(field, d.enter(t, chosen))
			}
		}
	}
	for _, w := range d.workloads {
		report.results = append(report.results, w.compare(field, options.Repeats)...)
	}
	for _, c := range field {
		fail(c.target, errors.Join(c.err, c.end()))
	}
	return failures
}

// chosen names the workloads that were asked for and that this server can run.
func (d dataset[D]) chosen(who target, options *Options) (names []string) {
	for i, listed := range d.list() {
		switch w := d.workloads[i]; {
		case !slices.ContainsFunc(options.Workloads, listed.answersTo), w.ninegridOnly && !who.native:
		case w.slowOnPeers && !who.native && !slices.Contains(options.Workloads, w.name) &&
			!slices.Contains(options.Workloads, d.name):
		case w.needsProcess && who.running != nil:
			fmt.Fprintf(options.Progress, "%s: skipping %s, which needs a server of its own\n", who.name, w.name)
		default:
			names = append(names, w.name)
		}
	}
	return names
}

func (d dataset[D]) enter(t *turn, chosen []string) *contestant[D] {
	t.log("loading %s", d.name)
	data, err := d.load(t)
	if err == nil {
		err = t.settle()
	}
	if err != nil {
		err = fmt.Errorf("loading %s: %w", d.name, err)
	}
	return &contestant[D]{turn: t, data: data, chosen: chosen, err: err}
}

func (w workload[D]) compare(field []*contestant[D], repeats int) (results []result) {
	if w.once {
		repeats = 1
	}
	for left := repeats; left > 0; left-- {
		for _, c := range field {
			if c.err != nil || !slices.Contains(c.chosen, w.name) {
				continue
			}
			if left == 1 {
				c.profileNext(w.name)
			}
			if err := c.measure(w); err != nil {
				c.err = fmt.Errorf("%s: %w", w.name, err)
			} else if left == 1 {
				result := summarise(w.name, c.name, c.repeats)
				results, c.repeats = append(results, result), nil
				c.log("%s %s", w.name, result.figures[0])
			}
		}
	}
	return results
}

// measure leaves the server with no background work, for which the next one would pay.
func (c *contestant[D]) measure(w workload[D]) error {
	measured, err := w.run(c.data, c.turn)
	if err != nil {
		return err
	}
	resident, err := c.resident()
	if err != nil {
		return err
	}
	c.repeats = append(c.repeats, append(measured, figure{residentMemory, byteCount, resident}))
	return c.settle()
}
