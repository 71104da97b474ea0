package bench

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/clusteradmin"
)

// shardSuite is the fleet on a primary with one replica. ninegrid's is a cluster's shard, which by default replies only
// once the replica has the write. A peer's replica is asynchronous.
func shardSuite() suite {
	return dataset[struct{}]{name: "shard", load: func(*turn) (struct{}, error) { return struct{}{}, nil },
		workloads: []workload[struct{}]{{
			name: "shard-update", about: "fleet-update with one replica, in sync for ninegrid; and one write's latency",
			run: shardUpdate, needsProcess: true,
		}}}
}

func shardUpdate(_ struct{}, t *turn) (_ figures, err error) {
	who := t.target
	if who.native {
		who.flags = slices.Concat(who.flags, []string{"--cluster-enabled", "yes"})
	}
	var nodes [2]*turn
	for i := range nodes {
		nodes[i], err = who.begin(t.ctx, t.Options)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, nodes[i].end()) }()
	}
	primary, f := nodes[0], newFleet(t, 1, true)
	pair := &replicated{population: new(population), primary: primary, replica: nodes[1]}
	if who.native {
		admin := clusteradmin.Admin{Progress: io.Discard, Nodes: []string{primary.endpoint.Addr(), nodes[1].endpoint.Addr()}}
		err = admin.Create(t.ctx, 1)
	} else {
		err = pair.attach()
	}
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(f.load(primary), primary.settle(), nodes[1].settle(), primary.expectInSync()); err != nil {
		return nil, err
	}
	measured, err := f.update(primary)
	if err != nil {
		return nil, err
	}
	if _, err := pair.catchUp(); err != nil {
		return nil, err
	}
	oneWrite := func() (figures, error) {
		done, err := primary.repeatRounds(f.rounds(primary, 1, 1, 0))
		if err != nil {
			return nil, err
		}
		return figures{{"one write", seconds, done.percentile(50)}}, nil
	}
	if err := cmp.Or(primary.expectInSync(), primary.settle(), nodes[1].settle()); err != nil {
		return nil, err
	}
	latency, err := oneWrite()
	if err != nil || !who.native {
		return append(measured, latency...), err
	}
	async, err := primary.with("cluster-replication", "async", oneWrite)
	if err != nil {
		return nil, err
	}
	return append(measured, latency[0], figure{"one write with async", seconds, async[0].value}), nil
}

// expectInSync fails if a shard's replica has left the in-sync set, so that writes no longer wait for it.
func (t *turn) expectInSync() error {
	if !t.native {
		return nil
	}
	info, err := t.do("CLUSTER", "INFO")
	if err == nil && !strings.Contains(info.Text, "cluster_shard_in_sync_replicas:1") {
		return fmt.Errorf("the replica is not in sync: %s", info.Text)
	}
	return err
}
