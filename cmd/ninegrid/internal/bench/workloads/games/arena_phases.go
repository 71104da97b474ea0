package games

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/clusteradmin"
	"github.com/ninegrid/ninegrid/internal/topology"
)

const (
	mirrorPollInterval = 500 * time.Microsecond

	phaseCount = 3
	// phasedFrames is the number of frames measured. They are paced, since the nodes share one machine's cores.
	phasedFrames      = 60
	phasedFramePeriod = 50 * time.Millisecond
)

// A phase is one node of a cluster, with its share of the players and their gateway.
type phase struct {
	*harness.Trial
	gateway *gridClient
}

// phasedArena plays the usual arena as one key on one node, and as three phases on a cluster of three.
func phasedArena(_ struct{}, t *harness.Trial) (_ report.Figures, err error) {
	plan := usualArena().scaled(t)
	single, _, err := plan.play(t)
	if err != nil {
		return nil, err
	}
	phases, err := startPhases(t, newArena(plan, t))
	for _, p := range phases {
		defer func() { err = errors.Join(err, p.End()) }()
	}
	if err != nil {
		return nil, err
	}
	cpu, lags, err := playPhases(phases)
	if err != nil {
		return nil, err
	}
	time.Sleep(time.Second) // the most that a mirror may lag
	for _, p := range phases {
		if _, err := p.gateway.play(p.Conn, 0); err != nil {
			return nil, err
		}
		if err := p.gateway.check(p.Conn); err != nil {
			return nil, err
		}
	}
	return report.Figures{
		{Name: "CPU a frame, busiest node", Unit: report.Seconds, Value: cpu / phasedFrames},
		{Name: "on one node", Unit: report.Seconds, Value: single.CPU / float64(single.Operations)},
		{Name: "mirror lag p50", Unit: report.Seconds, Value: lags.Percentile(50)},
		{Name: "mirror lag p99", Unit: report.Seconds, Value: lags.Percentile(99)},
	}, nil
}

// startPhases returns the nodes that it started, even with an error.
func startPhases(t *harness.Trial, world *arena) (phases []phase, err error) {
	who, admin, keys := t.Target, clusteradmin.Admin{Progress: io.Discard}, make([]string, phaseCount)
	who.Flags = slices.Concat(who.Flags, []string{"--cluster-enabled", "yes"})
	for n := 0; slices.Contains(keys, ""); n++ {
		key := arenaKey + strconv.Itoa(n)
		keys[topology.Slot(key)*phaseCount/topology.SlotCount] = key
	}
	for i, key := range keys {
		node, err := who.Begin(t.Ctx, t.Options)
		if err != nil {
			return phases, err
		}
		gateway := &gridClient{arena: world, key: key, others: slices.Delete(slices.Clone(keys), i, i+1), first: i}
		phases, admin.Nodes = append(phases, phase{node, gateway}), append(admin.Nodes, node.Endpoint.Addr())
	}
	err = admin.Create(t.Ctx, 0)
	for _, p := range phases {
		p.ExtendDeadline(0)
		if err == nil {
			err = p.gateway.enter(p.Conn)
		}
	}
	return phases, err
}

// playPhases returns the CPU of the busiest node, and how long a move took to show on another node meanwhile.
func playPhases(phases []phase) (cpu float64, lags *harness.Tally, err error) {
	before := make([]float64, len(phases))
	for i, p := range phases {
		before[i], err = p.CPU()
		if err != nil {
			return 0, nil, err
		}
	}
	errs, lags := make([]error, len(phases)+1), new(harness.Tally)
	var players sync.WaitGroup
	paced := func(i int, period time.Duration, step func(n int) error) {
		players.Go(func() {
			ticks := time.NewTicker(period)
			defer ticks.Stop()
			for n := 0; n < phasedFrames && errs[i] == nil; n++ {
				<-ticks.C
				errs[i] = step(n)
			}
		})
	}
	for i, p := range phases {
		paced(i, phasedFramePeriod, func(int) error { _, err := p.gateway.frame(p.Conn); return err })
	}
	writer, writerErr := phases[1].Connect()
	reader, readerErr := phases[0].Connect()
	errs[len(phases)] = cmp.Or(writerErr, readerErr)
	if errs[len(phases)] == nil {
		defer writer.Close()
		defer reader.Close()
	}
	paced(len(phases), phasedFramePeriod*9/10, func(n int) error { // so that it meets every part of a frame
		lag, err := mirrorLag(writer, reader, phases[1].gateway.key, phases[0].gateway.key, n)
		lags.Latencies = append(lags.Latencies, lag)
		return err
	})
	players.Wait()
	slices.Sort(lags.Latencies)
	for i, p := range phases {
		after, err := p.CPU()
		cpu, errs = max(cpu, after-before[i]), append(errs, err)
	}
	return cpu, lags, errors.Join(errs...)
}

// mirrorLag moves a marker far from all players, and times how long the other node takes to show it.
func mirrorLag(writer, reader *harness.Conn, remote, local string, n int) (time.Duration, error) {
	const marker = "marker"
	x := strconv.Itoa(-1000 * (n + 1))
	if _, err := writer.Do("GRID.MOVE", remote, marker, x, "0"); err != nil {
		return 0, err
	}
	for began := time.Now(); time.Since(began) < harness.Timeout; time.Sleep(mirrorPollInterval) {
		if seen, err := reader.Do("GRID.VIEW", local, "FROMPOS", x, "0", "PHASES", "1", remote); err != nil {
			return 0, err
		} else if len(seen.Elems) > 0 {
			return time.Since(began), nil
		}
	}
	return 0, fmt.Errorf("a mirror is still behind after %v", harness.Timeout)
}
