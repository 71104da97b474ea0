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
	// Frames are paced, since the nodes share one machine's cores.
	phasedFramePeriod = 40 * time.Millisecond
)

// A phase is one node of a cluster, with its share of the players and their gateway.
type phase struct {
	*harness.Trial
	gateway *gridClient
}

// phasedArena plays the usual arena as one key on one node, and as three phases on a cluster of three.
func phasedArena(_ struct{}, t *harness.Trial) (_ report.Figures, err error) {
	plan, profile := usualArena().scaled(t), t.ProfileName
	single, err := pacedOnOneNode(t, newArena(plan, t))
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
	if profile != "" {
		phases[0].ProfileName = profile + "-node"
	}
	busiest, err := cpuForAFrame(phases)
	if err != nil {
		return nil, err
	}
	lags, err := mirrorLags(phases)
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
		{Name: "CPU a frame, busiest node", Unit: report.Seconds, Value: busiest},
		{Name: "on one node", Unit: report.Seconds, Value: single},
		{Name: "their ratio", Unit: report.Multiple, Value: busiest / max(single, 1e-9)},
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
		gateway := newGridClient(world, key)
		gateway.others, gateway.first = slices.Delete(slices.Clone(keys), i, i+1), i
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

// pacedOnOneNode returns the CPU that a frame costs a single node, at the pace of the phases.
func pacedOnOneNode(t *harness.Trial, world *arena) (cpu float64, err error) {
	only := phase{t, newGridClient(world, arenaKey)}
	t.ExtendDeadline(0)
	if err := only.gateway.enter(t.Conn); err != nil {
		return 0, err
	}
	cpu, err = cpuForAFrame([]phase{only})
	if err != nil {
		return 0, err
	}
	return cpu, cmp.Or(only.gateway.check(t.Conn), t.RemoveKeys())
}

// pacedFrames is the number of frames in three times the run's duration.
func pacedFrames(t *harness.Trial) int { return max(5, int(3*t.Duration/phasedFramePeriod)) }

// paced calls step so many times, once in each period.
func paced(times int, period time.Duration, step func(n int) error) (err error) {
	ticks := time.NewTicker(period)
	defer ticks.Stop()
	for n := 0; n < times && err == nil; n++ {
		<-ticks.C
		err = step(n)
	}
	return err
}

// playPhases has every gateway play so many frames.
func playPhases(phases []phase, frames int) error {
	errs := make([]error, len(phases))
	var gateways sync.WaitGroup
	for i, p := range phases {
		gateways.Go(func() {
			errs[i] = paced(frames, phasedFramePeriod, func(int) error {
				_, err := p.gateway.frame(p.Conn)
				return err
			})
		})
	}
	gateways.Wait()
	return errors.Join(errs...)
}

// cpuForAFrame returns that of the busiest node. A few frames go first, in which mirrors start and buffers grow.
func cpuForAFrame(phases []phase) (cpu float64, err error) {
	const warmUp = 5
	if err := playPhases(phases, warmUp); err != nil {
		return 0, err
	}
	frames, spent := pacedFrames(phases[0].Trial), make([]float64, len(phases))
	// Each node's measurement encloses that of the next, and the last encloses the play.
	var measure func(i int) error
	measure = func(i int) (err error) {
		if i == len(phases) {
			return playPhases(phases, frames)
		}
		spent[i], err = phases[i].CPUOf(func() error { return measure(i + 1) })
		return err
	}
	err = measure(0)
	return slices.Max(spent) / float64(frames), err
}

// mirrorLags plays more frames, and meanwhile times how long a move takes to show on another node. Its many queries
// would otherwise count as the CPU of a frame.
func mirrorLags(phases []phase) (lags *harness.Tally, err error) {
	writer, err := phases[1].Connect()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	reader, err := phases[0].Connect()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	frames, played := pacedFrames(phases[0].Trial), make(chan error)
	go func() { played <- playPhases(phases, frames) }()
	lags = new(harness.Tally)
	err = paced(frames, phasedFramePeriod*9/10, func(n int) error { // so that it meets every part of a frame
		lag, err := mirrorLag(writer, reader, phases[1].gateway.key, phases[0].gateway.key, n)
		lags.Latencies = append(lags.Latencies, lag)
		return err
	})
	slices.Sort(lags.Latencies)
	return lags, errors.Join(err, <-played)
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
