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

func (h replicationHost) Port() int { return host{h.node}.Port() }

// openReplication comes between opening the storage and loading it.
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

// closeReplication comes after the last write.
func (n *Node) closeReplication() {
	if n.replication == nil {
		return
	}
	patience := n.Instance.Settings().ShutdownTimeout
	if n.hurried.Load() {
		patience = 0
	}
	n.replication.Close(patience)
}

// handOver gives the connection to a command's successor. It no longer counts as a client, so that replicas outlast
// the draining of those and get their last writes.
func (c *conn) handOver(serve func(net.Conn), leave func()) {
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
