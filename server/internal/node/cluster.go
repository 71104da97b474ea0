package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/ninegrid/ninegrid/cluster/member"
	"github.com/ninegrid/ninegrid/cluster/replication"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/role"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// openCluster does nothing unless cluster-enabled is set.
func (n *Node) openCluster() (err error) {
	settings := n.Instance.Settings()
	if !settings.ClusterEnabled {
		return nil
	}
	n.member, err = member.Open(member.Options{
		Host: &clusterHost{Node: n.replication, node: n}, Keyspace: n.Keyspace, Settings: n.Instance.Settings,
		Logger: n.logger,
	})
	if err == nil {
		n.Instance.SetCluster(n.member)
	}
	return err
}

// clusterHost is the Node as its cluster sees it.
type clusterHost struct {
	*replication.Node
	node *Node
	// followed belongs to the heartbeats.
	followed bool
}

func (h *clusterHost) Dial(ctx context.Context, addr string) (*resp.Client, error) {
	conn, err := replication.Dial(ctx, addr, h.Settings())
	if err != nil {
		return nil, err
	}
	return resp.NewClient(conn), nil
}

func (h *clusterHost) Standing(report *topology.Report) {
	st := h.Status()
	h.followed = h.followed || !st.IsReplica || st.Link == role.Connected || !st.DownSince.IsZero()
	report.History, report.Position, report.Former, report.FormerEnd = st.HistoryID, st.Offset, st.FormerID, st.FormerEnd
	report.Followed = h.followed
}

func (h *clusterHost) AwaitLog(ctx context.Context) error { return h.Store.Await(true, ctx.Done()) }

func (h *clusterHost) Secure(ctx context.Context, replicas int) error {
	offset := h.Offset()
	if err := errors.Join(h.AwaitLog(ctx), h.Store.Sync()); err != nil {
		return err
	}
	if have := h.AwaitReplicas(ctx, offset, replicas); have < replicas {
		return fmt.Errorf("only %d of %d replicas have the copy", have, replicas)
	}
	return nil
}

func (h *clusterHost) RoutesChanged() { h.node.Instance.RoutesChanged() }

func (h *clusterHost) Deliver(channel, payload string) {
	h.node.Instance.Deliver(role.Message{Channel: channel, Payload: payload})
}
