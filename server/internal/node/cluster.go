package node

import (
	"context"
	"errors"

	"github.com/ninegrid/ninegrid/cluster/raftnode"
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
	n.cluster, err = raftnode.Open(raftnode.Options{
		Host: &clusterHost{Node: n.replication, node: n}, Keyspace: n.Keyspace, Settings: n.Instance.Settings,
		Logger: n.logger,
	})
	if err == nil {
		n.Instance.SetCluster(n.cluster)
	}
	return err
}

// awaitSafety returns once neither a crash nor a failover can undo the writes that the unsent replies reflect. It
// returns false if the replies must not be sent.
func (c *conn) awaitSafety() bool {
	n := c.node
	if n.cluster == nil {
		return n.storage.await(c.wrote, c.gone) == nil
	}
	tenure, offset := c.session.TakeTenure(), n.replication.Offset()
	if n.storage.await(c.wrote, c.gone) != nil {
		return false
	}
	if tenure == 0 ||
		n.cluster.AwaitInSync(tenure, offset, c.gone) && (!c.wrote || n.cluster.MayAcknowledge(tenure, c.gone)) {
		return true
	}
	if !c.dropped.Load() {
		c.drop("the node lost its lease or its shard before it could vouch for a reply")
	}
	return false
}

// awaitEvents is awaitSafety for the events that rules are about to post.
func (n *Node) awaitEvents() error {
	if n.cluster == nil {
		return n.storage.await(true, n.stopping.Done())
	}
	tenure, offset := n.cluster.Tenure(), n.replication.Offset()
	if err := n.storage.await(true, n.stopping.Done()); err != nil {
		return err
	}
	if tenure == 0 || !n.cluster.AwaitInSync(tenure, offset, n.stopping.Done()) {
		return errors.New("the node is no longer its shard's primary")
	}
	return nil
}

// clusterHost is the Node as its cluster sees it.
type clusterHost struct {
	*replication.Node
	node *Node
}

func (h *clusterHost) Dial(ctx context.Context, addr string) (*resp.Client, error) {
	conn, err := replication.Dial(ctx, addr, h.Settings())
	if err != nil {
		return nil, err
	}
	return resp.NewClient(conn), nil
}

func (h *clusterHost) FillReport(report *topology.Report) {
	history := h.Store.Cut().History
	report.History, report.Former, report.FormerEnd = history.ID, history.Former, history.FormerEnd
	report.Position = h.Written()
}

func (h *clusterHost) AwaitLog(ctx context.Context) error { return h.Store.Await(true, ctx.Done()) }

func (h *clusterHost) SyncLog() error { return h.Store.Sync() }

func (h *clusterHost) LogError() error { return h.Store.Status().LogErr }

func (h *clusterHost) RoutesChanged() { h.node.Instance.RoutesChanged() }

func (h *clusterHost) Deliver(channel, payload string) {
	h.node.Instance.Deliver(role.Message{Channel: channel, Payload: payload})
}
