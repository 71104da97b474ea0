package raftnode

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/internal/control"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// loneHost reaches no other node.
type loneHost struct{ Host }

func (loneHost) ID() string { return "run" }

func (loneHost) Dial(context.Context, string) (*resp.Client, error) {
	return nil, errors.New("unreachable")
}

func openAlone(t *testing.T) *Node {
	settings := config.Default()
	settings.Dir, settings.ClusterNodeTimeout = t.TempDir(), time.Second
	n, err := Open(Options{Host: loneHost{}, Keyspace: engine.New(engine.Options{}),
		Settings: func() *config.Settings { return &settings }, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Close() })
	return n
}

func TestLeaderStaysInOfficeAfterAFailedHandOver(t *testing.T) {
	t.Parallel()
	n := openAlone(t)
	if err := n.bootstrap(control.Request{Nodes: []topology.Node{{ID: n.id, Addr: "here"}}}); err != nil {
		t.Fatal(err)
	}
	if err := n.raft.AddNonvoter("heir", "heir@nowhere", 0, 0).Error(); err != nil {
		t.Fatal(err)
	}
	heir := &topology.Node{ID: "heir", Addr: "nowhere"}
	if n.raft.transfer(heir).Error() == nil { // Raft refuses a round's entry meanwhile
		t.Fatal("a node that cannot be reached took over")
	}
	if n.raft.transfer(heir) != nil {
		t.Error("a second transfer was begun, which waits for that node without end")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	for {
		_, err := n.ask(control.Request{Op: control.Heartbeat})
		if err == nil {
			return
		}
		if !sleep(ctx, time.Millisecond) {
			t.Fatalf("nobody grants leases: %v", err)
		}
	}
}

func TestAWriteIsAcknowledgedOnlyInItsOwnTenureAndUnderALease(t *testing.T) {
	t.Parallel()
	n := openAlone(t)
	var epoch uint64
	serve := func(primary bool) {
		epoch++
		n.changeView(func(old *topology.View) *topology.View {
			view := *old
			view.Primary, view.Own = primary, &topology.Shard{Epoch: epoch}
			return &view
		})
	}
	serve(true)
	tenure := n.Tenure()
	if n.MayAcknowledge(tenure, nil) {
		t.Error("a write was acknowledged without a lease")
	}
	time.AfterFunc(20*time.Millisecond, func() { n.leaseEnd.Store(int64(time.Hour)) })
	if !n.MayAcknowledge(tenure, nil) {
		t.Error("a write was given up because the lease was renewed late")
	}
	serve(false)
	serve(true)
	if n.MayAcknowledge(tenure, nil) {
		t.Error("a write was acknowledged although another node may have been the primary since")
	}
}
