package location

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/clusteradmin"
)

// shardSuite is the fleet on a primary with one replica. ninegrid's is a cluster's shard, which by default replies only
// once the replica has the write. A peer's replica is asynchronous.
func shardSuite() harness.Suite {
	return harness.Dataset[struct{}]{Name: "shard", Load: func(*harness.Trial) (struct{}, error) { return struct{}{}, nil },
		Workloads: []harness.Workload[struct{}]{{
			Name: "shard-update", About: "fleet-update with one replica, in sync for ninegrid; and one write's latency",
			Run: shardUpdate, NeedsProcess: true,
		}}}
}

func shardUpdate(_ struct{}, t *harness.Trial) (_ report.Figures, err error) {
	who := t.Target
	if who.IsNinegrid {
		who.Flags = slices.Concat(who.Flags, []string{"--cluster-enabled", "yes"})
	}
	var nodes [2]*harness.Trial
	for i := range nodes {
		nodes[i], err = who.Begin(t.Ctx, t.Options)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, nodes[i].End()) }()
	}
	primary, f := nodes[0], newFleet(t, 1, true)
	pair := &replicated{population: new(population), primary: primary, replica: nodes[1]}
	if who.IsNinegrid {
		admin := clusteradmin.Admin{Progress: io.Discard, Nodes: []string{primary.Endpoint.Addr(), nodes[1].Endpoint.Addr()}}
		err = admin.Create(t.Ctx, 1)
	} else {
		err = pair.attach()
	}
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(f.load(primary), primary.AwaitIdle(), nodes[1].AwaitIdle(), expectInSync(primary)); err != nil {
		return nil, err
	}
	measured, err := f.update(primary)
	if err != nil {
		return nil, err
	}
	if _, err := pair.catchUp(); err != nil {
		return nil, err
	}
	oneWrite := func() (report.Figures, error) {
		done, err := primary.RepeatRounds(f.rounds(primary, 1, 1, 0))
		if err != nil {
			return nil, err
		}
		return report.Figures{{Name: "one write", Unit: report.Seconds, Value: done.Percentile(50)}}, nil
	}
	if err := cmp.Or(expectInSync(primary), primary.AwaitIdle(), nodes[1].AwaitIdle()); err != nil {
		return nil, err
	}
	latency, err := oneWrite()
	if err != nil || !who.IsNinegrid {
		return append(measured, latency...), err
	}
	async, err := primary.WithSetting("cluster-replication", "async", oneWrite)
	if err != nil {
		return nil, err
	}
	return append(measured, latency[0], report.Figure{Name: "one write with async", Unit: report.Seconds,
		Value: async[0].Value}), nil
}

// expectInSync fails if a shard's replica has left the in-sync set, so that writes no longer wait for it.
func expectInSync(t *harness.Trial) error {
	if !t.IsNinegrid {
		return nil
	}
	info, err := t.Do("CLUSTER", "INFO")
	if err == nil && !strings.Contains(info.Text, "cluster_shard_in_sync_replicas:1") {
		return fmt.Errorf("the replica is not in sync: %s", info.Text)
	}
	return err
}
