package node

import (
	"net"
	"time"

	"github.com/ninegrid/ninegrid/cluster/replication"
	"github.com/ninegrid/ninegrid/commands"
)

// replicationHost is the Node as replication sees it.
type replicationHost struct {
	*commands.Instance
	node *Node
}

func (h replicationHost) Port() int { return process{h.node}.Port() }

func (h replicationHost) SetRole(isReplica bool, primary string) {
	h.node.storage.setRole(isReplica)
	h.Instance.SetRole(isReplica, primary)
}

// openReplication must be called after the storage is opened and before it is loaded.
func (n *Node) openReplication() (err error) {
	n.replication, err = replication.New(replication.Options{
		Keyspace: n.Keyspace, Store: n.storage.store, Settings: n.Instance.Settings, Logger: n.logger,
		Host: replicationHost{n.Instance, n}, Managed: n.Instance.Settings().ClusterEnabled,
	})
	if err == nil {
		n.Instance.SetReplication(n.replication)
	}
	return err
}

// closeReplication must be called after the last write.
func (n *Node) closeReplication() {
	if n.replication == nil {
		return
	}
	grace := n.Instance.Settings().ShutdownTimeout
	if n.shutdownNow.Load() {
		grace = 0
	}
	n.replication.Close(grace)
}

// hijack gives the socket to the function that a command such as REPLSYNC has chosen to serve it. The connection no
// longer counts as a client, so at shutdown a replica stays connected until it has the clients' last writes.
func (c *conn) hijack(serve func(net.Conn), leave func()) {
	leave()
	c.woken.Store(true) // no more wakes
	_ = c.socket.SetDeadline(time.Time{})
	served := make(chan struct{})
	defer close(served)
	go func() {
		select {
		case <-c.gone:
			c.socket.Close()
		case <-served:
		}
	}()
	serve(c.stream)
}
