package location

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/peer"
)

const (
	probeChannel = harness.KeyPrefix + "probe"
	probePeriod  = 2 * time.Millisecond
)

func replicationSuite() harness.Suite {
	return harness.Dataset[*population]{Name: "replication", Load: loadCity(1), Workloads: []harness.Workload[*population]{
		{Name: "full-sync", About: "from REPLICAOF to a replica that holds the million users",
			Run: withReplica((*replicated).fullSync), NeedsProcess: true},
		{Name: "update-replicated", About: "update with one replica, and the time that it needs to catch up",
			Run: withReplica((*replicated).update), NeedsProcess: true},
		{Name: "replica-lag", About: "p99 from a primary to its replica, at 170,000 updates a second",
			Run: withReplica((*replicated).lag), NeedsProcess: true},
	}}
}

// replicated is a city on a primary, and on a new replica of the same kind that is in step with it.
type replicated struct {
	*population
	primary, replica *harness.Trial
	syncedIn         time.Duration
}

// withReplica runs a workload, and then checks the replica's answers against the model.
func withReplica(measure func(*replicated) (report.Figures, error)) func(*population, *harness.Trial) (report.Figures, error) {
	return func(p *population, t *harness.Trial) (_ report.Figures, err error) {
		r := &replicated{population: p, primary: t}
		r.replica, err = t.Begin(t.Ctx, t.Options)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, r.replica.End()) }()
		if err := r.attach(); err != nil {
			return nil, err
		}
		measured, err := measure(r)
		if err == nil {
			_, err = r.catchUp()
		}
		if err != nil {
			return nil, err
		}
		return measured, p.audit(r.replica)
	}
}

func (r *replicated) attach() error {
	if !r.primary.IsNinegrid { // a peer would otherwise wait five seconds for more replicas
		if _, err := r.primary.Do("CONFIG", "SET", "repl-diskless-sync-delay", "0"); err != nil {
			return err
		}
	}
	start := time.Now()
	if _, err := r.replica.Do("REPLICAOF", r.primary.Endpoint.Host, strconv.Itoa(r.primary.Endpoint.Port)); err != nil {
		return err
	}
	if err := r.awaitReplica(linkIsUp); err != nil {
		return err
	}
	r.syncedIn = time.Since(start)
	if err := r.replica.Expect(len(r.crowd), "ZCARD", usersKey); err != nil {
		return err
	}
	// A peer starts its stream only at the replica's first acknowledgement.
	if _, err := r.primary.Do("PUBLISH", probeChannel, ""); err != nil {
		return err
	}
	_, err := r.catchUp()
	return cmp.Or(err, r.replica.AwaitIdle(), r.primary.AwaitIdle())
}

func linkIsUp(info map[string]string) bool { return info["master_link_status"] == "up" }

func (r *replicated) awaitReplica(ready func(info map[string]string) bool) error {
	for deadline := time.Now().Add(harness.Timeout); time.Now().Before(deadline); time.Sleep(probePeriod) {
		if info, err := r.replica.Do("INFO", "replication"); err != nil || ready(peer.ParseInfo(info.Text)) {
			return err
		}
	}
	return fmt.Errorf("the replica is still behind after %v", harness.Timeout)
}

// catchUp returns how long the replica needs to apply what the primary holds now.
func (r *replicated) catchUp() (time.Duration, error) {
	start := time.Now()
	target, err := r.primary.Info("replication", "master_repl_offset")
	if err == nil {
		err = r.awaitReplica(func(info map[string]string) bool {
			applied, _ := strconv.ParseFloat(info["slave_repl_offset"], 64)
			return applied >= target && linkIsUp(info)
		})
	}
	return time.Since(start), err
}

func (r *replicated) fullSync() (report.Figures, error) {
	return report.Figures{{Unit: report.Seconds, Value: r.syncedIn.Seconds()}}, nil
}

func (r *replicated) update() (report.Figures, error) {
	t := r.primary
	var rounds []harness.Round
	for _, next := range r.movers(t, 8) {
		rounds = append(rounds, harness.Pipelined(128, next))
	}
	syncs, err := t.Info("stats", "sync_full", "sync_partial_ok")
	if err != nil {
		return nil, err
	}
	var done *harness.Tally
	var behind time.Duration
	cpu, err := t.CPUOf(func() (err error) {
		done, err = t.RepeatRounds(rounds)
		if err == nil {
			behind, err = r.catchUp()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	done.CPU = cpu
	syncsAfter, err := t.Info("stats", "sync_full", "sync_partial_ok")
	return append(done.Figures(),
		report.Figure{Name: "caught up in", Unit: report.Seconds, Value: behind.Seconds()},
		report.Figure{Name: "links lost", Unit: report.Plain, Value: syncsAfter - syncs}), err
}

// lag times published messages, which every server sends to a replica behind the writes that came before them.
func (r *replicated) lag() (report.Figures, error) {
	t := r.primary
	listener, err := r.replica.Connect()
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if _, err := listener.Do("SUBSCRIBE", probeChannel); err != nil {
		return nil, err
	}
	listener.ExtendDeadline(t.Duration)
	var lags harness.Tally
	epoch, heard := time.Now(), make(chan error, 1)
	go func() { heard <- hearProbes(listener, epoch, &lags) }()
	load, err := t.OpenLoop(min(t.Scaled(reportRate), reportRate), r.movers(t, 8), func() error {
		return sendProbes(t, epoch)
	})
	if err != nil {
		return nil, err
	}
	if err := <-heard; err != nil {
		return nil, err
	}
	slices.Sort(lags.Latencies)
	return report.Figures{
		{Name: "p99 lag", Unit: report.Seconds, Value: lags.Percentile(99)},
		{Name: "p50 lag", Unit: report.Seconds, Value: lags.Percentile(50)},
		{Name: "rate held", Unit: report.PerSecond, Value: load.Rate()},
	}, nil
}

// sendProbes publishes the times since epoch for the run's duration, and then an empty message.
func sendProbes(t *harness.Trial, epoch time.Time) error {
	for start, probes := time.Now(), 0; probes == 0 || time.Since(start) < t.Duration; probes++ {
		time.Sleep(probePeriod)
		if _, err := t.Do("PUBLISH", probeChannel, time.Since(epoch).String()); err != nil {
			return err
		}
	}
	_, err := t.Do("PUBLISH", probeChannel, "")
	return err
}

func hearProbes(listener *harness.Conn, epoch time.Time, lags *harness.Tally) error {
	for {
		message, err := listener.Receive()
		if err != nil || len(message.Elems) != 3 {
			return cmp.Or(err, errors.New("a malformed message"))
		}
		sent, err := time.ParseDuration(message.Elems[2].Text)
		if err == nil {
			lags.Latencies = append(lags.Latencies, time.Since(epoch)-sent)
		} else if len(lags.Latencies) > 0 {
			return nil
		}
	}
}
