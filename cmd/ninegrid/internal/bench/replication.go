package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/internal/peer"
)

const (
	probeChannel = keyPrefix + "probe"
	probePeriod  = 2 * time.Millisecond
)

func replicationSuite() suite {
	return dataset[*population]{name: "replication", load: loadCity(1), workloads: []workload[*population]{
		{name: "full-sync", about: "from REPLICAOF to a replica that holds the million users",
			run: withReplica((*replicated).fullSync), needsProcess: true},
		{name: "update-replicated", about: "update with one replica, and the time that it needs to catch up",
			run: withReplica((*replicated).update), needsProcess: true},
		{name: "replica-lag", about: "p99 from a primary to its replica, at 170,000 updates a second",
			run: withReplica((*replicated).lag), needsProcess: true},
	}}
}

// replicated is a city on a primary, and on a new replica of the same kind that is in step with it.
type replicated struct {
	*population
	primary, replica *turn
	syncedIn         time.Duration
}

// withReplica runs a workload, and then checks the replica's answers against the model.
func withReplica(measure func(*replicated) (figures, error)) func(*population, *turn) (figures, error) {
	return func(p *population, t *turn) (_ figures, err error) {
		r := &replicated{population: p, primary: t}
		r.replica, err = t.begin(t.ctx, t.Options)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, r.replica.end()) }()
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
	if !r.primary.native { // a peer would otherwise wait five seconds for more replicas
		if _, err := r.primary.do("CONFIG", "SET", "repl-diskless-sync-delay", "0"); err != nil {
			return err
		}
	}
	start := time.Now()
	if _, err := r.replica.do("REPLICAOF", r.primary.endpoint.Host, strconv.Itoa(r.primary.endpoint.Port)); err != nil {
		return err
	}
	if err := r.awaitReplica(linkIsUp); err != nil {
		return err
	}
	r.syncedIn = time.Since(start)
	if err := r.replica.expect(len(r.crowd), "ZCARD", usersKey); err != nil {
		return err
	}
	// A peer starts its stream only at the replica's first acknowledgement.
	if _, err := r.primary.do("PUBLISH", probeChannel, ""); err != nil {
		return err
	}
	_, err := r.catchUp()
	return cmp.Or(err, r.replica.settle(), r.primary.settle())
}

func linkIsUp(info map[string]string) bool { return info["master_link_status"] == "up" }

func (r *replicated) awaitReplica(ready func(info map[string]string) bool) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(probePeriod) {
		if info, err := r.replica.do("INFO", "replication"); err != nil || ready(peer.ParseInfo(info.Text)) {
			return err
		}
	}
	return fmt.Errorf("the replica is still behind after %v", patience)
}

// catchUp returns how long the replica needs to apply what the primary holds now.
func (r *replicated) catchUp() (time.Duration, error) {
	start := time.Now()
	target, err := r.primary.info("replication", "master_repl_offset")
	if err == nil {
		err = r.awaitReplica(func(info map[string]string) bool {
			applied, _ := strconv.ParseFloat(info["slave_repl_offset"], 64)
			return applied >= target && linkIsUp(info)
		})
	}
	return time.Since(start), err
}

func (r *replicated) fullSync() (figures, error) {
	return figures{{"", seconds, r.syncedIn.Seconds()}}, nil
}

func (r *replicated) update() (figures, error) {
	t := r.primary
	var rounds []round
	for _, next := range r.movers(t, 8) {
		rounds = append(rounds, pipelined(128, next))
	}
	syncs, err := t.info("stats", "sync_full", "sync_partial_ok")
	if err != nil {
		return nil, err
	}
	var done *tally
	var behind time.Duration
	cpu, err := t.cpuOf(func() (err error) {
		done, err = t.repeatRounds(rounds)
		if err == nil {
			behind, err = r.catchUp()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	done.cpu = cpu
	syncsAfter, err := t.info("stats", "sync_full", "sync_partial_ok")
	return append(done.figures(),
		figure{"caught up in", seconds, behind.Seconds()}, figure{"links lost", plain, syncsAfter - syncs}), err
}

// lag times published messages, which every server sends to a replica behind the writes that came before them.
func (r *replicated) lag() (figures, error) {
	t := r.primary
	listener, err := r.replica.connect()
	if err != nil {
		return nil, err
	}
	defer listener.close()
	if _, err := listener.do("SUBSCRIBE", probeChannel); err != nil {
		return nil, err
	}
	listener.allow(t.Duration)
	var lags tally
	epoch, heard := time.Now(), make(chan error, 1)
	go func() { heard <- hearProbes(listener, epoch, &lags) }()
	load, err := t.openLoop(min(t.scaled(reportRate), reportRate), r.movers(t, 8), func() error {
		return sendProbes(t, epoch)
	})
	if err != nil {
		return nil, err
	}
	if err := <-heard; err != nil {
		return nil, err
	}
	slices.Sort(lags.latencies)
	return figures{
		{"p99 lag", seconds, lags.percentile(99)},
		{"p50 lag", seconds, lags.percentile(50)},
		{"rate held", perSecond, load.rate()},
	}, nil
}

// sendProbes publishes the times since epoch for the run's duration, and then an empty message.
func sendProbes(t *turn, epoch time.Time) error {
	for start, probes := time.Now(), 0; probes == 0 || time.Since(start) < t.Duration; probes++ {
		time.Sleep(probePeriod)
		if _, err := t.do("PUBLISH", probeChannel, time.Since(epoch).String()); err != nil {
			return err
		}
	}
	_, err := t.do("PUBLISH", probeChannel, "")
	return err
}

func hearProbes(listener *link, epoch time.Time, lags *tally) error {
	for {
		message, err := listener.receive()
		if err != nil || len(message.Elems) != 3 {
			return cmp.Or(err, errors.New("a malformed message"))
		}
		sent, err := time.ParseDuration(message.Elems[2].Text)
		if err == nil {
			lags.latencies = append(lags.latencies, time.Since(epoch)-sent)
		} else if len(lags.latencies) > 0 {
			return nil
		}
	}
}
